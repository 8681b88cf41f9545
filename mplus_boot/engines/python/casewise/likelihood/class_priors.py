"""The log probability of each class given the covariates, as in `model/classes/multinomial.py`.

    log P(c = k | x) = a_k d - log sum over j of exp(a_j d)
    gradient by a_k  = sum over cells of (posterior_k - P(c = k | x)) d

d is the design. Axes: points, classes (one axis for each class variable, in places), cells.

Reference: Yee, R package VGAM, help page multinomial.
"""

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells, as_slice, distinct_rows
from mplus_boot.engines.python.casewise.likelihood.reduced_form import (
    ReducedForm,
    Structure,
    in_first_variant,
)
from mplus_boot.engines.python.casewise.likelihood.term import LikelihoodTerm

EXCLUDED = -1e30  # the log prior of a class that is known not to be a cell's
_FEW_PATTERNS = 24  # of covariates, which are then computed once and not for each of their cells


def allowed(structure: Structure, cells: Cells) -> np.ndarray:
    """Whether each class can hold each cell."""
    if structure.groups is None:
        return np.ones((structure.n_classes, len(cells)), bool)
    return structure.groups[:, None] == cells.group


class ClassData:
    """The cells' covariates and known classes.

    Attributes:
        design: By pattern of covariates if these are few, and else by cell.
        members: Patterns by cells, with 1 where a cell has the pattern; or None.
    """

    def __init__(self, structure: Structure, cells: Cells, dtype: type) -> None:
        self.shape = structure.class_shape
        self.columns = as_slice(structure.graph.class_columns)
        first, pattern = distinct_rows(design := cells.design[:, self.columns])
        self.members: np.ndarray | None = None
        if len(first) <= _FEW_PATTERNS:
            design, self.members = design[first], np.eye(len(first), dtype=dtype)[:, pattern]
        self.design: np.ndarray = design.astype(dtype)
        self.excluded: np.ndarray | None = None
        if structure.groups is not None:
            self.excluded = np.where(allowed(structure, cells), 0, EXCLUDED).astype(dtype)


class ClassTerm(LikelihoodTerm):
    def __init__(self, data: ClassData, form: ReducedForm) -> None:
        self.data = data
        self.slopes = in_first_variant(form.classes)[..., data.columns].astype(data.design.dtype)
        self.to_slopes = np.empty(self.slopes.shape)

    def loglik(self, points: slice) -> np.ndarray:
        data, slopes = self.data, self.slopes[points]
        self.priors, logs = [], []
        for variable in range(len(data.shape)):
            logits = _by_rows(slopes[:, :, variable], data.design.T)
            logits = logits.reshape(len(slopes), *data.shape, -1)
            logits -= logits.max(axis=variable + 1, keepdims=True)
            odds = np.exp(logits)
            total = odds.sum(axis=variable + 1, keepdims=True)
            self.priors.append(np.divide(odds, total, out=odds))
            logs.append(np.subtract(logits, np.log(total), out=logits))
        log_prior = sum(logs[1:], logs[0]).reshape(*slopes.shape[:2], -1)
        if data.members is not None and len(data.members) > 1:  # one pattern broadcasts
            log_prior = _by_rows(log_prior, data.members)
        return log_prior if data.excluded is None else log_prior + data.excluded

    def accumulate(self, points: slice, posterior: np.ndarray) -> None:
        design = self.data.design
        if self.data.members is not None:
            posterior = _by_rows(posterior, self.data.members.T)
        counts = posterior.reshape(self.priors[0].shape)
        for variable, prior in enumerate(self.priors):
            surplus = counts - prior * counts.sum(axis=variable + 1, keepdims=True)
            surplus = surplus.reshape(posterior.shape)
            self.to_slopes[points, :, variable] = _by_rows(surplus, design)

    def pull_back(self, gradient: ReducedForm) -> None:
        in_first_variant(gradient.classes)[..., self.data.columns] += self.to_slopes


def _by_rows(array: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`array @ matrix` as one product, and not one for each point."""
    return (array.reshape(-1, len(matrix)) @ matrix).reshape(*array.shape[:2], -1)
