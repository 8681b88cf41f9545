"""The statements and the variables of each level of a two-level model, and its random slopes."""

from collections.abc import Iterator
from dataclasses import replace

from mplus_boot import limits
from mplus_boot.errors import InputError, UnsupportedError, Where
from mplus_boot.model.levels import LevelVariables, RandomSlope
from mplus_boot.model.table import Level
from mplus_boot.syntax.keywords import VARIABLE, CommandName
from mplus_boot.syntax.spec import ModelSpec
from mplus_boot.syntax.statements import Statement

Statements = dict[str, list[Statement]]  # by the label of their MODEL command


def by_level(spec: ModelSpec) -> tuple[dict[Level, Statements], dict[RandomSlope, Where]]:
    """Each level's statements, without those that define random slopes, and these slopes."""
    found: dict[Level, Statements] = {level: {} for level in Level}
    slopes: dict[RandomSlope, Where] = {}
    for label, statements in spec.model.statements.items():
        for statement in statements:
            if statement.problem:
                raise statement.problem
            if statement.section not in ((Level.WITHIN,), (Level.BETWEEN,)):
                message = "expected this to stand under %WITHIN% or %BETWEEN%."
                if statement.section:
                    written = statement.section[-1][:40].upper()
                    message = f"expected %WITHIN% or %BETWEEN%, but found %{written}%."
                raise InputError(message, statement.heading or statement.where)
            level = Level(statement.section[0])
            if statement.latent and statement.verb in ("on", "pon"):
                if label or level is Level.BETWEEN:
                    feature = "a random slope outside the main MODEL's %WITHIN%"
                    raise UnsupportedError(feature, statement.where)
                slopes |= dict.fromkeys(slopes_in(statement, spec), statement.where)
            elif statement.latent and statement.verb:
                raise UnsupportedError(f"`|` with {statement.verb.upper()}", statement.where)
            else:
                found[level].setdefault(label, []).append(replace(statement, section=()))
    return found, slopes


def slopes_in(statement: Statement, spec: ModelSpec) -> Iterator[RandomSlope]:
    """One name serves all the statement's regressions, or there is a name for each."""
    left, right, where = statement.left, statement.right, statement.where
    if "RANDOM" not in spec.analysis.types:
        raise InputError("a random slope needs TYPE = TWOLEVEL RANDOM.", where)
    if statement.labels or any(t.mark or t.bracket for t in (*statement.latent, *left, *right)):
        raise UnsupportedError("a value or a label in the definition of a random slope", where)
    limits.require_at_most(len(left) * len(right), limits.MODEL_PARAMETERS, "slopes", where)
    pairs = [(a.name, b.name) for a in left for b in right]
    if statement.verb == "pon":
        pairs = pairs[:: len(right) + 1] if len(left) == len(right) else []
    if not pairs or len(statement.latent) not in (1, len(pairs)):
        raise InputError("the names before `|` do not match the regressions after it.", where)
    for k, pair in enumerate(pairs):
        yield RandomSlope(statement.latent[k % len(statement.latent)].name, *pair)


def variables_at(spec: ModelSpec, level: Level, statements: Statements) -> LevelVariables:
    elsewhere = spec.variables.between if level is Level.WITHIN else spec.variables.within
    defined = {
        term.name
        for each in statements.values()
        for statement in each
        for term in statement.latent or (statement.left if statement.verb == "by" else ())
    }
    return LevelVariables(
        tuple(name for name in spec.roles.dependent if name not in elsewhere),
        tuple(name for name in spec.model.latent if name in defined),
        tuple(name for name in spec.roles.covariates if name not in elsewhere),
    )


def require_own_variables(
    spec: ModelSpec,
    statements: dict[Level, Statements],
    variables: dict[Level, LevelVariables],
    slopes: dict[RandomSlope, Where],
) -> None:
    """Each level names only variables that it has, and each random slope is of a kind we fit."""
    within, between = variables[Level.WITHIN], variables[Level.BETWEEN]
    if both := set(spec.variables.within) & set(spec.variables.between):
        message = f"{min(both)} is under both WITHIN and BETWEEN. For both levels, list it in none."
        raise InputError(message, spec.where(VARIABLE.BETWEEN))
    if not set(within.outcomes) - set(spec.roles.decomposed):
        feature = "a two-level model without a dependent variable at the within level"
        raise UnsupportedError(feature, spec.where(VARIABLE.BETWEEN, VARIABLE.NAMES))
    for (name, outcome, covariate), where in slopes.items():
        if name not in spec.model.latent or name in (*within.factors, *between.factors):
            raise InputError(f"{name} cannot name a slope: it is another variable's name.", where)
        if outcome not in (*within.outcomes, *within.factors):
            raise InputError(f"{outcome} is not a variable of the within level.", where)
        if covariate not in within.covariates:
            feature = f"a random slope on {covariate}, which is not a covariate listed in WITHIN,"
            raise UnsupportedError(feature, where)
        if spec.indirect or spec.roles.decomposed:
            beside = str(CommandName.MODEL_INDIRECT)
            if not spec.indirect:
                beside = f"{spec.roles.decomposed[0]}, a covariate in neither WITHIN nor BETWEEN,"
            raise UnsupportedError(f"a random slope beside {beside}", where)
    own = {level: {name for names in each for name in names} for level, each in variables.items()}
    own[Level.BETWEEN] |= {slope.name for slope in slopes}
    for level, by_label in statements.items():
        named = set()
        for statement in (statement for each in by_label.values() for statement in each):
            for term in (*statement.latent, *statement.left, *statement.right):
                named.add(term.name)
                twice = term.name in within.factors and term.name in between.factors
                if twice or term.name not in own[level]:
                    message = f"{term.name} is not a variable of the {level} level."
                    if twice:
                        message = f"the factor {term.name} needs another name at each level."
                    raise InputError(message, Where(spec.file, term.line))
        for name in sorted(set(spec.roles.decomposed) - named):
            feature = (
                f"a covariate of both levels that predicts at only one (list {name} in WITHIN or "
                f"BETWEEN, or name its variance, `{name};`, at both levels)"
            )
            raise UnsupportedError(feature, spec.where(VARIABLE.USEVARIABLES, VARIABLE.NAMES))
