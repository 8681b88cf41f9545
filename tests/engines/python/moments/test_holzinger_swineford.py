"""The shipped example against the published figures and against lavaan."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mplus_boot.results import Status
from mplus_boot.study.examples import EXAMPLES
from mplus_boot.study.load import load_study
from tests.engines.python.fitting import fit_original, fit_resamples

REFERENCE = Path(__file__).resolve().parents[4] / "fixtures" / "holzinger-swineford"
RESCALING = 2395.916


@pytest.fixture(scope="module")
def models():
    return load_study([EXAMPLES / "holzinger-swineford" / "study.yaml"]).models


@pytest.fixture(scope="module")
def originals(models):
    return [fit_original(model) for model in models]


@pytest.fixture(scope="module")
def resamples():
    return np.loadtxt(REFERENCE / "bootstrap_rows.csv", delimiter=",", dtype=int) - 1


def test_the_original_fits_are_the_published_ones(originals):
    reference = pd.read_csv(REFERENCE / "original_fits.csv")
    assert reference.paper_loglik.count() == 12
    for fit, row in zip(originals, reference.itertuples(), strict=True):
        assert (fit.n_parameters, fit.df, fit.proper) == (row.k, row.df, row.admissible)
        assert (fit.loglik, fit.chi2) == pytest.approx((row.loglik, row.chi2), abs=0.001)
        if not np.isnan(row.paper_loglik):
            assert fit.loglik + RESCALING == pytest.approx(row.paper_loglik, abs=0.01)


def test_an_improper_fit_names_its_matrix_group_and_variable(originals):
    assert originals[2].status is Status.NOT_POSITIVE_DEFINITE
    assert originals[2].reason == (
        "the residual covariance matrix (THETA) in group girls is not positive definite: "
        "counting has a negative variance"
    )


def test_lavaans_admissible_resample_fits_are_matched_or_beaten(models, originals, resamples):
    reference = pd.read_csv(REFERENCE / "bootstrap_fits.csv").query("admissible == 1")
    reached = []
    for number, theirs in reference.groupby("model"):
        rows = resamples[theirs["sample"] - 1]
        fits = fit_resamples(models[number - 1], rows, originals[number - 1])
        ours = np.array([fit.loglik if fit.proper else -np.inf for fit in fits])
        reached += list(ours > theirs.loglik - 0.01)
        assert all(np.isfinite(fit.estimates.errors).all() for fit in fits if fit.proper)
    assert len(reached) > 1000
    assert np.mean(reached) >= 0.99


@pytest.mark.parametrize("number", [2, 3, 12])
def test_a_fit_does_not_depend_on_its_batch(models, originals, resamples, number):
    model, original = models[number - 1], originals[number - 1]
    together = fit_resamples(model, resamples[:20], original)
    for rows, fit in zip(resamples[:6], together, strict=False):
        (alone,) = fit_resamples(model, [rows], original)
        assert (alone.status, alone.loglik, alone.chi2, alone.srmr) == (
            fit.status,
            fit.loglik,
            fit.chi2,
            fit.srmr,
        )
        np.testing.assert_array_equal(alone.estimates.values, fit.estimates.values)
        np.testing.assert_array_equal(alone.estimates.errors, fit.estimates.errors)
