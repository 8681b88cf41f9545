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
    from mplus_boot.run.planner import Planner
    from mplus_boot.run.slurm import jobs
    from mplus_boot.run.slurm.chain import Chain, Step
    from mplus_boot.run.storage.folder import ResultsFolder, Run
    from mplus_boot.summaries.rules import information_criteria

    run = Run(ResultsFolder.open(results), key)
    chain, step = Chain(run), Step(stored=stored, stalls=stalls)
    series_for = partial(pipeline.series_for, run)

    def planner() -> Planner:
        return Planner(run, pipeline.engine_for(run), information_criteria(run.study.settings))

    if isinstance(refusal := chain.noted_break(), InputError):
        raise refusal  # an earlier job met it, and so would every further one
    if array:
        try:
            jobs.fit_task(chain, array, task, planner(), series_for)
        except InputError as error:
            chain.note_break(error)
            raise
    elif jobs.is_turn(chain, step):
        try:
            if not (steps := jobs.plan(chain, step, planner(), series_for)):
                pipeline.write_report(run)
        except MplusBootError as error:
            chain.note_break(error)
            raise
        chain.send(steps)
