"""A small study, and ways to run it."""

import numpy as np

from mplus_boot.run.planner import Planner
from mplus_boot.run.scheduler import Scheduler
from mplus_boot.run.series import Series
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.samples.design import design_of
from mplus_boot.samples.resample import Bootstrap
from mplus_boot.study.load import load_study
from tests.run.fake_engine import FakeEngine

MODELS = {"a": "y ON x1; y ON x2@0;", "b": "y ON x1 x2;"}


def write_inputs(folder, models=MODELS, data_seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    values = np.random.default_rng(data_seed).normal(size=(60, 3))
    values[:, 0] += values[:, 1] + 0.25 * values[:, 2]
    np.savetxt(folder / "data.dat", values, fmt="%.3f")
    for name, model in models.items():
        text = f"DATA: FILE = data.dat;\nVARIABLE: NAMES = y x1 x2;\nMODEL: {model}\n"
        (folder / f"{name}.inp").write_text(text)
    return [folder / f"{name}.inp" for name in models]


def small_study(folder, models=MODELS, data_seed=0, **settings):
    settings = {"samples": 40, "seed": 7, "jobs": 1} | settings
    return load_study(write_inputs(folder, models, data_seed), settings)


def series_of(study):
    source = Bootstrap(design_of(study), study.settings.seed)
    names = tuple(model.name for model in study.models)
    return [Series("resamples", source, study.settings.samples, names)]


def planner_of(run, engine=None, shard=None):
    return Planner(run, engine or FakeEngine(), ("bic", "aic", "sabic"), shard)


def fit(study, out, engine=None, shard=None, watch=None):
    """Run the study in a folder, as a new process would."""
    run = ResultsFolder.create(out).begin(study, "run")
    with Scheduler(planner_of(run, engine, shard), watch) as scheduler:
        scheduler.fit_originals()
        scheduler.fit_series(series_of(study))
    return run.fits()


def table(fits):
    return fits.tables["resamples"]


def stored(out):
    return ResultsFolder.open(out).latest().fits()
