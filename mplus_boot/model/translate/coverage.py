"""The commands and options that we can compute. Whatever is not listed here is refused."""

from mplus_boot.errors import InputError, UnsupportedError
from mplus_boot.syntax.document import Option
from mplus_boot.syntax.keywords import ANALYSIS, DATA, TUNING_OPTIONS, VARIABLE, CommandName
from mplus_boot.syntax.spec import ModelSpec

_COMMANDS = (
    CommandName.TITLE, CommandName.DATA, CommandName.VARIABLE, CommandName.DEFINE,
    CommandName.ANALYSIS, CommandName.MODEL, CommandName.MODEL_CONSTRAINT,
    CommandName.MODEL_INDIRECT, CommandName.MODEL_TEST, CommandName.OUTPUT, CommandName.SAVEDATA,
    CommandName.PLOT,
)  # fmt: skip

_SETTINGS = {
    ANALYSIS.TYPE: "GENERAL MIXTURE COMPLEX MISSING MEANSTRUCTURE H1",
    ANALYSIS.ESTIMATOR: "ML MLR",
    ANALYSIS.MODEL: "NOMEANSTRUCTURE NOCOVARIANCES CONFIGURAL METRIC SCALAR",
    ANALYSIS.DISTRIBUTION: "NORMAL NORM",
    ANALYSIS.PARAMETERIZATION: "LOGIT",
    ANALYSIS.LINK: "LOGIT",
    ANALYSIS.INFORMATION: "OBSERVED EXPECTED",
}

_OPTIONS = {
    DATA.FILE, DATA.FORMAT, DATA.TYPE, DATA.NOBSERVATIONS, DATA.LISTWISE, DATA.VARIANCES,
    VARIABLE.NAMES, VARIABLE.USEOBSERVATIONS, VARIABLE.USEVARIABLES, VARIABLE.MISSING,
    VARIABLE.CATEGORICAL, VARIABLE.NOMINAL, VARIABLE.GROUPING, VARIABLE.IDVARIABLE,
    VARIABLE.FREQWEIGHT, VARIABLE.AUXILIARY, VARIABLE.CLUSTER, VARIABLE.STRATIFICATION,
    VARIABLE.CLASSES, VARIABLE.KNOWNCLASS, *_SETTINGS, *TUNING_OPTIONS,
}  # fmt: skip

_AUXILIARY_METHODS = ("", "e", "r", "r3step", "du3step", "de3step", "bch", "dcon", "dcat")


def require_covered(spec: ModelSpec) -> None:
    """Raise UnsupportedError at the first command or option that we cannot compute exactly."""
    for command in spec.commands:
        if command.name not in _COMMANDS or (command.label and command.name != CommandName.MODEL):
            raise UnsupportedError(f"{command.name} {command.label}".strip().upper(), command.where)
    for option in (*spec.options_of(CommandName.ANALYSIS), *spec.options(DATA.LISTWISE)):
        if "=" in option.value or {"IS", "ARE"} & set(option.words):
            raise InputError(f"{option.name} lacks its closing `;`.", option.where)
    for key, allowed in _SETTINGS.items():
        for word in spec.analysis.settings[key]:
            if word not in allowed.split():
                raise UnsupportedError(f"{key.name} = {word}", spec.where(key))
    for option in spec.options_of(CommandName.DATA, CommandName.VARIABLE, CommandName.ANALYSIS):
        if option.key not in _OPTIONS:
            raise UnsupportedError(f"the option {option.name}", option.where)
        if option.key is DATA.TYPE and not _individual(option):
            raise UnsupportedError(f"TYPE = {' '.join(option.words)}", option.where)
    _require_covered_variables(spec)
    _require_consistent(spec)


def _individual(option: Option) -> bool:
    return all(word.startswith("IND") for word in option.words)


def _require_covered_variables(spec: ModelSpec) -> None:
    variables, analysis = spec.variables, spec.analysis
    discrete = spec.where(VARIABLE.CATEGORICAL, VARIABLE.NOMINAL)
    if not analysis.has_likelihood:
        feature = f"{analysis.estimator}, the default here unless you write ESTIMATOR = MLR,"
        raise UnsupportedError(feature, discrete)
    for name, modifier in variables.modifiers.items():
        raise UnsupportedError(f"the setting ({modifier}) of {name}", discrete)
    for method in variables.auxiliary.values():
        if method not in _AUXILIARY_METHODS:
            where = spec.where(VARIABLE.AUXILIARY)
            raise UnsupportedError(f"AUXILIARY with ({method})", where)
    if variables.types and (variables.grouping or variables.file_groups):
        raise UnsupportedError("a categorical outcome in groups other than by KNOWNCLASS", discrete)
    known = variables.known_class is not None
    if len(variables.classes) - known > 1:
        where = spec.where(VARIABLE.CLASSES)
        raise UnsupportedError("more than one latent class variable", where)


def _require_consistent(spec: ModelSpec) -> None:
    """Mplus stops at these, or drops the option with a warning."""
    variables, analysis = spec.variables, spec.analysis
    if analysis.mixture != bool(variables.classes):
        option = spec.option(VARIABLE.CLASSES)
        where = option.where if option else spec.where(ANALYSIS.TYPE)
        raise InputError("TYPE = MIXTURE and CLASSES need each other.", where)
    if analysis.mixture and (variables.grouping or variables.file_groups):
        message = "a mixture takes its groups from KNOWNCLASS, not from GROUPING or several files."
        raise InputError(message, spec.where(VARIABLE.GROUPING, VARIABLE.CLASSES))
    if analysis.complex != bool(variables.clusters or variables.stratification):
        option = spec.option(ANALYSIS.TYPE) if analysis.complex else None
        where = option.where if option else spec.where(VARIABLE.CLUSTER, VARIABLE.STRATIFICATION)
        raise InputError("TYPE = COMPLEX and CLUSTER or STRATIFICATION need each other.", where)
    if analysis.complex and (analysis.estimator != "MLR" or len(variables.clusters) > 1):
        feature = "TYPE = COMPLEX other than with MLR and one cluster variable"
        raise UnsupportedError(feature, spec.where(ANALYSIS.TYPE))
