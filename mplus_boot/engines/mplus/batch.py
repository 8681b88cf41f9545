"""Many samples in one run of Mplus, as an external Monte Carlo study.

Such a run prints less than a single one, and little is known of how it fails. So a replication
counts only when its figures add up and its messages are understood, and every block is checked
against single runs.
"""

import logging
import math
import re
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from mplus_boot.criteria import INFORMATION_CRITERIA
from mplus_boot.digest import digest
from mplus_boot.engines.base import Request
from mplus_boot.engines.fixed_correlations import BY_DESIGN
from mplus_boot.engines.mplus.files import RESULTS
from mplus_boot.engines.mplus.inputs.render import (
    OFF,
    Starts,
    estimator_in_samples,
    replication_files,
    starts_by_stage,
)
from mplus_boot.engines.mplus.outputs.messages import read_messages
from mplus_boot.engines.mplus.outputs.replications import (
    Figures,
    read_results,
    replication_messages,
)
from mplus_boot.engines.mplus.outputs.sections import whole
from mplus_boot.engines.mplus.saved_runs import keep
from mplus_boot.engines.mplus.single import SingleRun
from mplus_boot.engines.runaway import LOGIT_TYPES
from mplus_boot.errors import MachineError
from mplus_boot.results import Fault, FitResult, Status
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.spec import ModelSpec

BLOCK_SIZE = 20

_SAME_LOGLIK = 0.01
_SAME_FIGURE = {"rel_tol": 0.001, "abs_tol": 0.005}  # of the others, which rest on it
_SHOWN_BY_TECH9 = {Fault.INADMISSIBLE, Fault.FLAT_LIKELIHOOD, Fault.SINGULAR_SCORE_PRODUCT}
_HARMLESS = re.compile(r"THRESHOLDS APPROACHED|CHI-SQUARE TEST CANNOT|\bH1\b")
_TROUBLE = re.compile(r"\*\*\*|did not terminate")
_FIGURES = {
    "loglik": "H0 Loglikelihood",
    "loglik_h1": "H1 Loglikelihood",
    "chi2": "Chi-square : Value",
    "cfi": "CFI",
    "tli": "TLI",
    "rmsea": "RMSEA : Estimate",
    "srmr": "SRMR",
    "entropy": "Entropy",
}

_log = logging.getLogger(__name__)


def can_batch(model: Model, settings: Settings) -> bool:
    """Whether a batch would show all that the study needs of this model."""
    if not settings.batch:
        return False
    tested = any(model.name in (pair.restricted, pair.full) for pair in settings.nested)
    needs_scaling = tested and estimator_in_samples(model.spec) != "ML"
    criteria = [INFORMATION_CRITERIA.get(name) for name in settings.criteria]
    needs_classes = any(criterion.rewards_separation for criterion in criteria if criterion)
    asked = settings.estimates or settings.rules or None in criteria
    needs_more = needs_scaling or needs_classes or asked or _needs_estimates(model.spec, settings)
    return _is_shown_whole(model) and not needs_more


def _is_shown_whole(model: Model) -> bool:
    """A batch has no sizes of groups and no Wald test, and we check it by its loglikelihood.

    How it saves exploratory factors is not known.
    """
    spec = model.spec
    has_groups = spec.variables.grouping or model.data.file_groups
    has_more = has_groups or spec.factor_sets or spec.find(CommandName.MODEL_TEST)
    return spec.analysis.has_likelihood and not has_more


def _needs_estimates(spec: ModelSpec, settings: Settings) -> bool:
    """Only they show a logit slope that runs away, or a between-level variance at its bound."""
    variables = spec.variables
    kinds = set(spec.roles.dependent.values())
    has_classes = any(count > 1 for count in variables.classes.values())
    has_logits = bool(kinds & LOGIT_TYPES or variables.censoring or has_classes)
    # With random starts, each fit that would win is run singly.
    is_searched = starts_by_stage(spec, settings.starts)[0] not in (None, OFF)
    return spec.analysis.multilevel or (has_logits and not is_searched)


