"""What `run` found: the selection rates in sentences, and by model, feature and ranking."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.elements import Cell, Column, Plot, Section, Table, filled, numbers, words
from mplus_boot.report.figures.rates import draw_gaps, draw_rates, draw_stability
from mplus_boot.report.sections.original import original_finding, rule_in_words
from mplus_boot.report.wording import (
    abbreviations,
    capitalised,
    counted,
    criterion_name,
    interval,
    known,
    listed,
    model_name,
    percent,
    rate,
    sentences,
    whole,
)
from mplus_boot.summaries import tables
from mplus_boot.summaries.rules import NONE
from mplus_boot.summaries.tables import RateRow, SelectionRate

MONTE_CARLO = "MC = Monte Carlo: an interval covers only the error of a limited number of samples."
NONE_NOTE = f"{NONE} = samples in which no model could be selected."
SUMMED = "Each rate is the sum over the models that have the feature."
_ADJUSTED = "Adj. = adjusted for the bias of resampling towards complex models."
CRITERIA_DRAWN = 3
LINES_DRAWN = 6
ORDERS_SHOWN = 6
RIVAL = 0.05  # the selection rate from which a model counts as a rival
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
        [row] = findings.rows(tables.Convergence)
        return [f"{original} It has a proper fit in {_share(row.proper, row.samples)}."]
    criteria = findings.criteria
    lead = criteria[0]
    own, others = _winner_and_others(findings, lead)
    paragraphs = [
        sentences(original, _wins_again(own) if own else "", _rivals(findings, own, others)),
        sentences(*(_other_criterion(findings, *pair) for pair in pairwise(criteria))),
        sentences(_unstable(findings), _passed_over(findings, lead), _no_winner(findings, lead)),
        _roughness(findings, own or others[0]) if own or others else "",
    ]
    return list(filter(None, paragraphs))


def _share(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'resample')} ({percent(count / total)})"


def _with_rates(found: list[SelectionRate]) -> str:
    texts = []
    for row in found:
        adjusted = f", adjusted {percent(row.rate_adjusted)}" if known(row.rate_adjusted) else ""
        texts.append(f"{model_name(row.model)} ({percent(row.rate)}{adjusted})")
    return listed(texts, most=4)


def _winner_and_others(
    findings: Findings, criterion: str
) -> tuple[SelectionRate | None, list[SelectionRate]]:
    """The original winner's rates, and those of the other models that ever win."""
    winner, found = findings.chosen(criterion), findings.by_wins(criterion)
    own = next((row for row in found if row.model == winner), None)
    return own, [row for row in found if row is not own and row.wins]


def _wins_again(own: SelectionRate) -> str:
    share = _share(own.wins, own.samples)
    text = f"With the comparison repeated, {model_name(own.model)} won {share}"
    if not known(own.rate_adjusted):
        return f"{text}."
    return (
        f"{text}. Adjusted for the bias of resampling towards complex models, "
        f"its rate is {percent(own.rate_adjusted)}."
    )


def _rivals(findings: Findings, own: SelectionRate | None, others: list[SelectionRate]) -> str:
    if own is None:
        choice = f"The most frequent choice in {counted(findings.finished, 'resample')}"
        return f"{choice} was {_most_frequent(others)}." if others else ""
    if not others:
        return "No other model ever won." if own.wins else ""
    ahead = [row for row in others if row.wins > own.wins]
    tied = [row for row in others if row.wins == own.wins]
    behind = [row for row in others if row.wins < own.wins and row.rate >= RIVAL]
    if not (ahead or tied or behind):
        return f"No other model won as many as {percent(RIVAL)} of the resamples."
    if ahead or tied:
        rest = "Next came"
    else:
        rest = "Its main rival was" if len(behind) == 1 else "Its main rivals were"
    beaten = f"It was not the most frequent winner: {_with_rates(ahead)} won more often."
    return sentences(
        beaten if ahead else "",
        f"It was matched by {_with_rates(tied)}." if tied else "",
        f"{rest} {_with_rates(behind)}." if behind else "",
    )


def _most_frequent(found: list[SelectionRate]) -> str:
    top = [row for row in found if row.wins == found[0].wins]
    return ("a tie between " if len(top) > 1 else "") + _with_rates(top)


