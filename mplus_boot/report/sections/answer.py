"""The answer of `run`: which models remain plausible, how often the selected one wins again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mplus_boot.analyses.candidates import classes_of
from mplus_boot.analyses.findings import Findings
from mplus_boot.report.sections.auxiliary import auxiliary_finding
from mplus_boot.report.sections.cautions import cautions, often_improper
from mplus_boot.report.sections.classes import stability_finding
from mplus_boot.report.sections.effects import effects_finding
from mplus_boot.report.sections.original import original_finding, rule_in_words
from mplus_boot.report.wording import (
    capitalised,
    counted,
    known,
    listed,
    model_name,
    model_names,
    percent,
    sentences,
    share_of,
)
from mplus_boot.results import FIT_INDICES
from mplus_boot.summaries import tables
from mplus_boot.summaries.intervals import LEAST_PROPER
from mplus_boot.summaries.rules import first_rule
from mplus_boot.summaries.tables import SelectionRate

RIVAL = 0.05  # the selection rate from which a model counts as a rival
_FAR_APART = 0.2  # the plain and the adjusted rate, for the difference to need explaining
_INFLATED = (
    "The adjusted rate is the better guide: a resample's repeated cases make every model fit "
    "worse, and the more so the more restrictions it has."
)
_NO_SET = (
    f"To tell which models remain plausible takes at least {LEAST_PROPER} resamples in which both "
    "the selected model and a rival have a proper fit."
)
_NO_RESAMPLES = "No resample has been fitted, so there are no selection rates."


def run_finding(findings: Findings) -> list[str]:
    """The paragraphs that open the report."""
    original = original_finding(findings)
    if not findings.finished:
        no_rates = _NO_RESAMPLES if findings.analysis == "run" else ""
        paragraphs = [sentences(original, *_other_criteria(findings), no_rates), cautions(findings)]
    elif len(findings.originals) == 1:
        [row] = findings.rows(tables.Convergence)
        proper = f"It has a proper fit in {share_of(row.proper, row.samples)}."
        paragraphs = [sentences(original, proper), stability_finding(findings), cautions(findings)]
    else:
        plausible, has_set = _plausible(findings), bool(findings.rows(tables.SetMember))
        paragraphs = [
            sentences(plausible, original) if has_set else sentences(original, plausible),
            sentences(_wins_again(findings), *_other_criteria(findings), *_disagreements(findings)),
            stability_finding(findings),
            effects_finding(findings),
            cautions(findings),
        ]
    paragraphs.insert(-1, auxiliary_finding(findings))
    return list(filter(None, paragraphs))


def _plausible(findings: Findings) -> str:
    members = findings.under(findings.criteria[0], tables.SetMember)
    kept = findings.plausible(findings.criteria[0])
    if findings.finished < LEAST_PROPER and findings.chosen(findings.criteria[0]):
        return f"To tell which models remain plausible takes at least {LEAST_PROPER} resamples."
    if not kept:
        has_rival = sum(fit.proper for fit in findings.originals.values()) > 1
        return _NO_SET if members and has_rival else ""
    assessed = len(findings.assessed(findings.criteria[0]))
    field = f"the {assessed} models" + (
        "" if assessed == len(members) else " that could be assessed"
    )
    if len(kept) == 1:
        return f"Of {field}, only {model_name(kept[0])} remains plausible."
    if len(kept) == assessed:
        return f"The data rule out {'neither' if assessed == 2 else 'none'} of {field}."
    classes = classes_of(findings.study)
    counts = sorted({classes[model] for model in kept})
    have = ""
    if len(counts) < len(kept) and len(counts) < len(set(classes.values())):
        numbers = listed([*map(str, counts[:-1]), counted(counts[-1], "class")], None, "or")
        have = f", {'both' if len(kept) == 2 else 'all'} with {numbers}"
    return f"Of {field}, {len(kept)} remain plausible: {model_names(kept)}{have}."


def with_rates(found: Sequence[SelectionRate]) -> str:
    texts = []
    for row in found:
        adjusted = f", adjusted {percent(row.rate_adjusted)}" if known(row.rate_adjusted) else ""
        texts.append(f"{model_name(row.model)} ({percent(row.rate)}{adjusted})")
    return listed(texts, most=4)


def is_rival(row: SelectionRate) -> bool:
    return row.rate >= RIVAL or row.rate_adjusted >= RIVAL


def with_equivalents(findings: Findings, model: str) -> str:
    """Its name as a winner, since the data cannot tell it from the models whose wins it takes."""
    others = [model_name(second) for first, second in findings.equivalent if first == model]
    return model_name(model) + f" (or the equivalent {listed(others, 4, 'or')})" * bool(others)


def _wins_again(findings: Findings) -> str:
    own, others = findings.winner_and_others(findings.criteria[0])
    if own is None:
        top = [row for row in others if row.wins == others[0].wins > 0]
        choice = f"The most frequent choice in {counted(findings.finished, 'resample')} was"
        return f"{choice} {'a tie between ' if top[1:] else ''}{with_rates(top)}." if top else ""
    name = with_equivalents(findings, own.model)
    text = f"With the comparison repeated, {name} won {share_of(own.wins, own.samples)}"
    if known(own.rate_adjusted) and percent(own.rate_adjusted) != percent(own.rate):
        text += (
            f", or {percent(own.rate_adjusted)} adjusted for the bias of resampling towards "
            "complex models"
        )
    return sentences(f"{text}.", _rivals(own, others), _chance(own, name))


def _chance(own: SelectionRate, name: str) -> str:
    low, high = own.new_study_low, own.new_study_high
    if not known(low):
        return ""
    span = f"lies between {percent(low)} and {percent(high)}"
    if high > 0.99:
        span = f"is at least {percent(low)}"
    elif low < 0.01:
        span = f"is at most {percent(high)}"
    return (
        f"With roughly 95% confidence, the chance that a new study of this size would select "
        f"{name} {span}."
    )


def _rivals(own: SelectionRate, others: Sequence[SelectionRate]) -> str:
    ahead = [row for row in others if row.wins > own.wins]
    tied = [row for row in others if row.wins == own.wins]
    behind = [row for row in others if row.wins < own.wins and is_rival(row)]
    if ahead or tied:
        rest = "Next came"
    elif behind:
        rest = "Its main rival was" if len(behind) == 1 else "Its main rivals were"
    else:
        return f"No other model won as many as {percent(RIVAL)}." if others else ""
    beaten = f"It was not the most frequent winner: {with_rates(ahead)} won more often."
    return sentences(
        beaten if ahead else "",
        f"It was matched by {with_rates(tied)}." if tied else "",
        f"{rest} {with_rates(behind)}." if behind else "",
    )


def other_choices(findings: Findings) -> dict[str | None, list[str]]:
    """The criteria after the first, by the model that they select."""
    by_choice = defaultdict(list)
    for criterion in findings.criteria[1:] if len(findings.originals) > 1 else ():
        by_choice[findings.chosen(criterion)].append(criterion)
    return by_choice


def _other_criteria(findings: Findings) -> Iterator[str]:
    """A sentence for each model that they select."""
    for model, criteria in other_choices(findings).items():
        rules = [rule_in_words(findings, criterion) for criterion in criteria]
        selects = "selects" if len(rules) == 1 else "select"
        if model is None:
            outcome = "no model"
        elif model == findings.chosen(findings.criteria[0]):
            outcome = f"{model_name(model)} too"
        else:
            own = [findings.winner_and_others(criterion)[0] for criterion in criteria]
            outcome = model_name(model) + _which_won([row for row in own if row])
        yield f"{capitalised(listed(rules, most=None))} {selects} {outcome}."


def _which_won(rows: Sequence[SelectionRate]) -> str:
    """With the adjusted rates, if a plain one would mislead."""
    text = f", which won {listed([percent(row.rate) for row in rows], None)} of the resamples"
    if any(abs(row.rate_adjusted - row.rate) >= _FAR_APART for row in rows):
        adjusted = [percent(r.rate_adjusted if known(r.rate_adjusted) else r.rate) for r in rows]
        text += f" (adjusted {listed(adjusted, None)})"
    return text if rows else ""


def leaders_by_rate(findings: Findings, criterion: str) -> tuple[SelectionRate, SelectionRate]:
    """The leader on the plain rate and that on the adjusted. In a tie, one that leads on both.

    Adjusted rates that are printed alike are tied.
    """
    rows = findings.by_wins(criterion)
    adjusted = {row.model: row.rate_adjusted if known(row.rate_adjusted) else 0 for row in rows}
    plain = max(rows, key=lambda row: (row.wins, adjusted[row.model]))
    other = max(rows, key=lambda row: (adjusted[row.model], row.wins))
    tied = percent(adjusted[plain.model]) == percent(adjusted[other.model])
    return plain, plain if tied else other


def _disagreements(findings: Findings) -> Iterator[str]:
    """What it means where the plain and the adjusted rate tell different stories."""
    by_pair = defaultdict(list)
    for criterion in findings.criteria:
        plain, adjusted = leaders_by_rate(findings, criterion)
        if plain is not adjusted:
            by_pair[plain.model, adjusted.model].append(rule_in_words(findings, criterion))
    for (first, second), rules in by_pair.items():
        under = f"Under {listed(rules, most=None)} the" if findings.criteria[1:] else "The"
        one, other = model_name(first), model_name(second)
        text = f"{under} plain rate favours {one}, but the adjusted rate favours {other}"
        more = _size(findings, first) - _size(findings, second)
        if more > 0 and not {first, second} & often_improper(findings):
            further = counted(more, "further parameter").removeprefix("1 ")
            yield (
                f"{text}: a resample's repeated cases reward the {further} of {one}, so its wins "
                "overstate the evidence for it."
            )
        else:
            yield f"{text}, so the rates give no ground to prefer either."
        return
    own, others = findings.winner_and_others(findings.criteria[0])
    if own and own.rate_adjusted - own.rate >= _FAR_APART:
        if first_rule(findings.study.settings)[1].statistics & set(FIT_INDICES):
            yield _INFLATED
            return
        larger = [row for row in others if _size(findings, row.model) > _size(findings, own.model)]
        if sum(row.rate - row.rate_adjusted for row in larger) >= _FAR_APART / 2:
            yield (
                f"Under {rule_in_words(findings, findings.criteria[0])} the adjusted rate is the "
                "better guide: a resample's repeated cases reward further parameters, so the "
                "larger models' wins overstate the evidence for them."
            )


def _size(findings: Findings, model: str) -> int:
    """Its free parameters, which a fit that failed may not know."""
    fits = findings.tables[tables.SampleFit.stem]
    sizes = fits.loc[fits["model"] == model, "n_parameters"].dropna()
    return int(sizes.iloc[0]) if len(sizes) else 0
