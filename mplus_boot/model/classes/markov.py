"""Several latent class variables: a Markov chain c_1, ..., c_T within each stratum s.

    P(s, c_1, ..., c_T | x) = P(s | x) P(c_1 | s, x) * product over t of P(c_t | c_(t-1), s, x)

A stratum is a combination of the other class variables, such as a known class, or movers and
stayers. Each class variable has one distribution for each combination of the classes that it is
regressed on. That is a multinomial logit, whose coefficients are sums of the parameters that apply.
Under PARAMETERIZATION = PROBABILITY the parameters are the probabilities of all but the last class.

Axes: D distributions, W classes (the most of any variable), c design columns, N rows of the design,
S strata, K classes (the most of any wave). The coefficients are D by W.

Reference: Visser & Speekenbrink (2010), depmixS4: An R package for hidden Markov models.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from mplus_boot.model.classes.base import ClassStructure
from mplus_boot.model.classes.simplex import Simplex
from mplus_boot.model.families.base import Transform
from mplus_boot.model.families.nominal import draw_category
from mplus_boot.model.table import COMMON, ParameterTable, Row
from mplus_boot.syntax.model import split_name

if TYPE_CHECKING:
    from mplus_boot.model.matrices import Matrices

_ROUNDING = 0.0005  # of a probability that Mplus prints
_SMOOTHING = 1e-3  # keeps the derivative of a probability's root finite at 0


class Distribution(NamedTuple):
    """Of one class variable, given others. Variables are positions, and classes count from 0."""

    variable: int
    given: tuple[tuple[int, int], ...]  # variables with their classes


class MarkovChain(ClassStructure):
    """Block s K + k holds stratum s with class k at every wave.

    Attributes:
        rows: For each distribution and class, the positions of the rows that add to its logit.
        present: D, W: whether the distribution's variable has the class.
        outer: For each variable outside the chain, its distribution and class in each stratum.
        steps: For each wave, its distribution by stratum and previous class. The first has one.
        first_without_covariates: The distributions from here on are transitions that have none.
    """

    def __init__(self, table: ParameterTable) -> None:
        super().__init__(table)
        assert table.chain
        self.chain, self.shape = table.chain, table.blocks[-1].classes
        self.n_classes = max(self.shape[v] for v in self.chain.variables)
        own = {at: self._read(row) for at, row in enumerate(table.rows) if row.block == COMMON}
        self._parents = [
            sorted(
                {parent for variable, _, given in own.values() if variable == v for parent in given}
            )
            for v in range(len(self.shape))
        ]
        self.distributions = [
            Distribution(v, tuple(zip(parents, classes, strict=True)))
            for v, parents in enumerate(self._parents)
            for classes in product(*(range(self.shape[parent]) for parent in parents))
        ]
        self.position = {each: d for d, each in enumerate(self.distributions)}
        self._counts = np.array([self.shape[each.variable] for each in self.distributions])
        self.present = np.arange(max(self.shape)) < self._counts[:, None]
        self.rows: dict[tuple[int, int], list[int]] = defaultdict(list)
        for position, (variable, k, given) in own.items():
            for d, each in enumerate(self.distributions):
                if each.variable == variable and given.items() <= set(each.given):
                    self.rows[d, k].append(position)
        self._sums = self._sums_of_rows()

        strata = np.array([block.classes for block in table.blocks[:: self.n_classes]]) - 1
        self.outer = [
            (np.array([self._distribution(v, classes) for classes in strata]), strata[:, v])
            for v in range(len(self.shape))
            if v not in self.chain.variables
        ]
        blocks = np.array([block.classes for block in table.blocks]) - 1
        self.steps = [
            np.reshape([self._distribution(v, classes) for classes in blocks], (len(strata), -1))
            for v in self.chain.variables
        ]
        self.steps[0] = self.steps[0][:, :1]
        self.first_without_covariates = self._first_without_covariates()

    def _first_without_covariates(self) -> int:
        rows, later = self.table.rows, self.chain.variables[1:]
        predicted = {
            self.distributions[d].variable
            for (d, _), positions in self.rows.items()
            if any(rows[position].rhs in self.table.covariates for position in positions)
        }
        last = max(v for v in range(len(self.shape)) if v in predicted or v not in later)
        return sum(each.variable <= last for each in self.distributions)

    def _read(self, row: Row) -> tuple[int, int, dict[int, int]]:
        """A row's variable and class, and the classes of others in which it applies."""
        names = self.table.class_variables
        conditions = (split_name(each) for each in (*row.within.split("."), row.rhs))
        given = {names.index(name): k - 1 for name, sign, k in conditions if sign}
        name, _, k = split_name(row.lhs)
        return names.index(name), k - 1, given

    def _distribution(self, variable: int, classes: np.ndarray) -> int:
        given = tuple((parent, int(classes[parent])) for parent in self._parents[variable])
        return self.position[Distribution(variable, given)]

    def _sums_of_rows(self) -> sparse.csr_array:
        """The matrix from the rows' values to the coefficients."""
        columns = {name: 1 + j for j, name in enumerate(self.table.covariates)}
        shape = *self.present.shape, 1 + len(columns)
        sums = sparse.dok_array((int(np.prod(shape)), len(self.table.rows)))
        for (d, k), positions in self.rows.items():
            for position in positions:
                column = columns.get(self.table.rows[position].rhs, 0)
                sums[np.ravel_multi_index((d, k, column), shape), position] = 1
        return sums.tocsr()

    def fill(self, row_values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sums = (self._sums @ row_values.reshape(-1, row_values.shape[-1]).T).T
        shape = *row_values.shape[:-1], *self.present.shape
        filled = sums.reshape(*shape, 1 + len(self.table.covariates))
        return filled[..., 0], filled[..., 1:], np.empty((*shape, 0))

    def coefficients(self, matrices: "Matrices") -> tuple[np.ndarray, np.ndarray]:
        return matrices.class_logits, matrices.class_slopes

    def probabilities(
        self, coefficients: np.ndarray, design: np.ndarray, wanted: slice = slice(None)
    ) -> np.ndarray:
        """By distribution, class and row of the design. Impossible values give some below 0."""
        if self.chain.in_probabilities:
            completed = self._completed(coefficients[..., 0])
            return completed[..., wanted, :, None] * np.ones(len(design))
        coefficients = coefficients[..., wanted, :, :]
        logits = coefficients.reshape(-1, design.shape[1]).astype(design.dtype) @ design.T
        logits = logits.reshape(*coefficients.shape[:-1], -1)
        logits[..., ~self.present[wanted], :] = -np.inf
        logits -= logits.max(axis=-2, keepdims=True)
        odds = np.exp(logits, out=logits)
        odds *= np.reciprocal(odds.sum(axis=-2, keepdims=True))
        return odds

    def pull_back(
        self, probabilities: np.ndarray, to_probabilities: np.ndarray, design: np.ndarray
    ) -> np.ndarray:
        """The gradient by the coefficients."""
        if self.chain.in_probabilities:
            last = to_probabilities[..., np.arange(len(self._counts)), self._counts - 1, None, :]
            return (to_probabilities - last) @ design
        mean = np.einsum("...kn,...kn->...n", probabilities, to_probabilities)
        surplus = to_probabilities - mean[..., None, :]
        surplus *= probabilities
        return (surplus.reshape(-1, len(design)) @ design).reshape(*surplus.shape[:-1], -1)

    def _completed(self, given: np.ndarray) -> np.ndarray:
        """Each distribution's probabilities, with that of its last class."""
        is_last = np.arange(given.shape[-1]) == self._counts[:, None] - 1
        return given + is_last * (1 - given.sum(axis=-1, keepdims=True))

    def strata(self, probabilities: np.ndarray) -> np.ndarray:
        """P(s | x), by stratum and row of the design."""
        total = np.ones_like(probabilities[..., :1, 0, :])
        for distributions, classes in self.outer:
            total = total * probabilities[..., distributions, classes, :]
        return total

    def transitions(self, probabilities: np.ndarray) -> list[np.ndarray]:
        """For each wave: by stratum, previous class, class and row of the design."""
        return [probabilities[..., step, : self.n_classes, :] for step in self.steps]

    def centred(self, coefficients: np.ndarray) -> np.ndarray:
        """The coefficients without a reference class, in the same shape."""
        if self.chain.in_probabilities:
            completed = self._completed(coefficients[..., 0])[..., None]
            return completed * (np.arange(coefficients.shape[-1]) == 0)
        mean = coefficients.sum(axis=-2, keepdims=True) / self._counts[:, None, None]
        return (coefficients - mean) * self.present[..., None]

    def contrasts(self, coefficients: np.ndarray) -> np.ndarray:
        centred = self.centred(coefficients)
        if self.chain.in_probabilities:  # 2 sqrt(p) has a constant information
            centred[..., 0] = 2 * np.sqrt(self._counts[:, None] * (centred[..., 0] + _SMOOTHING))
        # Only the cases that come from a class tell of the transitions out of it.
        entries = [each.swapaxes(2, 3) / each.shape[2] ** 0.5 for each in self.transitions(centred)]
        for distributions, classes in self.outer:
            own = centred[:, distributions, classes][:, :, None, None]
            entries.append(np.repeat(own, self.n_classes, axis=2))
        by_block = np.concatenate(entries, axis=3)
        return by_block.reshape(len(centred), len(self.table.blocks), *by_block.shape[3:])

    def _at(self, matrices: "Matrices", x: np.ndarray) -> np.ndarray:
        coefficients = np.dstack(self.coefficients(matrices))
        return self.probabilities(coefficients, np.c_[np.ones(len(x)), x])

    def draw(
        self, matrices: "Matrices", x: np.ndarray, group: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        probabilities, case = np.maximum(self._at(matrices, x), 1e-300), np.arange(len(x))
        groups = [block.group or 0 for block in self.table.blocks[:: self.n_classes]]
        with np.errstate(divide="ignore"):
            priors = np.log(self.strata(probabilities).T * (group[:, None] == groups))
        stratum, blocks = draw_category(priors, rng), []
        k = np.zeros(len(x), int)
        for step in self.steps:
            own = probabilities[step[stratum, k], : self.n_classes, case]
            k = draw_category(np.log(own), rng)
            blocks.append(stratum * self.n_classes + k)
        return np.array(blocks)

    def joint(self, matrices: "Matrices", waves: Sequence[np.ndarray]) -> np.ndarray:
        probabilities = self._at(matrices, np.zeros((1, len(self.table.covariates))))
        joint = self.strata(probabilities)[:, None]  # strata, classes, patterns so far
        for transitions, own in zip(self.transitions(probabilities), waves, strict=True):
            before = transitions[..., 0].mT @ joint
            joint = before[..., None] * own.reshape(*before.shape[:2], 1, -1)
            joint = joint.reshape(*before.shape[:2], -1)
        return joint.reshape(len(self.table.blocks), -1)

    def _free_probabilities(self) -> Iterator[tuple[list[int], float]]:
        """Each distribution's free rows, and the probability that the fixed ones leave."""
        rows = self.table.rows
        for d, count in enumerate(self._counts if self.chain.in_probabilities else ()):
            own = [position for k in range(count - 1) for position in self.rows[d, k]]
            fixed = sum(rows[at].value or 0.0 for at in own if rows[at].free is None)
            if free := [at for at in own if rows[at].free is not None]:
                yield free, 1 - fixed

    def starts(self) -> dict[int, float]:
        starts: dict[int, float] = {}
        for free, total in self._free_probabilities():
            for slot in (self.table.rows[position].free or 0 for position in free):
                starts[slot] = min(starts.get(slot, 1.0), total / (len(free) + 1))
        return starts

    def transforms(self) -> Iterator[tuple[list[int], Transform]]:
        for free, total in dict.fromkeys((tuple(a), b) for a, b in self._free_probabilities()):
            yield list(free), Simplex(total)

    def impossible(self, matrices: "Matrices") -> str | None:
        if not self.chain.in_probabilities:
            return None
        given, slack = np.nan_to_num(matrices.class_logits), _ROUNDING * self._counts[:, None]
        if (wrong := (self._completed(given) < -slack).any(axis=1)).any():
            name = self.table.class_variables[self.distributions[wrong.argmax()].variable]
            return f"the probabilities of {name} are negative or add up to more than 1"
        return None
