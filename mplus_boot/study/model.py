"""A candidate model with its data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from mplus_boot.data.dataset import Dataset
from mplus_boot.digest import digest
from mplus_boot.syntax.keywords import DATA, CommandName
from mplus_boot.syntax.spec import ModelSpec

RENDERED_FROM = " (rendered from "  # in the name of an input, before that of its template
FACTORS_TEMPLATE, INVARIANCE_TEMPLATE = "factors.inp.j2", "invariance.inp.j2"
_NO_BEARING_ON_THE_FIT = (
    CommandName.TITLE,
    CommandName.OUTPUT,
    CommandName.PLOT,
    CommandName.SAVEDATA,
)


class GridPoint(NamedTuple):
    """A point of a grid that is not fitted, since an earlier one is the same model."""

    name: str
    spec: ModelSpec
    features: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Model:
    """An Mplus input and the records that it reads. Record i is the same case in every model."""

    name: str
    spec: ModelSpec
    data: Dataset
    features: Mapping[str, str] = field(default_factory=dict)  # its place in a template's grid
    equivalents: tuple[GridPoint, ...] = ()

    @property
    def has_data(self) -> bool:
        """A model that is known only from its output has no records, and no columns."""
        return len(self.data) > 0

    @property
    def template(self) -> str:
        """The name of the template's file. Empty for an input that was written by hand."""
        _, marker, name = self.spec.file.rpartition(RENDERED_FROM)
        return name.removesuffix(")") if marker else ""

    @property
    def grid_points(self) -> "list[Model]":
        """This model, and the others that it stands for."""
        return [self, *(Model(p.name, p.spec, self.data, p.features) for p in self.equivalents)]

    @cached_property
    def key(self) -> str:
        """Changes with the model or the data, but not with comments, titles or file names."""
        printed = self.spec.code(CommandName.OUTPUT).lower().split()
        return digest(self.data.checksum, self.syntax_key, *printed)

    @cached_property
    def syntax_key(self) -> str:
        """Like `key`, but the same whatever the data, and whatever is asked for under OUTPUT."""
        parts = []
        for command in self.spec.commands:
            if command.name is CommandName.DATA:
                parts += [f"{o.name} {o.value}" for o in command.options if o.key is not DATA.FILE]
            elif command.name not in _NO_BEARING_ON_THE_FIT:
                lines = (" ".join(line.text.lower().split()) for line in command.lines)
                parts += [command.name.value, command.label, *filter(None, lines)]
        return digest(*parts)
