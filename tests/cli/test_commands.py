"""The commands, run as a user runs them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mplus_boot.api import analyse, open_results
from mplus_boot.cli.app import main
from mplus_boot.engines.python.engine import PythonEngine

HEAD = "DATA: FILE = d.dat;\nVARIABLE: NAMES = y x z;\n"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in a folder that holds two regressions, and gives (status, out, err)."""
    values = np.random.default_rng(1).normal(size=(80, 3))
    values[:, 0] += 0.3 * values[:, 1]
    values[:5, 2] = -99
    np.savetxt(tmp_path / "d.dat", values, fmt="%.4f")
    for name, model in (("null", "y ON x@0"), ("slope", "y ON x")):
        (tmp_path / f"{name}.inp").write_text(f"{HEAD}USEV = y x;\nMODEL: {model};\n")
    (tmp_path / "study.yaml").write_text("models: [null.inp, slope.inp]\nsamples: 30\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mplus_boot.engines.mplus.find._ON_THE_PATH", ())
    monkeypatch.setattr("mplus_boot.engines.mplus.find._roots", list)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["mplus-boot", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code, *capsys.readouterr())

    return run


def test_run_gives_the_rates_that_least_squares_gives_by_hand(cli):
    rows = np.random.default_rng(2).integers(80, size=(40, 80))
    np.savetxt("rows.csv", rows + 1, fmt="%d", delimiter=",")
    status, out, err = cli("run null.inp slope.inp --rows rows.csv --nested null:slope --estimates")
    assert status == 0
    assert err.startswith("Engine: Python")
    assert "Bootstrap selection rates" in out

    y, x, _ = np.loadtxt("d.dat").T
    statistic = np.array([-80 * np.log(1 - np.corrcoef(y[r], x[r])[0, 1] ** 2) for r in rows])
    selection = pd.read_csv("results/selection.csv", keep_default_na=False)
    rates = selection.set_index(["criterion", "model"])["rate"]
    assert rates["aic", "slope"] == pytest.approx(np.mean(statistic > 2))
    assert rates["bic", "null"] == pytest.approx(np.mean(statistic < np.log(80)))
    assert 0 < rates["bic", "null"] < 1
    assert rates["bic", "(none)"] == 0
    [test] = pd.read_csv("results/tests.csv").itertuples()
    assert test.rejection_rate == pytest.approx(np.mean(statistic > 3.8415))
    slopes = pd.read_csv("results/estimates.csv").query(
        "model == 'slope' and parameter == 'y ON x'"
    )
    by_hand = [np.polyfit(x[r], y[r], 1)[0] for r in [slice(None), *rows]]
    np.testing.assert_allclose(slopes.sort_values("sample")["estimate"], by_hand, atol=1e-4)


@pytest.mark.usefixtures("one_picture")
def test_report_applies_a_changed_rule_without_refitting(cli):
    cli("run study.yaml --nested null:slope")
    stored = sorted(Path("results").rglob("*.fits"))
    with Path("study.yaml").open("a") as study:
        study.write("criteria: caic\nrules:\n  vote: {majority: [aic, bic, sabic]}\n")
    assert cli("report results")[0] == 0
    assert set(pd.read_csv("results/selection.csv")["criterion"]) == {"caic", "vote"}
    assert len(pd.read_csv("results/tests.csv")) == 1
    assert stored and sorted(Path("results").rglob("*.fits")) == stored


@pytest.mark.usefixtures("one_picture")
def test_report_drops_a_setting_that_left_the_study_file(cli):
    plain = Path("study.yaml").read_text()
    Path("study.yaml").write_text(f"{plain}criteria: [caic]\nnested: [null:slope]\n")
    cli("run study.yaml")
    Path("study.yaml").write_text(plain)
    assert cli("report results")[0] == 0
    assert pd.read_csv("results/choices.csv")["criterion"][0] == "bic"
    assert not Path("results/tests.csv").exists()
    Path("study.yaml").rename("final.yaml")
    assert "study.yaml is no longer" in "".join(cli("report results")[1:])


@pytest.mark.usefixtures("one_picture")
def test_report_keeps_an_option_of_the_run_until_the_file_changes_that_setting(cli):
    plain = Path("study.yaml").read_text()
    Path("study.yaml").write_text(f"{plain}criteria: [caic]\n")
    cli("run study.yaml --criteria aic")
    for in_file, leading in (("caic", "aic"), ("sabic", "sabic")):
        Path("study.yaml").write_text(f"{plain}criteria: [{in_file}]\n")
        assert cli("report results")[0] == 0
        assert pd.read_csv("results/choices.csv")["criterion"].tolist() == [leading]


