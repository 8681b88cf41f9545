"""An effect is set against what a rival really has for it, whatever that is called."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mplus_boot.analyses.quantities.coding import Term, rival_terms
from mplus_boot.analyses.quantities.factor_pairs import Loading, factor_names
from mplus_boot.report.sections.answer import run_finding
from mplus_boot.report.sections.effects import effects_finding, shown_intervals
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.summaries.conclusions import Conclusion
from tests.analyses.comparing import compared, conclusions_of

HOLDS, APART, DEPENDS = Conclusion.HOLDS, Conclusion.NOT_COMPARED, Conclusion.DEPENDS


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_a_slope_is_comparable_just_if_a_new_basis_leaves_it_its_own(seed):
    """Least squares in both bases says which slopes keep their value, up to the column's unit."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(80, 4))
    units = rng.choice([-2, -1, 1, 3], 4)
    z = x @ (np.triu(rng.choice([0, 0, 1, -0.5], (4, 4)), 1) + np.diag(units)) + 5
    y = x @ rng.uniform(1, 2, 4)
    own, theirs = (np.linalg.lstsq(np.c_[each, np.ones(80)], y)[0][:4] for each in (x, z))
    found = rival_terms(*(dict(zip("abcd", each.T, strict=True)) for each in (x, z)))
    expected = np.isclose(own, theirs * units) * np.sign(units)
    assert [found[name].sign for name in "abcd"] == [*expected]


def test_a_predictor_is_known_under_another_name_and_after_a_logarithm():
    x, w, other = np.random.default_rng(1).uniform(1, 5, (3, 60))
    found = rival_terms({"x": x, "w": w}, {"reversed": 6 - x, "w": np.log(w), "other": other})
    assert found == {"x": Term("reversed", -1), "w": Term("w", 1)}
    assert rival_terms({"x": x}, {"x": other}) == {"x": Term("x", 0)}
    assert rival_terms({"x": x}, {"other": other}) == {}


def suppressed(seed=1, n=300):
    """x lowers y in all, but raises it given z."""
    rng = np.random.default_rng(seed)
    x, w = rng.normal([[0], [3]], size=(2, n))
    z = rng.normal(x)
    return rng.normal(0.6 * x - 1.2 * z + 0.5 * w), x, z, w, rng


@pytest.mark.parametrize("define", ["CENTER w (GRANDMEAN);", "w = 10 - w;", "x = -x;"])
def test_a_rival_that_redefines_a_variable_still_has_its_signs_compared(tmp_path, define):
    crude = "MODEL: y z ON x w; y WITH z;"
    adjusted = f"DEFINE: {define}\nMODEL: y ON x w z; z ON x w;"
    values = np.transpose(suppressed()[:4])
    found = compared(tmp_path, "y x z w", values, crude=crude, adjusted=adjusted)
    conclusions = conclusions_of(found)
    assert [conclusions[each] for each in ("y ON x", "y ON w", "z ON x")] == [DEPENDS, HOLDS, HOLDS]


@pytest.mark.parametrize("marker", ["y2 y1 y3", "y3 y1 y2"])
def test_so_has_one_with_another_marker_however_that_is_keyed(tmp_path, marker):
    f, x, z, w, rng = suppressed()
    items = rng.normal(np.outer(f, [1, 0.9, -0.8]), 0.6)
    total = "MODEL: f BY y1-y3; f z ON x w; f WITH z;"
    adjusted = f"MODEL: f BY {marker}; f ON x w z; z ON x w;"
    found = compared(tmp_path, "y1-y3 x z w", np.c_[items, x, z, w], total=total, adjusted=adjusted)
    conclusions = conclusions_of(found)
    assert (conclusions["f ON x"], conclusions["f ON w"]) == (DEPENDS, HOLDS)
    assert conclusions["f BY y2"] == conclusions["f BY y3"] == HOLDS


def test_an_indirect_effect_does_not_hold_by_the_name_of_the_reverse_one(tmp_path):
    x, m, y = np.random.default_rng(2).normal(size=(3, 200)).cumsum(axis=0)
    text = "MODEL: {0} ON x (a);\n{1} ON {0} (b)\nx;\nMODEL CONSTRAINT: NEW (ab); ab = a*b;"
    models = {"forth": text.format("m", "y"), "back": text.format("y", "m")}
    found = compared(tmp_path, "x m y", np.c_[x, m, y], **models)
    assert conclusions_of(found)["ab"] == DEPENDS
    assert np.isnan(shown_intervals(found)[-1].envelope_low)
    for paragraphs in (run_finding(found), results_paragraphs(found)):
        assert "forth (or the equivalent back) w" in " ".join(paragraphs)


