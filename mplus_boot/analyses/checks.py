"""Mistakes in criteria, rules and nested pairs, caught before the long run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from mplus_boot.analyses.candidates import (
    has_mixtures,
    n_classes,
    n_patterns,
    names,
    without_thresholds,
)
from mplus_boot.analyses.named import named_parameters
from mplus_boot.criteria import CRITERIA, INFORMATION_CRITERIA, RMSEA
from mplus_boot.errors import InputError, Where, suggestion
from mplus_boot.results import CONVERGENCE_NOISE, FIT_INDICES, FitResult
from mplus_boot.samples.comparable import require_same_unrestricted_model
from mplus_boot.study.model import Model
from mplus_boot.study.pairs import ascending, extra_parameters, general_models
from mplus_boot.study.settings import CLASS_STATISTICS, Pair, SelectionRule
from mplus_boot.study.study import Study
from mplus_boot.summaries.rules import rules_of
from mplus_boot.syntax.keywords import VARIABLE


def check_comparisons(study: Study, chi_square: bool = True) -> None:
    """Refuse the criteria, rules and nested pairs that cannot apply to these models.

    `chi_square` says whether the pairs' likelihood ratios will be taken as chi-square.
    """
    settings = study.settings
    for name in settings.criteria:
        require_criterion(study, name)
    for name, rule in settings.rules.items():
        if name.lower() in INFORMATION_CRITERIA:
            raise mistake(study, f"the rule `{name}` needs a name that is not a criterion's.")
        require_models(study, rule.chain, f"the rule `{name}`")
        if not has_mixtures(study) and (used := rule.statistics & set(CLASS_STATISTICS)):
            raise mistake(study, f"the rule `{name}` uses {min(used)}, but no model is a mixture.")
        for first, second in pairwise(rule.lrt):
            _check_chi_square(study, first, second)
    for name, rule in rules_of(settings).items():
        require_applicable(study, name, rule)
    for pair in settings.nested:
        require_models(study, (pair.restricted, pair.full), "a nested pair")
        if pair.restricted == pair.full:
            raise mistake(study, f"a nested pair names {pair.full} twice.")
        if chi_square:
            _check_chi_square(study, pair.restricted, pair.full)


def _check_chi_square(study: Study, first: str, second: str) -> None:
    one, other = study.model(first), study.model(second)
    if n_patterns(one) != n_patterns(other):
        counts = f" ({n_classes(one)} and {n_classes(other)})" * (
            n_classes(one) != n_classes(other)
        )
        raise mistake(
            study,
            f"{first} and {second} have different numbers of classes{counts}, "
            "so their likelihood ratio is not chi-square distributed. "
            "For the bootstrap test, use `mplus-boot parametric --tests-only`.",
        )
    if any(m.spec.analysis.complex for m in (one, other)) and _design(one) != _design(other):
        raise mistake(
            study,
            f"{first} and {second} allow for different clusters or strata, so their difference "
            "cannot be scaled. Give both TYPE = COMPLEX, with the same CLUSTER and STRATIFICATION.",
        )
    estimators = [model.spec.analysis.estimator for model in (one, other)]
    if one.spec.analysis.has_difftest or other.spec.analysis.has_difftest:
        _check_difftest(study, one, other)
        return
    if not one.spec.analysis.has_likelihood:
        raise mistake(
            study,
            f"the test of {first} against {second} is not available under {estimators[0]}. "
            "Write ESTIMATOR = WLSMV or MLR.",
        )
    for model, estimator in zip((one, other), estimators, strict=True):
        survey = model.spec.analysis.complex or model.spec.variables.weight
        if survey and estimator != "MLR":
            raise mistake(
                study,
                f"the test of {first} against {second} must be scaled, which {model.name}'s "
                f"{estimator} does not allow here. Write ESTIMATOR = MLR; it gives the same "
                "estimates and criteria.",
            )
    if 1 in (estimators.count("MLR"), estimators.count("MLM")):
        raise mistake(
            study,
            f"{first} uses {estimators[0]} and {second} uses {estimators[1]}. "
            "A likelihood-ratio test needs the same ESTIMATOR in both.",
        )
    if "MLM" in estimators and set(one.spec.roles.covariates) != set(other.spec.roles.covariates):
        raise mistake(
            study,
            f"under MLM, the test of {first} against {second} needs the same predictors in both. "
            "Keep each one, with its slope fixed at 0 (`y ON x@0;`), or write ESTIMATOR = MLR.",
        )


def _design(model: Model) -> tuple[object, ...]:
    """The highest clusters and the strata that its scaling factor allows for."""
    analysis, variables = model.spec.analysis, model.spec.variables
    clusters = variables.clusters[:1] if analysis.complex or analysis.multilevel else ()
    return *clusters, variables.stratification if analysis.complex else None


def _check_difftest(study: Study, one: Model, other: Model) -> None:
    require_same_unrestricted_model([one, other], "a difference test")
    # Mplus matches the rows of the saved derivatives by their place.
    orders = [(*model.spec.roles.dependent, *model.spec.roles.covariates) for model in (one, other)]
    if orders[0] != orders[1]:
        raise InputError(
            f"DIFFTEST of {one.name} and {other.name} needs the same variables in the same order. "
            "Give both the same USEVARIABLES.",
            other.spec.where(VARIABLE.USEVARIABLES),
        )


def require_tests_made(study: Study, analysis: str, originals: Mapping[str, FitResult]) -> None:
    """Refuse a pair or chain that needs a DIFFTEST which the stored fits lack."""
    for restricted, general in general_models(study, analysis, originals).items():
        for name in general:
            if originals[restricted].test_against(name) is None:
                raise mistake(
                    study,
                    f"DIFFTEST is computed with the fits, and this run did not test {restricted} "
                    f"against {name}. Run the analysis again with this pair or rule.",
                )


def require_tests_decided(study: Study, alpha: float, originals: Mapping[str, FitResult]) -> None:
    """Refuse a level at which a bootstrap test, stopped at `alpha`, would only seem to retain."""
    for name, fit in originals.items():
        is_sequential = fit.blrt_replaced is not None
        if is_sequential and fit.blrt_p and study.settings.alpha < fit.blrt_p <= alpha:
            raise mistake(
                study,
                f"the bootstrap test (TECH14) of {name} stopped once it was significant at "
                f"{alpha:g}, too soon to tell at {study.settings.alpha:g}. Run the analysis again "
                "with this alpha: only these tests are redone.",
            )


def notes_on_difference_tests(
    study: Study, analysis: str, originals: Mapping[str, FitResult]
) -> Iterator[str]:
    """Where DIFFTEST of two proper original fits has no result, or a doubtful one."""
    for restricted, general in general_models(study, analysis, originals).items():
        for name in general:
            test = originals[restricted].test_against(name)
            if not (test and originals[restricted].proper and originals[name].proper):
                continue
            which = f"DIFFTEST of {restricted} against {name}"
            if test.chi2 is None:
                yield f"{which} has no result. {test.remark}".strip()
            elif test.remark:
                yield f"{which} may not be valid. {test.remark}"


def require_applicable(study: Study, name: str, rule: SelectionRule) -> None:
    """Refuse a criterion or rule that reads what these models lack, or cannot be ranked by."""
    analysis = study.models[0].spec.analysis
    lacking = [each for each in rule.criteria if each in INFORMATION_CRITERIA]
    if lacking and not analysis.has_likelihood:
        raise mistake(
            study,
            f"{analysis.estimator} gives no loglikelihood, and so no {CRITERIA[lacking[0]].label}. "
            f"Leave out `{name}` to select by the chi-square's indices, or write ESTIMATOR = MLR; "
            "under ANALYSIS.",
        )
    exploratory, unlike = without_thresholds(study), rule.statistics & {"srmr", "n_parameters"}
    if unlike and 0 < len(exploratory) < len(study.models):
        raise mistake(
            study,
            f"the rule `{name}` uses {min(unlike)}, which Mplus computes without the thresholds "
            f"under TYPE = EFA ({exploratory[0]}) and with them in the other models. Write the "
            "exploratory models as ESEM (`f1-f2 BY u1-u9 (*1);`), or use the `factors` template.",
        )
    if RMSEA.name in rule.criteria:
        require_same_unrestricted_model(study.models, RMSEA.label)
    if rule.cfi:
        require_same_unrestricted_model([study.model(model) for model in rule.cfi], "CFI")


def check_against_originals(study: Study, originals: Mapping[str, FitResult]) -> None:
    """Refuse pairs and chains that the original fits show not to be nested as stated."""
    named_parameters(study, originals)  # raises for a name that no model has
    for pair in study.settings.nested:
        _check_nesting(study, pair, originals)
    for name, rule in rules_of(study.settings).items():
        for pair in links(rule.chain, originals):
            _check_nesting(study, pair, originals, f"the rule `{name}`: ")
        proper = [model for model in rule.chain or originals if originals[model].proper]
        user = f"the rule `{name}` uses" if name in study.settings.rules else "you select by"
        for statistic in sorted(rule.statistics & set(FIT_INDICES)):
            lacking = [model for model in proper if getattr(originals[model], statistic) is None]
            if lacking and lacking == proper:
                raise mistake(study, f"{user} {statistic}, which no model has.")
            if lacking and statistic in rule.criteria:
                raise mistake(study, f"{user} {statistic}, which {lacking[0]} does not have.")


def links(chain: Sequence[str], originals: Mapping[str, FitResult]) -> Iterator[Pair]:
    """A chain's neighbours, whether it runs towards more parameters or towards fewer."""
    return (Pair(restricted=a, full=b) for a, b in pairwise(ascending(chain, originals)))


