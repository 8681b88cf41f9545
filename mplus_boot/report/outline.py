"""Which sections each analysis's report has, and in which order."""

from collections.abc import Callable
from typing import NamedTuple

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.elements import Paragraph, Report, Section
from mplus_boot.report.files.privacy import without_folders
from mplus_boot.report.sections.convergence import convergence_section
from mplus_boot.report.sections.leaders import leaders_section
from mplus_boot.report.sections.method import method_sections
from mplus_boot.report.sections.nested import nested_section
from mplus_boot.report.sections.original import original_section
from mplus_boot.report.sections.parametric import parametric_finding, parametric_section
from mplus_boot.report.sections.power import power_finding, power_section
from mplus_boot.report.sections.repeat import engine_in_words, repeat_section
from mplus_boot.report.sections.run import rates_section, run_finding
from mplus_boot.report.sections.split import split_finding, split_section


class _Outline(NamedTuple):
    name: str
    finding: Callable[[Findings], list[str]]
    sections: tuple[Callable[[Findings], Section], ...]


_OUTLINES = {
    "run": _Outline(
        "Bootstrap model selection",
        run_finding,
        (original_section, rates_section, convergence_section, nested_section, leaders_section),
    ),
    "parametric": _Outline(
        "Parametric bootstrap",
        parametric_finding,
        (original_section, parametric_section, convergence_section, leaders_section),
    ),
    "power": _Outline(
        "Power to tell the models apart",
        power_finding,
        (original_section, power_section, convergence_section),
    ),
    "split": _Outline("Split-half inference", split_finding, (split_section, original_section)),
}


def finding_section(findings: Findings) -> Section:
    """The finding, then every note. That a run is unfinished comes before all else."""
    texts = _OUTLINES[findings.analysis].finding(findings)
    if findings.finished < findings.planned:
        texts[0] = f"These results are provisional. {texts[0]}"
    notes = map(without_folders, findings.notes)
    return Section("Findings", [Paragraph(text) for text in (*texts, *notes)])


def result_sections(findings: Findings) -> list[Section]:
    return [section(findings) for section in _OUTLINES[findings.analysis].sections]


def build_report(findings: Findings) -> Report:
    name, title = _OUTLINES[findings.analysis].name, findings.study.settings.title
    sections = [finding_section(findings), *result_sections(findings)]
    sections += [*method_sections(findings), repeat_section(findings)]
    software = f"mplus-boot {findings.version}, {engine_in_words(findings)}"
    return Report(
        title=title or name,
        subtitle=f"{name}. {software}." if title else f"{software}.",
        sections=[section for section in sections if section.elements],
    )
