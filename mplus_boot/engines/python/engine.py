"""The `Engine` that needs no Mplus. It reads each model once and chooses its fitter.

`fit.py` has the steps of a fit.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from mplus_boot import limits
from mplus_boot.data.cases import Cases, select_cases
from mplus_boot.data.screen import screen
from mplus_boot.digest import digest
from mplus_boot.engines.base import Request
from mplus_boot.engines.python.collinearity import with_collinearity
from mplus_boot.engines.python.enumeration.scope import BOOTSTRAP, class_tests, has_item_fit
from mplus_boot.engines.python.exploratory.anchors import anchored_anew, with_own_anchors
from mplus_boot.engines.python.exploratory.preliminary import map_to_fit
from mplus_boot.engines.python.moments.fitter import MomentFitter
from mplus_boot.engines.python.problem import Fitter, Job, Problem
from mplus_boot.engines.revision import revision
from mplus_boot.errors import InputError
from mplus_boot.model.indirect import IndirectEffects
from mplus_boot.model.table import DiscreteOutcome, ParameterTable
from mplus_boot.model.translate.build import build_table
from mplus_boot.model.translate.constraints import tested_equations
from mplus_boot.model.translate.coverage import require_covered
from mplus_boot.model.varying import require_case_values
from mplus_boot.model.wald import WaldTest
from mplus_boot.results import DifferenceTest, FitResult, Status
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import ANALYSIS

if TYPE_CHECKING:
    from mplus_boot.engines.python.clusters.fitter import ClusterFitter
    from mplus_boot.engines.python.least_squares.chi_square import FittedModel
    from mplus_boot.engines.python.least_squares.fitter import LeastSquaresFitter

VALUES_AT_ONCE = 4_000_000  # of data, over the samples that a fitter holds together
UNFITTED = (Status.LOST_CATEGORY, Status.UNUSABLE_SAMPLE)
_NOT_SHOWN_NESTED = (
    "The models seem not to be nested: the less restricted one could not reproduce the thresholds "
    "and correlations that the other implies."
)


@dataclass(frozen=True)
class PythonEngine:
    """ML and WLSMV without Mplus. `effort` multiplies the number of random starts.

    Those depend on `seed`, the model's syntax, the sample's number and the stage, and on no more.
    """

    effort: int = 1
    seed: int = 1

    name = "python"
    in_process = True
    checks_information = True
    starts_from_nested = True

    @property
    def version(self) -> str:
        return revision()

    def stop(self) -> None:
        """Nothing to do: these fits end with their process."""

    def check(self, model: Model) -> None:
        _read(model, self.effort)

    def describe_search(self, model: Model, stage: int) -> str:
        return f"seed {self.seed}; {_read(model, self.effort)[1].describe_search(stage)}"

    def top_stage(self, model: Model) -> int:
        return _read(model, self.effort)[1].top_stage

    def batch_size(self, model: Model, stage: int) -> int:
        problem, fitter = _read(model, self.effort)
        return min(fitter.batch_size(stage), _samples_at_once(problem.cases))

    def fit(
        self, model: Model, requests: Sequence[Request], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        waiting = iter(requests)
        while batch := list(islice(waiting, self.batch_size(model, stage))):
            yield from self._fit_batch(model, batch, stage, original)

    def wants_more(self, model: Model, fit: FitResult, gap: float) -> bool:
        return fit.status not in UNFITTED and _read(model, self.effort)[1].wants_more(fit, gap)

    def describe_tests(self, model: Model, alpha: float) -> str:
        names = (f"{n} at {alpha}" if n == BOOTSTRAP else n for n in class_tests(model.spec))
        return ", ".join([*names, *(["item fit"] if has_item_fit(model.spec) else [])])

    def tested(self, model: Model, request: Request, alpha: float) -> FitResult:
        # Late, as these load `casewise`.
        from mplus_boot.engines.python.enumeration import bootstrap, figures

        def read(each: Model) -> Problem:
            return _read(each, self.effort)[0]

        fit = request.previous
        assert fit
        if not bootstrap.has_maximum(fit):
            return fit
        with _numerics():
            if has_item_fit(model.spec):
                fit = figures.with_item_fit(read(model), fit)
            tests = figures.ClassTests(self, read, model, request, self.seed, alpha)
            return tests.added_to(fit, class_tests(model.spec))

    def check_difference_test(self, model: Model) -> None:
        if not _read(model, self.effort)[0].table.parameterization:
            raise InputError(
                f"nested models under {model.spec.analysis.estimator} need DIFFTEST, which the "
                "Python engine has only for WLSMV. Run them in Mplus, or write ESTIMATOR = MLM or "
                "MLR, which have the same estimates and a scaled difference test.",
                model.spec.where(ANALYSIS.ESTIMATOR),
            )

    def shares_statistics(self, model: Model) -> bool:
        problem, fitter = _read(model, self.effort)
        if isinstance(fitter, MomentFitter):
            return fitter.shares_statistics
        return bool(problem.table.parameterization)

    def with_difference_tests(self, model: Model, request: Request) -> FitResult:
        assert request.previous
        with _numerics():
            job = self._job(model, request, 0)
            return self._with_tests(request.previous, model, job, request, None)

    def _with_tests(
        self, fit: FitResult, model: Model, job: Job, request: Request, original: FitResult | None
    ) -> FitResult:
        """In the original data, the nesting is checked too."""
        from mplus_boot.engines.python.least_squares.chi_square import difference_test

        own = None if fit.chi2 is None else self._solution(model, job, original)
        tests = []
        for general, its_original in request.general:
            test, its_job = DifferenceTest(general.key), self._job(general, request, 0)
            if own and (other := self._solution(general, its_job, its_original)):
                test = difference_test(own, other)._replace(general=general.key)
                is_due = original is None and test.chi2 is not None
                if is_due and not _least_squares(general, self.effort).contains(own, its_job):
                    test = test._replace(remark=_NOT_SHOWN_NESTED)
            tests.append(test)
        return replace(fit, difference_tests=tuple(tests))

    def _solution(self, model: Model, job: Job, original: FitResult | None) -> "FittedModel | None":
        """That behind a WLSMV fit, if it has a chi-square. It costs little just after the fit."""
        fitter = _least_squares(model, self.effort)
        if (solution := fitter.fitted(job, original)) or screen(job.cases):
            return solution
        own = anchored_anew(fitter.problem, fitter, job, self.effort)
        return own.fitted(job, FitResult()) if own else None

    def _job(self, model: Model, request: Request, stage: int) -> Job:
        sample = request.sample
        return Job(
            select_cases(model.spec, model.data, sample),
            sample.has_repeats,
            sample.simulated is not None,
            int(digest(self.seed, model.syntax_key, sample.number, stage), 16),
            request.previous,
            [(_read(other, self.effort)[0], fit) for other, fit in request.nested],
        )

    def _fit_batch(
        self, model: Model, requests: Sequence[Request], stage: int, original: FitResult | None
    ) -> list[FitResult]:
        problem, fitter = _read(model, self.effort)
        began = time.perf_counter()
        with _numerics():
            jobs = [self._job(model, request, stage) for request in requests]
            refusals = [_screen(problem.table, job.cases) for job in jobs]
            usable = [job for job, refusal in zip(jobs, refusals, strict=True) if refusal is None]
            fits = iter(fitter.fit(usable, stage, original) if usable else ())
            results = [
                refusal or with_own_anchors(next(fits), problem, fitter, job, self.effort)
                for job, refusal in zip(jobs, refusals, strict=True)
            ]
            results = [
                result if request.sample.number else with_collinearity(result, job.cases)
                for result, job, request in zip(results, jobs, requests, strict=True)
            ]
            results = [
                self._with_tests(result, model, job, request, original)
                if request.general
                else result
                for result, job, request in zip(results, jobs, requests, strict=True)
            ]
        seconds = (time.perf_counter() - began) / len(jobs)
        return [
            replace(
                result,
                n=job.cases.n,
                group_sizes=job.cases.group_sizes,
                estimator=problem.analysis.estimator,
                stage=stage,
                seconds=seconds,
            )
            for job, result in zip(jobs, results, strict=True)
        ]


def read_problem(model: Model) -> Problem:
    """Raises InputError, or its UnsupportedError, at the first line that we cannot compute."""
    spec = model.spec
    require_covered(spec)  # a TYPE that we lack comes before whatever it does to the data
    cases = select_cases(spec, model.data)
    table = build_table(spec, cases.n_categories, cases.group_labels, cases.censoring)
    require_case_values(table, cases.all_columns, cases.records, spec.file)
    mapping = map_to_fit(table, cases)
    if invalid := _invalid(mapping.table, cases):
        outcome, reason = invalid
        raise InputError(f"{reason}.", spec.where(outcome.family.variable_type.option))
    indirect = IndirectEffects(mapping.written, spec.indirect) if spec.indirect else None
    test = WaldTest(mapping.written, equations) if (equations := tested_equations(spec)) else None
    return Problem(model, spec.analysis, mapping.table, mapping, cases, indirect, test)


@lru_cache(maxsize=8)
def covariate_distribution(model: Model) -> tuple[float, ...]:
    """That of a two-level model's covariates with latent parts, which no engine prints."""
    with _numerics():
        return cast("ClusterFitter", _read(model, 1)[1]).covariate_distribution()


