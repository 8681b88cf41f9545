"""The parameters of polynomial growth that hold only where the time scores are 0.

In y = i + s t + q t^2 the rate of change is s + 2 q t. So s is the rate at t = 0, whereas in a
linear model it is the average rate. The two agree if the time scores are centred, or as far as q
has no mean, no variance or no regression of the kind that s has.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations

import numpy as np

from mplus_boot.data.cases import known_cases
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model

CENTRED = 0.1  # standard deviations between a moderator's mean and 0
_ROUNDING = 0.01  # of a time score's power, relative to the largest


def higher_powers(model: Model, estimates: Estimates) -> dict[str, set[str]]:
    """For each slope factor, those of higher powers of the same time scores, unless centred."""
    found = defaultdict(set)
    for lower, higher, times in (*_by_loadings(estimates), *_by_time_scores(model)):
        if not abs(np.nanmean(times)) <= CENTRED * np.nanstd(times):
            found[lower].add(higher)
    return dict(found)


def at_time_zero(estimates: Estimates, higher: dict[str, set[str]]) -> Iterator[Parameter]:
    """Those parameters of the slope factors that a higher power makes differ over time."""
    present = {p for p, value, error in estimates if value or error != 0}
    predicted = {(p.block, p.lhs) for p in present if p.op is Op.ON}
    varying = predicted | {(p.block, p.lhs) for p in present if p.op is Op.VARIANCE}
    for parameter in estimates.parameters:
        block, lhs, op, rhs = parameter
        as_outcome = [parameter._replace(lhs=each) for each in higher.get(lhs, ())]
        as_variable = {Op.ON: [rhs], Op.WITH: [lhs, rhs], Op.VARIANCE: [lhs]}.get(op, [])
        if (op in (Op.ON, Op.MEAN) and not present.isdisjoint(as_outcome)) or any(
            (block, each) in varying for name in as_variable for each in higher.get(name, ())
        ):
            yield parameter


def _by_loadings(estimates: Estimates) -> Iterator[tuple[str, str, np.ndarray]]:
    """From the fixed loadings, so that growth written with BY is found too."""
    fixed: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for (block, factor, op, wave), value, error in estimates:
        if op is Op.BY and error == 0:
            fixed[block, factor][wave] = value
    slopes = {key: own for key, own in fixed.items() if len(set(own.values())) > 1}
    for (block, linear), scores in slopes.items():
        times, powers = np.array([*scores.values()]), {linear: 1}
        for (own_block, factor), own in slopes.items():
            if own_block == block and factor != linear and own.keys() <= scores.keys():
                loadings = np.array([own.get(wave, 0) for wave in scores])
                powers.update((factor, k) for k in (2, 3) if _is_proportional(loadings, times**k))
        for lower, higher in permutations(powers, 2):
            if powers[lower] < powers[higher]:
                yield lower, higher, times


def _is_proportional(loadings: np.ndarray, powers: np.ndarray) -> bool:
    at = np.abs(powers).argmax()
    differences = np.abs(loadings * powers[at] - powers * loadings[at])
    return len(set(powers)) > 2 and differences.max() < _ROUNDING * abs(loadings[at] * powers[at])


def _by_time_scores(model: Model) -> Iterator[tuple[str, str, np.ndarray]]:
    """Of `i s q | y1-y4 AT t1-t4`. Without the data, time counts as not centred."""
    for statement in model.spec.model:
        if statement.verb == "at" and statement.latent[2:]:
            times = np.ones(1)
            if model.has_data:
                columns = known_cases(model.spec, model.data).all_columns
                times = np.array([columns[term.name] for term in statement.right])
            for lower, higher in combinations(statement.latent[1:], 2):
                yield lower.name, higher.name, times