def _other_criterion(findings: Findings, previous: str, criterion: str) -> str:
    own, others = _winner_and_others(findings, criterion)
    rule = capitalised(rule_in_words(findings, criterion))
    if own is None:
        text = f"{rule} selects no model in the original data"
    else:
        also = "also " if own.model == findings.chosen(previous) else ""
        adjusted = own.rate_adjusted
        text = (
            f"{rule} {also}selects {model_name(own.model)}, which won "
            f"{percent(own.rate)} of the resamples"
            f"{f' (adjusted {percent(adjusted)})' if known(adjusted) else ''}"
        )
    if others and others[0].wins > (own.wins if own else 0):
        text += f"; its most frequent choice was {_most_frequent(others)}"
    return f"{text}."


def _unstable(findings: Findings) -> str:
    rates = {row.model: row.convergence_rate for row in findings.rows(tables.Convergence)}
    if min(rates.values()) == 1:
        return "Every fit to a resample was proper."
    unstable = sorted((model for model in rates if rates[model] < _RELIABLE), key=rates.__getitem__)
    if not unstable:
        return f"Every model had a proper fit in at least {percent(_RELIABLE)} of the resamples."
    winner = findings.chosen(findings.criteria[0])
    caveat = ""
    if winner and winner in unstable:
        unstable.remove(winner)
        how_often = f"only {percent(rates[winner])}" if rates[winner] else "none"
        caveat = (
            f"The selected model is unstable: {model_name(winner)} had a proper fit in "
            f"{how_often} of the resamples, and could not win without one."
        )
    others = listed([f"{model_name(name)} ({percent(rates[name])})" for name in unstable], most=5)
    also = "also " if caveat else ""
    rest = f"Fits were {also}proper in fewer than {percent(_RELIABLE)} of the resamples"
    return sentences(caveat, f"{rest} for {others}." if others else "")


def _passed_over(findings: Findings, criterion: str) -> str:
    count = sum(row.passed_over or 0 for row in findings.by_wins(criterion))
    is_rule = criterion in findings.study.settings.rules
    best = "would have won" if is_rule else f"had the lowest {criterion_name(criterion)}"
    share = _share(count, findings.finished)
    return f"In {share}, an improper fit {best} and was passed over." if count else ""


def _no_winner(findings: Findings, criterion: str) -> str:
    [row] = (row for row in findings.under(criterion, SelectionRate) if row.model == NONE)
    share = _share(row.wins, row.samples)
    return f"No model could be selected in {share}." if row.wins else ""


def _roughness(findings: Findings, row: SelectionRate) -> str:
    roughness = (
        f"These rates are rough. The 95% Monte Carlo interval for {model_name(row.model)}, "
        f"{percent(row.rate_low)} to {percent(row.rate_high)}, covers only the error of "
        f"stopping at {counted(row.samples, 'resample')}. All resamples come from one data "
        "set, so a rate is not the chance that a new study would select the model: between close "
        "rivals it can miss that by 25 percentage points or more, however many resamples are drawn."
    )
    has_several_rivals = known(row.rate_adjusted) and len(findings.originals) > 2
    return sentences(roughness, _BIAS_LEFT if has_several_rivals else "")


def rates_section(findings: Findings) -> Section:
    if not findings.finished or len(findings.originals) == 1:
        return Section("Selection rates", [])
    details = _feature_tables(findings) + _gap_plots(findings) + _order_tables(findings)
    details += _stability_plots(findings)
    return Section("Selection rates", [_rates_table(findings), _rates_plot(findings), *details])


def _rate_columns(criterion: str, found: Sequence[RateRow], best: RateRow | None) -> list[Column]:
    """A rate with its interval and its adjustment. The rate of the row `best` stands out."""
    group = criterion_name(criterion)
    return [
        numbers("Rate", [Cell(rate(row.rate), best=row is best) for row in found], group),
        numbers("95% MC interval", [interval(r.rate_low, r.rate_high) for r in found], group),
        numbers("Adj.", [rate(row.rate_adjusted) for row in found], group),
    ]


def rules_note(findings: Findings) -> str:
    """What the criteria's and the rules' names stand for."""
    rules = findings.study.settings.rules
    own = (row for row in findings.rows(tables.Choice) if row.criterion in rules)
    described = (f"{row.criterion} = {row.description}." for row in own)
    return sentences(abbreviations(findings.criteria), *described)


def _adjusted_note(found: Sequence[RateRow]) -> str:
    return _ADJUSTED if any(known(row.rate_adjusted) for row in found) else ""


