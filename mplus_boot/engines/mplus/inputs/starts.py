"""The ladder of random starts that a mixture climbs until its best loglikelihood replicates."""

import math
from collections.abc import Sequence

from mplus_boot.syntax.spec import ModelSpec

Starts = tuple[int, int]  # in the initial and the final stage

OFF: Starts = (0, 0)
_MPLUS_DEFAULT: Starts = (20, 4)


def ladder(spec: ModelSpec, ours: Sequence[Starts]) -> tuple[Starts | None, ...]:
    """STARTS for each rung. None leaves a model that is no mixture as the user wrote it."""
    analysis, variables = spec.analysis, spec.variables
    if not analysis.mixture:
        return (None,)
    theirs = analysis.starts
    if theirs is not None and theirs[0] == 0:
        # Beside OPTSEED, STARTS = 0 only skips a search that was made before.
        if not spec.analysis.seeded:
            return (OFF,)
        theirs = None
    known = variables.known_class.name if variables.known_class else None
    latent = math.prod(count for name, count in variables.classes.items() if name != known)
    if latent == 1 and (theirs is None or known is None):
        return (theirs or OFF,)
    initial, final = theirs or OFF
    rungs = [(max(a, initial), max(b, final)) for a, b in ours or [theirs or _MPLUS_DEFAULT]]
    return tuple(dict.fromkeys((a, min(a, b)) for a, b in rungs))
