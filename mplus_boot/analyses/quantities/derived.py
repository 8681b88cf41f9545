"""Which of a model's parameters each indirect effect and each NEW parameter is made of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise

from mplus_boot.data.cases import known_cases
from mplus_boot.errors import InputError
from mplus_boot.model.translate.build import build_table
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model
from mplus_boot.syntax.expressions import names_in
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


def terms_of_new_parameters(model: Model, estimates: Estimates) -> dict[Parameter, set[Parameter]]:
    """The labelled parameters that each definition reads. Empty for a model that we cannot read."""
    new = [each for each in estimates.parameters if each.op is Op.NEW]
    if not (new and model.has_data):
        return {}
    cases = known_cases(model.spec, model.data)
    try:
        table = build_table(model.spec, cases.n_categories, cases.group_labels)
    except InputError:
        return {}
    reads: dict[str, set[Parameter]] = defaultdict(set)
    for row in table.rows:
        reads[row.label].add(table.parameter(row))
    for name, definition in table.constraints.definitions:
        reads[name] = reads[name].union(*(reads[each] for each in names_in(definition)))
    return {each: reads[each.lhs] for each in new}


def not_asked_for(
    model: Model, estimates: Estimates, rivals: Mapping[str, Estimates]
) -> dict[str, set[Parameter]]:
    """A model's derived effects that each rival has too, though its input does not ask for them."""
    derived = {p for p in estimates.parameters if p.op in (Op.IND, Op.NEW)}
    new, found = terms_of_new_parameters(model, estimates), {}
    for name, rival in rivals.items():
        if lacking := derived - set(rival.parameters):
            free = {parameter for parameter, _, error in rival if error != 0}
            defined = {parameter for parameter, terms in new.items() if terms and terms <= free}
            found[name] = (defined & lacking).union(slopes_of_indirect_effects(rival, lacking))
    return found
