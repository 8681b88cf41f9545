"""The one path of every analysis: make samples, fit every model to each, summarise the fits."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from mplus_boot.analyses import verification
from mplus_boot.analyses.base import ANALYSES, analysis_named
from mplus_boot.analyses.checks import check_against_originals
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.timing import quicker_way
from mplus_boot.engines.choose import announce, choose_engine, verifier_of
from mplus_boot.engines.mplus.saved_runs import KEPT, make_all_private, remove_other_data
from mplus_boot.errors import InputError, MachineError, RefusedError, suggestion
from mplus_boot.files import make_private
from mplus_boot.report.files.inputs import withdraw_stale_inputs
from mplus_boot.report.files.selected import tidy_selected
from mplus_boot.report.files.unchanged import Screen, screen_if_unchanged, source_of
from mplus_boot.report.files.write import OUTPUTS, mark_as_announced, where_kept, write_results
from mplus_boot.report.notes import notes_on_extras, notes_on_new_criteria
from mplus_boot.results import FitResult
from mplus_boot.run.planner import Planner
from mplus_boot.run.progress import Cost, Watch
from mplus_boot.run.scheduler import Scheduler
from mplus_boot.run.series import Fits, Series
from mplus_boot.run.shard import Shard
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.copies import current_runs, remove_other_arrays
from mplus_boot.run.storage.folder import ResultsFolder, Run
from mplus_boot.samples.comparable import (
    require_comparable,
    require_comparable_in_mplus,
    require_same_n,
)
from mplus_boot.samples.design import design_of
from mplus_boot.study.data_checks import require_categories_in_every_group
from mplus_boot.study.study import Study
from mplus_boot.summaries.rules import information_criteria
from mplus_boot.version import __version__

if TYPE_CHECKING:
    from mplus_boot.engines.mplus.outputs.existing import ExistingFit

Tell = Callable[[str], None]  # takes a message for the user


def _say_nothing(message: str) -> None:
    pass


def begin(
    study: Study, analysis: str, out: Path | None, tell: Tell = _say_nothing, listed: bool = True
) -> Run:
    """Refuse what can be refused without an engine, then open the results folder."""
    if analysis not in ANALYSES:
        raise InputError(f"there is no analysis `{analysis}`. {suggestion(analysis, ANALYSES)}")
    if study.given_rows is not None and analysis != "run":
        raise InputError(
            f"--rows gives the resamples of `run`; `{analysis}` makes its own samples."
        )
    design_of(study)  # raises if the data cannot be resampled
    require_comparable(study)
    for model in study.models:
        require_categories_in_every_group(model)
    for note in analysis_named(analysis).check(study):
        tell(f"Note: {note}")
    name = "results" if analysis == "run" else f"results-{analysis}"
    folder = ResultsFolder.create(out or (study.path.parent if study.path else Path()) / name)
    with folder.lock():  # or we might see another command's report half written
        folder.require_ours(OUTPUTS)
    run = folder.begin(study, analysis, listed)
    withdraw_stale_inputs(run)
    tidy_copies(folder)
    return run


def tidy_copies(folder: ResultsFolder) -> None:
    """Delete the copies of data that no current run needs, and make sure the rest are private."""
    kept = folder.path / KEPT
    with folder.lock():
        with suppress(InputError):  # while a snapshot is damaged, nothing is deleted
            runs = current_runs(folder)
            remove_other_arrays(folder, runs)
            checksums = {checksum for run in runs for checksum in run.checksums}
            remove_other_data(kept, checksums)
            tidy_selected(folder, checksums)
        make_all_private(kept)
        for path in (folder.data, *folder.data.glob("*")):
            make_private(path)


def planner_for(
    run: Run, tell: Tell = _say_nothing, shard: Shard | None = None, kept: str | None = KEPT
) -> Planner:
    """Choose the engine and have it check every model. `kept` is None in a temporary folder."""
    study, criteria = run.study, information_criteria(run.study.settings)
    if run.is_verification:
        verifier = verifier_of(study.settings, run.folder.path / KEPT, _fits_to_verify(run))
        reused = " Fits that this version has made before are reused." * bool(run.manifests())
        tell(f"Verifying with Mplus {verifier.version}.{reused}")
        return Planner(run, verifier, criteria)
    engine = choose_engine(study.settings, run.folder.path / KEPT, run.folder.home / "notices")
    tell(announce(engine, study.settings))
    for note in study.notes:
        tell(f"Note: {note}")
    for model in study.models:
        engine.check(model)
    if engine.name == "mplus":
        require_comparable_in_mplus(study)
    if study.settings.verify:  # now, and not after hours of fitting
        verifier = verifier_of(study.settings, run.folder.path / KEPT, {})
        for model in study.models:
            verifier.check(model)
    for note in notes_on_extras(study, engine.name, kept):
        tell(f"Note: {note}")
    return Planner(run, engine, criteria, shard)


def series_for(run: Run, originals: Mapping[str, FitResult]) -> list[Series]:
    """The samples that the run's analysis asks for."""
    if run.is_verification:
        return verification.series(run.study, _fits_to_verify(run), originals)
    require_same_n(run.study, originals)
    check_against_originals(run.study, originals)
    return analysis_named(run.analysis).series(run.study, originals)


@lru_cache(1)
def _fits_to_verify(run: Run) -> verification.BySample:
    return verification.fits_to_verify(run.analysis, run.study, run.main.fits())


