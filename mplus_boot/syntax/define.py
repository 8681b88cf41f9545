"""The DEFINE command, read into steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from mplus_boot import limits
from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.syntax.document import Document
from mplus_boot.syntax.expressions import Expression, names_in, parse_expression
from mplus_boot.syntax.keywords import VARIABLE, CommandName, resolve
from mplus_boot.syntax.names import NUMBER, Order, items, names_mentioned, number
from mplus_boot.syntax.variables import Variables

_MOST_STEPS = 20_000
_MOST_NAMES = 1_000_000
_IF = re.compile(r"if\b(?!\s*+=)")
_THEN = re.compile(r"(?<![a-z_])then\b")
_ASSIGNMENT = re.compile(r"([a-z]\w*+)\s*+=(.*)", re.DOTALL)
_LIST_FUNCTION = re.compile(r"\s*+(mean|sum|cluster_mean)\s*+\(([^()]*+)\)\s*+")
_KEYWORD = re.compile(r"([a-z]++)\s([^()]*+)(?:\(([^()]*+)\))?+")
_NUMBER = re.compile(NUMBER)


@dataclass(frozen=True)
class _Step:
    targets: tuple[str, ...]  # the variables that it sets
    sources: tuple[str, ...]  # those that it may read
    where: Where


@dataclass(frozen=True)
class Assign(_Step):
    """`y = ...`, for the cases where the condition holds."""

    value: Expression
    condition: Expression | None


@dataclass(frozen=True)
class Apply(_Step):
    """One of DEFINE's special functions."""

    function: str  # MEAN, SUM, CUT, or one of SAMPLE_FUNCTIONS
    cuts: tuple[float, ...] = ()

    @property
    def by_cluster(self) -> bool:
        return self.function in ("GROUPMEAN", "CLUSTER_MEAN")


@dataclass(frozen=True)
class Opaque(_Step):
    """A statement that we cannot read. Mplus may, so its variables are merely unknown to us."""

    problem: InputError


Step: TypeAlias = Assign | Apply | Opaque
SAMPLE_FUNCTIONS = ("CLUSTER_MEAN", "GRANDMEAN", "GROUPMEAN", "STANDARDIZE")


def depends_on_sample(step: Step) -> bool:
    """Whether a case's result depends on the other cases."""
    return isinstance(step, Apply) and step.function in SAMPLE_FUNCTIONS


@dataclass(frozen=True)
class Derivation:
    """How DEFINE makes one variable. Two are equal if they compute it alike."""

    steps: tuple[Step, ...]  # the last first, each reduced to what bears on the variable
    sources: frozenset[str]  # the variable, and all that it is computed from
    where: Where | None = field(compare=False)  # the last step's


def derivation(steps: Sequence[Step], name: str) -> Derivation:
    needed, found = {name}, []
    for step in reversed(steps):
        if targets := tuple(sorted(needed.intersection(step.targets))):
            sources = targets if step.sources == step.targets else step.sources
            found.append(replace(step, targets=targets, sources=sources))
            needed.update(sources)
    unplaced = tuple(replace(step, where=Where("")) for step in found)
    return Derivation(unplaced, frozenset(needed), found[0].where if found else None)


def read_define(document: Document, variables: Variables) -> tuple[Step, ...]:
    """The steps of DEFINE in order, and then those of VARIABLE's older CENTERING."""
    reader = _StepReader(variables)
    steps = []
    names = 0
    for text, where in _statements(document):
        steps.append(step := reader.step(text, where))
        names += len(step.targets) + len(step.sources)
        if "-" in text and not isinstance(step, Assign):  # a range is looked up among them all
            names += len(reader.made) + (len(reader.names.names) if isinstance(step, Opaque) else 0)
        limits.require_at_most(names, _MOST_NAMES, "names in DEFINE's lists", where)
        limits.require_at_most(len(steps), _MOST_STEPS, "statements of DEFINE", where)
    return tuple(steps)


