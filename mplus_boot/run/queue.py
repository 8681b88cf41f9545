"""The blocks still to fit, in the order that keeps every core busy."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from mplus_boot.run.cost import Prices
from mplus_boot.run.escalation import Ladder
from mplus_boot.run.storage.manifest import FitSeries, MachineFault, StageTable
from mplus_boot.run.storage.store import Store
from mplus_boot.run.worker import Block, Ended

ATTEMPTS = 3
FAULTS_IN_A_ROW = 5  # after which the cause is no accident, and a model's other fits are not tried

# A stretch of samples goes up the ladder together, so that its few harder fits share blocks. Other
# stretches keep the cores busy meanwhile; where none is left, each sample goes on by itself.
STRETCH = 25
_MOST_WAVES = 10


class Job(NamedTuple):
    """Samples of a sheet that this process is to settle."""

    sheet: StageTable
    numbers: range
    all_matter: bool


def blocks_of(track: FitSeries, numbers: Sequence[int], size: int) -> Iterator[Block]:
    """Level 0 is cut at fixed sample numbers. The sparse higher stages are cut by count."""
    places = [(n - 1 if track.stage == 0 else i) // size for i, n in enumerate(numbers)]
    for _, group in itertools.groupby(zip(places, numbers, strict=True), lambda pair: pair[0]):
        yield Block(track, tuple(number for _, number in group))


def pilot_of(blocks: Iterable[Block], prices: Prices) -> list[Block]:
    """The first block of each model that has not been timed on any sample."""
    firsts: dict[str, Block] = {}
    for block in blocks:
        if block.track.series is not None:
            firsts.setdefault(block.track.model, block)
    return [block for model, block in firsts.items() if not prices.is_timed(model)]


class Agenda:
    """Costliest first, but in waves of samples, so that an unfinished run has whole samples.

    Ahead of all goes a pilot, one block of each model, from which the costs are known.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        ladder: Ladder,
        store: Store,
        prices: Prices,
        block_size: Callable[[FitSeries], int],
        workers: int,
    ) -> None:
        self.due: Counter[FitSeries] = Counter()  # fits that wait or are under way
        self.faults: list[MachineFault] = []
        self._jobs = {(job.sheet.series, name): job for job in jobs for name in job.sheet.models}
        self._ladder = ladder
        self._store = store
        self._prices = prices
        self._block_size = block_size
        self._heap: list[tuple[int, float, int, Block]] = []
        self._arrivals = itertools.count()
        self._awaited: Counter[tuple[StageTable, int]] = Counter()  # fits, by sheet and stretch
        self._lacking: Counter[tuple[StageTable, int]] = Counter()  # fits, by sheet and sample
        # By sheet and stretch, the samples whose round is over while their stretch's is not.
        self._ripe: dict[tuple[StageTable, int], tuple[Job, list[int]]] = {}
        self._given_up: defaultdict[str, set[int]] = defaultdict(set)
        self._faults_in_a_row: Counter[str] = Counter()
        blocks = [block for job in jobs for block in self._blocks(job, job.numbers)]
        self.pilot = set(pilot_of(blocks, prices))
        self._workers = workers
        self._waves = self._wave_count(blocks)
        self._add(blocks)
        first = sum(count for track, count in self.due.items() if track.stage == 0)
        self.done = sum(len(job.numbers) * len(job.sheet.models) for job in jobs) - first

    def next(self) -> Block | None:
        """The block that `take` would give."""
        while self._heap or self._ripe:
            if not self._heap:
                self._go_on(next(iter(self._ripe)))
                continue
            block = self._heap[0][-1]
            if self._faults_in_a_row[block.track.model] < FAULTS_IN_A_ROW:
                return block
            self._give_up(self.take().track, block.numbers)
            self._end_pilot(block)
        return None

    def take(self) -> Block:
        return heapq.heappop(self._heap)[-1]

    def put_last_listed_first(self) -> None:
        """Among fits without a price. Models are mostly listed from simple to complex, and a long
        fit that starts last leaves the other workers idle.
        """
        self._heap = [
            (wave, cost, arrival if cost else -arrival, block)
            for wave, cost, arrival, block in self._heap
        ]
        heapq.heapify(self._heap)

    def end(self, ended: Ended) -> None:
        """Account for a block whose results are in the store."""
        track, numbers, failures = ended.block
        missing = tuple(n for n in numbers if n not in self._store.samples(track.key))
        if made := [number for number in numbers if number not in missing]:
            self.done += len(made)
            self._faults_in_a_row[track.model] = failures = 0
            self._close(track, made)
        if len(missing) == 1 and failures + 1 >= ATTEMPTS:
            self.faults.append(MachineFault(track.model, missing[0], str(ended.fault)))
            self._faults_in_a_row[track.model] += 1
            self._give_up(track, missing)
        elif missing:
            # A second fault may be one fit's doing: halve the block until that fit stands alone.
            middle = len(missing) // 2 if failures else 0
            for part in filter(None, (missing[:middle], missing[middle:])):
                self._push(Block(track, part, 1 if len(missing) > 1 else failures + 1))
        self._end_pilot(ended.block)

    def _end_pilot(self, block: Block) -> None:
        if self.pilot == {block}:
            waiting = [self.take() for _ in range(len(self._heap))]
            self._waves = self._wave_count(waiting)
            for each in waiting:
                self._push(each)
        self.pilot.discard(block)

    def _blocks(self, job: Job, numbers: Sequence[int]) -> Iterator[Block]:
        self._ladder.climb(job.sheet, numbers, job.all_matter)
        for track, missing in job.sheet.due(self._store, numbers):
            wanted = [number for number in missing if number not in self._given_up[track.key]]
            yield from blocks_of(track, wanted, self._block_size(track))

    def _wave_count(self, blocks: Sequence[Block]) -> int:
        """As many as leave each wave long enough that its longest block ends well within it."""
        costs = [self._cost(block) for block in blocks]
        longest = max(costs, default=0.0)
        waves = int(sum(costs) / (4 * self._workers * longest)) if longest else 1
        return min(max(waves, 1), _MOST_WAVES)

    def _cost(self, block: Block) -> float:
        return len(block.numbers) * self._prices.seconds(block.track)

    def _add(self, blocks: Iterable[Block]) -> None:
        for block in blocks:
            sheet = self._job(block.track).sheet
            self.due[block.track] += len(block.numbers)
            self._awaited.update((sheet, sheet.row(n) // STRETCH) for n in block.numbers)
            self._lacking.update((sheet, number) for number in block.numbers)
            self._push(block)

    def _push(self, block: Block) -> None:
        numbers = self._job(block.track).numbers
        wave = numbers.index(block.numbers[0]) * self._waves // len(numbers)
        rank = (-1 if block in self.pilot else wave, -self._cost(block))
        if block.failures:  # at once and smallest first, so that a lasting fault soon shows
            rank = (-2, len(block.numbers))
        heapq.heappush(self._heap, (*rank, next(self._arrivals), block))

    def _give_up(self, track: FitSeries, numbers: Sequence[int]) -> None:
        self._given_up[track.key].update(numbers)
        self._close(track, numbers)

    def _close(self, track: FitSeries, numbers: Sequence[int]) -> None:
        """Stop waiting for these fits, and start the next round of each stretch that was."""
        job = self._job(track)
        self.due[track] -= len(numbers)
        for number in numbers:
            stretch = (job.sheet, job.sheet.row(number) // STRETCH)
            self._awaited[stretch] -= 1
            self._lacking[job.sheet, number] -= 1
            if not self._lacking[job.sheet, number]:
                self._ripe.setdefault(stretch, (job, []))[1].append(number)
            if not self._awaited[stretch]:
                self._go_on(stretch)

    def _go_on(self, stretch: tuple[StageTable, int]) -> None:
        job, numbers = self._ripe.pop(stretch)
        self._add(self._blocks(job, sorted(numbers)))

    def _job(self, track: FitSeries) -> Job:
        return self._jobs[track.series, track.model]
