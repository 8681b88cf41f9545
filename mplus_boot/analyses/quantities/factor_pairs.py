"""Whether two models' factors of one name point the same way, and count from the same origin."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.quantities.coding import Columns
from mplus_boot.analyses.quantities.quantity import CENTRED
from mplus_boot.results import Estimates, Op
from mplus_boot.syntax.spec import ModelSpec

_CLEAR = 2  # standard errors from 0, for a loading's sign to count
_MARKER = 1.5  # votes of a loading that both models fix, so that it breaks a tie


class Loading(NamedTuple):
    value: float
    error: float


Loadings = dict[str, dict[str, Loading]]  # by factor and indicator, in one block


class TimeOrigin(NamedTuple):
    """Where the time scores beside an intercept factor are 0."""

    waves: frozenset[str]  # at which they all are
    mean: float  # of the first slope's, in their standard deviations

    def is_at(self, other: "TimeOrigin") -> bool:
        if self.waves or other.waves:
            return bool(self.waves & other.waves)
        return abs(self.mean - other.mean) <= CENTRED


def loadings_by_block(estimates: Estimates) -> dict[str, Loadings]:
    found: dict[str, Loadings] = defaultdict(dict)
    for (block, factor, op, indicator), value, error in estimates:
        if op is Op.BY:
            found[block].setdefault(factor, {})[indicator] = Loading(value, error)
    return found


def factor_directions(
    own: Loadings, theirs: Loadings, of_observed: Callable[[str], int]
) -> dict[str, int]:
    """1 or -1, by the signs of most shared indicators' loadings; 0 if those do not tell.

    A growth slope points the way in which its time scores rise, wherever they start.
    """
    found: dict[str, int] = {}
    scores = _time_scores(own), _time_scores(theirs)
    for factor in (name for name in own if name in theirs):  # an indicator is defined first
        slopes = [next((s[factor] for s in each.values() if factor in s), {}) for each in scores]
        if len(waves := slopes[0].keys() & slopes[1].keys()) > 1:
            votes = np.cov([[each[wave] for wave in waves] for each in slopes])[0, 1]
        else:
            votes = sum(
                _vote(own[factor][name], theirs[factor][name])
                * (found[name] if name in found else of_observed(name))
                for name in own[factor].keys() & theirs[factor].keys()
            )
        found[factor] = int(np.sign(votes))
    return found


def _vote(*pair: Loading) -> float:
    if any(abs(value) <= _CLEAR * error for value, error in pair):
        return 0
    is_marker = all(error == 0 for _, error in pair)
    return float(np.sign(pair[0].value * pair[1].value)) * (_MARKER if is_marker else 1)


def _time_scores(loadings: Loadings) -> dict[str, dict[str, dict[str, float]]]:
    """By intercept factor, slope and wave."""
    found = {}
    for intercept, waves in loadings.items():
        if len(waves) > 1 and set(waves.values()) == {Loading(1, 0)}:
            found[intercept] = {
                slope: {wave: own[wave].value if wave in own else 0.0 for wave in waves}
                for slope, own in loadings.items()
                if own.keys() <= waves.keys() and _is_slope(own, len(waves))
            }
    return found


def _is_slope(own: dict[str, Loading], n_waves: int) -> bool:
    """Whether its fixed loadings differ. Written with BY, it may leave out the wave at 0."""
    fixed = {value for value, error in own.values() if error == 0}
    return len(fixed) > 1 or (len(own) == n_waves - 1 > 1 and bool(fixed))


def time_origins(loadings: Loadings, spec: ModelSpec, columns: Columns) -> dict[str, TimeOrigin]:
    """For each intercept factor that has slopes beside it, by its loadings or by TSCORES."""
    found = {}
    for intercept, slopes in _time_scores(loadings).items():
        if slopes:
            first = next(iter(slopes.values()))
            zeros = (wave for wave in first if not any(each[wave] for each in slopes.values()))
            found[intercept] = TimeOrigin(frozenset(zeros), _mean(np.array([*first.values()])))
    for statement in spec.model:
        names = [term.name for term in statement.right]
        if statement.verb == "at" and statement.latent[1:] and columns.keys() >= set(names):
            times = np.array([columns[name] for name in names])
            found[statement.latent[0].name] = TimeOrigin(frozenset(), _mean(times))
    return found


def _mean(times: np.ndarray) -> float:
    return float(np.nanmean(times) / (np.nanstd(times) or 1))
