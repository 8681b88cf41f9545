"""Data that Mplus would read without a word, but that are probably not what the user means.

Each stops an analysis, with the line that says that the data are right.
"""

from collections.abc import Iterator, Sequence

from mplus_boot.data.read.table import Table
from mplus_boot.errors import InputError, Where
from mplus_boot.study.file.entries import DataEntry
from mplus_boot.study.missing_codes import Suspect, in_words, listed
from mplus_boot.study.model import Model
from mplus_boot.syntax.keywords import VARIABLE


def require_a_name_for_each_value(models: Sequence[Model], data: DataEntry | None) -> None:
    """An unnamed first column, such as an id, would shift every variable by one."""
    for model in models:
        if (surplus := model.data.surplus) is None:
            continue
        in_study = bool(data and data.names)
        names = data.names if data and in_study else model.spec.variables.names
        owner = "the study's `names`" if in_study else f"NAMES in {model.spec.file}"
        fact = f"this line has {surplus.values} values, but {owner} has {len(names)} names."
        if not surplus.on_every_line:
            advice = (
                "Not all lines have as many. Look for a stray value, or a blank within a number or "
                "a text, and give every line one value for each name."
            )
            raise InputError(f"{fact} {advice}", surplus.where)
        count = surplus.values - len(names)
        extra = "extra1" if count == 1 else f"extra1-extra{count}"
        if in_study:
            remedy = "add a name for each to the end of `names`"
        elif _uses_all_names(model):
            span = names[0] if len(names) == 1 else f"{names[0]}-{names[-1]}"
            remedy = f"end NAMES with `{extra}; USEVARIABLES = {span};`"
            if model.spec.options(VARIABLE.USEVARIABLES):
                remedy = f"end NAMES with `{extra}`, and write `{span}` for ALL in USEVARIABLES"
        else:
            remedy = f"end NAMES with `{extra}`"
        raise InputError(
            f"{fact} If a column such as an id comes first, every variable would be read from the "
            "wrong column. Give each column a name, in the file's order. If the file is right and "
            f"only its last columns have none, {remedy}.",
            surplus.where,
        )


def _uses_all_names(model: Model) -> bool:
    options = model.spec.options(VARIABLE.USEVARIABLES)
    return not options or any("ALL" in option.words for option in options)


def require_codes_settled(
    found: Sequence[Suspect], real: Sequence[float], data: Where | None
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
    for data in (model.data for model in models if model.data.blank_as_zero):
        if not may_be_zero:
            raise InputError(
                f"{data.blank_as_zero[0]} has blank fields, which Mplus reads as 0. If they mean "
                "missing, write `MISSING = BLANK;` in each input. If they mean 0, add the comment "
                "`! real_values: 0` to one input.",
                Where(data.file),
            )
        yield f"Blank fields of {data.file} are read as 0, since MISSING = BLANK is not given."


def require_weight_settled(models: Sequence[Model], table: Table, where: Where) -> None:
    """SPSS weights every analysis of a file that was saved under WEIGHT BY."""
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
