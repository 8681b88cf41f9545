"""How well the classes of a fit to the original data reappear in other fits.

Every case is put in its most likely class. For a class A of the original fit, and the classes B of
another, over the cases that both classify,

    Jaccard index = the highest |A and B| / |A or B|,

and the B that gives it is A's best match. So no labels need to be matched, and the numbers of
classes may differ. A resample's cases count once, however often they were drawn. Overlaps have the
axes original class and other class; `frequencies` and case stability run along the records.

Reference: R package fpc, help page clusterboot (after Hennig, 2007).
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mplus_boot.results import Classification, FitResult

STABLE, UNSTABLE = 0.75, 0.6  # a mean index of at least the first, and of less than the second
DISSOLVED = 0.5  # a class with at most this index has not come back in that resample
# Fits without a classification may be unlike the others: those of a batch are the losers.
_MOST_UNCLASSIFIED = 0.1


def jaccard(overlap: np.ndarray) -> np.ndarray:
    """The index of every pair of classes. NaN for an original class without cases."""
    sizes = overlap.sum(axis=1, keepdims=True)
    union = sizes + overlap.sum(axis=0) - overlap
    return overlap / np.where(sizes > 0, union, np.nan)


def counterpart(fit: FitResult, at: int, other: FitResult) -> Classification | None:
    """The other fit's classification on the same class variable: by name, or else by place."""
    own, others = fit.classifications, other.classifications
    named = (each for each in others if each.variable == own[at].variable)
    return next(named, others[at] if len(others) == len(own) else None)


def distinct_cases(frequencies: np.ndarray) -> np.ndarray:
    """How many different cases a record that was drawn is expected to bring into a resample.

    Each of its f cases is drawn with probability 1 - 1/e, and at least one was. It is 1 for f = 1.
    """
    return frequencies * np.expm1(-1) / np.expm1(-np.maximum(frequencies, 1))


class _Indices:
    """The Jaccard indices of one variable's classes, over some resamples."""

    def __init__(self, n_classes: int) -> None:
        self.rows: list[np.ndarray] = []
        self.unclassified = 0
        self._n_classes = n_classes

    @property
    def is_withheld(self) -> bool:
        return self.unclassified > _MOST_UNCLASSIFIED * (self.unclassified + len(self.rows))

    def columns(self, name: str) -> dict[str, np.ndarray]:
        rows = pd.DataFrame([] if self.is_withheld else self.rows, columns=range(self._n_classes))
        rows = rows.astype(float)
        return {
            f"jaccard_{name}": rows.mean().to_numpy(),
            f"se_{name}": rows.sem().to_numpy(),
            name: rows.count().to_numpy(),
        }


class Stability:
    """That of one class variable of an original fit. It is given the resamples' fits one by one."""

    def __init__(self, original: FitResult, at: int, frequencies: np.ndarray) -> None:
        self._original, self._at, self._weights = original, at, distinct_cases(frequencies)
        self.own = original.classifications[at]
        self._winners, self._refits = (_Indices(len(self.own.counts)) for _ in range(2))
        self._drawn, self._matched = np.zeros((2, len(self.own.modal)), dtype=int)

    def add_winner(self, fit: FitResult | None) -> None:
        """None stands for a winner with one class, or for no winner. Both score 0."""
        if fit is not None and not fit.classifications:
            self._winners.unclassified += 1
        elif fit is None or (other := counterpart(self._original, self._at, fit)) is None:
            self._winners.rows.append(np.where(self.own.counts.any(axis=1), 0, np.nan))
        else:
            self._winners.rows.append(self._indices(other).max(axis=1))

    def add_refit(self, fit: FitResult) -> None:
        """A proper fit of the same model."""
        if not fit.classifications:
            self._refits.unclassified += 1
            return
        other = fit.classifications[self._at]
        indices = self._indices(other)
        self._refits.rows.append(indices.max(axis=1))
        drawn = (self.own.modal >= 0) & (other.modal >= 0)
        self._drawn += drawn
        self._matched += drawn & (other.modal == indices.argmax(axis=1)[self.own.modal])

    def _indices(self, other: Classification) -> np.ndarray:
        return jaccard(self.own.overlap(other, self._weights))

    @property
    def withheld(self) -> list[str]:
        """Those of `winners` and `refits` of which too many have no classification."""
        both = {"winners": self._winners, "refits": self._refits}
        return [name for name, indices in both.items() if indices.is_withheld]

    def of_classes(self) -> pd.DataFrame:
        """A row for each class, with the columns of `ClassStability` from `variable` on."""
        names = {"variable": self.own.variable, "class": np.arange(len(self.own.counts)) + 1}
        return pd.DataFrame(
            names | self._winners.columns("winners") | self._refits.columns("refits")
        )

    def of_cases(self) -> np.ndarray:
        """Of the refits that hold a record, the share that put it in its class's best match."""
        known = (self._drawn > 0) & (not self._refits.is_withheld)
        return self._matched / np.where(known, self._drawn, np.nan)


def flows(own: Classification, rival: Classification, frequencies: np.ndarray) -> pd.DataFrame:
    """A row for each pair of classes that share cases, with the columns of `ClassFlow`."""
    overlap = own.overlap(rival, frequencies)
    pairs = np.nonzero(overlap)
    return pd.DataFrame(
        {
            "variable": own.variable,
            "class": pairs[0] + 1,
            "rival_class": pairs[1] + 1,
            "cases": overlap[pairs].astype(int),
            "share": overlap[pairs] / overlap.sum(axis=1)[pairs[0]],
            "jaccard": jaccard(overlap)[pairs],
        }
    )


def paths(
    classifications: Sequence[Classification], frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The combinations of classes that occur, with a column for each fit; and their cases."""
    modal = np.column_stack([each.modal for each in classifications])
    common = (modal >= 0).all(axis=1)
    found, index = np.unique(modal[common], axis=0, return_inverse=True)
    return found, np.bincount(index.ravel(), frequencies[common])
