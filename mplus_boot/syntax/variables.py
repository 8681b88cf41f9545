"""The VARIABLE command of any Mplus input. Every name comes back in lower case."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.syntax.document import Document, Option
from mplus_boot.syntax.keywords import DATA, VARIABLE, CommandName
from mplus_boot.syntax.names import (
    Order,
    code_list,
    declare,
    generate,
    items,
    labelled_codes,
    lists_of,
    one_list,
    unknown,
)

_MOST_NAMES = 25 * limits.COLUMNS  # in all the lists together
_NAME = re.compile(r"(?<![\w.])[a-z]\w*+")
# Options whose variables serve the analysis without being modelled.
_SPECIAL = (
    VARIABLE.CLUSTER, VARIABLE.STRATIFICATION, VARIABLE.WEIGHT, VARIABLE.FREQWEIGHT,
    VARIABLE.IDVARIABLE, VARIABLE.TSCORES, VARIABLE.BWEIGHT, VARIABLE.B2WEIGHT, VARIABLE.B3WEIGHT,
    VARIABLE.REPWEIGHTS, VARIABLE.PATTERN, VARIABLE.TRAINING, VARIABLE.TIMECENSORED,
    VARIABLE.TINTERVAL,
)  # fmt: skip


class VariableType(StrEnum):
    """How a dependent variable is modelled: the option that lists it, or none."""

    CONTINUOUS = "continuous"
    CATEGORICAL = "categorical"
    NOMINAL = "nominal"
    COUNT = "count"
    CENSORED = "censored"
    SURVIVAL = "survival"
    DSURVIVAL = "dsurvival"

    @property
    def option(self) -> VARIABLE:
        """The option that lists such variables. A continuous one needs only USEVARIABLES."""
        return VARIABLE.__members__.get(self.name, VARIABLE.USEVARIABLES)


class CountModel(StrEnum):
    """The distribution of a COUNT variable, as in `COUNT = u (nb);`."""

    POISSON = "p"
    ZERO_INFLATED_POISSON = "pi"
    NEGATIVE_BINOMIAL = "nb"
    ZERO_INFLATED_NEGATIVE_BINOMIAL = "nbi"
    ZERO_TRUNCATED_NEGATIVE_BINOMIAL = "nbt"
    NEGATIVE_BINOMIAL_HURDLE = "nbh"

    @property
    def label(self) -> str:
        words = self.name.lower().replace("zero_", "zero-").replace("_", " ")
        return words.replace("poisson", "Poisson")


class Censoring(StrEnum):
    """The side from which a variable is censored, as in `CENSORED = y (b);`."""

    BELOW = "b"
    ABOVE = "a"
    BELOW_INFLATED = "bi"
    ABOVE_INFLATED = "ai"

    @property
    def is_above(self) -> bool:
        return self.startswith("a")

    @property
    def is_inflated(self) -> bool:
        return self.endswith("i")


_Setting = TypeVar("_Setting")
_CENSORING = {side.value: side for side in Censoring}
_COUNT_MODELS = {model.value: model for model in CountModel}
_COUNT_MODELS |= {"": CountModel.POISSON, "i": CountModel.ZERO_INFLATED_POISSON}


@dataclass(frozen=True)
class Grouping:
    """The groups in the order of their codes. With `g (34)` the data decide the codes."""

    variable: str
    codes: tuple[float, ...]
    labels: tuple[str, ...]


@dataclass(frozen=True)
class KnownClass:
    """A class variable that is observed. Without codes, the data's values in rising order."""

    name: str
    variable: str
    codes: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Variables:
    """What the VARIABLE command declares."""

    names: tuple[str, ...]
    usevariables: tuple[str, ...]  # the analysis variables: none has a special function
    types: Mapping[str, VariableType]  # of those that are not continuous
    modifiers: Mapping[str, str]  # the `nb` of `COUNT = u (nb)`
    # None where we cannot tell: an unknown setting, or u1 in `COUNT = u1 u2 (nb)`, since the
    # setting may belong to u2 alone.
    count_models: Mapping[str, CountModel | None]
    censoring: Mapping[str, Censoring | None]  # likewise
    missing_codes: Mapping[str, tuple[float, ...]]
    missing_symbols: tuple[str, ...]  # of `.`, `*` and `BLANK`
    grouping: Grouping | None
    file_groups: tuple[str, ...]  # the labels of `FILE (male) = ...`
    classes: Mapping[str, int]
    known_class: KnownClass | None
    clusters: tuple[str, ...]  # the highest level first
    stratification: str | None
    weight: str | None
    freqweight: str | None
    idvariable: str | None
    subpopulation: Option | None
    useobservations: Option | None
    auxiliary: Mapping[str, str]  # each one's method, such as `r3step`; "" if it is only saved
    # Whether there is a list like `x1 x2 (R3STEP)`, whose method may belong to x2 alone.
    unclear_covariates: bool
    training: tuple[str, ...]
    has_bch_weights: bool  # whether the training variables are all marked (BCH)
    within: tuple[str, ...]
    between: tuple[str, ...]
    tscores: tuple[str, ...]
    constraint: tuple[str, ...]  # what MODEL CONSTRAINT reads; these may be predictors too

    @property
    def missing_correlates(self) -> tuple[str, ...]:
        """Those of AUXILIARY (m), which the likelihood covers."""
        return tuple(name for name, method in self.auxiliary.items() if method == "m")

    @property
    def unmodelled(self) -> tuple[str, ...]:
        """Those that only set parameters' values: of TSCORES and CONSTRAINT."""
        return (*self.tscores, *self.constraint)

    @property
    def conditions(self) -> list[Option]:
        """USEOBSERVATIONS and SUBPOPULATION, where they are given."""
        return [option for option in (self.useobservations, self.subpopulation) if option]

    @property
    def splits(self) -> tuple[str, ...]:
        """The variables of GROUPING and KNOWNCLASS."""
        return tuple(split.variable for split in (self.grouping, self.known_class) if split)

    @property
    def are_latent(self) -> tuple[bool, ...]:
        """For each class variable, whether it is not the known one."""
        return tuple(not self.known_class or name != self.known_class.name for name in self.classes)

    @property
    def latent_classes(self) -> dict[str, int]:
        """The number of classes of each class variable that is not known and has several."""
        known = self.known_class.name if self.known_class else None
        return {name: count for name, count in self.classes.items() if count > 1 and name != known}

    def type_of(self, name: str) -> VariableType:
        return self.types.get(name, VariableType.CONTINUOUS)


