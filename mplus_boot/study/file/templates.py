"""Mplus inputs from Jinja templates, filled from the study."""

import re
import textwrap
import traceback
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import jinja2
import jinja2.meta
from jinja2.bccache import Bucket

from mplus_boot import limits
from mplus_boot.data.names import KEYWORDS
from mplus_boot.errors import InputError, Where, suggestion
from mplus_boot.files import TEMPLATES, read_text
from mplus_boot.study.file.columns import StudyData
from mplus_boot.syntax.document import LINE_WIDTH
from mplus_boot.syntax.names import NUMBER

SUFFIX = ".inp.j2"
_BUILT_IN = TEMPLATES / "models"
_NAME_LENGTH = 8  # what Mplus prints of a name


def built_in_templates() -> list[str]:
    return sorted(path.name.removesuffix(SUFFIX) for path in _BUILT_IN.glob(f"[!_]*{SUFFIX}"))


class BadValueError(Exception):
    """A template cannot use a value of the study. `key` names the value, where that is known."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key


class Names(list[str]):
    """Variables that print as an Mplus list, and add and subtract as sets do."""

    def __str__(self) -> str:
        return " ".join(self)

    def __add__(self, other: Iterable[str]) -> "Names":  # type: ignore[override]
        return Names(dict.fromkeys([*self, *other]))

    def __sub__(self, other: Iterable[str]) -> "Names":
        unwanted = set(other)
        return Names(name for name in self if name not in unwanted)


class Rendered(NamedTuple):
    text: str
    features: dict[str, str]  # those that the template declares, for the rates by feature


class _Compiled(jinja2.BytecodeCache):
    """The built-in templates' code and keys. Compiling takes far longer than rendering."""

    def __init__(self) -> None:
        self.code: dict[str, bytes] = {}
        self.keys: dict[Path, set[str]] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self.code.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self.code[bucket.key] = bucket.bytecode_to_string()


_COMPILED = _Compiled()


class Template:
    """A built-in template, or the user's own file."""

    def __init__(self, name: str, folder: Path, data: StudyData | None, where: Where) -> None:
        self.built_in = name.lower() in built_in_templates()
        self.path = _BUILT_IN / (name.lower() + SUFFIX) if self.built_in else folder / name
        if not self.path.is_file():
            hint = suggestion(name, built_in_templates())
            raise InputError(f"`{name}` is neither a file nor a built-in template. {hint}", where)
        if self.built_in and data is None:
            raise InputError(f"the template `{name}` needs the study's `data`.", where)
        self._data = data
        self._where = where
        self._features: dict[str, str] = {}
        self._environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._source),
            undefined=jinja2.StrictUndefined,
            keep_trailing_newline=True,
            trim_blocks=True,
            lstrip_blocks=True,
            bytecode_cache=_COMPILED if self.built_in else None,
            extensions=["jinja2.ext.do"],
        )
        self._environment.filters.update(
            variables=self._variables, words=_words, numbers=_numbers, one_of=_one_of,
            count_of=_count_of, waves_of=self._waves_of, factors_of=self._factors_of,
            at_waves=_at_waves, shown=self._shown,
        )  # fmt: skip
        self._environment.globals.update(fail=_fail, range=_range, feature=self._feature)
        if data is not None:
            self._environment.globals.update(fresh=data.fresh_name, codes_of=data.codes_of)

    @cached_property
    def keys(self) -> set[str]:
        """The values that this template, or one that it imports, reads."""
        if self.path in _COMPILED.keys:
            return _COMPILED.keys[self.path]
        keys: set[str] = set()
        seen, due = set(), {self.path.name}
        while due:
            seen.add(name := due.pop())
            tree = self._parse(name)
            keys |= jinja2.meta.find_undeclared_variables(tree)
            due |= set(filter(None, jinja2.meta.find_referenced_templates(tree))) - seen
        if self.built_in:
            _COMPILED.keys[self.path] = keys
        return keys

    def render(self, values: Mapping[str, Any]) -> Rendered:
        """Raises BadValueError for a value that the template refuses."""
        pieces, size, self._features = [], 0, {}
        try:
            for piece in self._environment.get_template(self.path.name).generate(_typed(values)):
                size += len(piece)
                limits.require_at_most(size, limits.INPUT_BYTES, "characters", self._where)
                pieces.append(piece)
        except jinja2.UndefinedError as error:
            hint = "Give it under `with` or `grid`."
            raise InputError(f"{error.message}. {hint}", self._place_of(error)) from None
        except (InputError, BadValueError):
            raise
        except Exception as error:  # a template is a program, and can fail as any program can
            raise InputError(f"the template fails: {error}", self._place_of(error)) from None
        text = "\n".join(map(_wrapped, "".join(pieces).split("\n")))
        return Rendered(text.lstrip("\n") if self.built_in else text, self._features)

    def _feature(self, name: str, value: Any) -> None:
        self._features[name] = str(value)

    def _source(self, name: str) -> tuple[str, str, None]:
        path = self.path.parent / name
        return read_text(path), str(path), None

    def _parse(self, name: str) -> jinja2.nodes.Template:
        text, file, _ = self._source(name)
        try:
            tree = self._environment.parse(text)
            self._environment.compile(tree, raw=True)  # finds unknown filters
        except jinja2.TemplateSyntaxError as error:
            raise InputError(f"{error.message}", Where(file, error.lineno)) from None
        return tree

    def _place_of(self, error: Exception) -> Where:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        return self._where if self.built_in or not lines else Where(str(self.path), lines[-1])

    def _variables(self, given: Any, without: Iterable[str] = ()) -> Names:
        if self._data is None:
            return Names(_words(given).split()) - without
        return Names(self._data.mplus_names(_texts(given), self._where)) - without

    def _shown(self, names: Iterable[str]) -> str:
        """Variables as the data file names them."""
        table = self._data.table if self._data else None
        return ", ".join(table.names[table.short_names[n]] if table else n for n in names)

    def _waves_of(self, given: Any, without: Iterable[str] = ()) -> list[Names]:
        if not isinstance(given, list) or len(given) < 2:
            message = "under `waves`, list two or more waves, each as `- [its, indicators]`."
            raise BadValueError(message, "waves")
        waves = [self._variables(wave, without) for wave in given]
        if not all(waves) or len(sum(waves, Names())) != sum(map(len, waves)):
            raise BadValueError("each wave needs indicators of its own.", "waves")
        return waves

    def _factors_of(self, given: Any, without: Iterable[str] = ()) -> dict[str, Names]:
        """Each factor's items. The factors must have names that Mplus accepts."""
        if isinstance(given, jinja2.Undefined) or not (given and isinstance(given, Mapping)):
            message = "under `factors`, write each factor as `name: [its, indicators]`."
            raise BadValueError(message, "factors")
        factors = {name: self._variables(items, without) for name, items in given.items()}
        taken = {*KEYWORDS, *without, *sum(factors.values(), Names())}
        for name, items in factors.items():
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
                problem = "needs a short name of letters, digits and _, with a letter first"
            elif name.lower() in taken:
                problem = "needs a name that no variable, other factor or word of Mplus has"
            elif not items:
                problem = "has no items"
            else:
                taken.add(name.lower())
                continue
            raise BadValueError(f"the factor `{name}` {problem}.", "factors")
        return factors


