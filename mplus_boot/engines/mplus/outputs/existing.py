"""Outputs that the user already has, gathered under names that tell them apart."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations, count, takewhile
from pathlib import Path
from typing import NamedTuple

from mplus_boot.engines.boundary import with_boundary
from mplus_boot.engines.mplus.outputs.analysed import Analysed
from mplus_boot.engines.mplus.outputs.output import Output, PrintedModel, read_output
from mplus_boot.errors import InputError, Where
from mplus_boot.files import users_files
from mplus_boot.syntax.keywords import NAMING_FILES
from mplus_boot.syntax.spec import ModelSpec, parse_spec

_MORE_FIGURES = (
    "estimator", "loglik_h1", "entropy", "class_sizes", "group_sizes", "replicated",
    "start_logliks",
)  # fmt: skip


class ExistingFit(NamedTuple):
    """One fit in one file."""

    name: str
    file: Path
    output: Output
    solution: PrintedModel
    analysed: Analysed
    spec: ModelSpec | None  # the echoed input, if we can follow it
    unreadable: str  # why we cannot

    def record(self) -> dict[str, object]:
        """What `read --json` prints."""
        return {
            "file": str(self.file),
            "name": self.name,
            **self.solution.headline(),
            **{figure: getattr(self.solution.fit, figure) for figure in _MORE_FIGURES},
            **self.solution.fit.enumeration_figures(),
            "h1_failed": self.solution.h1_failed,
            "mplus_version": self.output.version,
        }


def read_outputs(paths: Sequence[Path]) -> list[ExistingFit]:
    """The fits in these files, and in the `.out` files in and below these folders."""
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    entries = []
    for file, name in zip(files, _names(files), strict=True):
        output = read_output(file)
        spec, unreadable = _input_of(output)
        analysed = Analysed.of(output, spec, file)
        for solution in output.solutions:
            full = f"{name} {solution.name}".strip()
            if spec:
                fit = replace(solution.fit, are_latent=spec.variables.are_latent)
                solution = replace(solution, fit=fit)
            if spec and spec.analysis.multilevel:
                solution = replace(solution, fit=with_boundary(solution.fit, {}))
            own = analysed.of_solution(solution, spec)
            entries.append(ExistingFit(full, file, output, solution, own, spec, unreadable))
    return _named_apart(entries)


def comparable(entries: Sequence[ExistingFit]) -> bool:
    """Whether all fits cover the same variables and cases, as far as outputs show it."""
    fitted = [entry for entry in entries if entry.solution.fit.has_fit]
    return not any(difference(*pair) for pair in combinations(fitted, 2))


def comparable_sets(entries: Sequence[ExistingFit]) -> list[list[ExistingFit]]:
    """Each fit joins the first set in which it can be compared with every member."""
    sets: list[list[ExistingFit]] = []
    for entry in entries:
        alike = (own for own in sets if not any(difference(entry, each) for each in own))
        if (found := next(alike, None)) is None:
            sets.append(found := [])
        found.append(entry)
    return sets


def difference(one: ExistingFit, other: ExistingFit) -> str | None:
    """Why the first cannot be compared with the second, as a clause."""
    return one.analysed.difference(other.analysed)


def _input_of(output: Output) -> tuple[ModelSpec | None, str]:
    """The echoed input with every part read that a report needs, or else what prevents that."""
    try:
        spec = parse_spec(output.input, "the input")
        _ = spec.roles, spec.recoding, spec.options_of(*NAMING_FILES), spec.rotation
    except InputError as error:
        line = error.where and error.where.line
        return None, f"in line {line}, {error.message}" if line else error.message
    return spec, ""


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        if not (found := users_files(path, ".out")):
            raise InputError("this folder holds no .out files.", Where(str(path)))
        return found
    return [path]


def _names(files: Sequence[Path]) -> list[str]:
    """The files' stems, or else the shortest names that differ throughout.

    Names go into a report, so they hold none of the folders that all the files are in.
    """
    folders = [file.parent.resolve().parts for file in files]
    shared = sum(1 for _ in takewhile(lambda each: len({*each}) == 1, zip(*folders, strict=False)))
    paths = [(*own[max(shared, 1) :], file.stem) for own, file in zip(folders, files, strict=True)]
    for part in (slice(-1, None), slice(-2, -1), slice(-2, None), slice(-3, None)):
        names = ["/".join(path[part]) for path in paths]
        if all(names) and len(set(names)) == len(files):
            break
    return names


def _named_apart(entries: Sequence[ExistingFit]) -> list[ExistingFit]:
    """A name that is taken gets a number."""
    named: dict[str, ExistingFit] = {}
    for entry in entries:
        numbered = (f"{entry.name} ({number})" for number in count(2))
        name = next(each for each in chain([entry.name], numbered) if each not in named)
        named[name] = entry._replace(name=name)
    return list(named.values())
