"""`--verify`: which of the Python engine's fits Mplus makes again, and how the two compare."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from mplus_boot.analyses import resampling
from mplus_boot.analyses.candidates import panel_of
from mplus_boot.analyses.findings import Verified
from mplus_boot.data.sample import Sample, Source
from mplus_boot.digest import digest
from mplus_boot.engines.agreement import differences, figure_of, key_of
from mplus_boot.engines.mplus.saved_runs import KEPT
from mplus_boot.results import FitResult, Restart, Status
from mplus_boot.run.series import Fits, Series
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from mplus_boot.summaries.closeness import close_samples
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.rules import first_rule, rules_of, selected_name
from mplus_boot.summaries.tables import Tables, VerifiedChoice, VerifiedFit

BySample = dict[int, dict[str, FitResult]]  # by the sample's number, 0 first, and then by model

_SAMPLES_FOR_ONE = 30  # so that Mplus makes under a tenth of a full run's calls, restarts included
_MOST_SAMPLES = 5


def samples_to_verify(analysis: str, samples: int) -> int:
    """Only `run` has resamples. The other analyses get their original fits verified."""
    if analysis != "run" or not samples:
        return 0
    return min(max(samples // _SAMPLES_FOR_ONE, 1), _MOST_SAMPLES)


def fits_to_verify(analysis: str, study: Study, fits: Fits) -> BySample:
    """Those to the original data, and to a few resamples in which the winner was close."""
    settings, numbers = study.settings, []
    if count := samples_to_verify(analysis, fits.finished):
        panel, rule = panel_of(fits, resampling.SERIES), first_rule(settings)[1]
        numbers = close_samples(panel, rule, settings.alpha, count, settings.seed)
    return _in_samples(fits, numbers)


@dataclass(frozen=True, eq=False)
class _OneSample:
    """A source of just one of another source's samples, which keeps its number."""

    source: Source
    number: int
    fits: str  # a hash of our fits to it

    @property
    def key(self) -> str:
        return digest(self.source.key, self.number, self.fits)

    def sample(self, number: int) -> Sample:
        return self.source.sample(self.number)


def series(study: Study, ours: BySample, theirs: Mapping[str, FitResult]) -> list[Series]:
    """One for each resample, named by its number. A model that Mplus refused gets none."""
    numbers = [number for number in ours if number]
    models = tuple(name for name, fit in theirs.items() if fit.status is not Status.INPUT_ERROR)
    if not (numbers and models):
        return []
    [bootstrap] = resampling.series(study, ours[0])
    keys = {number: digest(*map(key_of, ours[number].values())) for number in numbers}
    return [
        Series(str(number), _OneSample(bootstrap.source, number, keys[number]), 1, models)
        for number in numbers
    ]


def compare(then: Settings, asked: Study, fits: Fits, refits: Fits) -> tuple[Verified, Tables]:
    """Our `fits` beside Mplus's, as far as it has come. The rules are those now `asked` for.

    `then` are the settings under which its resamples were chosen.
    """
    theirs: BySample = {0: dict(refits.originals)}
    for name in refits.tables:
        if done := {model: fit for _, model, fit in refits.records(name)}:
            theirs[int(name)] = done
    ours = _in_samples(fits, [number for number in theirs if number])
    choices, rows = [], []
    for number, own in ours.items():
        its_choices = list(_choices(asked, number, own, theirs[number]))
        changes = any(not choice.agrees for choice in its_choices)
        choices += its_choices
        rows += [
            _row(asked, number, name, own[name], fit, changes)
            for name, fit in theirs[number].items()
            if fit.output  # Mplus is not run on a sample that no engine can use
        ]
    unfinished = refits.planned - refits.finished
    close_under = first_rule(then)[0] if then.samples == asked.settings.samples else None
    verified = Verified(refits.engine_version, close_under, unfinished)
    return verified, {
        VerifiedFit: VerifiedFit.frame(rows).astype(VerifiedFit.kinds),
        VerifiedChoice: VerifiedChoice.frame(choices),
    }


def _in_samples(fits: Fits, numbers: Collection[int]) -> BySample:
    found: BySample = {0: dict(fits.originals)}
    for number, name, fit in fits.records(resampling.SERIES, None, numbers) if numbers else ():
        found.setdefault(number, {})[name] = fit
    return found


def _choices(
    study: Study, number: int, ours: Mapping[str, FitResult], theirs: Mapping[str, FitResult]
) -> Iterator[VerifiedChoice]:
    """A model that Mplus refused cannot be its choice, in any sample."""
    refused = dict.fromkeys(ours, FitResult(Status.INPUT_ERROR))
    panels = original_panel(ours), original_panel({**refused, **theirs})
    for name, rule in rules_of(study.settings).items():
        own, other = (selected_name(panel, rule, study.settings.alpha) for panel in panels)
        yield VerifiedChoice(name, number, own, other, own == other)


def _row(
    study: Study, number: int, model: str, ours: FitResult, theirs: FitResult, changes: bool
) -> VerifiedFit:
    found = differences(ours, theirs, study.model(model).spec)
    restart = theirs.restart or Restart(figure_of(theirs), None, "")
    figures = {
        f"{engine}_{name}": _or_nan(getattr(fit, name))
        for name in ("n", "n_parameters", "loglik", "chi2", "df")
        for engine, fit in (("python", ours), ("mplus", theirs))
    }
    return VerifiedFit(
        sample=number,
        model=model,
        agrees=not found,
        difference="; ".join(found),
        changes_winner=changes and bool(found),
        python_status=ours.status.value,
        mplus_status=theirs.status.value,
        **figures,  # type: ignore[arg-type]
        mplus_replicated=theirs.replicated,
        mplus_from_own_starts=_or_nan(restart.from_own_starts),
        mplus_from_our_estimates=_or_nan(restart.from_our_estimates),
        output=f"{KEPT}/{theirs.output}",
        other_output=restart.other_output and f"{KEPT}/{restart.other_output}",
    )


def _or_nan(value: float | None) -> float:
    return np.nan if value is None else value
