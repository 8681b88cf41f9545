"""Runs the checks, and tells from Mplus's own outputs how each one ended."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from mplus_boot.analyses.doctor.findings import Finding, Outcome
from mplus_boot.analyses.doctor.forms import FORMS, STARTS, Checks
from mplus_boot.analyses.doctor.studies import INPUTS, Subject
from mplus_boot.engines.mplus.engine import MplusEngine
from mplus_boot.engines.mplus.files import INPUT, OUTPUT
from mplus_boot.engines.mplus.find import find_mplus
from mplus_boot.engines.mplus.inputs.render import DATA_FILE
from mplus_boot.engines.mplus.launch import Launcher
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.mplus.saved_runs import keep, run_folder
from mplus_boot.errors import MachineError, RefusedError
from mplus_boot.results import FitResult, Status
from mplus_boot.run.system import allowed_cores
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings

_TIMEOUT = 300.0  # seconds for one run, far more than any needs
_REFUSALS = (Status.INPUT_ERROR, Status.FATAL)
_UNFINISHED = (Status.TRUNCATED, Status.NOT_MPLUS_OUTPUT)
_ADD_ONS = ("mixture", "multilevel")
_LACKS = "Your Mplus seems to lack the {name} add-on. It refused the plainest such model: {said}"
_ADD_ON_DATA = "".join(f"{i * i % 7 + i % 10} {1 + i % 10}\n" for i in range(70)).encode()


class Doctor:
    """Examines the Mplus that the settings name. Every run's files go into `folder`."""

    def __init__(self, settings: Settings, folder: Path) -> None:
        ours = {"timeout": _TIMEOUT, "keep": "all", "starts": STARTS}
        self.mplus = MplusEngine(settings.model_copy(update=ours), folder)
        self._launcher = Launcher(find_mplus(settings.mplus) or ())
        self._jobs, self._folder = settings.jobs or allowed_cores(), folder

    def examine(self, subjects: Iterable[Subject]) -> Generator[Finding, None, None]:
        """In the subjects' order, although several are checked at a time."""
        check = partial(self._findings, lacking=dict(self._lacking_add_ons()))
        with ThreadPoolExecutor(self._jobs) as pool:
            try:
                for findings in pool.map(check, subjects):
                    yield from findings
            finally:  # such as after Ctrl-C
                pool.shutdown(wait=False, cancel_futures=True)
                self.mplus.stop()
                self._launcher.stop()

    def _lacking_add_ons(self) -> Iterator[tuple[str, str]]:
        """Each add-on whose plainest model Mplus refuses, with its words, which we cannot foresee.

        These inputs go to Mplus as they are, so that a fault in what we write is not excused.
        """
        for name in _ADD_ONS:
            text = (INPUTS / "add-ons" / f"{name}.inp").read_bytes()
            with self._launcher.call({INPUT: text, DATA_FILE: _ADD_ON_DATA}, _TIMEOUT) as call:
                if (answer := _answer(call.folder)).status in _REFUSALS:
                    yield name, answer.reason

    def _findings(self, subject: Subject, lacking: Mapping[str, str]) -> list[Finding]:
        checks = Checks(subject.study, self.mplus, self._run_and_keep)
        first, others = self._checked(subject, subject.forms[0], checks), subject.forms[1:]
        analysis = subject.study.models[0].spec.analysis
        needed = [name for name in lacking if getattr(analysis, name)]
        if needed and first.outcome is Outcome.REJECTED:
            why = _LACKS.format(name=needed[0], said=lacking[needed[0]])
            first = first._replace(outcome=Outcome.NOT_CHECKED, details=(why,))
        if checks.can_go_on:
            return [first, *(self._checked(subject, form, checks) for form in others)]
        return [first, *(Finding(subject, form, Outcome.NOT_CHECKED) for form in others)]

    def _checked(self, subject: Subject, form: str, checks: Checks) -> Finding:
        earlier = self._runs(subject)
        try:
            problems = tuple(FORMS[form].check(checks))
        except RefusedError as error:
            problems = (error.message,)
        except MachineError as error:
            problems = (str(error),)
        runs = sorted(self._runs(subject) - earlier)
        return Finding(subject, form, *_verdict(problems, runs), tuple(runs))

    def _run_and_keep(self, model: Model, files: dict[str, bytes]) -> None:
        with self._launcher.call(files, _TIMEOUT) as call:
            keep(call, run_folder(self._folder, model, "again", model.key), list(files))

    def _runs(self, subject: Subject) -> set[Path]:
        folders = (run_folder(self._folder, model, "", "").parent for model in subject.study.models)
        return {run for folder in folders for run in folder.glob("*")}


def _verdict(problems: tuple[str, ...], runs: Sequence[Path]) -> tuple[Outcome, tuple[str, ...]]:
    """The engine goes on after some refusals, and raises errors that are none: so read the runs."""
    if not problems:
        return Outcome.AGREES, ()
    answers = [_answer(run) for run in runs]
    if said := dict.fromkeys(each.reason for each in answers if each.status in _REFUSALS):
        return Outcome.REJECTED, tuple(f"Mplus said: {reason}" for reason in said)
    if any(each.status is Status.DEMO_LIMIT for each in answers):
        return Outcome.NOT_CHECKED, ("The model is beyond the demo's limits.",)
    if not answers or any(each.status in _UNFINISHED for each in answers):
        return Outcome.REJECTED, ("Mplus ended without an answer.", *problems)
    return Outcome.DIFFERED, problems


def _answer(run: Path) -> FitResult:
    output = run / OUTPUT
    return read_output(output).fit if output.is_file() else FitResult(Status.TRUNCATED)
