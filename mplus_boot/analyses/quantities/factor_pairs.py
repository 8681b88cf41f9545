"""Which of two models' factors correspond, which way they point, and where their time starts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.quantities.coding import Columns
from mplus_boot.analyses.quantities.quantity import CENTRED
from mplus_boot.results import Estimates, Op
from mplus_boot.syntax.spec import ModelSpec

_CLEAR = 2  # standard errors from 0, for a loading's sign to count
_MOST = 0.5  # of some indicators
_MARKER = 1.5  # votes of a loading that both models fix, so that it breaks a tie


class Loading(NamedTuple):
    value: float
    error: float


Loadings = dict[str, dict[str, Loading]]  # by factor and indicator, in one block
_Scores = dict[str, float]  # a growth slope's, by wave


class TimeOrigin(NamedTuple):
    """Where the time scores beside an intercept factor are 0."""

    waves: frozenset[str]  # at which they all are
    distance: float  # before the mean wave, in standard deviations of the first slope's scores

    def is_at(self, other: "TimeOrigin") -> bool:
        if self.waves and other.waves:
            return bool(self.waves & other.waves)
        return abs(self.distance - other.distance) <= CENTRED


def loadings_by_block(estimates: Estimates, timed: Loadings) -> dict[str, Loadings]:
    """Every block also has the `timed` factors."""
    found: dict[str, Loadings] = defaultdict(lambda: dict(timed))
    for (block, factor, op, indicator), value, error in estimates:
        own = found[block]
        if op is Op.BY and factor not in timed:
            own.setdefault(factor, {})[indicator] = Loading(value, error)
    return found


def timed_loadings(spec: ModelSpec, columns: Columns) -> Loadings:
    """Of `i s | y1-y4 AT t1-t4`, at each wave's mean time."""
    found = {}
    for each in spec.model:
        if each.verb == "at" and all(term.name in columns for term in each.right):
            times = [float(np.nanmean(columns[term.name])) for term in each.right]
            for power, factor in enumerate(each.latent):
                waves = zip(each.left, times, strict=False)
                found[factor.name] = {wave.name: Loading(time**power, 0) for wave, time in waves}
    return found


def factor_names(own: Loadings, theirs: Loadings) -> dict[str, str]:
    """The own name of each of their factors that has another name.

    Two factors of one role are related if they share most of the smaller one's indicators. Those
    with one name then keep it. Others correspond if they alone have the same indicators, or if
    they share most of all their indicators and are related to no further factor.
    """
    related, same, alike = [], [], []
    for (name, (role, items)), (other, (its_role, others)) in product(
        _described(own), _described(theirs)
    ):
        shared = len(items & others) * (role == its_role)
        related += [(other, name)] * (shared > _MOST * min(len(items), len(others)))
        alike += [(other, name)] * (shared > _MOST * len(items | others))
        same += [(other, name)] * (shared == len(items | others))
    kept = {name for other, name in related if other == name}
    pairs = _without_rivals(same) | (_without_rivals(related) & set(alike))
    return {other: name for other, name in pairs if kept.isdisjoint((other, name))}


def _without_rivals(pairs: list[tuple[str, str]]) -> set[tuple[str, str]]:
    first, second = (Counter(pair[at] for pair in pairs) for at in (0, 1))
    return {(a, b) for a, b in pairs if first[a] == second[b] == 1}


def _described(loadings: Loadings) -> Iterator[tuple[str, tuple[object, set[str]]]]:
    """Each factor's role and observed indicators. A growth slope has those of its intercept.

    The role is a slope's place among the slopes, or for a factor of one indicator, such as a change
    score, the steps down to the observed ones.
    """
    growth = {
        slope: (("slope", place), intercept)
        for intercept, slopes in _time_scores(loadings).items()
        for place, slope in enumerate(slopes)
    }
    for factor in loadings:
        role, like = growth.get(factor, (None, factor))
        items = {name for name, each in _on_observed(loadings, like).items() if any(each)}
        yield factor, (_steps(loadings, factor) if len(loadings[factor]) == 1 else role, items)


