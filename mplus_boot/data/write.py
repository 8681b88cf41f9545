"""A sample's records as a free-format Mplus data file."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np

from mplus_boot.data.dataset import Dataset

# Old versions of Mplus read 5,000 characters of a line, and a value takes up to 25.
_VALUES_A_LINE = 190


class DataWriter:
    """Writes many samples of one dataset. Each record is formatted only once.

    The input that reads the files must declare each column's `flag_of` and no other code.

    Args:
        names: The file's columns. One that the dataset lacks is not in use, and is written as 0.
        codes: For some columns, a flag of their own that none of their values equals.
    """

    def __init__(self, dataset: Dataset, names: Sequence[str], codes: Mapping[str, float]) -> None:
        self.names = names
        held = dict(zip(dataset.names, dataset.values.T, strict=True))
        placeholder = np.zeros(len(dataset))
        self._columns = {name: held.get(name, placeholder) for name in self.names}
        self.flag = _unused_flag(list(self._columns.values()))
        self._codes = codes
        self._formatted: dict[tuple[str, ...], np.ndarray] = {}

    def flag_of(self, name: str) -> float:
        return self._codes.get(name, self.flag)

    def text(self, rows: np.ndarray, replaced: Mapping[str, np.ndarray] | None = None) -> bytes:
        """The file of these records.

        Args:
            rows: Records of the dataset, counted from 0.
            replaced: Values along `rows` that take the place of a column's. A name that is not
                among `names` adds a last column.
        """
        replaced = replaced or {}
        order = [*self.names, *(name for name in replaced if name not in self._columns)]
        lines = [
            self._line(order[first : first + _VALUES_A_LINE], rows, replaced)
            for first in range(0, len(order), _VALUES_A_LINE)
        ]
        return "".join("\n".join(record) + "\n" for record in zip(*lines, strict=True)).encode()

    def _line(
        self, names: list[str], rows: np.ndarray, replaced: Mapping[str, np.ndarray]
    ) -> list[str]:
        """One line of each record."""
        pieces = []
        for is_replaced, run in groupby(names, key=replaced.__contains__):
            if is_replaced:
                pieces += [self._format(n, self._off_the_flag(n, replaced[n])) for n in run]
            else:
                pieces.append(self._stored(tuple(run))[rows].tolist())
        return [" ".join(piece) for piece in zip(*pieces, strict=True)]

    def _stored(self, names: tuple[str, ...]) -> np.ndarray:
        if names not in self._formatted:
            columns = [self._format(name, self._columns[name]) for name in names]
            lines = [" ".join(values) for values in zip(*columns, strict=True)]
            self._formatted[names] = np.array(lines, dtype=object)
        return self._formatted[names]

    def _off_the_flag(self, name: str, values: np.ndarray) -> np.ndarray:
        """A simulated value that equals the flag moves by 0.001, or it would be missing."""
        flag = self.flag_of(name)
        return np.where(np.abs(values - flag) < 1e-3, flag + 1e-3, values)

    def _format(self, name: str, values: np.ndarray) -> list[str]:
        numbers = np.where(np.isnan(values), float(self.flag_of(name)), values).tolist()
        return [repr(number).removesuffix(".0") for number in numbers]


def _unused_flag(columns: list[np.ndarray]) -> int:
    """A negative whole number with no value near it, short enough for single precision."""
    flag = -99_999
    taken = {value for column in columns for value in np.rint(column[column < flag + 1]).tolist()}
    while flag in taken:
        flag -= 1
    return flag
