"""Mplus's arithmetic and logic, as in DEFINE, USEOBSERVATIONS and MODEL CONSTRAINT.

Values are numbers or arrays. A missing value is NaN; a condition is 1, 0, or NaN where it rests on
a missing value. Arithmetic also holds for complex numbers, so complex steps give derivatives.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mplus_boot import limits
from mplus_boot.errors import InputError, UnsupportedError, Where

MAX_NESTING = 40
MAX_REPEATS = 10_000


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    name: str  # in lower case


@dataclass(frozen=True)
class Missing:
    """The keyword _MISSING."""


@dataclass(frozen=True)
class Call:
    function: str  # a key of FUNCTIONS, which include `-` and NOT
    argument: "Expression"


@dataclass(frozen=True)
class Chain:
    """Operations from left to right. Being flat, a long sum costs no recursion."""

    first: "Expression"
    rest: tuple[tuple[str, "Expression"], ...]  # a key of OPERATORS, and its right operand


Expression: TypeAlias = Number | Name | Missing | Call | Chain


def _phi(x: Any) -> Any:
    from scipy.special import ndtr

    return ndtr(x)


def _comparison(holds: np.ufunc) -> Callable[[Any, Any], Any]:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b))


def _and(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, np.abs(np.sign(a * b)))


def _not(a: Any) -> Any:
    return 1 - np.abs(np.sign(a))


def _power(a: Any, b: Any) -> Any:
    # IEEE arithmetic makes 1 of NaN**0 and 1**NaN.
    return np.where(np.isnan(a) | np.isnan(b), np.nan, np.power(a, b))


FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "-": np.negative, "NOT": _not, "ABS": lambda x: x * np.sign(np.real(x)),
    "LOG": np.log, "LOG10": np.log10, "EXP": np.exp, "SQRT": np.sqrt, "PHI": _phi,
    "SIN": np.sin, "COS": np.cos, "TAN": np.tan,
    "ASIN": np.arcsin, "ACOS": np.arccos, "ATAN": np.arctan,
}  # fmt: skip
OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "%": np.fmod, "**": _power,
    "EQ": _comparison(np.equal), "NE": _comparison(np.not_equal),
    "GT": _comparison(np.greater), "GE": _comparison(np.greater_equal),
    "LT": _comparison(np.less), "LE": _comparison(np.less_equal),
    "AND": _and, "OR": lambda a, b: _not(_and(_not(a), _not(b))),
}  # fmt: skip

_SPELLINGS = {
    "==": "EQ", "=": "EQ", "/=": "NE", ">": "GT", ">=": "GE", "<": "LT", "<=": "LE", "^": "**",
}  # fmt: skip
_COMPARISONS = ("EQ", "NE", "GT", "GE", "LT", "LE")
_PRECEDENCE = (("OR",), ("AND",), _COMPARISONS, ("+", "-"), ("*", "/", "%"))  # loosest first
_NUMBER = re.compile(r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[ED][+-]?+[0-9]++)?+")
_NAME = re.compile(r"[^\W\d]\w*+")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{_NAME.pattern}|\*\*|[=/<>]=|\S")
_DO = re.compile(
    r"\s*+DO\s*+\(\s*+(?:([#$%])\s*+,\s*+)?+([0-9]{1,9}+)\s*+,\s*+([0-9]{1,9}+)\s*+\)",
    re.IGNORECASE,
)


def parse_expression(text: str, where: Where) -> Expression:
    """Read an expression or a condition. A lone `=` compares, so split assignments first."""
    parser = _Parser(text, where)
    expression = parser.operations(0, 0)
    if parser.tokens:
        raise parser.unexpected("an operator")
    return expression


def evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    """The value, element by element. `values` must hold every one of `names_in(expression)`."""
    with np.errstate(all="ignore"):
        return _evaluate(expression, values)


def names_in(expression: Expression) -> tuple[str, ...]:
    """The variables or labels that an expression reads, each once, in order."""
    match expression:
        case Name(name):
            return (name,)
        case Call(_, argument):
            return names_in(argument)
        case Chain(first, rest):
            operands = (first, *(operand for _, operand in rest))
            return tuple(dict.fromkeys(name for each in operands for name in names_in(each)))
    return ()


def expand_do(statement: str, where: Where) -> list[str]:
    """The statements that `DO (1,3) d# = y# - x#` stands for; any other statement as it is."""
    loops: dict[str, range] = {}
    repeats, position = 1, 0
    while match := _DO.match(statement, position):
        symbol, numbers = match[1] or "#", range(int(match[2]), int(match[3]) + 1)
        if symbol in loops or not numbers:
            raise InputError("each DO loop must count upwards, with a symbol of its own.", where)
        loops[symbol], repeats, position = numbers, repeats * len(numbers), match.end()
    limits.require_at_most(repeats, MAX_REPEATS, "rounds of DO", where)
    size = repeats * len(statement)
    limits.require_at_most(size, limits.INPUT_BYTES, "characters of a DO loop", where)
    statements = [statement[position:].strip()]
    for symbol, numbers in loops.items():
        statements = [text.replace(symbol, str(n)) for text in statements for n in numbers]
    return statements


def _evaluate(expression: Expression, values: Mapping[str, Any]) -> Any:
    match expression:
        case Number(value):
            return value
        case Name(name):
            return values[name]
        case Missing():
            return np.nan
        case Call(function, argument):
            return FUNCTIONS[function](_evaluate(argument, values))
        case Chain(Missing(), ((("EQ" | "NE") as relation, tested),)) | Chain(
            tested, ((("EQ" | "NE") as relation, Missing()),)
        ):
            return 1.0 * (np.isnan(_evaluate(tested, values)) == (relation == "EQ"))
        case Chain(first, rest):
            result = _evaluate(first, values)
            for operator, operand in rest:
                result = OPERATORS[operator](result, _evaluate(operand, values))
            return result


class _Parser:
    """Recursive descent with Fortran's precedence: `-a**2` is `-(a**2)`."""

    def __init__(self, text: str, where: Where) -> None:
        self.text = " ".join(text.split())
        self.where = where
        self.tokens = [_SPELLINGS.get(t, t) for t in reversed(_TOKEN.findall(text.upper()))]

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else None

    def unexpected(self, wanted: str) -> InputError:
        found = f"`{self.tokens[-1][:30].lower()}`" if self.tokens else "nothing"
        message = f"expected {wanted} in `{self.text[:70]}`, but found {found}."
        return InputError(message, self.where)

    def operations(self, rank: int, depth: int) -> Expression:
        limits.require_at_most(depth, MAX_NESTING, "levels of nesting", self.where)
        if rank == len(_PRECEDENCE):
            return self.factor(depth)
        if _PRECEDENCE[rank] is _COMPARISONS and self.take("NOT"):
            return Call("NOT", self.operations(rank, depth + 1))
        first = self.operations(rank + 1, depth)
        rest = []
        while operator := self.take(*_PRECEDENCE[rank]):
            rest.append((operator, self.operations(rank + 1, depth)))
        return Chain(first, tuple(rest)) if rest else first

    def factor(self, depth: int) -> Expression:
        if sign := self.take("-", "+"):
            operand = self.operations(len(_PRECEDENCE), depth + 1)
            return Call("-", operand) if sign == "-" else operand
        base = self.operand(depth)
        if self.take("**"):
            return Chain(base, (("**", self.operations(len(_PRECEDENCE), depth + 1)),))
        return base

    def operand(self, depth: int) -> Expression:
        if self.take("("):
            return self.bracketed(depth)
        if self.take("_MISSING"):
            return Missing()
        token = self.tokens[-1] if self.tokens else ""
        if _NUMBER.fullmatch(token):
            return Number(float(self.tokens.pop().replace("D", "E")))
        if not _NAME.fullmatch(token) or token in ("AND", "OR", "NOT"):
            raise self.unexpected("a number or a name")
        self.tokens.pop()
        if not self.take("("):
            return Name(token.lower())
        if token not in FUNCTIONS:
            raise UnsupportedError(f"the function {token[:30]} in this place", self.where)
        return Call(token, self.bracketed(depth))

    def bracketed(self, depth: int) -> Expression:
        inner = self.operations(0, depth + 1)
        if not self.take(")"):
            raise self.unexpected("`)`")
        return inner
