"""The table of the selected model's estimates, with intervals that allow for selection."""

from collections.abc import Collection, Sequence

from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.levels import random_slopes
from mplus_boot.report.elements import Cell, Table, filled, numbers, words
from mplus_boot.report.parameters import (
    bands,
    notation,
    row_name,
)
from mplus_boot.report.sections.effects import (
    KINDS,
    ROTATED,
    chosen_numbers,
    given_numbers,
    of_rotated_factors,
)
from mplus_boot.report.wording import (
    decimal,
    level,
    limits,
    listed,
    model_name,
    p_value,
    places_for,
    sentences,
)
from mplus_boot.results import Op, Parameter
from mplus_boot.summaries.conclusions import Conclusion
from mplus_boot.summaries.tables import Interval

_MOST_ROWS = 60


def intervals_tables(findings: Findings, every: Sequence[Interval]) -> list[Table]:
    """Of these rows of `shown_intervals`."""
    if not every:
        return []
    blocks = list(dict.fromkeys(row.parameter.block for row in every))
    if not (fit := findings.originals[every[0].model]).class_sizes:  # groups keep their order
        blocks = list(dict.fromkeys([*(p.block for p in fit.estimates.parameters), *blocks]))
    rows = sorted(every[:_MOST_ROWS], key=lambda row: blocks.index(row.parameter.block))
    alpha, is_selected = findings.study.settings.alpha, len(findings.originals) > 1
    group = "Allowing for selection" if is_selected else "Bootstrap"
    placed = [(row, places_for(row.se, 3)) for row in rows]
    estimates = [
        Cell(
            decimal(row.estimate, places),
            best=row.conclusion == Conclusion.HOLDS,
            flagged=row.conclusion == Conclusion.DEPENDS,
        )
        for row, places in placed
    ]
    envelopes = [limits(row.envelope_low, row.envelope_high, n) for row, n in placed]
    columns = [
        words("Parameter", [row_name(row.parameter, row.meaning) for row in rows]),
        numbers("Estimate", estimates),
        numbers("SE", [decimal(row.se, n) for row, n in placed]),
        numbers(f"{level(alpha)} CI", [limits(row.low, row.high, n) for row, n in placed], group),
        numbers("p", [p_value(row.p) for row in rows], group),
        numbers("Naive p", [p_value(row.naive_p) for row in rows]),
        numbers("Envelope", envelopes),
    ]
    model, given = findings.study.model(rows[0].model), given_numbers(findings)
    plain = [row for row in every if not of_rotated_factors(findings, row)]
    lie = "The limits lie" if plain == list(every) else "Other limits lie"
    critical = _critical_values(plain, random_slopes(model))
    least = 1 / (findings.finished + 1)
    is_at_least = least >= 0.001 and any(row.p == least for row in rows)
    note = sentences(
        "Unstandardised estimates.",
        notation([model], [row.parameter for row in rows]),
        ROTATED if len(plain) < len(every) else "",
        f"{lie} c standard errors from the estimate: {critical}." if plain else "",
        f"The resamples allow no p below {p_value(least)}." if is_at_least else "",
        "An interval is for the parameter's value in this model, which need not be its true value."
        if is_selected
        else "",
        "The envelope spans all candidates' naive intervals, and covers the true value if one "
        "candidate is right."
        if any(envelopes)
        else "",
        f"The choice of the {chosen_numbers(findings)} is not allowed for." if given else "",
        "" if findings.study.settings.parameters else "The file intervals.csv has every parameter.",
    )
    title = f"Estimates of {model_name(model.name)}{f', {given}' if given else ''}"
    flag = "Significant, but absent, not significant or reversed in some rival."
    parameters = [row.parameter for row in rows]
    table = Table(
        title,
        filled(columns),
        note,
        "significant effects that hold.",
        flag,
        bands(parameters, [model]),
        False,
    )
    return [table]


def _critical_values(rows: Sequence[Interval], slopes: Collection[str]) -> str:
    def kind(parameter: Parameter) -> Op:
        return Op.ON if parameter.op is Op.MEAN and parameter.lhs in slopes else parameter.op

    contested = {kind(row.parameter): row.critical for row in rows if not row.shared}
    texts = [f"{decimal(value, 1)} for the {KINDS[op]}" for op, value in contested.items()]
    parts = [f"c = {listed(texts, most=None)} that some candidates lack"] if texts else []
    if shared := [row.critical for row in rows if row.shared]:
        span = " to ".join(dict.fromkeys(decimal(value, 1) for value in (min(shared), max(shared))))
        parts.append(f"{span} for the rest" if parts else f"c = {span}")
    return ", and ".join(parts)
