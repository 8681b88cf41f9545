"""Data that Mplus would read without a warning, but that are probably not what the user means.

These are more values than names, undeclared missing codes, blank fields and an ignored weight. Each
stops an analysis, and the message says what to write if the data are right. So does a category
that some group lacks, and a variable that DEFINE leaves constant.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from mplus_boot.data.ambiguous import ambiguities
from mplus_boot.data.case_selection import Selection, selection_of
from mplus_boot.data.dataset import Dataset
from mplus_boot.data.items import how_to_merge, items_of
from mplus_boot.data.missing_codes import listed, suspect_codes
from mplus_boot.data.read.table import DataTable
from mplus_boot.data.reshaping import known_selection_of
from mplus_boot.data.screen import is_constant
from mplus_boot.errors import InputError, Where, first_few
from mplus_boot.study.file.schema import DataEntry
from mplus_boot.study.model import Model
from mplus_boot.syntax.define import Apply, Assign
from mplus_boot.syntax.keywords import VARIABLE, CommandName
from mplus_boot.syntax.names import NUMBER, code_list, number
from mplus_boot.syntax.spec import ModelSpec

_REAL_VALUES = re.compile(r"!\s*+real[ _-]values\s*+[:=]([^;!]*+)", re.IGNORECASE)


class UndeclaredCode(NamedTuple):
    """A likely missing code that a model would analyse as a score."""

    model: Model
    name: str
    code: float


def require_a_name_for_each_value(model: Model, data: DataEntry | None) -> None:
    """Refuse more values than names: an unnamed first column would shift every variable."""
    if not (surplus := model.data.surplus):
        return
    study_names = data.names if data else ()
    names = study_names or model.spec.variables.names
    owner = "the study's `names`" if study_names else f"NAMES in {model.spec.file}"
    fact = f"this line has {surplus.values} values, but {owner} has {len(names)} names."
    if not surplus.on_every_line:
        raise InputError(
            f"{fact} Not all lines have as many. Look for a stray value, or a blank within a "
            "number or a text, and give every line one value for each name.",
            surplus.where,
        )
    count = surplus.values - len(names)
    extra = "extra1" if count == 1 else f"extra1-extra{count}"
    usevariables = model.spec.options(VARIABLE.USEVARIABLES)
    span = names[0] if len(names) == 1 else f"{names[0]}-{names[-1]}"
    if study_names:
        remedy = "add a name for each to the end of `names`"
    elif not usevariables:
        remedy = f"end NAMES with `{extra}; USEVARIABLES = {span};`"
    elif any("ALL" in option.words for option in usevariables):
        remedy = f"end NAMES with `{extra}`, and write `{span}` for ALL in USEVARIABLES"
    else:
        remedy = f"end NAMES with `{extra}`"
    raise InputError(
        f"{fact} If a column such as an id comes first, every variable would be read from the "
        "wrong column. Give each column a name, in the file's order. If the file is right and "
        f"only its last columns have none, {remedy}.",
        surplus.where,
    )


def require_codes_settled(
    found: Sequence[UndeclaredCode], real: Sequence[float], data: Where | None
) -> None:
    """Refuse suspect codes, unless they are among the values that the user calls `real`.

    Args:
        data: The study's `data`, if the models take their data from there.
    """
    if not (found := [each for each in found if each.code not in real]):
        return
    codes = [each.code for each in found]
    if data:
        raise InputError(
            f"{in_words(found)}. If they mean missing, list them under `data`, as in "
            f"`missing: [{listed(codes)}]`. If they are real scores, add the line "
            f"`real_values: [{listed(codes)}]` to the study.",
            data,
        )
    model = found[0].model
    suspected = {each.name for each in found}
    elsewhere = (name for name in model.data.names if name not in suspected)
    is_score_too = any(code in model.data.column(name) for name in elsewhere for code in set(codes))
    example = f"ALL ({listed(codes, ' ')})"
    if is_score_too:
        example = f"{found[0].name} ({listed(codes[:1])})"
    raise InputError(
        f"{in_words(found)}. If they mean missing, add them to MISSING in each input, as "
        f"in `MISSING = {example};`. If they are real scores, add the comment "
        f"`! real_values: {listed(codes, ' ')}` to one input.",
        Where(model.data.file),
    )


def notes_on_blanks(models: Sequence[Model], may_be_zero: bool) -> Iterator[str]:
    """Mplus reads a blank field of a fixed format as 0. We refuse that, unless it `may_be_zero`."""
    with_blanks = [model.data for model in models if model.data.blank_as_zero]
    if with_blanks and not may_be_zero:
        raise InputError(
            f"{with_blanks[0].blank_as_zero[0]} has blank fields, which Mplus reads as 0. If they "
            "mean missing, write `MISSING = BLANK;` in each input. If they mean 0, add the comment "
            "`! real_values: 0` to one input.",
            Where(with_blanks[0].file),
        )
    for data in with_blanks:
        yield f"Blank fields of {data.file} are read as 0, since MISSING = BLANK is not given."


def notes_on_nominal(models: Sequence[Model]) -> Iterator[str]:
    """SPSS also calls most rating scales nominal by default, so this cannot be refused."""
    names: dict[str, None] = {}
    for model in (each for each in models if each.data.nominal):
        spec, data = model.spec, model.data
        as_numbers = {*spec.roles.covariates, *chain(*spec.third_steps.values())}
        for name in (each for each in data.nominal if each in as_numbers):
            values = data.values[:, data.names.index(name)]
            if len(np.unique(values[~np.isnan(values)])) > 2:
                names[data.shown.get(name, name)] = None
    if names:
        yield (
            f"The data file marks {', '.join(names)} as nominal, but the codes are analysed as "
            "numbers. Where the categories have no order, that gives meaningless results: use a "
            "dummy variable for each category but one."
        )


def require_weight_settled(models: Sequence[Model], table: DataTable, where: Where) -> None:
    """Refuse unweighted models of an SPSS file that was saved under WEIGHT BY."""
    for model in models:
        variables = model.spec.variables
        if table.weight and not (variables.weight or variables.freqweight):
            name = table.mplus_names[table.position(table.weight)]
            raise InputError(
                f"{table.file} was saved with its cases weighted by `{table.weight}`, but "
                f"{model.name} has no weight. If these are counts of cases, write "
                f"`freqweight: {table.weight}` under `with` (in an input, `FREQWEIGHT = {name};`); "
                "for sampling weights, `weight` (WEIGHT). To count each row once, write "
                "`unweighted: true` under `data`.",
                where,
            )


def require_categories_in_every_group(model: Model) -> None:
    """Refuse an item whose categories differ between the groups, as then its thresholds would."""
    if ambiguities(selection_of(model.spec, model.data)):  # Mplus may have other values than we
        return
    empty = [
        (item, item.in_words(group, code))
        for item in items_of(model.spec, model.data)
        for group in item.groups
        if group and len(item.records(group, item.codes))
        for code in item.codes
        if not len(item.records(group, [code]))
    ]
    for item, _ in empty:
        for group in filter(None, item.groups):
            if 0 < (size := len(item.groups[group])) < len(item.codes):
                raise InputError(
                    f"group {group} has only {size} {'case' if size == 1 else 'cases'}, too few "
                    f"for the {len(item.codes)} categories of {item.shown}. Correct its code in "
                    "the data, or leave the group out with USEOBSERVATIONS.",
                    model.spec.where(VARIABLE.GROUPING, VARIABLE.KNOWNCLASS),
                )
    if empty:
        items = dict.fromkeys(item for item, _ in empty)
        raise InputError(
            "every group needs every category, but some have no case "
            f"({first_few([words for _, words in empty], 3)}). "
            f"{how_to_merge(items, lambda records: len(records) > 0)}",
            model.spec.where(VARIABLE.CATEGORICAL, VARIABLE.NOMINAL),
        )


def require_defined_to_vary(model: Model) -> None:
    """Refuse a variable that DEFINE leaves constant. Mplus would fit its rounding errors."""
    if model.spec.may_be_constant or not model.spec.define:
        return
    selection = known_selection_of(model.spec, model.data)
    for name in selection.variables.usevariables:
        values = selection.columns.get(name)
        steps = [step for step in model.spec.define if name in step.targets]
        if not steps or values is None or not is_constant(values[selection.kept]):
            continue
        named = [(step, step.function if isinstance(step, Apply) else "") for step in steps]
        causes = [each for each in named if each[1] not in ("GRANDMEAN", "STANDARDIZE")]
        step, function = (causes or named)[-1]
        remedy = "Correct the statement, or take the variable out of the model."
        if function == "GROUPMEAN":
            remedy = (
                "GROUPMEAN leaves nothing of a variable that does not vary within clusters. Use "
                "GRANDMEAN for a BETWEEN variable, or check that CLUSTER names the right column."
            )
        shown = model.data.shown.get(name, name)
        raise InputError(f"{shown} is constant after this statement. {remedy}", step.where)


def real_values_in(spec: ModelSpec) -> Iterator[float]:
    """What an input's comments such as `! real_values: 99 999` declare to be scores."""
    for line, text in enumerate(spec.text.split("\n"), start=1):
        if match := _REAL_VALUES.search(text):
            yield from code_list(match[1].strip(" []"), Where(spec.file, line))


