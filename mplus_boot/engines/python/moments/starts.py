"""Starting values that follow the variables' scales, so that the search does too.

A slot's *unit* is the value that would be 1 if all variables were standardised: sd(to) / sd(from)
for a path, and the product of the two for a covariance. In the default start an indicator's
factors explain half of its variance, with loadings from the first principal component, and other
paths and covariances are 0. A random start adds normal noise, in units, to loadings and slopes.
The means of every start are then found by generalised least squares.

Axes: starts by slots.

Reference, for residual variances of half the observed ones: lavaan, help page lavOptions (start).
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from mplus_boot.engines.python.bordered import among, solve
from mplus_boot.engines.python.moments.ram import RamEntry, RamModel
from mplus_boot.engines.python.moments.statistics import GroupBatch, GroupSample
from mplus_boot.engines.python.objective import FitFunction
from mplus_boot.results import Op

COMMON_SHARE = 0.5  # of an indicator's variance, that its factors explain at the start
SPREAD = {Op.BY: 0.4, Op.ON: 0.2}  # of random starts, in units
WIDENINGS = 8  # tries at making a start's covariance matrices positive definite


class MomentStarts:
    """Makes the starts of one model, as slots."""

    def __init__(self, likelihood: FitFunction) -> None:
        self._likelihood = likelihood
        n_slots = likelihood.n_slots
        self._written = np.full(n_slots, np.nan)
        self._spread = np.zeros(n_slots)
        self._is_variance = np.zeros(n_slots, bool)
        self.is_intercept, moves_only_means = np.ones((2, n_slots), bool)
        for model in likelihood.models:
            for is_path, _, source, row in model.free:
                if row.value is not None:
                    self._written[row.free] = row.value
                self._spread[row.free] = SPREAD.get(row.op, 0)
                self._is_variance[row.free] |= row.op is Op.VARIANCE
                self.is_intercept[row.free] &= row.op is Op.MEAN
                moves_only_means[row.free] &= is_path and source >= model.constant
        self._means = np.flatnonzero(moves_only_means)

    def as_written(self, values: np.ndarray) -> np.ndarray:
        """The user's starting values, and `values` where there are none."""
        return np.where(np.isnan(self._written), values, self._written)

    def draw(
        self,
        data: Sequence[GroupBatch],
        rngs: Mapping[int, np.random.Generator],
        count: int,
        with_intercepts: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Starts and their samples: the user's values, the default, and `count` at random."""
        values, units = self._default(data, [*rngs])
        noise = np.array([rng.standard_normal((count, len(self._spread))) for rng in rngs.values()])
        values = np.broadcast_to(values, (len(rngs), len(self._spread)))[:, None]
        written = [self.as_written(values)] if np.isfinite(self._written).any() else []
        starts = np.hstack([*written, values, values + noise * self._spread * units[..., None, :]])
        samples = np.repeat([*rngs], starts.shape[1])
        slots = starts.reshape(len(samples), self._likelihood.n_slots)
        step = self._likelihood.runs_at_once(data)
        has_means = with_intercepts or not self.is_intercept[self._means].all()
        if has_means or not self._have_plain_residuals(slots):
            for first in range(0, len(slots), step):
                self._complete(slots[first : first + step], data, samples[first : first + step])
        return slots, samples

    def _have_plain_residuals(self, slots: np.ndarray) -> bool:
        """Whether they are uncorrelated, with positive variances, and so need no widening."""
        for model in self._likelihood.models:
            for is_path, target, source, row in model.entries:
                value = (row.value or 0) if row.free is None else slots[:, row.free]
                if not (is_path or np.all(value > 0 if target == source else value == 0)):
                    return False
        return True

    def _default(
        self, data: Sequence[GroupBatch], samples: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values and units, either for each of these samples or the same for all."""
        groups = [[group.samples[k] for k in samples] for group in data]
        return _default_starts(self._likelihood, groups)

    def _complete(self, slots: np.ndarray, data: Sequence[GroupBatch], samples: np.ndarray) -> None:
        """Widen variances that fixed covariances exceed, then solve for the means, in place."""
        runs, means = np.arange(len(slots)), self._means
        for _ in range(WIDENINGS):
            at = self._likelihood.expand(
                slots[runs], data, samples[runs], np.zeros(len(runs), bool)
            )
            possible = np.isfinite(at.loglik)
            for k in np.flatnonzero(possible) if len(means) else ():
                information = among(at.information[k], means)
                # The ridge picks one solution where the means are not identified.
                ridge = 1e-13 * np.abs(information.diagonal()) + 1e-300
                if (step := solve(information, at.gradient[k, means], ridge)) is not None:
                    slots[runs[k], means] += step
            runs = runs[~possible]
            if not len(runs):
                return
            slots[runs] = np.where(self._is_variance, 4 * np.abs(slots[runs]), slots[runs])


def default_start(
    likelihood: FitFunction, groups: Sequence[GroupSample]
) -> tuple[np.ndarray, np.ndarray]:
    """Each slot's value and unit. A slot that several entries share gets their mean."""
    values, units = _default_starts(likelihood, [[group] for group in groups])
    return values[0], units[0]


def _default_starts(
    likelihood: FitFunction, groups: Sequence[Sequence[GroupSample]]
) -> tuple[np.ndarray, np.ndarray]:
    """The same in several samples, which each group lists."""
    sums, log_units = np.zeros((2, likelihood.n_slots, len(groups[0])))
    counts = np.zeros(likelihood.n_slots)
    # A factor that nothing in its own group scales follows the groups where something does.
    deviations = np.max([_fixed_deviations(each) for each in likelihood.models], axis=0)[:, None]
    for model, samples in zip(likelihood.models, groups, strict=True):
        moments = (_sample_moments(group, model.n_outcomes) for group in samples)
        sds, correlations = map(np.array, zip(*moments, strict=True))
        measured = [entry for entry in model.entries if entry.row.op is Op.BY]
        n_factors = np.bincount([entry.target for entry in measured], minlength=model.size)
        shares = COMMON_SHARE / np.maximum(n_factors, 1)
        deviations = _deviations(model, sds.T, shares, deviations)
        loadings = _loadings(model, measured, correlations)
        for is_path, target, source, row in model.free:
            of_target, of_source = deviations[target], deviations[source]
            unit = of_target / of_source if is_path else of_target * of_source
            if row.op is Op.VARIANCE:
                sums[row.free] += unit * (1 - COMMON_SHARE * (n_factors[target] > 0))
            elif row.op is Op.BY:
                sums[row.free] += unit * loadings.get((target, source), 1) * shares[target] ** 0.5
            log_units[row.free] += np.log(unit)
            counts[row.free] += 1
    counts = np.maximum(counts, 1)
    return sums.T / counts, np.exp(log_units.T / counts)


def _sample_moments(group: GroupSample, n_outcomes: int) -> tuple[np.ndarray, np.ndarray]:
    """The standard deviations of the columns, and the outcomes' correlations, roughly."""
    products = (group.rows.T * group.weights) @ group.rows
    counts = np.full(len(products), max(group.weights.sum(), 1))
    counts[:n_outcomes] = np.maximum(group.weights @ group.seen, 1)
    sds = np.sqrt(products.diagonal() / counts)
    sds[sds == 0] = 1
    root = (sds * np.sqrt(counts))[:n_outcomes]
    return sds, products[:n_outcomes, :n_outcomes] / root / root[:, None]


def _fixed_deviations(model: RamModel) -> np.ndarray:
    deviations = np.zeros(model.size)
    for entry in model.entries:
        if entry.row.op is Op.VARIANCE and entry.row.free is None:
            deviations[entry.target] = math.sqrt(abs(entry.row.value or 0))
    return deviations


def _deviations(
    model: RamModel, sds: np.ndarray, shares: np.ndarray, elsewhere: np.ndarray
) -> np.ndarray:
    """Standard deviations, variables by samples. A factor's comes from what sets its scale."""
    p, constant = model.n_outcomes, model.constant
    deviations = np.outer(_fixed_deviations(model), np.ones(sds.shape[1]))
    deviations[:p], deviations[constant:] = sds[:p], sds[p:]
    paths = [entry for entry in model.entries if entry.is_path and entry.source != constant]
    fixed = [(e.target, e.source, abs(e.row.value or 0)) for e in paths if e.row.free is None]
    # Mplus wants a factor defined before another is measured by it, so one pass will do.
    for factor in p + np.flatnonzero(deviations[p:constant, 0] == 0):
        explained = deviations * np.sqrt(shares)[:, None]
        markers = [explained[t] / size for t, s, size in fixed if s == factor and explained[t, 0]]
        causes = [deviations[s] * size for t, s, size in fixed if t == factor]
        # Under effects coding, MODEL CONSTRAINT makes the labelled loadings average 1.
        coded = [explained[e.target] for e in paths if e.source == factor and e.row.label]
        candidates = np.min(markers or [0], 0), np.max(causes or [0], 0), elsewhere[factor], *coded
        deviations[factor] = next(filter(np.any, candidates), 1)
    return deviations


def _loadings(
    model: RamModel, measured: Sequence[RamEntry], correlations: np.ndarray
) -> dict[tuple[int, int], np.ndarray]:
    """Each indicator's loading on its factor's first principal component, about 1 in size."""
    # In each sample, each variable's proxy, as a sum of the standardised outcomes.
    composites = np.tile(np.eye(model.constant, model.n_outcomes), (len(correlations), 1, 1))
    loadings = {}
    for factor in range(model.n_outcomes, model.constant):
        entries = [entry for entry in measured if entry.source == factor]
        parts = composites.take([entry.target for entry in entries], axis=1)
        if parts.any():
            values, vectors = np.linalg.eigh(parts @ correlations @ parts.mT)
            component = vectors[:, :, -1].copy()
            # Its sign agrees with the first fixed loading, or else makes most loadings positive.
            rows = zip(component.T, (entry.row for entry in entries), strict=True)
            fixed = (weight * row.value for weight, row in rows if row.free is None and row.value)
            component[next(fixed, component.sum(axis=1)) < 0] *= -1
            length = np.sqrt(np.maximum(values[:, -1], 1e-6))
            composites[:, factor] = (component[:, None] @ parts)[:, 0] / length[:, None]
            for entry, weight in zip(entries, component.T, strict=True):
                loadings[entry.target, factor] = 1.2 * weight * length
    return loadings
