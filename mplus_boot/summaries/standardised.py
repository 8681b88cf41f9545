"""The standardised (STDYX) solution that one group's or one class's estimates imply.

Let v hold the factors, their indicators, and all that predicts these. An ordinal variable stands
for its latent response. With v = B v + e, and S the covariances of e, those of v are

    V = A S A',    where A is the inverse of I - B.

The loading of i on f is B[i, f] sqrt(V[f, f] / V[i, i]), and the R-square of i is
1 - S[i, i] / V[i, i]. Factor correlations are those of V, so not those of the factors' residuals.

In the delta parameterization a latent response with the scale factor d has the variance 1 / d^2
given the covariates. Its residual variance is what remains of that: see `model/matrices.py`.

Arrays are sets of values by variables by variables. The first set is the estimates. The others
differ from them by their rounding, which shows whether Mplus printed enough digits.

Reference: the tables under "STDYX Standardization" and "R-SQUARE" in Mplus's outputs.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mplus_boot.model.matrices import remainders
from mplus_boot.results import Estimates, Op, Parameter

_PRINTED_DECIMALS = (3, 5)  # of MODEL RESULTS and of SVALUES
_ROUNDINGS = 32
_MOST_DOUBT = 0.01  # one in the last digit that a paper prints


class WithheldError(Exception):
    """The solution cannot be computed rightly. The message is the reason, as a clause."""


class Variances(NamedTuple):
    """What the estimates do not say about the variables' variances."""

    # The residual variance of each that has none among the estimates, as of a latent response.
    implicit: Mapping[str, float]
    scaled: Collection[str]  # those with a scale factor, which is 1 unless it is an estimate
    covariates: Collection[str]
    covariances: Callable[[Sequence[str]], np.ndarray]  # of any covariates. May withhold


class Solution(NamedTuple):
    loadings: dict[tuple[str, str], float]  # by factor and indicator, unless fixed at 0
    r_squares: dict[str, float]
    correlations: dict[tuple[str, str], float]


def with_predictors(estimates: Estimates, factors: Collection[str]) -> list[str]:
    """The factors, their indicators, and whatever predicts any of these, at any remove."""
    paths = [_ends(p) for p, value, _ in estimates if p.op in (Op.BY, Op.ON) and value]
    indicators = (p.rhs for p in estimates.parameters if p.op is Op.BY and p.lhs in factors)
    names = dict.fromkeys([*factors, *indicators])
    while more := [cause for effect, cause in paths if effect in names and cause not in names]:
        names |= dict.fromkeys(more)
    return list(names)


def _ends(parameter: Parameter) -> tuple[str, str]:
    """Its row and its column of B or S."""
    _, lhs, op, rhs = parameter
    return (rhs, lhs) if op is Op.BY else (lhs, rhs or lhs)


def standardised(estimates: Estimates, factors: Sequence[str], variances: Variances) -> Solution:
    """The solution for these factors, from the estimates of one block.

    Raises:
        WithheldError: A variance is unknown or not positive, or the estimates are too rough.
    """
    index = {name: at for at, name in enumerate(with_predictors(estimates, factors))}
    paths, residual, total = _matrices(estimates, index, variances)
    pairs = [
        (p.lhs, p.rhs)
        for p, value, error in estimates
        if p.op is Op.BY and p.lhs in factors and (value or error)
    ]
    indicators = list(dict.fromkeys(name for _, name in pairs))
    items = set(indicators) - set(factors)
    pairs += [  # a cross-loading may be written as a regression
        (p.rhs, p.lhs)
        for p, value, error in estimates
        if p.op is Op.ON and p.rhs in factors and p.lhs in items and (value or error)
    ]
    for name in (*factors, *indicators):
        if not total[0, index[name], index[name]] > 0:
            raise WithheldError(f"the variance of {name} is not positive, or prints as 0")

    between = list(combinations(factors, 2))
    (f, i), (g, h) = (
        np.array([[index[a], index[b]] for a, b in own], dtype=int).reshape(-1, 2).T
        for own in (pairs, between)
    )
    y = [index[name] for name in indicators]
    with np.errstate(invalid="ignore", divide="ignore"):
        sd = np.sqrt(total.diagonal(axis1=1, axis2=2))
        figures = (
            paths[:, i, f] * sd[:, f] / sd[:, i],
            1 - residual[:, y, y] / total[:, y, y],
            total[:, g, h] / (sd[:, g] * sd[:, h]),
        )
    if not all((abs(each - each[0]) <= _MOST_DOUBT).all() for each in figures):
        raise WithheldError("Mplus printed too few digits of the estimates")
    loadings, r_squares, correlations = (each[0].tolist() for each in figures)
    return Solution(
        dict(zip(pairs, loadings, strict=True)),
        dict(zip(indicators, r_squares, strict=True)),
        dict(zip(between, correlations, strict=True)),
    )


def _matrices(
    estimates: Estimates, index: Mapping[str, int], variances: Variances
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """B, S and V."""
    values = _within_rounding(estimates)
    paths, residual = np.zeros((2, len(values), len(index), len(index)))
    scales = np.ones((len(values), len(index)))
    covariates = [name for name in index if name in variances.covariates]
    x, u = [index[name] for name in covariates], [index[n] for n in index if n in variances.scaled]
    for name, at in index.items():
        residual[:, at, at] = variances.implicit.get(name, np.nan)
    for parameter, value in zip(estimates.parameters, values.T, strict=True):
        row, column = map(index.get, _ends(parameter))
        if row is None or column is None:
            continue
        if parameter.op in (Op.BY, Op.ON):
            paths[:, row, column] = value
        elif parameter.op in (Op.WITH, Op.VARIANCE):
            residual[:, row, column] = residual[:, column, row] = value
        elif parameter.op is Op.SCALE:
            scales[:, row] = value
    residual[:, x + u, x + u] = 0
    for name, at in index.items():
        if not np.isfinite([*paths[0, at], *residual[0, at], scales[0, at]]).all():
            raise WithheldError(f"the variance of {name}, or an effect on it, is unknown")

    try:
        effects = np.linalg.inv(np.eye(len(index)) - paths)
        residual[:, u, u] = remainders(effects, residual, u, scales.clip(np.finfo(float).eps)[:, u])
    except np.linalg.LinAlgError:
        raise WithheldError("the reciprocal effects imply no variances") from None
    if covariates:
        residual[:, np.array(x)[:, None], x] = variances.covariances(covariates)
    return paths, residual, effects @ residual @ effects.transpose(0, 2, 1)


def _within_rounding(estimates: Estimates) -> np.ndarray:
    """The estimates, and then sets in which each printed one is at an end of what rounds to it."""
    values, errors = estimates.arrays
    is_rounded = [(values.round(places) == values) & (errors != 0) for places in _PRINTED_DECIMALS]
    rounding = np.select(is_rounded, [0.5 * 10.0**-places for places in _PRINTED_DECIMALS])
    if not rounding.any():
        return values[None]
    signs = np.random.default_rng(0).choice([-1, 1], (_ROUNDINGS, len(values)))
    return np.vstack([values, values + signs * rounding])
