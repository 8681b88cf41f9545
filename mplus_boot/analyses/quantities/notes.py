"""Why some significant effects are not compared with a rival's, in words."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from mplus_boot.analyses.quantities.counterparts import MARKED, NOT_ASKED
from mplus_boot.analyses.quantities.fitted import Fitted
from mplus_boot.analyses.quantities.quantity import TIME_ZERO, Quantity
from mplus_boot.summaries.conclusions import Conclusion, Counterparts
from mplus_boot.summaries.tables import Interval

_CENTRING = " Centring those variables, before any product is formed, would allow that."
_ASKING = " Give the models the same MODEL INDIRECT and MODEL CONSTRAINT."
_MOST_NAMED = 4


def notes_on_counterparts(
    effects: Mapping[str, Interval],
    counterparts: Counterparts,
    fitted: Mapping[str, Fitted],
    plausible: Collection[str],
) -> Iterator[str]:
    """`effects` are one model's, by their names in a sentence."""
    marks: dict[str, dict[str, Quantity | None]] = defaultdict(dict)
    reasons: dict[str, dict[str, str]] = defaultdict(dict)  # the first rival, for each effect
    for effect, row in effects.items():
        is_open = row.conclusion == Conclusion.NOT_COMPARED
        for rival, found in counterparts.items():
            its = found.get(row.parameter.key)
            if its and its.key and its.why_not == MARKED:
                marks[effect][row.model] = fitted[row.model].quantities.get(row.parameter.key)
                marks[effect][rival] = fitted[rival].quantities.get(its.key)
            elif its and its.why_not and rival in plausible and is_open:
                reasons[its.why_not].setdefault(effect, rival)
    yield from _on_marks(marks)
    for reason, own in reasons.items():
        (effect, rival), *more = own.items()
        yield (
            f"{effect} in {effects[effect].model} is not compared with {rival}, which {reason}."
            f"{_likewise([name for name, _ in more])}{_ASKING * (reason == NOT_ASKED)}"
        )


def _on_marks(found: Mapping[str, Mapping[str, Quantity | None]]) -> Iterator[str]:
    """From what each effect is in the models that differ."""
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
        has_average = bool(quantity.at) and not all(found[effect].values())
        is_moderated = has_average and quantity == Quantity(quantity.at - {TIME_ZERO})
        yield (
            f"In {model}, {effect} is the value {quantity}, so it is not compared with a model "
            f"in which it is {'an average' if has_average else 'another quantity'}."
            f"{_likewise(more)}{_CENTRING * is_moderated}"
        )


def _likewise(effects: list[str]) -> str:
    more = f" and {len(effects) - _MOST_NAMED:,} more" * (len(effects) > _MOST_NAMED)
    return f" The same goes for {', '.join(effects[:_MOST_NAMED])}{more}." if effects else ""
