"""The files that Mplus gets: the user's input, changed only as resampling needs, and the data."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mplus_boot.data.sample import Sample
from mplus_boot.engines.mplus.files import INPUT, RESULTS
from mplus_boot.engines.mplus.inputs.columns import (
    SampleColumns,
    centering_without,
    renamed,
    with_outcomes,
)
from mplus_boot.files import TEMPLATES
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.syntax.document import LINE_WIDTH
from mplus_boot.syntax.keywords import ANALYSIS, DATA, VARIABLE, CommandName, OptionName
from mplus_boot.syntax.rewriting import closed, header_of
from mplus_boot.syntax.spec import ModelSpec
from mplus_boot.syntax.third_step import auxiliary_for_mplus

if TYPE_CHECKING:
    import jinja2

Starts = tuple[int, int]  # in the initial and the final stage

OFF: Starts = (0, 0)
MPLUS_DEFAULT: Starts = (20, 4)
DATA_FILE = "data.dat"
SAVED_CASES = "cases.dat"
SAVED_DERIVATIVES = "deriv.dat"
_READ_DERIVATIVES = "general.dat"
_LIST = "list.dat"
# We write the first six anew. Plots and saved files would land in a folder that is thrown away,
# or else on top of the user's own.
_NOT_COPIED = (
    CommandName.TITLE, CommandName.DATA, CommandName.VARIABLE, CommandName.ANALYSIS,
    CommandName.DEFINE, CommandName.OUTPUT, CommandName.PLOT, CommandName.SAVEDATA,
)  # fmt: skip
_ABOUT_THE_FILE = (DATA.FILE, DATA.FORMAT, DATA.TYPE, DATA.NOBSERVATIONS, DATA.SWMATRIX)
_NEVER = (ANALYSIS.PROCESSORS, ANALYSIS.INTERACTIVE, ANALYSIS.DIFFTEST)
_ORIGINAL_ONLY = (
    ANALYSIS.OPTSEED, ANALYSIS.LRTBOOTSTRAP, ANALYSIS.LRTSTARTS, ANALYSIS.K_1STARTS,
    ANALYSIS.PARALLEL,
)  # fmt: skip
_OWN_RESAMPLING = (ANALYSIS.BOOTSTRAP, ANALYSIS.REPSE)  # Mplus's, for its standard errors
_NO_TEST = {"NOCHISQUARE", "NOSERROR"}
_ASKING_FOR_LESS = re.compile(r"(?i)\bNO[CS]\w*+")


def starts_by_stage(spec: ModelSpec, ours: Sequence[Starts]) -> tuple[Starts | None, ...]:
    """STARTS for each stage of the search. None leaves a model that is no mixture as written."""
    analysis, variables = spec.analysis, spec.variables
    if not analysis.mixture:
        return (None,)
    theirs = analysis.starts
    if theirs is not None and theirs[0] == 0:
        # Beside OPTSEED, STARTS = 0 only skips a search that was made before.
        if not analysis.seeded:
            return (OFF,)
        theirs = None
    if not spec.variables.latent_classes and (theirs is None or variables.known_class is None):
        return (theirs or OFF,)
    initial, final = theirs or OFF
    stages = [(max(a, initial), max(b, final)) for a, b in ours or [theirs or MPLUS_DEFAULT]]
    return tuple(dict.fromkeys((a, min(a, b)) for a, b in stages))


class Derivatives(NamedTuple):
    """A run's part in DIFFTEST. Such a run has a sample's input, even for the original data."""

    reads: bytes | None = None  # the file that a general model saved
    saves: bool = False


class _Form(NamedTuple):
    """All that an input depends on, beside its model."""

    template: str
    starts: Starts | None
    original: bool
    added: tuple[str, ...]  # variables whose values for this sample are in extra columns
    gaps: bool  # whether the sample's own columns have missing values
    h1: bool = True  # whether Mplus may fit the unrestricted model too
    saves: bool = False  # whether it saves the cases' class probabilities
    reads_derivatives: bool = False
    saves_derivatives: bool = False
    users_files: tuple[str, ...] = ()  # the data files of an input that the user will run


class Renderer:
    """Writes one model's files for any number of samples."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._spec = model.spec
        self._columns = SampleColumns(model)
        self._inputs: dict[_Form, bytes] = {}

    @property
    def idvariable(self) -> str:
        """The variable by which a run that saves class probabilities numbers its data's lines."""
        return self._columns.idvariable

    def can_save(self, sample: Sample) -> bool:
        """Whether the sample has latent classes, and each of its cases is a record of the data."""
        spec = self._spec
        is_mixture = spec.analysis.mixture and bool(spec.variables.latent_classes)
        reshapes = spec.find(CommandName.DATA_WIDETOLONG, CommandName.DATA_LONGTOWIDE)
        return is_mixture and sample.simulated is None and not reshapes

    def single(
        self,
        sample: Sample,
        starts: Starts | None,
        original: bool,
        h1: bool = True,
        saves: bool = False,
        derivatives: Derivatives | None = None,
    ) -> dict[str, bytes]:
        """The files of one run, by name."""
        columns, added = self._columns.of(sample, saves)
        form = _Form("sample.inp.j2", starts, original, added, _gaps(columns), h1, saves)
        files = {}
        if derivatives is not None:
            reads, own_file = derivatives
            form = form._replace(
                original=False, reads_derivatives=bool(reads), saves_derivatives=own_file
            )
            files = {_READ_DERIVATIVES: reads} if reads else {}
        files[INPUT] = self._input(form)
        groups = self._model.data.file_group
        for index, (_, file) in enumerate(self._data_files()):
            own = slice(None) if groups is None else groups[sample.rows] == index
            own_columns = {name: values[own] for name, values in columns.items()}
            files[file] = self._columns.writer.text(sample.rows[own], own_columns)
        return files

    def for_the_user(self, name_of: Callable[[bytes], str]) -> tuple[bytes, dict[str, bytes]]:
        """The original data's input with its own OUTPUT and PLOT, and its data files by name."""
        files = self.single(Sample(0, np.arange(len(self._model.data))), None, original=True)
        data = [files[file] for _, file in self._data_files()]
        names = tuple(map(name_of, data))
        form = _Form("sample.inp.j2", None, True, (), False, users_files=names)
        return self._input(form), dict(zip(names, data, strict=True))

    def batch(self, samples: Sequence[Sample], starts: Starts | None) -> dict[str, bytes]:
        """The files of an external Monte Carlo run whose replications are these samples."""
        files, gaps = {}, False
        for name, sample in zip(replication_files(len(samples)), samples, strict=True):
            columns, added = self._columns.of(sample, numbered=False)
            files[name] = self._columns.writer.text(sample.rows, columns)
            gaps |= _gaps(columns)
        files[_LIST] = "".join(f"{name}\n" for name in files).encode()
        return files | {INPUT: self._input(_Form("montecarlo.inp.j2", starts, False, added, gaps))}

    def _data_files(self) -> list[tuple[str, str]]:
        groups = enumerate(self._model.data.file_groups, start=1)
        return [(label, f"group{number}.dat") for number, label in groups] or [("", DATA_FILE)]

    def _input(self, form: _Form) -> bytes:
        if form not in self._inputs:
            text = _templates().get_template(form.template).render(self._context(form))
            # Whether Mplus reads anything but ASCII is unknown.
            plain = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
            self._inputs[form] = "".join(plain).encode("ascii", errors="replace")
        return self._inputs[form]

    def _context(self, form: _Form) -> dict[str, Any]:
        spec, files = self._spec, self._data_files()
        if form.users_files:
            files = [(group, own) for (group, _), own in zip(files, form.users_files, strict=True)]
        return {
            "title": "Model " + re.sub(r"[^\w.-]", "_", self._model.name, flags=re.ASCII)[:60],
            "original": form.original,
            "files": files,
            "list_file": _LIST,
            "results_file": RESULTS,
            "saved_file": SAVED_CASES if form.saves else None,
            "derivatives_file": SAVED_DERIVATIVES if form.saves_derivatives else None,
            "data": self._statements(CommandName.DATA, _ABOUT_THE_FILE),
            "variable": self._variable_statements(form),
            "define": self._define_lines(form),
            "analysis": self._analysis_statements(form),
            "commands": [
                (header_of(command), closed(command.text))
                for command in spec.commands
                if command.name not in _NOT_COPIED
                or (form.users_files and command.name is CommandName.PLOT)
            ],
            "output": self._output_statements(form),
        }

    def _statements(self, name: CommandName, dropped: Collection[OptionName]) -> list[str]:
        return [each.text for each in self._spec.options_of(name) if each.key not in dropped]

    def _analysis_statements(self, form: _Form) -> list[str]:
        spec, dropped, ours = self._spec, list(_NEVER), {}
        if form.reads_derivatives:
            ours[ANALYSIS.DIFFTEST] = _READ_DERIVATIVES
        if starts := form.starts:
            dropped.append(ANALYSIS.OPTSEED)
            ours[ANALYSIS.STARTS] = f"{starts[0]} {starts[1]}" if starts[0] else "0"
        if spec.factor_sets:
            ours |= spec.rotation.options
        if not form.original:
            dropped += [*_ORIGINAL_ONLY, *_dropped_resampling(spec)]
            if (estimator := estimator_in_samples(spec)) != spec.analysis.estimator:
                ours[ANALYSIS.ESTIMATOR] = estimator
        theirs = self._statements(CommandName.ANALYSIS, [*dropped, *ours])
        return [*theirs, *(f"{option.name} = {value}" for option, value in ours.items())]

    def _variable_statements(self, form: _Form) -> list[str]:
        variables = self._spec.variables
        # Some estimators refuse a MISSING option, even with complete data.
        declared = self._spec.option(VARIABLE.MISSING) is not None
        missing = declared or form.gaps or bool(np.isnan(self._model.data.values).any())
        ours = self._columns.options(form.added, missing, form.saves)
        if not form.original and set(variables.auxiliary.values()) - {"", "m"}:
            ours[VARIABLE.AUXILIARY] = list(variables.auxiliary)  # without R3STEP, BCH and the like
        elif (possible := auxiliary_for_mplus(variables)) is not None:
            ours[VARIABLE.AUXILIARY] = possible
        if renamings := self._columns.renamings(form.added):
            for key in (VARIABLE.USEOBSERVATIONS, VARIABLE.SUBPOPULATION):
                if option := self._spec.option(key):
                    ours[key] = [renamed(option.value, renamings)]
        if outcomes := self._columns.assignments(form.added):
            ours[VARIABLE.CENTERING] = centering_without(self._spec, outcomes)
        written = [f"{option.name} = {' '.join(words)}" for option, words in ours.items() if words]
        theirs = self._statements(CommandName.VARIABLE, ours)
        return [*written, *theirs] if VARIABLE.NAMES in ours else [*theirs, *written]

    def _define_lines(self, form: _Form) -> list[str]:
        if not form.added:
            return closed(self._spec.code(CommandName.DEFINE))
        if columns := self._columns.assignments(form.added):
            statements = with_outcomes(self._spec, columns)
        else:
            statements = self._spec.statements(CommandName.DEFINE)
        renamings = self._columns.renamings(form.added)
        return [_wrapped(renamed(statement, renamings)) for statement in statements]

    def _output_statements(self, form: _Form) -> list[str]:
        """Nothing in OUTPUT changes a fit, and much of it is costly."""
        asked = self._spec.statements(CommandName.OUTPUT)
        if form.users_files:
            return asked
        options, original, h1 = self._spec.output_options, form.original, form.h1
        tested = form.reads_derivatives or form.saves_derivatives
        if (tested or not self._spec.analysis.has_likelihood) and _NO_TEST & set(options):
            # The chi-square is what compares such models, and it needs the standard errors.
            kept = (_ASKING_FOR_LESS.sub("", statement).strip(" ,\n") for statement in asked)
            asked, options = [*filter(None, kept)], [o for o in options if o not in _NO_TEST]
        if self._spec.efa_factors:  # which has no MODEL for SVALUES to print
            return (asked if original else []) if h1 else ["NOCHISQUARE"]
        if not h1:  # SAMPSTAT and others would need it
            return ["NOCHISQUARE", "SVALUES"]
        if not original:
            return ["NOCHISQUARE", "SVALUES"] if "NOCHISQUARE" in options else ["SVALUES"]
        return asked if "SVALUES" in options else [*asked, "SVALUES"]


