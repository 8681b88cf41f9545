"""Simulated values are missing as selectively as the data's, in the same patterns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from mplus_boot.analyses.simulating import Size, simulation
from mplus_boot.data.cases import select_cases
from mplus_boot.samples.dropout import Dropout
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from tests.samples.test_simulate import model_of

WAVES = "y1 ON x@0.5; y2 ON y1@0.6 x@0; y3 ON y2@0.6 x@0; y1-y3@1; [y1-y3@0];"
CHANCES = {
    "by the last wave": lambda y, x: expit(1.5 * y - 1.5),
    "above a cut-off": lambda y, x: y > 0.8,
    "by a covariate too": lambda y, x: expit(y - x - 1),
}


def waves(chance, n=20_000, seed=1):
    rng = np.random.default_rng(seed)
    data = {"x": rng.normal(size=n)}
    data["y1"] = 0.5 * data["x"] + rng.normal(size=n)
    for earlier, name in (("y1", "y2"), ("y2", "y3")):
        leaves = rng.random(n) < chance(data[earlier], data["x"])
        data[name] = np.where(leaves, np.nan, 0.6 * data[earlier] + rng.normal(size=n))
    return data


def simulated(model, n=None):
    source = simulation(Study((model,), Settings()), model, None, n and Size(n))
    return select_cases(model.spec, model.data, source.sample(1)).columns


def among_those_who_stay(columns):
    stays = [~np.isnan(columns[name]) for name in ("y2", "y3")]
    values = [columns[name][own] for own in stays for name in ("x", "y1", "y2")]
    return [*map(np.mean, stays), *map(np.mean, values), *map(np.std, values)]


@pytest.mark.parametrize("n", [None, 30_000])
@pytest.mark.parametrize("chance", CHANCES)
def test_those_who_stay_are_as_selected_as_in_the_data(chance, n):
    data = waves(CHANCES[chance])
    found = simulated(model_of("y1 y2 y3 x", WAVES, data=data), n)
    assert among_those_who_stay(found) == pytest.approx(among_those_who_stay(data), abs=0.04)
    assert found["y1"].mean() == pytest.approx(0, abs=0.03)


def selection(columns, among=slice(None), score="y1"):
    """The correlation of a score with dropout, where it is observed."""
    values, lacks = columns[score][among], np.isnan(columns["y2"][among])
    return np.corrcoef(values[~np.isnan(values)], lacks[~np.isnan(values)])[0, 1]


@pytest.mark.parametrize(
    ("used", "variable", "more"), [("g", "", "y3 ON g@0;"), ("", "GROUPING = g (0=a 1=b);", "")]
)
def test_two_arms_may_lose_opposite_cases(used, variable, more):
    arm = np.arange(20_000) % 2
    data = waves(lambda y, x: expit(np.where(arm, 2, -1) * y - 1)) | {"g": 1.0 * arm}
    found = simulated(model_of(f"y1 y2 y3 x {used}", WAVES + more, variable, data=data))
    for own in (arm == 0, arm == 1):
        assert selection(found, own) == pytest.approx(selection(data, own), abs=0.06)


def test_a_score_need_not_be_normal():
    rng = np.random.default_rng(3)
    data = {"y1": 1.0 * (rng.random(8000) < 0.5), "y2": rng.normal(size=8000)}
    data["y2"][rng.random(8000) < 0.1 + 0.6 * data["y1"]] = np.nan
    values = "[y1$1@0 y2@0]; y2@1;"
    found = simulated(model_of("y1 y2", values, "CATEGORICAL = y1;", "ESTIMATOR = ML;", data=data))
    assert selection(found) == pytest.approx(selection(data), abs=0.03)


def test_skipped_items_do_not_weaken_the_selection():
    rng, items = np.random.default_rng(4), [f"a{k}" for k in range(1, 11)]
    answers = rng.normal(size=(500, 1)) + 0.5 * rng.normal(size=(500, 10))
    lacks = rng.random(500) < expit(3 * answers.mean(axis=1) - 1)
    data = dict(zip(items, np.where(rng.random((500, 10)) < 0.2, np.nan, answers).T, strict=True))
    data["y2"] = np.where(lacks, np.nan, rng.normal(size=500))
    values = "f BY a1-a10@1; f@1; a1-a10@0.25; y2@1; [a1-a10@0 y2@0];"
    found = simulated(model_of("a1-a10 y2", values, data=data), 500)
    ours, theirs = (np.mean([selection(each, score=a) for a in items]) for each in (found, data))
    assert ours == pytest.approx(theirs, abs=0.05)


def test_under_pairwise_deletion_cases_keep_their_patterns():
    data = waves(CHANCES["above a cut-off"], n=2000)
    data["y2"] = np.sign(data["y2"])
    values = "y2 ON y1@0.5; y1@1; [y1@0 y2$1@0]; y1 ON x@0;"
    found = simulated(model_of("y1 y2 x", values, "CATEGORICAL = y2;", data=data))
    assert np.array_equal(np.isnan(found["y2"]), np.isnan(data["y2"]))


def test_cases_keep_their_patterns_if_only_covariates_bear_on_them():
    data = waves(lambda y, x: expit(2 * x - 1), n=2000)
    found = simulated(model_of("y1 y2 y3 x", WAVES, data=data))
    assert np.array_equal(np.isnan(found["y3"]), np.isnan(data["y3"]))


def test_a_placeholder_for_a_missing_covariate_never_predicts():
    data = waves(CHANCES["by the last wave"], n=2000)
    data["z"] = np.where(np.isnan(data["y3"]), 0, np.random.default_rng(2).normal(size=2000))
    found = simulated(model_of("y1 y2 y3 x z", f"{WAVES} y3 ON z@1;", data=data))
    assert np.isnan(found["y3"][found["z"] == 0]).all()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from(list(CHANCES)), st.floats(0, 0.3), st.booleans())
def test_each_group_and_new_cluster_keeps_its_patterns(seed, chance, skipped, has_clusters):
    rng, data = np.random.default_rng(seed), waves(CHANCES[chance], 600, seed)
    data["y2"][rng.random(600) < skipped] = np.nan
    model = model_of("y1 y2 y3 x", WAVES, data=data)
    cases, group = select_cases(model.spec, model.data), rng.integers(2, size=600)
    dropout = Dropout(cases, np.ones(600, int), group, [model])
    assert dropout.steps
    lent, clusters = rng.integers(600, size=200), rng.integers(10, size=200)
    drawn = rng.normal(size=(200, 3))
    found = dropout.missing(lent, drawn, clusters if has_clusters else None, rng)
    before = np.isnan(cases.matrix(cases.outcomes))[lent]
    assert (found != before).any()
    rows = [np.c_[group[lent], clusters * has_clusters, each].tolist() for each in (found, before)]
    assert sorted(rows[0]) == sorted(rows[1])
