"""Which models the observed differences in fit contradict, by a parametric bootstrap.

The difference IC(model) - IC(rival) in the data is set among its values in samples simulated from
the model. Without a likelihood the chi-square stands for the criterion, and for -2 loglikelihood.
`simulated.py` gives the p-values. Arrays of differences are samples by rivals.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import compress, product

import numpy as np
import pandas as pd

from mplus_boot.results import CONVERGENCE_NOISE
from mplus_boot.summaries.likelihood_ratio import likelihood_ratio
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.simulated import Tail, joint_p_value, p_value, retaining_range
from mplus_boot.summaries.tables import BootstrapTest, Difference, ModelVerdict

SATURATED = "(saturated)"
CHI_SQUARE = "chi2"  # in place of a criterion's name
_IMPROPER = "its fit to the data is not proper"
_NEGATIVE = "the scaled difference in the data is negative"
_FEW = "too few usable simulated fits"
_NEARLY_ALL = 0.99  # a local maximum now and then does not disprove nesting


@dataclass(frozen=True, eq=False)
class Evidence:
    """The fits to the data, and to the samples simulated from each contender."""

    original: Panel
    simulated: Mapping[str, Panel]  # by contender; without samples if its own fit is improper
    nested: Collection[tuple[str, str]]  # restricted, full
    saturated_df: Mapping[str, int]  # of the contenders that a saturated model can contradict
    alpha: float
    min_usable: float
    classes: Mapping[str, int] = field(default_factory=dict)  # by model; 1 if it is absent
    factors: Mapping[str, int] = field(default_factory=dict)  # exploratory ones; 0 if it is absent
    random_effects: Mapping[str, int] = field(default_factory=dict)  # free between-level variances

    def is_proper(self, model: str) -> bool:
        return bool(self.original.proper[0, self.original.index(model)])

    def rivals(self, model: str) -> list[str]:
        if not self.is_proper(model):
            return []
        return [rival for rival in self.simulated if rival != model and self.is_proper(rival)]

    def needed(self, model: str, rival: str = SATURATED) -> int:
        """The fewest usable samples of a model for a test against this rival.

        An exploratory factor too many is improper in most samples. The test is then one given that
        both fits are proper, as they are in the data, and needs no share of the samples.
        """
        is_overfactored = 0 < self.factors.get(model, 0) < self.factors.get(rival, 0)
        share = 0 if is_overfactored else self.min_usable
        return samples_needed(len(self.simulated[model]), self.alpha, share)

    def retains(self, p: float) -> bool | None:
        return None if np.isnan(p) else p > self.alpha

    def tail(self, model: str, rival: str) -> Tail:
        """For a nested pair, only a large likelihood ratio counts as extreme."""
        if (model, rival) in self.nested:
            return Tail.UPPER
        return Tail.LOWER if (rival, model) in self.nested else Tail.BOTH

    def is_robust(self, model: str) -> bool:
        """Whether the model's fit to the data has an MLR scaling factor."""
        return not np.isnan(self.original["scaling_factor"][0, self.original.index(model)])

    def is_scaled(self, restricted: str, full: str) -> bool:
        """Whether a nested pair's ratio is scaled: under MLR, unless it tests a boundary.

        A class or a variance too many is often at its bound, where the correction does not hold.
        """
        same = self.classes.get(restricted, 1) == self.classes.get(full, 1)
        same &= self.random_effects.get(restricted, 0) == self.random_effects.get(full, 0)
        return same and self.is_robust(restricted) and self.is_robust(full)

    def is_scaled_rival(self, model: str, rival: str) -> bool:
        """Scaling applies only in the restricted model's samples; elsewhere it can be near 0."""
        return (model, rival) in self.nested and self.is_scaled(model, rival)

    def ratios(self, panel: Panel, restricted: str, full: str) -> np.ndarray:
        """A nested pair's likelihood ratio in each sample, scaled where that applies."""
        gain = gains(panel, restricted, full)
        return gain / scales(panel, restricted, full) if self.is_scaled(restricted, full) else gain

    def has_negative_scale(self, model: str, rival: str) -> bool:
        scaled = self.is_scaled_rival(model, rival)
        return scaled and bool(np.isnan(scales(self.original, model, rival)[0]))

    def differences(self, criterion: str, model: str) -> tuple[np.ndarray, np.ndarray]:
        """The model's criterion less each rival's: observed, and in each of its own samples.

        Where a pair's ratio is scaled, each simulated ratio is divided by its own correction and
        multiplied by the data's. That compares the scaled ratios, and leaves the observed
        difference as the comparison table shows it.
        """

        def within(panel: Panel) -> np.ndarray:
            values = panel[CHI_SQUARE] if criterion == CHI_SQUARE else panel.criterion(criterion)
            values = panel.if_proper(values)
            rivals = [panel.index(rival) for rival in self.rivals(model)]
            return values[:, [panel.index(model)]] - values[:, rivals]

        own = self.simulated[model]
        simulated = within(own)
        for column, rival in enumerate(self.rivals(model)):
            if self.is_scaled_rival(model, rival):
                rescaled = self.ratios(own, model, rival) * scales(self.original, model, rival)
                simulated[:, column] += rescaled - gains(own, model, rival)
        return within(self.original)[0], simulated