def _at_waves(factors: list[str], count: int, taken: Iterable[str]) -> list[dict[str, str]]:
    """For each wave, the name that each factor has there, as `mood_2`."""
    room = _NAME_LENGTH - len(f"_{count}")
    waves = [{name: f"{name[:room]}_{t}" for name in factors} for t in range(1, count + 1)]
    names = {name.lower() for wave in waves for name in wave.values()}
    if len(names - set(taken)) < count * len(factors):
        raise BadValueError(
            f"a factor is named after its wave, as {waves[0][factors[0]]}, and these names clash "
            f"with each other or with a column. Change the first {room} letters under `factors`.",
            "factors",
        )
    return waves


def _typed(value: Any) -> Any:
    """Whole numbers and truth values, where text would print as the same."""
    if isinstance(value, Mapping):
        return {key: _typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_typed(each) for each in value]
    if re.fullmatch(r"0|-?[1-9]\d{0,17}", str(value)):
        return int(value)
    return {"true": True, "false": False}.get(str(value).lower(), value)


def _wrapped(line: str) -> str:
    """Break a long line, unless a label, a path or a comment is tied to it."""
    if len(line) <= LINE_WIDTH or any(mark in line for mark in '("!'):
        return line
    return textwrap.fill(
        line, LINE_WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )


def _texts(given: Any) -> list[str]:
    return [str(each) for each in (given if isinstance(given, list) else [given])]


def _words(given: Any) -> str:
    return " ".join(_texts(given)).replace(",", " ")


def _numbers(given: Any, key: str) -> list[str]:
    words = _words(given).split()
    if bad := [word for word in words if not re.fullmatch(NUMBER, word.lower())]:
        raise BadValueError(f"`{key}` should be numbers, not `{bad[0]}`.", key)
    return words


def _one_of(given: Any, key: str, *choices: str) -> str:
    if (word := str(given).lower()) not in choices:
        raise BadValueError(f"`{key}` should be one of {', '.join(choices)}; not `{given}`.", key)
    return word


def _count_of(given: Any, key: str) -> int:
    if not (str(given).isdecimal() and 1 <= int(given) <= limits.CLASSES):
        message = f"`{key}` should be a number from 1 to {limits.CLASSES}, not `{given}`."
        raise BadValueError(f"{message} Several values belong under `grid`.", key)
    return int(given)


def _range(*bounds: int) -> range:
    steps = range(*bounds)
    if len(steps) > limits.COLUMNS:
        raise BadValueError(f"a template's range may have at most {limits.COLUMNS:,} steps.")
    return steps


def _fail(message: str, key: str = "") -> NoReturn:
    raise BadValueError(message, key)
