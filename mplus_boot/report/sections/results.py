"""A results paragraph for the user's paper."""

from collections.abc import Iterator

from mplus_boot.analyses.candidates import class_pairs
from mplus_boot.analyses.findings import Findings
from mplus_boot.criteria import RMSEA
from mplus_boot.report.enumeration import with_entropy
from mplus_boot.report.levels import doubt_about_fit, slope_variances, tests_a_variance
from mplus_boot.report.reliability import few_clusters, unscaled_test, without_penalty
from mplus_boot.report.sections.answer import is_rival, other_choices, with_equivalents, with_rates
from mplus_boot.report.sections.auxiliary import auxiliary_results
from mplus_boot.report.sections.cautions import about_classes, failed_fits
from mplus_boot.report.sections.effects import effects_results
from mplus_boot.report.sections.indices import cfi_steps, rmsea_margin
from mplus_boot.report.sections.nested import is_difftest, steps_to_winner
from mplus_boot.report.sections.original import TIE, behind, rule_in_words, with_title
from mplus_boot.report.sections.transitions import transitions_in_words
from mplus_boot.report.sections.verification import verification_result
from mplus_boot.report.wording import (
    capitalised,
    counted,
    criterion_name,
    decimal,
    known,
    level,
    listed,
    model_name,
    model_names,
    p_equals,
    percent,
    proportion,
    sentences,
)
from mplus_boot.results import FitResult
from mplus_boot.study.labels import class_name
from mplus_boot.summaries.classification import margins
from mplus_boot.summaries.stability import STABLE
from mplus_boot.summaries.tables import ClassStability, OriginalFit, RejectionRate

_CHI_SQUARE, _DELTA = "\N{GREEK SMALL LETTER CHI}²", "\N{GREEK CAPITAL LETTER DELTA}"
_NO_EXCEEDANCE = "no simulated ratio was as large"  # Mplus then prints a p of 0
_DOUBTED = ", but Mplus warns that local maxima may make this untrustworthy"


def results_paragraphs(findings: Findings) -> list[str]:
    """There are none without a selected model."""
    if (winner := findings.chosen(findings.criteria[0])) is None:
        return []
    [fit] = (row for row in findings.rows(OriginalFit) if row.model == winner)
    penalty = without_penalty(findings, [fit.n] if fit.n else [])
    selection = _selection(findings, fit), *_dissent(findings, winner), penalty
    described = _fit(findings, fit), _classes(findings, fit), about_classes(findings, winner)
    tests = *_class_tests(findings, fit), *_tests(findings)
    uncertainty = *_uncertainty(findings), _stability(findings, fit), few_clusters(findings)
    paragraphs = (
        sentences(*selection, *described, *tests, *uncertainty, verification_result(findings)),
        sentences(*effects_results(findings), slope_variances(findings, winner)),
        sentences(*auxiliary_results(findings)),
    )
    return list(filter(None, paragraphs))


def _selection(findings: Findings, fit: OriginalFit) -> str:
    criterion, total = findings.criteria[0], len(findings.originals)
    name = with_title(findings, fit.model)
    if total == 1:
        return f"We fitted {name}."
    proper = [model for model, each in findings.originals.items() if each.proper]
    field = f"Of the {total} models"
    if len(proper) == 1:
        return f"{field}, only {name} had a proper solution."
    if len(proper) < total:
        field += f", {len(proper)} had a proper solution. Among these"
    if rule := findings.study.settings.rules.get(criterion):
        choice = f"{field}, {rule_in_words(findings, criterion)} selected {name}."
        return sentences(choice, cfi_steps(findings, rule))
    text = f"{field}, {name} had the lowest {criterion_name(criterion)}, "
    if criterion == RMSEA.name:
        return f"{text}{rmsea_margin(findings, fit.model)}."
    text += decimal(fit.criterion(criterion))
    gaps = {
        model: gap
        for model, gap in behind(findings, criterion, fit.model).items()
        if model in proper
    }
    if tied := [model for model, gap in gaps.items() if abs(gap) < TIE]:
        return f"{text}, as did {model_names(tied)}; ties counted for the model listed first."
    if second := min(gaps, key=gaps.__getitem__, default=None):
        text += (
            f", against {decimal(fit.criterion(criterion) + gaps[second])} for {model_name(second)}"
        )
    return f"{text}."


def _dissent(findings: Findings, winner: str) -> Iterator[str]:
    for model, criteria in other_choices(findings).items():
        if model != winner:
            rules = listed([rule_in_words(findings, each) for each in criteria], most=None)
            yield f"{capitalised(rules)} selected {model_name(model) if model else 'no model'}."


def _fit(findings: Findings, fit: OriginalFit) -> str:
    if not (fit.df and known(fit.p)) or fit.classes > 1:
        return ""
    indices = {"CFI": fit.cfi, "RMSEA": fit.rmsea, "SRMR": fit.srmr}
    figures = [f"{_CHI_SQUARE}({fit.df}) = {decimal(fit.chi2)}", p_equals(fit.p)]
    figures += [f"{name} = {proportion(value)}" for name, value in indices.items() if known(value)]
    text = f"The fit of {model_name(fit.model)} was {', '.join(figures)}."
    return sentences(text, doubt_about_fit(findings, fit.model))


