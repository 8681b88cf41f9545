"""Which fits a run needs: their keys, and their escalation to harder searches.

Escalation goes a sample at a time and in rounds. Once every model's fit is stored, those that need
a harder search rise by one stage, until none does. Only stored fits enter the decision, so every
process reaches the same stages whenever and wherever it runs.

A fit that lies below that of a model nested in it rises too. Where an engine starts from nested
models' solutions, stage s gets those of stage s - 1, which are made first and are part of its key.

Once the fits to the original data are final, an engine may test each model in one further task.
In a sample, DIFFTEST is made with the restricted model's fit, whose key covers the general models.
"""

import itertools
import math
import os
import socket
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

import numpy as np

from mplus_boot import limits
from mplus_boot.criteria import CRITERIA, CRITERION_FIGURES
from mplus_boot.data.sample import Sample, Source
from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine, TestsAfterSearch
from mplus_boot.engines.nesting import (
    below_nested,
    is_below,
    nearest,
    nested_models,
)
from mplus_boot.results import Fault, FitResult
from mplus_boot.run.progress import UnitCosts
from mplus_boot.run.series import Series, originals_of
from mplus_boot.run.shard import Shard
from mplus_boot.run.sharing import Sharing
from mplus_boot.run.storage.encoding import fit_of
from mplus_boot.run.storage.folder import Run
from mplus_boot.run.storage.manifest import TESTS, FitSet, Manifest, StageTable
from mplus_boot.run.storage.store import Store
from mplus_boot.run.worker import Bundle, Previous, SampleCache, Task, Worker
from mplus_boot.samples.design import design_of
from mplus_boot.study.model import Model

