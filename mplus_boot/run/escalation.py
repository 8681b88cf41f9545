"""Fits' keys, and which fits go up a stage.

Escalation is replayed from the stored fits, a sample at a time and in rounds. Nothing else enters
it, so every process reaches the same stages whenever and wherever it runs.

A fit that lies below that of a model nested in it goes up too. Where an engine starts from nested
models' solutions, stage l gets those of stage l - 1, which are made first and are part of its key.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine
from mplus_boot.engines.nesting import below_nested, is_below, nearest, nested_models
from mplus_boot.results import Fault, FitResult, penalty
from mplus_boot.run.storage.encoding import fit_of
from mplus_boot.run.storage.manifest import StageTable
from mplus_boot.run.storage.store import Store
from mplus_boot.study.model import Model

_SAMPLES_IN_MEMORY = 50


class Ladder:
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

    @cached_property
    def linked(self) -> set[str]:
        """The models whose stages may depend on a nested model's fit, and those nested models."""
        searched = (name for name in self.nesting if self._top[name])
        return {each for name in searched for each in (name, *self.nesting[name])}

    def first_key(self, name: str, source: str, original: str | None) -> str:
        """The key of a model's track at stage 0. `original` is the key of its warm start."""
        engine, model = self._engine, self._models[name]
        search = engine.search(model, 0)
        return digest(model.key, source, engine.name, engine.version, search, original)

    def climb(self, sheet: StageTable, numbers: Sequence[int], all_matter: bool) -> None:
        """Take these samples as far as the stored fits decide."""
        for start in range(0, len(numbers), _SAMPLES_IN_MEMORY):
            self._climb(sheet, numbers[start : start + _SAMPLES_IN_MEMORY], all_matter)

    def _climb(self, sheet: StageTable, numbers: Sequence[int], all_matter: bool) -> None:
        climbing = [number for number in numbers if not sheet.settled[sheet.row(number)]]
        while ready := [number for number in climbing if sheet.is_stored(number, self._store)]:
            # A model at a time, since that is how the fits lie in the store.
            by_model = zip(*map(sheet.keys_of, ready), strict=True)
            samples = list(zip(*(self._fits(keys, ready) for keys in by_model), strict=True))
            shape = (len(ready), len(sheet.models))
            behind = np.zeros(shape) if all_matter else gaps(samples, self._criteria)
            climbing = [
                number
                for number, fits, row in zip(ready, samples, behind.tolist(), strict=True)
                if self._escalate(sheet, number, fits, row)
            ]

    def _fits(self, keys: Sequence[str], numbers: Sequence[int]) -> list[FitResult]:
        return [fit_of(self._store.head(*fit)) for fit in zip(keys, numbers, strict=True)]

    def _escalate(
        self, sheet: StageTable, number: int, fits: Sequence[FitResult], behind: list[float]
    ) -> bool:
        """Raise the fits that want it, and say whether any did."""
        row = sheet.row(number)
        stages = sheet.stages[row].tolist()
        rising: set[int] = set()
        for column, name in enumerate(sheet.models):
            if stages[column] < self._top[name] and self._wants_more(sheet, column, fits, behind):
                rising |= self._first_to_rise(sheet, column, stages)
        for column in rising:
            sheet.stages[row, column] += 1
            self._key(sheet, column, stages[column] + 1)
        sheet.settled[row] = not rising
        return bool(rising)

    def nested_tracks(self, sheet: StageTable, name: str, stage: int) -> dict[str, str]:
        """By nested model, the key of the track whose fits this stage also starts from."""
        return {
            sheet.models[inner]: self._key(sheet, inner, stage - 1)
            for inner in (self._starts_from(sheet.models, name) if stage else ())
        }

    def _key(self, sheet: StageTable, column: int, stage: int) -> str:
        """The key of a model's track at this stage or its highest, which the sheet then holds."""
        chain, name = sheet.keys[column], sheet.models[column]
        stage = min(stage, self._top[name])
        while len(chain) <= stage:
            search = self._engine.search(self._models[name], len(chain))
            nested = self.nested_tracks(sheet, name, len(chain)).values()
            chain.append(digest(chain[-1], search, *sorted(nested)))
        return chain[stage]

    def _wants_more(
        self, sheet: StageTable, column: int, fits: Sequence[FitResult], behind: list[float]
    ) -> bool:
        name, fit = sheet.models[column], fits[column]
        if Fault.UNIDENTIFIABLE in fit.faults or not (fit.proper or fit.faults):
            return False
        nested = self._starts_from(sheet.models, name)
        if nested and fit.stage == 0 and behind[column] <= 0:
            return True  # no winner stands without a start from their solutions
        if self._engine.starts_from_nested:  # it gains only from those that it has not yet had
            rivals = [inner for inner in nested if fits[inner].stage >= fit.stage]
        else:
            rivals = [inner for inner in self._nested(sheet.models, name) if fits[inner].proper]
        for inner in rivals:
            if is_below(fit.loglik, fits[inner].loglik):
                fit = fit.with_faults(below_nested(sheet.models[inner]))
        return self._engine.wants_more(self._models[name], fit, behind[column])

    def _first_to_rise(self, sheet: StageTable, column: int, stages: list[int]) -> set[int]:
        """This fit, or else the nested models' fits that its next stage must wait for."""
        lagging = (
            inner
            for inner in self._starts_from(sheet.models, sheet.models[column])
            if stages[inner] < min(stages[column], self._top[sheet.models[inner]])
        )
        first = {each for inner in lagging for each in self._first_to_rise(sheet, inner, stages)}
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

    Where no fit is proper, any with a loglikelihood would win, and its gap is 0.
    """
    figures = [
        [(f.loglik, f.n_parameters, f.n or None, f.proper) for f in fits] for fits in samples
    ]
    loglik, n_parameters, n, proper = np.moveaxis(np.array(figures, dtype=float), -1, 0)
    values = np.array([-2 * loglik + penalty(name, n_parameters, n) for name in criteria])
    known = np.isfinite(values)
    best = np.min(values, axis=-1, keepdims=True, initial=math.inf, where=known & (proper == 1))
    behind = np.subtract(values, best, out=np.zeros_like(values), where=known & np.isfinite(best))
    return np.where(known, behind, math.inf).min(axis=0)
