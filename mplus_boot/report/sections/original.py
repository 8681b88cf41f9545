"""The comparison in the original data, in sentences and in tables."""

import math
from collections.abc import Sequence
from dataclasses import replace

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.elements import Section, Table, words
from mplus_boot.report.files.privacy import without_folders
from mplus_boot.report.fits import fit_index_tables, side_by_side
from mplus_boot.report.wording import (
    criterion_name,
    decimal,
    listed,
    model_name,
    model_names,
    sentences,
    status_name,
)
from mplus_boot.results import CRITERIA, MPLUS_CRITERIA
from mplus_boot.summaries.rules import information_criteria
from mplus_boot.summaries.tables import Choice, OriginalFit

_TIE = 0.005  # a difference that the tables print as 0.00
_INFINITE = "The AICc is infinite for a model with N - 1 or more free parameters."


def original_section(findings: Findings) -> Section:
    fits = findings.rows(OriginalFit)
    comparison = compared(findings, fits, "Model comparison in the original data")
    elements = [*_titles(findings), *comparison, *_remarks(findings), *fit_index_tables(fits)]
    return Section("The original data", elements)


def compared(
    findings: Findings, fits: Sequence[OriginalFit], title: str, *more: str
) -> list[Table]:
    """The comparison under the criteria that Mplus prints, those of the study, and any `more`."""
    used = {*MPLUS_CRITERIA, *information_criteria(findings.study.settings), *more}
    fits = [replace(fit, reason=without_folders(fit.reason)) for fit in fits]
    return side_by_side(fits, title, [name for name in CRITERIA if name in used])


def original_finding(findings: Findings) -> str:
    """Which model the leading criterion selects, by how much, and which it passes over."""
    fits, criterion = findings.originals, findings.criteria[0]
    proper = [name for name, fit in fits.items() if fit.proper]
    if len(fits) == 1:
        [(name, fit)] = fits.items()
        verdict = "proper" if fit.proper else f"not proper ({status_name(fit.status)})"
        return (
            f"The study has one model, {model_name(name)}, so there is nothing to compare. "
            f"Its fit to the original data is {verdict}."
        )
    if not proper:
        return (
            f"None of the {len(fits)} models has a proper fit to the original data, "
            "so none is selected there."
        )
    winner = findings.chosen(criterion)
    outcome = f"{model_name(winner)} from" if winner else "none of"
    rule = rule_in_words(findings, criterion)
    choice = f"In the original data, {rule} selects {outcome} the {len(fits)} models."
    if criterion in findings.study.settings.rules:
        return choice
    if winner is None or any(fits[name].criterion(criterion) == math.inf for name in proper):
        return sentences(choice, _INFINITE)
    margin = _margin(findings, criterion, winner, proper)
    return sentences(margin, _passed_over(findings, criterion, winner))


def rule_in_words(findings: Findings, criterion: str) -> str:
    """`BIC`, or a rule's name with what it does."""
    if criterion not in findings.study.settings.rules:
        return criterion_name(criterion)
    [choice] = findings.under(criterion, Choice)
    return f'the rule "{criterion}" ({choice.description})'


def _behind(findings: Findings, criterion: str, winner: str) -> dict[str, float]:
    """How far each other fit with a value lies behind the winner."""
    values = {name: fit.criterion(criterion) for name, fit in findings.originals.items()}
    best = values.pop(winner) or 0
    return {name: value - best for name, value in values.items() if value is not None}


def _margin(findings: Findings, criterion: str, winner: str, proper: list[str]) -> str:
    name, total = criterion_name(criterion), len(findings.originals)
    if len(proper) == 1:
        return (
            f"In the original data, {model_name(winner)} is selected because it alone of the "
            f"{total} models has a proper fit."
        )
    behind = {m: gap for m, gap in _behind(findings, criterion, winner).items() if m in proper}
    field = f"the {total} models" if len(proper) == total else f"the {len(proper)} proper fits"
    if tied := [model for model, gap in behind.items() if abs(gap) < _TIE]:
        return (
            f"In the original data, {model_names([winner, *tied])} tie for the lowest {name} "
            f"of {field}, to two decimals. The tie goes to {model_name(winner)}."
        )
    second = min(behind, key=behind.__getitem__)
    lowest = "lower" if len(proper) == 2 else "lowest"
    return (
        f"In the original data, {model_name(winner)} has the {lowest} {name} of {field}, "
        f"{decimal(behind[second])} points below that of {model_name(second)}."
    )


def _passed_over(findings: Findings, criterion: str, winner: str) -> str:
    ahead = [m for m, gap in _behind(findings, criterion, winner).items() if gap <= -_TIE]
    name = criterion_name(criterion)
    if len(ahead) == 1:
        status = status_name(findings.originals[ahead[0]].status)
        return (
            f"The {name} of {model_name(ahead[0])} is lower, but that fit is not proper "
            f"({status}) and was passed over."
        )
    many = f"The {name} is lower for {model_names(ahead)}, but those fits are not proper"
    return f"{many} and were passed over." if ahead else ""


def _remarks(findings: Findings) -> list[Table]:
    """What the engine noted about the proper fits, such as an estimate on its boundary."""
    remarks: dict[str, list[str]] = {}  # Mplus repeats its input warnings for every model
    for name, fit in findings.originals.items():
        for note in fit.notes if fit.proper else ():
            remarks.setdefault(without_folders(note), []).append(name)
    models = [listed(names) for names in remarks.values()]
    columns = [words("Models", models), words("Remark", remarks)]
    return [Table("Remarks on the proper fits", columns)] if remarks else []


def _titles(findings: Findings) -> list[Table]:
    titles = {model.name: model.spec.title for model in findings.study.models}
    columns = [words("Model", titles), words("Title", map(without_folders, titles.values()))]
    tells_apart = len(set(titles.values())) > 1
    return [Table("The candidate models", columns, main=False)] if tells_apart else []
