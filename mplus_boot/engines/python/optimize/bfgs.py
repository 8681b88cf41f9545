"""BFGS from many starts at once. Each start has its own step length, and stops on its own."""

from dataclasses import dataclass

import numpy as np

from mplus_boot.engines.python.casewise.search.objective import Evaluation, PenalisedLoglik

_LONGEST_STEP = 2.0
# The first step is like one of EM. Classes are not known, so the true information is several
# times less, and BFGS corrects steps that are too long much sooner than steps that are too short.
_BOLDNESS = 6.0
_CALM_STEPS = 3  # in a row with no gain in sight mean convergence
_MEMORY = 0.75  # of the running mean of a start's gains
NARROW = 0.02  # a class with less of an outcome's variance may have stalled on its way to a spike
_OPTIMISM = 60  # the steps for which a start that lags is trusted to keep up its recent gains


@dataclass(eq=False)
class Runs:
    """Starts on their way up. One that has collapsed, or never was valid, is at minus infinity."""

    points: np.ndarray
    values: np.ndarray
    inverses: np.ndarray  # of minus the Hessian, as far as it has been learnt
    needs_double: np.ndarray  # whether it stopped for want of precision
    penalties: np.ndarray
    narrowest: np.ndarray  # as in `Height`
    abandoned: np.ndarray  # whether it was given up for lagging behind another

    def __getitem__(self, rows: np.ndarray) -> "Runs":
        return Runs(*(array[rows] for array in vars(self).values()))

    def __setitem__(self, rows: np.ndarray, other: "Runs") -> None:
        for array, new in zip(vars(self).values(), vars(other).values(), strict=True):
            array[rows] = new


def bfgs(
    objective: PenalisedLoglik,
    points: np.ndarray,
    inverses: np.ndarray | None = None,
    *,
    tolerance: float,
    steps: int = 500,
    margin: float = np.inf,
    record: float = -np.inf,
) -> Runs:
    """Climb from each point.

    Args:
        objective: What to maximise.
        points: The starts. One that is outside the model is drawn towards the origin.
        inverses: The curvature learnt on the way to these points, if any.
        tolerance: The gain in loglikelihood that is not worth another step.
        steps: The most evaluations for a start.
        margin: A start is given up once it cannot hope to come this near the best.
        record: The best value known from elsewhere.
    """
    points, here = _enter(objective, points.copy())
    fresh = inverses is None
    if inverses is None:
        inverses = objective.space.inverse_information(here.sizes)
    result = Runs(
        points,
        here.value,
        inverses.copy(),
        here.needs_double,
        here.penalty,
        here.narrowest,
        abandoned=np.zeros(len(points), bool),
    )
    rows = np.flatnonzero(np.isfinite(here.value) & ~here.needs_double)
    live, gradient = result[rows], here.gradient[rows]
    stride, calm, pace = np.ones(len(rows)), np.zeros(len(rows), int), np.ones(len(rows))
    for count in range(1, steps + 1 if len(rows) else 0):
        step = (live.inverses @ gradient[..., None])[..., 0]
        step *= (stride / np.maximum(1, np.sqrt(_dot(step, step)) / _LONGEST_STEP))[:, None]
        slope = _dot(step, gradient)
        there = objective(live.points + step)
        gain = there.value - live.values
        better = gain >= 1e-4 * slope
        change = gradient - there.gradient
        bend = _dot(step, change)
        if fresh and count == 1:
            inverses = objective.space.inverse_information(there.sizes[better])
            live.inverses[better] = _BOLDNESS * inverses
        else:
            _learn(live.inverses, step, change, np.where(np.isfinite(gain), bend, 0))
        live.points[better] += step[better]
        live.values[better], live.penalties[better] = there.value[better], there.penalty[better]
        gradient[better], live.narrowest[better] = there.gradient[better], there.narrowest[better]
        stride = _next_stride(stride, slope, gain, bend, better)

        calm = np.where(slope < tolerance, calm + 1, 0)
        pace = np.where(better, _MEMORY * pace + (1 - _MEMORY) * np.maximum(gain, 0), pace)
        collapsed = better & there.collapsed
        live.values[collapsed] = -np.inf
        live.needs_double = better & there.needs_double & ~collapsed
        converged = (calm >= _CALM_STEPS) & ~live.needs_double
        # A start that is still climbing may be on its way to a spike.
        settled = converged & (live.narrowest > NARROW) | (not objective.space.own_parameters.any())
        record = live.values.max(where=settled, initial=record)
        hopeless = live.values + _OPTIMISM * pace < record - margin
        ended = converged | collapsed | live.needs_double
        live.abandoned, done = hopeless & ~ended, hopeless | ended
        if count == steps or done.all():
            result[rows] = live
            break
        if done.any():
            result[rows[done]] = live[done]
            live = live[~done]
            rows, gradient, stride, calm, pace = (
                array[~done] for array in (rows, gradient, stride, calm, pace)
            )
    return result


def _enter(objective: PenalisedLoglik, points: np.ndarray) -> tuple[np.ndarray, Evaluation]:
    here = objective(points)
    for share in (0.7, 0.5, 0.25, 0.1, 0.0):
        outside = np.flatnonzero(~np.isfinite(here.value))
        if not len(outside):
            break
        points[outside] *= share
        for array, new in zip(here, objective(points[outside]), strict=True):
            array[outside] = new
    here.value[here.collapsed] = -np.inf
    return points, here


def _learn(inverses: np.ndarray, step: np.ndarray, change: np.ndarray, bend: np.ndarray) -> None:
    """The BFGS update, skipped where the objective did not bend down along the step."""
    weight = (bend > 1e-14) / np.maximum(bend, 1e-14)
    image = (inverses @ change[..., None])[..., 0]
    along = weight * (1 + weight * _dot(change, image)) / 2
    pair = np.empty((len(step), 3, step.shape[1]))
    pair[:, 0] = pair[:, 2] = step
    pair[:, 1] = along[:, None] * step - weight[:, None] * image
    inverses += pair[:, :2].mT @ pair[:, 1:]


def _next_stride(
    stride: np.ndarray, slope: np.ndarray, gain: np.ndarray, bend: np.ndarray, better: np.ndarray
) -> np.ndarray:
    """Back off to a parabola's peak after a failure, and lengthen while the slope holds."""
    shorter = np.clip(slope / np.maximum(2 * (slope - gain), 1e-300), 0.1, 0.5)
    longer = np.where(bend < 0.2 * slope, np.minimum(2 * np.maximum(stride, 1), 16), 1)
    return np.where(better, np.minimum(longer, 4 * stride), stride * shorter)


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)
