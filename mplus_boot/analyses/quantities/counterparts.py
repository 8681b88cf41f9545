"""What a rival has for each of a model's parameters, where the name alone would mislead.

The rival may have the effect under another name or with the opposite sign, or give its name to
another quantity. `coding.py` tells that from the predictors, and `factor_pairs.py` from loadings.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from mplus_boot.analyses.levels import group_and_level, random_slopes
from mplus_boot.analyses.quantities.coding import (
    Term,
    direction,
    is_same,
    rival_terms,
    same_variables,
)
from mplus_boot.analyses.quantities.derived import slopes_of_indirect_effects
from mplus_boot.analyses.quantities.factor_pairs import (
    factor_directions,
    factor_names,
    time_origins,
)
from mplus_boot.analyses.quantities.fitted import Fitted
from mplus_boot.analyses.quantities.quantity import CENTRED, INFLATION, TIME_ZERO, Quantity
from mplus_boot.results import Op, Parameter
from mplus_boot.summaries.conclusions import ROUNDING, Counterpart

# Each completes "not compared with m2, which ...".
MARKED = "has another quantity"
NOT_ASKED = "does not ask for it"
_OTHER_DEFINITION = "defines it by other parameters"
_OTHER_TIME = "counts time from another origin"
_OTHER_REFERENCE = "measures that mean from another origin"
_REVERSED_TERM = "reverses one of its terms"


def counterparts(own: Fitted, rival: Fitted) -> dict[Parameter, Counterpart]:
    """By key, those that are not simply the rival's parameter of that name."""
    called = rival.with_aliases({})
    if aliases := _aliases(own, called):
        called = rival.with_aliases(aliases)
    keys = {called.names[each].key: name.key for each, name in rival.names.items()}
    found = {}
    for key, its in _Pair(own, called).counterparts().items():
        if its.key in keys:
            its = its._replace(key=keys[its.key])
        elif its.key in rival.values and not its.why_not:  # the name is that of something else
            its = Counterpart(None)
        if its != Counterpart(key):
            found[key] = its
    return found


def _aliases(own: Fitted, rival: Fitted) -> dict[str, str]:
    """The own names of the rival's factors and covariates, where it calls them otherwise."""
    found: dict[str, str] = {}
    if not any(each.model.spec.factor_sets for each in (own, rival)):
        for block in sorted({each.block for each in own.free}):
            found |= factor_names(own.loadings[block], rival.loadings[block])
    if np.array_equal(own.cases.records, rival.cases.records):
        found |= same_variables(_own_covariates(own, rival), _own_covariates(rival, own))
    return {name: f"{name}__" for name in found.values()} | found  # no name stands for two


def _own_covariates(fitted: Fitted, other: Fitted) -> dict[str, np.ndarray]:
    names = (name for name in fitted.cases.covariates if name not in other.columns)
    return {name: fitted.columns[name] for name in names if name in fitted.columns}


