"""Simulated outcomes replace the data's after USEOBSERVATIONS and DEFINE.

So the population must describe the very variables and cases that the candidates analyse.
"""

import numpy as np

from mplus_boot.data.case_selection import selection_of
from mplus_boot.errors import InputError
from mplus_boot.study.model import Model
from mplus_boot.syntax.define import derivation
from mplus_boot.syntax.expressions import names_in, parse_expression
from mplus_boot.syntax.variables import VariableType


def require_same_outcomes(population: Model, candidate: Model) -> None:
    """Refuse a candidate that alone recodes an outcome, or chooses its cases by one."""
    read: set[str] = set()
    for name in candidate.spec.roles.dependent:
        own, theirs = (derivation(each.spec.define, name) for each in (population, candidate))
        read |= theirs.sources
        if own != theirs and not _same_values(population, candidate, name):
            shown = candidate.data.shown.get(name, name)
            raise InputError(
                f"its DEFINE does not make the same {shown} as that of {candidate.name}, and "
                "simulated values are not recoded. Give both the same DEFINE, so that the "
                f"population's values describe {shown} as it is analysed.",
                theirs.where or own.where,
            )
    option = candidate.spec.variables.useobservations
    if option and len(population.data) == len(candidate.data):
        drawn, fitted = (selection_of(each.spec, each.data) for each in (population, candidate))
        if not (left_out := drawn.chosen & ~fitted.chosen).any():
            return
        for name in sorted(
            read.intersection(names_in(parse_expression(option.value, option.where)))
        ):
            # Simulated values are missing where the data's are, so those cases may be left out.
            if not np.isnan(fitted.raw[name][left_out]).all():
                raise InputError(
                    f"it keeps cases that {candidate.name} leaves out by their {name}, and "
                    "simulated cases are not chosen again. Give both the same USEOBSERVATIONS, so "
                    "that the population's values describe the cases that remain.",
                    option.where,
                )


def _same_values(population: Model, candidate: Model, name: str) -> bool:
    """Of categories, only the order matters."""
    own, theirs = (selection_of(each.spec, each.data) for each in (population, candidate))
    if own.size != theirs.size or name not in own.columns or name not in theirs.columns:
        return False
    values = np.array([own.columns[name], theirs.columns[name]])[:, own.kept & theirs.kept]
    values = values[:, ~np.isnan(values).any(axis=0)]
    if own.variables.type_of(name) in (VariableType.CATEGORICAL, VariableType.NOMINAL):
        values = np.array([np.unique(row, return_inverse=True)[1] for row in values])
    return bool(
        np.allclose(values[0], values[1], rtol=0, atol=1e-9 * np.abs(values).max(initial=0))
    )