def read_variables(document: Document) -> Variables:
    """Read VARIABLE. An option that lists variables adds to its earlier mentions."""
    reader = _ListReader(document)
    special = {option: reader.listing(option) for option in _SPECIAL}
    auxiliary, unclear_covariates = reader.auxiliary()
    training = [each for option in document.options(VARIABLE.TRAINING) for each in lists_of(option)]
    grouping, known_class = reader.grouping(), reader.known_class()
    aside = {name for listed in special.values() for name in listed} | set(auxiliary)
    aside |= {split.variable for split in (grouping, known_class) if split}
    used = tuple(name for name in reader.listed if name not in aside)
    analysed = Order(used)
    types, modifiers = reader.types(analysed)
    codes, symbols = reader.missing()
    return Variables(
        names=reader.names.names,
        usevariables=used,
        types=types,
        modifiers=modifiers,
        count_models=reader.settings(VARIABLE.COUNT, _COUNT_MODELS, analysed),
        censoring=reader.settings(VARIABLE.CENSORED, _CENSORING, analysed),
        missing_codes=codes,
        missing_symbols=symbols,
        grouping=grouping,
        file_groups=tuple(o.qualifier for o in document.options(DATA.FILE) if o.qualifier),
        classes=reader.classes,
        known_class=known_class,
        clusters=special[VARIABLE.CLUSTER],
        stratification=next(reversed(special[VARIABLE.STRATIFICATION]), None),
        weight=next(reversed(special[VARIABLE.WEIGHT]), None),
        freqweight=next(reversed(special[VARIABLE.FREQWEIGHT]), None),
        idvariable=next(reversed(special[VARIABLE.IDVARIABLE]), None),
        subpopulation=document.option(VARIABLE.SUBPOPULATION),
        useobservations=document.option(VARIABLE.USEOBSERVATIONS),
        auxiliary=auxiliary,
        unclear_covariates=unclear_covariates,
        training=special[VARIABLE.TRAINING],
        has_bch_weights={setting for _, setting in training} == {"bch"},
        within=reader.listing(VARIABLE.WITHIN, analysed),
        between=reader.listing(VARIABLE.BETWEEN, analysed),
        tscores=special[VARIABLE.TSCORES],
        constraint=reader.listing(VARIABLE.CONSTRAINT),
    )


