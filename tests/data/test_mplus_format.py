import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mplus_boot.data.read.mplus import read_data
from mplus_boot.data.read.mplus_formats import fixed_table, free_table, read_layout
from mplus_boot.errors import InputError, Where
from mplus_boot.syntax.spec import parse_spec

NAN = math.nan


@pytest.fixture
def read(tmp_path):
    def read(content, names="a b c", variable="", data="", file="d.dat"):
        (tmp_path / "d.dat").write_bytes(content.encode())
        text = f"DATA: FILE = {file};\n{data}\nVARIABLE: NAMES = {names};\n{variable}"
        return read_data(parse_spec(text, "m.inp"), tmp_path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "1 2.5 -3\n4 5 6", "1,2.5,-3\r\n4,5,6\r\n", "\ufeff1\t2.5\t-3\n\n4\t5\t6\n\x1a",
        " 1, .25D1 , -3,\n4 5 6E0\n", "1 2.5\n-3\n4 5\n6\n", "1 2.5 -3 9\n4 5 6 x\n",
        "1;2,5;-3\n4;5;6\n", "1\t2,5\t-3\n4\t5\t6\n", "C,a,B\n-3,1,2.5\n6,4,5\n",
        "My study\n1,2.5,-3\n4,5,6\n", "\t1\t\t2.5\t-3\n\t4\t\t5\t6\n",
    ],
)  # fmt: skip
def test_free_format_as_people_save_it(read, content):
    assert read(content).values.tolist() == [[1, 2.5, -3], [4, 5, 6]]


def test_records_of_two_lines_are_announced_with_both_counts(read):
    data = read("1 2 3\n" * 40, names="y1-y6")
    assert data.values.shape == (20, 6)
    assert "40 lines" in data.notes[0] and "20 cases" in data.notes[0]


@pytest.mark.parametrize("content", ["1 2 3 4\n" * 6, "1 2 3\n" * 3])
def test_records_must_end_at_line_ends(read, content):
    with pytest.raises(InputError, match=r"line \d: the record .* 6 names"):
        read(content, names="y1-y6")


@pytest.mark.parametrize("separator", ",\t")
def test_codes_and_empty_cells_are_both_missing(read, separator):
    content = "1,-999,3\n,5,\n7,,9\n".replace(",", separator)
    data = read(content, variable="MISSING = ALL (-999);")
    assert_array_equal(data.values, [[1, NAN, 3], [NAN, 5, NAN], [7, NAN, 9]])


def test_codes_belong_to_their_variables(read):
    data = read("9 9 9\n1 98 .\n", variable="MISSING = a (9) b (97-99); MISSING = .;")
    assert_array_equal(data.values, [[NAN, 9, 9], [1, NAN, NAN]])


@pytest.mark.parametrize("cell", ["*", ".", "n/a", "nan", "1_0", "1e999", "1.2.3"])
def test_what_is_no_number_is_named_with_its_place(read, cell):
    with pytest.raises(InputError, match=r"line 2: `.*` in column 2"):
        read(f"1 2 3\n4 {cell} 6\n")


def test_text_in_the_first_record_does_not_make_it_a_header(read):
    with pytest.raises(InputError, match="`n/a` in row 1, column `b`"):
        read("1,n/a,3\n4,5,6\n7,8,9\n")


def test_an_empty_column_before_spare_ones_is_ambiguous(read):
    with pytest.raises(InputError, match="column 2 is empty"):
        read("1,,2,3\n4,,5,6\n")


@pytest.mark.parametrize(
    ("layout", "content", "expected"),
    [
        ("F5.3, 2X, 2F1.0", "34234xx12\n 1.5 xx 9\n", [[34.234, 1, 2], [1.5, NAN, NAN]]),
        ("(T3,F1 / 2(1x,f2.1))", "..7\n 15 25\n..8\n\n", [[7, 1.5, 2.5], [8, NAN, NAN]]),
        ("2F1.0", "12\n3\n", [[1, 2, 3]]),
    ],
)
def test_fixed_format(read, layout, content, expected):
    data = read(content, data=f"FORMAT = {layout};", variable="MISSING = BLANK; MISSING = c (9);")
    assert_array_equal(data.values, expected)


