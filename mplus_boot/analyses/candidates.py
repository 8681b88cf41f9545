"""What the analyses need to know about a study's models."""

import math
from collections.abc import Sequence

import pandas as pd

from mplus_boot.run.series import Fits
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study
from mplus_boot.summaries.panel import Panel

SAMPLES = 1000
MIXTURE_SAMPLES = 100


def names(study: Study) -> tuple[str, ...]:
    return tuple(model.name for model in study.models)


def n_classes(model: Model) -> int:
    """The number of latent classes. Known classes are groups, and do not count."""
    variables = model.spec.variables
    known = variables.known_class.name if variables.known_class else None
    return math.prod(count for name, count in variables.classes.items() if name != known)


def classes_of(study: Study) -> dict[str, int]:
    return {model.name: n_classes(model) for model in study.models}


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
        for feature, value in {"classes": str(n_classes(model)), **model.features}.items():
            found.setdefault(feature, {})[model.name] = value
    return {name: values for name, values in found.items() if len(set(values.values())) > 1}


def panel_of(fits: Fits, series: str, models: Sequence[str] = ()) -> Panel:
    """A series' finished samples, which may be none. By default, with every model."""
    return Panel.of(fits.tables.get(series, pd.DataFrame()), models or tuple(fits.originals))
