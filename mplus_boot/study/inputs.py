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
from mplus_boot.syntax.analysis import read_analysis
from mplus_boot.syntax.document import Document, parse_document
from mplus_boot.syntax.variables import VariableType, read_variables

INVARIANCE_LEVELS = ("CONFIGURAL", "METRIC", "SCALAR")


def models_of(
    name: str,
    document: Document,
    folder: Path,
    data: StudyData | None = None,
    features: Mapping[str, str] | None = None,
) -> list[Model]:
    """One model, or one for each level of `MODEL = CONFIGURAL METRIC SCALAR`."""
    document, dataset = data.attach(document) if data else (document, read_data(document, folder))
    model = Model(name, document, dataset, features or {})
    levels = [level for level in INVARIANCE_LEVELS if level in read_analysis(document).model]
    if len(levels) < 2:
        return [model]
    return [
        replace(
            model,
            name=f"{name}_{level.lower()}",
            document=_at_level(document, level),
            features={**model.features, "invariance": level.lower()},
        )
        for level in levels
    ]


def _at_level(document: Document, level: str) -> Document:
    others = "|".join(rf"{other[:4]}\w*" for other in INVARIANCE_LEVELS if other != level)
    lines = document.text.split("\n")
    for option in document.options("ANALYSIS", "MODEL"):
        start = (option.where.line or 1) - 1
        for at in range(start, min(len(lines), start + option.value.count("\n") + 2)):
            lines[at] = re.sub(rf"\b(?:{others})\b,?", "", lines[at], flags=re.IGNORECASE)
            if ";" in lines[at] and at >= start + option.value.count("\n"):
                break
    return parse_document("\n".join(lines), document.file)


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


def is_third_step(document: Document) -> bool:
    """Whether an earlier analysis's classes enter as fixed logits or as BCH weights."""
    variables = read_variables(document)
    text = " ".join(line.text for command in document.find("MODEL") for line in command.lines)
    fixed = re.findall(r"\b(\w++)#\d++\s*+@", text.lower())
    return bool(variables.classes) and (
        any(variables.type_of(name) is VariableType.NOMINAL for name in fixed)
        or any("BCH" in option.words for option in document.options("VARIABLE", "TRAINING"))
    )
