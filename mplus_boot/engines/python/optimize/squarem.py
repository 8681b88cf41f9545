"""Maximisation by EM from many starts at once, accelerated by SQUAREM. Each run stops alone.

Two EM steps lead from x0 to x1 and x2. With r = x1 - x0, v = x2 - 2 x1 + x0 and a = |r| / |v|,

    x = x0 + 2 a r + a^2 v

is where they would end if they shrank geometrically, and is x2 at a = 1. A cycle ends one EM step
past x, or at x1 if that is higher. Each run has a limit on a, which grows while it succeeds.

Arrays are runs by coordinates.

Reference: Varadhan & Roland (2008), Simple and globally convergent methods for accelerating the
convergence of any EM algorithm, Scandinavian Journal of Statistics 35, 335-353.
"""

from typing import NamedTuple, Protocol

import numpy as np

from mplus_boot.engines.python.optimize.runs import Limits, Race, Runs

_STEPS = 3  # in a cycle
_GROWTH = 4.0  # of the limit on a
_HORIZON = 400  # as in `Race`; longer than BFGS's, since EM is slow to let a tiny class grow
_SMALL_GAIN = 0.2  # as a share of the tolerance
_SMALL_CYCLES = 2  # in a row with a small gain mean convergence


class Step(NamedTuple):
    """An E-step at some points, and the M-step from there."""

    value: np.ndarray  # NaN outside the model
    following: np.ndarray
    counts: np.ndarray  # of the classes


class EmMap(Protocol):
    """All that SQUAREM sees of a model."""

    expects_spikes: bool  # as in `bfgs.Objective`

    def step(self, points: np.ndarray, valued: bool = True) -> Step:
        """Unless `valued`, it may spare the work for the value, which then means nothing."""

    def squared_lengths(self, changes: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """About those in the metric of the complete-data information."""

    def restrained(self, points: np.ndarray, near: np.ndarray) -> np.ndarray:
        """These points, held back from any boundary that EM would be slow to leave."""

    def narrowness(self, points: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """`collapsed`, `needs_double` and `width`, as in `bfgs.Evaluation`."""


def squarem(em: EmMap, points: np.ndarray, limits: Limits) -> Runs:
    """Maximise from each point. The runs have no estimate of the curvature."""
    value, first, counts = em.step(points)
    collapsed, needs_double, width = em.narrowness(points, counts)
    value[collapsed | np.isnan(value)] = -np.inf
    no_inverses, no_penalties = np.empty((len(points), 0, 0)), np.zeros(len(points))
    runs = Runs.at(points, value, no_inverses, needs_double, no_penalties, width)
    race = Race(runs, limits, em.expects_spikes, _HORIZON)
    first, n = first[race.rows], len(race.rows)
    longest, small_cycles = np.full(n, _GROWTH), np.zeros(n, int)
    for _ in range(-(-limits.steps // _STEPS) if n else 0):
        active, second = race.active, em.step(first)
        move = first - active.points
        bend = second.following - first - move
        ratio = em.squared_lengths(move, second.counts) / em.squared_lengths(bend, second.counts)
        length = np.fmin(np.fmax(np.sqrt(ratio), 1), longest)
        a = length[:, None]
        leap = em.restrained(active.points + a * (2 * move + a * bend), second.following)
        ahead = em.step(leap, valued=False).following
        there = em.step(ahead)
        better = there.value >= np.where(length > 1, second.value, -np.inf)
        value = np.where(better, there.value, second.value)
        gain = value - active.values
        active.points, active.values = np.where(better[:, None], ahead, first), value
        first = np.where(better[:, None], there.following, second.following)
        grown = np.where(length < longest, longest, _GROWTH * longest)
        longest = np.where(better, grown, np.maximum(length / _GROWTH, 1))
        counts = np.where(better[:, None, None], there.counts, second.counts)
        collapsed, needs_double, active.width = em.narrowness(active.points, counts)

        small_cycles = np.where(gain < _SMALL_GAIN * limits.tolerance, small_cycles + 1, 0)
        race.mean_gain = np.maximum(gain, 0) / _STEPS
        going = race.judge(small_cycles >= _SMALL_CYCLES, collapsed | np.isnan(value), needs_double)
        if going is not None:
            if not going.any():
                break
            first, longest, small_cycles = first[going], longest[going], small_cycles[going]
    return race.finish()
