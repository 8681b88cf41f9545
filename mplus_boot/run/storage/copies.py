"""Deletes the copies of data that a results folder no longer needs."""

from contextlib import suppress
from pathlib import Path

from mplus_boot.engines.mplus.saved_runs import make_all_private, remove_other_data
from mplus_boot.errors import InputError
from mplus_boot.files import make_private
from mplus_boot.run.slurm.chain import JobChain
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.folder import ResultsFolder, Run


def tidy_copies(folder: ResultsFolder, kept: Path) -> None:
    """Delete the copies that no current run needs, and make sure that the rest are private.

    `kept` is the folder of Mplus's files.
    """
    with folder.lock():
        with suppress(InputError):  # a damaged snapshot leaves it unknown what is needed
            _remove_unneeded(folder, kept, _current_runs(folder))
        make_all_private(kept)
        for path in (folder.data, *folder.data.glob("*")):
            make_private(path)


def _current_runs(folder: ResultsFolder) -> list[Run]:
    """Each analysis's last run, a `check` after them, and runs with other data still under way."""
    current = [*folder.runs(), *folder.checked()]
    others = {path.name for path in folder.data.glob("*.npz")}
    others.difference_update(*(run.array_files for run in current))
    for run in folder.every_run() if others else ():
        with suppress(InputError):  # nobody can work on a run without its snapshot
            if run.array_files & others and _is_under_way(run):
                current.append(run)
    return current


def _is_under_way(run: Run) -> bool:
    return RunStatus(run).workers > 0 or JobChain(run).may_have_jobs()


def _remove_unneeded(folder: ResultsFolder, kept: Path, runs: list[Run]) -> None:
    """Delete all but these runs' copies, also those that a killed process left half written."""
    needed = {name for run in runs for name in run.array_files}
    for path in (*folder.data.glob("*.npz"), *folder.data.glob("*.part")):
        if path.name not in needed:
            with suppress(OSError):  # the next command tries again
                path.unlink()
    remove_other_data(kept, {checksum for run in runs for checksum in run.checksums})
