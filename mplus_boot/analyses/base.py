"""The analyses by name."""

from collections.abc import Mapping
from importlib import import_module
from typing import Protocol

from mplus_boot.analyses.findings import Summary
from mplus_boot.results import FitResult
from mplus_boot.run.series import Fits, Series
from mplus_boot.study.study import Study

ANALYSES = {"run": "resampling", "parametric": "parametric", "power": "power", "split": "split"}


class Analysis(Protocol):
    """The functions of an analysis's module: which samples to fit, and what to make of them."""

    def check(self, study: Study) -> list[str]:
        """What the user should know before any fit. Raises InputError for what can be refused."""

    def series(self, study: Study, originals: Mapping[str, FitResult]) -> list[Series]:
        """The samples to fit. Raises InputError if the original fits show a mistake."""

    def summarise(self, study: Study, fits: Fits) -> Summary:
        """This analysis's own tables, from however many samples are finished."""


def analysis_named(name: str) -> Analysis:
    """Its module is imported only now, so that no command waits for the other analyses."""
    return import_module(f"{__package__}.{ANALYSES[name]}")
