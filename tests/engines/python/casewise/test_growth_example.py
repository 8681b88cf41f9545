"""Some of the example's ordinal growth mixtures against their reference maxima."""

import csv

import pytest

from mplus_boot.study.examples import EXAMPLES
from mplus_boot.study.load import load_study
from tests.engines.python.fitting import fit_original


@pytest.mark.parametrize("number", [4, 7, 9, 11, 14, 16])
def test_the_original_data_reach_the_reference_maximum(shared, number):
    with (shared / "growth-mixtures" / "reference_fits.csv").open(encoding="utf-8") as file:
        reference = list(csv.DictReader(file))[number - 1]
    model = load_study([EXAMPLES / "growth-mixtures" / "study.yaml"]).models[number - 1]
    fit = fit_original(model)
    assert fit.n_parameters == int(reference["k_identified"])
    assert fit.loglik == pytest.approx(float(reference["loglik_fine_grid"]), abs=0.05)
    assert fit.proper or reference["on_boundary"] == "1"
