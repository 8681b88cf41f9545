import numpy as np
import pytest

from mplus_boot.data.dataset import Dataset
from mplus_boot.syntax.spec import parse_spec


@pytest.fixture
def model():
    """An input and its data, from the text after NAMES and the columns' values."""

    def make(text="", **columns):
        spec = parse_spec(f"VARIABLE: NAMES = {' '.join(columns)};\n{text}", "m.inp")
        values = np.array(list(columns.values()), dtype=float).T
        return spec, Dataset("d.dat", tuple(columns), values)

    return make
