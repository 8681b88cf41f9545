"""Numbers and names as APA style writes them. What is unknown becomes the empty text."""

import math
import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TypeGuard

from mplus_boot.criteria import CRITERIA
from mplus_boot.results import Status
from mplus_boot.study.defaults import CFI_RULE

_STATUSES = {
    Status.DEMO_LIMIT: "beyond the demo's limits",
    Status.FATAL: "fatal error",
    Status.TRUNCATED: "output cut off",
    Status.NOT_MPLUS_OUTPUT: "not an Mplus output",
    Status.AGGREGATE_ONLY: "averages only",
    Status.SE_UNTRUSTWORTHY: "untrustworthy standard errors",
}
_COUNTS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_HALF = 0.5 + 1e-9  # rounds .125 and .285 up, as a reader would


def known(value: float | None) -> TypeGuard[float]:
    """Whether this is a number: not None, NaN or pandas's NA."""
    return isinstance(value, Real) and not math.isnan(value)


def decimal(value: float | None, places: int = 2) -> str:
    return f"{value:z.{places}f}" if known(value) else ""


def whole(value: float | None) -> str:
    return f"{round(value):,}" if known(value) else ""


def proportion(value: float | None, places: int = 3) -> str:
    """Without the leading zero, as for every statistic that cannot exceed 1."""
    return decimal(value, places).removeprefix("0").replace("-0.", "-.")


def rate(value: float | None, places: int = 3) -> str:
    """A proportion that is never rounded to none or all."""
    step = 10**-places
    if known(value) and 0 < value < step:
        return f"<{proportion(step, places)}"
    if known(value) and 1 - step < value < 1:
        return f">{proportion(1 - step, places)}"
    return proportion(value, places)


def p_value(value: float | None) -> str:
    return "<.001" if known(value) and value < 0.001 else proportion(value)


def p_equals(value: float) -> str:
    """A p value for a sentence."""
    return "p < .001" if value < 0.001 else f"p = {proportion(value)}"


def percent(value: float) -> str:
    """A share for a sentence, never rounded to none or all."""
    if 0 < value < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < value < 1 else f"{math.floor(100 * value + _HALF)}%"


def percent_short_of(value: float, target: float) -> str:
    """A share below a target, never rounded up to it."""
    if percent(value) != percent(target):
        return percent(value)
    return f"{math.floor(round(1000 * value, 6)) / 10}%"


def as_given(value: float) -> str:
    """A setting such as alpha, with just the digits that it has: `.05`."""
    return f"{value:g}".removeprefix("0")


def interval(low: float | None, high: float | None) -> str:
    return f"[{proportion(low)}, {proportion(high)}]" if known(low) else ""


def limits(low: float | None, high: float | None, places: int) -> str:
    """An estimate's interval."""
    return f"[{decimal(low, places)}, {decimal(high, places)}]" if known(low) else ""


def places_for(error: float, least: int) -> int:
    """The decimals that show two digits of a standard error."""
    return max(least, 1 - math.floor(math.log10(error))) if error > 0 else least


def level(alpha: float) -> str:
    """The confidence level: `95%`."""
    return f"{100 * (1 - alpha):g}%"


def share_of(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'resample')} ({percent(count / total)})"


def counted(count: int, noun: str) -> str:
    """`1 model`, `2 models`, `3 classes`."""
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Sequence[str], most: int | None = 6, conjunction: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`, and past `most` items `a, b and 7 others`."""
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def sentences(*parts: str) -> str:
    """The parts that are not empty, as running text."""
    return " ".join(filter(None, parts))


def capitalised(text: str) -> str:
    """For the start of a sentence: with a capital, unless like `aBIC`, and not with a digit."""
    count, _, rest = text.partition(" ")
    if count.isdecimal() and rest:
        return f"{_COUNTS[int(count)]} {rest}" if int(count) < len(_COUNTS) else f"In all, {text}"
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def model_name(name: str) -> str:
    """For a sentence, in which a model called `2` or `none` would read as a count."""
    is_count = re.fullmatch(r"[\d.,]+|no|none|one|two|three|four|five|both|all", name, re.I)
    return f"Model {name}" if is_count else name


def model_names(names: Iterable[str], conjunction: str = "and") -> str:
    return listed([model_name(name) for name in names], conjunction=conjunction)


def criterion_name(criterion: str) -> str:
    """The usual abbreviation. A rule of the user's own keeps its name."""
    if criterion == CFI_RULE:
        return "CFI change"
    return CRITERIA[criterion].label if criterion in CRITERIA else criterion


def abbreviations(criteria: Sequence[str]) -> str:
    """A table note that explains the less familiar of these criteria."""
    return sentences(*(CRITERIA[name].note for name in criteria if name in CRITERIA))


def status_name(status: str) -> str:
    return _STATUSES.get(Status(status), status.replace("_", " "))
