"""`power`: how often each model is selected in data simulated at several sample sizes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mplus_boot.analyses.candidates import features, has_categories, names, panel_of, sample_count
from mplus_boot.analyses.checks import check_comparisons, mistake, require_models
from mplus_boot.analyses.findings import Summary
from mplus_boot.analyses.simulating import (
    Size,
    cluster_pool,
    require_fitting_sizes,
    simulation,
    sizes_of,
)
from mplus_boot.data.cases import known_cases
from mplus_boot.errors import first_few
from mplus_boot.results import FitResult
from mplus_boot.run.series import Fits, Series
from mplus_boot.samples.repeated_cases import NOTABLE
from mplus_boot.samples.simulate import require_simulable
from mplus_boot.study.model import Model
from mplus_boot.study.rows import used_by_all
from mplus_boot.study.study import Study
from mplus_boot.summaries import tables
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.rules import NONE, first_rule, selected_name
from mplus_boot.summaries.selection import rate_tables, rejection_rates, size_needed, stacked

_SAMPLES_RECOUNTED = 200  # of each size, for the share that lacked a category
_OTHER_VALUES = 0.1  # the root mean square of a covariate's differences, in standard deviations


def check(study: Study) -> list[str]:
    check_comparisons(study)
    require_fitting_sizes(study)
    if study.population:
        require_simulable(study.population, study.models)
        # Making the source shows whether every parameter has a value.
        simulation(study, study.population, None)
    elif name := study.settings.power.population:
        require_models(study, [name], "`population`")
        require_simulable(study.model(name), study.models)
    return []


def series(study: Study, originals: Mapping[str, FitResult]) -> list[Series]:
    model = _population(study, originals)
    require_simulable(model, study.models)
    estimates = None if study.population else originals[model.name].estimates
    return [
        Series(
            size.series,
            simulation(study, model, estimates, size),
            sample_count(study),
            names(study),
        )
        for size in sizes_of(study, model, originals)
    ]


def summarise(study: Study, fits: Fits) -> Summary:
    settings, model = study.settings, _population(study, fits.originals)
    by_size: dict[type[tables.TableRow], dict[Size, pd.DataFrame]] = {}
    for size in sizes_of(study, model, fits.originals):
        if len(panel := panel_of(fits, size.series)):
            own = rate_tables(settings, features(study), panel)
            own[tables.RejectionRate] = rejection_rates(panel, settings.nested, settings.alpha)
            for row_type, table in own.items():
                by_size.setdefault(row_type, {})[size] = table
    made = {row_type: _stacked(parts) for row_type, parts in by_size.items()}
    population = tables.PowerPopulation(model.name, study.population is None, settings.power.target)
    made[tables.PowerPopulation] = tables.PowerPopulation.frame([population])
    if population.candidate and by_size:
        rates = made[tables.SelectionRate]
        made[tables.SizeNeeded] = _needed(rates, model.name, population.target)
    notes = *_notes_on_cases(study), *_notes_on_units(study), *_notes_on_repeats(study, model)
    return Summary(made, (*notes, *_category_notes(study, fits)))


def _stacked(parts: Mapping[Size, pd.DataFrame]) -> pd.DataFrame:
    """With `n` as the first column, and then any `clusters` and `cluster_size`."""
    sizes = pd.DataFrame(list(parts), dtype="Int64").astype({"n": int})
    table = stacked(dict(enumerate(parts.values())), "size")
    if table.empty:
        return table
    columns = sizes if sizes["clusters"].notna().all() else sizes[["n"]]
    return columns.iloc[table.pop("size")].reset_index(drop=True).join(table)


def _needed(rates: pd.DataFrame, model: str, target: float) -> pd.DataFrame:
    """With clusters, there is a number needed for each size of theirs."""
    if "clusters" not in rates:
        return size_needed(rates, model, target)
    parts = []
    for _, own in rates.groupby("cluster_size", dropna=False):
        clusters = own[["n", "clusters"]].drop_duplicates("n")
        needed = size_needed(own, model, target).merge(clusters, how="left", on="n")
        parts.append(needed.assign(cluster_size=own["cluster_size"].iloc[0]))
    return pd.concat(parts, ignore_index=True).astype({"cluster_size": "Int64"})


def _notes_on_cases(study: Study) -> Iterator[str]:
    """If a population input leaves out cases that the candidates analyse."""
    if not (population := study.population) or not population.has_data:
        return
    theirs = used_by_all(study.models)
    own = used_by_all([population])[: len(theirs)]
    if (theirs & ~own).any():
        yield (
            f"The population model {population.name} uses only {(theirs & own).sum():,} of the "
            f"candidates' {theirs.sum():,} rows of data. Simulated cases take their covariates "
            "and missing values from those alone, so the rates hold for such cases."
        )


def _notes_on_units(study: Study) -> Iterator[str]:
    """If a population input's slopes refer to other values of a covariate than a candidate's."""
    if not (population := study.population) or not population.has_data:
        return
    own = known_cases(population.spec, population.data)
    recoded: dict[str, tuple[str, np.ndarray, np.ndarray]] = {}
    for model in study.models:
        theirs = known_cases(model.spec, model.data)
        _, here, there = np.intersect1d(own.records, theirs.records, return_indices=True)
        for name in (x for x in own.covariates if x in theirs.columns and len(here)):
            values = own.columns[name][here], theirs.columns[name][there]
            if np.sqrt(np.mean((values[0] - values[1]) ** 2)) > _OTHER_VALUES * values[1].std():
                recoded.setdefault(own.shown.get(name, name), (model.name, *values))
    if recoded:
        (name, (candidate, *both)), *others = recoded.items()
        in_population, in_candidate = map(_moments_in_words, both)
        likewise = f" The same goes for {first_few([n for n, _ in others], 4)}." if others else ""
        yield (
            f"The parameters of the population model {population.name} refer to its own {name} "
            f"({in_population}), and not to that of {candidate} ({in_candidate}).{likewise} If "
            "that was not meant, give it the candidates' DEFINE and USEOBSERVATIONS."
        )


def _moments_in_words(values: np.ndarray) -> str:
    places = max(0, 2 - int(np.log10(values.std() or 1) // 1))
    return f"mean {values.mean():z,.{places}f}, SD {values.std():,.{places}f}"


def _notes_on_repeats(study: Study, population: Model) -> Iterator[str]:
    """That of the largest clusters, if they distort a covariate."""
    if (size := max(study.settings.power.cluster_sizes, default=0)) and population.has_data:
        worst = cluster_pool(study, population).distortion(size)
        if worst and worst.share > NOTABLE:
            yield f"Clusters of {size:,} repeat the cases of the data's smaller ones. That {worst}."


def _category_notes(study: Study, fits: Fits) -> Iterator[str]:
    """How often an answer had to be moved. The fits do not show it, so samples are drawn again."""
    model = _population(study, fits.originals)
    if not (fits.keeps_categories and model.has_data and has_categories(model)):
        return
    estimates = None if study.population else fits.originals[model.name].estimates
    shares = []
    for size in sizes_of(study, model, fits.originals):
        if len(table := fits.tables.get(size.series, pd.DataFrame())):
            source = simulation(study, model, estimates, size)
            numbers = table["sample"].unique()[:_SAMPLES_RECOUNTED].tolist()
            first = "the first " * (len(numbers) < table["sample"].nunique())
            if count := sum(map(source.lacked_a_category, numbers)):
                shares.append(f"{count} of {first}{len(numbers)} at {size}")
    place = " in a group" * any(fit.n_groups > 1 for fit in fits.originals.values())
    if shares:
        yield (
            f"Some simulated samples lacked a response category{place}: {'; '.join(shares)}. One "
            "answer was moved into each empty category, so that the models could be fitted. A real "
            "study would have to merge categories about as often."
        )


def with_population_of(ran: Study, asked: Study, originals: Mapping[str, FitResult]) -> Study:
    """`asked`, naming the model that was simulated from, which its own criteria may not select."""
    if ran.settings.power.population:
        return asked
    power = asked.settings.power.model_copy(update={"population": _population(ran, originals).name})
    return replace(asked, settings=asked.settings.model_copy(update={"power": power}))


def _population(study: Study, originals: Mapping[str, FitResult]) -> Model:
    """The model to simulate from: the user's, or else the data's winner by the first criterion."""
    if study.population:
        return study.population
    name = study.settings.power.population
    if name is None:
        criterion, rule = first_rule(study.settings)
        name = selected_name(original_panel(originals), rule, study.settings.alpha)
        if name == NONE:
            raise mistake(
                study,
                f"{criterion} selects no model in the data, so there is none to simulate from. "
                "Name one with --population.",
            )
    if not originals[name].proper:
        raise mistake(
            study,
            f"cannot simulate from {name}: its fit to the data is not proper "
            f"({originals[name].reason.rstrip('.')}). Name another --population.",
        )
    return study.model(name)
