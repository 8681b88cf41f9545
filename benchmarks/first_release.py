"""The present code's CPU time as a share of the first release's, and whether it finds as much.

The two run at the same time with one worker each, so that they meet the same load. They get the
same resamples, except where a study simulates its own. This needs the repository's history.
"""

import compileall
import io
import json
import statistics
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import workloads
from benchmarks.measure import Usage, measure
from benchmarks.workloads import Workload
from mplus_boot.study.examples import EXAMPLES

COMMIT = "3e708f2"
ROOT = Path(__file__).resolve().parents[1]
SAME = 0.1  # loglikelihoods this close are one maximum
_TESTS = ("--tests-only", "--nested", "c1:c2", "--nested", "c2:c3", "--nested", "c3:c4")


class Work(NamedTuple):
    make: Callable[[np.random.Generator], Workload]
    samples: int
    target: float
    data_sets: int = 1  # several, where the time turns on a few long searches


WORK = {
    "lca": Work(workloads.lca, 6, 0.33, 3),
    "lpa": Work(workloads.lpa, 20, 0.40),
    "profiles": Work(workloads.profiles, 12, 0.40, 5),
    "fiml": Work(workloads.fiml, 12, 0.45),
    "lpa_covariances": Work(workloads.lpa_covariances, 12, 0.55),
    "invariance": Work(workloads.invariance, 12, 0.55),
    "blrt": Work(workloads.blrt, 20, 0.55),
    "gmm": Work(workloads.gmm, 20, 0.70),
}


@cache
def versions(scratch: Path) -> dict[str, Path]:
    """The folders that hold the two packages, compiled to bytecode as an installation would."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(scratch / COMMIT, filter="data")
    folders = {"old": scratch / COMMIT, "new": ROOT}
    for folder in folders.values():
        compileall.compile_dir(folder / "mplus_boot", quiet=1)
    return folders


def in_both(scratch: Path, command: Callable[[str], Sequence[object]]) -> list[Usage]:
    """Python with the arguments that `command` gives for the old version and for the new."""

    def run(version: str) -> Usage:
        return measure(sys.executable, "-P", *command(version), package=folders[version])

    folders = versions(scratch)
    with ThreadPoolExecutor() as threads:
        return list(threads.map(run, folders))


def workload(name: str, scratch: Path, seed: int) -> Iterator[str]:
    work, rng = WORK[name], np.random.default_rng(seed)
    folders = [scratch / f"{name}{number}" for number in range(work.data_sets)]
    times = [_timed(name, folder, scratch, rng) for folder in folders]
    phases = ("the original data", "fit_originals", 1), ("a sample", "fit_series", work.samples)
    for what, phase, count in phases:
        old, new = np.array([[each[phase] / count for each in both] for both in times]).T
        spread = f"; {min(new / old):.2f} to {max(new / old):.2f} in {len(times)} data sets"
        yield f"{what}: {_share(old.mean(), new.mean(), work.target)}{spread * (len(times) > 1)}"
    yield _maxima(folders, with_samples=name != "blrt")


def _timed(
    name: str, folder: Path, scratch: Path, rng: np.random.Generator
) -> list[dict[str, float]]:
    """The CPU seconds of each phase, in the old version and in the new, for one data set."""
    work = WORK[name]
    study = work.make(rng)
    arguments: list[object] = ["run", *study.write(folder), "--rows", folder / "rows.csv"]
    if name == "blrt":
        arguments = ["parametric", *study.write(folder), *_TESTS, "--samples", work.samples]
    groups = study.data.groupby(study.data.get("g", np.zeros(len(study.data))))
    rows = [groups.sample(frac=1, replace=True, random_state=rng) for _ in range(work.samples)]
    np.savetxt(folder / "rows.csv", [each.index + 1 for each in rows], fmt="%d", delimiter=",")
    script = Path(__file__).with_name("timed_command.py")
    in_both(scratch, lambda v: [script, folder / f"{v}.json", *arguments, *_options(folder / v)])
    return [json.loads((folder / f"{v}.json").read_text()) for v in versions(scratch)]


def example(name: str, samples: int, target: float, scratch: Path) -> Iterator[str]:
    """The whole command, with its own resamples."""
    folder = scratch / name
    command = ["-m", "mplus_boot", "run", EXAMPLES / name / "study.yaml", "--samples", samples]
    old, new = in_both(scratch, lambda version: [*command, *_options(folder / version)])
    yield f"{samples:,} resamples: {_share(old.cpu, new.cpu, target)}; {new.megabytes:.0f} MB"
    yield _maxima([folder], with_samples=False)


def rerun(scratch: Path) -> str:
    """A command whose fits and report are all there. The median of 21."""
    inputs = workloads.tiny(np.random.default_rng(1)).write(scratch / "tiny")
    command = ["-m", "mplus_boot", "run", *inputs, "--samples", 4]
    runs = [
        in_both(scratch, lambda v: [*command, *_options(scratch / "tiny" / v)]) for _ in range(22)
    ]
    old, new = (statistics.median(pair[side].cpu for pair in runs[1:]) for side in (0, 1))
    return _share(old, new, 0.35)


def _options(out: Path) -> list[object]:
    return ["--engine", "python", "--jobs", 1, "--out", out]


def _share(old: float, new: float, target: float) -> str:
    verdict = "met" if new / old <= target else "MISSED"
    return f"{new:.2f} of {old:.2f} CPU s = {new / old:.2f}, target {target:.2f} {verdict}"


def _maxima(folders: Sequence[Path], with_samples: bool) -> str:
    old, new = (
        pd.concat(
            pd.read_csv(each / version / "fits.csv").assign(data=each.name) for each in folders
        )
        for version in ("old", "new")
    )
    both = old.merge(new, on=["data", "series", "sample", "model"], suffixes=("_old", "_new"))
    both = both if with_samples else both[both["sample"] == 0]
    gain = both["loglik_new"] - both["loglik_old"]
    lost = (gain < -SAME) & (both["status_old"] == "proper")
    ranked = (both.query(f"status_{v} == 'proper'").sort_values(f"bic_{v}") for v in ("old", "new"))
    winners = [fits.groupby(["data", "sample"])["model"].first() for fits in ranked]
    return (
        f"of {len(both)} maxima, {(gain > SAME).sum()} are higher and {(gain < -SAME).sum()} lower "
        f"({lost.sum()} than a proper one); the same BIC winner in "
        f"{winners[0].eq(winners[1]).sum()} of {both.groupby(['data', 'sample']).ngroups} samples"
    )
