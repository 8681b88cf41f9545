"""The selected model's effects once selection is allowed for, in sentences."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mplus_boot.analyses.after_selection import has_too_few_clusters
from mplus_boot.analyses.candidates import dimensions_of
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.levels import CLUSTERS_FOR_INTERVALS, group_and_level, is_two_level
from mplus_boot.analyses.quantities import quantities
from mplus_boot.analyses.quantities.quantity import TIME_ZERO, Quantity
from mplus_boot.report.level_parameters import at_its_level, shown_slopes, slope_in_words
from mplus_boot.report.parameters import (
    EQUAL_BLOCKS,
    equal_in_all_blocks,
    in_words,
)
from mplus_boot.report.reliability import has_few_clusters
from mplus_boot.report.wording import (
    capitalised,
    counted,
    decimal,
    known,
    level,
    limits,
    listed,
    model_name,
    model_names,
    p_equals,
    places_for,
    sentences,
)
from mplus_boot.results import Op, Parameter
from mplus_boot.summaries.conclusions import EFFECTS, Conclusion
from mplus_boot.summaries.intervals import LEAST_PROPER, least_resamples
from mplus_boot.summaries.scales import is_rotated
from mplus_boot.summaries.tables import Convergence, Interval

_BEFOREHAND = "These tests are valid only if the parameters were named before any result was seen."
ROTATED = (
    "For parameters of rotated factors, the root mean square error over the resamples took the "
    "place of the standard error where it was larger."
)
_NOT_COMPARED = "though some rival has no comparable quantity"
_PATH = re.compile(r"[^ (]+( [^ (]+)+")  # mediators and a cause
_STRICT = 4  # standard errors
_MOST_IN_THE_FINDING, _MOST_IN_THE_RESULTS = 3, 8  # effects that are given with their figures
_MOST_BY_NAME = 4
KINDS = {
    Op.ON: "effects",
    Op.IND: "indirect and total effects",
    Op.NEW: "new parameters",
    Op.MEAN: "means",
    Op.WITH: "covariances",
    Op.BY: "loadings",
    Op.VARIANCE: "variances",
    Op.THRESHOLD: "thresholds",
    Op.SCALE: "scale factors",
    Op.OTHER: "other parameters",
}


def shown_intervals(findings: Findings) -> list[Interval]:
    """The selected model's effects, or the named parameters. Equal ones stand once."""
    if (winner := findings.chosen(findings.criteria[0])) is None:
        return []
    shared = equal_in_all_blocks([findings.originals[winner].estimates])
    equal = defaultdict(list)
    for row in findings.rows(Interval):
        is_wanted = row.conclusion or findings.study.settings.parameters
        if row.model == winner and known(row.p) and is_wanted:
            equal[row.parameter[1:] if row.parameter in shared else row.parameter].append(row)
    shown, n_blocks = [], len({parameter.block for parameter in shared})
    for own in equal.values():
        # A parameter may have been named in some of its blocks only.
        shown += [_for_all_blocks(own)] if len(own) == n_blocks else own
    kinds, names = list(KINDS), findings.study.model(winner).data.shown
    shown.sort(key=lambda row: kinds.index(row.parameter.op))
    return [replace(row, parameter=row.parameter.renamed(names)) for row in shown]


def _for_all_blocks(rows: Sequence[Interval]) -> Interval:
    """The most cautious of each figure, since rivals may let the blocks differ."""
    widest = max(rows, key=lambda row: row.critical)
    return replace(
        widest,
        parameter=widest.parameter._replace(block=EQUAL_BLOCKS),
        p=max(row.p for row in rows),
        envelope_low=float(np.min([row.envelope_low for row in rows])),
        envelope_high=float(np.max([row.envelope_high for row in rows])),
        conclusion=max((row.conclusion for row in rows), key=["", *Conclusion].index),
    )


def _by_conclusion(findings: Findings) -> dict[str, list[Interval]]:
    found = defaultdict(list)
    for row in shown_intervals(findings):
        found[row.conclusion].append(row)
    return found


