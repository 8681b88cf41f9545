"""Everything about a study but its models and data."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from mplus_boot import limits
from mplus_boot.results import CRITERIA
from mplus_boot.study.cluster import SlurmSettings
from mplus_boot.study.file.schema import AnyCase, Listed, Section, Words
from mplus_boot.study.methods import ParametricSettings, PowerSettings, SelectionRule, SplitSettings

Starts = Annotated[tuple[NonNegativeInt, NonNegativeInt], Words]


class Pair(Section):
    """Two nested models, by name."""

    restricted: str
    full: str

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, dict) and len(given) == 1:  # `m5: m4`, which YAML takes apart
            given = next(iter(given.items()))
        elif isinstance(given, str):
            given = [name.strip() for name in given.split(":")]
        if not isinstance(given, list | tuple):
            return given
        if len(given) != 2:
            raise ValueError("write each pair as RESTRICTED:FULL, such as m5:m4.")
        return {"restricted": given[0], "full": given[1]}


class Settings(Section):
    """The study file's keys, after the command line has had its say."""

    title: str = ""
    samples: Annotated[int, Field(ge=0, le=limits.SAMPLES)] | None = None  # None: the default
    seed: NonNegativeInt = 1
    # The first leads the report.
    criteria: Annotated[tuple[str, ...], Words, Field(min_length=1)] = ("bic", "aic", "sabic")
    rules: dict[str, SelectionRule] = Field(default_factory=dict)
    nested: Annotated[tuple[Pair, ...], Listed] = ()
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    common_rows: bool = False
    real_values: Annotated[tuple[float, ...], Words] = ()  # scores that look like missing codes
    estimates: bool = False  # write estimates.csv

    engine: Annotated[Literal["auto", "mplus", "python"], AnyCase] = "auto"
    jobs: PositiveInt | None = None  # None: every core that we may use
    mplus: Annotated[tuple[str, ...], Listed] = ()  # the executable, or a command's arguments
    # The Mplus engine's ladder.
    starts: Annotated[tuple[Starts, ...], Listed, Field(min_length=1)] = ((100, 10), (4000, 40))
    effort: Annotated[int, Field(ge=1, le=1000)] = 1  # multiplies the Python engine's starts
    timeout: PositiveFloat | None = None  # seconds for one Mplus run
    keep: Annotated[Literal["failures", "all"], AnyCase] = "failures"
    batch: bool = False

    parametric: ParametricSettings = ParametricSettings()
    power: PowerSettings = PowerSettings()
    split: SplitSettings = SplitSettings()
    slurm: SlurmSettings = SlurmSettings()

    @field_validator("criteria")
    @classmethod
    def _criteria_in_any_case(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(n.lower() if n.lower() in CRITERIA else n for n in names))
