"""auxiliary.csv and its report, from made-up classifications and from whole runs."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from mplus_boot import pipeline
from mplus_boot.analyses.auxiliary import auxiliary_estimates, auxiliary_of_fit
from mplus_boot.analyses.resampling import series
from mplus_boot.cli.app import app
from mplus_boot.report.auxiliary import auxiliary_elements, interval_of
from mplus_boot.report.elements import Table
from mplus_boot.report.outline import build_report
from mplus_boot.report.sections.auxiliary import (
    auxiliary_finding,
    auxiliary_method,
    auxiliary_results,
    auxiliary_section,
)
from mplus_boot.results import AuxiliaryFigure, Classification, FitResult, Status
from mplus_boot.run.series import Fits
from mplus_boot.run.storage.encoding import _pack, _unpack, fit_of
from mplus_boot.study.load import load_study
from mplus_boot.study.settings import Labels, Settings
from mplus_boot.study.study import Study
from mplus_boot.summaries.auxiliary import Relation, auxiliary_table
from mplus_boot.summaries.tables import AuxiliaryEstimate
from mplus_boot.summaries.three_step import ByClass
from mplus_boot.syntax.third_step import ThirdStep
from tests.engines.python.fitting import fit_original, make_model
from tests.stand_in import use

N = 120
RNG = np.random.default_rng(1)
CLASS = np.arange(N) % 3
DATA = {
    "p": 9.0 * CLASS + RNG.normal(size=N),
    "x": RNG.normal(CLASS),
    "z": RNG.normal(size=N),
    "y": np.where(np.arange(N) < 9, np.nan, RNG.normal(CLASS > 0)),
    "u": 1 + (RNG.random(N) < 0.2 + 0.25 * CLASS),
    "w": RNG.integers(1, 4, N),
    "school": np.arange(N) // 6,
}


def mixture(variable, analysis="", **columns):
    variable = f"USEVARIABLES = p; CLASSES = c(3);\n{variable}"
    return make_model(DATA | columns, "", variable, f"TYPE = MIXTURE {analysis}")


def classified(rows=None, order=(0, 1, 2), sure=1.0):
    """A fit that gives each case's own class the probability `sure`."""
    rows = np.arange(N) if rows is None else rows
    posterior = (np.eye(3) * (3 * sure - 1) / 2 + (1 - sure) / 2)[np.array(order)[CLASS[rows]]]
    classes = Classification.of("c", posterior, rows, np.ones(len(rows)), N, False)
    return FitResult(classifications=(classes,))


def table(model, fit=None):
    return auxiliary_of_fit(model, fit or classified(), 0.05)


def resampled(model, count=20, alpha=0.05, spoil=lambda number, fit: fit):
    """The table, from resamples whose classes come in any order; and those resamples."""
    study = Study((model,), Settings(samples=count, alpha=alpha))
    [own] = series(study, {})
    samples = [own.source.sample(number) for number in range(1, count + 1)]
    records = [
        (s.number, "m", spoil(s.number, classified(s.rows, np.roll(range(3), s.number))))
        for s in samples
    ]
    fits = Fits("", "", "", {"m": classified()}, {own.name: samples}, count, lambda *_: records)
    assert auxiliary_estimates(study, fits, [])["resamples"].isna().all()
    return auxiliary_estimates(study, fits, ["m"]), samples


def test_with_certain_classes_bch_gives_the_plain_means_and_welchs_test():
    rows = table(mixture("AUXILIARY = y (BCH) u (BCH);")).groupby("variable")
    y, groups = rows.get_group("y"), pd.Series(DATA["y"]).groupby(CLASS)
    means, variances = groups.mean(), groups.var(ddof=0) / groups.count()
    assert y["quantity"].tolist() == ["mean"] * 3 + ["overall"] + ["difference"] * 3
    assert (y["n"] == N - 9).all()
    assert y[["estimate", "se"]][:3].to_numpy() == pytest.approx(np.c_[means, variances**0.5])
    overall = ((means - np.average(means, weights=1 / variances)) ** 2 / variances).sum()
    first_pair = (means[0] - means[1]) ** 2 / (variances[0] + variances[1])
    assert y["chi2"][3:5].tolist() == pytest.approx([overall, first_pair])
    assert y["p"].iloc[3] == pytest.approx(stats.chi2.sf(overall, 2))
    u = rows.get_group("u")[:3]
    assert (set(u["quantity"]), set(u["category"])) == ({"proportion"}, {2})
    assert u["estimate"].tolist() == pytest.approx(
        [np.mean(DATA["u"][k::3] == 2) for k in range(3)]
    )


