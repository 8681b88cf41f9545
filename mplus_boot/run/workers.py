"""Workers on this computer: threads that wait for Mplus, or for a process of their own."""

import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

import joblib

from mplus_boot.run.process import Process
from mplus_boot.run.worker import Block, Ended, Event, Fitter, Previous

_PAUSE_BEFORE_RETRY = 0.2

_Work = tuple[Block, Sequence[Previous]]


def allowed_cores() -> int:
    """The cores that affinity, a container's quota and Slurm leave us."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    cores = joblib.cpu_count()
    return max(1, min(cores, int(granted))) if granted.isdecimal() else cores


@contextmanager
def ending_gently() -> Iterator[None]:
    """Treat `kill`, Slurm's time limit and a closed terminal like Ctrl-C: save, then end."""
    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP"))
    ours = [number for number in known if number and signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        ours = []
    for number in ours:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)


class Workers:
    """joblib's threads take blocks as the scheduler releases them.

    A thread's process starts with its first block and serves every stage, as starting takes a
    second.
    """

    def __init__(self, fitter: Fitter, count: int) -> None:
        self._count = count
        self._blocks: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._events: queue.SimpleQueue[Event | BaseException] = queue.SimpleQueue()
        self._processes: dict[int, Process] = {}  # by worker
        self._closing = threading.Event()
        self._busy = 0
        self.brief(fitter)
        parallel = joblib.Parallel(count, backend="threading", batch_size=1)
        workers = [joblib.delayed(self._serve)(worker) for worker in range(count)]
        self._pool = threading.Thread(target=parallel, args=(workers,), daemon=True)
        self._pool.start()

    def brief(self, fitter: Fitter) -> None:
        """Go on to another stage of the same run, while no block is under way."""
        self._fitter = fitter
        self._pickled = pickle.dumps(fitter) if fitter.engine.in_process else b""

    def close(self) -> None:
        """End all workers, and any fits that they are making."""
        self._closing.set()
        if self._busy and hasattr(self._fitter.engine, "stop"):
            self._fitter.engine.stop()
        for _ in range(self._count):
            self._blocks.put(None)
        for process in list(self._processes.values()):
            process.end()
        self._pool.join()

    def start(self, block: Block, previous: Sequence[Previous]) -> None:
        self._busy += 1
        self._blocks.put((block, previous))

    def events(self, wait: float) -> Iterator[Event]:
        """What has happened, after waiting at most so many seconds for anything.

        A worker's error is raised last, so that the other workers' results are not lost.
        """
        error = None
        with suppress(queue.Empty):
            event = self._events.get(timeout=wait)
            while True:
                if isinstance(event, BaseException):
                    error = error or event
                else:
                    self._busy -= isinstance(event, Ended)
                    yield event
                event = self._events.get_nowait()
        if error:
            raise error

    def _serve(self, worker: int) -> None:
        for block, previous in iter(self._blocks.get, None):
            if self._closing.wait(_PAUSE_BEFORE_RETRY * bool(block.failures)):
                break
            fit = partial(self._in_process, worker) if self._pickled else self._fitter.fit
            try:
                for event in fit(block, previous):
                    self._events.put(event)
            except BaseException as error:
                self._events.put(error)
        self._end_process(worker)

    def _in_process(self, worker: int, block: Block, previous: Sequence[Previous]) -> list[Event]:
        try:
            if worker not in self._processes:
                self._processes[worker] = Process()
            if self._closing.is_set():  # `close` may have looked before the process was there
                return []
            return self._processes[worker].fit(self._pickled, block, previous)
        except OSError as error:
            self._end_process(worker)
            return [Ended(block, f"a worker process failed ({error}).")]

    def _end_process(self, worker: int) -> None:
        if process := self._processes.pop(worker, None):
            process.end()
