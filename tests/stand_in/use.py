"""Ways for a test to use the stand-in. The switches are those of mplus.py."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from mplus_boot.engines.mplus.files import INPUT
from mplus_boot.engines.mplus.launch import Launcher, MplusCall
from tests.stand_in import mplus


def command(*switches):
    """For the setting `mplus`."""
    return (sys.executable, mplus.__file__, *map(str, switches))


def executable(folder, *switches, name="mplus"):
    """A program in `folder`, for `--mplus PATH` or the PATH."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32":
        path = folder / f"{name}.bat"
        path.write_text(f"@{subprocess.list2cmdline(command(*switches))} %*\n", encoding="oem")
    else:
        path = folder / name
        path.write_text(f'#!/bin/sh\nexec {shlex.join(command(*switches))} "$@"\n')
        path.chmod(0o755)
    return path


def in_process(monkeypatch):
    """Have calls of `command(...)` run in this process, which spares each a second of imports."""

    def run(launcher, folder, timeout):
        (folder / "console.txt").touch()
        return MplusCall(folder, mplus.main([*launcher._command[2:], INPUT], folder), None)

    monkeypatch.setattr(Launcher, "_run", run)
    monkeypatch.setattr(Launcher, "_tell_watchdog", lambda launcher: None)


def calls(log):
    """What `--log` recorded, in order: each call's input, cwd, tmpdir, pid and files."""
    files = sorted(Path(log).glob("*.json"), key=lambda path: int(path.stem))
    return [json.loads(path.read_text(encoding="utf-8")) for path in files]