def test_frequency_weights_sampling_weights_and_clusters():
    own = (CLASS == 0) & ~np.isnan(DATA["y"])
    y, w, school = (DATA[name][own] for name in ("y", "w", "school"))
    mean = np.average(y, weights=w)
    terms = w * (y - mean) / w.sum()
    for variable, analysis, variance in (
        ("FREQWEIGHT = w;", ";", np.sum(terms**2 / w)),
        ("WEIGHT = w;", ";", np.sum(terms**2)),
        ("WEIGHT = w; CLUSTER = school;", "COMPLEX;", sum(np.bincount(school, terms) ** 2) / 0.95),
    ):
        first = table(mixture(f"AUXILIARY = y (BCH); {variable}", analysis)).iloc[0]
        assert (first["estimate"], first["se"]) == pytest.approx((mean, variance**0.5))


def test_define_and_a_missing_covariate():
    plain = table(mixture("AUXILIARY = (R3STEP) x y;"))
    halved = table(mixture("AUXILIARY = (R3STEP) h y;", ";\nDEFINE: h = x / 2;"))
    assert (plain["n"] == N - 9).all()
    assert halved["estimate"][:6].tolist() == pytest.approx(2 * plain["estimate"][:6], abs=1e-4)
    assert (
        len(plain.query("variable == 'x'").value_counts(["latent_class", "reference_class"])) == 6
    )


@pytest.mark.parametrize(
    ("variable", "columns", "sure", "remark"),
    [
        ("(R3STEP) x z", {"z": 2 * DATA["x"]}, 1, "no results for the covariates, because one"),
        ("u (R3STEP)", {"u": (DATA["z"] > 0) * (CLASS > 0)}, 1, "A slope of u is infinite"),
        ("x z (R3STEP)", {}, 1, "Mplus may take the last one alone"),
        ("u (BCH)", {"u": (DATA["z"] > 0) * (CLASS > 0)}, 0.9, "outside the range from 0 to 1"),
        ("y (BCH)", {"y": np.nan * CLASS}, 1, "no results for y, because it does not vary"),
    ],
)
def test_what_is_left_out_or_doubtful_is_said_once(variable, columns, sure, remark):
    model = mixture(f"AUXILIARY = {variable};", **columns)
    [shown] = auxiliary_elements(model, classified(sure=sure), 0.05)
    assert (shown.note if isinstance(shown, Table) else shown.text).count(remark) == 1
    assert not np.isinf(table(model, classified(sure=sure))["estimate"]).any()


def test_bootstrap_intervals_and_tests_by_hand():
    rows, samples = resampled(mixture("AUXILIARY = w (BCH);"))
    means = np.array([pd.Series(DATA["w"][s.rows]).groupby(CLASS[s.rows]).mean() for s in samples])
    pair, error = rows.iloc[4], np.std(means[:, 0] - means[:, 1], ddof=1)
    spread, error = means.std(axis=0, ddof=1), max(error, pair["se"])
    assert set(spread > rows["se"][:3]) == {True, False}
    assert rows["bootstrap_se"][:3].tolist() == pytest.approx(np.maximum(spread, rows["se"][:3]))
    limits = stats.t.interval(0.95, 19, pair["estimate"], error)
    assert (pair["bootstrap_low"], pair["bootstrap_high"]) == pytest.approx(limits)
    assert pair["bootstrap_p"] == pytest.approx(2 * stats.t.sf(abs(pair["estimate"]) / error, 19))
    steps = np.diff(rows["estimate"][:3])
    wald = steps @ np.linalg.solve(np.cov(np.diff(means).T), steps)
    hotelling = stats.f.sf(min(wald, rows["chi2"][3]) * 18 / (2 * 19), 2, 18)
    assert rows["bootstrap_p"][3] == pytest.approx(hotelling)
    assert rows["bootstrap_f"][3] == pytest.approx(stats.f.isf(hotelling, 2, 18))


def test_a_class_without_events_has_the_standard_error_of_agresti_and_coull():
    rows, _ = resampled(mixture("AUXILIARY = u (BCH);", u=np.where(CLASS == 0, 1, DATA["u"])))
    none, n = rows.iloc[0], N // 3 + 4
    assert none["estimate"] == 0 and np.isnan(none["high"]) and "same value" in none["remark"]
    assert none["bootstrap_se"] == pytest.approx(np.sqrt(2 / n * (1 - 2 / n) / n))
    assert rows["bootstrap_se"][4] > rows["bootstrap_se"][1] and not rows["remark"][1]


