"""MODEL RESULTS as named parameters."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mplus_boot.engines.mplus.outputs.names import FullNames
from mplus_boot.engines.mplus.outputs.sections import Sections, number
from mplus_boot.results import Estimates, Op, Parameter

_RELATIONS = {"BY": Op.BY, "|": Op.BY, "ON": Op.ON, "WITH": Op.WITH}
_LISTS = {
    "Means": Op.MEAN,
    "Intercepts": Op.MEAN,
    "Thresholds": Op.THRESHOLD,
    "Variances": Op.VARIANCE,
    "Residual Variances": Op.VARIANCE,
    "New/Additional Parameters": Op.NEW,
}
_ROW = re.compile(r" ++(\S++) ++(-?[\d.*]\S*+|NaN|-?Infinity)(?: ++(\S++))?")
_RELATION = re.compile(r" (\S+?) *+(BY|ON|WITH|\|)$")


@dataclass
class _Place:
    """The group, level and class that the lines being read belong to."""

    class_variables: Sequence[str]
    group: str = ""
    level: str = ""
    classes: str = ""

    def enter(self, heading: str) -> None:
        match heading.lower().split():
            case ["group", label, *_]:
                self.group, self.level, self.classes = label, "", ""
            case ["within" | "between" as level, *cluster, "level"]:
                self.level, self.classes = " ".join([level, *cluster]), ""
            case ["latent", "class", "pattern", *numbers]:
                pairs = zip(self.class_variables, numbers, strict=False)
                self.classes = ".".join(f"{name}#{k}" for name, k in pairs)
            case ["latent", "class", k, *_]:
                name = next(iter(self.class_variables), "c")
                self.classes = k if "#" in k else f"{name}#{k}"
            case ["parameters", *_]:
                self.classes = ""
            case ["categorical", "latent", "variables"] | ["new/additional", *_]:
                self.group = self.level = self.classes = ""

    @property
    def block(self) -> str:
        return ", ".join(filter(None, (self.group, self.level, self.classes)))


def read_estimates(
    results: Sections, class_variables: Sequence[str], names: FullNames
) -> Estimates:
    """The table that runs from the heading of MODEL RESULTS to the next heading in capitals."""
    rows = list(_rows(results, _Place(class_variables)))
    return Estimates(
        names.restore([parameter for parameter, _, _ in rows]),
        np.array([value for _, value, _ in rows], dtype=float),
        np.array([error for _, _, error in rows], dtype=float),
    )


def _rows(results: Sections, place: _Place) -> Iterator[tuple[Parameter, float, float]]:
    for heading, body in results.items:
        place.enter(heading)
        title, block = heading, place.block
        for line in body.split("\n"):
            line = line.rstrip()
            indent = len(line) - len(line.lstrip())
            if indent == 1:
                title = line
            elif 1 < indent < 8 and (row := _ROW.match(line)):
                yield _parameter(block, title, row[1].lower()), _figure(row[2]), _figure(row[3])


def _parameter(block: str, title: str, name: str) -> Parameter:
    if relation := _RELATION.match(title):
        return Parameter(block, relation[1].lower(), _RELATIONS[relation[2]], name)
    title = title.strip()
    if title not in _LISTS:
        return Parameter(block, name, Op.OTHER, title.lower())
    return Parameter("" if _LISTS[title] is Op.NEW else block, name, _LISTS[title])


def _figure(word: str | None) -> float:
    value = number(word or "")
    return math.nan if value is None else value
