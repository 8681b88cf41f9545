"""The part of a fit's verdict that is the same under both engines."""

from dataclasses import replace
from functools import lru_cache
from math import isnan

from mplus_boot import limits
from mplus_boot.data.cases import known_cases
from mplus_boot.data.sample import Sample
from mplus_boot.engines.boundary import with_boundary
from mplus_boot.engines.fixed_correlations import with_fixed_correlations
from mplus_boot.engines.runaway import runaway_parameter
from mplus_boot.engines.score_rank import harmless_cause
from mplus_boot.model.identification import most_identified
from mplus_boot.results import Fault, FitResult, Op, Status
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import VARIABLE

_NOT_ROTATED = "the rotation has no single solution, so the factors' parameters are withheld"


def review(
    fit: FitResult,
    model: Model,
    sample: Sample,
    original: FitResult | None,
    information_checked: bool,
) -> FitResult:
    """An engine's fit with the faults that it missed, and without a warning that is harmless.

    Args:
        original: The model's reviewed fit to the original data, unless this is that fit.
        information_checked: The engine's `checks_information`.
    """
    if not (fit.proper or fit.faults):  # nothing was estimated
        return fit
    loadings = (value for parameter, value, _ in fit.estimates if parameter.op is Op.BY)
    if fit.proper and model.spec.factor_sets and any(map(isnan, loadings)):
        fit = replace(fit, notes=(*fit.notes, _NOT_ROTATED))
    most = _most_identified(model)
    if most is not None and (fit.n_parameters or 0) > most:
        reason = (
            f"the model has {fit.n_parameters} free parameters, but the table of its outcomes can "
            f"identify only {most}, in any sample"
        )
        return fit.with_faults({Fault.UNIDENTIFIABLE: reason})
    if not information_checked and (parameter := runaway_parameter(fit, model)):
        return fit.with_faults({Fault.FLAT_LIKELIHOOD: f"the estimate of {parameter} runs away"})
    if model.spec.analysis.multilevel and not information_checked:
        fit = with_boundary(fit, model.data.shown)
    fit = with_fixed_correlations(fit)
    if fit.faults == (Fault.SINGULAR_SCORE_PRODUCT,) and (
        cause := harmless_cause(fit, model, sample, original, information_checked)
    ):
        note = f"the first-order derivative product matrix is singular, but only because {cause}"
        return replace(fit, status=Status.PROPER, reason="", faults=(), notes=(*fit.notes, note))
    return fit


@lru_cache(maxsize=limits.MODELS)
def _most_identified(model: Model) -> int | None:
    """None unless the model's data are no more than a table of counts in each group."""
    spec, variables = model.spec, model.spec.variables
    cases = known_cases(spec, model.data)
    more_than_a_table = (
        set(cases.outcomes) != set(cases.categories)
        or spec.analysis.multilevel
        or variables.missing_correlates
        or variables.tscores
        or spec.option(VARIABLE.TRAINING)
    )
    if more_than_a_table or not cases.outcomes:
        return None
    return most_identified(spec, cases.n_categories, cases.group_labels, cases.n_known_classes)
