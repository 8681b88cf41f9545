"""What depends on what in a model, whatever the values of its parameters.

What these models may not hold.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse.csgraph import connected_components

from mplus_boot.engines.python.problem import Problem
from mplus_boot.errors import UnsupportedError, Where
from mplus_boot.model.matrices import Matrices
from mplus_boot.model.table import ParameterTable, Scale
from mplus_boot.results import Op


@dataclass(frozen=True)
class DiscreteOutcome:
    """A categorical outcome. It has a logit for each category but the last."""

    outcome: int
    nominal: bool
    logits: slice

    @property
    def n_categories(self) -> int:
        return self.logits.stop - self.logits.start + 1


@dataclass(frozen=True, eq=False)
class DependencyGraph:
    """The normal variables of a model are its continuous outcomes, then its factors.

    Covariates are counted as columns of the design, whose column 0 is the constant.
    """

    normal: np.ndarray  # the normal variables' places among the outcomes and factors
    n_continuous: int
    items: tuple[DiscreteOutcome, ...]
    parents: np.ndarray  # normal variables that predict an item, the integrated ones first
    n_dimensions: int  # of integration
    depth: int  # the longest chain of paths among normal variables; -1 with a feedback loop
    components: tuple[np.ndarray, ...]  # sets of continuous outcomes, independent within a class
    linked: np.ndarray  # continuous outcomes that tell about the parents
    continuous_columns: np.ndarray  # the design's columns that bear on continuous outcomes
    discrete_columns: np.ndarray
    class_columns: np.ndarray

    @cached_property
    def predictor_weights(self) -> np.ndarray:
        """Weights that count each item once, however many logits it has."""
        sizes = np.array([item.n_categories - 1 for item in self.items], int)
        return 1 / np.repeat(sizes, sizes)


def items_of(table: ParameterTable) -> tuple[DiscreteOutcome, ...]:
    items, first = [], 0
    for index, outcome in enumerate(table.outcomes):
        if outcome.scale is not Scale.CONTINUOUS:
            last = first + outcome.n_categories - 1
            items.append(DiscreteOutcome(index, outcome.scale is Scale.NOMINAL, slice(first, last)))
            first = last
    return tuple(items)


def trace_graph(
    table: ParameterTable, generic: Matrices, incomplete: np.ndarray
) -> DependencyGraph:
    """Trace a model's paths.

    Args:
        table: The model.
        generic: Its matrices with no free parameter at 0.
        incomplete: For each continuous outcome, whether any case lacks it.
    """
    items = items_of(table)
    categorical = [item.outcome for item in items]
    normal = np.setdiff1d(np.arange(len(table.outcomes) + len(table.factors)), categorical)
    p = len(incomplete)

    def among_normal(matrix: np.ndarray) -> np.ndarray:
        return np.asarray(matrix.any(axis=0))[np.ix_(normal, normal)]

    paths, residual = among_normal(generic.paths), among_normal(generic.covariances)
    reach, depth = _reach(paths)
    related = reach @ residual @ reach.T
    predicts = (_used(generic.paths[:, categorical]) | _used(generic.nominal_paths))[normal]

    # Nothing uncertain passes through an outcome that every case has.
    uncertain = np.r_[incomplete, np.ones(len(normal) - p, bool)]
    integrated = _reach(paths & uncertain[:, None])[0] @ (residual.diagonal() & uncertain)
    parents = np.r_[np.flatnonzero(predicts & integrated), np.flatnonzero(predicts & ~integrated)]

    count, component = connected_components(related[:p, :p]) if p else (0, np.empty(0, int))
    linked = np.flatnonzero(np.isin(component, component[related[:p, parents].any(axis=1)]))
    affected = reach @ generic.slopes[:, normal].any(axis=0)
    direct = _used(generic.slopes[:, categorical]) | _used(generic.nominal_slopes)
    return DependencyGraph(
        normal=normal,
        n_continuous=p,
        items=items,
        parents=parents,
        n_dimensions=int((predicts & integrated).sum()),
        depth=depth,
        components=tuple(np.flatnonzero(component == k) for k in range(count)),
        linked=linked,
        continuous_columns=_columns(_used(affected[:p])),
        discrete_columns=_columns(direct | _used(affected[np.r_[linked, parents]])),
        class_columns=_columns(_used(generic.class_slopes)),
    )


def _reach(paths: np.ndarray) -> tuple[np.ndarray, int]:
    """Which variable (column) leads to which (row), itself included, and the longest chain."""
    reach = chains = np.eye(len(paths), dtype=bool)
    for depth in range(len(paths) + 1):
        chains = paths @ chains
        if not chains.any():
            return reach, depth
        reach = reach | chains
    return reach, -1


def _used(array: np.ndarray) -> np.ndarray:
    """Which places on the last axis hold anything but 0."""
    return np.asarray(array.any(axis=tuple(range(array.ndim - 1))))


def _columns(covariates: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.r_[True, covariates])


MOST_DIMENSIONS = 3
MOST_PARAMETERS = 1000


def require_supported(problem: Problem, graph: DependencyGraph) -> None:
    """Raise UnsupportedError, at the line that shows the cause."""
    table = problem.table
    variables = (*(outcome.name for outcome in table.outcomes), *table.factors)
    if graph.n_dimensions > MOST_DIMENSIONS:
        extra = variables[graph.normal[graph.parents[MOST_DIMENSIONS]]]
        lines = [row.line for row in table.rows if extra in (row.lhs, row.rhs)]
        what = f"Numerical integration in {graph.n_dimensions} dimensions"
        raise UnsupportedError(what, _where(problem, lines))
    if graph.depth < 0:
        lines = [row.line for row in table.rows if row.op is Op.ON]
        what = "A feedback loop in a mixture or beside categorical outcomes"
        raise UnsupportedError(what, _where(problem, lines))
    if table.n_parameters > MOST_PARAMETERS:
        what = f"A mixture or categorical model with over {MOST_PARAMETERS:,} free parameters"
        raise UnsupportedError(what, _where(problem, []))


def _where(problem: Problem, lines: list[int | None]) -> Where:
    return Where(problem.model.spec.file, next(filter(None, lines), None))
