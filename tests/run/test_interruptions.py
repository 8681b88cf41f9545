"""Real processes, really killed."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

from mplus_boot import pipeline
from mplus_boot.errors import MachineError
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.run.system import exit_on_termination
from tests.run.fake_engine import FakeEngine
from tests.run.fakes import fit, small_study, table, write_inputs
from tests.stand_in import use

ROOT = Path(__file__).parents[2]
posix = pytest.mark.skipif(sys.platform == "win32", reason="sends signals to a process group")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@contextmanager
def started(*arguments):
    """A Python process as a terminal starts it: in a group of its own, heeding Ctrl-C."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = [sys.executable, "-m", *map(str, arguments)]
    with psutil.Popen(command, cwd=ROOT, start_new_session=True, stderr=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, before)
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def status(out):
    runs = ResultsFolder(out).runs()
    return RunStatus(runs[0]) if runs else None


def has_made(out, count):
    now = status(out)
    return now and now.phase == "Samples" and now.done >= count


def test_whatever_a_kill_leaves_on_disk_the_same_command_finishes(tmp_path, expected, monkeypatch):
    """Files change only by rename and deletion, so the moments before those are all there are."""
    out, moments = tmp_path / "out", []

    def noting(change):
        def noted(path, *arguments):
            files = (each for each in out.rglob("*") if each.is_file())
            moments.append({each.relative_to(out): each.read_bytes() for each in files})
            return change(path, *arguments)

        return noted

    study = small_study(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("mplus_boot.run.scheduler.SAVE_SECONDS", 0)
        patch.setattr(Path, "replace", noting(Path.replace))
        patch.setattr(Path, "unlink", noting(Path.unlink))
        fit(study, out)
    assert len(moments) > 100
    monkeypatch.setattr("mplus_boot.run.storage.disk._ABANDONED_SECONDS", 0)
    for number, files in enumerate([*moments[:30], *moments[30::17]]):
        left = tmp_path / str(number)
        for name, content in files.items():
            (left / name).parent.mkdir(parents=True, exist_ok=True)
            (left / name).write_bytes(content)
        assert_frame_equal(table(fit(study, left)), expected)


@pytest.mark.parametrize(
    "how", ["kill -9", pytest.param("Ctrl-C", marks=posix), pytest.param("kill", marks=posix)]
)
def test_an_ended_run_leaves_no_process_and_loses_no_saved_fit(tmp_path, expected, how):
    out = tmp_path / "out"
    with started("tests.run.long_run", tmp_path, 2) as process:
        wait_until(lambda: has_made(out, 12))
        workers = process.children(recursive=True)
        assert len(workers) >= 2
        if how == "Ctrl-C":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill() if how == "kill -9" else process.terminate()
        assert process.wait(60) != 0
        wait_until(lambda: all(map(is_gone, workers)), seconds=30)
    assert status(out).workers == 0
    engine = FakeEngine()
    assert_frame_equal(table(fit(small_study(tmp_path), out, engine)), expected)
    assert 0 < sum(stage == 0 for _, _, stage in engine.made) <= 80 - 12


def test_a_closed_terminal_or_ctrl_break_lets_a_run_save():
    number = signal.SIGBREAK if sys.platform == "win32" else signal.SIGHUP
    before = signal.signal(number, signal.SIG_DFL)
    try:
        with pytest.raises(SystemExit), exit_on_termination():
            assert signal.getsignal(number) != signal.SIG_DFL
            signal.raise_signal(number)
    finally:
        signal.signal(number, before)


@posix
def test_ctrl_c_does_not_reach_workers_that_are_starting(tmp_path):
    def starting():
        return [each for each in process.children() if "popen_loky" in " ".join(each.cmdline())]

    with started("tests.run.long_run", tmp_path, 2) as process:
        wait_until(starting)
        time.sleep(0.1)  # into their imports
        for worker in starting():
            worker.send_signal(signal.SIGINT)
        wait_until(lambda: has_made(tmp_path / "out", 4))
        process.terminate()
        assert b"KeyboardInterrupt" not in process.stderr.read()


def through_mplus(tmp_path, *switches, out="out", **settings):
    mplus = use.command("--log", tmp_path / f"{out}-calls", *switches)
    study = small_study(tmp_path, {"a": "y ON x1;"}, samples=2, mplus=mplus, **settings)
    run = pipeline.begin(study, "run", tmp_path / out)
    pipeline.fit_here(run, tell=lambda message: None)
    return next(iter(run.fits().tables.values())).drop(columns="seconds")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use.in_process(patch)
        return through_mplus(tmp_path_factory.mktemp("undisturbed"))


def test_a_crashing_mplus_is_tried_again(tmp_path, undisturbed):
    assert_frame_equal(through_mplus(tmp_path, "--fault", "crash", "--calls", "3"), undisturbed)
    assert len(use.calls(tmp_path / "out-calls")) == 5


def test_a_missing_licence_is_no_status(tmp_path, undisturbed, monkeypatch):
    use.in_process(monkeypatch)
    with pytest.raises(MachineError):
        through_mplus(tmp_path, "--fault", "no-licence")
    assert_frame_equal(through_mplus(tmp_path), undisturbed)


def test_a_lasting_fault_of_mplus_is_no_status(tmp_path, undisturbed, monkeypatch):
    use.in_process(monkeypatch)
    with pytest.raises(MachineError, match=r"(?s)a, sample 1: .* count against no model"):
        through_mplus(tmp_path, "--fault", "full-disk", "--calls", "3,4,5")
    [row] = status(tmp_path / "out").models().values()
    assert (row.done, row.due, row.failures.total()) == (1, 1, 0)
    assert_frame_equal(through_mplus(tmp_path), undisturbed)


def test_a_hung_fit_is_timed_out_and_the_reason_recorded(tmp_path, undisturbed, monkeypatch):
    monkeypatch.setattr("mplus_boot.run.queue.ATTEMPTS", 1)
    with monkeypatch.context() as patch:
        use.in_process(patch)
        with pytest.raises(MachineError):
            through_mplus(tmp_path, "--fault", "full-disk", "--calls", "4")
        version = status(tmp_path / "out").manifest.engine[1]
    monkeypatch.setattr("mplus_boot.engines.mplus.engine.MplusEngine.version", version)
    with pytest.raises(MachineError):
        through_mplus(tmp_path, "--fault", "hang", timeout=0.5)
    [fault] = status(tmp_path / "out").faults
    assert fault.sample == 2
    assert "0.5" in fault.message
    use.in_process(monkeypatch)
    assert_frame_equal(through_mplus(tmp_path), undisturbed)


@posix
def test_ctrl_c_ends_a_hung_mplus_and_keeps_the_rest(tmp_path, undisturbed, monkeypatch):
    log = tmp_path / "calls"
    mplus = use.executable(tmp_path / "bin", "--log", log, "--fault", "hang", "--calls", "4")
    [model] = write_inputs(tmp_path, {"a": "y ON x1;"})
    options = ["--mplus", mplus, "--samples", 2, "--seed", 7, "--jobs", 1]
    with started("mplus_boot", "run", model, *options, "--out", tmp_path / "out") as process:
        wait_until(lambda: (log / "4.pids").exists() and (log / "4.pids").read_text())
        children = process.children(recursive=True)
        assert len(children) >= 2
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) != 0
        wait_until(lambda: all(map(is_gone, children)), seconds=5)
        assert b"Traceback" not in process.stderr.read()
    use.in_process(monkeypatch)
    assert_frame_equal(through_mplus(tmp_path), undisturbed)
    assert len(use.calls(tmp_path / "out-calls")) == 2  # its version, and the fit that hung


def test_kill_9_leaves_neither_a_hung_mplus_nor_its_copy_of_the_data(tmp_path):
    log = tmp_path / "calls"
    mplus = use.command("--log", log, "--fault", "hang")
    with started("tests.run.one_call", *mplus) as process:
        wait_until(lambda: (log / "1.pids").exists() and (log / "1.pids").read_text())
        children = process.children(recursive=True)
        assert len(children) >= 3  # the watchdog, Mplus and its child
        process.kill()
        wait_until(lambda: all(map(is_gone, children)), seconds=30)
    assert not Path(use.calls(log)[0]["cwd"]).exists()
