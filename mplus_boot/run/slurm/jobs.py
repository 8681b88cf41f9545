"""What runs on the compute nodes: planning jobs, and the tasks of arrays."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from threadpoolctl import threadpool_limits

from mplus_boot.errors import MachineError
from mplus_boot.results import FitResult
from mplus_boot.run.planner import Planner
from mplus_boot.run.queue import ATTEMPTS, blocks_of, pilot_of
from mplus_boot.run.scheduler import SAVE_SECONDS
from mplus_boot.run.series import Series
from mplus_boot.run.slurm import commands
from mplus_boot.run.slurm.chain import Chain, Step
from mplus_boot.run.slurm.packing import Task, pack, task_seconds
from mplus_boot.run.storage.disk import read_json, unique_name, write_json
from mplus_boot.run.storage.manifest import FitSeries
from mplus_boot.run.worker import Block, Ended
from mplus_boot.run.workers import ending_gently

SeriesFor = Callable[[Mapping[str, FitResult]], Sequence[Series]]


def is_turn(chain: Chain, step: Step) -> bool:
    """Whether this planning job should plan now. If it is too early, it queues up again."""
    if chain.run.folder.latest(chain.run.analysis).key != chain.run.key:
        return False  # the study has been changed and submitted again
    try:
        queue = chain.queue()
    except MachineError:  # compute nodes may lack Slurm's commands
        return True
    if not any(job.comment.startswith("fits") for job in queue):
        return True
    if not chain.is_planned([job for job in queue if job.state == "PENDING"]):
        chain.send([step])
    return False


def plan(chain: Chain, step: Step, planner: Planner, series_for: SeriesFor) -> list[Step]:
    """The jobs for the fits that are due, or none if the run is finished."""
    store = chain.run.folder.store
    _prepare(planner, series_for)
    planner.catch_up()
    planner.save_ledger()
    sheets = planner.ledger.sheets
    due = [each for sheet in sheets for each in sheet.due(store, sheet.numbers)]
    if not due:
        chain.note_end(planner.ledger)
        return []
    stored = sum(len(store.samples(key)) for s in sheets for keys in s.keys for key in keys)
    stalls = step.stalls + 1 if stored == step.stored else 0
    if stalls >= ATTEMPTS:
        raise MachineError(
            f"{ATTEMPTS} rounds of jobs in a row finished no fit. That counts against no model. If "
            "they ran out of time or memory, raise `time` or `memory` under `slurm`; the same "
            f"command tries again.{chain.last_words('fits-*.log')}"
        )
    tasks = _tasks(chain, planner, due, singly=stalls > 0)
    name = unique_name()
    write_json(chain.path / f"{name}.json", {"basis": planner.ledger.basis, "tasks": tasks})
    return [Step(name, len(tasks)), Step(stored=stored, stalls=stalls)]


def fit_task(chain: Chain, array: str, index: int, planner: Planner, series_for: SeriesFor) -> None:
    """Make one task's fits. Those that meet a fault are left for the next planning job."""
    content = read_json(chain.path / f"{array}.json")
    if content is None:
        raise MachineError(f"cannot read {chain.path / array}.json on this node.")
    blocks = [
        Block(FitSeries(*track), tuple(numbers)) for track, numbers, _ in content["tasks"][index]
    ]
    if blocks[0].track.series is not None:
        _prepare(planner, series_for)
    if planner.ledger.basis != content["basis"]:
        raise MachineError(
            f"this node has {' '.join(planner.ledger.engine)}, or a version of numpy, that the "
            "planning job's node had not. A run never mixes their fits."
        )
    store = chain.run.folder.store
    try:
        with ending_gently(), threadpool_limits(1):
            faults = _fit(blocks, planner, chain)
    finally:
        store.save()
    if faults:
        raise MachineError("\n".join(faults))


def _fit(blocks: Sequence[Block], planner: Planner, chain: Chain) -> list[str]:
    store, fitter = chain.run.folder.store, planner.fitter()
    faults = []
    saved = time.monotonic()
    for track, numbers, _ in blocks:
        # A preempted task is run again from its start.
        block = Block(track, tuple(n for n in numbers if n not in store.samples(track.key)))
        for event in fitter.fit(block, planner.previous(block)) if block.numbers else ():
            if not isinstance(event, Ended):
                store.add(event)
            elif event.fault:
                faults.append(f"{track.model}: {event.fault}")
            if time.monotonic() - saved >= SAVE_SECONDS:
                with suppress(MachineError):  # the last save reports it
                    store.save()
                saved = time.monotonic()
    return faults


def _prepare(planner: Planner, series_for: SeriesFor) -> None:
    """Go on to the samples if the original fits are all there."""
    planner.catch_up()
    if all(sheet.settled.all() for sheet in planner.ledger.originals):
        planner.adopt(series_for(planner.originals()))


def _tasks(
    chain: Chain, planner: Planner, due: Sequence[tuple[FitSeries, list[int]]], singly: bool
) -> list[Task]:
    """As many as one array holds. Any others wait for the next."""
    slurm, prices = chain.run.study.settings.slurm, planner.prices
    blocks = [b for track, n in due for b in blocks_of(track, n, planner.block_size(track))]
    blocks.sort(key=lambda block: (block.track.model, block.track.stage))
    limit = min(filter(None, (commands.array_limit(), slurm.array_size)))
    total = prices.total_seconds({track: len(numbers) for track, numbers in due})
    seconds = task_seconds(total, slurm.seconds, slurm.max_jobs, limit)
    tasks = pack(blocks, prices.seconds, 0 if singly else seconds)
    # The Python engine's original fits take far longer than its others, so their times would
    # make too many tasks.
    pilot = pilot_of(blocks, prices) if planner.engine.in_process else []
    if pilot and len(tasks) > 2 * len(pilot) and not singly:
        tasks = pack(pilot, prices.seconds, seconds)
    return tasks[:limit]
