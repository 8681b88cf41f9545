"""Factors whose meaning depends on another factor of the same indicators.

polynomial   In y = i + s t + q t^2, s is the rate of change at t = 0, and not the average rate.
             Centred time scores make the two agree beside q, but not beside a cubic term.
piecewise    Beside another slope, s is the rate over the waves in which it alone changes. If
             there are none, it is what s adds to the other's rate.
specific     Beside a factor of all its indicators and more, such as a general factor or a random
             intercept, a factor is what the other leaves.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby, permutations
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.quantities.quantity import CENTRED, TIME_ZERO, Quantity
from mplus_boot.data.cases import known_cases
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model

_AT_TIME_ZERO = Quantity(frozenset([TIME_ZERO]))
_ROUNDING = 0.01  # of a time score's power, relative to the largest

_Loadings = dict[str, dict[str, float]]  # by factor and indicator; NaN if free


class Relation(NamedTuple):
    """What some other factors make of a factor."""

    factor: str
    others: frozenset[str]
    says: Quantity


def relations(model: Model, estimates: Estimates) -> dict[Parameter, list[Relation]]:
    """Those that bear on each parameter but the loadings.

    Another factor without a mean, a regression or a variance leaves a factor's own as it is.
    """
    loadings: dict[str, _Loadings] = defaultdict(lambda: defaultdict(dict))  # by block
    for (block, factor, op, indicator), value, error in estimates:
        if op is Op.BY:
            loadings[block][factor][indicator] = value if error == 0 else np.nan
    timed = [*_by_time_scores(model)]
    by_block = {
        block: [*timed, *_of_slopes(loadings[block], model.data.shown), *_specific(loadings[block])]
        for block in {each.block for each in estimates.parameters}
    }
    present = {p for p, value, error in estimates if value or error != 0}
    varying = {(p.block, p.lhs) for p in present if p.op in (Op.ON, Op.VARIANCE)}

    def bears_on(parameter: Parameter, relation: Relation) -> bool:
        block, lhs, op, rhs = parameter
        if op in (Op.ON, Op.MEAN) and lhs == relation.factor and relation.says.at:
            return any(parameter._replace(lhs=each) in present for each in relation.others)
        is_own = op in (Op.ON, Op.MEAN, Op.WITH, Op.VARIANCE) and relation.factor in (lhs, rhs)
        is_piecewise = bool(relation.says.periods)
        return is_own and (is_piecewise or any((block, n) in varying for n in relation.others))

    found = {p: [r for r in by_block[p.block] if bears_on(p, r)] for p in estimates.parameters}
    return {parameter: own for parameter, own in found.items() if own}


def _is_slope(loadings: dict[str, float]) -> bool:
    return len(set(loadings.values())) > 1 and not np.isnan([*loadings.values()]).any()


def _of_slopes(loadings: _Loadings, shown: Mapping[str, str]) -> Iterator[Relation]:
    """From the fixed loadings, so that growth written with BY is found too."""
    intercepts = [own for own in loadings.values() if set(own.values()) == {1}]
    for waves in dict.fromkeys(tuple(own) for own in intercepts):
        slopes = {
            factor: np.array([own.get(wave, 0) for wave in waves])
            for factor, own in loadings.items()
            if _is_slope(own) and own.keys() <= set(waves)
        }
        powers = {
            higher: (linear, k)
            for linear, higher in permutations(slopes, 2)
            for k in (2, 3)
            if _is_proportional(slopes[higher], slopes[linear] ** k)
        }
        pieces = {name: times for name, times in slopes.items() if name not in powers}
        for linear, times in pieces.items():
            own = {name: k for name, (base, k) in powers.items() if base == linear}
            yield from _polynomial({linear: 1, **own}, times)
            if len(pieces) > 1:
                yield _piecewise(linear, pieces, [shown.get(wave, wave) for wave in waves])


def _is_proportional(loadings: np.ndarray, powers: np.ndarray) -> bool:
    at = np.abs(powers).argmax()
    differences = np.abs(loadings * powers[at] - powers * loadings[at])
    return len(set(powers)) > 2 and differences.max() < _ROUNDING * abs(loadings[at] * powers[at])


def _polynomial(powers: dict[str, int], times: np.ndarray) -> Iterator[Relation]:
    least = 2 if abs(np.nanmean(times)) <= CENTRED * np.nanstd(times) else 1
    for factor, power in powers.items():
        if higher := frozenset(name for name, own in powers.items() if own - power >= least):
            yield Relation(factor, higher, _AT_TIME_ZERO)


def _piecewise(factor: str, pieces: dict[str, np.ndarray], waves: list[str]) -> Relation:
    others = frozenset(pieces) - {factor}
    changes = {name: np.diff(times) != 0 for name, times in pieces.items()}
    alone = changes[factor] & ~np.any([changes[name] for name in others], axis=0)
    runs = ([*steps] for is_own, steps in groupby(range(len(alone)), alone.item) if is_own)
    periods = frozenset(f"{waves[steps[0]]} to {waves[steps[-1] + 1]}" for steps in runs)
    return Relation(
        factor, others, Quantity(periods=periods) if periods else Quantity(net_of=others)
    )


def _by_time_scores(model: Model) -> Iterator[Relation]:
    """Of `i s q | y1-y4 AT t1-t4`. Without the data, time counts as not centred."""
    for statement in model.spec.model:
        if statement.verb == "at" and statement.latent[2:]:
            times = np.ones(1)
            if model.has_data:
                columns = known_cases(model.spec, model.data).all_columns
                times = np.array([columns[term.name] for term in statement.right])
            powers = {term.name: k for k, term in enumerate(statement.latent) if k}
            yield from _polynomial(powers, times)


def _specific(loadings: _Loadings) -> Iterator[Relation]:
    """Beside an intercept, a factor is a change unless every wave has such a factor."""
    indicators = {
        factor: {name for name, value in own.items() if value}
        for factor, own in loadings.items()
        if any(own.values()) and not _is_slope(own)
    }
    general = defaultdict(set)
    for factor, whole in indicators.items():
        parts = {name: own for name, own in indicators.items() if own < whole}
        if set(loadings[factor].values()) != {1} or set().union(*parts.values()) == whole:
            for name in parts:
                general[name].add(factor)
    for factor, others in general.items():
        yield Relation(factor, frozenset(others), Quantity(net_of=frozenset(others)))
