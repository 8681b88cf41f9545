"""Tests of nested models: by their likelihood ratio, or by DIFFTEST."""

from collections.abc import Sequence

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.elements import Cell, Section, Table, filled, numbers, words
from mplus_boot.report.levels import is_two_level_pair, tests_a_variance
from mplus_boot.report.sections.rates import MONTE_CARLO
from mplus_boot.report.wording import (
    as_given,
    decimal,
    interval,
    listed,
    p_value,
    rate,
    sentences,
    whole,
)
from mplus_boot.summaries.tables import PairRow, RejectionRate

SCALED = "Scaled difference test, with each sample's own scaling factors."
_AT_LEAST_1 = "With two levels, a scaling correction below 1 is not applied."


def nested_section(findings: Findings) -> Section:
    found = findings.rows(RejectionRate)
    columns = [
        words("Restricted vs full", [Cell(row.pair, flagged=row.scaled) for row in found]),
        numbers("Chi2", [decimal(row.statistic_original) for row in found], "Original data"),
        numbers("df", [whole(row.df) for row in found], "Original data"),
        numbers("p", [p_value(row.p_original) for row in found], "Original data"),
    ]
    note, of_variances = "", [row for row in found if tests_a_variance(findings, row)]
    limits = ["" if row in of_variances else rate(row.null_high) for row in found]
    if findings.finished:
        group = "Resamples"
        no_result = ", or DIFFTEST has no result," * any(is_difftest(findings, r) for r in found)
        columns += [
            numbers("Used", [whole(row.samples) for row in found], group),
            numbers("Left out", [whole(row.left_out) for row in found], group),
            numbers("Rejected", [rate(row.rejection_rate) for row in found], group),
            numbers("95% MC interval", [interval(r.rate_low, r.rate_high) for r in found], group),
            numbers("Limit if true", limits, group),
        ]
        note = sentences(
            f"Rejected = share with p < {as_given(findings.study.settings.alpha)}. Resamples in "
            f"which either fit is not proper{no_result} are left out.",
            negatives_left_out(found),
            MONTE_CARLO,
            "Limit if true = the share that a true restriction seldom exceeds. Resampling inflates "
            "rejections, so only a share above this limit speaks against the restriction."
            * any(limits),
        )
    if of_variances:
        pairs = listed([row.pair for row in of_variances])
        lacks = ", and has no limit if true" * (bool(findings.finished) and any(limits))
        note = sentences(note, f"A test of a variance of 0 ({pairs}) is conservative{lacks}.")
    if any(row.scaled and is_two_level_pair(findings, row) for row in found):
        note = sentences(note, _AT_LEAST_1)
    table = Table(name_of_tests(findings, found), filled(columns), note, flag=SCALED)
    return Section("Tests of nested models", [table] if found else [])


def steps_to_winner(findings: Findings) -> dict[str, RejectionRate]:
    """The tests of the restrictions that the selected model has, by their pairs."""
    rows, on_the_way = findings.rows(RejectionRate), {findings.chosen(findings.criteria[0])}
    while further := {row.full for row in rows if row.restricted in on_the_way} - on_the_way:
        on_the_way |= further
    return {row.pair: row for row in rows if row.restricted in on_the_way}


def is_difftest(findings: Findings, row: PairRow) -> bool:
    return findings.study.model(row.full).spec.analysis.has_difftest


def name_of_tests(findings: Findings, rows: Sequence[PairRow]) -> str:
    """For the title of their table."""
    kinds = {is_difftest(findings, row) for row in rows}
    if True not in kinds:
        return "Likelihood-ratio tests"
    return "Chi-square difference tests" + " (DIFFTEST)" * (False not in kinds)


def negatives_left_out(found: Sequence[RejectionRate]) -> str:
    count = sum(row.negative for row in found)
    return f"Tests with a negative statistic ({count:,} in all) are left out too." if count else ""
