"""Fits a mixture, or a model with discrete outcomes, to one sample after another.

All starts of a sample share one array, but samples never do, so no result depends on its batch.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

from mplus_boot.engines.python.casewise.estimation import CasewiseEstimation
from mplus_boot.engines.python.casewise.likelihood.graph import require_supported
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.casewise.search.schedule import (
    Schedule,
)
from mplus_boot.engines.python.casewise.spikes import own_parameters
from mplus_boot.engines.python.fit import fit
from mplus_boot.engines.python.problem import Job, Problem
from mplus_boot.results import FitResult


class CasewiseFitter:
    """A `Fitter`."""

    def __init__(self, problem: Problem, effort: int) -> None:
        self.problem = problem
        self.structure = Structure(problem)
        require_supported(problem, self.structure.graph)
        starts = problem.analysis.starts
        if problem.analysis.seeded and not any(starts or ()):
            starts = None  # OPTSEED names a start of Mplus's own, which we can find only by search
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
        """Samples are fitted one by one, so a block only spreads the overhead of a task."""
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
