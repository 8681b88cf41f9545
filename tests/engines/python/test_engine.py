import pickle

import numpy as np
import pytest

from mplus_boot.engines.python.engine import PythonEngine
from mplus_boot.errors import UnsupportedError
from mplus_boot.results import FitResult, Status
from tests.engines.python.fitting import factor_data, fit_original, fit_resamples, make_model

ONE_FACTOR = "f BY y1-y3;", "USEVARIABLES = y1-y3; GROUPING = g (1 = a 2 = b);"


def test_the_criteria_of_a_fit_with_loglikelihood_minus_500():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(5, 200))
    deviation = np.exp(0.5 - 0.5 * np.log(2 * np.pi * np.e))
    values *= deviation / values.std(axis=1, keepdims=True)
    fit = fit_original(make_model({f"y{k}": v for k, v in enumerate(values, 1)}, "y1-y5;"))
    assert (fit.n, fit.n_parameters) == (200, 10)
    assert fit.loglik == pytest.approx(-500)
    assert fit.criterion("aic") == pytest.approx(1020)
    assert fit.criterion("bic") == pytest.approx(1052.98, abs=0.005)


def test_an_unusable_sample_is_a_result_and_keeps_its_place():
    model = make_model(factor_data(), *ONE_FACTOR)
    whole, one_group = np.arange(300), np.arange(0, 300, 2)
    fits = fit_resamples(model, [whole[:200], one_group, whole], fit_original(model))
    assert [fit.status for fit in fits] == [Status.PROPER, Status.UNUSABLE_SAMPLE, Status.PROPER]
    assert [fit.group_sizes for fit in fits] == [(100, 100), (150, 0), (150, 150)]
    assert not PythonEngine().wants_more(model, fits[1], 0.0)


def test_resamples_are_fitted_even_if_the_original_fit_failed():
    model = make_model(factor_data(), *ONE_FACTOR)
    (fit,) = fit_resamples(model, [np.arange(300)], FitResult(Status.NOT_CONVERGED))
    assert fit.loglik == pytest.approx(fit_original(model).loglik)


def test_what_we_cannot_compute_is_refused_with_its_line():
    model = make_model(factor_data(), *ONE_FACTOR, "ESTIMATOR = BAYES;")
    with pytest.raises(UnsupportedError, match=r"line 13: .*BAYES.*run this with Mplus"):
        PythonEngine().check(model)


def test_effort_is_part_of_a_fits_key_and_reaches_a_worker():
    model, engine = (
        make_model(factor_data(), *ONE_FACTOR),
        pickle.loads(pickle.dumps(PythonEngine(3))),
    )
    assert engine.describe_search(model, 0) == PythonEngine(3).describe_search(model, 0)
    assert engine.describe_search(model, 0) != PythonEngine().describe_search(model, 0)


def test_blocks_shrink_as_the_data_grow():
    small, large = (make_model(factor_data(n), *ONE_FACTOR) for n in (300, 100_000))
    assert PythonEngine().batch_size(large, 0) < 10 < PythonEngine().batch_size(small, 0)


@pytest.mark.parametrize(
    "change", [{"g": np.ones(300)}, {"y2": np.ones(300)}, {"y2": np.full(300, np.nan)}]
)
def test_original_data_that_cannot_be_fitted_get_a_status(change):
    fit = fit_original(make_model(factor_data() | change, *ONE_FACTOR))
    assert fit.status is Status.UNUSABLE_SAMPLE


def test_a_model_too_large_for_memory_is_refused_before_any_is_taken():
    columns = {f"y{j + 1}": y for j, y in enumerate(np.random.default_rng(0).normal(size=(200, 9)))}
    with pytest.raises(UnsupportedError, match="20,300 parameters, which would need about 41 GB"):
        PythonEngine().check(make_model(columns, "y1-y200 WITH y1-y200;"))
