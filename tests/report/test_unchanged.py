"""A rerun with nothing to do leaves the report alone, and any other writes it."""

import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from mplus_boot.api import analyse
from mplus_boot.cli.app import app
from mplus_boot.report.files import unchanged
from tests.run.fakes import write_inputs

RUN = ["run", "a.inp", "b.inp", "--samples=25", "--engine=python", "--jobs=1", "--nested=a:b"]
HTML = Path("results/report.html")


@pytest.fixture
def first(tmp_path, monkeypatch, one_picture):
    """What the first run printed."""
    monkeypatch.chdir(tmp_path)
    write_inputs(tmp_path)
    return command(*RUN)


def command(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).stdout


def writes(*words):
    before = HTML.stat().st_mtime_ns
    command(*words)
    return HTML.stat().st_mtime_ns != before


def test_a_rerun_prints_the_same_without_writing_or_loading_the_figures(first):
    before = HTML.stat().st_mtime_ns
    rerun = [sys.executable, "-X", "importtime", "-m", "mplus_boot", *RUN]
    done = subprocess.run(rerun, capture_output=True, text=True, check=True)
    assert "pandas" in done.stderr and "matplotlib" not in done.stderr
    assert "samples.resample" in done.stderr and "samples.simulate" not in done.stderr
    assert command(*RUN) == first
    settings = {"samples": 25, "engine": "python", "jobs": 1, "nested": ["a:b"]}
    assert len(analyse(["a.inp", "b.inp"], **settings)["fits"]) == 52
    assert HTML.stat().st_mtime_ns == before


def test_any_change_to_the_study_the_files_or_the_program_has_it_written(first, monkeypatch):
    assert writes(*RUN, "--estimates")
    assert writes(*RUN)
    for name in ("figures/rates.png", "selected-model/model-*.inp", "selected-model/data_*"):
        [path] = Path("results").glob(name)
        path.unlink()
        assert writes(*RUN) and path.is_file()
    command("report", "results", "--criteria=aic")
    assert writes(*RUN)
    Path("a.inp").write_text("TITLE: Renamed\n" + Path("a.inp").read_text())
    assert writes(*RUN)
    assert not writes(*RUN)
    monkeypatch.setattr(unchanged, "TEMPLATES", unchanged.TEMPLATES / "report")
    assert writes(*RUN)
