"""Studies of simulated data, and their fits through the product's own pipeline."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mplus_boot import pipeline
from mplus_boot.analyses.base import analysis_named
from mplus_boot.data.dataset import Dataset
from mplus_boot.results import FitResult
from mplus_boot.run.scheduler import Scheduler
from mplus_boot.run.series import Fits, Series
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from mplus_boot.syntax.spec import parse_spec

Draw = Callable[[np.random.Generator, int], np.ndarray]
Plan = Callable[[Study, Mapping[str, FitResult]], list[Series]]

_THRESHOLDS = (-0.4, 0.6)  # of ordinal items, so that no category is rare


@dataclass(frozen=True)
class Population:
    """A way to draw data, and the models that are fitted to them."""

    variables: str
    draw: Draw
    models: Mapping[str, str]  # each input's text after its NAMES statement

    def study(self, rng: np.random.Generator, n: int, **settings: Any) -> Study:
        data = Dataset("simulated", tuple(self.variables.split()), self.draw(rng, n))
        head = f"DATA: FILE = simulated;\nVARIABLE: NAMES = {self.variables};\n"
        models = (
            Model(name, parse_spec(head + text, name), data) for name, text in self.models.items()
        )
        chosen = {"engine": "python", "jobs": 1, "seed": int(rng.integers(2**31)), **settings}
        return Study(tuple(models), Settings.model_validate(chosen))

    def among(self, *names: str) -> "Population":
        return replace(self, models={name: self.models[name] for name in names})


@contextmanager
def fitted(study: Study, plan: Plan) -> Iterator[Fits]:
    with tempfile.TemporaryDirectory() as folder:
        run = ResultsFolder.create(Path(folder)).begin(study, "run")
        with Scheduler(pipeline.planner_for(run)) as scheduler:
            scheduler.fit_series(plan(study, scheduler.fit_originals()))
        yield run.fits()


def tables(study: Study, name: str) -> Mapping[str, pd.DataFrame]:
    """What an analysis finds in a study."""
    analysis = analysis_named(name)
    analysis.check(study)
    with fitted(study, analysis.series) as fits:
        return {kind.stem: table for kind, table in analysis.summarise(study, fits).tables.items()}


def regression(*slopes: float) -> Population:
    """Predictors that correlate .5. A model is named after the predictors that it uses."""
    predictors = [f"x{number}" for number in range(1, len(slopes) + 1)]

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        x = (rng.standard_normal((n, len(slopes))) + rng.standard_normal((n, 1))) / np.sqrt(2)
        return np.column_stack([x @ slopes + rng.standard_normal(n), x])

    sets = [[x] for x in predictors] + [["x1", x] for x in predictors[1:]]
    models = {
        "+".join(used): f"USEVARIABLES = y {' '.join(used)};\nMODEL: y ON {' '.join(used)};"
        for used in sets
    }
    return Population(" ".join(["y", *predictors]), draw, models)


def two_factors(first: float, second: float) -> Population:
    """y1-y3 and y5-y7 measure two factors. y4 has these loadings on them."""
    loadings = np.array([[0.7, 0]] * 3 + [[first, second]] + [[0, 0.7]] * 3)

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        factors = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], n, method="cholesky")
        return factors @ loadings.T + 0.7 * rng.standard_normal((n, 7))

    models = {
        "first": "MODEL: f BY y1-y4; g BY y5-y7;",
        "second": "MODEL: f BY y1-y3; g BY y5-y7 y4;",
        "both": "MODEL: f BY y1-y4; g BY y5-y7 y4;",
    }
    return Population("y1 y2 y3 y4 y5 y6 y7", draw, models)


def two_groups(shift: float) -> Population:
    """Two factors in two equal groups. In the second, the intercept of y3 is higher by `shift`."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        group = np.arange(n) % 2
        scores = np.delete(two_factors(0, 0).draw(rng, n), 3, axis=1) + 0.2 * group[:, None]
        scores[:, 2] += shift * group
        return np.column_stack([group, scores])

    scalar = "GROUPING = group (0 = a 1 = b);\nMODEL: f BY y1-y3; g BY y4-y6;\n"
    models = {
        "scalar": scalar,
        "partial": scalar + "MODEL b: [y3];",
        "metric": scalar + "[f@0 g@0];\nMODEL b: [y1-y6];",
        "configural": scalar + "[f@0 g@0];\nMODEL b: [y1-y6]; f BY y2 y3; g BY y5 y6;",
    }
    return Population("group y1 y2 y3 y4 y5 y6", draw, models)


