"""Predictors that are products of others, known by their values: p = c (a - a0) (b - b0) + d.

That finds one that is in the data file, or that DEFINE makes by IF. All pairs' products are
regressed on the predictors in some of the cases, and one that leaves no residual is checked in all.

Arrays are cases by variables.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.quantities.quantity import LEFT_BY_ROUNDING, NEGLIGIBLE

_CASES = 400  # that are screened, beyond one for each variable
_LEAST_CASES = 20
_MOST_VARIABLES = 100
_MOST_LEVELS = 10


class Product(NamedTuple):
    name: str
    origins: list[tuple[str, float]]  # its two factors, each with the value that was taken off


def products_among(columns: Mapping[str, np.ndarray]) -> Iterator[Product]:
    """If b has two values, a can be a product of p and b too. Then the product is the one whose
    a0 and b0 are 0 or means, or else the later column.
    """
    names, values = [*columns], np.array([*columns.values()], float).T
    if not 1 < len(names) <= _MOST_VARIABLES:
        return
    values = values[np.isfinite(values).all(axis=1)]
    if len(values) < len(names) + _LEAST_CASES:
        return
    some = values[np.random.default_rng(0).permutation(len(values))[: _CASES + len(names)]]
    some = (some - some.mean(axis=0)) / np.maximum(some.std(axis=0), 1e-300)
    first, second = np.triu_indices(len(names))
    pairs = some[:, first] * some[:, second]
    pairs -= pairs.mean(axis=0)
    slopes = np.linalg.pinv(some) @ pairs
    is_exact = (pairs - some @ slopes).var(axis=0) < LEFT_BY_ROUNDING * pairs.var(axis=0)
    found = []
    for p, pair in zip(*np.nonzero(is_exact & (abs(slopes) > NEGLIGIBLE)), strict=True):
        factors = [first[pair], second[pair]]
        if p not in factors and (origins := _origins(*values.T[[p, *factors]])):
            own = [*zip(origins, values.T[factors], strict=True)]
            usual = sum(not at or abs(at - x.mean()) < NEGLIGIBLE * x.std() for at, x in own)
            if not _is_a_coding([np.unique(x) for _, x in own], usual):
                found.append((usual, p, factors, origins))
    taken: set[object] = set()  # the products, and their sets of three
    for _, p, factors, origins in sorted(found, reverse=True):
        if taken.isdisjoint(keys := {p, frozenset([p, *factors])}):
            taken |= keys
            yield Product(
                names[p], [(names[f], at) for f, at in zip(factors, origins, strict=True)]
            )


def _is_a_coding(levels: list[np.ndarray], usual: int) -> bool:
    """Whether the contrasts of a few categories, such as effect codes, explain the identity."""
    is_signs = all(len(own) == 2 and own[0] == -own[1] for own in levels)
    return is_signs or (usual < 2 and all(len(own) <= _MOST_LEVELS for own in levels))


def _origins(p: np.ndarray, a: np.ndarray, b: np.ndarray) -> list[float]:
    """a0 and b0, or nothing if p is no such product."""
    u, v = ((each - each.mean()) / each.std() for each in (a, b))
    lower = np.c_[np.ones(len(p)), u, v]
    if (left := (p - lower @ np.linalg.lstsq(lower, p)[0]).var()) < 1e-12 * p.var():
        return []
    _, of_u, of_v, c = slopes = np.linalg.lstsq(whole := np.c_[lower, u * v], p)[0]
    if (p - whole @ slopes).var() > LEFT_BY_ROUNDING * left:
        return []
    found = ((own.mean() - own.std() * slope / c, own) for own, slope in ((a, of_v), (b, of_u)))
    return [float(origin) if abs(origin) > NEGLIGIBLE * own.std() else 0.0 for origin, own in found]
