"""When a class has collapsed onto a few cases.

Where a class has its own (co)variances the likelihood is unbounded: it has a spike wherever a
variance goes to 0 around a few cases, and spurious maxima near them. These are no solutions, and
the search discards them. With

    width_k = the least, over outcomes, of its variance in class k, given the outcomes before it,
              over its variance in the original data

a class has collapsed if it has few distinct cases and width_k / max(width) is below a limit. A
resample's repeats make such maxima higher than a new study would, so there the limit is higher,
unless the original data have that class too. Arrays are points by classes.

Reference: Hathaway (1985), A constrained formulation of maximum-likelihood estimation for normal
mixture distributions, Annals of Statistics 13, 795-800.
"""

from collections import Counter

import numpy as np

from mplus_boot.model.table import COMMON, ParameterTable
from mplus_boot.results import Op

_VANISHING = 1e-6  # a width at which any class has collapsed
_VERY_NARROW = 1e-3  # the same for a small class

# A class is tiny with at most one distinct case to a parameter of its own, and small with three.
_SMALL = 3
# The ratios below which a tiny and a small class have collapsed.
USUAL_RATIOS = np.array([0.1, 0.0])
_NEW_RATIOS = np.array([0.5, 0.1])  # in a resample
_KNOWN_RATIOS = np.array([0.02, 0.0])  # there, for a class that the original fit has too


def own_parameters(table: ParameterTable) -> np.ndarray:
    """How many parameters each class has to itself; 0 if no variance or covariance is one."""
    rows = [row for row in table.rows if row.free is not None and row.block != COMMON]
    owners = Counter(slot for slot, _ in {(row.free, row.block) for row in rows})
    counts, spread = np.zeros(len(table.blocks)), (Op.VARIANCE, Op.WITH)
    for block in {row.block for row in rows if row.op in spread and owners[row.free] == 1}:
        counts[block] = len({r.free for r in rows if r.block == block and owners[r.free] == 1})
    return counts


def has_collapsed(counts: np.ndarray, widths: np.ndarray, own: np.ndarray) -> np.ndarray:
    """At each point, from the counts and widths of `LoglikValues`, and `own_parameters`."""
    cases, distinct, if_tiny, if_small = (counts[..., k] for k in range(4))
    if not (small := distinct < _SMALL * own).any():
        return np.asarray((widths < _VANISHING).any(axis=1))
    tiny = (own > 0) & (distinct < own + 0.5)
    least_ratio = np.where(tiny, if_tiny, if_small * small) / np.maximum(cases, 1e-30)
    least = np.maximum(
        least_ratio * widths.max(axis=1, keepdims=True), np.where(small, _VERY_NARROW, _VANISHING)
    )
    return np.asarray((widths < least).any(axis=1))


def ratios_in_resample(
    posterior: np.ndarray, sizes: np.ndarray, widths: np.ndarray, own: np.ndarray
) -> np.ndarray:
    """Each cell's `least_ratios`, from its posterior under the original fit with these classes."""
    # Whether a resample of the class could be tiny, or both small and narrow.
    at_risk = np.c_[sizes < 3 * own, (sizes < 2 * _SMALL * own) & (widths < 0.3 * widths.max())]
    return posterior.T @ np.where(at_risk, _KNOWN_RATIOS, _NEW_RATIOS)