def verdicts(evidence: Evidence, *criteria: str) -> pd.DataFrame:
    """Whether each contender is retained, at alpha over all its differences."""
    saturated = {model: _saturated_test(evidence, model).p for model in evidence.saturated_df}
    rows = []
    for criterion, (model, panel) in product(criteria, evidence.simulated.items()):
        fitted = [panel.index(name) for name in (model, *evidence.rivals(model))]
        p, rivals, reason = _joint_test(evidence, criterion, model)
        verdict = evidence.retains(p), p, saturated.get(model, np.nan)
        counts = len(panel), int((~panel.proper[:, fitted]).sum()), rivals
        rows.append(ModelVerdict(criterion, model, *verdict, *counts, reason))
    return ModelVerdict.frame(rows).astype({"retained": object})


def _joint_test(evidence: Evidence, criterion: str, model: str) -> tuple[float, int, str]:
    rivals = evidence.rivals(model)
    if not rivals:
        return np.nan, 0, "it has no proper rival" if evidence.is_proper(model) else _IMPROPER
    observed, simulated = evidence.differences(criterion, model)
    counts = (~np.isnan(simulated)).sum(axis=0)
    needed = np.array([evidence.needed(model, rival) for rival in rivals])
    usable = counts >= needed
    tails = [evidence.tail(model, rival) for rival in rivals]
    # A model's own restrictions cannot contradict it, and would only dilute the other tests.
    telling = np.array([tail is not Tail.LOWER for tail in tails])
    if not telling.any():
        return np.nan, 0, "a model whose rivals are all nested in it cannot be contradicted"
    negative = np.array([evidence.has_negative_scale(model, rival) for rival in rivals])
    lacking = {_NEGATIVE: telling & negative, _FEW: telling & ~negative & ~usable}
    reason = "; ".join(
        f"not compared with {', '.join(compress(rivals, which))}: {why}"
        for why, which in lacking.items()
        if which.any()
    )
    used = np.flatnonzero(usable & telling)
    if not len(used):
        closest = np.where(telling, counts - needed, -np.inf).argmax()
        too_few = _too_few(counts[closest], needed[closest])
        return np.nan, 0, reason if lacking[_NEGATIVE].any() else too_few
    p = joint_p_value(observed[used], simulated[:, used], [tails[index] for index in used])
    return p, len(used), reason


def _too_few(count: int, needed: int) -> str:
    return f"only {count} simulated samples have usable fits, and {needed} are needed"


def pairwise(evidence: Evidence, *criteria: str) -> pd.DataFrame:
    """Each difference on its own, under each of its two models."""
    rows = []
    for criterion, model in product(criteria, evidence.simulated):
        observed, simulated = evidence.differences(criterion, model)
        for rival, value, column in zip(evidence.rivals(model), observed, simulated.T, strict=True):
            usable, tail = known(column), evidence.tail(model, rival)
            low = high = p = np.nan
            if len(usable) >= evidence.needed(model, rival):
                low, high = retaining_range(usable, tail, evidence.alpha)
                p = p_value(value, usable, tail)
            test = value, low, high, tail.value, p, evidence.retains(p)
            counts = len(usable), len(column) - len(usable)
            scaled = evidence.is_scaled_rival(model, rival)
            rows.append(Difference(criterion, model, rival, *test, *counts, scaled))
    return Difference.frame(rows).astype({"within": object})


def distributions(evidence: Evidence, *criteria: str) -> pd.DataFrame:
    """Every simulated difference."""
    parts = []
    for criterion, (model, panel) in product(criteria, evidence.simulated.items()):
        simulated = evidence.differences(criterion, model)[1]
        rival, sample = np.nonzero(~np.isnan(simulated.T))
        if len(sample):
            part = {
                "criterion": criterion,
                "model": model,
                "rival": np.array(evidence.rivals(model), dtype=object)[rival],
                "sample": panel.samples[sample],
                "difference": simulated[sample, rival],
            }
            parts.append(pd.DataFrame(part))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def bootstrap_tests(evidence: Evidence, pairs: Mapping[tuple[str, str], str]) -> pd.DataFrame:
    """Likelihood ratios referred to their simulated distributions. `pairs` holds their kinds."""
    rows = [_pair_test(evidence, kind, *pair) for pair, kind in pairs.items()]
    rows += [_saturated_test(evidence, model) for model in evidence.saturated_df]
    return BootstrapTest.frame(rows).astype({"df": "Int64"})


