"""`mplus-boot worker`: what a cluster's jobs run. Users never type it."""

from pathlib import Path
from typing import Annotated

import typer


def worker(
    results: Annotated[Path, typer.Argument(help="The results folder.")],
    key: Annotated[str, typer.Argument(help="The run's key.")],
    array: Annotated[str | None, typer.Option(help="The array to do a task of.")] = None,
    task: Annotated[int, typer.Option(envvar="SLURM_ARRAY_TASK_ID", help="Which task.")] = 0,
    stored: Annotated[int, typer.Option(help="The fits that the last planning job found.")] = -1,
    stalls: Annotated[int, typer.Option(help="Arrays in a row that added none.")] = 0,
) -> None:
    """Do one task of an array of fits, or plan and submit the next array."""
    from functools import partial

    from mplus_boot import pipeline
    from mplus_boot.errors import InputError, MplusBootError
    from mplus_boot.run.slurm import jobs
    from mplus_boot.run.slurm.chain import JobChain, Submission
    from mplus_boot.run.storage.folder import ResultsFolder, Run

    run = Run(ResultsFolder.open(results), key)
    chain, submission = JobChain(run), Submission(stored=stored, stalls=stalls)
    series_for = partial(pipeline.series_for, run)
    if isinstance(refusal := chain.noted_error(), InputError):
        raise refusal  # an earlier job met it, and so would every further one
    if array:
        try:
            jobs.fit_array_task(chain, array, task, pipeline.planner_for(run), series_for)
        except InputError as error:
            chain.note_error(error)
            raise
    elif jobs.is_turn(chain, submission):
        try:
            if not (
                submissions := jobs.plan(chain, submission, pipeline.planner_for(run), series_for)
            ):
                pipeline.write_report(run)
        except MplusBootError as error:
            chain.note_error(error)
            raise
        chain.send(submissions)
