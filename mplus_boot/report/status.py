"""Where a run stands, in words and a table."""

from mplus_boot.errors import MachineError
from mplus_boot.report.blocks import Paragraph, Table, filled, numbers, words
from mplus_boot.report.wording import counted, sentences, status_name, whole
from mplus_boot.run.cost import duration
from mplus_boot.run.slurm.chain import Chain
from mplus_boot.run.slurm.driver import busy_workers
from mplus_boot.run.status import ModelStanding, Standing
from mplus_boot.run.storage.folder import Run

_FAULTS_SHOWN = 5


def status_blocks(run: Run) -> list[Paragraph | Table]:
    standing = Standing.of(run)
    blocks: list[Paragraph | Table] = [Paragraph(_headline(standing))]
    if models := standing.models():
        blocks.append(_table(standing.stage, models))
    if not standing.finished:
        blocks += map(Paragraph, [*_faults(standing), *_outlook(standing)])
    return blocks


def _headline(standing: Standing) -> str:
    if standing.ledger is None:
        return f"`{standing.run.analysis}` has made no fit yet."
    name, version = standing.ledger.engine
    start = f"`{standing.run.analysis}` (engine: {name} {version})"
    if standing.finished:
        return f"{start} is finished: {counted(standing.samples, 'sample')}."
    fits = f"{standing.done:,} of {counted(standing.done + standing.due, 'fit')}"
    if standing.ledger.series is None:
        return f"{start} is unfinished: {fits} to the original data are done."
    samples = f"{standing.whole_samples():,} of {counted(standing.samples, 'sample')}"
    return f"{start} is unfinished: {fits} are done, and {samples} have all their fits."


def _table(stage: str, models: dict[str, ModelStanding]) -> Table:
    rows = models.values()
    reasons = (
        ", ".join(
            f"{count:,} {status_name(status)}" for status, count in row.failures.most_common()
        )
        for row in rows
    )
    columns = [
        words("Model", models),
        numbers("Done", (whole(row.done) for row in rows)),
        numbers("To do", (whole(row.due) for row in rows)),
        numbers("Failed", (whole(row.failures.total()) for row in rows)),
        words("Why", reasons),
    ]
    return Table(f"Fits to the {stage.lower()}", filled(columns))


def _faults(standing: Standing) -> list[str]:
    faults = standing.faults
    lines = [f"{fault.model}, sample {fault.sample}: {fault.message}" for fault in faults]
    fits = counted(len(lines), "fit")
    lead = f"Faults of the machine, which count against no model, held up {fits}."
    return [lead, *lines[:_FAULTS_SHOWN]] if lines else []


def _outlook(standing: Standing) -> list[str]:
    chain = Chain(standing.run)
    if standing.workers:
        workers = counted(standing.workers, "worker")
        return [sentences(f"It is running with {workers}.", _left(standing, standing.workers))]
    if chain.path.is_dir():
        try:
            queue = chain.queue()
        except MachineError:
            return ["It was submitted to Slurm, which cannot be asked from here."]
        if queue:
            running = sum(job.state == "RUNNING" for job in queue)
            jobs = f"Slurm has {counted(len(queue), 'job')} of it, {running} running."
            stop = f"To stop it: {chain.stop_command()}"
            return [sentences(jobs, _left(standing, busy_workers(queue))), stop]
    error = chain.noted_break()
    resume = sentences("It is not running; the same command resumes it.", _left(standing, 0))
    return [f"Its Slurm jobs stopped: {error}", resume] if error else [resume]


def _left(standing: Standing, workers: int) -> str:
    if not standing.seconds:
        return ""
    left = duration(standing.seconds / max(workers, 1))
    return f"Time left: about {left}{'' if workers else ' for one worker'}."
