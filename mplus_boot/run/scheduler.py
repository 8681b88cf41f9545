"""Makes the fits that a run still lacks, on this computer."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from threadpoolctl import threadpool_limits

from mplus_boot.engines.base import Engine
from mplus_boot.errors import MachineError
from mplus_boot.results import FitResult
from mplus_boot.run.cost import Cost
from mplus_boot.run.planner import Planner
from mplus_boot.run.progress import Progress, Watch
from mplus_boot.run.queue import ATTEMPTS, Agenda, Job
from mplus_boot.run.series import Series
from mplus_boot.run.shard import Shard, describe_shards
from mplus_boot.run.storage.folder import Run
from mplus_boot.run.storage.manifest import FitSeries, MachineFault
from mplus_boot.run.worker import Block, Ended, Event, Fitter
from mplus_boot.run.workers import Workers, allowed_cores, ending_gently

SAVE_SECONDS = 2.0
_WATCH_SECONDS = 0.25
_TINY_SECONDS = 3.0  # a job this short is over before processes would have started


class Scheduler:
    """Call `fit_originals`, then `fit_series`, and take the results from the run.

    Workers wait between the two. Leaving a `with` block ends them.
    """

    def __init__(
        self,
        run: Run,
        engine: Engine,
        shard: Shard | None = None,
        watch: Watch | None = None,
        criteria: Sequence[str] = (),
    ) -> None:
        self._planner = Planner(run, engine, criteria)
        self._engine = engine
        self._store = run.folder.store
        self._shard = shard
        self._batch = run.study.settings.batch
        self._watch = watch
        self._timed: Callable[[Cost], None] | None = None
        cores = allowed_cores()
        self.workers = min(run.study.settings.jobs or cores, cores)
        self._saved = self._watched = time.monotonic()
        self._failed_saves = 0
        self._pool: Workers | None = None
        self._meanwhile: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dismiss()

    def fit_originals(self) -> dict[str, FitResult]:
        """Every model's fit to the original data. Every shard makes those not yet stored."""
        self._settle("Original data", self._planner.original_jobs())
        return self._planner.originals()

    def estimate(self, series: Sequence[Series]) -> Cost:
        """What `fit_series` would take. The Python engine is first timed on a pilot."""
        jobs = self._planner.adopt(series, self._shard)
        self._settle("Timing", jobs, lambda: self._engine.in_process and bool(self._agenda.pilot))
        return self._cost(self._first_searches())

    def shards_apart(self, series: Sequence[Series]) -> str:
        """A message, if other shards have made fits that cannot be joined with this one's."""
        if self._shard is None:
            return ""
        self._planner.adopt(series, self._shard)
        return describe_shards(self._planner.ledger, self._planner.other_shards(self._shard))

    def fit_series(
        self,
        series: Sequence[Series],
        timed: Callable[[Cost], None] | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> None:
        """Fit all samples, or the shard's.

        Args:
            timed: Is told the cost as soon as that is known.
            meanwhile: Is called once, if this process gets to wait for workers.

        Raises:
            MachineError: Once all else is done, if faults of the machine kept fits from being made.
        """
        self._timed, self._meanwhile = timed, meanwhile
        # A batch that proves wrong also sends the model's earlier fits up a stage.
        for _ in range(2 if self._batch else 1):
            self._settle("Samples", self._planner.adopt(series, self._shard))
        self._dismiss()

    def _dismiss(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None

    def _settle(
        self, stage: str, jobs: Sequence[Job], go_on: Callable[[], bool] = lambda: True
    ) -> None:
        planner = self._planner
        self._store.refresh()
        self._stage, self._go_on = stage, go_on
        self._agenda = agenda = Agenda(
            jobs, planner.ladder, self._store, planner.prices, planner.block_size, self.workers
        )
        planner.ledger.faults = agenda.faults
        try:
            with ending_gently():
                self._save(self.workers)
                self._show()
                if self._next():
                    fitter = planner.fitter()
                    self._work_here(fitter)
                    self._work_side_by_side(fitter)
                self._store.save()
        except BaseException:
            with suppress(MachineError):
                self._save(0)  # first, as an impatient second Ctrl-C ends all this
            self._dismiss()
            raise
        planner.catch_up()
        self._save(0)
        self._show()
        if agenda.faults:
            self._dismiss()
            raise MachineError(describe_faults(agenda.faults))

    def _next(self) -> Block | None:
        block = self._agenda.next()
        return block if self._go_on() else None

    def _work_here(self, fitter: Fitter) -> None:
        """Fit in this very process, for as long as others would not pay."""
        if self._pool or not self._engine.in_process:
            return
        started, found = time.monotonic(), self._agenda.done
        with threadpool_limits(1):
            while self._next():
                if self.workers > 1 and not self._is_tiny(started, self._agenda.done - found):
                    return
                block = self._agenda.take()
                for event in fitter.fit(block, self._planner.previous(block)):
                    self._note(event)
                    self._tick()

    def _is_tiny(self, started: float, made: int) -> bool:
        spent, due = time.monotonic() - started, self._agenda.due
        # Original fits have no price before they are made, so those go by the pace so far.
        left = self._planner.prices.total_seconds(due) or spent * due.total() / max(made, 1)
        return spent + left < _TINY_SECONDS

    def _work_side_by_side(self, fitter: Fitter) -> None:
        if not self._next():
            return
        if self._pool:
            self._pool.brief(fitter)
        workers = self._pool = self._pool or Workers(fitter, self.workers)
        self._agenda.put_last_listed_first()
        busy = 0
        while (block := self._next()) or busy:
            if block and busy < self.workers:
                busy += 1
                workers.start(self._agenda.take(), self._planner.previous(block))
                continue
            if self._meanwhile:
                self._meanwhile()
                self._meanwhile = None
            self._tick()  # only now, so that no worker waits for the disk
            for event in workers.events(_WATCH_SECONDS):
                busy -= isinstance(event, Ended)
                self._note(event)

    def _first_searches(self) -> Counter[FitSeries]:
        """The due fits that the pilot has timed; a harder search's price may be a guess."""
        return Counter({track: n for track, n in self._agenda.due.items() if n and not track.stage})

    def _cost(self, due: Counter[FitSeries]) -> Cost:
        prices = self._planner.prices
        seconds = prices.total_seconds(due) / self.workers
        return Cost(due.total(), seconds, prices.total_bytes(due), self.workers)

    def _note(self, event: Event) -> None:
        if isinstance(event, Ended):
            self._agenda.end(event)
        else:
            self._store.add(event)

    def _tick(self) -> None:
        now = time.monotonic()
        if now - self._watched >= _WATCH_SECONDS:
            self._show()
        if now - self._saved >= SAVE_SECONDS:
            try:
                self._save(self.workers)
                self._failed_saves = 0
            except MachineError:
                self._failed_saves += 1
                if self._failed_saves >= ATTEMPTS:
                    raise

    def _save(self, workers: int) -> None:
        self._saved = time.monotonic()
        self._store.save()
        self._planner.save_ledger(self._shard, workers)

    def _show(self) -> None:
        self._watched = time.monotonic()
        # Mplus takes as long on a resample as on the original data. The Python engine does not.
        is_timed = not (self._engine.in_process and self._agenda.pilot)
        if self._planner.ledger.series is None:
            is_timed = False  # one model's original fit says nothing of the next one's
        cost, done = self._cost(+self._agenda.due), self._agenda.done
        if self._timed and is_timed and (first := self._first_searches()):
            self._timed(self._cost(first))
            self._timed = None
        if self._watch:
            left = cost.seconds if is_timed else None
            self._watch(Progress(self._stage, done, done + cost.fits, left))


def describe_faults(faults: Sequence[MachineFault]) -> str:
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
