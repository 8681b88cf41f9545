"""Lists of names and of codes, as in `y1-y4 (-99 97-99)`.

A range generates names where they are declared, and later selects them by position.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mplus_boot import limits
from mplus_boot.errors import InputError, Where, closest
from mplus_boot.syntax.document import Option

NUMBER = r"[+-]?+(?:\d++\.?+\d*+|\.\d++)(?:[de][+-]?+\d++)?+"

_ITEM = re.compile(r"(\w[\w.]*+)(?:\s*+-\s*+(\w[\w.]*+))?+|([^\s,])")
_NAME_OR_RANGE = re.compile(r"([a-z]\w*+)(?=\s*+-\s*+([a-z]\w*+)|)")
_PIECE = re.compile(r"[0-9]{1,9}+|.")
_MOST_CODES = 2_000
_LIST = re.compile(r"([^()]*+)(?:\(([^()]*+)\)|\Z|([()]))")
# A dash that touches only the number after it is that number's sign: (-99 -98) is two codes.
_CODE = re.compile(rf"({NUMBER})(?:(?:-\s*+|\s++-(?:\s++|(?=-)))({NUMBER}))?+|([^\s,])")
_LABELLED_CODE = re.compile(rf"({NUMBER})\s*+=\s*+([^\s,=]++)|(\w++|[^\s,])")


def number(text: str) -> float:
    """The value of lower-case text that matches NUMBER. Fortran writes exponents with a D."""
    return float(text.replace("d", "e"))


def items(text: str, where: Where) -> Iterator[tuple[str, str]]:
    """The first and last name of each range in a list, in lower case. A lone name is both."""
    for first, last, stray in _ITEM.findall(text.lower()):
        if stray:
            raise InputError(f"`{stray}` does not belong in a list of names.", where)
        yield first, last or first


def generate(first: str, last: str, where: Where) -> list[str]:
    """The names of a range such as y1-y12, t01-t12 or y1a-y1c."""
    if first == last:
        return [first]
    starts, ends = _PIECE.findall(first), _PIECE.findall(last)
    differing = [i for i, (a, b) in enumerate(zip(starts, ends, strict=False)) if a != b]
    if len(starts) == len(ends) and len(differing) == 1:
        at = differing[0]
        if steps := _steps(starts[at], ends[at], where):
            prefix, suffix = "".join(starts[:at]), "".join(starts[at + 1 :])
            return [prefix + step + suffix for step in steps]
    message = f"cannot count from {first} up to {last}; a range looks like y1-y5 or ya-ye."
    raise InputError(message, where)


def _steps(start: str, end: str, where: Where) -> list[str]:
    if start.isdecimal() and end.isdecimal():
        limits.require_at_most(int(end) - int(start) + 1, limits.COLUMNS, "names", where)
        return [str(step).zfill(len(start)) for step in range(int(start), int(end) + 1)]
    if "a" <= start <= "z" and "a" <= end <= "z":
        return [chr(step) for step in range(ord(start), ord(end) + 1)]
    return []


def declare(text: str, where: Where) -> list[str]:
    """The new names of a list, as in NAMES."""
    names: list[str] = []
    for first, last in items(text, where):
        names += generate(first, last, where)
        limits.require_at_most(len(names), limits.COLUMNS, "names", where)
    return names


class Order:
    """Known names, in the order that ranges follow."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(dict.fromkeys(names))
        self._position = {name: position for position, name in enumerate(self.names)}

    def __contains__(self, name: str) -> bool:
        return name in self._position

    def between(self, first: str, last: str, where: Where) -> tuple[str, ...]:
        """The names from `first` to `last`."""
        for name in (first, last):
            if name not in self:
                raise unknown(name, self.names, where)
        if self._position[first] > self._position[last]:
            raise InputError(f"the range {first}-{last} runs backwards: {last} comes first.", where)
        return self.names[self._position[first] : self._position[last] + 1]


def names_mentioned(text: str, known: Order, has_ranges: bool) -> Iterator[str]:
    """Every known name that a statement may refer to, without understanding the statement."""
    for first, last in _NAME_OR_RANGE.findall(text.lower()):
        found = [first]
        if has_ranges and first == "all":
            found += known.names
        if has_ranges and first in known and last in known:
            for expand in (known.between, generate):
                with suppress(InputError):
                    found += expand(first, last, Where(""))
        yield from (name for name in found if name in known)


def unknown(name: str, known: Iterable[str], where: Where, what: str = "variable") -> InputError:
    """The error for a name that is not among `known`."""
    close = closest(name, known)
    return InputError(f"unknown {what} {name}" + (f"; is it {close}?" if close else "."), where)


def lists_of(option: Option) -> Iterator[tuple[str, str]]:
    """Each list of `y1 y2 (9) y3 (99) y4`, with what the parentheses after it hold."""
    for match in _LIST.finditer(option.value.lower()):
        if match[3]:
            raise InputError(f"the parentheses of {option.name} do not pair up.", option.where)
        if match[0].strip():
            yield match[1], (match[2] or "").strip()


def one_list(option: Option, example: str) -> tuple[str, str]:
    """The one name of an option such as GROUPING, and what its parentheses hold."""
    match list(lists_of(option)):
        case [(name, inside)] if re.fullmatch(r"\w+", name.strip()) and re.search(r"\w", inside):
            return name.strip(), inside
    raise InputError(f"{option.name} looks like `{option.name} = {example};`.", option.where)


def code_list(text: str, where: Where) -> tuple[float, ...]:
    """The numbers of a list such as `9 97-99 -1`."""
    codes: list[float] = []
    for first, last, stray in _CODE.findall(text):
        if stray:
            raise InputError(f"expected numbers, but found `{text.strip()[:30]}`.", where)
        low, high = number(first), number(last or first)
        if last and not (low.is_integer() and high.is_integer() and low <= high):
            raise InputError(f"{first}-{last} is not a rising range of whole numbers.", where)
        steps = int(high) - int(low) if last else 0
        limits.require_at_most(len(codes) + steps + 1, _MOST_CODES, "codes", where)
        codes += (low + step for step in range(steps + 1))
    return tuple(codes)


def labelled_codes(text: str, where: Where) -> list[tuple[float, str]]:
    """The pairs of `1 = male 2 = female`."""
    found = _LABELLED_CODE.findall(text)
    if any(stray for _, _, stray in found):
        raise InputError("GROUPING looks like `GROUPING = g (1 = male 2 = female);`.", where)
    return [(number(code), label) for code, label, _ in found]
