"""Fits whose factors correlate 1 because the model says so, as twins' shared environments do.

Mplus warns that such a covariance matrix is not positive definite, in every sample. That says
nothing of the estimates, and to bar the fit would give the win to a model without those factors.
"""

from dataclasses import replace
from math import isclose

from mplus_boot.engines.boundary import covariance_places, excused, nullity_of
from mplus_boot.results import Estimates, Fault, FitResult, Op

BY_DESIGN = "the factors' covariance matrix is singular, but only because the model makes it so"


def with_fixed_correlations(fit: FitResult) -> FitResult:
    """The fit without its fault, if these correlations are all that makes it inadmissible."""
    if set(fit.faults) - {Fault.SINGULAR_SCORE_PRODUCT} != {Fault.INADMISSIBLE}:
        return fit
    # The residual variances of categorical outcomes need not be among the estimates.
    if "(PSI)" not in fit.reason or any("(THETA)" in each for each in fit.notes):
        return fit
    places = covariance_places(fit.estimates)
    copies = [_n_copies(fit.estimates, own) for own in places.values()]
    if not any(copies) or copies != [nullity_of(fit.estimates, own) for own in places.values()]:
        return fit
    return excused(replace(fit, notes=(*fit.notes, BY_DESIGN)))


def _n_copies(estimates: Estimates, places: list[int]) -> int:
    """The variables that correlate 1 with an earlier one, by fixed values or by one parameter."""
    rows = {estimates.parameters[k]: (estimates.values[k], estimates.errors[k]) for k in places}
    variances = {p.lhs: row for p, row in rows.items() if p.op is Op.VARIANCE}
    copies = set()
    for parameter, (value, error) in rows.items():
        if parameter.op is Op.WITH and value and variances.keys() >= set(parameter.variables):
            first, second = (variances[name] for name in parameter.variables)
            is_fixed = error == first[1] == second[1] == 0
            is_one = first == second == (value, error)
            if is_one or (is_fixed and isclose(value**2, first[0] * second[0])):
                copies.add(max(parameter.variables))
    return len(copies)
