"""The selected model as an Mplus input that starts at its estimates. `selected.py` saves it."""

import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import numpy as np

from mplus_boot.analyses.findings import Findings
from mplus_boot.engines.mplus.files import OUTPUT, with_system_line_ends
from mplus_boot.engines.mplus.inputs.printed_starts import started_as_printed
from mplus_boot.engines.mplus.inputs.render import Renderer
from mplus_boot.engines.mplus.inputs.starting import started_at
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.mplus.saved_runs import run_folder
from mplus_boot.errors import InputError
from mplus_boot.report.files.selected import SELECTED, SelectedInput, data_name, is_another_users
from mplus_boot.results import FitResult
from mplus_boot.run.storage.published import OutputFolder
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.third_step import auxiliary_for_mplus

REMARK = (
    f"The selected model is in the folder {SELECTED}, as an input that is ready to run in Mplus, "
    "until a later report replaces it. That folder also holds a copy of the data."
)
_FIGURES = attrgetter("loglik", "chi2", "n_parameters")


def selected_input(findings: Findings, folder: OutputFolder) -> SelectedInput | None:
    """None unless `run` has selected a model whose input we can write."""
    name = findings.chosen(findings.criteria[0]) if findings.analysis == "run" else None
    if name is None or is_another_users(folder):
        return None
    model, fit = findings.study.model(name), findings.originals[name]
    started = model if model.spec.efa_factors else started_at(model, fit)
    if started is None and findings.engine == "mplus":
        started = next(filter(None, _as_mplus_printed(model, fit, folder.path)), None)
    if started is None:
        return None
    try:
        text, data = Renderer(started).for_the_user(lambda own: data_name(model.data.checksum, own))
    except InputError:
        return None
    comment = textwrap.indent(textwrap.fill(" ".join(_about(findings, model, fit)), 80), "! ")
    stem = "model-" + re.sub(r"[^a-z0-9-]+", "_", name.lower())[:40]
    return SelectedInput(stem, with_system_line_ends(f"{comment}\n".encode() + text), data)


def _as_mplus_printed(model: Model, fit: FitResult, results: Path) -> Iterator[Model | None]:
    """From each kept output that is this very fit. Earlier searches and models leave others."""
    for path in sorted(results.glob(str(run_folder(Path("*"), model, "original", "*") / OUTPUT))):
        with suppress(InputError):
            output = read_output(path)
            own = output.fit.estimates
            if (
                _FIGURES(output.fit) == _FIGURES(fit)
                and own.parameters == fit.estimates.parameters
                and np.array_equal(own.values, fit.estimates.values, equal_nan=True)
                and _words(model.spec.code(CommandName.MODEL)) <= _words(output.input)
            ):
                yield started_as_printed(model, output)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _about(findings: Findings, model: Model, fit: FitResult) -> Iterator[str]:
    spec = model.spec
    yield "The model that mplus-boot selected"
    yield (
        "in the original data."
        if spec.efa_factors
        else "in the original data, started at its estimates."
    )
    if spec.variables.latent_classes:
        yield "The classes are numbered as in the report."
    what, value = ("chi-square", fit.chi2) if fit.loglik is None else ("loglikelihood", fit.loglik)
    if value is not None:
        yield f"Expect a {what} of {value:.3f}, with {fit.n_parameters} free parameters."
    if findings.engine != "mplus":
        yield "That figure is the Python engine's. Mplus's may differ slightly, or by a few units"
        yield "where the model needs numerical integration."
        if spec.modelled_slope_predictors:
            yield "Mplus may print 0.919 less a case for each modelled predictor of a random slope."
    if auxiliary_for_mplus(spec.variables) is not None:
        yield "AUXILIARY lacks a method: Mplus runs one at a time, and none with one class."
    if {*spec.variables.names} - {*model.data.names}:
        yield "In the data file, variables that this model does not use are 0."
