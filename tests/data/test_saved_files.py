"""What SPSS, Stata, Excel and pandas keep beside their values, or lose of them."""

import struct
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from mplus_boot import limits
from mplus_boot.data.read.open import open_table, table_of
from mplus_boot.errors import InputError
from mplus_boot.study.file.starter import DataEntry, start_from_data
from mplus_boot.study.load import load_study

LONG = [2024011500000000100 + step for step in (2, 2, 0, 0, 1, 1)]
Y = [1.5, 0.25, 3.5, 2.0, 2.75, 0.5]


def load(folder, data, variable="CLUSTER = site;", frame=None):
    text = f"DATA: FILE = d.csv;\nVARIABLE: NAMES = site y; USEV = y; {variable}"
    (folder / "m.inp").write_text(text)
    (folder / "study.yaml").write_text(f"data: {data}\nmodels: m.inp")
    table = None if frame is None else table_of(frame)
    return load_study([folder], table=table).models[0].data


def save(folder, file, ids):
    frame, path = pd.DataFrame({"site": ids, "y": Y}), folder / file
    if file.endswith(".dta"):
        frame.to_stata(path, write_index=False)
    elif file.endswith(".sav"):
        pyreadstat.write_sav(frame, path)
    elif file.endswith(".xlsx"):
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(path, index=False, header=file.endswith(".csv"))
    return file


@pytest.mark.parametrize("file", ["d.csv", "d.dat", "d.xlsx", "d.dta", "d.sav"])
def test_long_ids_stay_apart(tmp_path, file):
    data = load(tmp_path, save(tmp_path, file, list(map(str, LONG))))
    assert data.column("site").tolist() == [3, 3, 1, 1, 2, 2]


@pytest.mark.parametrize("kind", ["int64", "Int64", "uint64", "object", "category"])
def test_long_ids_of_a_data_frame_stay_apart(tmp_path, kind):
    frame = pd.DataFrame({"site": pd.Series(LONG).astype(kind), "y": Y})
    assert load(tmp_path, "", frame=frame).column("site").tolist() == [3, 3, 1, 1, 2, 2]


def test_long_ids_stay_apart_across_group_files_and_from_missing_codes(tmp_path):
    (tmp_path / "a.dat").write_text(f"{LONG[0]} 1\n2 2\n")
    (tmp_path / "b.dat").write_text(f"{LONG[2]} 3\n{LONG[0]} 4\n")
    (tmp_path / "m.inp").write_text(
        "DATA: FILE (a) = a.dat; FILE (b) = b.dat;\n"
        "VARIABLE: NAMES = site y; STRATIFICATION = site; MISSING = site (2);"
    )
    ids = load_study([tmp_path / "m.inp"]).models[0].data.column("site")
    np.testing.assert_array_equal(ids, [4, np.nan, 3, 4])


@pytest.mark.parametrize(
    ("file", "ids"),
    [
        ("d.xlsx", LONG), ("d.sav", np.array(LONG, float)), ("d.csv", np.array(LONG, float)),
        ("d.csv", ["1.23457E+11"] * 3 + ["1.23458E+11"] * 3),
        ("d.dta", np.arange(100_000_000, 100_000_006).astype("float32")),
    ],
)  # fmt: skip
def test_ids_that_were_rounded_in_the_file_are_refused(tmp_path, file, ids):
    with pytest.raises(InputError, match=r"ids of `site`.* were rounded"):
        load(tmp_path, save(tmp_path, file, ids))
    assert len(load(tmp_path, file, "IDVARIABLE = site;")) == 6


@pytest.mark.parametrize("file", ["d.csv", "d.xlsx", "d.dta"])
def test_ids_of_up_to_15_digits_are_kept(tmp_path, file):
    ids = [123456789012340.0 + step for step in range(6)]
    assert load(tmp_path, save(tmp_path, file, ids)).column("site").tolist() == ids


def test_long_ids_cannot_be_compared(tmp_path):
    with pytest.raises(InputError, match="more than 15 digits"):
        load(tmp_path, save(tmp_path, "d.csv", LONG), f"USEOBS = site NE {LONG[0]};")


def test_single_precision_values_are_those_that_they_show(tmp_path):
    single = pd.Series([0.1, 2.3, 99999999, 123456792], dtype="float32")
    expected = [0.1, 2.3, np.nan, 123456792]
    pd.DataFrame({"x": single}).to_stata(tmp_path / "d.dta", write_index=False)
    tables = [open_table(tmp_path / "d.dta", missing=[99999999])]
    for kind in ("float32", "Float32", "float64", "category"):
        tables.append(table_of(pd.DataFrame({"x": single.astype(kind)}), missing=[99999999]))
    for table in tables:
        np.testing.assert_array_equal(table.select(["x"]).column("x"), expected)


@pytest.fixture
def weighted(tmp_path):
    frame = pd.DataFrame({"note": ["x" * 300] * 6, "site": range(6), "y": Y, "Anzahl": 2.0})
    path = tmp_path / "d.sav"
    labels = {"note": "Remarks", "y": "A score"}
    pyreadstat.write_sav(frame, path, column_labels=labels, missing_ranges={"y": [8, 9]})
    content = bytearray(path.read_bytes())
    content[76:80] = content[68:72]  # the weight is the last of the variable records
    assert struct.unpack_from("<i", content, 76)[0] > 30
    path.write_bytes(content)
    return path


def test_a_study_must_say_whether_to_use_the_weight_of_spss(tmp_path, weighted):
    with pytest.raises(InputError, match=r"weighted by `Anzahl`.*unweighted: true"):
        load(tmp_path, "d.sav", "")
    assert load(tmp_path, "{file: d.sav, unweighted: true}", "").names == ("y",)
    assert "anzahl" in load(tmp_path, "d.sav", "NAMES = anzahl; FREQWEIGHT = anzahl;").names


