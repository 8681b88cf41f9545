"""Reading users' text files, and finding our own."""

import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path

from mplus_boot import limits
from mplus_boot.errors import InputError, Where

PACKAGE = Path(__file__).parent
# The wheel carries templates/ inside the package; a checkout has it one level up.
TEMPLATES = (
    PACKAGE / "templates" if (PACKAGE / "templates").is_dir() else PACKAGE.parent / "templates"
)
STORE = "mplus-boot-store"  # in a results folder
_IN_RESULTS = rf"(?:{STORE}|mplus-files|selected-model)/|inputs/[0-9]{{2,}}-[^/]*$"
# What marks a folder that we wrote into, and our Mplus files there. Shared results lack the store.
_OURS = {STORE: _IN_RESULTS, "originals.csv": _IN_RESULTS, "doctor.txt": r"[^/]+/[^/]+/model\.\w+$"}
_ENCODINGS = ("utf-8", "cp1252", "latin-1")  # the first that fits, unless a byte-order mark tells
# Unless an administrator lifts its limit of 259 characters, Windows makes no longer folder.
_LONGEST_FOLDER = 247 if sys.platform == "win32" else sys.maxsize


def cause_of(error: OSError) -> str:
    """The system's words. Windows says of a path that is too long only that it is not there."""
    paths = [Path(name).absolute() for name in (error.filename, error.filename2) if name]
    length = max((len(str(path)) for path in paths), default=0)
    is_unexplained = isinstance(error, FileNotFoundError) and length > _LONGEST_FOLDER
    if not is_unexplained:
        return error.strerror or str(error)
    return (
        f"a path of {length} characters may be too long for Windows: move the folder nearer to the "
        "top of its drive"
    )


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a user's file of at most `limit` bytes."""
    where = Where(str(path))
    try:
        limits.require_at_most(path.stat().st_size, limit, "bytes", where)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read this file ({cause_of(error)}).", where) from error


def read_text(path: Path, limit: int = limits.INPUT_BYTES) -> str:
    """A user's text file, in any encoding that their editor saves, with line feeds as line ends."""
    return decode(read_bytes(path, limit)).replace("\r\n", "\n").replace("\r", "\n")


def decode(content: bytes, declared: str | None = None) -> str:
    """Bytes as text. `declared` is the encoding that their file names, if any."""
    from bs4 import UnicodeDammit  # late, as worker processes read no text

    encodings = (declared, *_ENCODINGS) if declared else _ENCODINGS
    # It logs a warning if there is no content.
    return (content and UnicodeDammit(content, user_encodings=encodings).unicode_markup) or ""


def users_files(folder: Path, suffix: str) -> list[Path]:
    """Those in and below a folder, without hidden ones and those that we put there."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        found += [path for path in paths if path.suffix.lower() == suffix]
    own = (path for path in found if not _is_ours(path.relative_to(folder), folder))
    return sorted(own, key=natural_order)


def _is_ours(path: Path, folder: Path) -> bool:
    return any(
        re.match(ours, path.relative_to(each).as_posix()) and (folder / each / mark).exists()
        for each in path.parents
        for mark, ours in _OURS.items()
    )


def make_private_folder(path: Path) -> None:
    """A folder for copies of data, which only its owner may open. Its parents are ordinary."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def make_private(path: Path) -> None:
    """Take away all access but its owner's, if this is ours and the system has such modes."""
    with suppress(OSError):
        if not path.is_symlink() and (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & 0o700)


def private_opener(path: str, flags: int) -> int:
    """For `open`: a new file is its owner's alone from the start."""
    return os.open(path, flags, 0o600)


def resolve_path(folder: Path, name: str) -> Path:
    """A path as typed on any system, starting from `folder`."""
    return folder / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111 (never raises)


def natural_order(path: Path) -> str:
    """Sorts m2 before m10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path).casefold())