def _classes(findings: Findings, row: OriginalFit) -> str:
    model, fit = findings.study.model(row.model), findings.originals[row.model]
    variables, labels = model.spec.variables.latent_classes, findings.study.settings.labels
    if text := transitions_in_words(model, fit, labels):
        return text
    if not (variables and (counts := margins(fit, model.spec.variables.classes))):
        return ""
    parts = []
    for variable in variables:
        sizes = counts[variable].tolist()
        names = (class_name(labels, row.model, variable, k + 1) for k in range(len(sizes)))
        texts = [
            percent(n / sum(sizes)) + (f" ({name})" if name else "")
            for n, name in zip(sizes, names, strict=True)
        ]
        whose = f"{variable} in " * (len(variables) > 1) + model_name(row.model)
        parts.append(f"the {len(sizes)} classes of {whose} held {listed(texts, None)} of the cases")
    return capitalised(f"{'; '.join(parts)}{with_entropy(model, fit)}.")


def _class_tests(findings: Findings, fit: OriginalFit) -> Iterator[str]:
    """The selected model against one class fewer, and its twin with one more against it."""
    study, fits = findings.study, {row.model: row for row in findings.rows(OriginalFit)}
    following = [fits[more] for own, more in class_pairs(study, [*fits]) if own == fit.model][:1]
    for test, column in (("bootstrap likelihood-ratio", "blrt_p"), ("Lo-Mendell-Rubin", "lmr_p")):
        outcomes = []
        for each in (fit, *following):
            if each.proper and known(p := getattr(each, column)):
                verb = "favoured" if p <= study.settings.alpha else "did not favour"
                figure = _NO_EXCEEDANCE if (p, column) == (0, "blrt_p") else p_equals(p)
                if column == "blrt_p" and _is_doubted(findings.originals[each.model]):
                    figure += _DOUBTED
                outcomes.append(f"{verb} {each.classes} classes over {each.classes - 1} ({figure})")
        if outcomes:
            yield f"The {test} test {listed(outcomes)}."


def _is_doubted(fit: FitResult) -> bool:
    return any(note.startswith("TECH14") and "TRUSTWORTHY" in note for note in fit.notes)


def _stability(findings: Findings, fit: OriginalFit) -> str:
    rows = [row for row in findings.rows(ClassStability) if row.model == fit.model]
    indices = [proportion(row.jaccard_winners, 2) for row in rows]
    if len(indices) != fit.classes or not all(indices):
        return ""
    text = f"The classes' mean Jaccard indices of stability were {listed(indices, most=None)}"
    is_weak = any(round(row.jaccard_winners, 2) < STABLE for row in rows)
    return text + f", where {proportion(STABLE, 2)} or more counts as stable" * is_weak + "."


def _tests(findings: Findings) -> Iterator[str]:
    """Those of the selected model against its neighbours, and of every step that leads to it."""
    winner, steps, last = findings.chosen(findings.criteria[0]), steps_to_winner(findings), ""
    rows = findings.rows(RejectionRate)
    for row in (row for row in rows if row.pair in steps or row.full == winner):
        if not known(row.p_original):
            yield _without_p(findings, row)
        else:
            verb = "fitted" if row.p_original < findings.study.settings.alpha else "did not fit"
            test = "By DIFFTEST" if is_difftest(findings, row) else "By a likelihood-ratio test"
            if tests_a_variance(findings, row):
                test += ", which is conservative for a variance of 0"
            opening, last = "By the same test" if test == last else test, test
            yield (
                f"{opening}, {model_name(row.restricted)} {verb} significantly "
                f"worse than {model_name(row.full)}, {_DELTA}{_CHI_SQUARE}({row.df:.0f}) = "
                f"{decimal(row.statistic_original)}, {p_equals(row.p_original)}."
            )
            yield unscaled_test(findings, row, row.statistic_original, row.df)
            difftest = findings.originals[row.restricted].test_against(row.full)
            yield "That test may not be valid." if difftest and difftest.remark else ""


def _without_p(findings: Findings, row: RejectionRate) -> str:
    text = f"The test of {model_name(row.restricted)} against {model_name(row.full)} had no p-value"
    if not all(findings.originals[model].proper for model in (row.restricted, row.full)):
        return f"{text}, for want of a proper solution."
    return sentences(f"{text}.", unscaled_test(findings, row, row.statistic_original, row.df))


def _uncertainty(findings: Findings) -> Iterator[str]:
    criterion = findings.criteria[0]
    own, others = findings.winner_and_others(criterion)
    if own is None or len(findings.originals) == 1:
        return
    adjusted = f" (adjusted rate {percent(own.rate_adjusted)})" if known(own.rate_adjusted) else ""
    rivals = [row for row in others if is_rival(row)]
    name = with_equivalents(findings, own.model)
    yield (
        f"Over {counted(own.samples, 'bootstrap sample')}, {name} was selected in "
        f"{percent(own.rate)}{adjusted}{f', beside {with_rates(rivals)}' if rivals else ''}."
    )
    yield failed_fits(findings)
    yield from (_confidence_set(findings, each) for each in findings.with_sets[:1])


def _confidence_set(findings: Findings, criterion: str) -> str:
    kept, assessed = findings.plausible(criterion), findings.assessed(criterion)
    members = f"only {model_name(kept[0])}" if len(kept) == 1 else model_names(kept)
    if len(kept) == len(findings.originals):
        members = "both models" if len(kept) == 2 else f"all {len(kept)} models"
    under = f" under {rule_in_words(findings, criterion)}" * (criterion != findings.criteria[0])
    confidence = level(findings.study.settings.alpha)
    text = f"The {confidence} model confidence set{under} contained {members}"
    if others := [model for model in findings.originals if model not in assessed]:
        text += f"; {model_names(others)} could not be assessed"
    return f"{text}."
