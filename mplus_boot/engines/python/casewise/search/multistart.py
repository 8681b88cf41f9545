"""The multistart search for a sample's highest maxima, in single precision and on a coarse rule.

A round gives every start a few steps, continues the most promising to convergence, and redraws one
class of the best maxima so far. Redraws come a few at a time, so that later ones build on what
earlier ones found. They join the runs under way, and so share the fixed cost of each step. Rounds
repeat until enough independent starts have reached the best maximum. The steps are EM's for a plain
mixture, and else BFGS's.

Reference: Hipp & Bauer (2006), Psychological Methods 11, 36-53.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.objective import Maximiser, PenalisedLoglik
from mplus_boot.engines.python.casewise.search.open_runs import OpenRuns
from mplus_boot.engines.python.casewise.search.plain.steps import PlainEm
from mplus_boot.engines.python.casewise.search.schedule import SAME_MAXIMUM, StagePlan, Standing
from mplus_boot.engines.python.casewise.search.starts import cluster_starts, random_starts, redrawn
from mplus_boot.engines.python.optimize.bfgs import bfgs
from mplus_boot.engines.python.optimize.runs import NARROW, Limits, Runs

_FIRST_STEPS = 12  # after which random starts are ranked
_WARM_STEPS = 5  # after which the original data's maxima are ranked
_TURN = 30  # steps, after which new runs may join those under way
_MOST_STEPS = 300  # of a run that no others will join
_REDRAWS_AT_ONCE = 40
_MARGIN = 3.0  # below the best value, past which a start is of no interest
_CURVATURE_ENTRIES = 4_000_000  # held at once
_STATISTICS_ENTRIES = 12_000_000  # past which EM, which holds all cells at once, gives way to BFGS
_MOST_MAXIMA, _WITH_CURVATURE = 100, 24  # remembered
_STORED_MAXIMA = 5
_LISTED_STARTS = 20
_PARENTS = 3  # the maxima whose classes are redrawn
_EM_STEPS = 100
_RESTARTS = 4  # of a start with a narrow class
_RANDOM_PER_CLUSTERING = 16


@dataclass(eq=False)
class LocalMaximum:
    """A maximum of the search's objective.

    Attributes:
        inverse: BFGS's estimate of the inverse information there, if it has one.
        start_ids: The independent starts that led here. All starts from the original data's maxima
            share one id, and a redraw keeps its parent's.
        loglik: On a fine rule, once it has been refined; minus infinity if it then collapsed.
    """

    value: float
    point: np.ndarray
    inverse: np.ndarray | None
    start_ids: set[int]
    loglik: float | None = None
    narrow: bool = False  # whether it may yet prove to be a stall on the way to a spike
    near_zero: int = 0  # of its probabilities, in a plain mixture


class Multistart:
    """`maxima` holds the distinct maxima so far, the highest first."""

    def __init__(
        self, objective: PenalisedLoglik, double: CasewiseLikelihood, rng: np.random.Generator
    ) -> None:
        self.objective, self.rng = objective, rng
        self._precise = replace(objective, likelihood=double)
        self._single, self._double = _maximisers(objective, self._precise)
        self.maxima: list[LocalMaximum] = []
        self._start_ids = itertools.count()
        # Single precision leaves noise that grows with the sample.
        self._tolerance = max(5e-3, 1e-6 * objective.likelihood.cells.weights.sum())
        self._at_once = max(8, _CURVATURE_ENTRIES // max(objective.space.size, 1) ** 2)

    def new_start_ids(self, n: int) -> list[int]:
        return [next(self._start_ids) for _ in range(n)]

    def run(self, plan: StagePlan, given: np.ndarray, start_ids: list[int]) -> None:
        """Search from the given starts and from random ones."""
        for _ in range(plan.rounds):
            count = min(-(-plan.random // _RANDOM_PER_CLUSTERING), self._at_once)
            clustered = cluster_starts(self._single, count, self.rng)
            self._explore(
                plan, np.r_[given, clustered], start_ids + self.new_start_ids(len(clustered))
            )
            given, start_ids = given[:0], []
            if self.standing().agreeing >= plan.enough:
                break

    def most_promising(self, points: np.ndarray, count: int) -> np.ndarray:
        """Those of another sample's maxima that are the highest here after a few steps."""
        if len(points) <= count:
            return points
        early = self._single.maximise(points, None, Limits(self._tolerance, _WARM_STEPS))
        return early.points[np.argsort(-early.values, kind="stable")[:count]]

    def standing(self) -> Standing:
        agreeing = len(self.maxima[0].start_ids) if self.maxima else 0
        return Standing([maximum.value for maximum in self.maxima], agreeing)

    def run_em(self, start: np.ndarray, start_id: int) -> None:
        """Begin by EM, as Mplus does. BFGS can step across a maximum that lies near a spike."""
        objective, point, last = self._precise, start[None], -np.inf
        for _ in range(_EM_STEPS):
            here = objective(point)
            if here.collapsed[0] or not here.value[0] > last + self._tolerance:
                break
            posterior = objective.likelihood.posterior(
                objective.space.slots(point[0]), objective.rule
            )
            found = bfgs(
                replace(objective, responsibilities=posterior), point, tolerance=1e-3, steps=10
            )
            point, last = found.points, here.value[0]
        self._advance(self._begun(point, [start_id]), _MOST_STEPS)

    def start_logliks(self, best: LocalMaximum) -> tuple[float, ...]:
        """The best loglikelihood of each independent start, the highest first.

        That of a maximum that was not refined is worked out from its distance to the best one.
        """
        if best.loglik is None:
            return ()
        reached: dict[int, float] = {}
        for maximum in self.maxima:
            loglik = maximum.loglik
            if loglik is None:
                loglik = best.loglik - abs(best.value - maximum.value)
            for start_id in maximum.start_ids:
                reached[start_id] = max(reached.get(start_id, -np.inf), min(loglik, best.loglik))
        logliks = sorted(filter(np.isfinite, reached.values()), reverse=True)
        agreeing = sum(best.loglik - each <= SAME_MAXIMUM for each in logliks)
        return tuple(logliks[: max(agreeing, _LISTED_STARTS)])

    def are_narrow(self, points: np.ndarray) -> np.ndarray:
        return self._precise(points).width < NARROW

    def state(self, best: LocalMaximum) -> dict[str, np.ndarray]:
        """The leading maxima, to store with a fit: for resamples' starts, and the next stage."""
        others = [each for each in self.maxima if each is not best and each.loglik != -np.inf]
        maxima, n_starts = [best, *others][:_STORED_MAXIMA], []
        seen: set[int] = set()
        for maximum in maxima:
            n_starts.append(len(maximum.start_ids - seen))
            seen |= maximum.start_ids
        return {
            "theta": self.objective.space.theta(np.array([each.point for each in maxima]))[0],
            "values": np.array([each.value for each in maxima]),
            "logliks": np.array([each.loglik for each in maxima], float),
            "n_starts": np.array(n_starts),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Take up the maxima of the stage before."""
        if "theta" not in state:
            return
        points = self.objective.space.points(state["theta"])
        for k, narrow in enumerate(self.are_narrow(points).tolist()):
            if ids := set(self.new_start_ids(state["n_starts"][k])):
                loglik = None if np.isnan(state["logliks"][k]) else float(state["logliks"][k])
                found = LocalMaximum(state["values"][k], points[k], None, ids, loglik, narrow)
                self.maxima.append(found)
        self.maxima.sort(key=lambda maximum: -maximum.value)

    def _explore(self, plan: StagePlan, given: np.ndarray, start_ids: list[int]) -> None:
        """One round, with as many random starts at a time as suit the memory."""
        for first in range(0, plan.random or 1, self._at_once):
            n = min(self._at_once, plan.random - first)
            wanted = len(given) + -(-plan.continued * n // max(plan.random, 1))
            redraws = plan.redraws if first + n == plan.random else 0
            self._continue(self._ranked(given, start_ids, n), wanted, redraws, plan.trial)
            given, start_ids = given[:0], []

    def _ranked(self, given: np.ndarray, start_ids: list[int], n: int) -> OpenRuns:
        """After their first steps: the given starts, then n random ones by their promise."""
        points = np.r_[given, random_starts(self.objective.space, n, self.rng)]
        start_ids = start_ids + self.new_start_ids(n)
        if not len(points):
            return self._begun(points, start_ids)
        inverses = self._known_curvature(len(points))
        early = self._single.maximise(points, inverses, Limits(self._tolerance, _FIRST_STEPS))
        early.values[: len(given)] = np.inf
        is_redraw = np.zeros(len(points), bool)
        runs = OpenRuns(early.points, early.inverses, np.array(start_ids), is_redraw)
        return runs[np.argsort(-early.values, kind="stable")]

    def _continue(self, waiting: OpenRuns, wanted: int, redraws: int, trial: int) -> None:
        """Take the first `wanted` runs to their ends, and add redraws while they are under way.

        The most promising are often bound for a spike, so each that collapses is replaced.
        """
        going, waiting, n_new, made = waiting[:wanted], waiting[wanted:], wanted, 0
        while True:
            may_join = made < redraws or (len(waiting) and self.objective.expects_spikes)
            going, collapsed = self._advance(going, _TURN if n_new and may_join else _MOST_STEPS)
            new, waiting, standing = waiting[:collapsed], waiting[collapsed:], self.standing()
            due = (min(trial, redraws) if standing.unrivalled else redraws) - made
            # Without a rival so far, the runs under way may yet make redraws needless.
            if due > 0 and self.maxima and (standing.has_rival or not len(going) + len(new)):
                size = min(due, _REDRAWS_AT_ONCE, self._at_once)
                new, made = new + self._redraws(size), made + size
            if not len(going := going + new):
                return
            n_new = len(new)

    def _begun(self, points: np.ndarray, start_ids: list[int], is_redraw: bool = False) -> OpenRuns:
        size = 0 if isinstance(self._single, PlainEm) else self.objective.space.size
        inverses = np.full((len(points), size, size), np.nan)
        return OpenRuns(points, inverses, np.array(start_ids, int), np.full(len(points), is_redraw))

    def _known_curvature(self, count: int) -> np.ndarray | None:
        """With known classes and continuous outcomes, the metric is about the true information."""
        structure, cells = self.objective.likelihood.structure, self.objective.likelihood.cells
        if structure.has_latent_classes or structure.table.discrete or not structure.table.varies:
            return None
        sizes = np.bincount(cells.group, cells.weights, structure.n_classes)
        return np.repeat(self.objective.inverse_information(sizes[None]), count, axis=0)

    def _redraws(self, n: int) -> OpenRuns:
        """Of the best maximum, and above all of those whose starts have yet to reach it."""
        best = self.maxima[0]
        others = [maximum for maximum in self.maxima if maximum.start_ids - best.start_ids]
        leaders = [*others[:1], best, *others[1 : _PARENTS - 1]]
        shares = 0.5 ** np.arange(len(leaders))
        ends = shares.cumsum() / shares.sum() * n
        parents = [leaders[i] for i in np.searchsorted(ends, np.arange(n) + 0.5)]
        choices = [sorted(each.start_ids - best.start_ids or each.start_ids) for each in parents]
        start_ids = [each[i % len(each)] for i, each in enumerate(choices)]
        points = np.array([maximum.point for maximum in parents])
        return self._begun(redrawn(self.objective.space, points, self.rng), start_ids, True)

    def _advance(self, runs: OpenRuns, steps: int) -> tuple[OpenRuns, int]:
        """Returns those that go on, and how many collapsed that were no redraws."""
        if not len(runs):
            return runs, 0
        best_value = next((maximum.value for maximum in self.maxima if not maximum.narrow), -np.inf)
        limits = Limits(self._tolerance, _MOST_STEPS, _MARGIN, best_value)
        found = self._single.maximise(runs.points, runs.inverses, limits._replace(steps=steps))
        going = found.unfinished & (steps < _MOST_STEPS)
        # Near a spike, single precision and BFGS's curvature both stall as if at a maximum.
        narrow = found.needs_double | (found.width < NARROW) & ~found.abandoned & ~going
        rows = np.flatnonzero(narrow)
        for _ in range(_RESTARTS):
            if len(rows := rows[np.isfinite(found.values[rows])]):
                before = found.values[rows]
                found[rows] = self._double.maximise(found.points[rows], None, limits)
                rows = rows[(found.values[rows] > before + SAME_MAXIMUM) & ~found.abandoned[rows]]
        found.values[rows] = -np.inf  # they rise without end
        collapsed = (np.isinf(found.values) | narrow) & ~found.abandoned
        # A start may have been given up for lagging behind one that then collapsed.
        going |= found.abandoned & (collapsed.any() and not self.objective.expects_spikes)
        self._remember(found[~going], runs.start_ids[~going].tolist())
        moved = replace(runs, points=found.points, inverses=found.inverses)
        return moved[going], int(np.sum(collapsed & ~runs.is_redraw))

    def _remember(self, found: Runs, start_ids: list[int]) -> None:
        """Of starts that tie, the earlier one stays: it has the signs that the user expects.

        But one with fewer probabilities near 0 takes its place. Where a model is not identified,
        its maxima form a ridge, and at the ridge's end a logit is fixed, which hides the fault.
        """
        space, near_zero = self.objective.space, np.zeros(len(found.points), int)
        if space.plain and space.plain.structure.table.discrete and len(near_zero):
            near_zero = space.plain.near_zero(space.theta(found.points)[0])
        for row in np.flatnonzero(np.isfinite(found.values)):
            value = float(found.values[row])
            inverse = found.inverses[row].copy() if found.inverses.size else None
            new = LocalMaximum(value, found.points[row], inverse, {start_ids[row]})
            new.narrow, new.near_zero = bool(found.width[row] < NARROW), near_zero[row]
            old = min(self.maxima, key=lambda maximum: abs(maximum.value - value), default=None)
            if old is None or abs(old.value - value) > SAME_MAXIMUM / 2:
                self.maxima.append(new)
                continue
            old.start_ids |= new.start_ids
            inside = new.near_zero < old.near_zero and value > old.value - self._tolerance
            if old.loglik is None and (inside or value > old.value + 2 * self._tolerance):
                old.value, old.near_zero = max(value, old.value), new.near_zero
                old.point, old.inverse = new.point, new.inverse
        self.maxima = sorted(self.maxima, key=lambda maximum: -maximum.value)[:_MOST_MAXIMA]
        for maximum in self.maxima[_WITH_CURVATURE:]:
            maximum.inverse = None


def _maximisers(single: PenalisedLoglik, double: PenalisedLoglik) -> tuple[Maximiser, Maximiser]:
    """In single and in double precision."""
    plain, cells = double.space.plain, double.likelihood.cells
    if plain is None or plain.n_statistics * len(cells) > _STATISTICS_ENTRIES:
        return single, double
    if not all(factor.serves(cells) for factor in plain.factors):
        return single, double
    em = PlainEm(plain, double)
    return em.fastest(), em
