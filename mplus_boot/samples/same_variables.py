"""Whether a population supplies the very variables and cases that a candidate analyses.

Simulated outcomes replace the data's by name, and after USEOBSERVATIONS and DEFINE. So nothing that
these do with an outcome's values may be particular to the candidate.
"""

from collections.abc import Iterator

import numpy as np

from mplus_boot.data.case_selection import selection_of
from mplus_boot.data.cases import known_cases
from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.study.model import Model
from mplus_boot.syntax.define import Apply, Step, derivation
from mplus_boot.syntax.expressions import names_in, parse_expression
from mplus_boot.syntax.keywords import VARIABLE
from mplus_boot.syntax.variables import VariableType


def require_same_variables(population: Model, candidate: Model) -> None:
    """Raise InputError unless it does. A message's `it` is the population."""
    for command in candidate.spec.transformations:
        raise UnsupportedError(command.name, command.where)
    _require_same_types(population, candidate)
    _require_same_censoring(population, candidate)
    _require_same_levels(population, candidate)
    _require_same_recoding(population, candidate)
    _require_same_cases(population, candidate)
    _require_given_predictors(population, candidate)


def _require_same_types(population: Model, candidate: Model) -> None:
    simulated, where = population.spec.roles.dependent, Where(population.spec.file)
    for name, kind in candidate.spec.roles.dependent.items():
        if name not in simulated:
            raise InputError(
                f"it does not model {name}, which {candidate.name} does. A variable is modelled if "
                "it is an outcome, or if MODEL names its mean, variance or a covariance. Give "
                f"{name} those in {population.name} too.",
                where,
            )
        if simulated[name] is not kind:
            raise InputError(
                f"{name} is {simulated[name]} in it, but {kind} in {candidate.name}. Declare it "
                "alike under VARIABLE.",
                where,
            )


def _require_same_censoring(population: Model, candidate: Model) -> None:
    """A simulated outcome is censored at the point of the population's data."""
    if not candidate.spec.variables.censoring:
        return
    own, theirs = (known_cases(each.spec, each.data).censoring for each in (population, candidate))
    for name in sorted(own.keys() & theirs.keys()):
        if own[name].value != theirs[name].value:
            raise InputError(
                f"its data censor {name} at {own[name].value:g}, but those of {candidate.name} at "
                f"{theirs[name].value:g}. Give both the same data, and the same side in CENSORED.",
                population.spec.where(VARIABLE.CENSORED),
            )


def _require_same_levels(population: Model, candidate: Model) -> None:
    """Refuse outcomes that are tied to their clusters in a way that drawn values would not be."""
    simulated, variables = population.spec.roles.dependent, candidate.spec.variables
    for name in variables.usevariables if candidate.spec.analysis.multilevel else ():
        is_between = name in variables.between
        if name in simulated and is_between != (name in population.spec.variables.between):
            message = f"{name} is a BETWEEN variable in only one of it and {candidate.name}."
            raise InputError(message, candidate.spec.where(VARIABLE.BETWEEN, VARIABLE.CLUSTER))
    for step, source in _steps_from_outcomes(population, candidate):
        function = step.function if isinstance(step, Apply) else ""
        drawn = [name for name in step.targets if name in simulated]
        if drawn and function == "GROUPMEAN":
            raise InputError(
                f"{drawn[0]} is centred within clusters, which its simulated values would not be. "
                "Leave it uncentred, so that the model gives it a part at each level.",
                step.where,
            )
        if drawn and function == "CLUSTER_MEAN":
            raise InputError(
                f"{drawn[0]} is the CLUSTER_MEAN of {source}, but the model draws each on its own. "
                f"Use the between-level part of {source} in its place.",
                step.where,
            )


def _require_same_recoding(population: Model, candidate: Model) -> None:
    for name in candidate.spec.roles.dependent:
        own, theirs = (derivation(each.spec.define, name) for each in (population, candidate))
        if own != theirs and not _same_values(population, candidate, name):
            shown = candidate.data.shown.get(name, name)
            raise InputError(
                f"its DEFINE does not make the same {shown} as that of {candidate.name}, and "
                "simulated values are not recoded. Give both the same DEFINE, so that the "
                f"population's values describe {shown} as it is analysed.",
                theirs.where or own.where,
            )


def _require_same_cases(population: Model, candidate: Model) -> None:
    """Refuse a candidate that alone chooses its cases by an outcome's value."""
    spec, option = candidate.spec, candidate.spec.variables.useobservations
    if not option or len(population.data) != len(candidate.data):
        return
    own, theirs = (selection_of(each.spec, each.data) for each in (population, candidate))
    if not (left_out := own.chosen & ~theirs.chosen).any():
        return
    read = {each for name in spec.roles.dependent for each in derivation(spec.define, name).sources}
    for name in sorted(read.intersection(names_in(parse_expression(option.value, option.where)))):
        # To leave out only the cases that lack it is no choice by its value.
        if not np.isnan(theirs.raw[name][left_out]).all():
            raise InputError(
                f"it keeps cases that {candidate.name} leaves out by their {name}, and simulated "
                "cases are not chosen again. Give both the same USEOBSERVATIONS, so that the "
                "population's values describe the cases that remain.",
                option.where,
            )


def _require_given_predictors(population: Model, candidate: Model) -> None:
    """Refuse predictors and groups that would keep the data's values of a simulated outcome."""
    covariates, variables = candidate.spec.roles.covariates, candidate.spec.variables
    given = dict.fromkeys([*covariates, *variables.unmodelled], "predictor")
    # The population's own groups are tied to the outcomes by its parameters.
    given |= dict.fromkeys({*variables.splits} - {*population.spec.variables.splits}, "grouping")
    not_drawn = given.keys() - population.spec.roles.dependent
    for step, source in _steps_from_outcomes(population, candidate):
        if step.sources != step.targets and (names := not_drawn.intersection(step.targets)):
            name = min(names)
            message = f"the {given[name]} {name} is computed from {source}, which is simulated."
            if name in covariates:
                others = " ".join([source, *(x for x in covariates if x != name)])
                message += (
                    f" To draw {name} as a normal variable with the same covariances, write "
                    f"`{name} WITH {others};` in every model."
                )
            raise InputError(message, step.where)


def _steps_from_outcomes(population: Model, candidate: Model) -> Iterator[tuple[Step, str]]:
    """The candidate's steps of DEFINE that rest on a simulated outcome, each with that outcome."""
    outcome_of = {name: name for name in population.spec.roles.dependent}
    for step in candidate.spec.define:
        if source := next((outcome_of[name] for name in step.sources if name in outcome_of), None):
            yield step, source
            if step.sources != step.targets:  # as in `CENTER y x`, each is computed from itself
                outcome_of = dict.fromkeys(step.targets, source) | outcome_of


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
