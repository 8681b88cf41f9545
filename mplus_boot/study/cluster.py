"""The study file's settings for Slurm."""

import re
from typing import Annotated

from pydantic import PositiveInt, field_validator

from mplus_boot.study.file.schema import Listed, Section

_TIME = re.compile(r"(?:([0-9]{1,4})-)?([0-9]{1,6}(?::[0-9]{1,2}){0,2})")
_MEMORY = re.compile(r"([0-9]{1,9}) ?([KMGT]?)B?")


class SlurmSettings(Section):
    """What each job asks for."""

    partition: str | None = None
    account: str | None = None
    time: str = "2:00:00"
    memory: str = "2G"
    max_jobs: PositiveInt | None = None  # running at once
    array_size: PositiveInt | None = None  # queued at once, where a quota is below Slurm's limit
    options: Annotated[tuple[str, ...], Listed] = ()  # more arguments for sbatch
    setup: Annotated[tuple[str, ...], Listed] = ()  # shell lines that start each job

    @field_validator("time")
    @classmethod
    def _slurm_time(cls, text: str) -> str:
        if not (_TIME.fullmatch(text) and _seconds(text)):
            raise ValueError("write the time as Slurm does: 90 (minutes), 2:00:00 or 1-12:00:00.")
        return text

    @field_validator("memory")
    @classmethod
    def _slurm_memory(cls, text: str) -> str:
        if match := _MEMORY.fullmatch(text.upper()):
            return match[1] + match[2]
        raise ValueError("write the memory as a whole number and a unit, such as 2G or 500M.")

    @field_validator("options")
    @classmethod
    def _long_options(cls, options: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.match(r"--[a-z][a-z-]*+(=|$)", option) for option in options):
            raise ValueError("write each sbatch option in its long form, such as --qos=long.")
        return options

    @property
    def seconds(self) -> int:
        """The time limit."""
        return _seconds(self.time)


def _seconds(time: str) -> int:
    days, _, clock = time.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return 86400 * int(days or 0) + sum(p * unit for p, unit in zip(parts, units, strict=False))
