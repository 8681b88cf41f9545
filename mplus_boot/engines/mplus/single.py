"""One run of Mplus for one model and one sample."""

import re
import time
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from mplus_boot.data.cases import known_cases
from mplus_boot.data.design_variables import describe_records
from mplus_boot.data.sample import Sample
from mplus_boot.data.screen import screen
from mplus_boot.engines.base import Request
from mplus_boot.engines.mplus.classes import classifications_of
from mplus_boot.engines.mplus.files import OUTPUT
from mplus_boot.engines.mplus.inputs.render import (
    SAVED_CASES,
    SAVED_DERIVATIVES,
    Derivatives,
    Renderer,
    Starts,
)
from mplus_boot.engines.mplus.launch import Launcher, MplusCall
from mplus_boot.engines.mplus.outputs.messages import status_of
from mplus_boot.engines.mplus.outputs.output import Output
from mplus_boot.engines.mplus.outputs.saved_cases import UnaccountedError
from mplus_boot.engines.mplus.saved_runs import Failures, keep, run_folder
from mplus_boot.errors import MachineError, RefusedError, Where
from mplus_boot.results import Fault, FitResult, Status
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.syntax.keywords import ANALYSIS, CommandName

_ERRORS = (Status.INPUT_ERROR, Status.FATAL, Status.DEMO_LIMIT)
_FAULT_OF_OUR_FILES = re.compile("cannot be found|unexpected end of file", re.I)
_H1_FAILED = {Fault.H1_NOT_CONVERGED: "The H1 model did not converge, so H0's value may be wrong."}
_WITHOUT_H1 = "The H1 model did not converge, so the model was fitted again with NOCHISQUARE."
_WITHOUT_BOOTSTRAP = "Mplus printed no chi-square, so the model was fitted again without BOOTSTRAP."
_SAVED = "derivatives"
_NO_CLASSES = "The cases' classes are not known from Mplus: {}."
_WITHOUT_SAVING = _NO_CLASSES.format("it refused to save their probabilities")


