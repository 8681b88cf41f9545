"""What an analysis found: all that a report needs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from mplus_boot.results import FitResult
from mplus_boot.study.study import Study
from mplus_boot.summaries.rules import NONE, rules_of
from mplus_boot.summaries.tables import (
    Choice,
    CriterionRow,
    SelectionRate,
    SetMember,
    TableRow,
    Tables,
)

_Row = TypeVar("_Row", bound=TableRow)
_CriterionRow = TypeVar("_CriterionRow", bound=CriterionRow)


@dataclass(frozen=True)
class Summary:
    """An analysis's own tables, and what the user should be told about them."""

    tables: Tables
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verified:
    """How Mplus checked the Python engine's fits. What it found is in two tables."""

    version: str  # of Mplus
    close_under: str | None  # the rule by which the resamples were chosen, if among the same ones
    unfinished: int  # the resamples that it has yet to refit


@dataclass(frozen=True, eq=False)
class Findings:
    analysis: str  # run, parametric, power, split or read
    study: Study
    engine: str
    engine_version: str
    version: str  # of the mplus-boot that made the fits
    originals: Mapping[str, FitResult]
    planned: int  # samples, over all series
    finished: int  # those with all their fits, which are the only ones used
    tables: Mapping[str, pd.DataFrame]  # by their files' stems; absent if they have no rows
    notes: tuple[str, ...]  # whole sentences, the study's own included
    estimates: Callable[[], Iterator[pd.DataFrame]]  # streams estimates.csv in pieces
    remarks: tuple[str, ...] = ()  # as `notes`, but without a bearing on the results
    keeps_categories: bool = True  # whether samples were made to; not in formats 1 to 3
    verified: Verified | None = None
    equivalent: tuple[tuple[str, str], ...] = ()  # models; the first gets the second's wins

    @property
    def criteria(self) -> list[str]:
        """The study's criteria and rules. The first leads the report."""
        return list(rules_of(self.study.settings))

    def rows(self, row_type: type[_Row]) -> list[_Row]:
        """A table's rows. There are none if the table does not apply."""
        table = self.tables.get(row_type.stem)
        return [] if table is None else row_type.read(table)

    def under(self, criterion: str, row_type: type[_CriterionRow]) -> list[_CriterionRow]:
        """A table's rows for one criterion or rule."""
        if row_type not in self._read:
            self._read[row_type] = self.rows(row_type)
        return [row for row in self._read[row_type] if row.criterion == criterion]

    @cached_property
    def _read(self) -> dict[type[TableRow], list[Any]]:
        """The tables that `under` has read, since a report asks for each many times."""
        return {}

    def chosen(self, criterion: str) -> str | None:
        """The model that a criterion or rule selects in the original data."""
        [choice] = self.under(criterion, Choice)
        return None if choice.model == NONE else choice.model

    def by_wins(self, criterion: str) -> list[SelectionRate]:
        """The models' selection rates, the highest first."""
        rates = (row for row in self.under(criterion, SelectionRate) if row.model != NONE)
        return sorted(rates, key=lambda row: -row.wins)

    def winner_and_others(self, criterion: str) -> tuple[SelectionRate | None, list[SelectionRate]]:
        """The original winner's rates, and those of the other models that ever win."""
        found = self.by_wins(criterion)
        own = next((row for row in found if row.model == self.chosen(criterion)), None)
        return own, [row for row in found if row is not own and (row.wins or row.rate_adjusted > 0)]

    def assessed(self, criterion: str) -> list[str]:
        """The models that the confidence set either keeps or rules out."""
        return [row.model for row in self.under(criterion, SetMember) if row.kept is not None]

    @property
    def with_sets(self) -> list[str]:
        """The criteria that have a confidence set."""
        return list(filter(self.plausible, self.criteria))

    def plausible(self, criterion: str) -> list[str]:
        """The models of the confidence set: the selected one, then the others by their p."""
        if len(self.assessed(criterion)) < 2:
            return []
        kept = [row for row in self.under(criterion, SetMember) if row.kept]
        winner = self.chosen(criterion)
        return [row.model for row in sorted(kept, key=lambda row: (row.model != winner, -row.p))]
