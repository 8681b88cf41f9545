"""From an Mplus input to its parameter table: defaults, then the overall model, then sections."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from mplus_boot import limits
from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.model.table import COMMON, Outcome, ParameterTable, Row, Scale
from mplus_boot.model.translate.ambiguous import require_known_defaults
from mplus_boot.model.translate.constraints import read_constraints
from mplus_boot.model.translate.coverage import require_covered
from mplus_boot.model.translate.defaults import Default, Defaults, Structure
from mplus_boot.model.translate.sections import Section, blocks_of, read_sections
from mplus_boot.model.translate.statements import Cast, Key, Mention
from mplus_boot.results import Op
from mplus_boot.syntax.keywords import ANALYSIS, VARIABLE, CommandName
from mplus_boot.syntax.model import split_name
from mplus_boot.syntax.spec import ModelSpec
from mplus_boot.syntax.variables import VariableType

_SCALES = {
    VariableType.CONTINUOUS: Scale.CONTINUOUS,
    VariableType.CATEGORICAL: Scale.ORDINAL,
    VariableType.NOMINAL: Scale.NOMINAL,
}
_MOST_CATEGORIES = 10  # Mplus's limit
_ORDER = (Op.BY, Op.ON, Op.WITH, Op.MEAN, Op.THRESHOLD, Op.VARIANCE)  # as Mplus prints them


@dataclass(frozen=True)
class _Cell:
    """A parameter in one block. Free cells with the same tie are equal; a fixed cell has none."""

    tie: Hashable
    value: float | None
    label: str = ""
    line: int | None = None
    doubt: str = ""


def build_table(
    spec: ModelSpec, categories: Mapping[str, int], group_labels: Sequence[str] = ()
) -> ParameterTable:
    """The model that Mplus would fit.

    Args:
        categories: How many categories each CATEGORICAL and NOMINAL variable has in the data.
        group_labels: The groups in order, if there are several and this is no mixture.

    Raises:
        UnsupportedError: We cannot compute this model exactly.
        InputError: Mplus would reject it.
    """
    require_covered(spec)
    analysis, cast = spec.analysis, _cast(spec, categories)
    where = next((command.where for command in spec.find(CommandName.MODEL)), Where(spec.file))
    blocks = blocks_of(cast, group_labels, where)
    overall, sections = read_sections(spec, cast, blocks)
    structure = Structure([*overall, *(m for section in sections for m in section.mentions)])
    defaults = Defaults(cast, structure, analysis, where)
    _check_mean_structure(spec, defaults)
    require_known_defaults(overall, sections, defaults, len(blocks))
    rows = _rows(_Overlay(defaults, overall, sections, len(blocks)).cells())
    labels: dict[str, int | None] = dict.fromkeys(row.label for row in rows if row.label)
    labels |= {row.label: row.free for row in rows if row.label and row.free is not None}
    normal = not analysis.mixture and not spec.variables.types
    return ParameterTable(
        outcomes=tuple(cast.outcomes.values()),
        covariates=tuple(cast.covariates),
        factors=tuple(cast.factors),
        class_variables=tuple(cast.classes),
        blocks=blocks,
        rows=rows,
        n_slots=len({row.free for row in rows} - {None}),
        mean_structure=defaults.mean_structure,
        constraints=read_constraints(spec, labels, penalties=normal),
    )


def _cast(spec: ModelSpec, categories: Mapping[str, int]) -> Cast:
    variables, roles = spec.variables, spec.roles
    outcomes = []
    for name, kind in roles.dependent.items():
        count = 0 if kind is VariableType.CONTINUOUS else categories[name]
        if kind is not VariableType.CONTINUOUS and not 2 <= count <= _MOST_CATEGORIES:
            message = f"{name} needs 2 to {_MOST_CATEGORIES} categories, but has {count}."
            raise InputError(message, spec.where(kind.option))
        outcomes.append(Outcome(name, _SCALES[kind], count))
    if not outcomes:
        where = spec.where(VARIABLE.USEVARIABLES, VARIABLE.NAMES)
        raise InputError("this model has no observed dependent variable.", where)
    for name in variables.classes.keys() & set(variables.usevariables):
        message = f"{name} is the name of both a class variable and an observed one."
        raise InputError(message, spec.where(VARIABLE.CLASSES))
    known = variables.known_class.name if variables.known_class else None
    return Cast(outcomes, roles.covariates, spec.model.latent, variables.classes, known)


def _check_mean_structure(spec: ModelSpec, defaults: Defaults) -> None:
    """Elsewhere Mplus keeps the means in spite of NOMEANSTRUCTURE, or stops."""
    variables, analysis = spec.variables, defaults.analysis
    complete = analysis.listwise or not (variables.missing_codes or variables.missing_symbols)
    plain = analysis.estimator == "ML" and not analysis.mixture and not variables.types
    if not (defaults.mean_structure or (complete and plain and analysis.information == "EXPECTED")):
        feature = "NOMEANSTRUCTURE without ML, INFORMATION = EXPECTED and complete continuous data"
        raise UnsupportedError(feature, spec.where(ANALYSIS.MODEL))


class _Overlay:
    """Lays the user's mentions over the defaults, block by block. A later mention wins."""

    def __init__(
        self, defaults: Defaults, overall: list[Mention], sections: list[Section], n_blocks: int
    ) -> None:
        self.defaults, self.cast, self.where = defaults, defaults.cast, defaults.where
        self.sections, self.n_blocks = sections, n_blocks
        self.reference = n_blocks - 1 if defaults.analysis.mixture else 0
        self.unmentioned = defaults.within_block()
        marked = _with_markers(overall)
        self.common = [m for m in marked if split_name(m.key.lhs)[0] in self.cast.classes]
        self.overall = [m for m in marked if split_name(m.key.lhs)[0] not in self.cast.classes]
        size = n_blocks * (len(self.unmentioned) + len(overall))
        size += sum(len(section.blocks) * len(section.mentions) for section in sections)
        limits.require_at_most(size, limits.MODEL_PARAMETERS, "parameters", self.where)

    def cells(self) -> dict[int, dict[Key, _Cell]]:
        cells = {block: self._block(block) for block in range(self.n_blocks)}
        logits = (Key(k, Op.MEAN) for name in self.cast.classes for k in self.cast.logits(name))
        cells[COMMON] = {key: _Cell(key, None) for key in logits}
        for mention in self.common:
            _apply(cells[COMMON], mention, mention.key)
        return cells

    def _tie(self, key: Key, block: int) -> Hashable:
        return key if self.defaults.shared(key) else (key, block)

    def _default(self, key: Key, default: Default, block: int) -> _Cell:
        if default.fixed is not None or (default.anchored and block == self.reference):
            return _Cell(None, default.fixed or 0.0, doubt=default.doubt)
        return _Cell(default.tie or self._tie(key, block), None, doubt=default.doubt)

    def _block(self, block: int) -> dict[Key, _Cell]:
        cells = {key: self._default(key, each, block) for key, each in self.unmentioned.items()}
        for mention in self.overall:
            self._apply_overall(cells, mention, block)
        fixed = self._fix_covariances_of_constants(cells)
        for section in self.sections:
            for mention in section.mentions if block in section.blocks else ():
                _apply(cells, mention, (mention.key, section.blocks))
                fixed.discard(mention.key)
        self._fix_covariances_of_constants(cells)
        for key in fixed:
            if not any(_is_zero(cells[Key(name, Op.VARIANCE)]) for name in (key.lhs, key.rhs)):
                doubt = f"freeing a variance of 0 without a word on `{' '.join(key)}`"
                cells[key] = replace(cells[key], doubt=doubt)
        self._check(cells)
        return cells

    def _apply_overall(self, cells: dict[Key, _Cell], mention: Mention, block: int) -> None:
        key = mention.key
        equal_loadings = {"METRIC", "SCALAR"} & set(self.defaults.analysis.model)
        if equal_loadings and key.op is Op.VARIANCE and block != self.reference:
            return  # equal loadings carry the first group's scale over to the others
        _apply(cells, mention, self._tie(key, block))
        anchored = self.unmentioned.get(key, Default()).anchored and block == self.reference
        if anchored and mention.mark != "@" and self.n_blocks > 1:
            reference = "last class" if self.cast.classes else "first group"
            doubt = f"freeing [{key.lhs}] overall without saying what it is in the {reference}"
            cells[key] = replace(cells[key], doubt=doubt)

    def _fix_covariances_of_constants(self, cells: dict[Key, _Cell]) -> set[Key]:
        """`i@0` fixes i's covariances with other factors at 0, even those that are mentioned."""
        constant = {f for f in self.cast.factors if _is_zero(cells[Key(f, Op.VARIANCE)])}
        free = (key for key, cell in cells.items() if key.op is Op.WITH and cell.tie is not None)
        fixed = {key for key in free if key.lhs in constant or key.rhs in constant}
        for key in fixed:
            latent = key.rhs in self.cast.factors
            doubt = "" if latent else f"a free `{' '.join(key)}` beside `{key.lhs}@0`"
            cells[key] = replace(cells[key], tie=None, value=0.0, doubt=doubt)
        return fixed

    def _check(self, cells: Mapping[Key, _Cell]) -> None:
        for cell in cells.values():
            if cell.doubt:
                where = Where(self.where.file, cell.line or self.where.line)
                raise UnsupportedError(cell.doubt, where)
        analysis, structure = self.defaults.analysis, self.defaults.structure
        if not analysis.mixture or analysis.integration:
            return
        for factor, indicators in (structure.measured | structure.waves).items():
            cell = cells[Key(factor, Op.VARIANCE)]
            if self.defaults.any_ordinal(indicators) and not _is_zero(cell):
                message = (
                    f"{factor} has categorical indicators, so in a mixture its variance needs "
                    f"ALGORITHM = INTEGRATION. Add that, or write `{factor}@0;`."
                )
                raise InputError(message, Where(self.where.file, cell.line or self.where.line))


