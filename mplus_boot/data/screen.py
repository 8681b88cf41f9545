"""Samples that a model cannot be fitted to, found before either engine tries."""

from collections.abc import Iterator

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.results import FitResult, Status

_ROUNDING = 1e-12  # a range that is no more, as a share of the values, is rounding error


def screen(cases: Cases) -> FitResult | None:
    """The result of a fit that must not be tried, or None. A reason quotes no statistic.

    Mplus would fit fewer thresholds to a sample that lacks a category, and not say so.
    """
    if reason := next(_lost_categories(cases), None):
        return FitResult(Status.LOST_CATEGORY, reason, n=cases.n)
    if reason := next(_flaws(cases), None):
        return FitResult(Status.UNUSABLE_SAMPLE, reason, n=cases.n)
    return None


def is_constant(values: np.ndarray) -> np.ndarray:
    """Whether some values are observed and differ by rounding at most, along the last axis."""
    low, high = (each.reduce(values, axis=-1, initial=np.nan) for each in (np.fmin, np.fmax))
    return np.asarray(high - low <= _ROUNDING * abs(high))


def _groups(cases: Cases) -> Iterator[tuple[str, np.ndarray | slice]]:
    """Each group's cases, with the words that place a reason in it."""
    if not cases.group_labels:
        yield "", slice(None)
    for number, label in enumerate(cases.group_labels):
        yield f" in group {label}", np.flatnonzero(cases.group == number)


def _lost_categories(cases: Cases) -> Iterator[str]:
    for place, members in _groups(cases):
        for name, codes in cases.categories.items():
            values = cases.columns[name][members]
            for code in () if np.isnan(values).all() else codes:
                if code not in values:
                    yield f"no case{place} has category {code:g} of {cases.shown.get(name, name)}"


def _flaws(cases: Cases) -> Iterator[str]:
    if not len(cases):
        yield "no case is left to analyse"
    for number in range(cases.n_known_classes):
        if cases.known_class is not None and not (cases.known_class == number).any():
            yield f"known class {number + 1} has no cases"
    names = [cases.shown.get(name, name) for name in cases.columns]
    columns = np.array([*cases.columns.values()]).reshape(len(names), len(cases))
    for place, members in _groups(cases):
        values = np.ascontiguousarray(columns[:, members])
        if not values.shape[1]:
            yield f"there is no case{place}"
        missing = np.isnan(values).all(axis=1)
        for k in np.flatnonzero(missing | (is_constant(values) & (not cases.may_be_constant))):
            yield f"{names[k]} is {'always missing' if missing[k] else 'constant'}{place}"
