"""The Python engine against real Mplus runs that it was not built on."""

import csv
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from mplus_boot.data.cases import select_cases
from mplus_boot.data.sample import Sample
from mplus_boot.engines.fixed_correlations import with_fixed_correlations
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.review import review
from mplus_boot.errors import InputError
from mplus_boot.results import Fault, Op
from mplus_boot.study.load import load_study
from tests.engines.python.fitting import fit_original
from tests.engines.python.plain_loglik import plain_loglik

# Cases are needed while tests are collected, before the `corpus` fixture can say where they are.
WILD = Path(__file__).resolve().parents[4] / "shared/mplus-corpus/wild"
COVERED = {
    "cfa", "complex", "factor_mixture", "gmm", "growth", "lca", "logistic", "lpa", "multigroup",
    "ordinal_cfa", "path", "sem", "three_step", "count", "probit", "censored", "data_transform",
}  # fmt: skip
TESTED_ELSEWHERE = {
    "lta", "weight", "wlsmv", "wlsmv_multigroup", "efa_esem", "twolevel", "twolevel_random_slope",
    "random_slope", "tscores", "constraint_variables",
}  # fmt: skip
REFUSED = {
    "jrosen48_i_16c5",  # RESCOVARIANCES is another likelihood
    "craigenders_ex20",  # a categorical outcome is a predictor
}
# Proper for us, at the maximum for which Mplus prints its first-order derivative warning.
WARNED_BY_MPLUS = {
    "gengrui_zhan_allupi_103",  # more parameters than cases, which is harmless
    "dinanajiarch_simple_unstable_c4",  # here we fix a threshold at 15, and Mplus stops short of it
    "winterwang_lca04_f",
}
SLOW = {
    "secastroal_tso_h1_m30", "secastroal_msst_wide_trunc_n200_i3_nt45_na0_2", "jrosen48_i_ba5e",
    "jrosen48_t", "karelveldkam_mixirt_3d_1start",
}  # fmt: skip


def cases(covered):
    if not WILD.is_dir():
        return []
    with (WILD / "expected.csv").open(encoding="utf-8") as file:
        # casewise/test_training.py has the runs with TRAINING.
        rows = [row for row in csv.DictReader(file) if row["family"] != "training"]
    return [r for r in rows if (r["family"] in COVERED and r["case"] not in REFUSED) is covered]


def model_of(case):
    (model,) = load_study(
        [WILD / case["family"] / case["case"] / "model.inp"], as_mplus=True
    ).models
    return model


@pytest.mark.usefixtures("corpus")
def test_the_other_families_are_refused():
    for case in cases(covered=False):
        # These have test modules of their own.
        if case["family"] not in TESTED_ELSEWHERE:
            with pytest.raises(InputError):
                fit_original(model_of(case))


@pytest.mark.usefixtures("corpus")
def test_the_review_bars_only_one_unidentified_model_that_mplus_accepts():
    barred = {}
    for case in cases(covered=True) + cases(covered=False):
        printed = read_output(WILD / case["family"] / case["case"] / "model.out").solutions
        if len(printed) == 1 and printed[0].fit.proper:
            with suppress(InputError):  # no cases to resample
                model = model_of(case)
                fit = review(
                    printed[0].fit, model, Sample(0, np.arange(len(model.data))), None, False
                )
                barred |= {} if fit.proper else {case["case"]: fit.faults}
    assert barred == {"askurz_model10_1_b": (Fault.UNIDENTIFIABLE,)}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case, id=case["case"], marks=[pytest.mark.slow] if case["case"] in SLOW else []
        )
        for case in cases(covered=True)
    ],
)
def test_a_fit_matches_mplus_or_is_a_higher_maximum(case):
    model = model_of(case)
    (printed,) = read_output(WILD / case["family"] / case["case"] / "model.out").solutions
    original = Sample(0, np.arange(len(model.data)))
    ours, theirs = review(fit_original(model), model, original, None, True), printed.fit
    assert (ours.n, ours.n_parameters) == (theirs.n, theirs.n_parameters)
    columns = select_cases(model.spec, model.data).columns
    # Mplus's own rule of integration is only so exact.
    integrated = ("ordinal_cfa", "factor_mixture", "logistic", "count", "probit")
    slack = 0.05 if case["family"] in integrated else 0.01
    if case["case"] == "craigenders_ex19":  # by 500 Monte Carlo points; see test_indicators.py
        slack = 0.15
    if printed.h1_failed:  # its loglikelihood is wrong, and its estimates have three decimals
        assert ours.loglik == pytest.approx(plain_loglik(theirs.estimates, columns), abs=0.5)
    elif ours.loglik > theirs.loglik + slack:
        assert ours.loglik == pytest.approx(plain_loglik(ours.estimates, columns), abs=1e-3)
        assert Fault.NO_CONVERGENCE not in ours.faults
        return
    else:
        assert ours.loglik == pytest.approx(theirs.loglik, abs=slack)
    if case["family"] in ("count", "probit", "censored", "data_transform"):
        found = {name: (value, error) for name, value, error in ours.estimates}
        found |= {n._replace(lhs=n.rhs, rhs=n.lhs): v for n, v in found.items() if n.op is Op.WITH}
        for name, value, error in theirs.estimates:
            # In one case Mplus's iterations stop 0.01 below the maximum.
            assert found[name][0] == pytest.approx(value, abs=0.001 + error / 10)
            assert found[name][1] == pytest.approx(error, abs=0.001, rel=0.02)
        assert ours.scaling_factor == pytest.approx(theirs.scaling_factor, abs=0.001)
    if case["case"] in WARNED_BY_MPLUS:
        assert (ours.proper, theirs.faults) == (True, (Fault.SINGULAR_SCORE_PRODUCT,))
    elif theirs.faults != (Fault.NOT_REPLICATED,):
        assert ours.proper == with_fixed_correlations(theirs).proper
