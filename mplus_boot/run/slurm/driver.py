"""What runs on the login node: it submits the first job and watches the folder. It fits nothing."""

import time
from collections.abc import Sequence

from mplus_boot.errors import MachineError, MplusBootError
from mplus_boot.run.progress import Progress, Watch
from mplus_boot.run.slurm.chain import JobChain, Submission
from mplus_boot.run.slurm.commands import QueuedJob
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.folder import Run

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 30.0  # squeue burdens the controller that all users share
_UNANSWERED = 20  # looks at the queue in a row, after which Slurm counts as down


def run_on_slurm(run: Run, wait: bool, watch: Watch | None = None) -> bool:
    """Submit what the run lacks, unless a job will do so, and say whether it is finished."""
    chain = JobChain(run)
    if chain.has_ended(RunStatus(run)):
        return True
    chain.write_script()
    queue = chain.queue()
    if not chain.is_planned(queue):
        chain.send([Submission()] if queue else chain.unsent() or [Submission()], afresh=not queue)
    if not wait:
        return False
    try:
        _wait(chain, watch)
    except KeyboardInterrupt:
        raise MplusBootError(
            "stopped watching. The jobs go on, and the same command picks them up. To stop them "
            f"too: {chain.stop_command()}"
        ) from None
    return True


def busy_workers(queue: Sequence[QueuedJob]) -> int:
    return sum(job.state == "RUNNING" and job.comment.startswith("fits") for job in queue)


def _wait(chain: JobChain, watch: Watch | None) -> None:
    started = time.monotonic()
    unanswered = 0
    while True:
        time.sleep(min(max((time.monotonic() - started) / 20, _FIRST_PAUSE), _LONGEST_PAUSE))
        try:
            queue, unanswered = chain.queue(), 0
        except MachineError:
            if (unanswered := unanswered + 1) == _UNANSWERED:
                raise
            continue
        status = RunStatus(chain.run)
        if watch:
            running, workers = sum(job.state == "RUNNING" for job in queue), busy_workers(queue)
            phase = f"{status.phase} ({running} of {len(queue)} jobs running)"
            left = status.seconds / workers if workers else None
            watch(Progress(phase, status.done, status.done + status.due, left))
        if chain.has_ended(status) and not chain.is_planned(queue):
            return
        if not queue:
            _resubmit(chain)


def _resubmit(chain: JobChain) -> None:
    """The chain of jobs has ended early. Go on if it only lacked the right to submit."""
    if unsent := chain.unsent():
        chain.send(unsent)
        return
    raise chain.noted_error() or MachineError(
        "the Slurm jobs were cancelled or failed before the run was finished. Their fits are "
        f"kept, and the same command submits the rest.{chain.log_tail('plan-*.log')}"
    )
