"""`parametric`, `power` and `split` for ordinal items, exploratory factors and weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from mplus_boot import pipeline
from mplus_boot.analyses.candidates import factor_pairs, names
from mplus_boot.analyses.summarising import findings_of
from mplus_boot.errors import InputError
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.report.sections.original import original_tables
from mplus_boot.report.sections.parametric import parametric_finding, parametric_section
from mplus_boot.report.sections.power import power_finding
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.results import Estimates, Op
from mplus_boot.study.load import load_study
from tests.stand_in import use

ORDINAL = "USEV = u1-u4; CATEGORICAL = u1-u4;"
MODELS = {
    "free": f"{ORDINAL}\nMODEL: f BY u1-u4;",
    "equal": f"{ORDINAL}\nMODEL: f BY u1-u4@1;",
    "single": f"{ORDINAL}\nANALYSIS: TYPE = EFA 1 1;",
    "weighted": f"{ORDINAL} WEIGHT = w;\nMODEL: f BY u1-u4;",
    "efa": "USEV = y1-y6;\nANALYSIS: TYPE = EFA 1 2;",
    "more": "USEV = y1-y6;\nMODEL: f1-f3 BY y1-y6 (*1);",
    "cfa": "USEV = y1-y6;\nMODEL: f BY y1-y3; g BY y4-y6;",
    "tied": "USEV = y1-y6;\nMODEL: f BY y1-y3@1; g BY y4-y6@1;",
    "one": "USEV = y1-y6;\nMODEL: f BY y1-y6;",
}


@pytest.fixture
def study_of(tmp_path):
    rng, n = np.random.default_rng(2), 300
    factors = rng.normal(size=(n, 2))
    latent = factors[:, :1] * [0.8, 0.8, 0.7, 0.3] + 0.7 * rng.normal(size=(n, 4))
    scores = np.repeat(factors, 3, axis=1) + 0.8 * rng.normal(size=(n, 6))
    columns = np.digitize(latent, [-1.9, 0]), scores, rng.uniform(1, 3, n)
    np.savetxt(tmp_path / "d.dat", np.column_stack(columns), "%.4f")
    for name, text in MODELS.items():
        head = "DATA: FILE = d.dat;\nVARIABLE: NAMES = u1-u4 y1-y6 w;\n"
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


def test_without_a_likelihood_the_chi_squares_give_verdicts_and_tests(run_of):
    run = run_of("parametric", "equal single", samples=9, alpha=0.2)
    findings = pipeline.summarise(run)
    chi2 = {name: fit.chi2 for name, fit in findings.originals.items()}
    assert findings.tables["verdicts"]["retained"].tolist() == [False, None]
    assert findings.tables["differences"]["observed"][0] == chi2["equal"] - chi2["single"]
    tests = findings.tables["bootstrap_tests"]
    assert tests[["statistic", "df"]].to_numpy().tolist() == [
        [chi2["equal"], 5],
        [chi2["single"], 2],
    ]
    assert tests["p"][0] == 0.1
    parts = parametric_finding(findings), method_paragraphs(findings), findings.notes
    text = str([parts, [each.note for each in parametric_section(findings).elements]])
    assert "chi-square" in text
    assert not any(word in text for word in ("ikelihood", "BIC", "criterion"))


def test_a_study_that_selects_by_rmsea_is_told_what_its_verdicts_rest_on(run_of):
    run = run_of("parametric", "cfa tied", samples=3, alpha=0.5, criteria="rmsea")
    assert "those in BIC" in " ".join(parametric_finding(pipeline.summarise(run)))


def test_neighbouring_numbers_of_exploratory_factors_are_pairs(study_of):
    study = study_of("one efa more cfa")
    assert factor_pairs(study, names(study)) == [("efa_1f", "efa_2f"), ("efa_2f", "more")]


@pytest.mark.usefixtures("study_of")
def test_the_templates_single_factor_is_paired_too(tmp_path):
    data = pd.DataFrame(np.loadtxt(tmp_path / "d.dat")[:, 4:10]).add_prefix("y")
    data.to_csv(tmp_path / "d.csv", index=False)
    entry = "{template: factors, with: {indicators: y0-y5}, grid: {factors: 1 to 2}}"
    (tmp_path / "s.yaml").write_text(f"data: d.csv\nmodels: [{entry}]\n")
    study = load_study([tmp_path / "s.yaml"])
    assert factor_pairs(study, names(study)) == [("factors1", "factors2")]


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["python", "mplus"])
def test_a_factor_too_few_is_rejected(run_of, monkeypatch, engine):
    use.in_process(monkeypatch)
    settings = {"samples": 24, "alpha": 0.4, "parametric": {"tests_only": True}}
    run = run_of("parametric", "efa", engine=engine, mplus=use.command(), **settings)
    test = pipeline.summarise(run).tables["bootstrap_tests"].iloc[0]
    assert (test["kind"], test["df"], test["p"]) == ("factors", 5, 1 / (test["samples"] + 1))


def test_power_fits_samples_that_lacked_a_category_and_counts_them(run_of):
    run = run_of("power", "weighted", samples=6, power={"sizes": [30, 1500]})
    findings = pipeline.summarise(run)
    assert "lost_category" not in set(findings.tables["fits"]["status"])
    [note] = [note for note in findings.notes if "lacked" in note]
    assert "of 6 at N = 30" in note and "1,500" not in note
    assert "unrelated to the outcomes" in " ".join(power_finding(findings))


def test_the_test_halfs_factors_are_ordered_and_signed_like_the_whole_samples(run_of):
    run = run_of("split", "efa", criteria="rmsea")
    fits = run.fits()
    whole = fits.originals["efa_2f"]
    swapped = {p.renamed({"f1": "f2", "f2": "f1"}).key: v for p, v, _ in whole.estimates}
    parameters = whole.estimates.parameters
    signs = [-1 if p.op is not Op.VARIANCE and "f1" in p else 1 for p in parameters]
    values = np.array([swapped[p.key] for p in parameters]) * signs
    turned = replace(whole, estimates=Estimates(parameters, values, whole.estimates.errors))
    findings = findings_of(
        "split", run.study, replace(fits, originals={**fits.originals, "efa_2f": turned})
    )
    table = findings.tables["split_estimates"]
    assert table["estimate_whole"].min() < -0.6
    assert table["estimate"].tolist() == pytest.approx(table["estimate_whole"].tolist(), abs=0.2)


@pytest.mark.parametrize("condition", ["srmr <= .08", "n_parameters <= 9"])
def test_what_efa_computes_without_thresholds_is_not_set_against_other_models(run_of, condition):
    rules = {"good": {"simplest": condition}}
    with pytest.raises(InputError, match="without the thresholds under TYPE = EFA"):
        run_of("run", "equal single", samples=0, rules=rules)
    run = run_of("run", "single", samples=0, rules=rules)
    assert "leave out the thresholds" in original_tables(run.study, run.fits().originals)[0].note


def test_the_results_give_every_test_on_the_way_to_the_selected_model(run_of, tmp_path):
    lines = (tmp_path / "d.dat").read_text().splitlines()
    lines[:3] = [" ".join([*line.split()[:4], "-99", *line.split()[5:]]) for line in lines[:3]]
    (tmp_path / "d.dat").write_text("\n".join(lines))
    models = {"a": "y1 WITH y4; y2 WITH y5;", "b": "y1 WITH y4;", "c": "", "d": "g WITH f@0;"}
    for name, more in models.items():
        (tmp_path / f"{name}.inp").write_text(
            "DATA: FILE = d.dat; LISTWISE = ON;\nVARIABLE: NAMES = u1-u4 y1-y6 w;\n"
            f"MISSING = ALL (-99); {MODELS['cfa']}\n{more}"
        )
    findings = pipeline.summarise(run_of("run", "a b c d", samples=0, nested=["b:a", "c:b", "d:c"]))
    assert findings.chosen("bic") == "d"
    assert results_paragraphs(findings)[0].count("significantly worse") == 3
    assert "300 rows, 3 were left out by listwise deletion" in method_paragraphs(findings)[0]


def test_a_stray_group_code_and_a_misspelt_option_are_named(run_of, tmp_path):
    stray = "USEV = u1-u4; CATEGORICAL = u1-u4; GROUPING = w (1 = most 2 = stray);"
    values = np.loadtxt(tmp_path / "d.dat")
    values[:, -1] = 1 + (np.arange(len(values)) == 7)
    np.savetxt(tmp_path / "d.dat", values)
    for text, message in {
        stray: "group stray has only 1 case",
        f"{ORDINAL}\nANALYSIS: PARAMETERISATION = THETA;": "Did you mean PARAMETERIZATION",
    }.items():
        head = "DATA: FILE = d.dat;\nVARIABLE: NAMES = u1-u4 y1-y6 w;\n"
        (tmp_path / "odd.inp").write_text(f"{head}{text}\nMODEL: f BY u1-u4;")
        with pytest.raises(InputError, match=message):
            run_of("run", "odd", samples=0)
