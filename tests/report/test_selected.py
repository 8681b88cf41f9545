"""The selected model's input in the results folder, as a user would run it."""

import re
import shutil
import stat
import sys

import numpy as np
import pandas as pd
import pytest

from mplus_boot import pipeline
from mplus_boot.api import analyse
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.report.files import selected_input
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.study.load import load_study
from tests.engines.mplus.studies import HEAD, PROFILES, REGRESSION, SMALLER, write_model
from tests.engines.python.casewise.specimens import simulated
from tests.engines.python.fitting import factor_data
from tests.stand_in import mplus, use

pytestmark = pytest.mark.usefixtures("one_picture", "short_search")
EXTRAS = "OUTPUT: STDYX TECH1;\nPLOT: TYPE = PLOT3;\nSAVEDATA: FILE = mine.dat;\n"
ONE_CLASS = PROFILES.replace("(2)", "(1)")


def run(folder, models, **settings):
    paths = [write_model(folder, text, name) for name, text in models.items()]
    settings = {"engine": "python", "samples": 2, "jobs": 1} | settings
    analyse(paths, out=folder / "results", **settings)
    return folder / "results" / "selected-model"


def inputs(home):
    return sorted(path.name for path in home.glob("*.inp"))


def press_run(path):
    """The stand-in's fit, which has the figures that the input's comment promises."""
    assert mplus.main([path.name], path.parent) == 0
    fit = read_output(path.with_suffix(".out")).fit
    comment = " ".join(re.findall(r"(?m)^! (.*)", path.read_text()))
    what, value, count = re.search(r"Expect a (\S+) of (\S+), with (\d+) free", comment).groups()
    assert {"loglikelihood": fit.loglik, "chi-square": fit.chi2}[what] == pytest.approx(
        float(value), abs=0.002
    )
    assert fit.n_parameters == int(count)
    return fit


@pytest.mark.parametrize("engine", ["python", "mplus"])
def test_the_input_gives_the_reports_fit_and_classes(tmp_path, monkeypatch, engine):
    use.in_process(monkeypatch)
    models = {"one": ONE_CLASS, "Zwei Klassen ä": PROFILES + EXTRAS}
    command = {"mplus": use.command("--shuffle-original")} if engine == "mplus" else {}
    home = run(tmp_path, models, engine=engine, **command)
    (path,) = home.glob("*.inp")
    assert path.name == "model-zwei_klassen_.inp"
    original = ResultsFolder.open(home.parent).latest().fits().originals["Zwei Klassen ä"]
    assert press_run(path).class_sizes == pytest.approx(original.class_sizes, abs=0.01)
    text = path.read_text("ascii")
    assert "STDYX TECH1;" in text and "PLOT3" in text and "STARTS = 0;" in text
    assert "mine.dat" not in text and "SVALUES" not in text and tmp_path.name not in text
    assert "selected-model" in (home.parent / "report.html").read_text("utf-8")
    if sys.platform != "win32":
        assert {stat.S_IMODE(p.stat().st_mode) & 0o077 for p in (home, *home.glob("*.dat"))} == {0}


def test_a_new_winner_replaces_our_input_and_spares_the_users(tmp_path):
    home = run(tmp_path, {"a": SMALLER})
    home = run(tmp_path, {"b": REGRESSION})
    assert inputs(home) == ["model-b.inp"]
    edited = (home / "model-b.inp").read_text() + "OUTPUT: TECH1;\n"
    (home / "model-b.inp").write_text(edited)
    for _ in range(2):
        pipeline.write_report(ResultsFolder.open(home.parent).latest())
        assert inputs(home) == ["model-b-2.inp", "model-b.inp"]
    assert (home / "model-b.inp").read_text() == edited
    assert not list((home.parent / "earlier-reports").rglob("*.dat"))


def test_the_data_go_when_other_data_are_fitted_unless_they_were_edited(tmp_path):
    home = run(tmp_path, {"a": REGRESSION})
    (copy,) = home.glob("*.dat")
    edited = copy.with_name(f"{copy.name[:10]}000000.dat")
    edited.write_text("1 2 3\n")
    data = tmp_path / "scores.dat"
    data.write_text(data.read_text().partition("\n")[2])
    later = pipeline.begin(load_study([tmp_path / "a.inp"], {"samples": 0}), "run", home.parent)
    assert copy.is_file()
    pipeline.fit_here(later, print)
    assert list(home.glob("*.dat")) == [edited]


def test_another_analysis_withdraws_the_input_and_its_data(tmp_path):
    models = {"a": SMALLER, "b": REGRESSION}
    assert len(list(run(tmp_path, models).iterdir())) == 2
    assert not list(run(tmp_path, models, analysis="split").iterdir())


def test_a_model_without_a_table_gets_the_svalues_of_its_own_output(tmp_path, monkeypatch):
    """The stand-in fits only models that have a table, so this one is made to seem to lack it."""
    use.in_process(monkeypatch)
    monkeypatch.setattr(selected_input, "started_at", lambda model, fit: None)
    home = run(tmp_path, {"a": ONE_CLASS}, engine="mplus", mplus=use.command())
    assert re.search(r"\[ p\*\d\.\d{5} \];", (home / "model-a.inp").read_text())
    press_run(home / "model-a.inp")
    shutil.rmtree(home.parent / "mplus-files")
    pipeline.write_report(ResultsFolder.open(home.parent).latest())
    assert inputs(home) == []
    assert "selected-model" not in (home.parent / "report.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        HEAD + "USEVARIABLES = y x u; CATEGORICAL = u;\nMODEL: y u ON x; y WITH u@0;\n",
        REGRESSION.replace("FILE = scores.dat;", "FILE (a) = scores.dat; FILE (b) = scores.dat;"),
    ],
    ids=["WLSMV", "a file for each group"],
)
def test_other_kinds_of_input_run(tmp_path, text):
    press_run(run(tmp_path, {"a": text}) / "model-a.inp")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "values"),
    [
        ("latent-classes", {"indicators": "u1-u4", "classes": 2}),
        ("latent-profiles", {"indicators": "y1-y4", "classes": 2}),
        ("growth-mixture", {"outcomes": "y1-y4", "classes": 2, "random": "intercept"}),
        ("factors", {"indicators": "y1-y4", "factors": 1}),
        ("invariance", {"grouping": "b", "factors": {"f": "y1-y4"}, "level": "scalar"}),
        (
            "latent-transitions",
            {"waves": ["y1 y2", "y3 y4"], "classes": 2, "scale": "continuous"},
        ),
    ],
)
def test_each_templates_input_runs(tmp_path, template, values):
    study = {"models": [{"template": template, "with": values}]}
    data = pd.DataFrame(simulated(400, missing=0.0))
    analyse(study, data, out=tmp_path, engine="python", samples=2, jobs=1)
    (path,) = (tmp_path / "selected-model").glob("*.inp")
    (original,) = ResultsFolder.open(tmp_path).latest().fits().originals.values()
    fit = press_run(path)
    ours, theirs = (each.class_margins or [each.class_sizes] for each in (original, fit))
    np.testing.assert_allclose(theirs, ours, atol=0.05)


def test_efa_is_written_without_starting_values(tmp_path):
    columns = factor_data()
    np.savetxt(tmp_path / "d.dat", np.column_stack([columns[f"y{k}"] for k in (1, 2, 3, 4)]))
    text = "DATA: FILE = d.dat;\nVARIABLE: NAMES = y1-y4;\nANALYSIS: TYPE = EFA 1 1;\n"
    path = run(tmp_path, {"a": text}) / "model-a.inp"
    assert "started" not in path.read_text()
    press_run(path)
