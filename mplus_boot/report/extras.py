"""The one note on what a study's inputs ask for beside their fits, and do not get from us."""

from collections.abc import Iterable

from mplus_boot.report.wording import listed, sentences
from mplus_boot.study.study import Study

_CLASS_TESTS = ("TECH11", "TECH14")  # we read their p-values from Mplus's output


def notes_on_extras(study: Study, engine: str, kept: str | None) -> list[str]:
    """At most one note. `kept` is the folder of Mplus's outputs, or None if they are discarded."""
    specs = [model.spec for model in study.models]
    printed = (name for each in specs if engine == "mplus" for name in each.printed_extras)
    given = [name for name in printed if kept or name in _CLASS_TESTS]
    if study.population:  # it is only simulated from
        specs.append(study.population.spec)
    asked = (name for each in specs for name in (*each.printed_extras, *each.filed_extras))
    left_out = [name for name in asked if name not in given]
    parts = []
    if given and kept:
        parts.append(
            f"Only the original data get {_all_of(given)}: see Mplus's outputs in {kept}, in each "
            "model's `original` folder."
        )
    if left_out:
        who = "mplus-boot" if engine == "mplus" else "The Python engine"
        parts.append(
            f"{who} leaves out {_all_of(left_out)}, with no effect on the loglikelihood. For what "
            "is left out, run the input in Mplus itself."
        )
    return [sentences(*parts)] if parts else []


def _all_of(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return listed(distinct, most=len(distinct))
