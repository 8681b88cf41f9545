"""A data file as numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mplus_boot.digest import digest
from mplus_boot.errors import Where


class Surplus(NamedTuple):
    """The first line of a file that has more values than there are names."""

    where: Where
    values: int
    on_every_line: bool


class Places(NamedTuple):
    """How the user finds each record in the data file. No fit depends on it."""

    rows: np.ndarray  # counted from 1, without headers, titles and empty rows
    lines: np.ndarray  # as an editor or a spreadsheet numbers them
    ids: np.ndarray | None = None  # the IDVARIABLE's cells, as text


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every record of a data file, before USEOBSERVATIONS and DEFINE. Missing values are NaN.

    A model's Dataset has only the columns that the model uses, which may be fewer than its NAMES.
    """

    file: str
    names: tuple[str, ...]  # as Mplus knows them, in lower case
    values: np.ndarray  # records by names
    # With a file for each group: the groups' labels, and each record's index among them.
    file_groups: tuple[str, ...] = ()
    file_group: np.ndarray | None = None
    shown: Mapping[str, str] = field(default_factory=dict)  # Mplus's name -> the user's own
    notes: tuple[str, ...] = ()  # what the user should be told about how the file was read
    surplus: Surplus | None = None
    blank_as_zero: tuple[str, ...] = ()  # the columns of a fixed format whose blanks were read as 0
    read_from: Places | None = None  # None where the records come from no file
    labels: Mapping[str, str] = field(default_factory=dict)  # of SPSS or Stata, by Mplus's name
    nominal: tuple[str, ...] = ()  # the columns that SPSS measures so

    def __len__(self) -> int:
        return len(self.values)

    def column(self, name: str) -> np.ndarray:
        return self.values[:, self.names.index(name)]

    @property
    def places(self) -> Places:
        rows = np.arange(len(self)) + 1
        return self.read_from or Places(rows, rows)

    def only(self, kept: np.ndarray) -> Self:
        """The same data with just these records, which keep their places in the file."""
        rows, lines, ids = self.places
        return replace(
            self,
            values=self.values[kept],
            file_group=None if self.file_group is None else self.file_group[kept],
            read_from=Places(rows[kept], lines[kept], None if ids is None else ids[kept]),
        )

    @cached_property
    def checksum(self) -> str:
        return digest(self.values, self.file_group, *self.names, *self.file_groups)
