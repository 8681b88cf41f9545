"""The likelihood against a plain case-by-case one, and its derivatives against differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from mplus_boot.engines.python.engine import read_problem
from mplus_boot.engines.python.moments.objective import MomentObjective
from mplus_boot.engines.python.moments.statistics import GroupBatch, split_groups
from tests.engines.python.fitting import factor_data, make_model

TWO_FACTORS = "f1 BY y1-y3;\nf2 BY y4-y6;\n"
MODELS = {
    "structural": TWO_FACTORS + "f2 ON f1 x2; f1 ON x1; y2 WITH y5; y3 ON x1; f1 WITH y6;",
    "second order": TWO_FACTORS + "h BY f1\nf2 (a);\nh ON x1 x2;",
    "non-recursive": "y1 ON y2 x1; y2 ON y1 x2; y1 WITH y2; y3-y6 ON y1;",
    "labels": "f BY y1\ny2-y6 (a);\nf (a);\nf ON x1 x2 (b);\n[y1-y3] (b);",
    "growth": "i s | y1@0 y2@1 y3*2 y4@3 y5@4 y6@5; i s ON x1 x2;",
    "constraints": "f BY y1\ny2-y6 (a2-a6);\nf ON x1 x2;\nf (v);\nMODEL CONSTRAINT: NEW(w*.8);\n"
    "v = w**2 + a2**2; a3 = EXP(a4 * w) / 2; 0 = a5 * a6 - w; a2 > 3 * a4**2;",
}


class Case:
    def __init__(self, text, seed, missing):
        data = factor_data(60, seed, missing)
        self.problem = read_problem(make_model(data, text, "GROUPING = g (1 = a 2 = b);"))
        cases = self.problem.cases
        groups = split_groups(cases, cases.outcomes, cases.covariates)
        self.objective = MomentObjective(self.problem, groups)
        self.data = [GroupBatch.of([group]) for group in groups]
        rng = np.random.default_rng(seed)
        slots = self.objective.starts.draw(self.data, {0: rng}, 0)[0][0]
        self.theta = self.objective.mapping.start(slots + rng.normal(0, 0.002, len(slots)))

    def expand(self, theta, penalty_weight=0.0, observed=True):
        samples, observed = np.zeros(len(theta), int), np.full(len(theta), observed)
        return self.objective.expand(theta, self.data, samples, observed, penalty_weight)

    def casewise(self, slots):
        cases, logliks = self.problem.cases, []
        y, x = cases.matrix(cases.outcomes), cases.matrix(cases.covariates)
        for group, values, covariates in zip(cases.group, y, x, strict=True):
            model = self.objective.likelihood.models[group]
            paths, residual = (matrix[0] for matrix in model.matrices(slots[None]))
            total = np.linalg.inv(np.eye(len(paths)) - paths)[np.flatnonzero(~np.isnan(values))]
            mean = total[:, model.constant :] @ [1, *covariates]
            covariance = total @ residual @ total.T
            logliks.append(multivariate_normal.logpdf(values[~np.isnan(values)], mean, covariance))
        return np.array(logliks)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4)
@given(seed=st.integers(0, 1000), missing=st.sampled_from([0.0, 0.25]))
def test_the_gradient_and_the_information_match_differences(name, seed, missing):
    case = Case(MODELS[name], seed, missing)
    penalty_weight = float(name == "constraints")
    steps = 1e-6 * np.eye(len(case.theta))
    at, up, down = (
        case.expand(theta, penalty_weight)
        for theta in (case.theta[None], case.theta + steps, case.theta - steps)
    )
    assert np.isfinite(at.loglik).all()
    slopes, curvatures = (up.loglik - down.loglik) / 2e-6, (down.gradient - up.gradient) / 2e-6
    np.testing.assert_allclose(at.gradient[0], slopes, atol=1e-4, rtol=1e-6)
    np.testing.assert_allclose(at.information[0], curvatures, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("name", ["non-recursive", "labels"])
@pytest.mark.parametrize("missing", [0.0, 0.25])
def test_the_loglikelihood_and_the_scores_are_those_of_the_cases(name, missing):
    case = Case(MODELS[name], 1, missing)
    plain = case.casewise(case.theta)
    assert case.expand(case.theta[None]).loglik[0] == pytest.approx(plain.sum(), abs=1e-8)
    steps = 1e-7 * np.eye(len(case.theta))
    scores = np.array([case.casewise(case.theta + step) - plain for step in steps]) / 1e-7
    likelihood = case.objective.likelihood
    (product,) = likelihood.score_products(case.theta[None], case.data, [case.problem.cases])
    np.testing.assert_allclose(product, scores @ scores.T, atol=0.01, rtol=1e-4)


def test_the_expected_information_is_the_observed_one_in_a_saturated_model():
    case = Case("y1-y6 ON x1 x2;", 2, 0.0)
    theta = case.theta[None]
    for _ in range(3):
        at = case.expand(theta, observed=False)
        theta = theta + np.linalg.solve(at.information[0], at.gradient[0])
    expected, observed = (case.expand(theta, observed=kind).information for kind in (False, True))
    np.testing.assert_allclose(expected, observed, atol=1e-6)
