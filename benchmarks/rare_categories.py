"""How often resamples lose a category, and what exchanging cases for it does to the results.

python -m benchmarks.rare_categories lost [INPUT ...]    without fitting
python -m benchmarks.rare_categories rates               against other ways to draw
python -m benchmarks.rare_categories threshold           a rare threshold's interval

The simulated data are 12 five-point items of two factors, in two groups. "Plain" draws are
left as they fall, and "redrawn" ones are drawn again until they lack no category.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from benchmarks.populations import Population, fitted
from mplus_boot.analyses.candidates import names, panel_of
from mplus_boot.data.dataset import Dataset
from mplus_boot.data.sample import Sample
from mplus_boot.errors import InputError
from mplus_boot.run.series import Fits, Series
from mplus_boot.samples.categories import Categories
from mplus_boot.samples.design import Design, design_of
from mplus_boot.samples.resample import Bootstrap, Half
from mplus_boot.study.data_checks import require_categories_in_every_group
from mplus_boot.study.load import load_study
from mplus_boot.study.model import Model
from mplus_boot.study.settings import SelectionRule, Settings
from mplus_boot.study.study import Study
from mplus_boot.summaries.intervals import critical_value
from mplus_boot.summaries.rules import select
from mplus_boot.syntax.spec import parse_spec

ALPHA, DRAWS, DATA_SETS, RESAMPLES = 0.05, 1000, 6, 200
SHARES = {"skewed": (0.45, 0.3, 0.15, 0.07, 0.03), "mild": (0.3, 0.3, 0.2, 0.12, 0.08)}
ITEMS = [f"u{number}" for number in range(1, 13)]

_HEAD = "CATEGORICAL = u1-u12; GROUPING = g (0 = a 1 = b);\nMODEL: f BY u1-u6; h BY u7-u12;\n"
LEVELS = {
    "configural": _HEAD + "MODEL b: f BY u2-u6; h BY u8-u12; [f@0 h@0]; {u1-u12@1};\n"
    "[u1$1-u12$1]; [u1$2-u12$2]; [u1$3-u12$3]; [u1$4-u12$4];",
    "metric": _HEAD + "MODEL b: [u2$2-u6$2]; [u8$2-u12$2]; [u1$3-u12$3]; [u1$4-u12$4];",
    "scalar": _HEAD,
}
RULES = {"cfi": SelectionRule(cfi=tuple(LEVELS)), "rmsea": SelectionRule(lowest="rmsea")}


def likert(shape: str, smaller: int, shift: float = 0, loading: float = 0.7) -> Population:
    """In the smaller group, the latent response of u3 is higher by `shift`."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        factors = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n, method="cholesky")
        residuals = np.sqrt(1 - loading**2) * rng.standard_normal((n, 12))
        latent = loading * np.repeat(factors, 6, axis=1) + residuals
        latent[n - smaller :, 2] += shift
        scores = 1 + np.searchsorted(ndtri(np.cumsum(SHARES[shape])[:-1]), latent)
        return np.column_stack([np.arange(n) >= n - smaller, scores]).astype(float)

    return Population(" ".join(["g", *ITEMS]), draw, LEVELS)


def studies(population: Population, n: int) -> Iterator[Study]:
    """Those that would not be refused for a category that a group lacks."""
    for seed in count():
        study = population.study(np.random.default_rng(seed), n, criteria="rmsea")
        try:
            require_categories_in_every_group(study.models[0])
        except InputError:
            continue
        yield study


def shares_lost(study: Study) -> dict[str, float]:
    design = design_of(study)
    sources = {"resamples": Bootstrap(design, 1), "splits": Half(design, 1, 0)}
    shares = {
        name: float(np.mean([source.has_exchanges(b) for b in range(1, DRAWS + 1)]))
        for name, source in sources.items()
    }
    # No exchange is tried for a category with one case, which every split lacks in a half.
    return shares | ({"splits": 1.0} if (design.categories.held(design.whole) == 1).any() else {})


def lost(*inputs: str) -> pd.DataFrame:
    """The share of plain resamples and splits that lack a category."""
    rows = {path: shares_lost(load_study([Path(path)])) for path in inputs}
    for shape in () if inputs else SHARES:
        for smaller, n in ((100, 500), (250, 500), (500, 1000)):
            each = map(shares_lost, islice(studies(likert(shape, smaller), n), 10))
            rows[f"{shape}, {smaller} and {n - smaller}"] = dict(pd.DataFrame(each).mean())
    return pd.DataFrame(rows).T


def plain(design: Design, seed: int) -> Bootstrap:
    return Bootstrap(replace(design, categories=Categories.of([], design.units)), seed)


