"""Fits a mixture or a categorical model to one sample after another.

All starts of a sample share one array, but samples never do, so no result depends on its batch.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mplus_boot.engines.python.fitter import Job, Problem
from mplus_boot.engines.python.mixture import ordering
from mplus_boot.engines.python.mixture.ascent import NARROW
from mplus_boot.engines.python.mixture.assessment import Assessor
from mplus_boot.engines.python.mixture.cells import Cells, collapse
from mplus_boot.engines.python.mixture.finish import Finisher, Summit
from mplus_boot.engines.python.mixture.ladder import SAME_PEAK, SAME_PEAK_INTEGRATED, Ladder, Rung
from mplus_boot.engines.python.mixture.landscape import Landscape
from mplus_boot.engines.python.mixture.likelihood import Likelihood
from mplus_boot.engines.python.mixture.search import Peak, Search
from mplus_boot.engines.python.mixture.space import Objective, own_parameters
from mplus_boot.engines.python.mixture.spikes import ratios_in_resample
from mplus_boot.engines.python.mixture.starts import from_nested, jostled, unperturbed
from mplus_boot.engines.python.mixture.structure import Structure
from mplus_boot.engines.python.mixture.support import require_supported
from mplus_boot.results import Fault, FitResult

_KEPT_PEAKS = 5  # in a fit's state, for warm starts and for the next stage
_LISTED_STARTS = 20
_ATTEMPTS = 3  # to conclude, when the curvature shows that there is further to go


class MixtureFitter:
    """See `Fitter`."""

    def __init__(self, problem: Problem, effort: int) -> None:
        self.problem = problem
        self.structure = Structure(problem)
        require_supported(problem, self.structure.anatomy)
        # A seed names one start of Mplus's own, found by a search that STARTS = 0 then skips.
        seeded = problem.model.document.option("ANALYSIS", "OPTSEED") is not None
        starts = (
            None if seeded and not any(problem.analysis.starts or ()) else problem.analysis.starts
        )
        narrow = bool(self.structure.continuous and own_parameters(problem.table).any())
        self.ladder = Ladder(self.structure.mixes, starts, effort, narrow)
        self.top_stage = self.ladder.top_stage

    @cached_property
    def landscape(self) -> Landscape:
        return Landscape(self.problem, self.structure)

    def search(self, stage: int) -> str:
        first, others = (self.ladder.rung(stage, original).describe() for original in (True, False))
        return f"original data: {first}. Samples: {others}."

    def block_size(self, stage: int) -> int:
        """Samples gain nothing from company here, so blocks only spread the cost of a task."""
        if stage or self.structure.anatomy.n_dimensions:
            return 1
        return 4 if self.structure.mixes else 16

    def wants_more(self, fit: FitResult, gap: float) -> bool:
        return self.ladder.wants_more(fit, gap)

    def fit(
        self, jobs: Sequence[Job], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        for job in jobs:
            yield _Fit(self, job, original).run(stage)


class _Fit:
    """One sample at one stage."""

    def __init__(self, fitter: MixtureFitter, job: Job, original: FitResult | None) -> None:
        self.fitter, self.job, self.original = fitter, job, original
        self.landscape, self.structure = fitter.landscape, fitter.structure
        self.space = self.landscape.space
        cells, self.cell = collapse(self.structure, job.cases)
        if job.has_repeats and original and "theta" in original.state:
            cells = self._with_ratios(cells, original)
        self.single = Likelihood(self.structure, cells, np.float32)
        self.double = Likelihood(self.structure, cells, np.float64)
        rough = Objective(self.space, self.single, self.landscape.rule)
        self.search = Search(rough, self.double, job.rng())

    def run(self, stage: int) -> FitResult:
        search, previous = self.search, self.job.previous
        rung = self.fitter.ladder.rung(stage, self.original is None)
        if previous is None:
            starts, lines = self._given_starts()
            search.run(rung, starts, lines)
            if self.structure.mixes and self.structure.continuous and not search.peaks:
                search.run_em(starts[0], lines[0])
        else:
            search.peaks = self._recall(previous.state)
            search.run(rung, *self._nested_starts(rung))
        finisher = Finisher(self.space, self.single, self.double)
        while best := finisher.best(search.peaks, rung.finished):
            standing = best.loglik, self._replicated(best)
            unchanged = previous and (previous.loglik, previous.replicated) == standing
            if result := previous if unchanged else self._conclude(finisher, best):
                logliks = self._start_logliks(best)
                return replace(result, start_logliks=logliks, state=self._state(best))
        reason = "every start failed, or collapsed a class onto a few cases"
        return FitResult(n_parameters=self.space.size).with_faults({Fault.NO_CONVERGENCE: reason})

    def _with_ratios(self, cells: Cells, original: FitResult) -> Cells:
        """A resample may keep a small, narrow class that the original data have too."""
        own = self.space.own_parameters
        if not (own.any() and self.structure.mixes):
            return cells
        slots = self.landscape.mapping.slots(original.state["theta"][0])
        likelihood = Likelihood(self.structure, cells, np.float64)
        posterior = likelihood.posterior(slots, self.landscape.rule)
        widths = likelihood(slots[None], self.landscape.rule).narrowest[0]
        ratios = ratios_in_resample(posterior, np.array(original.class_sizes), widths, own)
        return replace(cells, least_ratios=ratios)

    def _conclude(self, finisher: Finisher, best: Peak) -> FitResult | None:
        """None if the maximum turns out to collapse."""
        problem, cases = self.fitter.problem, self.job.cases
        assessor = Assessor(problem, self.landscape, self.double, cases, self.cell)
        for attempt in range(1, _ATTEMPTS + 1):
            if (summit := finisher.summit(best, again=attempt > 1)) is None:
                return None
            summit = self._in_order(summit)
            best.point = self.space.points(summit.theta[None])[0]
            result, onward = assessor.assess(summit, self._replicated(best))
            if attempt == _ATTEMPTS or not finisher.move_on(best, summit.rule, onward):
                break
        stalled = {Fault.NO_CONVERGENCE, Fault.FLAT_LIKELIHOOD} & set(result.faults)
        if stalled and self._are_narrow(best.point[None])[0]:  # on its way to a spike
            best.loglik = -np.inf
            return None
        if self.fitter.ladder.unchecked:
            note = "STARTS = 0, so replication of the best loglikelihood is unchecked"
            return replace(result, notes=(*result.notes, note))
        return result

    def _are_narrow(self, points: np.ndarray) -> np.ndarray:
        return Objective(self.space, self.double, self.landscape.rule)(points).narrowest < NARROW

    def _given_starts(self) -> tuple[np.ndarray, list[int]]:
        """The original data's maxima, all in one line, and the unperturbed starts in another."""
        own, (warm_line, own_line) = unperturbed(self.landscape), self.search.new_lines(2)
        if self.fitter.ladder.unchecked:
            return own[:1], [own_line]
        if not self.original or "theta" not in self.original.state:
            return own, [own_line] * len(own)
        warm = jostled(self.space.points(self.original.state["theta"]), self.search.rng)
        return np.r_[warm, own], [warm_line] * len(warm) + [own_line] * len(own)

    def _nested_starts(self, rung: Rung) -> tuple[np.ndarray, list[int]]:
        """From each nested model's solution, in a line of its own."""
        points, lines = [np.empty((0, self.space.size))], []
        for problem, fit in self.job.nested:
            if "theta" in fit.state:
                theta = fit.state["theta"][0]
                points.append(from_nested(self.landscape, problem, theta, rung, self.search.rng))
                lines += self.search.new_lines(1) * len(points[-1])
        return np.concatenate(points), lines

    def _start_logliks(self, best: Peak) -> tuple[float, ...]:
        """Each independent line's best. Unfinished maxima are measured from the best one."""
        if not self.structure.mixes or best.loglik is None:
            return ()
        reached: dict[int, float] = {}
        for peak in self.search.peaks:
            loglik = peak.loglik
            if loglik is None:
                loglik = best.loglik - abs(best.height - peak.height)
            for line in peak.lines:
                reached[line] = max(reached.get(line, -np.inf), min(loglik, best.loglik))
        return tuple(sorted(filter(np.isfinite, reached.values()), reverse=True)[:_LISTED_STARTS])

    def _replicated(self, best: Peak) -> bool | None:
        if not self.structure.mixes or self.fitter.ladder.unchecked:
            return None
        tolerance = SAME_PEAK_INTEGRATED if self.structure.anatomy.n_dimensions else SAME_PEAK
        logliks = self._start_logliks(best)
        return len(logliks) > 1 and logliks[0] - logliks[1] <= tolerance

    def _in_order(self, summit: Summit) -> Summit:
        """The original data's classes go by size, and a sample's follow the original's."""
        structure, double, mapping = self.structure, self.double, self.landscape.mapping
        if not structure.mixes or self.fitter.ladder.unchecked:
            return summit
        counts = double.posterior(mapping.slots(summit.theta), summit.rule) * double.cells.weights
        if self.original and "theta" in self.original.state:
            first = mapping.slots(self.original.state["theta"][0])
            order = ordering.like(
                structure, counts, self.single.posterior(first, self.landscape.rule)
            )
        else:
            order = ordering.by_size(structure, counts)
        theta, source = ordering.reorder(structure, double.cells, summit.theta, order)
        return replace(summit, theta=theta, rule=summit.rule.for_classes(source))

    def _state(self, best: Peak) -> dict[str, np.ndarray]:
        others = [p for p in self.search.peaks if p is not best and p.loglik != -np.inf]
        peaks, lines = [best, *others][:_KEPT_PEAKS], []
        seen: set[int] = set()
        for peak in peaks:
            lines.append(len(peak.lines - seen))
            seen |= peak.lines
        return {
            "theta": self.space.theta(np.array([peak.point for peak in peaks]))[0],
            "heights": np.array([peak.height for peak in peaks]),
            "logliks": np.array([peak.loglik for peak in peaks], float),
            "lines": np.array(lines),
        }

    def _recall(self, state: Mapping[str, np.ndarray]) -> list[Peak]:
        if "theta" not in state:
            return []
        columns = (
            points := self.space.points(state["theta"]),
            state["heights"],
            state["logliks"],
            state["lines"],
            self._are_narrow(points),
        )
        peaks = [
            Peak(
                height,
                point,
                None,
                set(self.search.new_lines(n)),
                None if np.isnan(ll) else float(ll),
                bool(narrow),
            )
            for point, height, ll, n, narrow in zip(*columns, strict=True)
            if n
        ]
        return sorted(peaks, key=lambda peak: -peak.height)
