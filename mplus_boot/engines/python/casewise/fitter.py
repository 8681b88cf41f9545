"""Fits a mixture, or a model with discrete outcomes or varying matrices, to sample after sample.

All starts of a sample share one array, but samples never do, so no result depends on its batch.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.cells import Cells, collapse
from mplus_boot.engines.python.casewise.likelihood.graph import require_supported
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.multistart import LocalMaximum, Multistart
from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.casewise.search.schedule import (
    SAME_MAXIMUM,
    SAME_MAXIMUM_INTEGRATED,
    Schedule,
    Standing,
)
from mplus_boot.engines.python.casewise.search.starts import from_nested, jittered, unperturbed
from mplus_boot.engines.python.casewise.search.warm_starts import warm_starts
from mplus_boot.engines.python.casewise.solution import boundary, labels
from mplus_boot.engines.python.casewise.solution.empty_cells import without_errors
from mplus_boot.engines.python.casewise.solution.information import curvature_at
from mplus_boot.engines.python.casewise.solution.patterns import margins_of
from mplus_boot.engines.python.casewise.solution.refine import CasewiseSolution, Refiner
from mplus_boot.engines.python.casewise.solution.saturated import saturated_loglik
from mplus_boot.engines.python.casewise.spikes import (
    own_parameters,
    ratios_in_resample,
)
from mplus_boot.engines.python.casewise.training import bch_weights, under_training, with_training
from mplus_boot.engines.python.fit import fit
from mplus_boot.engines.python.problem import Job, Problem
from mplus_boot.engines.python.verdict import Curvature
from mplus_boot.model.varying import without_varying
from mplus_boot.results import Classification, Estimates, Fault, FitResult

_ATTEMPTS = 3  # at one maximum, while its curvature shows that there is further to go
_MODELLED_PREDICTOR = (
    "where a random slope's predictor has a variance in the model, Mplus may print a "
    "loglikelihood that is lower by 0.919 for each case"
)


class _Starts(NamedTuple):
    points: np.ndarray
    ids: list[int]  # as in `LocalMaximum.start_ids`


class CasewiseEstimation:
    """An `Estimation` of one sample. It searches in single precision, and goes on in double."""

    _best: LocalMaximum  # the one that `refine` chose last

    def __init__(
        self,
        pooled: PooledFit,
        schedule: Schedule,
        job: Job,
        stage: int,
        original: FitResult | None,
    ) -> None:
        self.results: list[FitResult] = []
        self._pooled, self._structure, self._space = pooled, pooled.structure, pooled.space
        self._job, self._plan = job, schedule.plan(stage, original is None)
        self._is_original = original is None
        self._schedule, self._starts_off = schedule, schedule.starts_off
        # Whether the best maximum must be replicated, and its classes put in order.
        self._searches_classes = pooled.structure.has_latent_classes and not schedule.starts_off
        self._original = original.state if original else {}
        self._before = job.previous.state if job.previous else {}
        # Only a resample is like the original data: simulated data may have fewer classes.
        if job.has_repeats and not stage and Standing.of(self._original).unrivalled:
            self._plan = replace(self._plan, trial=0)
        cells, self._cell = collapse(self._structure, job.cases)
        cells, self._cell = with_training(pooled.problem, job.cases, cells, self._cell)
        if job.has_repeats and original and "theta" in original.state:
            cells = self._with_ratios(cells, original)
        self._single = CasewiseLikelihood(self._structure, cells, np.float32)
        self._double = CasewiseLikelihood(self._structure, cells, np.float64)
        rough = PenalisedLoglik(self._space, self._single, pooled.rule)
        self._multistart = Multistart(rough, self._double, job.rng())
        self._refiner = Refiner(self._space, self._single, self._double)
        self._attempts = 0  # so far, at the maximum that is being examined
        self._onward = np.empty(0)  # points near it that may be higher

    def starts(self) -> _Starts:
        """At first, our own and the original data's maxima. Later, the nested models' maxima."""
        search = self._multistart
        if self._job.previous:
            search.restore(self._before)
            points, ids = [np.empty((0, self._space.size))], []
            for problem, nested in self._job.nested:
                if "theta" in nested.state:
                    theta = nested.state["theta"][0]
                    points.append(from_nested(self._pooled, problem, theta, self._plan, search.rng))
                    ids += search.new_start_ids(1) * len(points[-1])
            return _Starts(np.concatenate(points), ids)
        own, (warm_id, own_id) = unperturbed(self._pooled), search.new_start_ids(2)
        if self._starts_off:
            return _Starts(own[:1], [own_id])
        if "theta" not in self._original:
            return _Starts(own, [own_id] * len(own))
        warm = self._space.points(self._original.get("warm", self._original["theta"]))
        if self._searches_classes:
            warm = np.r_[warm[:1], search.most_promising(warm[1:], self._plan.continued)]
        warm = jittered(warm, search.rng)
        if self._structure.table.varies and not self._structure.has_latent_classes:
            return _Starts(warm[:1], [warm_id])  # a fit that fails from there gets stage 1
        return _Starts(np.r_[warm, own], [warm_id] * len(warm) + [own_id] * len(own))

    def search(self, starts: _Starts) -> None:
        search, plan, before = self._multistart, self._plan, Standing.of(self._before)
        short = self._schedule.short_plan(plan, self._is_original, before, bool(starts.ids))
        known = search.maxima[:1]
        search.run(short or plan, *starts)
        if short and search.maxima[:1] != known:  # the starts had agreed on a local maximum
            search.run(plan, starts.points[:0], [])
        may_collapse = self._structure.has_latent_classes and self._structure.table.has_densities
        if may_collapse and not (search.maxima or self._job.previous):
            search.run_em(starts.points[0], starts.ids[0])

    def refine(self) -> list[CasewiseSolution]:
        """If the best maximum collapses on a finer rule, the next best takes its place."""
        previous = self._job.previous
        while not self.results:
            if not self._attempts:
                if not (best := self._refiner.best(self._multistart.maxima, self._plan.refined)):
                    reason = "every start failed, or collapsed a class onto a few cases"
                    failed = FitResult(n_parameters=self._space.size)
                    self.results = [failed.with_faults({Fault.NO_CONVERGENCE: reason})]
                    break
                self._best = best
            now = self._best.loglik, self._replicated()
            if not self._attempts and previous and (previous.loglik, previous.replicated) == now:
                self._keep(previous)  # this stage found nothing new
            elif solution := self._refiner.solution(self._best, again=self._attempts > 0):
                return [solution]
            self._attempts = 0
        return []

    def align(self, solution: CasewiseSolution) -> CasewiseSolution:
        """It also fixes the parameters on a boundary, where they have no derivatives."""
        if self._searches_classes:
            solution = labels.ordered(solution, self._double, self._original_posterior())
        if self._pooled.reflections:
            solution = labels.oriented(solution, self._pooled)
        names, cells = self._structure.table.case_variables, self._double.cells
        data = dict(zip(names, cells.case_values.T, strict=True))
        original = self._original["theta"][0] if "theta" in self._original else None
        theta = self._pooled.squared.oriented(solution.theta, data, original)
        solution = replace(solution, theta=theta)
        self._best.point = self._space.points(solution.theta[None])[0]
        solution = boundary.fix_at_boundaries(solution, self._pooled, self._double)
        return replace(solution, replicated=self._replicated())

    def curvatures(self, solutions: Sequence[CasewiseSolution]) -> Iterator[Curvature | None]:
        (solution,), self._onward = solutions, np.empty(0)
        if solution.failure or (solution.why_inadmissible and self._structure.graph.n_dimensions):
            yield None
        else:
            cases = self._job.cases
            found = curvature_at(solution, self._pooled, self._double, cases, self._cell)
            curvature, self._onward = found
            yield curvature

    def conclude(
        self, solution: CasewiseSolution, curvature: Curvature | None, result: FitResult
    ) -> None:
        best, self._attempts = self._best, self._attempts + 1
        if self._attempts < _ATTEMPTS and self._refiner.move_on(best, solution.rule, self._onward):
            return  # `refine` goes on from the higher point
        self._attempts = 0
        stalled = {Fault.NO_CONVERGENCE, Fault.FLAT_LIKELIHOOD} & set(result.faults)
        if stalled and self._multistart.are_narrow(best.point[None])[0]:  # on its way to a spike
            best.loglik = -np.inf
            return  # `refine` takes the next best maximum
        notes = list(result.notes)
        if self._pooled.problem.analysis.information == "EXPECTED":
            notes.append("standard errors rest on the observed information")
        if {*self._structure.table.case_variables} & {*self._structure.continuous}:
            notes.append(_MODELLED_PREDICTOR)
        if self._starts_off:
            notes.append("STARTS = 0, so replication of the best loglikelihood is unchecked")
        entropy, sizes, posteriors = labels.classification(solution, self._double)
        saturated = saturated_loglik(self._double.cells, self._structure.table.discrete)
        result = replace(result, entropy=entropy, class_sizes=sizes, loglik_h1=saturated)
        if solution.unbounded is not None:
            at = self._pooled.mapping, solution.theta, solution.unbounded
            result = replace(result, estimates=without_errors(result.estimates, *at))
        if len(self._structure.table.class_variables) > 1:
            margins, transitions = margins_of(sizes, self._structure.table.blocks[-1].classes)
            result = replace(result, class_margins=margins)
            if self._structure.table.chain:
                estimates = _each_once(result.estimates)
                result = replace(result, transitions=transitions, estimates=estimates)
        result = replace(result, estimates=without_varying(result.estimates, self._structure.table))
        classes = () if self._job.is_simulated else self._classified(posteriors)
        result = replace(result, classifications=classes, notes=tuple(notes))
        self._keep(under_training(result, solution, self._double.cells))

    def _classified(self, posteriors: Mapping[str, np.ndarray]) -> tuple[Classification, ...]:
        cases, n_records = self._job.cases, len(self._pooled.problem.model.data)
        sample = cases.records, cases.weights, n_records, self._is_original
        return tuple(
            Classification.of(variable, posterior.T[self._cell], *sample)
            for variable, posterior in posteriors.items()
        )

    def _keep(self, result: FitResult) -> None:
        logliks, state = self._start_logliks(), self._multistart.state(self._best)
        if self._is_original and self._searches_classes and not self._job.is_simulated:
            state["warm"] = warm_starts(self._multistart, self._best, self._before.get("warm"))
        self.results = [replace(result, start_logliks=logliks, state=state)]

    def _start_logliks(self) -> tuple[float, ...]:
        has_classes = self._structure.has_latent_classes
        return self._multistart.start_logliks(self._best) if has_classes else ()

    def _replicated(self) -> bool | None:
        if not self._searches_classes:
            return None
        tolerance = SAME_MAXIMUM_INTEGRATED if self._structure.graph.n_dimensions else SAME_MAXIMUM
        logliks = self._start_logliks()
        return len(logliks) > 1 and logliks[0] - logliks[1] <= tolerance

    def _original_posterior(self) -> np.ndarray | None:
        """This sample's class probabilities at each wave, under the original data's estimates."""
        if "theta" not in self._original:
            return None
        slots = self._pooled.mapping.slots(self._original["theta"][0])
        return self._single.posteriors(slots, self._pooled.rule)

    def _with_ratios(self, cells: Cells, original: FitResult) -> Cells:
        """A resample may keep a small, narrow class that the original data have too."""
        own, rule = self._space.own_parameters, self._pooled.rule
        if not (self._schedule.narrow_classes and self._structure.has_latent_classes):
            return cells
        slots = self._pooled.mapping.slots(original.state["theta"][0])
        likelihood = CasewiseLikelihood(self._structure, cells, np.float64)
        posterior = likelihood.posterior(slots, rule)
        widths = likelihood(slots[None], rule).width[0]
        sizes = np.array(original.class_sizes)
        # A chain's sizes are of patterns and not of blocks, and weighted sizes count no cases.
        if self._structure.table.chain or self._pooled.problem.model.spec.variables.weight:
            sizes = posterior @ np.bincount(self._cell, self._job.cases.frequency)
        ratios = ratios_in_resample(posterior, sizes, widths, own)
        return replace(cells, least_ratios=ratios)


def _each_once(estimates: Estimates) -> Estimates:
    """Those of a Markov chain, whose blocks repeat the parameters that they share.

    As in Mplus, the common ones come first, and then those of each class variable in turn.
    """
    position = {parameter: at for at, parameter in enumerate(estimates.parameters)}
    variables = {block: re.sub(r"#\d+", "", block) for block, *_ in position}
    rank = {name: at for at, name in enumerate(dict.fromkeys(["", *variables.values()]))}
    names = sorted(position, key=lambda parameter: rank[variables[parameter.block]])
    rows = [position[name] for name in names]
    return Estimates(tuple(names), estimates.values[rows], estimates.errors[rows])


class CasewiseFitter:
    """A `Fitter`."""

    def __init__(self, problem: Problem, effort: int) -> None:
        self.problem = problem
        self.structure = Structure(problem)
        require_supported(problem, self.structure.graph)
        bch_weights(problem, problem.cases)  # raises if they are no such weights
        starts = problem.analysis.starts
        if problem.analysis.seeded and not any(starts or ()):
            starts = None  # OPTSEED names a start of Mplus's own, which we can find only by search
        narrow = bool(problem.table.has_densities and own_parameters(problem.table).any())
        self.schedule = Schedule(
            self.structure.has_latent_classes, starts, effort, narrow, problem.table.varies
        )
        self.top_stage = self.schedule.top_stage

    @cached_property
    def pooled(self) -> PooledFit:
        return PooledFit(self.problem, self.structure)

    def describe_search(self, stage: int) -> str:
        first, others = (
            self.schedule.plan(stage, original).describe() for original in (True, False)
        )
        return f"original data: {first}. Samples: {others}."

    def batch_size(self, stage: int) -> int:
        """Samples are fitted one by one, so a batch only spreads the overhead of a task."""
        if stage or self.structure.graph.n_dimensions:
            return 1
        return 4 if self.structure.has_latent_classes else 16

    def wants_more(self, fit: FitResult, gap: float) -> bool:
        return self.schedule.wants_more(fit, gap)

    def fit(
        self, jobs: Sequence[Job], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        for job in jobs:
            estimation = CasewiseEstimation(self.pooled, self.schedule, job, stage, original)
            yield from fit(self.problem, estimation)
