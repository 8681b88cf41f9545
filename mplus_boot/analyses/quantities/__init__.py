"""Parameters that have one name in several models, but stand for different quantities.

`interactions.py` finds those that a moderator or a cluster mean changes, and `factors.py` those
that another factor changes. An indirect effect or a NEW parameter holds where its terms do.
`counterparts.py` adds what shows only beside a rival, such as another origin of time.
"""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping
from functools import lru_cache

from mplus_boot.analyses.levels import random_slopes
from mplus_boot.analyses.quantities.derived import Definitions, slopes_of_indirect_effects
from mplus_boot.analyses.quantities.factors import Relation, relations
from mplus_boot.analyses.quantities.interactions import beside_interactions
from mplus_boot.analyses.quantities.quantity import INFLATION, Quantity, joined
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model

_COUNT_PART = Quantity(net_of=frozenset([INFLATION]))


@lru_cache(maxsize=8)  # each sentence and table of a report asks about the leading models
def quantities(model: Model, estimates: Estimates) -> Mapping[Parameter, Quantity]:
    """Of those parameters that differ from what their names say. Most take the data to tell."""
    moderated, products = beside_interactions(model, estimates)
    moderated |= {
        each: joined([moderated.get(each, Quantity()), _COUNT_PART])
        for each in _beside_inflation(estimates)
    }
    related = relations(model, estimates)
    if not (moderated or related):
        return {}

    def parts(terms: Collection[Parameter], ends: Container[str] | None = None) -> Quantity:
        """Between `ends`, a sum through all the factors that share out an effect is the whole."""
        passed = {name for each in terms for name in each.variables}
        own = (each for term in terms for each in related.get(term, ()))
        kept = (r for r in own if ends is None or r.factor in ends or not r.others <= passed)
        return joined([*(moderated[t] for t in terms if t in moderated), *(r.says for r in kept)])

    found = {parameter: parts([parameter]) for parameter in (*moderated, *related)}
    for effect, slopes in slopes_of_indirect_effects(estimates, estimates.parameters).items():
        found[effect] = parts(slopes, effect.variables)
    for new, terms in Definitions(model, {p: p for p in estimates.parameters}).terms.items():
        if not _chooses_a_place(terms, {*products, *_others(terms, related)}, random_slopes(model)):
            found[new] = parts(terms)._replace(is_contextual=False)
    return {parameter: own for parameter, own in found.items() if any(own)}


def _beside_inflation(estimates: Estimates) -> Iterator[Parameter]:
    """Effects on an inflated outcome, or on its factors, that its inflation has too.

    In a rival without that, the effect is on the mean of all cases.
    """
    present = {parameter for parameter, value, error in estimates if value or error != 0}
    loadings = [each for each in present if each.op is Op.BY]
    of_inflation = defaultdict(set)
    for each in (each for each in loadings if each.rhs.endswith("#1")):
        of_inflation[each.rhs.removesuffix("#1")].add(each.lhs)
    fellows: dict[str, set[str]] = defaultdict(set)
    for each in loadings:
        fellows[each.lhs] |= of_inflation[each.rhs] - {each.lhs}
    for each in estimates.parameters:
        names = fellows[each.lhs] if each.op in (Op.ON, Op.MEAN) else set()
        if each.op is Op.ON:
            names = {f"{each.lhs}#1", *names}
        if any(each._replace(lhs=name) in present for name in names):
            yield each


def _others(terms: set[Parameter], related: Mapping[Parameter, list[Relation]]) -> Iterator[str]:
    return (name for term in terms for each in related.get(term, ()) for name in each.others)


def _chooses_a_place(terms: set[Parameter], modifying: set[str], slopes: Container[str]) -> bool:
    """Whether a definition reads an interaction too, as a simple slope's does."""
    with_mean = {each.lhs for each in terms if each.op is Op.MEAN}
    return any(
        not modifying.isdisjoint(each.variables)
        or (each.op is Op.ON and (each.lhs in slopes or each.lhs in with_mean))
        for each in terms
    )
