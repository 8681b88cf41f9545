"""What runs on the compute nodes: planning jobs, and the array tasks that make the fits."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from threadpoolctl import threadpool_limits

from mplus_boot.errors import MachineError
from mplus_boot.results import FitResult
from mplus_boot.run.planner import Planner
from mplus_boot.run.queue import ATTEMPTS
from mplus_boot.run.scheduler import Autosave
from mplus_boot.run.series import Series
from mplus_boot.run.slurm import commands
from mplus_boot.run.slurm.chain import JobChain, Submission
from mplus_boot.run.storage.disk import read_json, unique_name, write_json
from mplus_boot.run.storage.manifest import FitSet
from mplus_boot.run.system import exit_on_termination
from mplus_boot.run.worker import Bundle, Task, TaskEnd

SeriesFor = Callable[[Mapping[str, FitResult]], Sequence[Series]]
ArrayTask = list[Task]  # the work of one job of a Slurm array

_SHARE_OF_LIMIT = 0.25  # that an array task aims at, since times vary between samples and nodes
_SHORTEST_SECONDS = 60.0  # below which starting a job costs more than it gains
_USUAL_TASKS = 200
_TASKS_A_SLOT = 4  # under a cap on jobs: enough that all slots finish at about the same time


def is_turn(chain: JobChain, submission: Submission) -> bool:
    """Whether this planning job should plan now. If it is too early, it queues up again."""
    if chain.run.folder.latest(chain.run.analysis).key != chain.run.main.key:
        return False  # the study has been changed and submitted again
    try:
        queue = chain.queue()
    except MachineError:  # compute nodes may lack Slurm's commands
        return True
    if not any(job.comment.startswith("fits") for job in queue):
        return True
    if not chain.is_planned([job for job in queue if job.state == "PENDING"]):
        chain.send([submission])
    return False


def plan(
    chain: JobChain, submission: Submission, planner: Planner, series_for: SeriesFor
) -> list[Submission]:
    """The jobs for the fits that are due, or none if the run is finished."""
    _prepare(planner, series_for)
    planner.catch_up()
    planner.save_manifest()
    store, tables = planner.store, planner.manifest.tables
    due = planner.manifest.due(store)
    if not due:
        chain.note_end(planner.manifest)
        return []
    stored = sum(len(store.samples(key)) for t in tables for keys in t.keys for key in keys)
    stalls = submission.stalls + 1 if stored == submission.stored else 0
    if stalls >= ATTEMPTS:
        raise MachineError(
            f"{ATTEMPTS} rounds of jobs in a row finished no fit. That counts against no model. If "
            "they ran out of time or memory, raise `time` or `memory` under `slurm`; the same "
            f"command tries again.{chain.log_tail('fits-*.log')}"
        )
    tasks = _array(planner, due, singly=stalls > 0)
    name = unique_name()
    write_json(chain.path / f"{name}.json", {"basis": planner.manifest.basis, "tasks": tasks})
    return [Submission(name, len(tasks)), Submission(stored=stored, stalls=stalls)]


def fit_array_task(
    chain: JobChain, array: str, index: int, planner: Planner, series_for: SeriesFor
) -> None:
    """Make one array task's fits. Those that meet a fault are left for the next planning job."""
    content = read_json(chain.path / f"{array}.json")
    if content is None:
        raise MachineError(f"cannot read {chain.path / array}.json on this node.")
    tasks = [(FitSet(*fit_set), numbers) for fit_set, numbers, _ in content["tasks"][index]]
    if any(fit_set.series is not None for fit_set, _ in tasks):
        _prepare(planner, series_for)
    if planner.manifest.basis != content["basis"]:
        raise MachineError(
            f"this node has {' '.join(planner.manifest.engine)}, or a version of numpy, that the "
            "planning job's node had not. A run never mixes their fits."
        )
    store, worker, faults = planner.store, planner.worker(), []
    autosave = Autosave(store.save, attempts=math.inf)  # the last save reports any failure
    try:
        with exit_on_termination(), threadpool_limits(1):
            for fit_set, numbers in tasks:
                stored = store.samples(fit_set.key)  # Slurm restarts a preempted job
                task = Task(fit_set, tuple(n for n in numbers if n not in stored))
                for event in worker.fit(task, planner.previous(task)) if task.numbers else ():
                    if not isinstance(event, TaskEnd):
                        store.add(event)
                    elif event.fault:
                        faults.append(f"{fit_set.model}: {event.fault}")
                    autosave.save_if_due()
    finally:
        store.save()
    if faults:
        raise MachineError("\n".join(faults))


