"""Effects of one name that are different quantities, and figures that need a word of caution."""

from dataclasses import replace

import numpy as np
import pytest

from mplus_boot import pipeline
from mplus_boot.analyses.base import findings_of
from mplus_boot.analyses.quantities import quantities
from mplus_boot.report.reliability import unscaled_test, without_penalty
from mplus_boot.report.sections.cautions import cautions
from mplus_boot.report.sections.effects import effects_finding
from mplus_boot.report.sections.leaders import estimates_tables
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.study.load import load_study
from mplus_boot.summaries.conclusions import Conclusion
from mplus_boot.summaries.tables import Interval, RejectionRate
from tests.engines.python.fitting import fit_original

LEVELS = "CLUSTER = id; WITHIN = x; BETWEEN = {};\nANALYSIS: TYPE = TWOLEVEL RANDOM;\n"
CROSS = f"USEV = y x w; {LEVELS.format('w')}MODEL: %WITHIN% s | y ON x; %BETWEEN% y s ON w;"
MEANS = f"USEV = y x m; {LEVELS.format('m')}MODEL: %WITHIN% y ON x; %BETWEEN% y ON m;"
PRODUCT = "USEV = y x w p;\nMODEL: y ON x w p;"


@pytest.fixture
def study(tmp_path):
    """The means of x and w are far from 0."""
    rng, cluster = np.random.default_rng(1), np.repeat(np.arange(30), 8)
    (w, u, m), (x, e) = rng.normal(size=(3, 30))[:, cluster], rng.normal(size=(2, 240))
    y = (1 + 0.15 * w) * (x + m) + 0.3 * u + e
    np.savetxt(tmp_path / "d.dat", np.column_stack([cluster, y, x + m + 2, w + 40]), "%.4f")

    def make(settings=None, **models):
        for name, text in models.items():
            head = "DATA: FILE = d.dat;\nVARIABLE: NAMES = id y x w;"
            (tmp_path / f"{name}.inp").write_text(f"{head} {text}")
        paths = [tmp_path / f"{name}.inp" for name in models]
        return load_study(paths, {"engine": "python", "jobs": 1, **(settings or {})})

    return make


@pytest.mark.parametrize(
    ("text", "define", "expected"),
    [
        (PRODUCT, "p = x*w;", {"y ON x": "at w = 0", "y ON w": "at x = 0"}),
        (PRODUCT, "CENTER w (GRANDMEAN); p = w*x/10;", {"y ON w": "at x = 0"}),
        (PRODUCT, "CENTER x w (GRANDMEAN); p = x*w;", {}),
        (PRODUCT, "p = x*(w - 40);", {"y ON w": "at x = 0"}),
        (PRODUCT, "p = x**2; CENTER x (GRANDMEAN);", {"y ON x": "at one value of x"}),
        ("USEV = y x w p;\nMODEL: y ON x w p@0;", "p = x*w;", {}),
        (CROSS, "x = x;", {"between: [s]": "at w = 0", "between: y ON w": "at x = 0"}),
        (CROSS, "CENTER x (GROUPMEAN); CENTER w (GRANDMEAN);", {}),
        (MEANS, "m = CLUSTER_MEAN(x); CENTER x (GROUPMEAN);", {}),
        (MEANS, "m = CLUSTER_MEAN(x);", {"between: y ON m": "contextual effect"}),
    ],
)
def test_what_an_effect_stands_for(study, text, define, expected):
    [model] = study(m=f"{text}\nDEFINE: {define}").models
    found = quantities(model, fit_original(model).estimates)
    assert {str(parameter): str(quantity) for parameter, quantity in found.items()} == expected


def _found(tmp_path, names, values, text):
    np.savetxt(tmp_path / "own.dat", values, "%.4f")
    (tmp_path / "own.inp").write_text(f"DATA: FILE = own.dat;\nVARIABLE: NAMES = {names};\n{text}")
    [model] = load_study([tmp_path / "own.inp"], {"engine": "python"}).models
    found = quantities(model, fit_original(model).estimates)
    return {str(parameter): str(quantity) for parameter, quantity in found.items()}


@pytest.mark.parametrize(
    ("asked", "at_zero"),
    [
        ("INDIRECT: y IND x;", {"y IND x", "y IND x (total)", "y IND m x"}),
        ("INDIRECT: y IND n x; y IND p;", set()),
        ("INDIRECT: y VIA n x;", set()),
        ("INDIRECT: y VIA m x;", {"y IND x (via m)", "y IND m x"}),
        ("INDIRECT: y IND n x; y IND m x;", {"y IND m x", "y IND x (sum of m, n)"}),
        ("CONSTRAINT: NEW (ab twice);\nab = a*b; twice = 2*ab;", {"ab", "twice"}),
        ("CONSTRAINT: NEW (high index);\nhigh = (a + 4*c)*b; index = c*b;", set()),
    ],
)
def test_a_derived_effect_holds_where_its_terms_do(tmp_path, asked, at_zero):
    values = np.random.default_rng(2).normal([0, 3, 0, 0, 0], size=(80, 5))
    values[:, 0] -= values[:, 0].mean()
    text = "USEV = x w m n y p;\nDEFINE: p = x*w;\nMODEL: m ON x (a)\np (c)\nw; n ON x;\n"
    found = _found(tmp_path, "x w m n y", values, f"{text}y ON m (b)\nn x;\nMODEL {asked}")
    assert found == dict.fromkeys({"m ON x", *at_zero}, "at w = 0")


