"""The Python engine against real Mplus runs: each is matched or refused, and none is wrong."""

import csv
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mplus_boot.data.sample import Sample
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.review import review
from mplus_boot.errors import InputError, UnsupportedError
from mplus_boot.results import Op, Status
from mplus_boot.study.load import load_study
from tests.engines.python.fitting import fit_original

# Cases are needed while tests are collected, before the `corpus` fixture can say where they are.
EXPECTED = Path(__file__).resolve().parents[4] / "shared/mplus-corpus/fits/expected.csv"
REFUSED = {
    "ug6_4_ordinal_growth_wlsmv": "WLSMV",
    "ug3_2_censored": "CENSORED",
    "mood_random_intercept_lta": "more than one latent class variable",
    "mood_lta_4_waves": "more than one latent class variable",
    "newsom_lta_2x2": "more than one latent class variable",
    "dating_lta_2x2_probability": "PROBABILITY",
}
# Mplus reached this same maximum from only one of its starts. We reach it from several.
BETTER_REPLICATED = {"iris_lpa_3_full_covariance"}
WRONG_DATA = "lsay_three_step_covariate"
# The growth intercept is 0 in the last class, and we put the other class last.
OTHER_REFERENCE_CLASS = {"ug8_9_binary_lcga"}
BOOTSTRAPPED_ERRORS = {"ug3_16_path_bootstrap"}


def covered():
    if not EXPECTED.is_file():
        return []
    with EXPECTED.open(encoding="utf-8") as file:
        return [case for case in csv.DictReader(file) if case["case"] not in {*REFUSED, WRONG_DATA}]


def fit_input(folder):
    (model,) = load_study([folder / "model.inp"], as_mplus=True).models
    return review(fit_original(model), model, Sample(0, np.arange(len(model.data))), None, True)


@pytest.mark.parametrize("name", REFUSED)
def test_a_model_beyond_the_engine_is_refused_with_its_line(corpus, name):
    with pytest.raises(UnsupportedError, match=rf"line \d+: .*{REFUSED[name]}"):
        fit_input(corpus / "fits" / name)


@pytest.mark.parametrize("case", covered(), ids=lambda case: case["case"])
def test_a_fit_has_the_figures_that_mplus_prints(corpus, case):
    name = case["case"]
    ours = fit_input(corpus / "fits" / name)
    theirs = read_output(corpus / "fits" / name / "model.out").fit
    status = Status.PROPER if name in BETTER_REPLICATED else Status(case["status"])
    assert ours.status is status
    assert (ours.n, ours.n_parameters) == (int(case["n"]), int(case["n_parameters"]))
    # Mplus's own 15-point rule is only so exact.
    slack = 10 if case["family"] == "ordinal_cfa" else 1
    assert ours.loglik == pytest.approx(float(case["loglik"]), abs=0.002 * slack)
    assert ours.scaling_factor == pytest.approx(theirs.scaling_factor, abs=0.0005 * slack)
    assert ours.entropy == pytest.approx(theirs.entropy, abs=0.001)
    assert sorted(ours.class_sizes) == pytest.approx(sorted(theirs.class_sizes), abs=0.1)
    assert_same_fit_indices(ours, theirs)
    if name in OTHER_REFERENCE_CLASS:
        ours, theirs = from_lowest_intercept(ours), from_lowest_intercept(theirs)
    errors = name not in BOOTSTRAPPED_ERRORS | OTHER_REFERENCE_CLASS
    assert_same_estimates(ours, theirs, slack, errors)


def test_a_data_file_with_two_columns_too_many_is_refused_and_matches_without_them(
    corpus, tmp_path
):
    """The published file has 13 columns for 11 names, so it is not the one that made the output."""
    folder = corpus / "fits" / WRONG_DATA
    with pytest.raises(InputError, match="NAMES matches"):
        fit_input(folder)
    records = np.loadtxt(folder / "Step3.dat", dtype=str)
    np.savetxt(tmp_path / "Step3.dat", np.delete(records, [5, 7], axis=1), fmt="%s")
    shutil.copy(folder / "model.inp", tmp_path)
    ours, theirs = fit_input(tmp_path), read_output(folder / "model.out").fit
    assert (ours.status, ours.n, ours.n_parameters) == (
        theirs.status,
        theirs.n,
        theirs.n_parameters,
    )
    assert ours.loglik == pytest.approx(theirs.loglik, abs=0.002)


def assert_same_fit_indices(ours, theirs):
    assert ours.df == theirs.df
    if theirs.loglik_h1 is not None:
        assert ours.loglik_h1 == pytest.approx(theirs.loglik_h1, abs=0.002)
    assert ours.chi2 == pytest.approx(theirs.chi2, abs=0.002 + 2e-4 * (theirs.chi2 or 0))
    # Later versions of Mplus keep the TLI between 0 and 1, and so do we.
    tli = theirs.tli and min(max(theirs.tli, 0), 1)
    assert (ours.cfi, ours.tli, ours.rmsea, ours.srmr) == pytest.approx(
        (theirs.cfi, tli, theirs.rmsea, theirs.srmr), abs=0.0006
    )


def assert_same_estimates(ours, theirs, slack, errors):
    found, printed = by_name(ours), by_name(theirs)
    assert printed
    for name, pairs in printed.items():
        our_pairs = found.get(name, [(0, 0)] * len(pairs))
        for (our_value, our_error), (value, error) in zip(our_pairs, pairs, strict=True):
            assert our_value == pytest.approx(value, abs=slack * (0.001 + 0.005 * error)), name
            if errors:
                assert our_error == pytest.approx(error, abs=slack * (0.001 + 0.005 * error)), name


def from_lowest_intercept(fit):
    """The same fit with `[i]` and the thresholds measured from the lowest class's `[i]`."""
    parameters, values = fit.estimates.parameters, fit.estimates.values
    intercepts = np.array([(p.lhs, p.op) == ("i", Op.MEAN) for p in parameters])
    moving = intercepts | [p.op is Op.THRESHOLD for p in parameters]
    moved = values - moving * values[intercepts].min()
    return replace(fit, estimates=replace(fit.estimates, values=moved))


def as_printed(pair):
    return np.round(pair, 3).tolist()


def by_name(fit):
    """Estimates and errors under names that do not depend on the order of the classes."""
    named = defaultdict(list)
    for (block, lhs, op, rhs), value, error in fit.estimates:
        if fit.class_sizes and not block:
            continue  # class logits are measured from the last class; the sizes are compared
        ends = sorted([lhs, rhs]) if op is Op.WITH else [lhs, rhs]
        named["" if fit.class_sizes else block, op, *ends].append((value, error))
    return {name: sorted(pairs, key=as_printed) for name, pairs in named.items()}
