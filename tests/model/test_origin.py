import numpy as np
import pytest

from mplus_boot.engines.python.engine import read_problem
from mplus_boot.model import time_origin
from mplus_boot.results import Status
from tests.engines.python.fitting import estimate, fit_original, make_model

MIXTURE = "TYPE = MIXTURE;"


def growth(factors, first, more="", variable="", analysis="ESTIMATOR = MLR;", ordinal=False):
    rng, n, times = np.random.default_rng(1), 400, np.arange(5)
    x, later = rng.normal(size=n), np.arange(n) % 3 == 0
    terms = rng.normal([5, 1, 0.2], [1, 1, 0.3], (n, 3))
    terms[:, 2] *= "q" in factors
    terms[:, 0] += 0.4 * x + 4 * later
    y = terms @ times ** np.arange(3)[:, None] + 0.7 * rng.normal(size=(n, 5))
    if ordinal:
        y = np.digitize((y - y.mean(axis=0)) / 2 + rng.logistic(size=y.shape), [-1, 1])
        variable += "CATEGORICAL = y1-y5;"
    columns = {f"y{k + 1}": y[:, k] for k in times}
    columns |= {"x": x, "z": terms[:, 1] + rng.normal(size=n)} if " x" in more else {}
    scores = " ".join(f"y{k + 1}@{first + k}" for k in times)
    return make_model(columns, f"{factors} | {scores};\n{more}", variable, analysis)


KINDS = {
    "linear": ("i s", {}),
    "quadratic": ("i s q", {}),
    "fixed curve": ("i s q", {"more": "q@0; y1-y5 (e);"}),
    "covariate and outcome": ("i s", {"more": "i s ON x; z ON i s; i WITH s;"}),
    "correlated residuals": (
        "i s",
        {"more": "y1-y5 (v);\ny1-y4 PWITH y2-y5 (p);\nMODEL CONSTRAINT: NEW(r); p = v*r;"},
    ),
    "mixture": ("i s q", {"variable": "CLASSES = c(2);", "analysis": MIXTURE}),
    "ordinal": ("i s", {"ordinal": True}),
    "ordinal classes": (
        "i s q",
        {"variable": "CLASSES = c(2);", "analysis": MIXTURE, "ordinal": True},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_years_as_time_scores_give_the_fit_of_0_1_2(kind):
    factors, parts = KINDS[kind]
    plain, years = (fit_original(growth(factors, first, **parts)) for first in (0, 2001))
    assert years.status is plain.status is Status.PROPER
    assert years.n_parameters == plain.n_parameters
    assert years.loglik == pytest.approx(plain.loglik, abs=1e-3)
    assert years.scaling_factor == pytest.approx(plain.scaling_factor, abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
def test_estimates_are_those_of_the_model_as_written(kind, monkeypatch):
    factors, parts = KINDS[kind]
    direct = fit_original(growth(factors, 1, **parts)).estimates
    monkeypatch.setattr(time_origin, "NEARLY_COLLINEAR", 1)
    model = growth(factors, 1, **parts)
    assert min(row.value or 0 for row in read_problem(model).table.rows) < 0
    found = fit_original(model).estimates
    for ours, theirs in zip(found, direct, strict=True):
        assert ours[0] == theirs[0]
        assert ours[1:] == pytest.approx(theirs[1:], rel=0.01, abs=0.002)


def test_new_parameters_read_the_written_ones():
    more = "[i] (a); [s] (b);\nMODEL CONSTRAINT: NEW(first); first = a + 2001*b;"
    found = estimate(fit_original(growth("i s", 2001, more)), "first")
    assert found == pytest.approx(estimate(fit_original(growth("i s", 0)), "[i]"), rel=1e-5)


@pytest.mark.parametrize(
    "more", ["i WITH s@0;", "i@0;", "s ON i;", "s ON x;", "z ON i x;", "i s (v);", "[i@0];"]
)
def test_a_model_that_depends_on_its_origin_keeps_it(more):
    rows = read_problem(growth("i s", 2001, more)).table.rows
    assert max(row.value or 0 for row in rows) == 2005


def test_a_constraint_on_the_intercept_keeps_the_origin():
    rows = read_problem(growth("i s", 2001, "[i] (a);\nMODEL CONSTRAINT: a > 0;")).table.rows
    assert max(row.value or 0 for row in rows) == 2005
