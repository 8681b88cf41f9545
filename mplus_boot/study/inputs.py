"""From the paths that a user types to a study file or Mplus inputs, and on to their models."""

import glob
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from mplus_boot.data.read.mplus import read_data
from mplus_boot.errors import InputError, Where
from mplus_boot.files import natural_order, users_files
from mplus_boot.study.file.columns import StudyData
from mplus_boot.study.model import Model
from mplus_boot.syntax.exploratory import text_with_factors
from mplus_boot.syntax.keywords import ANALYSIS, CommandName
from mplus_boot.syntax.spec import ModelSpec, parse_spec
from mplus_boot.syntax.variables import VariableType

TABLE_SUFFIXES = (".csv", ".tsv", ".sav", ".zsav", ".dta", ".xlsx", ".xlsm", ".xls")

_INVARIANCE_STEPS = ("CONFIGURAL", "METRIC", "SCALAR")


def is_study_file(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def files_meant(path: Path) -> list[Path]:
    """A folder stands for its study file or else its inputs, and `*.inp` for all that match."""
    where = Where(str(path))
    if path.is_dir():
        if (path / "study.yaml").is_file():
            return [path / "study.yaml"]
        if inputs := users_files(path, ".inp"):
            return inputs
        raise InputError("this folder holds no study.yaml and no .inp file.", where)
    if not path.exists():
        return _matches(path)
    if path.suffix.lower() in (*TABLE_SUFFIXES, ".dat"):
        message = "this is a data file. Start a study of it with `mplus-boot init`, or name inputs."
        raise InputError(message, where)
    if path.suffix.lower() == ".out":
        message = "this is an Mplus output. Name its .inp file, or use `mplus-boot read`."
        raise InputError(message, where)
    return [path]


def _matches(path: Path) -> list[Path]:
    """What a path that does not exist may mean. Windows hides the endings of file names."""
    pattern = "*".join(map(glob.escape, str(path).split("*")))
    for ending in ("", ".inp", ".yaml"):
        if found := glob.glob(pattern + ending):  # noqa: PTH207 (Path.glob must be relative)
            return sorted(map(Path, found), key=natural_order)
    start = "" if path.is_absolute() else f" The current folder is {Path.cwd()}."
    raise InputError(f"there is no such file.{start}", Where(str(path)))


def models_of(
    name: str,
    spec: ModelSpec,
    folder: Path,
    data: StudyData | None = None,
    features: Mapping[str, str] | None = None,
) -> list[Model]:
    """One model, or those of `TYPE = EFA 1 4` or of `MODEL = CONFIGURAL METRIC SCALAR`."""
    spec, dataset = data.attach(spec) if data else (spec, read_data(spec, folder))
    model = Model(name, spec, dataset, features or {})
    if spec.efa_factors:
        return _by_factors(model)
    steps = [step for step in _INVARIANCE_STEPS if step in spec.analysis.model]
    if len(steps) < 2:
        return [model]
    return [
        replace(
            model,
            name=f"{name}_{step.lower()}",
            spec=_at_step(spec, step),
            features={**model.features, "invariance": step.lower()},
        )
        for step in steps
    ]


def _by_factors(model: Model) -> list[Model]:
    spec, counts = model.spec, model.spec.efa_factors
    size = len(spec.variables.usevariables)
    most = max(m for m in range(size + 1) if (size - m) ** 2 >= size + m)
    if counts[-1] > most:
        message = f"{size} variables identify at most {most} factor{'s' * (most != 1)}."
        raise InputError(message, spec.where(ANALYSIS.TYPE))
    return [
        replace(
            model,
            name=f"{model.name}_{count}f" if len(counts) > 1 else model.name,
            spec=parse_spec(text_with_factors(spec, count), spec.file),
            features={"factors": str(count), **model.features},
        )
        for count in counts
    ]


def _at_step(spec: ModelSpec, step: str) -> ModelSpec:
    others = "|".join(rf"{other[:4]}\w*" for other in _INVARIANCE_STEPS if other != step)
    lines = spec.text.split("\n")
    for option in spec.options(ANALYSIS.MODEL):
        start = (option.where.line or 1) - 1
        for at in range(start, min(len(lines), start + option.value.count("\n") + 2)):
            lines[at] = re.sub(rf"\b(?:{others})\b,?", "", lines[at], flags=re.IGNORECASE)
            if ";" in lines[at] and at >= start + option.value.count("\n"):
                break
    return parse_spec("\n".join(lines), spec.file)


def default_names(paths: Sequence[Path]) -> list[str]:
    """Each input's name: its file's; where these clash, its folder's; and else its path."""
    stems = Counter(path.stem.casefold() for path in paths)
    clashing = [path for path in paths if stems[path.stem.casefold()] > 1]
    folders = Counter(path.absolute().parent for path in clashing)

    def name(path: Path) -> str:
        if stems[path.stem.casefold()] == 1:
            return path.stem
        folder = path.resolve().parent.name
        return folder if folders[path.absolute().parent] == 1 else f"{folder}_{path.stem}"

    names = [name(path) for path in paths]
    counts = Counter(each.casefold() for each in names)
    whole = [path.resolve().with_suffix("").parts for path in paths]
    shared = len(list(takewhile(lambda steps: len(set(steps)) == 1, zip(*whole, strict=False))))
    return [
        each if counts[each.casefold()] == 1 else "_".join(parts[shared:]) or each
        for each, parts in zip(names, whole, strict=True)
    ]


def is_third_step(spec: ModelSpec) -> bool:
    """Whether an earlier analysis's classes enter as fixed logits or as BCH weights."""
    variables = spec.variables
    fixed = re.findall(r"\b(\w++)#\d++\s*+@", spec.code(CommandName.MODEL).lower())
    return bool(variables.classes) and (
        any(variables.type_of(name) is VariableType.NOMINAL for name in fixed)
        or variables.has_bch_weights
    )
