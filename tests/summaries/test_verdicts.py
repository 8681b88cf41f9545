import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mplus_boot.summaries import verdicts
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.simulated import Tail, joint_p_value, p_value, retaining_range
from mplus_boot.summaries.verdicts import seemingly_nested
from tests.made_up_fits import fit_table, panel

SIZES = {"a": 3, "b": 5}
GRID = np.linspace(-5, 5, 99)


def with_lead(leads, improper=(), **figures):
    """Samples in which b's loglikelihood is this much above a's."""
    return panel([[-100, -100 + lead] for lead in leads], SIZES, improper, **figures)


def evidence(observed, under_a, under_b, nested=()):
    simulated = {"a": under_a, "b": under_b}
    return verdicts.Evidence(observed, simulated, nested, {"a": 7}, alpha=0.05, min_usable=0.5)


def retained(*arguments, **more):
    return verdicts.verdicts(evidence(*arguments, **more), "bic")["retained"].tolist()


@pytest.mark.parametrize(
    ("lead", "apart", "verdict"),
    [(-6, 6, [True, False]), (6, 6, [False, True]), (0, 2, [True, True]), (0, 6, [False, False])],
)
def test_two_models_give_a_b_both_or_neither(lead, apart, verdict):
    assert retained(with_lead([lead]), with_lead(GRID - apart), with_lead(GRID + apart)) == verdict


def test_p_values_count_the_observed_value_too():
    simulated = np.arange(99.0)
    assert p_value(95.5, simulated, Tail.UPPER) == 4 / 100
    assert p_value(95.5, simulated, Tail.BOTH) == 8 / 100
    assert p_value(-1, simulated, Tail.LOWER) == 1 / 100


@given(st.integers(39, 300), st.floats(-40, 40), st.sampled_from(Tail))
def test_the_range_shown_is_the_range_that_retains(count, observed, tail):
    simulated = np.random.default_rng(count).normal(0, 10, count)
    low, high = retaining_range(simulated, tail, 0.05)
    assert (p_value(observed, simulated, tail) > 0.05) == (not (observed < low or observed > high))


@pytest.mark.parametrize("missing", [0, 0.4])
def test_the_error_over_many_differences_is_held_at_alpha(missing):
    rng = np.random.default_rng(5)
    rejections = 0
    for _ in range(1000):
        values = 10 * (rng.standard_normal((100, 6)) + 0.5 * rng.standard_normal((100, 1)))
        values[1:][rng.random((99, 6)) < missing] = math.nan
        rejections += joint_p_value(values[0], values[1:], [Tail.BOTH] * 6) <= 0.1
    assert 70 <= rejections <= 125


def test_a_difference_far_outside_rejects_even_with_few_samples_and_many_rivals():
    simulated = np.random.default_rng(1).normal(0, 10, (39, 12))
    assert joint_p_value(np.array([500] + [0] * 11), simulated, [Tail.BOTH] * 12) == 1 / 40


def test_of_a_nested_pair_only_a_large_ratio_counts():
    panels = with_lead([0]), with_lead(GRID + 6), with_lead(GRID + 9)
    assert retained(*panels) == [False, False]
    assert seemingly_nested(panels[0], {"a": panels[1], "b": panels[2]}, 39) == [("a", "b")]
    assert retained(*panels, nested={("a", "b")}) == [True, None]
    assert retained(with_lead([12]), *panels[1:], nested={("a", "b")}) == [False, None]
    assert not seemingly_nested(panels[0], {"a": with_lead(GRID)}, 39)


def test_equivalent_models_are_not_rejected_for_rounding_noise():
    assert retained(with_lead([0.001]), with_lead(GRID * 1e-7), with_lead(GRID * 0)) == [True, True]


def test_no_verdict_rests_on_too_few_proper_fits():
    failing = with_lead(GRID, {(row, "b") for row in range(50)})
    table = verdicts.verdicts(evidence(with_lead([0]), failing, with_lead(GRID[:30])), "bic")
    assert table["retained"].tolist() == [None, None]
    assert table["failed_fits"].tolist() == [50, 0]
    assert table["reason"].str.extract(r"only (\d+).* (\d+) are").to_numpy().tolist() == [
        ["49", "50"],
        ["30", "39"],
    ]


def test_an_improper_model_gets_no_verdict():
    found = evidence(with_lead([0], {(0, "b")}), with_lead(GRID), with_lead([]))
    table = verdicts.verdicts(found, "bic")
    assert table["retained"].tolist() == [None, None]
    assert "not proper" in table["reason"][1]


def test_a_pair_that_cannot_be_tested_leaves_no_sample_out():
    unfitted = with_lead(GRID, {(row, "b") for row in range(len(GRID))})
    found = evidence(with_lead([0], {(0, "b")}), unfitted, with_lead([]))
    test = verdicts.bootstrap_tests(found, {("a", "b"): "nested"}).iloc[0]
    assert (test["samples"], test["left_out"]) == (0, 0)
    assert "not proper" in test["reason"]


def test_the_pairwise_table_and_the_distributions_are_criterion_differences():
    found = evidence(with_lead([1]), with_lead(GRID), with_lead(GRID + 6))
    pairs = verdicts.pairwise(found, "aic")
    assert pairs["observed"].tolist() == [-2, 2]
    assert pairs["p"].tolist() == pytest.approx([2 * (1 + (GRID >= 1).sum()) / 100, 0.04])
    under_a = verdicts.distributions(found, "aic").query("model == 'a'")
    assert under_a["difference"].tolist() == pytest.approx(2 * GRID - 4)


