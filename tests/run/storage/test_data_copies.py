"""Copies of the data are private, and go once no current run needs them."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from mplus_boot import pipeline
from mplus_boot.api import open_results
from mplus_boot.errors import InputError, MachineError
from mplus_boot.run.slurm import commands
from mplus_boot.run.slurm.chain import JobChain
from mplus_boot.run.slurm.commands import QueuedJob
from mplus_boot.run.storage.disk import read_json, write_json
from tests.run.fakes import planner_of, small_study, write_inputs
from tests.stand_in import use

RUN = "run a.inp b.inp --samples 0"
has_modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")


def arrays(out="results"):
    return set(Path(out).rglob("*.npz"))


def mplus_data():
    return set(Path("results/mplus-files").rglob("data.dat"))


def begin(tmp_path, data_seed, **settings):
    study = small_study(tmp_path, data_seed=data_seed, **settings)
    return pipeline.begin(study, "run", tmp_path / "out")


def with_mplus(tmp_path, monkeypatch, data_seed=0, **settings):
    use.in_process(monkeypatch)
    study = small_study(tmp_path, data_seed=data_seed, mplus=use.command(), samples=1, **settings)
    run = pipeline.begin(study, "run", Path("results"))
    pipeline.fit_here(run, lambda message: None)
    return run


@pytest.fixture
def lax_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@has_modes
def test_every_file_with_a_case_in_it_is_created_private(cli, tmp_path, monkeypatch, lax_umask):
    monkeypatch.setattr(Path, "chmod", lambda path, mode: None)
    cli("check a.inp b.inp")
    pipeline.write_report(with_mplus(tmp_path, monkeypatch, keep="all"))
    values = np.loadtxt("data.dat")[0]
    files = {path: path.read_bytes() for path in Path("results").rglob("*") if path.is_file()}
    holding = {
        path
        for path, content in files.items()
        if all(v.tobytes() in content or str(v).encode() in content for v in values)
    }
    assert {path.suffix for path in holding} == {".npz", ".dat"}
    assert {path.stat().st_mode & 0o777 for path in holding | mplus_data()} == {0o600}
    assert {path.parent.stat().st_mode & 0o777 for path in holding} == {0o700}


@has_modes
@pytest.mark.parametrize("line", [RUN, "check a.inp b.inp", "report results"])
def test_copies_that_exist_already_are_made_private(cli, tmp_path, monkeypatch, line):
    with_mplus(tmp_path, monkeypatch)
    copies = arrays() | mplus_data()
    for path in copies:
        path.chmod(0o644)
    cli(line)
    assert [path.stat().st_mode & 0o777 for path in copies] == [0o600] * 3


def test_old_data_go_and_their_fits_are_still_reused(cli, tmp_path):
    cli(RUN)
    first = arrays()
    write_inputs(tmp_path, data_seed=1)
    cli(RUN)
    assert arrays() and not arrays() & first
    fits = set(Path("results").rglob("*.fits"))
    write_inputs(tmp_path)
    cli(RUN)
    assert (arrays(), set(Path("results").rglob("*.fits"))) == (first, fits)


def test_each_analysis_and_a_check_keep_their_data(cli, tmp_path):
    for seed, line in enumerate([RUN, "split a.inp b.inp --out results", "check a.inp b.inp"]):
        write_inputs(tmp_path, data_seed=seed)
        cli(line)
    cli("report results --analysis run")
    assert len(arrays()) == 3
    assert "split" in open_results("results", "split")
    write_inputs(tmp_path, data_seed=3)
    cli(RUN)
    assert len(arrays()) == 2


def test_mplus_keeps_its_outputs_and_only_the_current_or_edited_data(cli, tmp_path, monkeypatch):
    with_mplus(tmp_path, monkeypatch)
    edited, other = first = mplus_data()
    with_mplus(tmp_path, monkeypatch, seed=8)
    assert mplus_data() == first
    os.utime(edited, (0, edited.stat().st_mtime + 3600))
    own = shutil.copytree(other.parent, f"{other.parent} - Copy")
    with_mplus(tmp_path, monkeypatch, data_seed=1)
    assert (mplus_data() & first, len(mplus_data())) == ({edited}, 4)
    assert Path(own, "data.dat").is_file()
    assert other.with_name("model.out").is_file()


def test_mplus_data_of_unknown_origin_stay_while_their_run_is_current(cli, tmp_path, monkeypatch):
    run = with_mplus(tmp_path, monkeypatch)
    snapshot = read_json(run.path / "study.json")
    for dataset in snapshot["datasets"]:
        del dataset["checksum"]
    write_json(run.path / "study.json", snapshot)
    for path in mplus_data():
        path.parent.rename(path.parent.with_name(path.parent.name.partition("_")[0]))
    cli("report results")
    assert len(mplus_data()) == 2
    cli(RUN)
    assert not mplus_data()


def test_a_run_that_is_under_way_keeps_its_data(tmp_path, out):
    planner = planner_of(begin(tmp_path, 0))
    planner.save_manifest(workers=1)
    begin(tmp_path, 1)
    assert len(arrays(out)) == 2
    planner.save_manifest(workers=0)
    begin(tmp_path, 1)
    assert len(arrays(out)) == 1


def test_queued_jobs_keep_their_data_also_if_slurm_cannot_be_asked(tmp_path, out, monkeypatch):
    def no_answer(*_):
        raise MachineError("no Slurm here")

    queued = begin(tmp_path, 0)
    JobChain(queued).write_script()
    for queue, copies in [
        (lambda *_: [QueuedJob("PENDING", f"fits {queued.key}")], 2),
        (no_answer, 2),
        (lambda *_: [QueuedJob("PENDING", "fits of-another-run")], 1),
    ]:
        monkeypatch.setattr(commands, "queue", queue)
        begin(tmp_path, 1)
        assert len(arrays(out)) == copies


def test_a_second_user_runs_without_replacing_the_first_ones_copy(cli, monkeypatch):
    cli(RUN)
    [copy], real_open = arrays(), Path.open
    identity = copy.stat().st_ino

    def refusing(path, *arguments, **options):
        if path.suffix == ".npz":
            raise PermissionError(13, "Permission denied")
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", refusing)
    cli(RUN)
    assert "is finished" in cli("status results")
    assert copy.stat().st_ino == identity
    with pytest.raises(InputError, match="only the user who began this run"):
        open_results("results")
