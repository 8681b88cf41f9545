"""What the analyses need to know about a study's models."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import NamedTuple

import pandas as pd

from mplus_boot.model.classes.waves import wave_variables
from mplus_boot.run.series import Fits
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.summaries.panel import Panel
from mplus_boot.syntax.variables import VariableType

SAMPLES = 1000
MIXTURE_SAMPLES = 100


def names(study: Study) -> tuple[str, ...]:
    return tuple(model.name for model in study.models)


def n_classes(model: Model) -> int:
    """The number of latent classes. For a transition model, the most at any wave."""
    waves = wave_variables(model.spec)
    return max(model.spec.variables.classes[name] for name in waves) if waves else n_patterns(model)


def has_unlike_variables(model: Model) -> bool:
    """Whether it has several latent class variables that are no waves."""
    return len(model.spec.variables.latent_classes) > 1 and not wave_variables(model.spec)


def n_patterns(model: Model) -> int:
    """The combinations of latent classes. Known classes are groups, and do not count.

    Between models that differ in this, a likelihood ratio is not chi-square distributed.
    """
    return math.prod(model.spec.variables.latent_classes.values())


def n_factors(model: Model) -> int:
    """The number of exploratory factors. With several sets, the most in any."""
    # The template writes a single exploratory factor as an ordinary one, which needs no rotation.
    unrotated = int(model.features.get("structure") == "exploratory")
    return max((len(each.factors) for each in model.spec.factor_sets.values()), default=unrotated)


def has_likelihood(study: Study) -> bool:
    """All of a study's models have one, or none has."""
    return study.models[0].spec.analysis.has_likelihood


def without_thresholds(study: Study) -> list[str]:
    """The models of TYPE = EFA by least squares, whose SRMR and parameter count leave them out."""
    return [m.name for m in study.models if m.spec.efa_factors and not has_likelihood(study)]


def has_categories(model: Model) -> bool:
    kinds = model.spec.roles.dependent.values()
    return VariableType.CATEGORICAL in kinds or VariableType.NOMINAL in kinds


def classes_of(study: Study) -> dict[str, int]:
    return {model.name: n_classes(model) for model in study.models}


class Dimensions(NamedTuple):
    """Intervals after selection are given these: with others, a parameter is another quantity."""

    classes: int
    exploratory_factors: int


def dimensions_of(study: Study) -> dict[str, Dimensions]:
    return {
        model.name: Dimensions(
            n_classes(model), sum(len(each.factors) for each in model.spec.factor_sets.values())
        )
        for model in study.models
    }


def patterns_of(study: Study) -> dict[str, int]:
    return {model.name: n_patterns(model) for model in study.models}


def has_mixtures(study: Study) -> bool:
    return any(n_classes(model) > 1 for model in study.models)


def sample_count(study: Study, with_mixtures: int = MIXTURE_SAMPLES) -> int:
    """The number of samples that the user asked for, or else the default."""
    if study.settings.samples is not None:
        return study.settings.samples
    return with_mixtures if has_mixtures(study) else SAMPLES


def features(study: Study) -> dict[str, dict[str, str]]:
    """Each model's value of the grid variables that vary, and of the number of classes."""
    found: dict[str, dict[str, str]] = {"classes": {}}
    for model in study.models:
        for feature, value in {"classes": str(n_classes(model)), **_grid_values(model)}.items():
            found.setdefault(feature, {})[model.name] = value
    return {name: values for name, values in found.items() if len(set(values.values())) > 1}


def _grid_values(model: Model) -> dict[str, str]:
    """A model that stands for several grid points has a value such as `equal or free`."""
    points = [each.features for each in model.grid_points]
    return {
        key: " or ".join(dict.fromkeys(point.get(key, "(not set)") for point in points))
        for key in dict.fromkeys(key for point in points for key in point)
    }


def class_pairs(study: Study, among: Sequence[str]) -> list[tuple[str, str]]:
    """Models with K - 1 and K classes."""
    return _neighbours(study, among, n_classes)


def factor_pairs(study: Study, among: Sequence[str]) -> list[tuple[str, str]]:
    """Models with m and m + 1 exploratory factors."""
    return _neighbours(study, [name for name in among if n_factors(study.model(name))], n_factors)


def _neighbours(
    study: Study, among: Sequence[str], count: Callable[[Model], int]
) -> list[tuple[str, str]]:
    """Models whose counts differ by one, where each grid point is the other's only such partner."""
    fitted = {point: name for name in among for point in study.model(name).grid_points}
    pairs = [pair for pair in permutations(fitted, 2) if _has_one_more(*pair, count)]
    as_fewer, as_more = Counter(pair[0] for pair in pairs), Counter(pair[1] for pair in pairs)
    single = (pair for pair in pairs if as_fewer[pair[0]] == as_more[pair[1]] == 1)
    return list(dict.fromkeys((fitted[fewer], fitted[more]) for fewer, more in single))


def _has_one_more(fewer: Model, more: Model, count: Callable[[Model], int]) -> bool:
    """Whether `more` has a count one higher, and otherwise the same place in the grid."""
    own = count(fewer)
    counts = str(own), str(own + 1)
    values = ((value, more.features.get(key)) for key, value in fewer.features.items())
    return count(more) == own + 1 and all(
        pair == counts or pair[1] in (pair[0], None) for pair in values
    )


def panel_of(fits: Fits, series: str, models: Sequence[str] = ()) -> Panel:
    """A series' finished samples, which may be none. By default, with every model."""
    return Panel.of(fits.tables.get(series, pd.DataFrame()), models or tuple(fits.originals))
