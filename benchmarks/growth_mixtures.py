"""The 20 growth mixtures: the whole study's cost, and whether a harder search changes a winner."""

from pathlib import Path

import pandas as pd

from benchmarks.measure import Usage, mplus_boot
from mplus_boot.study.examples import EXAMPLES

EXAMPLE = EXAMPLES / "growth-mixtures"
RESAMPLES = 100


def study(out: Path, resamples: int = RESAMPLES, effort: int = 1) -> Usage:
    """The whole command, with escalation, propriety checks and the report."""
    options = ("--engine", "python", "--samples", resamples, "--effort", effort, "--out", out)
    return mplus_boot("run", EXAMPLE / "study.yaml", *options)


def winners(out: Path) -> pd.Series:
    """Each resample's proper model with the lowest BIC."""
    fits = pd.read_csv(out / "fits.csv").query("sample > 0 and status == 'proper'")
    return fits.loc[fits.groupby("sample")["bic"].idxmin()].set_index("sample")["model"]


def same_winners(usual: Path, harder: Path, resamples: int = 20) -> int:
    """In how many of the first resamples ten times the starts crown the same model."""
    study(usual, resamples)
    study(harder, resamples, effort=10)
    return int(winners(usual).eq(winners(harder)).sum())