def _check_nesting(
    study: Study, pair: Pair, originals: Mapping[str, FitResult], context: str = ""
) -> None:
    restricted, full = originals[pair.restricted], originals[pair.full]
    claim = f"{context}{pair.restricted} is given as a restriction of {pair.full}"
    if (extra := extra_parameters(restricted, full)) is None:
        return
    if extra <= 0 and restricted.loglik is None and restricted.df is not None:
        raise mistake(
            study,
            f"{claim}, but it has {restricted.df} degrees of freedom against {full.df}. "
            "The restricted model must have more.",
        )
    if extra <= 0:
        raise mistake(
            study,
            f"{claim}, but it has {restricted.n_parameters} free parameters against "
            f"{full.n_parameters}. The restricted model must have fewer.",
        )
    if not (restricted.proper and full.proper):
        return
    if (test := restricted.test_against(pair.full)) and test.not_nested:
        raise mistake(
            study,
            f"{claim}, but DIFFTEST fails in the original data. Either they are not nested, or "
            f"{pair.full} is at a local minimum. {test.remark}",
        )
    if restricted.loglik is None or full.loglik is None:
        return
    if 2 * (restricted.loglik - full.loglik) > CONVERGENCE_NOISE:
        raise mistake(
            study,
            f"{claim}, but it fits better (loglikelihood {restricted.loglik:.3f} against "
            f"{full.loglik:.3f}). Either they are not nested, or {pair.full} is at a local "
            "maximum.",
        )


def mistake(study: Study, message: str) -> InputError:
    return InputError(message, Where(str(study.path)) if study.path else None)


def require_criterion(study: Study, name: str) -> None:
    known = (*CRITERIA, *study.settings.rules)
    if name not in known:
        hint = suggestion(name, known)
        raise mistake(study, f"`{name}` is neither a criterion nor a rule. {hint}")


def require_models(study: Study, named: Iterable[str], role: str) -> None:
    """Refuse a name that is no model's. `role` says where the user wrote it."""
    for name in named:
        if name not in names(study):
            hint = suggestion(name, names(study))
            raise mistake(study, f"{role} names `{name}`, which is not a model here. {hint}")
