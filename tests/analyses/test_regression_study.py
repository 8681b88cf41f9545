import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from mplus_boot.analyses.regression_study import RegressionStudy, choose, draw, regress, simulate
from mplus_boot.cli.app import app
from mplus_boot.errors import InputError


def least_squares(columns, y):
    """The residual sum of squares, and each coefficient's p-value."""
    coefficients, [rss], *_ = np.linalg.lstsq(columns.T, y)
    df = len(y) - len(columns)
    errors = np.sqrt(rss / df * np.diag(np.linalg.inv(columns @ columns.T)))
    return rss, 2 * stats.t.sf(np.abs(coefficients / errors), df)


def test_the_shortcut_equals_fitting_each_model():
    n, slope = 60, 0.3
    predictors, terms, errors = draw(np.random.default_rng(1), 12, n)
    fits = regress(predictors, terms, errors, 0.05)
    for sample, (true, extra) in enumerate(zip(predictors, terms, strict=True)):
        y = slope * true[1:].sum(axis=0) + errors[sample]
        designs = [true, *(np.vstack([true, term]) for term in extra)]
        rss, p = zip(*(least_squares(design, y) for design in designs), strict=True)
        assert fits.rss[sample] == pytest.approx(rss)
        assert fits.significant[sample].tolist() == [(each[4:] < 0.05).any() for each in p]
        found = np.abs(slope + fits.noise[sample]) > fits.margins[sample]
        assert found.tolist() == [(each[1:4] < 0.05).tolist() for each in p]

        k, deviance = np.array([len(design) for design in designs]), n * np.log(rss)
        scores = {
            "aic": deviance + 2 * k,
            "bic": deviance + np.log(n) * k,
            "lrt": deviance + stats.chi2.isf(0.05, 1) * k,
            "r2": np.array(rss),
            "adjusted_r2": rss / (n - k),
        }
        for criterion, score in scores.items():
            for models in (2, 5, 40):
                assert choose(fits, criterion, models, 0.05)[sample] == score[:models].argmin()


def test_the_published_rates_for_two_and_five_models_reproduce():
    """Lubke and Campbell's Table 1, at N = 100. The later terms were chosen to match its rows."""
    two, five = simulate(RegressionStudy(criteria="aic", r2="0.1", sizes="100", models="2,5"))
    assert [two.error, five.error] == pytest.approx([0.052, 0.184], abs=0.015)


def test_the_rates_equal_those_that_theory_gives():
    study = RegressionStudy(criteria="r2", r2="0.1", sizes="100", models="2,5,40")
    two, five, forty = simulate(study)
    # R-squared always selects a rival, and the first four add independent covariates.
    assert [two.error, five.error] == pytest.approx([0.05, 1 - 0.95**4], abs=0.012)
    assert [row.error_split for row in (two, five, forty)] == pytest.approx([0.05] * 3, abs=0.008)
    # With two models nothing is selected, so the power is a t test's, given x1's own variation.
    for n, power in ((100, two.power), (50, two.power_split)):
        shifts = np.sqrt(0.1 / 2.7 * stats.chi2.ppf(np.linspace(0.005, 0.995, 100), n - 4))
        expected = stats.ncf.sf(stats.f.isf(0.05, 1, n - 5), 1, n - 5, shifts**2).mean()
        assert power == pytest.approx(expected, abs=0.01)


def test_the_command_writes_its_table_and_figure(tmp_path):
    options = ["--replications", "20", "--sizes", "21,50", "--criteria", "BIC,r2"]
    result = CliRunner().invoke(app, ["simulate", "--out", str(tmp_path), *options])
    assert "Type I error after selection by BIC" in result.stdout
    table = pd.read_csv(tmp_path / "type_one_error.csv")
    assert len(table.drop_duplicates(["criterion", "r2", "n", "models"])) == 2 * 3 * 2 * 5
    assert (tmp_path / "type_one_error.png").read_bytes().startswith(b"\x89PNG")


def test_a_bad_option_is_the_users_mistake(tmp_path):
    result = CliRunner().invoke(app, ["simulate", "--out", str(tmp_path), "--models", "2,41"])
    assert isinstance(result.exception, InputError) and "40" in str(result.exception)
