"""Simulated outcomes have the mean and variance that DEFINE gives them in every sample."""

import numpy as np
import pytest

from tests.samples.test_simulate import REGRESSION, N, columns, drawn, model_of


@pytest.mark.parametrize("n", [None, 25])
@pytest.mark.parametrize(
    ("define", "mean", "sd"),
    [
        ("STANDARDIZE y x;", 0, 1),
        ("STANDARDIZE y; y = 50 + 10 * y;", 50, 10),
        ("y = LOG(y); STANDARDIZE y;", 0, 1),
        ("CENTER y (GRANDMEAN);", 0, None),
        ("STANDARDIZE y y1; y = y + y1;", 0, None),
        ("STANDARDIZE y; y = y ** 3;", None, None),
        ("STANDARDIZE x;", None, None),
    ],
)
def test_just_the_moments_that_no_sample_changes_are_kept(define, mean, sd, n):
    model = model_of("y x", REGRESSION, more=f"DEFINE: {define}")
    y, longer = (drawn(model, size).columns["y"] for size in (n, 2 * N))
    for moment, fixed in ((np.mean, mean), (np.std, sd)):
        if fixed is None:
            assert abs(moment(y) - moment(longer)) > 1e-4
        else:
            assert [moment(y), moment(longer)] == pytest.approx([fixed, fixed], abs=1e-9)


def test_the_moments_are_weighted_and_of_the_observed_values():
    data = columns() | {"w": np.resize([1.0, 3.0, 0.5], N)}
    data["y"][:7] = np.nan
    both = f"{REGRESSION} y1 ON x@0; y1@1; [y1@0]; y WITH y1@0;"
    model = model_of("y y1 x", both, "WEIGHT = w;", more="DEFINE: STANDARDIZE y;", data=data)
    cases = drawn(model, None)
    y, weights = cases.columns["y"][7:], data["w"][7:]
    moments = [np.average(y**power, weights=weights) for power in (1, 2)]
    assert moments == pytest.approx([0, 1], abs=1e-9)
