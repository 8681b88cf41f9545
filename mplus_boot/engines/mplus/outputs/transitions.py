"""The counts of several class variables under the model, and latent ones' transitions."""

import re
from itertools import pairwise
from typing import Any

from mplus_boot.engines.mplus.outputs.sections import Sections

_MARGINS = "FINAL CLASS COUNTS AND PROPORTIONS FOR EACH LATENT CLASS VARIABLE"
# Two-level models have only the latter.
_BY_THE_MODEL = "BASED ON (THE ESTIMATED MODEL|ESTIMATED POSTERIOR PROBABILITIES)"
_TRANSITIONS = "LATENT TRANSITION PROBABILITIES BASED ON THE ESTIMATED MODEL"
_COUNT = re.compile(r"^ ++(?:[A-Z]\S*+ ++)?+(\d++) ++(\d++\.\d++) ++\d\.\d++\s*?$", re.MULTILINE)
_TITLE = re.compile(r"Classes \(Rows\) by")
_ROW = re.compile(r"^ ++(\d++)((?: ++\d\.\d++)++)\s*?$", re.MULTILINE)
_KNOWN = re.compile(r"^ ++Knownclass ", re.MULTILINE)


def transition_figures(analysis: Sections) -> dict[str, Any]:
    """`class_margins` and `transitions` of a `FitResult`, as far as they are printed in full."""
    counts = analysis.part(_MARGINS, _MARGINS).cut(1, 2).first(_BY_THE_MODEL)
    margins: list[list[float]] = []
    for k, count in _COUNT.findall(counts.body):
        if k == "1" or not margins:
            margins.append([])
        margins[-1].append(float(count))
    if len(margins) < 2:
        return {}
    matrices = tuple(map(_matrix, _TITLE.split(analysis.first(_TRANSITIONS).body)[1:]))
    is_whole = [*map(len, matrices)] == [len(a) * len(b) for a, b in pairwise(margins)]
    is_whole &= len(margins) - bool(_KNOWN.search(analysis.text)) > 1
    return {
        "class_margins": tuple(map(tuple, margins)),
        "transitions": matrices if is_whole else (),
    }


def _matrix(text: str) -> tuple[float, ...]:
    """Row by row. A wide one is printed some columns at a time."""
    rows: dict[str, list[float]] = {}
    for k, figures in _ROW.findall(text):
        rows.setdefault(k, []).extend(map(float, figures.split()))
    return tuple(p for row in rows.values() for p in row)
