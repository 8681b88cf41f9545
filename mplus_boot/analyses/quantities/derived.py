"""Which of a model's parameters each indirect effect and each NEW parameter is made of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise

import numpy as np

from mplus_boot.data.cases import known_cases
from mplus_boot.errors import InputError
from mplus_boot.model.table import ParameterTable
from mplus_boot.model.translate.build import build_table
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model
from mplus_boot.syntax.expressions import Expression, evaluate, names_in
from mplus_boot.syntax.indirect import paths_of

_Variable = tuple[str, str]  # a block and a name


def slopes_of_indirect_effects(
    estimates: Estimates, effects: Iterable[Parameter]
) -> dict[Parameter, set[Parameter]]:
    """The regressions along the paths of each indirect effect that the model has."""
    causes: dict[_Variable, set[str]] = defaultdict(set)
    for (block, lhs, op, rhs), value, error in estimates:
        if op in (Op.ON, Op.BY) and (value or error):
            affected, cause = (lhs, rhs) if op is Op.ON else (rhs, lhs)
            causes[block, affected].add(cause)

    @cache
    def upstream(block: str, name: str) -> set[str]:
        found, waiting = {name}, [name]
        while waiting:
            waiting += (further := causes[block, waiting.pop()] - found)
            found |= further
        return found

    def between(block: str, outcome: str, cause: str) -> Iterator[tuple[str, str]]:
        for affected in upstream(block, outcome):
            own = causes[block, affected]
            yield from ((affected, each) for each in own if cause in upstream(block, each))

    found = {}
    for effect in (each for each in effects if each.op is Op.IND):
        chains, are_whole, has_direct = paths_of(effect)
        steps = {step for chain in chains for step in pairwise(chain)}
        if not are_whole:
            steps = {step for ends in steps for step in between(effect.block, *ends)}
        if not has_direct:
            steps.discard((chains[0][0], chains[0][-1]))
        if steps and all(cause in causes[effect.block, affected] for affected, cause in steps):
            found[effect] = {Parameter(effect.block, lhs, Op.ON, rhs) for lhs, rhs in steps}
    return found


class Definitions:
    """A model's NEW parameters in terms of its others. It has none if we cannot read the model.

    Args:
        names: What to call each parameter of the model's estimates.

    Attributes:
        terms: The parameters that each definition reads.
    """

    def __init__(self, model: Model, names: Mapping[Parameter, Parameter]) -> None:
        new = {each.lhs: each for each in names if each.op is Op.NEW}
        self._labels: dict[str, list[Parameter]] = defaultdict(list)
        self._definitions: dict[str, Expression] = {}
        if new and (table := _table(model)):
            by_key = {old.key: name for old, name in names.items()}
            for row in (each for each in table.rows if each.label):
                parameter = table.parameter(row)
                self._labels[row.label].append(by_key.get(parameter.key, parameter))
            self._definitions = {
                name: each for name, each in table.constraints.definitions if name in new
            }
            self._labels |= {name: [new[name]] for name in new.keys() - self._definitions.keys()}
        reads = defaultdict(set, {label: set(own) for label, own in self._labels.items()})
        for name, definition in self._definitions.items():
            reads[name] = set().union(*(reads[each] for each in names_in(definition)))
        self.terms = {new[name]: reads[name] for name in self._definitions}

    def value(self, new: Parameter, values: Mapping[Parameter, float]) -> float:
        """At these values of its terms, by their keys. One that has no value counts as 0."""
        known: dict[str, float] = defaultdict(float)
        for label, own in self._labels.items():
            known[label] = np.mean([values.get(each.key, 0) for each in own], dtype=float)
        for name, definition in self._definitions.items():
            known[name] = evaluate(definition, known)
        return float(known[new.lhs])


def _table(model: Model) -> ParameterTable | None:
    if not model.has_data:
        return None
    cases = known_cases(model.spec, model.data)
    try:
        return build_table(model.spec, cases.n_categories, cases.group_labels)
    except InputError:
        return None
