"""R3STEP and BCH for a study's mixtures, from the classifications that are stored with the fits."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mplus_boot.analyses import resampling
from mplus_boot.data.case_selection import selection_of
from mplus_boot.data.cases import known_cases
from mplus_boot.data.sample import Sample
from mplus_boot.engines.python.sandwich import ScoreProduct
from mplus_boot.results import Classification, FitResult
from mplus_boot.run.series import Fits
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.summaries.auxiliary import INTERCEPT, Relation, auxiliary_table
from mplus_boot.summaries.stability import DISSOLVED, jaccard
from mplus_boot.summaries.three_step import (
    ByClass,
    NotEstimableError,
    bch_means,
    classification_probabilities,
    r3step_slopes,
)
from mplus_boot.syntax.third_step import ThirdStep

_OFTEN = 0.05  # a share of the resamples
_UNCLEAR = (
    "Every variable listed before (R3STEP) was taken as a covariate; Mplus may take the last "
    "one alone. To be clear, write the method first, as in AUXILIARY = (R3STEP) x1 x2."
)
_UNCLASSIFIED = (
    "There are no bootstrap intervals, since the resamples' fits do not give the cases' classes, "
    "as after a batch of Mplus."
)
_OTHER_CLASSES = (
    "In {:,} of {:,} resamples some class had no close counterpart (a Jaccard index of .5 or "
    "less). They count, which can make the bootstrap intervals far wider."
)
_NO_OVERALL_TEST = (
    "Mplus prints no test of a covariate over all classes, and computing one takes the data."
)
_OTHER_SAMPLES = (
    "There are no bootstrap intervals, since this installation draws other resamples than the one "
    "that made the fits. Run the analysis again."
)


def auxiliary_estimates(study: Study, fits: Fits, selected: Collection[str | None]) -> pd.DataFrame:
    """auxiliary.csv. Only the `selected` models' three steps are repeated in the resamples."""
    if not all(model.has_data for model in study.models):
        return printed_auxiliary(fits.originals, study.settings.alpha)
    return auxiliary_table(relations_of(study, fits, selected), study.settings.alpha)


def relations_of(
    study: Study, fits: Fits, selected: Collection[str | None]
) -> dict[str, list[Relation]]:
    """What that table is made from, by model."""
    steps = {
        name: _ThirdSteps(study.model(name), fit)
        for name, fit in fits.originals.items()
        if _has_third_step(study.model(name), fit)
    }
    repeated = {name: each for name, each in steps.items() if name in selected and each.classes}
    if repeated and len(fits.tables.get(resampling.SERIES, ())):
        [series] = resampling.series(study, fits.originals)
        for number, name, fit in fits.records(series.name, repeated):
            repeated[name].repeat(series.source.sample(number), fit)
    return {name: list(each.relations()) for name, each in steps.items()}


def auxiliary_of_fit(model: Model, fit: FitResult, alpha: float) -> pd.DataFrame:
    """The same table for one fit to the original data."""
    relations = _ThirdSteps(model, fit).relations() if _has_third_step(model, fit) else []
    return auxiliary_table({model.name: relations}, alpha)


def printed_auxiliary(fits: Mapping[str, FitResult], alpha: float) -> pd.DataFrame:
    """The same table from outputs of Mplus alone, without their data."""
    relations = {}
    for model, fit in fits.items():
        asked = dict.fromkeys((each.method, each.variable) for each in fit.auxiliary if fit.proper)
        relations[model] = [_relation(ThirdStep(method), name, fit, {}) for method, name in asked]
        for each in relations[model] if len(fit.class_sizes) > 2 else ():
            each.remarks += [_NO_OVERALL_TEST] * (each.method is ThirdStep.R3STEP)
    return auxiliary_table(relations, alpha)


def _has_third_step(model: Model, fit: FitResult) -> bool:
    spec = model.spec
    return bool(fit.proper and spec.third_steps and max(spec.variables.classes.values()) > 1)


def _relation(method: ThirdStep, name: str, fit: FitResult, shown: Mapping[str, str]) -> Relation:
    printed = [each for each in fit.auxiliary if (each.method, each.variable) == (method, name)]
    return Relation(method, shown.get(name, name or INTERCEPT), printed=printed)


class _Part(NamedTuple):
    """Variables that are analysed together: all the covariates, or one outcome."""

    method: ThirdStep
    names: tuple[str, ...]
    relations: list[Relation]  # one for each name, then that of the covariates' intercept


def _parts(model: Model, fit: FitResult) -> Iterator[_Part]:
    asked, shown = model.spec.third_steps, model.data.shown
    if names := asked.get(ThirdStep.R3STEP):
        is_unclear = model.spec.variables.unclear_covariates
        printed = {each.variable for each in fit.auxiliary if each.method == ThirdStep.R3STEP}
        if is_unclear and printed & set(names):  # the output shows how Mplus read the list
            names, is_unclear = tuple(name for name in names if name in printed), False
        relations = [_relation(ThirdStep.R3STEP, name, fit, shown) for name in (*names, "")]
        for relation in relations if is_unclear else ():
            relation.remarks.append(_UNCLEAR)
        yield _Part(ThirdStep.R3STEP, names, relations)
    for name in asked.get(ThirdStep.BCH, ()):
        yield _Part(ThirdStep.BCH, (name,), [_relation(ThirdStep.BCH, name, fit, shown)])


