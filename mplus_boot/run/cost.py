"""What fits take in time and disk space, judged from those already made."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from mplus_boot.run.storage.manifest import FitSeries, Manifest
from mplus_boot.run.storage.store import Spent, Store

# Until one has been timed, a harder search is taken to cost as 4000 starts do against 100.
ESCALATION_FACTOR = 40
CSV_ROW_BYTES = 270  # what a fit adds to fits.csv


@dataclass(frozen=True)
class Cost:
    """Of the fits that are known to be due."""

    fits: int
    seconds: float  # on the clock
    bytes: int
    workers: int

    def __str__(self) -> str:
        if not self.fits:
            return "No fits are left to make."
        workers = "one worker" if self.workers == 1 else f"{self.workers} workers"
        return (
            f"{self.fits:,} fits to go: roughly {duration(self.seconds)} with {workers} and "
            f"{max(self.bytes / 1e6, 0.1):,.1f} MB of disk, before any harder searches."
        )


class Prices:
    """A track is priced by its own fits, or else by its model's other fits at that stage.

    The fit to the original data comes last: it has no warm start and shares no work.
    """

    def __init__(self, store: Store, ledger: Manifest) -> None:
        self._store = store
        self._chains: defaultdict[str, list[list[str]]] = defaultdict(list)
        for sheet in reversed(ledger.sheets):
            for model, chain in zip(sheet.models, sheet.keys, strict=True):
                self._chains[model].append(chain)

    def is_timed(self, model: str) -> bool:
        """Whether the model has been fitted to any sample."""
        return any(self._store.spent(chain[0]).fits for chain in self._chains[model][:-1])

    def seconds(self, track: FitSeries) -> float:
        """For one fit; 0 if there is nothing to go by."""
        if spent := self._like(track):
            return spent.seconds / spent.fits
        below = self._store.spent(track.below) if track.below else Spent()
        return ESCALATION_FACTOR * below.seconds / max(below.fits, 1)

    def total_seconds(self, due: Mapping[FitSeries, int]) -> float:
        return sum(count * self.seconds(track) for track, count in due.items())

    def total_bytes(self, due: Mapping[FitSeries, int]) -> int:
        likes = ((self._like(track), count) for track, count in due.items())
        stored = sum(count * spent.size // spent.fits for spent, count in likes if spent)
        return stored + CSV_ROW_BYTES * sum(due.values())

    def _like(self, track: FitSeries) -> Spent | None:
        others = (chain[track.stage] for chain in self._chains[track.model] if chain[track.stage :])
        spent = map(self._store.spent, itertools.chain([track.key], others))
        return next((each for each in spent if each.fits), None)


def duration(seconds: float) -> str:
    """In the largest unit of which there are two."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{round(seconds)} seconds" if seconds >= 1.5 else "a second"
