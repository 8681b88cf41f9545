"""When a solution is proper.

It must be a stationary point with a positive definite information matrix, admissible covariance
matrices and a positive definite first-derivative product matrix, and in a mixture two starts must
have reached it. A matrix M counts as positive definite if D^-1/2 M D^-1/2, with D its diagonal, has
no eigenvalue below a tolerance, so no check depends on the units of a variable or a parameter.

Axes: q free parameters, and r <= q directions in which they can move at the solution.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, null_space

from mplus_boot.engines.boundary import SINGULAR_PRODUCT
from mplus_boot.engines.python.bordered import Bordered, Symmetric
from mplus_boot.results import Fault

THETA = "residual covariance matrix (THETA)"
PSI = "latent variable covariance matrix (PSI)"

# Eigenvalues of a matrix with a unit diagonal. A singular one shows up to 1e-14 from rounding.
SINGULAR = 1e-12
# A covariance matrix is estimated, so it lands near a correlation of 1 and not on it.
DEPENDENT = 1e-8
CLEARLY_NEGATIVE = 100  # times `Curvature.flat`

Verdict = dict[Fault, str]  # each fault with its reason; empty for a proper fit

NOT_CONVERGED = {Fault.NO_CONVERGENCE: "the estimation did not converge"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """Where a sample's search ended."""

    theta: np.ndarray
    loglik: float
    failure: Verdict = field(default_factory=dict)  # why this is no maximum
    why_inadmissible: str | None = None
    replicated: bool | None = None  # None where the question does not arise
    fixed: dict[int, float] = field(default_factory=dict)  # parameters on a bound, and its value
    n_dropped: int = 0  # those and the merged ones. Mplus counts 1 for each in the scaling factor.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Curvature:
    """The loglikelihood's second derivatives at a solution. The square matrices are r by r."""

    directions: np.ndarray | None  # q by r; None if they are the parameters themselves
    names: Sequence[str]  # the parameter that each direction mainly moves
    information: Symmetric  # minus the Hessian, or its expectation if the input asks for that
    product: Symmetric  # of the first derivatives, summed over the cases
    # The expected or the complete-data information, of which only the rank is used. It is exactly
    # singular if the model is not identified; the observed one only as the search has converged.
    rank_check: Symmetric
    stationary: bool = True  # whether a Newton step would gain nothing
    # For derivatives by differencing: the information that cannot be told from 0, and what the
    # product matrix must exceed.
    flat: float = 0.0
    least_product: np.ndarray | float = 0.0
    checks_product: bool = True  # as Mplus does under ML, but not under least squares
    without_errors: Sequence[int] = ()  # the parameters that lie on the edge of their range
    n_held: int = 0  # further directions that it leaves out, as `Solution.n_dropped` counts them

    def first_not_above(self, margin: float) -> int | None:
        """The first direction at which the information is not above `margin`, if any."""
        if not margin:
            return first_dependent(self.information)
        return first_dependent(self.information - margin * np.eye(len(self.information)))

    @cached_property
    def unidentified(self) -> int | None:
        """The first direction that the model cannot tell from those before it, if any."""
        return first_dependent(self.rank_check)

    @property
    def has_singular_product(self) -> bool:
        least = self.least_product
        return first_dependent(self.product - least if np.any(least) else self.product) is not None

    @cached_property
    def invertible(self) -> bool:
        return self.unidentified is None and self.first_not_above(self.flat) is None

    def holding(self, fixed: list[int]) -> "Curvature":
        """The same, for standard errors, without the directions that move these parameters."""
        every = np.eye(len(self.names))
        directions = every if self.directions is None else self.directions
        moving = directions[fixed].any(axis=0)
        if not moving.any():
            return self
        within = every[:, moving] @ null_space(directions[fixed][:, moving])
        basis = np.c_[every[:, ~moving], within]
        directions = directions @ basis
        directions[fixed] = 0
        return replace(
            self,
            directions=directions,
            information=basis.T @ self.information @ basis,
            product=basis.T @ self.product @ basis,
            n_held=self.n_held + len(every) - basis.shape[1],
        )


def verdict(solution: Solution, curvature: Curvature | None) -> Verdict:
    """The faults of a solution."""
    if solution.failure:
        return solution.failure
    faults = {}
    if solution.replicated is False:
        faults[Fault.NOT_REPLICATED] = "the best loglikelihood was not replicated"
    if solution.why_inadmissible:
        faults[Fault.INADMISSIBLE] = solution.why_inadmissible
    if curvature is None:
        return faults
    if curvature.unidentified is not None:
        return _singular(curvature.names[curvature.unidentified])
    if not curvature.stationary:
        faults = dict(NOT_CONVERGED)
    # Along a flat direction the information has either sign, by rounding.
    elif (
        not curvature.invertible
        and (at := curvature.first_not_above(-CLEARLY_NEGATIVE * curvature.flat)) is not None
    ):
        faults = _singular(curvature.names[at])
    elif curvature.checks_product and curvature.has_singular_product:
        faults[Fault.SINGULAR_SCORE_PRODUCT] = SINGULAR_PRODUCT
    if curvature.flat and (at := curvature.first_not_above(curvature.flat)) is not None:
        reason = f"the likelihood is flat at {curvature.names[at]}"
        faults[Fault.FLAT_LIKELIHOOD] = f"{reason}: it runs away or is not identified"
    return faults


def _singular(name: str) -> Verdict:
    reason = f"the information matrix is singular, at {name}: the model may not be identified"
    return {Fault.SINGULAR_INFORMATION: reason}


def first_dependent(matrix: Symmetric, tolerance: float = SINGULAR) -> int | None:
    """The first row at which a symmetric matrix stops being positive definite, if any does."""
    if isinstance(matrix, Bordered):  # its shared parameters come last
        found = matrix.factored(-tolerance * matrix.diagonal())
        return found if isinstance(found, int) else None
    if not len(matrix):
        return None
    # Scaling a matrix scales its Cholesky factor, so D need not be divided out.
    lowered = np.array(matrix, float, order="F")
    lowered.ravel("F")[:: len(matrix) + 1] *= 1 - tolerance
    root, failed_at = lapack.dpotrf(lowered, lower=True, clean=False, overwrite_a=True)
    if not failed_at and math.isfinite(root.trace()):
        return None
    sound = (matrix.diagonal() > 0) & np.isfinite(matrix).all(axis=1)
    return int(failed_at - 1 if failed_at and sound.all() else sound.argmin())


def inadmissible(matrix: np.ndarray, names: Sequence[str], kind: str, place: str) -> str | None:
    """Why a model's THETA or PSI is no covariance matrix, or None if it is one.

    A variable whose variance and covariances are all 0 was fixed so, and is left out.
    `place` is like "in class 2" or "in group girls", or empty.
    """
    present = np.flatnonzero(matrix.any(axis=1))
    culprit = first_dependent(matrix[present][:, present], DEPENDENT)
    if culprit is None:
        return None
    index = present[culprit]
    fault = "a negative variance" if matrix[index, index] < 0 else "a correlation of 1 or more"
    subject = f"the {kind} {place}".rstrip()
    return f"{subject} is not positive definite: {names[index]} has {fault}"
