"""What `run` found, in plain sentences."""

from itertools import pairwise

from mplus_boot.analyses.findings import Findings
from mplus_boot.report import lookup
from mplus_boot.report.lookup import RIVAL, Row
from mplus_boot.report.sections.original import original_finding, rule_in_words
from mplus_boot.report.wording import (
    capitalised,
    counted,
    criterion_name,
    known,
    listed,
    model_name,
    percent,
    sentences,
)
from mplus_boot.summaries.rules import NONE

_RELIABLE = 0.9  # a model that is proper less often than this is called unstable
_NO_RESAMPLES = "No resample has been fitted, so there are no selection rates."
_BIAS_LEFT = (
    "Even the adjusted rate understates that of a true model with larger rivals, and the more so "
    "the more rivals it has."
)


def run_finding(findings: Findings) -> list[str]:
    """The paragraphs that open the report."""
    original = original_finding(findings)
    if not findings.finished:
        return [sentences(original, _NO_RESAMPLES)]
    if len(findings.originals) == 1:
        [row] = lookup.rows(findings, "models")
        return [f"{original} It has a proper fit in {_share(row['proper'], row['samples'])}."]
    criteria = lookup.criteria(findings)
    lead = criteria[0]
    paragraphs = [
        sentences(original, _repeat(findings, lead), _rivals(findings, lead)),
        sentences(*(_other_criterion(findings, *pair) for pair in pairwise(criteria))),
        sentences(_unstable(findings), _passed_over(findings, lead), _no_winner(findings, lead)),
        _roughness(findings, lead),
    ]
    return list(filter(None, paragraphs))


def _share(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'resample')} ({percent(count / total)})"


def _rate(row: Row) -> str:
    adjusted = f", adjusted {percent(row['rate_adjusted'])}" if known(row["rate_adjusted"]) else ""
    return percent(row["rate"]) + adjusted


def _with_rates(found: list[Row]) -> str:
    return listed([f"{model_name(row['model'])} ({_rate(row)})" for row in found], most=4)


def _standings(findings: Findings, criterion: str) -> tuple[Row | None, list[Row]]:
    """The original winner's rates, and those of the other models that ever win."""
    winner, found = lookup.chosen(findings, criterion), lookup.by_wins(findings, criterion)
    own = next((row for row in found if row["model"] == winner), None)
    return own, [row for row in found if row is not own and row["wins"]]


def _repeat(findings: Findings, criterion: str) -> str:
    own, _ = _standings(findings, criterion)
    if own is None:
        return ""
    share = _share(own["wins"], own["samples"])
    text = f"With the comparison repeated, {model_name(own['model'])} won {share}"
    if not known(own["rate_adjusted"]):
        return f"{text}."
    return (
        f"{text}. Adjusted for the bias of resampling towards complex models, "
        f"its rate is {percent(own['rate_adjusted'])}."
    )


def _rivals(findings: Findings, criterion: str) -> str:
    own, others = _standings(findings, criterion)
    if own is None:
        total = counted(findings.finished, "resample")
        return (
            f"The most frequent choice in {total} was {_most_frequent(others)}." if others else ""
        )
    if not others:
        return "No other model ever won." if own["wins"] else ""
    ahead = [row for row in others if row["wins"] > own["wins"]]
    level = [row for row in others if row["wins"] == own["wins"]]
    behind = [row for row in others if row["wins"] < own["wins"] and row["rate"] >= RIVAL]
    if not (ahead or level or behind):
        return f"No other model won as many as {percent(RIVAL)} of the resamples."
    if ahead or level:
        rest = "Next came"
    else:
        rest = "Its main rival was" if len(behind) == 1 else "Its main rivals were"
    return sentences(
        (
            f"It was not the most frequent winner: {_with_rates(ahead)} won more often."
            if ahead
            else ""
        ),
        f"It was matched by {_with_rates(level)}." if level else "",
        f"{rest} {_with_rates(behind)}." if behind else "",
    )


def _most_frequent(found: list[Row]) -> str:
    top = [row for row in found if row["wins"] == found[0]["wins"]]
    return ("a tie between " if len(top) > 1 else "") + _with_rates(top)


def _other_criterion(findings: Findings, previous: str, criterion: str) -> str:
    own, others = _standings(findings, criterion)
    rule = capitalised(rule_in_words(findings, criterion))
    if own is None:
        text = f"{rule} selects no model in the original data"
    else:
        also = "also " if own["model"] == lookup.chosen(findings, previous) else ""
        adjusted = own["rate_adjusted"]
        text = (
            f"{rule} {also}selects {model_name(own['model'])}, which won "
            f"{percent(own['rate'])} of the resamples"
            f"{f' (adjusted {percent(adjusted)})' if known(adjusted) else ''}"
        )
    if others and others[0]["wins"] > (own["wins"] if own else 0):
        text += f"; its most frequent choice was {_most_frequent(others)}"
    return f"{text}."


def _unstable(findings: Findings) -> str:
    rates = {row["model"]: row["convergence_rate"] for row in lookup.rows(findings, "models")}
    if min(rates.values()) == 1:
        return "Every fit to a resample was proper."
    shaky = sorted((model for model in rates if rates[model] < _RELIABLE), key=rates.__getitem__)
    if not shaky:
        return f"Every model had a proper fit in at least {percent(_RELIABLE)} of the resamples."
    winner = lookup.chosen(findings, lookup.lead(findings))
    caveat = ""
    if winner and winner in shaky:
        shaky.remove(winner)
        how_often = f"only {percent(rates[winner])}" if rates[winner] else "none"
        caveat = (
            f"The selected model is unstable: {model_name(winner)} had a proper fit in "
            f"{how_often} of the resamples, and could not win without one."
        )
    others = listed([f"{model_name(model)} ({percent(rates[model])})" for model in shaky], most=5)
    also = "also " if caveat else ""
    rest = (
        f"Fits were {also}proper in fewer than {percent(_RELIABLE)} of the resamples for {others}."
    )
    return sentences(caveat, rest if shaky else "")


def _passed_over(findings: Findings, criterion: str) -> str:
    found = lookup.by_wins(findings, criterion)
    count = sum(row["passed_over"] for row in found if known(row["passed_over"]))
    best = "would have won" if criterion in findings.study.settings.rules else ""
    best = best or f"had the lowest {criterion_name(criterion)}"
    share = _share(int(count), findings.finished)
    return f"In {share}, an improper fit {best} and was passed over." if count else ""


def _no_winner(findings: Findings, criterion: str) -> str:
    [row] = lookup.rows(findings, "selection", criterion=criterion, model=NONE)
    share = _share(row["wins"], row["samples"])
    return f"No model could be selected in {share}." if row["wins"] else ""


def _roughness(findings: Findings, criterion: str) -> str:
    own, others = _standings(findings, criterion)
    if not (own or others):
        return ""
    row = own or others[0]
    roughness = (
        f"These rates are rough. The 95% Monte Carlo interval for {model_name(row['model'])}, "
        f"{percent(row['rate_low'])} to {percent(row['rate_high'])}, covers only the error of "
        f"stopping at {counted(row['samples'], 'resample')}. All resamples come from one data "
        "set, so a rate is not the chance that a new study would select the model: between close "
        "rivals it can miss that by 25 percentage points or more, however many resamples are drawn."
    )
    has_several_rivals = known(row["rate_adjusted"]) and len(findings.originals) > 2
    return sentences(roughness, _BIAS_LEFT if has_several_rivals else "")
