"""Wald tests in the half of the data that had no part in the selection, and their power.

z = estimate / SE is referred to the standard normal, with critical value c. An effect that has
power P has the mean z of c + probit(P), which falls in proportion as its standard error grows.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mplus_boot.model.families.base import LOGIT_BOUND
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.summaries.tables import HeldOutEstimate

USUAL_POWER = 0.8
_EXTREME_THRESHOLD = 9  # those that run away are fixed near 10 as probits, and near 15 as logits


def wald_tests(
    half: Estimates, whole: Estimates, alpha: float, meanings: Mapping[Parameter, object]
) -> pd.DataFrame:
    """Each free parameter with its test and interval, beside the estimate from all the data."""
    in_whole = {parameter: (value, error) for parameter, value, error in whole}
    rows = []
    for parameter, value, error in half:
        if error == 0 and _is_on_bound(parameter, value):
            error = np.nan
        if error != 0:
            z, margin = value / error, ndtri(1 - alpha / 2) * error
            test = z, 2 * ndtr(-abs(z)), value - margin, value + margin
            beside = in_whole.get(parameter, (np.nan, np.nan))
            meaning = str(meanings.get(parameter, ""))
            rows.append(HeldOutEstimate(parameter, value, error, *test, *beside, meaning))
    return HeldOutEstimate.frame(rows)


def _is_on_bound(parameter: Parameter, value: float) -> bool:
    """Whether the fit, and not the input, is likely to have fixed it at this value."""
    if parameter.op is Op.THRESHOLD:
        return abs(value) >= _EXTREME_THRESHOLD
    if parameter.op is Op.MEAN:
        return abs(value) == LOGIT_BOUND
    return value == 0 and (parameter.op is Op.NEW or parameter.rhs == "dispersion")


def power_left(se_ratio: float, alpha: float) -> float:
    """The power for an effect that had the usual power before its standard error grew."""
    critical = ndtri(1 - alpha / 2)
    z = (critical + ndtri(USUAL_POWER)) / se_ratio
    return float(ndtr(z - critical) + ndtr(-z - critical))
