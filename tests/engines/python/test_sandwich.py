"""Robust standard errors of a mean, which survey sampling gives in closed form."""

import numpy as np
import pytest

from tests.engines.python.fitting import estimate, fit_original, make_model

RNG = np.random.default_rng(0)
SCHOOL = np.repeat(np.arange(30), RNG.integers(2, 9, 30))
REGION = SCHOOL % 3
Y = RNG.normal(size=30)[SCHOOL] + REGION + RNG.normal(size=len(SCHOOL))


def error_of_the_mean(variable, analysis, **design):
    fit = fit_original(make_model({"y": Y, **design}, "y;", variable, analysis))
    return estimate(fit, "[y]")[1]


def survey_error(units, strata):
    variance = 0
    for stratum in np.unique(strata):
        totals = [(Y - Y.mean())[units == unit].sum() for unit in set(units[strata == stratum])]
        variance += len(totals) * np.var(totals, ddof=1)
    return np.sqrt(variance) / len(Y)


@pytest.mark.parametrize("estimator", ["ML", "MLR"])
def test_independent_cases_give_the_usual_error_of_a_mean(estimator):
    error = error_of_the_mean("", f"ESTIMATOR = {estimator};")
    assert error == pytest.approx(Y.std() / np.sqrt(len(Y)), rel=1e-4)


def test_clusters_give_the_error_from_their_totals():
    error = error_of_the_mean("CLUSTER = s;", "TYPE = COMPLEX;", s=SCHOOL)
    assert error == pytest.approx(survey_error(SCHOOL, 0 * REGION), rel=1e-4)


def test_strata_give_the_error_from_the_spread_within_them():
    error = error_of_the_mean("STRATIFICATION = r;", "TYPE = COMPLEX;", r=REGION)
    assert error == pytest.approx(survey_error(np.arange(len(Y)), REGION), rel=1e-4)


def test_clusters_are_nested_in_strata_even_where_their_ids_repeat():
    variable = "CLUSTER = s; STRATIFICATION = r;"
    error = error_of_the_mean(variable, "TYPE = COMPLEX;", s=SCHOOL // 3, r=REGION)
    assert error == pytest.approx(survey_error(SCHOOL, REGION), rel=1e-4)
