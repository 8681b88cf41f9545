"""Which copies of the data a results folder still needs."""

from contextlib import suppress

from mplus_boot.errors import InputError
from mplus_boot.run.slurm.chain import JobChain
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.folder import ResultsFolder, Run
from mplus_boot.run.storage.snapshot import Copies


def needed_copies(folder: ResultsFolder) -> Copies | None:
    """The copies that current runs need, or None if a damaged snapshot leaves that unknown.

    Current are each analysis's last run, a `check` after them, and runs that are under way.
    """
    try:
        current = [run.copies for run in (*folder.runs(), *folder.checked())]
    except InputError:
        return None
    others = {path.name for path in folder.data.glob("*.npz")} - _joined(current).files
    for run in folder.every_run() if others else ():
        with suppress(InputError):  # nobody can work on a run without its snapshot
            if run.copies.files & others and _is_under_way(run):
                current.append(run.copies)
    return _joined(current)


def remove_other_arrays(folder: ResultsFolder, needed: Copies) -> None:
    """Delete the store's other copies, and those that a killed process left half written."""
    for path in (*folder.data.glob("*.npz"), *folder.data.glob("*.part")):
        if path.name not in needed.files:
            with suppress(OSError):  # the next command tries again
                path.unlink()


def _is_under_way(run: Run) -> bool:
    return RunStatus(run).workers > 0 or JobChain(run).may_have_jobs()


def _joined(copies: list[Copies]) -> Copies:
    files = frozenset(name for each in copies for name in each.files)
    return Copies(files, frozenset(checksum for each in copies for checksum in each.checksums))