def _chosen_counts(findings: Findings) -> dict[str, int]:
    """The selected model's numbers of classes and of exploratory factors, where rivals differ."""
    sizes, winner = dimensions_of(findings.study), findings.chosen(findings.criteria[0])
    return {
        noun: sizes[winner][at]
        for at, noun in enumerate(("class", "exploratory factor"))
        if winner and len({each[at] for each in sizes.values()}) > 1
    }


def chosen_numbers(findings: Findings) -> str:
    """Such as `number of classes`, if that was chosen too."""
    plurals = [counted(0, noun).removeprefix("0 ") for noun in _chosen_counts(findings)]
    return f"number of {' and of '.join(plurals)}" if plurals else ""


def given_numbers(findings: Findings) -> str:
    """Such as `given 3 classes` or `given 2 exploratory factors`."""
    counts = _chosen_counts(findings).items()
    texts = [counted(n, noun) if n else "a model without exploratory factors" for noun, n in counts]
    return f"given {listed(texts)}" if texts else ""


def of_rotated_factors(findings: Findings, row: Interval) -> bool:
    return is_rotated(row.parameter, findings.study.model(row.model).spec)


def _if_not_selection(findings: Findings, lost: Sequence[Interval]) -> str:
    """Selection is not the only reason why these fail our test."""
    text = "significant only by naive tests, which reject too often"
    if any(of_rotated_factors(findings, row) for row in lost):
        return f"{text} for rotated factors"
    return f"{text} with few clusters" if has_few_clusters(findings) else ""


def _allowing(findings: Findings) -> str:
    given = given_numbers(findings)
    return f"Once selection is allowed for, {f'and {given}, ' if given else ''}"


def _described(findings: Findings, rows: Sequence[Interval], most: int, tests: bool = False) -> str:
    """The rows in words: `most` with their figures, and then by name. Loadings are counted."""
    estimates = findings.originals[rows[0].model].estimates
    model = findings.study.model(rows[0].model)
    dependent = defaultdict(set)  # by level
    for block, lhs, op, rhs in (p.renamed(model.data.shown) for p in estimates.parameters):
        if op in (Op.ON, Op.BY):
            dependent[group_and_level(block)[1]].add(lhs if op is Op.ON else rhs)

    meant = {
        # To call a mean an intercept says where its predictors are.
        p.renamed(model.data.shown)._replace(block=block): (
            own._replace(at=own.at & {TIME_ZERO}) if p.op is Op.MEAN else own
        )
        for p, own in quantities(model, estimates).items()
        for block in (p.block, EQUAL_BLOCKS)
    }

    slopes = shown_slopes(model)

    def worded(parameters: Sequence[Parameter]) -> str:
        predicted = dependent[group_and_level(parameters[0].block)[1]]
        text = in_words(parameters, predicted)
        if is_two_level(model):
            plain = in_words([parameters[0]._replace(block="")], predicted)
            text = at_its_level(parameters[0], plain, model, estimates)
        elif parameters[0].op is Op.MEAN and not parameters[1:] and parameters[0].lhs in slopes:
            name = parameters[0].lhs
            text = text.replace(f" of {name}", f" of the {slope_in_words(slopes[name])}", 1)
        quantity = meant.get(parameters[0], Quantity())
        if quantity.is_contextual:
            text = re.sub("(between-level )?effect", "contextual effect", text, count=1)
        return f"{text} {quantity._replace(is_contextual=False)}".strip()

    others = [row for row in rows if row.parameter.op is not Op.BY or len(rows) == 1]
    named, loadings = _without_repeats(others), len(rows) - len(others)
    texts = [
        f"{worded([row.parameter])} ({_figures(findings, row, tests)})" for row in named[:most]
    ]
    groups = defaultdict(list)
    in_blocks: dict[object, list[Parameter]] = defaultdict(list)
    for parameter in (row.parameter for row in named[most:]):
        block, lhs, op, _ = parameter
        together = {Op.ON: lhs, Op.MEAN: lhs in dependent[""]}.get(op, parameter)
        groups[block, op, together, meant.get(parameter, Quantity())].append(parameter)
    for (*_, quantity), own in groups.items():
        in_blocks[quantity, *(parameter[1:] for parameter in own)] += own
    singly = [[row.parameter] for row in named[most:]]
    by_name = singly if is_two_level(model) else [*in_blocks.values()]
    texts += map(worded, by_name[:_MOST_BY_NAME])
    counts = {"further parameter": sum(map(len, by_name[_MOST_BY_NAME:])), "loading": loadings}
    return listed([*texts, *(counted(n, noun) for noun, n in counts.items() if n)], most=None)


