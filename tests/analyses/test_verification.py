"""`--verify` through the stand-in, and through mocks that change what it prints."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mplus_boot import pipeline
from mplus_boot.analyses import timing
from mplus_boot.analyses.verification import samples_to_verify
from mplus_boot.api import analyse, open_results
from mplus_boot.engines.mplus.files import INPUT, OUTPUT
from mplus_boot.engines.mplus.launch import Launcher
from mplus_boot.errors import InputError, MachineError
from mplus_boot.report.outline import screen
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.report.status import status_elements
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.study.settings import Pair, Settings
from tests.engines.mplus.studies import PROFILES, write_model
from tests.engines.python.least_squares.ordinal_models import named
from tests.engines.studies import fitted
from tests.run.commands import outputs
from tests.run.fakes import write_inputs
from tests.stand_in import use

SAMPLES = 60


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, one_picture, short_search):
    use.in_process(monkeypatch)
    monkeypatch.chdir(tmp_path)


def run(*switches, inputs=None, **settings):
    mplus = use.command("--log", Path("log").absolute(), *switches)
    settings = {"samples": SAMPLES, "jobs": 1, "verify": True, "mplus": mplus} | settings
    return analyse(inputs or write_inputs(Path()), **settings)


def calls():
    return [each["input"] for each in use.calls("log") if "which Mplus" not in each["input"]]


def said(folder="results"):
    """The terminal's last paragraphs as one text, and the Method's last paragraph."""
    findings = pipeline.summarise(ResultsFolder.open(Path(folder)).latest())
    texts = [element.text for element in screen(findings) if hasattr(element, "text")]
    return " ".join(texts), method_paragraphs(findings)[-1]


def shift(monkeypatch, by, where):
    """Add to the loglikelihood that Mplus prints, if its input has this pattern."""
    plain = Launcher._run

    def shifted(launcher, folder, timeout):
        call = plain(launcher, folder, timeout)
        if re.search(where, (folder / INPUT).read_text()):
            text = (folder / OUTPUT).read_text()
            text = re.sub(r"(H0 Value +)(\S+)", lambda m: f"{m[1]}{float(m[2]) + by:.3f}", text)
            (folder / OUTPUT).write_text(text)
        return call

    monkeypatch.setattr(Launcher, "_run", shifted)


def test_mplus_confirms_close_resamples_at_a_small_share_of_its_calls():
    results = run()
    table = pd.read_csv("results/verification.csv")
    assert table["agrees"].tolist() == [True] * 6
    assert np.allclose(table["python_loglik"], table["mplus_loglik"], rtol=0, atol=0.001)
    assert len(calls()) == 6 < 0.1 * 2 * (SAMPLES + 1)
    assert all(Path("results", name).is_file() for name in table["output"])

    bic = results["fits"].query("sample > 0").pivot(index="sample", columns="model", values="bic")
    closest = (bic["a"] - bic["b"]).abs().nsmallest(SAMPLES // 5).index
    assert set(table["sample"]) - {0} <= set(closest)

    terminal, method = said()
    assert terminal.endswith(
        "Mplus 8.11 agrees on all 6 fits (to the original data and 2 resamples)."
    )
    assert "loglikelihood (within 0.01) and chi-square (within 1%) of all 6 proper fits" in method
    assert "selected the same model in each" in method
    assert "was not run" not in Path("results/report.html").read_text(encoding="utf-8")


def test_it_is_added_to_a_finished_folder_without_changing_a_result_and_then_stays():
    run(verify=False, engine="python")
    before, volumes = outputs(), set(Path("results").rglob("*.fits"))
    run(engine="python")
    after = outputs()
    assert set(after) - set(before) == {"verification.csv", "verified_choices.csv"}
    assert all(after[name] == before[name] for name in before if name.endswith(".csv"))
    assert len(set(Path("results").rglob("*.fits")) - volumes) == 1
    assert not Path("results/earlier-reports").exists()

    run(engine="python")
    run(verify=False, engine="python")
    assert len(calls()) == 6
    assert len(open_results("results")["verification"]) == 6


@pytest.mark.parametrize(
    ("change", "n_samples", "says_closest"),
    [({}, 2, True), ({"samples": 21}, 2, False), ({"samples": 0}, 1, False)],
)
def test_a_disagreement_stays_while_its_fits_do(monkeypatch, change, n_samples, says_closest):
    shift(monkeypatch, 0.5, "Model a")
    run(samples=20)
    table = run(**{"samples": 20, "verify": False, "engine": "python"} | change)["verification"]
    assert table["agrees"].tolist() == [False, True] * n_samples
    terminal, method = said()
    assert "higher by 0.5" in terminal
    assert ("was closest" in method) == says_closest


def test_a_winner_that_mplus_refuses_is_not_confirmed():
    winner = run(verify=False, engine="python", samples=3)["choices"]["model"][0]
    choices = run("--fault", "error", "--only", f"Model {winner}", samples=3)["verified_choices"]
    assert winner not in choices["mplus"].tolist()
    terminal, method = said()
    assert terminal.startswith("Mplus does not confirm this selection")
    assert f"It refused to fit {winner}." in terminal and f"It refused to fit {winner}." in method
    assert "refitted each" not in method and "disagreed" not in method
    assert "did not confirm this" in Path("results/report.html").read_text(encoding="utf-8")


def test_it_is_not_shown_beside_other_fits():
    run(samples=1)
    assert "verification" not in run(verify=False, samples=1)  # now Mplus fits it all
    assert not Path("results/verification.csv").exists()


def test_without_resamples_or_for_another_analysis_only_the_original_data_are_verified():
    assert run(samples=0)["verification"]["sample"].tolist() == [0, 0]
    assert run(analysis="split")["verification"]["sample"].tolist() == [0, 0]
    assert "starting values, to the original data. It" in said("results-split")[1]


@pytest.mark.parametrize("samples", [20, 59, 60, 100, 1000, 100_000])
def test_even_with_every_fit_restarted_it_takes_under_a_fifth_of_the_calls(samples):
    share = (1 + samples_to_verify("run", samples)) / (1 + samples)
    assert share < (0.1 if samples < 60 else 0.05)


def test_a_slightly_lower_loglikelihood_is_handed_our_estimates_and_then_disagrees(monkeypatch):
    shift(monkeypatch, -0.05, "Model a")
    table = run(samples=0)["verification"].set_index("model")
    assert table["agrees"].to_dict() == {"a": False, "b": True}
    assert not table["changes_winner"].any()
    assert len(calls()) == 3
    terminal, method = said()
    assert "disagrees on 1 of 2 fits (to the original data). That changes no winner." in terminal
    assert "lower by 0.05" in terminal and "even when started from our estimates" in terminal
    assert f"{table.loc['a', 'output']} (its own starts)" in terminal
    assert f"{table.loc['a', 'other_output']} (our estimates)" in terminal
    assert "Mplus 8.11 disagrees in part" in Path("results/report.html").read_text(encoding="utf-8")
    assert "of 1 proper fit. It disagreed on 1 fit, of a." in method


def test_a_shift_that_changes_the_winner_opens_the_finding_and_changes_no_rate(monkeypatch):
    plain = run(verify=False, engine="python", out="plain")
    winner = plain["choices"]["model"][0]
    loser = {"a": "b", "b": "a"}[winner]
    shift(monkeypatch, 20, f"Model {loser}")
    results = run()
    assert results["selection"].equals(plain["selection"])
    table = results["verification"]
    assert table["agrees"].tolist() == (table["model"] == winner).tolist()
    assert table.query("sample == 0").set_index("model")["changes_winner"][loser]
    terminal, method = said()
    assert terminal.startswith("Mplus does not confirm this selection")
    assert f"would select {loser} in place of {winner}" in terminal
    assert "selected the same model" not in method
    kept = {Path(name).parent.name for name in table.loc[~table["agrees"], "output"]}
    with_data = {path.parent.name for path in Path("results").rglob("sample-*/data.dat")}
    assert with_data == {name for name in kept if name.startswith("sample")}


def mixtures():
    one_class = PROFILES.replace("c (2)", "c (1)")
    return [write_model(Path(), one_class, "one"), write_model(Path(), PROFILES, "two")]


def test_mplus_confirms_our_higher_maximum_from_our_estimates():
    local = ("--fault", "local-maximum", "--only", "STARTS = 100 10")
    table = run(*local, inputs=mixtures(), samples=3)["verification"]
    assert table["agrees"].all()
    two = table[table["model"] == "two"]
    assert np.allclose(two["mplus_from_own_starts"], two["python_loglik"] - 500, atol=0.001)
    assert np.allclose(two["mplus_from_our_estimates"], two["python_loglik"], atol=0.001)
    assert all("In 2 fits, it reached the same solution only when" in each for each in said())


def test_its_short_search_need_not_replicate_a_maximum_that_ours_has():
    table = run("--replicate-from", 1000, inputs=mixtures(), samples=0)["verification"]
    assert table["agrees"].all()
    assert table["mplus_replicated"].tolist() == [pd.NA, False]
    assert len(calls()) == 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("error", "Unknown option: NOVELTY"),
        ("wrong-n", "Mplus analysed 59 cases, but we count 60"),
        ("fewer-parameters", "Mplus counts 3 parameters and we count 4"),
    ],
)
def test_a_refusal_or_another_count_is_a_disagreement(fault, words):
    table = run("--fault", fault, "--only", "Model b", samples=3)["verification"]
    assert table["agrees"].tolist() == (table["model"] == "a").tolist()
    assert words in said()[0]


def test_the_report_outlasts_a_crash_of_mplus_and_the_same_command_resumes():
    with pytest.raises(MachineError):
        run("--fault", "crash", "--only", r"Model b(?!.*original)", samples=30)
    assert Path("results/report.html").is_file()
    assert "It has yet to refit 1 resample" in said()[0]
    status = status_elements(ResultsFolder.open(Path("results")).latest())
    assert any("verification (engine: mplus 8.11) is unfinished" in str(each) for each in status)
    made = len(calls())
    assert run(samples=30)["verification"]["agrees"].tolist() == [True] * 4
    assert len(calls()) == made + 1


def test_it_is_refused_before_any_fit_without_mplus_or_with_mplus_as_the_engine():
    with pytest.raises(InputError, match="was not found"):
        run(mplus="no-such-program")
    with pytest.raises(InputError, match="Give --engine python"):
        run(engine="mplus")
    assert not list(Path().rglob("*.fits"))


def test_without_a_likelihood_chi_squares_are_compared(tmp_path):
    nested = (Pair(restricted="plain", full="factors"),)
    settings = Settings(verify=True, mplus=use.command(), jobs=1, criteria=["rmsea"], nested=nested)
    ran = fitted(tmp_path / "results", settings, 2, plain=named("plain"), factors=named("factors"))
    pipeline.finish(ran, lambda check: pipeline.fit_here(check, print), print)
    table = open_results("results")["verification"]
    assert table["agrees"].tolist() == [True] * 4
    assert np.allclose(table["python_chi2"], table["mplus_chi2"], atol=0.001)
    assert "degrees of freedom and chi-square (within 1%) of all 4" in said()[1]


@pytest.mark.parametrize(("model", "is_offered"), [("y ON x1;", True), ("f | y XWITH x1;", False)])
def test_hours_in_mplus_bring_both_times_if_the_python_engine_covers_the_models(model, is_offered):
    from mplus_boot.run.progress import Cost
    from tests.run.fakes import small_study

    study = small_study(Path(), {"a": model}, samples=1000, mplus=use.command())
    started = pipeline.begin(study, "run", None)

    def line(seconds):
        cost = Cost(1000, 0, seconds, 0, 1)
        return timing.quicker_way(started, cost, lambda o: pipeline.series_for(started, o), None)

    assert line(3500) == ""
    expected = r"Mplus's 3 days, the Python engine would take .* Mplus 26 minutes .* --verify`"
    assert bool(re.search(expected, line(3 * 86400))) == is_offered
    assert started.manifests() == []
