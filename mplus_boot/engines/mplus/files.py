"""The names and line ends of the files of a call of Mplus."""

import os

INPUT = "model.inp"
OUTPUT = "model.out"
RESULTS = "results.dat"


def with_system_line_ends(content: bytes) -> bytes:
    """As an editor on this computer would save it, which is what Mplus is known to read."""
    return content.replace(b"\r\n", b"\n").replace(b"\n", os.linesep.encode())
