"""The study file's settings for selection rules and for each analysis."""

import re
from typing import Annotated, NamedTuple, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from mplus_boot import limits
from mplus_boot.results import CRITERIA
from mplus_boot.study.file.schema import Section, suggestion

SHARES = ("entropy", "smallest_class", "cfi", "tli", "rmsea", "srmr")
STATISTICS = (*SHARES, "n_parameters")
_CONDITION = re.compile(r"(\w++) *+([<>]=?) *+(\d++\.?\d*+|\.\d++) *+(%?)")


class Condition(NamedTuple):
    """A demand on a fit, such as `entropy > .7`."""

    statistic: str
    comparison: str
    bound: float


def _one_of(word: str, known: tuple[str, ...]) -> str:
    if word.lower() in known:
        return word.lower()
    raise ValueError(f"`{word}` is not known here. {suggestion(word, known)}")


def read_condition(text: str) -> Condition:
    """Raises ValueError unless `text` is a statistic, one of < <= > >=, and a number."""
    match = _CONDITION.fullmatch(text.strip())
    if not match:
        raise ValueError(
            f"`{text}` is not a condition. Write one statistic, one of < <= > >= and a number, "
            "as in `entropy > .7` or `smallest_class >= 5%`; list several in [ ]."
        )
    statistic = _one_of(match[1], STATISTICS)
    bound = float(match[3]) / (100 if match[4] else 1)
    if statistic in SHARES and bound > 1:
        raise ValueError(f"{statistic} runs from 0 to 1. For a percentage write {match[3]}%.")
    return Condition(statistic, match[2], bound)


def _checked_condition(text: str) -> str:
    read_condition(text)
    return text.strip()


def _listed(value: object) -> object:
    """`a, b` means the same as `[a, b]`."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


def _distinct(values: tuple[object, ...]) -> tuple[object, ...]:
    if len(set(values)) < len(values):
        raise ValueError("this list names something twice.")
    return values


_T = TypeVar("_T")
List = Annotated[tuple[_T, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
_Criterion = Annotated[str, AfterValidator(lambda word: _one_of(word, tuple(CRITERIA)))]
Share = Annotated[float, Field(gt=0, lt=1)]


class SelectionRule(Section):
    """A way to select a model: one of `lowest`, `majority`, `lrt` and `cfi`."""

    lowest: _Criterion | None = None
    majority: List[_Criterion] = ()  # the model that more than half of these pick
    lrt: List[str] = ()  # a chain of nested models, in the order in which they are tested
    cfi: List[str] = ()  # the same, judged by the drop in CFI
    where: List[Annotated[str, AfterValidator(_checked_condition)]] = ()
    cfi_drop: Share = 0.01  # a larger drop rejects a restriction

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.lowest, self.majority, self.lrt, self.cfi))) != 1:
            raise ValueError("a rule needs exactly one of lowest, majority, lrt and cfi.")
        if len(self.majority or self.chain) == 1:
            raise ValueError("majority needs at least two criteria, and lrt or cfi two models.")
        return self

    @property
    def chain(self) -> tuple[str, ...]:
        return self.lrt or self.cfi

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(map(read_condition, self.where))


class ParametricSettings(Section):
    """Settings of `parametric`."""

    contenders: List[str] = ()  # empty: every model
    tests_only: bool = False  # only the likelihood-ratio tests, which need far fewer fits
    min_usable: Share = 0.5  # the share of simulated samples that a result must rest on


class PowerSettings(Section):
    """Settings of `power`."""

    population: str | None = None  # a candidate's name, or an input whose values are all fixed
    # Empty: a half, once, twice and four times the data's size.
    sizes: Annotated[List[Annotated[int, Field(ge=2, le=limits.ROWS)]], Field(max_length=100)] = ()
    target: Share = 0.8  # the selection rate that counts as enough


class SplitSettings(Section):
    """Settings of `split`."""

    criterion: str | None = None  # or a rule's name. None: the study's first
