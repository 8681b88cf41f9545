"""Wald tests in the half of the data that had no part in the selection, and their power.

z = estimate / SE is referred to the standard normal, with critical value c. An effect that has
power P has the mean z of c + probit(P), which falls in proportion as its standard error grows.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mplus_boot.results import Estimates, Op
from mplus_boot.summaries.tables import HeldOutEstimate

USUAL_POWER = 0.8


def wald_tests(half: Estimates, whole: Estimates, alpha: float) -> pd.DataFrame:
    """Each free parameter with its test and interval, beside the estimate from all the data."""
    in_whole = {parameter: (value, error) for parameter, value, error in whole}
    rows = []
    for parameter, value, error in half:
        if parameter.op is Op.NEW and value == error == 0:  # a squared one, held at its bound
            error = np.nan
        if error != 0:
            z, margin = value / error, ndtri(1 - alpha / 2) * error
            test = z, 2 * ndtr(-abs(z)), value - margin, value + margin
            beside = in_whole.get(parameter, (np.nan, np.nan))
            rows.append(HeldOutEstimate(parameter, value, error, *test, *beside))
    return HeldOutEstimate.frame(rows)


def power_left(se_ratio: float, alpha: float) -> float:
    """The power for an effect that had the usual power before its standard error grew."""
    critical = ndtri(1 - alpha / 2)
    z = (critical + ndtri(USUAL_POWER)) / se_ratio
    return float(ndtr(z - critical) + ndtr(-z - critical))
