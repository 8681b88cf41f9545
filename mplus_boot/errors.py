"""Every error that we raise on purpose. A failed fit is a result, not one of these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

OUT_OF_MEMORY = (
    "the computer ran out of memory. Try --jobs 1, a smaller model, or a computer with more."
)


@dataclass(frozen=True)
class Where:
    """A place in one of the user's files."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}, line {self.line}"


class MplusBootError(Exception):
    """The root. Its text is shown to the user, without a traceback."""


class InputError(MplusBootError):
    """A mistake in the user's input: exit status 2."""

    def __init__(self, message: str, where: Where | None = None) -> None:
        super().__init__(message, where)
        self.message = message
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.message}" if self.where else self.message


class UnsupportedError(InputError):
    """Mplus input that we cannot compute exactly ourselves. The message names the feature."""

    def __str__(self) -> str:
        return f"{super().__str__()} is beyond the Python engine; run this with Mplus."


class RefusedError(InputError):
    """What Mplus made of an input stops the study. `output` is the kept file that shows it."""

    def __init__(self, message: str, where: Where | None = None, output: str = "") -> None:
        super().__init__(message, where)
        self.output = output

    def __str__(self) -> str:
        return f"{super().__str__()} (See {self.output}.)"


class MachineError(MplusBootError):
    """A fault of the machine, or a timeout. The fit that met it is still to do."""


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is probably a misspelling of, in any letter case."""
    spellings = {each.lower(): each for each in known}
    near = get_close_matches(word[:80].lower(), spellings, n=1)
    return spellings[near[0]] if near else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest of the known words, or lists a few."""
    choices = list({each.lower(): each for each in known}.values())
    if near := closest(word, choices):
        return f"Did you mean `{near}`?"
    return f"The choices are {first_few(choices, 25)}."


def first_few(words: Sequence[str], most: int) -> str:
    """A list for a message, which ends in dots if there are more than `most`."""
    return ", ".join([*words[:most], "..."] if len(words) > most else words)
