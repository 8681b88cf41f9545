"""Outcomes that DEFINE gives the same mean, or mean and variance, in every sample.

Simulated values must have these too. After STANDARDIZE all variances are exactly 1, so a model that
holds them equal fits better than it would in samples whose variances only average 1.

They are found by their values in a resample. That covers whatever follows the CENTER or
STANDARDIZE, such as a T score or a sum.

With missing values the moments that DEFINE fixes are those of the cases that stayed. Simulated
dropout need not select just as the data's did, so the data's moments would shift the samples off
the model. They get their own expected ones instead.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mplus_boot.data.cases import Cases, known_cases
from mplus_boot.data.sample import Sample
from mplus_boot.study.model import Model
from mplus_boot.syntax.define import depends_on_sample, derivation
from mplus_boot.syntax.variables import VariableType

_SAME = 1e-10  # in standard deviations
_DRAWS = 100  # for an expected moment, whose error is then a tenth of a sample's

Drawn = tuple[Mapping[str, np.ndarray], np.ndarray]  # a sample's outcomes, and its cases' weights


class Moments(NamedTuple):
    mean: float
    sd: float | None  # None if it varies between samples

    def imposed(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        mean, sd = _mean_and_sd(values, weights)
        return self.mean + (values - mean) * (self.sd / sd if self.sd and sd else 1)


def fixed_moments(model: Model, cases: Cases, draw: Callable[[], Drawn]) -> dict[str, Moments]:
    """Of those outcomes that have any. `cases` are the model's in the data."""
    found = _in_the_data(model, cases)
    if not np.isnan(cases.matrix(list(found))).any():
        return found
    samples = (draw() for _ in range(_DRAWS))
    moments = [[_mean_and_sd(own[name], weights) for name in found] for own, weights in samples]
    expected = zip(found.items(), np.mean(moments, axis=0).tolist(), strict=True)
    return {name: Moments(mean, own.sd and sd) for (name, own), (mean, sd) in expected}


def _in_the_data(model: Model, cases: Cases) -> dict[str, Moments]:
    names = [
        name
        for name, kind in model.spec.roles.dependent.items()
        if kind is VariableType.CONTINUOUS
        and any(map(depends_on_sample, derivation(model.spec.define, name).steps))
    ]
    if not names:
        return {}
    repeats = np.random.default_rng(0).integers(1, 5, len(cases))
    other = known_cases(model.spec, model.data, Sample(1, cases.records.repeat(repeats)))
    found = {}
    for name in names:
        (mean, sd), there = (_mean_and_sd(c.columns[name], c.weights) for c in (cases, other))
        same_mean, same_sd = np.isclose(there, (mean, sd), rtol=0, atol=_SAME * sd)
        if same_mean:
            found[name] = Moments(mean, sd if same_sd else None)
    return found


def _mean_and_sd(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Of the observed values. As in STANDARDIZE, the variance divides by N."""
    seen = ~np.isnan(values)
    if not (total := weights[seen].sum()):
        return 0.0, 0.0
    mean = float(values[seen] @ weights[seen] / total)
    return mean, float(np.sqrt((values[seen] - mean) ** 2 @ weights[seen] / total))