def test_a_total_is_the_same_total_without_a_direct_effect(tmp_path):
    x, m, y = np.random.default_rng(12).normal(size=(3, 150)).cumsum(axis=0)
    text = "MODEL: m ON x (a);\ny ON m (b)\n{};\nMODEL CONSTRAINT: NEW (total); total = a*b{};"
    models = {"full": text.format("x@0", ""), "partial": text.format("x (c)", " + c")}
    assert conclusions_of(compared(tmp_path, "x m y", np.c_[x, m, y], **models))["total"] == HOLDS


def test_a_difference_is_absent_from_a_rival_that_holds_its_terms_equal(tmp_path):
    rng, g = np.random.default_rng(3), np.arange(300) % 2
    x = rng.normal(size=300)
    equal = "GROUPING = g (0 = a 1 = b);\nMODEL: y ON x (b1);"
    free = f"{equal}\nMODEL b: y ON x (b2);\nMODEL CONSTRAINT: NEW (d); d = b2 - b1;"
    found = compared(tmp_path, "y x g", np.c_[rng.normal(0.35 * g * x), x, g], e=equal, f=free)
    assert len(found.plausible("bic")) == 2
    assert conclusions_of(found)["d"] == DEPENDS


def test_dummies_with_another_reference_category_are_not_compared(tmp_path):
    dummies = np.eye(3)[np.arange(240) % 3]
    y = np.random.default_rng(4).normal(dummies @ [0, 1.4, 0.7])
    first, second = (f"USEV = y {own};\nMODEL: y ON {own};" for own in ("d2 d3", "d1 d3"))
    found = compared(tmp_path, "y d1-d3", np.c_[y, dummies], first=first, second=second)
    assert conclusions_of(found) == {"y ON d2": APART, "y ON d3": APART}
    assert "second, which codes the predictors of y otherwise" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("scores", "of_intercept"),
    [
        ("y1@-3 y2@-2 y3@-1 y4@0", APART),
        ("y1@0 y2* y3* y4@1", HOLDS),
        ("y1@0 y2@-1 y3@-2 y4@-3", HOLDS),
    ],
)
def test_an_intercept_is_compared_only_at_the_same_time(tmp_path, scores, of_intercept):
    rng = np.random.default_rng(5)
    x = rng.normal(size=300)
    lines = rng.normal(np.c_[-0.5 * x, 0.4 * x + 1], [1, 0.4]) @ [np.ones(4), np.arange(4)]
    text = "MODEL: i s | {};\ni s ON x;"
    models = {"first": text.format("y1@0 y2@1 y3@2 y4@3"), "rival": text.format(scores)}
    found = compared(tmp_path, "y1-y4 x", np.c_[rng.normal(lines, 0.7), x], **models)
    conclusions = conclusions_of(found)
    assert (conclusions["i ON x"], conclusions["s ON x"]) == (of_intercept, HOLDS)
    assert ("counts time from another origin" in " ".join(found.notes)) == (of_intercept == APART)


def test_factor_means_with_another_reference_group_are_not_compared(tmp_path):
    rng, g = np.random.default_rng(6), np.arange(300) % 3
    items = rng.normal(rng.normal(np.array([0, 1.4, 0.7])[g])[:, None], 0.6, (300, 3))
    first = "GROUPING = g (0 = a 1 = b 2 = c);\nMODEL: f BY y1-y3;"
    second = f"{first}\nMODEL a: [f*];\nMODEL b: [f@0];"
    found = conclusions_of(compared(tmp_path, "y1-y3 g", np.c_[items, g], m1=first, m2=second))
    assert found["b: [f]"] == found["c: [f]"] == APART


def test_a_cross_level_interaction_is_a_rivals_product(tmp_path):
    rng, cluster = np.random.default_rng(7), np.repeat(np.arange(40), 6)
    (w, u, v), x = rng.normal(size=(3, 40))[:, cluster], rng.normal(size=240)
    y = rng.normal((1 + 0.6 * w + 0.3 * v) * x + u)
    levels = "CLUSTER = id; BETWEEN = w;\nANALYSIS: TYPE = TWOLEVEL RANDOM;\nMODEL: %WITHIN%"
    random = f"WITHIN = x; {levels} s | y ON x; %BETWEEN% y s ON w;"
    fixed = f"USEV = y x w p; WITHIN = x p; {levels} y ON x p; %BETWEEN% y ON w;\nDEFINE: p = x*w;"
    found = compared(tmp_path, "id y x w", np.c_[cluster, y, x, w], random=random, fixed=fixed)
    conclusions = conclusions_of(found)
    assert len(found.plausible("bic")) == 2
    assert conclusions.get("between: s ON w", conclusions.get("within: y ON p")) == HOLDS


