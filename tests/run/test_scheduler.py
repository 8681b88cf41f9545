import errno
import io
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from pandas.testing import assert_frame_equal

from mplus_boot.errors import InputError, MachineError
from mplus_boot.results import FitResult, Status
from mplus_boot.run.planner import gaps
from mplus_boot.run.progress import CSV_ROW_BYTES
from mplus_boot.run.scheduler import Scheduler
from mplus_boot.run.shard import Shard
from mplus_boot.run.storage import encoding
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.run.storage.store import Store
from mplus_boot.run.system import allowed_cores
from tests.run.fake_engine import FakeEngine
from tests.run.fakes import MODELS, fit, planner_of, series_of, small_study, stored, table


def first_fits(engine):
    return {(model, number) for model, number, stage in engine.made if stage == 0}


def test_one_worker_four_workers_and_a_resumed_run_agree(tmp_path, expected, many_workers):
    study = small_study(tmp_path, jobs=4)
    assert_frame_equal(table(fit(study, tmp_path / "processes")), expected)
    threads = FakeEngine(in_process=False, size=3)
    assert_frame_equal(table(fit(study, tmp_path / "threads", threads)), expected)

    class Interrupted(FakeEngine):
        def fit(self, *arguments):
            if len(self.made) > 60:
                raise KeyboardInterrupt
            return super().fit(*arguments)

    study, before, after = small_study(tmp_path), Interrupted(), FakeEngine()
    with pytest.raises(KeyboardInterrupt):
        fit(study, tmp_path / "resumed", before)
    assert_frame_equal(table(fit(study, tmp_path / "resumed", after)), expected)
    assert after.made
    assert not set(before.made) & set(after.made)


def test_only_unreplicated_fits_and_winners_are_escalated_until_the_winner_is_confirmed(expected):
    assert (expected.status == "proper").all()
    assert (expected.level[expected.escalated] == 1).all()
    assert (expected.level[expected.groupby("sample").loglik.idxmax()] == 1).all()
    assert 10 < expected.escalated.sum() < 45
    assert 5 < (expected.level == 0).sum() < 40
    assert (expected.smallest_class == 0.25).all()


def test_gaps_are_to_the_best_proper_fit_on_the_closest_criterion():
    def one(loglik, k, status=Status.PROPER):
        return FitResult(status, n=100, n_parameters=k, loglik=loglik)

    improper = one(-90, 2, Status.NOT_REPLICATED)
    samples = [
        [one(-100, 2), one(-99.5, 3), improper],
        [improper, one(None, 2, Status.NOT_CONVERGED), one(math.nan, 2, Status.NOT_CONVERGED)],
    ]
    assert gaps(samples, ["bic", "aic"]) == pytest.approx(
        np.array([[0, 1, -20], [0, math.inf, math.inf]])
    )
    assert gaps(samples, ["bic"])[0, 1] == pytest.approx(math.log(100) - 1)


def test_batches_have_fixed_boundaries(tmp_path, out):
    fit(small_study(tmp_path, samples=6), out)
    engine = FakeEngine()
    fit(small_study(tmp_path), out, engine)
    first = sorted(numbers for name, stage, numbers in engine.batches if (name, stage) == ("a", 0))
    assert first[:3] == [[7, 8], [9, 10, 11, 12], [13, 14, 15, 16]]


def test_after_the_pilot_the_costliest_model_goes_first_in_each_tenth_of_the_samples(tmp_path, out):
    class Uneven(FakeEngine):
        def fit(self, model, *arguments):
            self.pause = 0.02 * (model.name == "b")
            return super().fit(model, *arguments)

    engine = Uneven(starts=(10,))
    fit(small_study(tmp_path, samples=80), out, engine)
    assert "".join(name for name, _, _ in engine.batches[2:]) == "ba" + "ba" + "bbaa" * 9


def test_a_run_that_is_stopped_halfway_has_nearly_half_of_its_samples_complete(study, out):
    class Interrupted(FakeEngine):
        def fit(self, *arguments):
            if sum(stage == 0 for _, number, stage in self.made if number) >= 40:
                raise KeyboardInterrupt
            return super().fit(*arguments)

    with pytest.raises(KeyboardInterrupt):
        fit(study, out, Interrupted())
    assert 16 <= table(stored(out))["sample"].nunique() <= 20


