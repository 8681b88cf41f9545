"""What may be concluded about a selected model's parameters: the rows of intervals.csv.

Beside the interval that allows for selection stands the envelope of a shared parameter: the lowest
and the highest of the candidates' ordinary limits. It covers the true value if one candidate is
right, which no shorter interval can promise (Leeb & Pötscher, 2006, Annals of Statistics 34, 2554).
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from scipy.special import ndtr, ndtri

from mplus_boot.results import Op, Parameter
from mplus_boot.summaries.intervals import Candidate, Families
from mplus_boot.summaries.scales import Response, ResponseScales, Scales
from mplus_boot.summaries.tables import Interval

EFFECTS = (Op.ON, Op.IND, Op.NEW, Op.MEAN, Op.WITH, Op.BY)  # of the means, only factors' count
ROUNDING = 1e-6  # of an effect: a rival with less of it has fixed it at 0


class Conclusion(StrEnum):
    """The strongest comes first."""

    HOLDS = "holds"
    NOT_COMPARED = "another quantity in some rival"
    DEPENDS = "depends on the model"
    LOST = "only if selection is ignored"
    NOT_SIGNIFICANT = "not significant"


class Counterpart(NamedTuple):
    """What a rival has for one of a model's parameters."""

    key: Parameter | None  # None if it lacks the effect, though it may use the name
    sign: int = 1  # -1 if its variables run the other way
    why_not: str = ""  # it is compared, if it is not


Counterparts = Mapping[str, Mapping[Parameter, Counterpart]]  # by rival and key; few need one


class Inference:
    """Inference among candidates with the same numbers of classes and of exploratory factors.

    Args:
        class_variables: The latent ones.
        same_values: Whether a variable's name stands for the same values in every candidate.
        is_member: Which parameters are of interest.
        meanings: Each candidate's `exploratory_meanings`.
        responses: Each candidate's `response_meanings`.
        factors: The latent variables. The estimates show only those with loadings.
    """

    def __init__(
        self,
        candidates: Mapping[str, Candidate],
        alpha: float,
        class_variables: Sequence[str] = (),
        same_values: bool = True,
        is_member: Callable[[Parameter], bool] = lambda _: True,
        meanings: Mapping[str, Mapping[str, Hashable]] | None = None,
        responses: Mapping[str, Mapping[str, Response]] | None = None,
        factors: Collection[str] = (),
    ) -> None:
        self._factors = factors
        self._candidates, self._alpha, self._same_values = candidates, alpha, same_values
        self._is_member, self._families = is_member, Families(candidates, is_member)
        self._scales = {
            m: Scales(each.original, class_variables, (meanings or {}).get(m))
            for m, each in candidates.items()
        }
        self._responses = {
            m: ResponseScales(each.original, (responses or {}).get(m, {}))
            for m, each in candidates.items()
        }
        self._estimates = {
            model: {parameter.key: (value, error) for parameter, value, error in each.original}
            for model, each in candidates.items()
        }
        self._z = -float(ndtri(alpha / 2))

    def rows(
        self, model: str, plausible: Collection[str], counterparts: Counterparts | None = None
    ) -> Iterator[Interval]:
        """A row for each of the model's members. By default its counterparts have its name."""
        for parameter, value, error in self._candidates[model].original:
            if error == 0 or not self._is_member(parameter.key):
                continue
            is_shared, critical, p = self._families.test(model, parameter, self._alpha)
            naive_p = 2 * float(ndtr(-abs(value / error)))
            same = Counterpart(parameter.key)
            theirs = {
                rival: (counterparts or {}).get(rival, {}).get(parameter.key, same)
                for rival in self._candidates
            }
            is_common = is_shared and set(theirs.values()) == {same}
            low, high = self._envelope(model, parameter) if is_common else (math.nan, math.nan)
            conclusion = ""
            if self._is_effect(model, parameter) and p > self._alpha:
                is_lost = naive_p <= self._alpha
                conclusion = Conclusion.LOST if is_lost else Conclusion.NOT_SIGNIFICANT
            elif self._is_effect(model, parameter) and p <= self._alpha:
                rivals = theirs.keys() & set(plausible)
                apart = {each for each in rivals if theirs[each].why_not}
                agree = all(self._agrees(model, m, parameter, theirs[m]) for m in rivals - apart)
                conclusion = Conclusion.NOT_COMPARED if apart else Conclusion.HOLDS
                if not agree or low <= 0 <= high:
                    conclusion = Conclusion.DEPENDS
            yield Interval(
                model=model,
                parameter=parameter,
                estimate=value,
                se=error,
                low=value - critical * error,
                high=value + critical * error,
                p=p,
                naive_low=value - self._z * error,
                naive_high=value + self._z * error,
                naive_p=naive_p,
                envelope_low=low,
                envelope_high=high,
                shared=is_shared,
                critical=critical,
                conclusion=str(conclusion),
                meaning="",
            )

    def _is_effect(self, model: str, parameter: Parameter) -> bool:
        """Whether it is of interest that the parameter differs from 0."""
        if parameter.op is Op.MEAN:
            return parameter.lhs in self._factors or parameter.lhs in self._scales[model].factors
        return parameter.op in EFFECTS

    def _is_alike(self, model: str, other: str, parameter: Parameter) -> bool:
        return self._same_values and self._scales[model].is_alike(parameter, self._scales[other])

    def _envelope(self, model: str, parameter: Parameter) -> tuple[float, float]:
        others = [other for other in self._candidates if other != model]
        found = [own[parameter.key] for own in self._estimates.values()]
        known = all(error > 0 for _, error in found)
        if not (others and known and all(self._is_alike(model, m, parameter) for m in others)):
            return math.nan, math.nan
        # A latent response's unit bears on a parameter's size, but not on its sign.
        if not all(self._responses[model].is_alike(parameter, self._responses[m]) for m in others):
            return math.nan, math.nan
        low = min(value - self._z * error for value, error in found)
        return low, max(value + self._z * error for value, error in found)

    def _agrees(self, model: str, rival: str, parameter: Parameter, its: Counterpart) -> bool:
        """Whether the rival has this effect too and, as far as we can tell, finds the same."""
        if its.key is None:
            return False
        theirs = self._estimates[rival]
        keys = [its.key] if its.key in theirs else self._in_other_blocks(rival, parameter)
        found = [(its.sign * theirs[key][0], theirs[key][1]) for key in keys]
        return bool(keys) and all(self._is_same(model, rival, parameter, *each) for each in found)

    def _in_other_blocks(self, rival: str, parameter: Parameter) -> list[Parameter]:
        """An effect on a class is either common, or given for each of the classes before it."""
        keys = (key for key in self._estimates[rival] if key[1:] == parameter.key[1:])
        return [key for key in keys if "#" in key.lhs and not (key.block and parameter.block)]

    def _is_same(
        self, model: str, rival: str, parameter: Parameter, value: float, error: float
    ) -> bool:
        own, _ = self._estimates[model][parameter.key]
        if abs(value) < ROUNDING * abs(own):
            return False
        if self._scales[model].is_of_another_factor(parameter, self._scales[rival]):
            return False
        if any(self._scales[each].is_of_a_class(parameter) for each in (model, rival)):
            return True
        return abs(value) > self._z * error and value * own > 0
