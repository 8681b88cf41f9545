"""What `power` found: how large a sample it takes to tell the models apart."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.simulating import Size
from mplus_boot.report.elements import Cell, Column, Plot, Section, Table, numbers, words
from mplus_boot.report.figures.rates import draw_power
from mplus_boot.report.levels import tests_a_variance
from mplus_boot.report.reliability import without_penalty
from mplus_boot.report.sections.answer import RIVAL
from mplus_boot.report.sections.nested import name_of_tests, negatives_left_out
from mplus_boot.report.sections.original import original_finding, rule_in_words
from mplus_boot.report.sections.rates import (
    CRITERIA_DRAWN,
    LINES_DRAWN,
    MONTE_CARLO,
    NONE_NOTE,
    ORDERS_SHOWN,
    SUMMED,
    feature_rates,
    rules_note,
)
from mplus_boot.report.simulation import weights_assumed
from mplus_boot.report.sizes import at_size, clusters_needed, size_of, sizes_in_words, sizes_tried
from mplus_boot.report.wording import (
    as_given,
    criterion_name,
    interval,
    known,
    listed,
    model_name,
    model_names,
    percent,
    percent_short_of,
    rate,
    sentences,
    whole,
)
from mplus_boot.summaries import tables
from mplus_boot.summaries.rules import NONE

_BEST_CASE = (
    "These are best-case figures: simulated data follow the population model exactly, and real "
    "data do not."
)
_TESTS_STATED = 3  # at most, in the findings. With more, all are left to their table
_Place = tuple[str, str]  # a row's subheading and name
_Rate = tuple[float, float, float]  # with the ends of its interval
_NOT_YET = (math.nan,) * 3


def power_finding(findings: Findings) -> list[str]:
    if not findings.rows(tables.SelectionRate):
        return [original_finding(findings), "No simulated data set has been fitted yet."]
    [population] = findings.rows(tables.PowerPopulation)
    model, sizes = population.model, sizes_tried(findings)
    source = f"{model_name(model)}, as fitted to the original data"
    if not population.candidate:
        source = f"the population model {model}, which is not one of the candidates"
    recovery = clusters_needed if sizes[0].clusters else _recovery
    describe = recovery if population.candidate else _favourite
    agreeing: dict[str, list[str]] = {}
    for criterion in findings.criteria:
        rule = rule_in_words(findings, criterion)
        agreeing.setdefault(describe(findings, criterion), []).append(rule)
    each = [f"Under {listed(rules)}, {outcome}." for outcome, rules in agreeing.items()]
    opening = f"Data were simulated from {source}, {sizes_in_words(sizes)}."
    failures = _own_failures(findings, model) if population.candidate else ""
    limits = sentences(_BEST_CASE, weights_assumed(findings))
    unpenalised = without_penalty(findings, (size.n for size in sizes))
    tests = _rejections(findings), _untested(findings)
    outcome = sentences(opening, *each, unpenalised, failures, *tests)
    return [outcome, limits, original_finding(findings)]


def _recovery(findings: Findings, criterion: str) -> str:
    [needed] = findings.under(criterion, tables.SizeNeeded)
    model, target = needed.model, percent(needed.target)
    name = model_name(model)
    path = [row for row in findings.under(criterion, tables.SelectionRate) if row.model == model]
    if not known(needed.n):
        return (
            f"the rate of {name} falls short of the {target} target even at "
            f"N = {path[-1].n:,}, where it is {percent_short_of(path[-1].rate, needed.target)}"
        )
    [row] = [row for row in path if row.n == needed.n]
    smallest = ", the smallest size tried" if row is path[0] and len(path) > 1 else ""
    close = " (with a Monte Carlo interval that reaches below the target)"
    return (
        f"the rate of {name} reaches the {target} target at N = {row.n:,}{smallest}, where it "
        f"is {percent(row.rate)}{close if row.rate_low < needed.target else ''}"
    )


def _favourite(findings: Findings, criterion: str) -> str:
    size = sizes_tried(findings)[-1]
    found = [row for row in findings.by_wins(criterion) if size_of(row) == size]
    if not found[0].wins:
        return f"no model is ever selected {at_size(size)}"
    top = [row.model for row in found if row.wins == found[0].wins]
    choice = f"{'a tie between ' if top[1:] else ''}{model_names(top)} ({percent(found[0].rate)})"
    return f"the most frequent choice {at_size(size)} is {choice}"


def _own_failures(findings: Findings, model: str) -> str:
    found = [row for row in findings.rows(tables.Convergence) if row.model == model and row.samples]
    worst = max(1 - row.convergence_rate for row in found)
    if worst < RIVAL:
        return ""
    return (
        f"In up to {percent(worst)} of the samples of one size, {model_name(model)} could not win "
        "because its own fit was not proper."
    )


def _rejections(findings: Findings) -> str:
    """Each test's rate at the first size and at the last."""
    paths: dict[str, list[tables.RejectionRate]] = {}
    for row in findings.rows(tables.RejectionRate):
        if row.samples:
            paths.setdefault(row.pair, []).append(row)
    if not 0 < len(paths) <= _TESTS_STATED:
        return ""
    each = []
    for pair, (first, *later) in paths.items():
        rates = [f"{percent(first.rejection_rate)} of the samples {at_size(size_of(first))}"]
        rates += [f"{percent(row.rejection_rate)} {at_size(size_of(row))}" for row in later[-1:]]
        each.append(f"the test of {pair} rejects in {listed(rates)}")
    return f"At the {as_given(findings.study.settings.alpha)} level, {'; '.join(each)}."


