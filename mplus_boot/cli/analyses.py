"""The commands that run analyses: `run`, `parametric`, `power`, `split` and `simulate`."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mplus_boot.cli import options
from mplus_boot.cli.options import given
from mplus_boot.cli.start_up import load_pipeline
from mplus_boot.errors import InputError, MplusBootError

if TYPE_CHECKING:
    from mplus_boot.results import FitResult
    from mplus_boot.run.storage.folder import Run


def _analyse(
    analysis: str,
    own: dict[str, Any],
    /,
    inputs: options.Inputs,
    out: options.Out = None,
    samples: options.Samples = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    engine: options.EngineName = None,
    mplus: options.Mplus = None,
    verify: options.Verify = False,
    nested: options.Nested = None,
    criteria: options.Criteria = None,
    alpha: options.Alpha = None,
    rows: options.Rows = None,
    common_rows: options.CommonRows = False,
    estimates: options.Estimates = False,
    batch: options.Batch = False,
    timeout: options.Timeout = None,
    keep_all: options.KeepAll = False,
    effort: options.Effort = None,
    slurm: options.Slurm = False,
    no_wait: options.NoWait = False,
    shard: options.ShardText = None,
) -> None:
    if no_wait and not slurm:
        raise InputError("--no-wait goes with --slurm.")
    if shard and slurm:
        raise InputError("give either --shard or --slurm, which divides the work itself.")

    load_pipeline()
    from mplus_boot import pipeline
    from mplus_boot.report.render.terminal import show, show_comparison, show_elements
    from mplus_boot.run.progress import PAUSE, progress_bar
    from mplus_boot.run.shard import Shard
    from mplus_boot.study.load import load_study

    settings = given(
        samples=samples, seed=seed, jobs=jobs, engine=engine, mplus=mplus, nested=nested,
        criteria=criteria, alpha=alpha, common_rows=common_rows, estimates=estimates, batch=batch,
        timeout=timeout, keep=keep_all and "all", effort=effort, verify=verify,
        **(own if analysis == "run" else {analysis: own}),
    )  # fmt: skip
    part = Shard.parse(shard) if shard else None
    run = pipeline.begin(load_study(inputs, settings, rows), analysis, out, options.tell)
    folder = run.folder.path
    with _resumable(), progress_bar() as watch:

        def show_early(originals: Mapping[str, "FitResult"]) -> None:
            watch(PAUSE)
            show_comparison(run.study, originals)

        def fit(each: "Run") -> None:
            if slurm:
                from mplus_boot.run.slurm.driver import run_on_slurm

                if not run_on_slurm(each, not no_wait, watch):
                    options.tell(f'Submitted. Follow the run with: mplus-boot status "{folder}"')
                    raise typer.Exit
            elif each is run:
                pipeline.fit_here(run, options.tell, watch, part, show_early)
            else:
                pipeline.fit_here(each, options.tell, watch)

        fit(run)
        if part and (fits := run.fits()).finished < fits.planned:
            last = f'The last to finish writes the report in "{folder}".'
            options.tell(f"Shard {shard} is done. {last}")
            return
        messages: list[str] = []
        watch(PAUSE)
        found = pipeline.finish(run, fit, messages.append)
    if slurm:
        show_comparison(run.study, run.fits().originals)
    if isinstance(found, list):
        show_elements(found)
    else:
        show(found, with_comparison=False)
    options.tell_of_report(folder, messages)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        options.tell("Stopped. The finished fits are kept; the same command goes on from there.")
        raise


def _analysis(own_options: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    """Make a command from a function that turns an analysis's own options into its settings."""
    own = inspect.signature(own_options).parameters
    shared = list(inspect.signature(_analyse).parameters.values())[2:]

    @functools.wraps(own_options)
    def command(**arguments: Any) -> None:
        settings = own_options(**{name: arguments.pop(name) for name in own})
        _analyse(own_options.__name__, settings, **arguments)

    parameters = [shared[0], *own.values(), *shared[1:]]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    return command


@_analysis
def run(
    parameters: options.Parameters = None, classes_of: options.ClassesOf = None
) -> dict[str, Any]:
    """How often would each model win again, and what may still be concluded?

    Draws 1,000 resamples, or 100 with mixtures. The same command resumes an interrupted run.
    """
    return given(parameters=parameters, classes_of=classes_of)


@_analysis
def parametric(
    contenders: Annotated[
        str | None, typer.Option(metavar="m1,m2,...", help="Compare only these models.")
    ] = None,
    tests_only: Annotated[
        bool, typer.Option("--tests-only", help="Only the bootstrap likelihood-ratio tests.")
    ] = False,
) -> dict[str, Any]:
    """Can the models be told apart, or are they all contradicted?

    Simulates data from each fitted model, and refits all models to them.
    """
    return given(contenders=contenders, tests_only=tests_only)


