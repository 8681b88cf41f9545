"""From tables to the Dataset of one input: the columns that it uses, and no others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mplus_boot.data.dataset import Dataset
from mplus_boot.data.read.identifiers import kept_apart
from mplus_boot.data.read.table import DataTable
from mplus_boot.data.usage import Use, columns_in_use
from mplus_boot.errors import InputError, Where
from mplus_boot.syntax.keywords import VARIABLE
from mplus_boot.syntax.spec import ModelSpec


class Extractor:
    """Takes inputs' data from one table, or from one for each group, joined in their order."""

    def __init__(self, tables: Mapping[str, DataTable], shows_names: bool) -> None:
        """
        Args:
            tables: By group label; a single table's label is empty.
            shows_names: Whether reports call variables as the table does, or as the input does.
        """
        self._shows_names = shows_names
        self._groups = tuple(filter(None, tables))
        self._tables = list(tables.values())
        self._datasets: dict[tuple[Use, ...], Dataset] = {}

    def dataset(self, spec: ModelSpec) -> Dataset:
        """Inputs that use the same columns alike share one Dataset."""
        where = spec.options(VARIABLE.NAMES)[0].where
        for table in self._tables:
            for name in spec.variables.names:
                if name not in table:
                    table.position_in_input(name, where)
        if not (uses := columns_in_use(spec)):
            raise InputError("this model uses no column of the data.", where)
        if uses not in self._datasets:
            self._datasets[uses] = self._extract(uses, where)
        return self._datasets[uses]

    def _extract(self, uses: Sequence[Use], where: Where) -> Dataset:
        names, codes = [use.name for use in uses], [use.missing_codes for use in uses]
        parts = [
            table.select(
                [table.names[table.position_in_input(n, where)] for n in names], names, codes
            )
            for table in self._tables
        ]
        file = ", ".join(part.file for part in parts)
        values = np.concatenate([part.values for part in parts])
        for at, use in enumerate(uses):
            cells = partial(self._cells, use.name)
            values[:, at] = kept_apart(values[:, at], cells, use, parts[0].shown[use.name], file)
        group = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return replace(
            parts[0],
            file=file,
            values=values,
            shown=parts[0].shown if self._shows_names else {},
            file_groups=self._groups,
            file_group=group if self._groups else None,
            notes=tuple(note for part in parts for note in part.notes),
            blank_as_zero=tuple(name for part in parts for name in part.blank_as_zero),
            surplus=next((part.surplus for part in parts if part.surplus), None),
        )

    def _cells(self, name: str) -> list[object]:
        return [cell for t in self._tables for cell in t.cells(t.position_in_input(name))]
