"""What we add to the time of Mplus itself.

The program that is timed in place of Mplus copies a ready output, at once or after a second.
"""

import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from mplus_boot import pipeline
from mplus_boot.run.scheduler import Scheduler
from mplus_boot.run.storage.folder import Run
from mplus_boot.study.load import load_study

ROOT = Path(__file__).resolve().parents[1]
N = 1_000
COLUMNS = 20
MODEL = f"""
DATA: FILE = data.dat;
VARIABLE: NAMES = y1-y{COLUMNS}; CLASSES = c (2);
ANALYSIS: TYPE = MIXTURE;
"""


def cost_per_call(calls: int = 300) -> float:
    """Seconds of our own for each call: drawing, writing, launching, reading and storing."""
    ours, alone = _seconds_per_call(calls, pause=0)
    return ours - alone


def overhead(calls: int = 20) -> float:
    """The share by which a study outlasts as many bare calls of a program that takes 1 s."""
    ours, alone = _seconds_per_call(calls, pause=1)
    return ours / alone - 1


def _seconds_per_call(calls: int, pause: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = _program(folder, pause)
        run = _study(folder, command, calls)
        with Scheduler(pipeline.planner_for(run)) as scheduler:
            series = pipeline.series_for(run, scheduler.fit_originals())
            began = time.perf_counter()
            scheduler.fit_series(series)
        ours = (time.perf_counter() - began) / calls
        (table,) = run.fits().tables.values()
        if (table.status == "proper").sum() != calls:
            raise RuntimeError("not every call gave a proper fit")
        return ours, statistics.mean(_bare_call(command, folder) for _ in range(calls))


def _bare_call(command: list[str], folder: Path) -> float:
    began = time.perf_counter()
    subprocess.run([*command, "model.inp"], cwd=folder, check=True)
    return time.perf_counter() - began


def _study(folder: Path, command: list[str], calls: int) -> Run:
    np.savetxt(folder / "data.dat", np.random.default_rng(1).normal(size=(N, COLUMNS)), fmt="%.3f")
    (folder / "m.inp").write_text(MODEL)
    study = load_study([folder / "m.inp"], {"mplus": command, "samples": calls, "jobs": 1})
    return pipeline.begin(study, "run", folder / "results")


def _program(folder: Path, pause: int) -> list[str]:
    ready = folder / "ready.txt"
    ready.write_text(_output())
    if sys.platform == "win32":
        code = f"import shutil, time; time.sleep({pause}); shutil.copy({str(ready)!r}, 'model.out')"
        return [sys.executable, "-S", "-c", code]
    return ["/bin/sh", "-c", f"sleep {pause}; cp {shlex.quote(str(ready))} model.out"]


def _output() -> str:
    """A mocked output, filled up to the usual size: 200 estimates and 50 kB."""
    text = (ROOT / "fixtures" / "outputs" / "proper.out").read_text().replace(" 200\n", f" {N}\n")
    rows = "".join(
        f"    Y{k:<12}      0.500      0.100      5.000      0.000\n" for k in range(200)
    )
    statistics_table = "SAMPLE STATISTICS\n\n" + (rows + "\n") * 3
    text = text.replace("Final stage", statistics_table + "Final stage")
    return text.replace(" Means\n", " Means\n" + rows, 1)
