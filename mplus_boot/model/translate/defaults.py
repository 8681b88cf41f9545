"""What Mplus assumes of every parameter that the user does not mention."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

from mplus_boot import limits
from mplus_boot.errors import InputError, Where
from mplus_boot.model.table import Scale
from mplus_boot.model.translate.statements import Cast, Key, Mention
from mplus_boot.results import Op
from mplus_boot.syntax.analysis import AnalysisOptions
from mplus_boot.syntax.model import split_name


@dataclass(frozen=True)
class Default:
    """A parameter's default in every block."""

    fixed: float | None = None
    anchored: bool = False  # 0 in the reference block (first group, last class), else free
    tie: Hashable = None  # equal to the others that have this tie
    doubt: str = ""  # why we do not know Mplus's default, so that the user must state it


class Structure:
    """The part that each variable plays, which the BY, ON and `|` statements decide."""

    def __init__(self, mentions: Iterable[Mention]) -> None:
        self.regressed: set[str] = set()
        self.predictors: set[str] = set()
        self.indicators: set[str] = set()
        self.measured: dict[str, list[str]] = {}  # by BY
        self.growth: dict[str, int] = {}  # each growth factor's power of time
        self.waves: dict[str, list[str]] = {}  # each growth factor's outcomes
        for mention in mentions:
            lhs, op, rhs = mention.key
            if op is Op.ON:
                self.regressed.add(split_name(lhs)[0])
                self.predictors.add(split_name(rhs)[0])
            elif op is Op.BY:
                self.indicators.add(rhs)
                listed = self.measured if mention.power is None else self.waves
                listed.setdefault(lhs, []).append(rhs)
                if mention.power is not None:
                    self.growth.setdefault(lhs, mention.power)


class Defaults:
    """The defaults of one model."""

    def __init__(
        self, cast: Cast, structure: Structure, analysis: AnalysisOptions, where: Where
    ) -> None:
        self.cast, self.structure, self.analysis, self.where = cast, structure, analysis, where
        self.mean_structure = "NOMEANSTRUCTURE" not in analysis.model
        self.repeated = {name for waves in structure.waves.values() for name in waves}
        # Without integration, a mixture's growth in categorical outcomes is latent class growth.
        self.constant = {
            factor
            for factor, waves in structure.waves.items()
            if analysis.mixture and not analysis.integration and self.any_ordinal(waves)
        }

    def any_ordinal(self, names: Iterable[str]) -> bool:
        return any(self.cast.scale(name) is Scale.ORDINAL for name in names)

    def shared(self, key: Key) -> bool:
        """Whether a parameter is equal across blocks unless a block's own section mentions it."""
        variable = split_name(key.lhs)[0]
        if key.op in (Op.MEAN, Op.THRESHOLD):
            measures = variable in self.structure.indicators and variable in self.cast.outcomes
            return measures and not {"CONFIGURAL", "METRIC"} & {*self.analysis.model}
        if key.op is Op.BY and key.rhs in self.cast.outcomes:  # second-order loadings are slopes
            return "CONFIGURAL" not in self.analysis.model
        return self.analysis.mixture

    def within_block(self) -> dict[Key, Default]:
        """Every parameter that a block has without being told, loadings and slopes aside."""
        defaults = dict(self._covariances())
        if self.mean_structure:
            defaults |= self._locations()
        for name in [*self.cast.outcomes, *self.cast.factors]:
            if self.cast.scale(name) is Scale.CONTINUOUS:
                defaults[Key(name, Op.VARIANCE)] = Default(0.0 if name in self.constant else None)
        return defaults

    def _locations(self) -> Iterator[tuple[Key, Default]]:
        process = self._ordinal_processes()
        for name, outcome in self.cast.outcomes.items():
            if outcome.scale is Scale.CONTINUOUS:
                yield Key(name, Op.MEAN), Default(0.0 if name in self.repeated else None)
            elif outcome.scale is Scale.NOMINAL:
                yield from ((Key(logit, Op.MEAN), Default()) for logit in self.cast.logits(name))
            else:
                for k in range(1, outcome.n_categories):
                    tie = (process[name], k) if name in process else None
                    yield Key(f"{name}${k}", Op.THRESHOLD), Default(tie=tie)
        for factor in self.cast.factors:
            yield Key(factor, Op.MEAN), self._factor_mean(factor)

    def _ordinal_processes(self) -> dict[str, str]:
        """The intercept factor of each categorical outcome of a growth model."""
        process: dict[str, str] = {}
        for factor, waves in self.structure.waves.items():
            if self.structure.growth[factor] == 0 and self.any_ordinal(waves):
                outcomes = [self.cast.outcomes.get(name) for name in waves]
                if len({each and (each.scale, each.n_categories) for each in outcomes}) > 1:
                    message = f"the outcomes of {factor} do not have the same number of categories."
                    raise InputError(message, self.where)
                first = next((process[name] for name in waves if name in process), factor)
                process |= dict.fromkeys(waves, first)
        return process

    def _factor_mean(self, factor: str) -> Default:
        if factor in self.repeated:
            nested = factor in self.structure.growth
            return Default(0.0, doubt=f"growth in the growth factor {factor}" if nested else "")
        if factor not in self.structure.growth:
            unequal_intercepts = {"CONFIGURAL", "METRIC"} & {*self.analysis.model}
            return Default(0.0) if unequal_intercepts else Default(anchored=True)
        # Thresholds, or the intercepts of a factor's indicators, already hold the level.
        waves = self.structure.waves[factor]
        located = self.any_ordinal(waves) or any(name in self.cast.factors for name in waves)
        return Default(anchored=located and self.structure.growth[factor] == 0)

    def _covariances(self) -> Iterator[tuple[Key, Default]]:
        if "NOCOVARIANCES" in self.analysis.model:
            return
        cast, structure = self.cast, self.structure
        names = [
            name
            for name in [*cast.factors, *cast.outcomes]
            if cast.scale(name) is Scale.CONTINUOUS
            and name not in structure.indicators
            and name not in self.constant
        ]
        exogenous = [name for name in names if name not in structure.regressed]
        factors = [name for name in exogenous if name in cast.factors]
        observed = [n for n in exogenous if n in cast.outcomes and n in structure.predictors]
        final = [n for n in names if n in structure.regressed and n not in structure.predictors]
        count = (len(factors) + len(observed)) ** 2 // 2 + len(final) ** 2 // 2
        limits.require_at_most(count, limits.MODEL_PARAMETERS, "parameters", self.where)
        # Predictors that are brought into the model covary with each other and with factors.
        # The x variables that remain covary with neither.
        for a, b in (*combinations([*factors, *observed], 2), *combinations(final, 2)):
            yield cast.covariance(a, b), Default()
