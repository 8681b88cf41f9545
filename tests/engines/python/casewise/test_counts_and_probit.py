"""Fits of probit and count outcomes, against R and against plain computations."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

from mplus_boot.errors import InputError
from tests.engines.python.fitting import estimate, fit_original, fit_resamples, make_model

FROM_R = Path(__file__).parents[4] / "fixtures/regressions"
PROBIT = "ESTIMATOR = ML; LINK = PROBIT;"


@pytest.mark.parametrize(
    ("y", "variable"),
    [
        ("binary", "CATEGORICAL = binary;"),
        ("ordinal", "CATEGORICAL = ordinal;"),
        ("poisson", "COUNT = poisson;"),
        ("nb", "COUNT = nb (nb);"),
        ("zip", "COUNT = zip (i);"),
        ("zinb", "COUNT = zinb (nbi);"),
    ],
)
def test_a_regression_has_the_estimates_of_r(y, variable):
    data, expected = pd.read_csv(FROM_R / "data.csv"), pd.read_csv(FROM_R / "fits.csv")
    expected = expected[expected["outcome"] == y]
    model = f"{y} ON x b;" + (f" {y}#1 ON x;" if y.startswith("zi") else "")
    analysis = PROBIT if "CATEGORICAL" in variable else "ESTIMATOR = ML;"
    fit = fit_original(make_model(dict(data[[y, "x", "b"]]), model, variable, analysis))
    assert (fit.proper, fit.n_parameters) == (True, len(expected))
    assert fit.loglik == pytest.approx(expected["loglik"].iloc[0], abs=1e-5)
    for row in expected.itertuples():
        value, error = estimate(fit, row.parameter)
        assert value == pytest.approx(row.estimate, abs=1e-4)
        assert np.isnan(row.se) or error == pytest.approx(row.se, rel=1e-3)


@pytest.mark.parametrize(
    ("setting", "fixed"),
    [
        ("nb", {"u (dispersion)": 0}),
        ("i", {"[u#1]": -15}),
        ("nbi", {"u (dispersion)": 0, "[u#1]": -15}),
    ],
)
def test_a_count_with_no_extra_variance_or_zeros_is_a_proper_poisson(setting, fixed):
    u = np.random.default_rng(0).binomial(5, 0.5, 200)
    fit = fit_original(make_model({"u": u}, "", f"COUNT = u ({setting});"))
    assert fit.proper
    assert fit.loglik == pytest.approx(stats.poisson.logpmf(u, u.mean()).sum(), abs=1e-3)
    assert {name: estimate(fit, name) for name in fixed} == {n: (v, 0) for n, v in fixed.items()}


@pytest.mark.parametrize("setting", ["nb", "i"])
def test_a_resample_leaves_the_boundary_at_which_the_original_fit_lies(setting):
    u = np.random.default_rng(0).binomial(8, 0.25, 200)
    model = make_model({"u": u}, "", f"COUNT = u ({setting});")
    original = fit_original(model)
    rows = np.r_[np.arange(200), np.tile(np.flatnonzero((u == 0) | (u > 4)), 2)]
    (resampled,) = fit_resamples(model, [rows], original)
    alone = fit_original(make_model({"u": u[rows]}, "", f"COUNT = u ({setting});"))
    assert original.notes
    assert (resampled.proper, resampled.notes) == (True, ())
    assert resampled.loglik == pytest.approx(alone.loglik, abs=1e-5)


@pytest.mark.parametrize(("log_mean", "sd"), [(-1, 0.8), (-2.5, 2), (1.5, 0.8), (3, 1.2), (7, 0.8)])
def test_a_random_intercept_has_the_loglikelihood_and_errors_of_a_dense_grid(log_mean, sd):
    rng = np.random.default_rng(1)
    u = rng.poisson(np.exp(log_mean + sd * rng.normal(size=(100, 1))), (100, 3))
    columns = {f"u{t}": u[:, t] for t in range(3)}
    fit = fit_original(make_model(columns, "i | u0-u2@1;", "COUNT = u0-u2;", "ESTIMATOR = ML;"))
    (mean, mean_error), (variance, variance_error) = estimate(fit, "[i]"), estimate(fit, "i")
    grid, width = np.linspace(mean - 7 * sd, mean + 7 * sd, 4001, retstep=True)
    logs = stats.poisson.logpmf(u[..., None], np.exp(grid)).sum(axis=1)

    def loglik(step):
        prior = stats.norm.logpdf(grid, mean + step[0], (variance + step[1]) ** 0.5)
        return logsumexp(logs + prior, axis=1, b=width).sum()

    steps = 1e-3 * np.eye(2)
    hessian = [
        [(loglik(a + b) - loglik(a - b) - loglik(b - a) + loglik(-a - b)) / 4e-6 for a in steps]
        for b in steps
    ]
    errors = np.sqrt(np.linalg.inv(-np.array(hessian)).diagonal())
    assert fit.proper
    assert fit.loglik == pytest.approx(loglik([0, 0]), abs=0.01)
    assert [mean_error, variance_error] == pytest.approx(errors, rel=0.005)


def test_a_poisson_mixture_has_the_maximum_of_a_plain_em():
    rng = np.random.default_rng(2)
    u = rng.poisson(np.array([[1, 2, 30], [4, 1, 5]])[(rng.random(200) < 0.3).astype(int)])
    means, shares = np.array([[1.0, 1, 20], [2, 2, 10]]), np.array([0.5, 0.5])
    for _ in range(200):
        joint = shares * stats.poisson.pmf(u[:, None], means).prod(axis=2)
        posterior = joint / joint.sum(axis=1, keepdims=True)
        means, shares = posterior.T @ u / posterior.sum(axis=0)[:, None], posterior.mean(axis=0)
    columns = {f"u{t}": u[:, t] for t in range(3)}
    fit = fit_original(make_model(columns, "", "COUNT = u0-u2; CLASSES = c(2);", "TYPE = MIXTURE;"))
    assert fit.proper
    assert fit.loglik == pytest.approx(np.log(joint.sum(axis=1)).sum(), abs=1e-5)
    assert estimate(fit, "c#2: [u2]")[0] == pytest.approx(np.log(means[1, 2]), abs=1e-4)


def test_latent_classes_are_the_same_under_either_link_even_with_an_empty_category():
    rng = np.random.default_rng(3)
    chances = np.array([[0.0, 0.2, 0.1, 0.2, 0.1], [0.9, 0.8, 0.9, 0.7, 0.9]])[np.arange(300) % 2]
    columns = {f"u{j}": u for j, u in enumerate((rng.random(chances.shape) < chances).T)}
    rest = "", "CATEGORICAL = u0-u4; CLASSES = c(2);"
    logit, probit = (
        fit_original(make_model(columns, *rest, f"TYPE = MIXTURE; LINK = {link};"))
        for link in ("LOGIT", "PROBIT")
    )
    assert (logit.proper, probit.proper) == (True, True)
    assert probit.loglik == pytest.approx(logit.loglik, abs=1e-3)
    assert (logit.estimates.values.max(), probit.estimates.values.max()) == (15, 10)


@pytest.mark.parametrize("value", [-1, 2.5, 1e6])
def test_a_value_that_is_no_count_is_an_error_at_its_line(value):
    model = make_model({"u": [0, 1, 2, value]}, "", "COUNT = u;")
    with pytest.raises(InputError, match=r"line 4.*values of u must be whole numbers"):
        fit_original(model)
