"""Runs Mplus in a folder of its own, and ends it when we must."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mplus_boot.engines.mplus.files import INPUT, OUTPUT, with_system_line_ends
from mplus_boot.engines.mplus.outputs.output import Output, read_output
from mplus_boot.engines.mplus.process_tree import ProcessTree
from mplus_boot.engines.mplus.watchdog import Watchdog, delete_folder
from mplus_boot.errors import MachineError
from mplus_boot.results import Status

_CONSOLE = "console.txt"
_TEMP_VARIABLES = ("TMPDIR", "TMP", "TEMP", "FORT_TMPDIR")
# Whole phrases, because Mplus's errors quote the user's variables, and one may be called MEMORY.
_MACHINE_FAULT = re.compile(
    r"(not enough|insufficient|out of|unable to allocate) (\w+ )?(memory|disk|space)"
    r"|no space left|disk (is )?full|quota exceeded|temporary (file|directory)"
    r"|licen[cs]e (has|is|was|file|key|server|manager|expired|not|check|could|cannot)\b"
    r"|(valid|no|missing|expired) (mplus )?licen[cs]e",
    re.IGNORECASE,
)

# On Windows an endless wait would not notice Ctrl-C. Elsewhere a wait with a time limit polls, and
# so would notice the end late.
_TICK = 0.2 if sys.platform == "win32" else None


@dataclass(frozen=True)
class MplusCall:
    """A call of Mplus that has ended. Its folder lasts as long as the `with` block."""

    folder: Path
    exit_status: int
    timed_out_after: float | None

    def output(self) -> Output:
        """What Mplus made of the input.

        Raises:
            MachineError: It never came to a verdict of its own.
        """
        if self.timed_out_after is not None:
            raise MachineError(f"Mplus was stopped at the timeout of {self.timed_out_after:g} s.")
        if not (self.folder / OUTPUT).is_file():
            raise MachineError(f"Mplus wrote no output{self._exit_and_console()}")
        output = read_output(self.folder / OUTPUT)
        status, reason = output.fit.status, output.fit.reason
        if status in (Status.TRUNCATED, Status.NOT_MPLUS_OUTPUT):
            raise MachineError(f"Mplus did not finish its output{self._exit_and_console()}")
        if status in (Status.FATAL, Status.INPUT_ERROR) and _MACHINE_FAULT.search(reason):
            raise MachineError(f"Mplus could not run on this computer: {reason}")
        return output

    def _exit_and_console(self) -> str:
        printed = (self.folder / _CONSOLE).read_bytes()[-300:].decode(errors="replace")
        said = f" It said: {' '.join(printed.split())}" if printed.strip() else ""
        return f" (exit status {self.exit_status}).{said}"


class Launcher:
    """Starts Mplus, from any number of threads."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = tuple(command)
        self._lock = threading.Lock()
        self._calls: dict[Path, ProcessTree | None] = {}  # by folder; None unless Mplus is running
        self._stopped = False

    @contextmanager
    def call(self, files: Mapping[str, bytes], timeout: float | None) -> Iterator[MplusCall]:
        """Write the files, `INPUT` among them, into a new folder and run Mplus there."""
        try:
            with self._new_folder() as folder:
                for file, content in files.items():
                    (folder / file).write_bytes(with_system_line_ends(content))
                yield self._run(folder, timeout)
        except OSError as error:
            raise MachineError(f"Mplus could not be run: {error}") from error

    def stop(self) -> None:
        """End every running call, and start no more."""
        with self._lock:
            self._stopped = True
            for process in filter(None, self._calls.values()):
                process.end()

    @contextmanager
    def _new_folder(self) -> Iterator[Path]:
        """A private folder that is deleted however the call ends, even if we are killed."""
        folder = Path(tempfile.mkdtemp(prefix="mplus-"))
        try:
            with self._lock:
                self._calls[folder] = None
                self._tell_watchdog()
            yield folder
        finally:
            delete_folder(str(folder))
            with self._lock:
                self._calls.pop(folder, None)
                self._tell_watchdog()

    def _run(self, folder: Path, timeout: float | None) -> MplusCall:
        process = self._start(folder)
        late = threading.Event()

        def expire() -> None:
            late.set()
            process.end()

        timer = threading.Timer(min(timeout or 0, threading.TIMEOUT_MAX), expire)
        try:
            if timeout is not None:
                timer.start()
            while process.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TICK)
        finally:
            timer.cancel()
            with self._lock:
                process.end()  # after Ctrl-C, and whatever a crash has left behind
                self._calls[folder] = None
                self._tell_watchdog()
            process.wait()
        self._require_not_stopped()
        return MplusCall(folder, process.returncode, timeout if late.is_set() else None)

    def _start(self, folder: Path) -> ProcessTree:
        with self._lock, (folder / _CONSOLE).open("wb") as console:
            self._require_not_stopped()
            process = ProcessTree(
                [*self._command, INPUT],
                cwd=folder,
                env=os.environ | dict.fromkeys(_TEMP_VARIABLES, str(folder)),
                stdin=subprocess.DEVNULL,  # Mplus may wait at a prompt
                stdout=console,
                stderr=subprocess.STDOUT,
            )
            self._calls[folder] = process
            self._tell_watchdog()
        return process

    @cached_property
    def _watchdog(self) -> Watchdog:
        return Watchdog()

    def _tell_watchdog(self) -> None:
        self._watchdog.guard({str(f): run.pid if run else None for f, run in self._calls.items()})

    def _require_not_stopped(self) -> None:
        if self._stopped:
            raise MachineError("Mplus was stopped.")