class _ListReader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.makes_variables = bool(document.find(CommandName.DEFINE) or document.transformations)
        self.count = 0
        self.names = self._names()
        self.listed = self._usevariables()
        self.classes = self._classes()

    def _names(self) -> Order:
        names: dict[str, None] = {}
        for option in self.document.options(VARIABLE.NAMES):
            for name in declare(option.value, option.where):
                if name in names:
                    raise InputError(f"NAMES lists {name} twice.", option.where)
                names[name] = None
            limits.require_at_most(len(names), limits.COLUMNS, "names", option.where)
        if not names:
            message = "the VARIABLE command needs NAMES, to name the data's columns."
            raise InputError(message, Where(self.document.file))
        return Order(names)

    def _usevariables(self) -> tuple[str, ...]:
        listed: list[str] = []
        for option in self.document.options(VARIABLE.USEVARIABLES):
            listed += self.pick(option.value, option.where, self.names)
            limits.require_at_most(len(listed), limits.COLUMNS, "names", option.where)
        return tuple(dict.fromkeys(listed)) or self.names.names

    def _spend(self, count: int, where: Where) -> None:
        self.count += count
        limits.require_at_most(self.count, _MOST_NAMES, "listed names and codes", where)

    def pick(self, text: str, where: Where, *orders: Order, new: bool = True) -> list[str]:
        """A list's variables, by the first order that knows them. `new` ones come from DEFINE."""
        picked: list[str] = []
        for first, last in items(text, where):
            if order := next((each for each in orders if first in each and last in each), None):
                found: Sequence[str] = order.between(first, last, where)
            elif first == last == "all":
                found = orders[0].names
            elif new and self.makes_variables:
                found = generate(first, last, where)
            else:
                known = [name for order in orders for name in order.names]
                raise unknown(last if first in known else first, known, where)
            self._spend(len(found), where)
            picked += found
        return picked

    def listing(self, key: VARIABLE, *first: Order) -> tuple[str, ...]:
        """The variables of an option, whatever stands in its parentheses."""
        found: dict[str, None] = {}
        orders = *first, self.names, Order(self.classes)
        for option in self.document.options(key):
            if key is VARIABLE.IDVARIABLE and option.words == ["_RECNUM"]:
                continue  # the record's number, which is no column of the data
            for text, _ in lists_of(option):
                found |= dict.fromkeys(self.pick(text, option.where, *orders))
        return tuple(found)

    def auxiliary(self) -> tuple[dict[str, str], bool]:
        """Each variable's method, and `unclear_covariates`."""
        methods: dict[str, str] = {}
        is_unclear = False
        for option in self.document.options(VARIABLE.AUXILIARY):
            leading = ""  # `(m) z1 z2` gives one method to all that follow
            for text, method in lists_of(option):
                picked = self.pick(text, option.where, self.names)
                for name in picked:
                    old, new = methods.get(name, ""), method or leading
                    if old and new and old != new:
                        message = f"AUXILIARY gives {name} two methods, ({old}) and ({new})."
                        raise InputError(f"{message} Make a copy of it in DEFINE.", option.where)
                    methods[name] = new or old
                is_unclear |= method == "r3step" and len([*items(text, option.where)]) > 1
                leading = leading if picked else method
        return methods, is_unclear

    def types(self, used: Order) -> tuple[dict[str, VariableType], dict[str, str]]:
        types: dict[str, VariableType] = {}
        modifiers: dict[str, str] = {}
        for kind in list(VariableType)[1:]:
            for option in self.document.options(kind.option):
                for text, modifier in lists_of(option):
                    picked = self._among(used, text, option.where)
                    types |= dict.fromkeys(picked, kind)
                    modifiers |= dict.fromkeys(picked if modifier else (), modifier)
        return types, modifiers

    def settings(
        self, key: VARIABLE, known: Mapping[str, _Setting], used: Order
    ) -> dict[str, _Setting | None]:
        models: dict[str, _Setting | None] = {}
        for option in self.document.options(key):
            for text, setting in lists_of(option):
                spans = ["-".join(ends) for ends in items(text.replace("|", " "), option.where)]
                for span in spans:
                    is_clear = not setting or span == spans[-1]
                    model = known.get(setting) if is_clear else None
                    models |= dict.fromkeys(self._among(used, span, option.where), model)
        return models

    def _among(self, used: Order, text: str, where: Where) -> list[str]:
        """The analysis variables in a list that declares their type."""
        picked = self.pick(text.replace("|", " "), where, used, self.names, new=False)
        return [name for name in picked if name in used]

    def missing(self) -> tuple[dict[str, tuple[float, ...]], tuple[str, ...]]:
        codes: dict[str, tuple[float, ...]] = {}
        symbols: dict[str, None] = {}
        for option in self.document.options(VARIABLE.MISSING):
            for text, inside in lists_of(option):
                symbol = (inside or text.strip().removeprefix("all").strip()).upper()
                if symbol in (".", "*", "BLANK"):
                    symbols[symbol] = None
                    continue
                if not inside or not text.strip():
                    message = "MISSING takes codes, as in ALL (-99), or one of . * BLANK."
                    raise InputError(message, option.where)
                flags = code_list(inside, option.where)
                for name in self.pick(text, option.where, self.names, new=False):
                    self._spend(len(codes.get(name, ())), option.where)
                    codes[name] = codes.get(name, ()) + flags
        return codes, tuple(symbols)

    def _classes(self) -> dict[str, int]:
        classes: dict[str, int] = {}
        for option in self.document.options(VARIABLE.CLASSES):
            for text, count in lists_of(option):
                if not (text.strip() and count.isdecimal() and len(count) < 9 and int(count)):
                    raise InputError("CLASSES looks like `CLASSES = c (3);`.", option.where)
                limits.require_at_most(int(count), limits.CLASSES, "classes", option.where)
                classes |= dict.fromkeys(declare(text, option.where), int(count))
                limits.require_at_most(
                    len(classes), limits.CLASSES, "class variables", option.where
                )
        return classes

    def grouping(self) -> Grouping | None:
        if (option := self.document.option(VARIABLE.GROUPING)) is None:
            return None
        name, inside = one_list(option, "g (1 = male 2 = female)")
        variable = self.pick(name, option.where, self.names)[0]
        if inside.isdecimal() and len(inside) < 9:
            return Grouping(variable, (), ())
        if "=" in inside:
            pairs = labelled_codes(inside, option.where)
        else:
            pairs = [(code, f"{code:.15g}") for code in code_list(inside, option.where)]
        codes, labels = zip(*sorted(pairs), strict=True)
        if min(len(set(codes)), len(set(labels))) < len(pairs):
            raise InputError("GROUPING gives two groups the same code or label.", option.where)
        return Grouping(variable, codes, labels)

    def known_class(self) -> KnownClass | None:
        if (option := self.document.option(VARIABLE.KNOWNCLASS)) is None:
            return None
        name, inside = one_list(option, "cg (g = 0 g = 1)")
        if name not in self.classes:
            raise unknown(name, self.classes, option.where, "class variable")
        mentioned = set(_NAME.findall(inside)) - {"eq"}
        if len(mentioned) != 1:
            raise InputError("KNOWNCLASS takes the values of one variable.", option.where)
        variable = self.pick(mentioned.pop(), option.where, self.names)[0]
        codes = code_list(_NAME.sub(",", inside).replace("=", ","), option.where)
        if codes and not len(codes) == len(set(codes)) == self.classes[name]:
            message = f"KNOWNCLASS needs one value for each of the {self.classes[name]} classes."
            raise InputError(message, option.where)
        return KnownClass(name, variable, codes)
