"""The parameters of two-level models in words: by their level, and random slopes by their role."""

from collections.abc import Mapping, Sequence

from mplus_boot.analyses.levels import group_and_level, is_two_level, random_slopes
from mplus_boot.model.levels import RandomSlope
from mplus_boot.report.wording import capitalised, listed
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model


def level_heading(block: str) -> str:
    """`within` as `Within level`. Any other block keeps its label."""
    group, level = group_and_level(block)
    if not level:
        return block
    return f"{group}, {level} level" if group else capitalised(f"{level} level")


def shown_slopes(model: Model) -> dict[str, RandomSlope]:
    """With their variables as the data file's header has them."""
    shown = model.data.shown
    return {
        name: RandomSlope(*(shown.get(each, each) for each in slope))
        for name, slope in random_slopes(model).items()
    }


def slope_in_words(slope: RandomSlope) -> str:
    return f"slope of {slope.outcome} on {slope.covariate}"


def predictors_of(name: str, block: str, estimates: Estimates) -> list[str]:
    """Those whose effect on a variable is not fixed at 0."""
    effects = (p for p, value, error in estimates if p.op is Op.ON and (value or error))
    return [p.rhs for p in effects if (p.block, p.lhs) == (block, name)]


def at_its_level(parameter: Parameter, plain: str, model: Model, estimates: Estimates) -> str:
    """A parameter in words. `plain` is what a single-level model would call it."""
    (block, lhs, op, rhs), slopes = parameter, shown_slopes(model)
    group, level = group_and_level(block)
    if lhs in slopes and op is Op.ON:
        text = f"the cross-level interaction of {rhs} with {slopes[lhs].covariate}"
        text += f" on {slopes[lhs].outcome}"
    elif lhs in slopes and op is Op.MEAN:
        zeros = [f"{model.data.shown.get(x, x)} = 0" for x in predictors_of(lhs, block, estimates)]
        text = f"the mean within-level effect of {slopes[lhs].covariate} on {slopes[lhs].outcome}"
        text += f" at {listed(zeros)}" if zeros else ""
    elif lhs in slopes and op is Op.VARIANCE:
        text = f"the variance of the {slope_in_words(slopes[lhs])}"
    else:
        text = " ".join(_word(each, slopes, (lhs, rhs)) for each in plain.split()[1:])
        text = f"the {level}-level {text}" if level else f"the {text}"
    return f"{text} in {group}" if group else text


def _word(word: str, slopes: Mapping[str, RandomSlope], ends: Sequence[str]) -> str:
    return f"the {slope_in_words(slopes[word])}" if word in slopes and word in ends else word


def slope_notation(models: Sequence[Model], parameters: Sequence[Parameter]) -> str:
    """How to read the rows of random slopes."""
    names = {name for parameter in parameters for name in parameter.variables}
    slopes = [slope for model in models for slope in shown_slopes(model).values()]
    if not (slopes := [slope for slope in dict.fromkeys(slopes) if slope.name in names]):
        return ""
    text = listed([f"{slope.name} (of {slope.outcome} on {slope.covariate})" for slope in slopes])
    own = {slope.name for slope in slopes}
    crossed = [p for p in parameters if p.op is Op.ON and p.lhs in own]
    text = f" The random slope{'s are' if slopes[1:] else ' is'} {text}."
    if crossed:
        _, slope, _, cause = crossed[0]
        kind = "a cross-level" if any(map(is_two_level, models)) else "an"
        return (
            f"{text} {slope} ON {cause} is {kind} interaction, and [{slope}] the mean "
            "slope where its predictors are 0."
        )
    return f"{text} [{slopes[0].name}] is the mean slope."
