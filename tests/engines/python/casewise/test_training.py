"""TRAINING with BCH weights."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax, logit
from scipy.stats import norm

from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.nesting import nested_models
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood, MemoryBudget
from mplus_boot.engines.python.engine import PythonEngine
from mplus_boot.errors import InputError
from mplus_boot.samples.comparable import require_comparable
from mplus_boot.samples.simulate import require_simulable
from mplus_boot.study.load import load_study
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from tests.engines.python.fitting import estimate, fit_original, fit_resamples, make_model

TRAINED = "CLASSES = c(2); TRAINING = w1 w2 (BCH);"
MIXTURE = "TYPE = MIXTURE;"


def data(n=200):
    """The first class is the smaller, so that ordering classes by size would show."""
    rng = np.random.default_rng(3)
    modal = (rng.random(n) < 0.7).astype(int)
    w = np.array([[1.2, -0.2], [-0.1, 1.1]])[modal]
    y, x = rng.normal(modal), rng.normal(-0.5 * modal)
    return {"y": y, "u": rng.random(n) < 0.35 + 0.3 * modal, "x": x, "w1": w[:, 0], "w2": w[:, 1]}


def trained(columns, model="", variable=""):
    return make_model(columns, model, f"{TRAINED} CATEGORICAL = u; {variable}", MIXTURE)


def test_estimates_are_weighted_moments_and_errors_their_sandwich(monkeypatch):
    monkeypatch.setattr(CasewiseLikelihood, "budget", MemoryBudget(chunk_cells=128))
    d = data()
    fit = fit_original(trained(d, "%OVERALL%\nc ON x;\n%c#1%\ny;"))
    assert fit.proper
    assert (fit.entropy, fit.replicated, fit.classifications) == (None, None, ())
    assert fit.class_sizes == pytest.approx((d["w1"].sum(), d["w2"].sum()))
    logits = estimate(fit, "[c#1]")[0] + estimate(fit, "c#1 ON x")[0] * d["x"]
    log_priors, loglik = log_softmax([logits, 0 * logits], axis=0), 0
    for k, w in enumerate([d["w1"], d["w2"]]):
        mean, share = (w @ d[name] / w.sum() for name in "yu")
        variance = w @ (d["y"] - mean) ** 2 / w.sum()
        error = np.linalg.norm(w * (d["y"] - mean)) / w.sum()
        assert estimate(fit, f"c#{k + 1}: [y]") == pytest.approx((mean, error), abs=1e-3)
        assert estimate(fit, f"c#{k + 1}: y")[0] == pytest.approx(variance, abs=1e-3)
        assert estimate(fit, f"c#{k + 1}: [u$1]")[0] == pytest.approx(-logit(share), abs=1e-3)
        loglik += w @ (log_priors[k] + norm.logpdf(d["y"], mean, variance**0.5))
        loglik += w @ np.log(np.where(d["u"], share, 1 - share))
    assert fit.loglik == pytest.approx(loglik, abs=1e-4)


def test_cases_that_differ_only_in_their_weights_keep_them_in_a_resample():
    d = data()
    model, rows = trained(d, variable="USEV = u w1 w2;"), np.arange(200) // 2
    [fit] = fit_resamples(model, [rows], fit_original(model))
    share = np.average(d["u"][rows], weights=d["w1"][rows])
    assert fit.proper
    assert estimate(fit, "c#1: [u$1]")[0] == pytest.approx(-logit(share), abs=1e-3)


@pytest.mark.parametrize("name", ["u", pytest.param("y", marks=pytest.mark.slow)])
def test_a_negative_proportion_or_variance_gives_no_proper_fit(name):
    d = data()
    d[name] = d[name] * np.where(d["w1"] > 0, 0.1 * (name == "y"), 1)
    assert not fit_original(trained(d, "%OVERALL%\nc ON x;\n%c#1%\ny;")).proper


@pytest.mark.parametrize(
    ("variable", "analysis", "words"),
    [
        ("CLASSES = c(2); TRAINING = w1 w2;", "", "other than by .BCH."),
        ("CLASSES = c(2); TRAINING = w1 w2 (PRIORS);", "", "other than by .BCH."),
        ("CLASSES = c(3); TRAINING = w1 w2 (BCH);", "", "one variable for each class"),
        ("CLASSES = c(2); TRAINING = w1 x (BCH);", "", "in row 1 of the data they sum to"),
        (TRAINED, "ESTIMATOR = ML;", "other than MLR"),
        (TRAINED, "\nDEFINE: w1 = 1 - w2;", "that DEFINE computes"),
    ],
)
def test_what_is_refused_by_line(variable, analysis, words):
    with pytest.raises(InputError, match=words) as refusal:
        PythonEngine().check(make_model(data(), "", variable, MIXTURE + analysis))
    assert refusal.value.where.line


def test_class_probabilities_are_not_taken_for_weights_but_certain_classes_are():
    d = data()
    first = (d["w1"] > 0).astype(float)
    PythonEngine().check(trained(d | {"w1": first, "w2": 1 - first}))
    with pytest.raises(InputError, match="look like class probabilities"):
        PythonEngine().check(trained(d | {"w1": 0.1 + 0.7 * first, "w2": 0.9 - 0.7 * first}))


def test_other_weights_make_another_likelihood_and_none_can_be_simulated():
    d = data()
    one = trained(d, "%OVERALL%\nc ON x@0;")
    other = trained(d | {"w1": d["w1"][::-1], "w2": d["w2"][::-1]}, "%OVERALL%\nc ON x;")
    other = replace(other, name="other")
    assert nested_models([one, other]) == {}
    with pytest.raises(InputError, match="the same BCH weights"):
        require_comparable(Study((one, other), Settings()))
    with pytest.raises(InputError, match="TRAINING is beyond our simulator"):
        require_simulable(one)


@pytest.mark.parametrize("case", ["ccaudek_step3", "garberadamc_step2_bch_moderation"])
def test_against_mplus(corpus, case):
    """Some of the second's weights sum to .999, which leaves its loglikelihood open by 3.1."""
    folder = corpus / "wild/training" / case
    [model] = load_study([folder / "model.inp"], as_mplus=True).models
    ours, theirs = fit_original(model), read_output(folder / "model.out").fit
    assert (ours.status, ours.n, ours.n_parameters) == ("proper", theirs.n, theirs.n_parameters)
    weights = sum(map(model.data.column, model.spec.variables.training))
    unscaled = ours.loglik * weights.mean()
    assert ours.loglik - 0.002 < theirs.loglik < unscaled + 0.002
    assert ours.scaling_factor == pytest.approx(theirs.scaling_factor, abs=2e-4)
    assert ours.class_sizes == pytest.approx(theirs.class_sizes, abs=1e-3)
    for name, *printed in theirs.estimates:
        assert estimate(ours, str(name)) == pytest.approx(printed, abs=0.001 + printed[1] / 300), (
            name
        )
