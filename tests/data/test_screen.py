import math

import numpy as np
import pytest

from mplus_boot.data.cases import select_cases
from mplus_boot.data.sample import Sample
from mplus_boot.data.screen import screen
from mplus_boot.results import Status


def test_a_lost_category_is_found(model):
    made = model("CATEGORICAL = u1;", u1=[1, 2] * 99 + [3, 3])
    assert screen(select_cases(*made)) is None
    result = screen(select_cases(*made, Sample(1, np.arange(200) % 198)))
    assert (result.status, result.reason) == (Status.LOST_CATEGORY, "no case has category 3 of u1")


@pytest.mark.parametrize(
    ("text", "rows", "reason"),
    [
        ("", [0, 0], "y is constant"),
        ("", [2, 3], "y is always missing"),
        ("GROUPING = g (1 = m 2 = f);", [0, 1], "there is no case in group f"),
        ("GROUPING = g (1 = m 2 = f);", [0, 1, 4], "y is constant in group f"),
        ("CLASSES = k(2); KNOWNCLASS = k (g = 1 2);", [0, 1], "known class 2 has no cases"),
        ("USEOBS = g EQ 1;", [4], "no case is left to analyse"),
    ],
)  # fmt: skip
def test_unusable_samples(model, text, rows, reason):
    made = model(text, y=[1, 2, math.nan, math.nan, 5], v=[1, 2, 3, 4, 5], g=[1, 1, 1, 2, 2])
    result = screen(select_cases(*made, Sample(1, np.array(rows))))
    assert (result.status, result.reason) == (Status.UNUSABLE_SAMPLE, reason)


def test_nocheck_allows_a_constant(model):
    assert screen(select_cases(*model("DATA: VARIANCES = NOCHECK;", y=[1, 2], v=[1, 1]))) is None
