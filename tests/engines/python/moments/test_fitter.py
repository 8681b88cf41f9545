import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mplus_boot.engines.python import search
from mplus_boot.engines.python.engine import read_problem
from mplus_boot.engines.python.moments import statistics
from mplus_boot.results import Op, Status
from tests.engines.python.fitting import (
    estimate,
    factor_data,
    fit_original,
    fit_resamples,
    make_model,
)
from tests.engines.python.plain_loglik import plain_loglik

CFA = "f1 BY y1-y3;\nf2 BY y4-y6;\n"
SEM = CFA + "f2 ON f1 x2; f1 ON x1; y3 ON y6;"
ONLY_Y = "USEVARIABLES = y1-y6;"
GROUPS = "GROUPING = g (1 = a 2 = b);"
MLR = "ESTIMATOR = MLR;"


def fit(data, *parts):
    return fit_original(make_model(data, *parts))


def assert_same(one, other):
    assert one.status is other.status is Status.PROPER
    for name in ("n", "loglik", "scaling_factor", "chi2", "cfi", "srmr"):
        assert getattr(one, name) == pytest.approx(getattr(other, name), abs=1e-3), name
    np.testing.assert_allclose(one.estimates.values, other.estimates.values, atol=1e-4)
    np.testing.assert_allclose(one.estimates.errors, other.estimates.errors, atol=1e-4)


def slope_ratios(fit):
    pairs = [(v, e) for p, v, e in fit.estimates if e and p.op in (Op.BY, Op.ON, Op.VARIANCE)]
    return [abs(value / error) for value, error in pairs]


@settings(max_examples=8)
@given(seed=st.integers(0, 10_000), missing=st.sampled_from([0.0, 0.1]))
def test_the_scale_and_location_of_each_variable_do_not_matter(seed, missing):
    data, rng = factor_data(missing=missing), np.random.default_rng(seed)
    names = [name for name in data if name != "g"]
    scales = {name: rng.choice([-1, 1]) * 10 ** rng.uniform(-5, 5) for name in names}
    moved = data | {name: (data[name] + rng.normal(0, 1000)) * scales[name] for name in names}
    plain, other = (fit(each, SEM, "USEVARIABLES = y1-x2;", MLR) for each in (data, moved))
    shift = sum(np.isfinite(data[y]).sum() * np.log(abs(scales[y])) for y in names[:6])
    assert plain.proper and other.proper
    assert other.loglik + shift == pytest.approx(plain.loglik, abs=1e-5)
    assert (other.chi2, other.cfi) == pytest.approx((plain.chi2, plain.cfi), rel=1e-3)
    assert slope_ratios(other) == pytest.approx(slope_ratios(plain), rel=1e-3)


@pytest.fixture
def few_iterations(monkeypatch):
    """A start that strays is given up sooner. Those that converge take about 20 iterations."""
    for name in ("LONG", "USUAL"):
        monkeypatch.setattr(search, name, getattr(search, name)._replace(iterations=40))


@pytest.mark.usefixtures("few_iterations")
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_labels_fixed_values_and_constraints_follow_a_common_scale(scale):
    def fitted(unit):
        data = factor_data()
        text = (
            f"f1 BY y1* y2\ny3 (a);\nf2 BY y4\ny5 y6 (b);\nf1@1; y2 y5 (v);\ny6 (w);\ny3 (u);\n"
            f"y1@{0.5 * unit**2:e}; [y4@{0.2 * unit:e}];\nMODEL CONSTRAINT: w > 1.5 * v;\n"
            f"0 = u - a**2;"
        )
        return fit({name: values * unit for name, values in data.items()}, text, ONLY_Y)

    plain, scaled = fitted(1), fitted(scale)
    assert plain.proper and scaled.proper
    assert scaled.loglik + 1800 * np.log(scale) == pytest.approx(plain.loglik, abs=1e-3)
    assert slope_ratios(scaled) == pytest.approx(slope_ratios(plain), rel=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "f1 BY y1* y2 y3; f2 BY y4-y6;",
        CFA + "[f1];",
        CFA + "h BY f1 f2;",
        "f1 BY y1 y2; f2 BY y3-y6; f1 WITH f2@0;",
        "y1 ON y2; y2 ON y1; y3-y6 ON y1;",
        "f1 BY y1-y6*; f2 BY y1-y6*; f1@1 f2@1; f1 WITH f2@0;",
        CFA + "y1 (v);\nMODEL CONSTRAINT: NEW(a b); v = a + b;",
    ],
)
def test_an_unidentified_model_is_never_proper(text):
    model = make_model(factor_data(), text, ONLY_Y)
    original = fit_original(model)
    resamples = np.random.default_rng(0).integers(300, size=(10, 300))
    statuses = {each.status for each in fit_resamples(model, resamples, original)}
    assert original.status is Status.NOT_IDENTIFIED
    assert statuses <= {Status.NOT_IDENTIFIED, Status.NOT_CONVERGED}


