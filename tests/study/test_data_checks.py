"""Data that Mplus would misread in silence stop an analysis, and the message's remedy works."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mplus_boot.api import analyse
from mplus_boot.cli.app import app
from mplus_boot.data.missing_codes import suspect_codes
from mplus_boot.data.read.open import table_of
from mplus_boot.errors import InputError
from mplus_boot.study.load import load_study

VALUES = np.random.default_rng(1).normal(3, 1, (40, 3)).round(2)
CODED = np.where(np.arange(120).reshape(40, 3) % 30 == 1, 999, VALUES)  # in x


def write(folder, values, text="", names="y x g"):
    np.savetxt(folder / "d.dat", values, "%g")
    (folder / "m.inp").write_text(f"DATA: FILE = d.dat;\nVARIABLE: NAMES = {names};\n{text}")
    return folder / "m.inp"


def study(folder, text):
    (folder / "study.yaml").write_text(f"{text}\nmodels: m.inp")
    return load_study([folder])


def remedies(path):
    with pytest.raises(InputError) as caught:
        load_study([path])
    return re.findall(r"`(.*?)`", str(caught.value))


@pytest.mark.parametrize(
    ("values", "names", "cause"),
    [(VALUES, "y x", "3 values, but NAMES"), (CODED, "y x g", r"missing codes \(999\) occur in x")],
)
def test_analyses_stop_and_fit_goes_on(tmp_path, values, names, cause):
    path, out = write(tmp_path, values, "MODEL: y ON x;", names), tmp_path / "out"
    for command in ("run", "check", "parametric", "power", "split"):
        with pytest.raises(InputError, match=cause):
            CliRunner().invoke(app, [command, str(path), "--out", str(out)], catch_exceptions=False)
    with pytest.raises(InputError, match=cause):
        analyse([path], out=out)
    assert not out.exists()
    fit = CliRunner().invoke(app, ["fit", str(path), "--json", "--engine", "python"])
    assert json.loads(fit.stdout)["n"] == 40
    assert "Note:" in fit.stderr


@pytest.mark.parametrize(("names", "text"), [("y", ""), ("y x", ""), ("y x", "USEV = y x;")])
def test_naming_the_last_columns_says_that_the_file_is_right(tmp_path, names, text):
    [ending] = remedies(write(tmp_path, VALUES, text, names))
    [model] = load_study([write(tmp_path, VALUES, text, f"{names} {ending.rstrip(';')}")]).models
    assert model.data.values.tolist() == VALUES[:, : len(names.split())].tolist()


def test_one_long_line_is_named_and_empty_cells_are_no_values(tmp_path):
    path = write(tmp_path, VALUES, names="y x")
    (tmp_path / "d.dat").write_text("1 2\n3 4\n5 6 7\n")
    with pytest.raises(InputError, match=r"line 3: .*Not all lines"):
        load_study([path])
    (tmp_path / "d.dat").write_text("1\t2\t\t\n\t4\t\t\n")
    assert len(load_study([path]).models[0].data) == 2


@pytest.mark.parametrize("data", ["d.dat", "{file: d.dat, names: [y, x]}"])
def test_a_studys_file_needs_a_name_for_each_value_too(tmp_path, data):
    write(tmp_path, VALUES, names="y x")
    with pytest.raises(InputError, match="3 values"):
        study(tmp_path, f"data: {data}")


def test_either_line_of_the_message_settles_a_code(tmp_path):
    missing, real = remedies(write(tmp_path, CODED))
    assert np.isnan(load_study([write(tmp_path, CODED, missing)]).models[0].data.values).sum() == 4
    assert load_study([write(tmp_path, CODED, real)]).models[0].data.values.max() == 999
    assert remedies(write(tmp_path, CODED, "! real_values: 99\nMISSING = ALL (-999);"))


def test_blank_fields_of_a_fixed_format_are_no_zeros_by_default(tmp_path):
    def fixed(text):
        path = write(tmp_path, VALUES, f"{text}\nDATA: FORMAT = 3F1.0;")
        (tmp_path / "d.dat").write_text("1 3\n456\n")
        return path

    def first_case(text, **options):
        return load_study([fixed(text)], **options).models[0].data.values[0]

    missing, real = remedies(fixed(""))
    for text in (missing, "MISSING = x (0);"):
        np.testing.assert_array_equal(first_case(text), [1, np.nan, 3])
    assert first_case(real).tolist() == first_case("", as_mplus=True).tolist() == [1, 0, 3]
    assert first_case("USEV = y g;").tolist() == [1, 3]


def test_the_advice_spares_a_variable_in_which_the_code_is_a_score(tmp_path):
    values = np.column_stack([CODED[:, :2], np.arange(980, 1020)])
    assert remedies(write(tmp_path, values))[0] == "MISSING = x (999);"


def test_codes_in_a_studys_data(tmp_path):
    write(tmp_path, CODED)
    for data in ("d.dat", "{file: d.dat, names: y x g, missing: -99}"):
        with pytest.raises(InputError, match=r"line 1: .*missing: \[999\].*real_values: \[999\]"):
            study(tmp_path, f"data: {data}")
        assert "as real scores" in study(tmp_path, f"data: {data}\nreal_values: [999]").notes[0]
    assert study(tmp_path, "data: {file: d.dat, names: y x g, missing: []}").notes
    assert not study(tmp_path, "data: {file: d.dat, names: y x g, missing: 999}").notes


def test_codes_in_a_data_frame(tmp_path):
    path, table = write(tmp_path, VALUES), table_of(pd.DataFrame(CODED, columns=list("yxg")))
    with pytest.raises(InputError, match="missing codes"):
        load_study([path], table=table)
    assert load_study([path], {"real_values": ["999"]}, table=table).notes
    (tmp_path / "study.yaml").write_text("data: {missing: 999}\nmodels: m.inp")
    assert np.isnan(load_study([tmp_path], table=table).models[0].data.values).sum() == 4


@pytest.mark.parametrize(
    ("text", "stops"),
    [
        ("USEV = y g;", False),
        ("USEV = y g; IDVARIABLE = x;", False),
        ("USEV = y g; AUXILIARY = x;", False),
        ("USEV = y g; AUXILIARY = (m) x;", True),
        ("USEV = y g; WEIGHT = x;", True),
        ("USEOBS = x LT 99;", False),
        ("USEV = y g; USEOBS = x GT 2;", True),
        ("DEFINE: x = x / 10;", True),
        ("DEFINE: CENTER x (GRANDMEAN);", True),
        ("DEFINE: IF (x GT 90) THEN x = _MISSING;", False),
        ("DEFINE: IF (x EQ 999) THEN x = 0;", False),
        ("USEV = g z;\nDEFINE: z = MEAN(y x);", True),
        ("USEV = g z;\nDEFINE: z = 0; IF (x GE 4) THEN z = 1;", True),
        ("USEV = g z;\nDEFINE: IF (x LT 90) THEN z = x;", False),
        ("USEV = u z;\nDATA TWOPART: NAMES = x; BINARY = u; CONTINUOUS = z;", True),
    ],
)
def test_a_code_stops_only_where_it_reaches_the_analysis(tmp_path, text, stops):
    notes = load_study([write(tmp_path, CODED, text)], as_mplus=True).notes
    assert any("missing codes (999) occur in x" in note for note in notes) is stops


def test_a_negative_code_is_no_cluster(tmp_path):
    values = np.column_stack([VALUES[:, :2], np.repeat([-99, 1, 2, 3, 999], 8)])
    assert remedies(write(tmp_path, values, "CLUSTER = g;"))[0] == "MISSING = ALL (-99);"


@pytest.mark.parametrize(
    ("scores", "others", "expected"),
    [
        (range(1, 6), [99], [99]), (range(1, 6), [9], [9]), (range(1, 6), [8, 9] * 3, [8, 9]),
        (range(1, 6), [-99.9, 999], [-99.9, 999]), ([1], [999], [999]),
        (range(0, 90_000, 3000), [-99], [-99]), (range(18, 80), [-1] * 3, [-1]),
        (range(1, 90), [99], []), ([0, 1], [-1], []), ([1], [-1], []), ([5, 6, 7], [8, 9], []),
        (range(1, 6), [-1] * 3, [-1]), (range(1, 6), [-100] * 2, [-100]), (range(5), [-1] * 3, []),
        (range(1, 6), [-100], []), (range(50, 56), [0] * 3, []), ([0, 3], [9] * 5, []),
        ([0, 1, 2, 4], [8], []), ([0] * 9 + [1, 2, 3, 10, 40], [77], []),
    ],
)  # fmt: skip
def test_which_values_look_like_codes(scores, others, expected):
    assert suspect_codes(np.array([*scores] * 5 + others, dtype=float)) == expected


def profiles(folder, header, indicators):
    rows = (",".join(map(str, [number, *row])) for number, row in enumerate(VALUES, 1))
    (folder / "d.csv").write_text("\n".join([header, *rows]))
    entry = f"template: latent-profiles, with: {{classes: 1, indicators: {indicators}}}"
    (folder / "study.yaml").write_text(f"data: d.csv\nmodels: [{{{entry}}}]")
    return load_study([folder]).models[0]


@pytest.mark.parametrize("first", ['""', "", '" "'])
def test_a_column_without_a_name_is_never_picked(tmp_path, first):
    model = profiles(tmp_path, f"{first},a,b,c", "a-c")
    assert model.data.values.tolist() == VALUES.tolist()
    assert "COMPLEX" not in model.spec.text
    with pytest.raises(InputError, match=r"column 3 .* has no name"):
        profiles(tmp_path, f"id,a,{first},c", "a-c")


def test_columns_that_differ_only_in_case_are_not_confused(tmp_path):
    assert profiles(tmp_path, "id,Y,y,g", "[Y, g]").data.values.tolist() == VALUES[:, ::2].tolist()
    (tmp_path / "m.inp").write_text("VARIABLE: USEV = Y g;")
    with pytest.raises(InputError, match="columns 2 and 3"):
        study(tmp_path, "data: d.csv")


def test_keywords_and_numbers_of_an_input_pick_no_column(tmp_path):
    profiles(tmp_path, "ON,y,x,1", "[y, x]")
    (tmp_path / "m.inp").write_text("MODEL: y ON x@1;")
    assert study(tmp_path, "data: d.csv").models[0].data.names == ("y", "x")
