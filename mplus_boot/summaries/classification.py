"""How clearly a fit classifies its cases.

With p(i, k) the posterior probability of class k, let n(j, k) be its sum over the cases whose most
likely class is j; this is `Classification.counts`. Then

    average probability of k in j   = n(j, k) / sum over k of n(j, k)
    probability that k is put in j  = n(j, k) / sum over j of n(j, k)
    odds of correct classification  = [a / (1 - a)] / [s / (1 - s)],

where a is the average probability of a class in itself, and s its share by the model. The first two
are the tables that Mplus prints under CLASSIFICATION QUALITY.

Reference: R package latrend, help page OCC (after Nagin, 2005); LCTMtools, R/occ.R.
"""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mplus_boot.results import Classification, FitResult


def model_counts(fit: FitResult, classes: Mapping[str, int], own: Classification) -> np.ndarray:
    """A class variable's counts by the model, or else by the posterior probabilities."""
    return margins(fit, classes).get(own.variable, own.counts.sum(axis=0))


def margins(fit: FitResult, classes: Mapping[str, int]) -> dict[str, np.ndarray]:
    """Each class variable's counts by the model, if the fit has them.

    `classes` gives the number of classes of every class variable, known ones too.
    """
    if len(fit.class_margins) == len(classes):
        return dict(zip(classes, map(np.array, fit.class_margins), strict=True))
    if len(fit.class_sizes) != math.prod(classes.values()):
        return {}
    sizes, axes = np.reshape(fit.class_sizes, tuple(classes.values())), [*range(len(classes))]
    return {name: np.einsum(sizes, axes, [at]) for at, name in enumerate(classes)}


def quality(own: Classification, by_model: np.ndarray) -> pd.DataFrame:
    """A row for each class, with the columns of `ClassQuality` from `variable` on."""
    most_likely = own.counts.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):  # a class may be empty
        average = own.counts / most_likely[:, None]
        assigned = own.counts / own.counts.sum(axis=0)
    return quality_of(own.variable, by_model, most_likely, average, assigned.T)


def quality_of(
    variable: str,
    by_model: np.ndarray,
    most_likely: np.ndarray,
    average: np.ndarray,
    assigned: np.ndarray,
) -> pd.DataFrame:
    """The same from the counts and the two tables, with the rows that Mplus gives them."""
    share, correct = by_model / by_model.sum(), average.diagonal()
    with np.errstate(divide="ignore", invalid="ignore"):  # a class may be empty, or certain
        odds = correct / (1 - correct) / (share / (1 - share))
    return pd.DataFrame(
        {
            "variable": variable,
            "class": np.arange(len(share)) + 1,
            "count": by_model,
            "share": share,
            "count_most_likely": most_likely.round(6),
            "share_most_likely": most_likely / most_likely.sum(),
            "average_probability": correct,
            "odds_correct": odds,
            **numbered("average", average),
            **numbered("assigned", assigned),
        }
    )


def numbered(stem: str, matrix: np.ndarray) -> dict[str, np.ndarray]:
    """The columns of a matrix, as `stem_1`, `stem_2` and so on."""
    return {f"{stem}_{k}": column for k, column in enumerate(matrix.T, start=1)}
