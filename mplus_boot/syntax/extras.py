"""What an input asks for beside the fit of its model, under the names that Mplus gives it."""

import re
from collections.abc import Iterator

from mplus_boot.syntax.document import Document
from mplus_boot.syntax.keywords import ANALYSIS, CommandName
from mplus_boot.syntax.variables import Variables

# The options of OUTPUT that have a short form, such as SAMP or RES.
_ABBREVIATED = (
    "SAMPSTAT", "STANDARDIZED", "RESIDUAL", "MODINDICES", "CINTERVAL", "SVALUES", "PATTERNS",
    "CROSSTABS", "FSCOEFFICIENT", "FSDETERMINACY", "BASEHAZARD", "ALIGNMENT", "NOCHISQUARE",
    "NOSERROR",
)  # fmt: skip
_ASKING_FOR_LESS = ("NOCHISQUARE", "NOSERROR")
_PLOTTED = re.compile(r"(?i)plot\s*+\(")


def printed_extras(document: Document, variables: Variables) -> Iterator[str]:
    """The further analyses and figures that Mplus would print in its output."""
    for method in variables.auxiliary.values():
        if method not in ("", "m"):  # (m) is part of the model
            yield f"AUXILIARY ({method.upper()})"
    yield from (key.name for key in (ANALYSIS.BOOTSTRAP, ANALYSIS.REPSE) if document.option(key))
    yield from filter(document.statements, (CommandName.MODEL_INDIRECT, CommandName.MODEL_TEST))
    yield from (name for name in output_options(document) if name not in _ASKING_FOR_LESS)


def filed_extras(document: Document) -> Iterator[str]:
    """Those that write or read a further file."""
    if document.statements(CommandName.SAVEDATA):
        yield "SAVEDATA"
    constraints = document.statements(CommandName.MODEL_CONSTRAINT)
    if document.statements(CommandName.PLOT) or any(map(_PLOTTED.match, constraints)):
        yield "PLOT"
    if document.option(ANALYSIS.DIFFTEST):
        yield "DIFFTEST"


def output_options(document: Document) -> list[str]:
    """The options of OUTPUT, in full and without their settings."""
    text = re.sub(
        r"\([^()]*+\)|=[^;]*+", " ", ";".join(document.statements(CommandName.OUTPUT)).upper()
    )
    return [
        next((name for name in _ABBREVIATED if len(word) > 2 and name.startswith(word)), word)
        for word in re.findall(r"[A-Z]\w*+", text)
    ]
