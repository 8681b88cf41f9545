"""Twin models, whose paths are squared, with a moderator."""

import numpy as np
import pytest

from mplus_boot.results import Status
from tests.engines.python.fitting import estimate, fit_original, fit_resamples, make_model

N, VARIABLE = 800, "USEV = y1 y2; GROUPING = g (1 = a 2 = b); CONSTRAINT = x;"
GENES = "(a + b*x)**2"


def twins(seed, dz_correlation):
    rng, g = np.random.default_rng(seed), 1 + np.arange(N) % 2
    x, shared, own = rng.normal(size=N), rng.normal(size=N), rng.normal(size=(2, 2, N))
    share = np.where(g == 1, 1, dz_correlation)
    y = (0.6 - 0.2 * x) * (share**0.5 * shared + (1 - share) ** 0.5 * own[0]) + 0.6 * own[1]
    return {"y1": y[0], "y2": y[1], "x": x, "g": g}


def model_of(data, new, shared=""):
    text = (
        "[y1-y2] (1);\ny1-y2 (v);\ny1 WITH y2 (mz);\nMODEL b: y1 WITH y2 (dz);\nMODEL CONSTRAINT:\n"
        f"NEW({new});\nv = {GENES}{shared} + e**2;\nmz = {GENES}{shared};\n"
        f"dz = {GENES} / 2{shared};"
    )
    return make_model(data, text, VARIABLE)


def test_a_path_whose_maximum_is_at_zero_leaves_the_fit_without_that_path():
    data = twins(0, dz_correlation=0.1)
    model = model_of(data, "a b c e", " + c**2")
    ace, ae = fit_original(model), fit_original(model_of(data, "a b e"))
    assert ace.proper
    assert ace.n_parameters == ae.n_parameters + 1
    assert ace.loglik == pytest.approx(ae.loglik, abs=1e-4)
    assert estimate(ace, "c") == (0, 0)
    for name in "abe":
        assert estimate(ace, name) == pytest.approx(estimate(ae, name), abs=1e-3)
    rows = np.random.default_rng(1).integers(N, size=(12, N))
    assert all(fit.proper for fit in fit_resamples(model, rows, ace))


def test_a_resample_leaves_zero_where_that_is_no_maximum():
    data = twins(2, dz_correlation=0.4)
    original = fit_original(model := model_of(data, "a b c e", " + c**2"))
    rows = np.random.default_rng(1).integers(N, size=(12, N))
    assert estimate(original, "c")[0] == 0
    fits = fit_resamples(model, rows, original)
    assert any(estimate(fit, "c")[0] for fit in fits)
    for fit, own in zip(fits, rows, strict=True):
        alone = fit_original(model_of({k: v[own] for k, v in data.items()}, "a b c e", " + c**2"))
        assert fit.loglik == pytest.approx(alone.loglik, abs=1e-3)


def test_two_paths_that_the_data_cannot_tell_apart_are_not_fixed_at_zero():
    model = model_of(twins(0, dz_correlation=0.1), "a b c d e", " + c**2 + d**2")
    assert fit_original(model).status is Status.NOT_IDENTIFIED


@pytest.mark.parametrize("seed", range(6))
def test_a_moderator_has_one_sign_in_every_model(seed):
    data = twins(seed, dz_correlation=0.5)
    for model in (model_of(data, "a b*0 c e", " + c**2"), model_of(data, "b a e")):
        fit = fit_original(model)
        assert [estimate(fit, name)[0] for name in "ab"] == pytest.approx([0.6, -0.2], abs=0.15)