def _prepare(planner: Planner, series_for: SeriesFor) -> None:
    """Go on to the samples if the original fits are all there."""
    planner.catch_up()
    manifest = planner.manifest
    if manifest.general and any(each.series is None for each in manifest.due(planner.store)):
        return  # the original data's DIFFTEST decides which tests the samples get
    if all(table.final.all() for table in manifest.originals):
        planner.set_series(series_for(planner.originals()))


def _array(planner: Planner, due: Mapping[FitSet, list[int]], singly: bool) -> list[ArrayTask]:
    """As many array tasks as one array holds. Any other fits wait for the next."""
    slurm, unit_costs = planner.run.study.settings.slurm, planner.unit_costs
    bundles = sorted(planner.bundles(due.items()), key=_models_and_stages)
    limit = min(filter(None, (commands.array_limit(), slurm.array_size)))
    total = unit_costs.total_seconds({fit_set: len(numbers) for fit_set, numbers in due.items()})
    seconds = target_seconds(total, slurm.seconds, slurm.max_jobs, limit)
    array = pack(bundles, unit_costs.seconds, 0 if singly else seconds)
    # The Python engine's original fits take far longer than its others, so their times would
    # make too many array tasks.
    pilot = set(planner.pilot(bundles) if planner.engine.in_process else ())
    first = [bundle for bundle in bundles if not pilot.isdisjoint(bundle)]
    if first and len(array) > 2 * len(first) and not singly:
        array = pack(first, unit_costs.seconds, seconds)
    return array[:limit]


def target_seconds(total: float, time_limit: float, max_jobs: int | None, array_size: int) -> float:
    """How long an array task should take, where all take `total` seconds."""
    count = min(_TASKS_A_SLOT * max_jobs if max_jobs else _USUAL_TASKS, array_size)
    return min(max(total / count, _SHORTEST_SECONDS), _SHARE_OF_LIMIT * time_limit)


def pack(
    bundles: Iterable[Bundle], seconds_a_fit: Callable[[FitSet], float], seconds: float
) -> list[ArrayTask]:
    """Array tasks of about so many seconds, costliest first. Each holds bundles of one kind.

    A sample that takes longer, or whose time is unknown, gets one to itself.
    """
    array: list[ArrayTask] = []
    costs: list[float] = []
    last = None
    for bundle in bundles:
        each, kind = sum(seconds_a_fit(task.fit_set) for task in bundle), _models_and_stages(bundle)
        numbers = sorted({number for task in bundle for number in task.numbers})
        size = max(1, int(seconds / each)) if each else 1
        for start in range(0, len(numbers), size):
            some = set(numbers[start : start + size])
            parts = [
                Task(task.fit_set, own)
                for task in bundle
                if (own := tuple(number for number in task.numbers if number in some))
            ]
            cost = each * len(some)
            if kind == last and each and costs[-1] + cost <= seconds:
                array[-1] += parts
                costs[-1] += cost
            else:
                array.append(parts)
                costs.append(cost)
            last = kind
    return [each for _, each in sorted(zip(costs, array, strict=True), key=lambda pair: -pair[0])]


def _models_and_stages(bundle: Bundle) -> list[tuple[str, int]]:
    return [(task.fit_set.model, task.fit_set.stage) for task in bundle]
