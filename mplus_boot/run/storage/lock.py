"""Lets one process at a time make a short change to a folder, on any system and shared disk."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mplus_boot.run.storage.disk import cannot_write, patiently, unique_name

_RENEW_SECONDS = 1.0
_ABANDONED_SECONDS = 15.0
_PAUSE_SECONDS = 0.05


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock, which is a file. Its holder keeps changing it, so a killed one's shows."""
    try:
        _acquire(path)
    except OSError as error:
        raise cannot_write(path.parent, error) from error
    released = threading.Event()
    renewer = threading.Thread(target=_renew, args=(path, released), daemon=True)
    try:
        renewer.start()
        yield
    finally:
        released.set()
        renewer.join()
        with suppress(OSError):
            patiently(path.unlink)


def _acquire(path: Path) -> None:
    seen, since = None, time.monotonic()  # by our own clock, as computers' clocks differ
    while True:
        with suppress(FileExistsError), patiently(lambda: path.open("x")) as file:
            file.write(unique_name())
            return
        content = None
        with suppress(OSError):
            content = path.read_bytes()
        if content != seen:
            seen, since = content, time.monotonic()
        elif time.monotonic() - since > _ABANDONED_SECONDS:
            patiently(lambda: path.unlink(missing_ok=True))
            since = time.monotonic()
        time.sleep(_PAUSE_SECONDS)


def _renew(path: Path, released: threading.Event) -> None:
    while not released.wait(_RENEW_SECONDS):
        with suppress(OSError), path.open("r+") as file:
            file.write(unique_name())
