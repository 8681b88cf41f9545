"""A worker's own process, for the Python engine. It ends when its parent does."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing import resource_tracker

import psutil
from joblib.externals import loky

from mplus_boot.run.worker import Event, Previous, Task, TaskEnd, Worker

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class WorkerProcess:
    """A process that starts with its first task. One thread uses it, and any may kill it.

    Each has its own executor from joblib's loky. Under `joblib.Parallel` the death of one process
    would abort the tasks of all, without saying whose it was.
    """

    def __init__(self, closing: threading.Event) -> None:
        self._closing = closing
        self._executor: loky.ProcessPoolExecutor | None = None
        self._sent = b""
        self._lock = threading.Lock()

    def fit(self, worker: bytes, task: Task, previous: Sequence[Previous]) -> list[Event]:
        """As the pickled worker's `fit`. The process receives each worker once."""
        try:
            with self._lock:
                if self._closing.is_set():
                    return []
                self._executor = self._executor or _new_executor()
                unsent, self._sent = (b"" if worker is self._sent else worker), worker
                future = self._executor.submit(_fit_in_process, unsent, task, previous)
            return future.result()
        except (BrokenExecutor, OSError) as error:
            self.kill()
            cause = error if isinstance(error, OSError) else "killed, or out of memory"
            return [TaskEnd(task, f"a worker process failed ({cause}).")]

    def kill(self) -> None:
        with self._lock:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
            self._executor, self._sent = None, b""


def _new_executor() -> loky.ProcessPoolExecutor:
    executor = loky.ProcessPoolExecutor(
        1, initializer=_set_up_process, initargs=(os.getpid(),), env=_ONE_THREAD
    )
    if sys.platform != "win32":
        # The process inherits this thread's mask, so Ctrl-C cannot catch it while it starts.
        resource_tracker.ensure_running()  # would lift the mask if it started later
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    return executor


def _set_up_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    # loky would replace a process that grows by 300 MB, but ours holds a large study's models.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # LAPACK prints its complaints there


def _exit_with(parent: int) -> None:
    """End with the parent, also when it is killed and cannot end us."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


_worker: Worker | None = None  # in a worker process, the last one that it received


def _fit_in_process(pickled: bytes, task: Task, previous: Sequence[Previous]) -> list[Event]:
    global _worker
    if pickled:
        new = pickle.loads(pickled)
        # Keep the models that this process holds, since the engine has already read them.
        _worker = replace(new, models=(_worker or new).models)
    assert _worker
    return list(_worker.fit(task, previous))
