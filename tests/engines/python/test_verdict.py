import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mplus_boot.engines.python.verdict import (
    NOT_CONVERGED,
    PSI,
    Curvature,
    Solution,
    first_dependent,
    inadmissible,
    verdict,
)
from mplus_boot.results import FitResult, Status

GOOD, SINGULAR = np.eye(2), np.ones((2, 2))


@given(seed=st.integers(0, 10_000), size=st.integers(2, 30))
def test_definiteness_is_judged_whatever_the_units(seed, size):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(3 * size, size))
    units = 10 ** rng.uniform(-8, 8, size)
    assert first_dependent((scores * units).T @ (scores * units)) is None
    scores[:, -1] = scores[:, :-1] @ rng.normal(size=size - 1)
    assert first_dependent((scores * units).T @ (scores * units)) == size - 1


def test_an_inadmissible_solution_names_the_matrix_the_place_and_the_variable():
    assert inadmissible(np.array([[1, 0.3], [0.3, 0.04]]), "is", PSI, "in class 3") == (
        "the latent variable covariance matrix (PSI) in class 3 is not positive definite: "
        "s has a correlation of 1 or more"
    )
    assert "s has a negative variance" in inadmissible(np.diag([1, -1e-12]), "is", PSI, "")


def test_a_variance_fixed_at_zero_is_admissible_only_without_covariances():
    assert inadmissible(np.diag([1.0, 0.0]), "is", PSI, "") is None
    assert inadmissible(np.zeros((2, 2)), "is", PSI, "") is None
    assert inadmissible(np.array([[1, 0.1], [0.1, 0]]), "is", PSI, "")


@pytest.mark.parametrize(
    ("converged", "information", "replicated", "flaw", "product", "status"),
    [
        (False, SINGULAR, False, "flaw", SINGULAR, Status.NOT_CONVERGED),
        (True, SINGULAR, False, "flaw", SINGULAR, Status.NOT_IDENTIFIED),
        (True, GOOD * np.nan, True, None, GOOD, Status.NOT_IDENTIFIED),
        (True, GOOD, False, "flaw", SINGULAR, Status.NOT_REPLICATED),
        (True, GOOD, None, "flaw", SINGULAR, Status.NOT_POSITIVE_DEFINITE),
        (True, GOOD, True, None, SINGULAR, Status.SE_UNTRUSTWORTHY),
        (True, GOOD, None, None, GOOD, Status.PROPER),
    ],
)
def test_the_first_status_that_applies_is_given(
    converged, information, replicated, flaw, product, status
):
    failure = {} if converged else NOT_CONVERGED
    solution = Solution(
        theta=np.zeros(2), loglik=0, failure=failure, why_inadmissible=flaw, replicated=replicated
    )
    fit = FitResult().with_faults(
        verdict(solution, Curvature(None, "ab", information, product, GOOD))
    )
    assert fit.status is status
    assert bool(fit.reason) == (status is not Status.PROPER)
