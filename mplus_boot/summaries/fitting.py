"""The fits themselves: their figures, how many were proper, and why the others were not."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mplus_boot.criteria import CRITERION_FIGURES, INFORMATION_CRITERIA
from mplus_boot.results import CLASS_TESTS, FIT_STATISTICS, FitResult, Status, smallest_share
from mplus_boot.summaries.enumeration import enumeration
from mplus_boot.summaries.panel import Panel
from mplus_boot.summaries.tables import SampleEstimate

_FIGURES = (*FIT_STATISTICS, "n_groups", "classification_entropy", *CLASS_TESTS)
_WALD = ["wald_chi2", "wald_df", "wald_p"]
_KINDS = {
    **dict.fromkeys(("n", "n_groups", "n_parameters", "df", "df_baseline", "at_bound"), "Int64"),
    **dict.fromkeys(("replicated", "escalated"), "boolean"),
}
_RECORDS_A_PIECE = 500


def original_fits(originals: Mapping[str, FitResult]) -> pd.DataFrame:
    """The fits to the original data, as sample 0 of a table of fits."""
    rows = [
        {
            "sample": 0,
            "model": model,
            "status": fit.status.value,
            "reason": fit.reason,
            **{name: getattr(fit, name) for name in _FIGURES},
            "smallest_class": smallest_share(fit.class_sizes, fit.class_margins, fit.are_latent),
            "replicated": fit.replicated,
            "level": fit.stage,
            "difference_tests": fit.difference_tests or None,
        }
        for model, fit in originals.items()
    ]
    for row, name in product(rows, (*_FIGURES, "smallest_class", "replicated")):
        row[name] = np.nan if row[name] is None else float(row[name])
    return pd.DataFrame(rows)


def original_panel(originals: Mapping[str, FitResult]) -> Panel:
    return Panel.of(original_fits(originals), list(originals))


def comparison(fits: Mapping[str, FitResult], classes: Mapping[str, int]) -> pd.DataFrame:
    """The models side by side in one sample."""
    table = with_criteria(original_fits(fits)).drop(columns="sample")
    tests = [[getattr(fit, name) for name in _WALD] for fit in fits.values()]
    wald = pd.DataFrame(tests, columns=_WALD, dtype=float).astype({"wald_df": "Int64"})
    return table.assign(classes=table["model"].map(classes)).join([enumeration(fits), wald])


def with_criteria(fits: pd.DataFrame) -> pd.DataFrame:
    """The table with every information criterion, and the p-value of the chi-square."""
    figures = {name: fits[name].to_numpy(float, na_value=np.nan) for name in CRITERION_FIGURES}
    table = fits.astype({name: kind for name, kind in _KINDS.items() if name in fits})
    table = table.drop(columns="difference_tests", errors="ignore")
    after = list(table.columns).index("scaling_factor") + 1
    for name, criterion in reversed(INFORMATION_CRITERIA.items()):
        table.insert(after, name, criterion.value(figures))
    p = np.where(figures["df"] > 0, chdtrc(figures["df"], figures["chi2"]), np.nan)
    table.insert(list(table.columns).index("df") + 1, "p", p)
    return table


def convergence(fits: pd.DataFrame, panel: Panel, reference: str | None) -> pd.DataFrame:
    """For each model, its share of proper fits and their BIC, also less that of `reference`."""
    bic = pd.DataFrame(panel.if_proper(panel.criterion("bic")), columns=panel.models)
    if reference not in panel.models:
        reference = None
    difference = bic.sub(bic[reference], axis=0) if reference else bic * np.nan
    escalated = fits.reindex(columns=["model", "escalated"]).query("escalated == True")["model"]
    table = pd.DataFrame(
        {
            "samples": len(panel),
            "proper": panel.proper.sum(axis=0),
            "convergence_rate": panel.proper.sum(axis=0) / (len(panel) or np.nan),
            "escalated": escalated.value_counts().reindex(panel.models, fill_value=0).to_numpy(),
            "bic_mean": bic.mean(),
            "bic_sd": bic.std(),
            "bic_count": bic.count(),
            "reference": reference,
            "bic_difference_mean": difference.mean(),
            "bic_difference_sd": difference.std(),
            "bic_difference_count": difference.count(),
        }
    )
    return table.reset_index(names="model")


def failures(fits: pd.DataFrame, panel: Panel) -> pd.DataFrame:
    """How often each model failed for each reason, commonest reason first."""
    failed = fits.reindex(columns=["model", "status", "reason"]).astype(object).fillna("")
    failed = failed[failed["status"] != Status.PROPER.value]
    table = failed.groupby(["model", "status", "reason"]).size().reset_index(name="count")
    order = np.lexsort((-table["count"], table["model"].map(panel.index)))
    return table.iloc[order].assign(samples=len(panel))


def estimates(series: str, records: Iterable[tuple[int, str, FitResult]]) -> Iterator[pd.DataFrame]:
    """A row for each parameter of each fit, a few hundred fits at a time."""
    remaining = iter(records)
    while piece := list(islice(remaining, _RECORDS_A_PIECE)):
        rows = [
            (series, sample, model, fit.status.value, *estimate)
            for sample, model, fit in piece
            for estimate in fit.estimates
        ]
        yield pd.DataFrame(rows, columns=SampleEstimate.required())
