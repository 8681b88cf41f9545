"""Mplus prints only the first characters of a long name. The input has the rest."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from mplus_boot.errors import InputError
from mplus_boot.results import Op, Parameter
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.spec import parse_spec

_WIDTHS = (8, 9, 10)  # it depends on the version and on the column

_WORD = re.compile(r"\b[a-z]\w*+")
_LABELS = re.compile(r"\([^()]*+\)")
_NAME_AND_SUFFIX = re.compile(r"([^$#]*+)(.*+)")


@dataclass(frozen=True)
class FullNames:
    """For each printed name the variables that it may stand for, in USEVARIABLES order."""

    candidates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Printed names whose variables the MODEL command mentions in another order.
    reordered: frozenset[str] = frozenset()

    def restore(self, printed: Sequence[Parameter]) -> tuple[Parameter, ...]:
        """Names in full. Those that cannot be told apart stay cut, and are numbered."""
        total, seen = Counter(printed), Counter[Parameter]()
        restored = []
        for parameter in printed:
            place = seen[parameter], total[parameter]
            seen[parameter] += 1
            if parameter.op in (Op.BY, Op.ON, Op.WITH):
                by_order = parameter.op is Op.BY and parameter.rhs not in self.reordered
                rhs = self._full(parameter.rhs, *place, by_order)
                restored.append(parameter._replace(lhs=self._full(parameter.lhs), rhs=rhs))
            else:
                restored.append(parameter._replace(lhs=self._full(parameter.lhs, *place, True)))
        return tuple(restored)

    def _full(self, printed: str, index: int = 0, count: int = 1, by_order: bool = False) -> str:
        name, suffix = _NAME_AND_SUFFIX.findall(printed)[0]
        candidates = self.candidates.get(name, (name,))
        if len(candidates) == count and (by_order or count == 1):
            return candidates[index] + suffix
        if len(candidates) == 1:
            name = candidates[0]
        return f"{name}{suffix}" if count == 1 else f"{name}~{index + 1}{suffix}"


@lru_cache(maxsize=256)
def names_in(text: str) -> FullNames:
    """The long names of an input. One that we cannot read leaves the printed names as they are."""
    try:
        spec = parse_spec(text, "the input")
        variables = spec.variables
    except InputError:
        return FullNames()
    lines = map(str.lower, spec.lines(CommandName.MODEL))
    mentioned = dict.fromkeys(_WORD.findall(_LABELS.sub(" ", "\n".join(lines))))
    candidates = _by_printed_name([*dict.fromkeys([*variables.usevariables, *mentioned])])
    in_model = _by_printed_name([*mentioned])
    reordered = (
        printed
        for printed, names in in_model.items()
        if names != tuple(name for name in candidates[printed] if name in mentioned)
    )
    return FullNames(candidates, frozenset(reordered))


def _by_printed_name(names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    found = defaultdict(list)
    for name in names:
        for width in _WIDTHS:
            if len(name) >= width:
                found[name[:width]].append(name)
    return {printed: tuple(full) for printed, full in found.items()}