class _Cases:
    """A sample's analysed cases, as `known_cases` has them, with what a third step needs."""

    def __init__(self, model: Model, sample: Sample) -> None:
        selection, variables = selection_of(model.spec, model.data), model.spec.variables
        columns = selection.defined(sample)
        kept = selection.keep(sample.rows, columns)[0]
        self.analysed = known_cases(model.spec, model.data, sample)
        self.records = self.analysed.records
        self.columns = {name: values[kept] for name, values in columns.items()}
        self._weight_names = [name for name in (variables.freqweight, variables.weight) if name]

    def third_step(
        self, part: _Part, classes: Classification | None
    ) -> tuple[np.ndarray, list[ByClass]]:
        """The cases that have all of the part's variables, and the estimates from them."""
        if classes is None:
            raise NotEstimableError("the fit does not give the cases' classes")
        for name in (*part.names, *self._weight_names):
            if name not in self.columns:
                raise NotEstimableError(f"only Mplus can compute {name} from DEFINE")
        errors, modal = classification_probabilities(classes.counts), classes.modal[self.records]
        values = np.column_stack([self.columns[name] for name in part.names])
        weights = self.analysed.weights
        used = np.flatnonzero((modal >= 0) & (weights > 0) & ~np.isnan(values).any(axis=1))
        if part.method is ThirdStep.R3STEP:
            return used, r3step_slopes(errors, modal[used], values[used], weights[used])
        y = values[used, 0]
        if part.relations[0].codes:  # not by those codes, since DEFINE may centre each sample anew
            y = (y > y.min(initial=np.inf)).astype(float)
        return used, [bch_means(errors, modal[used], y, weights[used])]

    def binary_codes(self, name: str) -> tuple[float, ...]:
        """The variable's values if it has just two."""
        values = self.columns.get(name, np.empty(0))
        codes = tuple(np.unique(values[~np.isnan(values)]).tolist())
        return codes if len(codes) == 2 else ()


class _ThirdSteps:
    """One model's third steps in the original data, to which resamples can be added."""

    def __init__(self, model: Model, fit: FitResult) -> None:
        self._model, self.classes = model, next(iter(fit.classifications), None)
        self._parts = list(_parts(model, fit))
        self._resamples, self._unclassified, self._is_misdrawn = 0, 0, False
        self._unmatched = 0  # the resamples with a class that has not come back
        cases = _Cases(model, Sample(0, np.arange(len(model.data))))
        for part in self._parts:
            self._estimate(part, cases)

    def repeat(self, sample: Sample, fit: FitResult) -> None:
        """Add a resample's estimates. Its classes take the labels that most cases agree with."""
        from scipy.optimize import linear_sum_assignment  # late, since it is slow to load

        assert self.classes is not None
        self._resamples += 1
        if not (fit.proper and fit.classifications):
            self._unclassified += fit.proper
            return
        [classes], cases = fit.classifications, _Cases(self._model, sample)
        self._is_misdrawn |= not np.isin(np.flatnonzero(classes.modal >= 0), cases.records).all()
        overlap = self.classes.overlap(classes)
        own, order = linear_sum_assignment(overlap, maximize=True)
        self._unmatched += bool((jaccard(overlap)[own, order] <= DISSOLVED).any())
        for part in (each for each in self._parts if each.relations[0].estimate):
            with suppress(NotEstimableError):
                estimates = cases.third_step(part, classes)[1]
                for relation, estimate in zip(part.relations, estimates, strict=True):
                    relation.draws.append(estimate.relabelled(order))

    def relations(self) -> Iterator[Relation]:
        why_not = [_OTHER_SAMPLES] if self._is_misdrawn else []
        why_not += [_UNCLASSIFIED] if self._unclassified > self._resamples / 2 else []
        remarks = list(why_not)
        if self._unmatched > _OFTEN * self._resamples and not why_not:
            remarks.append(_OTHER_CLASSES.format(self._unmatched, self._resamples))
        for relation in (each for part in self._parts for each in part.relations):
            if relation.estimate or relation.printed or relation.shown != INTERCEPT:
                count = 0 if why_not else self._resamples
                yield replace(relation, resamples=count, remarks=relation.remarks + remarks)

    def _estimate(self, part: _Part, cases: _Cases) -> None:
        first, is_outcome = part.relations[0], part.method is ThirdStep.BCH
        first.codes = cases.binary_codes(part.names[0]) if is_outcome else ()
        try:
            used, estimates = cases.third_step(part, self.classes)
        except NotEstimableError as error:
            lacking = "bootstrap intervals" if first.printed else "results"
            subject = first.shown if is_outcome else "the covariates"
            for relation in part.relations:
                relation.remarks.append(f"There are no {lacking} for {subject}, because {error}.")
            return
        for relation, estimate in zip(part.relations, estimates, strict=True):
            product = ScoreProduct(cases.analysed, len(estimate.values))
            product.add(used, estimate.influence)
            relation.estimate, relation.covariance = estimate, product.matrix()
            relation.n = round(cases.analysed.frequency[used].sum())
        if first.codes and self.classes:
            modal, y = self.classes.modal[cases.records][used], cases.columns[part.names[0]][used]
            sizes = np.bincount(modal, cases.analysed.frequency[used]).round().astype(int).tolist()
            first.unvarying = {k: n for k, n in enumerate(sizes) if not np.ptp(y[modal == k])}
