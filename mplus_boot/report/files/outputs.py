"""The files that a report may put in a results folder. Quick to import, to check before a run."""

from itertools import chain

TABLES = (
    *("originals", "choices", "fits", "models", "failures", "estimates"),
    *("selection", "features", "orders", "stability", "gaps", "tests"),
    *("verdicts", "differences", "distributions", "bootstrap_tests"),
    *("population", "needed"),
    *("split", "selection_half", "split_estimates", "split_tests"),
)
FIGURES = ("rates", "gaps", "stability", "classes", "differences", "power")
HTML, WORD = "report.html", "report.docx"
EARLIER = "earlier-reports"  # the folder for reports that a later one would have overwritten


def table_file(stem: str) -> str:
    return f"{stem}.csv"


def figure_files(name: str) -> tuple[str, str]:
    return f"figures/{name}.png", f"figures/{name}.pdf"


OUTPUTS = (HTML, WORD, *map(table_file, TABLES), *chain(*map(figure_files, FIGURES)))
