"""MODEL INDIRECT: the effects that an input asks for, and their names under either engine.

    y IND m2 m1 x          the specific indirect effect along x -> m1 -> m2 -> y
    y IND x                the total indirect effect
    y IND x (total)        the total effect
    y IND x (via m)        the sum over all paths through m, which `y VIA m x` asks for
    y IND x (sum of a, b)  the sum of the specific effects that IND statements name, if several

A chain is a path's variables as such a statement writes them: the outcome first, the cause last.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from textwrap import shorten
from typing import TYPE_CHECKING, NamedTuple

from mplus_boot.errors import InputError, Where
from mplus_boot.results import Op, Parameter
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.names import unknown

if TYPE_CHECKING:
    from mplus_boot.syntax.spec import ModelSpec

Chain = tuple[str, ...]

_KEYWORDS = ("ind", "via", "mod")
_NAME = re.compile(r"[a-z_]\w*+")
_WORD = re.compile(r"[^\s,]++")


class IndirectStatement(NamedTuple):
    """`y IND x`, `y IND m x` or `y VIA m x`."""

    chain: Chain
    via: bool


def effect_name(block: str, chain: Chain, kind: str = "") -> Parameter:
    """The name of a specific or a total indirect effect, or else of this `kind` of sum."""
    return Parameter(block, chain[0], Op.IND, " ".join(chain[1:]) + (f" ({kind})" if kind else ""))


def total_name(block: str, chain: Chain) -> Parameter:
    return effect_name(block, (chain[0], chain[-1]), "total")


def via_name(block: str, chain: Chain) -> Parameter:
    return effect_name(block, (chain[0], chain[-1]), "via " + " ".join(chain[1:-1]))


def sum_name(block: str, chains: Iterable[Chain]) -> Parameter:
    """The chains have the same two ends."""
    chains = sorted(chains)
    mediators = ", ".join(" ".join(chain[1:-1]) for chain in chains)
    return effect_name(block, (chains[0][0], chains[0][-1]), f"sum of {mediators}")


def paths_of(effect: Parameter) -> tuple[list[Chain], bool, bool]:
    """An effect's chains, whether they are its whole paths, and whether it has the direct one."""
    path, _, kind = effect.rhs.removesuffix(")").partition(" (")
    *mediators, cause = path.split()
    listed = kind.removeprefix("sum of ").removeprefix("via ") if kind != "total" else ""
    chains = [(effect.lhs, *mediators, *each.split(), cause) for each in listed.split(", ")]
    return chains, bool(mediators) or kind.startswith("sum of "), kind == "total"


def read_indirect(spec: "ModelSpec") -> list[IndirectStatement]:
    """The statements whose effects are products of slopes. Raises InputError for a mistake."""
    known = [*spec.variables.usevariables, *spec.model.latent, *spec.variables.classes]
    statements = []
    for words, where in _statements(spec):
        _require_well_formed(words, known, where)
        if _is_product_of_slopes(words, spec):
            statements.append(IndirectStatement((words[0], *words[2:]), words[1] == "via"))
    return list(dict.fromkeys(statements))


def other_statements(spec: "ModelSpec") -> Iterator[str]:
    """The opening words of those that `read_indirect` leaves out."""
    for words, _ in _statements(spec):
        if not _is_product_of_slopes(words, spec):
            text = " ".join(word.upper() if word in _KEYWORDS else word for word in words)
            yield shorten(text, 40, placeholder=" ...")


def _statements(spec: "ModelSpec") -> Iterator[tuple[list[str], Where]]:
    for command in spec.find(CommandName.MODEL_INDIRECT):
        for line, text in command.statements():
            yield _WORD.findall(text.lower()), Where(spec.file, line)


def _require_well_formed(words: list[str], known: Collection[str], where: Where) -> None:
    keywords = [word for word in words if word in _KEYWORDS and word not in known]
    if len(keywords) > 1:
        message = f"a second keyword, {keywords[1].upper()}, in one statement; is a `;` missing?"
        raise InputError(message, where)
    if not set(words[1:-1]) & set(_KEYWORDS):
        message = "a statement of MODEL INDIRECT looks like `y IND x;`, `y IND m x;` or "
        raise InputError(message + "`y VIA m x;`.", where)
    for word in words:
        if _NAME.fullmatch(word) and word not in known and word not in _KEYWORDS:
            raise unknown(word, known, where, "analysis variable")


def _is_product_of_slopes(words: list[str], spec: "ModelSpec") -> bool:
    """Not so with MOD, values in brackets, classes, or an outcome that has a link function."""
    names = [*words[:1], *words[2:]]
    if len(names) < 2 or len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
        return False
    linked = spec.variables.types if spec.analysis.has_likelihood else ()
    if any(name in linked or name in spec.variables.classes for name in names):
        return False
    # In a feedback loop, the paths through a mediator can be counted in more than one way.
    return words[1] == "ind" or (words[1] == "via" and len(names) > 2 and not _has_loop(spec))


def _has_loop(spec: "ModelSpec") -> bool:
    graph = TopologicalSorter[str]()
    for statement in spec.model:
        left = [term.name for term in statement.left]
        right = [term.name for term in statement.right]
        for at, name in enumerate(left):
            graph.add(name, *(term.name for term in statement.latent))
            if statement.verb in ("on", "pon"):
                graph.add(name, *(right if statement.verb == "on" else right[at : at + 1]))
            for indicator in right if statement.verb == "by" else ():
                graph.add(indicator, name)
    try:
        graph.prepare()
    except CycleError:
        return True
    return False