@dataclass(frozen=True, eq=False)
class SingleRun:
    """Fits one model, and keeps the files that the user may want to read."""

    model: Model
    settings: Settings
    launcher: Launcher
    version: str
    kept: Path  # the folder of all models' files
    failures: Failures = field(default_factory=Failures)

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.model)

    @cached_property
    def _counts_are_exact(self) -> bool:
        return describe_records(self.model.spec, self.model.data).exact

    @cached_property
    def _screens(self) -> bool:
        """Whether to screen samples. Not if that would refuse the original data too."""
        return screen(known_cases(self.model.spec, self.model.data)) is None

    def prepare(self, request: Request) -> tuple[FitResult | None, int | None]:
        """The failure of a sample that must not be fitted, and the N that Mplus should report."""
        cases = known_cases(self.model.spec, self.model.data, request.sample)
        return screen(cases) if self._screens else None, cases.n if self._counts_are_exact else None

    def fit(
        self,
        request: Request,
        starts: Starts | None,
        original: FitResult | None,
        derivatives: Derivatives | None = None,
    ) -> FitResult:
        began = time.perf_counter()
        refused, n = self.prepare(request)
        if refused is not None and original is not None:
            return refused
        call = partial(self._call, request, starts, original, n, derivatives)
        saves = self.renderer.can_save(request.sample)
        saves &= original is None or _WITHOUT_SAVING not in original.notes
        notes = []
        try:
            fit = call(h1=True, saves=saves)
        except RefusedError:
            if not saves or original is not None:
                raise
            saves, notes = False, [_WITHOUT_SAVING]  # what we added must not stop a study
            fit = call(h1=True, saves=saves)
        if Fault.H1_NOT_CONVERGED in fit.faults:
            fit = call(h1=False, saves=saves)
            notes.append(_WITHOUT_H1)
        if original is None and derivatives is None and self._lost_its_chi_square(fit):
            fit = self._call(request, starts, None, n, Derivatives(), h1=True, saves=False)
            notes.append(_WITHOUT_BOOTSTRAP)
        return replace(fit, notes=(*fit.notes, *notes), seconds=time.perf_counter() - began)

    def _lost_its_chi_square(self, fit: FitResult) -> bool:
        spec = self.model.spec
        lacks = fit.proper and fit.chi2 is None and not spec.analysis.has_likelihood
        return lacks and spec.option(ANALYSIS.BOOTSTRAP) is not None

    def _call(
        self,
        request: Request,
        starts: Starts | None,
        original: FitResult | None,
        n: int | None,
        derivatives: Derivatives | None,
        h1: bool,
        saves: bool,
    ) -> FitResult:
        files = self.renderer.single(
            request.sample, starts, original is None, h1, saves, derivatives
        )
        label = "original" if original is None else f"sample-{request.sample.number}"
        if original is None and derivatives is not None:
            label = "difftest" if any(derivatives) else "no-bootstrap"
        folder = self.folder(label if h1 else f"{label}-nochisquare", request.key)
        with self.launcher.call(files, self.settings.timeout) as call:
            fit, in_full = None, original is None or self.settings.keep == "all"
            try:
                output = self.output_of(call)
                if original is None:
                    fit = self._original(output, n, folder)
                else:
                    fit = self._resample(output.fit, n, original, request.sample.number, folder)
                if output.solutions[0].h1_failed and fit.loglik is not None:
                    fit = replace(fit, loglik=None).with_faults(_H1_FAILED)
                if saves and fit.loglik is not None:
                    fit = self._classified(fit, request.sample, output, call.folder / SAVED_CASES)
                if (saved := call.folder / SAVED_DERIVATIVES).is_file():
                    fit = replace(fit, state={_SAVED: np.frombuffer(saved.read_bytes(), np.uint8)})
            except RefusedError:
                in_full = True  # so that the user can repeat the run in Mplus
                raise
            finally:
                if in_full:
                    keep(call, folder, list(files))
                elif fit is None or not fit.proper:
                    self.failures.keep(call, folder)
        kept = (folder / OUTPUT).relative_to(self.kept).as_posix()
        return replace(fit, output=kept) if in_full else fit

    def output_of(self, call: MplusCall) -> Output:
        output = call.output()
        if (found := version_of(output)) != self.version:
            raise MachineError(f"this study runs on Mplus {self.version}, but {found} answered.")
        return output

    def folder(self, label: str, key: str) -> Path:
        """Where one run's files are kept. The key tells studies, sources and stages apart."""
        return run_folder(self.kept, self.model, label, key)

    def _classified(self, fit: FitResult, sample: Sample, output: Output, saved: Path) -> FitResult:
        """The saved file is a copy of the data, so it is read here and never kept."""
        try:
            if not saved.is_file():
                raise UnaccountedError("it saved no probabilities")
            content, idvariable = saved.read_bytes(), self.renderer.idvariable
            found = classifications_of(self.model, sample, output, content, idvariable)
        except UnaccountedError as problem:
            return replace(fit, notes=(*fit.notes, _NO_CLASSES.format(problem)))
        return replace(fit, classifications=found)

    def _original(self, output: Output, n: int | None, folder: Path) -> FitResult:
        fit = output.fit
        if fit.status in _ERRORS and status_of(fit, original=True) is None:
            problem = f"Mplus refused this model: {fit.reason}"
        elif len(output.solutions) > 1:
            problem = "this input fits several models. Give each an input of its own."
        elif fit.n is not None and (counted := self._miscounted(fit.n, n)) is not None:
            problem = (
                f"Mplus analysed {fit.n:,} cases, but we count {counted:,}, so our resamples would "
                "have the wrong size. Give a data file that holds just the cases to analyse."
            )
        else:
            return fit
        raise self._refusal(problem, folder)

    def _resample(
        self, fit: FitResult, n: int | None, original: FitResult, number: int, folder: Path
    ) -> FitResult:
        if fit.status not in _ERRORS:
            return _like_the_original(fit, n, original)
        if _FAULT_OF_OUR_FILES.search(fit.reason):
            raise MachineError(f"Mplus could not read a sample's file: {fit.reason}")
        if (status := status_of(fit, original=False)) is not None:
            return replace(fit, status=status)
        problem = (
            f"Mplus refused this model in sample {number}. That must not count as a loss for the "
            f"model, so we stop here; finished fits are kept. Mplus said: {fit.reason}"
        )
        raise self._refusal(problem, folder)

    def _refusal(self, problem: str, folder: Path) -> RefusedError:
        return RefusedError(problem, Where(self.model.spec.file), str(folder / OUTPUT))

    def _miscounted(self, reported: int, exact: int | None) -> int | None:
        """Our count, if Mplus's contradicts it. Where ours is not exact, it is an upper bound."""
        spec = self.model.spec
        if exact is not None:
            return exact if exact != reported else None
        most = known_cases(spec, self.model.data).n
        return most if reported > most and not spec.find(CommandName.DATA_WIDETOLONG) else None


def _like_the_original(fit: FitResult, n: int | None, original: FitResult) -> FitResult:
    if None not in (n, fit.n) and fit.n != n:
        raise MachineError(f"Mplus analysed {fit.n:,} cases of a sample that has {n:,}.")
    counts = fit.n_parameters, original.n_parameters
    if None not in counts and counts[0] != counts[1]:
        # Mplus drops the threshold of a category that it does not meet, without a word.
        reason = "The number of parameters differs from that in the original data."
        return FitResult(Status.LOST_CATEGORY, reason, n=fit.n, estimator=fit.estimator)
    return fit


def derivatives_of(fit: FitResult) -> bytes | None:
    """The file that a run saved for DIFFTEST."""
    return fit.state[_SAVED].tobytes() if _SAVED in fit.state else None


def version_of(output: Output) -> str:
    """Mplus's version without the operating system, so that a folder can move between systems."""
    version = output.version or output.banner.removeprefix("Mplus ")
    return f"{version} demo" if output.demo else version
