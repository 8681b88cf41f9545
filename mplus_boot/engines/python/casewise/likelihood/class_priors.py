"""The classes' prior probabilities: a multinomial logit for each class variable."""

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.likelihood.term import LikelihoodTerm

_EXCLUDED = -1e30  # the log prior of a class that is known not to be a cell's


def allowed(structure: Structure, cells: Cells) -> np.ndarray:
    """Whether each class can hold each cell."""
    if structure.groups is None:
        return np.ones((structure.n_classes, len(cells)), bool)
    return structure.groups[:, None] == cells.group


class ClassData:
    """Some cells' covariates and known classes."""

    def __init__(self, structure: Structure, cells: Cells, dtype: type) -> None:
        self.shape = structure.class_shape
        self.columns = structure.graph.class_columns
        # Without covariates one cell stands for all.
        design = cells.design[:, self.columns] if len(self.columns) > 1 else np.ones((1, 1))
        self.design: np.ndarray = design.astype(dtype)
        self.barred: np.ndarray | None = None
        if structure.groups is not None:
            self.barred = np.where(allowed(structure, cells), 0, _EXCLUDED).astype(dtype)


class ClassTerm(LikelihoodTerm):
    def __init__(self, part: ClassData, form: ReducedForm) -> None:
        self.part = part
        self.slopes = form.classes[..., part.columns].astype(part.design.dtype)
        self.to_slopes = np.empty(self.slopes.shape)

    def loglik(self, points: slice) -> np.ndarray:
        part, slopes = self.part, self.slopes[points]
        self.priors, logs = [], []
        for variable in range(len(part.shape)):
            logits = slopes[:, :, variable].reshape(-1, len(part.columns)) @ part.design.T
            logits = logits.reshape(len(slopes), *part.shape, -1)
            logits -= logits.max(axis=variable + 1, keepdims=True)
            odds = np.exp(logits)
            total = odds.sum(axis=variable + 1, keepdims=True)
            self.priors.append(odds / total)
            logs.append(logits - np.log(total))
        log_prior = sum(logs[1:], logs[0]).reshape(*slopes.shape[:2], -1)
        return log_prior if part.barred is None else log_prior + part.barred

    def accumulate(self, points: slice, posterior: np.ndarray) -> None:
        design = self.part.design
        if len(design) == 1:
            posterior = posterior.sum(axis=2)
        counts = posterior.reshape(self.priors[0].shape)
        for variable, prior in enumerate(self.priors):
            surplus = counts - prior * counts.sum(axis=variable + 1, keepdims=True)
            to_slopes = surplus.reshape(-1, len(design)) @ design
            self.to_slopes[points, :, variable] = to_slopes.reshape(*posterior.shape[:2], -1)

    def pull_back(self, gradient: ReducedForm) -> None:
        gradient.classes[..., self.part.columns] += self.to_slopes
