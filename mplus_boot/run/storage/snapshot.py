"""A study as files, so that a results folder needs none of the user's, and what changed since."""

import io
import json
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mplus_boot.data.dataset import Dataset, Places
from mplus_boot.digest import digest
from mplus_boot.errors import InputError, Where
from mplus_boot.run.storage.disk import patiently, write_whole
from mplus_boot.study.inputs import is_study_file
from mplus_boot.study.load import load_study, revised
from mplus_boot.study.model import GridPoint, Model
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from mplus_boot.syntax.spec import parse_spec

# These say how the work is done, not what it is: shards and resubmissions may differ in them.
_NO_BEARING_ON_THE_RUN = {"jobs", "slurm", "mplus", "timeout", "keep", "title", "estimates"}
_NO_BEARING_ON_THE_RUN |= {"classes_of", "labels", "verify"}


def run_key(study: Study, analysis: str) -> str:
    """The same for the same work, wherever the user's files lie."""
    settings = study.settings.model_dump_json(exclude=_NO_BEARING_ON_THE_RUN)
    models = [part for model in study.models for part in (model.name, model.key)]
    population = study.population.key if study.population else None
    return digest(analysis, settings, population, *models, *(study.given_rows or ()))[:16]


def describe(study: Study, arrays: Path) -> dict[str, Any]:
    """The study as JSON. Its arrays are written into the folder `arrays`, named by content."""

    @cache
    def dataset(data: Dataset) -> int:
        groups = [] if data.file_group is None else [data.file_group]
        stored = _save_arrays(arrays, [data.values, *groups, *_from_places(data.places)])
        described = {
            name: getattr(data, name) for name in ("file", "names", "file_groups", "notes")
        }
        described |= {"shown": dict(data.shown), "arrays": stored, "checksum": data.checksum}
        described["labels"] = dict(data.labels)
        datasets.append(described)
        return len(datasets) - 1

    def point(each: Model | GridPoint) -> dict[str, Any]:
        source = {"file": each.spec.file, "text": each.spec.text}
        return {"name": each.name, **source, "features": dict(each.features)}

    def model(each: Model) -> dict[str, Any]:
        equivalents = [point(other) for other in each.equivalents]
        return point(each) | {"data": dataset(each.data), "equivalents": equivalents}

    datasets: list[dict[str, Any]] = []
    return {
        "settings": study.settings.model_dump(mode="json", by_alias=True),
        "models": [model(each) for each in study.models],
        "population": study.population and model(study.population),
        "datasets": datasets,
        "given_rows": study.given_rows and _save_arrays(arrays, _joined(study.given_rows)),
        "notes": study.notes,
        "from_file": study.from_file,
        "overridden": dict(study.overridden),
    }


def restore(content: dict[str, Any], arrays: Path, path: Path | None) -> Study:
    """The study that `describe` described."""
    datasets = [_dataset(each, arrays) for each in content["datasets"]]

    def point(each: dict[str, Any]) -> GridPoint:
        return GridPoint(each["name"], parse_spec(each["text"], each["file"]), each["features"])

    def model(each: dict[str, Any]) -> Model:
        name, spec, features = point(each)
        equivalents = tuple(map(point, each.get("equivalents", ())))  # not in formats 1 and 2
        return Model(name, spec, datasets[each["data"]], features, equivalents)

    given_rows = None
    if content["given_rows"]:
        rows, ends = _load_arrays(arrays, content["given_rows"])
        given_rows = tuple(np.split(rows, ends[:-1]))
    return Study(
        models=tuple(model(each) for each in content["models"]),
        settings=Settings.model_validate(content["settings"]),
        path=path,
        given_rows=given_rows,
        population=content["population"] and model(content["population"]),
        notes=tuple(content["notes"]),
        from_file=tuple(content.get("from_file", ())),
        overridden=content.get("overridden", {}),
    )


def _dataset(content: dict[str, Any], arrays: Path) -> Dataset:
    values, *rest = _load_arrays(arrays, content["arrays"])
    file_group = rest.pop(0) if content["file_groups"] else None
    return Dataset(
        file=content["file"],
        names=tuple(content["names"]),
        values=values,
        file_groups=tuple(content["file_groups"]),
        file_group=file_group,
        read_from=_places(*rest) if rest else None,
        shown=content["shown"],
        labels=content.get("labels", {}),  # not in formats 1 and 2
        notes=tuple(content["notes"]),
    )


def _from_places(places: Places) -> list[np.ndarray]:
    ids = json.dumps(None if places.ids is None else places.ids.tolist())
    return [places.rows, places.lines, np.frombuffer(ids.encode(), np.uint8)]


def _places(rows: np.ndarray, lines: np.ndarray, ids: np.ndarray) -> Places:
    texts = json.loads(ids.tobytes())
    return Places(rows, lines, None if texts is None else np.array(texts, dtype=object))


def _joined(rows: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return [np.concatenate(rows), np.cumsum([len(each) for each in rows])]


def _save_arrays(folder: Path, arrays: list[np.ndarray]) -> str:
    path = folder / f"{digest(*arrays)}.npz"
    if not (_is_sound(path) or _is_another_users(path)):
        content = io.BytesIO()
        np.savez(content, *arrays)
        write_whole(path, content.getvalue(), private=True)
    return path.name


def _load_arrays(folder: Path, name: str) -> list[np.ndarray]:
    if _is_another_users(folder / name):
        message = (
            "only the user who began this run may read its copy of the data. Run the analysis "
            "yourself, with this folder as --out: its fits are reused."
        )
        raise InputError(message, Where(str(folder / name)))
    if not _is_sound(folder / name):
        message = "this copy of the data is damaged or gone. Running the analysis again mends it."
        raise InputError(message, Where(str(folder / name)))
    with np.load(folder / name, allow_pickle=False) as archive:
        return list(archive.values())


def _is_another_users(path: Path) -> bool:
    try:
        patiently(lambda: path.open("rb").close())
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _is_sound(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile):
        return False


def change_since(ran: Study, *paths: Path) -> str:
    """How a study file or inputs differ from those of the run, as a clause; empty if they do not.

    Raises:
        InputError: The study file's own settings have a mistake.
    """
    # Load it with the run's settings, since its command line may have changed how data are read.
    settings = ran.settings.model_dump(exclude={"rules", "power", "labels"}, exclude_defaults=True)
    settings |= {"nested": (), "common_rows": ran.settings.common_rows}
    study_file = next(filter(is_study_file, paths), None)
    whose = study_file.name if study_file else "the inputs"
    try:
        now = load_study(paths, settings)
    except InputError as error:
        revised(ran, study_file, {"nested": ()})  # raises if the mistake is in the settings
        return (
            f"the data or models of {whose} have changed since this run, or cannot be read "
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
    return f"the {what} of {whose} have changed since this run" if what else ""


def _models(study: Study) -> dict[str | None, Model]:
    """Every model that the study file gives, fitted or not."""
    return {each.name: each for model in study.models for each in model.grid_points}


def _same_data(old: Dataset, new: Dataset) -> bool:
    """In the columns that are in use now. A snapshot may hold more."""
    return (
        set(new.names) <= set(old.names)
        and np.array_equal(old.file_group, new.file_group)  # type: ignore[arg-type]
        and (old.places.ids is None or np.array_equal(old.places.ids, new.places.ids))  # type: ignore[arg-type]
        and all(np.array_equal(old.column(n), new.column(n), equal_nan=True) for n in new.names)
    )