_SAMPLES_IN_MEMORY = 50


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
    """Keeps a run's manifest up to date with the store, and turns the due fits into tasks.

    The information `criteria` decide which fits are near their sample's winner.
    """

    def __init__(
        self, run: Run, engine: Engine, criteria: Sequence[str], shard: Shard | None = None
    ) -> None:
        self.run = run
        self.engine = engine
        self.store = run.folder.store
        self._shard = shard
        self._models = {model.name: model for model in run.study.models}
        self._escalation = Escalation(engine, self._models, self.store, criteria)
        data = _OriginalData(design_of(run.study).original())
        self._sources: dict[str | None, Source] = {None: data}
        self._all_matter: dict[str | None, bool] = {None: True}
        self._sharing = Sharing(run.study, run.analysis, engine)
        keys = {name: self._first_key(name, data, None) for name in self._models}
        linked = {name: keys.pop(name) for name in self._models if name in self._escalation.linked}
        groups = filter(None, [*({name: key} for name, key in keys.items()), linked])
        self.manifest = Manifest(
            (engine.name, engine.version),
            [StageTable.blank(None, 1, group) for group in groups],
            models=tuple(self._models),
            nesting=self._escalation.nesting,
            general={name: self._models[name].key for name in self._sharing.general_names},
        )
        self.unit_costs = UnitCosts(self.store, self.manifest)

    def originals(self) -> dict[str, FitResult]:
        """The final fits to the original data, from the store, so a resumed run sees the same."""
        return originals_of(self.manifest, self.store, self.run.study)

    def set_series(self, series: Sequence[Series]) -> list[StageTable]:
        """Make these series the run's. The fits to the original data must be final."""
        total = sum(each.count * len(each.models) for each in series)
        limits.require_at_most(total, limits.FITS, "fits")
        warm = self.manifest.original_keys()
        self._sharing.follow(self.originals())
        for name, general in self._sharing.general.items():
            warm[name] = digest(
                warm[name], *sorted(self.manifest.original_keys()[g] for g in general)
            )
        self.manifest.series = tables = []
        for each in series:
            keys = {name: self._first_key(name, each.source, warm[name]) for name in each.models}
            tables.append(StageTable.blank(each.name, each.count, keys))
            self._sources[each.name], self._all_matter[each.name] = each.source, each.all_matter
        self.unit_costs = UnitCosts(self.store, self.manifest)
        return tables

    def share(self, table: StageTable) -> range:
        """The samples that this process is to fit. Every shard fits the original data."""
        if self._shard is None or table.series is None:
            return table.numbers
        return self._shard.share(table.numbers)

    def escalate(self, table: StageTable, numbers: Sequence[int]) -> None:
        """Raise these samples' stages as far as the stored fits decide."""
        for start in range(0, len(numbers), _SAMPLES_IN_MEMORY):
            some = numbers[start : start + _SAMPLES_IN_MEMORY]
            self._escalation.replay(table, some, self._all_matter[table.series])
        if table.series is None and table.final.all():
            table.tests = dict(self._test_keys(table))

    def catch_up(self) -> None:
        """Bring the manifest up to date with the fits of every process."""
        self.store.refresh()
        for table in self.manifest.tables:
            self.escalate(table, table.numbers)

    def save_manifest(self, workers: int = 0) -> None:
        """Each phase and shard has its own file, so that none overwrites what another knows."""
        manifest, series = self.manifest, self.manifest.series
        manifest.owner = (socket.gethostname(), os.getpid(), workers) if workers else None
        manifest.updated = time.time()
        name = "originals" if series is None else str(self._shard or "samples")
        manifest.save(self.run.manifest_path(name))
        if series is not None and not workers and all(table.final.all() for table in series):
            manifest.save(self.run.manifest_path("finished"))

    def shard_conflicts(self, series: Sequence[Series]) -> str:
        """A message, if other shards have made fits that cannot be joined with this one's."""
        if self._shard is None:
            return ""
        self.set_series(series)
        return self._shard.conflicts(self.run, self.manifest)

    def bundles(self, due: Iterable[tuple[FitSet, Sequence[int]]]) -> list[Bundle]:
        """These fits as tasks, and those that share work together."""
        return self._sharing.bundles(due)

    def pilot(self, bundles: Iterable[Bundle]) -> list[Task]:
        """The first task of each model that has not been timed on any sample."""
        firsts: dict[str, Task] = {}
        for task in itertools.chain(*bundles):
            if task.fit_set.series is not None:
                firsts.setdefault(task.fit_set.model, task)
        return [task for model, task in firsts.items() if not self.unit_costs.is_timed(model)]

    def worker(self) -> Worker:
        """A worker for the tasks of the present phase."""
        originals = {} if self.manifest.series is None else self.manifest.original_fits(self.store)
        samples, linked = SampleCache(dict(self._sources)), self._escalation.linked
        tests = self.run.study.settings.alpha, self._sharing.general
        return Worker(self.run.key, self.engine, self._models, samples, originals, linked, *tests)

    def previous(self, task: Task) -> list[Previous]:
        """For each of a task's fits, the stored fits that it starts from."""
        fit_set, numbers = task.fit_set, task.numbers
        if fit_set.below is None:
            return [Previous(None, {})] * len(numbers)
        tables = (each for each in self.manifest.tables if each.series == fit_set.series)
        table = next(each for each in tables if fit_set.model in each.models)
        if fit_set.stage == TESTS:
            self.escalate(table, numbers)  # a cluster's job has not yet done so
            keys = self._escalation.final_nested_keys(table, fit_set.model)
        else:
            keys = self._escalation.nested_keys(table, fit_set.model, fit_set.stage)
        nested = {name: self.store.fits(key, numbers) for name, key in keys.items()}
        return [
            Previous(own, {name: next(fits) for name, fits in nested.items()})
            for own in self.store.fits(fit_set.below, numbers)
        ]

    def _test_keys(self, table: StageTable) -> Iterator[tuple[str, str]]:
        """The models of a final table of the original data that get tests, each with their key."""
        engine, alpha = self.engine, self.run.study.settings.alpha
        for name, key in zip(table.models, table.keys_of(0), strict=True):
            if general := self._sharing.in_original.get(name):
                yield (
                    name,
                    digest(key, "differences", *sorted(self._models[g].key for g in general)),
                )
            elif isinstance(engine, TestsAfterSearch) and (
                tests := engine.describe_tests(self._models[name], alpha)
            ):
                nested = self._escalation.final_nested_keys(table, name).values()
                yield name, digest(key, tests, *sorted(nested))

    def _first_key(self, name: str, source: Source, original: str | None) -> str:
        """The key of a model's fits at stage 0. `original` is the key of their warm start."""
        engine, model = self.engine, self._models[name]
        search = engine.describe_search(model, 0)
        return digest(model.key, source.key, engine.name, engine.version, search, original)


