"""`mplus-boot report`."""

from pathlib import Path
from typing import Annotated

import typer

from mplus_boot.cli import options
from mplus_boot.errors import InputError


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
    study: Annotated[
        Path | None,
        typer.Option(metavar="STUDY.yaml", help="Take the rules from this study file."),
    ] = None,
    analysis: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Which of the folder's analyses.  [default: the latest]"),
    ] = None,
    criteria: options.Criteria = None,
    nested: options.Nested = None,
    alpha: options.Alpha = None,
    estimates: options.Estimates = False,
) -> None:
    """Write a folder's report again, without refitting.

    Applies the study file's present title, criteria, rules and tests, unless its models or data
    have changed: those need a new run. An unfinished run is reported as far as it has come.
    """
    from mplus_boot import pipeline
    from mplus_boot.report.render.terminal import show
    from mplus_boot.run.storage.changes import change_since
    from mplus_boot.run.storage.folder import ResultsFolder
    from mplus_boot.study.load import revised

    run = ResultsFolder.open(folder).latest(analysis)
    typed = options.given(
        criteria=criteria, nested=nested or None, alpha=alpha, estimates=estimates
    )
    source, messages = study or run.study.path, []
    if source and (change := change_since(run.study, source)):
        if study:
            raise InputError(f"{change}. Run the analysis again, or leave out --study.")
        messages.append(
            f"Note: {change}. This report shows the earlier run as it was, and takes nothing from "
            f"the present {source.name}. For the present study, use `mplus-boot {run.analysis}`."
        )
        source = None
    show(pipeline.write_report(run, revised(run.study, source, typed), messages.append))
    for message in messages:
        options.tell(message)
    options.tell_of_report(folder)
