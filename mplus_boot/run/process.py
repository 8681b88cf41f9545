"""A worker process that fits blocks, on joblib's executor."""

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

from mplus_boot.run.worker import Block, Event, Fitter, Previous

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_fitter: Fitter | None = None  # in the worker


class Process:
    """For one thread to use, and any to end. With an executor each, a crash has one culprit."""

    def __init__(self) -> None:
        self._executor = loky.ProcessPoolExecutor(
            1, initializer=_move_in, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self._has = b""
        self._ending = threading.Lock()
        if sys.platform != "win32":
            # The worker inherits this thread's mask, so Ctrl-C cannot catch it while it starts.
            resource_tracker.ensure_running()  # would lift the mask if it started later
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])

    def fit(self, fitter: bytes, block: Block, previous: Sequence[Previous]) -> list[Event]:
        """As the pickled fitter's `fit`. The process receives each fitter once.

        Raises:
            ChildProcessError: The process has died.
        """
        news, self._has = (b"" if fitter is self._has else fitter), fitter
        try:
            with self._ending:
                future = self._executor.submit(_fit, news, block, previous)
            return future.result()
        except BrokenExecutor as error:
            raise ChildProcessError("killed, or out of memory") from error

    def end(self) -> None:
        with self._ending:
            self._executor.shutdown(kill_workers=True)


def _move_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # LAPACK prints its complaints there


def _follow(parent: int) -> None:
    """End with the parent, also when it is killed and cannot end us."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _fit(news: bytes, block: Block, previous: Sequence[Previous]) -> list[Event]:
    global _fitter
    if news:
        new = pickle.loads(news)
        # The engine has read the models that this process already holds.
        _fitter = replace(new, models=(_fitter or new).models)
    assert _fitter
    return list(_fitter.fit(block, previous))
