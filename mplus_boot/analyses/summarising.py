"""An analysis's findings: its own tables, and those that all analyses share."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from mplus_boot.analyses import parametric, power
from mplus_boot.analyses.aligned import aligned_records
from mplus_boot.analyses.auxiliary import auxiliary_estimates
from mplus_boot.analyses.base import analysis_named
from mplus_boot.analyses.candidates import class_pairs, classes_of, names
from mplus_boot.analyses.checks import (
    check_against_originals,
    notes_on_difference_tests,
    require_tests_decided,
    require_tests_made,
)
from mplus_boot.analyses.classes import of_interest
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.loadings import loadings_table
from mplus_boot.results import FitResult
from mplus_boot.run.series import Fits
from mplus_boot.study.settings import SelectionRule
from mplus_boot.study.study import Study
from mplus_boot.summaries import enumeration, fitting, rules
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.selection import stacked
from mplus_boot.summaries.tables import (
    AuxiliaryEstimate,
    BivariateResidual,
    Choice,
    Convergence,
    Failure,
    Loading,
    OriginalFit,
    SampleFit,
    Tables,
    Transition,
)
from mplus_boot.summaries.transitions import transition_table
from mplus_boot.summaries.weights import weights

ORIGINAL = "original"


def revision_of(
    analysis: str, ran: Study, asked: Study, originals: Mapping[str, FitResult]
) -> Study:
    """The study by which to summarise the fits of `ran`, when other rules and tests are asked for.

    Raises InputError if a run would have refused them.
    """
    if asked.settings == ran.settings:
        return asked
    if analysis == "power":
        asked = power.with_population_of(ran, asked, originals)
    analysis_named(analysis).check(asked)
    if analysis == "parametric":
        parametric.require_simulated(ran, asked)
    check_against_originals(asked, originals)
    require_tests_made(asked, analysis, originals)
    require_tests_decided(asked, ran.settings.alpha, originals)
    return asked


def findings_of(analysis: str, study: Study, fits: Fits) -> Findings:
    """Everything that the finished fits show."""
    summary = analysis_named(analysis).summarise(study, fits)
    tables = _shared_tables(study, fits) | summary.tables
    described = {*tables[Choice]["model"], study.settings.classes_of}
    tables[AuxiliaryEstimate] = auxiliary_estimates(study, fits, described)
    if analysis in ("run", "parametric"):
        models = map(study.model, of_interest(study, fits.originals))
        tables[Transition] = transition_table(models, fits.originals)
    planned, finished = fits.planned, fits.finished
    longest = max([fitting.original_fits(fits.originals), *fits.tables.values()], key=len)
    panel = Panel.of(longest, list(fits.originals))
    equivalent = tuple(rules.equivalent_pairs(panel))
    notes = [*study.notes, *summary.notes, *_chain_notes(study, fits)]
    notes += _equivalence_notes(panel, equivalent)
    notes += notes_on_difference_tests(study, analysis, fits.originals)
    if finished < planned:
        notes.append(
            f"This run is unfinished: the results use the {finished:,} of {planned:,} samples "
            "that have all their fits."
        )
    return Findings(
        analysis=analysis,
        study=study,
        engine=fits.engine,
        engine_version=fits.engine_version,
        version=fits.version,
        keeps_categories=fits.keeps_categories,
        originals=fits.originals,
        planned=planned,
        finished=finished,
        tables={kind.stem: kind.checked(table) for kind, table in tables.items() if len(table)},
        notes=tuple(dict.fromkeys(notes)),
        estimates=partial(_estimates, study, fits),
        equivalent=equivalent,
    )


def _shared_tables(study: Study, fits: Fits) -> Tables:
    """The tables of every analysis."""
    original, alpha = fitting.original_panel(fits.originals), study.settings.alpha
    describe = partial(rules.describe, alpha=alpha, by_difftest=bool(original.difference_tests))
    choices = (
        Choice(name, rules.selected_name(original, rule, alpha), describe(rule))
        for name, rule in rules.rules_of(study.settings).items()
    )
    reference = rules.selected_name(original, SelectionRule(lowest="bic"), alpha)
    models, failures = {}, {}
    for name, table in fits.tables.items():
        fitted = set(table["model"] if len(table) else fits.originals)
        panel = Panel.of(table, [model for model in fits.originals if model in fitted])
        models[name] = fitting.convergence(table, panel, reference)
        failures[name] = fitting.failures(table, panel)
    every_fit = stacked({ORIGINAL: fitting.original_fits(fits.originals), **fits.tables}, "series")
    comparison = fitting.comparison(fits.originals, classes_of(study))
    return {
        OriginalFit: comparison.assign(**weights(original, class_pairs(study, names(study)))),
        BivariateResidual: enumeration.bivariate_residuals(study, fits.originals),
        Loading: loadings_table(study, fits.originals),
        Choice: Choice.frame(choices),
        SampleFit: fitting.with_criteria(every_fit),
        Convergence: stacked(models, "series"),
        Failure: stacked(failures, "series"),
    }


def _chain_notes(study: Study, fits: Fits) -> list[str]:
    original = fitting.original_panel(fits.originals)
    return [
        f'The rule "{name}" selects no model in the original data because one of its difference '
        "tests has no p-value, as happens when the scaled difference is negative."
        for name, rule in study.settings.rules.items()
        if rules.is_undecided(original, rule, study.settings.alpha)[0]
    ]


def _equivalence_notes(panel: Panel, pairs: Iterable[tuple[str, str]]) -> list[str]:
    figures = "loglikelihood and number of parameters"
    if np.isnan(panel["loglik"]).all():
        figures = "chi-square and degrees of freedom"

    def shared(first: str, second: str) -> str:
        ties = rules.tied_with(panel, np.full(len(panel), panel.index(first)))
        ties &= panel.proper[:, [panel.index(first)]]
        count = int((panel.proper & ~ties)[:, panel.index(second)].sum())
        return (
            f" But in {count:,} of the samples {second} has a proper fit that {first} lacks, so "
            "they may split their wins: remove one of them and run again."
        ) * bool(count)

    return [
        f"{first} and {second} seem to be equivalent: they have the same {figures}, so no "
        f"criterion can tell them apart. Ties go to {first}, listed first.{shared(first, second)}"
        for first, second in pairs
    ]


def _estimates(study: Study, fits: Fits) -> Iterator[pd.DataFrame]:
    originals = ((0, model, fit) for model, fit in fits.originals.items())
    yield from fitting.estimates(ORIGINAL, originals)
    for name in fits.tables:
        yield from fitting.estimates(name, aligned_records(study, fits, name))
