"""Fits as bytes. A frame holds fits of one model to several samples, at one stage.

Its three parts can be read apart, each slower than the last: the label says which fits these are,
the heads are their figures, and the details are their estimates, their classifications and the
engine's state.
"""

import json
import struct
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import IO, Any, NamedTuple

import numpy as np

from mplus_boot.results import (
    AuxiliaryFigure,
    Classification,
    DifferenceTest,
    Estimates,
    Fault,
    FitResult,
    ItemPair,
    Op,
    Parameter,
    Restart,
    Status,
)

# The lengths of the label, heads and details, and the CRC-32 of the three.
PREFIX = struct.Struct("<IIQI")

_DETAILS = ("estimates", "classifications", "state")
_HEAD = tuple(each.name for each in fields(FitResult) if each.name not in (*_DETAILS, "are_latent"))
_STORED_HEAD = tuple("level" if name == "stage" else name for name in _HEAD)
_LENGTH = struct.Struct("<I")
_NO_ESTIMATES = Estimates()

Head = dict[str, Any]
_Shapes = list[tuple[str, str, Sequence[int]]]  # each array's name, type and shape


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
    names = [*map(sys.intern, names)]  # or `fit_of` would spend most of its time matching them
    heads = [dict(zip(names, row, strict=True)) for row in rows]
    return heads if "batched" in names else [from_format_1(head) for head in heads]


def from_format_1(head: Head) -> Head:
    """Format 1 stored no faults, and marked a batch's fits only by a note."""
    batched = any(note.startswith("Fitted in a batch") for note in head["notes"])
    return head | {"faults": [], "batched": batched}


def fit_of(head: Head, estimates: Estimates = _NO_ESTIMATES, **details: Any) -> FitResult:
    """A fit with only those details that are given."""
    values: Head = {name: tuple(v) if type(v) is list else v for name, v in head.items()}
    values["auxiliary"] = tuple(map(AuxiliaryFigure._make, head.get("auxiliary", ())))
    for name in ("class_margins", "transitions", "intraclass"):
        values[name] = tuple(map(tuple, head.get(name, ())))
    values["status"] = Status(head["status"])
    values["faults"] = tuple(map(Fault, head["faults"]))
    values["item_pairs"] = tuple(map(ItemPair._make, head.get("item_pairs", ())))
    values["difference_tests"] = tuple(map(DifferenceTest._make, head.get("difference_tests", ())))
    values["restart"] = head.get("restart") and Restart(*head["restart"])
    return FitResult(**values, estimates=estimates, **details)


def read_fits(file: IO[bytes]) -> list[FitResult]:
    """The whole fits of the frame that starts here."""
    heads = read_heads(file)
    tables, layouts = _unpack(file.read(*_LENGTH.unpack(file.read(_LENGTH.size))))
    tables = [tuple(Parameter(b, lhs, Op(op), rhs) for b, lhs, op, rhs in t) for t in tables]
    fits = []
    for head, (table, shapes, *variables) in zip(heads, layouts, strict=True):
        values, errors = _read_array(file, "<f8", (2, len(tables[table])))
        estimates, state = Estimates(tables[table], values, errors), _read_arrays(file, shapes)
        classes = tuple(Classification(name, **_read_arrays(file, own)) for name, own in variables)
        fits.append(fit_of(head, estimates, classifications=classes, state=state))
    return fits


def _encode_details(fits: Sequence[FitResult]) -> bytes:
    tables: list[tuple[Parameter, ...]] = []
    layouts = []
    arrays: list[bytes] = []

    def add(named: Mapping[str, Any]) -> _Shapes:
        own = {name: np.asarray(array) for name, array in named.items() if array is not None}
        arrays.extend(array.tobytes() for array in own.values())
        return [(name, array.dtype.str, array.shape) for name, array in own.items()]

    for fit in fits:
        estimates = fit.estimates
        if estimates.parameters not in tables:
            tables.append(estimates.parameters)
        arrays.append(np.array([estimates.values, estimates.errors], dtype="<f8").tobytes())
        shapes = add(fit.state)
        classes = [(c.variable, add(vars(c) | {"variable": None})) for c in fit.classifications]
        layouts.append((tables.index(estimates.parameters), shapes, *classes))
    layout = _pack([tables, layouts])
    return b"".join([_LENGTH.pack(len(layout)), layout, *arrays])


def _read_arrays(file: IO[bytes], shapes: _Shapes) -> dict[str, np.ndarray]:
    return {name: _read_array(file, kind, shape) for name, kind, shape in shapes}


def _read_array(file: IO[bytes], kind: str, shape: Sequence[int]) -> np.ndarray:
    array = np.empty(shape, kind)
    return np.frombuffer(file.read(array.nbytes), kind).reshape(shape).copy()


def _pack(content: object) -> bytes:
    text = json.dumps(content, separators=(",", ":"), default=lambda number: number.item())
    return zlib.compress(text.encode(), level=1)


def _unpack(packed: bytes) -> Any:
    return json.loads(zlib.decompress(packed))
