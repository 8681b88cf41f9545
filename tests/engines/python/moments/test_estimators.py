"""MLM, MLMV and MLF, against lavaan and by their properties."""

import numpy as np
import pytest

from mplus_boot.errors import InputError
from mplus_boot.results import Status
from tests.engines.python.fitting import estimate, fit_original, fit_resamples, make_model
from tests.engines.python.survey_data import DATA, FACTOR, INDICATORS, assert_as_in_r

MIMIC, WITH_X = f"{FACTOR} f ON x;", "USEVARIABLES = y1-y5 x;"
GROUPS = "GROUPING = g (1 = a 2 = b);"
EQUAL = "f BY y1\ny2-y4 (1)\ny5;"


def fit(estimator, model=FACTOR, variable=INDICATORS, data=DATA):
    return fit_original(make_model(data, model, variable, f"ESTIMATOR = {estimator};"))


def figures(found):
    return [found.chi2, found.chi2_baseline, found.srmr, *found.estimates.errors]


@pytest.mark.parametrize("estimator", ["MLM", "MLMV"])
def test_fourth_moments_with_a_covariate_in_one_group_and_in_two(estimator):
    assert_as_in_r(fit(estimator, MIMIC, WITH_X), estimator)
    assert_as_in_r(fit(estimator, MIMIC, WITH_X + GROUPS), f"{estimator} groups", "b: ")


def test_mlf():
    assert_as_in_r(fit("MLF"), "MLF")


@pytest.mark.parametrize("constraint", ["b = a; c = a;", "0 = a**3 - b**3; 0 = a**3 - c**3;"])
def test_mlm_under_model_constraint(constraint):
    model = f"f BY y1\ny2-y4 (a b c)\ny5;\nMODEL CONSTRAINT: {constraint}"
    assert_as_in_r(fit("MLM", model), "restricted")


def test_a_covariate_and_a_named_predictor_have_the_same_tests():
    given, named = (fit("MLMV", f"{FACTOR} f ON x@0.5; {more}", WITH_X) for more in ("", "x;"))
    assert figures(given)[:2] == pytest.approx(figures(named)[:2], rel=1e-5)


def test_frequencies_and_resamples_are_repeated_cases():
    counts = 1 + np.arange(300) % 3
    rows = np.repeat(np.arange(300), counts)
    model = make_model(DATA, FACTOR, INDICATORS, "ESTIMATOR = MLMV;")
    _, repeated = fit_resamples(model, [rows[:400], rows], fit_original(model))
    counted = fit("MLMV", FACTOR, f"{INDICATORS} FREQWEIGHT = n;", DATA | {"n": counts})
    assert figures(counted) == pytest.approx(figures(repeated), rel=1e-5)


@pytest.mark.parametrize("estimator", ["MLM", "MLMV"])
def test_a_saturated_model_has_a_chi_square_of_0(estimator):
    found = fit(estimator, "y1 ON x;", "USEVARIABLES = y1 x;")
    assert (found.df, found.chi2, found.cfi) == pytest.approx((0, 0, 1), abs=1e-6)


def test_collinear_outcomes_give_no_proper_fit():
    failed = fit("MLM", data=DATA | {"y5": DATA["y1"] + DATA["y2"]})
    assert failed.status is not Status.PROPER
    assert "y5 is collinear with other variables" in failed.reason


def test_mlf_has_no_errors_where_the_scores_are_dependent():
    assert np.isnan(estimate(fit("MLF", "u;", "USEVARIABLES = u;"), "u")[1])


def test_missing_values_need_listwise_deletion():
    data = DATA | {"y2": np.r_[np.nan, np.nan, DATA["y2"][2:]]}
    with pytest.raises(InputError, match=r"line \d+: MLM needs complete data, but 2 .*LISTWISE"):
        fit("MLM", data=data)
    assert fit("MLM", f"{FACTOR}\nDATA: LISTWISE = ON;", data=data).n == 298


@pytest.mark.parametrize(
    ("estimator", "variable", "message"),
    [
        ("MLM; TYPE = MIXTURE", "CLASSES = c(2);", "without classes"),
        ("MLMV", "CATEGORICAL = u;", "continuous outcomes"),
        ("MLM; INFORMATION = OBSERVED", "", "INFORMATION = OBSERVED with MLM"),
        ("MLM", "WEIGHT = w;", "WEIGHT with MLM"),
        ("MLF; TYPE = COMPLEX", "CLUSTER = psu;", "TYPE = COMPLEX"),
        ("MLR", "SUBPOPULATION = inside EQ 1;", "needs TYPE = COMPLEX"),
    ],
)
def test_what_an_estimator_does_not_cover_is_refused(estimator, variable, message):
    with pytest.raises(InputError, match=rf"line \d+: .*{message}"):
        fit(estimator, "", f"USEVARIABLES = y1 u; {variable}")
