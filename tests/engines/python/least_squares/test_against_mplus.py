"""WLSMV against real Mplus runs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mplus_boot.data.sample import Sample
from mplus_boot.engines.fixed_correlations import with_fixed_correlations
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.review import review
from mplus_boot.results import Op, Parameter
from mplus_boot.study.load import load_study
from mplus_boot.syntax.spec import parse_spec
from tests.engines.python.fitting import fit_original
from tests.engines.python.least_squares.ordinal_models import difftest

# Cases are needed while tests are collected, before the `corpus` fixture can say where they are.
CORPUS = Path(__file__).resolve().parents[5] / "shared/mplus-corpus"
FOLDERS = sorted([*CORPUS.glob("wild/wlsmv*/*"), *CORPUS.glob("fits/*_wlsmv")])
SUBPOPULATION = "littlehifive_model1"
BOOTSTRAPPED_ERRORS = {"garberadamc_m1_mediate_framing", "garberadamc_m2_mediate_jobs"}
# Under theta the sum of squares is so flat that Mplus's convergence criterion leaves some slack.
FLAT = {"garberadamc_m4_configural_wls", "garberadamc_m8_structural_wls", "lucdw_ex5_17"}


def model_in(folder):
    (model,) = load_study([folder / "model.inp"], as_mplus=True).models
    return model


@pytest.mark.parametrize(
    "folder", [each for each in FOLDERS if each.name != SUBPOPULATION], ids=lambda each: each.name
)
def test_a_fit_has_the_figures_that_mplus_prints(folder):
    model, theirs = model_in(folder), with_fixed_correlations(read_output(folder / "model.out").fit)
    ours = review(fit_original(model), model, Sample(0, np.arange(len(model.data))), None, True)
    for figure in ("status", "n", "n_parameters", "df", "df_baseline", "loglik", "estimator"):
        assert getattr(ours, figure) == getattr(theirs, figure)
    for figure in ("chi2", "chi2_baseline"):
        assert getattr(ours, figure) == pytest.approx(getattr(theirs, figure), rel=1e-4, abs=0.002)
    for figure in ("cfi", "tli", "rmsea"):  # older versions print a TLI above 1
        assert getattr(ours, figure) == pytest.approx(min(getattr(theirs, figure), 1), abs=0.0006)
    if model.spec.roles.covariates and ours.df:
        assert ours.srmr is None
    elif theirs.srmr is not None:
        assert ours.srmr == pytest.approx(theirs.srmr, abs=0.0005)
    found = {name.key: (value, error) for name, value, error in ours.estimates}
    share = 0.1 if folder.name in FLAT else 0.025
    assert len(theirs.estimates) >= ours.n_parameters
    for name, value, error in theirs.estimates:
        assert found[name.key][0] == pytest.approx(value, abs=0.0005 + share * error)
        if folder.name not in BOOTSTRAPPED_ERRORS:
            assert found[name.key][1] == pytest.approx(error, abs=0.0005 + share * error)


def test_the_difference_test_is_the_one_that_mplus_prints(corpus):
    """The configural model is the same input without the labels on its loadings."""
    metric = model_in(corpus / "wild/wlsmv_multigroup/alex_cernat_metric_adult_nm")
    text = metric.spec.text.replace("(L2)", "").replace("(L3)", "")
    configural = replace(metric, spec=parse_spec(text, "configural.inp"))
    test = difftest(metric, configural)
    assert (test.chi2, test.df, test.remark) == (pytest.approx(21.231, rel=1e-3), 4, "")


def test_a_subpopulation_has_mplus_errors_and_all_but_its_chi_square(corpus):
    """Mplus's correlations above .94 are too low in the third decimal, which costs 1.005%."""
    folder = corpus / "wild/wlsmv" / SUBPOPULATION
    ours, theirs = fit_original(model_in(folder)), read_output(folder / "model.out").fit
    assert (ours.n, ours.n_parameters, ours.df) == (theirs.n, theirs.n_parameters, theirs.df)
    assert ours.chi2 / theirs.chi2 == pytest.approx(1.01005, abs=1e-4)
    found = {name.key: (value, error) for name, value, error in ours.estimates}
    for name, value, error in theirs.estimates:
        assert found[name.key] == pytest.approx((value, error), abs=0.0015)
    # Mplus prints estimates over errors to more digits than the errors.
    value, error = found[Parameter("", "psra1$1", Op.THRESHOLD)]
    printed = re.search(r"PSRA1\$1 +-\S+ +\S+ +(\S+)", (folder / "model.out").read_text())[1]
    assert value / error == pytest.approx(float(printed), abs=0.002)