def test_a_moderated_direct_effect_is_in_the_total_alone(tmp_path):
    values = np.random.default_rng(2).normal([0, 3, 0, 0], size=(80, 4))
    values[:, 0] -= values[:, 0].mean()
    text = "USEV = x w m y p;\nDEFINE: p = x*w;\nMODEL: m ON x; y ON m x w p;\n"
    found = _found(tmp_path, "x w m y", values, f"{text}MODEL INDIRECT: y IND x;")
    assert found == dict.fromkeys({"y ON x", "y IND x (total)"}, "at w = 0")


WAVES = "y1@0 y2@1 y3@2 y4@3 y5@4;"
VARYING = {"s", "i WITH s", "s WITH q"}


@pytest.mark.parametrize(
    ("text", "at_zero"),
    [
        (f"i s | {WAVES} i s ON x;", set()),
        (f"i s q | {WAVES} i s q ON x;", {"s ON x", "[s]", *VARYING}),
        (f"i s q | {WAVES} i s ON x; q@0; q WITH i@0 s@0 x@0;", {"[s]"}),
        (f"i s q | {WAVES} i s ON x; q ON x@0; [q@0]; q@0; q WITH i@0 s@0;", set()),
        ("i s q | y1@-2 y2@-1 y3@0 y4@1 y5@2; i s q ON x;", set()),
        (f"i s q c | {WAVES} q-c@0; q-c WITH i-s@0; q WITH c@0; x;", {"[s]", "[q]"}),
        (
            f"i BY y1-y5@1; s BY {WAVES}\nq BY y2@.1 y3@.4 y4@.9 y5@1.6; [y1-y5@0 i s q]; x;",
            {"[s]", *VARYING},
        ),
        ("i s | y1@0 y2@1 y3@2 y4@2 y5@2;\ni z | y1@0 y2@0 y3@0 y4@1 y5@2; x;", set()),
    ],
)
def test_beside_a_higher_power_a_slope_is_that_at_time_0(tmp_path, text, at_zero):
    rng, times = np.random.default_rng(3), np.vander(np.arange(5), 3, increasing=True)
    waves = rng.normal(rng.normal(size=(200, 3)) * [1, 0.6, 0.15] @ times.T, 0.5)
    found = _found(tmp_path, "y1-y5 x", np.c_[waves, rng.normal(size=200)], f"MODEL: {text}")
    assert found == dict.fromkeys(at_zero, "at time 0")


@pytest.mark.parametrize("first", [0, -1.5])
def test_so_it_is_with_each_cases_own_times(tmp_path, first):
    rng = np.random.default_rng(4)
    times = rng.normal(first + np.arange(4), 0.2, (60, 4))
    waves = rng.normal(rng.normal(size=(60, 1)) + rng.normal(size=(60, 1)) * times)
    text = "TSCORES = t1-t4;\nANALYSIS: TYPE = RANDOM;\nMODEL: i s q | y1-y4 AT t1-t4; q@0;"
    found = _found(tmp_path, "y1-y4 t1-t4", np.c_[waves, times], text + " q WITH i-s@0;")
    assert found == ({} if first else {"[s]": "at time 0"})


def _run(study, folder):
    begun = pipeline.begin(study, "run", folder)
    pipeline.fit_here(begun, lambda message: None)
    return findings_of("run", study, begun.fits())


@pytest.mark.parametrize("centring", ["", "CENTER x w (GRANDMEAN);"])
def test_a_moderators_origin_does_not_reverse_an_effect(study, tmp_path, centring):
    models = {
        "plain": f"USEV = y x w;\nMODEL: y ON x w;\nDEFINE: {centring}",
        "product": f"{PRODUCT}\nDEFINE: {centring} p = x*w;",
    }
    found = _run(study({"samples": 99, "nested": ["plain:product"]}, **models), tmp_path / "r")
    assert len(found.plausible("bic")) == 2
    row = next(row for row in found.rows(Interval) if str(row.parameter) == "y ON x")
    assert row.conclusion == (Conclusion.HOLDS if centring else Conclusion.NOT_COMPARED)
    assert np.isnan(row.envelope_low) != bool(centring)
    assert ("Centring the moderators" in " ".join(found.notes)) != bool(centring)
    assert ("no comparable quantity" in effects_finding(found)) != bool(centring)
    names = [cell.text for cell in estimates_tables(found)[0].columns[0].cells]
    assert "y ON x" in names
    assert ("y ON x (at w = 0)" in names) != bool(centring)


def test_a_small_scaling_correction_and_a_lack_of_penalty_are_pointed_out(study, tmp_path):
    models = {"a": "USEV = y x w;\nMODEL: y ON x w@0;", "b": "USEV = y x w;\nMODEL: y ON x w;"}
    settings = {"samples": 0, "nested": ["a:b"], "criteria": "sabic"}
    found = _run(study(settings, **models), tmp_path / "r")
    tests = found.tables["tests"]
    for ratio, statistic, ending in (
        (10, 80, "Unscaled it was 10.00, p = .002, with the same conclusion."),
        (2, 80, "which is not significant, so the conclusion rests on the correction."),
        (2, 3, ""),
    ):
        fits = found.tables["fits"].assign(loglik=[0, ratio / 2])
        changed = {"fits": fits, "tests": tests.assign(statistic_original=statistic)}
        changed = replace(found, tables={**found.tables, **changed})
        for text in (cautions(changed), results_paragraphs(changed)[0]):
            assert ending in text if ending else "Unscaled" not in text
    [row] = found.rows(RejectionRate)
    assert "was -0.50, so" in unscaled_test(changed, row, -4, 1)
    assert without_penalty(found, [20, 22, 23]).startswith("At N = 20 and 22, aBIC does not")
