"""A common cause of a failed fit that lies in the data: a variable that the others determine."""

from dataclasses import replace

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.verdict import first_dependent
from mplus_boot.results import FitResult

_COLLINEAR = 1e-3  # the share of a variance that the others leave, as of a rounded total


def with_collinearity(fit: FitResult, cases: Cases) -> FitResult:
    """If the fit has a fault, its reason names the first such variable among the complete cases."""
    if not fit.faults:
        return fit
    names = [*cases.covariates, *(name for name in cases.outcomes if name not in cases.categories)]
    values = cases.matrix(names)
    values = values[~np.isnan(values).any(axis=1)]
    if not (len(values) > len(names) > 1 and np.ptp(values, axis=0).all()):
        return fit
    if (at := first_dependent(np.cov(values.T), _COLLINEAR)) is None:
        return fit
    name = cases.shown.get(names[at], names[at])
    cause = f"{name} is collinear with other variables, as a total is with its items"
    return replace(fit, reason=f"{fit.reason}; {cause}")
