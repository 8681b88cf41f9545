"""Cuts the fits that are due into an array's tasks."""

from collections.abc import Callable, Iterable, Iterator

from mplus_boot.run.storage.manifest import FitSeries
from mplus_boot.run.worker import Block

Task = list[Block]

# Times vary between samples and between nodes, so a task aims at a quarter of its limit.
_SHARE_OF_LIMIT = 0.25
_SHORTEST_SECONDS = 60.0  # below which starting a job costs more than it gains
_USUAL_TASKS = 200
_TASKS_A_SLOT = 4  # under a cap on jobs: enough that the slots run dry at about the same time


def task_seconds(total: float, time_limit: float, max_jobs: int | None, array_size: int) -> float:
    """How long a task should take, where all take `total` seconds."""
    tasks = min(_TASKS_A_SLOT * max_jobs if max_jobs else _USUAL_TASKS, array_size)
    return min(max(total / tasks, _SHORTEST_SECONDS), _SHARE_OF_LIMIT * time_limit)


def pack(
    blocks: Iterable[Block], price: Callable[[FitSeries], float], seconds: float
) -> list[Task]:
    """Tasks of about so many seconds, costliest first. Each holds one stage of one model.

    A fit that takes longer, or that has no price, is a task of its own.
    """
    tasks: list[Task] = []
    costs: list[float] = []
    for block in blocks:
        each = price(block.track)
        for piece in _pieces(block, max(1, int(seconds / each)) if each else 1):
            cost = each * len(piece.numbers)
            if tasks and each and _alike(tasks[-1][-1], piece) and costs[-1] + cost <= seconds:
                tasks[-1].append(piece)
                costs[-1] += cost
            else:
                tasks.append([piece])
                costs.append(cost)
    return [task for _, task in sorted(zip(costs, tasks, strict=True), key=lambda pair: -pair[0])]


def _pieces(block: Block, size: int) -> Iterator[Block]:
    for start in range(0, len(block.numbers), size):
        yield Block(block.track, block.numbers[start : start + size])


def _alike(one: Block, other: Block) -> bool:
    return (one.track.model, one.track.stage) == (other.track.model, other.track.stage)
