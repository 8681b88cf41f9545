"""For the Method paragraph: what mixtures held equal across classes, and over time."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise

from mplus_boot.analyses.candidates import n_classes
from mplus_boot.analyses.levels import is_two_level
from mplus_boot.model.classes.waves import wave_variables
from mplus_boot.report.parameters import equal_in_all_blocks
from mplus_boot.report.transitions import transitions_of
from mplus_boot.report.wording import capitalised, listed
from mplus_boot.results import Estimates, FitResult, Op
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Labels
from mplus_boot.syntax.variables import VariableType

_ZERO, _EQUAL, _FREE = "fixed at 0", "equal across classes", "allowed to differ between classes"
_OVER_TIME = {True: "equal over time", False: "allowed to differ over time"}
_SPREADS = Op.VARIANCE, Op.WITH
_MOST_EXCEPTIONS = 4  # by name
_WAYS = _ZERO, _EQUAL, _FREE, *_OVER_TIME.values()


def across_classes(models: Sequence[Model], fits: Mapping[str, FitResult]) -> Iterator[str]:
    """How parameters were restricted, in models of one level and class variable."""
    several = [model for model in models if n_classes(model) > 1]
    if any(len(m.spec.variables.classes) > 1 or is_two_level(m) for m in several):
        return
    known = [(m, fits[m.name].estimates) for m in several if len(fits[m.name].estimates)]
    yield from _restrictions([dict(_by_kind(*each)) for each in known], len(several))


def across_waves(models: Sequence[Model], fits: Mapping[str, FitResult]) -> Iterator[str]:
    """What transition models held equal over time."""
    chains = [model for model in models if wave_variables(model.spec) and n_classes(model) > 1]
    known = (dict(_over_time(model, fits[model.name])) for model in chains)
    yield from _restrictions([each for each in known if each], len(chains))


def _over_time(model: Model, fit: FitResult) -> Iterator[tuple[str, str]]:
    if (found := transitions_of(model, fit, Labels())) and all(found.indicators):
        yield "the classes' measurement parameters", _OVER_TIME[found.is_invariant]
    # The probabilities are averaged over covariates, and so can differ where the logits do not.
    waves = wave_variables(model.spec)
    logits = [
        sorted(
            round(value, 3)
            for p, value, _ in fit.estimates
            if p.lhs.partition("#")[0] == later
            and (p.op is Op.MEAN or p.rhs.partition("#")[0] == earlier)
        )
        for earlier, later in pairwise(waves)
    ]
    if len(logits) > 1 and all(logits):
        yield "the transitions", _OVER_TIME[logits[1:] == logits[:-1]]


def _restrictions(known: Sequence[Mapping[str, str]], n_models: int) -> Iterator[str]:
    """From how each kind of parameter is restricted in each model that has estimates."""
    ways, subjects = defaultdict(set), defaultdict(list)
    for each in known:
        for subject, way in each.items():
            ways[subject].add(way)
    for subject, own in ways.items():
        if len(own) > 1 or len(known) == n_models:  # a fit that failed may have had another
            subjects[tuple(sorted(own, key=_place_of_way))].append(subject)
    for own_ways, own_subjects in subjects.items():
        depending = "depending on the model, " * (len(own_ways) > 1)
        which = listed(own_subjects, None)
        yield capitalised(f"{depending}{which} were {listed(own_ways, None, 'or')}.")


def _place_of_way(way: str) -> tuple[int, str]:
    return [*map(way.startswith, _WAYS)].index(True), way


def _by_kind(model: Model, estimates: Estimates) -> Iterator[tuple[str, str]]:
    """Each kind of slope, variance or covariance that the model has, and how it is restricted."""
    equal = equal_in_all_blocks([estimates])
    ways = {
        p: _EQUAL if p in equal else _FREE for p, value, error in estimates if value or error > 0
    }
    slopes = {
        _name(model, p.variables, " on "): ways[p]
        for p, _, error in estimates
        if p.op is Op.ON and p.block and error > 0
    }
    if slopes:
        yield "the regression slopes", _with_exceptions(slopes)

    spreads = {frozenset(p.variables): own for p, own in ways.items() if p.op in _SPREADS}
    factors, kinds = model.spec.model.latent, model.spec.roles.dependent
    outcomes = [name for name, kind in kinds.items() if kind is VariableType.CONTINUOUS]
    predicted = {p.lhs for p in estimates.parameters if p.op is Op.ON}

    def ways_of(members: Iterable[Sequence[str]]) -> dict[str, str]:
        return {
            _name(model, each, " with "): spreads.get(frozenset(each), _ZERO) for each in members
        }

    for whose, names in (("factors'", factors), ("outcomes'", outcomes)):
        is_residual = not predicted.isdisjoint(names) or (factors and names is outcomes)
        subject = f"the {whose} {'residual ' if is_residual else ''}"
        if variances := ways_of(combinations(names, 1)):
            estimated = set(variances.values()) - {_ZERO}
            yield f"{subject}variances", _with_exceptions(variances, estimated)
        if names[1:]:
            varying = [name for name in names if frozenset([name]) in spreads]
            covariances = ways_of(combinations(varying, 2))
            yield f"{subject}covariances", _with_exceptions(covariances) if covariances else _ZERO


def _name(model: Model, variables: Iterable[str], between: str) -> str:
    return between.join(model.data.shown.get(name, name) for name in variables)


def _with_exceptions(ways: Mapping[str, str], first: Container[str] = ()) -> str:
    """Such as `equal across classes (but fixed at 0 for s)`. The commonest of `first` leads."""
    counts = Counter(ways.values())
    usual, *others = sorted(counts, key=lambda way: (way not in first, -counts[way]))
    exceptions = [
        f"{way} for {listed([name for name, own in ways.items() if own == way], _MOST_EXCEPTIONS)}"
        for way in others
    ]
    return f"{usual} (but {', and '.join(exceptions)})" if others else usual
