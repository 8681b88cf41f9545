"""The commands that show fits: `fit`, `read`, `status` and `report`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mplus_boot.cli import options
from mplus_boot.cli.start_up import load_pipeline
from mplus_boot.errors import InputError


def fit(
    model: Annotated[Path, typer.Argument(metavar="MODEL.inp", help="An Mplus input file.")],
    engine: options.EngineName = None,
    mplus: options.Mplus = None,
    effort: options.Effort = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a fit.")] = False,
) -> None:
    """Fit one model to the original data."""
    load_pipeline()
    from mplus_boot.pipeline import fit_originals
    from mplus_boot.report.auxiliary import auxiliary_elements
    from mplus_boot.report.fits import fit_elements
    from mplus_boot.report.render.terminal import show_elements
    from mplus_boot.study.load import load_study

    settings = options.given(engine=engine, mplus=mplus, effort=effort)
    study = load_study([model], settings, as_mplus=True)
    for name, result in fit_originals(study, options.tell).items():
        if as_json:
            print(json.dumps({"model": name, **result.headline(), **result.enumeration_figures()}))
        else:
            fitted = study.model(name), result
            show_elements(
                [*fit_elements(*fitted), *auxiliary_elements(*fitted, study.settings.alpha)]
            )


def read(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE|FOLDER...", help="Outputs, or folders of them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each fit.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a report into this folder.")
    ] = None,
) -> None:
    """Put Mplus outputs that you already have side by side.

    With --out, writes their report, figures and tables. It needs neither Mplus nor the data.
    """
    from mplus_boot.engines.mplus.outputs.existing import comparable, read_outputs

    entries = read_outputs(paths)
    for entry in entries if as_json else ():
        typer.echo(json.dumps(entry.record()))
    if out:
        from mplus_boot.pipeline import report_outputs
        from mplus_boot.report.render.terminal import show

        messages: list[str] = []
        findings = report_outputs(entries, out, messages.append)
        if not as_json:
            show(findings)
        options.tell_of_report(out, messages)
    if out or as_json:
        return

    from mplus_boot.report.elements import Paragraph
    from mplus_boot.report.fits import comparison_tables
    from mplus_boot.report.render.terminal import show_elements

    warnings = []
    if not comparable(entries):
        warnings.append(
            "These fits differ in their data, in their weights or in what their likelihoods and "
            "parameter counts cover, so their criteria cannot be compared."
        )
    if failed := [entry.name for entry in entries if entry.solution.h1_failed]:
        warnings.append(
            f"In {', '.join(failed)} the H1 model did not converge. Mplus can then print a wrong "
            "loglikelihood, so do not compare it. Run again with OUTPUT: NOCHISQUARE;"
        )
    fits = {entry.name: entry.solution.fit for entry in entries}
    tables = comparison_tables(fits, "Mplus outputs", ranked=not warnings and len(fits) > 1)
    show_elements([*tables, *map(Paragraph, warnings)])


def status(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.")],
) -> None:
    """Show a run's progress, its failures so far and the time left."""
    from mplus_boot.report.files.write import where_kept
    from mplus_boot.report.render.terminal import show_elements
    from mplus_boot.report.status import status_elements
    from mplus_boot.run.storage.folder import ResultsFolder

    folder = ResultsFolder.open(results)
    for run in folder.runs() or [folder.latest()]:
        if run.key != folder.latest(run.analysis).key:
            typer.echo(f"An earlier `{run.analysis}` is kept, and `report` shows it meanwhile:")
        show_elements(status_elements(run))
    for line in where_kept(folder):
        typer.echo(line)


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
    parameters: options.Parameters = None,
    alpha: options.Alpha = None,
    estimates: options.Estimates = False,
    classes_of: options.ClassesOf = None,
) -> None:
    """Write a folder's report again, without refitting.

    Applies the study file's present title, criteria, rules and tests, unless its models or data
    have changed: those need a new run. An unfinished run is reported as far as it has come.
    """
    from mplus_boot import pipeline
    from mplus_boot.report.render.terminal import show
    from mplus_boot.run.storage.folder import ResultsFolder
    from mplus_boot.run.storage.snapshot import change_since
    from mplus_boot.study.load import revised

    messages: list[str] = []
    run = ResultsFolder.open(folder).latest_with_results(analysis, messages.append)
    typed = options.given(criteria=criteria, nested=nested, alpha=alpha, estimates=estimates)
    typed |= options.given(parameters=parameters, classes_of=classes_of)
    source = study or run.study.path
    present = f"For the present study, use `mplus-boot {run.analysis}`."
    if source and (change := change_since(run.study, source)):
        if study:
            raise InputError(f"{change}. Run the analysis again, or leave out --study.")
        messages.append(
            f"Note: {change}. This report shows the earlier run as it was, and takes nothing from "
            f"the present {source.name}. {present}"
        )
        source = None
    elif run.study_file and not source:
        messages.append(
            f"Note: {run.study_file.name} is no longer where it was, so this report has the "
            "settings of the run. Name the study file with --study."
        )
    has_inputs = not study and any(map(Path.is_file, run.input_files))
    if has_inputs and (change := change_since(run.study, *run.input_files)):
        messages.append(f"Note: {change}. This report shows the run as it was. {present}")
    show(pipeline.write_report(run, revised(run.study, source, typed), messages.append))
    options.tell_of_report(folder, messages)
