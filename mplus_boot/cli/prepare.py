"""The commands that come before an analysis: `example`, `init`, `check` and `doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from mplus_boot.cli import options
from mplus_boot.errors import InputError, MplusBootError, Where


def example(
    name: Annotated[
        str,
        typer.Argument(
            metavar="NAME",
            help="holzinger-swineford, questionnaire, risk-classes or growth-mixtures.",
        ),
    ],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the study.")],
) -> None:
    """Copy a worked study, with its data, into a folder."""
    from mplus_boot.study.examples import copy_example

    study = copy_example(name, folder)
    options.tell(f'Copied the example. Run it with:\n  mplus-boot run "{study}"')


def init(
    source: Annotated[
        Path, typer.Argument(metavar="DATA|DIR", help="A data file, or a folder of .inp files.")
    ] = Path(),
    template: Annotated[
        str | None,
        typer.Argument(
            metavar="TEMPLATE",
            help="For a data file: latent-classes, latent-profiles, latent-transitions, "
            "growth-mixture, factors or invariance.",
        ),
    ] = None,
    variables: Annotated[
        str, typer.Option(help="The indicators or outcomes, as a,b,c or a-c. Default: a guess.")
    ] = "",
    missing: Annotated[str, typer.Option(help="The data's missing codes, as 99,-999.")] = "",
    names: Annotated[str, typer.Option(help="The columns of a file without a header.")] = "",
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: point or comma.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: study.yaml beside the source.")
    ] = None,
) -> None:
    """Write a commented study file, from a data file and a template or from Mplus inputs."""
    from mplus_boot.study.file.schema import DataEntry
    from mplus_boot.study.file.starter import start_from_data, start_from_inputs

    if not source.exists():
        raise InputError("there is no such file or folder.", Where(str(source)))
    if source.suffix.lower() == ".inp" or (source.is_dir() and template):
        raise InputError("give either a folder of inputs alone, or a data file and a template.")
    if source.is_dir():
        starter = start_from_inputs(source, out)
    else:
        given = {"missing": missing, "names": names, "sheet": sheet, "decimal": decimal}
        data = DataEntry.model_validate({"file": str(source), **given})
        listed = [name.strip() for name in variables.split(",") if name.strip()]
        starter = start_from_data(data, template, listed, out)
    for line in (f"Wrote {starter.path}.", *starter.notes):
        options.tell(line)
    options.tell(f'Look it over, then run it with:\n  mplus-boot run "{starter.path}"')


def check(
    inputs: options.Inputs,
    out: options.Out = None,
    samples: options.Samples = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    engine: options.EngineName = None,
    mplus: options.Mplus = None,
    nested: options.Nested = None,
    criteria: options.Criteria = None,
    rows: options.Rows = None,
    common_rows: options.CommonRows = False,
    batch: options.Batch = False,
    timeout: options.Timeout = None,
    effort: options.Effort = None,
) -> None:
    """Check a study and estimate its time and disk space.

    Writes each model's input for you to read, and fits the original data. `run` reuses the fits.
    Mplus also gets one resample for each model.
    """
    from mplus_boot import pipeline
    from mplus_boot.report.elements import Paragraph
    from mplus_boot.report.files.inputs import write_inputs
    from mplus_boot.report.fits import comparison_tables
    from mplus_boot.report.render.terminal import show_elements
    from mplus_boot.run.progress import progress_bar
    from mplus_boot.run.scheduler import Scheduler
    from mplus_boot.study.load import load_study

    settings = options.given(
        samples=samples, seed=seed, jobs=jobs, engine=engine, mplus=mplus, nested=nested,
        criteria=criteria, common_rows=common_rows, batch=batch, timeout=timeout, effort=effort,
    )  # fmt: skip
    run = pipeline.begin(load_study(inputs, settings, rows), "run", out, options.tell, listed=False)
    written = write_inputs(run)
    with progress_bar() as watch:
        planner = pipeline.planner_for(run, options.tell)
        with Scheduler(planner, watch) as scheduler:
            originals = scheduler.fit_originals()
            series = pipeline.series_for(run, originals)
            if planner.engine.name == "mplus":
                scheduler.try_one_sample(series)
            cost = scheduler.estimate(series)
        quicker = pipeline.alternative(planner, cost, watch)
    show_elements(
        [
            *comparison_tables(originals, "The original data", ranked=True),
            Paragraph(f"The study is ready to run. {cost} {quicker}"),
            Paragraph(f"The inputs that Mplus would get for a resample are in {written}."),
        ]
    )


def doctor(
    mplus: options.Mplus = None,
    jobs: options.Jobs = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Keep every check's files here, not only the failed ones'."
        ),
    ] = None,
) -> None:
    """Check that we work with your Mplus. Uses simulated data, none of yours."""
    import os
    import platform
    import tempfile
    from contextlib import closing
    from importlib.metadata import version

    from mplus_boot.analyses.doctor.data import simulated_data
    from mplus_boot.analyses.doctor.examine import Doctor
    from mplus_boot.analyses.doctor.findings import keep_files, new_folder, summary
    from mplus_boot.analyses.doctor.studies import subjects
    from mplus_boot.engines.mplus.find import find_mplus
    from mplus_boot.study.settings import Settings
    from mplus_boot.version import __version__

    said: list[str] = []

    def say(*lines: str) -> None:
        for line in lines:
            said.append(line.replace(f"{Path.home()}{os.sep}", f"~{os.sep}"))  # hides a name
            typer.echo(said[-1])

    if jobs is not None and jobs < 1:
        raise InputError("--jobs should be 1 or more.")
    if out is not None:
        out.mkdir(parents=True, exist_ok=True)  # so that a bad name shows before the wait
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy"))
    say(f"mplus-boot {__version__}, Python {platform.python_version()}, {libraries}")
    say(f"System: {platform.platform()}")
    settings = Settings(**options.given(mplus=mplus, jobs=jobs))
    if (found := find_mplus(settings.mplus)) is None:
        raise MplusBootError(
            "Mplus was not found, so studies will use the Python engine. If you have Mplus, give "
            "its path with --mplus."
        )
    say(f"Mplus: {' '.join(found)}")
    findings = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        examiner = Doctor(settings, Path(scratch, "runs"))
        say(f"Mplus version: {examiner.mplus.version}", "")
        with closing(examiner.examine(subjects(simulated_data(), Path(scratch)))) as results:
            for finding in results:
                findings.append(finding)
                say(*finding.lines())
        say("", *summary(findings))
        failed = [finding for finding in findings if finding.failed]
        if failed or out:
            folder = out or new_folder()
            keep_files(findings if out else failed, "\n".join([*said, ""]), folder)
            say("", f"This text, and Mplus's inputs and outputs, are in {folder}.")
    if failed:
        say("That folder holds only simulated data. Please send it to us with a bug report.")
        raise typer.Exit(1)
