"""Class labels and factor signs that mean the same in every sample; the cases' classification.

The original data's classes go by size. A sample's classes get the permutation that maximises

    sum over classes k and cases i of P(k | i, original estimates) * P(k | i, these estimates),

as far as the model allows classes to trade places. Posteriors are blocks by cells.

Reference: Papastamoulis & Iliopoulos (2010), J. Comput. Graph. Stat. 19, 313-331; for the entropy,
R package lcmm, help page summarytable.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import xlogy

from mplus_boot.engines.python.casewise.likelihood.cells import Cells
from mplus_boot.engines.python.casewise.likelihood.reduced_form import Structure
from mplus_boot.engines.python.casewise.likelihood.total import CasewiseLikelihood
from mplus_boot.engines.python.casewise.search.metric import InformationMetric
from mplus_boot.engines.python.casewise.search.pooled_fit import PooledFit
from mplus_boot.engines.python.casewise.solution import chain_labels
from mplus_boot.engines.python.casewise.solution.patterns import pattern_entropy, pattern_sizes
from mplus_boot.engines.python.casewise.solution.refine import CasewiseSolution
from mplus_boot.engines.python.casewise.solution.relabel import best_match, reordered, solved
from mplus_boot.model.classes.markov import MarkovChain
from mplus_boot.model.signs import orient


def ordered(
    solution: CasewiseSolution, likelihood: CasewiseLikelihood, original: np.ndarray | None
) -> CasewiseSolution:
    """The solution with its classes in order. `original` has the posteriors to agree with."""
    structure, cells = likelihood.structure, likelihood.cells
    if isinstance(structure.classes, MarkovChain):
        return chain_labels.ordered(solution, likelihood, structure.classes, original)
    posterior = likelihood.posterior(structure.mapping.slots(solution.theta), solution.rule)
    counts = _by_class(structure, posterior * cells.weights)
    if original is None:
        order = np.argsort(-counts.sum(axis=1), kind="stable")
    else:
        order = best_match(_by_class(structure, original[0]) @ counts.T)
    theta, source = _reordered(structure, cells, solution.theta, order)
    return replace(solution, theta=theta, rule=solution.rule.for_classes(source))


def oriented(solution: CasewiseSolution, pooled: PooledFit) -> CasewiseSolution:
    """The solution with each factor in the direction of its starting values."""
    structure, mapping, rule = pooled.structure, pooled.mapping, solution.rule
    signs, made = orient(pooled.reflections, mapping.slots(solution.theta), pooled.sign_reference)
    integrated = structure.graph.normal[structure.graph.parents[: structure.graph.n_dimensions]]
    for each in made:
        mirrored = integrated == structure.layout.variables.index(each.factor)
        rule = rule.reflected(each.blocks, mirrored)
    return replace(solution, theta=mapping.signed(solution.theta, signs), rule=rule)


def classification(
    solution: CasewiseSolution, likelihood: CasewiseLikelihood
) -> tuple[float | None, tuple[float, ...], dict[str, np.ndarray]]:
    """The entropy, the classes' expected sizes, and each latent class variable's posterior.

    The entropy is 1 + sum of p log p / (N log K). With several class variables, it and the sizes
    are those of the K patterns of classes.
    """
    structure, weights = likelihood.structure, likelihood.cells.weights
    if not structure.table.class_variables:
        return None, (), {}
    if isinstance(structure.classes, MarkovChain):
        return _of_patterns(solution, likelihood, structure.classes)
    posterior = likelihood.posterior(structure.mapping.slots(solution.theta), solution.rule)
    sizes = tuple((posterior @ weights).tolist())
    if len(sizes) == 1:
        return None, sizes, {}
    total = -xlogy(posterior, posterior).sum(axis=0) @ weights
    entropy = float(1 - total / (weights.sum() * np.log(len(sizes))))
    if not structure.has_latent_classes:
        return entropy, sizes, {}
    first, last = (structure.table.blocks[k].classes for k in structure.latent_blocks[0, [0, -1]])
    variable = structure.table.class_variables[np.subtract(last, first).argmax()]
    return entropy, sizes, {variable: _by_class(structure, posterior)}


def _of_patterns(
    solution: CasewiseSolution, likelihood: CasewiseLikelihood, chain: MarkovChain
) -> tuple[float | None, tuple[float, ...], dict[str, np.ndarray]]:
    table, slots = chain.table, likelihood.structure.mapping.slots(solution.theta)
    sizes = pattern_sizes(likelihood, chain, slots)
    most = likelihood.cells.weights.sum() * np.log(len(sizes))
    entropy = (
        float(1 - pattern_entropy(likelihood, chain, slots, solution.rule) / most) if most else None
    )
    found = chain_labels.marginals(table, likelihood.posteriors(slots, solution.rule))
    return entropy, tuple(sizes.tolist()), {table.class_variables[v]: p for v, p in found.items()}


def _reordered(
    structure: Structure, cells: Cells, theta: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters with the classes in this order, and the block that each block was before."""
    theta, order = reordered(theta, order, partial(_permuted, structure, cells))
    return theta, _blocks(structure, order)


def _blocks(structure: Structure, order: np.ndarray) -> np.ndarray:
    source = np.empty(structure.n_classes, int)
    source[structure.latent_blocks] = structure.latent_blocks[:, order]
    return source


def _by_class(structure: Structure, by_block: np.ndarray) -> np.ndarray:
    return by_block[structure.latent_blocks].sum(axis=0)


def _permuted(
    structure: Structure, cells: Cells, theta: np.ndarray, order: np.ndarray
) -> np.ndarray | None:
    """Parameters by which the classes are in this order, or None if the model has none.

    Trading the classes' own parameters is a first guess. Gauss-Newton steps then re-express
    whatever is measured from the last class: the logits, and factor means with their intercepts.
    """
    mapping, source = structure.mapping, _blocks(structure, order)
    slots = mapping.slots(theta)
    rows = structure.table.rows
    values = dict(
        zip(((r.block, r.lhs, r.op, r.rhs) for r in rows), mapping.rows(slots), strict=True)
    )
    traded = slots.copy()
    for row in rows:
        if row.free is not None and row.block >= 0:
            name = source[row.block], row.lhs, row.op, row.rhs
            traded[row.free] = values.get(name, 0.0)
    with np.errstate(all="ignore"):
        point = mapping.start(traded)
        if not np.isfinite(mapping.slots(point)).all():
            return None
        metric = InformationMetric(structure, cells, mapping.slots(point))
        wanted = metric.embed(slots[None], source)[0]
        return solved(
            lambda points: metric.embed(mapping.slots(points)),
            lambda at: metric.jacobian(mapping.slots, at),
            wanted,
            point,
        )
