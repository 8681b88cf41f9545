"""A sample's correlations are computed once, and no result depends on who computes them."""

import pytest

from mplus_boot import pipeline
from mplus_boot.engines.python.least_squares import cache, fitter
from mplus_boot.engines.python.recent import RecentSamples
from mplus_boot.run.pool import WorkerPool
from mplus_boot.run.process import WorkerProcess
from mplus_boot.run.queue import TaskQueue
from mplus_boot.run.scheduler import Scheduler
from mplus_boot.run.slurm.jobs import pack
from mplus_boot.run.worker import Task, TaskEnd
from mplus_boot.study.settings import Pair, Settings
from tests.engines.python.least_squares.ordinal_models import named
from tests.engines.studies import fitted

SAMPLES = 5
SETTINGS = Settings(
    engine="python", jobs=1, criteria=("rmsea",), nested=(Pair(restricted="plain", full="factors"),)
)
MODELS = {name: named(name) for name in ("plain", "factors")}


@pytest.fixture
def computed(monkeypatch):
    """The computations, with a cache that holds just one block of two samples."""
    calls, statistics = [], cache.sample_statistics
    monkeypatch.setattr(fitter, "BATCH", 2)
    monkeypatch.setattr(cache, "_samples", RecentSamples(2, lambda sample: sample.size))
    monkeypatch.setattr(cache, "sample_statistics", lambda *a: calls.append(1) or statistics(*a))
    return calls


def planned(folder):
    """A planner with the original fits, and its table of samples."""
    study = fitted(folder, SETTINGS, 0, **MODELS).study
    study = type(study)(study.models, SETTINGS.model_copy(update={"samples": SAMPLES}))
    planner = pipeline.planner_for(pipeline.begin(study, "run", folder))
    with Scheduler(planner) as scheduler:
        return planner, planner.set_series(
            pipeline.series_for(planner.run, scheduler.fit_originals())
        )


def do(planner, tasks):
    """As a new process would."""
    cache._samples.clear()
    for task in tasks:
        *frames, _ = planner.worker().fit(task, planner.previous(task))
        for frame in frames:
            planner.store.add(frame)


def test_each_sample_is_computed_once_and_a_lone_fit_gives_the_same_test(tmp_path, computed):
    run = fitted(tmp_path / "whole", SETTINGS, SAMPLES, **MODELS)
    assert len(computed) == 1 + SAMPLES
    expected = {n: fit.difference_tests for n, _, fit in run.fits().records("bootstrap", ["plain"])}
    planner, _ = planned(tmp_path / "alone")
    [fit_set] = [each for each in planner.manifest.due(planner.store) if each.model == "plain"]
    do(planner, [Task(fit_set, (4,))])
    [alone] = planner.store.fits(fit_set.key, [4])
    assert planner.manifest.named(alone).difference_tests == expected[4]
    assert expected[4][0].chi2 > 0


def test_a_slurm_task_has_all_models_of_its_samples(tmp_path, computed):
    planner, _ = planned(tmp_path)
    array = pack(planner.bundles(planner.manifest.due(planner.store).items()), lambda _: 1, 2)
    computed.clear()
    for tasks in array:
        do(planner, tasks)
    assert len(array) == len(computed) == SAMPLES
    assert not planner.manifest.due(planner.store)


def test_one_process_gets_all_models_of_a_block_with_the_general_first(
    tmp_path, computed, monkeypatch
):
    planner, tables = planned(tmp_path)
    queue, given = TaskQueue(planner, tables), {}

    def note(process, worker, task, previous):
        given.setdefault(task.numbers, []).append((process, task.fit_set.model))
        return [TaskEnd(task)]

    monkeypatch.setattr(WorkerProcess, "fit", note)
    pool = WorkerPool(planner.engine, 2)
    while queue.has_task():
        pool.start(planner.worker(), [(task, []) for task in queue.take()])
    while pool.busy:
        list(pool.events(1))
    pool.close()
    assert sorted(given) == [(1, 2), (3, 4), (5,)]
    for (first, general), (second, restricted) in given.values():
        assert (first, general, restricted) == (second, "factors", "plain")
