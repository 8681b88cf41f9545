"""A model's fit to the original data, as `counterparts.py` sets it against a rival's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from mplus_boot.analyses.levels import common_names, group_and_level
from mplus_boot.analyses.quantities import quantities
from mplus_boot.analyses.quantities.coding import Columns
from mplus_boot.analyses.quantities.derived import Definitions
from mplus_boot.analyses.quantities.factor_pairs import Loadings, loadings_by_block, timed_loadings
from mplus_boot.analyses.quantities.quantity import Quantity
from mplus_boot.data.cases import Cases, known_cases
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model

Equation = tuple[str, str]  # a group and an outcome, at both levels


class Fitted:
    """Its parameters have their `common_names`, with `aliases` for some of the variables."""

    def __init__(
        self, model: Model, estimates: Estimates, aliases: Mapping[str, str] | None = None
    ) -> None:
        self.model, self._own, self._aliases = model, estimates, aliases or {}
        self.names = common_names(model, estimates)
        if aliases:
            self.names = {old: new.renamed(aliases) for old, new in self.names.items()}
        renamed = tuple(self.names[each] for each in estimates.parameters)
        self.estimates = replace(estimates, parameters=renamed)
        self.values = {p.key: value for p, value, _ in self.estimates}
        self.free = {p.key for p, _, error in self.estimates if error != 0}

    def with_aliases(self, aliases: Mapping[str, str]) -> "Fitted":
        """A copy, whose cases are kept no longer than it is."""
        return Fitted(self.model, self._own, aliases)

    def _alias(self, name: str) -> str:
        return self._aliases.get(name, name)

    @cached_property
    def cases(self) -> Cases:
        return known_cases(self.model.spec, self.model.data)

    @cached_property
    def columns(self) -> dict[str, np.ndarray]:
        """The observed variables, and the factors that they determine."""
        observed = {self._alias(name): own for name, own in self.cases.all_columns.items()}
        return observed | dict(self._determined(observed))

    def _determined(self, observed: Columns) -> Iterator[tuple[str, np.ndarray]]:
        """Such as the change score d in `y2 ON y1@1; d BY y2@1; y2@0;`."""
        causes: dict[str, dict[str, float]] = defaultdict(dict)
        inexact = set()
        for (_, lhs, op, rhs), value, error in self.estimates:
            outcome, cause = (rhs, lhs) if op is Op.BY else (lhs, rhs)
            if op in (Op.ON, Op.BY) and (value or error):
                causes[outcome][cause] = value
            if op in (Op.ON, Op.BY, Op.VARIANCE) and (error or (value and op is Op.VARIANCE)):
                inexact.add(outcome)
        exact = {p.lhs for p in self.values if p.op is Op.VARIANCE} - inexact
        for name in exact & observed.keys():
            if len(latent := causes[name].keys() - observed.keys()) == 1:
                slope = causes[name].pop(factor := latent.pop())
                known = sum(value * observed[cause] for cause, value in causes[name].items())
                yield factor, (observed[name] - known) / slope

    @cached_property
    def loadings(self) -> dict[str, Loadings]:
        timed = timed_loadings(self.model.spec, self.cases.all_columns)
        return loadings_by_block(self.estimates, {self._alias(n): own for n, own in timed.items()})

    @cached_property
    def quantities(self) -> dict[Parameter, Quantity]:
        """An observed variable keeps its name there, since its 0 may lie elsewhere."""
        latent = {name: self._alias(name) for name in self.model.spec.model.latent}

        def renamed(texts: frozenset[str]) -> frozenset[str]:
            return frozenset(" ".join(latent.get(w, w) for w in each.split()) for each in texts)

        return {
            self.names[p].key: own._replace(at=renamed(own.at), net_of=renamed(own.net_of))
            for p, own in quantities(self.model, self._own).items()
        }

    @cached_property
    def definitions(self) -> Definitions:
        return Definitions(self.model, self.names)

    @cached_property
    def inflated(self) -> set[str]:
        """The outcomes with an inflation part."""
        named = {name for each in self.free for name in each.variables}
        return {name for name in self.model.spec.roles.dependent if f"{name}#1" in named}

    @cached_property
    def references(self) -> dict[str, set[str]]:
        """For each variable, the blocks in which its mean is fixed."""
        found = defaultdict(set)
        for each in self.values.keys() - self.free:
            if each.op is Op.MEAN:
                found[each.lhs].add(each.block)
        return found

    @cached_property
    def equations(self) -> dict[Equation, dict[Parameter, str]]:
        """The slopes with their predictors. That of `s ON w`, for `s | y ON x`, is `x*w`."""
        found: dict[Equation, dict[Parameter, str]] = defaultdict(dict)
        for parameter, value, error in self.estimates:
            if parameter.op is Op.ON and (value or error):
                outcome, _, covariate = parameter.lhs.partition("|")
                term = f"{covariate}*{parameter.rhs}" if covariate else parameter.rhs
                found[group_and_level(parameter.block)[0], outcome][parameter] = term
        return found
