"""A Markov chain's probabilities for the cells of `markov.py`, and the gradient by them.

The formula is that of `model/classes/markov.py`. Covariates often predict only the first wave's
class. The later waves' transitions are then the same for all cells, and are worked out once.

Axes: P points, D distributions, S strata, K classes, and N cells, or 1 where all cells are alike.
"""

from typing import Any

import numpy as np

from mplus_boot.model.classes.markov import MarkovChain

_NEGATIVE = -1e-9  # a probability below this lies outside the model


class _Sum:
    """Adds up what belongs to the same distribution. One variable's distributions lie together."""

    def __init__(self, distributions: np.ndarray, dtype: np.dtype) -> None:
        self.rows = slice(distributions.min(), distributions.max() + 1)
        places = np.arange(self.rows.start, self.rows.stop)[:, None]
        self._matrix: np.ndarray = (places == distributions.ravel()).astype(dtype)
        self._adds = not np.array_equal(self._matrix, np.eye(len(self._matrix)))

    def __call__(self, terms: np.ndarray) -> np.ndarray:
        return self._matrix @ terms if self._adds else terms


class ChainDesign:
    """The covariates of some cells.

    Attributes:
        parts: Runs of the distributions, each with its design. The first has the strata's.
        waves: For each wave: its part, its distributions there, and their `_Sum`.
    """

    def __init__(self, chain: MarkovChain, design: np.ndarray) -> None:
        self.chain, self.varies = chain, bool((design != design[0]).any())
        first = chain.first_without_covariates if self.varies else len(chain.distributions)
        self.parts = [(slice(0, first), design if self.varies else design[:1])]
        if first < len(chain.distributions):
            self.parts.append((slice(first, None), design[:1]))
        self.waves: list[tuple[int, np.ndarray, _Sum]] = []
        for step in chain.steps:
            part = int(step.min() >= first)
            self.waves.append((part, own := step - part * first, _Sum(own, design.dtype)))


class ChainProbabilities:
    """At some points. None is below `least`.

    Attributes:
        outside: By point, whether it lies outside the model.
        log_strata: P, S, N.
        steps: For each wave: P, S, K (from), K (to), N.
    """

    def __init__(self, design: ChainDesign, coefficients: np.ndarray, least: np.floating) -> None:
        self._design, self._least, chain = design, least, design.chain
        parts = [chain.probabilities(coefficients, own, rows) for rows, own in design.parts]
        self.outside: Any = np.zeros(len(coefficients), bool)
        if chain.chain.in_probabilities:  # which have no covariates, and so one part
            self.outside = (parts[0] < _NEGATIVE).any(axis=(1, 2, 3))
        self._parts = [each.astype(least.dtype, copy=False) for each in parts]
        for each in self._parts:
            each.clip(least, np.inf, out=each)
        self._gradients = [np.zeros(each.shape, each.dtype) for each in self._parts]
        self.log_strata = np.log(chain.strata(self._parts[0]))
        self.steps = [self._parts[part][:, own, : chain.n_classes] for part, own, _ in design.waves]

    def set_gradient(self, wave: int, to_step: np.ndarray) -> None:
        """That by a wave's transitions, which may still be by cell where they are not."""
        part, _, total = self._design.waves[wave]
        gradient = self._gradients[part]
        if to_step.shape[-1] > gradient.shape[-1]:
            to_step = to_step.sum(axis=-1, keepdims=True)
        n_points, *_, n_classes, n = to_step.shape
        sums = total(to_step.reshape(n_points, -1, n_classes * n))
        gradient[:, total.rows, :n_classes] = sums.reshape(n_points, -1, n_classes, n)

    def pull_back(self, in_strata: np.ndarray, to_coefficients: np.ndarray) -> None:
        """Set the gradient by the coefficients, given the expected counts by stratum."""
        chain = self._design.chain
        if not self._design.varies:
            in_strata = in_strata.sum(axis=-1, keepdims=True)
        for own in chain.outer:
            index: Any = slice(None), *own
            np.add.at(self._gradients[0], index, in_strata / self._parts[0][index])
        parts = zip(self._design.parts, self._parts, self._gradients, strict=True)
        for (rows, design), probabilities, gradient in parts:
            gradient[probabilities <= self._least] = 0
            to_coefficients[:, rows] = chain.pull_back(probabilities, gradient, design)