def _without_repeats(rows: Sequence[Interval]) -> list[Interval]:
    """Indirect effects and new parameters first, less those that only repeat an effect."""

    def number(row: Interval) -> tuple[str, str]:
        return f"{row.estimate:.4g}", f"{row.se:.2g}"

    indirect = [row for row in rows if row.parameter.op is Op.IND]
    others = [row for row in rows if row.parameter.op not in (Op.IND, Op.NEW)]
    # A path through its mediators says more than a new parameter's name, or than a total.
    indirect.sort(key=lambda row: not _PATH.fullmatch(row.parameter.rhs))
    taken = set(map(number, others))
    distinct: dict[tuple[str, str], Interval] = {}
    for row in (each for each in indirect if number(each) not in taken):
        distinct.setdefault(number(row), row)
    new = (row for row in rows if row.parameter.op is Op.NEW and number(row) not in distinct)
    return [*distinct.values(), *new, *others]


def _figures(findings: Findings, row: Interval, with_test: bool) -> str:
    places, confidence = places_for(row.se, 2), level(findings.study.settings.alpha)
    text = f"{decimal(row.estimate, places)}, {confidence} CI {limits(row.low, row.high, places)}"
    test = p_equals(row.p) if row.p <= 0.999 else "p > .999"
    if row.p == 1 / (findings.finished + 1):
        test = test.replace("=", "\N{LESS-THAN OR EQUAL TO}")
    return f"{text}, {test}" if with_test else text


def _verb(rows: Sequence[Interval], one: str, several: str) -> str:
    return one if len(_without_repeats(rows)) == 1 else several


def effects_finding(findings: Findings) -> str:
    """Which effects hold, which depend on the model, and which the selection explains."""
    found, winner = _by_conclusion(findings), findings.chosen(findings.criteria[0])
    least = least_resamples(findings.study.settings.alpha)
    if winner and (findings.finished < least or has_too_few_clusters(findings.study)):
        estimates = findings.originals[winner].estimates
        has_effects = any(p.op in set(EFFECTS) - {Op.MEAN} and error for p, _, error in estimates)
        needed = f"{least:,} resamples"
        if has_too_few_clusters(findings.study):
            needed = f"{CLUSTERS_FOR_INTERVALS} clusters"
        return f"Tests of the selected model's effects need at least {needed}." * has_effects
    if not any(found[conclusion] for conclusion in Conclusion):
        return ""
    holding, apart, depending, lost, null = (found[conclusion] for conclusion in Conclusion)

    def described(rows: Sequence[Interval]) -> str:
        return _described(findings, rows, _MOST_IN_THE_FINDING if rows in (holding, apart) else 0)

    is_named = bool(findings.study.settings.parameters)
    not_compared = ""
    if apart:
        verb = _verb(apart, "is", "are")
        not_compared = f"{described(apart)} {verb} significant, {_NOT_COMPARED}."
    if holding:
        first = f"{described(holding)} {_verb(holding, 'remains', 'remain')} significant"
        # Of a mixture's effects we cannot tell, since its rivals' classes need not be the same.
        sizes, plausible = dimensions_of(findings.study), findings.plausible(findings.criteria[0])
        alike = [model for model in plausible if sizes[model] == sizes[holding[0].model]]
        if len(alike) > 1 and sizes[holding[0].model].classes == 1:
            first += f", and {_verb(holding, 'holds', 'hold')} in every plausible model"
            first += "" if alike == plausible else " of that kind"
        first += "."
    elif apart:
        first = not_compared
    else:
        which = "holds across the models" if depending else "is significant"
        among = "none of the named effects" if is_named else "no effect"
        first = f"{among} of {model_name(winner or '')} {which}."
        first = sentences(first, _untested_differences(findings, winner or ""))
    parts = [_allowing(findings) + first, capitalised(not_compared) if holding else ""]
    if depending:
        verb = _verb(depending, "is significant but depends", "are significant but depend")
        parts.append(f"{capitalised(described(depending))} {verb} on the model.")
    if lost:
        ending = _if_not_selection(findings, lost) or "significant only if selection is ignored"
        ending = f"{_verb(lost, 'is', 'are')} {ending}"
        parts.append(f"{capitalised(described(lost))} {ending}.")
        strictest = max(0 if of_rotated_factors(findings, row) else row.critical for row in lost)
        if strictest > _STRICT and not (is_named or has_few_clusters(findings)):
            parts.append(
                f"That does not show {_verb(lost, 'it', 'them')} to be 0: the allowance is up to "
                f"{decimal(strictest, 1)} standard errors here, and is smaller for a few "
                "parameters named beforehand."
            )
    if (holding or apart or depending) and 0 < len(null) <= _MOST_IN_THE_FINDING:
        parts.append(f"{capitalised(described(null))} {_verb(null, 'is', 'are')} not significant.")
    logits = _reference_class(findings, [*holding, *apart])
    return sentences(*parts, logits, _BEFOREHAND if is_named else "")


