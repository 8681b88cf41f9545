"""Do the analyses keep their promises? Each is run on many data sets.

python -m benchmarks.error_rates parametric|ordinal|weights|tails|classes|power|split|rivals|limit
    |variance|clusters|dropout [--seed S]
"""

import argparse
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import selective_dropout
from benchmarks.clustered_simulation import cross_level_power, variance_tests
from benchmarks.populations import (
    Draw,
    Population,
    fitted,
    profiles,
    regression,
    tables,
    two_factors,
    two_groups,
)
from mplus_boot.results import Op
from mplus_boot.study.settings import SelectionRule
from mplus_boot.study.study import Study
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.rules import name_of, select

ALPHA = 0.05
Rng = np.random.Generator


def share(label: str, events: Iterable[Any]) -> str:
    """How often something happened, among the data sets that gave an answer."""
    answers = pd.Series(list(events), dtype=float)
    rate, count = answers.mean(), answers.count()
    error = np.sqrt(rate * (1 - rate) / count)
    return f"{label}: {rate:.3f} (SE {error:.3f}; {count} of {len(answers)} data sets)"


def choice(study: Study) -> str:
    """The model with the lowest BIC in a study's own data."""
    with fitted(study, lambda *_: []) as fits:
        panel = original_panel(fits.originals)
    return name_of(panel, select(panel, SelectionRule(lowest="bic"), ALPHA)[0])


def significant(p: float) -> float:
    return np.nan if np.isnan(p) else p <= ALPHA


def under(estimator: str, population: Population) -> Population:
    analysis = f"ANALYSIS: ESTIMATOR = {estimator};\nMODEL:"
    models = {name: text.replace("MODEL:", analysis) for name, text in population.models.items()}
    return replace(population, models=models)


def heavy_tailed(population: Population) -> Population:
    """A normal population with mean 0 as multivariate t with 5 degrees of freedom."""

    def draw(rng: Rng, n: int) -> np.ndarray:
        return population.draw(rng, n) / np.sqrt(rng.chisquare(5, (n, 1)) / 3)

    return replace(population, draw=draw)


def with_useless_predictors(count: int) -> Population:
    """The true regression on x1, and `larger`, which adds predictors without an effect."""
    population = regression(0.3, *[0] * count)
    larger = f"MODEL: y ON x1-x{count + 1};"
    return replace(population, models={"x1": population.models["x1"], "larger": larger})


def parametric(rng: Rng) -> Iterator[str]:
    settings = {"samples": 59, "criteria": "bic"}
    nested = regression(0.3, 0, 0).among("x1", "x1+x2", "x1+x3")
    for label, population, true in [
        ("regression against two larger ones", nested, "x1"),
        ("regression against one not nested", regression(0.3, 0).among("x1", "x2"), "x1"),
        ("factor model against one larger and one not nested", two_factors(0.5, 0), "first"),
    ]:
        studies = (population.study(rng, 200, **settings) for _ in range(200))
        found = [tables(s, "parametric")["verdicts"].set_index("model").loc[true] for s in studies]
        yield share(f"{label}, population model retained", (row["retained"] for row in found))
        if true == "first":
            p_values = (row["p_saturated"] for row in found)
            yield share("  rejected against the saturated model", map(significant, p_values))
    for label, population in [
        ("regressions", regression(0.3, 0.3).among("x1", "x2")),
        ("factor models", two_factors(0.35, 0.35).among("first", "second")),
    ]:
        for n in (200, 2000):
            studies = (population.study(rng, n, **settings) for _ in range(30))
            verdicts = (tables(study, "parametric")["verdicts"]["retained"] for study in studies)
            neither = (each.tolist() == [False, False] for each in verdicts)
            yield share(f"two wrong {label}, N = {n}, both rejected", neither)


def five_items(rng: Rng, n: int) -> np.ndarray:
    """They measure one factor. About 2% of the answers are in the lowest of four categories."""
    latent = 0.7 * rng.standard_normal((n, 1)) + 0.7 * rng.standard_normal((n, 5))
    return np.digitize(latent, [-2, -0.5, 0.6]).astype(float)