def test_factors_that_correlate_beyond_one_are_improper():
    result = fit(factor_data(), "f1 BY y1 y4; f2 BY y2 y5;", "USEVARIABLES = y1 y2 y4 y5;")
    assert result.status is Status.NOT_POSITIVE_DEFINITE
    assert "(PSI)" in result.reason and "f2 has a correlation" in result.reason
    assert result.loglik is not None


def test_more_parameters_than_clusters_leave_the_errors_untrustworthy():
    data = factor_data() | {"school": np.arange(300) % 12}
    result = fit(data, CFA, ONLY_Y + "CLUSTER = school;", "TYPE = COMPLEX;")
    assert result.status is Status.SE_UNTRUSTWORTHY


def test_a_variable_that_repeats_another_has_no_proper_fit():
    data = factor_data()
    assert not fit(data | {"y2": 2 * data["y1"]}, CFA, ONLY_Y).proper
    assert not fit(data | {"x2": 2 * data["x1"]}, CFA + "f1 ON x1 x2;", GROUPS).proper


@pytest.mark.parametrize("missing", [0.0, 0.15])
def test_frequency_weights_equal_repeated_rows(missing):
    data = factor_data(200, missing=missing)
    counts = np.random.default_rng(0).integers(1, 4, 200)
    repeated = {name: np.repeat(values, counts) for name, values in data.items()}
    weighted = fit(data | {"w": counts}, SEM, GROUPS + "FREQWEIGHT = w;", MLR)
    assert_same(weighted, fit(repeated, SEM, GROUPS, MLR))


