"""A first study file, for the user to edit."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np
import yaml

from mplus_boot import limits
from mplus_boot.data.missing_codes import listed, suspect_codes
from mplus_boot.data.read.open import open_table
from mplus_boot.data.read.table import DataTable
from mplus_boot.errors import InputError, Where, suggestion
from mplus_boot.files import TEMPLATES, read_text, users_files
from mplus_boot.study.file.columns import StudyData
from mplus_boot.study.file.questionnaire import (
    FEWEST_ITEMS,
    guess_factors,
    most_factors,
    timed_waves,
)
from mplus_boot.study.file.schema import DataEntry
from mplus_boot.study.file.templates import built_in_templates
from mplus_boot.study.file.waves import guess_waves
from mplus_boot.study.inputs import is_study_file

_MOST_GUESSED = 12
_MOST_ITEMS = 60
_FACTOR_TEMPLATES = ("factors", "invariance")
# With fewer columns of over four values, these templates look among the categorical ones too.
_FEWEST_GRADED = {"growth-mixture": 3, "latent-transitions": 2}
_VARYING = (r"\d+", r"(?<=[a-z])[\W_].*")  # within a family of names: y1 and y2, mood_a and mood_b
_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9_./-]*+")
_IDENTIFIER = re.compile(r"(?:.*[\W_])?(?:id|case|subject|participant)(?:[\W_].*)?|[a-z]*id")


class Starter(NamedTuple):
    path: Path
    notes: list[str]  # what the user should look at before running it


class _Variable:
    def __init__(self, name: str, values: np.ndarray) -> None:
        self.name = name
        self.distinct = np.unique(values[~np.isnan(values)])
        self.missing = int(np.isnan(values).sum())
        self.is_distinct = len(self.distinct) == len(values)
        self.suspects = suspect_codes(values)

    @property
    def categorical(self) -> bool:
        return len(self.distinct) <= 10 and not np.any(self.distinct % 1)

    @property
    def scores(self) -> np.ndarray:
        """The distinct values that do not look like missing codes."""
        return np.setdiff1d(self.distinct, self.suspects)

    @property
    def may_be_measure(self) -> bool:
        consecutive = len(self.distinct) > 50 and bool(np.all(np.diff(self.distinct) == 1))
        is_row_number = consecutive and self.distinct[0] in (0, 1)
        is_id = _IDENTIFIER.fullmatch(self.name[:60].lower()) and not self.categorical
        return len(self.distinct) > 1 and not (is_id or is_row_number)

    @property
    def summary(self) -> str:
        if not len(self.distinct):
            return "always missing"
        values = f"{len(self.distinct)} values from {self.distinct[0]:g} to {self.distinct[-1]:g}"
        return f"{values}, {self.missing} missing" if self.missing else values


def start_from_inputs(folder: Path, out: Path | None) -> Starter:
    """Write a study of the inputs in and below a folder."""
    inputs = users_files(folder, ".inp")
    if not inputs:
        message = "this folder holds no .inp file. Name one that does, or a data file."
        raise InputError(message, Where(str(folder)))
    limits.require_at_most(len(inputs), limits.MODELS, "inputs", Where(str(folder)))
    path = _target(out, folder)
    names = [_relative(each, path) for each in inputs]
    _write(path, title=folder.resolve().name, inputs=names)
    return Starter(path, [])


def start_from_data(
    data: DataEntry, template: str | None, variables: Sequence[str], out: Path | None
) -> Starter:
    """Write a study of a built-in template. Without `variables`, guess its columns."""
    known, file = built_in_templates(), Path(data.file or "")
    if template is None:
        raise InputError(f"name a template after the data file: {', '.join(known)}.")
    if (template := template.lower()) not in known:
        raise InputError(f"there is no template `{template}`. {suggestion(template, known)}")
    path = _target(out, file.parent)
    options = data.reading_options
    table = open_table(file, **options)
    columns = {name: _Variable(name, each) for name, each in table.numeric_columns().items()}
    chosen = _named(table, variables, columns) if variables else _guess(template, columns, table)
    waves = _waves(columns, chosen, bool(variables)) if template == "latent-transitions" else []
    if template == "invariance":
        timed = timed_waves([column.name for column in chosen])
        waves = timed if np.size(timed) == len(chosen) else []
    chosen = [columns[name] for wave in waves for name in wave] or chosen
    grouping = _grouping(columns, chosen, table) if template == "invariance" and not waves else None
    items = waves[0] if waves else [column.name for column in chosen]
    factors = guess_factors(items, [*table.short_names]) if template in _FACTOR_TEMPLATES else {}
    suspects = [code for column in chosen for code in column.suspects]
    others = [name for name in dict.fromkeys(table.names) if name and name not in columns]
    identifier = None if template in _FACTOR_TEMPLATES else _identifier(table, columns)
    _write(
        path,
        title=file.stem,
        template=template,
        file=_relative(file, path),
        **options,
        suspects=listed(suspects),
        weight=table.weight,
        guessed=not variables or grouping or waves,
        waves=waves,
        variables=[column.name for column in chosen],
        scale="ordinal" if all(column.categorical for column in chosen) else "continuous",
        binary=all(len(column.scores) == 2 and column.categorical for column in chosen),
        items=items,
        factors=factors,
        most_factors=most_factors(len(items)),
        grouping=grouping,
        identifier=identifier,
        factor=StudyData(lambda: table).fresh_name("f"),
        columns=columns.values(),
        others=others,
    )
    guess = f"The variables are a guess: {', '.join(column.name for column in chosen)}."
    notes = [] if variables else [guess]
    if waves:
        notes = [f"The waves are a guess: {'; '.join(map(', '.join, waves))}."]
    if grouping:
        notes.append(f"The grouping variable is a guess: {grouping}.")
    if factors and template == "invariance":
        notes.append(f"The factors are a guess: {', '.join(factors)}.")
    if identifier:
        notes.append(f"If {identifier} identifies the cases, remove the `#` before `id`.")
    if suspects:
        notes.append(f"If {listed(suspects, ' or ')} means missing, list it under `missing`.")
    if table.weight:
        notes.append(f"SPSS weights these cases by {table.weight}. Say whether the models should.")
    if others and not variables:
        notes.append(f"Left out for holding text or sharing a name: {', '.join(others[:10])}.")
    return Starter(path, notes)


def _named(
    table: DataTable, variables: Sequence[str], columns: dict[str, _Variable]
) -> list[_Variable]:
    short = StudyData(lambda: table).mplus_names(variables, Where("--variables"))
    names = [table.names[table.mplus_names.index(name)] for name in short]
    table.select(names)  # names the cell that keeps a column from being numbers
    return [columns[name] for name in names]


def _guess(template: str, columns: dict[str, _Variable], table: DataTable) -> list[_Variable]:
    """The largest family of suitable columns, as y1 to y5 or mood_*, or the first ones."""
    measures = [column for column in columns.values() if column.may_be_measure]
    if template == "invariance" and (waves := timed_waves([each.name for each in measures])):
        return [columns[name] for wave in waves for name in wave]
    if template in _FACTOR_TEMPLATES and (items := _questionnaire(measures)):
        return items[:_MOST_ITEMS]
    if template == "latent-classes":
        suitable = [column for column in measures if column.categorical]
    else:
        graded = [column for column in measures if len(column.distinct) > 4]
        suitable = graded if len(graded) >= _FEWEST_GRADED.get(template, 0) else measures
    largest = (max(_families(suitable, each), key=len, default=[]) for each in _VARYING)
    chosen = next((family for family in largest if len(family) > 2), suitable)
    if len(chosen) < 2:
        message = f"no columns clearly suit the template {template}. Name them with --variables."
        raise InputError(message, Where(table.file))
    return chosen[:_MOST_GUESSED]


def _questionnaire(measures: list[_Variable]) -> list[_Variable]:
    """The families of columns with the commonest response scale, as anx1-anx4 and dep1-dep5."""
    for varying in _VARYING:
        by_scale: dict[float, list[_Variable]] = {}
        for family in _families(measures, varying):
            if len(family) >= FEWEST_ITEMS and len({each.categorical for each in family}) == 1:
                highest = max(each.scores.max(initial=0) for each in family)
                by_scale.setdefault(highest if family[0].categorical else np.inf, []).extend(family)
        if by_scale:
            return by_scale[max(by_scale, key=lambda scale: (len(by_scale[scale]), scale))]
    return []


def _families(columns: list[_Variable], varying: str) -> list[list[_Variable]]:
    """Columns whose names differ only where they match `varying`."""
    families: dict[str, list[_Variable]] = {}
    for column in columns:
        families.setdefault(re.sub(varying, "#", column.name.lower()), []).append(column)
    return list(families.values())


def _waves(columns: dict[str, _Variable], chosen: list[_Variable], named: bool) -> list[list[str]]:
    """Columns of one scale whose names show their waves, or else the two halves of `chosen`."""
    names = [column.name for column in chosen]
    measures = [column for column in columns.values() if column.may_be_measure]
    by_scale = [[c.name for c in measures if c.categorical is each] for each in (True, False)]
    waves = max(map(guess_waves, [names] if named else by_scale), key=lambda own: np.size(own))
    if not waves or (named and np.size(waves) < len(names)):
        return [names[: len(names) // 2], names[len(names) // 2 :]]
    return waves


def _identifier(table: DataTable, columns: dict[str, _Variable]) -> str | None:
    """A column that is named like an id: one of distinct numbers, or else one of text."""
    named = [name for name in table.names if _IDENTIFIER.fullmatch(name[:60].lower())]
    distinct = [name for name in named if name in columns and columns[name].is_distinct]
    texts = [name for name in named if name not in columns and named.count(name) == 1]
    return next(iter(distinct + sorted(texts, key=len)), None)


def _grouping(columns: dict[str, _Variable], chosen: list[_Variable], table: DataTable) -> str:
    taken = {column.name for column in chosen}
    free = [c for c in columns.values() if c.name not in taken and len(c.distinct) > 1]
    if whole := [column for column in free if not np.any(column.distinct % 1)]:
        return min(whole, key=lambda column: len(column.distinct)).name
    raise InputError("no other column holds whole numbers that name groups.", Where(table.file))


def _target(out: Path | None, folder: Path) -> Path:
    path = out or folder
    return path if out and is_study_file(out) else path / "study.yaml"


def _relative(file: Path, study: Path) -> str:
    with suppress(ValueError):  # on another Windows drive
        relative = os.path.relpath(file.parent.resolve() / file.name, study.parent.resolve())
        return Path(relative).as_posix()
    return file.absolute().as_posix()


def _text(value: str) -> str:
    """A YAML scalar on one line that reads back as this very text."""
    if _PLAIN.fullmatch(value) and yaml.safe_load(value) == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**31).strip()


def _write(path: Path, **values: Any) -> None:
    environment = jinja2.Environment(keep_trailing_newline=True, trim_blocks=True)
    environment.filters["text"] = _text
    template = environment.from_string(read_text(TEMPLATES / "starter" / "study.yaml.j2"))
    content = template.render(values)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(content)
    except FileExistsError:
        message = "this file exists, and stays as it is. Name another with --out."
        raise InputError(message, Where(str(path))) from None
