"""When a class has collapsed.

Where a class has its own (co)variances, the likelihood has spikes, and many spurious maxima, at
which that class closes in on a few cases. They are no solutions, and are left out of the search.
A resample's repeats make them higher than any new study would, so there a small class must be
wider to count, unless the original data have it too.

A class's width is the least variance that it leaves to any outcome, as a share of that outcome's
variance. Its ratio is its width over that of the widest class.
"""

import numpy as np

_VANISHING = 1e-6  # a width at which any class has collapsed
_VERY_NARROW = 1e-3  # the same for a small class

# A class is tiny with at most one distinct case to a parameter of its own, and small with three.
_SMALL = 3
# The ratios below which a tiny and a small class have collapsed.
USUAL_RATIOS = np.array([0.1, 0.0])
_NEW_RATIOS = np.array([0.5, 0.1])  # in a resample
_KNOWN_RATIOS = np.array([0.02, 0.0])  # there, for a class that the original fit has too


def has_collapsed(counts: np.ndarray, widths: np.ndarray, own: np.ndarray) -> np.ndarray:
    """At each point, from `Evaluation`'s counts and widths and each class's own parameters."""
    cases, distinct, if_tiny, if_small = np.moveaxis(counts, -1, 0)
    tiny, small = (own > 0) & (distinct < own + 0.5), distinct < _SMALL * own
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
