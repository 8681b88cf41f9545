"""The selected model as an Mplus input that starts at its estimates, beside a copy of its data.

Users will edit the input, so an edited one never stops a command: ours takes the next free name.
A data file is named by its data's checksum and its own content. So the name shows whether a run
still needs it and whether it was edited, and an older input can never read other data.
"""

import os
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mplus_boot.analyses.findings import Findings
from mplus_boot.digest import digest
from mplus_boot.engines.mplus.inputs.printed_starts import started_as_printed
from mplus_boot.engines.mplus.inputs.render import Renderer
from mplus_boot.engines.mplus.inputs.starting import started_at
from mplus_boot.engines.mplus.launch import OUTPUT, with_system_line_ends
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.mplus.saved_runs import run_folder
from mplus_boot.errors import InputError
from mplus_boot.files import make_private, make_private_folder
from mplus_boot.results import FitResult
from mplus_boot.run.storage.disk import cannot_write, write_whole
from mplus_boot.run.storage.published import OutputFolder
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import CommandName
from mplus_boot.syntax.third_step import auxiliary_for_mplus

SELECTED = "selected-model"
REMARK = (
    f"The selected model is in the folder {SELECTED}, as an input that is ready to run in Mplus, "
    "until a later report replaces it. That folder also holds a copy of the data."
)
_OF_THE_CHECKSUM, _OF_THE_CONTENT = 5, 6  # characters in a data file's name
_DATA_FILE = re.compile(r"data_([0-9a-f]{5})[0-9a-f]{6}\.dat")
_FIGURES = attrgetter("loglik", "chi2", "n_parameters")


class SelectedInput(NamedTuple):
    stem: str  # of the input's name
    content: bytes
    data: Mapping[str, bytes]  # by the files' names


def selected_input(findings: Findings, folder: OutputFolder) -> SelectedInput | None:
    """None unless `run` has selected a model whose input we can write."""
    name = findings.chosen(findings.criteria[0]) if findings.analysis == "run" else None
    if name is None or _is_another_users(folder):
        return None
    model, fit = findings.study.model(name), findings.originals[name]
    started = model if model.spec.efa_factors else started_at(model, fit)
    if started is None and findings.engine == "mplus":
        started = next(filter(None, _as_mplus_printed(model, fit, folder.path)), None)
    if started is None:
        return None
    try:
        text, data = Renderer(started).for_the_user(
            lambda own: _data_name(model.data.checksum, own)
        )
    except InputError:
        return None
    comment = textwrap.indent(textwrap.fill(" ".join(_about(findings, model, fit)), 80), "! ")
    stem = "model-" + re.sub(r"[^a-z0-9-]+", "_", name.lower())[:40]
    return SelectedInput(stem, with_system_line_ends(f"{comment}\n".encode() + text), data)


def replace_selected(findings: Findings, folder: OutputFolder, new: SelectedInput | None) -> None:
    """Withdraw our earlier input, and write this one. Call it with the folder's lock."""
    if _is_another_users(folder):
        return
    home = folder.path / SELECTED
    for path in home.glob("*.inp"):
        folder.withdraw(f"{SELECTED}/{path.name}")
    if new:
        try:
            make_private_folder(home)
            for name, content in new.data.items():
                if not _is_as_written(home / name):
                    folder.require_ours([f"{SELECTED}/{name}"])
                    write_whole(home / name, content, private=True)
        except OSError as error:
            raise cannot_write(home, error) from error
        names = (f"{new.stem}-{n}.inp" if n > 1 else f"{new.stem}.inp" for n in count(1))
        free = next(name for name in names if not os.path.lexists(home / name))
        with folder.publish(f"{SELECTED}/{free}") as file:
            file.write(new.content)
    tidy_selected(folder, {model.data.checksum for model in findings.study.models})


def tidy_selected(folder: OutputFolder, checksums: Collection[str | None]) -> None:
    """Delete our copies of other data than these, and those that no input reads."""
    home = folder.path / SELECTED
    current = {(checksum or "")[:_OF_THE_CHECKSUM] for checksum in checksums}
    with suppress(OSError):  # the next command tries again
        inputs = b"".join(path.read_bytes() for path in home.glob("*.inp") if path.is_file())
        for path in filter(_is_as_written, home.glob("*.dat")):
            is_current = any(path.name.startswith(f"data_{tag}") for tag in current)
            if is_current and path.name.encode() in inputs:
                make_private(path)
            else:
                path.unlink()


def _is_another_users(folder: OutputFolder) -> bool:
    home = folder.path / SELECTED
    return home.is_dir() and not os.access(home, os.R_OK | os.X_OK)


def _data_name(checksum: str, content: bytes) -> str:
    tag = digest(content.decode("latin-1"))[:_OF_THE_CONTENT]
    return f"data_{checksum[:_OF_THE_CHECKSUM]}{tag}.dat"


def _is_as_written(path: Path) -> bool:
    match = _DATA_FILE.fullmatch(path.name)
    return bool(match and path.is_file() and _data_name(match[1], path.read_bytes()) == path.name)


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
