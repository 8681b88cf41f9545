"""The Fitter for one class with continuous outcomes, in one group or several."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.moments.fit_indices import (
    BaselineModels,
    ModelLoglik,
    required_coverage,
)
from mplus_boot.engines.python.moments.objective import MomentObjective
from mplus_boot.engines.python.moments.search import Endpoint, MomentSearch
from mplus_boot.engines.python.moments.statistics import GroupBatch, GroupSample, split_groups
from mplus_boot.engines.python.problem import CONSTRAINED, Job, Problem
from mplus_boot.engines.python.sandwich import precision
from mplus_boot.engines.python.verdict import NOT_CONVERGED, first_dependent, judge
from mplus_boot.errors import UnsupportedError, Where
from mplus_boot.results import Fault, FitResult, Status

BLOCK = 250  # samples: enough to share the cost of the few runs that take long
FLOATS_AT_ONCE = 2_000_000
MOST_PARAMETERS = 5000
_BYTES_A_PAIR = 100  # of parameters, at the peak of a fit


def _require_room(problem: Problem) -> None:
    """The information matrix is built from all pairs of each group's free entries."""
    entries = Counter(row.block for row in problem.table.rows if row.free is not None)
    size = max(problem.table.n_slots, round(math.hypot(*entries.values())))
    if size > MOST_PARAMETERS:
        gigabytes = _BYTES_A_PAIR * size**2 / 1e9
        what = (
            f"A model with {size:,} parameters, which would need about {gigabytes:,.0f} GB of "
            f"memory (the limit is {MOST_PARAMETERS:,} parameters),"
        )
        raise UnsupportedError(what, Where(problem.model.spec.file))


class MomentFitter:
    """Its search has a single stage: a sample gets its further starts at once."""

    top_stage = 0

    def __init__(self, problem: Problem, effort: int) -> None:
        _require_room(problem)
        self._problem, self._effort = problem, effort
        self._coverage = required_coverage(problem)
        self._observed = problem.analysis.information != "EXPECTED"
        groups = self._split(problem.cases)
        self._objective = MomentObjective(problem, groups)
        self._n_patterns = sum(len(group.patterns) for group in groups)

    def search(self, stage: int) -> str:
        return f"one class, effort {self._effort}"

    def block_size(self, stage: int) -> int:
        table = self._problem.table
        floats = max(table.n_slots**2, self._n_patterns * len(table.outcomes) ** 2 * 8)
        return max(1, min(BLOCK, FLOATS_AT_ONCE // floats))

    def wants_more(self, fit: FitResult, gap: float) -> bool:
        return False

    def fit(
        self, jobs: Sequence[Job], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        groups = [self._split(job.cases) for job in jobs]
        batches: dict[Hashable, list[int]] = defaultdict(list)
        for number, sample in enumerate(groups):
            batches[tuple(group.shape for group in sample)].append(number)
        results: dict[int, FitResult] = {}
        for numbers in batches.values():
            data = [GroupBatch.of(each) for each in zip(*(groups[k] for k in numbers), strict=True)]
            fits = self._fit_batch([jobs[k] for k in numbers], data, original)
            results.update(zip(numbers, fits, strict=True))
        return (results[number] for number in range(len(jobs)))

    def _split(self, cases: Cases) -> list[GroupSample]:
        table = self._problem.table
        return split_groups(cases, [outcome.name for outcome in table.outcomes], table.covariates)

    def _fit_batch(
        self, jobs: Sequence[Job], data: Sequence[GroupBatch], original: FitResult | None
    ) -> list[FitResult]:
        search = MomentSearch(self._objective, data, jobs, self._effort)
        if original is None:
            search.from_scratch()
        else:
            search.from_original(original.state)
        ends = [search.best(sample) for sample in range(len(jobs))]
        ends = [end._replace(theta=self._objective.oriented(end.theta)) for end in ends]
        fits = self._results(ends, data, [job.cases for job in jobs])
        if original is None:
            return [replace(fit, state=search.state(k)) for k, fit in enumerate(fits)]
        return list(fits)

    def _results(
        self, ends: Sequence[Endpoint], data: Sequence[GroupBatch], cases: Sequence[Cases]
    ) -> Iterator[FitResult]:
        likelihood, count = self._objective.likelihood, self._problem.table.n_parameters
        theta = np.array([end.theta for end in ends])
        slots = self._objective.mapping.slots(theta)
        every = np.arange(len(ends))
        at = self._objective.expand(theta, data, every, np.full(len(ends), self._observed))
        expected = self._objective.expand(theta, data, every, np.zeros(len(ends), bool)).information
        products = likelihood.score_products(slots, data, cases)
        # Mplus tests no mixture against the unrestricted model, not even one of a single class.
        baselines = None
        if not self._problem.table.class_variables:
            pairs = zip(likelihood.models, data, strict=True)
            implied = [model.implied(slots, group.centres) for model, group in pairs]
            baselines = BaselineModels(self._problem, data, cases, implied, self._coverage)
        for k, end in enumerate(ends):
            if not end.converged:
                yield FitResult(n_parameters=count).with_faults(NOT_CONVERGED)
                continue
            fit = self._judged(end, at.gradient[k], at.information[k], expected[k], products[k])
            fit = replace(fit, n_parameters=count, loglik=float(at.loglik[k]))
            if baselines is None:
                yield replace(fit, class_sizes=(float(cases[k].n),))
            elif fit.status is Status.NOT_IDENTIFIED:
                yield fit
            else:
                fitted = ModelLoglik(float(at.loglik[k]), count, count * (fit.scaling_factor or 1))
                yield replace(fit, **baselines.indices(k, fitted)._asdict())

    def _judged(
        self,
        end: Endpoint,
        gradient: np.ndarray,
        information: np.ndarray,
        expected: np.ndarray,
        product: np.ndarray,
    ) -> FitResult:
        """The verdict and the estimates at a maximum. `product` is that of the slots."""
        mapping, names = self._objective.mapping, self._problem.names
        if not mapping.linear:
            jacobian = mapping.jacobian(end.theta)
            product = jacobian.T @ product @ jacobian
        basis, information = self._objective.free_directions(
            end.theta, gradient, information, self._observed
        )
        if basis is not None:
            product, names = basis.T @ product @ basis, (CONSTRAINED,) * basis.shape[1]
            expected = basis.T @ expected @ basis
        # Without identification the expected information is singular exactly, and the observed
        # one only as nearly as the search has converged.
        if first_dependent(expected) is not None:
            information = expected
        faults = judge(
            converged=True,
            information=information,
            product=product,
            names=names,
            flaw=end.why_inadmissible,
        )
        covariance = scaling = None
        if Fault.SINGULAR_INFORMATION not in faults:
            covariance, scaling = precision(self._problem.analysis.estimator, information, product)
        if basis is not None and covariance is not None:
            covariance = basis @ covariance @ basis.T
            # A parameter held at a bound still counts, and adds nothing to the trace.
            scaling = scaling and scaling * basis.shape[1] / self._problem.table.n_parameters
        estimates = mapping.estimates(end.theta, covariance)
        return FitResult(scaling_factor=scaling, estimates=estimates).with_faults(faults)
