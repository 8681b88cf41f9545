"""Which stored fits make up a run. With a ledger, a run can be read without its engine."""

import base64
import itertools
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from mplus_boot.digest import digest
from mplus_boot.engines.nesting import Nesting
from mplus_boot.results import FitResult
from mplus_boot.run.storage.disk import read_json, write_json
from mplus_boot.run.storage.store import Store
from mplus_boot.version import __version__


class FitSeries(NamedTuple):
    """The fits of one model to one source's samples at one stage."""

    key: str
    series: str | None  # None: the original data
    model: str
    stage: int
    below: str | None  # the key of the track one stage down


@dataclass(eq=False)
class StageTable:
    """How far a series has climbed. A row is a sample, and a column a model."""

    series: str | None
    models: tuple[str, ...]
    keys: list[list[str]]  # for each model, its tracks' keys by stage
    stages: np.ndarray  # the stage that each fit has reached or is due at
    settled: np.ndarray  # for each sample, whether those stages are final

    @classmethod
    def blank(cls, series: str | None, count: int, keys: dict[str, str]) -> Self:
        """From each model's key at stage 0."""
        stages = np.zeros((count, len(keys)), dtype=np.uint8)
        chains = [[key] for key in keys.values()]
        return cls(series, tuple(keys), chains, stages, np.zeros(count, dtype=bool))

    @property
    def numbers(self) -> range:
        return range(1) if self.series is None else range(1, len(self.settled) + 1)

    def row(self, number: int) -> int:
        return 0 if self.series is None else number - 1

    def keys_of(self, number: int) -> list[str]:
        """The track that each model's fit to this sample is on."""
        stages = self.stages[self.row(number)].tolist()
        return [chain[stage] for chain, stage in zip(self.keys, stages, strict=True)]

    def track(self, column: int, stage: int) -> FitSeries:
        chain = self.keys[column]
        below = chain[stage - 1] if stage else None
        return FitSeries(chain[stage], self.series, self.models[column], stage, below)

    def due(self, store: Store, numbers: Sequence[int]) -> Iterator[tuple[FitSeries, list[int]]]:
        """The fits of these samples that are known to be needed and are not stored."""
        rows = np.array([self.row(number) for number in numbers], dtype=int)
        for column, chain in enumerate(self.keys):
            stages = self.stages[rows, column].tolist()
            for stage in sorted(set(stages)):
                stored = store.samples(chain[stage])
                pairs = zip(numbers, stages, strict=True)
                if missing := [n for n, at in pairs if at == stage and n not in stored]:
                    yield self.track(column, stage), missing

    def whole(self, store: Store, run: str) -> list[int]:
        """The samples that have all their fits."""
        stored = (number for number in self.numbers if self.is_stored(number, store))
        return [number for number in stored if self._is_final(number, store, run)]

    def is_stored(self, number: int, store: Store) -> bool:
        """Whether a sample has every model's fit at its present stage."""
        return all(number in store.samples(key) for key in self.keys_of(number))

    def _is_final(self, number: int, store: Store, run: str) -> bool:
        if self.settled[self.row(number)]:
            return True
        # A cluster's jobs add fits while nobody keeps the ledger.
        return all(store.is_last(key, number, run) for key in self.keys_of(number))

    def absorb(self, other: Self) -> None:
        """Take in another process's progress, if it worked on the same fits."""
        pairs = zip(self.keys, other.keys, strict=False)
        if self.stages.shape != other.stages.shape or any(a[0] != b[0] for a, b in pairs):
            return
        self.keys = [max(pair, key=len) for pair in zip(self.keys, other.keys, strict=True)]
        self.stages = np.maximum(self.stages, other.stages)
        self.settled |= other.settled


class MachineFault(NamedTuple):
    """A fit that the machine kept from being made."""

    model: str
    sample: int
    message: str


@dataclass(eq=False)
class Manifest:
    engine: tuple[str, str]  # name and version
    originals: list[
        StageTable
    ]  # a model has one to itself, unless nesting makes it wait for others
    series: list[StageTable] | None = None  # None until the originals are fitted
    faults: list[MachineFault] = field(default_factory=list)
    # Who keeps it: the computer, the process and its busy workers. None once that has ended.
    keeper: tuple[str, int, int] | None = None
    updated: float = 0.0
    # Format 1 has none of these. Its `originals` are in the study's order.
    models: Sequence[str] = ()
    nesting: Nesting = field(default_factory=dict)
    version: str = __version__  # of mplus-boot, which drew the samples and gave the verdicts

    @property
    def sheets(self) -> list[StageTable]:
        return [*self.originals, *(self.series or ())]

    def original_keys(self) -> dict[str, str]:
        """The track that each model's fit to the original data is on."""
        pairs = (zip(sheet.models, sheet.keys_of(0), strict=True) for sheet in self.originals)
        keys = dict(itertools.chain(*pairs))
        return {name: keys[name] for name in self.models or keys}

    def original_fits(self, store: Store) -> dict[str, FitResult]:
        """As they are stored, once they are settled."""
        return {name: next(store.fits(key, [0])) for name, key in self.original_keys().items()}

    @property
    def basis(self) -> str:
        """The same for ledgers of the same models, samples and engine."""
        return digest(*(keys[0] for sheet in self.sheets for keys in sheet.keys))

    def save(self, path: Path) -> None:
        series = None if self.series is None else [_as_json(sheet) for sheet in self.series]
        originals = [_as_json(sheet) for sheet in self.originals]
        write_json(path, vars(self) | {"originals": originals, "series": series})

    @classmethod
    def load(cls, path: Path) -> Self | None:
        """None if the file is gone or damaged: the next run writes it anew."""
        content = read_json(path)
        try:
            series = content["series"] and [_from_json(sheet) for sheet in content["series"]]
            return cls(
                tuple(content["engine"]),
                [_from_json(sheet) for sheet in content["originals"]],
                series,
                [MachineFault(*fault) for fault in content["faults"]],
                content["keeper"] and tuple(content["keeper"]),
                content["updated"],
                content.get("models", ()),
                content.get("nesting", {}),
                content.get("version", "0.1.0"),
            )
        except (TypeError, KeyError, ValueError, zlib.error):
            return None


def merged(ledgers: list[Manifest]) -> Manifest:
    """The newest ledger, with the progress of the others that used the same engine."""
    newest, *others = sorted(ledgers, key=lambda ledger: -ledger.updated)
    for other in others:
        if _original_keys(other) != _original_keys(newest):
            continue
        if newest.series is None:
            newest.series = other.series
        for ours, theirs in zip(newest.sheets, other.sheets, strict=False):
            ours.absorb(theirs)
        newest.faults += other.faults
    return newest


def _original_keys(ledger: Manifest) -> list[str]:
    """They cover the engine and its version."""
    return [chain[0] for sheet in ledger.originals for chain in sheet.keys]


def _as_json(sheet: StageTable) -> dict[str, Any]:
    table = np.column_stack([sheet.settled, sheet.stages]).astype(np.uint8)
    packed = base64.b64encode(zlib.compress(table.tobytes(), level=1)).decode()
    return {"series": sheet.series, "models": sheet.models, "keys": sheet.keys, "table": packed}


def _from_json(content: dict[str, Any]) -> StageTable:
    models = tuple(content["models"])
    table = np.frombuffer(zlib.decompress(base64.b64decode(content["table"])), dtype=np.uint8)
    table = table.reshape(-1, len(models) + 1)
    return StageTable(
        content["series"], models, content["keys"], table[:, 1:].copy(), table[:, 0] == 1
    )
