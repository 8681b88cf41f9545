"""Fisher scoring, then Newton's method, with Levenberg-Marquardt damping, for many runs at once.

With gradient g and information I, a run's next step solves

    (I + damping * diag(weights)) step = g

I is the expected information far from a maximum and the observed one near it. The damping falls
after a step that gains what the quadratic approximation predicted, and rises after a poor one. The
radius of a trust region does the opposite, and a step that is longer is shortened to it.

Axes: runs, then parameters. Runs share arrays but no decision, so each ends as it would alone.

References: Smyth & Chen, R package statmod, help page glmgam.fit; Nocedal & Wright (2006),
Numerical Optimization, chapter 4, for the trust region.
"""

import math
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import ddot  # a third of the time of NumPy's, on vectors this short

from mplus_boot.engines.python.bordered import Symmetric, among, solve

CONVERGED_GAIN = 1e-8  # in loglikelihood, as the next Newton step predicts it
NEWTON_GAIN = 2.0  # a smaller predicted gain switches from Fisher scoring to Newton's method
FIRST_DAMPING = 0.03
LEAST_DAMPING = 1e-10
MOST_DAMPING = 1e12
DAMPING_STEP = 4
ROUNDING = 1e-14  # relative, of a loglikelihood
# A run is bound for a known maximum if its next step gains little, and would reach that maximum's
# loglikelihood from about its `lowest_share`.
NEAR_GAIN = 0.1
NEAR_LOGLIK = 0.01
NEAR_SHARE = 0.2  # relative


class Expansion(NamedTuple):
    """The loglikelihood to second order, at each run's point."""

    loglik: np.ndarray  # NaN where an implied covariance matrix is not positive definite
    gradient: np.ndarray
    information: np.ndarray  # minus the Hessian, or its expectation: a `Symmetric` for each run
    lowest_share: np.ndarray  # the least ratio of an outcome's residual variance to its variance


# Takes points, the runs that they belong to, and whether each wants the observed information.
Expand = Callable[[np.ndarray, np.ndarray, np.ndarray], Expansion]
# Takes points and steps, and gives what to take off each step to follow a curved ridge.
Correction = Callable[[np.ndarray, np.ndarray], np.ndarray]


class StoppingRule(NamedTuple):
    """When to abandon a run. In most that diverge, one residual variance falls without limit."""

    iterations: int
    improper_iterations: int  # applies instead while an outcome's residual variance is negative
    lowest_share: float


class Damping(NamedTuple):
    weights: np.ndarray  # for each parameter
    intercepts: np.ndarray  # the positions of those in which the loglikelihood is quadratic


class KnownMaximum(NamedTuple):
    loglik: float
    lowest_share: float


