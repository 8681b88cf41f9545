"""A study, read and checked, that no longer depends on the user's files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings


@dataclass(frozen=True, eq=False)
class Study:
    models: tuple[Model, ...]
    settings: Settings
    path: Path | None = None  # the study file, if there is one
    given_rows: tuple[np.ndarray, ...] | None = None  # the resamples of --rows, counted from 0
    population: Model | None = None  # what `power` simulates from, if it is no candidate
    notes: tuple[str, ...] = ()  # what the user should be told about how it was read
    from_file: tuple[str, ...] = ()  # the settings that the study file gave, and no option
    overridden: Mapping[str, str] = field(default_factory=dict)  # the file's others, as JSON
    inputs: tuple[Path, ...] = ()  # those that were given in place of a study file, with their data

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)
