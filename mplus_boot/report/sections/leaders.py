"""The leading models side by side, to see which conclusions hold whichever of them wins."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from scipy.special import ndtri

from mplus_boot.analyses.candidates import classes_of
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.quantities import quantities
from mplus_boot.analyses.quantities.quantity import Quantity
from mplus_boot.model.classes.waves import wave_variables
from mplus_boot.report.elements import Cell, Column, Element, Section, Table, numbers, words
from mplus_boot.report.parameters import (
    EQUAL_BLOCKS,
    bands,
    equal_in_all_blocks,
    notation,
    row_name,
)
from mplus_boot.report.sections.answer import is_rival, leaders_by_rate
from mplus_boot.report.sections.growth import fitted_plots, waves_tables
from mplus_boot.report.sections.profiles import profile_elements
from mplus_boot.report.sections.transitions import further_transition_tables, transition_elements
from mplus_boot.report.transitions import transitions_of
from mplus_boot.report.wording import as_given, decimal, model_name
from mplus_boot.results import FitResult, Op, Parameter
from mplus_boot.study.model import Model
from mplus_boot.summaries.rules import first_rule

_MOST_MODELS = 3
_MOST_ROWS = 160
_TESTED = (Op.BY, Op.ON, Op.WITH, Op.NEW, Op.IND)
_ORDER = (
    Op.BY, Op.MEAN, Op.THRESHOLD, Op.ON, Op.VARIANCE, Op.SCALE, Op.OTHER, Op.WITH, Op.NEW, Op.IND,
)  # fmt: skip


class _Estimate(NamedTuple):
    value: float
    error: float
    testable: bool  # whether it is of interest that it differs from 0
    quantity: Quantity | None


class _Row(NamedTuple):
    parameter: Parameter
    name: str
    estimates: Mapping[str, _Estimate]  # by model


def leaders_section(findings: Findings) -> Section:
    fits = _leading_fits(findings)
    elements = [*_profiles(findings, fits), *_tables(findings, fits)]
    return Section("The leading models" if len(fits) > 1 else "The estimates", elements)


def class_elements(findings: Findings) -> list[Element]:
    """The leading models' classes, and a growth mixture's waves."""
    profiles = _profiles(findings, _leading_fits(findings))
    return [*waves_tables(findings), *profiles, *fitted_plots(findings)]


def estimates_tables(findings: Findings) -> list[Table]:
    """Of those leading models that have the first one's number of classes."""
    fits, classes = _leading_fits(findings), classes_of(findings.study)
    first = next(iter(fits), "")
    return _tables(findings, {m: fit for m, fit in fits.items() if classes[m] == classes[first]})


def _leading_fits(findings: Findings) -> dict[str, FitResult]:
    """The original winner, the leaders on either rate, and their rivals, as far as proper."""
    criterion, rule = first_rule(findings.study.settings)
    fits = {name: fit for name, fit in findings.originals.items() if fit.proper and fit.estimates}
    proper = sorted(fits, key=lambda name: fits[name].criterion(rule.lowest or "bic") or 0)
    rates = findings.by_wins(criterion) if findings.analysis == "run" else []
    leading = [*leaders_by_rate(findings, criterion), *filter(is_rival, rates)] if rates else []
    named = findings.chosen(criterion), *(row.model for row in leading)
    leaders = list(dict.fromkeys(name for name in named if name and name in fits))
    # Without a rival in the resamples, the runner-up in the original data stands in.
    others = [name for name in proper if name not in leaders]
    count = min(max(len(leaders), 2 if rates else _MOST_MODELS), _MOST_MODELS)
    return {name: fits[name] for name in (leaders + others)[:count]}


