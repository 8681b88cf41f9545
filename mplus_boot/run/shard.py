"""One of several equal ranges of samples."""

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from mplus_boot.errors import InputError
from mplus_boot.run.storage.manifest import Manifest

_OTHER_SAMPLES = "other samples, from another version of numpy or other original fits"


class Shard(NamedTuple):
    number: int  # from 1 on
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"--shard takes I/N with I from 1 to N, such as 2/4, not `{text}`.")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"shard-{self.number}-of-{self.of}"

    def share(self, numbers: range) -> range:
        count = len(numbers)
        return numbers[count * (self.number - 1) // self.of : count * self.number // self.of]


def describe_shards(ours: Manifest, others: Mapping[Shard, Manifest]) -> str:
    """Which shards rest on other keys than ours, and why. Empty if none does."""
    lines = [
        f"  shard {shard.number}/{shard.of}: "
        + (" ".join(theirs.engine) if theirs.engine != ours.engine else _OTHER_SAMPLES)
        for shard, theirs in others.items()
        if theirs.basis != ours.basis
    ]
    lead = (
        f"Note: this shard's fits (engine: {' '.join(ours.engine)}) cannot be joined with all of "
        "the others'. There is no full report until these shards are run again in the same way:"
    )
    return "\n".join([lead, *lines]) if lines else ""
