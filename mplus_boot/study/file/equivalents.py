"""Grid points that are provably one model, such as one class with equal or with free variances.

Two inputs are one model if they have the same data, differ in no command but TITLE and MODEL, and
their MODEL commands read the same or give the same parameter table. The exploratory models of the
`factors` template are also one model if they have the same number of factors, however rotated.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from mplus_boot.data.cases import known_cases
from mplus_boot.errors import InputError, Where
from mplus_boot.model.table import ParameterTable
from mplus_boot.model.translate.build import build_table
from mplus_boot.study.model import FACTORS_TEMPLATE, GridPoint, Model
from mplus_boot.study.settings import Pair, Settings
from mplus_boot.syntax.document import Command, Line, Option
from mplus_boot.syntax.keywords import ANALYSIS, VARIABLE, CommandName
from mplus_boot.syntax.spec import ModelSpec

_SAMPLING_DESIGN = (
    VARIABLE.WEIGHT, VARIABLE.CLUSTER, VARIABLE.STRATIFICATION, VARIABLE.SUBPOPULATION,
)  # fmt: skip
_ITEM_LISTS = (VARIABLE.USEVARIABLES, VARIABLE.CATEGORICAL)
_NAMED_IN_THE_NOTE = 6


def without_repeats(models: Sequence[Model], from_templates: Collection[str]) -> list[Model]:
    """The models, with the first of the same models from templates standing for the others."""
    alike: defaultdict[Hashable, list[Model]] = defaultdict(list)
    for model in models:
        if model.name in from_templates:
            alike[_apart_from_the_model(model)].append(model)
    kept = {model.name: model for model in models}
    for group in (each for each in alike.values() if len(each) > 1):
        same: defaultdict[Hashable, list[Model]] = defaultdict(list)
        for model in group:
            same[_parameters(model)].append(model)
        for first, *others in same.values():
            points = tuple(GridPoint(each.name, each.spec, each.features) for each in others)
            kept[first.name] = replace(first, equivalents=points)
            for model in others:
                del kept[model.name]
    return list(kept.values())


def notes_on_repeats(models: Sequence[Model]) -> Iterator[str]:
    """One note, if any model stands for others."""
    sets = [" = ".join(p.name for p in each.grid_points) for each in models if each.equivalents]
    if len(sets) > _NAMED_IN_THE_NOTE:
        sets[_NAMED_IN_THE_NOTE - 1 :] = [f"and {len(sets) - _NAMED_IN_THE_NOTE + 1:,} more"]
    if sets:
        listed = "; ".join(sets)
        yield f"Identical models are fitted and shown once, under the first name: {listed}."


def with_kept_names(
    settings: Settings, models: Sequence[Model], where: Callable[[str], Where] | None
) -> Settings:
    """The settings with each repeated model's name replaced by that of the model that is fitted.

    `where` gives the line of a key, if the settings come from a study file.
    """
    kept = {point.name: model.name for model in models for point in model.equivalents}

    def compared(key: str, *names: str) -> tuple[str, ...]:
        written: dict[str, str] = {}
        for name in names:
            if (other := written.setdefault(kept.get(name, name), name)) != name:
                message = f"{other} and {name} are the same model, so no test can compare them."
                raise InputError(message, where(key) if where else None)
        return tuple(kept.get(name, name) for name in names)

    if not kept:
        return settings
    pairs = (compared("nested", pair.restricted, pair.full) for pair in settings.nested)
    rules = {
        name: rule.model_copy(update={"lrt" if rule.lrt else "cfi": compared("rules", *rule.chain)})
        for name, rule in settings.rules.items()
    }
    parametric, power = settings.parametric, settings.power
    contenders = tuple(dict.fromkeys(kept.get(name, name) for name in parametric.contenders))
    population = kept.get(power.population or "", power.population)
    changes = {
        "nested": tuple(map(Pair.model_validate, dict.fromkeys(pairs))),
        "rules": rules,
        "parametric": parametric.model_copy(update={"contenders": contenders}),
        "power": power.model_copy(update={"population": population}),
    }
    return settings.model_copy(update=changes)


def _unrestricted_factors(model: Model) -> int:
    """For a model of the `factors` template that fixes no loading, its factors. Otherwise 0."""
    if model.template != FACTORS_TEMPLATE or "structure" not in model.features:
        return 0
    count = len(model.spec.model.latent)
    return count if count == 1 or model.spec.factor_sets else 0


def _apart_from_the_model(model: Model) -> Hashable:
    if count := _unrestricted_factors(model):
        options = model.spec.options_of(CommandName.VARIABLE)
        cases = frozenset(
            (each.name, frozenset(each.words) if each.key in _ITEM_LISTS else each.value)
            for each in options
        )
        return model.data.checksum, cases, model.spec.analysis.estimator, count
    commands = (
        (command.name, command.label, *command.text.lower().split())
        for command in model.spec.commands
        if command.name not in (CommandName.TITLE, CommandName.MODEL)
    )
    return model.data.checksum, *commands


def _parameters(model: Model) -> Hashable:
    """What MODEL says: its parameter table, or its text where only Mplus can read that."""
    if count := _unrestricted_factors(model):
        return count
    with suppress(InputError):
        cases = known_cases(model.spec, model.data)
        table = build_table(_simply_sampled(model.spec), cases.n_categories, cases.group_labels)
        reads_labels = model.spec.find(CommandName.MODEL_CONSTRAINT, CommandName.MODEL_TEST)
        variables = table.outcomes, table.covariates, table.factors
        return variables, tuple(_rows(table, bool(reads_labels)))
    return model.syntax_key


def _rows(table: ParameterTable, with_labels: bool) -> Iterator[Hashable]:
    """The rows with their starting values, in an order and numbering that no wording changes."""
    slots: dict[int, int] = {}
    for row in sorted(table.rows, key=lambda row: (row.block, row.lhs, row.op, row.rhs)):
        slot = None if row.free is None else slots.setdefault(row.free, len(slots))
        label = row.label if with_labels else ""
        if slot is not None or row.value or label:
            yield row.block, row.lhs, row.op, row.rhs, slot, row.data or row.value, label


def _simply_sampled(spec: ModelSpec) -> ModelSpec:
    """The input under MLR, without weights or a complex design. Its parameters are the same."""

    def statement(option: Option) -> str:
        if option.key is ANALYSIS.ESTIMATOR and spec.analysis.has_likelihood:
            return f"{option.name} = MLR;"
        if option.key is ANALYSIS.TYPE:
            return f"{option.name} = {' '.join(spec.analysis.types - {'COMPLEX'}) or 'GENERAL'};"
        return "" if option.key in _SAMPLING_DESIGN else f"{option.text};"

    def rewritten(command: Command) -> Command:
        if command.name not in (CommandName.VARIABLE, CommandName.ANALYSIS):
            return command
        text = " ".join(map(statement, command.options))
        return replace(command, lines=(Line(command.lines[0].number, text),))

    return replace(spec, commands=tuple(map(rewritten, spec.commands)))