def test_undeclared_blanks_are_zero(read):
    data = read("1 3\n", data="FORMAT = 3F1.0;")
    assert data.values.tolist() == [[1, 0, 3]]
    assert data.blank_as_zero == ("b",)


@pytest.mark.parametrize("layout", ["3A4", "2(F1", "F1)", "5X", "999999(999999F1)", "(" * 80])
def test_a_bad_format_names_its_line(read, layout):
    with pytest.raises(InputError, match=r"m\.inp, line 2"):
        read("123\n", data=f"FORMAT = {layout};")


@pytest.mark.parametrize("file", [r"C:\Users\ann\D.DAT", '"/Users/ann/my data/\n  d.dat"'])
def test_a_path_from_another_computer_finds_the_file_beside_the_input(read, file):
    data = read("1 2 3\n", file=file)
    assert len(data) == 1
    assert "is not there; using" in data.notes[0]


def test_a_relative_path_comes_before_the_file_beside_the_input(read, tmp_path):
    (tmp_path / "Raw Data").mkdir()
    (tmp_path / "Raw Data" / "d.dat").write_text("7 8 9\n")
    assert read("1 2 3\n", file='"raw\n data\\d.dat"').values.tolist() == [[7, 8, 9]]


def test_an_absent_file_is_named(read):
    with pytest.raises(InputError, match=r"line 1: cannot find .*other\.dat"):
        read("1 2 3\n", file="other.dat")


def test_nobservations_takes_the_first_records(read):
    data = read("1 2 3\n4 5 6\n7 8 9\n", data="NOBS = 2;")
    assert data.column("a").tolist() == [1, 4]
    assert "first 2 of 3" in data.notes[0]


def test_a_file_for_each_group(tmp_path):
    (tmp_path / "m.dat").write_text("1\n2\n")
    (tmp_path / "f.dat").write_text("3\n")
    text = "DATA: FILE (male) = m.dat; FILE (female) = f.dat;\nVARIABLE: NAMES = y;"
    data = read_data(parse_spec(text, "m.inp"), tmp_path)
    assert data.file_groups == ("male", "female")
    assert data.file_group.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [("MEANS COVA", "summary"), ("fullcorr", "summary"), ("imputation", "imputation list"),
     ("MONTECARLO", "Monte Carlo list")],
)  # fmt: skip
def test_data_without_cases_are_refused_by_name(read, kind, cause):
    with pytest.raises(InputError, match=cause):
        read("1 2 3\n", data=f"TYPE = {kind};")


def test_models_share_a_file_until_it_changes(tmp_path):
    def load(title):
        text = f"TITLE: {title}\nDATA: FILE = d.dat;\nVARIABLE: NAMES = y;"
        return read_data(parse_spec(text, "m.inp"), tmp_path)

    (tmp_path / "d.dat").write_text("1\n")
    assert load("one") is load("two")
    (tmp_path / "d.dat").write_text("1\n2\n")
    assert len(load("one")) == 2


@given(st.text("01.,-e* \t\n\xa0x"), st.integers(1, 3))
def test_any_free_text_gives_records_or_an_input_error(text, width):
    with suppress(InputError):
        names = list("abc"[:width])
        assert free_table(text, names, ["*"], "d", ()).select(names).values.shape[1] == width


@given(st.text("FXT/(),.0123 "), st.text("01. -\n"))
def test_any_format_gives_records_or_an_input_error(statement, text):
    with suppress(InputError):
        layout = read_layout(statement, 2, Where("m"))
        assert (
            fixed_table(text, ["a", "b"], layout, [], "d").select(["a", "b"]).values.shape[1] == 2
        )