def test_the_count_part_is_not_set_against_the_mean_of_all_cases(tmp_path):
    rng = np.random.default_rng(8)
    x = rng.normal(size=400)
    u = rng.poisson(np.exp(1 + 0.2 * x)) * (rng.logistic(size=400) > 1.2 * x)
    inflated = "COUNT = u (i);\nMODEL: u u#1 ON x;"
    found = compared(tmp_path, "u x", np.c_[u, x], p="COUNT = u;\nMODEL: u ON x;", zip=inflated)
    assert conclusions_of(found)["u ON x"] == HOLDS
    assert "the effect of x on u net of the inflation part (" in effects_finding(found)


def test_a_new_parameter_is_reported_though_it_equals_a_covariance(tmp_path):
    rng, g = np.random.default_rng(9), np.arange(400) % 2
    shared = rng.normal(size=(400, 1)) * np.sqrt(0.6 / (1 + g))[:, None]
    twins = rng.normal(shared, np.sqrt(1 - 0.6 / (1 + g))[:, None], (400, 2))
    model = (
        "GROUPING = g (0 = mz 1 = dz);\nMODEL: y1 y2 (v);\ny1 WITH y2 (mz);\n"
        "MODEL dz: y1 WITH y2 (dz);\nMODEL CONSTRAINT: NEW (a e); v = a + e; mz = a; dz = a/2;"
    )
    assert "the parameter a (" in effects_finding(
        compared(tmp_path, "y1 y2 g", np.c_[twins, g], ae=model)
    )


@pytest.mark.parametrize(
    ("rival", "expected"),
    [
        ("MODEL: a b c | y1@0 y2@1 y3@2 y4@3 y5@4;\na b c ON x;", [HOLDS] * 3),
        ("MODEL: i s q | y1@-4 y2@-3 y3@-2 y4@-1 y5@0;\ni s q ON x;", [APART, APART, HOLDS]),
        ("MODEL: i s q | y1@0 y2@-1 y3@-2 y4@-3 y5@-4;\ni s q ON x;", [HOLDS] * 3),
    ],
)
def test_quadratic_growth_under_other_names_and_times(tmp_path, rival, expected):
    rng = np.random.default_rng(10)
    x = rng.normal(size=400)
    factors = rng.normal(np.outer(x, [0.5, 0.6, -0.2]), [1, 0.7, 0.2])
    waves = rng.normal(factors @ np.vander(np.arange(5), 3, increasing=True).T, 0.5)
    first = "MODEL: i s q | y1@0 y2@1 y3@2 y4@3 y5@4;\ni s q ON x;"
    found = conclusions_of(compared(tmp_path, "y1-y5 x", np.c_[waves, x], first=first, rival=rival))
    assert [found[f"{factor} ON x"] for factor in "isq"] == expected


@pytest.mark.parametrize(("times", "of_intercept"), [("t", HOLDS), ("2 - t", APART)])
def test_each_cases_own_times_have_an_origin_and_a_direction_too(tmp_path, times, of_intercept):
    rng = np.random.default_rng(11)
    x, t = rng.normal(size=150), np.arange(3) + rng.normal(0, [0, 0.01, 0.01], (150, 3))
    waves = rng.normal(rng.normal(x)[:, None] + rng.normal(x / 2, 0.7)[:, None] * t, 0.6)
    fixed = "USEV = y1-y3 x;\nMODEL: i s | y1@0 y2@1 y3@2; i s ON x; y1-y3 (1);"
    own = (
        f"TSCORES = t1-t3;\nDEFINE: DO (1, 3) t# = {times}#;\nANALYSIS: TYPE = RANDOM;\n"
        "MODEL: i s | y1-y3 AT t1-t3; i s ON x; y1-y3 (1);"
    )
    found = compared(tmp_path, "y1-y3 x t1-t3", np.c_[waves, x, t], fixed=fixed, own=own)
    assert [conclusions_of(found)[f"{factor} ON x"] for factor in "is"] == [of_intercept, HOLDS]


