"""From a study file's entries to its candidate models."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mplus_boot import limits
from mplus_boot.errors import InputError, Where, suggestion
from mplus_boot.files import resolve_path
from mplus_boot.study.file.columns import StudyData
from mplus_boot.study.file.equivalents import without_repeats
from mplus_boot.study.file.schema import ModelEntry, StudyFile
from mplus_boot.study.file.yaml_file import YamlFile
from mplus_boot.study.inputs import default_names, models_of
from mplus_boot.study.model import RENDERED_FROM, Model
from mplus_boot.syntax.spec import parse_spec, read_spec

if TYPE_CHECKING:
    from mplus_boot.study.file.templates import Template


class ModelReader:
    """Reads the entries under `models`, and reports each mistake with its line."""

    def __init__(
        self, source: YamlFile, file: StudyFile, folder: Path, data: StudyData | None
    ) -> None:
        self.source, self.file, self.folder, self.data = source, file, folder, data

    def models(self) -> list[Model]:
        entries = self.file.models
        count = sum(len(entry.points()) for entry in entries[: limits.MODELS + 1])
        limits.require_at_most(count, limits.MODELS, "models", self.source.where("models"))
        paths = {
            at: resolve_path(self.folder, each.file) for at, each in enumerate(entries) if each.file
        }
        names = dict(zip(paths, default_names(list(paths.values())), strict=True))
        models: dict[str, Model] = {}
        read: set[str] = set()
        from_templates: set[str] = set()
        for at, entry in enumerate(entries):
            where = self.source.where("models", at)
            if entry.template is None:
                found = self.from_file(paths[at], entry.name or names[at])
            else:
                from mplus_boot.study.file.templates import Template  # late, as it loads Jinja

                template = Template(entry.template, self.folder, self.data, where)
                read |= template.keys
                self._refuse_unread(entry.values, template.keys, "models", at, "with")
                self._refuse_unread(entry.grid, template.keys, "models", at, "grid")
                found = list(self._from_template(template, entry, at, len(models) + 1))
                from_templates.update(model.name for model in found)
            for model in found:
                if model.name.casefold() in ("(none)", "", *models):
                    message = f"the name `{model.name}` is taken; give this model another `name`."
                    raise InputError(message, where)
                models[model.name.casefold()] = model
        self._refuse_unread(self.file.values, read, "with")
        return without_repeats(list(models.values()), from_templates)

    def from_file(self, path: Path, name: str | None) -> list[Model]:
        return models_of(name or path.stem, read_spec(path), path.parent, self.data)

    def _refuse_unread(self, given: Mapping[str, Any], read: set[str], *place: str | int) -> None:
        known = {key.lower() for key in read}
        for key in given:
            if key.lower() not in known:
                hint = suggestion(key, sorted(read)) if read else ""
                message = f"no template reads `{key}`. {hint}"
                raise InputError(message, self.source.where(*place, key))

    def _from_template(
        self, template: "Template", entry: ModelEntry, at: int, first: int
    ) -> Iterator[Model]:
        from mplus_boot.study.file.templates import BadValueError

        spelling = {key.lower(): key for key in template.keys}
        for number, point in enumerate(entry.points(), start=first):
            given = {**self.file.values, **entry.values, **point}
            values = {spelling.get(key.lower(), key): value for key, value in given.items()}
            try:
                text, declared = template.render(values)
            except BadValueError as error:
                raise InputError(str(error), self._where_given(error.key, entry, at)) from None
            features = {key.lower(): value for key, value in point.items()} | declared
            if entry.name is None:
                parts = [key.lower() + v if v.isdecimal() else v for key, v in point.items()]
                name = "_".join(parts) or template.path.name.partition(".")[0]
            else:
                name = self._filled(entry.name, {"number": number, **given}, at)
            spec = parse_spec(text, f"{name}{RENDERED_FROM}{template.path.name})")
            yield from models_of(name, spec, template.path.parent, self.data, features)

    def _where_given(self, key: str, entry: ModelEntry, at: int) -> Where:
        if key in entry.grid or key in entry.values:
            return self.source.where("models", at, "grid" if key in entry.grid else "with", key)
        shared = key in self.file.values
        return self.source.where("with", key) if shared else self.source.where("models", at)

    def _filled(self, name: str, values: Mapping[str, Any], at: int) -> str:
        """An entry's `name` with each `{{ key }}` replaced by its value."""
        fields = {key.lower(): str(value) for key, value in values.items()}

        def fill(match: re.Match[str]) -> str:
            if (key := match[1].lower()) not in fields:
                message = f"the name uses `{key}`, which has no value. {suggestion(key, fields)}"
                raise InputError(message, self.source.where("models", at, "name"))
            return fields[key]

        return re.sub(r"\{\{ *+(\w++) *+\}\}", fill, name)
