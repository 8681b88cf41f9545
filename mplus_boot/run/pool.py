"""Workers on this computer: threads that each wait for Mplus, or for a process of their own."""

import pickle
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from mplus_boot.engines.base import Engine
from mplus_boot.run.process import WorkerProcess
from mplus_boot.run.worker import Event, Previous, Task, Worker

_PAUSE_BEFORE_RETRY = 0.2

_Tasks = Sequence[tuple[Task, Sequence[Previous]]]
_Assignment = tuple[Worker, bytes, _Tasks]  # the bytes are the worker, pickled


class WorkerPool:
    """Threads that do the tasks given to `start`, and report through `events`."""

    def __init__(self, engine: Engine, size: int) -> None:
        self.busy = 0  # calls of `start` whose last event `events` has not yet given
        self._engine = engine
        self._assignments: queue.SimpleQueue[_Assignment | None] = queue.SimpleQueue()
        # None follows the last event of an assignment.
        self._events: queue.SimpleQueue[Event | BaseException | None] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._pickled = lru_cache(1)(pickle.dumps)
        self._processes = [WorkerProcess(self._closing) for _ in range(size)]
        self._threads = [
            threading.Thread(target=self._serve, args=(process,), daemon=True)
            for process in self._processes
        ]
        for thread in self._threads:
            thread.start()

    def start(self, worker: Worker, tasks: _Tasks) -> None:
        """Have one thread, with its process, do these tasks in turn."""
        self.busy += 1
        pickled = self._pickled(worker) if self._engine.in_process else b""
        self._assignments.put((worker, pickled, tasks))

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
                elif event is None:
                    self.busy -= 1
                else:
                    yield event
                event = self._events.get_nowait()
        if error:
            raise error

    def close(self) -> None:
        """End all workers, and any fits that they are making."""
        self._closing.set()
        if self.busy:
            self._engine.stop()
        for process in self._processes:
            self._assignments.put(None)
            process.kill()
        for thread in self._threads:
            thread.join()

    def _serve(self, process: WorkerProcess) -> None:
        for worker, pickled, tasks in iter(self._assignments.get, None):
            fit = partial(process.fit, pickled) if pickled else worker.fit
            try:
                for task, previous in tasks:
                    if self._closing.wait(_PAUSE_BEFORE_RETRY if task.failures else 0):
                        return
                    for event in fit(task, previous):
                        self._events.put(event)
                self._events.put(None)
            except BaseException as error:
                self._events.put(error)
