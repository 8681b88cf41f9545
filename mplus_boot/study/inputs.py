"""From an Mplus input to the models that it holds."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from mplus_boot.data.read.mplus import read_data
from mplus_boot.study.file.columns import StudyData
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import ANALYSIS, VARIABLE, CommandName
from mplus_boot.syntax.spec import ModelSpec, parse_spec
from mplus_boot.syntax.variables import VariableType

INVARIANCE_LEVELS = ("CONFIGURAL", "METRIC", "SCALAR")


def models_of(
    name: str,
    spec: ModelSpec,
    folder: Path,
    data: StudyData | None = None,
    features: Mapping[str, str] | None = None,
) -> list[Model]:
    """One model, or one for each level of `MODEL = CONFIGURAL METRIC SCALAR`."""
    spec, dataset = data.attach(spec) if data else (spec, read_data(spec, folder))
    model = Model(name, spec, dataset, features or {})
    levels = [level for level in INVARIANCE_LEVELS if level in spec.analysis.model]
    if len(levels) < 2:
        return [model]
    return [
        replace(
            model,
            name=f"{name}_{level.lower()}",
            spec=_at_level(spec, level),
            features={**model.features, "invariance": level.lower()},
        )
        for level in levels
    ]


def _at_level(spec: ModelSpec, level: str) -> ModelSpec:
    others = "|".join(rf"{other[:4]}\w*" for other in INVARIANCE_LEVELS if other != level)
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
    text = " ".join(spec.lines(CommandName.MODEL))
    fixed = re.findall(r"\b(\w++)#\d++\s*+@", text.lower())
    return bool(variables.classes) and (
        any(variables.type_of(name) is VariableType.NOMINAL for name in fixed)
        or any("BCH" in option.words for option in spec.options(VARIABLE.TRAINING))
    )