@dataclass(frozen=True)
class Redrawn:
    source: Bootstrap
    key = "redrawn"

    def sample(self, number: int) -> Sample:
        tries = count(number * 10**6)
        found = next(b for b in tries if not self.source.has_exchanges(b))
        return replace(self.source.sample(found), number=number)


@dataclass(frozen=True)
class Fresh:
    """New samples from the population that have every category in both groups."""

    population: Population
    n: int
    key = "fresh"

    def sample(self, number: int) -> Sample:
        rng = np.random.default_rng([1, number])
        while True:
            values = self.population.draw(rng, self.n)
            if all(len(np.unique(10 * values[:, 0] + item)) == 10 for item in values.T[1:]):
                outcomes = dict(zip(ITEMS, values.T[1:], strict=True))
                return Sample(number, np.arange(self.n), simulated=outcomes)


def _figures(fits: Fits, series: str) -> dict[str, float]:
    """Rates, and the critical values of the scalar model's loadings and thresholds as families."""
    panel = panel_of(fits, series)
    figures = {f"proper {m}": panel.proper[:, at].mean() for at, m in enumerate(LEVELS)}
    for name, rule in RULES.items():
        chosen = select(panel, rule, ALPHA)
        figures |= {f"{name} {m}": np.mean(chosen == at) for at, m in enumerate(LEVELS)}
        figures[f"{name} none"] = np.mean(chosen < 0)
    original = fits.originals["scalar"].estimates
    again = [fit.estimates for _, _, fit in fits.records(series, ["scalar"]) if fit.proper]
    values, errors = np.array([(each.values, each.errors) for each in again]).transpose(1, 0, 2)
    centre = values.mean(axis=0) if series == "fresh" else original.values
    for family, mark in {"loadings": " BY ", "thresholds": "$"}.items():
        members = [mark in str(parameter) and error > 0 for parameter, _, error in original]
        t = np.abs(values - centre)[:, members] / errors[:, members]
        figures[f"critical, {family}"] = critical_value(t.max(axis=1), ALPHA)
    return figures


def rates() -> pd.DataFrame:
    """Means over data sets of groups of 400 and 100. Fresh samples have one large series."""
    population, rows = likert("skewed", 100, shift=0.7), []
    for at, study in enumerate(islice(studies(population, 500), DATA_SETS)):
        source = Bootstrap(design_of(study), study.settings.seed)
        ways = {"plain": plain(source.design, source.seed), "exchanged": source}
        series = [Series(way, each, RESAMPLES, names(study)) for way, each in ways.items()]
        series.append(Series("redrawn", Redrawn(source), RESAMPLES, names(study)))
        series.append(Series("fresh", Fresh(population, 500), 500 * (at == 0), names(study)))
        series = [each for each in series if each.count]
        with fitted(study, lambda *_, series=series: series) as fits:  # type: ignore[misc]
            rows += [{"way": each.name, **_figures(fits, each.name)} for each in series]
    return pd.DataFrame(rows).groupby("way", sort=False).mean().T


def threshold(n: int = 100) -> pd.DataFrame:
    """One binary item: the critical value by the number of its rare cases, and the coverage."""
    sizes = np.arange(1, 31)
    spec = parse_spec("VARIABLE: NAMES = u; CATEGORICAL = u;", "m")

    def t(cases: np.ndarray, share: float) -> np.ndarray:
        estimate = ndtri(cases / n)
        density = np.exp(-(estimate**2) / 2) / np.sqrt(2 * np.pi)
        error = np.sqrt(ndtr(estimate) * ndtr(-estimate) / n) / density
        return np.abs(estimate - ndtri(share)) / error

    critical: dict[str, list[float]] = {"exchanged": [], "redrawn": []}
    for size in sizes:
        data = Dataset("simulated", ("u",), 1.0 * (np.arange(n) < size)[:, None])
        source = Bootstrap(design_of(Study((Model("m", spec, data),), Settings())), 1)
        for way, each in zip(critical, (source, Redrawn(source)), strict=True):
            cases = np.array([(each.sample(b).rows < size).sum() for b in range(1, DRAWS + 1)])
            critical[way].append(critical_value(t(cases, size / n), ALPHA))
    table = pd.DataFrame(critical, [f"critical, {size} cases" for size in sizes])
    found = table.iloc[:8].copy()
    for share in (0.005, 0.01, 0.02, 0.03, 0.05, 0.1):
        cases = np.random.default_rng(1).binomial(n, share, 100_000)
        cases = cases[cases > 0]
        covered = t(cases, share)[:, None] <= table.to_numpy()[cases - 1]
        found.loc[f"coverage, share {share}"] = covered.mean(axis=0)
    return found


if __name__ == "__main__":
    part, *arguments = sys.argv[1:]
    result = (
        lost(*arguments) if part == "lost" else {"rates": rates, "threshold": threshold}[part]()
    )
    print(result.to_string(float_format="{:.3f}".format))
