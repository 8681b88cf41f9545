"""The class structure: a multinomial logit for each class variable c, given the known class g.

    P(c = k | x, g) = softmax over k of (class_logits_k + class_slopes_k x + class_shifts_kg)

A block is a combination of classes, and its probability is the product over the class variables.

Reference: Muthen & Shedden (1999), Finite mixture modeling with mixture outcomes using the EM
algorithm, Biometrics, 463-469.
"""

import numpy as np

from mplus_boot.errors import InputError, UnsupportedError
from mplus_boot.model.matrices import Matrices
from mplus_boot.model.table import ParameterTable
from mplus_boot.syntax.keywords import ANALYSIS, VARIABLE, Accepted
from mplus_boot.syntax.spec import ModelSpec

ACCEPTS: Accepted = {
    ANALYSIS.TYPE: ("MIXTURE",),
    ANALYSIS.PARAMETERIZATION: ("LOGIT",),
    VARIABLE.CLASSES: (),
    VARIABLE.KNOWNCLASS: (),
}


def require_supported(spec: ModelSpec) -> None:
    """Raise InputError where the accepted options do not go together."""
    variables, mixture = spec.variables, spec.analysis.mixture
    if len(variables.classes) - (variables.known_class is not None) > 1:
        raise UnsupportedError("more than one latent class variable", spec.where(VARIABLE.CLASSES))
    if mixture != bool(variables.classes):
        where = spec.where(VARIABLE.CLASSES, ANALYSIS.TYPE)
        raise InputError("TYPE = MIXTURE and CLASSES need each other.", where)
    if mixture and (variables.grouping or variables.file_groups):
        message = "a mixture takes its groups from KNOWNCLASS, not from GROUPING or several files."
        raise InputError(message, spec.where(VARIABLE.GROUPING, VARIABLE.CLASSES))


def log_priors(table: ParameterTable, matrices: Matrices, x: np.ndarray) -> np.ndarray:
    """Each block's log probability given `x[case, covariate]`, as [..., case, block].

    Known classes have their probabilities too. Groups, being given, all have 0.
    """
    total = np.zeros((*matrices.class_logits.shape[:-2], len(x), len(table.blocks)))
    for v in range(len(table.class_variables)):
        logits = x @ matrices.class_slopes[..., v, :, :].mT
        logits += matrices.class_logits[..., v, None, :]
        shifted = logits[..., None] + matrices.class_shifts[..., v, None, :, :]
        shifted -= np.logaddexp.reduce(shifted, axis=-2, keepdims=True)
        classes = [block.classes[v] - 1 for block in table.blocks]
        total += shifted[..., classes, [block.group or 0 for block in table.blocks]]
    return total
