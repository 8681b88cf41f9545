"""From MODEL statements to the single parameters that they mention."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from mplus_boot import limits
from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.model.table import Outcome, Scale
from mplus_boot.results import Op
from mplus_boot.syntax.model import split_name
from mplus_boot.syntax.names import declare
from mplus_boot.syntax.statements import Statement, Term


class Key(NamedTuple):
    """A parameter, whatever its block."""

    lhs: str
    op: Op
    rhs: str = ""


@dataclass(frozen=True)
class Mention:
    """What one statement says of one parameter."""

    key: Key
    where: Where
    mark: str = ""  # `@`, `*` or none
    value: float | None = None
    label: str = ""
    power: int | None = None  # of time, for a loading that `|` sets


class Cast:
    """The variables of a model, by kind."""

    def __init__(
        self,
        outcomes: Sequence[Outcome],
        covariates: Sequence[str],
        factors: Sequence[str],
        classes: Mapping[str, int],
        known_class: str | None,
    ) -> None:
        self.outcomes = {outcome.name: outcome for outcome in outcomes}
        self.covariates = dict.fromkeys(covariates)
        self.factors = dict.fromkeys(factors)
        self.classes = classes
        self.known_class = known_class
        self._rank = {name: rank for rank, name in enumerate([*factors, *self.outcomes])}

    def scale(self, name: str) -> Scale | None:
        """Factors are continuous. Covariates, class variables and names with a suffix have none."""
        if name in self.factors:
            return Scale.CONTINUOUS
        return self.outcomes[name].scale if name in self.outcomes else None

    def logits(self, name: str) -> list[str]:
        """The `c#1`, `c#2`, ... of a class or nominal variable: all but its last category."""
        count = self.classes[name] if name in self.classes else self.outcomes[name].n_categories
        return [f"{name}#{k}" for k in range(1, count)]

    def covariance(self, a: str, b: str) -> Key:
        """One key for both orders."""
        first, second = sorted((a, b), key=self._rank.__getitem__)
        return Key(first, Op.WITH, second)


def mentions_of(statement: Statement, cast: Cast) -> list[Mention]:
    """The statement's parameters, in the order in which a list of labels is dealt to them."""
    if statement.problem:
        raise statement.problem
    _require_plain(statement)
    if statement.latent:
        mentions = list(_growth(statement, cast))
    elif statement.verb:
        mentions = list(_relations(statement, cast))
    else:
        mentions = [_mention(_own(t, statement, cast), t, statement) for t in statement.left]
    return _labelled(mentions, statement)


def _require_plain(statement: Statement) -> None:
    features = {"xwith": "XWITH", "at": "growth with AT"}
    if statement.verb in features or (statement.verb and statement.latent):
        raise UnsupportedError(features.get(statement.verb, "a random slope"), statement.where)
    if any(label.text.startswith("*") for label in statement.labels):
        raise UnsupportedError("a set of exploratory factors", statement.where)
    for term in (*statement.latent, *statement.left, *statement.right):
        where = _at(term, statement)
        if term.bracket == "{":
            raise UnsupportedError("a scale factor", where)
        if term.mark == "~" or (term.mark == "@" and term.value is None):
            raise UnsupportedError(f"`{term.name}{term.mark}`", where)
        if term.value is not None and not abs(term.value) < 1e30:
            raise InputError(f"the value of {term.name} is too large.", where)
        if term.bracket and (statement.verb or statement.latent):
            raise InputError("brackets need a statement of their own; is a `;` missing?", where)
    for term in statement.latent or (statement.left if statement.verb else ()):
        if term.mark:
            message = f"{term.name}{term.mark} needs a statement of its own; is a `;` missing?"
            raise InputError(message, _at(term, statement))
    size = len(statement.left) * max(len(statement.latent), len(statement.right))
    if statement.verb not in ("pon", "pwith"):
        limits.require_at_most(size, limits.MODEL_PARAMETERS, "parameters", statement.where)


def _at(term: Term, statement: Statement) -> Where:
    return Where(statement.where.file, term.line)


def _mention(key: Key, term: Term, statement: Statement) -> Mention:
    return Mention(key, _at(term, statement), term.mark, term.value)


def _own(term: Term, statement: Statement, cast: Cast) -> Key:
    """The variance, mean, threshold or logit that a name stands for by itself."""
    variable, sign, index = split_name(term.name)
    where = _at(term, statement)
    if not sign and cast.scale(variable) is Scale.CONTINUOUS:
        return Key(variable, Op.MEAN if term.bracket else Op.VARIANCE)
    if term.bracket and sign == "#":
        return Key(_categories(term, statement, cast)[0], Op.MEAN)
    if term.bracket and sign == "$" and cast.scale(variable) is Scale.ORDINAL:
        count = cast.outcomes[variable].n_categories
        if not 0 < index < count:
            message = f"{variable} has {count} categories, and so no threshold {term.name}."
            raise InputError(message, where)
        return Key(f"{variable}${index}", Op.THRESHOLD)
    written = f"[{term.name}]" if term.bracket else term.name
    message = (
        f"`{written}` is not a parameter of this model. Continuous variables have y and [y], "
        "categorical ones [u$1], and nominal and class variables [c#1]."
    )
    raise InputError(message, where)


