"""How far a covariate is distorted in new clusters that repeat the cases of smaller ones.

Let x have the variance b between clusters and w within. A new cluster of m cases holds case i of
the data's cluster n_i times. With q = sum of (n_i / m)^2, averaged over clusters, x then has

    the variance within clusters   w (1 - q) m / (m - 1),   and not w,
    the variance of its means      b + w q,                 and not b + w / m.

Neither applies to a covariate that the design fixes, such as the time of measurement. It is known
by having the same variance in all clusters of one size. b and w are the analysis of variance's.

Reference: Snijders & Bosker (2012), Multilevel Analysis, 2nd ed., chapter 3.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mplus_boot.study.model import Model
from mplus_boot.syntax.define import Apply, derivation

# The shares of a variance past which a distortion is stated, and refused.
NOTABLE, TOO_LARGE = 0.1, 0.25


class Distortion(NamedTuple):
    share: float  # of the larger of the right variance and the simulated one
    covariate: str
    of_means: bool  # whether that of its cluster means is too large, or else its own too small

    def __str__(self) -> str:
        if self.of_means:
            return (
                f"accounts for {self.share:.0%} of the variance of the cluster means of "
                f"{self.covariate}, which overstates the power for their effects"
            )
        return (
            f"takes {self.share:.0%} from the variance of {self.covariate} within clusters, "
            "which understates the power for its effects"
        )


def worst_distortion(
    model: Model, records: Sequence[np.ndarray], cluster_size: int
) -> Distortion | None:
    """Among the data's columns behind the model's covariates. `records` are each cluster's."""
    sizes, m = np.array([*map(len, records)]), cluster_size
    if m <= sizes.min():
        return None
    times, more = np.divmod(m, sizes)
    q = float(np.mean(more * (times + 1) ** 2 + (sizes - more) * times**2)) / m**2
    steps = model.spec.define
    sources = {s for name in model.spec.roles.covariates for s in derivation(steps, name).sources}
    means = (step for step in steps if isinstance(step, Apply) and step.function == "CLUSTER_MEAN")
    averaged = {s for step in means for s in derivation(steps, step.sources[0]).sources}
    rows, cluster = np.concatenate(records), np.repeat(np.arange(len(sizes)), sizes)
    found = []
    for name in sorted(sources.intersection(model.data.names)):
        column = pd.Series(model.data.column(name)[rows])
        clusters, shown = column.groupby(cluster), model.data.shown.get(name, name)
        if not clusters.var().groupby(sizes).std().max() > 1e-9 * column.var():
            continue
        found.append(Distortion(1 - (1 - q) * m / (m - 1), shown, False))
        if name in averaged:
            w = (clusters.var() * (sizes - 1)).sum() / (sizes - 1).sum()
            b = max(0, clusters.mean().var() - w * np.mean(1 / sizes))
            found.append(Distortion(1 - (b + w / m) / (b + w * q), shown, True))
    return max(found, default=None)
