"""Whether a study file still describes the models and data that a run fitted."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mplus_boot.data.dataset import Dataset
from mplus_boot.errors import InputError
from mplus_boot.study.load import load_study, revised
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study


def change_since(ran: Study, path: Path) -> str:
    """Why the study file's settings cannot go with the run's fits, as a clause; empty if they can.

    Raises:
        InputError: The study file's own settings have a mistake.
    """
    try:
        now = load_study([path], _as_read_for(ran))
    except InputError as error:
        revised(ran, path, {"nested": ()})
        return (
            f"the data or models of {path.name} have changed since this run, or cannot be read "
            f"({str(error).rstrip('.')})"
        )
    then, present = _models(ran), _models(now)
    if ran.population and now.population and ran.population.name == now.population.name:
        then[None], present[None] = ran.population, now.population
    shared = [(then[name], present[name]) for name in then if name in present]
    changed = {
        "data": not all(_same_data(old.data, new.data) for old, new in shared),
        "models": then.keys() != present.keys()
        or any(old.syntax_key != new.syntax_key for old, new in shared),
    }
    what = " and ".join(part for part, has_changed in changed.items() if has_changed)
    return f"the {what} of {path.name} have changed since this run" if what else ""


def _as_read_for(ran: Study) -> Mapping[str, Any]:
    """The run's settings, since its command line may have borne on how the data are read."""
    settings = ran.settings.model_dump(exclude={"rules", "power"}, exclude_defaults=True)
    return settings | {"nested": (), "common_rows": ran.settings.common_rows}


def _models(study: Study) -> dict[str | None, Model]:
    return {model.name: model for model in study.models}


def _same_data(old: Dataset, new: Dataset) -> bool:
    """In the columns that are in use now. A snapshot may hold more."""
    return (
        set(new.names) <= set(old.names)
        and np.array_equal(old.file_group, new.file_group)  # type: ignore[arg-type]
        and all(np.array_equal(old.column(n), new.column(n), equal_nan=True) for n in new.names)
    )
