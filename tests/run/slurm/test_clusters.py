"""Sites with several clusters, with a mock in place of Slurm's commands."""

import pytest
from pydantic import ValidationError

from mplus_boot.errors import MachineError
from mplus_boot.report.status import status_elements
from mplus_boot.run.slurm import commands
from mplus_boot.run.slurm.chain import JobChain, Submission
from mplus_boot.run.slurm.driver import run_on_slurm
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.study.settings import SlurmSettings
from tests.run.fakes import small_study


@pytest.fixture
def jobs(monkeypatch):
    """Each queued job's cluster and comment. Of several clusters, the emptiest takes a job."""
    queued = []

    def call(program, *arguments):
        given = dict(each.split("=", 1) for each in arguments if "=" in each)
        named = given.get("--clusters") or given.get("--cluster")
        clusters = (named or "local").split(",")
        if not set(clusters) <= {"local", "east", "west"}:
            raise MachineError("no such cluster")
        if program == "squeue":
            lines = [f"PENDING|{comment}" for cluster, comment in queued if cluster in clusters]
            return "\n".join([f"CLUSTER: {clusters[0]}", *lines])
        chosen = min(clusters, key=[cluster for cluster, _ in queued].count)
        queued.append((chosen, given["--comment"]))
        return f"{len(queued)};{chosen}\n" if named else f"{len(queued)}\n"

    for name in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(commands, "_call", call)
    return queued


@pytest.fixture
def submit(tmp_path, out, jobs):
    def run(*options):
        study = small_study(tmp_path, slurm={"options": options})
        begun = ResultsFolder.create(out).begin(study, "run")
        run_on_slurm(begun, wait=False)
        return begun

    return run


@pytest.mark.parametrize("option", ["--clusters=east", "--cluster=east", "--clusters=east,west"])
def test_jobs_on_another_cluster_are_not_submitted_twice_and_can_be_stopped(submit, jobs, option):
    submit(option)
    run = submit(option)
    assert jobs == [("east", f"plan {run.key}")]
    assert "scancel --clusters=east --name=" in status_elements(run)[-1].text


def test_the_cluster_may_come_from_the_environment_of_one_terminal(submit, jobs, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("SBATCH_CLUSTERS", "west")
        submit()
        submit()
    submit()
    assert [cluster for cluster, _ in jobs] == ["west"]


@pytest.mark.parametrize("first", [(), ("--clusters=east",)])
def test_queued_jobs_are_found_after_the_setting_has_changed(submit, jobs, first):
    submit(*first)
    submit("--clusters=west")
    assert len(jobs) == 1
    jobs.clear()
    submit("--clusters=west")
    assert [cluster for cluster, _ in jobs] == ["west"]


def test_all_jobs_follow_the_first_to_its_cluster_so_that_they_can_wait_for_it(submit, jobs):
    JobChain(submit("--clusters=east,west")).send([Submission("array"), Submission()])
    assert [cluster for cluster, _ in jobs] == ["east"] * 3


@pytest.mark.parametrize("options", [["-Meast"], ["-M", "east"], ["--clusters", "east"]])
def test_other_ways_to_name_a_cluster_are_refused_with_the_right_one(options):
    with pytest.raises(ValidationError, match="long form"):
        SlurmSettings(options=options)
