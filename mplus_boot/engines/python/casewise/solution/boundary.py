"""Maxima on the edge of the parameter space: empty categories and singular covariance matrices."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.casewise.search.transforms import EXTREME
from mplus_boot.engines.python.verdict import PSI, THETA, first_dependent, inadmissible

_FAR = 6.0  # a logit past this may be running away
_NARROW = 0.02  # thresholds closer than this may be merging
_TIED = 1e-6
_NO_LOSS = 1e-4  # of loglikelihood, on moving to the edge
_VANISHED = 3e-4  # of a factor's plausible variance, under integration


class Pinned(NamedTuple):
    """Parameters with their runaway logits fixed.

    Attributes:
        free: Columns that move the parameters that are left. Merged thresholds move together.
        fixed: Which parameters are at 15 or -15.
    """

    theta: np.ndarray
    free: np.ndarray
    fixed: np.ndarray


class _Move(NamedTuple):
    changes: dict[int, float]
    fixes: tuple[int, ...] = ()
    merges: tuple[int, int] | None = None


def pin(
    pooled: PooledFit, likelihood: CasewiseLikelihood, rule: QuadratureRule, theta: np.ndarray
) -> Pinned:
    """Fix each logit at 15 or -15, and merge each pair of thresholds, if that costs nothing."""
    moves = list(_moves(pooled, theta))
    theta, free, fixed = theta.copy(), np.eye(len(theta)), np.zeros(len(theta), bool)
    if not moves:
        return Pinned(theta, free, fixed)
    trials = np.tile(theta, (len(moves) + 1, 1))
    for trial, move in zip(trials, moves, strict=False):
        trial[list(move.changes)] = list(move.changes.values())
    logliks = likelihood(pooled.mapping.slots(trials), rule).loglik
    # Stopping at 15 leaves each case a chance of exp(-15) that the search could go below.
    allowance = _NO_LOSS + 2 * likelihood.cells.weights.sum() * np.exp(-EXTREME)
    costless = [m for m, ll in zip(moves, logliks, strict=False) if ll > logliks[-1] - allowance]
    for move in costless:
        if move.fixes:
            changes = {index: new for index, new in move.changes.items() if not fixed[index]}
            theta[list(changes)] = list(changes.values())
            fixed[list(move.fixes)] = True
    for move in costless:
        if move.merges and not fixed[list(move.merges)].any():
            lower, upper = free[list(move.merges)].argmax(axis=1)
            if lower != upper:
                free[:, lower] += free[:, upper]
                free[:, upper] = 0
    return Pinned(theta, free[:, free.any(axis=0) & ~fixed], fixed)


def _moves(pooled: PooledFit, theta: np.ndarray) -> Iterator[_Move]:
    numbers, seen = pooled.unconstrained.numbers, set()
    for item in pooled.structure.graph.items:
        logits = numbers.nominal_logits if item.nominal else numbers.thresholds
        for row in logits[:, item.outcome, : item.n_categories - 1]:
            members = tuple(int(number) - 1 for number in row if number > 0)
            if members and members not in seen:
                seen.add(members)
                yield from (_nominal_moves if item.nominal else _ordinal_moves)(members, theta)


def _ordinal_moves(members: tuple[int, ...], theta: np.ndarray) -> Iterator[_Move]:
    """A threshold takes those beyond it along, a hair apart."""
    for place, index in enumerate(members):
        if theta[index] < -_FAR:
            beyond = members[: place + 1]
            yield _Move({j: -EXTREME + _TIED * i for i, j in enumerate(beyond)}, beyond)
        elif theta[index] > _FAR:
            beyond = members[place:][::-1]
            yield _Move({j: EXTREME - _TIED * i for i, j in enumerate(beyond)}, beyond)
        if place and theta[index] - theta[below := members[place - 1]] < _NARROW:
            yield _Move({index: theta[below] + _TIED}, merges=(below, index))


def _nominal_moves(members: tuple[int, ...], theta: np.ndarray) -> Iterator[_Move]:
    """When the last category is empty, all logits rise together and the largest is fixed."""
    top = max(members, key=lambda index: theta[index])
    if theta[top] > _FAR:
        yield _Move({j: theta[j] + EXTREME - theta[top] for j in members}, (top,))
    for index in members:
        if theta[index] < max(theta[top], 0) - _FAR:
            yield _Move({index: -EXTREME}, (index,))


def flaw(pooled: PooledFit, slots: np.ndarray, shown: Mapping[str, str]) -> str | None:
    """Why some class's residual or factor covariance matrix is not admissible.

    Under integration Mplus accepts a correlation of 1, but fails on a variance of 0.
    """
    structure, names = pooled.structure, pooled.structure.table.factors
    outcomes, factors = np.split(structure.graph.normal, [structure.graph.n_continuous])
    observed = [shown.get(name, name) for name in structure.continuous]
    for k, matrix in enumerate(structure.matrices(slots).covariances):
        place = f"in class {k + 1}" if structure.n_classes > 1 else ""
        residual, latent = matrix[np.ix_(outcomes, outcomes)], matrix[np.ix_(factors, factors)]
        found = inadmissible(residual, observed, THETA, place)
        if structure.graph.n_dimensions:
            found = found or _without_variance(pooled, k, latent, place)
        else:
            found = found or inadmissible(latent, names, PSI, place)
        if found:
            return found
    return None


def singular(pooled: PooledFit, slots: np.ndarray) -> bool:
    """Whether some class's factors determine one of their number."""
    factors = len(pooled.structure.table.outcomes)
    for matrix in pooled.structure.matrices(slots).covariances[:, factors:, factors:]:
        present = np.flatnonzero(matrix.diagonal())
        if first_dependent(matrix[np.ix_(present, present)], _VANISHED) is not None:
            return True
    return False


def _without_variance(pooled: PooledFit, block: int, latent: np.ndarray, place: str) -> str | None:
    names, subject = pooled.structure.table.factors, f"the {PSI} {place}".rstrip()
    first = len(pooled.structure.table.outcomes)
    numbers = pooled.unconstrained.numbers.covariances[block].diagonal()[first:]
    for name, number, variance in zip(names, numbers, latent.diagonal(), strict=True):
        if number > 0 and variance < _VANISHED * pooled.start_values.scales[name] ** 2:
            return f"{subject} is not positive definite: {name} has a variance of 0"
    return None
