"""`parametric`: whether the observed differences in fit contradict each model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from mplus_boot.analyses.candidates import (
    SAMPLES,
    class_pairs,
    classes_of,
    factor_pairs,
    has_likelihood,
    n_factors,
    n_patterns,
    names,
    panel_of,
    patterns_of,
    sample_count,
)
from mplus_boot.analyses.checks import check_comparisons, mistake, require_models
from mplus_boot.analyses.findings import Summary
from mplus_boot.analyses.levels import n_between_variances
from mplus_boot.analyses.simulating import simulation
from mplus_boot.results import FitResult
from mplus_boot.run.series import Fits, Series
from mplus_boot.samples.simulate import require_simulable
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.summaries import tables, verdicts
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.rules import information_criteria
from mplus_boot.summaries.verdicts import CHI_SQUARE, samples_needed, seemingly_nested

_PAIRS_NAMED = 6


def check(study: Study) -> list[str]:
    check_comparisons(study, chi_square=False)
    require_models(study, study.settings.parametric.contenders, "`contenders`")
    if study.settings.parametric.tests_only and not _tested_pairs(study):
        raise mistake(
            study,
            "there is nothing to test: no two contenders differ in just one class or exploratory "
            "factor. Name each pair with --nested RESTRICTED:FULL.",
        )
    for model, refitted in _refitted(study).items():
        require_simulable(study.model(model), [study.model(name) for name in refitted])
    count, alpha = sample_count(study, SAMPLES), study.settings.alpha
    if not 0 < count < (needed := samples_needed(0, alpha, 0)):
        return []
    return [
        f"Too few samples ({count:,}) for any p-value or verdict: alpha = {alpha:g} needs at "
        f"least {needed:,} samples with proper fits. Give more with --samples; the fits made "
        "now will be reused."
    ]


def series(study: Study, originals: Mapping[str, FitResult]) -> list[Series]:
    count, series = sample_count(study, SAMPLES), []
    for model, refitted in _refitted(study).items():
        fit = originals[model]
        if fit.proper:
            source = simulation(study, study.model(model), fit.estimates)
            proper = tuple(name for name in refitted if originals[name].proper)
            series.append(Series(_series_name(model), source, count, proper, all_matter=True))
    return series


def require_simulated(ran: Study, asked: Study) -> None:
    """Refuse a pair whose fits the run did not make."""
    made = _refitted(ran)
    for restricted, refitted in _refitted(asked).items():
        if lacking := sorted({*refitted} - {restricted, *made.get(restricted, ())}):
            raise mistake(
                asked,
                f"this run did not fit {lacking[0]} to samples simulated from {restricted}. Run "
                "the analysis again with this pair: the fits made so far are reused.",
            )


def summarise(study: Study, fits: Fits) -> Summary:
    settings, pairs, generating = study.settings, _tested_pairs(study), _refitted(study)
    own = {model: fits.originals[model] for model in generating}
    evidence = verdicts.Evidence(
        original=original_panel(fits.originals),
        simulated={m: panel_of(fits, _series_name(m), generating[m]) for m in generating},
        nested=_known_nested(study),
        saturated_df={
            model: fit.df
            for model, fit in own.items()
            if fit.df and (fit.loglik_h1 is not None or not has_likelihood(study))
        },
        alpha=settings.alpha,
        min_usable=settings.parametric.min_usable,
        classes=patterns_of(study),
        factors={model.name: n_factors(model) for model in study.models},
        random_effects={model: n_between_variances(fit) for model, fit in fits.originals.items()},
    )
    made: tables.Tables = {tables.BootstrapTest: verdicts.bootstrap_tests(evidence, pairs)}
    if settings.parametric.tests_only:
        return Summary(made)

    needed = samples_needed(0, settings.alpha, 0)
    found = seemingly_nested(evidence.original, evidence.simulated, needed)
    found = [pair for pair in found if pair not in evidence.nested]
    evidence = replace(evidence, nested={*evidence.nested, *found})
    criteria = judged_by(study)
    made[tables.ModelVerdict] = verdicts.verdicts(evidence, *criteria)
    made[tables.Difference] = verdicts.pairwise(evidence, *criteria)
    made[tables.SimulatedDifference] = verdicts.distributions(evidence, *criteria)
    return Summary(made, tuple(_notes(study, found)))


def judged_by(study: Study) -> tuple[str, ...]:
    """The figures whose differences between the models decide the verdicts."""
    return information_criteria(study.settings) if has_likelihood(study) else (CHI_SQUARE,)


def _known_nested(study: Study) -> set[tuple[str, str]]:
    """The pairs that the study names, numbers of factors, and the pairs that follow from these."""
    pairs = {(pair.restricted, pair.full) for pair in study.settings.nested}
    pairs.update(factor_pairs(study, names(study)))
    while more := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs |= more
    return pairs


def _series_name(model: str) -> str:
    return f"from {model}"


def contenders_of(study: Study) -> tuple[str, ...]:
    named = study.settings.parametric.contenders
    return tuple(name for name in names(study) if name in named or not named)


def _refitted(study: Study) -> dict[str, tuple[str, ...]]:
    """For each model that is simulated from, the models that are fitted to its samples."""
    contenders = contenders_of(study)
    if not study.settings.parametric.tests_only:
        return dict.fromkeys(contenders, contenders)
    pairs = _tested_pairs(study)
    return {
        restricted: tuple(m for m in contenders if m == restricted or (restricted, m) in pairs)
        for restricted, _ in pairs
    }


def _tested_pairs(study: Study) -> dict[tuple[str, str], str]:
    """The contenders' pairs of restricted and full model, each with its kind."""
    contenders = contenders_of(study)
    found = *class_pairs(study, contenders), *factor_pairs(study, contenders)
    stated = [(pair.restricted, pair.full) for pair in study.settings.nested]
    return {
        (restricted, full): _kind(study.model(restricted), study.model(full))
        for restricted, full in (*found, *stated)
        if restricted in contenders and full in contenders
    }


def _kind(restricted: Model, full: Model) -> str:
    if n_patterns(restricted) != n_patterns(full):
        return "classes"
    return "factors" if 0 < n_factors(restricted) < n_factors(full) else "nested"


def _notes(study: Study, found: list[tuple[str, str]]) -> Iterator[str]:
    if found:
        listed = "; ".join(f"{restricted} in {full}" for restricted, full in found[:_PAIRS_NAMED])
        more = f"; and {len(found) - _PAIRS_NAMED} more" if len(found) > _PAIRS_NAMED else ""
        figure = "likelihood ratio" if has_likelihood(study) else "rise in chi-square"
        yield (
            f"These pairs behave as nested in the simulated data, so only a large {figure} "
            f"counts against them: {listed}{more}."
        )
    classes = classes_of(study)
    mixed = len({classes[name] for name in contenders_of(study)}) > 1
    if mixed and "classes" not in _tested_pairs(study).values():
        yield (
            "It is not clear which models differ only in one class. For a bootstrap "
            "likelihood-ratio test, name the pair with --nested FEWER:MORE."
        )
