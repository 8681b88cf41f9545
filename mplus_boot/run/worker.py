"""What a worker does: draw a task's samples, fit them, and encode the results for the store."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mplus_boot.data.sample import Sample, Source
from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine, Request, TestsAfterSearch, TestsDifferences
from mplus_boot.engines.review import review
from mplus_boot.errors import OUT_OF_MEMORY, MachineError
from mplus_boot.results import FitResult
from mplus_boot.run.storage.encoding import FrameLabel, encode
from mplus_boot.run.storage.manifest import TESTS, FitSet
from mplus_boot.study.model import Model

_FRAME_SECONDS = 1.0  # results older than this are handed over before their task ends
_CELLS_IN_MEMORY = 2_000_000


class Task(NamedTuple):
    """Fits that the engine gets in one call."""

    fit_set: FitSet
    numbers: tuple[int, ...]  # of the samples
    failures: int = 0  # how often they have met a fault of the machine


Bundle = tuple[Task, ...]  # of one block of samples, which one worker does in this order


class Previous(NamedTuple):
    """The fits to the same sample, one stage down, that a fit starts from."""

    own: FitResult | None
    nested: Mapping[str, FitResult]  # by nested model


class TaskEnd(NamedTuple):
    task: Task
    fault: str | None = None  # of the machine


Event = bytes | TaskEnd  # a frame of results, or the end of a task


class SampleCache:
    """Draws each series' samples. Every model needs the same ones, so the latest are kept."""

    def __init__(self, sources: Mapping[str | None, Source]) -> None:
        self._sources = sources
        self._kept: dict[tuple[str | None, int], Sample] = {}
        self._cells = 0

    def get(self, series: str | None, number: int) -> Sample:
        sample = self._kept.get((series, number))
        if sample is None:
            if self._cells > _CELLS_IN_MEMORY:
                self._kept, self._cells = {}, 0
            sample = self._kept[series, number] = self._sources[series].sample(number)
            self._cells += 100 + len(sample.rows) * (2 + len(sample.simulated or ()))
        return sample


@dataclass(frozen=True, eq=False)
class Worker:
    """Does any task of one phase of a run, in a thread, a process or a Slurm job."""

    run: str  # its key
    engine: Engine
    models: Mapping[str, Model]
    samples: SampleCache
    originals: Mapping[str, FitResult]
    linked: Collection[str]  # the models that nesting may escalate
    alpha: float  # of the tests that follow the search
    general: Mapping[str, Sequence[str]]  # by model, those against which it gets DIFFTEST

    def fit(self, task: Task, previous: Sequence[Previous]) -> Iterator[Event]:
        """The task's results as they come, and then its end."""
        fits: dict[int, FitResult] = {}  # by sample, since the last frame
        fault = None
        since = time.perf_counter()
        # The Python engine's come all at once. A frame of the first would bear the time of all.
        one_by_one = not self.engine.in_process
        try:
            for number, fit in zip(task.numbers, self._results(task, previous), strict=True):
                fits[number] = fit
                if one_by_one and time.perf_counter() - since > _FRAME_SECONDS:
                    yield self._frame(task.fit_set, fits, since)
                    fits, since = {}, time.perf_counter()
        except (MachineError, OSError) as error:
            fault = str(error)
        except MemoryError:
            fault = OUT_OF_MEMORY
        if fits:
            yield self._frame(task.fit_set, fits, since)
        yield TaskEnd(task, fault)

    def _results(self, task: Task, previous: Sequence[Previous]) -> Iterator[FitResult]:
        fit_set = task.fit_set
        requests = []
        names = sorted(self.general.get(fit_set.model, ()), key=lambda name: self.models[name].key)
        is_sample = fit_set.series is not None
        general = [
            (self.models[name], self.originals[name] if is_sample else None)
            for name in names
            if is_sample or fit_set.stage == TESTS
        ]
        is_general = is_sample and any(fit_set.model in each for each in self.general.values())
        for number, (own, nested) in zip(task.numbers, previous, strict=True):
            # Sorted by syntax, so that no result depends on the models' names or order.
            starts = [(self.models[name], fit) for name, fit in nested.items()]
            starts.sort(key=lambda start: start[0].syntax_key)
            sample = self.samples.get(fit_set.series, number)
            key = digest(fit_set.key, number)
            requests.append(Request(sample, key, own, starts, general, is_general))
        original = self.originals[fit_set.model] if is_sample else None
        model = self.models[fit_set.model]
        if fit_set.stage == TESTS and general and isinstance(self.engine, TestsDifferences):
            yield self.engine.with_difference_tests(model, requests[0])
            return
        if fit_set.stage == TESTS and isinstance(self.engine, TestsAfterSearch):
            yield self.engine.tested(model, requests[0], self.alpha)
            return
        fits = self.engine.fit(model, requests, fit_set.stage, original)
        for request, fit in zip(requests, fits, strict=True):
            yield review(fit, model, request.sample, original, self.engine.checks_information)

    def _may_escalate(self, model: Model, fit: FitResult) -> bool:
        """Whether the other models' fits to the sample, whatever they are, could escalate it."""
        if model.name in self.linked:
            return fit.stage < self.engine.top_stage(model)
        return self.engine.wants_more(model, fit, -math.inf)

    def _frame(self, fit_set: FitSet, fits: Mapping[int, FitResult], since: float) -> bytes:
        model = self.models[fit_set.model]
        may_escalate = [number for number, fit in fits.items() if self._may_escalate(model, fit)]
        seconds = round(time.perf_counter() - since, 6)
        label = FrameLabel(fit_set.key, list(fits), seconds, self.run, may_escalate)
        return encode(label, list(fits.values()))
