"""The folder with the selected model's input, beside a copy of its data.

Users will edit the input, so an edited one never stops a command: ours takes the next free name.
A data file is named by its data's checksum and its own content. So the name shows whether a run
still needs it and whether it was edited, and an older input can never read other data.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from mplus_boot.analyses.findings import Findings
from mplus_boot.digest import digest
from mplus_boot.files import make_private, make_private_folder
from mplus_boot.run.storage.disk import cannot_write, write_whole
from mplus_boot.run.storage.published import OutputFolder

SELECTED = "selected-model"
_OF_THE_CHECKSUM, _OF_THE_CONTENT = 5, 6  # characters in a data file's name
_DATA_FILE = re.compile(r"data_([0-9a-f]{5})[0-9a-f]{6}\.dat")


class SelectedInput(NamedTuple):
    stem: str  # of the input's name
    content: bytes
    data: Mapping[str, bytes]  # by the files' names


def replace_selected(findings: Findings, folder: OutputFolder, new: SelectedInput | None) -> None:
    """Withdraw our earlier input, and write this one. Call it with the folder's lock."""
    if is_another_users(folder):
        return
    home = folder.path / SELECTED
    for path in home.glob("*.inp"):
        folder.withdraw(f"{SELECTED}/{path.name}")
    if new:
        try:
            make_private_folder(home)
            for name, content in new.data.items():
                if not _is_as_written(home / name):
                    folder.require_ours([f"{SELECTED}/{name}"])
                    write_whole(home / name, content, private=True)
        except OSError as error:
            raise cannot_write(home, error) from error
        names = (f"{new.stem}-{n}.inp" if n > 1 else f"{new.stem}.inp" for n in count(1))
        free = next(name for name in names if not os.path.lexists(home / name))
        with folder.publish(f"{SELECTED}/{free}") as file:
            file.write(new.content)
    tidy_selected(folder, {model.data.checksum for model in findings.study.models})


def tidy_selected(folder: OutputFolder, checksums: Collection[str | None]) -> None:
    """Delete our copies of other data than these, and those that no input reads."""
    home = folder.path / SELECTED
    current = {(checksum or "")[:_OF_THE_CHECKSUM] for checksum in checksums}
    with suppress(OSError):  # the next command tries again
        inputs = b"".join(path.read_bytes() for path in home.glob("*.inp") if path.is_file())
        for path in filter(_is_as_written, home.glob("*.dat")):
            is_current = any(path.name.startswith(f"data_{tag}") for tag in current)
            if is_current and path.name.encode() in inputs:
                make_private(path)
            else:
                path.unlink()


def is_another_users(folder: OutputFolder) -> bool:
    home = folder.path / SELECTED
    return home.is_dir() and not os.access(home, os.R_OK | os.X_OK)


def data_name(checksum: str, content: bytes) -> str:
    tag = digest(content.decode("latin-1"))[:_OF_THE_CONTENT]
    return f"data_{checksum[:_OF_THE_CHECKSUM]}{tag}.dat"


def _is_as_written(path: Path) -> bool:
    match = _DATA_FILE.fullmatch(path.name)
    return bool(match and path.is_file() and data_name(match[1], path.read_bytes()) == path.name)
