"""`run`: how often each model wins in resamples of the data."""

from collections.abc import Mapping
from functools import partial

import pandas as pd

from mplus_boot.analyses import checks
from mplus_boot.analyses.candidates import features, names, panel_of, sample_count
from mplus_boot.analyses.findings import Summary
from mplus_boot.results import FitResult
from mplus_boot.run.series import Fits, Series
from mplus_boot.samples.design import design_of
from mplus_boot.samples.resample import Bootstrap, GivenRows
from mplus_boot.study.study import Study
from mplus_boot.summaries import selection
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.likelihood_ratio import nested_tests
from mplus_boot.summaries.rules import rules_of

SERIES = "bootstrap"


class Resampling:
    def check(self, study: Study) -> list[str]:
        checks.check_rules(study)
        checks.check_pairs(study)
        return []

    def series(self, study: Study, originals: Mapping[str, FitResult]) -> list[Series]:
        checks.check_against_originals(study, originals)
        design, rows = design_of(study), study.given_rows
        source = Bootstrap(design, study.settings.seed) if rows is None else GivenRows(design, rows)
        return [Series(SERIES, source, sample_count(study), names(study))]

    def summarise(self, study: Study, fits: Fits) -> Summary:
        settings = study.settings
        original, panel = original_panel(fits.originals), panel_of(fits, SERIES)
        tests = nested_tests(original, panel, settings.nested, settings.alpha)
        tables = {"tests": tests}
        if len(panel):
            contests = {
                name: selection.contest(panel, rule, settings.alpha, original)
                for name, rule in rules_of(settings).items()
            }
            each = partial(selection.by_rule, contests)
            tables |= {
                "selection": each(selection.rates),
                "features": each(partial(selection.feature_rates, features=features(study))),
                "orders": each(selection.orders),
                "stability": each(selection.stability),
                "gaps": each(selection.gaps),
            }
        return Summary(tables, _test_notes(tests, fits.originals))


def _test_notes(tests: pd.DataFrame, originals: Mapping[str, FitResult]) -> tuple[str, ...]:
    notes = []
    for test in tests.to_dict("records"):
        restricted, full = originals[test["restricted"]], originals[test["full"]]
        name = f"The test of {test['restricted']} against {test['full']}"
        if not (restricted.proper and full.proper):
            notes.append(f"{name} has no original p-value, as a fit to the data is not proper.")
        elif test["statistic_original"] < 0:
            notes.append(f"{name} has no original p-value, as its scaled difference is negative.")
    return tuple(notes)