def test_bootstrap_tests_use_the_samples_from_the_smaller_model():
    under_a = with_lead(np.arange(99), loglik_h1=-100 + np.arange(99)[:, None] / 10)
    found = evidence(with_lead([90.5], loglik_h1=-5), under_a, with_lead(np.zeros(99)))
    table = verdicts.bootstrap_tests(found, {("a", "b"): "classes"})
    assert table[["kind", "statistic", "df", "p"]].to_numpy().tolist() == [
        ["classes", 181, 2, 0.09],
        ["saturated", 190, 7, 0.01],
    ]


RATIOS = np.arange(1, 100) / 10  # scaled, in the samples simulated from a


def robust(ratios, corrections, **figures):
    """Samples with these scaled likelihood ratios and corrections."""
    ratios, corrections = np.broadcast_arrays(np.atleast_1d(ratios), corrections)
    factors = np.column_stack([np.ones(len(ratios)), (2 * corrections + 3) / 5])
    return with_lead(ratios * corrections / 2, scaling_factor=factors, **figures)


def robust_evidence(observed):
    simulated = robust(RATIOS, np.resize([0.5, 1.5], 99))
    return evidence(observed, simulated, simulated, {("a", "b")})


def test_under_mlr_a_nested_pair_is_judged_by_its_scaled_ratio():
    found, p = robust_evidence(robust(7.95, 3)), 0.21  # unscaled, 23.85 exceeds them all
    assert verdicts.verdicts(found, "aic")["p"][0] == pytest.approx(p)
    test = verdicts.bootstrap_tests(found, {("a", "b"): "nested"}).iloc[0]
    assert (test["statistic"], test["p"], test["scaled"]) == pytest.approx((7.95, p, True))
    pairs = verdicts.pairwise(found, "aic")
    assert pairs["p"].tolist() == pytest.approx([p, 0.01])
    assert pairs["scaled"].tolist() == [True, False]  # not in the samples of the full model
    assert pairs["observed"].tolist() == pytest.approx([23.85 - 4, 4 - 23.85])  # as AIC differs
    assert pairs["high"][0] == pytest.approx(3 * 9.5 - 4, abs=0.03)


def test_the_ratio_of_different_numbers_of_classes_is_never_scaled():
    found = replace(robust_evidence(robust(7.95, 3)), classes={"a": 1, "b": 2})
    test = verdicts.bootstrap_tests(found, {("a", "b"): "classes"}).iloc[0]
    assert (test["statistic"], test["p"], test["scaled"]) == pytest.approx((23.85, 0.01, False))
    assert verdicts.verdicts(found, "aic")["p"][0] == pytest.approx(0.01)


def test_a_negative_correction_gives_no_p_in_the_data_and_leaves_a_simulated_sample_out():
    found = robust_evidence(robust(-100, -0.5))
    verdict = verdicts.verdicts(found, "aic").iloc[0]
    test = verdicts.bootstrap_tests(found, {("a", "b"): "nested"}).iloc[0]
    assert (verdict["retained"], math.isnan(test["p"])) == (None, True)
    assert "negative" in verdict["reason"] and "negative" in test["reason"]

    simulated = robust(RATIOS, np.where(RATIOS > 9, -0.5, 1))
    found = evidence(robust(7.95, 3), simulated, simulated, {("a", "b")})
    test = verdicts.bootstrap_tests(found, {("a", "b"): "nested"}).iloc[0]
    assert (test["samples"], test["left_out"], test["p"]) == pytest.approx((90, 9, 12 / 91))


def test_under_mlr_the_test_against_the_saturated_model_is_scaled_too():
    simulated = robust(RATIOS, 1, chi2=RATIOS[:, None], loglik_h1=-100 + RATIOS[:, None] / 2)
    found = evidence(robust(0, 1, chi2=7.95, loglik_h1=-80), simulated, simulated)
    [test] = verdicts.bootstrap_tests(found, {}).itertuples()
    assert (test.statistic, test.p, test.scaled) == pytest.approx((7.95, 0.21, True))


def test_a_factor_too_many_may_be_improper_in_most_samples():
    failing = with_lead(GRID, {(row, "b") for row in range(60)})
    found = evidence(with_lead([9]), failing, with_lead(GRID), {("a", "b")})
    assert verdicts.verdicts(found, "bic")["retained"][0] is None
    found = replace(found, factors={"a": 1, "b": 2})
    assert verdicts.verdicts(found, "bic")["p"][0] == 1 / 40
    assert verdicts.bootstrap_tests(found, {("a", "b"): "factors"})["p"][0] == 1 / 40


def test_without_a_likelihood_a_pair_is_tested_by_its_chi_squares_and_sized_by_its_df():
    def with_chi2(pairs):
        fits = fit_table(np.zeros_like(pairs), {"a": 30, "b": 8}, chi2=pairs, df=[7, 4])
        return Panel.of(fits.assign(loglik=math.nan), list(SIZES))

    under_a = with_chi2(np.column_stack([5 + RATIOS, np.full(99, 5)]))
    found = evidence(with_chi2([[10.95, 3]]), under_a, under_a)
    table = verdicts.bootstrap_tests(found, {("a", "b"): "nested"})
    expected = np.array([[7.95, 3, 0.21], [10.95, 7, 0.41]])
    assert table[["statistic", "df", "p"]].to_numpy(float) == pytest.approx(expected)
    assert seemingly_nested(found.original, found.simulated, 39) == [("a", "b")]
