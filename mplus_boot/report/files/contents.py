"""What a report holds, so that we can tell whether a later one makes it redundant."""

from collections.abc import Iterator, Mapping

from mplus_boot.analyses.base import ANALYSES
from mplus_boot.analyses.findings import Findings
from mplus_boot.digest import digest
from mplus_boot.report import lookup
from mplus_boot.version import __version__

# Any other setting, also one that is added later, makes another report when it changes.
_NO_BEARING_ON_RESULTS = ("title", "jobs", "slurm", "mplus", "timeout", "keep")
_SHOWN_BY_THE_FINDINGS = ("engine", "samples", "criteria", "rules", "nested", "estimates")
# The columns that say which question a table's row answers.
_QUESTIONS = {
    "choices": ("criterion", "description"),
    "tests": ("restricted", "full"),
    "bootstrap_tests": ("restricted", "full"),
    "split_tests": ("restricted", "full"),
    "population": ("model", "target"),
    "split": ("criterion", "model"),
}


def contents_of(findings: Findings) -> dict[str, int]:
    """A hash for each result and each condition of the results, with its number of samples."""
    contents = dict.fromkeys(_conditions(findings), 0)
    for row in lookup.rows(findings, "models"):
        if row["samples"]:
            contents[digest("fits", row["series"], row["model"])] = int(row["samples"])
    return contents


def extends(later: Mapping[str, int], earlier: Mapping[str, int]) -> bool:
    """Whether the later report has all that the earlier has, on at least as many samples."""
    return all(item in later and later[item] >= count for item, count in earlier.items())


def _conditions(findings: Findings) -> Iterator[str]:
    study, settings = findings.study, findings.study.settings
    left_out = {*_NO_BEARING_ON_RESULTS, *_SHOWN_BY_THE_FINDINGS, *ANALYSES}
    yield digest(
        "software", __version__, findings.version, findings.engine, findings.engine_version
    )
    yield digest("analysis", findings.analysis, settings.model_dump_json(exclude=left_out))
    yield digest("rows", *(study.given_rows or ()))
    yield from (digest("model", model.name, model.key) for model in study.models)
    if findings.analysis == "power":
        yield digest("population", study.population.key if study.population else None)
    if findings.analysis == "parametric":
        yield digest("min_usable", settings.parametric.min_usable)
    if settings.estimates:
        yield digest("estimates")
    for table, columns in _QUESTIONS.items():
        for row in lookup.rows(findings, table):
            yield digest(table, *(row[column] for column in columns))
