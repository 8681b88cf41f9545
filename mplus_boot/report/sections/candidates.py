"""For the Method paragraph: which mixtures were fitted, as far as their inputs show it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, compress, pairwise

import numpy as np

from mplus_boot.analyses.candidates import has_mixtures, n_classes
from mplus_boot.analyses.levels import is_two_level
from mplus_boot.data.cases import known_cases
from mplus_boot.model.classes.waves import wave_variables
from mplus_boot.report.parameters import equal_in_all_blocks
from mplus_boot.report.transitions import transitions_of
from mplus_boot.report.wording import capitalised, counted, listed, sentences
from mplus_boot.results import Estimates, FitResult, Op
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Labels
from mplus_boot.study.study import Study
from mplus_boot.syntax.model import split_name
from mplus_boot.syntax.variables import VariableType

_SURVIVAL = {VariableType.SURVIVAL: "survival", VariableType.DSURVIVAL: "survival"}
_MISSING = {
    True: "by full-information maximum likelihood",
    False: "and each correlation came from the cases with both of its items",
}
_ZERO, _EQUAL, _FREE = "fixed at 0", "equal across classes", "allowed to differ between classes"
_OVER_TIME = {True: "equal over time", False: "allowed to differ over time"}
_MOST_EXCEPTIONS = 4  # by name
_WAYS = _ZERO, _EQUAL, _FREE, *_OVER_TIME.values()


def mixtures_in_words(study: Study, originals: Mapping[str, FitResult]) -> str:
    """Empty for a study without mixtures."""
    if not has_mixtures(study):
        return ""
    mixtures = [model for model in study.models if model.spec.variables.classes]
    alike = defaultdict(list)
    for model in mixtures:
        alike[_kind(model)].append(model)
    parts = []
    for (kind, outcomes), own in alike.items():
        models = f"{kind} models" if len(own) > 1 else f"a {kind} model"
        parts.append(f"{models} of {outcomes}, with {_classes_in_words(own)}")
    opening = "The candidates were" if len(study.models) > 1 else "The model was"
    opening = opening if len(mixtures) == len(study.models) else "The candidates included"
    kinds = f"{opening} {'; and '.join(parts)}."
    return sentences(
        kinds,
        _third_step_in_words(mixtures),
        _known_classes_in_words(mixtures),
        *_spreads_in_words(mixtures, originals),
        *_waves_in_words(mixtures, originals),
        _covariates_in_words(mixtures),
    )


def _classes_in_words(models: Sequence[Model]) -> str:
    """Of models of one kind. A class variable beside the waves, or among others, is named."""
    counts: dict[str, list[int]] = defaultdict(list)
    for model in models:
        waves, variables = wave_variables(model.spec), model.spec.variables
        latent = [*compress(variables.classes, variables.are_latent)]
        for name in latent:
            where = " at each wave" if name in waves else f" for {name}" * (len(latent) > 1)
            counts[where].append(variables.classes[name])
    texts = [range_in_words(counts[where], "class") + where for where in sorted(counts)]
    return listed(texts, None) or counted(1, "class")


def _known_classes_in_words(models: Sequence[Model]) -> str:
    each = [(m.data.shown, own) for m in models if (own := m.spec.variables.known_class)]
    names = [*dict.fromkeys(shown.get(own.variable, own.variable) for shown, own in each)]
    some = "" if len(each) == len(models) else " in some models"
    return f"The groups of {listed(names)} were known classes{some}." if names else ""


def _third_step_in_words(models: Sequence[Model]) -> str:
    """Fixed logits of a nominal variable have other uses too, so only BCH weights are named."""
    if not all(model.spec.variables.has_bch_weights for model in models):
        return ""
    return (
        "The classes were those of an earlier analysis, and entered through its BCH weights "
        "(Asparouhov & Muthén, 2019). These were held fixed, so the results leave out the "
        "uncertainty of that analysis."
    )


def _spreads_in_words(models: Sequence[Model], fits: Mapping[str, FitResult]) -> Iterator[str]:
    """How variances and covariances were restricted, in models of one level and class variable."""
    several = [model for model in models if n_classes(model) > 1]
    if any(len(m.spec.variables.classes) > 1 or is_two_level(m) for m in several):
        return
    known = [(m, fits[m.name].estimates) for m in several if len(fits[m.name].estimates)]
    yield from _restrictions([dict(_spreads(*each)) for each in known], len(several))


def _waves_in_words(models: Sequence[Model], fits: Mapping[str, FitResult]) -> Iterator[str]:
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


def _spreads(model: Model, estimates: Estimates) -> Iterator[tuple[str, str]]:
    """Each kind of slope, variance or covariance that the model has, and how it is restricted."""
    factors, equal = model.spec.model.latent, equal_in_all_blocks([estimates])
    outcomes = [name for name, scale in scales_of(model).items() if scale == "continuous"]
    predicted = {p.lhs for p in estimates.parameters if p.op is Op.ON}
    ways: dict[frozenset[str], str] = defaultdict(lambda: _ZERO)
    for p, value, error in estimates:
        if p.op in (Op.VARIANCE, Op.WITH) and (value or error > 0):
            ways[frozenset(p.variables)] = _EQUAL if p in equal else _FREE
    printed = {p.lhs for p in estimates.parameters if p.op is Op.VARIANCE}
    slopes = {
        f"{model.data.shown.get(p.lhs, p.lhs)} on {model.data.shown.get(p.rhs, p.rhs)}": (
            _EQUAL if p in equal else _FREE
        )
        for p, _, error in estimates
        if p.op is Op.ON and p.block and error > 0
    }
    if slopes:
        yield "the regression slopes", _with_exceptions(slopes)
    for whose, names in (("factors'", factors), ("outcomes'", outcomes)):
        is_residual = not predicted.isdisjoint(names) or (factors and names is outcomes)
        varying = [n for n in names if n not in printed or ways[frozenset([n])] != _ZERO]
        for noun, members in (
            ("variances", ([name] for name in names if name in printed)),
            ("covariances", combinations(varying, 2)),
        ):
            own = {
                " with ".join(model.data.shown.get(n, n) for n in each): ways[frozenset(each)]
                for each in members
            }
            if own:
                yield (
                    f"the {whose} {'residual ' if is_residual else ''}{noun}",
                    _with_exceptions(own),
                )


def _with_exceptions(ways: Mapping[str, str]) -> str:
    """Such as `equal across classes (but fixed at 0 for s)`."""
    usual, *others = (way for way, _ in Counter(ways.values()).most_common())
    exceptions = [
        f"{way} for {listed([name for name, own in ways.items() if own == way], _MOST_EXCEPTIONS)}"
        for way in others
    ]
    return f"{usual} (but {', and '.join(exceptions)})" if others else usual


def _covariates_in_words(models: Sequence[Model]) -> str:
    each = [[m.data.shown.get(name, name) for name in m.spec.roles.covariates] for m in models]
    if not (names := list(dict.fromkeys(name for own in each for name in own))):
        return ""
    which = "The model" if len(models) == 1 else "All" if all(each) else "Some"
    of = "" if all(len(own) in (0, len(names)) for own in each) else "one or more of "
    return f"{which} included {of}the covariate{'s' * (len(names) > 1)} {listed(names)}."


def missing_in_words(models: Sequence[Model]) -> str:
    """Empty unless an analysed case lacks an outcome."""
    if not any(map(_has_gaps, models)):
        return ""
    how = _MISSING[models[0].spec.analysis.has_likelihood]
    return f"Cases with some outcomes missing were kept, {how}."


def range_in_words(counts: Sequence[int], noun: str) -> str:
    *smaller, most = sorted(set(counts))
    if len(smaller) > 1 and most - smaller[0] == len(smaller):
        return f"{smaller[0]} to {counted(most, noun)}"
    return listed([*map(str, smaller), counted(most, noun)], None, "or")


def _kind(model: Model) -> tuple[str, str]:
    """The kind of model, and what it is a model of. One of no special kind is just a mixture."""
    spec, scales = model.spec, scales_of(model)
    tally = listed([f"{count} {scale}" for scale, count in Counter(scales.values()).items()], None)
    plural = "s" * (len(scales) > 1)
    if waves := wave_variables(spec):
        return "latent transition", f"{len(waves)} waves and {tally} indicators in all"
    if sum(spec.variables.are_latent) == 1:
        curves = {
            frozenset(term.name for term in each.left)
            for each in spec.model
            if each.latent and not each.verb
        }
        if curves == {frozenset(scales)} and len(kinds := set(scales.values())) == 1:
            scale = kinds.pop()
            article = "an" if scale[0] in "aeiou" else "a"
            return "growth mixture", f"{article} {scale} outcome at {len(scales)} waves"
        if curves:
            return "growth mixture", f"{tally} outcome{plural}"
        regressed = {split_name(t.name)[0] for s in spec.model if s.verb == "on" for t in s.left}
        if not spec.model.latent and regressed.isdisjoint(scales):
            kind = "latent profile" if set(scales.values()) == {"continuous"} else "latent class"
            return kind, f"{tally} indicator{plural}"
    return "mixture", f"{tally} outcome{plural}"


def scales_of(model: Model) -> dict[str, str]:
    """Each outcome's. Only the data tell binary outcomes from ordinal ones."""
    counts = known_cases(model.spec, model.data).n_categories if model.has_data else {}
    return {
        name: ("binary" if counts[name] == 2 else "ordinal")
        if kind is VariableType.CATEGORICAL and name in counts
        else _SURVIVAL.get(kind, kind.value)
        for name, kind in model.spec.roles.dependent.items()
    }


def _has_gaps(model: Model) -> bool:
    """Whether a case that was analysed lacks an outcome."""
    if not model.has_data:
        return False
    cases = known_cases(model.spec, model.data)
    return any(np.isnan(cases.columns.get(name, 0)).any() for name in cases.outcomes)
