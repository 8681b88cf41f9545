"""What the operating system gives a run: cores, and signals to end."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def allowed_cores() -> int:
    """The cores that affinity, a container's quota and Slurm leave us."""
    import joblib  # late, since a run with one worker does without it

    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    cores = joblib.cpu_count()
    return max(1, min(cores, int(granted))) if granted.isdecimal() else cores


@contextmanager
def exit_on_termination() -> Iterator[None]:
    """Turn `kill`, Ctrl-Break, Slurm's time limit and a closed terminal into SystemExit."""
    known = (getattr(signal, name, None) for name in ("SIGTERM", "SIGHUP", "SIGBREAK"))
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
