import pytest

from tests.inputs import spec_of


def read(analysis, variable="", more=""):
    return spec_of("y u w", variable=variable, analysis=analysis, more=more).analysis


@pytest.mark.parametrize(
    "written", ["Type IS Mixture;", "type=mixture complex;", "TYPE ARE COM MIX;"]
)
def test_case_spacing_and_short_forms_do_not_matter(written):
    assert read(written).mixture


@pytest.mark.parametrize(
    ("analysis", "variable", "estimator", "has_likelihood"),
    [
        ("", "", "ML", True),
        ("", "FREQWEIGHT = w;", "ML", True),
        ("", "WEIGHT = w;", "MLR", True),
        ("", "CATEGORICAL = u;", "WLSMV", False),
        ("", "CENSORED = y (b);", "WLSMV", False),
        ("", "CENSORED = y (bi);", "MLR", True),
        ("", "CENSORED = y (a) w (ai); CATEGORICAL = u;", "MLR", True),
        ("", "CENSORED = y (a); COUNT = u;", "MLR", True),
        ("", "NOMINAL = u;", "MLR", True),
        ("TYPE = COMPLEX;", "CLUSTER = w;", "MLR", True),
        ("TYPE = COMPLEX;", "CLUSTER = w; CATEGORICAL = u;", "WLSMV", False),
        ("TYPE = MIXTURE;", "CATEGORICAL = u;", "MLR", True),
        ("TYPE = TWOLEVEL;", "CATEGORICAL = u;", "MLR", True),
        ("TYPE = TWOLEVEL EFA 1 2 1 1;", "CLUSTER = w;", "ML", True),
        ("TYPE = TWOLEVEL EFA 1 2 1 1;", "CLUSTER = w; CATEGORICAL = u;", "WLSMV", False),
        ("ESTI = mlm;", "", "MLM", True),
        ("ESTIMATOR = BAYES;", "", "BAYES", False),
        ("TYPE = BASIC;", "", "ML", False),
    ],
)
def test_estimator(analysis, variable, estimator, has_likelihood):
    options = read(analysis, variable)
    assert (options.estimator, options.has_likelihood) == (estimator, has_likelihood)


@pytest.mark.parametrize(
    ("written", "field", "value"),
    [
        ("", "starts", None),
        ("STARTS 200 20;", "starts", (200, 20)),
        ("STARTS = 0;", "starts", (0, 0)),
        ("K-1STARTS = 8 2; LRTSTARTS (0 0 40 8);", "starts", None),
        ("ALGO = INT;", "integration", True),
        ("OPTSEED = 123;", "seeded", True),
        ("", "seeded", False),
        ("COVERAGE = .05;", "coverage", 0.05),
        ("MODEL = CONFIG METRIC SCALAR;", "model", ("CONFIGURAL", "METRIC", "SCALAR")),
        ("INFO = EXP;", "information", "EXPECTED"),
        ("LINK = PROBIT;", "link", "PROBIT"),
        ("TYPE = TWO RAND;", "types", {"TWOLEVEL", "RANDOM"}),
        ("\nDATA: LISTWISE = on;", "listwise", True),
    ],
)
def test_settings(written, field, value):
    assert getattr(read(written), field) == value