def test_a_short_run_is_not_said_to_have_lost_resamples():
    estimate = ByClass(np.arange(2.0), np.array([[0, -1.0], [1, 0]]), np.eye(2))
    short = Relation(ThirdStep.BCH, "y", estimate=estimate, covariance=np.eye(2), resamples=3)
    [remark] = set(auxiliary_table({"m": [replace(short, draws=[estimate] * 3)]}, 0.05)["remark"])
    assert remark == "A bootstrap interval needs at least 10 resamples, and this run has 3."


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (1.002, 1.08, "[1.002, 1.080]"),
        (0.998, 1.08, "[1.00, 1.08]"),
        (0.9, 0.997, "[0.900, 0.997]"),
    ],
)
def test_an_interval_that_excludes_one_does_not_seem_to_end_there(low, high, text):
    row = AuxiliaryEstimate.read(table(mixture("AUXILIARY = x (R3STEP);")))[0]
    assert (
        interval_of(replace(row, se=0.02, low_odds_ratio=low, high_odds_ratio=high), False) == text
    )


@pytest.mark.parametrize(
    ("spoil", "remark"),
    [
        (
            lambda n, fit: replace(fit, status=Status.NOT_CONVERGED) if n > 9 else fit,
            "Only 9 of 20",
        ),
        (lambda n, fit: FitResult(batched=True), "do not give the cases' classes"),
        (lambda n, fit: classified(), "draws other resamples"),
    ],
)
def test_resamples_that_give_no_interval(spoil, remark):
    rows, _ = resampled(mixture("AUXILIARY = z (BCH);"), spoil=spoil)
    assert rows["bootstrap_se"].isna().all()
    assert rows["remark"].str.contains(remark).all()


