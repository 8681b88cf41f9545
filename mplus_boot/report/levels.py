"""What a report says about the clusters of two-level models, and about fits at the bound."""

import math
from collections.abc import Mapping

import pandas as pd

from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.levels import (
    cluster_sizes,
    group_and_level,
    is_two_level,
    n_between_variances,
)
from mplus_boot.data.cases import known_cases
from mplus_boot.report.level_parameters import predictors_of, shown_slopes, slope_in_words
from mplus_boot.report.wording import (
    counted,
    decimal,
    listed,
    model_name,
    model_names,
    percent,
    places_for,
    proportion,
    sentences,
    share_of,
)
from mplus_boot.results import FitResult, Op, Status
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.summaries.rules import selects_by_fit_indices
from mplus_boot.summaries.tables import PairRow, SampleFit

_MOST_CORRELATIONS = 6  # more are given as a range
_INFLATED = 1.5  # MLR's chi-square over the likelihood ratio
_OFTEN = 0.05
_CENTRED = 0.01  # of a variance, that lies between clusters
_AT_BOUND = " (unreliable, as the fit lay at the bound: a variance of 0 or a correlation of 1)"


def _two_level_fits(study: Study, originals: Mapping[str, FitResult]) -> dict[str, FitResult]:
    return {name: fit for name, fit in originals.items() if is_two_level(study.model(name))}


def clusters_in_words(study: Study, originals: Mapping[str, FitResult]) -> str:
    return clusters_of({study.model(name): fit for name, fit in originals.items()})


def clusters_of(fits: Mapping[Model, FitResult]) -> str:
    """Their number and sizes, and the intraclass correlations."""
    if not (fits := {m: fit for m, fit in fits.items() if is_two_level(m) and fit.n_clusters}):
        return ""
    model, fit = next(iter(fits.items()))
    assert fit.n_clusters
    mean = decimal((fit.n or 0) / fit.n_clusters, 1)
    if (sizes := cluster_sizes(model, fit)) is None:
        size = f"with a mean size of {mean}"
    elif sizes.min() == sizes.max():
        size = f"of {sizes[0]:,} each"
    else:
        size = f"of {sizes.min():,} to {sizes.max():,} (M = {mean})"
    clusters = f"The cases were in {counted(fit.n_clusters, 'cluster')} {size}."
    return sentences(clusters, _intraclass(fits))


def _intraclass(fits: Mapping[Model, FitResult]) -> str:
    """They vary with the covariates, so they are those of the model with the fewest."""
    texts = {
        model: {y: proportion(value, 2) for y, value in _by_outcome(model, fit).items()}
        for model, fit in fits.items()
        if fit.intraclass
    }
    if not texts:
        return ""
    model = min(texts, key=lambda each: len(each.spec.roles.covariates))
    own, values = texts[model], [value for _, value in fits[model].intraclass]
    differs = any(each != own for each in texts.values())
    source = f", estimated with the variables of {model_name(model.name)}" * differs
    if within := _uncentred_within(model):
        source += f", apart from the clusters' differences in {listed(within)}"
    if len(own) > _MOST_CORRELATIONS:
        low, high = proportion(min(values), 2), proportion(max(values), 2)
        return f"The intraclass correlations ranged from {low} to {high}{source}."
    figures = listed([f"{value} for {y}" for y, value in own.items()], most=None)
    return f"The intraclass correlation was {figures}{source}."


def _uncentred_within(model: Model) -> list[str]:
    """The within-level covariates whose cluster means differ, as far as we have the data."""
    names = [name for name in model.spec.roles.covariates if name in model.spec.variables.within]
    if (
        names
        and model.has_data
        and (cases := known_cases(model.spec, model.data)).cluster is not None
    ):
        columns = {name: cases.columns[name] for name in names if name in cases.columns}
        frame = pd.DataFrame(columns, range(len(cases)))
        shares = frame.groupby(cases.cluster).transform("mean").var() / frame.var()
        names = [name for name in names if not shares.get(name, 1) < _CENTRED]
    return [model.data.shown.get(name, name) for name in names]


def _by_outcome(model: Model, fit: FitResult) -> dict[str, float]:
    """By a name such as `y1` or `y1 in girls`."""
    parts = ((name.rpartition(": "), value) for name, value in fit.intraclass)
    return {
        model.data.shown.get(y, y) + (f" in {group}" if group else ""): value
        for (group, _, y), value in parts
    }


def levels_in_words(findings: Findings) -> str:
    """For the methods paragraph."""
    if not (fits := _two_level_fits(findings.study, findings.originals)):
        return ""
    others = [name for name in findings.originals if name not in fits]
    which = "The models" if len(findings.originals) > 1 else "The model"
    has_criteria = any(fit.loglik is not None for fit in fits.values())
    return sentences(
        f"{which}{f' other than {model_names(others)}' if others else ''} had two levels.",
        clusters_in_words(findings.study, findings.originals),
        "N in the information criteria was the number of cases." * has_criteria,
    )


