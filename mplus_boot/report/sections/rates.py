"""Selection rates from resampling: by model, by feature and by ranking."""

from collections.abc import Sequence
from functools import partial

from mplus_boot.analyses.findings import Findings
from mplus_boot.report import lookup
from mplus_boot.report.blocks import (
    Block,
    Cell,
    Column,
    Plot,
    Section,
    Table,
    filled,
    numbers,
    words,
)
from mplus_boot.report.figures.rates import draw_gaps, draw_rates, draw_stability
from mplus_boot.report.lookup import Row
from mplus_boot.report.wording import (
    abbreviations,
    counted,
    criterion_name,
    interval,
    known,
    rate,
    sentences,
    whole,
)
from mplus_boot.summaries.rules import NONE

MONTE_CARLO = "MC = Monte Carlo: an interval covers only the error of a limited number of samples."
NO_WINNER = f"{NONE} = samples in which no model could be selected."
_ADJUSTED = "Adj. = adjusted for the bias of resampling towards complex models."
_CRITERIA_DRAWN = 3
_LINES_DRAWN = 6
_ORDERS_SHOWN = 6


def rates_section(findings: Findings) -> Section:
    blocks: list[Block] = []
    if "selection" in findings.tables and len(findings.originals) > 1:
        blocks = [
            _rates_table(findings),
            _rates_plot(findings),
            *_feature_tables(findings),
            *_gap_plots(findings),
            *_order_tables(findings),
            *_stability_plots(findings),
        ]
    return Section("Selection rates", blocks)


def _rate_columns(found: Sequence[Row], group: str, best: str | None = None) -> list[Column]:
    """A rate with its interval and its adjustment. The rate of the model `best` stands out."""
    rates = [Cell(rate(row["rate"]), best=bool(best) and row["model"] == best) for row in found]
    intervals = [interval(row["rate_low"], row["rate_high"]) for row in found]
    return filled(
        [
            numbers("Rate", rates, group),
            numbers("95% MC interval", intervals, group),
            numbers("Adj.", [rate(row["rate_adjusted"]) for row in found], group),
        ]
    )


def rules_note(findings: Findings) -> str:
    """What the criteria's and the rules' names stand for."""
    rules = findings.study.settings.rules
    own = (row for row in lookup.rows(findings, "choices") if row["criterion"] in rules)
    described = (f"{row['criterion']} = {row['description']}." for row in own)
    return sentences(abbreviations(lookup.criteria(findings)), *described)


def _note(findings: Findings, found: Sequence[Row]) -> str:
    return sentences(
        f"Shares of all {counted(findings.finished, 'resample')}; only a proper fit can win.",
        MONTE_CARLO,
        _ADJUSTED if any(known(row["rate_adjusted"]) for row in found) else "",
        NO_WINNER,
        rules_note(findings),
    )


def _rates_table(findings: Findings) -> Table:
    everything = lookup.rows(findings, "selection")
    columns = [words("Model", lookup.distinct(everything, "model"))]
    for criterion in lookup.criteria(findings):
        found = lookup.rows(findings, "selection", criterion=criterion)
        columns += _rate_columns(
            found, criterion_name(criterion), lookup.chosen(findings, criterion)
        )
    best = "the model selected in the original data."
    return Table("Bootstrap selection rates", columns, _note(findings, everything), best)


def _feature_tables(findings: Findings) -> list[Table]:
    first = lookup.feature_rates(findings, criterion=lookup.lead(findings))
    columns = [words("Feature", [str(row["value"]) for row in first])]
    for criterion in lookup.criteria(findings):
        found = lookup.feature_rates(findings, criterion=criterion)
        columns += _rate_columns(found, criterion_name(criterion))
    note = sentences(
        "Each rate is the sum over the models that have the feature.",
        MONTE_CARLO,
        _ADJUSTED
        if any(known(row["rate_adjusted"]) for row in lookup.feature_rates(findings))
        else "",
    )
    bands = [row["feature"] for row in first]
    return [Table("Selection rates by model feature", columns, note, bands=bands)] if first else []


def _order_tables(findings: Findings) -> list[Table]:
    shown = [
        row
        for criterion in lookup.criteria(findings)
        for row in lookup.rows(findings, "orders", criterion=criterion)[:_ORDERS_SHOWN]
    ]
    if not shown or len(findings.originals) < 3:
        return []
    columns = [
        words("Ranking", [row["order"] for row in shown]),
        numbers("Resamples", [whole(row["count"]) for row in shown]),
        numbers("Share", [rate(row["rate"]) for row in shown]),
    ]
    note = "The best proper fits, best first. These shares are not adjusted."
    bands = [criterion_name(row["criterion"]) for row in shown]
    return [Table("The most frequent rankings", columns, note, bands=bands, main=False)]


def _rates_plot(findings: Findings) -> Plot:
    criteria = lookup.criteria(findings)[:_CRITERIA_DRAWN]
    selection = findings.tables["selection"]
    winners = {criterion: lookup.chosen(findings, criterion) for criterion in criteria}
    note = (
        f"Share of {counted(findings.finished, 'resample')} in which each model was selected. "
        "The intervals cover Monte Carlo error only."
    )
    return Plot("rates", "Selection rates by model", note, partial(draw_rates, selection, winners))


def _gap_plots(findings: Findings) -> list[Plot]:
    if "gaps" not in findings.tables:
        return []
    criterion = findings.tables["gaps"]["criterion"].iloc[0]
    gaps = lookup.part(findings.tables["gaps"], criterion=criterion)
    rule = findings.study.settings.rules.get(criterion)
    name = criterion_name(str(rule.lowest) if rule else criterion)
    note = (
        f"Each proper fit's {name} less that of its resample's winner, so 0 is a win. The mark is "
        "the median, the box holds the middle 50% of the fits and the line 90%. The scale is "
        "linear up to 10 and logarithmic beyond. In brackets, the number of fits."
    )
    title = "How far each model lies behind the winner"
    return [Plot("gaps", title, note, partial(draw_gaps, gaps, name))]


def _stability_plots(findings: Findings) -> list[Plot]:
    criterion = lookup.lead(findings)
    winners = [row["model"] for row in lookup.by_wins(findings, criterion) if row["wins"]]
    if findings.finished < 2 or not winners:
        return []
    paths = lookup.part(findings.tables["stability"], criterion=criterion)
    note = sentences(
        f"Unadjusted rates under {criterion_name(criterion)}, from the first so many resamples.",
        (
            f"Only the {_LINES_DRAWN} most frequent winners are shown."
            if len(winners) > _LINES_DRAWN
            else ""
        ),
        "Lines that still move at the right call for more resamples.",
    )
    draw = partial(draw_stability, paths, winners[:_LINES_DRAWN])
    return [Plot("stability", "Selection rates as the resamples accumulate", note, draw)]
