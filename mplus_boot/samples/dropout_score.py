"""The score that best tells which cases of a risk set lack an outcome.

    z = b'v,    v = (covariates x, other outcomes y, and m y for some moderators m)

b holds the least-squares slopes of the missing-value indicator, within risk sets. A moderator is a
binary variable, such as a trial's arm, and is taken if its F test is significant. Each variable is
standardised in the sample at hand, so a population may have other units than the data. An outcome
that is missing counts as the risk set's mean.

Arrays are cases by variables.

Reference: Little & Rubin (2002), Statistical Analysis with Missing Data, 2nd ed., chapter 1.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

_ROUNDING = 1e-9  # as a share of the largest of its kind


class Predictors(NamedTuple):
    risk_set: np.ndarray  # from 0, and none is empty
    x: np.ndarray
    y: np.ndarray
    binary: np.ndarray

    def main(self) -> np.ndarray:
        """v without moderators."""
        return _standardised(np.c_[self.x, self.y], self.risk_set)

    def products(self, main: np.ndarray, moderator: int) -> np.ndarray:
        return _standardised(
            main[:, self.x.shape[1] :] * self.binary[:, [moderator]], self.risk_set
        )


class Score(NamedTuple):
    """
    Attributes:
        reliability: The share of its variance in the data that is more than chance.
        p_outcomes: That of the test of all terms with y; `p` is that of all terms.
    """

    slopes: np.ndarray
    moderators: list[int]
    reliability: float
    p_outcomes: float
    p: float

    @classmethod
    def fitted(cls, lacks: np.ndarray, given: Predictors, alpha: float) -> Self:
        """`alpha` is for the moderators together."""
        indicator = _standardised(lacks[:, None].astype(float), given.risk_set)[:, 0]
        df, main = len(lacks) - given.risk_set.max() - 1, given.main()
        v, best = main, _Regression.of(indicator, main, df)
        moderators: list[int] = []
        for moderator in range(given.binary.shape[1]):
            wider = np.c_[v, given.products(main, moderator)]
            trial = _Regression.of(indicator, wider, df)
            if trial.p_against(best) < alpha / given.binary.shape[1]:
                v, best, moderators = wider, trial, [*moderators, moderator]
        by_x, by_none = (_Regression.of(indicator, v[:, :n], df) for n in (given.x.shape[1], 0))
        by_chance = best.rank * best.left / max(best.df, 1)
        reliability = 1 - by_chance / max(by_none.left - best.left, by_chance, _ROUNDING)
        return cls(best.slopes, moderators, reliability, *map(best.p_against, (by_x, by_none)))

    def of(self, given: Predictors) -> np.ndarray:
        """z, with a variance of 1 within the risk sets."""
        main = given.main()
        z = np.hstack([main, *(given.products(main, m) for m in self.moderators)]) @ self.slopes
        return np.asarray(z / (z.std() or 1))


class _Regression(NamedTuple):
    slopes: np.ndarray
    left: float  # the residual sum of squares
    rank: int
    df: int

    @classmethod
    def of(cls, y: np.ndarray, x: np.ndarray, df: int) -> Self:
        """Both are centred, which leaves `df`."""
        slopes, _, rank, _ = np.linalg.lstsq(x.T @ x, with_y := x.T @ y, rcond=_ROUNDING)
        return cls(slopes, max(y @ y - slopes @ with_y, _ROUNDING * len(y)), rank, df - rank)

    def p_against(self, fewer: "_Regression") -> float:
        if min(added := self.rank - fewer.rank, self.df) < 1:
            return 1.0
        f = max(fewer.left - self.left, 0) / added / (self.left / self.df)
        return float(fdtrc(added, self.df, f))


def _standardised(values: np.ndarray, risk_set: np.ndarray) -> np.ndarray:
    """Centred within risk sets. What is missing, or constant within them, is 0."""
    seen, values = ~np.isnan(values), np.nan_to_num(values)
    order = np.argsort(risk_set, kind="stable")
    firsts = np.flatnonzero(np.diff(risk_set[order], prepend=-1))
    sums, counts = (np.add.reduceat(each[order], firsts, dtype=float) for each in (values, seen))
    centred = (values - (sums / np.maximum(counts, 1))[risk_set]) * seen
    sd = centred.std(axis=0)
    return np.asarray(centred / np.where(sd > _ROUNDING * np.abs(values).max(axis=0), sd, np.inf))
