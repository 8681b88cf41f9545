"""How often the fits were proper, and why the others were not."""

from collections import Counter
from collections.abc import Sequence

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.elements import Column, Section, Table, filled, numbers, words
from mplus_boot.report.files.privacy import without_folders
from mplus_boot.report.wording import (
    capitalised,
    counted,
    criterion_name,
    decimal,
    model_name,
    rate,
    sentences,
    status_name,
    whole,
)
from mplus_boot.summaries.tables import Convergence, Failure

_REASONS_SHOWN = 3
_ESCALATED = "Escalated = samples in which the best loglikelihood did not replicate at first."


def convergence_section(findings: Findings) -> Section:
    if not findings.finished:
        return Section("Convergence", [])
    first = _resampled(findings) if findings.analysis == "run" else _simulated(findings)
    return Section("Convergence", [first, *_failure_tables(findings)])


def _unless_all_zero(heading: str, counts: Sequence[int], group: str = "") -> Column:
    return numbers(heading, [whole(count) if any(counts) else "" for count in counts], group)


def _moments(group: str, found: Sequence[tuple[float, float, int]]) -> list[Column]:
    means, deviations, counts = zip(*found, strict=True)
    return [
        numbers("M", [decimal(mean, 1) for mean in means], group),
        numbers("SD", [decimal(deviation, 1) for deviation in deviations], group),
        _unless_all_zero("n", counts, group),
    ]


def _resampled(findings: Findings) -> Table:
    found, criterion = findings.rows(Convergence), findings.criteria[0]
    reference = found[0].reference if len(found) > 1 else None
    passed = {row.model: row.passed_over for row in findings.by_wins(criterion)}
    paired = [(r.bic_difference_mean, r.bic_difference_sd, r.bic_difference_count) for r in found]
    columns = [
        words("Model", [row.model for row in found]),
        numbers("Proper", [rate(row.convergence_rate) for row in found]),
        _unless_all_zero("Escalated", [row.escalated for row in found]),
        _unless_all_zero("Passed over", [passed[row.model] or 0 for row in found]),
        *_moments("BIC", [(row.bic_mean, row.bic_sd, row.bic_count) for row in found]),
        *(_moments("BIC difference", paired) if reference else []),
    ]
    headings = {text for column in filled(columns) for text in (column.heading, column.group)}
    explanations = {
        "Proper": "Proper = convergence rate: the share of "
        f"{counted(findings.finished, 'resample')} with a converged, admissible fit.",
        "Escalated": _ESCALATED,
        "Passed over": "Passed over = resamples in which the model would have won under "
        f"{criterion_name(criterion)} had its fit been proper.",
        "BIC": "BIC is summarised over the proper fits.",
        "BIC difference": f"The difference is from the BIC of {model_name(reference or '')}, the "
        "original BIC winner, in the same resample, where both fits are proper.",
    }
    note = sentences(*(text for heading, text in explanations.items() if heading in headings))
    return Table("Convergence and BIC in the resamples", filled(columns), note)


def _simulated(findings: Findings) -> Table:
    found = [row for row in findings.rows(Convergence) if row.samples]
    columns = [
        words("Model", [row.model for row in found]),
        numbers("Samples", [whole(row.samples) for row in found]),
        numbers("Proper", [whole(row.proper) for row in found]),
        numbers("Rate", [rate(row.convergence_rate) for row in found]),
        _unless_all_zero("Escalated", [row.escalated for row in found]),
    ]
    escalated = any(row.escalated for row in found)
    note = sentences("Proper = converged and admissible.", _ESCALATED if escalated else "")
    bands = [capitalised(row.series) for row in found]
    title = "Convergence in the simulated samples"
    return Table(title, filled(columns), note, bands=bands, main=False)


def _failure_tables(findings: Findings) -> list[Table]:
    reasons: dict[str, Counter[tuple[str, str]]] = {name: Counter() for name in findings.originals}
    for row in findings.rows(Failure):
        reasons[row.model][row.status, without_folders(row.reason)] += row.count
    reasons = {model: counts for model, counts in reasons.items() if counts}
    return [_statuses(reasons), _commonest(reasons)] if reasons else []


def _statuses(reasons: dict[str, Counter[tuple[str, str]]]) -> Table:
    by_status: dict[str, Counter[str]] = {}
    for model, counts in reasons.items():
        for (status, _), count in counts.items():
            by_status.setdefault(status, Counter())[model] += count
    columns = [
        numbers(capitalised(status_name(status)), [whole(counts[model]) for model in reasons])
        for status, counts in sorted(by_status.items(), key=lambda item: -item[1].total())
    ]
    totals = numbers("Total", [whole(counts.total()) for counts in reasons.values()])
    return Table(
        "Fits that were not proper, by kind of failure",
        [words("Model", reasons), *columns, *([totals] if len(columns) > 1 else [])],
        "Numbers of samples. Each fit counts once, under its first fault.",
    )


def _commonest(reasons: dict[str, Counter[tuple[str, str]]]) -> Table:
    models, texts, counts = [], [], []
    for model, own in reasons.items():
        ranked = [(why or status_name(status), n) for (status, why), n in own.most_common()]
        if len(ranked) > _REASONS_SHOWN + 1:
            rest = ranked[_REASONS_SHOWN:]
            ranked[_REASONS_SHOWN:] = [(f"{len(rest)} other reasons", sum(n for _, n in rest))]
        models += [model] + [""] * (len(ranked) - 1)
        texts += [text for text, _ in ranked]
        counts += [whole(count) for _, count in ranked]
    return Table(
        "Each model's commonest reasons for failure",
        [words("Model", models), words("Reason", texts), numbers("Fits", counts)],
        "The file failures.csv lists every reason.",
        main=False,
    )
