"""Fits as bytes. A frame holds fits of one model to several samples, at one stage.

Its three parts can be read apart, each slower than the last: the label says which fits these are,
the heads are their figures, and the details are their estimates and the engine's state.
"""

import json
import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from operator import attrgetter
from typing import IO, Any, NamedTuple

import numpy as np

from mplus_boot.results import Estimates, Fault, FitResult, Op, Parameter, Status

# The lengths of the label, heads and details, and the CRC-32 of the three.
PREFIX = struct.Struct("<IIQI")

_HEAD = tuple(each.name for each in fields(FitResult) if each.name not in ("estimates", "state"))
_STORED_HEAD = tuple("level" if name == "stage" else name for name in _HEAD)
_LENGTH = struct.Struct("<I")
_NO_ESTIMATES = Estimates()

Head = dict[str, Any]


class FrameLabel(NamedTuple):
    key: str  # of the fit set
    samples: Sequence[int]
    seconds: float  # that they took together
    run: str  # the run that made them
    open: Sequence[int]  # samples whose fit that run might escalate


def encode(label: FrameLabel, fits: Sequence[FitResult]) -> bytes:
    heads = _pack([_STORED_HEAD, *map(attrgetter(*_HEAD), fits)])
    parts = (json.dumps(label._asdict()).encode(), heads, _encode_details(fits))
    body = b"".join(parts)
    return PREFIX.pack(*map(len, parts), zlib.crc32(body)) + body


def scan(file: IO[bytes], size: int) -> Iterator[tuple[int, FrameLabel]]:
    """The position and label of each frame from here on, up to the first damaged one."""
    while size - (position := file.tell()) >= PREFIX.size:
        *lengths, checksum = PREFIX.unpack(file.read(PREFIX.size))
        if not 0 < sum(lengths) <= size - file.tell():
            return
        body = file.read(sum(lengths))
        if zlib.crc32(body) != checksum:
            return
        try:
            label = FrameLabel(**json.loads(body[: lengths[0]]))
        except ValueError:  # the checksum does not cover how the body is divided
            return
        yield position, label


def read_heads(file: IO[bytes]) -> list[Head]:
    """The heads of the frame that starts here. Leaves the file at the details."""
    label_size, heads_size, _, _ = PREFIX.unpack(file.read(PREFIX.size))
    file.read(label_size)
    names, *rows = _unpack(file.read(heads_size))
    names[names.index("level")] = "stage"
    heads = [dict(zip(names, row, strict=True)) for row in rows]
    return heads if "batched" in names else [from_format_1(head) for head in heads]


def from_format_1(head: Head) -> Head:
    """Format 1 stored no faults, and marked a batch's fits only by a note."""
    batched = any(note.startswith("Fitted in a batch") for note in head["notes"])
    return head | {"faults": [], "batched": batched}


def fit_of(head: Head) -> FitResult:
    """A fit without its estimates and state."""
    values: Head = {name: tuple(v) if type(v) is list else v for name, v in head.items()}
    values["status"] = Status(head["status"])
    values["faults"] = tuple(map(Fault, head["faults"]))
    return FitResult(**values, estimates=_NO_ESTIMATES)


def read_fits(file: IO[bytes]) -> list[FitResult]:
    """The whole fits of the frame that starts here."""
    heads = read_heads(file)
    tables, layouts = _unpack(file.read(*_LENGTH.unpack(file.read(_LENGTH.size))))
    tables = [tuple(Parameter(b, lhs, Op(op), rhs) for b, lhs, op, rhs in t) for t in tables]
    fits = []
    for head, (table, shapes) in zip(heads, layouts, strict=True):
        values, errors = _read_array(file, "<f8", (2, len(tables[table])))
        state = {name: _read_array(file, kind, shape) for name, kind, shape in shapes}
        estimates = Estimates(tables[table], values, errors)
        fits.append(replace(fit_of(head), estimates=estimates, state=state))
    return fits


def _encode_details(fits: Sequence[FitResult]) -> bytes:
    tables: list[tuple[Parameter, ...]] = []
    layouts = []
    arrays = []
    for fit in fits:
        estimates = fit.estimates
        if estimates.parameters not in tables:
            tables.append(estimates.parameters)
        state = {name: np.asarray(array) for name, array in fit.state.items()}
        shapes = [(name, array.dtype.str, array.shape) for name, array in state.items()]
        layouts.append((tables.index(estimates.parameters), shapes))
        arrays.append(np.array([estimates.values, estimates.errors], dtype="<f8").tobytes())
        arrays += [array.tobytes() for array in state.values()]
    layout = _pack([tables, layouts])
    return b"".join([_LENGTH.pack(len(layout)), layout, *arrays])


def _read_array(file: IO[bytes], kind: str, shape: Sequence[int]) -> np.ndarray:
    array = np.empty(shape, kind)
    return np.frombuffer(file.read(array.nbytes), kind).reshape(shape).copy()


def _pack(content: object) -> bytes:
    text = json.dumps(content, separators=(",", ":"), default=lambda number: number.item())
    return zlib.compress(text.encode(), level=1)


def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
