"""A transition model's tables, from made-up fits and from what Mplus prints."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import logit

from mplus_boot.analyses.candidates import n_classes, n_patterns
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.python.casewise.solution.patterns import margins_of
from mplus_boot.report.elements import Table
from mplus_boot.report.sections.candidates import mixtures_in_words
from mplus_boot.report.sections.transitions import transition_elements, transitions_in_words
from mplus_boot.report.transitions import transitions_of, with_names_at_every_wave
from mplus_boot.results import Op, smallest_share
from mplus_boot.study.labels import with_checked_labels
from mplus_boot.study.load import load_study
from mplus_boot.study.settings import Labels, Settings
from mplus_boot.study.study import Study
from tests.engines.python.casewise.specimens import simulated
from tests.engines.python.casewise.transition_models import (
    chain_data,
    chain_model,
    transition_model,
)
from tests.report.made_up import column, elements, estimates, findings, fit, table

FIRST, STEP = np.array([0.8, 0.2]), np.array([[0.75, 0.25], [0.1, 0.9]])
LABELS = Labels(items={"a1": "Smokes"}, classes={"m": {"s1#1": "Low"}})
ITEMS = np.array([[0.9, 0.8, 0.7], [0.1, 0.2, 0.3]])


def made_up(by_pattern=False):
    """Under the names of Mplus 8.4, or of the earlier versions."""
    patterns = [*product(range(2), repeat=3)]
    sizes = [200 * FIRST[i] * STEP[i, j] * STEP[j, k] for i, j, k in patterns]
    rows = {
        (
            ".".join(f"s{w + 1}#{k + 1}" for w, k in enumerate(pattern) if by_pattern or w == t),
            f"{item}{t + 1}$1", Op.THRESHOLD, "", -logit(ITEMS[pattern[t], j]), 0.1,
        ): None
        for pattern in patterns for t in range(3) for j, item in enumerate("abc")
    }  # fmt: skip
    margins, transitions = margins_of(sizes, (2, 2, 2))
    return fit(-1, class_margins=margins, transitions=transitions, estimates=estimates(*rows))


def texts(shown):
    return [" ".join(cell.text for cell in cells) for _, cells in shown.rows(shown.columns)]


@pytest.mark.parametrize("by_pattern", [False, True])
def test_what_is_the_same_at_every_wave_is_shown_once(by_pattern):
    model = chain_model(chain_data(40, STEP, n_items=3)[0], 2)
    _, items, moves = transition_elements(model, made_up(by_pattern), LABELS)
    assert texts(items) == ["Smokes = 1 .90 .10", "b1 = 1 .80 .20", "c1 = 1 .70 .30"]
    assert texts(moves) == [
        *("Wave 1 .80 .20", "Wave 2 .62 .38", "Wave 3 .50 .50"),
        *("From Low .75 .25", "From Class 2 .10 .90"),
    ]
    text = transitions_in_words(model, made_up(by_pattern), LABELS)
    assert "80% (Low) and 20% of the cases at the first wave, and 50% and 50% at the last" in text
    assert "78% to 81% of all cases stayed" in text


def test_classes_that_differ_between_waves_are_not_said_to_be_kept():
    model, own = chain_model(chain_data(40, STEP, n_items=3)[0], 2), made_up()
    own.estimates.values[0] += 1
    plot, items, moves = transition_elements(model, own, Labels())
    assert items.bands[::3] == ["Wave 1", "Wave 2", "Wave 3"]
    assert not moves.has_best
    assert "stayed" not in transitions_in_words(model, own, Labels())
    assert plot.draw().axes[0].texts[0].get_text() == "Class 1: 80%"


@pytest.mark.parametrize(
    ("shift", "slope", "words"),
    [
        (0, 2, "The classes' measurement parameters and the transitions were equal over time."),
        (0, 1, "were equal over time. The transitions were allowed to differ over time."),
        (1, 2, "were allowed to differ over time. The transitions were equal over time."),
    ],
)
def test_the_method_says_what_was_equal_over_time(shift, slope, words):
    model, own = chain_model(chain_data(40, STEP, n_items=3)[0], 2), made_up()
    own.estimates.values[0] += shift
    steps = ("", "s2#1", Op.ON, "s1#1", 2, 0.1), ("", "s3#1", Op.ON, "s2#1", slope, 0.1)
    rows = ((*parameter, value, error) for parameter, value, error in own.estimates)
    own = replace(own, estimates=estimates(*rows, *steps))
    assert words in mixtures_in_words(Study((model,), Settings()), {model.name: own})


def test_a_study_counts_the_classes_of_a_wave():
    stayers = transition_model("stayers, random intercept", simulated(30))
    assert (n_classes(stayers), n_patterns(stayers)) == (2, 16)
    assert smallest_share((), made_up().class_margins) == pytest.approx(0.2)


def two_classes(name="m"):
    return replace(chain_model(chain_data(40, STEP, n_items=3)[0], 2), name=name)


def test_the_estimates_have_all_effects_of_covariates_and_no_logit_of_a_transition():
    rows = estimates(
        ("", "s2#1", Op.MEAN, "", -47.5, 0),
        ("", "s3#1", Op.MEAN, "", -1, 0.2),
        ("", "s3#1", Op.ON, "s2#1", 2, 0.3),
        ("", "s2#1", Op.ON, "x", 20, 0),
        ("", "s3#1", Op.ON, "x", 0.5, 0.1),
    )
    found = findings({"m": replace(made_up(), estimates=rows)}, models=[two_classes()])
    shown = table(found, "Estimates")
    assert texts(shown) == ["s2#1 ON x 20.000 fixed", "s3#1 ON x 0.500 0.100"]
    assert "as probabilities" in shown.note


def test_movers_and_stayers_have_their_shares_and_can_be_the_smallest_class():
    model = transition_model("stayers, random intercept", simulated(30))
    margins, transitions = margins_of(np.repeat([22.5, 2.5], 8), (2, 2, 2, 2))
    own = fit(-1, class_margins=margins, transitions=transitions)
    labels = Labels(classes={model.name: {"m#2": "Stayers"}})
    found = findings({model.name: own}, models=[model], labels=labels)
    assert "90% are in m#1 and 10% are in m#2 (Stayers)." in table(found, "Class prev").note
    comparison = table(found, "Model comparison")
    assert column(comparison, "Smallest", "Classes") == [".100"]
    assert "of any class variable" in comparison.note


def test_the_selected_model_and_that_of_classes_of_have_their_tables_and_rows():
    fits = {name: replace(made_up(), loglik=-at) for at, name in enumerate("abc", 1)}
    found = findings(fits, models=[*map(two_classes, fits)], classes_of="c")
    rows = found.tables["transitions"]
    assert rows["model"].value_counts().to_dict() == {"a": 14, "c": 14}
    last = rows.query("model == 'c' and wave == 3").fillna(0)
    assert last[["from_class", "latent_class", "estimate"]].to_numpy(float) == pytest.approx(
        np.c_[[0, 0, 1, 1, 2, 2], [1, 2] * 3, [0.503, 0.497, *STEP.flat]]
    )
    notes = [each.note for each in elements(found, Table) if each.title.startswith("Class prev")]
    assert ["no intervals" in note for note in notes] == [True, False]


@pytest.mark.parametrize("given", [["Low", "High"], {"s2#1": "Low", "s3#2": "High"}])
@pytest.mark.parametrize("is_equal", [True, False])
def test_names_carry_to_other_waves_only_if_the_classes_are_the_same(given, is_equal):
    model, own = two_classes(), made_up()
    own.estimates.values[0] += not is_equal
    settings = with_checked_labels(Settings(labels={"classes": {"m": given}}), [model], None)
    found = findings({"m": own}, models=[model], labels=settings.labels)
    names = with_names_at_every_wave(found).study.settings.labels.classes["m"]
    everywhere = {f"s{t}#{k}": name for t in "123" for k, name in ((1, "Low"), (2, "High"))}
    assert names.items() <= everywhere.items()
    assert len(names) == (6 if is_equal else 2)
    assert (table(found, "Class prev").columns[2].heading == "High") == is_equal


def printed(folder):
    (model,) = load_study([folder / "model.inp"], as_mplus=True).models
    return transitions_of(model, read_output(folder / "model.out").fit, Labels())


def test_item_probabilities_beside_a_random_intercept_are_those_that_mplus_prints(corpus):
    found = printed(corpus / "wild/lta/garberadamc_ri_lta_invariant")
    assert found.is_invariant
    assert found.indicators[0][0].values[:, 1] == pytest.approx(
        [0.297, 0.659, 0.877, 0.575], abs=0.002
    )
    assert found.probabilities[0][1] == pytest.approx([0.242, 0.246, 0.328, 0.184], abs=0.001)


def test_movers_and_stayers_are_averaged_as_mplus_does(corpus):
    folder = corpus / "wild/lta/garberadamc_m4_mood"
    assert read_output(folder / "model.out").fit.n_patterns == 32
    staying = [each[0, 0] for each in printed(folder).probabilities]
    assert staying == pytest.approx([0.728, 0.740, 0.743], abs=0.001)
