"""Legal Mplus names for a user's column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import count

_LENGTH = 8
_LEGAL = re.compile(r"[a-z][a-z0-9_]{0,7}")
KEYWORDS = frozenset({
    "by", "on", "pon", "with", "pwith", "xwith", "at", "all", "is", "are", "if", "then", "do",
    "and", "or", "not", "eq", "ne", "gt", "ge", "lt", "le",
})  # fmt: skip


def mplus_names(columns: Sequence[str]) -> tuple[str, ...]:
    """A unique name for each column. A name that is legal already is only put in lower case."""
    lowered = [column.lower() for column in columns]
    owner = {
        name: position
        for position, name in enumerate(lowered)
        if _LEGAL.fullmatch(name) and name not in KEYWORDS
    }
    # To Mplus, `a` and `A` are one name, which neither column gets.
    shared = {name for name, times in Counter(lowered).items() if name and times > 1}
    owner |= dict.fromkeys(shared, -1)
    numbers: dict[str, count[int]] = {}
    names = []
    for position, column in enumerate(lowered):
        name = stem = column if owner.get(column) == position else _shortened(column)
        while owner.setdefault(name, position) != position:
            suffix = f"_{next(numbers.setdefault(stem[:4], count(1 if name in shared else 2)))}"
            name = stem[: _LENGTH - len(suffix)] + suffix
        names.append(name)
    return tuple(names)


def _shortened(column: str) -> str:
    """`wellbeing12r` gives `wellb12r`: the end of a name tells the items of a scale apart."""
    plain = unicodedata.normalize("NFKD", column.casefold()).encode("ascii", "ignore").decode()
    name = "_".join(re.findall(r"[a-z0-9]+", plain))
    if not name[:1].isalpha() or name in KEYWORDS:
        name = f"v{name}"
    if len(name) <= _LENGTH:
        return name
    name = name.replace("_", "")
    ending = re.search(r"[0-9]*[a-z]?$", name[-4:])
    end = ending[0] if ending and not ending[0].isalpha() else ""
    return name[: len(name) - len(end)][: _LENGTH - len(end)] + end
