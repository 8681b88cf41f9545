"""Which models EM can search, and its coordinates for them.

A mixture is plain if its outcomes have no predictors, and each is normal, categorical or Poisson.
Within a class they are independent, but for sets of normal ones that covary freely. Covariates may
predict the class. Parameters may be fixed or equal as far as `ties.py` allows. EM only finds
maxima: `likelihood/` finishes and judges them.

Outside this package a point is a row. Inside, the axes are coordinates, K classes and P points.

Reference: Dempster, Laird & Rubin (1977), Maximum likelihood from incomplete data via the EM
algorithm, Journal of the Royal Statistical Society B 39, 1-38.
"""

from itertools import accumulate, pairwise

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.search.plain.classes import ClassLogits
from mplus_boot.engines.python.casewise.search.plain.factors import Discrete, Factor, Normal
from mplus_boot.engines.python.casewise.search.plain.multinormal import Multinormal
from mplus_boot.engines.python.casewise.search.plain.ties import are_separate
from mplus_boot.model.families.base import LOGIT_FAR, Categorical
from mplus_boot.model.families.count import Poisson
from mplus_boot.model.matrices import Matrices

_MOST_CLASS_COLUMNS = 20  # a step grows with their square, and is then no cheaper than BFGS's


class PlainMixture:
    """One model's factors, and the way between theta and EM's coordinates.

    Attributes:
        logit_rows: Those of the class logits, among the coordinates and the statistics alike.
        places: Each factor, with its rows among the coordinates and among the statistics.
        roots: The columns of a point that hold the roots of probabilities and of mean counts.
    """

    def __init__(self, structure: Structure, codes: Matrices) -> None:
        self.structure, self.logits = structure, ClassLogits(structure, codes)
        sets = structure.graph.components
        alone = np.array([each[0] for each in sets if len(each) == 1])
        self.covarying = [Multinormal(structure, codes, each) for each in sets if len(each) > 1]
        self.factors: list[Factor] = [Normal(structure, codes, alone)] if len(alone) else []
        self.factors += [*self.covarying, *Discrete.by_family(structure, codes)]
        self.has_counts = any(not each.family.n_categories for each in structure.table.discrete)
        self.logit_rows = slice(first := len(self.logits.columns))
        coordinates = _slices(first, [each.n_coordinates for each in self.factors])
        statistics = _slices(first, [each.n_statistics for each in self.factors])
        self.n_statistics = first**2 + sum(each.n_statistics for each in self.factors)
        self.places = list(zip(self.factors, coordinates, statistics, strict=True))
        normal = [(each.n_normal, rows) for each, rows, _ in self.places if each.n_normal]
        self._log_variances = [rows.start + p + j for p, rows in normal for j in range(p)]
        self.roots = slice((normal[-1][1].stop if normal else first) * structure.n_classes, None)

    @classmethod
    def of(cls, structure: Structure, codes: Matrices) -> "PlainMixture | None":
        """None if the model is not plain."""
        table, graph = structure.table, structure.graph
        families = (outcome.family for outcome in table.discrete)
        if (
            not structure.has_latent_classes
            or len(table.class_variables) > 1
            or structure.groups is not None
            or len(graph.class_columns) > _MOST_CLASS_COLUMNS
            or table.factors
            or table.varies
            or not structure.mapping.is_identity
            or any(m.any() for m in (codes.paths, codes.slopes))
            or any(m.any() for m in (codes.linear_paths, codes.linear_slopes))
            or not all(isinstance(each, Categorical) or type(each) is Poisson for each in families)
        ):
            return None
        plain = cls(structure, codes)
        sets = plain.logits.sets + [each for factor in plain.factors for each in factor.sets]
        separate = are_separate(sets, table.n_slots)
        return plain if separate and all(each.is_free for each in plain.covarying) else None

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        """NaN outside the model."""
        form = self.structure.form(theta)[0]
        parts = [part for factor in self.factors for part in factor.coordinates(form)]
        return as_rows([self.logits.coordinates(form), *parts])

    def theta(self, points: np.ndarray) -> np.ndarray:
        x, theta = self.by_class(points), np.empty((self.structure.table.n_slots, len(points)))
        self.logits.write(x[self.logit_rows], theta)
        for factor, rows, _ in self.places:
            factor.write(x[rows], theta)
        return theta.T

    def widths(self, points: np.ndarray) -> np.ndarray:
        """Points by classes, as `spikes.py` defines them."""
        return np.exp(self.by_class(points)[self._log_variances].min(axis=0, initial=0)).T

    def near_zero(self, theta: np.ndarray) -> np.ndarray:
        """How many probabilities and mean counts may be tending to 0, at each row."""
        with np.errstate(all="ignore"):
            return (self.coordinates(theta)[:, self.roots] < 2 * np.exp(-LOGIT_FAR / 2)).sum(axis=1)

    def by_class(self, points: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(points.T).reshape(-1, self.structure.n_classes, len(points))


def as_rows(parts: list[np.ndarray]) -> np.ndarray:
    """The inverse of `PlainMixture.by_class`."""
    x = np.concatenate(parts)
    return x.reshape(-1, x.shape[2]).T


def _slices(first: int, sizes: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=first))]