class _Pair:
    def __init__(self, own: Fitted, rival: Fitted) -> None:
        self._own, self._rival = own, rival
        are_aligned = np.array_equal(own.cases.records, rival.cases.records)
        self._columns = [each.columns if are_aligned else {} for each in (own, rival)]
        self._of_observed, self._terms = cache(self._observed_direction), cache(self._rival_terms)
        self._of_factors: dict[str, dict[str, int]] = defaultdict(dict)
        self._other_time: set[str] = set()
        for block in {each.block for each in own.free}:
            loadings = own.loadings[block], rival.loadings[block]
            self._of_factors[block] = factor_directions(*loadings, self._of_observed)
            first, second = map(time_origins, loadings)
            shared = first.keys() & second.keys()
            self._other_time |= {name for name in shared if not first[name].is_at(second[name])}

    def counterparts(self) -> dict[Parameter, Counterpart]:
        own, rival = self._own, self._rival
        found = {key: self._of_estimated(key) for key in own.free if key.op not in (Op.IND, Op.NEW)}
        slopes = slopes_of_indirect_effects(own.estimates, own.free)
        also_theirs = slopes_of_indirect_effects(rival.estimates, own.free - rival.values.keys())
        for key in own.free - found.keys():
            if key.op is Op.NEW:
                found[key] = self._of_new(key, found)
            elif key in also_theirs:
                found[key] = Counterpart(key, why_not=NOT_ASKED)
            else:
                path = sorted(slopes.get(key, set()) & own.free)
                reasons = (found[each].why_not for each in path)
                found[key] = self._signed(key, key.variables, next(filter(None, reasons), ""))
        for key, its in found.items():
            if its.key in rival.free and self._marks(own, key) != self._marks(rival, its.key):
                found[key] = its._replace(why_not=MARKED)
        return found

    def _marks(self, fitted: Fitted, key: Parameter) -> Quantity:
        """Between models with the same inflation, an effect is that of the count part in both."""
        own = fitted.quantities.get(key, Quantity())
        is_alike = self._own.inflated == self._rival.inflated
        return own._replace(net_of=own.net_of - {INFLATION}) if is_alike else own

    def _of_estimated(self, key: Parameter) -> Counterpart:
        """For a parameter that is neither an indirect effect nor NEW."""
        if key.op is Op.MEAN and self._has_another_reference(key):
            return Counterpart(key, why_not=_OTHER_REFERENCE)
        outcome = key.lhs.partition("|")[0]
        equation = group_and_level(key.block)[0], outcome
        own, theirs = (each.equations.get(equation, {}) for each in (self._own, self._rival))
        why_not = self._other_origin(key, [*own.values()])
        terms = self._terms(frozenset(own.values()), frozenset(theirs.values()))
        if (term := terms.get(own.get(key, ""))) is None:
            return self._signed(key, key.variables, why_not)
        if not term.sign:
            why_not = f"codes the predictors of {self._shown(outcome)} otherwise"
            return Counterpart(key, why_not=why_not)
        if term.name != own[key] or key not in theirs:
            named = (each for each, name in theirs.items() if name == term.name)
            others = [each for each in named if each[1:] != key[1:] and each not in own]
            key = min(others, key=lambda each: each.block != key.block, default=key)
        its = self._signed(key, [outcome], why_not)
        return its._replace(sign=its.sign * term.sign)

    def _signed(self, key: Parameter, variables: Iterable[str], why_not: str) -> Counterpart:
        """The rival's parameter of this name, if it is free, with the sign of these variables."""
        if key not in self._rival.free and not self._rival.values.get(key):
            return Counterpart(key)
        sign = 1
        for name in (part for each in variables for part in each.split("|")):
            if own := self._of_factors[key.block].get(name, self._of_observed(name)):
                sign *= own
            else:
                why_not = why_not or f"gives the name {self._shown(name)} to another variable"
        return Counterpart(key, 1 if key.op is Op.VARIANCE else sign, why_not)

    def _of_new(self, key: Parameter, others: dict[Parameter, Counterpart]) -> Counterpart:
        """`others` has the counterparts of the parameters that it may be made of."""
        own, rival = self._own, self._rival
        if (terms := own.definitions.terms.get(key)) is None:
            return Counterpart(key)
        if key not in rival.values or self._is_defined_otherwise(key):
            value = own.definitions.value(key, rival.values)
            if not abs(value) > ROUNDING * abs(own.values[key]) or math.isinf(value):
                return Counterpart(None)
            return Counterpart(key, why_not=_OTHER_DEFINITION if key in rival.values else NOT_ASKED)
        theirs = {p.key: others[p.key] for p in sorted(terms) if p.key in others}
        why_not = next((each.why_not for each in theirs.values() if each.why_not), "")
        if signed := {p: -own.values[p] for p, each in theirs.items() if each.sign < 0}:
            before, after = (own.definitions.value(key, own.values | v) for v in ({}, signed))
            why_not = why_not or _REVERSED_TERM * (not math.isclose(before, after))
        return Counterpart(key, why_not=why_not * (key in rival.free))

    def _is_defined_otherwise(self, new: Parameter) -> bool:
        """A definition may lack a term that its model lacks, as a total lacks a direct effect."""
        if new not in self._rival.definitions.terms:
            return False
        pair = self._own, self._rival
        own, theirs = ({p.key[1:] for p in each.definitions.terms[new]} for each in pair)
        in_own, in_rival = ({p[1:] for p in each.free} for each in pair)
        reverse = {(rhs, op, lhs) for lhs, op, rhs in own if op is Op.ON}
        left_out = (own - theirs) & in_rival or (theirs - own) & in_own
        return bool(left_out or own.isdisjoint(theirs) or (reverse - own) & (theirs - own))

    def _has_another_reference(self, mean: Parameter) -> bool:
        """Whether the rival estimates this variable's means too, but fixes it in other blocks."""
        own, theirs = (each.references[mean.lhs] for each in (self._own, self._rival))
        differ = own != theirs and own.isdisjoint(theirs)
        return differ and any(each[1:] == mean[1:] for each in self._rival.free)

    def _other_origin(self, key: Parameter, predictors: list[str]) -> str:
        """Why the rival has the parameter at another 0 of time, or of a predictor."""
        at = self._own.quantities.get(key, Quantity()).at
        names = {*key.variables, *(predictors if key.op in (Op.ON, Op.MEAN) else ())}
        is_timed = self._other_time & names or (self._other_time and TIME_ZERO in at)
        if is_timed and key.op is not Op.BY:
            return _OTHER_TIME
        origins = predictors if key.op is Op.MEAN and at else []
        if key.op is Op.WITH:
            slopes = random_slopes(self._own.model).values()
            origins = [each.covariate for each in slopes if each.outcome in key.variables]
        moved = (name for name in origins if self._is_moved(name))
        return next((f"centres {self._shown(name)} otherwise" for name in moved), "")

    def _is_moved(self, name: str) -> bool:
        if not all(name in each for each in self._columns):
            return False
        first, second = (np.nanmean(own[name]) / np.nanstd(own[name]) for own in self._columns)
        return bool(abs(first * self._of_observed(name) - second) > CENTRED)

    def _observed_direction(self, name: str) -> int:
        variable, is_category, _ = name.partition("#")
        if not all(variable in each for each in self._columns):
            return 1
        own, theirs = (each[variable] for each in self._columns)
        if is_category:  # it is known by its place among the codes, as is the reference
            places = (np.unique(each, return_inverse=True)[1] for each in (own, theirs))
            return int(is_same(*places))
        return direction(self._within_groups(own), self._within_groups(theirs))

    def _rival_terms(self, *terms: frozenset[str]) -> dict[str, Term]:
        own, theirs = (
            {
                term: self._within_groups(np.prod([columns[n] for n in term.split("*")], axis=0))
                for term in sorted(each)
                if columns.keys() >= set(term.split("*"))
            }
            for each, columns in zip(terms, self._columns, strict=True)
        )
        return rival_terms(own, theirs)

    def _within_groups(self, values: np.ndarray) -> np.ndarray:
        """Less each group's mean, on which no slope depends."""
        if not self._own.cases.group_labels:
            return values
        means = pd.Series(values).groupby(self._own.cases.group).transform("mean")
        return values - means.to_numpy()

    def _shown(self, name: str) -> str:
        return self._own.cases.shown.get(name, name)
