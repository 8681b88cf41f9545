import math

import pandas as pd
import pytest

from mplus_boot.report import wording
from mplus_boot.report.files.privacy import without_folders


@pytest.mark.parametrize(
    ("function", "value", "expected"),
    [
        (wording.decimal, -0.001, "0.00"),
        (wording.proportion, -0.05, "-.050"),
        (wording.rate, 1, "1.000"),
        (wording.rate, 0.9999, ">.999"),
        (wording.rate, 0.0001, "<.001"),
        (wording.p_value, 0.0009, "<.001"),
        (wording.p_value, 0.04, ".040"),
        (wording.percent, 0.004, "under 1%"),
        (wording.as_given, 0.005, ".005"),
    ],
)
def test_numbers(function, value, expected):
    assert function(value) == expected


@pytest.mark.parametrize("unknown", [None, math.nan, pd.NA])
def test_what_is_unknown_is_blank(unknown):
    for function in (wording.decimal, wording.whole, wording.rate, wording.p_value):
        assert function(unknown) == ""


def test_a_long_list_is_cut_with_a_count():
    assert wording.listed(list("abcdef"), most=4) == "a, b, c and 3 others"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"`C:\Users\Jo Ann\my study\d.dat` is absent.", "`d.dat` is absent."),
        (r"\\server\share\d.dat is absent.", "d.dat is absent."),
        ("/home/jo/d.dat replaces /Users/jo/old data/e.dat.", "d.dat replaces e.dat."),
        ("data/d.dat and/or 1/2, at https://example.org/a/b", None),
    ],
)
def test_absolute_paths_lose_their_folders(text, expected):
    assert without_folders(text) == (expected or text)


@pytest.mark.parametrize(("share", "text"), [(0.74, "74%"), (0.795, "79.5%"), (0.7999, "79.9%")])
def test_a_share_short_of_its_target_is_never_rounded_up_to_it(share, text):
    assert wording.percent_short_of(share, 0.8) == text
