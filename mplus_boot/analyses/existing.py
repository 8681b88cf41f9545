"""`read`: the findings of Mplus outputs that the user already has, without their data."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from mplus_boot.analyses.classes import joined
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.summarising import findings_of
from mplus_boot.data.dataset import Dataset
from mplus_boot.engines.mplus.outputs.classification import printed_classification
from mplus_boot.engines.mplus.outputs.existing import ExistingFit, comparable_sets, difference
from mplus_boot.errors import InputError, first_few
from mplus_boot.results import FitResult, Status
from mplus_boot.run.series import Fits
from mplus_boot.study.defaults import with_default_criteria
from mplus_boot.study.model import Model
from mplus_boot.study.pairs import extra_parameters, written_pairs
from mplus_boot.study.settings import Pair, Settings
from mplus_boot.study.study import Study
from mplus_boot.summaries.classification import quality_of
from mplus_boot.summaries.tables import AuxiliaryEstimate, ClassQuality, LeftOut, Tables
from mplus_boot.version import __version__

_NAMED = 6  # outputs in a message
_NO_DATA = Dataset("", (), np.empty((0, 0)))
# Mplus's own words on an error may name the user's folders.
_NOT_ESTIMATED = {
    Status.DEMO_LIMIT: "The model is beyond the limits of Mplus's demo.",
    Status.FATAL: "Mplus stopped with a fatal error.",
    Status.INPUT_ERROR: "Mplus found an error in the input or the data.",
}


def findings_of_outputs(entries: Sequence[ExistingFit]) -> Findings:
    """Those of the largest set of comparable fits. A table says why each other is left out.

    Raises:
        InputError: No output has a fit, or no two of several can be compared.
    """
    reasons = {entry.name: reason for entry in entries if (reason := _unusable(entry))}
    usable = [entry for entry in entries if entry.name not in reasons]
    kept = max(comparable_sets(usable), key=lambda own: (_fitted(own), len(own)), default=[])
    for entry in usable:
        for other in kept:
            if found := difference(entry, other):
                reasons[entry.name] = f"Not comparable with {other.name}: {found}."
                break
    if not _fitted(kept):
        reasons |= {entry.name: entry.solution.fit.reason for entry in usable}
        raise _refusal("no output has a fit to report", reasons)
    if len(kept) == 1 and _fitted(usable) > 1:
        raise _refusal("no two of these outputs can be compared. Name one to report it", reasons)

    models = tuple(Model(entry.name, entry.spec, _NO_DATA) for entry in kept if entry.spec)
    originals = _with_named_tests(kept, models)
    nested = tuple(
        Pair(restricted=name, full=test.general)
        for name, fit in originals.items()
        for test in fit.difference_tests
    )
    settings = with_default_criteria(Settings(samples=0, estimates=True, nested=nested), models)
    study = Study(models, settings, notes=tuple(_notes(kept)))
    versions = sorted({entry.output.version or "(development version)" for entry in kept})
    fits = Fits("mplus", ", ".join(versions), __version__, originals, {}, 0, lambda *_: iter(()))
    findings = findings_of("run", study, fits)
    left_out = (LeftOut(each.name, reasons[each.name]) for each in entries if each.name in reasons)
    own: Tables = {LeftOut: LeftOut.frame(left_out), ClassQuality: joined(_qualities(study, kept))}
    tables = {kind.stem: kind.checked(table) for kind, table in own.items() if len(table)}
    notes = (*findings.notes, *_notes_on_third_steps(findings))
    return replace(findings, analysis="read", tables={**findings.tables, **tables}, notes=notes)


def _with_named_tests(kept: Sequence[ExistingFit], models: Sequence[Model]) -> dict[str, FitResult]:
    """The fits, with each printed difference test whose general model is among them.

    A saved file may have been overwritten, so the degrees of freedom must bear the pair out.
    """
    fits = {entry.name: _without_quoted_lines(entry.solution.fit) for entry in kept}
    savers = {p.restricted: p.full for p in written_pairs(models, {e.name: e.file for e in kept})}
    steps = {(entry.file, entry.solution.name): entry.name for entry in kept}
    for entry in kept:
        fit, tests = fits[entry.name], []
        for test in fit.difference_tests:
            name = steps.get((entry.file, test.general)) if test.general else savers.get(entry.name)
            if name and test.df and test.df == extra_parameters(fit, fits[name]):
                tests.append(test._replace(general=name))
        fits[entry.name] = replace(fit, difference_tests=tuple(tests))
    return fits


def _fitted(entries: Sequence[ExistingFit]) -> int:
    return sum(entry.solution.fit.has_fit for entry in entries)


def _unusable(entry: ExistingFit) -> str | None:
    """Why a fit can be in no comparison. One that failed can, as a fit that is not proper."""
    fit = entry.solution.fit
    if not (fit.proper or fit.faults):
        return _NOT_ESTIMATED.get(fit.status, fit.reason)
    if entry.spec is None:
        return f"mplus-boot cannot follow its input: {entry.unreadable}"
    analysis = entry.spec.analysis
    figure = fit.loglik if analysis.has_likelihood else fit.chi2
    if figure is None and (fit.proper or not analysis.can_be_ranked):
        lacking = "loglikelihood" if analysis.has_likelihood else "loglikelihood or chi-square"
        return f"Mplus printed no {lacking} (estimator {fit.estimator or 'unknown'})."
    if fit.loglik is not None and entry.solution.h1_failed:
        return (
            "The H1 model did not converge, so the loglikelihood may be wrong. Run it again with "
            "OUTPUT: NOCHISQUARE;"
        )
    return None if fit.n else "Mplus printed no number of observations."


def _refusal(problem: str, reasons: dict[str, str]) -> InputError:
    lines = [f"  {name}: {reason}" for name, reason in reasons.items()]
    more = [f"  and {len(lines) - _NAMED:,} more"] if len(lines) > _NAMED else []
    return InputError("\n".join([f"{problem}.", *lines[:_NAMED], *more]))


def _notes(kept: Sequence[ExistingFit]) -> Iterator[str]:
    pairs = combinations(kept, 2)
    doubtful = ((a.name, b.name) for a, b in pairs if not a.analysed.is_confirmed_by(b.analysed))
    if pair := next(doubtful, None):
        yield (
            f"Check that all fits are to the same data. Those of {' and '.join(pair)} agree in N "
            "and in their variables' names, but may read or prepare the data differently, and "
            "print too few sample statistics to tell."
        )


def _notes_on_third_steps(findings: Findings) -> Iterator[str]:
    """A third step is often a further run of the selected model, which then loses the tie."""
    models = dict.fromkeys(row.model for row in findings.rows(AuxiliaryEstimate))
    if others := [name for name in models if name != findings.chosen(findings.criteria[0])]:
        yield f"The R3STEP or BCH results of {first_few(others, _NAMED)} are only in auxiliary.csv."


def _without_quoted_lines(fit: FitResult) -> FitResult:
    """Mplus's warning on a long line quotes the line, which is often part of a path."""
    return replace(fit, notes=tuple(re.sub(r"(?<=truncated\.).*", "", each) for each in fit.notes))


def _qualities(study: Study, kept: Sequence[ExistingFit]) -> Iterator[pd.DataFrame]:
    """The rows of `ClassQuality` for the proper fits with one class variable."""
    for model, entry in zip(study.models, kept, strict=True):
        fit, latent = entry.solution.fit, model.spec.variables.latent_classes
        is_whole = latent == model.spec.variables.classes and len(entry.output.solutions) == 1
        if not (fit.proper and is_whole and [*latent.values()] == [len(fit.class_sizes)]):
            continue
        if printed := printed_classification(entry.output.analysis, len(fit.class_sizes)):
            table = quality_of(next(iter(latent)), np.array(fit.class_sizes), *printed)
            table.insert(0, "model", model.name)
            # A probability that is printed as 1.000 leaves its odds unknown.
            yield table.assign(odds_correct=table["odds_correct"].replace(np.inf, np.nan))