class Escalation:
    """Decides which fits need a harder search, and notes their stages and keys in a table."""

    def __init__(
        self, engine: Engine, models: Mapping[str, Model], store: Store, criteria: Sequence[str]
    ) -> None:
        self._engine = engine
        self._models = models
        self._store = store
        self._criteria = criteria
        self._top = {name: engine.top_stage(model) for name, model in models.items()}
        self._nested = cache(self._nested_columns)
        self._starts_from = cache(self._starting_columns)
        self.nesting = nested_models(list(models.values()))
        # The models whose stages may depend on a nested model's fit, and those nested models.
        searched = (name for name in self.nesting if self._top[name])
        self.linked = {each for name in searched for each in (name, *self.nesting[name])}

    def replay(self, table: StageTable, numbers: Sequence[int], all_matter: bool) -> None:
        """Go through the rounds of these samples, until each is final or lacks a fit."""
        rising = [number for number in numbers if not table.final[table.row(number)]]
        while ready := [number for number in rising if table.is_stored(number, self._store)]:
            if not any(map(self._top.get, table.models)):  # no model has a harder search
                table.final[[*map(table.row, ready)]] = True
                return
            # A model at a time, since that is how the fits lie in the store.
            by_model = zip(*map(table.keys_of, ready), strict=True)
            samples = list(zip(*(self._fits(keys, ready) for keys in by_model), strict=True))
            shape = (len(ready), len(table.models))
            behind = np.zeros(shape) if all_matter else gaps(samples, self._criteria)
            rising = [
                number
                for number, fits, row in zip(ready, samples, behind.tolist(), strict=True)
                if self._round(table, number, fits, row)
            ]

    def nested_keys(self, table: StageTable, name: str, stage: int) -> dict[str, str]:
        """By nested model, the key of the fits that this model also starts from at this stage."""
        return {
            table.models[inner]: self._key(table, inner, stage - 1)
            for inner in (self._starts_from(table.models, name) if stage else ())
        }

    def final_nested_keys(self, table: StageTable, name: str) -> dict[str, str]:
        """The same for a model's tests, which start from the final fits to the original data."""
        keys = table.keys_of(0)
        return {table.models[inner]: keys[inner] for inner in self._starts_from(table.models, name)}

    def _fits(self, keys: Sequence[str], numbers: Sequence[int]) -> list[FitResult]:
        return [fit_of(self._store.head(*fit)) for fit in zip(keys, numbers, strict=True)]

    def _round(
        self, table: StageTable, number: int, fits: Sequence[FitResult], behind: list[float]
    ) -> bool:
        """Raise the stages of a sample's fits that need it, and say whether any did."""
        row = table.row(number)
        stages = table.stages[row].tolist()
        rising: set[int] = set()
        for column, name in enumerate(table.models):
            if stages[column] < self._top[name] and self._needs_more(table, column, fits, behind):
                rising |= self._first_to_rise(table, column, stages)
        for column in rising:
            table.stages[row, column] += 1
            self._key(table, column, stages[column] + 1)
        table.final[row] = not rising
        return bool(rising)

    def _key(self, table: StageTable, column: int, stage: int) -> str:
        """The key of a model's fits at this stage or at its highest. Adds it to the table."""
        keys, name = table.keys[column], table.models[column]
        stage = min(stage, self._top[name])
        while len(keys) <= stage:
            search = self._engine.describe_search(self._models[name], len(keys))
            nested = self.nested_keys(table, name, len(keys)).values()
            keys.append(digest(keys[-1], search, *sorted(nested)))
        return keys[stage]

    def _needs_more(
        self, table: StageTable, column: int, fits: Sequence[FitResult], behind: list[float]
    ) -> bool:
        name, fit = table.models[column], fits[column]
        if Fault.UNIDENTIFIABLE in fit.faults or not (fit.proper or fit.faults):
            return False
        nested = self._starts_from(table.models, name)
        # Without latent classes, a sample's start at the original data's maximum is enough.
        is_in_doubt = table.series is None or self._models[name].spec.variables.latent_classes
        if nested and is_in_doubt and fit.stage == 0 and behind[column] <= 0:
            return True  # a winner must have been started from its nested models' solutions
        if self._engine.starts_from_nested:  # only solutions that it has not yet had can help
            rivals = [inner for inner in nested if fits[inner].stage >= fit.stage]
        else:
            rivals = [inner for inner in self._nested(table.models, name) if fits[inner].proper]
        for inner in rivals:
            if is_below(fit.loglik, fits[inner].loglik):
                fit = fit.with_faults(below_nested(table.models[inner]))
        return self._engine.wants_more(self._models[name], fit, behind[column])

    def _first_to_rise(self, table: StageTable, column: int, stages: list[int]) -> set[int]:
        """This fit's column, or else those of the nested fits that its next stage must wait for."""
        lagging = (
            inner
            for inner in self._starts_from(table.models, table.models[column])
            if stages[inner] < min(stages[column], self._top[table.models[inner]])
        )
        first = {each for inner in lagging for each in self._first_to_rise(table, inner, stages)}
        return first or {column}

    def _nested_columns(self, models: tuple[str, ...], name: str) -> list[int]:
        return [models.index(each) for each in self.nesting.get(name, ()) if each in models]

    def _starting_columns(self, models: tuple[str, ...], name: str) -> list[int]:
        """The nearest nested models. One that needs no search has no solution to add."""
        if not self._engine.starts_from_nested:
            return []
        searched = [each for each in models if self._top[each]]
        return [models.index(each) for each in nearest(self.nesting, name, searched)]


def gaps(samples: Sequence[Sequence[FitResult]], criteria: Sequence[str]) -> np.ndarray:
    """How far each fit lies behind its sample's best proper fit, on its closest criterion.

    The axes are sample and model. Where no fit is proper, any with a loglikelihood has a gap of 0.
    """
    read = attrgetter(*CRITERION_FIGURES, "proper")
    table = np.array([[*map(read, fits)] for fits in samples], dtype=float)
    *figures, proper = np.moveaxis(table, -1, 0)
    named = dict(zip(CRITERION_FIGURES, figures, strict=True))
    with np.errstate(all="ignore"):  # a fit that failed may have no cases
        values = np.array([CRITERIA[name].value(named) for name in criteria])
    known = np.isfinite(values)
    best = np.min(values, axis=-1, keepdims=True, initial=math.inf, where=known & (proper == 1))
    behind = np.subtract(values, best, out=np.zeros_like(values), where=known & np.isfinite(best))
    return np.where(known, behind, math.inf).min(axis=0)
