"""The rival estimates of a selection probability, and how each is scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mplus_boot.summaries.adjustment import adjusted_criterion
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.rules import lowest

SPREADS = (0.85, 0.7, 0.5)


class Trial(NamedTuple):
    """The fits to one data set, to its resamples, and to random halves of it."""

    original: Panel
    resamples: Panel
    halves: Panel  # may hold no samples


@dataclass(frozen=True)
class Scenario:
    family: str
    label: str
    scored: int  # the model whose selection probability is estimated
    criteria: tuple[str, ...]
    fresh: Panel  # new samples from the population, which give the truth
    trials: list[Trial]


def estimates(trial: Trial, criterion: str, model: int) -> dict[str, float]:
    """The model's rate by each method."""
    original, resamples, halves = trial

    def rate(panel: Panel, values: np.ndarray) -> float:
        return float((lowest(panel, panel.if_proper(values)) == model).mean())

    def centred(panel: Panel, spread: float) -> float:
        return rate(panel, adjusted_criterion(original, panel, criterion, spread))

    plain = resamples.criterion(criterion)
    doubled = centred(resamples, np.sqrt(2))
    found = {
        "plain": rate(resamples, plain),
        "+k": rate(resamples, plain + resamples["n_parameters"]),
        "centred": centred(resamples, 1),
        **{f"centred, spread {spread}": centred(resamples, spread) for spread in SPREADS},
        # Resamples add their noise to the data's own. This takes off what doubling theirs adds.
        "extrapolated": float(np.clip(2 * centred(resamples, 1) - doubled, 0, 1)),
    }
    if len(halves):
        n = np.full_like(halves["n"], np.nanmax(original["n"]))
        whole = {"loglik": halves["loglik"] * n / halves["n"], "n": n}
        halves = replace(halves, columns={**halves.columns, **whole})
        found["halves"] = rate(halves, halves.criterion(criterion))
        found["halves, centred"] = centred(halves, 1)
    return found


def score(scenario: Scenario) -> Iterator[dict[str, object]]:
    """For each criterion and method, the bias with its Monte Carlo error, and the RMSE."""
    fresh, model = scenario.fresh, scenario.scored
    for criterion in scenario.criteria:
        truth = (lowest(fresh, fresh.if_proper(fresh.criterion(criterion))) == model).mean()
        rates = pd.DataFrame(estimates(trial, criterion, model) for trial in scenario.trials)
        for method, errors in (rates - truth).items():
            yield {
                "family": scenario.family,
                "scenario": scenario.label,
                "criterion": criterion,
                "truth": truth,
                "method": method,
                "bias": errors.mean(),
                "se": np.sqrt(errors.var() / len(errors) + truth * (1 - truth) / len(fresh)),
                "rmse": np.sqrt((errors**2).mean()),
            }
