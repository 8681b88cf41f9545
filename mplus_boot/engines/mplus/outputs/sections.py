"""An Mplus output, cut at every line that starts in the first column."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

_UNINDENTED = re.compile(r"^\S.*+", re.MULTILINE)


class OutputSection(NamedTuple):
    """An unindented line and the indented lines below it."""

    heading: str  # with single spaces
    body: str

    def number(self, label: str) -> float | None:
        """The figure that ends the first line beginning with the words of `label`."""
        for line in (self.heading, *self.body.split("\n")):
            *words, last = line.split() or [""]
            if " ".join(words) == label:
                return number(last)
        return None


NOTHING = OutputSection("", "")


@dataclass(frozen=True)
class Sections:
    """A run of sections. Each pattern is matched at the start of a heading."""

    items: tuple[OutputSection, ...]

    @classmethod
    def of(cls, text: str) -> Self:
        headings = _UNINDENTED.findall(text)
        bodies = _UNINDENTED.split(text)[1:]
        pairs = zip(headings, bodies, strict=True)
        return cls(tuple(OutputSection(" ".join(heading.split()), body) for heading, body in pairs))

    def __bool__(self) -> bool:
        return bool(self.items)

    @property
    def text(self) -> str:
        return "".join(heading + body for heading, body in self.items)

    def positions(self, pattern: str) -> list[int]:
        matches = re.compile(pattern).match
        return [index for index, section in enumerate(self.items) if matches(section.heading)]

    def has(self, pattern: str) -> bool:
        return bool(self.positions(pattern))

    def first(self, pattern: str) -> OutputSection:
        matches = re.compile(pattern).match
        return next((section for section in self.items if matches(section.heading)), NOTHING)

    def cut(self, start: int | None, stop: int | None = None) -> Self:
        return type(self)(self.items[start:stop])

    def before(self, pattern: str) -> Self:
        """All up to the first such heading, or all."""
        return self.cut(0, next(iter(self.positions(pattern)), None))

    def part(self, start: str, stop: str) -> Self:
        """From the first heading like `start` up to the next like `stop`. Empty without one."""
        rest = self.cut(next(iter(self.positions(start)), len(self.items)))
        return rest.cut(0, 1 + len(rest.cut(1).before(stop).items))

    def split(self, pattern: str) -> list[Self]:
        """A run from each such heading up to the next."""
        edges = [*self.positions(pattern), len(self.items)]
        return [self.cut(start, stop) for start, stop in pairwise(edges)]


def number(word: str) -> float | None:
    """A printed figure. Exponents may be Fortran's, and chi-squares may end in a footnote mark."""
    try:
        value = float(word.removesuffix("*").replace("D", "E"))
    except ValueError:  # overflow prints asterisks
        return None
    return value if math.isfinite(value) else None


def whole(value: float | None) -> int | None:
    return round(value) if value is not None and 0 <= value < 2**53 else None
