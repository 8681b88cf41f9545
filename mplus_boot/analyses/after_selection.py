"""What may be concluded after `run`: the plausible models, and the selected model's intervals."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from mplus_boot.analyses.aligned import aligned_pieces
from mplus_boot.analyses.candidates import dimensions_of
from mplus_boot.analyses.findings import Summary
from mplus_boot.analyses.levels import (
    CLUSTERS_FOR_INTERVALS,
    fewest_clusters,
    is_two_level,
)
from mplus_boot.analyses.named import named_parameters
from mplus_boot.analyses.quantities.counterparts import counterparts
from mplus_boot.analyses.quantities.fitted import Fitted
from mplus_boot.analyses.quantities.notes import notes_on_counterparts
from mplus_boot.data.cases import known_cases
from mplus_boot.digest import digest
from mplus_boot.model.table import Level
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.run.series import Fits
from mplus_boot.study.defaults import level_of
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.summaries.adjustment import new_study_range
from mplus_boot.summaries.conclusions import Inference
from mplus_boot.summaries.intervals import (
    LEAST_PROPER,
    Candidate,
    bootstrap_errors,
    least_resamples,
)
from mplus_boot.summaries.model_set import model_set
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.rules import NONE, rules_of, selected_name
from mplus_boot.summaries.scales import exploratory_meanings, is_rotated, response_meanings
from mplus_boot.summaries.selection import stacked
from mplus_boot.summaries.tables import Interval, SelectionRate, SetMember, Tables

_PRINTED_STEPS = (1e-3, 1e-5)  # Mplus prints three decimals, and five under SVALUES
_STEPS_IN_AN_ERROR = 5  # a smaller standard error is over 10% off from rounding alone
_ZERO = 0.01  # an estimate or its error, in the original standard errors
_OFTEN_AT_BOUND = 0.1  # beyond this share, the other resamples are too selective a part
_BATCHED = (
    "Batches of Mplus give no estimates, so there are no intervals that allow for selection. "
    "For those, run the analysis without --batch."
)


def after_selection(
    study: Study, fits: Fits, series: str, original: Panel, resamples: Panel, rates: Tables
) -> Summary:
    """The tables that there are enough resamples for. It adds to the selection `rates`."""
    settings, rules = study.settings, rules_of(study.settings)
    chosen = {name: selected_name(original, rule, settings.alpha) for name, rule in rules.items()}
    chosen = {name: model for name, model in chosen.items() if model != NONE}
    if len(resamples) < LEAST_PROPER or not chosen:
        return Summary({})

    sets, selection = {}, rates[SelectionRate].assign(new_study_low=np.nan, new_study_high=np.nan)
    for name, winner in chosen.items() if len(original.models) > 1 else ():
        if (criterion := rules[name].lowest) and not rules[name].where:
            sets[name] = model_set(original, resamples, criterion, settings.alpha)
            limits = new_study_range(original, resamples, criterion)[:, original.index(winner)]
            row = (selection["criterion"] == name) & (selection["model"] == winner)
            selection.loc[row, ["new_study_low", "new_study_high"]] = limits
    tables: Tables = {SetMember: stacked(sets, "criterion"), SelectionRate: selection}
    if len(resamples) < least_resamples(settings.alpha) or has_too_few_clusters(study):
        return Summary(tables)

    # Of the criteria that select a model, the first that has a set says which rivals are ruled out.
    plausible: dict[str, Sequence[str]] = {}
    for winner in chosen.values():
        own = (~(sets[name]["p"] <= settings.alpha) for name in sets if chosen[name] == winner)
        plausible[winner] = list(compress(original.models, next(own, original.proper[0])))
    intervals, notes = _intervals(study, fits, series, plausible)
    return Summary(tables | {Interval: intervals}, notes)


def has_too_few_clusters(study: Study) -> bool:
    """For intervals: a resample with a few distinct clusters has standard errors near 0."""
    fewest = fewest_clusters(study)
    return fewest is not None and fewest.number < CLUSTERS_FOR_INTERVALS


def _intervals(
    study: Study, fits: Fits, series: str, plausible: Mapping[str, Sequence[str]]
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Those of each selected model, among the proper candidates with its `Dimensions`."""
    sizes, named = dimensions_of(study), named_parameters(study, fits.originals)
    wanted = {sizes[model] for model in plausible}
    proper = [m for m, fit in fits.originals.items() if fit.proper and sizes[m] in wanted]
    resampled = _resampled(study, fits, series, proper)
    fitted = {m: Fitted(study.model(m), fit.estimates) for m, fit in fits.originals.items()}
    members = {
        new.key: old.key
        for each in fitted.values()
        for old, new in each.names.items()
        if old.key in (named or ())
    }
    rows, notes = [], []
    differences: list[str] = []  # of one selected model, since the others' would say much the same
    for winner, rivals in plausible.items():
        alike = [name for name in proper if sizes[name] == sizes[winner]]
        if any(resampled[name].is_batched for name in alike):
            notes.append(_BATCHED)
            continue
        own = {name: resampled[name].candidate for name in alike}
        if not (own[winner].known | resampled[winner].is_coarse).any():
            notes.append(
                f"There are no intervals for {winner} that allow for selection: fewer than "
                f"{LEAST_PROPER} resamples give it a proper fit with standard errors."
            )
            continue
        redefined = _with_other_values([study.model(name) for name in own])
        inference = Inference(
            {name: replace(each, original=fitted[name].estimates) for name, each in own.items()},
            study.settings.alpha,
            [
                variable
                for name in own
                for variable in study.model(name).spec.variables.latent_classes
            ],
            not redefined,
            lambda key: named is None or key in members,
            {name: exploratory_meanings(study.model(name).spec) for name in own},
            {name: response_meanings(study.model(name).spec) for name in own},
            {factor for name in own for factor in study.model(name).spec.model.latent},
        )
        theirs = {m: counterparts(fitted[winner], fitted[m]) for m in own if m != winner}
        found = list(inference.rows(winner, rivals, theirs))
        tested = {row.parameter.key[1:] for row in found}
        own_names = {new: old for old, new in fitted[winner].names.items()}
        significant = (r for r in found if r.conclusion and r.p <= study.settings.alpha)
        effects = {_in_words(study.model(winner), own_names[r.parameter]): r for r in significant}
        differences = differences or [*notes_on_counterparts(effects, theirs, fitted, rivals)]
        if redefined and any(row.shared and row.conclusion for row in found):
            variable = study.model(winner).data.shown.get(redefined, redefined)
            notes.append(f"There are no envelopes, since the models define {variable} differently.")
        meant = fitted[winner].quantities
        found = [replace(row, meaning=str(meant.get(row.parameter.key, ""))) for row in found]
        found = [replace(row, parameter=own_names[row.parameter]) for row in found]
        if level_of(study.model(winner)) == "metric":
            # Its factor means rest on whichever thresholds were held equal to identify it.
            found = [replace(r, conclusion="") if r.parameter.op is Op.MEAN else r for r in found]
        rows += found
        if lacking := {old[1:] for new, old in members.items() if new[1:] not in tested}:
            shown = study.model(winner).data.shown
            texts = sorted(str(Parameter("", *key).renamed(shown)) for key in lacking)
            notes.append(f"Of the named parameters, {winner} fixes or lacks {', '.join(texts)}.")
        notes += _notes(study.model(winner), found, own, resampled[winner], bool(named))
    return Interval.frame(rows), (*differences, *notes)


