"""Carrying out DEFINE's steps on columns of values."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from mplus_boot.syntax.define import Apply, Assign, Opaque, Step
from mplus_boot.syntax.expressions import evaluate

Columns: TypeAlias = dict[str, np.ndarray]


def transform(
    steps: Sequence[Step], given: Columns, weights: np.ndarray, clusters: np.ndarray | None = None
) -> Columns:
    """The columns after the steps. A variable that we cannot compute is left out."""
    columns = dict(given)
    unknown: set[str] = set()
    clustered = clusters is not None
    for step in steps:
        if isinstance(step, Opaque) or not _computable(step, columns, unknown, clustered):
            unknown.update(step.targets)
            for target in step.targets:
                columns.pop(target, None)
            continue
        unknown.difference_update(step.targets)
        with np.errstate(all="ignore"):
            if isinstance(step, Assign):
                results = [_assign(step, columns, len(weights))]
            else:
                results = _apply(step, [columns[name] for name in step.sources], weights, clusters)
        for target, values in zip(step.targets, results, strict=True):
            columns[target] = np.where(np.isfinite(values), values, np.nan)
    return columns


def _computable(step: Step, columns: Columns, unknown: set[str], clustered: bool) -> bool:
    if isinstance(step, Assign) and step.condition and step.targets[0] in unknown:
        return False
    by_cluster = isinstance(step, Apply) and step.function in ("GROUPMEAN", "CLUSTER_MEAN")
    return all(name in columns for name in step.sources) and (clustered or not by_cluster)


def _assign(step: Assign, columns: Columns, size: int) -> np.ndarray:
    value = np.broadcast_to(evaluate(step.value, columns), size)
    if step.condition is None:
        return value
    # A condition on a missing value does not hold, so the variable keeps the value that it has.
    holds = np.abs(evaluate(step.condition, columns)) > 0
    return np.where(holds, value, columns.get(step.targets[0], np.nan))


def _apply(
    step: Apply, sources: list[np.ndarray], weights: np.ndarray, clusters: np.ndarray | None
) -> list[np.ndarray]:
    match step.function:
        case "SUM":  # missing if any is
            return [np.sum(sources, axis=0)]
        case "MEAN":  # of those that are not missing
            return [np.nansum(sources, axis=0) / np.sum(~np.isnan(sources), axis=0)]
        case "CUT":  # a value on a cut point belongs below it
            return [np.where(np.isnan(x), x, np.searchsorted(step.cuts, x)) for x in sources]
        case "CLUSTER_MEAN":
            return [_means(sources[0], weights, clusters)]
        case "GROUPMEAN":
            return [x - _means(x, weights, clusters) for x in sources]
    centred = [x - _means(x, weights) for x in sources]
    if step.function == "GRANDMEAN":
        return centred
    return [x / np.sqrt(_means(x**2, weights)) for x in centred]


def _means(values: np.ndarray, weights: np.ndarray, ids: np.ndarray | None = None) -> np.ndarray:
    """For each row, the mean of the observed values with its id, or of all."""
    index = np.unique(np.zeros(len(values)) if ids is None else ids, return_inverse=True)[1]
    totals = np.bincount(index, np.nan_to_num(values * weights))
    return (totals / np.bincount(index, np.nan_to_num(weights) * ~np.isnan(values)))[index]
