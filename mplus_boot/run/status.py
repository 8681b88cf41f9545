"""Where a run stands, read from its folder alone."""

import socket
import time
from collections import Counter
from dataclasses import dataclass
from typing import Self

import psutil

from mplus_boot.results import Status
from mplus_boot.run.cost import Prices
from mplus_boot.run.storage.folder import Run
from mplus_boot.run.storage.manifest import FitSeries, MachineFault, Manifest, StageTable, merged
from mplus_boot.run.storage.store import Store

_SILENT_SECONDS = 600  # after which a process on another computer counts as gone


@dataclass(frozen=True)
class ModelStanding:
    done: int
    due: int
    failures: Counter[Status]  # among those done


@dataclass(frozen=True, eq=False)
class Standing:
    """Counts are of the stage that the run is in: the original data, or the samples."""

    run: Run
    ledger: Manifest | None  # None until an engine has been chosen
    workers: int  # of runs and shards that are under way, a cluster's jobs apart
    waiting: Counter[FitSeries]

    @classmethod
    def of(cls, run: Run) -> Self:
        ledgers = run.ledgers()
        store = run.folder.store
        store.refresh()
        if not ledgers:
            return cls(run, None, 0, Counter())
        at_work = {each.keeper for each in ledgers if each.keeper and _is_kept(each)}
        ledger = merged(ledgers)
        due = (each for sheet in ledger.sheets for each in sheet.due(store, sheet.numbers))
        waiting: Counter[FitSeries] = Counter()
        for track, numbers in due:
            waiting[track] += len(numbers)
        return cls(run, ledger, sum(workers for _, _, workers in at_work), waiting)

    @property
    def stage(self) -> str:
        return "Samples" if self.ledger and self.ledger.series else "Original data"

    @property
    def sheets(self) -> list[StageTable]:
        return (self.ledger.series or self.ledger.originals) if self.ledger else []

    @property
    def due(self) -> int:
        return self.waiting.total()

    @property
    def done(self) -> int:
        return max(0, sum(sheet.stages.size for sheet in self.sheets) - self.due)

    @property
    def finished(self) -> bool:
        if self.ledger is None or self.ledger.series is None or self.due:
            return False
        return self.whole_samples() == self.samples

    @property
    def samples(self) -> int:
        return sum(len(sheet.numbers) for sheet in self.sheets if sheet.series is not None)

    @property
    def seconds(self) -> float:
        """What the fits that are due would take one worker."""
        return Prices(self._store, self.ledger).total_seconds(self.waiting) if self.ledger else 0.0

    @property
    def faults(self) -> list[MachineFault]:
        """Those that have not been overcome since."""
        lacking = {
            (track.model, number)
            for sheet in self.sheets
            for track, numbers in sheet.due(self._store, sheet.numbers)
            for number in numbers
        }
        noted = {
            (f.model, f.sample): f for f in reversed(self.ledger.faults if self.ledger else [])
        }
        return [noted[fit] for fit in sorted(lacking & noted.keys())]

    def whole_samples(self) -> int:
        series = (sheet for sheet in self.sheets if sheet.series is not None)
        return sum(len(sheet.whole(self._store, self.run.key)) for sheet in series)

    def models(self) -> dict[str, ModelStanding]:
        statuses: dict[str, Counter[str | None]] = {}  # None: due
        for sheet in self.sheets:
            for column, (model, keys) in enumerate(zip(sheet.models, sheet.keys, strict=True)):
                at = zip(sheet.numbers, sheet.stages[:, column].tolist(), strict=True)
                found = (self._status(keys[stage], number) for number, stage in at)
                statuses.setdefault(model, Counter()).update(found)
        return {model: _model_standing(counts) for model, counts in statuses.items()}

    def _status(self, key: str, number: int) -> str | None:
        stored = number in self._store.samples(key)
        return self._store.head(key, number)["status"] if stored else None

    @property
    def _store(self) -> Store:
        return self.run.folder.store


def _model_standing(counts: Counter[str | None]) -> ModelStanding:
    failed = {Status(s): n for s, n in counts.items() if s is not None and s != Status.PROPER}
    return ModelStanding(counts.total() - counts[None], counts[None], Counter(failed))


def _is_kept(ledger: Manifest) -> bool:
    if ledger.keeper and ledger.keeper[0] == socket.gethostname():
        try:  # a process younger than the ledger has only inherited the number
            process = psutil.Process(ledger.keeper[1])
            alive = process.status() != psutil.STATUS_ZOMBIE
            return alive and process.create_time() < ledger.updated + 5
        except psutil.Error:
            return False
    return time.time() - ledger.updated < _SILENT_SECONDS