def undeclared_codes(models: Sequence[Model]) -> list[UndeclaredCode]:
    """Each variable's suspect codes, with the first model that they would reach."""

    @cache
    def in_columns(data: Dataset) -> list[tuple[str, float]]:
        return [(name, code) for name in data.names for code in suspect_codes(data.column(name))]

    found: dict[tuple[str, float], UndeclaredCode] = {}
    for model in models:
        for name, code in in_columns(model.data):
            if (name, code) not in found and _reaches(model, name, code):
                found[name, code] = UndeclaredCode(model, name, code)
    return list(found.values())


def _reaches(model: Model, name: str, code: float) -> bool:
    """Whether the code enters the analysis. USEOBSERVATIONS or DEFINE may deal with it."""
    selection, data = selection_of(model.spec, model.data), model.data
    variables, columns = selection.variables, selection.columns
    cases = selection.kept & (data.column(name) == code)
    if not cases.any():
        return False
    with_method = [each for each, method in variables.auxiliary.items() if method]
    scores = [*variables.usevariables, *with_method, *variables.tscores, *variables.constraint]
    scores += filter(None, [variables.weight])
    if name in (*selection.special, variables.idvariable) and name not in scores:
        groups = variables.grouping.codes if variables.grouping else ()
        return code < -1 and code not in groups and name != variables.idvariable
    remains = name not in columns or bool((columns[name][cases] == code).any())
    if name in scores and remains:
        return True
    if _is_tested_for(selection, name, code):
        return False
    if not all(each in columns for each in scores):  # only Mplus can compute some of them
        return remains and name not in variables.auxiliary
    blanked = data.values.copy()
    blanked[cases, data.names.index(name)] = np.nan
    without = Selection(model.spec, replace(data, values=blanked))
    return not without.kept[cases].all() or not all(
        np.array_equal(columns[each][cases], without.columns[each][cases], equal_nan=True)
        for each in (*scores, *selection.special)
        if each in columns
    )


def _is_tested_for(selection: Selection, name: str, code: float) -> bool:
    """Whether DEFINE has a condition on the variable, and writes out the code."""
    tested = (s for s in selection.steps if isinstance(s, Assign) and s.condition)
    define = selection.spec.code(CommandName.DEFINE).lower()
    numbers = re.findall(rf"(?<![\w.]){NUMBER}", define)
    return any(name in step.sources for step in tested) and code in map(number, numbers)


def in_words(found: Sequence[UndeclaredCode]) -> str:
    """A clause that says which codes were found, and where."""
    names = list(dict.fromkeys(each.model.data.shown.get(each.name, each.name) for each in found))
    codes = listed([each.code for each in found])
    return f"values that look like missing codes ({codes}) occur in {first_few(names, 5)}"
