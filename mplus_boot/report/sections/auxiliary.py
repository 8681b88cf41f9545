"""The classes' covariates (R3STEP) and distal outcomes (BCH), in sentences and in two tables."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mplus_boot.analyses.candidates import n_classes
from mplus_boot.analyses.findings import Findings
from mplus_boot.report.auxiliary import (
    Names,
    by_variable,
    covariates_tables,
    interval_of,
    is_resampled,
    outcomes_tables,
    overall_p,
    overall_test,
    p_of,
    statistic_of,
    value_of,
)
from mplus_boot.report.elements import Section
from mplus_boot.report.wording import (
    capitalised,
    known,
    level,
    listed,
    model_name,
    p_equals,
    sentences,
)
from mplus_boot.summaries.auxiliary import MEAN, PROPORTION, SLOPE
from mplus_boot.summaries.tables import AuxiliaryEstimate as Row
from mplus_boot.syntax.third_step import ThirdStep

_HEADING = "Covariates and distal outcomes"
_ONE_CLASS = "The selected model has one class, so {} on covariates or distal outcomes."
_CHI_SQUARE = "\N{GREEK SMALL LETTER CHI}²"


def auxiliary_section(findings: Findings) -> Section:
    """The tables of the selected model, and of `classes_of`."""
    settings, tables = findings.study.settings, []
    for model in dict.fromkeys((findings.chosen(findings.criteria[0]), settings.classes_of)):
        if rows := [row for row in findings.rows(Row) if row.model == model]:
            names = _names(findings, rows)
            tables += covariates_tables(rows, names, settings.alpha, _reference(findings, rows))
            tables += outcomes_tables(rows, names, settings.alpha)
    return Section(_HEADING, tables)


def auxiliary_finding(findings: Findings) -> str:
    """For the opening: which covariates predict the classes, and in which outcomes they differ."""
    rows, winner = _rows(findings), findings.chosen(findings.criteria[0])
    if not rows:
        model = findings.study.model(winner) if winner else None
        other, ending = findings.study.settings.classes_of, "there are no classes to compare"
        if other and any(row.model == other for row in findings.rows(Row)):
            ending = f"only the classes of {model_name(other)} are compared"
        has_one = model and model.spec.third_steps and n_classes(model) == 1
        return _ONE_CLASS.format(ending) if has_one else ""
    parts, names = [], _names(findings, rows)
    for method, verb, negated in (
        (
            ThirdStep.R3STEP,
            "class membership is associated with",
            "class membership is not significantly associated with",
        ),
        (ThirdStep.BCH, "the classes differ in", "the classes do not differ significantly in"),
    ):
        significant, others = _by_test(findings, rows, method)
        clear = listed([*map(names.variable, significant)], 5)
        unclear = listed([*map(names.variable, others)], 5, "or")
        noun = _covariates(len(significant or others)) if method is ThirdStep.R3STEP else ""
        if clear:
            but = f", but not significantly {verb.split()[-1]} {unclear}" if unclear else ""
            parts.append(f"{verb} {noun}{clear}{but}")
        elif unclear:
            parts.append(f"{negated} {noun}{unclear}")
    if parts:
        parts[0] = f"allowing for classification error in {model_name(rows[0].model)}, {parts[0]}"
    if untested := _untested(rows, names):
        parts.append(f'there is no test for {untested}; "{_HEADING}" says why')
    return sentences(*(f"{capitalised(part)}." for part in parts))


def auxiliary_results(findings: Findings) -> Iterator[str]:
    """For the Results paragraph: a sentence for each significant variable, and one for the rest."""
    rows, alpha = _rows(findings), findings.study.settings.alpha
    if not rows:
        return
    names = _names(findings, rows)
    described = partial(_with_interval, resampled=is_resampled(rows), alpha=alpha)
    clear, unclear = _by_test(findings, rows, ThirdStep.R3STEP)
    reference = _reference(findings, rows)
    adjusted = "Given the other covariates, class" if len(clear | unclear) > 1 else "Class"
    for name, own in clear.items():
        slopes = [row for row in own if row.quantity == SLOPE and row.reference_class == reference]
        odds = [
            f"{described(row)} for class {names.of_class(row.latent_class)}"
            for row in slopes
            if known(row.estimate)
        ]
        against = (
            f"; against class {names.of_class(reference)}, the odds ratio was {listed(odds, None)}"
        )
        covariate = f"{_covariates(1)}{names.variable(name)} ({_test(own)})"
        yield f"{adjusted} membership was associated with {covariate}{against * bool(odds)}."
        adjusted = "Class"
    if unclear:
        covariates = _covariates(len(unclear)) + _tests(unclear, names)
        yield f"Class membership was not significantly associated with {covariates}."
    clear, unclear = _by_test(findings, rows, ThirdStep.BCH)
    for name, own in clear.items():
        levels = [row for row in own if row.quantity in (MEAN, PROPORTION)]
        values = [f"{described(row)} in class {names.of_class(row.latent_class)}" for row in levels]
        label, code = names.variable(name), own[0].category
        kind = f"proportion with {label} = {code:g}" if known(code) else "mean"
        differed = f"The classes differed in {label} ({_test(own)})"
        yield f"{differed}; the {kind} was {listed(values, None)}."
    if unclear:
        yield f"The classes did not differ significantly in {_tests(unclear, names)}."
    if untested := _untested(rows, names):
        yield f"No test was possible for {untested}."


def auxiliary_method(findings: Findings) -> str:
    """For the Method paragraph."""
    described = findings.chosen(findings.criteria[0]), findings.study.settings.classes_of
    rows = [row for row in findings.rows(Row) if row.model in described]
    methods = {row.method for row in rows if known(row.estimate)}
    if not methods:
        return ""
    ways = {
        ThirdStep.R3STEP: "to covariates by a three-step multinomial logistic regression (R3STEP; "
        "Asparouhov & Muthén, 2014), in the cases that had all of them",
        ThirdStep.BCH: "to each distal outcome by the BCH method (Asparouhov & Muthén, 2019), in "
        "the cases that had it",
    }
    related = ", and ".join(text for method, text in ways.items() if method in methods)
    errors = (
        "Standard errors that take the first step as known are too small (Bakk et al., 2014), so "
        "we repeated all three steps in each bootstrap sample with a proper fit of the "
        "model, matched its classes to the original ones by their cases, and based intervals and "
        "Wald tests on the covariance of these estimates, or on the robust standard error where "
        "that was larger."
        if is_resampled(rows)
        else "Their robust standard errors take the first step as known, and may be too small "
        "(Bakk et al., 2014)."
    )
    return f"Allowing for classification error, we related the classes {related}. {errors}"


def _rows(findings: Findings) -> list[Row]:
    winner = findings.chosen(findings.criteria[0])
    return [row for row in findings.rows(Row) if row.model == winner]


def _names(findings: Findings, rows: Sequence[Row]) -> Names:
    return Names(findings.study.model(rows[0].model), findings.study.settings.labels)


def _covariates(count: int) -> str:
    """What goes before their names, which may be adjectives such as `female`."""
    return "the covariate " if count == 1 else "the covariates "


def _reference(findings: Findings, rows: Sequence[Row]) -> int:
    """The largest class, against which odds are the most precise."""
    sizes = findings.originals[rows[0].model].class_sizes if rows else ()
    return int(np.argmax(sizes)) + 1 if sizes else 1


def _by_test(
    findings: Findings, rows: Sequence[Row], method: ThirdStep
) -> tuple[dict[str, list[Row]], dict[str, list[Row]]]:
    """The variables whose overall test is significant, and those whose test is not."""
    clear, unclear = {}, {}
    for name, own in by_variable(rows, method).items():
        p = overall_p(own, is_resampled(rows))
        if p < findings.study.settings.alpha:
            clear[name] = own
        elif known(p):
            unclear[name] = own
    return clear, unclear


def _untested(rows: Sequence[Row], names: Names) -> str:
    every = (each for method in ThirdStep for each in by_variable(rows, method).items())
    untested = [name for name, own in every if not known(overall_p(own, is_resampled(rows)))]
    return listed([*map(names.variable, untested)], conjunction="or")


def _test(rows: Sequence[Row]) -> str:
    test = overall_test(rows)
    assert test is not None
    resampled = known(test.bootstrap_p)
    statistic = " = ".join(statistic_of(test, resampled)).replace("chi-square", _CHI_SQUARE)
    size = f", N = {test.n:,}" if test.n else ""
    return f"{statistic}, {p_equals(p_of(test, resampled))}{size}"


def _tests(variables: dict[str, list[Row]], names: Names) -> str:
    tests = [f"{names.variable(name)} ({_test(own)})" for name, own in variables.items()]
    return listed(tests, None, "or")


def _with_interval(row: Row, resampled: bool, alpha: float) -> str:
    limits = interval_of(row, resampled)
    return f"{value_of(row)} ({level(alpha)} CI {limits})" if limits else value_of(row)
