"""What `report` may change of a finished run, and what then shows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mplus_boot import pipeline
from mplus_boot.api import analyse, open_results
from mplus_boot.errors import InputError
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.study.load import revised
from mplus_boot.summaries.tables import Choice


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 2)), columns=["a", "b"])
    data[:50] += 4
    profiles = {"template": "latent-profiles", "grid": {"classes": [1, 2]}}
    study = {"models": [profiles | {"with": {"indicators": ["a", "b"], "tests": ["tech14"]}}]}
    out = tmp_path_factory.mktemp("revised")
    return analyse(study, data, out=out, samples=3, engine="python", jobs=1).folder


def report(folder: Path, **settings):
    run = ResultsFolder.open(folder).latest_with_results(None, print)
    return pipeline.write_report(run, revised(run.study, None, settings))


def test_a_bootstrap_test_that_stopped_early_is_not_read_at_a_stricter_level(folder):
    with pytest.raises(InputError, match="stopped once it was significant"):
        report(folder, alpha=0.01)


def test_a_pair_that_was_not_simulated_is_not_reported_as_failing(tmp_path):
    np.savetxt(tmp_path / "d.dat", np.random.default_rng(2).normal(size=(50, 3)))
    for name, slopes in {"none": "x@0 z@0", "one": "x z@0", "both": "x z"}.items():
        text = f"DATA: FILE = d.dat;\nVARIABLE: NAMES = y x z;\nMODEL: y ON {slopes};"
        (tmp_path / f"{name}.inp").write_text(text)
    settings = {"nested": "none:one", "parametric": {"tests_only": True}, "samples": 3}
    inputs = sorted(tmp_path.glob("*.inp"))
    found = analyse(inputs, analysis="parametric", out=tmp_path / "r", engine="python", **settings)
    with pytest.raises(InputError, match="did not fit both to samples simulated from none"):
        report(found.folder, nested=["none:both"])


def test_python_gets_the_tables_of_the_latest_report(folder):
    for criteria in (["caic"], ["bic", "aic"]):
        report(folder, criteria=criteria, alpha=0.1)
        assert [*open_results(folder)[Choice.stem]["criterion"]] == criteria