def test_a_short_run_starts_no_worker_process(tmp_path, out, many_workers, monkeypatch):
    monkeypatch.setattr("mplus_boot.run.scheduler._SHORT_SECONDS", 600)
    engine = FakeEngine()
    fit(small_study(tmp_path, jobs=4), out, engine)
    assert len(first_fits(engine)) == 82


def test_more_samples_or_another_model_cost_only_the_new_fits(tmp_path, out, expected):
    fit(small_study(tmp_path, samples=10), out)
    engine = FakeEngine()
    assert_frame_equal(table(fit(small_study(tmp_path), out, engine)), expected)
    assert {number for _, number, _ in engine.made} == set(range(11, 41))

    engine = FakeEngine()
    fit(small_study(tmp_path, MODELS | {"c": "y ON x2; y ON x1@0;"}), out, engine)
    assert first_fits(engine) == {("c", number) for number in range(41)}


@pytest.mark.parametrize(
    ("change", "engine_change", "refitted", "stages"),
    [
        ({"models": MODELS | {"b": "y ON x1 x2*1;"}}, {}, "b", {0, 1}),
        ({"models": MODELS | {"b": "Y on x1   x2; ! a comment"}}, {}, "", set()),
        ({"data_seed": 1}, {}, "ab", {0, 1}),
        ({"title": "Other", "jobs": 2}, {}, "", set()),
        ({}, {"starts": (20, 100)}, "ab", {0, 1}),
        ({}, {"version": "2"}, "ab", {0, 1}),
        ({}, {"name": "mplus"}, "ab", {0, 1}),
    ],
)
def test_an_edit_refits_what_it_touches(tmp_path, out, change, engine_change, refitted, stages):
    fit(small_study(tmp_path), out)
    study, engine = small_study(tmp_path, **change), FakeEngine(**engine_change)
    result = table(fit(study, out, engine))
    assert first_fits(engine) == {(name, number) for name in refitted for number in range(41)}
    assert {stage for _, _, stage in engine.made} == stages
    assert_frame_equal(result, table(fit(study, tmp_path / "new", FakeEngine(**engine_change))))
    latest = ResultsFolder.open(out).latest().fits()
    assert (latest.engine, latest.engine_version) == (engine.name, engine.version)


def test_an_unfinished_run_is_not_filled_up_with_another_versions_fits(study, out):
    fit(study, out)
    fit(study, out, FakeEngine(version="2"), shard=Shard(1, 4))
    assert list(table(stored(out))["sample"].unique()) == list(range(1, 11))


def test_two_names_for_one_model_get_the_same_fits(tmp_path, out):
    result = table(fit(small_study(tmp_path, {"a": MODELS["a"], "twin": MODELS["a"]}), out))
    assert len(result) == 80
    assert (result.groupby("sample").loglik.nunique() == 1).all()


def test_shards_in_any_order_make_the_whole_run(study, out, expected):
    for number, samples in [(3, range(27, 41)), (1, range(1, 14)), (2, range(14, 27))]:
        engine = FakeEngine()
        fits = fit(study, out, engine, shard=Shard(number, 3))
        assert {n for _, n, _ in engine.made} - {0} == set(samples)
        assert (fits.finished == fits.planned) == (number == 2)
    assert_frame_equal(table(fits), expected)


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "a/b", "1/0", "-1/2", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(InputError, match="such as 2/4"):
        Shard.parse(text)


def test_two_runs_at_once_do_no_harm(study, out, expected):
    with ThreadPoolExecutor(2) as pool:
        both = [pool.submit(fit, study, out, FakeEngine(pause=0.001)) for _ in range(2)]
    for fits in (*(each.result() for each in both), stored(out)):
        assert_frame_equal(table(fits), expected)


def test_a_passing_fault_is_retried(study, out, expected):
    engine = FakeEngine(faults={("a", 0): 2, ("b", 6): 2})
    assert_frame_equal(table(fit(study, out, engine)), expected)


def test_a_lasting_fault_is_reported_as_such_while_the_other_fits_go_on(study, out, expected):
    with pytest.raises(MachineError, match="b, sample 6: no licence"):
        fit(study, out, FakeEngine(faults={("b", 6): 99}))
    fits = stored(out)
    assert fits.finished < fits.planned
    assert_frame_equal(table(fits), expected[expected["sample"] != 6].reset_index(drop=True))
    assert_frame_equal(table(fit(study, out)), expected)


