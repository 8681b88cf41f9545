"""What the scheduler may rely on, from both engines.

The stand-in for Mplus computes with the Python engine. So the Mplus half checks the files that we
write and read, and says nothing about Mplus's own estimates.
"""

import math
import pickle

import numpy as np
import pytest

from mplus_boot.data.sample import Sample
from mplus_boot.digest import digest
from mplus_boot.engines.base import Request
from mplus_boot.engines.choose import choose_engine
from mplus_boot.errors import InputError
from mplus_boot.results import Op, Parameter, Status
from tests.engines.python.fitting import factor_data, make_model

N = 120
DATA = {**factor_data(N), "u": np.r_[2, 2, np.arange(N - 2) % 2], "school": np.arange(N) // 10}
REGRESSION = make_model(DATA, "y1 ON x1;", "USEVARIABLES = y1 x1;")
WHOLE = np.arange(N)


@pytest.fixture
def engine(settings, tmp_path):
    return choose_engine(settings, tmp_path / "kept", tmp_path / "notices")


def fit(engine, model, *resamples):
    """The fit to the original data, then one for each resample."""
    engine.check(model)
    [original] = engine.fit(model, [Request(Sample(0, WHOLE), digest(0))], 0, None)
    requests = [Request(Sample(b, rows), digest(rows)) for b, rows in enumerate(resamples, 1)]
    return [original, *engine.fit(model, requests, 0, original)]


def test_fits_come_in_order_with_the_figures_of_least_squares(engine):
    resamples = np.sort(np.random.default_rng(1).integers(N, size=(3, N)))
    for rows, found in zip([WHOLE, *resamples], fit(engine, REGRESSION, *resamples), strict=True):
        (slope, _), [squares], *_ = np.polyfit(DATA["x1"][rows], DATA["y1"][rows], 1, full=True)
        assert (found.status, found.n, found.n_parameters) == (Status.PROPER, N, 3)
        by_hand = -N / 2 * (np.log(2 * np.pi * squares / N) + 1)
        assert found.loglik == pytest.approx(by_hand, abs=0.001)
        values = {name: value for name, value, _ in found.estimates}
        assert values[Parameter("", "y1", Op.ON, "x1")] == pytest.approx(slope, abs=0.001)
        assert not engine.wants_more(REGRESSION, found, -math.inf)


def test_a_fit_does_not_depend_on_its_company(engine):
    first, second = np.sort(np.random.default_rng(2).integers(N, size=(2, N)))
    alone, together = fit(engine, REGRESSION, second)[1], fit(engine, REGRESSION, first, second)[2]
    assert alone.headline() == together.headline()


def test_a_failed_fit_is_a_result_with_a_reason(engine):
    unidentified = make_model(DATA, "f BY y1* y2 y3;", "USEVARIABLES = y1-y3;")
    logistic = make_model(DATA, "u ON x1;", "USEV = u x1; CATEGORICAL = u;", "ESTIMATOR = ML;")
    failures = [fit(engine, unidentified)[0], fit(engine, logistic, np.r_[2, 3, WHOLE[2:]])[1]]
    assert [each.status for each in failures] == [Status.NOT_IDENTIFIED, Status.LOST_CATEGORY]
    assert all(each.reason for each in failures)


def test_a_mistake_in_the_model_is_an_input_error(engine):
    with pytest.raises(InputError, match=r"(?i)nosuch"):
        fit(engine, make_model(DATA, "y1 ON nosuch;", "USEVARIABLES = y1 x1;"))


def test_an_engine_describes_its_search_by_its_settings_alone(settings, tmp_path):
    mixture = make_model(DATA, "", "USEVARIABLES = y1; CLASSES = c (2);", "TYPE = MIXTURE;")

    def described(settings, folder):
        engine = choose_engine(settings, tmp_path / folder, tmp_path / folder)
        if engine.in_process:
            engine = pickle.loads(pickle.dumps(engine))
        return engine.version, engine.describe_search(mixture, 0)

    harder = settings.model_copy(update={"effort": 3, "starts": ((500, 50),)})
    assert described(settings, "here") == described(settings, "there") != described(harder, "here")
