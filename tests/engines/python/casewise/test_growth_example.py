"""The example's 20 ordinal growth mixtures against the maxima that a separate program found."""

import csv

import pytest

from mplus_boot.study.examples import EXAMPLES
from mplus_boot.study.load import load_study
from tests.engines.python.casewise.case_by_case import loglik_at
from tests.engines.python.fitting import fit_original

INTERIOR = [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 14, 16]
# By how much a maximum on a boundary may exceed the reference, whose program caps variances and
# logits. A higher one must be confirmed case by case.
ON_BOUNDARY = {10: 0.05, 11: 0.05, 12: 0.05, 15: 0.05, 17: 0.5, 18: 2.5, 19: 0.05, 20: 0.5}
THREE_DIMENSIONS = (11, 12, 19, 20)
INTEGRATION_ERROR = 0.2  # of the two rules together, at a variance as large as m17's 37


@pytest.fixture(scope="module")
def models():
    return load_study([EXAMPLES / "growth-mixtures" / "study.yaml"]).models


@pytest.fixture(scope="module")
def fit_and_gain(shared, models):
    """Fits a model, and says by how much its loglikelihood exceeds the reference."""
    with (shared / "growth-mixtures" / "reference_fits.csv").open(encoding="utf-8") as file:
        references = list(csv.DictReader(file))
    assert len(models) == len(references) == len({*INTERIOR, *ON_BOUNDARY})

    def fitted(number):
        fit, reference = fit_original(models[number - 1]), references[number - 1]
        assert fit.n_parameters == int(reference["k_identified"])
        assert int(reference["on_boundary"]) == (number in ON_BOUNDARY)
        return fit, fit.loglik - float(reference["loglik_fine_grid"])

    return fitted


@pytest.mark.parametrize("number", INTERIOR)
def test_an_interior_maximum_is_proper_and_that_of_the_reference(fit_and_gain, number):
    fit, gain = fit_and_gain(number)
    assert fit.proper
    assert abs(gain) < 0.001


@pytest.mark.parametrize(
    "number", [k if k == 11 else pytest.param(k, marks=pytest.mark.slow) for k in ON_BOUNDARY]
)
def test_a_maximum_on_a_boundary_is_no_lower_than_the_reference(fit_and_gain, models, number):
    fit, gain = fit_and_gain(number)
    assert gain > -0.003
    if gain >= ON_BOUNDARY[number]:
        confirmed = loglik_at(fit, models[number - 1], 41 if number in THREE_DIMENSIONS else 201)
        assert fit.loglik == pytest.approx(
            confirmed, abs=min(ON_BOUNDARY[number], INTEGRATION_ERROR)
        )
