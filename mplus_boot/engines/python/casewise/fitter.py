"""Fits a mixture or a categorical model to one sample after another.

All starts of a sample share one array, but samples never do, so no result depends on its batch.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells, collapse
from mplus_boot.engines.python.casewise.likelihood.graph import require_supported
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.multistart import LocalMaximum, Multistart
from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik, own_parameters
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.casewise.search.schedule import (
    SAME_MAXIMUM,
    SAME_MAXIMUM_INTEGRATED,
    Schedule,
    StagePlan,
)
from mplus_boot.engines.python.casewise.search.starts import from_nested, jittered, unperturbed
from mplus_boot.engines.python.casewise.solution import labels
from mplus_boot.engines.python.casewise.solution.assessment import Assessor
from mplus_boot.engines.python.casewise.solution.refine import Refiner, Solution
from mplus_boot.engines.python.casewise.spikes import ratios_in_resample
from mplus_boot.engines.python.optimize.bfgs import NARROW
from mplus_boot.engines.python.problem import Job, Problem
from mplus_boot.results import Fault, FitResult

_STORED_MAXIMA = 5  # in a fit's state, for warm starts and for the next stage
_LISTED_STARTS = 20
_ATTEMPTS = 3  # to conclude, when the curvature shows that there is further to go


class CasewiseFitter:
    """See `Fitter`."""

    def __init__(self, problem: Problem, effort: int) -> None:
        self.problem = problem
        self.structure = Structure(problem)
        require_supported(problem, self.structure.graph)
        # A seed names one start of Mplus's own, found by a search that STARTS = 0 then skips.
        seeded = problem.analysis.seeded
        starts = (
            None if seeded and not any(problem.analysis.starts or ()) else problem.analysis.starts
        )
        narrow = bool(self.structure.continuous and own_parameters(problem.table).any())
        self.schedule = Schedule(self.structure.has_latent_classes, starts, effort, narrow)
        self.top_stage = self.schedule.top_stage

    @cached_property
    def pooled(self) -> PooledFit:
        return PooledFit(self.problem, self.structure)

    def search(self, stage: int) -> str:
        first, others = (
            self.schedule.plan(stage, original).describe() for original in (True, False)
        )
        return f"original data: {first}. Samples: {others}."

    def block_size(self, stage: int) -> int:
        """Samples gain nothing from company here, so blocks only spread the cost of a task."""
        if stage or self.structure.graph.n_dimensions:
            return 1
        return 4 if self.structure.has_latent_classes else 16

    def wants_more(self, fit: FitResult, gap: float) -> bool:
        return self.schedule.wants_more(fit, gap)

    def fit(
        self, jobs: Sequence[Job], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        for job in jobs:
            yield _Fit(self, job, original).run(stage)


class _Fit:
    """One sample at one stage."""

    def __init__(self, fitter: CasewiseFitter, job: Job, original: FitResult | None) -> None:
        self.fitter, self.job, self.original = fitter, job, original
        self.pooled, self.structure = fitter.pooled, fitter.structure
        self.space = self.pooled.space
        cells, self.cell = collapse(self.structure, job.cases)
        if job.has_repeats and original and "theta" in original.state:
            cells = self._with_ratios(cells, original)
        self.single = CasewiseLikelihood(self.structure, cells, np.float32)
        self.double = CasewiseLikelihood(self.structure, cells, np.float64)
        rough = PenalisedLoglik(self.space, self.single, self.pooled.rule)
        self.search = Multistart(rough, self.double, job.rng())

    def run(self, stage: int) -> FitResult:
        search, previous = self.search, self.job.previous
        plan = self.fitter.schedule.plan(stage, self.original is None)
        if previous is None:
            starts, start_ids = self._given_starts()
            search.run(plan, starts, start_ids)
            if (
                self.structure.has_latent_classes
                and self.structure.continuous
                and not search.maxima
            ):
                search.run_em(starts[0], start_ids[0])
        else:
            search.maxima = self._recall(previous.state)
            search.run(plan, *self._nested_starts(plan))
        refiner = Refiner(self.space, self.single, self.double)
        while best := refiner.best(search.maxima, plan.refined):
            standing = best.loglik, self._replicated(best)
            unchanged = previous and (previous.loglik, previous.replicated) == standing
            if result := previous if unchanged else self._conclude(refiner, best):
                logliks = self._start_logliks(best)
                return replace(result, start_logliks=logliks, state=self._state(best))
        reason = "every start failed, or collapsed a class onto a few cases"
        return FitResult(n_parameters=self.space.size).with_faults({Fault.NO_CONVERGENCE: reason})

    def _with_ratios(self, cells: Cells, original: FitResult) -> Cells:
        """A resample may keep a small, narrow class that the original data have too."""
        own = self.space.own_parameters
        if not (own.any() and self.structure.has_latent_classes):
            return cells
        slots = self.pooled.mapping.slots(original.state["theta"][0])
        likelihood = CasewiseLikelihood(self.structure, cells, np.float64)
        posterior = likelihood.posterior(slots, self.pooled.rule)
        widths = likelihood(slots[None], self.pooled.rule).narrowest[0]
        ratios = ratios_in_resample(posterior, np.array(original.class_sizes), widths, own)
        return replace(cells, least_ratios=ratios)

    def _conclude(self, refiner: Refiner, best: LocalMaximum) -> FitResult | None:
        """None if the maximum turns out to collapse."""
        problem, cases = self.fitter.problem, self.job.cases
        assessor = Assessor(problem, self.pooled, self.double, cases, self.cell)
        for attempt in range(1, _ATTEMPTS + 1):
            if (solution := refiner.solution(best, again=attempt > 1)) is None:
                return None
            solution = self._in_order(solution)
            best.point = self.space.points(solution.theta[None])[0]
            result, onward = assessor.assess(solution, self._replicated(best))
            if attempt == _ATTEMPTS or not refiner.move_on(best, solution.rule, onward):
                break
        stalled = {Fault.NO_CONVERGENCE, Fault.FLAT_LIKELIHOOD} & set(result.faults)
        if stalled and self._are_narrow(best.point[None])[0]:  # on its way to a spike
            best.loglik = -np.inf
            return None
        if self.fitter.schedule.unchecked:
            note = "STARTS = 0, so replication of the best loglikelihood is unchecked"
            return replace(result, notes=(*result.notes, note))
        return result

    def _are_narrow(self, points: np.ndarray) -> np.ndarray:
        return PenalisedLoglik(self.space, self.double, self.pooled.rule)(points).narrowest < NARROW

    def _given_starts(self) -> tuple[np.ndarray, list[int]]:
        """The original data's maxima, all in one line, and the unperturbed starts in another."""
        own, (warm_line, own_line) = unperturbed(self.pooled), self.search.new_start_ids(2)
        if self.fitter.schedule.unchecked:
            return own[:1], [own_line]
        if not self.original or "theta" not in self.original.state:
            return own, [own_line] * len(own)
        warm = jittered(self.space.points(self.original.state["theta"]), self.search.rng)
        return np.r_[warm, own], [warm_line] * len(warm) + [own_line] * len(own)

    def _nested_starts(self, plan: StagePlan) -> tuple[np.ndarray, list[int]]:
        """From each nested model's solution, in a line of its own."""
        points, start_ids = [np.empty((0, self.space.size))], []
        for problem, fit in self.job.nested:
            if "theta" in fit.state:
                theta = fit.state["theta"][0]
                points.append(from_nested(self.pooled, problem, theta, plan, self.search.rng))
                start_ids += self.search.new_start_ids(1) * len(points[-1])
        return np.concatenate(points), start_ids

    def _start_logliks(self, best: LocalMaximum) -> tuple[float, ...]:
        """Each independent line's best. Unfinished maxima are measured from the best one."""
        if not self.structure.has_latent_classes or best.loglik is None:
            return ()
        reached: dict[int, float] = {}
        for maximum in self.search.maxima:
            loglik = maximum.loglik
            if loglik is None:
                loglik = best.loglik - abs(best.value - maximum.value)
            for start_id in maximum.start_ids:
                reached[start_id] = max(reached.get(start_id, -np.inf), min(loglik, best.loglik))
        return tuple(sorted(filter(np.isfinite, reached.values()), reverse=True)[:_LISTED_STARTS])

    def _replicated(self, best: LocalMaximum) -> bool | None:
        if not self.structure.has_latent_classes or self.fitter.schedule.unchecked:
            return None
        tolerance = SAME_MAXIMUM_INTEGRATED if self.structure.graph.n_dimensions else SAME_MAXIMUM
        logliks = self._start_logliks(best)
        return len(logliks) > 1 and logliks[0] - logliks[1] <= tolerance

    def _in_order(self, solution: Solution) -> Solution:
        """The original data's classes go by size, and a sample's follow the original's."""
        structure, double, mapping = self.structure, self.double, self.pooled.mapping
        if not structure.has_latent_classes or self.fitter.schedule.unchecked:
            return solution
        counts = (
            double.posterior(mapping.slots(solution.theta), solution.rule) * double.cells.weights
        )
        if self.original and "theta" in self.original.state:
            first = mapping.slots(self.original.state["theta"][0])
            order = labels.like(structure, counts, self.single.posterior(first, self.pooled.rule))
        else:
            order = labels.by_size(structure, counts)
        theta, source = labels.reorder(structure, double.cells, solution.theta, order)
        return replace(solution, theta=theta, rule=solution.rule.for_classes(source))

    def _state(self, best: LocalMaximum) -> dict[str, np.ndarray]:
        others = [p for p in self.search.maxima if p is not best and p.loglik != -np.inf]
        maxima, start_ids = [best, *others][:_STORED_MAXIMA], []
        seen: set[int] = set()
        for maximum in maxima:
            start_ids.append(len(maximum.start_ids - seen))
            seen |= maximum.start_ids
        return {
            "theta": self.space.theta(np.array([maximum.point for maximum in maxima]))[0],
            "heights": np.array([maximum.value for maximum in maxima]),
            "logliks": np.array([maximum.loglik for maximum in maxima], float),
            "lines": np.array(start_ids),
        }

    def _recall(self, state: Mapping[str, np.ndarray]) -> list[LocalMaximum]:
        if "theta" not in state:
            return []
        columns = (
            points := self.space.points(state["theta"]),
            state["heights"],
            state["logliks"],
            state["lines"],
            self._are_narrow(points),
        )
        maxima = [
            LocalMaximum(
                value,
                point,
                None,
                set(self.search.new_start_ids(n)),
                None if np.isnan(ll) else float(ll),
                bool(narrow),
            )
            for point, value, ll, n, narrow in zip(*columns, strict=True)
            if n
        ]
        return sorted(maxima, key=lambda maximum: -maximum.value)
