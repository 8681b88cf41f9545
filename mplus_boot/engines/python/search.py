"""Newton's method from several starts: which each sample gets, and which maxima it keeps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from mplus_boot.engines.python.bordered import unpacked
from mplus_boot.engines.python.objective import PenalisedObjective
from mplus_boot.engines.python.optimize.newton import (
    Expansion,
    KnownMaximum,
    NewtonRun,
    StoppingRule,
    maximise,
)
from mplus_boot.engines.python.problem import Job
from mplus_boot.engines.python.verdict import NOT_CONVERGED, Solution, first_dependent
from mplus_boot.results import FitResult

SAME_MAXIMUM = 1e-4  # in loglikelihood
TIE = 1e-6
FAR_BELOW = 10.0
MOST_STRAYED = 0.25  # of the runs
SAME_POINT = 1e-3  # a squared distance, in about the units of standard errors
ROUGH_ITERATIONS = 60
WARM_STARTS = 3  # at most
# Random starts, each time besides the default start and the user's values.
FIRST_STARTS = 8
THOROUGH_STARTS = 40
FURTHER_STARTS = 3

BRIEF = StoppingRule(iterations=50, improper_iterations=50, lowest_share=-50)
LONG = StoppingRule(iterations=950, improper_iterations=100, lowest_share=-50)  # after `BRIEF`
USUAL = StoppingRule(iterations=300, improper_iterations=60, lowest_share=-10)
# Further starts look for an admissible maximum, and a run that ends at one is seldom far outside.
SHORT = StoppingRule(iterations=100, improper_iterations=25, lowest_share=-1.5)


class Endpoint(NamedTuple):
    """Where a run ended."""

    proper: bool  # at a strict maximum that is identified and admissible
    converged: bool
    loglik: float
    theta: np.ndarray
    why_inadmissible: str | None
    lowest_share: float

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.proper, self.converged, self.loglik


class NewtonSearch:
    """The search for the maxima of one model in a batch of samples."""

    def __init__(
        self,
        objective: PenalisedObjective[Any],
        data: Any,
        jobs: Sequence[Job],
        effort: int,
    ) -> None:
        self._objective, self._data, self._effort = objective, data, effort
        self._rough = objective.rough(data)
        self._searched = objective.searched(data)
        self._at_once = self._searched.runs_at_once(data)
        self._rng = cache(lambda sample: jobs[sample].rng())
        self._ends: list[list[Endpoint]] = [[] for _ in jobs]

    def __len__(self) -> int:
        return len(self._ends)

    def aligned(self, solution: Solution) -> Solution:
        """With the signs of the starting values, and with NEW parameters fixed if on a bound."""
        theta = self._objective.oriented(solution.theta)
        fixed, notes = ({}, ()) if solution.failure else self._objective.on_bounds(theta)
        notes = (*solution.notes, *notes)
        if not fixed:
            return replace(solution, theta=theta, notes=notes)
        exact = theta.copy()
        exact[list(fixed)] = list(fixed.values())
        theta = self._objective.beside_zero(theta, [at for at in fixed if not fixed[at]])
        reason = self._objective.why_inadmissible(exact)
        return replace(solution, theta=theta, why_inadmissible=reason, fixed=fixed, notes=notes)

    def from_scratch(self) -> None:
        """A few starts, and many unless those all reach one proper maximum."""
        every = range(len(self._ends))
        self._add_starts(every, FIRST_STARTS, BRIEF)
        self._continue_slow_runs()
        self._add_starts((k for k in every if not self._unanimous(k)), THOROUGH_STARTS, USUAL)
        self._try_zeros()
        self._leave_limits()

    def from_original(self, state: Mapping[str, np.ndarray]) -> None:
        """Start from the original data's maxima. Add starts where they fail, or if it had many."""
        every, maxima = range(len(self._ends)), state.get("maxima", np.empty(0))
        if len(maxima):
            self._maximise(np.tile(maxima, (len(every), 1)), np.repeat(every, len(maxima)), USUAL)
        else:
            self._add_starts(every, 0, USUAL)
        trusted = self._effort == 1 and state.get("unanimous", np.zeros(1)).all()
        unsettled = (k for k in every if not (trusted and self.best(k).proper))
        self._add_starts(unsettled, FURTHER_STARTS, SHORT)
        self._try_zeros()
        self._leave_limits()

    def best(self, sample: int) -> Endpoint:
        """The best proper maximum, or else the best improper one, as first reached."""
        ends = self._ends[sample]
        proper, converged, loglik = max(end.rank for end in ends)
        return next(end for end in ends if end.rank >= (proper, converged, loglik - TIE))

    def solution(self, sample: int) -> Solution:
        end = self.best(sample)
        return Solution(
            theta=end.theta,
            loglik=end.loglik,
            failure={} if end.converged else NOT_CONVERGED,
            why_inadmissible=end.why_inadmissible,
        )

    def highest(self, sample: int) -> float:
        """The highest value that any run converged to, proper or not."""
        return max((end.loglik for end in self._ends[sample] if end.converged), default=-np.inf)

    def state(self, sample: int) -> dict[str, np.ndarray]:
        """For `from_original`: the distinct proper maxima, or else the best improper one."""
        best = self.best(sample)
        kept = [best] if best.converged else []
        for end in sorted(self._ends[sample], key=lambda end: end.rank, reverse=True):
            if end.proper and kept[-1].loglik - end.loglik > SAME_MAXIMUM:
                kept.append(end)
        return {
            "maxima": np.array([end.theta for end in kept[:WARM_STARTS]]),
            "unanimous": np.array([float(self._unanimous(sample))]),
        }

    def _continue_slow_runs(self) -> None:
        """Except those far below a proper maximum, which crawl along a ridge without an end."""
        starts = []
        for sample, ends in enumerate(self._ends):
            best = self.best(sample)
            least = best.loglik - FAR_BELOW if best.proper else -np.inf
            slow = [not end.converged and end.loglik > least for end in ends]
            starts += [(sample, end.theta) for end in compress(ends, slow)]
            ends[:] = [end for end, goes_on in zip(ends, slow, strict=True) if not goes_on]
        self._restart(starts, LONG)

    def _try_zeros(self) -> None:
        """Without a proper maximum, restart the highest run with each squared parameter at 0.

        On its way there a run can crawl along a curved valley, as in a Cholesky factor.
        """
        starts, sets = [], self._objective.squared.sets
        for sample, ends in enumerate(self._ends if sets else ()):
            highest = max(ends, key=lambda end: end.loglik)
            if not (highest.converged or self.best(sample).proper):
                points = (self._objective.beside_zero(highest.theta, each.places) for each in sets)
                starts += [(sample, point) for point in points]
        self._restart(starts, SHORT)

    def _leave_limits(self) -> None:
        """Restart from inside: at a limit the gradient vanishes, whichever way the maximum lies."""
        if self._objective.mapping.table.constraints.unknowns:
            limits = (self._objective.limits(self.best(k).theta) for k in range(len(self)))
            self._restart([(k, each.inside) for k, own in enumerate(limits) for each in own], USUAL)

    def _restart(self, starts: Sequence[tuple[int, np.ndarray]], rule: StoppingRule) -> None:
        """Each start is a sample with a point."""
        if starts:
            samples, points = zip(*starts, strict=True)
            self._maximise(np.array(points), np.array(samples), rule)

    def _unanimous(self, sample: int) -> bool:
        """Whether every run ended at the same proper maximum, but for a few that strayed.

        Those have not converged, lie far below it and have no negative residual variance. With
        many groups they are common, and are no sign of another maximum.
        """
        best, ends = self.best(sample), self._ends[sample]
        others = [end for end in ends if not abs(end.loglik - best.loglik) < SAME_MAXIMUM]
        strayed = (
            not end.converged and end.loglik < best.loglik - FAR_BELOW and end.lowest_share > 0
            for end in others
        )
        return best.proper and all(strayed) and len(others) <= MOST_STRAYED * len(ends)

    def _add_starts(self, samples: Iterable[int], count: int, rule: StoppingRule) -> None:
        if rngs := {sample: self._rng(sample) for sample in samples}:
            data, objective = self._rough or self._data, self._objective
            with_intercepts = self._searched.has_intercepts
            slots, owners = objective.starts.draw(data, rngs, count * self._effort, with_intercepts)
            self._maximise(objective.mapping.start_of_search(slots), owners, rule)

    def _maximise(self, theta: np.ndarray, samples: np.ndarray, rule: StoppingRule) -> None:
        """Run from each row of `theta` in its sample, and record where the runs end."""
        starts = self._searched.points(theta)
        approaches, followed = self._approach(starts, samples, rule)
        if approaches:
            starts = np.array([run.theta for run in approaches.values()])
            samples = samples[[*approaches]]
        objective, damping = self._objective, self._searched.damping
        # Further starts look for new maxima. Under a rising penalty, those cannot be told early.
        only_new = rule is SHORT and len(objective.penalty_weights) == 1
        latest: dict[int, NewtonRun] = {}
        for weight in objective.penalty_weights:
            points = objective.resumed(starts, [*latest.values()]) if latest else enumerate(starts)
            own = {
                k: NewtonRun(start, damping, rule, self._known(samples[k]) if only_new else ())
                for k, start in dict(points).items()
            }
            for k, approach in enumerate(() if latest else approaches.values()):
                own[k].go_on_from(approach)
            self._run([*own.values()], self._data, samples[[*own]], weight)
            latest |= own
        ends = self._endpoints([*latest.values()], samples)
        for k in followed:
            self._ends[samples[k]].append(ends[k])

    def _known(self, sample: int) -> list[KnownMaximum]:
        """The maxima whose verdict another run would not change."""
        ends = (end for end in self._ends[sample] if end.proper or end.why_inadmissible)
        return [KnownMaximum(end.loglik, end.lowest_share) for end in ends]

    def _endpoints(self, runs: Sequence[NewtonRun], samples: np.ndarray) -> list[Endpoint]:
        objective, searched = self._objective, self._searched
        points = np.array([run.theta for run in runs])
        theta = searched.theta(points, self._data, samples)
        converged = [run.converged and objective.feasible(theta[k]) for k, run in enumerate(runs)]
        reasons = {k: objective.why_inadmissible(theta[k]) for k, ok in enumerate(converged) if ok}
        admissible = [k for k, reason in reasons.items() if reason is None and runs[k].at_maximum]
        # The expected information is singular where a run has only stalled, as when a factor's
        # loadings vanish while its mean grows.
        proper = np.zeros(len(runs), bool)
        for first in range(0, len(admissible), self._at_once):
            some = np.array(admissible[first : first + self._at_once])
            weight, observed = objective.penalty_weights[0], np.zeros(len(some), bool)
            at = searched.expand(points[some], self._data, samples[some], observed, weight)
            proper[some] = [first_dependent(unpacked(each)) is None for each in at.information]
        if proper.any():
            # At a strict maximum the last Newton step, though never evaluated, doubles the digits.
            trials = np.array([run.trial for run in compress(runs, proper)])
            theta[proper] = searched.theta(trials, self._data, samples[proper])
        return [
            Endpoint(
                bool(proper[k]),
                converged[k],
                run.loglik,
                theta[k],
                reasons.get(k),
                run.lowest_share,
            )
            for k, run in enumerate(runs)
        ]

    def _approach(
        self, starts: np.ndarray, samples: np.ndarray, rule: StoppingRule
    ) -> tuple[dict[int, NewtonRun], list[int]]:
        """Run with the rough information, if there is one. Runs that meet then go on as one.

        Returns those that go on, by their start, and for each start which of these it follows.
        """
        if self._rough is None:
            return {}, list(range(len(starts)))
        damping = self._searched.damping
        rule = rule._replace(iterations=min(rule.iterations, ROUGH_ITERATIONS))
        runs = [NewtonRun(start, damping, rule) for start in starts]
        self._run(runs, self._rough, samples, self._objective.penalty_weights[0])

        def meet(one: int, other: int) -> bool:
            a, b = runs[one], runs[other]
            alike = samples[one] == samples[other] and a.converged and b.converged
            alike = alike and abs(a.loglik - b.loglik) < TIE
            return alike and damping.weights @ (a.theta - b.theta) ** 2 < SAME_POINT

        leaders: list[int] = []
        followed = []
        for k in range(len(runs)):
            followed.append(
                next((i for i, each in enumerate(leaders) if meet(each, k)), len(leaders))
            )
            if followed[-1] == len(leaders):
                leaders.append(k)
        return {k: runs[k] for k in leaders}, followed

    def _run(self, runs: list[NewtonRun], data: Any, samples: np.ndarray, weight: float) -> None:
        def expand(points: np.ndarray, active: np.ndarray, observed: np.ndarray) -> Expansion:
            return self._searched.expand(points, data, samples[active], observed, weight)

        maximise(expand, runs, self._at_once, self._searched.correction)


class NewtonEstimation:
    """The steps of an `Estimation` that every fit by Newton's method has."""

    def __init__(self, search: NewtonSearch, original: FitResult | None) -> None:
        self.results: list[FitResult] = []
        self._search, self._original = search, original

    def starts(self) -> Mapping[str, np.ndarray] | None:
        return None if self._original is None else self._original.state

    def search(self, starts: Mapping[str, np.ndarray] | None) -> None:
        if starts is None:
            self._search.from_scratch()
        else:
            self._search.from_original(starts)

    def refine(self) -> list[Solution]:
        """Newton's method has already converged to full precision."""
        return [self._search.solution(k) for k in range(len(self.results), len(self._search))]

    def align(self, solution: Solution) -> Solution:
        return self._search.aligned(solution)