def test_a_fault_in_every_fit_of_a_model_is_not_tried_for_ever(study, out):
    engine = FakeEngine(faults={("a", number): 99 for number in range(1, 41)})
    with pytest.raises(MachineError, match="no licence"):
        fit(study, out, engine)
    assert sum(99 - left for left in engine.faults.values()) < 30
    assert {("b", number) for number in range(41)} <= first_fits(engine)


def test_a_crashed_worker_is_replaced(tmp_path, out, expected, many_workers):
    engine = FakeEngine(crash=("b", 6), crashed=tmp_path / "crashed")
    assert_frame_equal(table(fit(small_study(tmp_path, jobs=2), out, engine)), expected)
    assert engine.crashed.exists()


def test_a_fit_that_always_kills_its_worker_takes_no_other_with_it(tmp_path, out, many_workers):
    with pytest.raises(MachineError, match="b, sample 2: a worker process failed"):
        fit(small_study(tmp_path, jobs=2, samples=3), out, FakeEngine(crash=("b", 2), size=2))
    assert list(table(stored(out))["sample"].unique()) == [1, 3]


def test_a_bug_in_a_worker_process_comes_with_its_traceback(tmp_path, out, many_workers):
    with pytest.raises(TypeError) as caught:
        fit(small_study(tmp_path, jobs=2), out, FakeEngine(faults={("b", 0): "no number"}))
    assert "in _meet_fate" in str(caught.value.__cause__)


def test_a_bug_in_an_engine_is_not_taken_for_a_fault(study, out):
    class Faulty(FakeEngine):
        def fit(self, *arguments):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fit(study, out, Faulty(in_process=False))


@pytest.mark.parametrize("writes", [0, 1, 2, 3, 4, 7, 20, 60])
def test_a_full_disk_is_reported_and_the_run_goes_on_later(study, out, expected, writes):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr("mplus_boot.run.scheduler.SAVE_SECONDS", 0)
        with pytest.raises(MachineError, match="No space left"):
            fit(study, out)
    assert not list(out.rglob("*.part"))
    assert_frame_equal(table(fit(study, out)), expected)


@pytest.mark.parametrize("pattern", ["*.fits", "*.json", "*.npz"])
def test_damaged_files_are_made_again(study, out, expected, pattern):
    fit(study, out)
    for path in out.rglob(pattern):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    fit(study, out)
    assert_frame_equal(table(stored(out)), expected)
    assert ResultsFolder.open(out).latest().study.models[0].key == study.models[0].key


def test_no_more_fits_run_at_once_than_there_are_cores(tmp_path, out, monkeypatch):
    monkeypatch.setattr("mplus_boot.run.scheduler.allowed_cores", lambda: 2)
    running, seen = set(), []

    class Counting(FakeEngine):
        def fit(self, *arguments):
            running.add(threading.get_ident())
            seen.append(len(running))
            fits = list(super().fit(*arguments))
            running.remove(threading.get_ident())
            return iter(fits)

    fit(small_study(tmp_path, jobs=8), out, Counting(in_process=False, pause=0.002))
    assert max(seen) == 2


def test_slurm_limits_the_cores(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "3")
    assert allowed_cores() == 3


def test_the_estimate_comes_from_a_pilot_whose_fits_are_kept(study, out):
    engine, told, seen = FakeEngine(starts=(10,), pause=0.005), [], []
    run = ResultsFolder.create(out).begin(study, "run")
    with Scheduler(planner_of(run, engine), watch=seen.append) as scheduler:
        scheduler.fit_originals()
        cost = scheduler.estimate(series_of(study))
        assert (cost.fits, len(engine.made)) == (72, 10)
        assert cost.seconds >= 72 * 0.005
        scheduler.fit_series(series_of(study), on_estimate=told.append)
    assert (told, len(engine.made)) == ([cost], 82)
    size = sum(path.stat().st_size for path in out.rglob("*.fits"))
    assert cost.bytes - 72 * CSV_ROW_BYTES == pytest.approx(size * 72 / 82, rel=0.2)
    assert (seen[-1].done, seen[-1].total) == (80, 80)


def test_no_time_is_promised_for_the_original_data(study, out, monkeypatch):
    monkeypatch.setattr("mplus_boot.run.scheduler.WATCH_SECONDS", 0)
    seen = []
    fit(study, out, watch=seen.append)
    assert {each.phase for each in seen if each.seconds_left} == {"Samples"}


