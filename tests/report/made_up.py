"""Findings from made-up fits, through the real summaries, so that a test can set each number."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mplus_boot.analyses.summarising import findings_of
from mplus_boot.data.dataset import Dataset
from mplus_boot.report.elements import Paragraph, Table
from mplus_boot.report.outline import build_report, finding_section
from mplus_boot.results import Estimates, FitResult, Op, Parameter, Status
from mplus_boot.run.series import Fits
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from mplus_boot.summaries.fitting import original_fits
from mplus_boot.syntax.spec import parse_spec
from mplus_boot.version import __version__

INPUT = """\
TITLE: {title}
DATA: FILE = {file};
VARIABLE: NAMES = y1 y2 y3 x; {variable}
ANALYSIS: {analysis}
MODEL: {model}
"""
VALUES = np.random.default_rng(1).normal(size=(200, 4)).round(6)


def estimates(*rows):
    """From rows of block, left-hand side, kind, right-hand side, value and standard error."""
    return Estimates(
        tuple(Parameter(*row[:4]) for row in rows),
        np.array([row[4] for row in rows], dtype=float),
        np.array([row[5] for row in rows], dtype=float),
    )


LOADINGS = estimates(
    ("", "f", Op.BY, "y1", 1, 0),
    ("", "f", Op.BY, "y2", 0.8, 0.1),
    ("", "y1", Op.MEAN, "", -0.1, 0.2),
)


def fit(loglik, k=10, **figures):
    figures = {"estimates": LOADINGS, "estimator": "ML", **figures}
    return FitResult(Status.PROPER, n=200, n_parameters=k, loglik=loglik, **figures)


def improper(loglik, k=10, reason="the residual variance of y1 is negative"):
    return replace(fit(loglik, k), status=Status.NOT_POSITIVE_DEFINITE, reason=reason)


FAILED = FitResult(Status.NOT_CONVERGED, "no convergence")


def model(name, shown=None, values=VALUES, **parts):
    parts = {"title": "", "file": "d.dat", "variable": "", "analysis": "", **parts}
    text = INPUT.format(**{"model": "f BY y1-y3; f ON x;", **parts})
    data = Dataset(parts["file"], ("y1", "y2", "y3", "x"), values, shown=shown or {})
    return Model(name, parse_spec(text, "m.inp"), data)


def findings(
    originals,
    samples=(),
    analysis="run",
    models=None,
    engine=("python", "1"),
    planned=None,
    notes=(),
    **settings,
):
    """`samples` lists each sample's fits by model; or maps each series' name to such a list."""
    series = samples if isinstance(samples, dict) else {"bootstrap": samples}
    models = tuple(models or map(model, originals))
    study = Study(models, Settings(**{"criteria": ("bic",), **settings}), notes=tuple(notes))

    def records(name, models=None):
        for number, fits in enumerate(series[name], 1):
            yield from (
                (number, each, fits[each]) for each in fits if models is None or each in models
            )

    def table(name):
        found = list(records(name))
        if not found:
            return pd.DataFrame()
        frame = original_fits({index: record[2] for index, record in enumerate(found)})
        return frame.assign(
            sample=[r[0] for r in found], model=[r[1] for r in found], escalated=False
        )

    count = sum(planned or len(own) for own in series.values())
    fits = Fits(*engine, __version__, originals, {n: table(n) for n in series}, count, records)
    return findings_of(analysis, study, fits)


def won_by(*winners, among="abc"):
    """A sample for each winner, in which that model is far ahead."""
    return [
        {name: fit(-480 if name == winner else -500 - index) for index, name in enumerate(among)}
        for winner in winners
    ]


def opening(found):
    return " ".join(
        paragraph.text
        for paragraph in finding_section(found).elements
        if isinstance(paragraph, Paragraph)
    )


def elements(found, kind):
    sections = build_report(found).sections
    return [
        element for section in sections for element in section.elements if isinstance(element, kind)
    ]


def table(found, title):
    [match] = [element for element in elements(found, Table) if element.title.startswith(title)]
    return match


def column(found, heading, group=""):
    [match] = [c for c in found.columns if (c.heading, c.group) == (heading, group)]
    return [cell.text for cell in match.cells]