def under_wlsmv(rng: Rng, draw: Draw, true: str, larger: str, count: int) -> Iterator[str]:
    """How often a true model of `five_items` is rejected. `draw` adds a variable z to them."""
    head = "USEVARIABLES = u1-u5; CATEGORICAL = u1-u5;\n"
    population = Population("u1 u2 u3 u4 u5 z", draw, {"a": head + true, "b": head + larger})
    settings = {"samples": 59, "criteria": "rmsea", "parametric": {"tests_only": True}}
    studies = (population.study(rng, 400, nested="a:b", **settings) for _ in range(count))
    found = pd.concat(tables(study, "parametric")["bootstrap_tests"] for study in studies)
    for kind, tests in found.groupby("kind"):
        yield share(f"rejected by the {kind} test", map(significant, tests["p"]))


def ordinal(rng: Rng) -> Iterator[str]:
    """Scalar invariance holds in two groups."""

    def draw(rng: Rng, n: int) -> np.ndarray:
        return np.column_stack([five_items(rng, n), np.arange(n) % 2])

    model = "GROUPING = z (0 = a 1 = b);\nANALYSIS: MODEL = {};\nMODEL: f BY u1-u5;"
    return under_wlsmv(rng, draw, model.format("SCALAR"), model.format("CONFIGURAL"), 150)


def weights(rng: Rng) -> Iterator[str]:
    """Those who agree with the first two items are sampled a quarter as often."""

    def draw(rng: Rng, n: int) -> np.ndarray:
        pool = five_items(rng, 4 * n)
        weight = np.where(pool[:, :2].min(axis=1) > 1, 4, 1)
        return np.column_stack([pool, weight])[rng.random(4 * n) < 1 / weight][:n]

    model = "WEIGHT = z;\nMODEL: f BY u1-u5;"
    return under_wlsmv(rng, draw, model, f"{model} u1 WITH u2;", 150)


def tails(rng: Rng) -> Iterator[str]:
    """Models whose structure is right, in data that are not normal as the simulated ones are."""
    settings = {"samples": 39, "criteria": "bic"}
    normal, factors = with_useless_predictors(4), heavy_tailed(two_factors(0.5, 0).among("first"))
    for label, population, count in [
        ("t(5), ML", under("ML", heavy_tailed(normal)), 150),
        ("t(5), MLR", under("MLR", heavy_tailed(normal)), 400),
        ("normal, MLR", under("MLR", normal), 150),
    ]:
        studies = (population.study(rng, 200, **settings) for _ in range(count))
        p_values = (tables(study, "parametric")["verdicts"]["p"].iloc[0] for study in studies)
        yield share(f"{label}, true regression contradicted", map(significant, p_values))
    for estimator in ("ML", "MLR"):
        studies = (under(estimator, factors).study(rng, 200, **settings) for _ in range(100))
        p_values = (tables(s, "parametric")["verdicts"]["p_saturated"].item() for s in studies)
        label = f"t(5), {estimator}, true factor model rejected against the saturated model"
        yield share(label, map(significant, p_values))


def classes(rng: Rng) -> Iterator[str]:
    settings = {"samples": 49, "parametric": {"tests_only": True}}
    for label, distance, count in (("one class", 0, 50), ("two classes 3 SD apart", 3, 5)):
        population = profiles(distance).among("c1", "c2")
        studies = (population.study(rng, 200, **settings) for _ in range(count))
        tests = (tables(study, "parametric")["bootstrap_tests"] for study in studies)
        p_values = (table.query("kind == 'classes'")["p"].item() for table in tests)
        yield share(f"{label}, 1 against 2 rejected", map(significant, p_values))


def power(rng: Rng) -> Iterator[str]:
    """Rates simulated from a fit to a huge sample, against the choices in new data sets."""
    for shift, sizes in ((0, [200, 600]), (0.3, [200])):
        population = two_groups(shift).among("scalar", "partial")
        true = "partial" if shift else "scalar"
        own = {"population": true, "sizes": sizes}
        study = population.study(rng, 200_000, samples=1000, nested="scalar:partial", power=own)
        found = tables(study, "power")
        rates = found["selection"].set_index(["n", "criterion", "model"])["rate"]
        for n, test in found["tests"].set_index("n").iterrows():
            studies = (population.study(rng, n) for _ in range(300))
            yield f"shift {shift}, N = {n}: predicted {rates[n, 'bic', true]:.3f}"
            yield share("  BIC selects the population model", (choice(s) == true for s in studies))
            yield f"  the test rejects in {test['rejection_rate']:.3f} of {test['samples']}"