def _resampled(findings: Findings) -> pd.DataFrame:
    """The proper fits of two-level models to the resamples of a run."""
    fits, models = (
        findings.tables[SampleFit.stem],
        _two_level_fits(findings.study, findings.originals),
    )
    wanted = fits["model"].isin(models) & (fits["status"] == Status.PROPER.value)
    return fits[wanted & (fits["sample"] > 0) & (findings.analysis == "run")]


def counts_at_bound(findings: Findings) -> dict[str, int]:
    """For each model that has any, the resamples in which its proper fit is at the bound."""
    fits = _resampled(findings)
    counts = fits.loc[fits["at_bound"].fillna(0) > 0, "model"].value_counts()
    return {name: int(counts[name]) for name in findings.originals if name in counts}


def bound_in_words(findings: Findings) -> str:
    """For the methods paragraph: that fits at the bound count, and how common they were."""
    if not _two_level_fits(findings.study, findings.originals):
        return ""
    text = "A fit at the bound, with a between-level variance of 0 or correlation of 1, was proper"
    original = [name for name, fit in findings.originals.items() if fit.proper and fit.at_bound]
    shares = {m: count / findings.finished for m, count in counts_at_bound(findings).items()}
    most = sorted(shares, key=lambda name: -shares[name])
    rates = listed([f"{percent(shares[name])} for {model_name(name)}" for name in most[:4]])
    rates += " and no more often for any other" * bool(most[4:])
    places = [f"in the original data for {model_names(original)}"] if original else []
    places += [f"in the resamples at a rate of {rates}"] if shares else []
    if places:
        return f"{text} too. That occurred {', and '.join(places)}."
    return f"{text} too{', but none occurred' * (findings.analysis in ('run', 'read'))}."


def is_two_level_pair(findings: Findings, row: PairRow) -> bool:
    return is_two_level(findings.study.model(row.full))


def tests_a_variance(findings: Findings, row: PairRow) -> bool:
    """Whether the full model has more free between-level variances."""
    full, restricted = (
        n_between_variances(findings.originals[m]) for m in (row.full, row.restricted)
    )
    return is_two_level_pair(findings, row) and full > restricted


def slope_variances(findings: Findings, winner: str) -> str:
    """For the results paragraph. A Wald test of a variance is not valid, so there is none."""
    slopes, fit = shown_slopes(findings.study.model(winner)), findings.originals[winner]
    texts = []
    for (block, name, op, _), value, error in fit.estimates:
        if op is Op.VARIANCE and name in slopes and error != 0:
            kind = "residual variance" if predictors_of(name, block, fit.estimates) else "variance"
            group = group_and_level(block)[0]
            is_tiny = 0 < value < 0.001 and error > 0
            figure = decimal(value, places_for(error, 3) if is_tiny else 3)
            slope = slope_in_words(slopes[name]) + (f" in {group}" if group else "")
            doubt = _AT_BOUND if fit.at_bound and math.isnan(error) else ""
            texts.append(f"the {slope} had a {kind} of {figure}{doubt}")
    units = "clusters" if findings.study.model(winner).spec.analysis.multilevel else "cases"
    return f"Between {units}, {listed(texts, most=None)}." if texts else ""


def _is_inflated(fits: pd.DataFrame) -> pd.Series:
    ratio = 2 * (fits["loglik_h1"] - fits["loglik"])
    return (fits["df"].fillna(0) > 0) & (fits["chi2"] > _INFLATED * ratio + 0.01)


def _inflated_originals(findings: Findings) -> pd.DataFrame:
    fits, models = (
        findings.tables[SampleFit.stem],
        _two_level_fits(findings.study, findings.originals),
    )
    first = fits[(fits["sample"] == 0) & fits["model"].isin(models)]
    return first[_is_inflated(first)]


def doubt_about_fit(findings: Findings, model: str) -> str:
    """For the results paragraph, after the model's chi-square and fit indices."""
    if model not in set(_inflated_originals(findings)["model"]):
        return ""
    fit = findings.originals[model]
    assert fit.loglik is not None and fit.loglik_h1 is not None
    return (
        "These figures are unreliable, as MLR's correction raised the chi-square from a "
        f"likelihood ratio of {decimal(2 * (fit.loglik_h1 - fit.loglik))}."
    )


def inflated_chi_squares(findings: Findings) -> str:
    """The caution that MLR's correction, and not misfit, makes some chi-squares large."""
    original = _inflated_originals(findings)["model"].tolist()
    places = [f"for {model_names(original)} in the original data"] if original else []
    affected = "the fit indices"
    if selects_by_fit_indices(findings.study.settings):
        again = _resampled(findings)
        count = again.loc[_is_inflated(again), "sample"].nunique()
        if count > _OFTEN * findings.finished:
            places.append(f"for some model in {share_of(count, findings.finished)}")
        affected += ", and selection by them,"
    text = (
        f"MLR's chi-square is over {_INFLATED} times the likelihood ratio {listed(places)}, as "
        "happens with few clusters or little variance between them. Do not rely on "
        f"{affected} without comparing ESTIMATOR = ML."
    )
    return text if places else ""
