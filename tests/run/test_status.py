import pytest
from typer.testing import CliRunner

from mplus_boot.cli.app import app
from mplus_boot.cli.options import tell
from mplus_boot.errors import MachineError
from mplus_boot.run.progress import Progress, duration, progress_bar
from mplus_boot.run.shard import Shard
from mplus_boot.run.storage.folder import ResultsFolder
from tests.run.fake_engine import FakeEngine
from tests.run.fakes import fit


def status(out):
    result = CliRunner().invoke(app, ["status", str(out)], catch_exceptions=False)
    return " ".join(result.stdout.split())


def test_status_of_a_run_that_has_not_started_and_of_a_finished_one(study, out):
    ResultsFolder.create(out).begin(study, "run")
    assert "has made no fit yet. It is not running" in status(out)
    fit(study, out)
    assert "is finished: 40 samples" in status(out)


def test_status_shows_progress_failures_faults_and_the_time_left(study, out):
    engine = FakeEngine(starts=(10,), faults={("b", 6): 99})
    with pytest.raises(MachineError):
        fit(study, out, engine, shard=Shard(1, 2))
    fits = fit(study, out.with_name("whole"), FakeEngine(starts=(10,))).tables["resamples"]
    failed = len(fits.query("model == 'a' and sample <= 20 and status != 'proper'"))
    text = status(out)
    assert "39 of 80 fits are done, and 19 of 40 samples have all their fits" in text
    assert f"a 20 20 {failed} {failed} not replicated" in text
    assert "b, sample 6: no licence." in text
    assert "It is not running; the same command resumes it. Time left: about" in text


def test_status_sees_a_run_that_is_under_way(study, out):
    seen = []
    fit(study, out, watch=lambda progress: seen.append(status(out)))
    assert any("It is running with 1 worker. Time left: about" in text for text in seen)


def test_a_log_file_gets_few_plain_lines(capsys, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("mplus_boot.run.progress.time.monotonic", lambda: now[0])
    with progress_bar() as watch:
        for now[0] in range(3600):
            watch(Progress("Samples", now[0], 3600, 3600 - now[0]))
    captured = capsys.readouterr()
    lines = captured.err.splitlines()
    assert lines[0] == "Samples: 10 of 3,600 fits, about 60 minutes left"
    assert len(lines) < 15
    assert captured.out == ""


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as watch:
        watch(Progress("Samples", 5, 10, 300))
    assert "5 of 10 fits, about 5 minutes left" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.2, "a second"), (90, "90 seconds"), (5400, "90 minutes"), (260_000, "3 days")],
)
def test_durations(seconds, text):
    assert duration(seconds) == text


def test_a_message_gets_a_line_of_its_own_above_the_progress_bar(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    with progress_bar() as watch:
        watch(Progress("Samples", 1, 2))
        tell("A message.")
    assert "\x1b[2KA message.\n" in capsys.readouterr().err  # after erasing the bar's line