class NewtonRun:
    """One maximisation. It proposes `trial`, and `advance` gives it the expansion there.

    It ends without converging once it is bound for one of the `known` maxima.
    """

    def __init__(
        self,
        start: np.ndarray,
        damping: Damping,
        rule: StoppingRule,
        known: Sequence[KnownMaximum] = (),
    ) -> None:
        self.theta = self.trial = start
        self.loglik = -math.inf
        self.wants_observed = self.converged = False
        self._weights, self._intercepts = damping
        self._rule, self._iterations, self.lowest_share = rule, 0, 1.0
        self._known = known
        self._damping = FIRST_DAMPING
        self._predicted = math.nan  # the gain of the trial
        self._length = self._radius = math.inf  # the step's, and its limit, by the weights
        self._gradient = self._information = np.empty(0)
        self._has_observed = self._corrected = False

    @property
    def at_maximum(self) -> bool:
        """Whether it ended at a maximum, and not at a saddle point."""
        return self.converged and self._damping == LEAST_DAMPING

    @property
    def steps_from_outside(self) -> bool:
        """Whether the trial is a plain step from a point with a negative residual variance."""
        return self.lowest_share < 0 and not self._corrected

    def go_on_from(self, other: "NewtonRun") -> None:
        """Begin with the damping and the kind of information that another run ended with."""
        if other.converged:
            self._damping, self.wants_observed = other._damping, True

    def advance(
        self, loglik: float, gradient: np.ndarray, information: Symmetric, lowest_share: float
    ) -> bool:
        """Move to the trial if it is better, and propose the next. False once the run is over."""
        self._iterations += 1
        gain = loglik - self.loglik
        self._corrected = not self._corrected and self._correct(gain, gradient, information)
        if self._corrected:
            return True
        is_better = math.isfinite(loglik) and gain >= -ROUNDING * abs(loglik)
        self._adapt(gain, is_better)
        if is_better:
            self.theta, self.loglik, self._has_observed = self.trial, loglik, self.wants_observed
            self._gradient, self._information = gradient, information
            self.lowest_share = lowest_share
        if self.loglik > -math.inf and self._propose() and not self._check_convergence():
            self.wants_observed = self._predicted < NEWTON_GAIN
            if self._is_within_limits() and not self._is_bound_for_known():
                return True
        self._gradient = self._information = np.empty(0)  # they are views of the whole batch
        return False

    def _adapt(self, gain: float, is_better: bool) -> None:
        """Set the damping and the radius by how well the trial's gain was predicted."""
        damping, length = self._damping, self._length
        if not is_better or gain < 0.25 * self._predicted:
            self._damping, self._radius = 2 * damping, (0.75 if is_better else 0.5) * length
        elif gain > 0.75 * self._predicted:
            self._damping = max(damping / DAMPING_STEP, LEAST_DAMPING)
            self._radius = max(self._radius / 2, 2 * length)
        elif self._iterations > 1:
            self._damping, self._radius = max(damping / 2, LEAST_DAMPING), length

    def _is_within_limits(self) -> bool:
        rule = self._rule
        limit = rule.improper_iterations if self.lowest_share < 0 else rule.iterations
        return self._iterations < limit and self.lowest_share > rule.lowest_share

    def _is_bound_for_known(self) -> bool:
        if self._predicted < NEAR_GAIN:
            for loglik, share in self._known:
                is_near = abs(self.lowest_share - share) < NEAR_SHARE * abs(share)
                if is_near and abs(self.loglik + self._predicted - loglik) < NEAR_LOGLIK:
                    return True
        return False

    def _correct(self, gain: float, gradient: np.ndarray, information: Symmetric) -> bool:
        """Solve for the intercepts of a poor trial, if that alone would make it a good one.

        A predictor whose mean is far from 0 makes the best intercepts a curved function of the
        other parameters, which no straight step follows.
        """
        which = self._intercepts
        if not (gain < 0.25 * self._predicted and len(which)):
            return False
        step = solve(among(information, which), gradient[which], np.zeros(len(which)))
        if step is None or not gain + step @ gradient[which] / 2 > 0.5 * self._predicted:
            return False
        self.trial = self.trial.copy()
        self.trial[which] += step
        return True

    def _check_convergence(self) -> bool:
        """Whether nothing is left to gain even without damping, which can hide a small gradient."""
        if self._has_observed and self._predicted < CONVERGED_GAIN:
            self._damping, self._radius = LEAST_DAMPING, math.inf
            self.converged = self._propose() and self._predicted < CONVERGED_GAIN
        return self.converged

    def _propose(self) -> bool:
        """Solve for the step, with more damping until the system is positive definite."""
        if not len(self._weights):
            self._predicted = 0.0
            return True
        while self._damping < MOST_DAMPING:
            step = solve(self._information, self._gradient, self._weights, self._damping)
            if step is not None:
                self._try_out(step)
                return self._predicted < math.inf
            self._damping *= DAMPING_STEP
        return False

    def _try_out(self, step: np.ndarray) -> None:
        """Make it the trial, shortened to the radius if it is longer."""
        slope, square = ddot(step, self._gradient), ddot(step, self._weights * step)
        curvature, self._length = slope - self._damping * square, math.sqrt(square)
        if self._length > self._radius > 0:
            # With this much more damping, the step would have had about that length.
            self._damping += slope / square * (self._length / self._radius - 1)
            share, self._length = self._radius / self._length, self._radius
            step, slope, curvature = share * step, share * slope, share**2 * curvature
        self.trial, self._predicted = self.theta + step, slope - curvature / 2


def maximise(
    expand: Expand, runs: list[NewtonRun], at_once: int, correction: Correction | None = None
) -> None:
    """Iterate each run to its end. A waiting one takes the place of each that finishes."""
    active: list[int] = []
    waiting = iter(range(len(runs)))
    while active := [*active, *islice(waiting, at_once - len(active))]:
        trials = np.array([runs[k].trial for k in active])
        at = expand(trials, np.array(active), np.array([runs[k].wants_observed for k in active]))
        found = zip(
            at.loglik.tolist(), at.gradient, at.information, at.lowest_share.tolist(), strict=True
        )
        active = [k for k, each in zip(active, found, strict=True) if runs[k].advance(*each)]
        if correction and (outside := [runs[k] for k in active if runs[k].steps_from_outside]):
            points = np.array([run.theta for run in outside])
            trials = np.array([run.trial for run in outside])
            trials -= correction(points, trials - points)
            for run, trial in zip(outside, trials, strict=True):
                run.trial = trial
