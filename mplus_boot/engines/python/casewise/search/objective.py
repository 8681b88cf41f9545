"""The function that BFGS maximises, and the coordinates in which it does so.

    z = centre + axes point          z: the unconstrained coordinates of theta
    f(point) = loglik(theta) - quadrature penalty + barrier weight * log det S

`axes` are orthonormal in the metric of `metric.py`, so a step of length 1 in any direction changes
the model about equally. Arrays are points by q free parameters.

Reference: Xu & Jordan (1996), Neural Computation 8, 129-151, for the preconditioning.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.affine import flatten
from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.metric import (
    InformationMetric,
    gram,
    unit_directions,
)
from mplus_boot.engines.python.casewise.search.plain.mixture import PlainMixture
from mplus_boot.engines.python.casewise.search.unconstrained import Unconstrained
from mplus_boot.engines.python.casewise.spikes import has_collapsed, own_parameters
from mplus_boot.engines.python.optimize.bfgs import Evaluation, bfgs
from mplus_boot.engines.python.optimize.runs import Limits, Runs
from mplus_boot.engines.python.small_matrices import positive_inverse

_SINGLE_PRECISION_WIDTH = (
    3e-4  # a share of an outcome's variance that is too little for single precision
)
_FITTING_STEPS = 12  # of fitting the classes to given cases


class SearchSpace:
    """The coordinates of a search, whose origin is `center`.

    Attributes:
        jacobian: The embedding's derivatives, by class, entry and axis of this space.
        kinds: For each entry of the embedding, which of `InformationMetric.parts` it belongs to.
        constant: For each entry, whether it belongs to the design's constant column.
    """

    def __init__(
        self, unconstrained: Unconstrained, cells: Cells, center: np.ndarray, path_units: np.ndarray
    ) -> None:
        self.unconstrained, self.mapping = unconstrained, unconstrained.structure.mapping
        self.own_parameters = own_parameters(unconstrained.structure.table)
        self._origin = unconstrained.coordinates(center[None])[0]
        slots = unconstrained.slots(self._origin[None])
        metric_at = InformationMetric(unconstrained.structure, cells, slots[0])
        jacobian = metric_at.jacobian(unconstrained.slots, self._origin)
        metric = gram(jacobian)
        # A path from a factor that is 0 at the centre has no effect there, but will elsewhere.
        own = unconstrained.position >= 0
        metric[unconstrained.position[own], unconstrained.position[own]] += (
            0.05 / path_units[own]
        ) ** 2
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

    @cached_property
    def plain(self) -> PlainMixture | None:
        """The model as EM sees it, if EM can search it."""
        return PlainMixture.of(self.unconstrained.structure, self.unconstrained.codes)

    def theta(self, points: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """The free parameters at each point, and the chain rule."""
        theta, pull_back = self.unconstrained.theta(self._origin + points @ self._axes.T)
        return theta, lambda gradient: pull_back(gradient) @ self._axes

    def slots(self, point: np.ndarray) -> np.ndarray:
        return self.mapping.slots(self.theta(point[None])[0])[0]

    def points(self, theta: np.ndarray) -> np.ndarray:
        return np.linalg.solve(
            self._axes, (self.unconstrained.coordinates(theta) - self._origin).T
        ).T

    def inverse_information(self, sizes: np.ndarray) -> np.ndarray:
        """The inverse of the complete-data information, for each row of class sizes."""
        matrices = np.tensordot(np.fmax(sizes, 0) + 1, self._by_class, axes=1)
        for matrix in matrices:
            matrix[...] = positive_inverse(matrix)
        return matrices


class Maximiser(Protocol):
    """An optimiser of one sample's likelihood: BFGS below, or EM in `plain/`."""

    @property
    def space(self) -> SearchSpace: ...

    @property
    def likelihood(self) -> CasewiseLikelihood: ...

    def maximise(self, points: np.ndarray, inverses: np.ndarray | None, limits: Limits) -> Runs:
        """From each point. `inverses` are those of earlier runs that ended there."""

    def fitted_to(self, responsibilities: np.ndarray) -> np.ndarray:
        """One point, whose classes roughly describe these shares of each cell."""


@dataclass(frozen=True, eq=False)
class PenalisedLoglik:
    """An `Objective` and a `Maximiser`: one sample's loglikelihood by one quadrature rule."""

    space: SearchSpace
    likelihood: CasewiseLikelihood
    rule: QuadratureRule
    responsibilities: np.ndarray | None = None  # as in `CasewiseLikelihood`

    @property
    def expects_spikes(self) -> bool:
        return bool(self.space.own_parameters.any())

    def inverse_information(self, sizes: np.ndarray) -> np.ndarray:
        return self.space.inverse_information(sizes)

    def values(self, points: np.ndarray) -> np.ndarray:
        """The value alone, for about half the work."""
        return self(points, differentiated=False).value

    def __call__(self, points: np.ndarray, differentiated: bool = True) -> Evaluation:
        mapping = self.space.mapping
        with np.errstate(all="ignore"):
            theta, pull_back = self.space.theta(points)
            slots = mapping.slots(theta)
            found = self.likelihood(
                slots,
                self.rule,
                responsibilities=self.responsibilities,
                differentiated=differentiated,
            )
            log_det, to_log_det = self.space.unconstrained.barrier(slots)
            value = found.loglik - found.penalty + self.rule.barrier * log_det
            to_slots = found.gradient + self.rule.barrier * to_log_det
            gradient = pull_back(mapping.pull_back(theta, to_slots))
            outside = ~np.isfinite(value + gradient.sum(axis=1))
        value[outside], gradient[outside] = -np.inf, 0
        collapsed, needs_double, width = narrowness(
            found.counts, found.width, self.space, self.likelihood.dtype
        )
        sizes = found.counts[..., 0]
        return Evaluation(value, gradient, sizes, collapsed, needs_double, width, found.penalty)

    def maximise(self, points: np.ndarray, inverses: np.ndarray | None, limits: Limits) -> Runs:
        return bfgs(self, points, inverses, **limits._asdict())

    def fitted_to(self, responsibilities: np.ndarray) -> np.ndarray:
        divided = replace(self, responsibilities=responsibilities)
        origin = np.zeros((1, self.space.size))
        return bfgs(divided, origin, tolerance=0.5, steps=_FITTING_STEPS).points


def narrowness(
    counts: np.ndarray, widths: np.ndarray, space: SearchSpace, dtype: type
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`collapsed`, `needs_double` and `width` of an `Evaluation`, from each class's figures."""
    width = widths.min(axis=1)
    needs_double = width < (_SINGLE_PRECISION_WIDTH if dtype is np.float32 else 0)
    return has_collapsed(counts, widths, space.own_parameters), needs_double, width
