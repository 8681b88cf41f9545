import math
import re
from contextlib import suppress

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mplus_boot import limits
from mplus_boot.data.names import mplus_names
from mplus_boot.data.read.delimited import text_table
from mplus_boot.data.read.open import open_table, table_of
from mplus_boot.errors import InputError

NAN = math.nan
CLEAN = [[1.5, 2], [NAN, -4], [1234.25, 6]]


@pytest.fixture
def table(tmp_path):
    def table(content, file="d.csv", encoding="utf-8", **options):
        (tmp_path / file).write_bytes(content.encode(encoding))
        return open_table(tmp_path / file, **options)

    return table


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "d.xlsx")
        return tmp_path / "d.xlsx"

    return workbook


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1.5,2\n,-4\n1234.25,6\n",
        "\ufeffA;B\r\n1,5;2\r\n;-4\r\n1.234,25;6\r\n",
        "a\tb\n1,5\t2\n \t\u22124\n1 234,25\t6\n",
        ' a , b \n 1.5 , 2\n\n,\n , -4\n"1,234.25", 6\n',
        "Wave 1, final\nMay 2024\n\na,b,note\n1.5,2,x\n,-4,y\n1234.25,6,z\n\nSource: our lab\n",
        'sep=;\nwho;a;b\n"Lee; A";1,5;2\n"two\nlines";;-4\nMo;1234,25;6\n',
        '"","a","b"\n"1",1.5,2\n"2",NA,-4\n"3",1234.25,6\n',
        "a   b\n1.5   2\n.  -4\n1234.25 6\n",
        "a,b,\n1.5,2\n# checked\n,-4\n1234.25,6,,\n",
    ],
)
def test_files_as_people_save_them(table, content):
    assert_array_equal(table(content).select(["a", "b"]).values, CLEAN)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings(table, encoding):
    assert table("âge\tb\n1\t2\n3\t4\n", encoding=encoding).names == ("âge", "b")


def test_a_file_without_a_header_takes_names(table):
    content = "1.5 2\n-99 -4\n1234.25 6\n"
    data = table(content, "d.dat", names=["a", "b"], missing=[-99]).select(["a", "b"])
    assert_array_equal(data.values, CLEAN)
    with pytest.raises(InputError, match="no header"):
        table(content, "d.dat")


def test_names_may_not_contradict_a_header(table):
    with pytest.raises(InputError, match="names its own columns"):
        table("a,b\n1,2\n3,4\n", names=["b", "a"])


def test_codes_words_and_empty_cells_are_missing(table):
    data = table("a,b\n-999,\n1,Refused\n-999.0,2\n", missing=["-999", "refused"]).select(
        ["a", "b"]
    )
    assert_array_equal(data.values, [[NAN, NAN], [1, NAN], [NAN, 2]])
    assert not data.notes


@pytest.mark.parametrize("cell", ["n/a", "12%", "inf", "1_0", "2024-01-05", "1e999"])
def test_text_in_a_used_column_is_named_with_its_place(table, cell):
    opened = table(f"Title\na,b\n1,2\n\n3,{cell}\n5,6\n7,8\n")
    assert opened.select(["a"]).values.ravel().tolist() == [1, 3, 5, 7]
    with pytest.raises(InputError, match=f"`{cell}` in row 5, column `b`"):
        opened.select(["b"])


def test_what_programs_write_for_missing_is_announced(table):
    assert "row 3, column `b`" in table("a,b\n1,2\n3,NA\n").select(["b"]).notes[0]


@pytest.mark.parametrize(
    "content", ["a;b\n1.234;1\n2.500;2\n", 'a,b\n"1,234",0.5\n7,2\n', "a;b\n1.234;0,5\n7;2\n"]
)
def test_an_ambiguous_number_asks_for_the_decimal_mark(table, content):
    with pytest.raises(InputError, match=r"row 2, column `a`, may mean 1\.234 or 1234"):
        table(content).select(["a"])


@pytest.mark.parametrize(("decimal", "expected"), [(".", 1.234), (",", 1234)])
def test_the_declared_decimal_mark_decides(table, decimal, expected):
    assert table("a;b\n1.234;1\n", decimal=decimal).select(["a"]).values[0, 0] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1,5;1\n2.5;2\n", "decimal mark"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: this row has 3 cells"),
        ("a,b\n1,2\nAnn Lee\n6,7\n8,9\n", "line 3: this row has 1 cells"),
        ("who,a\nAnn,1\nBo,2\nTotal,3\n", "line 4: .*summary"),
        ('a,b,c\n1,2,x\n3,4,"y\n5,6,z\n7,8,w\n', "line 3: .*quotation mark"),
        ("a,b,a\n1,2,3\n", "columns 1 and 3"),
        ("aa,b\n1,2\n", "Did you mean `aa`"),
        ("a,b\n", "no rows"),
        ("\n", "no data"),
    ],
)
def test_faults_name_their_cause(table, content, message):
    with pytest.raises(InputError, match=message):
        table(content).select(["a"])


