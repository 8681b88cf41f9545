"""A factor without a fixed loading fits as well reflected. We report it one way round."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from mplus_boot.engines.python.moments.ram import RamEntry, RamModel
from mplus_boot.model.table import ParameterTable
from mplus_boot.results import Op


class FactorSigns:
    """Turns each factor so that its loadings have a positive product with `reference`."""

    def __init__(
        self, table: ParameterTable, models: Sequence[RamModel], reference: np.ndarray
    ) -> None:
        self._reflections = [
            (slots, loadings, reference[loadings])
            for slots, loadings in _reflections(table, models)
        ]

    def orient(self, slots: np.ndarray) -> np.ndarray:
        """The sign that each slot of one point is to be multiplied by."""
        signs = np.ones(len(slots))
        for reflected, loadings, reference in self._reflections:
            if (slots * signs)[loadings] @ reference < 0:
                signs[reflected] *= -1
        return signs


def _reflections(
    table: ParameterTable, models: Sequence[RamModel]
) -> Iterator[tuple[list[int], list[int]]]:
    """The slots that can change sign together, and the loadings among them.

    A factor is reflected in each group alone where labels allow it, and otherwise in all.
    """
    uses = Counter(entry.row.free for each in models for entry in each.free)
    uses.update(slot for _, slot in table.constraints.slots)
    for factor in range(models[0].n_outcomes, models[0].constant):
        by_group = [
            [e for e in each.entries if (e.target == factor) != (e.source == factor)]
            for each in models
        ]
        everywhere = [entry for entries in by_group for entry in entries]
        alone = [entries for entries in by_group if _can_turn(entries, uses)]
        for entries in alone or ([everywhere] if _can_turn(everywhere, uses) else []):
            loadings = [e for e in entries if e.row.op is Op.BY and e.source == factor]
            yield _slots(entries), _slots(loadings)


def _can_turn(entries: Sequence[RamEntry], uses: Counter[int | None]) -> bool:
    """Whether all are free, and nothing else has their slots."""
    own = Counter(entry.row.free for entry in entries)
    return all(slot is not None and count == uses[slot] for slot, count in own.items())


def _slots(entries: Sequence[RamEntry]) -> list[int]:
    return sorted({entry.row.free for entry in entries if entry.row.free is not None})
