"""A shard is one of several equal ranges of the samples, which one computer fits."""

import re
from typing import NamedTuple, Self

from mplus_boot.errors import InputError
from mplus_boot.run.storage.folder import Run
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

    def conflicts(self, run: Run, ours: Manifest) -> str:
        """A message that names the shards whose fits have other keys than ours, or nothing."""
        lines = []
        for other in (Shard(number, self.of) for number in range(1, self.of + 1)):
            theirs = None if other == self else Manifest.load(run.manifest_path(str(other)))
            if theirs and theirs.basis != ours.basis:
                why = _OTHER_SAMPLES if theirs.engine == ours.engine else " ".join(theirs.engine)
                lines.append(f"  shard {other.number}/{other.of}: {why}")
        lead = (
            f"Note: this shard's fits (engine: {' '.join(ours.engine)}) cannot be joined with all "
            "of the others'. There is no full report until these shards are run again in the same "
            "way:"
        )
        return "\n".join([lead, *lines]) if lines else ""
