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


def test_a_step_that_fails_is_halved_however_little_the_damping_holds_it_back():
    trials = []

    def hyperbola(x, runs, observed):
        """Its maximum is at 0, which a Newton step from x overshoots by x^3."""
        trials.append(x[0, 0])
        root = np.sqrt(1 + x**2)
        return Expansion(-root[:, 0], -x / root, root[:, None] ** -3, np.full(len(x), SHARE))

    damping = Damping(np.full(1, 1e-9), np.empty(0, int))
    run = NewtonRun(np.array([3.0]), damping, StoppingRule(50, 50, -10))
    maximise(hyperbola, [run], 1)
    assert trials[:5] == pytest.approx([3, -27, -12, -4.5, -0.75])
    assert run.converged and run.loglik == pytest.approx(-1, abs=1e-8)
