"""Latent classes and profiles against StepMix and scikit-learn, on the same resamples.

We fit 100 resamples, as a whole command with standard errors and the report. The peers fit the
first few, with 100 starts each, and their time is scaled up. All times are CPU times.
"""

import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.measure import mplus_boot
from mplus_boot.study.examples import EXAMPLES

RESAMPLES = 100
STARTS = 100
SAME = 0.01  # loglikelihoods this close are one maximum


class Comparison(NamedTuple):
    peer: str
    ours: float  # seconds a resample
    theirs: float
    fits: int
    we_are_lower: int
    we_are_higher: int
    worst_shortfall: float
    smallest_classes: list[int]  # of their higher maxima, in distinct cases


def latent_classes(peer_resamples: int) -> list[Comparison]:
    data = pd.read_csv(EXAMPLES / "growth-mixtures" / "data.csv").iloc[:, :5]
    return _compare(data, "latent-classes", 6, {"StepMix": _stepmix_classes}, peer_resamples)


def latent_profiles(peer_resamples: int) -> list[Comparison]:
    """Three overlapping profiles of five variables, with free variances as both peers fit them."""
    rng = np.random.default_rng(1)
    means = np.array([[0, 0, 0, 0, 0], [1.5, 1.5, 1, 0, -0.5], [0, -1, 1.5, 2, 1]])
    member = rng.choice(3, size=3000, p=[0.5, 0.3, 0.2])
    values = means[member] + rng.normal(size=(3000, 5)) * np.array([1, 0.8, 1.2])[member, None]
    data = pd.DataFrame(values.round(4), columns=[f"y{i}" for i in range(1, 6)])
    peers = {"StepMix": _stepmix_profiles, "scikit-learn": _gaussian_mixture}
    return _compare(data, "latent-profiles", 5, peers, peer_resamples)


def _stepmix_classes(classes: int) -> Any:
    return _stepmix(classes, "categorical", 1e-8)


def _stepmix_profiles(classes: int) -> Any:
    return _stepmix(classes, "gaussian_diag", 1e-6)


def _stepmix(classes: int, measurement: str, tolerance: float) -> Any:
    from stepmix.stepmix import StepMix

    return StepMix(
        n_components=classes, measurement=measurement, n_init=STARTS, abs_tol=tolerance,
        max_iter=1000, random_state=1, verbose=0, progress_bar=0,
    )  # fmt: skip


def _gaussian_mixture(classes: int) -> Any:
    from sklearn.mixture import GaussianMixture

    return GaussianMixture(
        classes, covariance_type="diag", n_init=STARTS, tol=1e-6, max_iter=1000, random_state=1
    )


def _compare(
    data: pd.DataFrame, template: str, most: int, peers: dict[str, Callable], peer_resamples: int
) -> list[Comparison]:
    rows = np.random.default_rng(2).integers(len(data), size=(RESAMPLES, len(data)))
    seconds, logliks = _ours(data, rows, template, most)
    tasks = [(b, k) for k in range(most, 0, -1) for b in range(peer_resamples)]
    ours = np.array([logliks[b + 1, f"classes{k}"] for b, k in tasks])
    comparisons = []
    for name, make in peers.items():
        jobs = (delayed(_peer_fit)(make, k, data.to_numpy()[rows[b]]) for b, k in tasks)
        times, theirs, smallest = np.array(Parallel(n_jobs=-1)(jobs)).T
        ahead = np.nan_to_num(ours - theirs, nan=-np.inf)
        comparisons.append(
            Comparison(
                name, seconds / RESAMPLES, times.sum() / peer_resamples, len(tasks),
                int(np.sum(ahead < -SAME)), int(np.sum(ahead > SAME)), max(0.0, -ahead.min()),
                [round(each) for each in smallest[ahead < -SAME]],
            )
        )  # fmt: skip
    return comparisons


def _ours(
    data: pd.DataFrame, rows: np.ndarray, template: str, most: int
) -> tuple[float, pd.Series]:
    variances = ", variances: free" if template == "latent-profiles" else ""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.to_csv(folder / "data.csv", index=False)
        np.savetxt(folder / "rows.csv", rows + 1, fmt="%d", delimiter=",")
        (folder / "study.yaml").write_text(
            f"data: data.csv\nengine: python\ncriteria: bic\nmodels:\n  - template: {template}\n"
            f"    with: {{indicators: {' '.join(data)}, starts: {STARTS} 20{variances}}}\n"
            f"    grid: {{classes: 1 to {most}}}\n"
        )
        usage = mplus_boot("run", folder / "study.yaml", "--rows", folder / "rows.csv")
        fits = pd.read_csv(folder / "results" / "fits.csv")
    return usage.cpu, fits.set_index(["sample", "model"])["loglik"]


def _peer_fit(make: Callable, classes: int, values: np.ndarray) -> tuple[float, float, float]:
    """CPU seconds, the loglikelihood, and the distinct cases of the smallest class."""
    model = make(classes)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        began = time.process_time()
        model.fit(values)
        seconds = time.process_time() - began
        sizes = model.predict_proba(np.unique(values, axis=0)).sum(axis=0)
        return seconds, model.score(values) * len(values), sizes.min()
