"""`run`: how often each model wins in resamples of the data, and what may still be concluded."""

from collections.abc import Mapping
from itertools import chain

from mplus_boot.analyses.candidates import features, names, panel_of, sample_count
from mplus_boot.analyses.checks import check_comparisons, links
from mplus_boot.analyses.classes import class_summary
from mplus_boot.analyses.findings import Summary
from mplus_boot.analyses.levels import LEAST_CLUSTERS
from mplus_boot.errors import InputError
from mplus_boot.results import FitResult
from mplus_boot.run.series import Fits, Series
from mplus_boot.samples.design import design_of
from mplus_boot.samples.resample import Bootstrap, GivenRows
from mplus_boot.study.study import Study
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.selection import nested_tests, rate_tables
from mplus_boot.summaries.tables import ClassProfile, RejectionRate, Tables
from mplus_boot.syntax.keywords import VARIABLE

SERIES = "bootstrap"


def check(study: Study) -> list[str]:
    check_comparisons(study)
    clustered = [model for model in study.models if model.spec.variables.clusters]
    count = len(design_of(study).strata) if clustered and sample_count(study) else None
    if count is not None and count < LEAST_CLUSTERS:
        raise InputError(
            f"resampling draws whole clusters and needs at least {LEAST_CLUSTERS}, but the data "
            f"have {count}. Check that CLUSTER names the right column. So few are better treated "
            "as groups or by dummy covariates. --samples 0 fits only the original data.",
            clustered[0].spec.where(VARIABLE.CLUSTER),
        )
    return []


def series(study: Study, originals: Mapping[str, FitResult]) -> list[Series]:
    design, rows = design_of(study), study.given_rows
    source = Bootstrap(design, study.settings.seed) if rows is None else GivenRows(design, rows)
    return [Series(SERIES, source, sample_count(study), names(study))]


def summarise(study: Study, fits: Fits) -> Summary:
    # Late, as a run whose report stands summarises nothing.
    from mplus_boot.analyses.after_selection import after_selection
    from mplus_boot.analyses.profiles import class_profiles_table

    settings = study.settings
    original, panel = original_panel(fits.originals), panel_of(fits, SERIES)
    proper = ([m for m in rule.lrt if fits.originals[m].proper] for rule in settings.rules.values())
    chains = ([*links(each, fits.originals)][::-1] for each in proper)
    pairs = [*dict.fromkeys(chain(*chains, settings.nested))]
    tests = nested_tests(original, panel, pairs, settings.alpha)
    rates = rate_tables(settings, features(study), panel, original) if len(panel) else {}
    notes = []
    for test in RejectionRate.read(tests):
        name = f"The test of {test.restricted} against {test.full} has no original p-value"
        if not (fits.originals[test.restricted].proper and fits.originals[test.full].proper):
            notes.append(f"{name}, as a fit to the data is not proper.")
        elif test.statistic_original < 0:
            notes.append(f"{name}, as its scaled difference is negative.")
    after = after_selection(study, fits, SERIES, original, panel, rates)
    classes = class_summary(study, fits, SERIES, panel)
    tables: Tables = {RejectionRate: tests, **rates, **after.tables, **classes.tables}
    tables[ClassProfile] = class_profiles_table(study, fits, SERIES)
    return Summary(tables, (*notes, *after.notes, *classes.notes))
