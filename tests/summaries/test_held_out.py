import numpy as np
import pytest

from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.summaries.held_out import wald_tests


def test_a_new_parameter_on_its_bound_keeps_its_row_but_has_no_test():
    names = (*(Parameter("", name, Op.NEW) for name in "ac"), Parameter("", "y", Op.MEAN))
    half = Estimates(names, np.array([0.6, 0, 0]), np.array([0.2, 0, 0]))
    whole = Estimates(names, np.array([0.5, 0.3, 0]), np.array([0.1, 0.2, 0]))
    table = wald_tests(half, whole, 0.05)
    assert table["estimate_whole"].tolist() == [0.5, 0.3]
    assert table["z"].tolist() == pytest.approx([3, np.nan], nan_ok=True)