def _untested(findings: Findings) -> str:
    """The test and size with the largest share of samples left out, if that is large."""
    shares = [
        (row.left_out / (row.left_out + row.samples), row)
        for row in findings.rows(tables.RejectionRate)
        if row.left_out
    ]
    share, row = max(shares, key=lambda each: each[0], default=(0, None))
    if row is None or share < RIVAL:
        return ""
    return (
        f"The test of {row.pair} had no result in {percent(share)} of the samples "
        f"{at_size(size_of(row))}. Rejection rates count only samples with a result, and so "
        "overstate the chance that a study rejects."
    )


def power_section(findings: Findings) -> Section:
    if not findings.rows(tables.SelectionRate):
        return Section("Selection by sample size", [])
    details = *_feature_tables(findings), *_order_tables(findings), *_test_tables(findings)
    return Section("Selection by sample size", [_rates_table(findings), _plot(findings), *details])


def _band(band: str, size: Size) -> str:
    """Each size of clusters has rows of its own, and each number of them has columns."""
    own = f"clusters of {size.cluster_size:,}" if size.cluster_size else ""
    return ", ".join(filter(None, (band, own))) if band else own.capitalize()


def _by_size(
    stub: str, rates: Mapping[tuple[_Place, Size], _Rate], best: str | None = None
) -> tuple[list[Column], list[str]]:
    """Columns for each sample size, and the rows' subheadings. `rates` is by place and size."""
    bands = list(dict.fromkeys(band for (band, _), _ in rates))
    found: dict[str, dict[_Place, _Rate]] = {}
    for (band, name), size in sorted(rates, key=lambda key: bands.index(key[0][0])):
        group = f"{size.clusters:,} clusters" if size.clusters else str(size)
        found.setdefault(group, {})[_band(band, size), name] = rates[(band, name), size]
    places = list(dict.fromkeys(place for own in found.values() for place in own))
    columns = [words(stub, [name for _, name in places])]
    for group, own in found.items():
        shown = [own.get(at, _NOT_YET) for at in places]
        cells = [Cell(rate(r[0]), best=at[1] == best) for at, r in zip(places, shown, strict=True)]
        intervals = [interval(*each[1:]) for each in shown]
        columns += [numbers("Rate", cells, group), numbers("95% MC interval", intervals, group)]
    return columns, [band for band, _ in places]


def _samples_note(findings: Findings) -> str:
    counts = {size_of(row): row.samples for row in findings.rows(tables.SelectionRate)}
    if len(set(counts.values())) == 1:
        return f"Shares of {whole(max(counts.values()))} simulated samples of each size."
    each = [f"{count:,} {at_size(size)}" for size, count in counts.items()]
    return f"Shares of the simulated samples: {listed(each, most=None)}."


def _rates_table(findings: Findings) -> Table:
    [population] = findings.rows(tables.PowerPopulation)
    rates = {
        ((criterion_name(r.criterion), r.model), size_of(r)): (r.rate, r.rate_low, r.rate_high)
        for r in findings.rows(tables.SelectionRate)
    }
    columns, bands = _by_size("Model", rates, population.model if population.candidate else None)
    rules = rules_note(findings)
    note = sentences(_samples_note(findings), MONTE_CARLO, NONE_NOTE, rules)
    best = "the model that the data were simulated from."
    return Table("Best-case selection rates by sample size", columns, note, best, bands=bands)


def _feature_tables(findings: Findings) -> list[Table]:
    rates = {}
    for row in feature_rates(findings):
        place = f"{criterion_name(row.criterion)}: {row.feature}", row.value
        rates[place, size_of(row)] = row.rate, row.rate_low, row.rate_high
    columns, bands = _by_size("Feature", rates)
    note = sentences(SUMMED, MONTE_CARLO)
    table = Table("Best-case selection rates by model feature", columns, note, bands=bands)
    return [table] if rates else []