class _Resampled(NamedTuple):
    candidate: Candidate
    is_coarse: np.ndarray  # for each parameter, whether it is printed too coarsely to have a t
    is_at_bound: np.ndarray  # the same for being at the bound in the data or in many resamples
    is_batched: bool


def _resampled(
    study: Study, fits: Fits, series: str, models: Collection[str]
) -> dict[str, _Resampled]:
    t, steps, batched = defaultdict(list), defaultdict(list), set()
    rotated = {
        name: np.array(
            [
                is_rotated(p, study.model(name).spec)
                for p in fits.originals[name].estimates.parameters
            ],
            dtype=bool,
        )
        for name in models
    }
    for pieces in aligned_pieces(study, fits, series, models):
        for name, (records, values, errors, _) in pieces.items():
            errors = _beside_bounds(fits.originals[name].estimates, values, errors)
            errors = np.where(rotated[name], 1, errors)  # theirs need all the resamples
            usable = (errors > 0) & np.array([[fit.proper] for *_, fit in records])
            distance = np.abs(values - fits.originals[name].estimates.values)
            t[name].append((distance / np.where(usable, errors, np.nan)).astype(np.float32))
            if fits.engine == "mplus":
                steps[name].append(_step(values))
            batched |= {name for *_, fit in records if fit.batched}
    resampled = {}
    for name in models:
        original, own = fits.originals[name].estimates, np.concatenate(t[name])
        errors, which = original.errors.copy(), rotated[name] & (original.errors > 0)
        errors[which] = bootstrap_errors(own[:, which], errors[which])
        own[:, which] /= errors[which]
        step = np.zeros(len(original))  # the Python engine rounds nothing
        if steps[name]:
            step = np.maximum(np.min(steps[name], axis=0), _step(original.errors[None]))
        has_error = (original.errors > 0) & ~np.isnan(own).all(axis=0)
        is_coarse = has_error & (errors < _STEPS_IN_AN_ERROR * step)
        is_at_bound = _at_bound(original, own) & is_two_level(study.model(name))
        own[:, ~has_error | is_coarse | is_at_bound] = np.nan
        candidate = Candidate(original, own, errors)
        resampled[name] = _Resampled(candidate, is_coarse, is_at_bound, name in batched)
    return resampled


