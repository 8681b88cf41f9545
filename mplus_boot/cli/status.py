"""`mplus-boot status`."""

from pathlib import Path
from typing import Annotated

import typer


def status(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
) -> None:
    """Show a run's progress, its failures so far and the time left."""
    from mplus_boot.report.files.earlier import where_kept
    from mplus_boot.report.render.console import show_blocks
    from mplus_boot.report.status import status_blocks
    from mplus_boot.run.storage.folder import ResultsFolder

    folder = ResultsFolder.open(results)
    for run in folder.runs() or [folder.latest()]:
        show_blocks(status_blocks(run))
    for line in where_kept(folder):
        typer.echo(line)
