"""Ends Mplus's runs and deletes their folders if mplus-boot is killed and cannot do so itself.

This file is also the program that does it, so it imports nothing of ours. Its standard input is a
pipe that the system closes however mplus-boot ends.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import weakref
from collections.abc import Mapping
from contextlib import suppress

if sys.platform == "win32":
    import psutil

    APART = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW

    def end_tree(pid: int) -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(pid)
            for member in [*parent.children(recursive=True), parent]:
                with suppress(psutil.Error):
                    member.kill()

else:
    APART = 0

    def end_tree(pid: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


class Watchdog:
    """A small process that lasts as long as this object."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", __file__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=APART,
        )
        weakref.finalize(self, self._process.communicate)

    def guard(self, runs: Mapping[int, str]) -> None:
        """Name all the runs now under way: each one's process and folder."""
        assert self._process.stdin
        with suppress(OSError):  # fits go on if the watchdog has been killed
            self._process.stdin.write(json.dumps(runs).encode() + b"\n")


def _clean_up_when_input_ends() -> None:
    runs: dict[str, str] = {}
    for line in sys.stdin:
        runs = json.loads(line) if line.endswith("\n") else runs
    for pid in runs:
        end_tree(int(pid))
    for folder in runs.values():
        shutil.rmtree(folder, ignore_errors=True)  # it holds the user's data


if __name__ == "__main__":
    _clean_up_when_input_ends()
