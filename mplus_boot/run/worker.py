"""What a worker does: make a block's samples, fit them, and encode the results."""

import math
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mplus_boot.data.sample import Sample, Source
from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine, Request
from mplus_boot.engines.review import review
from mplus_boot.errors import OUT_OF_MEMORY, MachineError
from mplus_boot.results import FitResult
from mplus_boot.run.storage import encoding
from mplus_boot.run.storage.manifest import FitSeries
from mplus_boot.study.model import Model

_FRAME_SECONDS = 1.0  # results older than this are handed over without waiting for their block
_CELLS_IN_MEMORY = 2_000_000


class Block(NamedTuple):
    """Fits that the engine gets in one call."""

    track: FitSeries
    numbers: tuple[int, ...]
    failures: int = 0  # how often they have met a fault of the machine


class Previous(NamedTuple):
    """The fits to the same sample that a fit starts from."""

    own: FitResult | None  # one stage down
    nested: Mapping[str, FitResult]


class Ended(NamedTuple):
    block: Block
    fault: str | None = None


Event = bytes | Ended  # a frame of results, or the end of a block


class Samples:
    """Each series' samples. Every model meets the same ones, so the latest are kept."""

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
class Fitter:
    """All that a worker needs. A process receives it once."""

    run: str
    engine: Engine
    models: Mapping[str, Model]
    samples: Samples
    originals: Mapping[str, FitResult]
    linked: Collection[str]  # the models that may go up a stage because of a nested model

    def fit(self, block: Block, previous: Sequence[Previous]) -> Iterator[Event]:
        """The block's results as they come, and then its end."""
        done = 0
        fits: list[FitResult] = []
        fault = None
        since = time.perf_counter()
        try:
            for _, fit in zip(block.numbers, self._results(block, previous), strict=True):
                fits.append(fit)
                if time.perf_counter() - since > _FRAME_SECONDS:
                    yield self._frame(block, done, fits, since)
                    done, fits, since = done + len(fits), [], time.perf_counter()
        except (MachineError, OSError) as error:
            fault = str(error)
        except MemoryError:
            fault = OUT_OF_MEMORY
        if fits:
            yield self._frame(block, done, fits, since)
        yield Ended(block, fault)

    def _results(self, block: Block, previous: Sequence[Previous]) -> Iterator[FitResult]:
        track = block.track
        requests = [
            Request(
                self.samples.get(track.series, number),
                digest(track.key, number),
                own,
                [(self.models[name], nested[name]) for name in sorted(nested, key=self._model_key)],
            )
            for number, (own, nested) in zip(block.numbers, previous, strict=True)
        ]
        original = None if track.series is None else self.originals[track.model]
        model = self.models[track.model]
        fits = self.engine.fit(model, requests, track.stage, original)
        for request, fit in zip(requests, fits, strict=True):
            yield review(fit, model, request.sample, original, self.engine.checks_information)

    def _model_key(self, name: str) -> str:
        """Orders models whatever their names and their places in the study."""
        return self.models[name].syntax_key

    def _may_rise(self, model: Model, fit: FitResult) -> bool:
        if model.name in self.linked:
            return fit.stage < self.engine.top_stage(model)
        return self.engine.wants_more(model, fit, -math.inf)

    def _frame(self, block: Block, done: int, fits: list[FitResult], since: float) -> bytes:
        model = self.models[block.track.model]
        numbers = block.numbers[done : done + len(fits)]
        pairs = zip(numbers, fits, strict=True)
        may_rise = [n for n, fit in pairs if self._may_rise(model, fit)]
        seconds = round(time.perf_counter() - since, 6)
        return encoding.encode(
            encoding.Label(block.track.key, numbers, seconds, self.run, may_rise), fits
        )
