import numpy as np
import pytest

from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.summaries.held_out import wald_tests


def test_a_new_parameter_on_its_bound_keeps_its_row_but_has_no_test():
    names = (*(Parameter("", name, Op.NEW) for name in "ac"), Parameter("", "y", Op.MEAN))
    half = Estimates(names, np.array([0.6, 0, 0]), np.array([0.2, 0, 0]))
    whole = Estimates(names, np.array([0.5, 0.3, 0]), np.array([0.1, 0.2, 0]))
    table = wald_tests(half, whole, 0.05, {})
    assert table["estimate_whole"].tolist() == [0.5, 0.3]
    assert table["z"].tolist() == pytest.approx([3, np.nan], nan_ok=True)


def test_a_threshold_that_ran_away_keeps_its_row_but_one_that_the_input_fixed_does_not():
    names = tuple(Parameter("c#1", f"u{item}$1", Op.THRESHOLD) for item in (1, 2, 3))
    half = Estimates(names, np.array([-15, 0, 1]), np.array([0, 0, 0.5]))
    table = wald_tests(half, Estimates(), 0.05, {})
    assert table["estimate"].tolist() == [-15, 1]
    assert table["p"].isna().tolist() == [True, False]
