"""Simulated outcomes have the mean and variance that DEFINE gives them in every sample."""

import numpy as np
import pytest

from tests.samples.test_simulate import REGRESSION, N, columns, drawn, model_of, simulation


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


def test_the_moments_are_weighted():
    data = columns() | {"w": np.resize([1.0, 3.0, 0.5], N)}
    model = model_of("y x", REGRESSION, "WEIGHT = w;", more="DEFINE: STANDARDIZE y;", data=data)
    y = drawn(model, None).columns["y"]
    moments = [np.average(y**power, weights=data["w"]) for power in (1, 2)]
    assert moments == pytest.approx([0, 1], abs=1e-9)


def test_with_dropout_they_are_the_population_s():
    data = columns()
    data["y2"][data["y1"] < 4.5] = np.nan
    values = "y1@1 y2@1.44; [y1@0 y2@-0.4]; y1 WITH y2@0.8;"
    model = model_of("y1 y2", values, more="DEFINE: STANDARDIZE y1 y2;", data=data)
    source = simulation(model, 2000)
    samples = [source.sample(number).simulated["y2"] for number in (1, 2)]
    first, second = ([np.nanmean(y), np.nanstd(y)] for y in samples)
    assert first == pytest.approx([-0.4, 1.2], abs=0.01)
    assert second == pytest.approx(first, abs=1e-9)
