"""Binary and ordinal outcomes under LINK = PROBIT.

    P(y < c) = Phi(tau_c - eta),

so the residual of the underlying response has a variance of 1, whatever predicts it.

Reference: Venables & Ripley, R package MASS, help page polr.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri

from mplus_boot.model.families.ordinal import Ordinal
from mplus_boot.syntax.analysis import Link


class OrdinalProbit(Ordinal):
    links = (Link.PROBIT,)
    scale = 1.0
    bound, far, note = 10.0, 2.8, "thresholds that ran away were fixed at 10 or -10"

    def log_cdf(self, t: np.ndarray) -> np.ndarray:
        return log_ndtr(t)

    def log_pdf(self, t: np.ndarray) -> np.ndarray:
        return -(t**2 + np.log(2 * np.pi)) / 2

    def quantile(self, p: np.ndarray) -> np.ndarray:
        return ndtri(p)

    def errors(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(size)
