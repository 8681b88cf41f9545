"""A worker's process, which must keep what it has received."""

import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from mplus_boot.run.process import WorkerProcess


@dataclass
class GrowingWorker:
    models: list = field(default_factory=list)

    def fit(self, megabytes, previous):
        self.models.append(b"x" * megabytes * 10**6)
        time.sleep(1.1 * bool(megabytes))  # the library looks at the memory once a second
        yield os.getpid()


def test_a_process_is_not_replaced_for_its_size():
    process, worker = WorkerProcess(threading.Event()), pickle.dumps(GrowingWorker())
    try:
        with ThreadPoolExecutor(1) as thread:  # since `fit` makes its thread deaf to Ctrl-C
            first, second, third = thread.map(
                lambda size: process.fit(worker, size, ()), (0, 350, 0)
            )
    finally:
        process.kill()
    assert first == second == third