class Batches:
    """Fits blocks of samples for one model."""

    def __init__(self, fitter: SingleRun, starts: Starts | None, notices: Path) -> None:
        self._fitter = fitter
        self._starts = starts
        self._first_block = threading.Lock()
        # A file, so that workers on other computers and later runs learn of it too.
        key = digest(fitter.model.key, fitter.version)
        self._notice = notices / f"no-batches-{key}.txt"

    @property
    def trusted(self) -> bool:
        """False once a batch has disagreed with a single run."""
        return not self._notice.exists()

    def fit(self, requests: Sequence[Request], original: FitResult) -> Iterator[FitResult]:
        """Each request's fit, from a batch where possible and else from a single run."""
        # Tests on simulated samples are scaled, also between models that only prove to be nested.
        needs_scaling = original.scaling_factor and any(r.sample.simulated for r in requests)
        batching = len(requests) > 1 and self.trusted and not needs_scaling
        fits = self._checked(requests, original) if batching else {}
        for index, request in enumerate(requests):
            yield fits.get(index) or self._fitter.fit(request, self._starts, original)

    def _checked(self, requests: Sequence[Request], original: FitResult) -> dict[int, FitResult]:
        if requests[0].sample.number == 1:
            with self._first_block:
                return self._compare(self.run(requests, original), requests, original)
        batched = self.run(requests, original)
        # If Mplus skipped a replication without counting it, the last one is out of step.
        last = dict(list(batched.items())[-1:])
        singles = self._compare(last, requests, original)
        with self._first_block:
            return batched | singles if self.trusted else singles

    def _compare(
        self, batched: dict[int, FitResult], requests: Sequence[Request], original: FitResult
    ) -> dict[int, FitResult]:
        """Single runs of the batched requests, up to the first that disagrees with the batch."""
        singles = {}
        for index, fit in batched.items():
            singles[index] = self._fitter.fit(requests[index], self._starts, original)
            if not agree(fit, singles[index]):
                self._distrust(requests[index].sample.number)
                break
        return singles

    def _distrust(self, number: int) -> None:
        message = (
            f"A batch and a single run of {self._fitter.model.name} disagree on sample {number}, "
            "so this model goes on with single runs."
        )
        if self.trusted:
            _log.warning(message)
            self._notice.parent.mkdir(parents=True, exist_ok=True)
            self._notice.write_text(message + "\n", encoding="utf-8")

    def run(self, requests: Sequence[Request], original: FitResult) -> dict[int, FitResult]:
        """The fits that one batch shows reliably, by their place among the requests."""
        began, fitter = time.perf_counter(), self._fitter
        prepared = enumerate(map(fitter.prepare, requests))
        sizes = {index: n for index, (refused, n) in prepared if refused is None}
        if not sizes:
            return {}
        records, messages = self._call([requests[index] for index in sizes])
        seconds = (time.perf_counter() - began) / len(sizes)
        fits = {}
        for replication, (index, n) in enumerate(sizes.items(), start=1):
            if replication in records and (fit := _figures(records[replication], n, original)):
                text = messages.get(replication, "")
                judged = _judged(fit, text, original, self._starts is not None)
                if judged is not None:
                    fits[index] = replace(judged, seconds=seconds)
        return fits

    def _call(self, requests: Sequence[Request]) -> tuple[dict[int, Figures], dict[int, str]]:
        fitter, timeout = self._fitter, self._fitter.settings.timeout
        files = fitter.renderer.batch([request.sample for request in requests], self._starts)
        folder = fitter.folder(f"batch-from-{requests[0].sample.number}", requests[0].key)
        with fitter.launcher.call(files, timeout and timeout * len(requests)) as call:
            try:
                output = fitter.output_of(call)
                messages = replication_messages(output, replication_files(len(requests)))
            except MachineError:  # single runs will tell whether the machine is at fault
                messages = None
            usable = messages is not None and (call.folder / RESULTS).is_file()
            if fitter.settings.keep == "all":
                keep(call, folder, list(files))
            elif not usable:
                fitter.failures.keep(call, folder)
            if messages is None or not usable:
                return {}, {}
            saved = (call.folder / RESULTS).read_text(encoding="ascii", errors="replace")
            return read_results(saved, output), messages


def agree(batched: FitResult, single: FitResult) -> bool:
    """Whether a batch showed what a single run shows. It cannot show replication."""
    if single.status is Status.NOT_REPLICATED:
        return True
    return (
        (batched.status, batched.n, batched.n_parameters)
        == (single.status, single.n, single.n_parameters)
        and batched.loglik is not None
        and single.loglik is not None
        and abs(batched.loglik - single.loglik) <= _SAME_LOGLIK
        and all(_same(getattr(batched, name), getattr(single, name)) for name in (*_FIGURES, "df"))
    )


def _same(one: float | None, other: float | None) -> bool:
    """Such as a chi-square, which a batch might save without its scaling."""
    return one is None or other is None or math.isclose(one, other, **_SAME_FIGURE)


def _figures(figures: Figures, n: int | None, original: FitResult) -> FitResult | None:
    """A record as a fit, if it has the original's figures and its BIC adds up."""
    loglik, bic = figures.get("H0 Loglikelihood"), figures.get("Bayesian (BIC)")
    q = whole(figures.get("Number of Free Parameters"))
    if loglik is None or bic is None or not q or q != original.n_parameters:
        return None
    of_the_test = ("loglik_h1", "chi2")  # against the saturated model
    if any(getattr(original, f) is not None and _FIGURES[f] not in figures for f in of_the_test):
        return None
    slack = 2e-7 * abs(bic) + 1e-6  # the file has eight digits
    log_n = (bic + 2 * loglik) / q
    if n is None and 0 < log_n < math.log(q / (4 * slack)):  # beyond, neighbours look alike
        n = round(math.exp(log_n))
    if not n or q * abs(log_n - math.log(n)) > slack:
        return None
    # Rounded as an output prints them, so that ties fall as they do in single runs.
    shown: dict = {f: round(figures[label], 3) for f, label in _FIGURES.items() if label in figures}
    df = whole(figures.get("Chi-square : Degrees of Freedom"))
    return FitResult(
        Status.PROPER, n=n, n_parameters=q, df=df, estimator=original.estimator, **shown
    )


def _judged(fit: FitResult, text: str, original: FitResult, mixture: bool) -> FitResult | None:
    """The fit with TECH9's verdict, or None where only a single run can give one."""
    faults, remarks, _, h1_failed = read_messages(text)
    if h1_failed:
        return None
    fit = replace(fit, notes=remarks, batched=True)
    if not faults:
        understood = all(map(_HARMLESS.search, remarks)) and not _TROUBLE.search(text)
        return fit if understood else None
    # An improper mixture may sit on a local maximum, which a single run would escalate.
    if mixture or not faults.keys() <= _SHOWN_BY_TECH9:
        return None
    # Without a proper original fit, only the estimates can show that this warning is harmless.
    if Fault.SINGULAR_SCORE_PRODUCT in faults and not original.proper:
        return None
    if Fault.INADMISSIBLE in faults and BY_DESIGN in original.notes:  # likewise
        return None
    return fit.with_faults(faults)
