"""How far apart two sets of parameters are, as the data would tell if classes were known.

A reduced form is embedded so that squared distance is about one case's complete-data information.
That measure makes random starts, step lengths and checks of singularity free of units.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from mplus_boot.engines.python.casewise.cholesky import lower_root
from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.quadrature import principal_axes
from mplus_boot.engines.python.casewise.likelihood.reduced_form import (
    ReducedForm,
    Structure,
    flatten,
)

_STEP = 1e-30  # imaginary, so that derivatives are exact
_RIDGE = 1e-7
_AT_ONCE = 64  # parameters differentiated


def category_shares(structure: Structure, cells: Cells) -> list[np.ndarray]:
    """Each item's marginal distribution."""
    shares = []
    for item, codes in zip(structure.graph.items, cells.u.T, strict=True):
        counts = np.bincount(codes + 1, cells.weights, item.n_categories + 1)[1:] + 0.5
        shares.append(counts / counts.sum())
    return shares


class InformationMetric:
    """The embedding that is right near one point.

    Args:
        rooted: Whether the items' random effects enter by their Cholesky factor, or by their
            covariance matrix.
    """

    def __init__(
        self, structure: Structure, cells: Cells, slots: np.ndarray, rooted: bool = True
    ) -> None:
        self.structure, self.rooted = structure, rooted
        p, c = structure.graph.n_continuous, cells.design.shape[1]
        form = structure.form(slots[None])[0]
        covariances = form.covariances[0]
        sizes, vectors = np.linalg.eigh(covariances[:, :p, :p])
        self._whiten = (vectors / np.sqrt(np.abs(sizes) + 1e-9)[:, None]) @ vectors.mT
        moments = (cells.design.T * cells.weights) @ cells.design / cells.weights.sum()
        self._design = np.linalg.cholesky(moments + 1e-9 * np.eye(c))
        items = zip(structure.graph.items, category_shares(structure, cells), strict=True)
        roots = [_information_root(shares, item.nominal) for item, shares in items]
        self._items = block_diag(*roots) if roots else np.empty((0, 0))
        loadings = self._items @ form.loadings[0]
        self._basis = principal_axes(loadings, covariances[None, :, p:, p:]).basis
        seen = loadings.mT @ loadings
        total = np.abs(np.einsum("kij,kji->k", seen, covariances[:, p:, p:]))[:, None, None]
        self._seen = np.linalg.qr(loadings).R.mT / np.sqrt(1 + total)

    def parts(self, slots: np.ndarray, order: np.ndarray | None = None) -> list[np.ndarray]:
        """By point and class: locations and class logits (both by design columns), and spreads."""
        form, p = self.structure.form(slots)[0], self.structure.graph.n_continuous
        if order is not None:
            form = ReducedForm(*(array[:, order] for array in form))
        whiten, undo = self._whiten, np.linalg.inv(self._basis)
        loadings = self._items @ form.loadings
        logits = self._items @ form.logits + loadings @ form.means[:, :, p:]
        locations = np.concatenate([whiten @ form.means[:, :, :p], logits], axis=2)
        rows, columns = np.triu_indices(p)
        within = (whiten @ form.covariances[..., :p, :p] @ whiten)[..., rows, columns]
        parents = form.covariances[..., p:, p:]
        if self.rooted:
            root = self._basis @ lower_root(undo @ parents @ undo.mT)
        else:
            root = parents @ self._seen
        spreads = [
            within * np.where(rows == columns, 0.5**0.5, 1),
            loadings @ np.where(np.isfinite(root), root, 0),
            loadings @ form.covariances[..., p:, :p] @ whiten,
        ]
        return [locations @ self._design, self._centred(form) @ self._design, flatten(spreads, 2)]

    def _centred(self, form: ReducedForm) -> np.ndarray:
        """Class logits without a reference class."""
        shape = self.structure.class_shape
        grid = form.classes.reshape(len(form.classes), *shape, *form.classes.shape[2:])
        centred = [
            grid[..., v, :] - grid[..., v, :].mean(axis=v + 1, keepdims=True)
            for v in range(len(shape))
        ]
        return np.stack(centred, axis=-2).reshape(form.classes.shape)

    def embed(self, slots: np.ndarray, order: np.ndarray | None = None) -> np.ndarray:
        return flatten(self.parts(slots, order), keep=2)

    def jacobian(
        self, slots_of: Callable[[np.ndarray], np.ndarray], point: np.ndarray
    ) -> np.ndarray:
        """The embedding's derivatives, by class, entry and element of `point`."""
        stepped = point + 1j * _STEP * np.eye(len(point))
        with np.errstate(all="ignore"):
            pieces = [
                self.embed(slots_of(stepped[first : first + _AT_ONCE])).imag / _STEP
                for first in range(0, len(point) or 1, _AT_ONCE)
            ]
        return np.nan_to_num(np.moveaxis(np.concatenate(pieces), 0, -1))


def gram(jacobian: np.ndarray) -> np.ndarray:
    """The metric of all classes together."""
    stacked = np.concatenate(list(jacobian))
    return stacked.T @ stacked


def unit_directions(metric: np.ndarray) -> np.ndarray:
    """Orthonormal directions as columns. Each moves one parameter and those before it."""
    scale = np.sqrt(np.where(metric.diagonal() > 0, metric.diagonal(), 1))
    unit = metric / scale / scale[:, None]
    np.fill_diagonal(unit, 1 + _RIDGE)
    upper = np.linalg.cholesky(unit).T
    return solve_triangular(upper, np.eye(len(upper))) / scale[:, None]


def _information_root(shares: np.ndarray, nominal: bool) -> np.ndarray:
    """The derivatives of an item's category probabilities by its logits, over their roots."""
    m = len(shares)
    if nominal:
        slopes = shares[:, None] * (np.eye(m, m - 1) - shares[:-1])
    else:
        below = shares.cumsum()[:-1]
        slopes = (np.eye(m, m - 1) - np.eye(m, m - 1, -1)) * below * (1 - below)
    return slopes / np.sqrt(shares)[:, None]