def _by_peak(rates: Iterable[tuple[str, float]]) -> list[str]:
    """The names, by their highest rate at any size. Ties keep their order."""
    peaks: dict[str, float] = {}
    for name, share in rates:
        peaks[name] = max(share, peaks.get(name, 0))
    return sorted(peaks, key=lambda name: -peaks[name])


def _order_tables(findings: Findings) -> list[Table]:
    found = findings.rows(tables.Ranking)
    shares = {(row.criterion, row.order, size_of(row)): row.rate for row in found}
    sizes, shown = sizes_tried(findings), []
    of_clusters = {size.cluster_size: size for size in sizes}.values()
    for criterion in findings.criteria:
        orders = _by_peak((row.order, row.rate) for row in found if row.criterion == criterion)
        shown += [(criterion, order, own) for own in of_clusters for order in orders[:ORDERS_SHOWN]]
    columns = [words("Ranking", [order for _, order, _ in shown])]
    for count in dict.fromkeys(size.clusters or size.n for size in sizes):
        tried = {s.cluster_size: s for s in sizes if (s.clusters or s.n) == count}
        cells = [
            rate(shares.get((name, order, tried[own.cluster_size]), 0))
            if own.cluster_size in tried
            else ""
            for name, order, own in shown
        ]
        columns += [numbers(f"{count:,}", cells, "Clusters" if sizes[0].clusters else "N")]
    note = "The best proper fits, best first. orders.csv lists every ranking that occurred."
    bands = [_band(criterion_name(criterion), own) for criterion, _, own in shown]
    title = "Best-case shares of the most frequent rankings"
    table = Table(title, columns, note, bands=bands, main=len(of_clusters) == 1)
    return [table] if shown and len(findings.originals) > 2 else []


def _fewest_tested(found: Sequence[tables.RejectionRate]) -> str:
    counts = [row.samples for row in found if row.left_out]
    return f", so a rate rests on as few as {min(counts):,}" if counts else ""


def _test_tables(findings: Findings) -> list[Table]:
    found = findings.rows(tables.RejectionRate)
    rates = {(("", r.pair), size_of(r)): (r.rejection_rate, r.rate_low, r.rate_high) for r in found}
    columns, bands = _by_size("Restricted vs full", rates)
    of_variances = [*dict.fromkeys(row.pair for row in found if tests_a_variance(findings, row))]
    note = sentences(
        f"Share with p < {as_given(findings.study.settings.alpha)}: the power where the population "
        "violates the restriction, and the Type I error rate where it does not. Samples in which "
        f"either fit is not proper are left out{_fewest_tested(found)}.",
        f"A test of a variance of 0 ({listed(of_variances)}) is conservative." * bool(of_variances),
        negatives_left_out(found),
        MONTE_CARLO,
    )
    tests = name_of_tests(findings, found)
    title = f"Best-case rejection rates of {tests[0].lower()}{tests[1:]}"
    table = Table(title, columns, note, bands=bands if any(bands) else ())
    return [table] if found else []


def _plot(findings: Findings) -> Plot:
    [population] = findings.rows(tables.PowerPopulation)
    selection = findings.rows(tables.SelectionRate)
    criteria = findings.criteria[:CRITERIA_DRAWN]
    peaks = _by_peak((row.model, row.rate) for row in selection if row.model != NONE)
    first = [population.model] if population.candidate else []
    models = list(dict.fromkeys([*first, *peaks]))[:LINES_DRAWN]
    others = f"Only {len(models)} leading models are shown." if len(peaks) > len(models) else ""
    titles, unit = findings.study.settings.labels.models, "Sample size"
    sizes = sizes_tried(findings)
    cluster_sizes = [*dict.fromkeys(size.cluster_size for size in sizes if size.cluster_size)]
    if len(cluster_sizes) > 1 and len({size.clusters for size in sizes}) == 1:
        unit = f"Cases in each of {sizes[0].clusters:,} clusters"
        selection = [replace(row, n=row.cluster_size or 0) for row in selection]
    elif sizes[0].clusters:
        unit = "Number of clusters"
        selection = [replace(row, n=row.clusters or 0) for row in selection]
        if len(cluster_sizes) > 1:  # the lines are then one model's
            others = f"Each line is the rate of {model_name(models[0])} for one size of clusters."
            own = (row for row in selection if row.model == models[0])
            selection = [replace(row, model=_band("", size_of(row))) for row in own]
            models, titles = [*dict.fromkeys(row.model for row in selection)], {}
    note = sentences(
        f"Data simulated from {model_name(population.model)}. Bands are 95% intervals of "
        "Monte Carlo error only, and the level line is the target of "
        f"{rate(population.target, 2)}.",
        others,
        _BEST_CASE,
    )
    draw = partial(draw_power, selection, criteria, models, population.target, titles, unit)
    return Plot("power", "Best-case selection rates by sample size", note, draw)
