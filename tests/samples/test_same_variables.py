"""A population must describe the variables and cases that the candidates analyse."""

import numpy as np
import pytest

from mplus_boot.errors import InputError
from mplus_boot.samples.simulate import require_simulable
from tests.samples.test_simulate import columns, model_of


def pair(own, theirs, used="y x", variable=""):
    return [
        model_of(used, f"{used.split()[0]} ON x;", variable, more=f"DEFINE: {text}", name=name)
        for name, text in (("truth", own), ("candidate", theirs))
    ]


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        ("", "y = 6 - y;"),
        ("", "y = y - y1;"),
        ("", "IF (y GT 5) THEN y = 5;"),
        ("", "CENTER x y (GRANDMEAN);"),
        ("STANDARDIZE y;", ""),
        ("y = y - y1;", "y1 = 2 * y1; y = y - y1;"),
    ],
)
def test_an_outcome_that_only_one_recodes_is_refused(own, theirs):
    truth, candidate = pair(own, theirs)
    with pytest.raises(InputError, match="does not make the same y as that of candidate") as error:
        require_simulable(truth, [candidate])
    assert error.value.where.line


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        ("y = 6 - y;", "x = 2 * x;\ny = 6 - y;"),
        ("y = 6 - y;", "y = -y + 6;"),
        ("STANDARDIZE y;", "STANDARDIZE x y;"),
    ],
)
def test_the_same_outcome_may_be_written_otherwise(own, theirs):
    truth, candidate = pair(own, theirs)
    assert require_simulable(truth, [candidate]) is None


def test_categories_may_have_other_codes_but_not_another_order():
    truth, candidate = pair("", "u = u + 1;", "u x", "CATEGORICAL = u;")
    require_simulable(truth, [candidate])
    truth, candidate = pair("", "u = 10 - u;", "u x", "CATEGORICAL = u;")
    with pytest.raises(InputError, match="the same u"):
        require_simulable(truth, [candidate])


def test_only_both_may_choose_cases_by_an_outcome():
    everyone = model_of("y x", "y ON x;")
    high = model_of("y x", "y ON x;", "USEOBSERVATIONS = y GT 5;", name="high")
    require_simulable(high, [high])
    require_simulable(everyone, [model_of("y x", "y ON x;", "USEOBSERVATIONS = g EQ 1;")])
    with pytest.raises(InputError, match="cases that high leaves out by their y"):
        require_simulable(everyone, [high])


def test_a_candidate_may_leave_out_the_cases_that_lack_an_outcome():
    data = columns()
    data["y"][:5] = np.nan
    everyone = model_of("y x", "y ON x;", "MISSING = y (-9);", data=data)
    observed = model_of("y x", "y ON x;", "MISSING = y (-9); USEOBS = y NE -9;", data=data)
    assert require_simulable(everyone, [observed]) is None