@pytest.mark.usefixtures("one_picture")
@pytest.mark.parametrize("mistake", ["run study.yaml --engine mplus", "run other.inp"])
def test_a_command_that_fails_leaves_the_finished_run_to_report(cli, mistake):
    np.savetxt("e.dat", np.random.default_rng(2).normal(size=(50, 3)), fmt="%.4f")
    head = HEAD.replace("d.dat", "e.dat")
    Path("other.inp").write_text(f"{head}ANALYSIS: TYPE = RANDOM;\nMODEL: w | x XWITH z; y ON w;")
    cli("run study.yaml")
    rates = Path("results/selection.csv").read_bytes()
    for _ in range(2):
        assert cli(mistake)[0] != 0
    assert "is finished: 30 samples" in cli("status results")[1]
    status, _, err = cli("report results")
    assert (status, "has not got past the original data" in err) == (0, True)
    assert Path("results/selection.csv").read_bytes() == rates
    assert len(open_results("results")["originals"]) == 2

    cli("run slope.inp --samples 5")
    assert "30 samples" not in cli("status results")[1]
    assert "Note" not in cli("report results")[2]


@pytest.mark.usefixtures("one_picture")
def test_report_notices_that_inputs_or_their_data_have_changed(cli):
    cli("run null.inp slope.inp --samples 5 --nested null:slope")
    Path("slope.inp").write_text(f"! a comment\n{Path('slope.inp').read_text()}")
    assert "changed" not in cli("report results")[2]
    Path("slope.inp").write_text(f"{HEAD}USEV = y x;\nMODEL: y ON x@1;\n")
    assert "the models of the inputs have changed" in cli("report results")[2]
    np.savetxt("d.dat", np.loadtxt("d.dat")[1:], fmt="%.4f")
    assert "the data and models of the inputs have changed" in cli("report results")[2]
    Path("null.inp").unlink()
    Path("slope.inp").unlink()
    status, _, err = cli("report results")
    assert (status, "changed" in err) == (0, False)


def test_simulate_keeps_the_results_of_another_design(cli):
    small = "simulate --sizes 50 --models 2 --r2 .3 --replications 20"
    cli(small)
    first = Path("simulation/type_one_error.csv").read_bytes()
    assert "kept" not in cli(small)[2]
    assert "kept in" in cli(f"{small} --seed 2")[2]
    [kept] = Path("simulation/earlier-reports").iterdir()
    assert (kept / "type_one_error.csv").read_bytes() == first
    assert Path("simulation/type_one_error.csv").read_bytes() != first


def test_check_writes_the_inputs_and_estimates_the_cost(cli):
    status, out, _ = cli("check study.yaml --samples 5000")
    assert status == 0
    assert "of disk" in " ".join(out.split())
    assert "y ON x@0;" in next(Path("results/inputs").glob("*null.inp")).read_text()


@pytest.mark.usefixtures("one_picture")
def test_inputs_of_models_that_changed_or_left_are_withdrawn(cli):
    cli("check study.yaml --seed 2 --criteria aic")
    assert cli("run study.yaml --samples 0")[0] == 0
    assert len(list(Path("results/inputs").iterdir())) == 2
    Path("results/inputs/mine.inp").write_text("my own")
    assert cli("run null.inp --samples 0")[0] == 0
    assert {path.name for path in Path("results/inputs").iterdir()} == {"mine.inp"}


@pytest.mark.parametrize("command", ["run", "init", "example", "simulate", "read", "report"])
def test_help_shows_no_python_types(cli, command):
    status, out, _ = cli(f"{command} --help")
    assert (status, "Options:" in out) == (0, True)
    assert not re.search(r"[<{}]", out)


def test_fit_prints_one_object_with_the_documented_keys(cli):
    fit = json.loads(cli("fit slope.inp --json")[1])
    assert (fit["status"], fit["n"], fit["n_parameters"]) == ("proper", 80, 3)
    assert (fit["reason"], fit["scaling_factor"]) == (None, None)
    assert fit["bic"] == pytest.approx(-2 * fit["loglik"] + 3 * np.log(80))


