"""How a parameter differs from what its name says."""

from collections.abc import Iterable
from typing import NamedTuple

CENTRED = 0.1  # standard deviations between a moderator's mean and 0
LEFT_BY_ROUNDING = 1e-3  # the share of a variance that a file's few decimals may leave
NEGLIGIBLE = 0.02  # a slope, or a distance from 0, in standard deviations
TIME_ZERO, INFLATION = "time 0", "the inflation part"


class Quantity(NamedTuple):
    at: frozenset[str] = frozenset()  # for each moderator that is not centred, such as `w = 0`
    is_contextual: bool = False
    periods: frozenset[str] = frozenset()  # of piecewise slopes, such as `y1 to y3`
    net_of: frozenset[str] = frozenset()  # factors

    def __str__(self) -> str:
        sets = (
            ("at", ", ", self.at),
            ("from", " and ", self.periods),
            ("net of", " and ", self.net_of),
        )
        texts = (f"{word} {between.join(sorted(own))}" for word, between, own in sets if own)
        return " ".join([*["contextual effect"] * self.is_contextual, *texts])


def joined(parts: Iterable[Quantity]) -> Quantity:
    """That of something made of all these."""
    at, contextual, periods, net_of = zip(Quantity(), *parts, strict=True)
    union = frozenset[str]().union
    return Quantity(union(*at), any(contextual), union(*periods), union(*net_of))
