"""The five decimals that SVALUES prints, where MODEL RESULTS has three.

Simulating from a fit needs them: a variance of 0.002 has only one digit.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mplus_boot.engines.mplus.outputs.sections import Sections
from mplus_boot.results import Estimates, Op, Parameter

_ROUNDING = 0.00051
_BLOCK = re.compile(r"%(\S+)%|model (\S+):")
_STATEMENT = re.compile(r"(\[ )?([\w$#]++)(?: (by|on|with) ([\w$#]++))?[*@](-?\d{1,20}+\.\d++)")


def sharpened(estimates: Estimates, analysis: Sections) -> Estimates:
    """The estimates, each with more decimals if SVALUES has a value that rounds to it."""
    finer = dict(_values(analysis.first("MODEL COMMAND WITH FINAL ESTIMATES").body))
    values = np.array([finer.get(parameter, np.nan) for parameter in estimates.parameters])
    same = np.abs(values - estimates.values) <= _ROUNDING
    return replace(estimates, values=np.where(same, values, estimates.values))


def _values(text: str) -> Iterator[tuple[Parameter, float]]:
    block = ""
    for line in text.lower().split("\n"):
        line = " ".join(line.split())
        if heading := _BLOCK.fullmatch(line):
            block = (heading[1] or heading[2]).replace("overall", "")
        elif statement := _STATEMENT.match(line):
            opening, lhs, verb, rhs, value = statement.groups(default="")
            if verb:
                op = Op(verb.upper())
            elif opening:
                op = Op.THRESHOLD if "$" in lhs else Op.MEAN
            else:
                op = Op.VARIANCE
            yield Parameter(block, lhs, op, rhs), float(value)
