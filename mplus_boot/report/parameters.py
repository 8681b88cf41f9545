"""Parameters in tables and in sentences."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from mplus_boot.analyses.levels import group_and_level, is_two_level
from mplus_boot.model.classes import in_probabilities
from mplus_boot.model.table import Parameterization
from mplus_boot.report.level_parameters import level_heading, slope_notation
from mplus_boot.report.wording import listed
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.study.model import Model
from mplus_boot.summaries.scales import response_meanings

EQUAL_BLOCKS = "Equal in all classes or groups"  # takes the place of a parameter's block
_NOTATION = {
    Op.BY: "BY is a loading",
    Op.ON: "ON a regression",
    Op.IND: "IND an indirect effect",
    Op.WITH: "WITH a covariance (of the residuals, for dependent variables)",
    Op.MEAN: "[y] a mean or intercept",
    Op.THRESHOLD: "[u$1] a threshold",
    Op.SCALE: "{u} a scale factor",
}
_OF_CLASSES = " For a class, such as c#1, it is on the logit scale, against the last class."
_OF_PROBABILITIES = " Under PARAMETERIZATION = PROBABILITY, those of a class are probabilities."
_OF_VARIANCES = " The variance of a dependent variable is its residual variance."
_OF_COUNTS = (
    " For a count u, [u] and the slopes are on the scale of the log of its mean m, and the "
    "variance is m + dispersion * m^2. [u#1] is the logit of a structural zero."
)
_OF_CENSORED = (
    " For a censored outcome, the intercept, slopes and variance are those of its normal response "
    "before censoring."
)
_OF_INFLATED = " [y#1] is the logit of being unable to leave the censoring point."
_OF_RESPONSES = {
    Parameterization.DELTA: "its scale factor (the delta parameterization)",
    Parameterization.THETA: "its residual variance (the theta parameterization)",
}


def notation(models: Sequence[Model], parameters: Sequence[Parameter]) -> str:
    """How to read these estimates of these models."""
    specs = [model.spec for model in models]
    kinds, variables = {p.op for p in parameters}, [spec.variables for spec in specs]
    used = [text for op, text in _NOTATION.items() if op in kinds]
    if used and " is " not in used[0]:
        used[0] = used[0].replace(" ", " is ", 1)
    text = f"In Mplus's notation, {listed(used)}." if used else ""
    if any(p.lhs.partition("#")[0] in each.classes for p in parameters for each in variables):
        scales = {in_probabilities(spec) for spec in specs}
        text += _OF_CLASSES * (False in scales) + _OF_PROBABILITIES * (True in scales)
    if Op.VARIANCE in kinds:
        text += _OF_VARIANCES
    text += slope_notation(models, parameters)
    if censoring := [side for each in variables for side in each.censoring.values() if side]:
        text += _OF_CENSORED + _OF_INFLATED * any(side.is_inflated for side in censoring)
    own = {r.parameterization for spec in specs for r in response_meanings(spec).values()}
    if units := " or by ".join(text for each, text in _OF_RESPONSES.items() if each in own):
        text += (
            " A categorical outcome stands for a normal latent response, as in a probit model, "
            f"whose unit is set by {units}."
        )
    return (text + (_OF_COUNTS if any(each.count_models for each in variables) else "")).strip()


def in_words(parameters: Sequence[Parameter], predicted: Collection[str]) -> str:
    """One parameter, several effects on one variable, or several means; in one or more blocks.

    The variables that are `predicted` have intercepts and residuals.
    """
    (_, lhs, op, rhs), s = parameters[0], "s" if len(parameters) > 1 else ""
    blocks, lefts, rights = ([*dict.fromkeys(p[at] for p in parameters)] for at in (0, 1, 3))
    if op is Op.ON:
        text = f"the effect{s} of {listed(rights)} on {lhs}"
    elif op is Op.MEAN:
        text = f"the {'intercept' if lhs in predicted else 'mean'}{s} of {listed(lefts)}"
    elif op is Op.IND:
        text = _indirect_in_words(parameters[0]).replace(" effect ", f" effect{s} ", 1)
    else:
        residual = "residual " * (lhs in predicted or rhs in predicted)
        text = {
            Op.BY: f"the loading{s} of {rhs} on {lhs}",
            Op.WITH: f"the {residual}covariance{s} of {lhs} with {rhs}",
        }.get(op, f"the parameter{s} {row_name(parameters[0])}")
    places = [block_name(each, "class") for each in blocks if each not in ("", EQUAL_BLOCKS)]
    return f"{text} in {listed(places)}" if places else text


def _indirect_in_words(parameter: Parameter) -> str:
    path, _, remark = parameter.rhs.removesuffix(")").partition(" (")
    *mediators, cause = path.split()
    effect = f"effect of {cause} on {parameter.lhs}"
    if remark == "total":
        return f"the total {effect}"
    if mediators:
        return f"the indirect {effect} through {listed(mediators)}"
    return f"the total indirect {effect}{f' {remark}' if remark else ''}"


def row_name(parameter: Parameter, meaning: object = "") -> str:
    """The parameter without its block, which a table shows as a subheading."""
    remark = f" ({meaning})" if meaning else ""
    if parameter.op is Op.VARIANCE:
        return f"variance of {parameter.lhs}{remark}"
    return f"{parameter._replace(block='')}{remark}"


def equal_in_all_blocks(fits: Iterable[Estimates]) -> set[Parameter]:
    """The parameters of several blocks that no fit lets differ between its blocks.

    Each has the same estimate and standard error in every block of each fit that has it. The
    two levels of a model are never merged.
    """
    found, repeated, differing = set(), set(), set()
    for estimates in fits:
        figures = defaultdict(list)
        for parameter, value, error in estimates:
            if parameter.block and not group_and_level(parameter.block)[1]:
                figures[parameter[1:]].append(f"{value:z} {error}")  # as text, NaN equals NaN
                found.add(parameter)
        n_blocks = len({parameter.block for parameter in estimates.parameters} - {""})
        repeated |= {key for key, own in figures.items() if len(own) > 1}
        differing |= {key for key, own in figures.items() if own != own[:1] * n_blocks}
    shared = repeated - differing
    return {parameter for parameter in found if parameter[1:] in shared}


def bands(parameters: Sequence[Parameter], models: Iterable[Model] = ()) -> list[str]:
    """Each parameter's subheading in a table, or none if no block needs naming."""
    blocks = [parameter.block for parameter in parameters]
    if any(map(is_two_level, models)):
        blocks = [level_heading(block) for block in blocks]
    # A mixture of one class has a block too.
    needed = len(set(blocks)) > 1 or set(blocks) - {"", "c#1"}
    return [block_name(block) for block in blocks] if needed else []


def block_name(block: str, word: str = "Class") -> str:
    """`c#2` as `Class 2`, `c1#2` as `Class 2 of c1`. A group or level keeps its label."""
    if match := re.fullmatch(r"(\w+)#(\d+)", block):
        return f"{word} {match[2]}" + (f" of {match[1]}" if match[1] != "c" else "")
    return block or "Overall"
