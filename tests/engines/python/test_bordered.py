"""Matrices that keep the groups apart, against whole ones."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mplus_boot.engines.python import bordered
from mplus_boot.engines.python.bordered import Partition, among, solve, unpacked
from mplus_boot.engines.python.engine import _read
from mplus_boot.engines.python.verdict import first_dependent
from mplus_boot.results import Status
from tests.engines.python.fitting import factor_data, fit_original, make_model


def random_matrix(rng, partition, rank=20):
    roots = (rng.normal(size=(rank, len(own) + len(partition.shared))) for own in partition.own)
    return partition.summed([root.T @ root for root in roots])


def random_partition(rng):
    """Some have no shared parameter, or a group without one of its own."""
    sizes = [*rng.integers(0, 5, 3), 4, rng.integers(0, 4)]
    *own, shared = map(np.sort, np.split(rng.permutation(sum(sizes)), np.cumsum(sizes)[:-1]))
    return Partition(own, shared)


@settings(max_examples=30)
@given(seed=st.integers(0, 10_000))
def test_solutions_and_sandwiches_are_those_of_the_whole_matrix(seed):
    rng = np.random.default_rng(seed)
    partition = random_partition(rng)
    a, b = random_matrix(rng, partition), random_matrix(rng, partition)
    vector, ridge = rng.random((2, len(a)))
    whole, inverse = a.array(), np.linalg.inv(a.array())
    np.testing.assert_allclose((whole + np.diag(ridge)) @ solve(a, vector, ridge), vector)
    variances, trace = a.sandwich(b)
    np.testing.assert_allclose(variances, (inverse @ b.array() @ inverse).diagonal())
    assert trace == pytest.approx((inverse @ b.array()).trace())
    some = np.flatnonzero(vector > 0.4)
    np.testing.assert_array_equal(among(a, some).array(), among(whole, some))
    assert first_dependent(a) is None
    assert first_dependent(random_matrix(rng, partition, rank=3)) is not None
    assert solve(a, vector, -1.01 * np.linalg.eigvalsh(whole)[0] * np.ones(len(a))) is None


def test_a_packed_matrix_acts_as_the_square_one():
    rng = np.random.default_rng(1)
    root, (vector, ridge) = rng.normal(size=(20, 7)), rng.random((2, 7))
    square, some = root.T @ root, np.array([1, 4, 5])
    packed = square[np.triu_indices(7)]
    np.testing.assert_allclose((square + np.diag(ridge)) @ solve(packed, vector, ridge), vector)
    assert solve(packed, vector, -square.diagonal()) is None
    np.testing.assert_array_equal(unpacked(packed), square)
    np.testing.assert_array_equal(among(packed, some), among(square, some))


FACTORS = "f1 BY y1-y3; f2 BY y4-y6; f2 ON f1 x2; f1 ON x1;\n"
GROUPS = "GROUPING = g (1 = a 2 = b 3 = c);"
USED = "USEVARIABLES = y1-y6 x1 x2;"


@pytest.mark.parametrize(
    ("text", "variable", "analysis", "status"),
    [
        (FACTORS, "", "ESTIMATOR = ML;", Status.PROPER),
        (FACTORS + "y1 y2 (e);", "WEIGHT = w;", "ESTIMATOR = MLR;", Status.PROPER),
        ("y1-y6 ON x1 x2;", "", "ESTIMATOR = MLR;", Status.PROPER),
        (FACTORS, "CLUSTER = school;", "TYPE = COMPLEX;", Status.PROPER),
        (FACTORS + "MODEL INDIRECT: f2 IND x1;", "", "ESTIMATOR = MLF;", Status.PROPER),
        (FACTORS + "[f1];\nMODEL a: [f1];", "", "", Status.NOT_IDENTIFIED),
    ],
)
def test_a_fit_is_the_same_with_a_border(monkeypatch, text, variable, analysis, status):
    at = np.arange(600)
    data = factor_data(600, missing=0.03) | {"g": 1 + at % 3, "school": at // 4, "w": 1 + at % 5}
    whole = fit_original(make_model(data, text, GROUPS + USED + "\n" + variable, analysis))
    monkeypatch.setattr(bordered, "LEAST_SIZE", 0)
    monkeypatch.setattr(bordered, "MOST_FILLED", 1)
    model = make_model(data, text, GROUPS + USED + "\n" + variable, analysis)
    fit = fit_original(model)
    assert _read(model, 1)[1].objective.likelihood.partition.is_bordered
    assert fit.status is whole.status is status
    for name in ("loglik", "chi2", "scaling_factor"):
        assert getattr(fit, name) == pytest.approx(getattr(whole, name), abs=1e-6)
    if fit.proper:
        np.testing.assert_allclose(fit.estimates.arrays, whole.estimates.arrays, atol=1e-7)


@pytest.mark.slow
def test_many_groups_take_less_memory_than_one_whole_matrix():
    data = factor_data(60_000) | {"g": np.arange(60_000) % 400}
    labels = "\n".join(f"{g} = g{g}" for g in range(400))
    model = make_model(data, FACTORS, f"GROUPING = g ({labels});", "ESTIMATOR = MLR;")
    tracemalloc.start()
    fit = fit_original(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.isfinite(fit.estimates.errors).all()
    assert peak < 8 * fit.n_parameters**2
