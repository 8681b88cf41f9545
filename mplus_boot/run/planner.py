"""Turns a run and its engine into sheets of fits, and keeps their ledger."""

import os
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

from mplus_boot import limits
from mplus_boot.data.sample import Sample, Source
from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine
from mplus_boot.engines.nesting import checked_against_nested
from mplus_boot.results import CRITERIA, FitResult
from mplus_boot.run.cost import Prices
from mplus_boot.run.escalation import Ladder
from mplus_boot.run.queue import Job
from mplus_boot.run.series import Series
from mplus_boot.run.shard import Shard
from mplus_boot.run.storage.folder import Run
from mplus_boot.run.storage.manifest import FitSeries, Manifest, StageTable
from mplus_boot.run.worker import Block, Fitter, Previous, Samples
from mplus_boot.samples.design import design_of


@dataclass(frozen=True, eq=False)
class _OriginalData:
    """The source whose only sample is number 0."""

    original: Sample

    @property
    def key(self) -> str:
        return digest(self.original.rows, self.original.counts, self.original.clusters)

    def sample(self, number: int) -> Sample:
        return self.original


class Planner:
    """`criteria` decide which fits are near their sample's winner; by default, the study's."""

    def __init__(self, run: Run, engine: Engine, criteria: Sequence[str] = ()) -> None:
        self._run = run
        self.engine = engine
        self._store = run.folder.store
        self._models = {model.name: model for model in run.study.models}
        criteria = criteria or [name for name in run.study.settings.criteria if name in CRITERIA]
        self.ladder = Ladder(engine, self._models, self._store, criteria or ["bic"])
        data = _OriginalData(design_of(run.study).original())
        self._sources: dict[str | None, Source] = {None: data}
        keys = {name: self.ladder.first_key(name, data.key, None) for name in self._models}
        linked = {name: keys.pop(name) for name in self._models if name in self.ladder.linked}
        groups = filter(None, [*({name: key} for name, key in keys.items()), linked])
        self.ledger = Manifest(
            (engine.name, engine.version),
            [StageTable.blank(None, 1, group) for group in groups],
            models=tuple(self._models),
            nesting=self.ladder.nesting,
        )
        self.prices = Prices(self._store, self.ledger)
        self._all_matter: dict[str | None, bool] = {None: True}

    def original_jobs(self) -> list[Job]:
        return [Job(sheet, sheet.numbers, True) for sheet in self.ledger.originals]

    def originals(self) -> dict[str, FitResult]:
        """Once they are settled. They come from the store, so a resumed run sees the same."""
        return checked_against_nested(self.ledger.original_fits(self._store), self.ledger.nesting)

    def adopt(self, series: Sequence[Series], shard: Shard | None = None) -> list[Job]:
        """Make these series the run's, once the originals are settled."""
        total = sum(each.count * len(each.models) for each in series)
        limits.require_at_most(total, limits.FITS, "fits")
        warm = self.ledger.original_keys()
        jobs = []
        for each in series:
            source = each.source.key
            keys = {name: self.ladder.first_key(name, source, warm[name]) for name in each.models}
            sheet = StageTable.blank(each.name, each.count, keys)
            jobs.append(Job(sheet, (shard or Shard(1, 1)).share(sheet.numbers), each.all_matter))
        self.ledger.series = [job.sheet for job in jobs]
        self.prices = Prices(self._store, self.ledger)
        self._sources |= {each.name: each.source for each in series}
        self._all_matter |= {each.name: each.all_matter for each in series}
        return jobs

    def catch_up(self) -> None:
        """Bring every sheet up to date with the fits of every process."""
        self._store.refresh()
        for sheet in self.ledger.sheets:
            self.ladder.climb(sheet, sheet.numbers, self._all_matter[sheet.series])

    def save_ledger(self, shard: Shard | None = None, workers: int = 0) -> None:
        """Each stage and shard has its own file, so that none overwrites what another knows."""
        ledger = self.ledger
        ledger.keeper = (socket.gethostname(), os.getpid(), workers) if workers else None
        ledger.updated = time.time()
        part = "samples" if shard is None else str(shard)
        names = ["originals" if ledger.series is None else part]
        if ledger.series is not None and not workers:
            names += ["finished"] * all(sheet.settled.all() for sheet in ledger.series)
        for name in names:
            ledger.save(self._run.path / "ledgers" / f"{name}.json")

    def other_shards(self, ours: Shard) -> dict[Shard, Manifest]:
        """The ledgers of those that have begun."""
        folder = self._run.path / "ledgers"
        shards = (Shard(number, ours.of) for number in range(1, ours.of + 1))
        found = {
            shard: Manifest.load(folder / f"{shard}.json") for shard in shards if shard != ours
        }
        return {shard: ledger for shard, ledger in found.items() if ledger}

    def fitter(self) -> Fitter:
        originals = {} if self.ledger.series is None else self.ledger.original_fits(self._store)
        samples = Samples(dict(self._sources))
        return Fitter(
            self._run.key, self.engine, self._models, samples, originals, self.ladder.linked
        )

    def previous(self, block: Block) -> list[Previous]:
        track, numbers = block.track, block.numbers
        if track.below is None:
            return [Previous(None, {})] * len(numbers)
        sheets = (each for each in self.ledger.sheets if each.series == track.series)
        sheet = next(each for each in sheets if track.model in each.models)
        keys = self.ladder.nested_tracks(sheet, track.model, track.stage)
        nested = {name: self._store.fits(key, numbers) for name, key in keys.items()}
        return [
            Previous(own, {name: next(fits) for name, fits in nested.items()})
            for own in self._store.fits(track.below, numbers)
        ]

    def block_size(self, track: FitSeries) -> int:
        return self.engine.block_size(self._models[track.model], track.stage)
