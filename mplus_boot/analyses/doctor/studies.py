"""The doctor's small studies, read as a user's would be."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mplus_boot.data.read.open import table_of
from mplus_boot.files import TEMPLATES, read_text
from mplus_boot.study.file.yaml_parser import parse_yaml
from mplus_boot.study.load import build_study
from mplus_boot.study.study import Study

INPUTS = TEMPLATES / "mplus" / "doctor"


class Subject(NamedTuple):
    """A kind of model to check. Its models' names start with `name`."""

    name: str
    study: Study
    forms: tuple[str, ...]  # its checks, those on the original data first

    @property
    def title(self) -> str:
        return self.study.settings.title


def subjects(data: pd.DataFrame, folder: Path) -> Iterator[Subject]:
    """`folder` gets a copy of the inputs, with the data files that one of them names."""
    shutil.copytree(INPUTS, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for code in (1, 2):
        items = data.loc[data["group"] == code, ["y1", "y2", "y3"]]
        items.to_csv(folder / f"group{code}.dat", sep=" ", header=False, index=False)
    source, table = parse_yaml(read_text(INPUTS / "studies.yaml"), "studies.yaml"), table_of(data)
    for name, entry in source.content.items():
        also, has_files = entry.pop("also", ()), entry.pop("own-files", False)
        study = build_study(
            replace(source, content=entry), folder, table=None if has_files else table
        )
        models = tuple(replace(model, name=f"{name}-{model.name}") for model in study.models)
        started = () if models[-1].spec.efa_factors else ("started",)  # EFA has no MODEL
        yield Subject(name, replace(study, models=models), ("original", *started, *also))
