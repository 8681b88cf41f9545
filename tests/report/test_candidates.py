"""What the Method paragraph says was fitted."""

from dataclasses import replace

import numpy as np
import pytest

from mplus_boot.report.sections.candidates import mixtures_in_words
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.results import Op
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from tests.report.made_up import FAILED, VALUES, estimates, findings, fit, model

ITEMS = np.column_stack([np.resize(range(count), 200) for count in (2, 2, 3, 2)]).astype(float)


def mixture(classes, variable="", text="", values=ITEMS, file="d.dat"):
    return model(
        f"m{classes}",
        values=values,
        variable=f"USEV = y1-y3; CLASSES = {classes};\n{variable}",
        analysis="TYPE = MIXTURE;",
        file=file,
        model=text if text.startswith("\n") else f"%OVERALL% {text}",
    )


def in_words(*models):
    return mixtures_in_words(Study(models, Settings()), {each.name: FAILED for each in models})


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({}, "latent profile models of 3 continuous indicators"),
        (
            {"variable": "CATEGORICAL = y1-y3;"},
            "latent class models of 2 binary and 1 ordinal indicators",
        ),
        (
            {"variable": "CATEGORICAL = y1-y3;", "values": ITEMS[:0]},
            "latent class models of 3 categorical indicators",
        ),
        (
            {"text": "i s | y1@0 y2@1 y3@2;"},
            "growth mixture models of a continuous outcome at 3 waves",
        ),
        ({"text": "y1 ON y2;"}, "mixture models of 2 continuous outcomes"),
    ],
)
def test_the_kind_of_model_and_its_outcomes(parts, words):
    models = (mixture(f"c({k})", **parts) for k in (1, 2, 3))
    covariates = " All included the covariate y2." * (" ON " in parts.get("text", ""))
    assert in_words(*models) == f"The candidates were {words}, with 1 to 3 classes.{covariates}"


def test_the_method_of_a_third_step_names_the_weights_and_no_random_starts():
    third = mixture("c(2)", "TRAINING = y2 y3 (BCH);", values=ITEMS[:0])
    method = method_paragraphs(findings({"m": fit(-500)}, models=[replace(third, name="m")]))[0]
    assert "entered through its BCH weights" in method
    assert "random starts" not in method


def spreads(*variances, names="y1 y2 y3"):
    classes = enumerate(variances, 1)
    rows = (
        (f"c#{k}", n, Op.VARIANCE, "", v, 0.1 * bool(v)) for k, v in classes for n in names.split()
    )
    return fit(-500, estimates=estimates(*rows))


@pytest.mark.parametrize(
    ("text", "fits", "words"),
    [
        (
            "",
            (spreads(1, 1), spreads(1, 2, 2)),
            "classes. Depending on the model, the outcomes' variances were equal across classes "
            "or allowed to differ between classes. The outcomes' covariances were fixed at 0.",
        ),
        ("", (spreads(1, 1), FAILED), "with 2 or 3 classes."),
        (
            "i s | y1@0 y2@1 y3@2;",
            (spreads(0, 0, names="i"), spreads(1, 1, 1, names="i")),
            "Depending on the model, the factors' variances were fixed at 0 or equal across "
            "classes (but fixed at 0 for s). The factors' covariances",
        ),
    ],
)
def test_how_variances_were_restricted(text, fits, words):
    models = tuple(mixture(f"c({k})", text=text) for k in (2, 3))
    originals = {each.name: own for each, own in zip(models, fits, strict=True)}
    found = mixtures_in_words(Study(models, Settings()), originals)
    assert words in found
    assert ("variances" in found) == (FAILED not in fits)


def test_a_restriction_of_one_parameter_is_not_said_of_all():
    rows = [
        (f"c#{k}", *row, 0.1)
        for k in (1, 2)
        for row in (
            *((name, Op.VARIANCE, "", k if name == "y3" else 1) for name in ("y1", "y2", "y3")),
            ("y2", Op.WITH, "y1", 0.5),
        )
    ]
    own = mixture("c(2)")
    found = mixtures_in_words(
        Study((own,), Settings()), {own.name: fit(-1, estimates=estimates(*rows))}
    )
    assert "were equal across classes (but allowed to differ between classes for y3)." in found
    assert "were fixed at 0 (but equal across classes for y1 with y2)." in found


def test_transitions_gaps_in_the_range_and_other_candidates():
    text = "\n%OVERALL% b ON a;\nMODEL a: %a#1% [y1];\nMODEL b: %b#1% [y2];"
    assert in_words(mixture("a(2) b(2)", text=text)).startswith(
        "The model was a latent transition model of 2 waves"
    )
    mixed = in_words(model("f"), mixture("c(2)"), mixture("c(4)"))
    assert mixed.startswith("The candidates included")
    assert mixed.endswith("with 2 or 4 classes.")
    assert in_words(model("f")) == ""


@pytest.mark.parametrize(("file", "is_said"), [("d.dat", True), ("d.dat; LISTWISE = ON", False)])
def test_missing_values_are_mentioned_only_if_such_cases_were_kept(file, is_said):
    values = VALUES.copy()
    values[0, 0] = np.nan
    own = mixture("c(2)", values=values, file=file)
    first = method_paragraphs(findings({own.name: fit(-500)}, models=[own]))[0]
    assert first.startswith("The model was a latent profile model")
    assert ("full-information" in first) == is_said
