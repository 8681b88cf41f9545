"""Our search against mclust's and poLCA's, from the same starts in the same resamples.

Each program runs every start until a step gains less than 0.001; ours asks that of three steps
together, twice in a row. Neither computes standard errors. What a program does once for a whole
study is not timed, such as reading the data.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from benchmarks.measure import measure
from benchmarks.workloads import Workload, enumeration
from mplus_boot.data.cases import select_cases
from mplus_boot.data.sample import Sample
from mplus_boot.engines.python.casewise.fitter import CasewiseFitter
from mplus_boot.engines.python.casewise.likelihood.cells import collapse
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.objective import PenalisedLoglik
from mplus_boot.engines.python.casewise.search.plain.steps import PlainEm
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.engine import read_problem
from mplus_boot.engines.python.optimize.runs import Limits
from mplus_boot.study.load import load_study

STARTS, RESAMPLES = 24, 5
GAIN = 1e-3
SAME = 0.1  # loglikelihoods this close are one maximum
_TOLERANCE = 5e-3  # the search's, at which a cycle of steps must gain `GAIN`


class Start(NamedTuple):
    theirs: np.ndarray
    posterior: np.ndarray  # cases by classes, from which both take their first M-step


class Peer(NamedTuple):
    study: Callable[[np.random.Generator], Workload]
    start: Callable[[np.random.Generator, np.ndarray, int], Start]
    classes: tuple[int, ...]  # the true number, and one or two more


def _items(rng: np.random.Generator) -> Workload:
    items = workloads.lca(rng).data.filter(like="u")
    return Workload(items, enumeration(5, variable="CATEGORICAL = u1-u20;"))


def _around_cases(rng: np.random.Generator, values: np.ndarray, classes: int) -> Start:
    distances = (values[:, None] - rng.choice(values, classes, replace=False)) ** 2
    posterior = softmax(-(distances / values.var(axis=0)).sum(axis=2) / 2, axis=1)
    return Start(posterior, posterior)


def _random_probabilities(rng: np.random.Generator, values: np.ndarray, classes: int) -> Start:
    chances = rng.uniform(0.1, 0.9, (values.shape[1], classes))
    logs = values @ np.log(chances) + (1 - values) @ np.log1p(-chances)
    return Start(chances, softmax(logs, axis=1))


PEERS = {
    "mclust": Peer(workloads.profiles, _around_cases, (3, 5)),
    "poLCA": Peer(_items, _random_probabilities, (4, 5)),
}


def against(name: str, classes: int, folder: Path, seed: int) -> str:
    peer, rng = PEERS[name], np.random.default_rng(seed)
    (model,) = load_study([peer.study(rng).write(folder)[classes - 1]]).models
    pooled, data = CasewiseFitter(read_problem(model), 1).pooled, np.loadtxt(folder / "data.dat")
    files = [folder / each for each in ("resample.dat", "starts.dat", "peer.txt")]
    ours, theirs = [], []
    for rows in np.sort(rng.integers(len(data), size=(RESAMPLES, len(data)))):
        starts = [peer.start(rng, data[rows], classes) for _ in range(STARTS)]
        ours.append(_search(pooled, rows, starts))
        np.savetxt(files[0], data[rows], fmt="%.4f")
        np.savetxt(files[1], [start.theirs.ravel() for start in starts], fmt="%.8g")
        measure("Rscript", Path(__file__).with_suffix(".R"), name, classes, GAIN, *files)
        theirs.append(np.array(files[2].read_text().replace("NA", "-inf").split(), float))
    seconds, logliks = np.split(np.array([ours, theirs]), [1], axis=2)
    our_time, their_time = seconds.mean(axis=(1, 2))
    ahead = np.subtract(*logliks.max(axis=2))
    return (
        f"{classes} classes: {their_time / our_time:.0f} times as fast as {name} "
        f"({our_time:.3f} and {their_time:.2f} CPU s a resample); of {RESAMPLES} best maxima, ours "
        f"is higher in {(ahead > SAME).sum()} and lower in {(ahead < -SAME).sum()}; "
        f"{np.isclose(*logliks, rtol=0, atol=SAME).mean():.0%} of the starts end at the same one"
    )


@threadpool_limits.wrap(1)
def _search(pooled: PooledFit, rows: np.ndarray, starts: list[Start]) -> np.ndarray:
    """CPU seconds, and then each start's loglikelihood.

    The seconds are this thread's, since the idle threads of the BLAS spin for a while.
    """
    model, began = pooled.problem.model, time.thread_time()
    cases = select_cases(model.spec, model.data, Sample(1, rows))
    cells, cell = collapse(pooled.structure, cases)
    likelihood = CasewiseLikelihood(pooled.structure, cells, np.float64)
    em = PlainEm(pooled.space.plain, PenalisedLoglik(pooled.space, likelihood, pooled.rule))
    positions = np.searchsorted(rows, cases.records[np.unique(cell, return_index=True)[1]])
    points = np.concatenate([em.fitted_to(start.posterior[positions].T) for start in starts])
    found = em.fastest().maximise(points, None, Limits(_TOLERANCE, 5000))
    return np.r_[time.thread_time() - began, found.values]
