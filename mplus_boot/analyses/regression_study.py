"""The regression study of Lubke and Campbell: Type I error rates after model selection.

The true model is y = b(x1 + x2 + x3) + e. Each rival adds one term that has no effect. That
term's test is the same whatever b is, and a set of rivals is the start of one list, so a sample
serves every R2, number of models and criterion at once.
"""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy.special import chdtri, stdtrit

from mplus_boot.run.progress import Progress, Watch
from mplus_boot.study.settings import AnyCase, List, Share, StudySection
from mplus_boot.summaries.tables import ErrorRates

_Method = Literal["aic", "bic", "lrt", "r2", "adjusted_r2"]
_MODELS = 40
_Size = Annotated[int, Field(ge=20, le=100_000)]
_Count = Annotated[int, Field(ge=2, le=_MODELS)]
_Some = Field(min_length=1, max_length=40)
_TRUE = 4  # coefficients of the true model, with its intercept
_CASES_A_BATCH = 20_000  # small enough for the processor's cache


class RegressionStudy(StudySection):
    r2: Annotated[List[Share], _Some] = (0.1, 0.3, 0.5)
    sizes: Annotated[List[_Size], _Some] = (100, 200, 500, 1000)
    models: Annotated[List[_Count], _Some] = (2, 5, 10, 20, 40)
    criteria: Annotated[List[Annotated[_Method, AnyCase]], _Some] = get_args(_Method)
    replications: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000
    alpha: Share = 0.05
    seed: NonNegativeInt = 1


class Regressions(NamedTuple):
    """Every model in a batch of samples. Axis 1 is the model, and model 0 is the true one."""

    n: int
    rss: np.ndarray
    significant: np.ndarray  # the extra term; False for the true model
    noise: np.ndarray  # the estimates of the three true slopes, less their true value
    margins: np.ndarray  # how far from 0 each of them must be to be significant


def draw(rng: np.random.Generator, count: int, n: int) -> tuple[np.ndarray, ...]:
    """The true model's predictors, the 39 extra terms and the errors, with cases last."""
    x1, x2, x3, *z, errors = rng.standard_normal((12, count, n))
    terms = [*z[:4], x1 * x2, x1 * x3, x2 * x3]
    for variable in (x1, z[0], z[1], x2, x3, z[2], z[3]):
        shifted = variable - variable.min(axis=1, keepdims=True) + 1
        terms += [variable**2, np.log(shifted), np.sqrt(shifted), 1 / shifted]
    predictors = np.stack([np.ones_like(x1), x1, x2, x3], axis=1)
    return predictors, np.stack([*terms, *z[4:]], axis=1), errors


def regress(
    predictors: np.ndarray, terms: np.ndarray, errors: np.ndarray, alpha: float
) -> Regressions:
    """Least squares for all models, by partialling the true predictors out of each extra term."""
    n = errors.shape[1]
    inverse = np.linalg.inv(predictors @ predictors.mT)
    noise = (inverse @ (predictors @ errors[:, :, None])).mT
    residuals = errors[:, None] - noise @ predictors
    shared = terms @ predictors.mT
    slopes = shared @ inverse  # of each term on the true predictors
    unique = np.einsum("stn,stn->st", terms, terms) - (slopes * shared).sum(axis=2)
    effect = (terms @ residuals.mT)[:, :, 0] / unique

    def with_true_model(values: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros_like(values[:, :1]), values], axis=1)

    explained = with_true_model(effect**2 * unique)
    rss = (residuals**2).sum(axis=2) - explained
    df = n - _TRUE - (np.arange(rss.shape[1]) > 0)
    threshold = stdtrit(df, 1 - alpha / 2) ** 2 * rss / df
    variances = inverse.diagonal(axis1=1, axis2=2)[:, None]
    variances = variances + with_true_model(slopes**2 / unique[:, :, None])
    noise = noise - with_true_model(slopes * effect[:, :, None])
    margins = np.sqrt(threshold[:, :, None] * variances)
    return Regressions(n, rss, explained > threshold, noise[:, :, 1:], margins[:, :, 1:])


def choose(fits: Regressions, criterion: str, models: int, alpha: float) -> np.ndarray:
    """The model that each sample selects from the first `models`."""
    n = fits.n
    best = 1 + fits.rss[:, 1:models].argmin(axis=1)
    gain = n * np.log(fits.rss[:, 0] / fits.rss[np.arange(len(best)), best])
    price = {
        "aic": 2,
        "bic": np.log(n),
        "lrt": chdtri(1, alpha),
        "r2": 0,
        "adjusted_r2": n * np.log((n - _TRUE) / (n - _TRUE - 1)),
    }[criterion]
    return np.where(gain > price, best, 0)


def simulate(study: RegressionStudy, watch: Watch | None = None) -> list[ErrorRates]:
    """A row for each cell of the design."""
    cells, count = list(product(study.criteria, study.models)), study.replications
    rows, done, fits = {}, 0, 3 * _MODELS * count * len(study.sizes)
    for n in study.sizes:
        totals = np.zeros((len(cells), len(study.r2), 5))
        for whole, selecting, testing in _batches(study, n):
            for total, (criterion, models) in zip(totals, cells, strict=True):
                chosen = choose(whole, criterion, models, study.alpha)
                held = choose(selecting, criterion, models, study.alpha)
                total[:, :2] += _outcomes(whole, chosen, study.r2)
                total[:, 2:4] += _outcomes(testing, held, study.r2)
                total[:, 4] += np.count_nonzero(held)
            done += 3 * whole.rss.size
            if watch:
                watch(Progress(f"N = {n:,}", done, fits))
        for total, (criterion, models) in zip(totals, cells, strict=True):
            for r2, counts in zip(study.r2, total, strict=True):
                errors, found, split_errors, split_found, wrong = counts
                error = errors / count, split_errors / (wrong or np.nan)
                power = found / count, split_found / count
                row = ErrorRates(criterion, r2, n, models, *error, *power, count, int(wrong))
                rows[criterion, r2, n, models] = row
    return [rows[cell] for cell in product(study.criteria, study.r2, study.sizes, study.models)]


def _batches(study: RegressionStudy, n: int) -> Iterator[list[Regressions]]:
    """The fits to whole samples, to their first halves and to their second halves."""
    rng = np.random.default_rng([study.seed, n])
    size = max(1, _CASES_A_BATCH // n)
    parts = slice(None), slice(n // 2), slice(n // 2, None)
    for done in range(0, study.replications, size):
        predictors, terms, errors = draw(rng, min(size, study.replications - done), n)
        yield [
            regress(predictors[..., part], terms[..., part], errors[..., part], study.alpha)
            for part in parts
        ]


def _outcomes(fits: Regressions, chosen: np.ndarray, r2: tuple[float, ...]) -> np.ndarray:
    """For each R2, the count of false positives and the summed share of true slopes found."""
    picked = np.arange(len(chosen)), chosen
    explained = np.array(r2)[:, None, None]
    slope = np.sqrt(explained / (3 * (1 - explained)))
    found = (np.abs(slope + fits.noise[picked]) > fits.margins[picked]).mean(axis=2).sum(axis=1)
    return np.column_stack([np.full(len(r2), fits.significant[picked].sum()), found])
