"""Starting points. They are drawn as shifts of each class's embedding, so they suit any model."""

import numpy as np

from mplus_boot.engines.python.fitter import Problem
from mplus_boot.engines.python.mixture.ladder import Rung
from mplus_boot.engines.python.mixture.landscape import Landscape
from mplus_boot.engines.python.mixture.space import Space
from mplus_boot.model.nesting import embedded

_LOCATIONS, _CLASSES = 0, 1  # among `Geometry.parts`; the last part is the spreads
# Standard deviations of a shift, by part, and for intercepts and slopes.
_INTERCEPT_SHIFTS = np.array([1.0, 0.5, 0.3])
_SLOPE_SHIFTS = np.array([0.45, 0.3, 0.3])
_SPLITS = 0.2  # the share of redraws that split a class
_FULL_SHIFTS = 6  # with more locations than this, shifts shrink so that classes still overlap


def unperturbed(landscape: Landscape) -> np.ndarray:
    """The start with the user's values, if any, and that with classes from low to high."""
    space, rows = landscape.space, landscape.structure.table.rows
    stated = {r.free: r.value for r in rows if r.free is not None and r.value is not None}
    shifts = np.zeros((1, *space.jacobian.shape[:2]))
    if landscape.structure.mixes:
        levels = np.linspace(-0.3, 0.3, shifts.shape[1])[:, None]
        shifts[0] = levels * (space.constant & (space.kinds == _LOCATIONS))
    point = _nearest(space, shifts)
    if not stated:
        return point
    slots = space.slots(point[0])
    slots[list(stated)] = list(stated.values())
    return np.r_[np.nan_to_num(space.points(space.mapping.start(slots)[None])), point]


def from_nested(
    landscape: Landscape, nested: Problem, theta: np.ndarray, rung: Rung, rng: np.random.Generator
) -> np.ndarray:
    """A nested model's solution, and redraws of the further class if this model has one."""
    space, mapping = landscape.space, nested.mapping
    slots = embedded(nested.table, mapping.rows(mapping.slots(theta)), landscape.structure.table)
    if slots is None:  # the two are fitted from different origins of time
        return np.empty((0, space.size))
    slots = np.where(np.isnan(slots), space.slots(np.zeros(space.size)), slots)
    point = np.nan_to_num(space.points(space.mapping.start(slots)[None]))
    starts = np.r_[point, jostled(point, rng)]
    if len(nested.table.blocks) == landscape.structure.n_classes:
        return starts
    return np.r_[starts, redrawn(space, np.repeat(point, rung.redraws // 2, axis=0), rng, True)]


def random_starts(space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    """Classes that start close together find some maxima, and classes far apart find others."""
    boldness = rng.choice([0.3, 1.0], (count, 1, 1), p=[0.3, 0.7])
    return _nearest(space, boldness * _shifts(space, count, rng))


def jostled(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """These points moved off any edge, where the gradient is 0 and would hold them."""
    return points + rng.normal(0, 0.04, points.shape)


def redrawn(
    space: Space, parents: np.ndarray, rng: np.random.Generator, smallest: bool = False
) -> np.ndarray:
    """Each parent with one class replaced, by a tiny random class or by part of another class.

    The highest maxima often have a small class that a wholly random start seldom finds.
    """
    count, n_classes = len(parents), len(space.jacobian)
    rows, logits = np.arange(count), space.kinds == _CLASSES
    now = np.einsum("keq,sq->ske", space.jacobian, parents)
    by_size = np.argsort(now[..., logits & space.constant].sum(axis=2), axis=1)
    rank = (n_classes * rng.random(count) ** 2).astype(int)  # mostly one of the smallest
    if smallest:
        rank[:] = 0
    replaced, donor = by_size[rows, rank], by_size[rows, -1 - (rank == n_classes - 1)]
    split = rng.random((count, 1)) < _SPLITS
    donor = np.where(split[:, 0], (replaced + rng.integers(1, n_classes, count)) % n_classes, donor)

    shifts = _shifts(space, count, rng)[rows, replaced]
    fresh = np.where(logits, now[rows, donor], 0) + shifts * np.where(space.kinds, 1, 1.5)
    new = np.where(split, now[rows, donor] + shifts / 2, fresh)
    wanted = now.copy()
    # Logits far out in the tails have no gradient to bring them back.
    middle = np.median(now[..., logits], axis=1, keepdims=True)
    wanted[rows, replaced] = new
    wanted[..., logits] = np.clip(wanted[..., logits] - middle, -4, 4)
    drop = np.where(split, 0.5, rng.uniform(1.5, 4.5, (count, 1)))
    wanted[rows, replaced] -= drop * (logits & space.constant)
    wanted[..., logits] -= wanted[..., logits].mean(axis=1, keepdims=True)
    return jostled(parents + _nearest(space, wanted - now), rng)


def _shifts(space: Space, count: int, rng: np.random.Generator) -> np.ndarray:
    sizes = np.where(space.constant, _INTERCEPT_SHIFTS[space.kinds], _SLOPE_SHIFTS[space.kinds])
    locations = space.kinds == _LOCATIONS
    # A class's own locations are those that the other classes need not share.
    entries = space.jacobian[:, locations & space.constant]
    freedom = (entries**2).sum() / len(entries)
    sizes[locations] *= min(1, np.sqrt(_FULL_SHIFTS / max(freedom, 1)))
    boldness = rng.uniform(0.5, 1.5, (count, 1, 1))
    return boldness * sizes * rng.standard_normal((count, *space.jacobian.shape[:2]))


def _nearest(space: Space, shifts: np.ndarray) -> np.ndarray:
    """The moves that come nearest to making these shifts."""
    return np.tensordot(shifts, space.jacobian, axes=2)
