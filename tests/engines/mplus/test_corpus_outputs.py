"""The reader against real outputs, which are the only evidence that we have about Mplus."""

import csv
import math
import re

import numpy as np
import pytest
from typer.testing import CliRunner

from mplus_boot.cli.app import app
from mplus_boot.engines.mplus.outputs.output import parse_output, read_output
from mplus_boot.engines.mplus.outputs.replications import read_results, replication_messages
from mplus_boot.files import read_text
from mplus_boot.results import Op, Parameter, Status

FIGURES = ["n", "n_parameters", "loglik", "scaling_factor", "aic", "bic", "sabic"]
FIGURES += ["chi2", "df", "entropy"]

# expected.csv leaves these blank, but each output prints one under CLASSIFICATION QUALITY.
ENTROPY_LEFT_OUT = {
    "lta_frequency_weights.out": "0.829",
    "lta_development_build.out": "0.778",
    "rilta_not_replicated_fixed.out": "0.738",
}


def expected(folder):
    with (folder / "expected.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def differences(output, row):
    fit = output.fit
    found = {"chi2": fit.chi2, "df": fit.df, "entropy": fit.entropy}
    found |= output.solutions[0].headline()
    found |= {"estimator": fit.estimator, "mplus_version": output.version}
    found["best_ll_replicated"] = {True: "yes", False: "no", None: None}[fit.replicated]
    wanted = {
        key: (float(value) if key in FIGURES else value) if value else None
        for key, value in row.items()
        if key in found
    }
    return {key: (found[key], value) for key, value in wanted.items() if found[key] != value}


def test_every_output_has_its_expected_status_and_figures(corpus):
    rows = expected(corpus / "outputs")
    rows = [r | {"entropy": ENTROPY_LEFT_OUT.get(r["file"], r["entropy"])} for r in rows]
    found = {r["file"]: differences(read_output(corpus / "outputs" / r["file"]), r) for r in rows}
    assert len(found) == 121
    assert {file: wrong for file, wrong in found.items() if wrong} == {}


def test_every_fit_has_its_expected_figures_and_well_formed_estimates(corpus):
    rows = expected(corpus / "fits")
    assert len(rows) == 78
    for row in rows:
        output = read_output(corpus / "fits" / row["case"] / "model.out")
        assert differences(output, row) == {}, row["case"]
        estimates = output.fit.estimates
        assert len(set(estimates.parameters)) == len(estimates), row["case"]
        assert not any("~" in str(parameter) for parameter in estimates.parameters), row["case"]
        assert np.isfinite(estimates.values).all(), row["case"]
        if sizes := output.fit.class_sizes:
            assert sum(sizes) == pytest.approx(output.fit.n, abs=0.5), row["case"]


def test_class_counts_cover_every_class(corpus):
    for row in expected(corpus / "outputs"):
        # The loglinear model prints no counts of its class patterns.
        if row["n_classes"] and row["loglik"] and not row["file"].startswith("loglinear"):
            fit = read_output(corpus / "outputs" / row["file"]).fit
            assert len(fit.class_sizes) == math.prod(map(int, row["n_classes"].split("x")))


def test_a_growth_mixture_in_full(corpus):
    (solution,) = read_output(corpus / "outputs/gmm_class_specific_variances.out").solutions
    fit = solution.fit
    estimates = {parameter: (value, error) for parameter, value, error in fit.estimates}
    assert estimates[Parameter("c#2", "s", Op.WITH, "i")] == (-2.043, 1.574)
    assert estimates[Parameter("c#1", "q", Op.BY, "mmse_3")] == (9, 0)
    assert estimates[Parameter("", "c#1", Op.MEAN)] == (0.922, 0.144)
    assert fit.class_sizes == (357.69205, 142.30795)
    assert (fit.lmr_p, fit.blrt_p) == (0.0006, 0)
    assert len(fit.start_logliks) == 20
    assert fit.start_logliks[0] == -5190.86


def test_a_test_of_classes_that_failed_has_no_p_value(corpus):
    fit = read_output(corpus / "outputs/mixture_fixed_tech11_tech14_failed.out").fit
    assert (fit.lmr_p, fit.blrt_p) == (None, None)
    assert any(note.startswith("TECH14") for note in fit.notes)


@pytest.mark.parametrize(
    ("file", "parameter", "value"),
    [
        ("twolevel_multigroup_cfa", Parameter("g1, between", "fb1", Op.BY, "y2"), 1.382),
        ("lta_frequency_weights", Parameter("c2#2", "u21$1", Op.THRESHOLD), 2.321),
        ("multinomial_mlr", Parameter("", "u1#2", Op.ON, "x3"), 0.885),
        (
            "ordinal_growth_knownclass_integration",
            Parameter("c#1", "scghqa_10$2", Op.THRESHOLD),
            2.158,
        ),
    ],
)
def test_estimates_carry_the_shared_names(corpus, file, parameter, value):
    estimates = read_output(corpus / f"outputs/{file}.out").fit.estimates
    assert estimates.values[estimates.parameters.index(parameter)] == value


def test_three_invariance_models_are_three_fits(corpus):
    output = read_output(corpus / "outputs/multigroup_three_invariance_models.out")
    assert [(s.name, s.fit.status, s.criteria["bic"]) for s in output.solutions] == [
        ("configural", Status.PROPER, 11686.650),
        ("metric", Status.PROPER, 11660.381),
        ("scalar", Status.PROPER, 11624.107),
    ]
    assert all(len(solution.fit.estimates) == 70 for solution in output.solutions)


def test_an_exploratory_analysis_has_a_fit_for_each_number_of_factors(corpus):
    solutions = read_output(corpus / "outputs/efa_non_utf8.out").solutions
    assert [s.name for s in solutions] == ["1 factor", "2 factors", "3 factors", "4 factors"]
    assert [s.fit.n_parameters for s in solutions] == [60, 79, 97, 114]


def test_results_files_agree_with_their_outputs(corpus):
    rows = [row for row in expected(corpus / "outputs") if row["results_file"]]
    assert len(rows) == 5
    for row in rows:
        output = read_output(corpus / "outputs" / row["file"])
        records = read_results(read_text(corpus / "outputs" / row["results_file"]), output)
        completed = output.analysis.first("Number of replications").number("Completed") or 1
        assert len(records) == completed
        for record in records.values():
            loglik, q = (record[k] for k in ("H0 Loglikelihood", "Number of Free Parameters"))
            bic = -2 * loglik + q * math.log(int(row["n"]))
            assert record["Bayesian (BIC)"] == pytest.approx(bic, abs=0.01)
            assert q == int(row["n_parameters"])


def test_an_empty_tech9_has_no_messages(corpus):
    output = read_output(corpus / "outputs/montecarlo_internal_cfa.out")
    assert replication_messages(output, []) == {}


def test_svalues_give_five_decimals(corpus):
    estimates = read_output(corpus / "outputs/gmm_distal_outcome_svalues.out").fit.estimates
    values = {str(parameter): value for parameter, value, _ in estimates}
    wanted = {"c#1: s WITH i": 0.00679, "c#1 ON x": -1.09543, "c#1: [u$1]": 1.01878}
    assert {name: values[name] for name in wanted} == wanted


def test_names_cut_to_ten_characters_are_restored(corpus):
    estimates = read_output(corpus / "fits/iris_lpa_2/model.out").fit.estimates
    assert Parameter("c#1", "sepal_length", Op.MEAN) in estimates.parameters


@pytest.mark.parametrize("file", ["cfa_ml_crlf", "lca_auxiliary", "v6_cfa_theta_not_pd"])
def test_an_output_cut_at_any_line_gives_no_figures(corpus, file):
    text = read_text(corpus / f"outputs/{file}.out")
    whole = parse_output(text).fit
    for line_end in list(re.finditer(r"\S\n", text.rstrip()))[::3]:
        for end in (line_end.end(), line_end.end() - 2):
            fit = parse_output(text[:end]).fit
            assert (fit.status, fit.loglik, fit.n_parameters) == (Status.TRUNCATED, None, None)
            assert fit.n in (None, whole.n)


def test_read_ranks_no_outputs_whose_h1_model_failed(corpus):
    def read(pattern):
        files = map(str, (corpus / "wild/growth").glob(f"{pattern}/model.out"))
        return " ".join(CliRunner().invoke(app, ["read", *files]).output.split())

    assert "the H1 model did not converge" in read("renemelis_mmse_*")
    assert "lowest" not in read("renemelis_mmse_*").lower()
    assert "H1 model" not in read("renemelis_cesd_*")
