"""Which analysis variables the likelihood covers, and which it is conditional on."""

from collections.abc import Mapping
from dataclasses import dataclass

from mplus_boot.syntax.analysis import AnalysisOptions
from mplus_boot.syntax.model import ModelSyntax, split_name
from mplus_boot.syntax.variables import Variables, VariableType


@dataclass(frozen=True)
class Roles:
    """The analysis variables, in the order of USEVARIABLES."""

    dependent: Mapping[str, VariableType]
    covariates: tuple[str, ...]  # Mplus's x variables: a case that misses one is dropped


def read_roles(variables: Variables, model: ModelSyntax, analysis: AnalysisOptions) -> Roles:
    """An x variable only predicts. Any other mention of it, or none at all, makes it dependent."""
    predicting = set(variables.constraint)
    modelled = set(variables.types)
    for statement in model:
        left = {split_name(term.name)[0] for term in statement.left}
        right = {split_name(term.name)[0] for term in statement.right}
        (predicting if statement.verb == "xwith" else modelled).update(left)
        (predicting if statement.verb in ("on", "pon", "xwith") else modelled).update(right)
    if analysis.multilevel:
        # A predictor that belongs to neither level is split into two latent parts.
        predicting &= {*variables.within, *variables.between}
    covariates = predicting - modelled
    return Roles(
        {
            name: variables.type_of(name)
            for name in variables.usevariables
            if name not in covariates
        },
        tuple(name for name in variables.usevariables if name in covariates),
    )