def _is_zero(cell: _Cell) -> bool:
    return cell.tie is None and cell.value == 0


def _with_markers(mentions: Sequence[Mention]) -> list[Mention]:
    """Fix the first loading of each BY factor at 1, unless it has a `*` or `@` of its own."""
    seen, marked = set(), []
    for mention in mentions:
        if mention.key.op is Op.BY and mention.power is None and mention.key.lhs not in seen:
            seen.add(mention.key.lhs)
            mention = mention if mention.mark else replace(mention, mark="@", value=1.0)
        marked.append(mention)
    return marked


def _apply(cells: dict[Key, _Cell], mention: Mention, tie: Hashable) -> None:
    """A mention frees its parameter, and releases it from every equality but its own label's."""
    value, earlier = mention.value, cells.get(mention.key)
    if value is None and earlier is not None and earlier.tie is not None:
        value = earlier.value
    tie = None if mention.mark == "@" else mention.label or tie
    cells[mention.key] = _Cell(tie, value, mention.label, mention.where.line)


def _rows(cells: Mapping[int, Mapping[Key, _Cell]]) -> tuple[Row, ...]:
    slots: dict[Hashable, int] = {}
    rows = []
    for block, own in cells.items():
        for key in sorted(own, key=lambda key: _ORDER.index(key.op)):
            cell = own[key]
            slot = None if cell.tie is None else slots.setdefault(cell.tie, len(slots))
            rows.append(Row(block, *key, slot, cell.value, cell.label, cell.line))
    return tuple(rows)
