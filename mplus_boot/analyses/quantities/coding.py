"""Which of two regressions' slopes are the same effect, to judge by their predictors' values.

Let X be one model's predictors of an outcome and Z a rival's. If a column is x_k = sum of c_jk z_j,
its slope b_k reappears in the rival as c_jk b_k, added to the slope of each such z_j. Those slopes
are then other quantities than their names say. So it is with dummies that have another reference
category, and with a sum or a difference in the place of its parts.

Reference, for codings of categories: statsmodels, example notebook Contrasts Overview.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.quantities.quantity import LEFT_BY_ROUNDING, NEGLIGIBLE
from mplus_boot.data.screen import is_constant

_RELATED = 0.5  # the least correlation of two versions of a variable, such as x and log x

Columns = Mapping[str, np.ndarray]


class Term(NamedTuple):
    """A rival's predictor. `sign` is -1 if it runs the other way, and 0 if it is not comparable."""

    name: str
    sign: int


def is_same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def direction(first: np.ndarray, second: np.ndarray) -> int:
    """The `sign` of one version of a variable against another."""
    return 1 if is_same(first, second) else _sign(_correlations([first, second])[0, 1])


def same_variables(own: Columns, theirs: Columns) -> dict[str, str]:
    """The own name of each of their columns that is one of `own` but for its unit and origin."""
    if not (own and theirs):
        return {}
    r = _correlations([*own.values(), *theirs.values()])[: len(own), len(own) :]
    return {[*theirs][j]: [*own][k] for k, j in np.argwhere(r**2 > 1 - LEFT_BY_ROUNDING)}


def rival_terms(own: Columns, theirs: Columns) -> dict[str, Term]:
    """For those of `own` that the rival has in some form."""
    shared = own.keys() & theirs.keys()
    is_nested = len(shared) == min(len(own), len(theirs))
    if is_nested and all(is_same(own[name], theirs[name]) for name in shared):
        return {name: Term(name, 1) for name in shared}
    r = _correlations([*own.values(), *theirs.values()])
    x = {name: at for at, name in enumerate(own)}
    z = {name: at for at, name in enumerate(theirs, len(own))}
    called = same_variables(
        {name: own[name] for name in own if name not in shared},
        {name: theirs[name] for name in theirs if name not in shared},
    )
    names = {called.get(other, other): other for other in z}
    z = {name: z[other] for name, other in names.items()}
    found = {
        name: Term(names[name], _sign(_partial(r, x[name], z[name], [*z.values()])))
        for name in x.keys() & z.keys()
    }
    found |= {name: Term(name, 1) for name in shared if is_same(own[name], theirs[name])}
    mixed = {*_mixed(r, x, z), *_mixed(r, z, x)}
    return found | {name: Term(name, 0) for name in mixed & x.keys()}


def _sign(correlation: float) -> int:
    return int(np.sign(correlation)) if abs(correlation) >= _RELATED else 0


def _correlations(columns: list[np.ndarray]) -> np.ndarray:
    """In the complete cases. A constant correlates with nothing."""
    values = np.array(columns, float)
    values = values[:, np.isfinite(values).all(axis=0)]
    r, varies = np.eye(len(values)), ~is_constant(values) & (values.shape[1] > len(values))
    if varies.any():
        r[np.ix_(varies, varies)] = np.corrcoef(values[varies])
    return r


def _regression(r: np.ndarray, outcome: int, predictors: list[int]) -> tuple[np.ndarray, float]:
    """The standardised slopes, and the share of the variance that they leave."""
    slopes = np.linalg.lstsq(r[np.ix_(predictors, predictors)], r[predictors, outcome])[0]
    return slopes, max(1 - slopes @ r[predictors, outcome], 0)


def _partial(r: np.ndarray, outcome: int, predictor: int, predictors: list[int]) -> float:
    """The correlation of an outcome with one of its predictors, given the others."""
    slopes, left = _regression(r, outcome, predictors)
    _, without = _regression(r, outcome, [each for each in predictors if each != predictor])
    share = 1 - left / without if without else 0
    return float(np.sign(slopes[predictors.index(predictor)]) * np.sqrt(max(share, 0)))


def _mixed(r: np.ndarray, x: Mapping[str, int], z: Mapping[str, int]) -> Iterator[str]:
    """Where a column of X is a sum of columns of Z: the names whose slopes that mixes."""
    for name, at in x.items():
        slopes, left = _regression(r, at, [*z.values()])
        _, unique = _regression(r, at, [each for each in x.values() if each != at])
        if left < LEFT_BY_ROUNDING * unique:
            yield from {n for n, c in zip(z, slopes, strict=True) if abs(c) > NEGLIGIBLE} ^ {name}
