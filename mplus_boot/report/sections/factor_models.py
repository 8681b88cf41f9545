"""For the Method paragraph: what the models of the factors and invariance templates are."""

from collections import Counter
from collections.abc import Sequence

from mplus_boot.data.cases import known_cases
from mplus_boot.report.sections.candidates import range_in_words, scales_of
from mplus_boot.report.wording import counted, listed, model_name, sentences
from mplus_boot.study.model import FACTORS_TEMPLATE, INVARIANCE_TEMPLATE, Model
from mplus_boot.study.study import Study

_STRUCTURES = {
    "one-factor": "one factor",
    "correlated": "{k} correlated factors",
    "second-order": "a second-order factor over {k} factors",
    "bifactor": "a general and {specific} specific factors, all uncorrelated (bifactor)",
    "esem": "{k} correlated factors with all cross-loadings, whose target was 0 (exploratory "
    "structural equation modelling, ESEM)",
    "bifactor-esem": "a general and {specific} specific factors with all cross-loadings, whose "
    "target was 0 (bifactor ESEM)",
}
_LEVELS = ("configural", "metric", "scalar", "strict")


def factor_models_in_words(study: Study) -> str:
    """Empty unless all the models come from one of the two templates."""
    models = study.models
    for template, key, describe in (
        (FACTORS_TEMPLATE, "structure", _structures),
        (INVARIANCE_TEMPLATE, "partial", _invariance),
    ):
        if all(model.template == template and key in model.features for model in models):
            return describe(models)
    return ""


def _items(model: Model, waves: int = 1) -> str:
    tally = Counter(scales_of(model).values())
    return listed([f"{count // waves} {scale}" for scale, count in tally.items()], None) + " items"


def _structures(models: Sequence[Model]) -> str:
    points = dict.fromkeys((m.features["structure"], int(m.features["factors"])) for m in models)
    counts = [k for structure, k in points if structure == "exploratory"]
    kinds = [_STRUCTURES[s].format(k=k, specific=k - 1) for s, k in points if s in _STRUCTURES]
    kinds += [range_in_words(counts, "exploratory factor")] if counts else []
    *others, last = kinds
    opening = "The candidates were models" if len(models) > 1 else "The model was one"
    if not others:
        return f"{opening} of {_items(models[0])}, with {last}."
    return f"{opening} of {_items(models[0])}, with {'; '.join(others)}; or {last}."


def _invariance(models: Sequence[Model]) -> str:
    first = models[0]
    if len({frozenset(model.spec.model.latent) for model in models}) > 1:
        return ""
    factors = first.spec.model.latent
    if grouping := first.spec.variables.grouping:
        labels = known_cases(first.spec, first.data).group_labels
        column = first.data.shown.get(grouping.variable, grouping.variable)
        key = f"{labels[0]} is {column} = {labels[0][1:].replace('m', '-')}, and so on"
        waves, span = 1, f"across {counted(len(labels), 'group')} ({key})"
    else:
        waves = len({name.rpartition("_")[2] for name in factors})
        span = f"over {waves} waves, with each item's residuals correlated over time"
    scales = set(scales_of(first).values())
    added = _restrictions(scales)
    fitted = [level for level in _LEVELS if any(m.features["level"] == level for m in models)]
    if "scalar" not in fitted:
        added["strict"] = f"{added['scalar']}, and {added['strict']}"
    steps = [f"the {level} model {added[level]}" for level in fitted]
    return sentences(
        f"We examined the measurement invariance of {_items(first, waves)} on "
        f"{counted(len(factors) // waves, 'factor')} {span}.",
        f"{'; '.join(steps).capitalize()}.",
        _partial(models),
        "One loading of each factor was fixed at 1"
        + (", in the theta parameterisation." if scales != {"continuous"} else "."),
    )


def _restrictions(scales: set[str]) -> dict[str, str]:
    """What each level holds equal."""
    locations = ["intercepts"] * ("continuous" in scales)
    locations += ["thresholds"] * (scales != {"continuous"})
    identifying = ", as well as the thresholds that identification needs" * (
        "thresholds" in locations
    )
    return {
        "configural": "had the same pattern of loadings throughout",
        "metric": f"held the loadings equal{identifying}",
        "scalar": f"held {listed(['all loadings', *locations], None)} equal",
        "strict": "also had equal residual variances",
    }


def _partial(models: Sequence[Model]) -> str:
    exempt: dict[str, list[str]] = {}
    for model in models:
        exempt.setdefault(model.features["partial"], []).append(model_name(model.name))
    return sentences(
        *(
            f"Invariance was partial{f' in {listed(names, None)}' * (len(exempt) > 1)}, with "
            f"exceptions for {items}."
            for items, names in exempt.items()
            if items != "none"
        )
    )
