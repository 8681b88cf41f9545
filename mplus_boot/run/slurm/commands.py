"""Slurm's own commands."""

import os
import re
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from mplus_boot.errors import MachineError

_USUAL_ARRAY_SIZE = 1000
_PATIENCE_SECONDS = 300
# A job's other variables describe that job, and would leak into the jobs that it submits.
_ABOUT_THE_CLUSTER = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")


class QueuedJob(NamedTuple):
    """A job, or one task of an array, that waits or runs."""

    state: str
    comment: str


def clusters_asked(options: Sequence[str]) -> str:
    """The clusters that sbatch would choose among with these options; empty for the local one."""
    given = [value for option in options if (value := clusters_in(option))]
    inherited = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS", "")
    return given[-1] if given else inherited


def clusters_in(option: str) -> str:
    """The clusters that one of sbatch's options names, if any."""
    name, _, value = option.partition("=")
    return value if name in ("--clusters", "--cluster") else ""


def on(clusters: str) -> list[str]:
    """The arguments that send any of Slurm's commands to these clusters."""
    return [f"--clusters={clusters}"] if clusters else []


def submit(arguments: Sequence[str]) -> str | None:
    """Submit a job, and return the cluster that took it, if sbatch names one."""
    found = re.search(r"^[0-9]+;(\S+)", _call("sbatch", "--parsable", *arguments), re.MULTILINE)
    return found[1] if found else None


def queue(name: str, clusters: str) -> list[QueuedJob]:
    """The user's jobs of this name that wait or run, also in hidden partitions."""
    shown = ("--me", "--all", "--noheader", "--array", f"--name={name}", "--format=%T|%k")
    text = _call("squeue", *on(clusters), *shown)
    jobs = (QueuedJob(*line.strip().split("|", 1)) for line in text.splitlines() if "|" in line)
    return [job for job in jobs if job.state != "COMPLETING"]  # those have ended


def array_limit() -> int:
    """How many tasks the cluster allows in one array."""
    try:
        settings = _call("scontrol", "show", "config")
    except MachineError:  # some clusters keep their settings private
        return _USUAL_ARRAY_SIZE
    found = re.findall(r"(?:MaxArraySize|max_array_tasks)\s*=\s*([0-9]+)", settings)
    return max(1, min([_USUAL_ARRAY_SIZE, *map(int, found)]))


def _call(program: str, *arguments: str) -> str:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SLURM_", "SQUEUE_")) or name.startswith(_ABOUT_THE_CLUSTER)
    }
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment,
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except FileNotFoundError as error:
        message = f"Slurm's `{program}` was not found. Use --slurm on a cluster's login node."
        raise MachineError(message) from error
    except subprocess.TimeoutExpired as error:
        raise MachineError(f"Slurm's `{program}` did not answer.") from error
    if done.returncode:
        raise MachineError(f"Slurm's `{program}` failed:\n{done.stderr.strip()}")
    return done.stdout
