"""Which rows of the data a study's models use, and the resamples that `--rows` gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mplus_boot import limits
from mplus_boot.data.case_selection import ALL_MISSING
from mplus_boot.data.design_variables import describe_records
from mplus_boot.errors import InputError, Where
from mplus_boot.files import read_text
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.syntax.names import NUMBER

_SEPARATORS = str.maketrans(',;"', "   ")
_NOT_A_NUMBER = re.compile(rf"(?<!\S)(?!{NUMBER}(?!\S))\S+", re.ASCII)


def require_same_records(models: Sequence[Model]) -> None:
    first = models[0]
    if model := next((each for each in models if len(each.data) != len(first.data)), None):
        raise InputError(
            f"{first.name} and {model.name} are not comparable: their data files have "
            f"{len(first.data):,} and {len(model.data):,} records. Give all models the same file."
        )


def used_by_all(models: Sequence[Model]) -> np.ndarray:
    """Which records every one of these models may analyse."""
    return np.all([describe_records(model.spec, model.data).used for model in models], axis=0)


def on_common_rows(study: Study) -> Study:
    """The study without the records that some model cannot use."""
    described = (describe_records(model.spec, model.data) for model in study.models)
    keep = np.logical_and.reduce([records.used | records.outside for records in described])
    if not keep.any():
        raise InputError("the models share no row of the data.", Where(study.models[0].data.file))
    # A simulation takes its covariates from the population's data, record by record.
    population = study.population
    everyone = [*study.models, *filter(None, [population])]
    require_same_records(everyone)
    cut = {data: data.only(keep) for data in {model.data for model in everyone}}
    new_number = np.cumsum(keep) - 1
    note = f"All models use the {keep.sum():,} of {len(keep):,} rows that they have in common."
    return replace(
        study,
        models=tuple(replace(model, data=cut[model.data]) for model in study.models),
        population=population and replace(population, data=cut[population.data]),
        given_rows=study.given_rows and tuple(new_number[r[keep[r]]] for r in study.given_rows),
        notes=(*study.notes, note),
    )


def notes_on_rows(study: Study) -> Iterator[str]:
    """The rows that Mplus's rules leave out, and given resamples of an unusual size."""
    model = study.models[0]
    records = describe_records(model.spec, model.data)
    # Mplus's words for this reason overlook the auxiliary variables, which such a case may have.
    reworded = {ALL_MISSING: "missing on all of the model's dependent variables"}
    if dropped := [f"{n:,} {reworded.get(why, why)}" for why, n in records.dropped.items()]:
        yield f"Of the data's {len(model.data):,} rows, these are left out: {'; '.join(dropped)}."
    if study.given_rows and not (records.clusters or study.settings.common_rows):
        usual = (len(model.data), int(records.used.sum()))
        if unusual := sum(len(rows) not in usual for rows in study.given_rows):
            yield f"{unusual:,} of the given resamples are not of the data's size, {usual[1]:,}."


def read_rows(path: Path, n_records: int) -> tuple[np.ndarray, ...]:
    """Each resample's records, counted from 0. The file has one a line, counted from 1."""
    resamples = []
    for number, line in enumerate(read_text(path, limits.DATA_BYTES).split("\n"), start=1):
        where = Where(str(path), number)
        if not (line := line.lower().translate(_SEPARATORS).strip()):
            continue
        if stray := _NOT_A_NUMBER.search(line):
            message = f"`{stray[0][:20]}` is no row number. Give one resample a line, no header."
            raise InputError(message, where)
        rows = np.array(line.replace("d", "e").split(), dtype=float)
        if (bad := rows[(rows < 1) | (rows > n_records) | (rows != np.rint(rows))]).size:
            message = f"there is no row {bad[0]:g}: the data's rows run from 1 to {n_records}."
            raise InputError(message, where)
        resamples.append(rows.astype(np.int32) - 1)
        limits.require_at_most(len(resamples), limits.SAMPLES, "resamples", where)
    if not resamples:
        raise InputError("this file holds no resample.", Where(str(path)))
    return tuple(resamples)
