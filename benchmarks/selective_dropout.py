"""`parametric` and `power` where those with high scores are the likelier to drop out."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from scipy.special import expit

from benchmarks.populations import Population, fitted, tables


def pretest_and_posttest() -> Population:
    """About 38% lack the posttest. The rival takes the pretest to have no effect."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        x = rng.standard_normal(n)
        pre = 0.3 * x + rng.standard_normal(n)
        post = 0.7 * pre + 0.7 * rng.standard_normal(n)
        return np.c_[pre, np.where(rng.random(n) < expit(2 * pre - 0.8), np.nan, post), x]

    models = {"true": "post ON pre x@0;", "rival": "post ON pre@0 x;"}
    return Population("pre post x", draw, {k: f"MODEL: pre ON x; {v}" for k, v in models.items()})


def growth() -> Population:
    """Four waves, of which about half miss the last. The mean slope is 0.15."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        y = rng.normal(0, 2, (n, 1)) + rng.normal(0.15, 0.5, (n, 1)) * np.arange(4)
        y += rng.normal(0, 1.2, (n, 4))
        for wave in (1, 2, 3):
            y[rng.random(n) < expit(np.nan_to_num(y[:, wave - 1], nan=np.inf) - 1.8), wave] = np.nan
        return y

    linear = "MODEL: i s | y1@0 y2@1 y3@2 y4@3; y1-y4 (1);"
    return Population("y1 y2 y3 y4", draw, {"flat": f"{linear} [s@0];", "linear": linear})


def retained(rng: np.random.Generator, count: int) -> Iterator[bool]:
    """Whether `parametric` retains the true model, in each of some data sets."""
    for _ in range(count):
        study = pretest_and_posttest().study(rng, 500, samples=59, criteria="bic")
        yield tables(study, "parametric")["verdicts"].set_index("model")["retained"]["true"]


def predicted_power(rng: np.random.Generator) -> float:
    """Of the test of the mean slope at N = 300, simulated from a fit to a huge sample."""
    own = {"population": "linear", "sizes": [300]}
    study = growth().study(rng, 200_000, samples=2000, nested="flat:linear", power=own)
    return float(tables(study, "power")["tests"]["rejection_rate"].item())


def rejections(rng: np.random.Generator, count: int) -> Iterator[bool]:
    """Whether that test rejects, in each of some new data sets."""
    for _ in range(count):
        with fitted(growth().study(rng, 300), lambda *_: []) as fits:
            flat, linear = fits.originals.values()
        if flat.proper and linear.proper:
            yield stats.chi2.sf(2 * (linear.loglik - flat.loglik), 1) <= 0.05
