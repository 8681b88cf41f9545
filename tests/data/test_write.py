import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mplus_boot.data.dataset import Dataset
from mplus_boot.data.read.mplus_formats import free_table
from mplus_boot.data.write import DataWriter


def writer_of(values):
    values = np.array(values, dtype=float)
    names = tuple(f"y{n}" for n in range(values.shape[1]))
    return DataWriter(Dataset("d", names, values), names, {})


def read_back(writer, content, width):
    names = [f"y{n}" for n in range(width)]
    values = free_table(content.decode("ascii"), names, (), "d", ()).select(names).values
    return np.where(values == writer.flag, np.nan, values)


@given(st.lists(st.tuples(*[st.floats(allow_infinity=False)] * 2), min_size=1))
def test_values_come_back_exactly(values):
    writer, rows = writer_of(values), np.array([len(values) - 1, 0, 0])
    assert_array_equal(read_back(writer, writer.text(rows), 2), np.array(values)[rows])


def test_the_flag_equals_no_real_value():
    usual = writer_of([[1]]).flag
    writer = writer_of([[usual, math.nan], [usual - 1, -999]])
    assert writer.flag not in (usual, usual - 1, -999)
    assert writer.text(np.array([0])) == f"{usual} {writer.flag}\n".encode()


def test_columns_can_be_replaced_and_added():
    writer = writer_of([[1, 2, 3], [4, 5, 6]])
    replaced = {"new": np.array([0.5, writer.flag]), "y1": np.array([7, 8])}
    values = read_back(writer, writer.text(np.array([1, 1]), replaced), 4)
    assert values[:, :3].tolist() == [[4, 7, 6], [4, 8, 6]]
    assert not np.isnan(values).any()


def test_long_records_stay_within_the_line_limit():
    values = -np.random.default_rng(1).random((2, 500)) * 1e-100
    writer = writer_of(values)
    content = writer.text(np.arange(2))
    assert max(map(len, content.splitlines())) < 5000
    assert_array_equal(read_back(writer, content, 500), values)
