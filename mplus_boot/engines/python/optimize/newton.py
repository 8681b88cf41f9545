"""Many maximisations side by side: Fisher scoring, then Newton's method, damped as needed.

Runs share arrays but never a decision, so each gives what it would give alone.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack


class Expansion(NamedTuple):
    """The loglikelihood to second order, for each run: one point in one sample."""

    loglik: np.ndarray  # NaN where an implied covariance matrix is not positive definite
    gradient: np.ndarray
    information: np.ndarray  # minus the Hessian, or its expectation
    lowest_share: np.ndarray  # the least residual variance of an outcome, over its variance


# Takes points, the runs that they belong to, and whether each wants the observed information.
Expand = Callable[[np.ndarray, np.ndarray, np.ndarray], Expansion]

CONVERGED_GAIN = 1e-8  # in loglikelihood, as the next Newton step predicts it
NEWTON_GAIN = 5.0  # scoring is surer far from a maximum, and Newton's method quicker near one
FIRST_DAMPING = 0.03
LEAST_DAMPING = 1e-10
MOST_DAMPING = 1e12
DAMPING_STEP = 4
ROUNDING = 1e-14  # relative, of a loglikelihood


class StoppingRule(NamedTuple):
    """When to give a run up. Most that never end let one residual variance fall for ever."""

    iterations: int
    improper_iterations: int  # applies instead while an outcome's residual variance is negative
    lowest_share: float  # of that residual variance in the outcome's variance

    def lasts(self, iterations: int, share: float) -> bool:
        limit = self.improper_iterations if share < 0 else self.iterations
        return iterations < limit and share > self.lowest_share


class Damping(NamedTuple):
    """What a climb knows of its parameters beforehand."""

    weights: np.ndarray  # how much damping holds each one back
    intercepts: np.ndarray  # the positions of those in which the loglikelihood is quadratic


class NewtonRun:
    """One run. It proposes `trial`, and is told by `advance` what lies there."""

    def __init__(self, start: np.ndarray, terrain: Damping, patience: StoppingRule) -> None:
        self.theta = self.trial = start
        self.loglik = -math.inf
        self.near = False  # whether the trial should come with the observed information
        self.converged = False
        self.iterations = 0
        self._terrain, self._patience = terrain, patience
        self._damping = FIRST_DAMPING
        self._gain = math.nan  # that the trial should bring
        self._gradient = self._information = np.empty(0)
        self._observed = self._mended = False
        self._share = 1.0

    @property
    def definite(self) -> bool:
        """Whether it ended at a maximum, and not at a saddle point."""
        return self.converged and self._damping == LEAST_DAMPING

    def advance(
        self, loglik: float, gradient: np.ndarray, information: np.ndarray, lowest_share: float
    ) -> bool:
        """Move to the trial if it is better, and propose the next. False once the run is over."""
        self.iterations += 1
        rise = loglik - self.loglik
        self._mended = not self._mended and self._mend(rise, gradient, information)
        if self._mended:
            return True
        if math.isfinite(loglik) and rise >= -ROUNDING * abs(loglik):
            if rise > 0.75 * self._gain:
                self._damping = max(self._damping / DAMPING_STEP, LEAST_DAMPING)
            elif rise < 0.25 * self._gain:
                self._damping *= 2
            self.theta, self.loglik, self._observed = self.trial, loglik, self.near
            self._gradient, self._information, self._share = gradient, information, lowest_share
        else:
            self._damping *= DAMPING_STEP
        if self.loglik > -math.inf and self._propose() and not self._settles():
            self.near = self._gain < NEWTON_GAIN
            if self._patience.lasts(self.iterations, self._share):
                return True
        self._gradient = self._information = np.empty(0)  # they are views of the whole batch
        return False

    def _mend(self, rise: float, gradient: np.ndarray, information: np.ndarray) -> bool:
        """Solve for the intercepts of a poor trial, if that alone would make it a good one.

        A predictor whose mean lies far from 0 bends the ridge so that no straight step follows it.
        """
        which = self._terrain.intercepts
        if not (rise < 0.25 * self._gain and len(which)):
            return False
        system = information[which[:, None], which]
        _, step, failed = lapack.dposv(system, gradient[which])
        if failed or not rise + step @ gradient[which] / 2 > 0.5 * self._gain:
            return False
        self.trial = self.trial.copy()
        self.trial[which] += step
        return True

    def _settles(self) -> bool:
        """Whether nothing is left to gain even without damping, which can hide a gentle rise."""
        if self._observed and self._gain < CONVERGED_GAIN:
            self._damping = LEAST_DAMPING
            self.converged = self._propose() and self._gain < CONVERGED_GAIN
        return self.converged

    def _propose(self) -> bool:
        """Solve for the step, with more damping until the system is positive definite."""
        if not len(self._terrain.weights):
            self._gain = 0.0
            return True
        while self._damping < MOST_DAMPING:
            held = self._damping * self._terrain.weights
            system = self._information.copy()
            system.ravel()[:: len(held) + 1] += held
            _, step, failed = lapack.dposv(system.T, self._gradient, lower=True, overwrite_a=True)
            if not failed:
                self._gain = 0.5 * float(step @ (self._gradient + held * step))
                self.trial = self.theta + step
                return self._gain < math.inf
            self._damping *= DAMPING_STEP
        return False


def maximise(expand: Expand, climbs: list[NewtonRun], at_once: int) -> None:
    """Carry each climb to its end. A waiting one takes the place of each that finishes."""
    active: list[int] = []
    started = 0
    while active or started < len(climbs):
        joining = range(started, min(len(climbs), started + at_once - len(active)))
        active += joining
        started += len(joining)
        at = expand(
            np.array([climbs[run].trial for run in active]),
            np.array(active),
            np.array([climbs[run].near for run in active]),
        )
        found = zip(
            at.loglik.tolist(), at.gradient, at.information, at.lowest_share.tolist(), strict=True
        )
        active = [
            run for run, each in zip(active, found, strict=True) if climbs[run].advance(*each)
        ]
