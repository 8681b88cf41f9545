"""Effects of one name that are different quantities, and figures that need a word of caution."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mplus_boot.analyses.quantities import quantities
from mplus_boot.analyses.quantities.products import products_among
from mplus_boot.report.reliability import unscaled_test, without_penalty
from mplus_boot.report.sections.cautions import cautions
from mplus_boot.report.sections.effects import effects_finding, shown_intervals
from mplus_boot.report.sections.intervals import intervals_tables
from mplus_boot.report.sections.leaders import estimates_tables
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.report.sections.split import split_section
from mplus_boot.study.load import load_study
from mplus_boot.summaries.conclusions import Conclusion
from mplus_boot.summaries.tables import Interval, RejectionRate
from tests.analyses.comparing import compared, conclusions_of, findings_after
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
        ("i s q c | y1@-2 y2@-1 y3@0 y4@1 y5@2; q-c@0; q-c WITH i-s@0; q WITH c@0; x;", {"[s]"}),
        ("i s | y1@0 y2* y3* y4* y5@1; i s ON x;", set()),
        ("i BY y1-y5@1; s BY y2* y3 y4 y5@1; [y1-y5@0 i s]; i s ON x;", set()),
    ],
)
def test_beside_a_higher_power_a_slope_is_that_at_time_0(tmp_path, text, at_zero):
    assert _in_growth(tmp_path, text) == dict.fromkeys(at_zero, "at time 0")


def _in_growth(tmp_path, text):
    rng, times = np.random.default_rng(3), np.vander(np.arange(5), 3, increasing=True)
    waves = rng.normal(rng.normal(size=(200, 3)) * [1, 0.6, 0.15] @ times.T, 0.5)
    x = rng.normal(size=200)
    return _found(tmp_path, "y1-y5 x", np.c_[waves, x - x.mean()], f"MODEL: {text}")


@pytest.mark.parametrize(
    ("first", "second"), [("y4@2 y5@2", "from y3 to y5"), ("y4@3 y5@4", "net of s")]
)
def test_a_piecewise_slope_is_that_of_its_own_waves(tmp_path, first, second):
    pieces = f"i s | y1@0 y2@1 y3@2 {first};\ni z | y1@0 y2@0 y3@0 y4@1 y5@2;"
    found = _in_growth(tmp_path, f"{pieces} i s z ON x;")
    assert (found["s ON x"], found["z ON x"]) == ("from y1 to y3", second)
    assert "i ON x" not in found


def test_a_sum_through_all_growth_factors_holds_at_any_time(tmp_path):
    text = "i s q | y1@0 y2@1 y3@2 y4@3; i s q ON x; y5 ON {};\nMODEL INDIRECT: y5 IND x;"
    found = _in_growth(tmp_path, text.format("i s q"))
    assert [name for name in found if "IND" in name] == ["y5 IND s x"]
    assert _in_growth(tmp_path, text.format("i s"))["y5 IND x (total)"] == "at time 0"


@pytest.mark.parametrize(
    ("general", "expected"),
    [
        ("g BY y1-y6; g WITH f-h@0; f WITH h@0;", dict.fromkeys(["x ON f", "f", "h"], "net of g")),
        ("g BY y1-y6@1; g@0; g WITH f-h@0;", {}),
        ("h BY y3;", {}),
    ],
)
def test_a_specific_factor_is_net_of_the_general_one(tmp_path, general, expected):
    rng = np.random.default_rng(5)
    g, f, h = rng.normal(size=(3, 400, 1))
    values = rng.normal(g * [1, 0.5, 0.9, 0.6, 1, 0.7, 0] + np.repeat(np.c_[f, h, f], [3, 3, 1], 1))
    found = _found(
        tmp_path, "y1-y6 x", values, f"MODEL: f BY y1-y3; h BY y4-y6;\n{general} x ON f;"
    )
    assert {
        name: own for name, own in found.items() if name in ("x ON f", "f", "h", "g")
    } == expected


@pytest.mark.parametrize(
    ("multiply", "expected"),
    [
        (lambda x, w: x * w, {"y ON x": "at w = 0", "y ON w": "at x = 0"}),
        (lambda x, w: (x - x.mean()) * (w - w.mean()) / 3, {}),
        (lambda x, w: (x - 2) * w, {"y ON x": "at w = 0", "y ON w": "at x = 2"}),
        (lambda x, w: x**2, {"y ON x": "at x = 0"}),
        (lambda x, w: x * w + np.sin(9 * x) / 5, {}),
    ],
)
def test_a_product_in_the_data_file_is_known_by_its_values(tmp_path, multiply, expected):
    rng = np.random.default_rng(6)
    y, x, w = *rng.normal([[0], [4]], size=(2, 90)), rng.integers(2, size=90)
    found = _found(tmp_path, "y p x w", np.c_[y, multiply(x, w), x, w], "MODEL: y ON x w p;")
    assert found == expected


_SIGNS = np.array([*product((-1, 1), repeat=3)])


@pytest.mark.parametrize(
    "codes",
    [
        np.r_[np.eye(3), -np.ones((1, 3))],
        np.array([[-3, 1, -1], [-1, -1, 3], [1, -1, -3], [3, 1, 1]]),
        np.c_[_SIGNS, _SIGNS * np.roll(_SIGNS, 1, axis=1), _SIGNS.prod(axis=1)],
    ],
    ids=["effects", "polynomials", "factorial"],
)
def test_contrasts_are_no_products(tmp_path, codes):
    rng, k = np.random.default_rng(9), codes.shape[1]
    values = np.c_[rng.normal(size=200), np.repeat(codes, 200 // len(codes), axis=0)]
    assert _found(tmp_path, f"y x1-x{k}", values, f"MODEL: y ON x1-x{k};") == {}


def test_three_dummies_have_the_same_marks_whoever_multiplies_them(tmp_path):
    rng = np.random.default_rng(10)
    y, (a, b, c) = rng.normal(size=200), rng.integers(2, size=(3, 200))
    values, model = np.c_[y, a, b, c, a * b, a * c, b * c, a * b * c], "MODEL: y ON a-abc;"
    defined = "USEV = y-c ab ac bc abc;\nDEFINE: ab = a*b; ac = a*c; bc = b*c; abc = ab*c;\n"
    found = _found(tmp_path, "y a b c ab ac bc abc", values, model)
    assert found == _found(tmp_path, "y a b c", values[:, :4], defined + model)
    assert found["y ON ac"] == "at b = 0"


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 10_000), st.integers(2, 12))
def test_just_the_product_is_found_among_other_predictors(seed, n_others):
    rng = np.random.default_rng(seed)
    others = rng.normal(
        rng.uniform(-5, 5, n_others), rng.uniform(0.5, 3, n_others), (150, n_others)
    )
    dummies = rng.integers(4, size=(150, 1)) == np.arange(3)
    columns = {f"v{at}": own for at, own in enumerate(np.c_[others, dummies].T)}
    assert [*products_among(columns)] == []
    a, b = sorted(rng.choice(n_others, 2, replace=False))
    columns["p"] = np.round(-2 * (others[:, a] - 7) * (others[:, b] + 1), 3)
    [(name, origins)] = products_among(columns)
    assert (name, dict(origins)) == ("p", pytest.approx({f"v{a}": 7, f"v{b}": -1}, abs=0.01))


@pytest.mark.parametrize("first", [0, -1.5])
def test_so_it_is_with_each_cases_own_times(tmp_path, first):
    rng = np.random.default_rng(4)
    times = rng.normal(first + np.arange(4), 0.2, (60, 4))
    waves = rng.normal(rng.normal(size=(60, 1)) + rng.normal(size=(60, 1)) * times)
    text = "TSCORES = t1-t4;\nANALYSIS: TYPE = RANDOM;\nMODEL: i s q | y1-y4 AT t1-t4; q@0;"
    found = _found(tmp_path, "y1-y4 t1-t4", np.c_[waves, times], text + " q WITH i-s@0;")
    assert found == ({} if first else {"[s]": "at time 0"})


@pytest.mark.parametrize("centring", ["", "CENTER x w (GRANDMEAN);"])
def test_a_moderators_origin_does_not_reverse_an_effect(study, tmp_path, centring):
    models = {
        "plain": f"USEV = y x w;\nMODEL: y ON x w;\nDEFINE: {centring}",
        "product": f"{PRODUCT}\nDEFINE: {centring} p = x*w;",
    }
    found = findings_after(
        study({"samples": 99, "nested": ["plain:product"]}, **models), tmp_path / "r"
    )
    assert len(found.plausible("bic")) == 2
    row = next(row for row in found.rows(Interval) if str(row.parameter) == "y ON x")
    assert row.conclusion == (Conclusion.HOLDS if centring else Conclusion.NOT_COMPARED)
    assert np.isnan(row.envelope_low) != bool(centring)
    assert ("Centring those variables" in " ".join(found.notes)) != bool(centring)
    assert ("no comparable quantity" in effects_finding(found)) != bool(centring)
    names = [cell.text for cell in estimates_tables(found)[0].columns[0].cells]
    assert "y ON x" in names
    assert ("y ON x (at w = 0)" in names) != bool(centring)


def test_every_table_and_sentence_says_where_an_effect_holds(tmp_path):
    rng = np.random.default_rng(7)
    a, b, c, x, w = rng.normal([[0], [0], [0], [0], [3]], size=(5, 300))
    y = rng.normal(a + b + c - 2 * x + x * w)
    np.savetxt(tmp_path / "d.dat", np.c_[y, a, b, c, x, x * w, w], "%.4f")
    for name, last in (("with", "w"), ("without", "w@0")):
        text = f"DATA: FILE = d.dat;\nVARIABLE: NAMES = y a b c x p w;\nMODEL: y ON a-p {last};"
        (tmp_path / f"{name}.inp").write_text(text)
    study = load_study([*tmp_path.glob("*.inp")], {"engine": "python", "jobs": 1, "samples": 99})
    found = findings_after(study, tmp_path / "r")
    assert "the effect of x on y at w = 0 and the effect of p on y remain" in effects_finding(found)
    [table] = intervals_tables(found, shown_intervals(found))
    in_half = split_section(findings_after(study, tmp_path / "s", "split")).elements[-1]
    for each in (table, in_half):
        assert "y ON x (at w = 0)" in [cell.text for cell in each.columns[0].cells]


def test_growth_at_each_cases_own_times_has_means_to_report(tmp_path):
    rng = np.random.default_rng(8)
    times = rng.normal(np.arange(3), 0.2, (60, 3))
    waves = rng.normal(rng.normal(size=(60, 1)) + rng.normal(1, 1, (60, 1)) * times, 0.5)
    np.savetxt(tmp_path / "d.dat", np.c_[waves, times], "%.4f")
    (tmp_path / "m.inp").write_text(
        "DATA: FILE = d.dat;\nVARIABLE: NAMES = y1-y3 t1-t3; TSCORES = t1-t3;\n"
        "ANALYSIS: TYPE = RANDOM;\nMODEL: i s | y1-y3 AT t1-t3; y1-y3 (1);"
    )
    study = load_study([tmp_path / "m.inp"], {"engine": "python", "jobs": 1, "samples": 99})
    assert "the mean of s (" in effects_finding(findings_after(study, tmp_path / "r"))


def test_a_random_slopes_mean_is_a_fixed_slope_without_levels_too(tmp_path):
    rng = np.random.default_rng(11)
    x = rng.normal(size=150)
    values = np.c_[rng.normal(rng.normal(1, 0.4, 150) * x), x]
    random = "ANALYSIS: TYPE = RANDOM;\nMODEL: s | y ON x;"
    found = compared(tmp_path, "y x", values, fixed="MODEL: y ON x;", random=random)
    assert len(found.plausible("bic")) == 2
    assert [*conclusions_of(found).values()].count(Conclusion.HOLDS) == 1


def test_an_effect_that_a_rival_does_not_ask_for_is_not_absent_there(tmp_path):
    x, m, y = np.random.default_rng(12).normal(size=(3, 150)).cumsum(axis=0)
    paths = "MODEL: m ON x (a);\ny ON m (b)\n{};\nMODEL "
    full = paths.format("x@0") + "INDIRECT: y IND x;\nMODEL CONSTRAINT: NEW (ab); ab = a*b;"
    partial = paths.format("x") + "INDIRECT: y IND m x;"
    found = compared(tmp_path, "x m y", np.c_[x, m, y], full=full, partial=partial)
    conclusions = conclusions_of(found)
    assert conclusions["y IND m x"] == Conclusion.HOLDS
    assert conclusions["y IND x (total)"] == conclusions["ab"] == Conclusion.NOT_COMPARED
    assert "partial, which does not ask for it" in " ".join(found.notes)


def test_no_effect_is_not_said_of_a_difference_in_means(tmp_path):
    rng, g = np.random.default_rng(14), np.arange(120) % 2
    text = "GROUPING = g (0 = a 1 = b);\nMODEL: y ON z;"
    values = np.c_[rng.normal(g), rng.normal(size=120), g]
    found = compared(tmp_path, "y z g", values, free=text, equal=f"{text}\n[y] (1);")
    assert "leaves out the differences in observed means between its groups" in effects_finding(
        found
    )


def test_a_small_scaling_correction_and_a_lack_of_penalty_are_pointed_out(study, tmp_path):
    models = {"a": "USEV = y x w;\nMODEL: y ON x w@0;", "b": "USEV = y x w;\nMODEL: y ON x w;"}
    settings = {"samples": 0, "nested": ["a:b"], "criteria": "sabic"}
    found = findings_after(study(settings, **models), tmp_path / "r")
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