def _pair_test(evidence: Evidence, kind: str, restricted: str, full: str) -> BootstrapTest:
    original, size = evidence.original, _sizes(evidence.original)
    [observed] = evidence.ratios(original, restricted, full)
    simulated = evidence.ratios(evidence.simulated[restricted], restricted, full)
    are_proper = evidence.is_proper(restricted) and evidence.is_proper(full)
    if not are_proper:  # the pair was fitted to no sample, so none is left out
        simulated = simulated[:0]
    needed = evidence.needed(restricted, full)
    p, used, left_out, reason = _upper_tail_test(observed, simulated, needed)
    if np.isnan(observed) and are_proper:
        reason = _NEGATIVE
    df = size[original.index(full)] - size[original.index(restricted)]
    scaled = evidence.is_scaled(restricted, full)
    return BootstrapTest(kind, restricted, full, observed, df, p, used, left_out, reason, scaled)


def _sizes(original: Panel) -> np.ndarray:
    """As `Panel.complexity`, but on one scale even where a fit failed."""
    by_df = np.isnan(original["loglik"]).all()
    return -original["df"][0] if by_df else original["n_parameters"][0]


def _saturated_test(evidence: Evidence, model: str) -> BootstrapTest:
    chi2 = misfits(evidence.original, model, scaled=True)[0]
    scaled = evidence.is_robust(model) and not np.isnan(chi2)
    [observed] = misfits(evidence.original, model, scaled)
    simulated = misfits(evidence.simulated[model], model, scaled)
    test = _upper_tail_test(observed, simulated, evidence.needed(model))
    df = evidence.saturated_df[model]
    return BootstrapTest("saturated", model, SATURATED, observed, df, *test, scaled)


def _upper_tail_test(
    observed: float, simulated: np.ndarray, needed: int
) -> tuple[float, int, int, str]:
    """The p-value, the numbers of samples used and left out, and why there is no p-value."""
    usable = known(simulated)
    counts = len(usable), len(simulated) - len(usable)
    if np.isnan(observed):
        return np.nan, *counts, "a fit to the data is not proper"
    if len(usable) < needed:
        return np.nan, *counts, _too_few(len(usable), needed)
    return p_value(observed, usable, Tail.UPPER), *counts, ""


def samples_needed(finished: int, alpha: float, share: float) -> int:
    """The fewest usable samples for a verdict: with fewer than 2/alpha - 1 none could reject."""
    return math.ceil(max(2 / alpha - 1, share * finished) - 1e-9)


def gains(panel: Panel, restricted: str, full: str) -> np.ndarray:
    """Each sample's fall in -2 loglikelihood, or in chi-square; NaN unless both fits are proper."""
    loglik = panel["loglik"]
    misfit = panel.if_proper(np.where(np.isnan(loglik), panel["chi2"], -2 * loglik))
    return misfit[:, panel.index(restricted)] - misfit[:, panel.index(full)]


def scales(panel: Panel, restricted: str, full: str) -> np.ndarray:
    """The MLR scaling correction of each sample's difference test; NaN unless it is positive."""
    tests = likelihood_ratio(panel, panel.index(restricted), panel.index(full))
    return np.where(tests.scaled & (tests.scale > 0), tests.scale, np.nan)


def misfits(panel: Panel, model: str, scaled: bool) -> np.ndarray:
    """Each sample's chi-square against the saturated model; NaN unless the fit is proper."""
    ratio = 2 * (panel["loglik_h1"] - panel["loglik"])
    misfit = np.where(scaled | np.isnan(panel["loglik"]), panel["chi2"], ratio)
    return panel.if_proper(misfit)[:, panel.index(model)]


def known(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def seemingly_nested(
    original: Panel, simulated: Mapping[str, Panel], needed: int
) -> list[tuple[str, str]]:
    """Pairs whose larger model fits at least as well in the data simulated from the smaller."""
    size = dict(zip(original.models, _sizes(original), strict=True))
    pairs = []
    for restricted, panel in simulated.items():
        for full in (model for model in panel.models if size[model] > size[restricted]):
            gain = known(gains(panel, restricted, full))
            if len(gain) >= needed and (gain > -CONVERGENCE_NOISE).mean() >= _NEARLY_ALL:
                pairs.append((restricted, full))
    return pairs
