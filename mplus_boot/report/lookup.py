"""What several parts of a report ask of the findings."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import pandas as pd

from mplus_boot.analyses.findings import Findings
from mplus_boot.results import CRITERIA
from mplus_boot.summaries.rules import NONE, rules_of

Row = dict[Any, Any]

RIVAL = 0.05  # the selection rate from which a model counts as a rival


def criteria(findings: Findings) -> list[str]:
    """The study's criteria and rules. The first leads the report."""
    return list(rules_of(findings.study.settings))


def lead(findings: Findings) -> str:
    return criteria(findings)[0]


def printed_criteria(findings: Findings) -> list[str]:
    """Those that a comparison table shows: the three that Mplus prints, and any other in use."""
    rules = rules_of(findings.study.settings).values()
    used = {"aic", "bic", "sabic"} | {n for rule in rules for n in (rule.lowest, *rule.majority)}
    return [name for name in CRITERIA if name in used]


def part(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows with these values in these columns."""
    for column, value in values.items():
        table = table[table[column] == value]
    return table


def rows(findings: Findings, table: str, **values: object) -> list[Row]:
    """A table's rows with these values. There are none if the findings lack the table."""
    if table not in findings.tables:
        return []
    return part(findings.tables[table], **values).to_dict("records")


def distinct(found: Iterable[Row], column: str) -> list[Any]:
    return list(dict.fromkeys(row[column] for row in found))


def chosen(findings: Findings, criterion: str) -> str | None:
    """The model that a criterion or rule selects in the original data."""
    model = rows(findings, "choices", criterion=criterion)[0]["model"]
    return None if model == NONE else model


def by_wins(findings: Findings, criterion: str, **values: object) -> list[Row]:
    """The models' selection rates, the highest first."""
    found = rows(findings, "selection", criterion=criterion, **values)
    return sorted((row for row in found if row["model"] != NONE), key=lambda row: -row["wins"])


def feature_rates(findings: Findings, **values: object) -> list[Row]:
    """The rates by feature, without features whose rates only repeat those of the models."""
    found = [row for row in rows(findings, "features", **values) if row["value"] != NONE]
    levels = Counter(feature for feature, _ in {(row["feature"], row["value"]) for row in found})
    return [row for row in found if levels[row["feature"]] < len(findings.originals)]


def leading_models(findings: Findings, most: int = 3) -> list[str]:
    """The original winner and its rivals, as far as their original fits are proper."""
    criterion = lead(findings)
    basis = rules_of(findings.study.settings)[criterion].lowest or "bic"
    proper = [name for name, fit in findings.originals.items() if fit.proper]
    proper.sort(key=lambda name: findings.originals[name].criterion(basis) or 0)
    rates = by_wins(findings, criterion) if findings.analysis == "run" else []
    rivals = [row["model"] for row in rates if row["rate"] >= RIVAL]
    winner = chosen(findings, criterion)
    leaders = list(dict.fromkeys(name for name in (winner, *rivals) if name and name in proper))
    # Without a rival in the resamples, the runner-up in the original data stands in.
    others = [name for name in proper if name not in leaders]
    return (leaders + others[: max((2 if rates else most) - len(leaders), 0)])[:most]
