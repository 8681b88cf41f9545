"""DEFINE for a simulated sample, whose outcomes must reach the model exactly as they were drawn.

The outcomes are copied in from extra columns once the user's statements have run, but before any
CENTER or STANDARDIZE: Mplus runs what follows those in a pass of its own, which may not see the
extra columns. The drawn values are already on the model's scale, so the remaining statements must
leave them alone.
"""

from collections.abc import Collection, Mapping

from mplus_boot.errors import InputError
from mplus_boot.syntax.define import Apply, Opaque, Step, depends_on_sample
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.spec import ModelSpec

_OF_A_LIST = {
    "GRANDMEAN": "CENTER {names} (GRANDMEAN)",
    "GROUPMEAN": "CENTER {names} (GROUPMEAN)",
    "STANDARDIZE": "STANDARDIZE {names}",
    "CUT": "CUT {names} ({cuts})",
}


def with_outcomes(spec: ModelSpec, columns: Mapping[str, str]) -> list[str]:
    """The statements of DEFINE, given each outcome's extra column."""
    texts = (text for text, _ in spec.expanded(CommandName.DEFINE))
    steps = list(zip(texts, spec.define, strict=False))
    for text, step in steps:
        if isinstance(step, Opaque) and "=" not in text:
            message = "we cannot tell what this statement would do to simulated outcomes."
            raise InputError(message, step.where)
    first = next((at for at, (_, step) in enumerate(steps) if depends_on_sample(step)), len(steps))
    later = (_sparing(columns, text, step) for text, step in steps[first:])
    return [
        *(text for text, _ in steps[:first]),
        *(f"{outcome} = {column}" for outcome, column in columns.items()),
        *filter(None, later),
    ]


def centering_without(spec: ModelSpec, outcomes: Collection[str]) -> list[str]:
    """What remains of CENTERING, the option that came before DEFINE's CENTER."""
    steps = spec.define[len([*spec.expanded(CommandName.DEFINE)]) :]
    return [
        f"{step.function} ({names})"
        for step in steps
        if isinstance(step, Apply) and (names := _others(step, outcomes))
    ]


def _sparing(outcomes: Collection[str], text: str, step: Step) -> str:
    """The statement without what it does to the outcomes. Empty if that is all it does."""
    names = _others(step, outcomes)
    if names and isinstance(step, Apply) and step.function in _OF_A_LIST:
        return _OF_A_LIST[step.function].format(names=names, cuts=" ".join(map(repr, step.cuts)))
    return text if names else ""


def _others(step: Step, outcomes: Collection[str]) -> str:
    return " ".join(name for name in step.targets if name not in outcomes)
