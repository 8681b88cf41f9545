"""The space that is searched: a point's distance from the origin is in units of information."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.reduced_form import flatten
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.metric import (
    InformationMetric,
    gram,
    unit_directions,
)
from mplus_boot.engines.python.casewise.search.unconstrained import Unconstrained
from mplus_boot.engines.python.casewise.spikes import has_collapsed
from mplus_boot.model.table import COMMON, ParameterTable
from mplus_boot.results import Op

_SINGLE_PRECISION_WIDTH = (
    3e-4  # a share of an outcome's variance that is too little for single precision
)


class SearchSpace:
    """Coordinates, shifted to a centre and whitened there.

    Attributes:
        jacobian: The embedding's derivatives, by class, entry and axis of this space.
        kinds: For each entry of the embedding, which of `Geometry.parts` it belongs to.
        constant: For each entry, whether it belongs to the design's constant column.
    """

    def __init__(
        self, unconstrained: Unconstrained, cells: Cells, center: np.ndarray, path_units: np.ndarray
    ) -> None:
        self.unconstrained, self.mapping = unconstrained, unconstrained.structure.mapping
        self.own_parameters = own_parameters(unconstrained.structure.table)
        self._origin = unconstrained.of(center[None])[0]
        slots = unconstrained.slots(self._origin[None])
        metric_at = InformationMetric(unconstrained.structure, cells, slots[0])
        jacobian = metric_at.jacobian(unconstrained.slots, self._origin)
        metric = gram(jacobian)
        # A path from a factor that is 0 at the centre has no effect there, but will elsewhere.
        own = unconstrained.home >= 0
        metric[unconstrained.home[own], unconstrained.home[own]] += (0.05 / path_units[own]) ** 2
        self._axes = unit_directions(metric)

        parts = metric_at.parts(slots)
        kinds = flatten([np.full(part.shape, k) for k, part in enumerate(parts)], 2)[0, 0]
        constant = flatten([np.indices(part.shape)[-1] == 0 for part in parts], 2)[0, 0]
        moving = jacobian.any(axis=(0, 2))
        self.kinds, self.constant = kinds[moving], constant[moving]
        self.jacobian = jacobian[:, moving] @ self._axes
        self._by_class = self.jacobian.mT @ self.jacobian
        self._by_class += (np.eye(len(center)) - self._by_class.sum(axis=0)) / len(jacobian)

    @property
    def size(self) -> int:
        return len(self._origin)

    def theta(self, points: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The free parameters at each point, and the way back for a gradient."""
        theta, pull_back = self.unconstrained.theta(self._origin + points @ self._axes.T)
        return theta, lambda gradient: pull_back(gradient) @ self._axes

    def slots(self, point: np.ndarray) -> np.ndarray:
        return self.mapping.slots(self.theta(point[None])[0])[0]

    def points(self, theta: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self._axes, (self.unconstrained.of(theta) - self._origin).T).T

    def inverse_information(self, sizes: np.ndarray) -> np.ndarray:
        """Of the complete data, for each row of class sizes. It makes a step like one of EM."""
        return np.linalg.inv(np.tensordot(np.nan_to_num(sizes) + 1, self._by_class, axes=1))


def own_parameters(table: ParameterTable) -> np.ndarray:
    """How many parameters each class has to itself; 0 if no variance or covariance is one."""
    rows = [row for row in table.rows if row.free is not None and row.block != COMMON]
    owners = Counter(slot for slot, _ in {(row.free, row.block) for row in rows})
    counts, spread = np.zeros(len(table.blocks)), (Op.VARIANCE, Op.WITH)
    for block in {row.block for row in rows if row.op in spread and owners[row.free] == 1}:
        counts[block] = len({r.free for r in rows if r.block == block and owners[r.free] == 1})
    return counts


class Evaluation(NamedTuple):
    """An objective at some points. Outside the model its value is minus infinity."""

    value: np.ndarray
    gradient: np.ndarray
    sizes: np.ndarray
    collapsed: np.ndarray
    needs_double: np.ndarray  # whether a class is too narrow for single precision
    narrowest: np.ndarray  # the least variance within a class, as a share of the outcome's
    penalty: np.ndarray


@dataclass(frozen=True, eq=False)
class PenalisedLoglik:
    """A sample's loglikelihood by one quadrature rule, less that rule's penalty."""

    space: SearchSpace
    likelihood: CasewiseLikelihood
    rule: QuadratureRule
    shares: np.ndarray | None = None  # as in `Likelihood`

    def __call__(self, points: np.ndarray) -> Evaluation:
        mapping = self.space.mapping
        with np.errstate(all="ignore"):
            theta, pull_back = self.space.theta(points)
            slots = mapping.slots(theta)
            found = self.likelihood(slots, self.rule, shares=self.shares)
            room, to_room = self.space.unconstrained.barrier(slots)
            value = found.loglik - found.penalty + self.rule.barrier * room
            to_slots = found.gradient + self.rule.barrier * to_room
            gradient = pull_back(mapping.pull_back(theta, to_slots))
            outside = ~np.isfinite(value + gradient.sum(axis=1))
        value[outside], gradient[outside] = -np.inf, 0
        collapsed = has_collapsed(found.counts, found.narrowest, self.space.own_parameters)
        narrowest = found.narrowest.min(axis=1)
        needs_double = narrowest < (
            _SINGLE_PRECISION_WIDTH if self.likelihood.dtype is np.float32 else 0
        )
        sizes = found.counts[..., 0]
        return Evaluation(value, gradient, sizes, collapsed, needs_double, narrowest, found.penalty)