@pytest.mark.parametrize("count", [1, 4])
def test_resamples_with_other_classes_count_and_are_mentioned_unless_they_are_few(count):
    def other_classes(number, fit):
        [own] = fit.classifications
        modal = np.where((own.modal >= 0) & (number <= count), np.arange(N) // 7 % 3, own.modal)
        return replace(fit, classifications=(replace(own, modal=modal),))

    rows, _ = resampled(mixture("AUXILIARY = z (BCH);"), spoil=other_classes)
    assert (rows["resamples"] == 20).all()
    assert rows["remark"].str.contains(f"In {count} of 20 resamples some").all() == (count > 1)


@pytest.mark.parametrize(("alpha", "has_interval"), [(0.2, False), (0.3, True)])
def test_a_slope_may_be_infinite_in_a_few_resamples_only(alpha, has_interval):
    u = np.where(CLASS > 0, DATA["z"] > 0, np.arange(N) == 0)
    rows, samples = resampled(mixture("AUXILIARY = u (R3STEP);", u=u), alpha=alpha)
    separated = sum(not u[s.rows][CLASS[s.rows] == 0].any() for s in samples)
    assert 0.2 < separated / 20 < 0.3
    assert (rows["bootstrap_se"][0] < 1.5) == has_interval
    assert ("too many resamples" in rows["remark"][0]) != has_interval
    assert rows["bootstrap_se"][3] < 1.5  # class 3 against class 2


def test_what_mplus_printed_is_taken_unless_ours_only_adds_digits():
    model = mixture("AUXILIARY = u (BCH);")
    ours = table(model)
    printed = (
        AuxiliaryFigure("bch", "u", 1, None, round(1 + ours["estimate"][0], 3), 0.5, None),
        AuxiliaryFigure("bch", "u", 2, None, 1.99, 0, None),
        AuxiliaryFigure("bch", "u", None, None, None, None, 7.0),
    )
    head = _unpack(_pack({"status": "proper", "faults": [], "auxiliary": printed}))
    rows = table(model, replace(classified(), auxiliary=fit_of(head).auxiliary))
    assert rows["estimate"][:3].tolist() == [ours["estimate"][0], 0.99, ours["estimate"][2]]
    assert rows["se"][:2].tolist() == pytest.approx([0.5, np.nan], nan_ok=True)
    assert rows["p"][3] == pytest.approx(np.exp(-3.5))
    alone = table(model, FitResult(auxiliary=printed))
    assert alone["estimate"][1] == 0.99
    assert "no bootstrap intervals for u" in alone["remark"][0]


@pytest.mark.parametrize(
    ("engine", "samples"),
    [("python", 0), ("python", 10), pytest.param("mplus", 10, marks=pytest.mark.slow)],
)
def test_a_run_reports_the_third_steps_from_its_folder_alone(
    tmp_path, monkeypatch, engine, samples
):
    use.in_process(monkeypatch)
    np.savetxt(tmp_path / "d.dat", np.nan_to_num(np.c_[*DATA.values()], nan=-99))
    (tmp_path / "m.inp").write_text(
        f"DATA: FILE = d.dat;\nVARIABLE: NAMES = {' '.join(DATA)}; USEV = p; CLASSES = c(3);\n"
        "MISSING = ALL (-99); AUXILIARY = x (R3STEP) z (R3STEP) y (BCH);\n"
        "ANALYSIS: TYPE = MIXTURE; STARTS = 0;\nMODEL: %c#1% [p*0]; %c#2% [p*9]; %c#3% [p*18];"
    )
    settings = {"samples": samples, "jobs": 1, "engine": engine, "mplus": list(use.command())}
    study = load_study([tmp_path / "m.inp"], settings)
    run = pipeline.begin(study, "run", tmp_path / "results")
    pipeline.fit_here(run, print)
    (tmp_path / "d.dat").unlink()
    found = pipeline.summarise(type(run.folder).open(tmp_path / "results").latest())
    rows = found.tables["auxiliary"].query("quantity == 'mean'")
    assert rows["estimate"].tolist() == pytest.approx(pd.Series(DATA["y"]).groupby(CLASS).mean())
    assert (rows["resamples"].fillna(0) == samples).all()
    assert not any("AUXILIARY" in note for note in found.notes + found.remarks)
    assert auxiliary_finding(found) == (
        "Allowing for classification error in m, class membership is associated with the "
        "covariate x, but not significantly with z. The classes differ in y."
    )
    first = rows.iloc[0]
    in_words = (
        f"{first.estimate:.2f} (95% CI [{first.bootstrap_low if samples else first.low:.2f}, "
    )
    assert in_words in list(auxiliary_results(found))[-1]
    assert ("repeated all three steps" in auxiliary_method(found)) == bool(samples)
    covariates, outcomes = auxiliary_section(found).elements
    assert (len(covariates.bands), len(outcomes.bands)) == (6, 3)
    test = "F(2, 8)" if samples else "chi-square(2)"
    assert test in [each.heading for each in covariates.columns]
    assert f"{test} = " in outcomes.bands[0]
    labels = Labels(items={"x": "Age", "y": "Pay"}, classes={"m": {"c#2": "Mid"}})
    settings = found.study.settings.model_copy(update={"labels": labels})
    named = replace(found, study=replace(found.study, settings=settings))
    covariates, outcomes = auxiliary_section(named).elements
    assert (covariates.columns[0].cells[0].text, outcomes.columns[0].cells[1].text) == (
        "Age",
        "2. Mid",
    )
    assert "2 (Mid)" in " ".join(covariates.bands)
    assert re.search(
        r"covariate Age .* differed in Pay .* class 2 \(Mid\)", " ".join(auxiliary_results(named))
    )
    [references] = (each for each in build_report(found).sections if each.heading == "References")
    assert sum(each.opening.startswith(("Asp", "Bakk")) for each in references.elements) == 3


def test_against_mpluss_r3step(corpus):
    path = corpus / "fits/cheating_r3step/model.inp"
    [model] = load_study([path]).models
    rows = table(model, fit_original(model)).query("latent_class == 1")
    assert rows[["estimate", "se"]].round(3).to_numpy().tolist() == [[0.698, 0.255], [0.241, 0.46]]
    odds = rows[["odds_ratio", "low_odds_ratio", "high_odds_ratio", "n"]].iloc[0]
    assert odds.tolist() == pytest.approx([2.009, 1.220, 3.310, 315], abs=0.001)


@pytest.mark.slow  # the input asks for TECH14
def test_fit_prints_the_third_step(corpus):
    path = corpus / "fits/cheating_r3step/model.inp"
    printed = CliRunner().invoke(app, ["fit", str(path), "--engine", "python"]).stdout
    assert ["gpa", "0.698", "0.255", "2.01"] in [line.split()[:4] for line in printed.split("\n")]