def test_long_names_stay_apart_and_are_shown_as_written(table):
    data = table("wellbeing1,Wellbeing1r\n1,2\n").select(["wellbeing1", "wellbeing1r"])
    assert data.shown == {"wellbei1": "wellbeing1", "wellbe1r": "Wellbeing1r"}


def test_illegal_names_are_mapped(table):
    assert table("score.t1,2nd wave,âge,ON\n1,2,3,4\n").mplus_names == (
        "score_t1", "v2ndwave", "age", "von",
    )  # fmt: skip


@given(st.lists(st.text(max_size=12) | st.sampled_from(["a", "A", "a_2", "by", "vby"])))
def test_mplus_names_are_legal_and_unique(columns):
    names = mplus_names(columns)
    assert len(set(names)) == len(columns)
    assert all(re.fullmatch("[a-z][a-z0-9_]{0,7}", name) for name in names)


def test_spss_gives_codes_and_declared_missing_values(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"Item": [1.0, 3, 9, 2], "who": list("abcd")}),
        tmp_path / "d.SAV",
        variable_value_labels={"Item": {1: "never", 2: "some", 3: "often", 9: "refused"}},
        missing_ranges={"Item": [9]},
    )
    data = open_table(tmp_path / "d.SAV").select(["item"])
    assert_array_equal(data.values.ravel(), [1, 3, NAN, 2])


def test_stata_gives_codes(tmp_path):
    frame = pd.DataFrame({"u": [1, 2, 2], "y": pd.Series([0.5, -9.9, NAN], dtype="float32")})
    frame.to_stata(tmp_path / "d.dta", value_labels={"u": {1: "no", 2: "yes"}}, write_index=False)
    data = open_table(tmp_path / "d.dta", missing=[-9.9]).select(["u", "y"])
    assert_array_equal(data.values, [[1, 0.5], [2, NAN], [2, NAN]])


@pytest.mark.parametrize("file", ["d.sav", "d.dta", "d.xlsx", "d.xls"])
def test_a_file_of_another_kind_is_refused(table, file):
    with pytest.raises(InputError, match=file):
        table("a,b\n1,2\n", file)


def test_a_workbook_as_people_save_it(workbook):
    rows = [["Our study"], [], [None, "A", "b"], [None, 1.5, " 2"], [], [None, None, -4]]
    path = workbook(About=[["Collected in May"]], Data=[*rows, [None, 1234.25, 6]])
    assert_array_equal(open_table(path).select(["a", "b"]).values, CLEAN)


def test_several_sheets_of_numbers_need_a_choice(workbook):
    path = workbook(T1=[["a"], [1], [2], [3]], T2=[["a"], [4], [5], [6]])
    with pytest.raises(InputError, match="T1, T2"):
        open_table(path)
    assert open_table(path, sheet="t2").select(["a"]).values[0, 0] == 4


def test_a_formula_without_a_value_does_not_become_missing(workbook):
    path = workbook(Data=[["a", "b"], [1, 2], [3, "=A3*2"], [5, 6], [7, 8]])
    with pytest.raises(InputError, match=r"formula .* row 3, column `b`"):
        open_table(path).select(["b"])


def test_a_data_frame():
    frame = pd.DataFrame({
        "a": pd.array([1, None], dtype="Int64"), "b": [True, False], 3: ["0.5", None],
        "c": pd.Categorical([2, 1]), "d": pd.Categorical(["low", "high"]),
    })  # fmt: skip
    table = table_of(frame)
    assert_array_equal(
        table.select(["a", "b", "3", "c"]).values, [[1, 1, 0.5, 2], [NAN, 0, NAN, 1]]
    )
    with pytest.raises(InputError, match="`low` in row 1, column `d`"):
        table.select(["d"])


def test_wide_files_work_up_to_the_limit(table):
    def content(width):
        return f"{','.join(f'question{n}' for n in range(width))}\n{','.join(['1'] * width)}\n"

    assert table(content(2000)).select(["question1999"]).names == ("ques1999",)
    with pytest.raises(InputError, match="limit"):
        table(content(limits.COLUMNS + 1))


@given(st.text('ab01.,;"#\t \n'), st.sampled_from([(), ("a", "b")]))
def test_any_text_gives_a_table_or_an_input_error(text, names):
    with suppress(InputError):
        columns = text_table(text, "d", (), names, None).numeric_columns()
        assert len({len(values) for values in columns.values()}) <= 1


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    st.sampled_from([",.", ";,", "\t,", "\t.", " ."]),
)
def test_numbers_survive_every_notation(rows, notation):
    separator, mark = notation
    lines = [separator.join(map(repr, row)).replace(".", mark) for row in [(0.5, 0.5), *rows]]
    table = text_table("\n".join([f"a{separator}b", *lines]), "d", (), (), None)
    assert_array_equal(table.select(["a", "b"]).values[1:], rows)
