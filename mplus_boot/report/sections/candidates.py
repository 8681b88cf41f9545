"""For the Method paragraph: which mixtures were fitted, as far as their inputs show it."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from mplus_boot.analyses.candidates import has_mixtures
from mplus_boot.data.cases import known_cases
from mplus_boot.model.classes.waves import wave_variables
from mplus_boot.report.sections.restrictions import across_classes, across_waves
from mplus_boot.report.wording import counted, listed, sentences
from mplus_boot.results import FitResult
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.syntax.model import split_name
from mplus_boot.syntax.variables import VariableType

_SURVIVAL = {VariableType.SURVIVAL: "survival", VariableType.DSURVIVAL: "survival"}
_MISSING = {
    True: "by full-information maximum likelihood",
    False: "and each correlation came from the cases with both of its items",
}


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
        *across_classes(mixtures, originals),
        *across_waves(mixtures, originals),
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