def _statements(document: Document) -> Iterator[tuple[str, Where]]:
    yield from document.expanded(CommandName.DEFINE)
    for option in document.options(VARIABLE.CENTERING):
        for group in option.value.lower().split(")")[:-1]:
            kind, _, names = group.partition("(")
            yield f"center {names} ({kind})", option.where


class _StepReader:
    def __init__(self, variables: Variables) -> None:
        self.names, self.used = Order(variables.names), Order(variables.usevariables)
        self.clusters = variables.clusters
        self.made: dict[str, None] = {}

    def step(self, text: str, where: Where) -> Step:
        try:
            step = self._read(text, where)
        except InputError as problem:
            target = _ASSIGNMENT.match(_THEN.split(text)[-1].strip())
            targets = (target[1],) if target else self.used.names
            step = Opaque(targets, self._perhaps_read(text), where, problem)
        self.made |= dict.fromkeys(step.targets)
        return step

    def _perhaps_read(self, text: str) -> tuple[str, ...]:
        if "#" in text or "$" in text:  # a loop of a form that we do not know
            return self.names.names
        return tuple(dict.fromkeys(names_mentioned(text, self.names, has_ranges=True)))

    def _read(self, text: str, where: Where) -> Step:
        if _IF.match(text):
            condition, *then = _THEN.split(text[2:])
            if len(then) != 1 or not (match := _ASSIGNMENT.match(then[0].strip())):
                raise InputError("IF looks like `IF (x GT 0) THEN y = 1;`.", where)
            return _assignment(match, parse_expression(condition, where), where)
        if not (match := _ASSIGNMENT.match(text)):
            return self._in_place(text, where)
        if call := _LIST_FUNCTION.fullmatch(match[2]):
            sources = self._listed(call[2], where, self.names, self.used)
            if call[1] == "cluster_mean" and len(sources) > 1:
                raise InputError("CLUSTER_MEAN takes one variable.", where)
            return Apply((match[1],), sources, where, call[1].upper())
        return _assignment(match, None, where)

    def _in_place(self, text: str, where: Where) -> Apply:
        if match := _KEYWORD.fullmatch(text):
            keyword = resolve(match[1], ("CUT", "CENTER", "STANDARDIZE"))
            inside = (match[3] or "").replace(",", " ").split()
            if keyword == "CUT" and inside and all(map(_NUMBER.fullmatch, inside)):
                names = self._listed(match[2], where, self.names, self.used)
                return Apply(names, names, where, keyword, tuple(sorted(map(number, inside))))
            if keyword == "CENTER" and len(inside) == 1:
                keyword = resolve(inside.pop(), ("GRANDMEAN", "GROUPMEAN"))
            if keyword in SAMPLE_FUNCTIONS and not inside:
                names = self._listed(match[2], where, self.used, self.names)
                return Apply(names, names, where, keyword)
            # Mplus also takes a level, as in `(GROUPMEAN school)`.
            if text.startswith("cent") and set(inside[1:]).isdisjoint(self.clusters):
                raise InputError("CENTER ends in (GRANDMEAN) or (GROUPMEAN).", where)
        raise UnsupportedError(f"DEFINE's `{' '.join(text.split())[:50]}`", where)

    def _listed(self, text: str, where: Where, *orders: Order) -> tuple[str, ...]:
        """A list's variables. A range follows the first order that knows both its ends."""
        listed: list[str] = []
        made = Order(self.made if "-" in text else ())
        for first, last in items(text, where):
            if first == last:
                listed.append(first)
                continue
            order = next((each for each in orders if first in each and last in each), None)
            listed += (order or made).between(first, last, where)
            limits.require_at_most(len(listed), limits.COLUMNS, "names", where)
        if not listed:
            raise InputError("this statement names no variable.", where)
        return tuple(listed)


def _assignment(match: re.Match[str], condition: Expression | None, where: Where) -> Assign:
    value = parse_expression(match[2], where)
    sources = names_in(value) + (names_in(condition) if condition else ())
    return Assign((match[1],), sources, where, value, condition)
