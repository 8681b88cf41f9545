"""Which columns of the data an Mplus input uses. No other column is read, stored or written."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from mplus_boot.syntax.keywords import VARIABLE, CommandName
from mplus_boot.syntax.names import Order, names_mentioned
from mplus_boot.syntax.spec import ModelSpec
from mplus_boot.syntax.variables import VariableType

# These options bring no column into the analysis, or `Variables` lists their variables.
_ACCOUNTED_FOR = (
    VARIABLE.NAMES, VARIABLE.MISSING, VARIABLE.CLASSES, VARIABLE.WITHIN, VARIABLE.BETWEEN,
    VARIABLE.GROUPING, VARIABLE.KNOWNCLASS, VARIABLE.AUXILIARY, VARIABLE.CLUSTER,
    VARIABLE.STRATIFICATION, VARIABLE.IDVARIABLE, VARIABLE.CENTERING,
    *(kind.option for kind in VariableType),
)  # fmt: skip
_CONDITIONS = (VARIABLE.USEOBSERVATIONS, VARIABLE.SUBPOPULATION)


class Use(NamedTuple):
    """A column that an input uses."""

    name: str
    missing_codes: tuple[float, ...]
    only_identifies: bool  # all that matters is which of its values are equal
    in_design: bool  # it gives the clusters or the strata


@lru_cache(maxsize=256)
def columns_in_use(spec: ModelSpec) -> tuple[Use, ...]:
    """The columns that Mplus may read for this input, in the order of NAMES.

    MODEL can name only the analysis variables. Any other column must appear in VARIABLE, DEFINE or
    a command such as DATA TWOPART; there a mention counts, also in an option that we do not know.
    """
    variables = spec.variables
    design = {*variables.clusters, variables.stratification}
    saved = {name for name, method in variables.auxiliary.items() if not method}
    identifying = {*design, *saved, variables.idvariable}
    analysed = {
        *variables.usevariables,
        *(variables.auxiliary.keys() - saved),
        *variables.splits,
        *(name for step in spec.define for name in (*step.sources, *step.targets)),
        *_in_other_options(spec, Order(variables.names)),
    }
    return tuple(
        Use(name, variables.missing_codes.get(name, ()), name not in analysed, name in design)
        for name in variables.names
        if name in analysed or name in identifying
    )


def _in_other_options(spec: ModelSpec, names: Order) -> Iterator[str]:
    for option in spec.options_of(CommandName.VARIABLE):
        if option.key not in _ACCOUNTED_FOR:
            yield from names_mentioned(option.value, names, option.key not in _CONDITIONS)
    for command in spec.transformations:
        for _, statement in command.statements():
            yield from names_mentioned(statement, names, has_ranges=True)