def due_verification(run: Run) -> Run | None:
    """The verification of a finished run, if the study asks for one."""
    if run.is_verification or not run.study.settings.verify:
        return None
    return run.verification(run.fits().basis)


def finish(run: Run, fit: Callable[[Run], object], tell: Tell) -> Findings | Screen:
    """Have `fit` make the verification that is due, and write the report.

    Mplus may take hours, or fail, so the report is first written without it. Where the folder
    already has the very report, this gives just what the terminal showed of it.
    """
    if due := due_verification(run):
        if not RunStatus(due).finished:
            write_report(run)
        fit(due)
    if (shown := screen_if_unchanged(run.folder, OUTPUTS, source_of(run))) is None:
        return write_report(run, tell=tell)
    _announce_kept(run.folder, tell)
    return shown


def fit_here(
    run: Run,
    tell: Tell,
    watch: Watch | None = None,
    shard: Shard | None = None,
    on_originals: Callable[[Mapping[str, FitResult]], None] | None = None,
) -> None:
    """Make the fits that the run still lacks, on this computer."""
    planner = planner_for(run, tell, shard)

    def tell_cost(cost: Cost) -> None:
        tell(str(cost))
        if not shard and (line := alternative(planner, cost, watch)):
            tell(line)

    with ExitStack() as afterwards, Scheduler(planner, watch) as scheduler:
        originals = scheduler.fit_originals()
        series = series_for(run, originals)
        afterwards.callback(tidy_copies, run.folder)  # the run before this one is no longer current
        if on_originals:
            on_originals(originals)
        if early := planner.shard_conflicts(series):
            tell(early)
        scheduler.fit_series(series, tell_cost)
        if not early and (late := planner.shard_conflicts(series)):
            tell(late)


def alternative(planner: Planner, cost: Cost, watch: Watch | None) -> str:
    """A line, if the fits would take Mplus far longer than the Python engine."""
    run = planner.run
    if planner.engine.name != "mplus" or run.is_verification:
        return ""
    return quicker_way(run, cost, partial(series_for, run), watch)


def fit_originals(study: Study, tell: Tell) -> dict[str, FitResult]:
    """The fits that a run would make to the original data, without keeping a folder."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        run = ResultsFolder.create(Path(scratch)).begin(study, "run")
        jobs = 1 if len(study.models) == 1 else None  # one model's fits follow each other
        try:
            with Scheduler(planner_for(run, tell, kept=None), jobs=jobs) as scheduler:
                return scheduler.fit_originals()
        except RefusedError as error:  # the output that it names is deleted with the folder
            raise InputError(error.message, error.where) from error


def summarise(run: Run, study: Study | None = None) -> Findings:
    """What the finished fits show. `study` may select by other rules than the run's own."""
    from mplus_boot.analyses.summarising import findings_of, revision_of  # a rerun needs neither

    fits = run.fits()
    study = revision_of(run.analysis, run.study, study or run.study, fits.originals)
    findings = findings_of(run.analysis, study, fits)
    notes = notes_on_new_criteria(run.study, study, fits)
    if fits.version != __version__:
        notes.insert(
            0,
            f"The samples and fits are those of mplus-boot {fits.version}. Version {__version__} "
            "may give other rates (see its changelog): run the analysis again before you publish.",
        )
    remarks = tuple(notes_on_extras(study, fits.engine, KEPT))
    findings = replace(findings, notes=(*findings.notes, *notes), remarks=remarks)
    return _with_verification(findings, run, fits)


def _with_verification(findings: Findings, run: Run, fits: Fits) -> Findings:
    """With whatever Mplus has made of these very fits, whether or not it is asked for now."""
    if (check := run.verification_to_show()) is None:
        return findings
    try:
        refits = check.fits()
    except MachineError:
        note = "Mplus has not finished verifying the original data; --verify resumes that."
        return replace(findings, notes=(*findings.notes, note))
    if check.key != check.main.verification(fits.basis).key:  # it has other resamples
        refits = replace(refits, tables={}, planned=0)
    verified, tables = verification.compare(check.main.settings, findings.study, fits, refits)
    by_stem = {kind.stem: kind.checked(table) for kind, table in tables.items() if len(table)}
    return replace(findings, tables={**findings.tables, **by_stem}, verified=verified)


def write_report(run: Run, study: Study | None = None, tell: Tell | None = None) -> Findings:
    """Write the outputs. Without `tell`, the next command says where an earlier report went."""
    source = "" if study else source_of(run)  # first, since other processes may add fits
    findings = summarise(run, study)
    write_results(findings, run.folder, source)
    run.note_reported(findings.study.settings)
    tidy_copies(run.folder)
    _announce_kept(run.folder, tell)
    return findings


def report_outputs(entries: Sequence["ExistingFit"], out: Path, tell: Tell) -> Findings:
    """Write the report of Mplus outputs that the user already has."""
    from mplus_boot.analyses.existing import findings_of_outputs

    findings = findings_of_outputs(entries)
    folder = ResultsFolder.create(out)
    write_results(findings, folder)
    _announce_kept(folder, tell)
    return findings


def _announce_kept(folder: ResultsFolder, tell: Tell | None) -> None:
    if tell and (lines := where_kept(folder)):
        tell("\n".join(lines))
        mark_as_announced(folder)
