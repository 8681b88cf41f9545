"""An Mplus input as the rest of the package sees it: one frozen, typed specification."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mplus_boot.files import read_text
from mplus_boot.syntax.analysis import AnalysisOptions, read_analysis
from mplus_boot.syntax.define import Step, read_define
from mplus_boot.syntax.document import Document, Option, split_commands
from mplus_boot.syntax.extras import filed_extras, output_options, printed_extras
from mplus_boot.syntax.keywords import DATA, VARIABLE, CommandName
from mplus_boot.syntax.model import ModelSyntax, read_model
from mplus_boot.syntax.roles import Roles, read_roles
from mplus_boot.syntax.variables import Variables, read_variables

_WEIGHTS = (
    VARIABLE.WEIGHT, VARIABLE.FREQWEIGHT, VARIABLE.BWEIGHT, VARIABLE.B2WEIGHT, VARIABLE.B3WEIGHT,
    VARIABLE.WTSCALE, VARIABLE.BWTSCALE,
)  # fmt: skip
_RECODING = (CommandName.DATA_TWOPART, CommandName.DATA_SURVIVAL, CommandName.DATA_MISSING)


@dataclass(frozen=True)
class ModelSpec(Document):
    """An input with its commands read.

    Each part is read once, when first needed. A mistake in it is thus reported only to the code
    that must understand it, and an input that only Mplus can fit still loads.
    """

    @cached_property
    def variables(self) -> Variables:
        return read_variables(self)

    @cached_property
    def analysis(self) -> AnalysisOptions:
        return read_analysis(self, self.variables)

    @cached_property
    def define(self) -> tuple[Step, ...]:
        return read_define(self, self.variables)

    @cached_property
    def model(self) -> ModelSyntax:
        return read_model(self, self.variables)

    @cached_property
    def roles(self) -> Roles:
        return read_roles(self.variables, self.model, self.analysis)

    @cached_property
    def may_be_constant(self) -> bool:
        """Whether VARIANCES = NOCHECK lets a variable have no variance."""
        check = self.option(DATA.VARIANCES)
        return check is not None and "".join(check.words).startswith("NOCH")

    @property
    def weighting(self) -> list[str]:
        """The options that weight the cases, in a spelling that compares between inputs."""
        return _comparable(option for key in _WEIGHTS for option in self.options(key))

    @property
    def recoding(self) -> list[str]:
        """Likewise, those that decide the values of the variables that DATA commands make."""
        options = self.options_of(*_RECODING)
        return _comparable(each for each in options if each.name[:4] in ("CUTP", "TRAN", "TYPE"))

    @cached_property
    def printed_extras(self) -> tuple[str, ...]:
        """The further analyses and figures that Mplus would print in its output."""
        return tuple(printed_extras(self, self.variables))

    @cached_property
    def filed_extras(self) -> tuple[str, ...]:
        """The requests that write or read a further file."""
        return tuple(filed_extras(self))

    @cached_property
    def output_options(self) -> tuple[str, ...]:
        """The options of OUTPUT, in full and without their settings."""
        return tuple(output_options(self))


def _comparable(options: Iterable[Option]) -> list[str]:
    """Options in one spelling, without those that only state a default."""
    written = {" ".join([option.name[:4], *option.words]) for option in options}
    return sorted(written - {"WTSC CLUSTER", "BWTS SAMPLE", "CUTP 0", "TRAN LOG"})


def parse_spec(text: str, file: str) -> ModelSpec:
    """The input that `text` holds. `file` is what messages call it."""
    return ModelSpec(file, text, split_commands(text, file))


def read_spec(path: Path) -> ModelSpec:
    return parse_spec(read_text(path), str(path))