def input_text(model: Model, settings: Settings) -> str:
    """The input that Mplus gets for a resample at the first stage."""
    starts = starts_by_stage(model.spec, settings.starts)[0]
    no_rows, renderer = Sample(0, np.empty(0, dtype=int)), Renderer(model)
    files = renderer.single(no_rows, starts, original=False, saves=renderer.can_save(no_rows))
    return files[INPUT].decode("ascii")


def estimator_in_samples(spec: ModelSpec) -> str:
    """The input's estimator, but MLR for ML where samples lack the BOOTSTRAP that ML would need.

    With COMPLEX or WEIGHT, Mplus offers ML only beside BOOTSTRAP. MLR has the same loglikelihood.
    """
    analysis = spec.analysis
    survey = analysis.complex or spec.variables.weight
    if analysis.estimator == "ML" and survey and _dropped_resampling(spec):
        return "MLR"
    return analysis.estimator


def _dropped_resampling(spec: ModelSpec) -> list[ANALYSIS]:
    if spec.option(VARIABLE.REPWEIGHTS):
        return []  # REPSE, which says how the weights were made, has no default
    return [key for key in _OWN_RESAMPLING if spec.option(key)]


def replication_files(size: int) -> list[str]:
    return [f"rep{number}.dat" for number in range(1, size + 1)]


def _gaps(columns: dict[str, np.ndarray]) -> bool:
    return any(np.isnan(values).any() for values in columns.values())


def _wrapped(statement: str) -> str:
    lines = textwrap.wrap(
        " ".join(statement.split()) + " ;",
        LINE_WIDTH - 10,
        break_long_words=False,
        break_on_hyphens=False,
    )
    text = "\n".join(f"  {line}" if len(line) + 2 <= LINE_WIDTH else line for line in lines)
    return re.sub(r"(?<=\S) ;$", ";", text)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2  # late, since a run of the Python engine may render no input

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES / "mplus"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["wrapped"] = _wrapped
    return environment
