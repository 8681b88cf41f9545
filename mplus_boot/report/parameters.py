"""Parameters under the names that the user knows."""

import re
from collections.abc import Mapping, Sequence

from mplus_boot.results import Op, Parameter

NOTATION = (
    "In Mplus's notation, BY is a loading, ON a regression, WITH a covariance and [y] a mean or "
    "intercept; [u$1] is a threshold and [c#1] a class's logit against the last class. "
    "The variance of a dependent variable is its residual variance."
)
_VARIABLE = re.compile(r"^[^$#]+")  # before a threshold's or a category's number


def renamed(parameter: Parameter, shown: Mapping[str, str]) -> Parameter:
    """The parameter with its variables as the data file's header has them."""
    lhs, rhs = (
        _VARIABLE.sub(lambda match: shown.get(match[0], match[0]), side)
        for side in (parameter.lhs, parameter.rhs)
    )
    return parameter._replace(lhs=lhs, rhs=rhs)


def row_name(parameter: Parameter) -> str:
    """The parameter without its block, which a table shows as a subheading."""
    if parameter.op is Op.VARIANCE:
        return f"variance of {parameter.lhs}"
    return str(parameter._replace(block=""))


def bands(parameters: Sequence[Parameter]) -> list[str]:
    """Each parameter's subheading in a table, or none if all are of one block."""
    blocks = [parameter.block for parameter in parameters]
    return [_block_name(block) for block in blocks] if len(set(blocks)) > 1 else []


def _block_name(block: str) -> str:
    """`c#2` as `Class 2`, `c1#2` as `Class 2 of c1`. A group or level keeps its label."""
    if match := re.fullmatch(r"(\w+)#(\d+)", block):
        return f"Class {match[2]}" + (f" of {match[1]}" if match[1] != "c" else "")
    return block or "Overall"
