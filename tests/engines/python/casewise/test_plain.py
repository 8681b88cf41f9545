"""EM searches plain mixtures, and climbs the same likelihood as BFGS."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

from mplus_boot.engines.python.casewise.fitter import CasewiseFitter
from mplus_boot.engines.python.casewise.likelihood.cells import collapse
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik
from mplus_boot.engines.python.casewise.search.plain.statistics import Statistics
from mplus_boot.engines.python.casewise.search.plain.steps import PlainEm
from mplus_boot.engines.python.casewise.search.starts import random_starts
from mplus_boot.engines.python.optimize.runs import Limits
from mplus_boot.results import Status
from tests.engines.python.casewise.specimens import MIXTURE, PROBIT, problem_of, simulated
from tests.engines.python.fitting import fit_original, make_model

COLUMNS = simulated(300)
COLUMNS |= {"y2": 50 + 10 * COLUMNS["y2"], "x": 3 + 2 * COLUMNS["x"]}
COLUMNS |= {f"v{t}": t**3 * simulated(300, missing=0)[f"y{t}"] - 5 for t in range(1, 5)}
COVARYING = "%OVERALL% v1-v3 WITH v1-v3;"
TWO, ITEMS = "CLASSES = c(2);", "CLASSES = c(2); CATEGORICAL = u1-u3;"

# The variables, the MODEL, more of VARIABLE, and more of ANALYSIS.
PLAIN = {
    "equal variances": ("y1 y2 y3", "", "CLASSES = c(3);"),
    "free variances": ("y1 y2 y3", "%c#1% y1-y3;", TWO),
    "ties between outcomes": (
        "y1 y2 y3 y4",
        "%c#1% [y1 y3] (1);\ny2 y4 (2);\n%c#2% [y4@4]; y1@2; [y3] (1);",
        TWO,
    ),
    "every family, and covariates": (
        "y1 u1 u2 n k1 x b",
        "%OVERALL% c ON x b;",
        TWO + "CATEGORICAL = u1 u2; NOMINAL = n; COUNT = k1;",
    ),
    "probit": ("u1 u2 u3", "", ITEMS, PROBIT),
    "tied and fixed thresholds": (
        "u1 u2 u3",
        "%c#1% [u1$1 u2$1] (1);\n[u1$2 u2$2] (2);\n%c#2% [u3$1@-1 u3$2@0];",
        ITEMS,
    ),
    "thresholds fixed far out": (
        "b y1 y3",
        "%c#1% [b$1@50];",
        TWO + "CATEGORICAL = b;",
    ),
    "fixed class sizes": ("y1 y2 y3", "%OVERALL% [c#1@0.5];", TWO),
    "equal covariances": ("v1 v2 v3", COVARYING, "CLASSES = c(3);"),
    "free covariances": ("v1 v2 v3", COVARYING + "%c#1% v1-v3; v1-v3 WITH v1-v3;", TWO),
    "covariances of one class in three": (
        "v1 v2 v3",
        COVARYING + "%c#2% v1-v3; v1-v3 WITH v1-v3;",
        "CLASSES = c(3);",
    ),
    "two sets that covary, among other outcomes": (
        "v1 u1 v2 y2 v3 v4 x",
        "%OVERALL% v1 WITH v4; v2 WITH v3; c ON x; %c#1% v1 v4; v1 WITH v4;",
        TWO + "CATEGORICAL = u1;",
    ),
}
OTHERS = {
    "one class": ("u1 u2 u3", "", "CLASSES = c(1); CATEGORICAL = u1-u3;"),
    "a chain of covariances": ("v1 v2 v3", "%OVERALL% v2 WITH v1 v3;", TWO),
    "a covariance in one class": ("v1 v2 v3", "%c#1% v1 v2; v1 WITH v2;", TWO),
    "equal covariances, free variances": ("v1 v2 v3", COVARYING + "%c#1% v1-v3;", TWO),
    "covariances and a fixed mean": ("v1 v2 v3", COVARYING + "%c#1% [v1@0];", TWO),
    "covariances and equal means": (
        "v1 v2 v3",
        COVARYING + "%c#1% [v1] (1);\n%c#2% [v1] (1);",
        TWO,
    ),
    "a fixed covariance": ("y1 y2 y3", "%c#1% y1 WITH y2@0.1;", TWO),
    "a factor": ("y1 y2 y3", "%OVERALL% i s | y1@0 y2@1 y3@2; i-s@0; i WITH s@0;", TWO),
    "a fixed direct effect": ("u1 u2 u3 x", "%OVERALL% u1 ON x@1;", ITEMS),
    "one threshold of two fixed": ("u1 u2 u3", "%c#1% [u1$1@0];", ITEMS),
    "one threshold of two tied": ("u1 u2 u3", "%c#1% [u1$1 u2$1] (1);", ITEMS),
    "a mean equal to a variance": ("y1 y3", "%c#1% [y1] (1);\ny1 (1);", TWO),
    "one class's slope": ("y1 y2 x", "%OVERALL% c#1 ON x;", "CLASSES = c(3);"),
    "a dispersion": ("k1 k2", "", TWO + "COUNT = k1 (nb) k2;"),
    "a constraint": (
        "y1 y3",
        "%c#1% [y1] (a);\n%c#2% [y1] (b);\nMODEL CONSTRAINT: a = 2 * b;",
        TWO,
    ),
    "known classes": (
        "y1 y2 b",
        "",
        "USEVARIABLES = y1 y2; CLASSES = g(2) c(2); KNOWNCLASS = g(b=0 b=1);",
    ),
}


@cache
def objective_of(name):
    """With unequal weights."""
    names, text, variable, *analysis = (PLAIN | OTHERS)[name]
    columns = {each: COLUMNS[each] for each in names.split()}
    problem = problem_of(make_model(columns, text, variable, MIXTURE + "".join(analysis)))
    pooled = CasewiseFitter(problem, 1).pooled
    cells = collapse(pooled.structure, problem.cases)[0]
    factors = np.random.default_rng(0).uniform(0.5, 2, len(cells))
    cells = replace(cells, weights=cells.weights * factors)
    likelihood = CasewiseLikelihood(pooled.structure, cells, np.float64)
    return PenalisedLoglik(pooled.space, likelihood, pooled.rule)


def em_and_starts(name):
    objective = objective_of(name)
    starts = random_starts(objective.space, 6, np.random.default_rng(1))
    return objective, PlainEm(objective.space.plain, objective), starts


@pytest.mark.parametrize("name", OTHERS)
def test_a_model_without_a_closed_m_step_is_left_to_bfgs(name):
    assert objective_of(name).space.plain is None


@pytest.mark.parametrize("name", PLAIN)
def test_em_rises_on_the_models_own_likelihood(name):
    objective, em, starts = em_and_starts(name)
    last = objective(starts).value
    for steps in (0, 3, 6, 12):
        found = em.maximise(starts, None, Limits(1e-9, steps))
        there = objective(found.points)
        values = np.where(there.collapsed, -np.inf, there.value)
        assert found.values == pytest.approx(values, abs=1e-4)
        assert found.width == pytest.approx(np.minimum(there.width, 1))
        assert (there.value > last - 1e-6).all()
        last = there.value
    assert there.collapsed.sum() < 3


@pytest.mark.parametrize("name", PLAIN)
def test_bfgs_cannot_better_the_maximum_of_em(name):
    objective, em, starts = em_and_starts(name)
    found = em.maximise(starts, None, Limits(1e-7, 600))
    best = [found.values.argmax()]
    assert objective.maximise(found.points[best], None, Limits(1e-7)).values == pytest.approx(
        found.values[best], abs=1e-3
    )
    rough = em.fastest().maximise(starts, None, Limits(5e-3))
    assert rough.values.max() == pytest.approx(found.values.max(), abs=0.05)


@pytest.mark.parametrize(("second", "by_em"), [("v2", True), ("y2", False)])
def test_outcomes_that_covary_are_left_to_bfgs_if_values_are_missing(second, by_em, monkeypatch):
    calls, maximise = [], PlainEm.maximise
    monkeypatch.setattr(PlainEm, "maximise", lambda *at: calls.append(1) or maximise(*at))
    columns = {"a": COLUMNS["v1"], "b": COLUMNS[second], "d": COLUMNS["y3"]}
    assert fit_original(make_model(columns, "%OVERALL% a WITH b;", TWO, MIXTURE)).proper
    assert bool(calls) is by_em


def test_a_start_with_a_negative_variance_is_drawn_inside_the_model():
    objective, em, starts = em_and_starts("free variances")
    assert np.isinf(objective(20 * starts).value).any()
    ours, theirs = (each.maximise(20 * starts, None, Limits(1e-3, 0)) for each in (em, objective))
    assert np.isfinite(ours.values).sum() > np.isfinite(objective(20 * starts).value).sum()
    assert ours.values == pytest.approx(theirs.values)


def test_classes_fitted_to_given_cases_have_their_means():
    objective, em, _ = em_and_starts("free variances")
    cells = objective.likelihood.cells
    shares = np.random.default_rng(2).dirichlet([1, 1], len(cells)).T
    slots = objective.space.slots(em.fitted_to(shares)[0])
    means = objective.likelihood.structure.form(slots[None])[0].means[0, :, :, 0]
    weights = shares * cells.weights
    assert means == pytest.approx(weights @ np.nan_to_num(cells.y) / (weights @ ~np.isnan(cells.y)))


@pytest.mark.parametrize("seed", range(1, 5))
def test_a_ridge_of_maxima_is_not_hidden_by_a_logit_fixed_at_its_end(seed):
    """Three classes of four binary items have 14 parameters, of which 13 are identified."""
    rng = np.random.default_rng(0)
    u = rng.normal(0, 1.8, (3, 4))[rng.choice(3, 500)] + rng.logistic(size=(500, 4)) > 0
    columns = {f"u{j}": u[:, j] for j in range(4)}
    model = make_model(columns, "", "CLASSES=c(3); CATEGORICAL=u0-u3;", MIXTURE)
    assert fit_original(model, seed=seed).status is Status.SE_UNTRUSTWORTHY


@pytest.mark.parametrize("spread", [0.5, 15])
@pytest.mark.parametrize("seed", range(5))
def test_the_e_step_is_exact_with_dependent_statistics_and_classes_far_apart(seed, spread):
    rng = np.random.default_rng(seed)
    own = rng.normal(size=(4, n := rng.integers(2, 40)))
    values = np.r_[own, rng.integers(-1, 2, (3, 4)) @ own, np.zeros((1, n))]
    weights, coefficients = rng.uniform(1, 3, n), rng.normal(0, spread, (8, 3, 2))
    joint = np.einsum("skp,si->kpi", coefficients, values)
    loglik, sums = Statistics(values, weights).expected(coefficients, np.float64)
    assert loglik == pytest.approx(logsumexp(joint, axis=0) @ weights)
    expected = np.einsum("kpi,si->skp", softmax(joint, axis=0) * weights, values)
    assert sums == pytest.approx(expected, abs=1e-8)
    single = Statistics(values, weights).expected(coefficients, np.float32)
    assert single[0] == pytest.approx(loglik, rel=1e-4)
    assert single[1] == pytest.approx(sums, abs=0.01)