def _profiles(findings: Findings, fits: Mapping[str, FitResult]) -> list[Element]:
    """The classes' means and probabilities, as a figure and as numbers."""
    first, model, labels = (
        next(iter(fits), ""),
        findings.study.model,
        findings.study.settings.labels,
    )
    elements = transition_elements(model(first), fits[first], labels) if first else []
    further: list[Table] = []
    if (asked := findings.study.settings.classes_of) and asked != first:
        fit = findings.originals[asked]
        further = further_transition_tables(model(asked), fit, labels, is_first=not elements)
    if elements:
        return [*elements, *further]
    fits = {m: fit for m, fit in fits.items() if not wave_variables(model(m).spec)}
    return [*profile_elements(findings, fits), *further]


def _tables(findings: Findings, fits: Mapping[str, FitResult]) -> list[Table]:
    models = [findings.study.model(name) for name in fits]
    shared = equal_in_all_blocks(fit.estimates for fit in fits.values())
    estimates = {each.name: dict(_of_interest(fits[each.name], each, shared)) for each in models}
    parameters = _in_order(estimates)
    shown, left_out = parameters[:_MOST_ROWS], len(parameters) - _MOST_ROWS
    alpha = findings.study.settings.alpha
    rows = [row for parameter in shown for row in _rows(parameter, estimates)]
    shown = [row.parameter for row in rows]
    with_rows = [name for name in fits if any(name in row.estimates for row in rows)]
    if with_rows[:1] != [*fits][:1]:  # the tables of the classes show all that the leader has
        return []
    columns = [words("Parameter", [row.name for row in rows])]
    for name in with_rows:
        columns += _columns(name, [row.estimates.get(name) for row in rows], alpha)
    note = "Unstandardised estimates from the original data. "
    note += notation(models, shown)
    if not all(_is_profile_model(fit) or _has_components(fit) for fit in fits.values()):
        thresholds = " and thresholds" * any(map(_is_questionnaire, fits.values()))
        note += f" Variances{thresholds} of observed variables are left out."
    if any(wave_variables(model.spec) for model in models):
        note += " The waves' intercepts and their regressions on each other are left out."
        if transitions_of(models[0], fits[models[0].name], findings.study.settings.labels):
            first = model_name(models[0].name)
            note += f" The table of transitions gives those of {first} as probabilities."
    if left_out > 0:
        note += f" Another {left_out:,} rows are left out; estimates.csv has them on request."
    note += " These standard errors and tests are naive: they take each model as given."
    if len(fits) > 1 and any(parameter.op is Op.BY for parameter in shown):
        note += " Factors with the same name may be scaled differently in different models."
    tested = "loadings, effects, covariances and factor means"
    best = f"{tested} that differ from 0 at p < {as_given(alpha)}."
    title = "Estimates of the leading models" if len(fits) > 1 else "Estimates"
    return (
        [Table(title, columns, note, best, bands=bands(shown, models), main=False)] if shown else []
    )


def _rows(
    parameter: Parameter, estimates: Mapping[str, Mapping[Parameter, _Estimate]]
) -> Iterator[_Row]:
    """One for each quantity that the parameter stands for in some model."""
    found = {name: own[parameter] for name, own in estimates.items() if parameter in own}
    for quantity in dict.fromkeys(each.quantity for each in found.values()):
        name = row_name(parameter, quantity)
        yield _Row(parameter, name, {m: e for m, e in found.items() if e.quantity == quantity})


def _is_profile_model(fit: FitResult) -> bool:
    """Whether this is a mixture without factors, whose variances describe its classes."""
    return len(fit.class_sizes) > 1 and all(p.op is not Op.BY for p in fit.estimates.parameters)


def _has_components(fit: FitResult) -> bool:
    """Whether this is a two-level regression, whose variances at each level are of interest."""
    return bool(fit.n_clusters) and all(p.op is not Op.BY for p in fit.estimates.parameters)


def _is_questionnaire(fit: FitResult) -> bool:
    """Whether this is a factor model of categorical items, without classes."""
    kinds = {p.op for p, _, error in fit.estimates if error != 0}
    return len(fit.class_sizes) < 2 and kinds >= {Op.BY, Op.THRESHOLD}


