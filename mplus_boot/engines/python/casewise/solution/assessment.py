"""A maximum's verdict, standard errors and classification."""

import numpy as np
from scipy.special import xlogy

from mplus_boot.data.cases import Cases
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.casewise.solution.boundary import flaw, pin, singular
from mplus_boot.engines.python.casewise.solution.information import NO_CURVATURE, UNKNOWN, Probe
from mplus_boot.engines.python.casewise.solution.refine import Solution
from mplus_boot.engines.python.casewise.solution.saturated import saturated_loglik
from mplus_boot.engines.python.problem import Problem
from mplus_boot.results import Fault, FitResult

_UNBOUNDED = {Fault.NO_CONVERGENCE: "a factor's variance grows without limit"}


class Assessor:
    """One sample's."""

    def __init__(
        self,
        problem: Problem,
        pooled: PooledFit,
        likelihood: CasewiseLikelihood,
        cases: Cases,
        cell: np.ndarray,
    ) -> None:
        self.problem, self.pooled, self.likelihood = problem, pooled, likelihood
        self.cases, self.cell = cases, cell

    def assess(self, solution: Solution, replicated: bool | None) -> tuple[FitResult, np.ndarray]:
        """The result, and `Curvature.onward`."""
        mapping = self.problem.mapping
        theta, free, fixed = pin(self.pooled, self.likelihood, solution.rule, solution.theta)
        slots, curvature, found = mapping.slots(theta), NO_CURVATURE, UNKNOWN
        fault = flaw(self.pooled, slots, self.problem.cases.shown)
        if not solution.unbounded and not (fault and self.pooled.structure.graph.n_dimensions):
            probe = Probe(self.problem, self.pooled.unconstrained.chart_at(theta), self.likelihood)
            curvature = probe.curvature(theta, free, solution.rule, self.cases, self.cell)
            found = curvature.precision(self.problem.analysis.estimator)
        verdict = _UNBOUNDED if solution.unbounded else curvature.verdict(fault, replicated)
        on_edge = not fault and singular(self.pooled, slots)
        notes = {
            "logits that ran away were fixed at 15 or -15": fixed.any(),
            "a factor covariance matrix is singular, as with a correlation of 1": on_edge,
            f"the finest two integration rules differ by {solution.error:.2f}": not solution.accurate,
            "standard errors rest on the observed information": self.problem.analysis.information
            == "EXPECTED",
        }
        items = self.pooled.structure.graph.items
        entropy, sizes = self._classification(slots, solution)
        result = FitResult(
            n_parameters=mapping.n_parameters,
            loglik=solution.loglik,
            scaling_factor=found.scaling_factor,
            loglik_h1=saturated_loglik(
                self.likelihood.cells, [item.n_categories for item in items]
            ),
            entropy=entropy,
            class_sizes=sizes,
            replicated=replicated,
            estimates=mapping.estimates(np.where(fixed, theta.round(), theta), found.covariance),
            notes=tuple(note for note, applies in notes.items() if applies),
        )
        return result.with_faults(verdict), curvature.onward

    def _classification(
        self, slots: np.ndarray, solution: Solution
    ) -> tuple[float | None, tuple[float, ...]]:
        """The entropy and the classes' sizes."""
        if not self.problem.table.class_variables:
            return None, ()
        posterior, weights = (
            self.likelihood.posterior(slots, solution.rule),
            self.likelihood.cells.weights,
        )
        sizes = tuple((posterior @ weights).tolist())
        if len(sizes) == 1:
            return None, sizes
        disorder = -xlogy(posterior, posterior).sum(axis=0) @ weights
        return float(1 - disorder / (weights.sum() * np.log(len(sizes)))), sizes