def _untested_differences(findings: Findings, winner: str) -> str:
    """If observed variables' means differ between the selected model's groups or classes."""
    model, values = findings.study.model(winner), defaultdict(set)
    for (block, name, op, _), value, _error in findings.originals[winner].estimates:
        if op in (Op.MEAN, Op.THRESHOLD) and name not in model.spec.model.latent:
            values[name, group_and_level(block)[1]].add(value)
    blocks = "classes" if model.spec.variables.latent_classes else "groups"
    return (
        f"That leaves out the differences in observed means between its {blocks}, which a NEW "
        "parameter can test."
    ) * any(len(own) > 1 for own in values.values())


def _reference_class(findings: Findings, rows: Sequence[Interval]) -> str:
    """If any of these is an effect on the classes."""
    for row in rows:
        lhs, classes = row.parameter.lhs, findings.study.model(row.model).spec.variables.classes
        if row.parameter.op is Op.ON and lhs.partition("#")[0] in classes:
            return f"An effect on a class, such as {lhs}, is on log odds against the last class."
    return ""


def effects_results(findings: Findings) -> Iterator[str]:
    """The same for a paper, with the tests and the effects that are not significant."""
    found = _by_conclusion(findings)
    holding, apart, depending, lost, null = (found[conclusion] for conclusion in Conclusion)

    def described(rows: Sequence[Interval]) -> str:
        # The table has the figures of what is not significant, if that is much.
        is_brief = rows not in (holding, apart, depending) and len(rows) > _MOST_IN_THE_FINDING
        return _described(findings, rows, 0 if is_brief else _MOST_IN_THE_RESULTS, tests=True)

    opening = _allowing(findings).replace(" is ", " was ")
    if len(findings.originals) == 1:
        opening, lost, null = "", [], lost + null
    for rows, ending in (
        (holding, "significant"),
        (apart, f"significant, {_NOT_COMPARED}"),
        (depending, "significant, but absent, not significant or reversed in some rival"),
        (
            lost,
            _if_not_selection(findings, lost)
            or "significant only by tests that ignore the selection",
        ),
        (null, "not significant"),
    ):
        if rows:
            yield capitalised(f"{opening}{described(rows)} {_verb(rows, 'was', 'were')} {ending}.")
            opening = ""
    yield _reference_class(findings, tested := [*holding, *apart, *depending, *lost, *null])
    if tested and (others := _left_out(findings)):
        yield (
            f"These tests do not allow for {model_names(others)}, with a proper solution in fewer "
            f"than {LEAST_PROPER} samples."
        )


def _left_out(findings: Findings) -> list[str]:
    """The rivals that the intervals would allow for, if they had enough proper resamples."""
    sizes, winner = dimensions_of(findings.study), findings.chosen(findings.criteria[0])
    seldom = (row.model for row in findings.rows(Convergence) if row.proper < LEAST_PROPER)
    return [m for m in seldom if findings.originals[m].proper and sizes[m] == sizes[winner or m]]
