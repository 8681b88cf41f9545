import numpy as np
import pytest

from mplus_boot.errors import InputError
from mplus_boot.model.mapping import ParameterMap
from tests.inputs import spec_of, table_of

MODEL = "y ON x1-x3 (b1-b3);\n[y] (m); y (v);"  # slots in this order


def map_of(constraints):
    spec = spec_of("y x1-x3", MODEL, more=f"MODEL CONSTRAINT: {constraints}")
    return ParameterMap(table_of(spec))


def differences(function, theta):
    steps = 1e-6 * np.eye(len(theta))
    return ((function(theta + steps) - function(theta - steps)) / 2e-6).T


CASES = [
    ("", 5, lambda b1, b2, b3, m, v: 0),
    ("NEW(d1-d2); DO(1,2) d# = b# - b3;", 5, lambda b1, b2, b3, m, v: 0),
    ("PLOT(p); LOOP(z, 0, 1, .1); p = m + b1*z;", 5, lambda b1, b2, b3, m, v: 0),
    ("b1 = 3 - b2 - b3;", 4, lambda b1, b2, b3, m, v: b1 + b2 + b3 - 3),
    ("b1 = 2*b2; b2 = b3**2;", 3, lambda b1, b2, b3, m, v: [b1 - 2 * b3**2, b2 - b3**2]),
    ("NEW(a*2); v = EXP(a); m = a;", 4, lambda b1, b2, b3, m, v: v - np.exp(m)),
    ("0 = b1*b2 - b3;", 4, lambda b1, b2, b3, m, v: b1 * b2 - b3),
    ("0 = (b1 + b2 + b3)/3 - 1;", 4, lambda b1, b2, b3, m, v: b1 + b2 + b3 - 3),
    ("NEW(d); d = b1 - b2; 2*d = 1;", 4, lambda b1, b2, b3, m, v: b1 - b2 - 0.5),
    ("0 = b1 - b2; 2*b1 = -b3*4;", 3, lambda b1, b2, b3, m, v: [b1 - b2, b1 + 2 * b3]),
]


@pytest.mark.parametrize(("constraints", "count", "residuals"), CASES)
def test_slots_meet_the_equations_and_have_the_right_derivatives(constraints, count, residuals):
    mapping = map_of(constraints)
    thetas = np.random.default_rng(1).uniform(0.5, 1.5, (2, 3, count))
    assert mapping.n_theta == count
    slots, jacobians = mapping.slots(thetas), mapping.jacobian(thetas)
    assert np.abs(residuals(*slots.T)).max() < 1e-12
    assert np.array_equal(slots[1, 2], mapping.slots(thetas[1, 2]))
    assert np.array_equal(slots[..., mapping.independent], thetas[..., : len(mapping.independent)])
    assert jacobians[1, 2] == pytest.approx(differences(mapping.slots, thetas[1, 2]), abs=1e-6)
    assert mapping.pull_back(thetas, slots)[1, 2] == pytest.approx(slots[1, 2] @ jacobians[1, 2])


def test_an_equation_that_cannot_be_solved_is_a_margin():
    mapping = map_of("0 = b1**2 + b2**2 - 1;")
    assert (mapping.table.n_parameters, mapping.n_theta) == (4, 5)
    assert abs(mapping.margins(np.array([2, 1, 0, 0, 1.0]))) == pytest.approx([4])


@pytest.mark.parametrize(
    "twice",
    [
        "0 = b1 - b2; 0 = 2*b2 - 2*b1;",
        "0 = 4.9*b1 - .7*b2 + b3; 0 = 7*b1 - b2 + b3/.7;",
        "0 = b1*b2 - b3**2; b3**2 = b1*b2;",
    ],
)
def test_an_equation_given_twice_is_a_mistake(twice):
    with pytest.raises(InputError, match=r"line 6: .*repeat or contradict"):
        map_of(twice)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e4])
@pytest.mark.parametrize("new", ["a c", "a*0 c", "a*0 c*0"])
@pytest.mark.parametrize("variance", ["a**2 + c**2", "a**2 + EXP(c)", "a**2 + c"])
def test_start_finds_new_parameters_that_give_the_slots(variance, new, unit):
    mapping = map_of(f"NEW({new}); b1 = a**2; v = {variance};")
    wanted = np.array([40 * unit, 2, 3, 4, 100 * unit])
    for start in (mapping.start, mapping.start_of_search):
        assert mapping.slots(start(wanted)) == pytest.approx(wanted, rel=0.01)


def test_start_finds_a_ratio_of_large_numbers():
    mapping, wanted = map_of("NEW(a c); b1 = a; v = a / c;"), np.array([3e5, 2, 3, 4, 2e5])
    assert mapping.slots(mapping.start(wanted)) == pytest.approx(wanted, rel=0.01)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_a_search_starts_a_squared_parameter_off_0_in_its_own_units(unit):
    mapping = map_of("NEW(a*-1 e d); b1 = a**2; v = a**2 + e**2; m = d;")
    a = mapping.start_of_search(np.array([0, 2, 3, 10 * unit, unit**2]))[-3]
    assert -1 < a / unit < -0.3


@pytest.mark.parametrize("slope", ["a**2", "EXP(a)"])
def test_a_search_starts_at_the_stated_value_if_the_slots_give_no_unit(slope):
    mapping = map_of(f"NEW(a*2); b1 = {slope};")
    assert mapping.start_of_search(np.array([0, 2, 3, 4, 5.0]))[-1] == 2


def test_margins_are_positive_where_inequalities_hold():
    mapping, theta = map_of("b1 > b2; v**2 < 9;"), np.array([1, 3, 0, 0, 2.0])
    assert mapping.margins(theta) == pytest.approx([-2, 5])
    assert mapping.margin_jacobian(theta) == pytest.approx(differences(mapping.margins, theta))


def test_estimates_have_delta_method_errors():
    mapping = map_of("NEW(ab); ab = b1*b2; b3 = 2*b1;")
    estimates = mapping.estimates(np.array([2, 3, 0, 1.0]), np.diag([0.01, 0.04, np.nan, 1]))
    found = {str(parameter): (value, error) for parameter, value, error in estimates}
    assert found["ab"] == pytest.approx((6, np.sqrt(9 * 0.01 + 4 * 0.04)))
    assert found["y ON x3"] == pytest.approx((4, 0.2))
    assert np.isnan(found["[y]"][1])


def test_rows_repeat_equal_slots_and_hold_fixed_values():
    mapping = ParameterMap(table_of(spec_of("y1-y3", "[y1 y3] (a); [y2@7]; y1-y3 (b);")))
    assert mapping.rows(np.array([[1.0, 2.0]])).tolist() == [[1, 7, 1, 2, 2, 2]]
