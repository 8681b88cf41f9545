"""NEW parameters that can change sign, alone or together."""

import itertools

import numpy as np
import pytest

from mplus_boot.model.mapping import ParameterMap
from mplus_boot.model.squared import SquaredParameters
from mplus_boot.model.varying import VaryingRows
from tests.inputs import spec_of, table_of

X = np.linspace(-1, 1, 9)


def read(constraints):
    model, more = "y ON x1-x3 (b1-b3);\n[y] (m); y (v);", f"MODEL CONSTRAINT:\n{constraints}"
    spec = spec_of("y x1-x3 x", model, "USEV = y x1-x3; CONSTRAINT = x;", more=more)
    mapping = ParameterMap(table_of(spec))
    return mapping, SquaredParameters(mapping)


def theta_of(mapping, **values):
    theta = np.ones(mapping.n_theta)
    theta[[mapping.position[name] for name in values]] = list(values.values())
    return theta


def every_row(mapping, theta):
    return VaryingRows(mapping.table).filled(
        mapping.rows(slots := mapping.slots(theta)), slots, X[:, None]
    )


@pytest.mark.parametrize(
    ("constraints", "before", "after"),
    [
        ("NEW(a c*-1); b1 = a**2; v = a**2 + c**2;", (-7, 3), (7, -3)),
        ("NEW(a c*-1); b1 = a; v = a**2 + c**2;", (-7, 3), (-7, -3)),
        ("NEW(a c*-1); b1 = a**2; v = a**2 + c**2; a < 0;", (-7, 3), (-7, -3)),
        ("NEW(a c); b1 = (a*b2)**2; v = EXP(c) + a*a;", (-7, -3), (7, -3)),
        ("NEW(a c s); v = a**2 + c**2; b1 = a*a; s = a + c;", (-7, -3), (7, 3)),
        ("NEW(a c); v = c**2 + 1; b1 = a*c; b2 = a**2;", (-7, 9), (7, -9)),
        ("NEW(a c); v = a**2; b1 = a**3*c;", (-7, -9), (7, 9)),
        ("NEW(a c); v = (a + c*x)**2;", (-3, 7), (3, -7)),
        ("NEW(c a p); p = a + c*x; v = p*p;", (3, -7), (3, -7)),
        ("NEW(a c); v = (a + c*(x + 40))**2;", (-70, 2), (-70, 2)),
        ("NEW(a*-1 c*0); v = ABS(a + c*x);", (3, 7), (-3, -7)),
        ("NEW(a c); v = (1 + a + c*x)**2;", (-3, -7), (-3, -7)),
    ],
)
def test_what_is_squared_takes_the_sign_of_its_start(constraints, before, after):
    mapping, squared = read(constraints)
    before, after = (theta_of(mapping, a=a, c=c) for a, c in (before, after))
    assert squared.oriented(before, {"x": X}) == pytest.approx(after)


def test_in_a_sample_a_root_that_crosses_zero_follows_the_original_fit():
    mapping, squared = read("NEW(a c); v = (a + c*x)**2;")
    original, near = theta_of(mapping, a=0.1, c=-2), theta_of(mapping, a=-0.1, c=-1.5)
    for found in (near, theta_of(mapping, a=0.1, c=1.5)):
        assert squared.oriented(found, {"x": X}, original) == pytest.approx(near)


def random_expression(rng, depth):
    if not depth:
        return rng.choice(["a", "c", "d", "e", "x", "2"])
    left, right = (random_expression(rng, rng.integers(depth)) for _ in range(2))
    forms = ["({} + {})", "({} - {})", "{}*{}", "{}*{}", "({})**2", "({})**3", "SIN({})", "ABS({})"]
    return rng.choice([*forms, "EXP({}/9)"]).format(left, right)


@pytest.mark.parametrize("seed", range(60))
def test_orienting_changes_no_row_and_joins_all_copies_of_a_solution(seed):
    rng = np.random.default_rng(seed)
    rows = "".join(f"{label} = {random_expression(rng, 2)};\n" for label in ("b1", "b2"))
    mapping, squared = read(f"NEW(a c d e);\n{rows}v = (a + c*x)**2 + d**2 + e**2;")
    theta, data = rng.normal(size=mapping.n_theta), {"x": X + 0.3}
    oriented = squared.oriented(theta, data)
    assert every_row(mapping, oriented) == pytest.approx(every_row(mapping, theta))
    for chosen in itertools.product([1, -1], repeat=len(squared.sets)):
        copy = theta.copy()
        for sign, each in zip(chosen, squared.sets, strict=True):
            copy[each.places] *= sign
        assert every_row(mapping, copy) == pytest.approx(every_row(mapping, theta))
        assert squared.oriented(copy, data) == pytest.approx(oriented)
