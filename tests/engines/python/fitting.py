"""Short ways to make a model and fit it with the Python engine."""

import numpy as np

from mplus_boot.data.dataset import Dataset
from mplus_boot.data.sample import Sample
from mplus_boot.digest import digest
from mplus_boot.engines.base import Request
from mplus_boot.engines.python.engine import PythonEngine
from mplus_boot.study.model import Model
from mplus_boot.syntax.spec import parse_spec


def make_model(columns, model, variable="", analysis=""):
    """`columns` maps names to values, with NaN for what is missing."""
    text = (
        f"DATA: FILE = data.dat;\nVARIABLE: NAMES =\n{chr(10).join(columns)};\n{variable}\n"
        f"ANALYSIS: {analysis}\nMODEL:\n{model}\n"
    )
    values = np.column_stack([*columns.values()]).astype(float)
    return Model("m", parse_spec(text, "m.inp"), Dataset("data.dat", tuple(columns), values))


def fit_original(model, effort=1, seed=1):
    """The fit to the whole data, at the last stage that the engine asks for."""
    engine, sample = PythonEngine(effort, seed), Sample(0, np.arange(len(model.data)))
    fit, stage = None, 0
    while fit is None or engine.wants_more(model, fit, 0.0):
        (fit,) = engine.fit(model, [Request(sample, digest(stage), fit)], stage, None)
        stage += 1
    return fit


def fit_resamples(model, resamples, original, effort=1):
    requests = [Request(Sample(1, rows), digest(rows)) for rows in resamples]
    return list(PythonEngine(effort).fit(model, requests, 0, original))


def factor_data(n=300, seed=0, missing=0.0):
    """Two correlated factors with y1 to y6, covariates x1 and x2, and a group g of 1 or 2."""
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=(2, n)), 1 + np.arange(n) % 2
    first = 0.4 * x[0] + 0.3 * g + rng.normal(size=n)
    second = 0.5 * first - 0.3 * x[1] + rng.normal(size=n)
    y = np.repeat([first, second], 3, axis=0) * np.tile([1, 0.8, 0.7], 2)[:, None]
    y += 0.6 * rng.standard_t(8, size=y.shape)
    y[1:][rng.random((5, n)) < missing] = np.nan
    return {**{f"y{k + 1}": y[k] for k in range(6)}, "x1": x[0], "x2": x[1], "g": g}


def estimate(fit, name):
    """The value and standard error of the parameter that prints as `name`."""
    return next((value, error) for each, value, error in fit.estimates if str(each) == name)
