"""Two-level fits whose between-level covariance matrix is singular. Such a fit is proper.

A variance of 0, or a correlation of 1, is where the maximum over the admissible set often lies when
clusters are few or differ little. To bar that fit would give the win to a model that fits worse. It
keeps its number of parameters, gets a note, and has no standard error for what is at the bound.

The Python engine knows where its search ended. Mplus keeps a variance at 0.0001 or more and says
nothing, or warns of a saddle point or a singular matrix, so there the estimates must tell.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mplus_boot.results import Estimates, Fault, FitResult, Op, Status

SINGULAR_PRODUCT = "the first-order derivative product matrix is not positive definite"

_PRINTED_AS_ZERO = 0.0005
_SINGULAR = 0.005  # an eigenvalue of correlations that come from three decimals
_INVOLVED = 0.01  # a variable's least squared weight in the null vectors
_FROM_THE_BOUND = {Fault.INADMISSIBLE, Fault.FLAT_LIKELIHOOD}


def boundary_note(
    block: str, names: Sequence[str], constant: bool, shown: Mapping[str, str]
) -> str:
    """What a fit says of the variables that are constant, or linearly dependent, in a block."""
    group, listed = block.rpartition(", ")[0], ", ".join(shown.get(name, name) for name in names)
    place = f" in group {group}" if group else ""
    if constant and len(names) == 1:
        return f"the between-level variance of {listed}{place} is at its bound of 0"
    if constant:
        return f"the between-level variances of {listed}{place} are at their bound of 0"
    return (
        f"the between-level covariance matrix of {listed}{place} is at its bound, with a variance "
        "of 0 or a correlation of 1"
    )


def with_boundary(fit: FitResult, shown: Mapping[str, str]) -> FitResult:
    """A two-level fit by Mplus, without the faults and standard errors that a boundary explains."""
    fit = replace(fit, at_bound=0)
    if not set(fit.faults) <= {*_FROM_THE_BOUND, Fault.SINGULAR_SCORE_PRODUCT}:
        return fit
    errors, notes, count = fit.estimates.errors.copy(), [], 0
    for block, own in covariance_places(fit.estimates).items():
        if (bound := _at_bound(fit.estimates, own)) is None:
            return fit
        names = [*bound.constant, *bound.dependent]
        if names and not block.endswith("between"):
            return fit
        notes += [boundary_note(block, names, not bound.dependent, shown)] if names else []
        count += bound.nullity
        for at in own:
            if errors[at] and set(names).issuperset(fit.estimates.parameters[at].variables):
                errors[at] = np.nan
    if not notes:
        return fit
    estimates = replace(fit.estimates, errors=errors)
    found = replace(fit, estimates=estimates, at_bound=count, notes=(*fit.notes, *notes))
    return excused(found) if _FROM_THE_BOUND & set(fit.faults) else found


def excused(fit: FitResult) -> FitResult:
    """The fit without its faults, but for a first-derivative warning, which is judged apart."""
    left = dict.fromkeys({Fault.SINGULAR_SCORE_PRODUCT} & set(fit.faults), SINGULAR_PRODUCT)
    return replace(fit, status=Status.PROPER, reason="", faults=()).with_faults(left)


def covariance_places(estimates: Estimates) -> dict[str, list[int]]:
    """Those of each block's variances and covariances."""
    places = defaultdict(list)
    for at, parameter in enumerate(estimates.parameters):
        if parameter.op in (Op.VARIANCE, Op.WITH):
            places[parameter.block].append(at)
    return places


def nullity_of(estimates: Estimates, places: Sequence[int]) -> int | None:
    """That of one block's covariance matrix. None if it is inadmissible, or too small to tell."""
    rows = [(estimates.parameters[k], estimates.values[k], estimates.errors[k]) for k in places]
    small = {p.lhs for p, value, _ in rows if p.op is Op.VARIANCE and value < _PRINTED_AS_ZERO}
    if any((value or error) and not small.isdisjoint(p.variables) for p, value, error in rows):
        return None
    bound = _at_bound(estimates, places)
    return bound.nullity if bound else None


class _Bound(NamedTuple):
    constant: list[str]
    dependent: list[str]
    nullity: int  # of the covariance matrix


def _at_bound(estimates: Estimates, places: Sequence[int]) -> _Bound | None:
    """What is at the bound in one block. None if the block is inadmissible."""
    rows = [(estimates.parameters[k], estimates.values[k], estimates.errors[k]) for k in places]
    variances = {p.lhs: (value, error) for p, value, error in rows if p.op is Op.VARIANCE}
    if not all(value > -_PRINTED_AS_ZERO for value, _ in variances.values()):
        return None
    # A variance that is small only in its units is still larger than its standard error.
    constant = [n for n, (v, error) in variances.items() if abs(v) < min(_PRINTED_AS_ZERO, error)]
    varying = [name for name, (value, _) in variances.items() if value >= _PRINTED_AS_ZERO]
    correlations = np.eye(len(varying))
    for parameter, value, _ in rows:
        if parameter.op is Op.WITH and {parameter.lhs, parameter.rhs} <= set(varying):
            i, j = varying.index(parameter.lhs), varying.index(parameter.rhs)
            scale = np.sqrt(variances[parameter.lhs][0] * variances[parameter.rhs][0])
            correlations[i, j] = correlations[j, i] = value / scale
    if not np.isfinite(correlations).all():
        return None
    # Rounding a small variance moves the correlations further.
    related = [n for n, row in zip(varying, correlations, strict=True) if np.count_nonzero(row) > 1]
    rounding = max((_PRINTED_AS_ZERO / variances[name][0] for name in related), default=0)
    values, vectors = np.linalg.eigh(correlations)
    if (values < -_SINGULAR - rounding).any():
        return None
    weights = (vectors[:, values < _SINGULAR] ** 2).sum(axis=1)
    dependent = [n for n, each in zip(varying, weights, strict=True) if each > _INVOLVED]
    return _Bound(constant, dependent, len(constant) + int((values < _SINGULAR).sum()))
