"""The files that a report may put in a results folder. Quick to import, to check before a run."""

from itertools import chain

from mplus_boot.summaries.tables import TABLES

FIGURES = ("rates", "gaps", "stability", "classes", "differences", "power")
HTML, WORD = "report.html", "report.docx"
EARLIER = "earlier-reports"  # the folder for reports that a later one would have overwritten


def table_file(stem: str) -> str:
    return f"{stem}.csv"


def figure_files(name: str) -> tuple[str, str]:
    return f"figures/{name}.png", f"figures/{name}.pdf"


_TABLE_FILES = (table_file(row_type.stem) for row_type in chain(*TABLES.values()))
OUTPUTS = (HTML, WORD, *_TABLE_FILES, *chain(*map(figure_files, FIGURES)))