def test_records_stream_the_final_fits_with_their_estimates(study, out, expected):
    records = list(fit(study, out).records("resamples"))
    found = [(number, model, each.loglik) for number, model, each in records]
    assert found == list(expected[["sample", "model", "loglik"]].itertuples(index=False))
    assert all(len(each.estimates) == 2 for _, _, each in records)


def test_no_samples_is_a_finished_run(tmp_path, out):
    fits = fit(small_study(tmp_path, samples=0), out)
    assert fits.finished == fits.planned
    assert table(fits).empty
    assert set(fits.originals) == {"a", "b"}


def test_too_many_fits_are_refused_before_any(study, out, monkeypatch):
    monkeypatch.setattr("mplus_boot.limits.FITS", 79)
    with pytest.raises(InputError, match="80 fits are more than the limit"):
        fit(study, out)


def test_one_set_of_processes_serves_the_originals_and_the_samples(tmp_path, out, many_workers):
    study, seen = small_study(tmp_path, jobs=2, samples=8), []
    run = ResultsFolder.create(out).begin(study, "run")

    others = set(psutil.Process().children())

    def children():
        return set(psutil.Process().children()) - others

    def workers():
        """The first pool also starts the resource trackers, which stay."""
        return {each for each in children() if "resource_tracker" not in " ".join(each.cmdline())}

    with Scheduler(planner_of(run), lambda progress: seen.append(children())) as scheduler:
        scheduler.fit_originals()
        first = children()
        assert len(workers()) == 2
        scheduler.fit_series(series_of(study))
    assert seen[-1] == first
    assert not workers()
    assert run.fits().finished == run.fits().planned


def test_a_free_worker_does_not_wait_for_the_end_of_the_round(tmp_path, out, many_workers):
    risen = threading.Event()

    class OneSlowFit(FakeEngine):
        def fit(self, model, requests, stage, original):
            if stage and original:
                risen.set()
            elif (model.name, requests[0].sample.number) == ("b", 3):
                assert risen.wait(30)
            return super().fit(model, requests, stage, original)

    study = small_study(tmp_path, jobs=2, samples=3)
    fits = fit(study, out, OneSlowFit(in_process=False, size=1))
    assert fits.finished == fits.planned


@pytest.mark.parametrize(("in_process", "size"), [(True, 5), (False, 1)])
def test_fits_made_together_are_timed_together(tmp_path, out, monkeypatch, in_process, size):
    sizes, add = set(), Store.add

    def noting(store, frame):
        labels = encoding.scan(io.BytesIO(frame), len(frame))
        sizes.update(len(label.samples) for _, label in labels)
        add(store, frame)

    monkeypatch.setattr(Store, "add", noting)
    monkeypatch.setattr("mplus_boot.run.worker._FRAME_SECONDS", -1)
    fit(small_study(tmp_path, samples=5), out, FakeEngine(in_process=in_process, size=5))
    assert max(sizes) == size


def test_the_estimate_counts_harder_searches_apart(study, out):
    run = ResultsFolder.create(out).begin(study, "run")
    fit(study, out, FakeEngine(starts=(10,)), shard=Shard(1, 2))

    class SamplesRise(FakeEngine):
        def wants_more(self, model, fit, gap):
            return fit.loglik != originals[model.name].loglik and fit.stage == 0

    originals = stored(out).originals
    with Scheduler(planner_of(run, SamplesRise(in_process=False))) as scheduler:
        scheduler.fit_originals()
        cost = scheduler.estimate(series_of(study))
    assert cost.fits == 40
    assert 40 + 38 <= cost.harder <= 40 + 40  # those due, and nearly all of the other samples'
    assert str(cost).startswith(f"40 fits to go, and about {cost.harder} harder searches: roughly")


def test_a_shard_is_told_of_shards_whose_fits_it_cannot_join(study, out):
    fit(study, out, shard=Shard(1, 2))

    def message(engine):
        planner = planner_of(ResultsFolder.open(out).latest(), engine, Shard(2, 2))
        with Scheduler(planner) as scheduler:
            scheduler.fit_originals()
        return planner.shard_conflicts(series_of(study))

    assert "shard 1/2: python 1" in message(FakeEngine(name="mplus"))
    assert not message(FakeEngine())
