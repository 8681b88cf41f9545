"""The probability of a cell's discrete outcomes u in a class, integrated over the random effects.

    P(u | y, x, class) = sum over nodes q of weight_q exp(sum over outcomes j of log p(u_j | t_jq))

The linear predictors t at the nodes come from `predictors.py`, and the inner sum from `kernels.py`.
All outcomes share the random effects, so their log densities are summed first and integrated once.
Without random effects there is one node. The gradient by t is that of the log densities, weighted
by the posterior probability of each node.

Axes: contexts or responses, L linear predictors, P points, K classes, Q nodes.

Reference: Rizopoulos, R package ltm, help page grm.
"""

import math

import numpy as np

from mplus_boot.engines.python.casewise.likelihood.adaptive import OwnNodes
from mplus_boot.engines.python.casewise.likelihood.cells import Cells, by_pattern, distinct_rows
from mplus_boot.engines.python.casewise.likelihood.kernels import (
    FamilyKernel,
    Gaps,
    Kernel,
    LogitKernel,
    incidence,
)
from mplus_boot.engines.python.casewise.likelihood.predictors import Conditioning, NodeCoefficients
from mplus_boot.engines.python.casewise.likelihood.quadrature import QuadratureRule
from mplus_boot.engines.python.casewise.likelihood.reduced_form import ReducedForm, Structure
from mplus_boot.engines.python.casewise.likelihood.term import (
    LikelihoodTerm,
    Scratch,
    class_columns,
    log_floor,
)


class DiscreteData:
    """The cells' responses: the distinct patterns of the discrete outcomes within each context.

    Attributes:
        response: Each cell's.
        multiplies: Whether the outcomes are all logits, and few enough for `products.py`.
        design: Each context's (d, y), in the columns of its missing-data pattern.
    """

    def __init__(self, structure: Structure, cells: Cells, dtype: type, adaptive: bool) -> None:
        graph, outcomes = structure.graph, structure.table.discrete
        context, self.adaptive = cells.context - cells.context[0], adaptive
        if self.adaptive:  # each response has its own nodes, and so is a context
            context = distinct_rows(context[:, None], cells.u)[1]
        self.firsts = [outcome.linear.start for outcome in outcomes]
        self.variances = structure.table.censored_variances
        first, response = distinct_rows(context[:, None], cells.u)
        # Contexts with equally many responses lie together, to share one stacked product.
        order = np.argsort(np.bincount(context[first])[context[first]], kind="stable")
        first, self.response = first[order], np.argsort(order)[response]
        self.n_responses = len(first)
        self._sums = incidence(self.response, np.arange(len(cells)), (len(first), len(cells)))
        begins = np.diff(context[first], prepend=-1) != 0
        context_cell, u, context = first[begins], cells.u[first], begins.cumsum() - 1

        # `Gaps` needs gaps that are the same for all cases.
        varying = {row.lhs.partition("$")[0] for row in structure.table.rows if row.data}
        tabulated = [
            LogitKernel.serves(each)
            and not (self.adaptive or (each.name in varying and each.family.n_categories > 2))
            for each in outcomes
        ]
        self.logits = LogitKernel(outcomes, np.flatnonzero(tabulated), u, context, dtype)
        self.kernels: list[Kernel] = [self.logits] if self.logits.size else []
        for j in np.flatnonzero(~np.array(tabulated)):
            self.kernels.append(FamilyKernel(outcomes[j], u[:, j], context))
        self.multiplies = all(tabulated) and self.logits.products.is_faster
        self.multiplies &= self.logits.lowest >= log_floor(np.dtype(dtype))
        self.size = len(first) + sum(kernel.size for kernel in self.kernels)

        y = cells.y[context_cell[:, None], graph.linked]
        self.conditioning = Conditioning(structure, np.isnan(y), cells.variant[context_cell])
        pattern = self.conditioning.pattern
        given = np.c_[cells.design[context_cell[:, None], graph.discrete_columns], np.nan_to_num(y)]
        shape = len(context_cell), self.conditioning.sweep.n_patterns
        self.design = by_pattern(given.astype(dtype), np.arange(len(context_cell)), pattern, shape)
        self.transposed = self.design.T

    def by_response(self, by_cell: np.ndarray) -> np.ndarray:
        """The sums of these rows over each response's cells."""
        if self.n_responses == len(by_cell):
            return by_cell.take(self._sums.indices, axis=0)
        return np.asarray(self._sums @ by_cell)