@pytest.mark.parametrize(("line", "used"), [("unweighted:", False), ("freqweight:", True)])
def test_init_writes_the_lines_that_settle_the_weight(weighted, line, used):
    path = start_from_data(DataEntry(file=str(weighted)), "latent-profiles", ["y"], None).path
    path.write_text(path.read_text().replace(f"# {line}", line))
    assert ("anzahl" in load_study([path]).models[0].data.names) is used


@pytest.mark.parametrize(("measure", "n_codes"), [("nominal", 3), ("nominal", 2), ("ordinal", 3)])
def test_a_nominal_predictor_is_not_taken_for_a_number_in_silence(tmp_path, measure, n_codes):
    pyreadstat.write_sav(
        pd.DataFrame({"y": Y, "Faith": np.arange(len(Y)) % n_codes}),
        tmp_path / "d.sav",
        variable_value_labels={"Faith": {0: "none", 1: "old", 2: "new"}},
        variable_measure={"Faith": measure},
    )
    (tmp_path / "m.inp").write_text("VARIABLE: NAMES = y faith;\nMODEL: y ON faith;")
    (tmp_path / "s.yaml").write_text("data: d.sav\nmodels: [m.inp]")
    notes = " ".join(load_study([tmp_path / "s.yaml"]).notes)
    assert ("marks Faith as nominal" in notes) == ((measure, n_codes) == ("nominal", 3))


@pytest.mark.parametrize("file", ["d.sav", "d.dta"])
def test_a_label_in_another_encoding_stops_nothing(tmp_path, file):
    write = pyreadstat.write_sav if file == "d.sav" else pyreadstat.write_dta
    write(pd.DataFrame({"y": Y}), tmp_path / file, column_labels=["QQQQ"])
    content = (tmp_path / file).read_bytes()
    (tmp_path / file).write_bytes(content.replace(b"QQQQ", b"\xe4\x81\x9d\xff"))
    assert open_table(tmp_path / file).select(["y"]).column("y").tolist() == Y


def test_names_and_texts_keep_their_letters(tmp_path):
    frame = pd.DataFrame({"возраст": Y, "voilà": ["1", "weiß nicht", *"2345"]})
    pyreadstat.write_sav(frame, tmp_path / "d.sav")
    frame.to_stata(tmp_path / "d.dta", version=118, write_index=False)
    for file in ("d.sav", "d.dta"):
        data = open_table(tmp_path / file, missing=["weiß nicht"]).select(list(frame))
        np.testing.assert_array_equal(data.values.T, [Y, [1, np.nan, 2, 3, 4, 5]])


def test_an_spss_files_code_page_gives_its_names(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"QQQ": Y}), tmp_path / "d.sav")
    content = (tmp_path / "d.sav").read_bytes().replace(b"QQQ", "пол".encode("cp1251"))
    (tmp_path / "d.sav").write_bytes(
        content.replace(*(struct.pack("<i", n) for n in (65001, 1251)))
    )
    assert open_table(tmp_path / "d.sav").names == ("пол",)


def workbook(folder, change=lambda content: content, **cells):
    """A small table, with more cells, and with its XML changed."""
    book = openpyxl.Workbook()
    for row in [["y"], *zip(Y)]:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(folder / "plain.xlsx")
    with (
        zipfile.ZipFile(folder / "plain.xlsx") as plain,
        zipfile.ZipFile(folder / "d.xlsx", "w", zipfile.ZIP_DEFLATED) as changed,
    ):
        for name in plain.namelist():
            changed.writestr(name, change(plain.read(name)))
    return folder / "d.xlsx"


def test_formatted_empty_cells_count_towards_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 100_000)
    rows = b"".join(b'<row r="%d"><c r="XFD%d"/></row>' % (n, n) for n in range(8, 20))
    path = workbook(tmp_path, lambda xml: xml.replace(b"</sheetData>", rows + b"</sheetData>"))
    with pytest.raises(InputError, match="with the empty ones"):
        open_table(path)


def test_stray_cells_far_to_the_right_cost_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_CELLS", 100_000)
    stray = {f"XFD{row}": 1 for row in (2, 3, 500)}
    table = open_table(workbook(tmp_path, **stray))
    assert table.names == ("y",)
    assert table.select(["y"]).column("y").tolist() == Y


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"schemas.openxmlformats.org/spreadsheetml/2006",
         b"purl.oclc.org/ooxml/spreadsheetml", "Strict"),
        (b'<row r="7"', b'<row r="2000000000"', "below row 1,048,576"),
    ],
)  # fmt: skip
def test_a_workbook_is_refused_for_its_true_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        open_table(workbook(tmp_path, lambda content: content.replace(old, new)))


@pytest.mark.parametrize(
    ("before", "piece", "times", "cause"),
    [
        (b"</sheetData>", b"<row></row>", 1_100_000, "rows in a sheet"),
        (b"</sheetData>", b"<row>" + b"<c/>" * 1000 + b"</row>", 12_100, "XML elements"),
        (b"</cellXfs>", b"<xf/>", 2_100_000, "styles.xml is too large"),
    ],
    ids=["rows", "cells", "styles"],
)
def test_limits_come_before_a_workbook_is_expanded(
    tmp_path, monkeypatch, before, piece, times, cause
):
    path = workbook(tmp_path, lambda content: content.replace(before, piece * times + before))
    monkeypatch.delattr(openpyxl, "load_workbook")
    with pytest.raises(InputError, match=cause):
        open_table(path)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 10_000_000)
    with pytest.raises(InputError, match="unpacked bytes"):
        open_table(path)
