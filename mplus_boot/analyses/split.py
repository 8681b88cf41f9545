"""`split`: select a model in one random half of the data, and test it in the other."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mplus_boot.analyses.aligned import aligned_records
from mplus_boot.analyses.candidates import classes_of, names
from mplus_boot.analyses.checks import check_comparisons, require_applicable, require_criterion
from mplus_boot.analyses.findings import Summary
from mplus_boot.analyses.levels import CLUSTERS_FOR_INTERVALS, ClusterCount, fewest_clusters
from mplus_boot.analyses.quantities import quantities
from mplus_boot.criteria import CRITERIA
from mplus_boot.data.sample import Sample
from mplus_boot.results import Estimates, FitResult
from mplus_boot.run.series import Fits, Series
from mplus_boot.samples.design import design_of
from mplus_boot.samples.resample import Half, require_halves
from mplus_boot.study.settings import SelectionRule
from mplus_boot.study.study import Study
from mplus_boot.summaries import tables
from mplus_boot.summaries.fitting import comparison, original_panel
from mplus_boot.summaries.held_out import USUAL_POWER, power_left, wald_tests
from mplus_boot.summaries.likelihood_ratio import single_tests
from mplus_boot.summaries.rules import NONE, rules_of, selected_name

HALVES = ("selection half", "test half")
_FIT_OF_THE_CHOSEN = ["status", "reason", "chi2", "df", "p", "cfi", "rmsea"]


def check(study: Study) -> list[str]:
    check_comparisons(study)
    require_applicable(study, *_rule(study))
    require_halves(study)
    return []


def series(study: Study, originals: Mapping[str, FitResult]) -> list[Series]:
    design, seed = design_of(study), study.settings.seed
    count = 0 if study.settings.samples == 0 else 1
    # Which fit of the test half is needed is not known yet, so each is searched for as hard.
    return [
        Series(name, Half(design, seed, side), count, names(study), all_matter=True)
        for side, name in enumerate(HALVES)
    ]


def summarise(study: Study, fits: Fits) -> Summary:
    if not all(len(fits.tables.get(half, ())) for half in HALVES):
        return Summary({})
    selecting, testing = ({model: fit for _, model, fit in fits.records(h)} for h in HALVES)
    criterion, rule = _rule(study)
    alpha, classes = study.settings.alpha, classes_of(study)
    model = selected_name(original_panel(selecting), rule, alpha)
    cost = _cost(study, selecting, testing)
    outcome = pd.DataFrame([{"criterion": criterion, "model": model, **cost}])
    fit_in_test_half = comparison(testing, classes)[["model", *_FIT_OF_THE_CHOSEN]]
    made: tables.Tables = {
        tables.SplitOutcome: outcome.merge(fit_in_test_half, how="left", on="model"),
        tables.SelectionHalfFit: comparison(selecting, classes),
    }
    if model == NONE or not testing[model].proper:
        return Summary(made)

    # Classes may come out in another order in the whole data.
    whole = fits.originals[model]
    beside = whole.estimates if whole.proper and classes[model] == 1 else Estimates()
    estimates = testing[model].estimates
    if beside:  # whose factors may have another order, and other signs
        aligned = aligned_records(study, fits, HALVES[1])
        estimates = next(fit.estimates for _, name, fit in aligned if name == model)
    pairs = [pair for pair in study.settings.nested if model in (pair.restricted, pair.full)]
    meanings = quantities(study.model(model), estimates)
    made[tables.HeldOutEstimate] = wald_tests(estimates, beside, alpha, meanings)
    if (fewest := clusters_tested(study)) and fewest.number < CLUSTERS_FOR_INTERVALS:
        made[tables.HeldOutEstimate][["z", "p", "low", "high"]] = math.nan
        pairs = []
    made[tables.PairTest] = single_tests(original_panel(testing), pairs)
    return Summary(made)


def clusters_tested(study: Study) -> ClusterCount | None:
    """Those of the test half, or of its smallest group."""
    return fewest_clusters(study, _test_half(study))


def lone_units(study: Study) -> int:
    """The strata of which the test half has a single case or cluster, though the data have more."""
    if not any(model.spec.variables.stratification for model in study.models):
        return 0
    design = design_of(study)
    units = np.unique(design.units[np.searchsorted(design.rows, _test_half(study).rows)])
    whole = np.bincount(design.strata)
    return int(np.sum((np.bincount(design.strata[units], minlength=len(whole)) == 1) & (whole > 1)))


def _test_half(study: Study) -> Sample:
    return Half(design_of(study), study.settings.seed, 1).sample(1)


def _rule(study: Study) -> tuple[str, SelectionRule]:
    rules = rules_of(study.settings)
    name = study.settings.split.criterion or next(iter(rules))
    if name.lower() in CRITERIA and name not in rules:
        return name.lower(), SelectionRule(lowest=name)
    require_criterion(study, name)
    return name, rules[name]


def _cost(
    study: Study, selecting: Mapping[str, FitResult], testing: Mapping[str, FitResult]
) -> dict[str, float]:
    """By the test half's share of the cases or of any clusters, whichever is less."""
    first, second = (max(fit.n or 0 for fit in half.values()) for half in (selecting, testing))
    share = second / (first + second) if first and second else math.nan
    if (design := design_of(study)).clustered:
        share = min(share, design.size_of(_test_half(study).rows) / len(design.strata))
    se_ratio = share**-0.5
    return {
        "n_selection": first,
        "n_test": second,
        "se_ratio": se_ratio,
        "power_whole": USUAL_POWER,
        "power_half": power_left(se_ratio, study.settings.alpha),
    }