@pytest.mark.parametrize("further", ["", "g BY y4;"])
def test_a_factor_is_known_by_its_indicators(tmp_path, further):
    rng = np.random.default_rng(12)
    x = rng.normal(size=300)
    factors = rng.normal(np.outer(x, [0.5, -0.5]))
    items = rng.normal(np.repeat(factors, 3, axis=1), 0.6)
    text = "MODEL: {} BY y1-y3; {} BY y4-y6; f g ON x;"
    models = {"first": text.format("f", "g"), "swapped": text.format("g", "f") + further}
    found = conclusions_of(compared(tmp_path, "y1-y6 x", np.c_[items, x], **models))
    assert found["f ON x"] == found["g ON x"] == found["f BY y2"] == HOLDS


def test_an_indirect_effect_is_known_under_another_name_of_its_cause(tmp_path):
    x, m, y = np.random.default_rng(13).normal(size=(3, 150)).cumsum(axis=0)
    text = "USEV = m y {0};\nMODEL: m ON {0}; y ON m {0};\nMODEL INDIRECT: y IND m {0};"
    models = {"raw": text.format("x"), "reversed": text.format("r")}
    found = compared(tmp_path, "x m y r", np.c_[x, m, y, 3 - x], **models)
    assert conclusions_of(found)["y IND m x"] == HOLDS


def test_a_nominal_outcome_with_another_reference_category_is_not_compared(tmp_path):
    rng = np.random.default_rng(14)
    x = rng.normal(size=400)
    u = (np.outer(x, [1.4, 0.7, 0]) + rng.gumbel(size=(400, 3))).argmax(axis=1)
    last = "NOMINAL = u;\nMODEL: u ON x;"
    found = compared(tmp_path, "u x", np.c_[u, x], last=last, first=f"{last}\nDEFINE: u = 2 - u;")
    assert set(conclusions_of(found).values()) == {APART}


def test_a_change_score_in_the_place_of_a_wave_is_another_coding(tmp_path):
    y1, y2, z = np.random.default_rng(15).normal(size=(3, 200)).cumsum(axis=0)
    change = "MODEL: y2 ON y1@1; d BY y2@1; y2@0; [y2@0 d]; d ON y1; z ON y1 d;"
    values = np.c_[y1, y2, z + y1]
    found = compared(
        tmp_path, "y1 y2 z", values, change=change, waves="MODEL: y2 z ON y1; z ON y2;"
    )
    assert conclusions_of(found)["z ON y1"] == APART


def test_a_predictor_that_both_have_is_compared_though_no_case_has_all_the_others():
    x, a, b = np.random.default_rng(16).normal(size=(3, 60))
    a[:30] = b[30:] = np.nan
    assert rival_terms({"x": x, "a": a}, {"x": x, "b": b}) == {"x": Term("x", 1)}


def test_growth_factors_are_paired_by_their_roles_and_not_by_their_order(tmp_path):
    rng = np.random.default_rng(17)
    x = rng.normal(size=300)
    lines = rng.normal(np.outer(x, [0.6, -0.4]), [1, 0.4]) @ [np.ones(4), np.arange(4)]
    first = "MODEL: i s | y1@0 y2@1 y3@2 y4@3; i s ON x;"
    rival = "MODEL: b BY y2@1 y3@2 y4@3; a BY y1-y4@1; [y1-y4@0 a b]; a b ON x;"
    values = np.c_[rng.normal(lines, 0.7), x]
    found = conclusions_of(compared(tmp_path, "y1-y4 x", values, first=first, rival=rival))
    assert found["i ON x"] == found["s ON x"] == HOLDS


@pytest.mark.parametrize(
    ("own", "theirs", "expected"),
    [
        ({"f": "123", "g": "456"}, {"g": "1234", "f": "456"}, {"g": "f", "f": "g"}),
        ({"f": "123456"}, {"g": "123456", "a": "123", "b": "456"}, {"g": "f"}),
        ({"f": "12345678"}, {"f": "123", "g": "45678"}, {}),
        ({"f": "12345678"}, {"a": "123", "b": "45678"}, {}),
        ({"f": "123456", "g": "789"}, {"f": "123456789", "m": "12345"}, {}),
    ],
)
def test_no_part_of_a_factor_stands_for_the_whole(own, theirs, expected):
    first, second = (
        {name: dict.fromkeys(items, Loading(0.7, 0.1)) for name, items in each.items()}
        for each in (own, theirs)
    )
    assert factor_names(first, second) == expected
