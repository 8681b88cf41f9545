"""Mplus as the check of fits that the Python engine has made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mplus_boot.digest import digest
from mplus_boot.engines.agreement import differences, figure_of, fits_better, key_of
from mplus_boot.engines.base import Request
from mplus_boot.engines.mplus.engine import MplusEngine
from mplus_boot.engines.mplus.inputs.starting import started_at
from mplus_boot.engines.mplus.saved_runs import remove_data
from mplus_boot.errors import RefusedError
from mplus_boot.results import Fault, FitResult, Restart, Status
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings

_SEARCH_FAULTS = {Fault.NOT_REPLICATED, Fault.BELOW_NESTED}
_SCORE_PRODUCT = "Mplus warned that the first-order derivative product matrix is singular."


class Verifier(MplusEngine):
    """Fits from Mplus's own starts and, if that falls short of our fit, from our estimates.

    The search has only its first stage: it need not replicate a maximum that ours has.

    Args:
        ours: The Python engine's fits, by the number of the sample and then by model.
    """

    def __init__(
        self, settings: Settings, folder: Path, ours: Mapping[int, Mapping[str, FitResult]]
    ) -> None:
        own = {"starts": settings.starts[:1], "batch": False, "keep": "all"}
        super().__init__(settings.model_copy(update=own), folder)
        self._ours = ours

    def describe_search(self, model: Model, stage: int) -> str:
        return f"{super().describe_search(model, stage)}; {key_of(self._ours[0][model.name])}"

    def fit(
        self, model: Model, requests: Sequence[Request], stage: int, original: FitResult | None
    ) -> Iterator[FitResult]:
        for request in requests:
            ours = self._ours[request.sample.number][model.name]
            theirs = self._once(model, request, original)
            converged = Fault.NO_CONVERGENCE not in ours.faults
            is_higher = converged and fits_better(ours, theirs, model.spec)
            if is_higher and theirs.status is not Status.INPUT_ERROR:
                theirs = self._restarted(model, request, original or theirs, ours, theirs)
            if not fits_better(ours, theirs, model.spec):
                theirs = _with_our_search(theirs, ours)
            if original and theirs.output and not _is_in_doubt(ours, theirs, model):
                remove_data(self._folder / theirs.output)  # the input and output stay, as evidence
            yield theirs

    def _once(self, model: Model, request: Request, original: FitResult | None) -> FitResult:
        """That Mplus refuses what we fitted is a finding, unless it is only the demo."""
        try:
            return next(super().fit(model, [request], 0, original))
        except RefusedError as error:
            if self.is_demo:
                raise
            output = Path(error.output).relative_to(self._folder).as_posix()
            return FitResult(Status.INPUT_ERROR, error.message, output=output)

    def _restarted(
        self,
        model: Model,
        request: Request,
        original: FitResult,
        ours: FitResult,
        theirs: FitResult,
    ) -> FitResult:
        """The better of Mplus's fit and its fit from our estimates, with the figures of both."""
        if (started := started_at(model, ours)) is None:
            return theirs
        again = self._once(started, replace(request, key=digest(request.key, "again")), original)
        if again.status is Status.INPUT_ERROR:  # which says nothing of our maximum
            return replace(theirs, notes=(*theirs.notes, again.reason))
        best, other = (again, theirs) if fits_better(again, theirs, model.spec) else (theirs, again)
        restart = Restart(figure_of(theirs), figure_of(again), other.output)
        return replace(best, restart=restart, seconds=theirs.seconds + again.seconds)


def _with_our_search(theirs: FitResult, ours: FitResult) -> FitResult:
    """Mplus's fit, which is as high as ours, with our verdict on replication where it has none."""
    if theirs.restart and theirs.proper and ours.faults and set(ours.faults) <= _SEARCH_FAULTS:
        return theirs.with_faults(dict.fromkeys(ours.faults, ours.reason))
    others = set(theirs.faults) - {Fault.NOT_REPLICATED}
    if ours.proper and theirs.faults and others <= {Fault.SINGULAR_SCORE_PRODUCT}:
        sound = replace(theirs, status=Status.PROPER, reason="", faults=())
        return sound.with_faults(dict.fromkeys(others, _SCORE_PRODUCT))
    return theirs


def _is_in_doubt(ours: FitResult, theirs: FitResult, model: Model) -> bool:
    return bool(theirs.restart or differences(ours, theirs, model.spec))
