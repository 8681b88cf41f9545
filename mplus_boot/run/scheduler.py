"""Makes the fits that a run still lacks, on this computer."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from threadpoolctl import threadpool_limits

from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine, Request
from mplus_boot.errors import MachineError
from mplus_boot.results import FitResult, Status
from mplus_boot.run.forecast import foreseen_searches
from mplus_boot.run.planner import Planner
from mplus_boot.run.progress import WATCH_SECONDS, Cost, Progress, Watch
from mplus_boot.run.queue import ATTEMPTS, TaskQueue
from mplus_boot.run.series import Series
from mplus_boot.run.storage.manifest import MachineFault, StageTable
from mplus_boot.run.system import allowed_cores, exit_on_termination
from mplus_boot.run.worker import Event, TaskEnd, Worker
from mplus_boot.study.model import Model

if TYPE_CHECKING:
    from mplus_boot.run.pool import WorkerPool

SAVE_SECONDS = 2.0
_SAMPLES_TRIED = 20  # at most, to find one that a model can be fitted to
_SHORT_SECONDS = 3.0  # work this short is over before worker processes would have paid off


class Autosave:
    """Calls `save` every few seconds, and raises its error after `attempts` failures in a row."""

    def __init__(self, save: Callable[[], None], attempts: float) -> None:
        self._save = save
        self._attempts = attempts
        self._failures = 0
        self._last = time.monotonic()

    def save_if_due(self) -> None:
        if time.monotonic() - self._last < SAVE_SECONDS:
            return
        self._last = time.monotonic()
        try:
            self._save()
            self._failures = 0
        except MachineError:
            self._failures += 1
            if self._failures >= self._attempts:
                raise


class Scheduler:
    """Call `fit_originals`, then `fit_series`, and take the results from the run.

    The same workers serve both. Use it in a `with` block, which ends them.
    """

    def __init__(
        self, planner: Planner, watch: Watch | None = None, jobs: int | None = None
    ) -> None:
        """`jobs` takes the place of the study's."""
        jobs = jobs or planner.run.study.settings.jobs
        cores = 1 if jobs == 1 else allowed_cores()
        self.workers = min(jobs or cores, cores)
        self._planner = planner
        self._watch = watch or (lambda progress: None)
        self._on_estimate: Callable[[Cost], None] | None = None
        self._autosave = Autosave(lambda: self._save(self.workers), ATTEMPTS)
        self._shown = time.monotonic()
        self._pool: WorkerPool | None = None
        self._queue = TaskQueue(planner, [])
        self._pilot_only = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.close()

    def fit_originals(self) -> dict[str, FitResult]:
        """Every model's fit to the original data. Every shard makes those not yet stored."""
        self._fit(self._planner.manifest.originals)
        return self._planner.originals()

    def estimate(self, series: Sequence[Series]) -> Cost:
        """What `fit_series` would take. The Python engine is first timed on the pilot."""
        self._fit(self._planner.set_series(series), pilot_only=True)
        return self._cost()

    def try_one_sample(self, series: Sequence[Series]) -> None:
        """Fit one sample of each model without storing it, to raise whatever would stop the run.

        This is for Mplus, which gets another input for samples than for the original data.
        """
        planner, originals = self._planner, self._planner.originals()
        engine, study = planner.engine, planner.run.study
        with exit_on_termination(), ThreadPoolExecutor(self.workers) as threads:
            due = waiting = {
                threads.submit(_fit_first_usable, engine, study.model(name), each, originals[name])
                for each in series
                for name in each.models
            }
            try:
                while waiting:
                    ended, waiting = wait(waiting, WATCH_SECONDS, FIRST_EXCEPTION)
                    for future in ended:
                        future.result()
                    self._watch(Progress("One resample", len(due) - len(waiting), len(due)))
            except BaseException:
                engine.stop()
                threads.shutdown(cancel_futures=True)
                raise

    def fit_series(
        self, series: Sequence[Series], on_estimate: Callable[[Cost], None] | None = None
    ) -> None:
        """Fit all samples, or the shard's. `on_estimate` is told the cost once that is known.

        Raises:
            MachineError: Once all else is done, if faults of the machine kept fits from being made.
        """
        self._on_estimate = on_estimate
        self._fit(self._planner.set_series(series))
        if self._planner.run.study.settings.batch:
            # A batch of Mplus that proves wrong also escalates the model's earlier fits.
            self._fit(self._planner.set_series(series))

    def _fit(self, tables: Sequence[StageTable], pilot_only: bool = False) -> None:
        """Make these tables' fits, and save them however that ends."""
        planner = self._planner
        planner.store.refresh()
        self._queue, self._pilot_only = TaskQueue(planner, tables), pilot_only
        planner.manifest.faults = self._queue.faults
        try:
            with exit_on_termination():
                self._save(self.workers)
                self._show()
                if self._has_task():
                    worker = planner.worker()
                    self._fit_in_this_process(worker)
                    self._fit_in_pool(worker)
                planner.store.save()
        except BaseException:
            with suppress(MachineError):
                self._save(workers=0)  # before the workers end, which a second Ctrl-C may cut short
            raise
        planner.catch_up()
        self._save(workers=0)
        self._show()
        if self._queue.faults:
            raise MachineError(_describe(self._queue.faults))

    def _fit_in_this_process(self, worker: Worker) -> None:
        """The Python engine's tasks, if there is one worker or for as long as the work is short."""
        if self._pool or not (worker.engine.in_process and self._has_task()):
            return
        started, done_before = time.monotonic(), self._queue.done
        with threadpool_limits(1):
            while self._has_task():
                elapsed, due = time.monotonic() - started, self._queue.due
                # Original fits have no unit cost before they are made, so go by the pace so far.
                pace = elapsed / max(self._queue.done - done_before, 1)
                left = self._planner.unit_costs.total_seconds(due) or pace * due.total()
                if self.workers > 1 and elapsed + left >= _SHORT_SECONDS:
                    return
                for task in self._queue.take():
                    for event in worker.fit(task, self._planner.previous(task)):
                        self._record(event)
                        self._show_and_save_if_due()

    def _fit_in_pool(self, worker: Worker) -> None:
        if not self._has_task():
            return
        from mplus_boot.run.pool import WorkerPool  # late, since short work needs no processes

        pool = self._pool = self._pool or WorkerPool(worker.engine, self.workers)
        while (has_task := self._has_task()) or pool.busy:
            if has_task and pool.busy < self.workers:
                pool.start(worker, [(t, self._planner.previous(t)) for t in self._queue.take()])
            else:
                self._show_and_save_if_due()  # only now, so that no worker waits for the disk
                for event in pool.events(WATCH_SECONDS):
                    self._record(event)

    def _has_task(self) -> bool:
        return self._queue.has_task() and not (self._pilot_only and self._is_timed())

    def _is_timed(self) -> bool:
        """Whether the stored fits predict the time of the due ones.

        One model's original fit says nothing of another's. Mplus takes as long on a sample as on
        the original data, but the Python engine needs the pilot.
        """
        needs_pilot = self._planner.engine.in_process and self._queue.pilot
        return self._planner.manifest.series is not None and not needs_pilot

    def _record(self, event: Event) -> None:
        if isinstance(event, TaskEnd):
            self._queue.finish(event)
        else:
            self._planner.store.add(event)

    def _show_and_save_if_due(self) -> None:
        if time.monotonic() - self._shown >= WATCH_SECONDS:
            self._show()
        self._autosave.save_if_due()

    def _save(self, workers: int) -> None:
        self._planner.store.save()
        self._planner.save_manifest(workers)

    def _cost(self) -> Cost:
        planner, due = self._planner, +self._queue.due
        foreseen = foreseen_searches(planner.manifest, planner.share) if due else {}
        return planner.unit_costs.cost(due, foreseen, self.workers)

    def _show(self) -> None:
        self._shown = time.monotonic()
        planner, queue, is_timed = self._planner, self._queue, self._is_timed()
        cost = self._cost()
        if self._on_estimate and is_timed and cost.fits:
            self._on_estimate(cost)
            self._on_estimate = None
        samples = "Timing" if self._pilot_only else "Samples"
        phase = "Original data" if planner.manifest.series is None else samples
        fits, left = cost.fits + cost.harder, cost.seconds if is_timed else None
        self._watch(Progress(phase, queue.done, queue.done + fits, left, fits > queue.due.total()))


def _fit_first_usable(engine: Engine, model: Model, series: Series, original: FitResult) -> None:
    """Fit the first sample that the model can use, even if the study asks for no samples yet."""
    for number in range(1, min(series.count or 1, _SAMPLES_TRIED) + 1):
        request = Request(series.source.sample(number), digest(model.key, series.source.key))
        (fit,) = engine.fit(model, [request], 0, original)
        if fit.status not in (Status.LOST_CATEGORY, Status.UNUSABLE_SAMPLE):
            return


def _describe(faults: Sequence[MachineFault]) -> str:
    lines = [f"  {fault.model}, sample {fault.sample}: {fault.message}" for fault in faults[:5]]
    if len(faults) > len(lines):
        lines.append(f"  and {len(faults) - len(lines):,} more")
    return "\n".join(
        [
            f"faults of the machine kept some fits from being made, in {ATTEMPTS} attempts each:",
            *lines,
            "They count against no model. The other fits are kept, and the same command tries "
            "the missing ones again.",
        ]
    )