def profiles(distance: float) -> Population:
    """Two profiles of four indicators, with 60% and 40% of the cases, this many SDs apart."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.standard_normal((n, 4)) + (rng.random((n, 1)) < 0.4) * distance / 2

    return Population("y1 y2 y3 y4", draw, _by_classes("y1-y4;"))


def trajectories(distance: float) -> Population:
    """Four waves with a random intercept, and two classes whose slopes differ by `distance`."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        slope = (rng.random((n, 1)) < 0.4) * distance
        return rng.standard_normal((n, 1)) + slope * np.arange(4) + rng.standard_normal((n, 4))

    return Population("y1 y2 y3 y4", draw, _by_classes("i s | y1@0 y2@1 y3@2 y4@3; s@0;"))


def _by_classes(model: str) -> dict[str, str]:
    return {
        f"c{k}": f"CLASSES = c({k});\nANALYSIS: TYPE = MIXTURE;\nMODEL: %OVERALL%\n{model}"
        for k in (1, 2, 3)
    }


def exploratory(loadings: np.ndarray) -> Population:
    """Standardised items with these loadings, as items by factors. The factors correlate .3."""
    count, k = loadings.shape
    covariances = loadings @ (0.3 + 0.7 * np.eye(k)) @ loadings.T
    np.fill_diagonal(covariances, 1)

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        return rng.multivariate_normal(np.zeros(count), covariances, n, method="cholesky")

    models = {"efa": f"ANALYSIS: TYPE = EFA {k} {k};"}
    return Population(" ".join(f"y{item + 1}" for item in range(count)), draw, models)


def ordinal_groups(shift: float) -> Population:
    """Six items of one factor in two equal groups. In the second, u3 is higher by `shift` SDs."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        group = np.arange(n) % 2
        factor = rng.standard_normal(n) + 0.2 * group
        responses = 0.7 * factor[:, None] + 0.7 * rng.standard_normal((n, 6))
        responses[:, 2] += shift * group
        return np.column_stack([group, np.digitize(responses, _THRESHOLDS)]).astype(float)

    head = "CATEGORICAL = u1-u6;\nGROUPING = group (0 = a 1 = b);\n"
    models = {
        level: f"{head}ANALYSIS: MODEL = {level};\nMODEL: f BY u1-u6;"
        for level in ("configural", "metric", "scalar")
    }
    return Population("group u1 u2 u3 u4 u5 u6", draw, models)


def ordinal_factors(correlation: float, cross_loading: float) -> Population:
    """u1-u3 and u4-u6 measure two factors. u3 may load on the second too."""
    loadings = np.repeat(0.7 * np.eye(2), 3, axis=0)
    loadings[2] += [-cross_loading / 2, cross_loading]
    factors = np.array([[1, correlation], [correlation, 1]])
    covariances = loadings @ factors @ loadings.T
    np.fill_diagonal(covariances, 1)

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        responses = rng.multivariate_normal(np.zeros(6), covariances, n, method="cholesky")
        return np.digitize(responses, _THRESHOLDS).astype(float)

    structures = {
        "one": "f BY u1-u6;",
        "two": "f BY u1-u3; g BY u4-u6;",
        "cross": "f BY u1-u3; g BY u4-u6 u3;",
    }
    models = {name: f"CATEGORICAL = u1-u6;\nMODEL: {text}" for name, text in structures.items()}
    return Population("u1 u2 u3 u4 u5 u6", draw, models)


def probit_paths() -> Population:
    """A continuous mediator and an ordinal outcome. The models fix different slopes at 0."""

    def draw(rng: np.random.Generator, n: int) -> np.ndarray:
        x, z, m, u = rng.standard_normal((4, n))
        z = 0.5 * x + 0.85 * z
        m += 0.3 * x + 0.1 * z
        u += 0.3 * m + 0.1 * x + 0.1 * z
        return np.column_stack([np.digitize(u, _THRESHOLDS), m, x, z])

    models = {
        f"m{number}": f"CATEGORICAL = u;\nMODEL: m ON x z;\nu ON m {others};\n"
        "MODEL INDIRECT: u IND m x;"
        for number, others in enumerate(("x@0 z@0", "x z@0", "x@0 z", "x z"))
    }
    return Population("u m x z", draw, models)
