"""Which rows of the data a study's models use."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mplus_boot.data.design_variables import describe_records
from mplus_boot.errors import InputError, Where
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study


def require_same_records(models: Sequence[Model]) -> None:
    first = models[0]
    for model in (each for each in models if len(each.data) != len(first.data)):
        raise InputError(
            f"{first.name} and {model.name} are not comparable: their data files have "
            f"{len(first.data):,} and {len(model.data):,} records. Give all models the same file."
        )


def on_common_rows(study: Study) -> Study:
    """The study without the records that some model cannot use."""
    described = (describe_records(model.spec, model.data) for model in study.models)
    keep = np.logical_and.reduce([records.used | records.outside for records in described])
    if not keep.any():
        raise InputError("the models share no row of the data.", Where(study.models[0].data.file))
    cut = {
        data: replace(
            data,
            values=data.values[keep],
            file_group=None if data.file_group is None else data.file_group[keep],
        )
        for data in {model.data for model in study.models}
    }
    new_number = np.cumsum(keep) - 1
    note = f"All models use the {keep.sum():,} of {len(keep):,} rows that they have in common."
    return replace(
        study,
        models=tuple(replace(model, data=cut[model.data]) for model in study.models),
        given_rows=study.given_rows and tuple(new_number[r[keep[r]]] for r in study.given_rows),
        notes=(*study.notes, note),
    )


def notes_on_rows(study: Study) -> Iterator[str]:
    """The rows that Mplus's rules leave out, and given resamples of an unusual size."""
    model = study.models[0]
    records = describe_records(model.spec, model.data)
    if dropped := [f"{count:,} {reason}" for reason, count in records.dropped.items() if count]:
        yield f"Of the data's {len(model.data):,} rows, these are left out: {'; '.join(dropped)}."
    if study.given_rows and not (records.clusters or study.settings.common_rows):
        usual = (len(model.data), int(records.used.sum()))
        if unusual := sum(len(rows) not in usual for rows in study.given_rows):
            yield f"{unusual:,} of the given resamples are not of the data's size, {usual[1]:,}."