def _of_interest(
    fit: FitResult, model: Model, shared: Collection[Parameter]
) -> Iterator[tuple[Parameter, _Estimate]]:
    """Without residual variances, a growth factor's loadings, and what the class tables show.

    Those that are `shared` move to a block of their own.
    """
    waves = wave_variables(model.spec)
    factors = {p.lhs for p in fit.estimates.parameters if p.op is Op.BY}
    # The loadings of AT and random slopes are no estimates.
    factors |= {term.name for each in model.spec.model if each.verb for term in each.latent}
    measured = {p.lhs for p, _, error in fit.estimates if p.op is Op.BY and error != 0}
    variances, is_questionnaire = _is_profile_model(fit) and not factors, _is_questionnaire(fit)
    ordinal = {p.lhs.removesuffix("$2") for p in fit.estimates.parameters if p.lhs.endswith("$2")}
    predicted = {p.lhs for p in fit.estimates.parameters if p.op is Op.ON}
    meant = quantities(model, fit.estimates)
    for parameter, value, error in fit.estimates:
        left, right = (side.partition("#")[0] for side in (parameter.lhs, parameter.rhs))
        if left in waves and (parameter.op is Op.MEAN or right in waves):
            wanted = False
        elif parameter.op is Op.BY:
            wanted = parameter.lhs in measured
        elif parameter.op is Op.VARIANCE:
            wanted = parameter.lhs in factors or variances or _has_components(fit)
        elif parameter.op is Op.THRESHOLD and is_questionnaire:
            wanted = False
        elif parameter.op is Op.THRESHOLD:
            wanted = not variances or parameter.lhs.partition("$")[0] in ordinal
        elif parameter.op is Op.MEAN and "#" in parameter.lhs and not parameter.block:
            wanted = not fit.class_sizes or parameter.lhs in predicted
        else:
            wanted = parameter.op is not Op.OTHER or parameter.rhs == "dispersion"
        if wanted:
            latent_mean = parameter.op is Op.MEAN and parameter.lhs in factors
            testable = error > 0 and (latent_mean or parameter.op in _TESTED)
            placed = parameter._replace(block=EQUAL_BLOCKS) if parameter in shared else parameter
            estimate = _Estimate(value, error, testable, meant.get(parameter))
            yield placed.renamed(model.data.shown), estimate


def _in_order(estimates: Mapping[str, dict[Parameter, _Estimate]]) -> list[Parameter]:
    """What is free somewhere, marker loadings, and effects on a class that are fixed, but not at 0.

    By block, then kind, then left-hand side.
    """
    every = [item for own in estimates.values() for item in own.items()]
    free = {parameter[1:] for parameter, estimate in every if estimate.error != 0}
    fixed = {p for p, e in every if e.value and (p.op is Op.BY or (p.op is Op.ON and "#" in p.lhs))}
    kept = dict.fromkeys(p for p, _ in every if p[1:] in free or p in fixed)
    blocks = list(dict.fromkeys(parameter.block for parameter, _ in every))
    blocks.sort(key=lambda block: (block == EQUAL_BLOCKS, block == ""))
    sides = {lhs: index for index, lhs in enumerate(dict.fromkeys(p.lhs for p, _ in every))}
    return sorted(kept, key=lambda p: (blocks.index(p.block), _ORDER.index(p.op), sides[p.lhs]))


def _columns(name: str, found: Sequence[_Estimate | None], alpha: float) -> list[Column]:
    critical = -float(ndtri(alpha / 2))
    values = [
        Cell(decimal(e.value, 3), best=e.testable and abs(e.value) > critical * e.error)
        if e
        else ""
        for e in found
    ]
    errors = ["" if not e else "fixed" if e.error == 0 else decimal(e.error, 3) for e in found]
    return [numbers("Estimate", values, name), numbers("SE", errors, name)]