@pytest.mark.parametrize(
    ("n", "p", "incomplete", "missing"),
    [(400, 8, 7, 0.3), (1300, 25, 1, 0.1)],
    ids=["90 patterns", "many outcomes, and over 1,000 cases in a pattern"],
)
def test_the_robust_chi_square_of_large_data_follows_from_a_fit_of_the_saturated_model(
    n, p, incomplete, missing
):
    """These data are computed in several chunks."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=n) + rng.standard_t(8, size=(p, n))
    y[-incomplete:][rng.random((incomplete, n)) < missing] = np.nan
    data = {f"y{k}": values for k, values in enumerate(y, 1)}
    factor, full = (
        fit(data, text, "", MLR) for text in (f"f BY y1-y{p};", f"y1-y{p} WITH y1-y{p};")
    )
    assert full.loglik == pytest.approx(plain_loglik(full.estimates, data), abs=1e-6)
    assert estimate(full, "[y1]") == pytest.approx((y[0].mean(), y[0].std() / n**0.5), rel=1e-6)
    traces = [each.n_parameters * each.scaling_factor for each in (factor, full)]
    chi2 = 2 * (full.loglik - factor.loglik) * factor.df / (traces[1] - traces[0])
    assert (factor.loglik_h1, factor.chi2) == pytest.approx((full.loglik, chi2), abs=1e-3)


def test_clusters_of_copies_leave_the_errors_and_the_test_as_for_one_copy():
    data = factor_data() | {"school": np.arange(300)}
    tripled = {name: np.tile(values, 3) for name, values in data.items()}
    single = fit(data, CFA, ONLY_Y, MLR)
    clustered = fit(tripled, CFA, ONLY_Y + "CLUSTER = school;", "TYPE = COMPLEX;")
    correction = 300 / 299
    np.testing.assert_allclose(
        clustered.estimates.errors, single.estimates.errors * correction**0.5, rtol=1e-3
    )
    assert clustered.scaling_factor == pytest.approx(3 * correction * single.scaling_factor, 1e-4)
    assert clustered.chi2 == pytest.approx(single.chi2 / correction, rel=1e-4)


def test_a_just_identified_feedback_loop_gives_the_instrumental_variable_estimates():
    data = factor_data()
    text = "y1 ON y4 x1; y4 ON y1 x2; y1 WITH y4;"
    result = fit(data, text, "USEVARIABLES = y1 y4 x1 x2;")
    instruments = np.array([np.ones(300), data["x1"], data["x2"]])
    predictors = np.array([data["y4"], data["x1"], np.ones(300)])
    slopes = np.linalg.solve(instruments @ predictors.T, instruments @ data["y1"])
    assert result.proper and (result.df, result.cfi, result.rmsea) == (0, 1, 0)
    assert estimate(result, "y1 ON y4")[0] == pytest.approx(slopes[0], abs=1e-4)


def test_an_active_bound_acts_as_a_fixed_value_but_counts_as_a_parameter():
    data = factor_data()
    bounded = fit(data, CFA + "y1 (v);\nMODEL CONSTRAINT: v > 1;", ONLY_Y)
    fixed = fit(data, CFA + "y1@1;", ONLY_Y)
    assert bounded.proper and bounded.n_parameters == fixed.n_parameters + 1
    assert bounded.loglik == pytest.approx(fixed.loglik, abs=1e-3)
    assert estimate(bounded, "y1") == pytest.approx((1, 0), abs=1e-5)
    assert estimate(bounded, "f1") == pytest.approx(estimate(fixed, "f1"), abs=1e-4)


def test_a_variance_held_above_zero_makes_a_heywood_case_proper():
    data = factor_data()
    data["y1"] = data["y2"] + data["y3"] + 0.3 * data["x2"]
    parts = "USEVARIABLES = y1-y3;"
    assert fit(data, "f BY y1-y3;", parts).status is Status.NOT_POSITIVE_DEFINITE
    assert fit(data, "f BY y1-y3; y1 (v);\nMODEL CONSTRAINT: v > 0;", parts).proper


def test_an_implicit_equation_gives_the_fit_of_its_explicit_form():
    text = "f BY y1\ny2-y6 (a2-a6);\nMODEL CONSTRAINT: NEW(d); d = a2 - a3; "
    forms = ("a2 = a3 * a4**2;", "0 = LOG(a2 / a3) - 2 * LOG(a4);")
    assert_same(*(fit(factor_data(), text + form, ONLY_Y, MLR) for form in forms))


def test_a_new_parameter_that_an_implicit_equation_fixes_has_no_error():
    text = "f BY y1\ny2-y6 (a2-a6);\nMODEL CONSTRAINT: NEW(p d); p = a2 * a3; d = p - a4 * a5; "
    errors = fit(factor_data(), text + "0 = a2 * a3 - a4 * a5;", ONLY_Y).estimates.errors
    assert errors[-2] > 0 and errors[-1] == 0


def test_constraints_that_nothing_meets_give_no_fit():
    result = fit(factor_data(), CFA + "y1 (v);\nMODEL CONSTRAINT: v > 2; v < 1;", ONLY_Y)
    assert (result.status, result.loglik) == (Status.NOT_CONVERGED, None)


@pytest.mark.parametrize("extra", ["y1*-5; f1 WITH f2*40;", "f1 BY y2*-900;"])
def test_poor_starting_values_do_no_harm(extra):
    assert_same(fit(factor_data(), CFA + extra, ONLY_Y), fit(factor_data(), CFA, ONLY_Y))


def test_a_fixed_covariance_larger_than_the_sample_variances_can_be_fitted():
    assert fit(factor_data(), "y1 WITH y2@9;", "USEVARIABLES = y1 y2;").proper


def test_a_model_without_free_parameters_has_its_loglikelihood():
    data = factor_data()
    result = fit(data, "[y1@0]; y1@1;", "USEVARIABLES = y1;", MLR)
    assert (result.status, result.n_parameters, result.df) == (Status.PROPER, 0, 2)
    assert result.loglik == pytest.approx(-0.5 * (data["y1"] ** 2 + np.log(2 * np.pi)).sum())


def test_a_mixture_of_one_class_is_the_plain_model_without_a_chi_square():
    data = factor_data()
    result = fit(data, "%OVERALL%\n" + CFA, ONLY_Y + "CLASSES = c(1);", "TYPE = MIXTURE;")
    plain = fit(data, CFA, ONLY_Y, MLR)
    assert (result.loglik, result.scaling_factor) == pytest.approx(
        (plain.loglik, plain.scaling_factor)
    )
    assert (result.chi2, result.class_sizes, result.replicated) == (None, (300,), None)


def test_a_fit_with_missing_data_does_not_depend_on_its_batch():
    model = make_model(factor_data(missing=0.03), SEM, GROUPS, MLR)
    original = fit_original(model)
    resamples = np.random.default_rng(0).integers(300, size=(3, 300))
    together = fit_resamples(model, [*resamples, resamples[0][::-1]], original)
    (alone,) = fit_resamples(model, resamples[:1], original)
    assert (alone.loglik, alone.chi2) == (together[0].loglik, together[0].chi2)
    np.testing.assert_array_equal(alone.estimates.errors, together[0].estimates.errors)


def test_the_statistics_of_many_patterns_take_little_more_memory_than_the_data():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((3000, 60)) < 0.1, np.nan, rng.normal(size=(3000, 60)))
    cases = read_problem(make_model({f"y{k}": v for k, v in enumerate(values.T)}, "y0;")).cases
    tracemalloc.start()
    (group,) = statistics.split_groups(cases, cases.outcomes, ())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(group.patterns) > 2500
    assert peak < 10 * values.nbytes


@pytest.mark.parametrize("apart", ["", "MODEL b: f1 BY y1-y3;"])
def test_a_reflected_factor_is_reported_with_the_signs_of_its_start(apart):
    text = "f1 BY y1* y2 y3; f2 BY y4-y6; f1@1; f2 ON f1; [f1@0];\n" + apart
    model = make_model(factor_data(), text, ONLY_Y + GROUPS)
    original, rows = fit_original(model), read_problem(model).table.rows
    reflected = original.state["maxima"].copy()
    turning = [r.free for r in rows if "f1" in (r.lhs, r.rhs) and (r.block or not apart)]
    reflected[:, [slot for slot in turning if slot is not None]] *= -1
    warm = replace(original, state={**original.state, "maxima": reflected})
    assert_same(*fit_resamples(model, [np.arange(300)], warm), original)
    assert estimate(original, "b: f1 BY y1")[0] > 0


def test_negative_starting_values_give_negative_loadings():
    result = fit(factor_data(), "f BY y1-y6*-1; f@1;", ONLY_Y)
    assert estimate(result, "f BY y1")[0] < 0


@pytest.mark.parametrize("scale", [1e-4, 1e4])
@pytest.mark.usefixtures("few_iterations")
def test_effects_coding_gives_the_fit_of_a_marker_on_any_scale(scale):
    data = {name: (values + 5) * scale for name, values in factor_data().items()}
    text = (
        "f BY y1* (a1)\ny2-y6 (a2-a6);\n[f];\n[y1-y6] (t1-t6);\nMODEL CONSTRAINT:\n"
        "0 = a1 + a2 + a3 + a4 + a5 + a6 - 6; 0 = t1 + t2 + t3 + t4 + t5 + t6;"
    )
    coded, marker = fit(data, text, ONLY_Y), fit(data, "f BY y1-y6;", ONLY_Y)
    assert coded.proper and coded.n_parameters == marker.n_parameters
    assert coded.loglik == pytest.approx(marker.loglik, abs=1e-4)


def test_variables_never_seen_together_leave_a_proper_fit_without_a_chi_square():
    data = factor_data()
    data["y2"][::2] = data["y5"][1::2] = np.nan
    result = fit(data, CFA, ONLY_Y, MLR)
    assert (result.status, result.chi2, result.cfi) == (Status.PROPER, None, None)
    assert "too few cases" in result.notes[0]


def test_a_frequency_of_zero_is_no_case():
    data, counts = factor_data(), np.arange(300) % 3
    parts = CFA, ONLY_Y + "STRATIFICATION = g; FREQWEIGHT = w;", "TYPE = COMPLEX;"
    weighted = data | {"w": counts}
    without = {name: values[counts > 0] for name, values in weighted.items()}
    assert_same(fit(weighted, *parts), fit(without, *parts))


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("new", ["a c", "a*2 c", "a*0 c", "a c*0", "a*0 c*0"])
@pytest.mark.parametrize("seed", [1, 3])
def test_the_paths_of_a_twin_model_keep_the_signs_of_their_starts(seed, new, scale):
    rng, g = np.random.default_rng(seed), 1 + np.arange(4000) % 2
    shared = rng.normal(size=len(g)) * np.sqrt(np.where(g == 1, 0.75, 0.5))
    y = scale * (shared + rng.normal(size=(2, len(g))) * np.sqrt(np.where(g == 1, 0.25, 0.5)))
    text = (
        "[y1-y2] (1);\ny1-y2 (v);\ny1 WITH y2 (mz);\nMODEL b: y1 WITH y2 (dz);\nMODEL CONSTRAINT:\n"
        f"NEW({new} e*-0.5);\nv = a**2 + c**2 + e**2;\nmz = a**2 + c**2;\ndz = a**2 / 2 + c**2;"
    )
    result = fit({"y1": y[0], "y2": y[1], "g": g}, text, GROUPS)
    paths = [estimate(result, name)[0] / scale for name in "ace"]
    assert paths == pytest.approx([0.5**0.5, 0.5, -0.5], abs=0.1)


@pytest.mark.parametrize(
    ("count", "change", "thorough"),
    [
        (2, {}, False),
        (3, {}, True),
        (1, {"converged": True}, True),
        (1, {"lowest_share": -0.1}, True),
    ],
)
def test_only_a_few_runs_that_stray_call_for_no_more_starts(monkeypatch, count, change, thorough):
    endpoints, sizes = search.NewtonSearch._endpoints, []

    def with_strays(self, runs, samples):
        ends = endpoints(self, runs, samples)
        sizes.append(len(ends))
        stray = ends[0]._replace(proper=False, converged=False, loglik=ends[0].loglik - 50)
        return [*ends[:-count], *[stray._replace(**change)] * count]

    monkeypatch.setattr(search.NewtonSearch, "_endpoints", with_strays)
    assert fit(factor_data(), CFA, ONLY_Y).proper
    assert (1 + search.THOROUGH_STARTS in sizes) is thorough
