import pytest

from tests.inputs import spec_of


@pytest.mark.parametrize(
    ("model", "covariates"),
    [
        ("y ON x1-x2;", "x1 x2"),
        ("y ON x1;", "x1"),
        ("y ON x1 x2; x1-x2;", ""),
        ("y ON x1 x2; [x1 x2];", ""),
        ("y ON x1 x2; x1 WITH x2;", ""),
        ("y ON x1; x1 ON x2;", "x2"),
        ("y x1 PON x1 x2;", "x2"),
        ("f BY x1; y ON x1 x2;", "x2"),
        ("f BY y; fx | f XWITH x1; y ON fx x2;", "x1 x2"),
        ("s | y ON x1; s ON x2;", "x1 x2"),
        ("y y#1 ON x1 x2;", "x1 x2"),
        ("y ON x1 x2;\nMODEL g2: x1;", "x2"),
        ("y ON x1 x2;\nMODEL POPULATION: x1;\nMODEL INDIRECT: y IND x2;", "x1 x2"),
        ("y ON x1 x2 ?? ; what is (this;", "x1 x2"),
    ],
)
def test_an_x_variable_only_predicts(model, covariates):
    roles = spec_of("y x1 x2", model).roles
    assert roles.covariates == tuple(covariates.split())
    assert [*roles.dependent] == [name for name in ("y", "x1", "x2") if name not in covariates]


def test_predictors_of_class_variables_are_x_variables():
    variable = "CLASSES = c1(2) c2(2); CATEGORICAL = u; COUNT = n;"
    roles = spec_of("u n x", "%OVERALL% c2 ON c1 x;", variable, "TYPE = MIXTURE;").roles
    assert (roles.dependent, roles.covariates) == ({"u": "categorical", "n": "count"}, ("x",))


def test_a_predictor_on_both_levels_is_modelled():
    model = "%WITHIN% y ON a both; %BETWEEN% y ON b both;"
    variable = "CLUSTER = id; WITHIN = a; BETWEEN = b;"
    roles = spec_of("y a b both id", model, variable, "TYPE = TWOLEVEL;").roles
    assert ([*roles.dependent], roles.covariates) == (["y", "both"], ("a", "b"))


def test_a_variable_that_model_constraint_reads_is_not_dependent():
    roles = spec_of("y x z", "y ON x;", "CONSTRAINT = x z;").roles
    assert roles.covariates == ("x", "z")