@pytest.mark.usefixtures("one_picture")
def test_common_rows_are_offered_and_then_used(cli):
    Path("other.inp").write_text(f"{HEAD}MISSING = z (-99);\nMODEL: y ON x z;\n")
    status, _, err = cli("run slope.inp other.inp")
    assert (status, "--common-rows" in err, Path("results").exists()) == (2, True, False)
    assert cli("run slope.inp other.inp --common-rows --samples 5")[0] == 0
    assert set(pd.read_csv("results/fits.csv")["n"]) == {75}


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run nowhere.inp", "nowhere.inp: there is no such file. The current folder is"),
        ("run x*.inp", "no such file"),
        ("run study.yaml null.inp", "either one study file"),
        ("run study.yaml --samples -1", "`samples`"),
        ("run study.yaml --engine lavaan", "`engine`"),
        ("run study.yaml --criteria bix", "bic"),
        ("run study.yaml --nested null:slop", "Did you mean `slope`"),
        ("run study.yaml --nested slope:null", "slope"),
        ("run study.yaml --no-wait", "--slurm"),
        ("run study.yaml --out d.dat", "in the way"),
        ("run d.dat", "mplus-boot init"),
        ("report .", "not a results folder"),
        ("example holzinger here", "holzinger-swineford"),
    ],
)
def test_a_mistake_has_status_2_and_a_message(cli, line, words):
    status, out, err = cli(line)
    assert (status, out) == (2, "")
    assert words in err.partition("Error: ")[2]


@pytest.mark.usefixtures("one_picture")
def test_the_api_gives_the_commands_tables(cli):
    cli("run study.yaml")
    frame = pd.DataFrame(np.loadtxt("d.dat"), columns=["Y", "X", "Z"])
    results = analyse(["null.inp", "slope.inp"], frame, samples=30, out="api")
    pd.testing.assert_frame_equal(results["selection"], open_results("results")["selection"])
    assert set(results.estimates()["sample"]) == set(range(31))


def test_the_api_names_parameters_as_the_data_do(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(80, 2)), columns=["Âge", "b"])
    values = {"indicators": frame.columns, "classes": 1}
    study = {"models": [{"template": "latent-profiles", "with": values}], "engine": "python"}
    results = analyse(study, frame, analysis="split", out=tmp_path, jobs=1)
    assert any("[Âge]" in name for name in results.estimates()["parameter"])
    assert any("[Âge]" in name for name in results["split_estimates"]["parameter"])


def test_the_documented_python_example_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert "samples=20" in code
    code = code.replace("samples=20", "samples=3")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    rates = open_results(tmp_path / "profiles")["selection"].query("criterion == 'bic'")
    assert rates.loc[rates["rate"].idxmax(), "model"] == "classes2"


@pytest.mark.parametrize(
    ("patterns", "count"),
    [
        (["paquid_cesd_*", "paquid_linear_fiml"], 7),
        (["els_configural*", "els_metric*", "els_s*"], 4),
    ],
)
def test_real_inputs_run_unchanged_as_one_study(corpus, tmp_path, monkeypatch, patterns, count):
    monkeypatch.setattr(PythonEngine, "describe_tests", lambda *_: "")  # TECH14 takes minutes
    inputs = [case / "model.inp" for each in patterns for case in (corpus / "fits").glob(each)]
    results = analyse(inputs, samples=1, engine="python", jobs=1, out=tmp_path)
    expected = pd.read_csv(corpus / "fits" / "expected.csv").set_index("case")
    originals = results["originals"].set_index("model")
    assert len(originals) == count
    assert (originals["loglik"] > expected.loc[originals.index, "loglik"] - 0.01).all()
    assert results["fits"].query("sample == 1")["n"].nunique() == 1


def test_ctrl_c_says_in_one_line_how_to_go_on(cli, monkeypatch):
    fit, made = PythonEngine.fit, []

    def interrupted(engine, model, requests, stage, original):
        made.append(original)
        if len(made) == 3:
            raise KeyboardInterrupt
        return fit(engine, model, requests, stage, original)

    monkeypatch.setattr(PythonEngine, "fit", interrupted)
    status, _, err = cli("run study.yaml --jobs 1")
    assert status == 130
    assert err.endswith(
        "\nStopped. The finished fits are kept; the same command goes on from there.\n"
    )
    assert cli("run study.yaml --jobs 1")[0] == 0
    assert made.count(None) == 2  # the original data are not fitted again


@pytest.mark.parametrize("line", ["fit slope.inp", "run null.inp slope.inp --samples 4 --jobs 1"])
def test_a_fit_and_a_finished_run_load_no_library_that_they_do_not_use(cli, line):
    line += " --engine python"
    assert cli(line)[0] == 0
    command = [sys.executable, "-X", "importtime", "-m", "mplus_boot", *line.split()]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "pandas" in loaded
    assert not {"jinja2", "joblib", "matplotlib", "psutil", "yaml"} & loaded
