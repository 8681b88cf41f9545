"""Selection rules: which model each sample selects."""

import operator
from collections.abc import Sequence

import numpy as np

from mplus_boot.results import CRITERIA
from mplus_boot.study.settings import Condition, SelectionRule, Settings
from mplus_boot.summaries.likelihood_ratio import likelihood_ratio
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.winners import NOBODY, lowest

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# A rule's description also stands in choices.csv, where no table note explains aBIC.
_SHOWN = {name: each.label for name, each in CRITERIA.items()} | {"sabic": "adjusted BIC"}
_ROUNDING = 1e-9  # .95 - .94 is a drop of .01, not of more


def rules_of(settings: Settings) -> dict[str, SelectionRule]:
    """The study's criteria, then its other rules. The first leads the report."""
    names = (*settings.criteria, *settings.rules)
    return {name: settings.rules.get(name) or SelectionRule(lowest=name) for name in names}


def information_criteria(settings: Settings) -> tuple[str, ...]:
    """Every information criterion that some rule of the study looks at."""
    used = [name for rule in rules_of(settings).values() for name in (rule.lowest, *rule.majority)]
    return tuple(dict.fromkeys(filter(None, used))) or ("bic",)


def describe(rule: SelectionRule, alpha: float) -> str:
    """The rule in words."""
    if rule.lowest:
        text = f"lowest {_SHOWN[rule.lowest]}"
    elif rule.majority:
        text = "majority of " + ", ".join(_SHOWN[name] for name in rule.majority)
    elif rule.lrt:
        text = f"likelihood-ratio tests at {alpha:g} along " + ", ".join(rule.lrt)
    else:
        text = f"CFI drops of at most {rule.cfi_drop:g} along " + ", ".join(rule.cfi)
    return f"{text} among fits with {' and '.join(rule.where)}" if rule.where else text


def select(panel: Panel, rule: SelectionRule, alpha: float) -> np.ndarray:
    """The column that the rule selects in each sample, or NOBODY."""
    eligible = panel.proper & meets(panel, rule.conditions)
    if rule.chain:
        return _along_chain(panel, rule, eligible, alpha)
    votes = np.column_stack(
        [
            lowest(panel, np.where(eligible, panel.criterion(name), np.nan))
            for name in rule.majority or [str(rule.lowest)]
        ]
    )
    support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
    favourite = votes[np.arange(len(panel)), support.argmax(axis=1)]
    return np.where(2 * support.max(axis=1) > votes.shape[1], favourite, NOBODY)


def meets(panel: Panel, conditions: Sequence[Condition]) -> np.ndarray:
    """Which fits meet every condition. An unknown statistic meets none."""
    met = np.ones_like(panel.proper)
    # One class holds every case and misclassifies none, but Mplus prints no entropy for it.
    one_class = np.isnan(panel["entropy"]) & ~(panel["smallest_class"] < 1 - _ROUNDING)
    for statistic, comparison, bound in conditions:
        values = panel[statistic]
        if statistic in ("entropy", "smallest_class"):
            values = np.where(one_class, 1.0, values)
        met &= _COMPARISONS[comparison](values, bound)
    return met


def _along_chain(
    panel: Panel, rule: SelectionRule, eligible: np.ndarray, alpha: float
) -> np.ndarray:
    """Step from model to model until a comparison favours staying. Ineligible fits are skipped.

    A test without a p-value favours neither model, so a sample that needs it selects nobody.
    """
    rows, size = np.arange(len(panel)), panel["n_parameters"]
    if rule.cfi:
        eligible = eligible & ~np.isnan(panel["cfi"])
    current = np.full(len(panel), NOBODY)
    stopped = np.zeros(len(panel), dtype=bool)
    for step in map(panel.index, rule.chain):
        larger = size[:, step] > size[rows, current]
        restricted, full = np.where(larger, current, step), np.where(larger, step, current)
        if rule.lrt:
            p = likelihood_ratio(panel, restricted, full).p
            rejected, untested = p < alpha, np.isnan(p)
        else:
            drop = panel["cfi"][rows, full] - panel["cfi"][rows, restricted]
            rejected, untested = drop > rule.cfi_drop + _ROUNDING, np.isnan(drop)
        due, first = eligible[:, step] & ~stopped, current == NOBODY
        undecided = due & ~first & untested
        moves = due & ~undecided & (first | (rejected == larger))
        stopped |= due & ~moves
        current = np.select([moves, undecided], [step, NOBODY], current)
    return current


def is_undecided(panel: Panel, rule: SelectionRule, alpha: float) -> np.ndarray:
    """The samples in which a chain has eligible fits, but meets a test without a p-value."""
    eligible = panel.proper & meets(panel, rule.conditions)
    in_chain = eligible[:, [panel.index(model) for model in rule.lrt]]
    return in_chain.any(axis=1) & (select(panel, rule, alpha) == NOBODY)
