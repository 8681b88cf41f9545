"""What repeating a cluster's cases does to a covariate, against clusters that were so drawn."""

import numpy as np
import pandas as pd
import pytest

from mplus_boot.analyses.simulating import cluster_pool
from mplus_boot.errors import InputError
from mplus_boot.samples.simulated_clusters import ClusteredSize
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from tests.engines.python.fitting import make_model

BETWEEN = 0.1  # the covariate's variance between clusters; that within them is 1
MEANS = "%BETWEEN% y ON m;\nDEFINE: m = CLUSTER_MEAN(x); CENTER x (GROUPMEAN);"


def pool_of(sizes, x=None, more=""):
    rng, ids = np.random.default_rng(1), np.repeat(np.arange(3000), np.resize(sizes, 3000))
    if x is None:
        x = rng.normal(size=len(ids)) + rng.normal(0, BETWEEN**0.5, 3000)[ids]
    columns = {"id": ids, "y": rng.normal(size=len(ids)), "x": np.resize(x, len(ids))}
    used = "y x m; BETWEEN = m" if more else "y x"
    variable = f"CLUSTER = id; WITHIN = x; USEV = {used};"
    model = make_model(columns, f"%WITHIN% y ON x; {more}", variable, "TYPE = TWOLEVEL;")
    return cluster_pool(Study((model,), Settings()), model), columns["x"]


def drawn(pool, x, size):
    cases, clusters = pool.draw(ClusteredSize(30_000, size), np.random.default_rng(2))
    return pd.Series(x[cases]).groupby(clusters)


@pytest.mark.parametrize(("sizes", "size"), [([3], 20), ([1, 2, 3, 4], 3), ([4, 9], 10)])
def test_the_variance_lost_within_clusters(sizes, size):
    pool, x = pool_of(sizes)
    lost = 1 - drawn(pool, x, size).var().mean()
    assert pool.distortion(size) == (pytest.approx(lost, abs=0.03), "x", False)


def test_the_variance_added_to_cluster_means():
    pool, x = pool_of([10], more=MEANS)
    added = 1 - (BETWEEN + 1 / 30) / drawn(pool, x, 30).mean().var()
    assert pool.distortion(30) == (pytest.approx(added, abs=0.04), "x", True)


def test_neither_fixed_times_nor_smaller_clusters_are_distorted():
    assert pool_of([3], x=[0.0, 1, 2])[0].distortion(12) is None
    assert pool_of([5, 8])[0].distortion(5) is None


def test_a_large_distortion_is_refused():
    pool, _ = pool_of([3])
    pool.require_enough(ClusteredSize(40, 5))
    with pytest.raises(InputError, match="takes 30% from the variance of x within clusters"):
        pool.require_enough(ClusteredSize(40, 20))
