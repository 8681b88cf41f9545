"""From a search's rough maximum to the one that is reported."""

import numpy as np
import pytest

from mplus_boot.engines.python.casewise.solution import refine
from mplus_boot.engines.python.optimize.bfgs import bfgs
from tests.engines.python.casewise.case_by_case import loglik_at
from tests.engines.python.fitting import fit_original, make_model


def test_without_an_integral_one_run_in_double_precision_reaches_the_maximum(monkeypatch):
    rng, runs = np.random.default_rng(0), []
    x = rng.integers(0, 2, 300)
    u = (x + rng.logistic(size=300) > 0).astype(int)
    model = make_model({"u": u, "x": x}, "u ON x;", "CATEGORICAL = u;", "ESTIMATOR = ML;")

    def counted(*args, **kwargs):
        runs.append(bfgs(*args, **kwargs))
        return runs[-1]

    monkeypatch.setattr(refine, "bfgs", counted)
    fit = fit_original(model)
    counts = np.bincount(2 * x + u).reshape(2, 2)
    saturated = (counts * np.log(counts / counts.sum(axis=1, keepdims=True))).sum()
    assert len(runs) == 1
    assert fit.loglik == pytest.approx(saturated, abs=1e-8)
    assert fit.loglik == pytest.approx(loglik_at(fit, model), abs=1e-8)
