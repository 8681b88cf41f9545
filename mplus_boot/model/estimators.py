"""The estimators. All maximise the likelihood, and differ in the covariance of the estimates.

With A the information and B the first-derivative product matrix, both q by q:

    ML     A^-1
    MLR    A^-1 B A^-1,  and the loglikelihood has the scaling factor trace(A^-1 B) / q.

References: lavaan, R/lav_test_yuan_bentler.R (Mplus variant); for clusters and strata, Asparouhov
& Muthen, Multivariate statistical modeling with survey data.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mplus_boot.errors import InputError, UnsupportedError
from mplus_boot.syntax.keywords import ANALYSIS, VARIABLE, Accepted
from mplus_boot.syntax.spec import ModelSpec


class Estimator(NamedTuple):
    covariance: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from A^-1 and B
    scaled: bool  # whether its loglikelihood has a scaling factor
    accepts: Accepted


_INFORMATION: Accepted = {ANALYSIS.INFORMATION: ("OBSERVED", "EXPECTED")}
_SURVEY: Accepted = {ANALYSIS.TYPE: ("COMPLEX",), VARIABLE.CLUSTER: (), VARIABLE.STRATIFICATION: ()}

ESTIMATORS = {
    "ML": Estimator(lambda inverse, product: inverse, False, _INFORMATION),
    "MLR": Estimator(
        lambda inverse, product: inverse @ product @ inverse, True, {**_INFORMATION, **_SURVEY}
    ),
}


def require_supported(spec: ModelSpec) -> None:
    """Raise InputError where the accepted options do not go together."""
    variables, analysis = spec.variables, spec.analysis
    if analysis.complex != bool(variables.clusters or variables.stratification):
        culprits = [ANALYSIS.TYPE] if analysis.complex else list(_SURVEY)[1:]
        message = "TYPE = COMPLEX and CLUSTER or STRATIFICATION need each other."
        raise InputError(message, spec.where(*culprits))
    clustered = VARIABLE.CLUSTER in ESTIMATORS[analysis.estimator].accepts
    if analysis.complex and not (clustered and len(variables.clusters) < 2):
        feature = "TYPE = COMPLEX other than with MLR and one cluster variable"
        raise UnsupportedError(feature, spec.where(ANALYSIS.TYPE))