@_analysis
def power(
    population: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="A candidate's name, or an input with fixed values."),
    ] = None,
    sizes: Annotated[
        str | None, typer.Option(metavar="100,200,...", help="The sample sizes to try.")
    ] = None,
    clusters: Annotated[
        str | None, typer.Option(metavar="30,60,...", help="With CLUSTER: the numbers of clusters.")
    ] = None,
    cluster_sizes: Annotated[
        str | None, typer.Option(metavar="10,20,...", help="With CLUSTER: the cases in each.")
    ] = None,
) -> dict[str, Any]:
    """What N is needed to tell the models apart?

    Simulates data of several sizes from one model.
    """
    return given(population=population, sizes=sizes, clusters=clusters, cluster_sizes=cluster_sizes)


@_analysis
def split() -> dict[str, Any]:
    """Select on one half of the data, and test on the other."""
    return {}


TABLE, FIGURE = "type_one_error.csv", "type_one_error.png"


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path(
        "simulation"
    ),
    r2: Annotated[
        str | None, typer.Option(help="The true model's R-squared values. [default: .1,.3,.5]")
    ] = None,
    sizes: Annotated[
        str | None, typer.Option("--sizes", "--n", help="Sample sizes. [default: 100,200,500,1000]")
    ] = None,
    models: Annotated[
        str | None, typer.Option(help="Numbers of models, up to 40. [default: 2,5,10,20,40]")
    ] = None,
    criteria: Annotated[
        str | None, typer.Option(help="How to select. [default: aic,bic,lrt,r2,adjusted_r2]")
    ] = None,
    replications: Annotated[
        int | None,
        typer.Option("--replications", "--samples", help="Samples in a cell. [default: 10000]"),
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The tests' level. [default: .05]")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the samples. [default: 1]")] = None,
) -> None:
    """Show how selecting a regression model inflates Type I errors, and what two cures cost."""
    from pydantic import ValidationError

    from mplus_boot.analyses import regression_study
    from mplus_boot.report.figures.style import render
    from mplus_boot.report.files.write import replace_files
    from mplus_boot.report.regression_study import error_figure, error_tables
    from mplus_boot.report.render.spreadsheet import csv_bytes
    from mplus_boot.report.render.terminal import show_elements
    from mplus_boot.run.progress import progress_bar
    from mplus_boot.run.storage.folder import ResultsFolder
    from mplus_boot.study.file.yaml_file import explain
    from mplus_boot.summaries.tables import ErrorRates

    settings = given(r2=r2, sizes=sizes, models=models, criteria=criteria)
    settings |= given(replications=replications, alpha=alpha, seed=seed)
    try:
        study = regression_study.RegressionStudy.model_validate(settings)
    except ValidationError as error:
        raise InputError(explain(error)[0]) from None

    folder = ResultsFolder.create(out)
    folder.require_ours([TABLE, FIGURE])
    with progress_bar() as watch:
        rows = regression_study.simulate(study, watch)
    table = b"".join(csv_bytes([ErrorRates.frame(rows)]))
    figure = render(lambda: error_figure(rows, study.alpha)).png
    kept = replace_files(folder, {TABLE: table, FIGURE: figure}, "simulate")
    show_elements(error_tables(rows))
    if kept:
        options.tell(f"The earlier table and figure are kept in {kept}.")
    options.tell(f"Wrote {out / TABLE} and {out / FIGURE}.")


def worker(
    results: Annotated[Path, typer.Argument(help="The results folder.")],
    key: Annotated[str, typer.Argument(help="The run's key.")],
    array: Annotated[str | None, typer.Option(help="The array to do a task of.")] = None,
    task: Annotated[int, typer.Option(envvar="SLURM_ARRAY_TASK_ID", help="Which task.")] = 0,
    stored: Annotated[int, typer.Option(help="The fits that the last planning job found.")] = -1,
    stalls: Annotated[int, typer.Option(help="Arrays in a row that added none.")] = 0,
) -> None:
    """Do one task of an array of fits, or plan and submit the next. Only Slurm jobs call this."""
    from mplus_boot import pipeline
    from mplus_boot.run.slurm import jobs
    from mplus_boot.run.slurm.chain import JobChain, Submission
    from mplus_boot.run.slurm.driver import run_on_slurm
    from mplus_boot.run.storage.folder import ResultsFolder, Run

    run = Run(ResultsFolder.open(results), key)
    chain, submission = JobChain(run), Submission(stored=stored, stalls=stalls)
    series_for = functools.partial(pipeline.series_for, run)
    if isinstance(refusal := chain.noted_error(), InputError):
        raise refusal  # an earlier job met it, and so would every further one
    if array:
        try:
            jobs.fit_array_task(chain, array, task, pipeline.planner_for(run), series_for)
        except InputError as error:
            chain.note_error(error)
            raise
    elif jobs.is_turn(chain, submission):
        try:
            submissions = jobs.plan(chain, submission, pipeline.planner_for(run), series_for)
            if not submissions:
                pipeline.write_report(run.main)
        except MplusBootError as error:
            chain.note_error(error)
            raise
        chain.send(submissions)
        if not submissions and (verification := pipeline.due_verification(run)):
            run_on_slurm(verification, wait=False)
