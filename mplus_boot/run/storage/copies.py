"""Which copies of the data a results folder still needs."""

from contextlib import suppress

from mplus_boot.errors import InputError
from mplus_boot.run.slurm.chain import JobChain
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.folder import ResultsFolder, Run


def current_runs(folder: ResultsFolder) -> list[Run]:
    """Each analysis's last run, a `check` after them, and runs with other data still under way.

    Raises InputError if a damaged snapshot leaves it unknown which copies they need.
    """
    current = [*folder.runs(), *folder.checked()]
    others = {path.name for path in folder.data.glob("*.npz")}
    others.difference_update(*(run.array_files for run in current))
    for run in folder.every_run() if others else ():
        with suppress(InputError):  # nobody can work on a run without its snapshot
            if run.array_files & others and _is_under_way(run):
                current.append(run)
    return current


def remove_other_arrays(folder: ResultsFolder, runs: list[Run]) -> None:
    """Delete all but these runs' copies, also those that a killed process left half written."""
    needed = {name for run in runs for name in run.array_files}
    for path in (*folder.data.glob("*.npz"), *folder.data.glob("*.part")):
        if path.name not in needed:
            with suppress(OSError):  # the next command tries again
                path.unlink()


def _is_under_way(run: Run) -> bool:
    return RunStatus(run).workers > 0 or JobChain(run).may_have_jobs()
