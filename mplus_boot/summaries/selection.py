"""How often each model is selected, and by how much."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mplus_boot.study.settings import SelectionRule
from mplus_boot.summaries.adjustment import adjusted_criterion
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.rules import meets, select
from mplus_boot.summaries.shares import with_interval
from mplus_boot.summaries.winners import NOBODY, NONE, lowest, name_of, ranking

_WHOLE_ORDER = 5  # with more models than this, nearly every order would occur just once
_LEADERS = 3
_CHECKPOINTS = 100
_QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


@dataclass(frozen=True, eq=False)
class Contest:
    """One rule applied to every sample."""

    panel: Panel
    rule: SelectionRule
    winners: np.ndarray
    adjusted_winners: np.ndarray | None

    def values(self) -> np.ndarray:
        """The criterion of each fit that meets the conditions of a `lowest` rule."""
        values = self.panel.criterion(str(self.rule.lowest))
        return np.where(meets(self.panel, self.rule.conditions), values, np.nan)


def contest(
    panel: Panel, rule: SelectionRule, alpha: float, original: Panel | None = None
) -> Contest:
    """Give `original` when the samples are resamples of it, to have the rates adjusted too."""
    adjusted = None
    if original is not None and rule.lowest and not rule.where:
        adjusted = lowest(panel, adjusted_criterion(original, panel, rule.lowest))
    return Contest(panel, rule, select(panel, rule, alpha), adjusted)


def by_rule(
    contests: Mapping[str, Contest], summary: Callable[[Contest], pd.DataFrame]
) -> pd.DataFrame:
    """One summary of each contest, under the column `criterion`."""
    return stacked({name: summary(one) for name, one in contests.items()}, "criterion")


def stacked(
    parts: Mapping[str, pd.DataFrame] | Mapping[int, pd.DataFrame], by: str
) -> pd.DataFrame:
    """Tables below each other, told apart by a new first column."""
    filled = {key: part for key, part in parts.items() if len(part)}
    if not filled:
        return pd.DataFrame()
    return pd.concat(filled, names=[by]).reset_index(level=0).reset_index(drop=True)


def wins(panel: Panel, winners: np.ndarray) -> np.ndarray:
    """A count for each model, then that of the samples without a winner."""
    places = len(panel.models) + 1
    return np.bincount(np.where(winners == NOBODY, places - 1, winners), minlength=places)


def rates(one: Contest) -> pd.DataFrame:
    panel = one.panel
    table = _rates_of_sets(one, np.eye(len(panel.models) + 1, dtype=int))
    table.insert(0, "model", [*panel.models, NONE])
    passed_over = pd.Series(_passed_over(one) if one.rule.lowest else [], dtype="Int64")
    return table.assign(passed_over=passed_over)


def feature_rates(one: Contest, features: Mapping[str, Mapping[str, str]]) -> pd.DataFrame:
    """Rates summed over the models that share a value. `features` is by feature, then model."""
    parts = {}
    for feature, value_of in features.items():
        labels = [*(value_of.get(model, "(not set)") for model in one.panel.models), NONE]
        values = list(dict.fromkeys(labels))
        parts[feature] = _rates_of_sets(one, np.equal.outer(values, labels).astype(int))
        parts[feature].insert(0, "value", values)
    return stacked(parts, "feature")


def _rates_of_sets(one: Contest, members: np.ndarray) -> pd.DataFrame:
    total = len(one.panel)
    count = members @ wins(one.panel, one.winners)
    adjusted = np.full(len(count), np.nan)
    if one.adjusted_winners is not None and total:
        adjusted = members @ wins(one.panel, one.adjusted_winners) / total
    return pd.DataFrame(
        {"wins": count, "samples": total, **with_interval(count, total), "rate_adjusted": adjusted}
    )


def _passed_over(one: Contest) -> np.ndarray:
    best = lowest(one.panel, one.values())
    improper = ~one.panel.proper[np.arange(len(best)), best]
    return wins(one.panel, best[improper])[:-1]


def orders(one: Contest) -> pd.DataFrame:
    """How often each ranking of the proper fits occurs; among many models, of the best three."""
    panel = one.panel
    if not one.rule.lowest or not len(panel):
        return pd.DataFrame()
    depth = len(panel.models) if len(panel.models) <= _WHOLE_ORDER else _LEADERS
    ranked = ranking(panel, panel.if_proper(one.values()), depth)
    distinct, count = np.unique(ranked, axis=0, return_counts=True)
    names = [" > ".join(panel.models[m] for m in row if m != NOBODY) or NONE for row in distinct]
    table = pd.DataFrame(
        {"order": names, "count": count, "samples": len(panel), "rate": count / len(panel)}
    )
    return table.sort_values("count", ascending=False, kind="stable")


def stability(one: Contest) -> pd.DataFrame:
    """The rate of each model that ever wins, over the first so many samples."""
    total = len(one.panel)
    sizes = np.unique(np.ceil(np.linspace(0, total, _CHECKPOINTS + 1)).astype(int))[1:]
    parts = {
        name_of(one.panel, column): pd.DataFrame(
            {"samples": sizes, "rate": np.cumsum(one.winners == column)[sizes - 1] / sizes}
        )
        for column in np.unique(one.winners)
    }
    return stacked(parts, "model")


def gaps(one: Contest) -> pd.DataFrame:
    """Quantiles of how far each model's proper fits lie behind their sample's winner."""
    if not one.rule.lowest:
        return pd.DataFrame()
    values = one.panel.if_proper(one.values())
    behind = np.maximum(values - values[np.arange(len(values)), one.winners, None], 0)
    rows = []
    for model, column in zip(one.panel.models, behind.T, strict=True):
        known = column[~np.isnan(column)]
        if len(known):
            rows.append((model, len(known), *np.quantile(known, list(_QUANTILES.values()))))
    return pd.DataFrame(rows, columns=["model", "count", *_QUANTILES])


def size_needed(rates_by_size: pd.DataFrame, model: str, target: float) -> pd.DataFrame:
    """For each criterion, the smallest size from which on the model's rate reaches the target."""
    rows = []
    own = rates_by_size[rates_by_size["model"] == model]
    for criterion, curve in own.groupby("criterion", sort=False):
        too_small = max(curve["n"][curve["rate"] < target], default=0)
        rows.append(
            (criterion, model, target, min(curve["n"][curve["n"] > too_small], default=None))
        )
    return pd.DataFrame(rows, columns=["criterion", "model", "target", "n"]).astype({"n": "Int64"})