def _steps(loadings: Loadings, factor: str) -> int:
    lower = {name: own for name, own in loadings.items() if name != factor}
    return 1 + max((_steps(lower, name) for name in loadings[factor] if name in lower), default=0)


def factor_directions(
    own: Loadings, theirs: Loadings, of_observed: Callable[[str], int]
) -> dict[str, int]:
    """1 or -1, by the signs of most shared indicators' loadings; 0 if those do not tell.

    A growth slope points the way of what its time scores add to those of the factors before it.
    """
    found, slopes = {}, [dict(_added_scores(each)) for each in (own, theirs)]
    for factor in own.keys() & theirs.keys():
        first, second = (each.get(factor, {}) for each in slopes)
        if len(waves := first.keys() & second.keys()) > 1:
            votes = sum(first[wave] * second[wave] for wave in waves)
        else:
            pair = _on_observed(own, factor), _on_observed(theirs, factor)
            shared = pair[0].keys() & pair[1].keys()
            votes = sum(_vote(pair[0][name], pair[1][name]) * of_observed(name) for name in shared)
        found[factor] = int(np.sign(votes))
    return found


def _on_observed(loadings: Loadings, factor: str) -> dict[str, Loading]:
    """Through any lower factors. A product has the largest relative error of its terms."""
    found, lower = {}, {name: own for name, own in loadings.items() if name != factor}
    for indicator, (value, error) in loadings[factor].items():
        below = _on_observed(lower, indicator) if indicator in lower else {indicator: Loading(1, 0)}
        for name, each in below.items():
            errors = abs(value) * each.error, abs(each.value) * error
            found[name] = Loading(value * each.value, max(errors))
    return found


def _vote(*pair: Loading) -> float:
    if any(abs(value) <= _CLEAR * error for value, error in pair):
        return 0
    is_marker = all(error == 0 for _, error in pair)
    return float(np.sign(pair[0].value * pair[1].value)) * (_MARKER if is_marker else 1)


def _added_scores(loadings: Loadings) -> Iterator[tuple[str, _Scores]]:
    """Each slope's time scores, less their regression on those of the factors before it."""
    for intercept, slopes in _time_scores(loadings).items():
        before = np.ones((len(loadings[intercept]), 1))
        for slope, scores in slopes.items():
            times = np.array([*scores.values()])
            added = times - before @ np.linalg.lstsq(before, times)[0]
            yield slope, dict(zip(scores, added.tolist(), strict=True))
            before = np.c_[before, times]


def _time_scores(loadings: Loadings) -> dict[str, dict[str, _Scores]]:
    """By intercept factor and slope."""
    found = {}
    for intercept, waves in loadings.items():
        if len(waves) > 1 and set(waves.values()) == {Loading(1, 0)}:
            found[intercept] = {
                slope: {wave: own[wave].value if wave in own else 0.0 for wave in waves}
                for slope, own in loadings.items()
                if own.keys() <= waves.keys() and _is_slope(own, len(waves))
            }
    return found


def _is_slope(own: Mapping[str, Loading], n_waves: int) -> bool:
    """Whether its fixed loadings differ. Written with BY, it may leave out the wave at 0."""
    fixed = {value for value, error in own.values() if error == 0}
    return len(fixed) > 1 or (len(own) == n_waves - 1 > 1 and bool(fixed))


def time_origins(loadings: Loadings) -> dict[str, TimeOrigin]:
    """For each intercept factor that has slopes beside it."""
    found = {}
    for intercept, slopes in _time_scores(loadings).items():
        if first := next(iter(slopes.values()), None):
            zeros = (wave for wave in first if not any(each[wave] for each in slopes.values()))
            times = np.array([*first.values()])
            distance = times.mean() / (times.std() or 1) * np.sign(times[-1] - times[0])
            found[intercept] = TimeOrigin(frozenset(zeros), float(distance))
    return found