def _categories(term: Term, statement: Statement, cast: Cast) -> list[str]:
    """What `c` or `c#1` stands for beside ON: a continuous or ordinal variable is itself."""
    variable, sign, index = split_name(term.name)
    if variable in cast.classes or cast.scale(variable) is Scale.NOMINAL:
        logits = cast.logits(variable)
        if not sign:
            return logits
        if sign == "#" and 0 < index <= len(logits):
            return [logits[index - 1]]
        message = f"there is no {term.name}: the last category of {variable} is the reference."
        raise InputError(message, _at(term, statement))
    if sign:
        raise InputError(f"{term.name} has no meaning in this place.", _at(term, statement))
    return [variable]


def _growth(statement: Statement, cast: Cast) -> Iterator[Mention]:
    if statement.labels:
        raise UnsupportedError("a label in a `|` statement", statement.where)
    for (power, factor), term in product(enumerate(statement.latent), statement.left):
        mention = _mention(_loading(factor, term, statement, cast), term, statement)
        if power == 0:
            mention = replace(mention, mark="@", value=1.0)
        elif term.mark == "@" and term.value is not None and power < 6:
            mention = replace(mention, value=term.value**power)
        elif power > 1:
            raise UnsupportedError("a free time score in a curved growth model", mention.where)
        yield replace(mention, power=power)


def _loading(factor: Term, indicator: Term, statement: Statement, cast: Cast) -> Key:
    if factor.name not in cast.factors:
        message = f"{factor.name} cannot name a factor: it is another variable's name."
        raise InputError(message, _at(factor, statement))
    if factor.name == indicator.name:
        raise InputError(f"{factor.name} cannot measure itself.", _at(indicator, statement))
    if cast.scale(indicator.name) not in (Scale.CONTINUOUS, Scale.ORDINAL):
        feature = f"{indicator.name} as a factor's indicator"
        raise UnsupportedError(feature, _at(indicator, statement))
    return Key(factor.name, Op.BY, indicator.name)


def _relations(statement: Statement, cast: Cast) -> Iterator[Mention]:
    left, right = statement.left, statement.right
    paired = statement.verb in ("pon", "pwith")
    if paired and len(left) != len(right):
        message = f"{statement.verb.upper()} needs as many variables on its left as on its right."
        raise InputError(message, statement.where)
    pairs = list(zip(left, right, strict=True) if paired else product(left, right))
    if statement.verb == "by":
        yield from (_mention(_loading(a, b, statement, cast), b, statement) for a, b in pairs)
    elif statement.verb.endswith("with"):
        yield from _covariances(pairs, statement, cast)
    elif paired:
        for a, b in pairs:
            yield from _regressions(a, [b], statement, cast)
    else:
        for a in left:
            yield from _regressions(a, right, statement, cast)


def _regressions(
    outcome: Term, predictors: Sequence[Term], statement: Statement, cast: Cast
) -> Iterator[Mention]:
    variable = split_name(outcome.name)[0]
    for lhs, term in product(_categories(outcome, statement, cast), predictors):
        predictor = split_name(term.name)[0]
        if predictor == variable:
            raise InputError(f"{variable} cannot be regressed on itself.", _at(term, statement))
        if variable in cast.classes:
            covered = predictor == cast.known_class
        else:
            covered = cast.scale(predictor) is Scale.CONTINUOUS
        if not covered and predictor not in cast.covariates:
            feature = f"`{variable} ON {predictor}`, where {predictor} is itself modelled,"
            raise UnsupportedError(feature, _at(term, statement))
        for rhs in _categories(term, statement, cast):
            yield _mention(Key(lhs, Op.ON, rhs), term, statement)


def _covariances(
    pairs: Sequence[tuple[Term, Term]], statement: Statement, cast: Cast
) -> Iterator[Mention]:
    """`y1-y3 WITH y1-y3` is three covariances and no variance."""
    found: dict[Key, Mention] = {}
    for a, b in pairs:
        for term in (a, b):
            if cast.scale(term.name) is not Scale.CONTINUOUS:
                feature = f"WITH for {term.name}, which is not continuous,"
                raise UnsupportedError(feature, _at(term, statement))
        if a.name != b.name:
            key = cast.covariance(a.name, b.name)
            found[key] = _mention(key, b, statement)
        elif len(statement.left) == 1 and (b.mark or statement.labels or statement.section):
            raise UnsupportedError(f"`{a.name} WITH {a.name}`", _at(b, statement))
    yield from found.values()


def _labelled(mentions: list[Mention], statement: Statement) -> list[Mention]:
    on_line: dict[int | None, list[int]] = {}
    for position, mention in enumerate(mentions):
        on_line.setdefault(mention.where.line, []).append(position)
    for text, line in statement.labels:
        where = Where(statement.where.file, line)
        labels, covered = declare(text, where), on_line.get(line, [])
        if not covered:
            raise UnsupportedError("a label that is not on the line of its parameters", where)
        if len(labels) not in (1, len(covered)):
            feature = (
                f"a list of {len(labels)} labels for the {len(covered)} parameters on its line"
            )
            raise UnsupportedError(feature, where)
        for count, position in enumerate(covered):
            mentions[position] = replace(mentions[position], label=labels[count % len(labels)])
    return mentions