def _invalid(table: ParameterTable, cases: Cases) -> tuple[DiscreteOutcome, str] | None:
    """The first outcome with a value that its family does not have, and the reason."""
    for each in table.discrete:
        if wrong := each.family.invalid(cases.columns[each.name]):
            return each, f"the values of {cases.shown.get(each.name, each.name)} {wrong}"
    return None


def _screen(table: ParameterTable, cases: Cases) -> FitResult | None:
    """As `screen`. A simulated count can also be too large."""
    invalid = _invalid(table, cases)
    return FitResult(Status.UNUSABLE_SAMPLE, invalid[1]) if invalid else screen(cases)


@lru_cache(maxsize=limits.MODELS)  # the scheduler asks about every model in turn
def _read(model: Model, effort: int) -> tuple[Problem, Fitter]:
    problem = read_problem(model)
    table = problem.table
    one_class = not table.class_variables or len(table.blocks) == 1
    with _numerics():
        if problem.analysis.multilevel:
            from mplus_boot.engines.python.clusters.fitter import ClusterFitter

            return problem, ClusterFitter(problem, effort)
        if table.parameterization:
            from mplus_boot.engines.python.least_squares.fitter import LeastSquaresFitter

            return problem, LeastSquaresFitter(problem, effort)
        if one_class and not (table.discrete or table.varies):
            return problem, MomentFitter(problem, effort)
        # Imported late: a worker that fits no mixture starts sooner.
        from mplus_boot.engines.python.casewise.fitter import CasewiseFitter

        return problem, CasewiseFitter(problem, effort)


def _least_squares(model: Model, effort: int) -> "LeastSquaresFitter":
    return cast("LeastSquaresFitter", _read(model, effort)[1])


def _samples_at_once(cases: Cases) -> int:
    return max(1, VALUES_AT_ONCE // max(1, len(cases.weights) * (len(cases.columns) + 4)))


@contextmanager
def _numerics() -> Iterator[None]:
    """One BLAS thread, and no warnings: a search tries points that have no likelihood."""
    _keep_freed_memory()
    with _thread_pools().limit(limits=1), np.errstate(all="ignore"):
        yield


@cache
def _keep_freed_memory() -> None:
    """Spare temporary arrays their page faults, where memory is glibc's.

    It keeps up to twice the largest block that was ever freed (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    np.empty(16_000_000, np.uint8)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