def among_null_rivals(slope: float, count: int) -> Population:
    """The true regression on x1, and rivals that each add one predictor without an effect."""
    population = regression(slope, *[0] * count)
    population = replace(population, variables=textwrap.fill(population.variables, 60))
    return population.among("x1", *(name for name in population.models if "+" in name))


def skewed_rivals(population: Population) -> Population:
    """Every predictor after the first is squared."""

    def draw(rng: Rng, n: int) -> np.ndarray:
        values = population.draw(rng, n)
        return np.column_stack([values[:, :2], values[:, 2:] ** 2])

    return replace(population, draw=draw)


def split(rng: Rng) -> Iterator[str]:
    normal = among_null_rivals(0.2, 9)
    for label, population, n, count in [
        ("ML", under("ML", normal), 200, 300),
        ("MLR", under("MLR", normal), 100, 500),
        ("MLR, skewed rivals", under("MLR", skewed_rivals(normal)), 100, 400),
    ]:
        after_split, covered = [], []
        for _ in range(count):
            found = tables(population.study(rng, n, criteria="aic"), "split")["split_estimates"]
            rows = found.itertuples()
            slopes = {row.parameter.rhs: row for row in rows if row.parameter.op is Op.ON}
            true = slopes.pop("x1")
            after_split += [row.p <= ALPHA for row in slopes.values()] or [np.nan]
            covered.append(true.low <= 0.2 <= true.high)
        yield share(f"{label}, N = {n}, a selected null effect is significant", after_split)
        yield share("  the interval covers the true effect", covered)


def rivals(rng: Rng) -> Iterator[str]:
    """The true model's mean rates under BIC, beside how often BIC selects it in new data."""
    for count in (1, 20):
        population = among_null_rivals(0.3, count)
        choices = (choice(population.study(rng, 150)) for _ in range(300))
        yield share(f"{count} rivals, selected in new data", (model == "x1" for model in choices))
        studies = (population.study(rng, 150, samples=20, criteria="bic") for _ in range(100))
        found = pd.DataFrame([tables(study, "run")["selection"].iloc[0] for study in studies])
        rates = found[["rate", "rate_adjusted"]]
        for name, values in rates.items():
            yield f"  mean {name}: {values.mean():.3f} (SE {values.sem():.3f})"


def limit(rng: Rng) -> Iterator[str]:
    """How often the rejection rate of a true restriction exceeds `null_high`."""
    population, settings = with_useless_predictors(1), {"samples": 100, "nested": "x1:larger"}
    studies = (population.study(rng, 200, criteria="bic", **settings) for _ in range(300))
    tests = (tables(study, "run")["tests"].iloc[0] for study in studies)
    yield share("above the limit", (test["rejection_rate"] > test["null_high"] for test in tests))


def variance(rng: Rng) -> Iterator[str]:
    """A slope that does not vary between 30 clusters."""
    found = variance_tests(rng, 120)
    yield share("rejected by the bootstrap", map(significant, found["bootstrap"]))
    yield share("rejected by the unscaled chi-square", map(significant, found["chi_square"]))
    yield f"simulated samples left out: {found.left_out.sum()}"


def clusters(rng: Rng) -> Iterator[str]:
    return cross_level_power(rng, 400)


def dropout(rng: Rng) -> Iterator[str]:
    yield share("the true regression is retained", selective_dropout.retained(rng, 200))
    yield f"power for the mean slope: predicted {selective_dropout.predicted_power(rng):.3f}"
    yield share("  the test rejects in new data", selective_dropout.rejections(rng, 1000))


def main() -> None:
    every = (parametric, ordinal, weights, tails, classes, power, split, rivals, limit)
    checks = {check.__name__: check for check in (*every, variance, clusters, dropout)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for line in checks[options.check](np.random.default_rng(options.seed)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
