"""Effects that a moderator or a cluster mean changes.

Beside an interaction, an effect is that where its moderator is 0. That is the average effect, which
a model without the interaction has, only if the moderator's mean is about 0. The effect of a
cluster mean is the contextual effect if its variable predicts too and is not centred within
clusters, and the between effect otherwise.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.levels import group_and_level, random_slopes
from mplus_boot.analyses.quantities.products import products_among
from mplus_boot.analyses.quantities.quantity import CENTRED, Quantity
from mplus_boot.data.cases import Cases, known_cases
from mplus_boot.data.reshaping import known_selection_of
from mplus_boot.data.screen import is_constant
from mplus_boot.data.transform import transform
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model
from mplus_boot.syntax.define import Assign
from mplus_boot.syntax.expressions import Chain, Expression, Name, Number, evaluate, names_in

_CLUSTER_MEAN = 0.9  # its least correlation with the analysed cases' cluster means


class _Factor(NamedTuple):
    """A variable in an interaction."""

    name: str
    zero: str  # where it is 0, in words; empty if that is about its mean


def beside_interactions(
    model: Model, estimates: Estimates
) -> tuple[dict[Parameter, Quantity], set[str]]:
    """The effects that a moderator or a cluster mean changes, and the products' names."""
    effects = [p for p, value, error in estimates if p.op is Op.ON and (value or error)]
    if not (effects and model.has_data):
        return {}, set()
    cases, slopes = known_cases(model.spec, model.data), random_slopes(model)
    predictors = defaultdict(list)  # by group and outcome
    for block, lhs, _, rhs in effects:
        predictors[group_and_level(block)[0], lhs].append(rhs)
    used = {p.rhs for p in effects} | {s.covariate for s in slopes.values()}
    made = _with_products_by_value(_products(model, cases, used), cases, used)
    means = {p.lhs: value for p, value, _ in estimates if p.op is Op.MEAN}
    random = {term.name for statement in model.spec.model for term in statement.latent}
    # Where a group's mean is fixed, the others' are differences from it.
    relative = {p.lhs for p, _, error in estimates if p.op is Op.MEAN and error == 0}
    random |= set(model.spec.model.latent) - relative

    def factors(name: str) -> list[_Factor]:
        values = cases.columns.get(name)
        is_centred = not means.get(name) if values is None else _is_centred(values, cases)
        return made.get(name) or [_Factor(name, "" if is_centred else f"{shown(name)} = 0")]

    def shown(name: str) -> str:
        return cases.shown.get(name, name)

    # Each outcome's terms of more than one variable. A cross-level interaction is one of them.
    terms: dict[tuple[str, str], list[list[_Factor]]] = defaultdict(list)
    for (group, lhs), names in predictors.items():
        if slope := slopes.get(lhs):
            terms[group, slope.outcome] += [factors(slope.covariate) + factors(w) for w in names]
        terms[group, lhs] += [made[name] for name in names if name in made]
    contextual, found = _cluster_means(cases), {}
    for parameter in estimates.parameters:
        block, outcome, op, cause = parameter
        group, at = group_and_level(block)[0], set()
        if op is Op.MEAN and outcome in random:  # of a random slope or a factor
            at = {each.zero for w in predictors[group, outcome] for each in factors(w)}
            if slope := slopes.get(outcome):
                outcome, cause = slope.outcome, slope.covariate
        elif op is not Op.ON:
            continue
        for term in terms[group, outcome] if cause else ():
            at.update(_moderators(factors(cause), term))
        beside = [s.covariate for s in slopes.values() if s.outcome == outcome]
        is_contextual = any((cause, x) in contextual for x in predictors[group, outcome] + beside)
        if any(quantity := Quantity(frozenset(at - {""}), is_contextual)):
            found[parameter] = quantity
    return found, set(made)


def _moderators(own: list[_Factor], term: list[_Factor]) -> list[str]:
    """Where the term's further factors are 0, if it has all of an effect's own."""
    names, all_names = (Counter(each.name for each in part) for part in (own, term))
    further = all_names - names if names <= all_names else Counter()
    return [
        each.zero or f"the mean of {each.name}" * (further[each.name] > 1)  # a square's is not 0
        for each in term
        if each.name in further
    ]


