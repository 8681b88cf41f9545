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


def test_python_gets_the_tables_of_the_latest_report(folder):
    for criteria in (["caic"], ["bic", "aic"]):
        report(folder, criteria=criteria, alpha=0.1)
        assert [*open_results(folder)[Choice.stem]["criterion"]] == criteria
