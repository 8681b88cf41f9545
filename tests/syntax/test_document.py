import pytest

from mplus_boot.errors import InputError
from mplus_boot.syntax.keywords import VARIABLE, CommandName
from mplus_boot.syntax.spec import parse_spec, read_spec


def commands(text):
    return [(command.name, command.label) for command in parse_spec(text, "m.inp").commands]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("ANAL:", ("ANALYSIS", "")),
        ("  variables :", ("VARIABLE", "")),
        ("Model Girls:", ("MODEL", "girls")),
        ("MODEL 1989:", ("MODEL", "1989")),
        ("model constraints:", ("MODEL CONSTRAINT", "")),
        ("MODEL POPULATION-g2:", ("MODEL POPULATION", "g2")),
        ("DATA TWOP:", ("DATA TWOPART", "")),
    ],
)
def test_headers(header, expected):
    assert commands(header) == [expected]


def test_a_title_runs_to_the_next_header():
    spec = parse_spec("TITLE: one; two\nNote: three\nDATA: FILE = a;", "m.inp")
    assert spec.title == "one; two Note: three"


@pytest.mark.parametrize(
    "written", ["USEV = a b;", "usevars are a, b;;", "UseVariable IS\na b", "USEV a b;"]
)
def test_an_option_may_be_written_in_many_ways(written):
    assert parse_spec(f"VARIABLE: {written}", "m.inp").option(VARIABLE.USEVARIABLES).words == [
        "A",
        "B",
    ]


def test_comments_vanish_and_lines_keep_their_numbers():
    text = "ANALYSIS: ! TYPE = BASIC;\n!* STARTS = 1;\nMODEL: *! LINK = LOGIT;\n\n TYPE = MIX;"
    options = parse_spec(text, "m.inp").options_of(CommandName.ANALYSIS)
    assert [(option.name, option.where.line) for option in options] == [("LINK", 3), ("TYPE", 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no Mplus commands"),
        ("y ON x;", "line 1: expected an Mplus command"),
        ("TITLE: a\nMODE CONSTRAINT:", "line 2: Mplus skips this command"),
        ("MODEL:\n" + "y " * 46 + ";", "line 2: Mplus reads only 90 columns"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(InputError, match=message):
        parse_spec(text, "m.inp")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    path = tmp_path / "m.inp"
    path.write_bytes("TITLE: Müller's model\r\nMODEL:\r\ny ON x;\r\n".encode(encoding))
    spec = read_spec(path)
    assert spec.title == "Müller's model"
    assert [tuple(line) for line in spec.find(CommandName.MODEL)[0].statements()] == [(3, "y ON x")]