def _rates_table(findings: Findings) -> Table:
    columns = [words("Model", [*findings.originals, NONE])]
    for criterion in findings.criteria:
        found, winner = findings.under(criterion, SelectionRate), findings.chosen(criterion)
        own = next((row for row in found if row.model == winner), None)
        columns += _rate_columns(criterion, found, own)
    note = sentences(
        f"Shares of all {counted(findings.finished, 'resample')}; only a proper fit can win.",
        MONTE_CARLO,
        _adjusted_note(findings.rows(SelectionRate)),
        NONE_NOTE,
        rules_note(findings),
    )
    best = "the model selected in the original data."
    return Table("Bootstrap selection rates", filled(columns), note, best)


def feature_rates(findings: Findings) -> list[tables.FeatureRate]:
    """The rates by feature, without features whose rates only repeat those of the models."""
    found = [row for row in findings.rows(tables.FeatureRate) if row.value != NONE]
    values = Counter(feature for feature, _ in {(row.feature, row.value) for row in found})
    return [row for row in found if values[row.feature] < len(findings.originals)]


def _feature_tables(findings: Findings) -> list[Table]:
    found = feature_rates(findings)
    first = [row for row in found if row.criterion == findings.criteria[0]]
    columns = [words("Feature", [row.value for row in first])]
    for name in findings.criteria:
        columns += _rate_columns(name, [row for row in found if row.criterion == name], None)
    note = sentences(SUMMED, MONTE_CARLO, _adjusted_note(found))
    bands = [row.feature for row in first]
    table = Table("Selection rates by model feature", filled(columns), note, bands=bands)
    return [table] if found else []


def _order_tables(findings: Findings) -> list[Table]:
    rankings = (findings.under(criterion, tables.Ranking) for criterion in findings.criteria)
    shown = [row for own in rankings for row in own[:ORDERS_SHOWN]]
    if not shown or len(findings.originals) < 3:
        return []
    columns = [
        words("Ranking", [row.order for row in shown]),
        numbers("Resamples", [whole(row.count) for row in shown]),
        numbers("Share", [rate(row.rate) for row in shown]),
    ]
    note = "The best proper fits, best first. These shares are not adjusted."
    bands = [criterion_name(row.criterion) for row in shown]
    return [Table("The most frequent rankings", columns, note, bands=bands, main=False)]


def _rates_plot(findings: Findings) -> Plot:
    criteria = findings.criteria[:CRITERIA_DRAWN]
    selection = findings.rows(SelectionRate)
    winners = {criterion: findings.chosen(criterion) for criterion in criteria}
    note = (
        f"Share of {counted(findings.finished, 'resample')} in which each model was selected. "
        "The intervals cover Monte Carlo error only."
    )
    return Plot("rates", "Selection rates by model", note, partial(draw_rates, selection, winners))


def _gap_plots(findings: Findings) -> list[Plot]:
    if not (found := findings.rows(tables.Gap)):
        return []
    criterion = found[0].criterion
    rule = findings.study.settings.rules.get(criterion)
    name = criterion_name(str(rule.lowest) if rule else criterion)
    note = (
        f"Each proper fit's {name} less that of its resample's winner, so 0 is a win. The mark is "
        "the median, the box holds the middle 50% of the fits and the line 90%. The scale is "
        "linear up to 10 and logarithmic beyond. In brackets, the number of fits."
    )
    title = "How far each model lies behind the winner"
    own = findings.under(criterion, tables.Gap)
    return [Plot("gaps", title, note, partial(draw_gaps, own, name))]


def _stability_plots(findings: Findings) -> list[Plot]:
    criterion = findings.criteria[0]
    winners = [row.model for row in findings.by_wins(criterion) if row.wins]
    if findings.finished < 2 or not winners:
        return []
    only = f"Only the {LINES_DRAWN} most frequent winners are shown."
    note = sentences(
        f"Unadjusted rates under {criterion_name(criterion)}, from the first so many resamples.",
        only if len(winners) > LINES_DRAWN else "",
        "Lines that still move at the right call for more resamples.",
    )
    paths = findings.under(criterion, tables.RunningRate)
    draw = partial(draw_stability, paths, winners[:LINES_DRAWN])
    return [Plot("stability", "Selection rates as the resamples accumulate", note, draw)]
