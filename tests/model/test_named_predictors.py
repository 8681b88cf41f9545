"""Predictors that enter the likelihood, beside others that it stays conditional on."""

import numpy as np
import pytest
from scipy.stats import norm

from mplus_boot.study.load import load_study
from tests.engines.python.fitting import fit_original


@pytest.mark.parametrize("named", ["x1;", "[x1];"])
def test_the_likelihood_is_that_of_the_regression_and_of_the_named_predictor(tmp_path, named):
    x1, x2, noise = np.random.default_rng(1).normal(size=(3, 80))
    x1 += 0.5 * x2
    y = x1 - x2 + noise
    np.savetxt(tmp_path / "d.dat", np.column_stack([y, x1, x2]))
    text = f"DATA: FILE = d.dat;\nVARIABLE: NAMES = y x1 x2;\nMODEL: y ON x1 x2; {named}"
    (tmp_path / "m.inp").write_text(text)
    fit = fit_original(*load_study([tmp_path / "m.inp"]).models)

    design = np.column_stack([np.ones(80), x1, x2])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    loglik = sum(norm.logpdf(each, each.mean(), each.std()).sum() for each in (residuals, x1))
    assert (fit.proper, fit.n_parameters, fit.df) == (True, 6, 1)
    assert fit.loglik == pytest.approx(loglik)
    assert fit.chi2 == pytest.approx(-80 * np.log(1 - np.corrcoef(x1, x2)[0, 1] ** 2))
