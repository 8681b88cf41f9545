"""Writing files so that a reader, or a rerun after a crash, never sees half of one."""

import json
import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from mplus_boot.errors import MachineError
from mplus_boot.files import make_private_folder, private_opener

_PAUSES = (0.01, 0.05, 0.2, 0.5)

T = TypeVar("T")


def unique_name() -> str:
    """A name that no other process on any computer has. Names sort by age."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(4)}"


@contextmanager
def draft(folder: Path, private: bool = False) -> Iterator[tuple[IO[bytes], Path]]:
    """An open file in `folder` and its path. It is deleted unless the caller renames it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{unique_name()}.part"
    try:
        with open(path, "xb", opener=private_opener if private else None) as file:
            yield file, path
    finally:
        with suppress(OSError):
            path.unlink()


def seal(file: IO[bytes]) -> None:
    """Close a file once its content would outlast a power cut."""
    file.flush()
    os.fsync(file.fileno())
    file.close()


def patiently(action: Callable[[], T]) -> T:
    """Windows refuses a file for as long as `status`, a virus scanner or OneDrive reads it."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def write_whole(path: Path, content: bytes | bytearray, private: bool = False) -> None:
    """Write one of the store's files by atomic rename."""
    try:
        if private:
            make_private_folder(path.parent)
        with draft(path.parent, private) as (file, temporary):
            file.write(content)
            seal(file)
            patiently(lambda: temporary.replace(path))
    except OSError as error:
        raise cannot_write(path.parent, error) from error


def cannot_write(path: Path, error: OSError) -> MachineError:
    return MachineError(
        f"cannot write to {path} ({error.strerror}). "
        "Mend that, and the same command goes on from the fits that are saved."
    )


def write_json(path: Path, content: Any) -> None:
    write_whole(path, json.dumps(content).encode())


def read_json(path: Path) -> Any:
    """The content of one of the store's files, or None if it is gone or damaged."""
    try:
        return json.loads(patiently(path.read_bytes))
    except (OSError, ValueError):
        return None
