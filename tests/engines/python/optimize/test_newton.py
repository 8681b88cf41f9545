"""Newton's method on a function of one parameter, whose maximum is -1 at 0."""

import numpy as np
import pytest

from mplus_boot.engines.python.optimize.newton import (
    Damping,
    Expansion,
    KnownMaximum,
    NewtonRun,
    StoppingRule,
    maximise,
)

SHARE = 0.5


def expand(x, runs, observed):
    return Expansion(-np.cosh(x[:, 0]), -np.sinh(x), np.cosh(x)[:, None], np.full(len(x), SHARE))


@pytest.mark.parametrize(
    ("known", "converges"),
    [
        ([], True),
        ([KnownMaximum(-1, SHARE)], False),
        ([KnownMaximum(-1.05, SHARE)], True),
        ([KnownMaximum(-1, -SHARE)], True),  # as high, but inadmissible
    ],
)
def test_a_run_ends_early_only_if_it_is_bound_for_a_known_maximum(known, converges):
    damping = Damping(np.ones(1), np.empty(0, int))
    run = NewtonRun(np.array([3.0]), damping, StoppingRule(50, 50, -10), known)
    maximise(expand, [run], 1)
    assert run.converged is converges
    assert run.loglik == pytest.approx(-1, abs=1e-8 if converges else 0.1)