class DiscreteTerm(LikelihoodTerm):
    def __init__(
        self, data: DiscreteData, form: ReducedForm, rule: QuadratureRule, scratch: Scratch
    ) -> None:
        self.data, self.rule, self.scratch, dtype = data, rule, scratch, data.design.dtype
        self.dtype, self.n_classes = dtype, form.linear.shape[-3]
        at_nodes = float if data.adaptive else dtype  # large counts need double precision
        self.nodes, self.weights = rule.nodes.astype(at_nodes), rule.weights.astype(at_nodes)
        self.conditional = NodeCoefficients(data.conditioning, form, rule)
        self.penalty, self.gaps = self.conditional.penalty, Gaps(data.logits, form)
        if data.variances:
            widths = form.linear[..., data.variances, 0].min(axis=-1)
            self.width = widths.reshape(-1, *widths.shape[-2:]).min(axis=0)
        slopes = self.conditional.slopes.transpose(4, 0, 3, 1, 2)
        # By (d, y), pattern, L, P, K, and the columns of `nodes`.
        self.coefficients = np.zeros((*slopes.shape, self.nodes.shape[1]), dtype)
        self.coefficients[..., 0] = slopes
        self.coefficients[0, ..., 1:] = self.conditional.z_loadings.transpose(0, 3, 1, 2, 4)
        self.to_coefficients = np.empty_like(self.coefficients)
        self.own_nodes = None
        if data.adaptive:
            coefficients = self._by_context(slice(None)).astype(float)
            self.own_nodes = OwnNodes(coefficients, self._scores, data.firsts)

    def loglik(self, points: slice) -> np.ndarray:
        if len(self.weights) == 1:
            logs = self._kernels(points)
        else:
            densities = self._products if self.data.multiplies else self._exponentials
            self.at_nodes, largest = densities(points)
            self.integrals = self.at_nodes @ self.weights
            logs = (np.log(self.integrals) + largest).reshape(self.data.n_responses, -1)
        self.gaps.add_to(logs, points)
        logs = logs.astype(self.dtype, copy=False)
        by_cell = np.ascontiguousarray(logs.take(self.data.response, axis=0).T)
        return by_cell.reshape(-1, self.n_classes, by_cell.shape[1])

    def log_densities(self, points: slice) -> np.ndarray:
        """By responses, P * K and Q, for a caller that integrates them itself."""
        logs = self._kernels(points)
        logs = logs.reshape(len(logs), -1, len(self.weights))
        if not self.gaps.any:
            return logs
        self.gaps.add_to(gaps := np.zeros(logs.shape[:2], logs.dtype), points)
        return logs + gaps[..., None]

    def accumulate_at_nodes(self, points: slice, counts: np.ndarray) -> None:
        """As `accumulate`, from expected counts in the order of `log_densities`."""
        counts = counts.reshape(len(counts), -1, len(self.weights))
        if self.gaps.any:
            self.gaps.accumulate(points, counts.sum(axis=2))
        self._differentiate(points, (counts / self.weights).reshape(len(counts), -1))

    def _kernels(self, points: slice) -> np.ndarray:
        self.t = self._linear_predictors(points)
        parts = [kernel(self.t, self.scratch) for kernel in self.data.kernels]
        logs, self.differentiators = parts[0][0], [differentiate for _, differentiate in parts]
        for more, _ in parts[1:]:
            logs += more
        return logs

    def _by_context(self, points: slice) -> np.ndarray:
        """The coefficients of (1, z), by contexts, L and P * K."""
        design, coefficients = self.data.design, self.coefficients[:, :, :, points]
        by_context = design @ coefficients.reshape(design.shape[1], -1)
        return by_context.reshape(len(by_context), coefficients.shape[2], -1, self.nodes.shape[1])

    def _linear_predictors(self, points: slice) -> np.ndarray:
        """t by contexts, L, P * K, Q."""
        if self.own_nodes:
            by_context = self.own_nodes.coefficients[:, :, class_columns(points, self.n_classes)]
            t = np.empty((*by_context.shape[:3], len(self.nodes)))
        else:
            by_context = self._by_context(points)
            t = self.scratch("t", *by_context.shape[:3], len(self.nodes))
        n_nodes, width = self.nodes.shape
        np.matmul(by_context.reshape(-1, width), self.nodes.T, out=t.reshape(-1, n_nodes))
        return t

    def _scores(self, t: np.ndarray) -> np.ndarray:
        """Turns t into the derivatives of the log density by t."""
        for kernel in self.data.kernels:
            logs, differentiate = kernel(t, self.scratch)
            differentiate(np.ones_like(logs))
        return t

    def _exponentials(self, points: slice) -> tuple[np.ndarray, np.ndarray | float]:
        """The densities, by responses * P * K and Q, and the log of what each row is divided by."""
        logs = self._kernels(points)
        if self.own_nodes:
            columns = class_columns(points, self.n_classes)
            logs += self.own_nodes.log_factors(columns, self.nodes).reshape(logs.shape)
        at_nodes, largest, floor = logs.reshape(-1, len(self.weights)), 0.0, log_floor(logs.dtype)
        if sum(kernel.lowest for kernel in self.data.kernels) < floor:  # exp() could underflow
            largest = at_nodes.max(axis=1)
            at_nodes -= largest[:, None]
        return np.exp(at_nodes.clip(floor, np.inf, out=at_nodes), out=at_nodes), largest

    def _products(self, points: slice) -> tuple[np.ndarray, float]:
        """As `_exponentials`."""
        self.t = self._linear_predictors(points)
        products, differentiate = self.data.logits(self.t, self.scratch, exponentiated=True)
        self.differentiators, least = [differentiate], math.exp(log_floor(products.dtype))
        return products.clip(least, np.inf, out=products).reshape(-1, len(self.weights)), 0.0

    def accumulate(self, points: slice, posterior: np.ndarray) -> None:
        counts = self.data.by_response(posterior.reshape(-1, posterior.shape[2]).T)
        self.gaps.accumulate(points, counts)
        if len(self.weights) > 1:
            self.at_nodes *= (counts.ravel() / self.integrals)[:, None]
            counts = self.at_nodes.reshape(len(counts), -1)
        self._differentiate(points, counts)

    def _differentiate(self, points: slice, counts: np.ndarray) -> None:
        """`counts` lack the quadrature weights, which enter here."""
        data = self.data
        for differentiate in self.differentiators:
            differentiate(counts)  # t becomes the gradient by t
        weighted = self.nodes * self.weights[:, None]
        by_context = self.t.reshape(-1, len(self.weights)) @ weighted
        if self.own_nodes:
            by_context = by_context.reshape(*self.t.shape[:3], -1)
            by_context = self.own_nodes.pull_back(class_columns(points, self.n_classes), by_context)
        target = self.to_coefficients[:, :, :, points]
        target[...] = (data.transposed @ by_context.reshape(len(self.t), -1)).reshape(target.shape)

    def pull_back(self, gradient: ReducedForm) -> None:
        to_slopes = self.to_coefficients[..., 0].transpose(1, 3, 4, 2, 0).astype(float)
        to_z_loadings = self.to_coefficients[0, ..., 1:].transpose(0, 2, 3, 1, 4).astype(float)
        self.conditional.pull_back(to_slopes, to_z_loadings, gradient)
        self.gaps.pull_back(gradient)
