"""The four analyses, from small inputs to their tables, through the Python engine."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mplus_boot import pipeline
from mplus_boot.analyses.candidates import features, sample_count
from mplus_boot.analyses.summarising import findings_of
from mplus_boot.data.cases import select_cases
from mplus_boot.errors import InputError
from mplus_boot.report.simulation import missing_values
from mplus_boot.results import Op, Parameter
from mplus_boot.samples.design import design_of
from mplus_boot.samples.resample import Bootstrap, Half
from mplus_boot.samples.simulate import Simulation
from mplus_boot.study.load import load_study

N = 120
MIXTURE = "USEV = y x1; CLASSES = c({});\nANALYSIS: TYPE = MIXTURE;"
MODELS = {
    "one": "USEV = y x1;\nMODEL: y ON x1;",
    "same": "USEV = y x1;\nMODEL: y ON x1*2;",
    "other": "USEV = y x2;\nMODEL: y ON x2;",
    "two": "USEV = y x1 x2;\nMODEL: y ON x1 x2;",
    "wrong": "USEV = y x2 x3;\nMODEL: y ON x2 x3;",
    "robust": "USEV = y x1 x2;\nANALYSIS: ESTIMATOR = MLR;\nMODEL: y ON x1 x2;",
    "mlm": "USEV = y x1 x2;\nANALYSIS: ESTIMATOR = MLM;\nMODEL: y ON x1 x2;",
    "mlm1": "USEV = y x1;\nANALYSIS: ESTIMATOR = MLM;\nMODEL: y ON x1;",
    "mlmv": "USEV = y x1 x2;\nANALYSIS: ESTIMATOR = MLMV;\nMODEL: y ON x1 x2;",
    "fixed": "USEV = y x1 x2;\nMODEL: y ON x1@0.3 x2@0.3; y@1; [y@0];",
    "part": "USEV = y x1 x2; USEOBS = x2 GT 0;\nMODEL: y ON x1@0.3 x2@0.3; y@1; [y@0];",
    "tenths": "USEV = y x1 x2;\nDEFINE: x2 = 10 * x2;\nMODEL: y ON x1 x2;",
    "counts": "USEV = y x1; COUNT = y (nbh);\nMODEL: y ON x1;",
    **{f"c{k}": MIXTURE.format(k) for k in (1, 2, 3)},
}
DATA = np.random.default_rng(4).standard_normal((N, 4)).round(4)
DATA[:, 0] += DATA[:, 1]


@pytest.fixture
def study_of(tmp_path):
    np.savetxt(tmp_path / "data.dat", DATA, fmt="%.4f")
    for name, text in MODELS.items():
        head = "DATA: FILE = data.dat;\nVARIABLE: NAMES = y x1-x3;\n"
        (tmp_path / f"{name}.inp").write_text(head + text)

    def load(models, **settings):
        paths = [tmp_path / f"{name}.inp" for name in models.split()]
        return load_study(paths, {"engine": "python", "jobs": 1, **settings})

    return load


@pytest.fixture
def run_of(study_of, tmp_path):
    def fit(analysis, models, **settings):
        run = pipeline.begin(study_of(models, **settings), analysis, tmp_path / "out")
        pipeline.fit_here(run, lambda message: None)
        return run

    return fit


@pytest.fixture
def analyse(run_of):
    return lambda *arguments, **settings: pipeline.summarise(run_of(*arguments, **settings))


def least_squares(rows, *predictors):
    """The slopes, their ML standard errors, and the deviance less its constant."""
    x, y = np.column_stack([np.ones(len(rows)), DATA[rows][:, predictors]]), DATA[rows, 0]
    slopes, [rss], *_ = np.linalg.lstsq(x, y)
    errors = np.sqrt(rss / len(y) * np.diag(np.linalg.inv(x.T @ x)))
    return slopes[1:], errors[1:], len(y) * np.log(rss)


def test_run_equals_least_squares_on_the_same_resamples(analyse):
    found = analyse("run", "one two", samples=60, nested="one:two")
    source = Bootstrap(design_of(found.study), 1)
    draws = [source.sample(number).rows for number in range(1, 61)]
    gains = np.array([least_squares(rows, 1)[2] - least_squares(rows, 1, 2)[2] for rows in draws])
    wins = found.tables["selection"].set_index(["criterion", "model"])["wins"]
    assert wins["aic", "two"] == (gains > 2).sum() > 0
    assert wins["bic", "one"] == (gains < np.log(N)).sum()
    assert found.tables["tests"]["rejections"].item() == (gains > stats.chi2.isf(0.05, 1)).sum()
    assert len(found.tables["fits"]) == 2 * 61
    assert len(pd.concat(found.estimates())) == (3 + 4) * 61


@pytest.mark.parametrize("analysis", ["run", "parametric", "power", "split"])
def test_without_samples_only_the_original_data_are_summarised(analyse, analysis):
    found = analyse(analysis, "one other", samples=0)
    assert found.tables["choices"]["model"].tolist() == ["one"] * 3
    assert found.tables["fits"]["sample"].tolist() == [0, 0]
    assert not {"selection", "split", "distributions"} & set(found.tables)


def test_an_unfinished_run_says_so(run_of):
    run = run_of("run", "one two", samples=10)
    fits = run.fits()
    fits = replace(fits, tables={name: table[:8] for name, table in fits.tables.items()})
    found = findings_of("run", run.study, fits)
    assert set(found.tables["selection"]["samples"]) == {4}
    assert "4 of 10 samples" in found.notes[-1]


def test_equivalent_models_are_pointed_out(analyse):
    found = analyse("run", "same one other", samples=20)
    assert found.tables["selection"]["wins"].tolist()[:3] == [20, 0, 0]
    assert "same and one seem to be equivalent" in found.notes[0]
    assert "split their wins" not in found.notes[0]


def test_equivalent_models_that_fail_in_different_samples_are_said_to_split_their_wins(run_of):
    run = run_of("run", "same one other", samples=20)
    fits = run.fits()
    [(name, table)] = fits.tables.items()
    fails = (table["model"] == "same") & (table["sample"] <= 3)
    table = table.assign(status=table["status"].mask(fails, "not_converged"))
    found = findings_of("run", run.study, replace(fits, tables={name: table}))
    assert "in 3 of the samples one has a proper fit that same lacks" in found.notes[0]


def test_a_changed_rule_needs_no_new_fits(run_of, study_of):
    run = run_of("run", "one two", samples=10)
    rules = {"large": {"lowest": "bic", "where": "n_parameters > 3"}}
    table = pipeline.summarise(run, study_of("one two", rules=rules)).tables["selection"]
    assert table.query("criterion == 'large'")["wins"].tolist() == [0, 10, 0]


@pytest.mark.parametrize(
    ("models", "settings", "message"),
    [
        ("one two", {"nested": "two:one"}, "must have fewer"),
        ("one other", {"nested": "one:other"}, "must have fewer"),
        ("one wrong", {"nested": "one:wrong"}, "it fits better"),
        ("one two", {"nested": "one:one"}, "twice"),
        ("one robust", {"nested": "one:robust"}, "same ESTIMATOR"),
        ("one mlm", {"nested": "one:mlm"}, "same ESTIMATOR"),
        ("one mlmv", {"nested": "one:mlmv"}, "the same ESTIMATOR"),
        ("mlm1 mlm", {"nested": "mlm1:mlm"}, "same predictors"),
        ("one two", {"criteria": "bicc"}, "Did you mean `bic`"),
        ("one two", {"rules": {"aic": {"lowest": "bic"}}}, "not a criterion's"),
        ("one two", {"rules": {"r": {"lrt": "one, tow"}}}, "Did you mean `two`"),
        ("one two other", {"rules": {"r": {"lrt": "one, two, other"}}}, "must have fewer"),
        ("one two", {"rules": {"r": {"lowest": "bic", "where": "entropy > .7"}}}, "is a mixture"),
    ],
)
def test_mistakes_are_refused_before_the_samples(run_of, models, settings, message):
    with pytest.raises(InputError, match=message):
        run_of("run", models, **settings)


@pytest.mark.parametrize("settings", [{"nested": "c2:c3"}, {"rules": {"r": {"lrt": "c2, c3"}}}])
def test_classes_are_never_tested_against_a_chi_square(run_of, settings):
    with pytest.raises(InputError, match="not chi-square distributed"):
        run_of("run", "c2 c3", **settings)


def test_plain_inputs_have_their_number_of_classes_as_a_feature(study_of):
    assert features(study_of("c1 c2")) == {"classes": {"c1": "1", "c2": "2"}}
    assert features(study_of("one two")) == {}
    assert [sample_count(study_of(models)) for models in ("c1 c2", "one two")] == [100, 1000]


def test_parametric_rejects_the_wrong_model_and_finds_the_nesting(analyse):
    found = analyse("parametric", "one other two", samples=59, criteria="bic aic")
    verdicts = found.tables["verdicts"]
    assert verdicts["retained"].tolist() == [True, False, None] * 2
    assert verdicts["p_saturated"].isna().all()  # a regression is its own saturated model
    assert "one in two; other in two" in found.notes[0]
    assert found.planned == 3 * 59


def test_parametric_fits_only_the_contenders(analyse):
    found = analyse("parametric", "one other two", samples=5, parametric={"contenders": "one,two"})
    assert set(found.tables["fits"].query("sample > 0")["model"]) == {"one", "two"}
    assert found.tables["verdicts"]["retained"].isna().all()


@pytest.mark.parametrize(
    ("settings", "needed"),
    [({"samples": 38}, "39"), ({"samples": 39}, None), ({"alpha": 0.001}, "1,999"), ({}, None)],
)
def test_parametric_says_before_any_fit_that_its_samples_are_too_few(
    study_of, tmp_path, settings, needed
):
    told = []
    pipeline.begin(study_of("one two", **settings), "parametric", tmp_path / "out", told.append)
    assert [f"at least {needed} samples" in note for note in told] == ([True] if needed else [])


@pytest.mark.usefixtures("short_search")
def test_the_test_of_classes_simulates_from_the_smaller_model(analyse):
    found = analyse("parametric", "c1 c2", samples=45, parametric={"tests_only": True})
    [test] = found.tables["bootstrap_tests"].query("kind == 'classes'").itertuples()
    fits = found.tables["fits"].query("status == 'proper'")
    assert set(fits["series"]) == {"original", "from c1"}
    logliks = fits.pivot(index="sample", columns="model", values="loglik").dropna()
    gains = logliks["c2"] - logliks["c1"]
    assert test.p == (gains >= gains[0]).mean() < 0.05  # y and x1 correlate, which c1 denies
    assert "selection" not in found.tables


def test_a_model_beyond_the_simulator_is_refused(run_of):
    with pytest.raises(InputError, match="cannot simulate from counts"):
        run_of("parametric", "counts")


def test_power_simulates_from_the_winner_at_four_sizes(analyse):
    found = analyse("power", "other one", samples=10)
    fits = found.tables["fits"].query("sample > 0")
    assert sorted(set(fits["n"])) == sorted(set(found.tables["orders"]["n"])) == [60, 120, 240, 480]
    assert found.tables["needed"].iloc[0].tolist() == ["bic", "one", 0.8, 60]
    assert found.tables["selection"]["rate_adjusted"].isna().all()


def test_other_criteria_do_not_change_what_power_is_said_to_have_simulated(run_of, study_of):
    settings = {"samples": 3, "power": {"sizes": "100"}}
    run = run_of("power", "one two", **settings)
    rules = {"large": {"lowest": "bic", "where": "n_parameters > 3"}}
    found = pipeline.summarise(run, study_of("one two", criteria="large", rules=rules, **settings))
    assert found.tables["choices"]["model"].item() == "two"
    assert found.tables["population"]["model"].item() == "one"


@pytest.mark.parametrize(
    ("models", "settings", "message"),
    [
        ("c1 c2", {"nested": "c1:c2"}, "not chi-square distributed"),
        ("one wrong", {"nested": "one:wrong"}, "it fits better"),
        ("one two", {"criteria": "bicc"}, "Did you mean `bic`"),
    ],
)
def test_a_later_summary_refuses_what_a_run_would(run_of, study_of, models, settings, message):
    run = run_of("run", models, samples=0)
    with pytest.raises(InputError, match=message):
        pipeline.summarise(run, study_of(models, samples=0, **settings))


def test_power_from_a_population_that_is_no_candidate(analyse, tmp_path):
    own = {"population": str(tmp_path / "fixed.inp"), "sizes": "100"}
    found = analyse("power", "one two", samples=300, nested="one:two", power=own)
    noncentrality = 100 * np.log1p(0.3**2 * DATA[:, 2].var())
    expected = stats.ncx2.sf(stats.chi2.isf(0.05, 1), 1, noncentrality)
    assert found.tables["tests"]["rejection_rate"].item() == pytest.approx(expected, abs=0.07)
    assert "needed" not in found.tables
    assert not found.notes


def test_power_says_if_its_population_has_only_some_of_the_cases(analyse, tmp_path):
    own = {"population": str(tmp_path / "part.inp"), "sizes": "100"}
    [note] = analyse("power", "one two", samples=2, power=own).notes
    assert f"uses only {(DATA[:, 2] > 0).sum()} of the candidates' {N} rows" in note


def test_power_says_if_its_population_has_a_covariate_in_other_units(analyse, tmp_path):
    own = {"population": str(tmp_path / "fixed.inp"), "sizes": "100"}
    [note] = analyse("power", "one tenths", samples=2, power=own).notes
    mean, sd = DATA[:, 2].mean(), DATA[:, 2].std()
    assert f"refer to its own x2 (mean {mean:.2f}, SD {sd:.2f})" in note
    assert f"that of tenths (mean {10 * mean:.1f}, SD {10 * sd:.1f})" in note


def test_split_selects_in_one_half_and_estimates_in_the_other(analyse):
    found = analyse("split", "one two other", nested=["one:two", "other:two"])
    first, second = (Half(design_of(found.study), 1, side).sample(1).rows for side in (0, 1))
    assert least_squares(first, 1)[2] - least_squares(first, 1, 2)[2] < np.log(60)
    [outcome] = found.tables["split"].itertuples()
    assert (outcome.model, outcome.n_test, outcome.status) == ("one", 60, "proper")
    assert outcome.power_half == pytest.approx(0.508, abs=0.001)

    [slope], [error], deviance = least_squares(second, 1)
    rows = {row.parameter: row for row in found.tables["split_estimates"].itertuples()}
    row = rows[Parameter("", "y", Op.ON, "x1")]
    assert (row.estimate, row.low) == pytest.approx((slope, slope - 1.96 * error), abs=1e-4)
    gain = deviance - least_squares(second, 1, 2)[2]
    assert found.tables["split_tests"]["statistic"].item() == pytest.approx(gain, abs=1e-4)


def test_a_split_without_a_winner_tests_nothing(analyse):
    rules = {"never": {"lowest": "bic", "where": "n_parameters < 1"}}
    found = analyse("split", "one two", rules=rules, split={"criterion": "never"})
    assert found.tables["split"]["model"].item() == "(none)"
    assert "split_estimates" not in found.tables


def test_a_population_is_simulated_at_the_covariates_of_the_common_rows(study_of, tmp_path):
    head = "DATA: FILE = data.dat;\nVARIABLE: NAMES = y x1-x3; USEV = y x1;\n"
    (tmp_path / "some.inp").write_text(head + "USEOBS = x3 GT 0;\nMODEL: y ON x1;")
    (tmp_path / "truth.inp").write_text(head + "MODEL: y ON x1@2; y@0.0001; [y@0];")
    power = {"population": str(tmp_path / "truth.inp")}
    study = study_of("one some", common_rows=True, power=power)
    sample = Simulation(study.population, None, design_of(study), seed=1).sample(1)
    cases = select_cases(study.models[0].spec, study.models[0].data, sample)
    assert len(cases) == (DATA[:, 3] > 0).sum()
    np.testing.assert_allclose(cases.columns["y"], 2 * cases.columns["x1"], atol=0.05)


def test_the_method_says_how_missing_values_were_simulated(analyse, tmp_path):
    assert not missing_values(analyse("power", "one two", samples=2))
    np.savetxt(tmp_path / "data.dat", np.where(DATA > [1.5, 9, 9, 9], -9, DATA), fmt="%.4f")
    for name, fixed in (("one", "@0"), ("two", "")):
        text = f"NAMES = y x1-x3; USEV = y x1 x2; MISSING = y (-9);\nMODEL: y x2 ON x1{fixed};"
        (tmp_path / f"{name}.inp").write_text(f"DATA: FILE = data.dat;\nVARIABLE: {text}")
    found = analyse("power", "one two", samples=2)
    assert missing_values(found).endswith("selective dropout, the simulated ones were too.")
    assert "were unrelated" in missing_values(replace(found, version="0.5.6"))