def _with_products_by_value(
    defined: dict[str, list[_Factor]], cases: Cases, used: set[str]
) -> dict[str, list[_Factor]]:
    predictors = used.union(cases.covariates)  # also those whose slopes are fixed at 0
    columns = {name: values for name, values in cases.columns.items() if name in predictors}
    products, found = dict(products_among(columns)), dict(defined)
    for factor in (factor for own in defined.values() for factor in own):
        if any(name in defined for name, _ in products.get(factor.name, ())):
            del products[factor.name]  # it is the other way round

    def factors(name: str, origin: float) -> list[_Factor]:
        if name not in found and (own := products.pop(name, None)):
            found[name] = []
            for factor in (factor for each in own for factor in factors(*each)):
                # A dummy variable is its own square.
                if factor not in found[name] or len(np.unique(columns.get(factor.name, ()))) != 2:
                    found[name].append(factor)
        zero = f"{cases.shown.get(name, name)} = {float(f'{origin:.3g}'):g}"
        is_centred = _is_centred(columns[name] - origin, cases)
        return found.get(name) or [_Factor(name, "" if is_centred else zero)]

    for name in [*products]:
        factors(name, 0)
    return found


def _products(model: Model, cases: Cases, wanted: set[str]) -> dict[str, list[_Factor]]:
    """The factors of the products that DEFINE makes, as they were when it multiplied them."""
    selection = known_selection_of(model.spec, model.data)
    steps, then, done = selection.steps, selection.columns | selection.raw, 0
    clusters = then.get(next(reversed(selection.variables.clusters), ""))
    found: dict[str, list[_Factor]] = {}
    for at, step in enumerate(steps):
        operands = [*_operands(step.value)] if isinstance(step, Assign) else []
        if len(operands) < 2 or any(len(names_in(each)) > 1 for each in operands):
            continue
        then, done = transform(steps[done:at], then, 1.0 * selection.kept, clusters), at
        if not then.keys() >= set(step.sources):
            continue
        later, factors = {name for each in steps[at:] for name in each.targets}, []
        for operand in operands:
            [name] = names_in(operand)
            shown = cases.shown.get(name, name)
            is_plain = isinstance(operand, Name) and name not in later
            zero = f"{shown} = 0" if is_plain else f"one value of {shown}"
            is_centred = _is_centred(evaluate(operand, then)[selection.kept], cases)
            factors += found.get(name) or [_Factor(name, "" if is_centred else zero)]
        found[step.targets[0]] = factors
    return {name: factors for name, factors in found.items() if name in wanted}


def _operands(expression: Expression) -> Iterator[Expression]:
    """What an expression multiplies, but for numbers. A square or a cube repeats its base."""
    match expression:
        case Chain(base, (("**", Number(2 | 3 as power)),)):
            yield from [*_operands(base)] * int(power)
        case Chain(first, rest) if all(
            sign == "*" or (sign == "/" and not names_in(each)) for sign, each in rest
        ):
            for each in (first, *(operand for _, operand in rest)):
                yield from _operands(each)
        case _ if names_in(expression):
            yield expression


def _is_centred(values: np.ndarray, cases: Cases) -> bool:
    """Whether the mean is about 0 in every group, over either its cases or its clusters."""
    weightings = [cases.weights]
    if cases.cluster is not None:
        weightings.append(1 / np.bincount(cases.cluster)[cases.cluster])

    def is_near(weights: np.ndarray) -> bool:
        known = np.nan_to_num(values)
        count, total, squares = (
            np.bincount(cases.group, weights * ~np.isnan(values) * known**k) for k in range(3)
        )
        return bool((total**2 <= CENTRED**2 * (count * squares - total**2)).all())

    return any(map(is_near, weightings))


def _cluster_means(cases: Cases) -> set[tuple[str, str]]:
    """The pairs of covariates of which the first is the cluster mean of the second."""
    if cases.cluster is None:
        return set()
    sizes, means, varies = np.bincount(cases.cluster), {}, {}
    for name in set(cases.covariates) & set(cases.columns):
        values = cases.columns[name]
        own = np.bincount(cases.cluster, values) / sizes
        if not is_constant(own):
            means[name], varies[name] = own, not np.allclose(values, own[cases.cluster], atol=0)
    return {
        (mean, x)
        for mean, x in permutations(means, 2)
        if varies[x] and not varies[mean]
        if np.corrcoef(means[mean], means[x])[0, 1] > _CLUSTER_MEAN
    }
