"""The MODEL commands of any Mplus input, with their latent variables found and ranges expanded."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.syntax.document import Document
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.names import Order, generate, unknown
from mplus_boot.syntax.statements import Statement, Term, read_statements
from mplus_boot.syntax.variables import Variables

_MOST_TERMS = 2 * limits.MODEL_PARAMETERS
_SUFFIX = re.compile(r"([^$#&]*+)([$#&]?+)(.*+)")


@dataclass(frozen=True, eq=False)
class ModelSyntax:
    """The statements under each MODEL label ("" for the main one). No term is a range."""

    latent: tuple[str, ...]  # continuous latent variables, in order of definition
    statements: Mapping[str, tuple[Statement, ...]]

    def __iter__(self) -> Iterator[Statement]:
        return (statement for each in self.statements.values() for statement in each)


def split_name(name: str) -> tuple[str, str, int]:
    """The variable, sign and number of `u$2` or `c#1`. A plain name has no sign and number 0."""
    variable, sign, digits = _SUFFIX.findall(name)[0]
    return variable, sign, int(digits or 0)


def read_model(document: Document, variables: Variables) -> ModelSyntax:
    """Read every MODEL command that describes the model itself."""
    written: dict[str, list[Statement]] = {}
    for command in document.find(CommandName.MODEL):
        written.setdefault(command.label, []).extend(read_statements(command))
    statements = [statement for each in written.values() for statement in each]
    observed = Order(variables.usevariables)
    latent = Order(_defined(statements, {*variables.usevariables, *variables.classes}))
    ranges = _Ranges(observed, latent, Order(variables.classes), Order(variables.tscores))
    for statement in statements:
        for terms in (statement.latent, statement.left, statement.right):
            terms[:] = [each for term in terms for each in ranges.expand(term, statement)]
    return ModelSyntax(latent.names, {label: tuple(each) for label, each in written.items()})


def _defined(statements: list[Statement], taken: set[str]) -> Iterator[str]:
    """The factors that BY and `|` name."""
    count = 0
    for statement in statements:
        for term in statement.latent or (statement.left if statement.verb == "by" else ()):
            try:
                names = generate(term.name, term.last or term.name, statement.where)
            except InputError:
                continue  # a range of factors that were defined before
            count += len(names)
            limits.require_at_most(count, _MOST_TERMS, "names in MODEL", statement.where)
            yield from (name for name in names if name not in taken and not split_name(name)[1])


class _Ranges:
    """Expands each range by position among variables of one kind."""

    def __init__(self, *orders: Order) -> None:
        self.orders = orders
        self.size = 0
        self.suggestions = [name for order in orders for name in order.names]

    def expand(self, term: Term, statement: Statement) -> list[Term]:
        where = Where(statement.where.file, term.line)
        first, sign, low = split_name(term.name)
        last, last_sign, high = split_name(term.last or term.name)
        try:
            if sign != last_sign or low > high:
                raise InputError(f"{term.name}-{term.last} is not a range.", where)
            variables = self._between(first, last, where)
        except InputError as error:
            statement.problem = statement.problem or error
            variables, high = (first, last), low
        self.size += len(variables) * (high - low + 1)
        limits.require_at_most(self.size, _MOST_TERMS, "names in MODEL", where)
        if low < high and first != last and (low > 1 or statement.labels):
            # The order in which Mplus runs through [u1$1-u4$2] is not known to us.
            statement.refuse(f"the range {term.name}-{term.last}", term.line)
        suffixes = [f"{sign}{index}" for index in range(low, high + 1)] if sign else [""]
        names = (variable + suffix for variable in variables for suffix in suffixes)
        return [Term(name, term.line, "", term.mark, term.value, term.bracket) for name in names]

    def _between(self, first: str, last: str, where: Where) -> tuple[str, ...]:
        for order in self.orders:
            if first in order and last in order:
                return order.between(first, last, where)
        for name in (first, last):
            if not any(name in order for order in self.orders):
                # Finding a suggestion is slow, and only the first mistake is ever shown.
                suggestions, self.suggestions = self.suggestions, []
                raise unknown(name, suggestions, where, "analysis variable")
        raise InputError(f"the range {first}-{last} mixes two kinds of variable.", where)
