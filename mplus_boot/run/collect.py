"""From a ledger and the store to the tables that an analysis summarises."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mplus_boot.engines.nesting import Nesting, below_nested, checked_against_nested, higher_nested
from mplus_boot.results import FIT_STATISTICS, FitResult, Status
from mplus_boot.run.series import Fits
from mplus_boot.run.storage.encoding import Head
from mplus_boot.run.storage.manifest import Manifest, StageTable
from mplus_boot.run.storage.store import Store

_FIGURES = (*FIT_STATISTICS, "replicated", "seconds")


def collect(ledger: Manifest, store: Store, run: str) -> Fits:
    """The samples that have all their fits. The originals must all be there."""
    nesting = ledger.nesting
    sheets = {str(sheet.series): sheet for sheet in ledger.series or ()}
    whole = {name: sheet.whole(store, run) for name, sheet in sheets.items()}
    return Fits(
        originals=checked_against_nested(ledger.original_fits(store), nesting),
        tables={name: _table(sheet, whole[name], store, nesting) for name, sheet in sheets.items()},
        planned={name: len(sheet.numbers) for name, sheet in sheets.items()},
        records=lambda name: _records(sheets[name], whole[name], store, nesting),
    )


def _table(sheet: StageTable, numbers: list[int], store: Store, nesting: Nesting) -> pd.DataFrame:
    stages = sheet.stages[[sheet.row(number) for number in numbers]]
    figures = np.empty((len(_FIGURES) + 1, *stages.shape))
    words = np.empty((2, *stages.shape), dtype=object)
    escalated = np.zeros(stages.shape, dtype=bool)
    texts: dict[str, str] = {}  # one copy of each
    # A model at a time, since that is how the fits lie in the store.
    for column, chain in enumerate(sheet.keys):
        for row, stage in enumerate(stages[:, column].tolist()):
            head = store.head(chain[stage], numbers[row])
            figures[:, row, column] = [*map(head.get, _FIGURES), _smallest_class(head)]
            for index, text in enumerate((head["status"], head["reason"])):
                words[index, row, column] = texts.setdefault(text, text)
            lower = (key for key in chain[:stage] if numbers[row] in store.samples(key))
            if any(_unreplicated(store.head(key, numbers[row])) for key in lower):
                escalated[row, column] = True
    proper = words[0] == Status.PROPER.value
    higher = higher_nested(nesting, sheet.models, figures[_FIGURES.index("loglik")], proper)
    for inner in np.unique(higher[proper & (higher >= 0)]):
        [(fault, reason)] = below_nested(sheet.models[inner]).items()
        words[:, proper & (higher == inner)] = [[fault.status.value], [reason]]
    columns = {
        "sample": np.repeat(np.array(numbers, dtype=int), len(sheet.models)),
        "model": np.tile(np.array(sheet.models, dtype=object), len(numbers)),
        **dict(zip(("status", "reason"), words, strict=True)),
        **dict(zip((*_FIGURES, "smallest_class"), figures, strict=True)),
        "level": stages.astype(int),
        "escalated": escalated,
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, copy=False)


def _smallest_class(head: Head) -> float | None:
    total = sum(head["class_sizes"])
    return min(head["class_sizes"]) / total if total else None


def _unreplicated(head: Head) -> bool:
    return head["replicated"] is False or head["status"] == Status.NOT_REPLICATED


def _records(
    sheet: StageTable, numbers: list[int], store: Store, nesting: Nesting
) -> Iterator[tuple[int, str, FitResult]]:
    def at(column: int, stage: int) -> Iterator[int]:
        return (number for number in numbers if sheet.stages[sheet.row(number), column] == stage)

    readers = [
        [store.fits(key, at(column, stage)) for stage, key in enumerate(chain)]
        for column, chain in enumerate(sheet.keys)
    ]
    for number in numbers:
        stages = sheet.stages[sheet.row(number)].tolist()
        columns = zip(sheet.models, readers, stages, strict=True)
        fits = {model: next(reader[stage]) for model, reader, stage in columns}
        for model, fit in checked_against_nested(fits, nesting).items():
            yield number, model, fit
