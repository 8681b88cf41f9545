"""An analysis's main results in the terminal."""

from rich.console import Console

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.outline import finding_section, result_sections
from mplus_boot.report.render.console import show_blocks


def show(findings: Findings, console: Console | None = None) -> None:
    """Print the main tables, and the finding last, where it stays in view."""
    for section in (*result_sections(findings), finding_section(findings)):
        show_blocks(section.blocks, console)
