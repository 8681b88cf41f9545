"""How a parameter differs from what its name says, and that in words."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

CENTRED = 0.1  # standard deviations between a moderator's mean and 0
TIME_ZERO = "time 0"
_CENTRING = " Centring the moderators, before any product is formed, would allow that."
_MOST_NAMED = 4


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


def differences_in_words(found: Mapping[str, Mapping[str, Quantity | None]]) -> Iterator[str]:
    """Notes on the effects that are not compared, from what each is in the models that differ."""
    contextual, others = [], []
    for effect, by_model in found.items():
        own = [(effect, model, each) for model, each in by_model.items() if each]
        if 0 < len(some := [each for each in own if each[2].is_contextual]) < len(by_model):
            contextual.append(some[0])
        rest = ((effect, model, q._replace(is_contextual=False)) for _, model, q in own)
        others += [each for each in rest if any(each[2])][:1]
    if contextual:
        (effect, model, _), more = contextual[0], [each[0] for each in contextual[1:]]
        yield (
            f"In {model}, {effect} is a contextual effect: the between effect less the within "
            f"effect. It is not compared with another model's between effect.{_likewise(more)}"
        )
    if others:
        effect, model, quantity = others[0]
        more = [name + f" ({own})" * (own != quantity) for name, _, own in others[1:]]
        is_moderated = quantity == Quantity(quantity.at - {TIME_ZERO})
        yield (
            f"In {model}, {effect} is the value {quantity}, so it is not compared with a model "
            f"in which it is {'an average' if quantity.at else 'another quantity'}."
            f"{_likewise(more)}{_CENTRING * is_moderated}"
        )


def _likewise(effects: list[str]) -> str:
    more = f" and {len(effects) - _MOST_NAMED:,} more" * (len(effects) > _MOST_NAMED)
    return f" The same goes for {', '.join(effects[:_MOST_NAMED])}{more}." if effects else ""
