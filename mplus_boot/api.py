"""mplus-boot from Python: a study or a DataFrame in, DataFrames out."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from mplus_boot import pipeline
from mplus_boot.analyses.findings import Findings
from mplus_boot.data.read.open import table_of
from mplus_boot.report.files.write import with_named_parameters
from mplus_boot.run.progress import progress_bar
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.study.file.yaml_file import YamlFile
from mplus_boot.study.load import build_study, load_study

File = str | os.PathLike[str]
StudyLike = File | Sequence[File] | Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Results(Mapping[str, pd.DataFrame]):
    """An analysis's tables, by the names of their CSV files: `results["selection"]`."""

    folder: Path
    _findings: Findings

    def __getitem__(self, name: str) -> pd.DataFrame:
        return next(with_named_parameters([self._findings.tables[name]], self._findings.study))

    def __iter__(self) -> Iterator[str]:
        return iter(self._findings.tables)

    def __len__(self) -> int:
        return len(self._findings.tables)

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {', '.join(self)}>"

    @property
    def notes(self) -> tuple[str, ...]:
        """What the report would tell you beside the tables."""
        return self._findings.notes + self._findings.remarks

    def estimates(self) -> pd.DataFrame:
        """Every fit's estimates and standard errors."""
        pieces = with_named_parameters(self._findings.estimates(), self._findings.study)
        return pd.concat(pieces, ignore_index=True)


def analyse(
    study: StudyLike,
    data: pd.DataFrame | None = None,
    *,
    analysis: str = "run",
    out: File | None = None,
    **settings: Any,
) -> Results:
    """Run an analysis, write its results folder, and return its tables.

    Args:
        study: A study file, a list of Mplus inputs, or a study file's content as a dict.
        data: Takes the place of the study's data file. Models pick its columns by name, and the
            `missing` of the study's `data` holds for it.
        analysis: `run`, `parametric`, `power` or `split`.
        out: The results folder; by default, the command's.
        settings: Keys of the study file, such as `samples=200`, which take precedence.

    Raises:
        InputError: A mistake in the study, a model or the data.
    """
    table = None if data is None else table_of(data)
    if isinstance(study, Mapping):
        source = YamlFile("the study", _as_text(study), {})
        loaded = build_study(source, Path(), _as_text(settings), table=table)
    else:
        paths = [study] if isinstance(study, str | os.PathLike) else study
        loaded = load_study([Path(path) for path in paths], _as_text(settings), table=table)
    run = pipeline.begin(loaded, analysis, None if out is None else Path(out), _tell)
    with progress_bar() as watch:
        fit = partial(pipeline.fit_here, tell=_tell, watch=watch)
        fit(run)
        found = pipeline.finish(run, fit, _tell)
    findings = found if isinstance(found, Findings) else pipeline.summarise(run)
    return Results(run.folder.path, findings)


def open_results(folder: File, analysis: str | None = None) -> Results:
    """The tables of a results folder's latest analysis, or of the one named. Writes nothing.

    They have the settings of its latest report.
    """
    run = ResultsFolder.open(Path(folder)).latest_with_results(analysis, _tell)
    return Results(run.folder.path, pipeline.summarise(run, run.as_reported()))


def _tell(message: str) -> None:
    print(message, file=sys.stderr)


def _as_text(value: Any) -> Any:
    """Values as a study file would give them."""
    if isinstance(value, Mapping):
        return {str(key): _as_text(each) for key, each in value.items() if each is not None}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_as_text(each) for each in value]
    return str(value)
