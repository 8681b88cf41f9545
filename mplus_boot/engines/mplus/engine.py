"""The engine that has Mplus fit the models."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mplus_boot.engines.base import Request
from mplus_boot.engines.mplus.batch import BLOCK_SIZE, Batches, can_batch
from mplus_boot.engines.mplus.difftest import DifferenceRuns
from mplus_boot.engines.mplus.files import INPUT
from mplus_boot.engines.mplus.find import find_mplus
from mplus_boot.engines.mplus.inputs.render import (
    DATA_FILE,
    OFF,
    Starts,
    input_text,
    starts_by_stage,
)
from mplus_boot.engines.mplus.launch import Launcher
from mplus_boot.engines.mplus.single import SingleRun, version_of
from mplus_boot.engines.revision import revision
from mplus_boot.errors import InputError
from mplus_boot.files import TEMPLATES
from mplus_boot.results import Fault, FitResult, Status
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.syntax.keywords import CommandName

_VERSION_DATA = "".join(f"{i * i % 7 + i % 3} {i % 5}\n" for i in range(30)).encode()
_VERSION_SECONDS = 120.0  # an Mplus that waits at a prompt would hang the study before it began
_TIE = 0.01  # on a criterion; a batch's last digit may differ from a single run's


class MplusEngine:
    """Each stage runs Mplus with more random starts. With batches, a batched stage comes first.

    Args:
        folder: Where the inputs and outputs worth keeping go.
        notices: Where to note what later runs must know, if not in `folder`, which users may empty.
    """

    name = "mplus"
    in_process = False
    checks_information = False
    starts_from_nested = False

    def __init__(self, settings: Settings, folder: Path, notices: Path | None = None) -> None:
        if (command := find_mplus(settings.mplus)) is None:
            raise InputError("Mplus was not found. Give its path with --mplus.")
        self._settings = settings
        self._folder = folder.absolute()
        self._notices = (notices or folder).absolute()
        self._launcher = Launcher(command)
        self._lock = threading.RLock()
        self._version: str | None = None
        self._fitters: dict[Model, SingleRun] = {}
        self._batches: dict[Model, Batches] = {}
        self._differences = DifferenceRuns(self._fitter)

    @property
    def version(self) -> str:
        """Mplus's version, which one small run shows."""
        with self._lock:
            if self._version is None:
                probe = (TEMPLATES / "mplus" / "version.inp").read_bytes()
                timeout = self._settings.timeout or _VERSION_SECONDS
                with self._launcher.call({INPUT: probe, DATA_FILE: _VERSION_DATA}, timeout) as call:
                    self._version = version_of(call.output())
            return self._version

    @property
    def is_demo(self) -> bool:
        return self.version.endswith(" demo")

    def check(self, model: Model) -> None:
        """Check only that we can write the input. Mplus checks it on the original data."""
        input_text(model, self._settings)
        if commands := model.spec.find(CommandName.DATA_IMPUTATION):
            message = "imputed data give no one loglikelihood to compare."
            raise InputError(message, commands[0].where)

    def describe_search(self, model: Model, stage: int) -> str:
        starts = self._stages(model)[stage]
        how = "batch" if stage == 0 and can_batch(model, self._settings) else "single"
        return f"{how} {revision()}" + (f", STARTS = {starts[0]} {starts[1]}" if starts else "")

    def top_stage(self, model: Model) -> int:
        return len(self._stages(model)) - 1

    def batch_size(self, model: Model, stage: int) -> int:
        return BLOCK_SIZE if stage == 0 and can_batch(model, self._settings) else 1

    def fit(
        self, model: Model, requests: Sequence[Request], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        batching = can_batch(model, self._settings)
        if batching and stage == 0 and original is not None:
            yield from self.batches_of(model).fit(requests, original)
            return
        starts = self._stages(model)[stage]
        if original is None and stage == 0 and model.spec.analysis.seeded:
            starts = None
        for request in requests:
            previous = request.previous
            if batching and stage == 1 and previous and not previous.batched:
                yield replace(previous, stage=stage, seconds=0.0)  # already a single run
            elif original and (request.general or request.is_general):
                yield self._differences.fit(model, request, original)
            else:
                yield replace(self._fitter(model).fit(request, starts, original), stage=stage)

    def check_difference_test(self, model: Model) -> None:
        """Mplus checks it on the original data."""

    def shares_statistics(self, model: Model) -> bool:
        return False

    def with_difference_tests(self, model: Model, request: Request) -> FitResult:
        return self._differences.with_tests(model, request)

    def wants_more(self, model: Model, fit: FitResult, gap: float) -> bool:
        stages = self._stages(model)
        searched = stages[0] not in (None, OFF)
        local = Fault.BELOW_NESTED in fit.faults
        if fit.batched:
            return (searched and (local or gap <= _TIE)) or not self.batches_of(model).trusted
        # Where no start converged, Mplus says nothing about replication.
        unreplicated = fit.replicated is False or (
            fit.status is Status.NOT_CONVERGED and not fit.replicated
        )
        return searched and (local or unreplicated) and stages[fit.stage] != stages[-1]

    def stop(self) -> None:
        """End the running fits, which then raise MachineError, and start no more."""
        self._launcher.stop()

    def batches_of(self, model: Model) -> Batches:
        with self._lock:
            if model not in self._batches:
                starts = self._stages(model)[0]
                self._batches[model] = Batches(self._fitter(model), starts, self._notices)
            return self._batches[model]

    def _stages(self, model: Model) -> tuple[Starts | None, ...]:
        stages = starts_by_stage(model.spec, self._settings.starts)
        return (stages[0], *stages) if can_batch(model, self._settings) else stages

    def _fitter(self, model: Model) -> SingleRun:
        with self._lock:
            if model not in self._fitters:
                self._fitters[model] = SingleRun(
                    model, self._settings, self._launcher, self.version, self._folder
                )
            return self._fitters[model]
