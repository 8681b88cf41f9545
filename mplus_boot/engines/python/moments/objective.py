"""The normal loglikelihood as the objective of a search."""

from collections.abc import Sequence
from dataclasses import replace

from mplus_boot.engines.python.moments.likelihood import MomentLikelihood
from mplus_boot.engines.python.moments.profile import SearchedLikelihood, saturated_intercepts
from mplus_boot.engines.python.moments.starts import MomentStarts, default_start
from mplus_boot.engines.python.moments.statistics import GroupBatch, GroupSample
from mplus_boot.engines.python.objective import PenalisedObjective, Searched
from mplus_boot.engines.python.problem import Problem


class MomentObjective(PenalisedObjective[MomentLikelihood]):
    """`groups`, of the original data, give the parameters their units."""

    def __init__(self, problem: Problem, groups: Sequence[GroupSample]) -> None:
        likelihood = MomentLikelihood(problem.table)
        values, units = default_start(likelihood, groups)
        super().__init__(problem, likelihood, MomentStarts(likelihood), values, units)
        self._table = problem.table
        self._searched: dict[bool, SearchedLikelihood] = {}  # by whether the data are complete

    def searched(self, data: Sequence[GroupBatch]) -> Searched:
        if not self.mapping.is_identity or any(self.penalty_weights):
            return self
        is_complete = all(chunk.observed.all() for group in data for chunk in group.chunks)
        if is_complete not in self._searched:
            intercepts = saturated_intercepts(self._table) if is_complete else None
            found = SearchedLikelihood(self._table, self.likelihood, self.damping, intercepts)
            self._searched[is_complete] = found
        return self._searched[is_complete]

    def rough(self, data: Sequence[GroupBatch]) -> list[GroupBatch] | None:
        if not any(group.has_many_patterns for group in data):
            return None
        return [replace(group, is_rough=True) for group in data]