def _beside_bounds(original: Estimates, values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The resamples' errors, where a NEW parameter that ended on a bound has the original's.

    Its own is 0, or only rounding. To borrow a t would hide how often a squared path is 0.
    """
    is_new = np.array([p.op is Op.NEW for p in original.parameters], bool)
    on_bound = np.fmin(errors, np.abs(values)) < _ZERO * original.errors
    least = (1 - _ZERO) * original.errors  # so that a t at 0 exceeds the original's, and is no tie
    return np.where(is_new & on_bound, np.maximum(errors, least), errors)


def _at_bound(original: Estimates, t: np.ndarray) -> np.ndarray:
    """The between-level variances and covariances that lack a standard error, or often a t."""
    unknown = np.isnan(t[~np.isnan(t).all(axis=1)])
    lacks = np.isnan(original.errors) | (unknown.sum(axis=0) > _OFTEN_AT_BOUND * len(unknown))
    is_bounded = [
        p.op in (Op.VARIANCE, Op.WITH) and p.block.endswith(Level.BETWEEN)
        for p in original.parameters
    ]
    return lacks & np.array(is_bounded, bool)


def _step(values: np.ndarray) -> np.ndarray:
    """For each column, the step to which all its values are rounded, or else 0."""
    ratios = (values / step for step in _PRINTED_STEPS)
    is_rounded = [~(np.abs(ratio - ratio.round()) > 1e-6).any(axis=0) for ratio in ratios]
    return np.select(is_rounded, _PRINTED_STEPS, 0.0)


def _with_other_values(models: Sequence[Model]) -> str:
    """The first name that is another column, or is defined otherwise, in one of these models."""
    seen: dict[str, str] = {}
    columns = (
        item for each in models for item in known_cases(each.spec, each.data).columns.items()
    )
    return next((n for n, own in columns if seen.setdefault(n, digest(own)) != digest(own)), "")


def _in_words(model: Model, parameter: Parameter) -> str:
    shown = parameter.renamed(model.data.shown)
    if is_two_level(model) and shown.block:
        return f"{shown._replace(block='')} ({shown.block})"
    return str(shown)


def _notes(
    model: Model,
    rows: Sequence[Interval],
    candidates: Mapping[str, Candidate],
    resampled: _Resampled,
    is_named: bool,
) -> Iterator[str]:
    """What the intervals of a selected model leave out."""
    if left_out := [name for name, each in candidates.items() if not each.known.any()]:
        yield (
            f"The intervals do not allow for {', '.join(left_out)}, with estimates from fewer "
            f"than {LEAST_PROPER} proper resamples."
        )
    parameters = candidates[model.name].original.parameters
    too_coarse = set(compress(parameters, resampled.is_coarse))
    at_bound = set(compress(parameters, resampled.is_at_bound)) - too_coarse
    withheld = [row.parameter for row in rows if np.isnan(row.p)]
    for own, reason in (
        (
            [each for each in withheld if each in too_coarse],
            "Mplus prints too few digits of the standard error. Rescale the variable",
        ),
        (
            # The report shows a variance's interval only on request.
            [each for each in withheld if each in at_bound and (is_named or each.op is Op.WITH)],
            "a variance is 0, or a correlation 1, in the data or in over "
            f"{_OFTEN_AT_BOUND:.0%} of the resamples",
        ),
        (
            [each for each in withheld if each not in too_coarse | at_bound],
            f"fewer than {LEAST_PROPER} resamples give a standard error that can be matched to it",
        ),
    ):
        if own:
            more = f" and {len(own) - 1:,} more" if len(own) > 1 else ""
            name = _in_words(model, own[0])
            yield f"In {model.name} there is no interval for {name}{more}: {reason}."
