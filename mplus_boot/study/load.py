"""From a study file, or from bare Mplus inputs, to a Study."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from mplus_boot.data.read.open import open_table
from mplus_boot.data.read.table import DataTable
from mplus_boot.errors import InputError, Where, first_few, suggestion
from mplus_boot.files import read_text, resolve_path
from mplus_boot.study.data_checks import (
    in_words,
    notes_on_blanks,
    notes_on_nominal,
    real_values_in,
    require_a_name_for_each_value,
    require_codes_settled,
    require_defined_to_vary,
    require_weight_settled,
    undeclared_codes,
)
from mplus_boot.study.defaults import with_default_criteria
from mplus_boot.study.file.candidates import ModelReader
from mplus_boot.study.file.columns import StudyData
from mplus_boot.study.file.equivalents import notes_on_repeats, with_kept_names
from mplus_boot.study.file.schema import StudyFile
from mplus_boot.study.file.yaml_file import YamlFile, explain
from mplus_boot.study.inputs import TABLE_SUFFIXES, files_meant, is_study_file, is_third_step
from mplus_boot.study.labels import with_checked_labels
from mplus_boot.study.model import Model
from mplus_boot.study.pairs import invariance_pairs, notes_on_difftest_files, written_pairs
from mplus_boot.study.rows import notes_on_rows, on_common_rows, read_rows, require_same_records
from mplus_boot.study.settings import Labels, Pair, Settings
from mplus_boot.study.study import Study

_SUMMARISING = {"title", "criteria", "nested", "parameters", "alpha", "estimates", "classes_of"}
_REPLACED = {"rules": {}, "labels": Labels()}  # what the file no longer has is gone
_THIRD_STEP = (
    "This looks like the hand-written third step of a three-step analysis ({}). Resampling keeps "
    "the first step's classes fixed, so the rates leave out the uncertainty of that step."
)


def load_study(
    paths: Sequence[Path],
    overrides: Mapping[str, Any] | None = None,
    rows: Path | None = None,
    table: DataTable | None = None,
    as_mplus: bool = False,
) -> Study:
    """Read a study file, or several inputs.

    Args:
        overrides: Settings that take precedence.
        as_mplus: Go on, with a note, where an input's own FILE has more values than NAMES or
            undeclared missing codes. Mplus does; an analysis must not.
    """
    paths = [each for path in paths for each in files_meant(path)]
    if not any(map(is_study_file, paths)):
        source = YamlFile("the command line", {"models": [str(path) for path in paths]}, {})
        study = build_study(source, Path(), overrides, rows, table, as_mplus)
        return replace(study, inputs=tuple(paths) if table is None else ())
    if len(paths) > 1:
        raise InputError("give either one study file alone, or only Mplus inputs.")
    [path] = paths
    source = _read_study_file(path)
    return replace(build_study(source, path.parent, overrides, rows, table, as_mplus), path=path)


def _read_study_file(path: Path) -> YamlFile:
    from mplus_boot.study.file.yaml_parser import parse_yaml  # late, since inputs need no YAML

    return parse_yaml(read_text(path), str(path))


def revised(study: Study, path: Path | None, overrides: Mapping[str, Any]) -> Study:
    """The study with the ways of summarising that a study file now gives. No fit is affected."""
    source = _read_study_file(path) if path else None
    changes: dict[str, Any] = {}
    withdrawn = set(study.from_file if source else ())  # but for those that the file gives again
    if source is not None:
        file = source.validate()
        # An option of the run still takes precedence over the value that it overrode.
        given = dict(_summarising(file).items() - study.overridden.items())
        changes = file.model_dump(include={*given, *_REPLACED})
    kept = study.settings.model_copy(update=_REPLACED) if source else study.settings
    settings = _settings(kept, {**changes, **overrides}, withdrawn)
    settings = with_checked_labels(settings, study.models, source)
    settings = _with_classes_of(
        settings, study.models, None if "classes_of" in overrides else source
    )
    implied = "nested" in {*changes, *withdrawn}
    settings = _with_pairs(settings, study.models, source, implied)
    where = source.where("criteria") if source and "criteria" not in overrides else None
    return replace(study, settings=with_default_criteria(settings, study.models, where))


def _summarising(file: StudyFile) -> dict[str, str]:
    """The ways of summarising that it gives, each as JSON."""
    keys = sorted(_SUMMARISING & file.model_fields_set)
    return {key: file.model_dump_json(include={key}) for key in keys}


def build_study(
    source: YamlFile,
    folder: Path,
    overrides: Mapping[str, Any] | None = None,
    rows: Path | None = None,
    table: DataTable | None = None,
    as_mplus: bool = False,
) -> Study:
    """`folder` is where relative paths start; `table` takes the place of the data file."""
    file = source.validate()
    overrides = overrides or {}
    settings = _settings(_with_local_mplus(file, folder), overrides)
    data = _study_data(source, file, folder, table)
    reader = ModelReader(source, file, folder, data)
    models = reader.models()
    require_same_records(models)
    settings = _with_pairs(settings, models, None if "nested" in overrides else source)
    where = None if "criteria" in overrides else source.where("criteria")
    settings = with_default_criteria(settings, models, where)
    settings = _with_classes_of(settings, models, None if "classes_of" in overrides else source)
    settings = with_checked_labels(settings, models, source)
    given = None if rows is None else read_rows(rows, len(models[0].data))
    if given is not None:
        count = settings.samples if "samples" in overrides else len(given)
        if (count or 0) > len(given):
            raise InputError(f"this file holds only {len(given)} resamples.", Where(str(rows)))
        settings = settings.model_copy(update={"samples": count})

    population = None
    if (name := settings.power.population) and name.lower().endswith(".inp"):
        typed = "population" in overrides.get("power", {})
        population = reader.from_file(Path(name) if typed else resolve_path(folder, name), None)[0]
    notes = [note for model in models for note in model.data.notes]
    everyone = [*models, *filter(None, [population])]
    is_lenient = as_mplus and data is None
    if not is_lenient:
        for model in everyone:
            require_a_name_for_each_value(model, file.data)
    if data and file.data and not data.plain_file and not file.data.unweighted:
        require_weight_settled(models, data.table, source.where("data"))
    real = [*settings.real_values, *(v for each in everyone for v in real_values_in(each.spec))]
    notes += notes_on_blanks(models, may_be_zero=is_lenient or 0 in real)
    notes += notes_on_nominal(models)
    if suspects := undeclared_codes(models):
        no_codes = file.data and file.data.reading_options.get("missing") == ()
        if not (is_lenient or no_codes):
            require_codes_settled(suspects, real, source.where("data") if data else None)
        notes.append(f"Check the data: {in_words(suspects)}, and are analysed as real scores.")
    for model in models:
        require_defined_to_vary(model)
    if third_steps := [model.name for model in models if is_third_step(model.spec)]:
        notes.append(_THIRD_STEP.format(first_few(third_steps, 3)))
    notes += notes_on_repeats(models)
    notes += notes_on_difftest_files(models, settings.nested)
    in_file = _summarising(file)
    origins = (
        tuple(key for key in in_file if key not in overrides),
        {key: text for key, text in in_file.items() if key in overrides},
    )
    study = Study(tuple(models), settings, None, given, population, tuple(notes), *origins)
    study = on_common_rows(study) if settings.common_rows else study
    return replace(study, notes=tuple(dict.fromkeys([*study.notes, *notes_on_rows(study)])))


def _with_local_mplus(file: StudyFile, folder: Path) -> StudyFile:
    """Mplus runs in a folder of its own, so a relative path must be anchored here."""
    if not file.mplus or not re.search(r"[/\\]", file.mplus[0]):
        return file
    program = str(resolve_path(folder, file.mplus[0]).absolute())
    return file.model_copy(update={"mplus": (program, *file.mplus[1:])})


def _settings(
    base: Settings, overrides: Mapping[str, Any], without: Collection[str] = ()
) -> Settings:
    given = base.model_dump(include=set(Settings.model_fields) - {*without}, exclude_unset=True)
    for key, value in overrides.items():
        given[key] = {**given.get(key, {}), **value} if isinstance(value, dict) else value
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error)[0]) from None


def _with_pairs(
    settings: Settings, models: Sequence[Model], source: YamlFile | None, implied: bool = True
) -> Settings:
    """Check the nested pairs' names, and add the `implied` ones.

    Those are the pairs of the inputs' own DIFFTEST lines, and without others the invariance steps.

    In all settings, a model that is not fitted gives way to the one that stands for it.
    """
    names = {each.name.casefold(): each.name for model in models for each in model.grid_points}

    def known(name: str, index: int) -> str:
        if name.casefold() not in names:
            message = f"the nested pair names no model `{name}`. {suggestion(name, names.values())}"
            raise InputError(message, source.where("nested", index) if source else None)
        return names[name.casefold()]

    pairs = [
        Pair(restricted=known(pair.restricted, index), full=known(pair.full, index))
        for index, pair in enumerate(settings.nested)
    ]
    if implied:
        pairs = [*(pairs or invariance_pairs(models)), *written_pairs(models)]
    settings = settings.model_copy(update={"nested": tuple(dict.fromkeys(pairs))})
    return with_kept_names(settings, models, source.where if source else None)


def _with_classes_of(
    settings: Settings, models: Sequence[Model], source: YamlFile | None
) -> Settings:
    """Check that `classes_of` names a model with classes."""
    if (name := settings.classes_of) is None:
        return settings
    model = next((each for each in models if each.name.casefold() == name.casefold()), None)
    if model and max(model.spec.variables.classes.values(), default=1) > 1:
        return settings.model_copy(update={"classes_of": model.name})
    unknown = f"there is no model `{name}`. {suggestion(name, [each.name for each in models])}"
    problem = f"{name} has no latent classes." if model else unknown
    raise InputError(f"for classes.csv, {problem}", source.where("classes_of") if source else None)


def _study_data(
    source: YamlFile, file: StudyFile, folder: Path, table: DataTable | None
) -> StudyData | None:
    if table is not None:
        declared = replace(table, missing=file.data.missing) if file.data else table
        return StudyData(lambda: declared)
    if file.data is None:
        return None
    if file.data.file is None:
        raise InputError("`data` needs `file`, the data file's name.", source.where("data"))
    path = resolve_path(folder, file.data.file)
    options = file.data.reading_options
    plain = path.suffix.lower() not in TABLE_SUFFIXES and not options
    return StudyData(partial(open_table, path, **options), path if plain else None)
