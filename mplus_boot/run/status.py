"""How far a run has come, read from its folder alone."""

import socket
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from mplus_boot.results import Status
from mplus_boot.run.forecast import foreseen_searches
from mplus_boot.run.progress import UnitCosts
from mplus_boot.run.storage.folder import Run
from mplus_boot.run.storage.manifest import MachineFault, Manifest, merged

_SILENT_SECONDS = 600  # after which a process on another computer counts as gone


@dataclass
class ModelCounts:
    """How many of one model's fits are done, and how many due."""

    done: int = 0
    due: int = 0
    failures: Counter[Status] = field(default_factory=Counter)  # among those done


class RunStatus:
    """The counts of a run's present phase: the original data, or the samples."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._store = run.folder.store
        manifests = run.manifests()
        self._store.refresh()
        owners = {each.owner for each in manifests if each.owner and _owner_is_alive(each)}
        self.workers = sum(workers for _, _, workers in owners)  # not counting Slurm jobs
        # There is no manifest until an engine has been chosen.
        self.manifest = manifest = merged(manifests) if manifests else None
        self.phase = "Samples" if manifest and manifest.series else "Original data"
        self._tables = (manifest.series or manifest.originals) if manifest else []
        self._series = (manifest.series or []) if manifest else []
        self._missing = manifest.due(self._store) if manifest else {}
        self.due = sum(map(len, self._missing.values()))
        self.done = max(0, sum(table.stages.size for table in self._tables) - self.due)
        self.samples = sum(len(table.numbers) for table in self._series)

    @property
    def finished(self) -> bool:
        if self.manifest is None or self.manifest.series is None or self.due:
            return False
        return self.complete_samples() == self.samples

    @property
    def seconds(self) -> float:
        """What the fits that are due or foreseen would take one worker."""
        if self.manifest is None or self.finished:
            return 0.0
        due = {fit_set: len(numbers) for fit_set, numbers in self._missing.items()}
        foreseen = foreseen_searches(self.manifest)
        return UnitCosts(self._store, self.manifest).cost(due, foreseen, workers=1).seconds

    @property
    def faults(self) -> list[MachineFault]:
        """The faults of the machine whose fits are still missing."""
        missing = {(each.model, n) for each, numbers in self._missing.items() for n in numbers}
        faults = self.manifest.faults if self.manifest else []
        noted = {(fault.model, fault.sample): fault for fault in reversed(faults)}
        return [noted[fit] for fit in sorted(missing & noted.keys())]

    def complete_samples(self) -> int:
        return sum(len(table.complete(self._store, self.run.key)) for table in self._series)

    def models(self) -> dict[str, ModelCounts]:
        models: defaultdict[str, ModelCounts] = defaultdict(ModelCounts)
        for table in self._tables:
            for column, (model, keys) in enumerate(zip(table.models, table.keys, strict=True)):
                counts, stages = models[model], table.stages[:, column].tolist()
                for number, stage in zip(table.numbers, stages, strict=True):
                    if number not in self._store.samples(keys[stage]):
                        counts.due += 1
                        continue
                    counts.done += 1
                    status = Status(self._store.head(keys[stage], number)["status"])
                    if status is not Status.PROPER:
                        counts.failures[status] += 1
        return dict(models)


def _owner_is_alive(manifest: Manifest) -> bool:
    import psutil  # late, since few runs ask this

    if manifest.owner and manifest.owner[0] == socket.gethostname():
        try:  # a process younger than the manifest has only inherited the owner's id
            process = psutil.Process(manifest.owner[1])
            alive = process.status() != psutil.STATUS_ZOMBIE
            return alive and process.create_time() < manifest.updated + 5
        except psutil.Error:
            return False
    return time.time() - manifest.updated < _SILENT_SECONDS
