"""The commands and options that we can compute. Whatever is not listed here is refused."""

from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.syntax.analysis import read_analysis, settings
from mplus_boot.syntax.document import Document, Option
from mplus_boot.syntax.variables import read_variables

_COMMANDS = (
    "TITLE", "DATA", "VARIABLE", "DEFINE", "ANALYSIS", "MODEL", "MODEL CONSTRAINT",
    "MODEL INDIRECT", "MODEL TEST", "OUTPUT", "SAVEDATA", "PLOT",
)  # fmt: skip

_OPTIONS = {
    "DATA": "FILE FORMAT TYPE NOBSERVATIONS LISTWISE VARIANCES",
    "VARIABLE": """NAMES USEOBSERVATIONS USEVARIABLES MISSING CATEGORICAL NOMINAL GROUPING
        IDVARIABLE FREQWEIGHT AUXILIARY CLUSTER STRATIFICATION CLASSES KNOWNCLASS""",
    # From ALGORITHM on, these steer Mplus's search or its extra output, not the likelihood.
    "ANALYSIS": """TYPE ESTIMATOR MODEL DISTRIBUTION PARAMETERIZATION LINK INFORMATION ALGORITHM
        INTEGRATION MCSEED ADAPTIVE CHOLESKY BOOTSTRAP LRTBOOTSTRAP STARTS STITERATIONS
        STCONVERGENCE STSCALE STSEED OPTSEED K-1STARTS LRTSTARTS H1STARTS COVERAGE ITERATIONS
        SDITERATIONS H1ITERATIONS MITERATIONS MCITERATIONS MUITERATIONS CONVERGENCE H1CONVERGENCE
        LOGCRITERION RLOGCRITERION MCONVERGENCE MCCONVERGENCE MUCONVERGENCE MIXC MIXU UCELLSIZE
        INTERACTIVE PROCESSORS""",
}

_SETTINGS = {
    "TYPE": "GENERAL MIXTURE COMPLEX MISSING MEANSTRUCTURE H1",
    "ESTIMATOR": "ML MLR",
    "MODEL": "NOMEANSTRUCTURE NOCOVARIANCES CONFIGURAL METRIC SCALAR",
    "DISTRIBUTION": "NORMAL NORM",
    "PARAMETERIZATION": "LOGIT",
    "LINK": "LOGIT",
    "INFORMATION": "OBSERVED EXPECTED",
}

_AUXILIARY_METHODS = ("", "e", "r", "r3step", "du3step", "de3step", "bch", "dcon", "dcat")


def require_covered(document: Document) -> None:
    """Raise UnsupportedError at the first command or option that we cannot compute exactly."""
    for command in document.commands:
        if command.name not in _COMMANDS or (command.label and command.name != "MODEL"):
            raise UnsupportedError(f"{command.name} {command.label}".strip().upper(), command.where)
    for option in (*document.options("ANALYSIS"), *document.options("DATA", "LISTWISE")):
        if "=" in option.value or {"IS", "ARE"} & set(option.words):
            raise InputError(f"{option.name} lacks its closing `;`.", option.where)
    for name, allowed in _SETTINGS.items():
        for word in settings(document, name):
            if word not in allowed.split():
                raise UnsupportedError(f"{name} = {word}", place(document, "ANALYSIS", name))
    for name, allowed in _OPTIONS.items():
        for option in document.options(name):
            if option.name not in allowed.split():
                raise UnsupportedError(f"the option {option.name}", option.where)
            if name == "DATA" and option.name == "TYPE" and not _individual(option):
                raise UnsupportedError(f"TYPE = {' '.join(option.words)}", option.where)
    _require_covered_variables(document)
    _require_consistent(document)


def place(document: Document, command: str, *names: str) -> Where:
    """Where the first of these options that the input has is written."""
    found = (document.option(command, name) for name in names)
    return next((option.where for option in found if option), Where(document.file))


def _individual(option: Option) -> bool:
    return all(word.startswith("IND") for word in option.words)


def _require_covered_variables(document: Document) -> None:
    variables, analysis = read_variables(document), read_analysis(document)
    discrete = place(document, "VARIABLE", "CATEGORICAL", "NOMINAL")
    if not analysis.has_likelihood:
        feature = f"{analysis.estimator}, the default here unless you write ESTIMATOR = MLR,"
        raise UnsupportedError(feature, discrete)
    for name, modifier in variables.modifiers.items():
        raise UnsupportedError(f"the setting ({modifier}) of {name}", discrete)
    for method in variables.auxiliary.values():
        if method not in _AUXILIARY_METHODS:
            where = place(document, "VARIABLE", "AUXILIARY")
            raise UnsupportedError(f"AUXILIARY with ({method})", where)
    if variables.types and (variables.grouping or variables.file_groups):
        raise UnsupportedError("a categorical outcome in groups other than by KNOWNCLASS", discrete)
    known = variables.known_class is not None
    if len(variables.classes) - known > 1:
        where = place(document, "VARIABLE", "CLASSES")
        raise UnsupportedError("more than one latent class variable", where)


def _require_consistent(document: Document) -> None:
    """Mplus stops at these, or drops the option with a warning."""
    variables, analysis = read_variables(document), read_analysis(document)
    if analysis.mixture != bool(variables.classes):
        option = document.option("VARIABLE", "CLASSES")
        where = option.where if option else place(document, "ANALYSIS", "TYPE")
        raise InputError("TYPE = MIXTURE and CLASSES need each other.", where)
    if analysis.mixture and (variables.grouping or variables.file_groups):
        message = "a mixture takes its groups from KNOWNCLASS, not from GROUPING or several files."
        raise InputError(message, place(document, "VARIABLE", "GROUPING", "CLASSES"))
    if analysis.complex != bool(variables.clusters or variables.stratification):
        option = document.option("ANALYSIS", "TYPE") if analysis.complex else None
        where = option.where if option else place(document, "VARIABLE", "CLUSTER", "STRATIFICATION")
        raise InputError("TYPE = COMPLEX and CLUSTER or STRATIFICATION need each other.", where)
    if analysis.complex and (analysis.estimator != "MLR" or len(variables.clusters) > 1):
        feature = "TYPE = COMPLEX other than with MLR and one cluster variable"
        raise UnsupportedError(feature, place(document, "ANALYSIS", "TYPE"))
