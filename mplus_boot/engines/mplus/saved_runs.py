"""The files of Mplus's runs that the user may want to read. Only their owner can open them."""

import re
import threading
import uuid
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mplus_boot.digest import digest
from mplus_boot.engines.mplus.files import INPUT, OUTPUT, RESULTS
from mplus_boot.errors import MachineError
from mplus_boot.files import cause_of, make_private, make_private_folder, private_opener
from mplus_boot.study.model import Model

if TYPE_CHECKING:
    from mplus_boot.engines.mplus.launch import MplusCall

KEPT = "mplus-files"  # their folder, in the results folder
_MOST_FOLDERS = 20
_RUNS_AN_ARCHIVE = 250  # adding a run rereads the archive's index
_DATA_FILE = re.compile(r"(data|group[0-9]+|rep[0-9]+)\.dat")  # as `render` names them
_RUN_FOLDER = re.compile(
    r"(original|difftest|no-bootstrap|(sample|batch-from)-[0-9]+)(-nochisquare)?"
    r"-[0-9a-f]{8}(_[0-9a-f]{8})?"
)
_TAG_LENGTH = 8
_NAME_LENGTH = 40  # of a model in its folder's name, as Windows limits a path's length
_COPYING_SECONDS = 60  # a data file that is younger than its neighbours by more has been edited


def run_folder(kept: Path, model: Model, label: str, key: str) -> Path:
    """Where one run's files go. Its name ends in the start of its data's checksum."""
    name = re.sub(r"[^\w-]", "_", model.name)
    if len(name) > _NAME_LENGTH:  # long names often differ only at their ends
        name = f"{name[: _NAME_LENGTH - 7]}-{digest(model.name)[:6]}"
    return kept / f"model-{name}" / f"{label}-{key[:8]}_{model.data.checksum[:_TAG_LENGTH]}"


def keep(call: "MplusCall", folder: Path, names: Sequence[str]) -> None:
    """Copy these files of a call, and what Mplus wrote."""
    with _writing_to(folder):
        make_private_folder(folder)
        with suppress(PermissionError):  # another user's shard has kept this same run
            for file in _files(call, names):
                with open(folder / file.name, "wb", opener=private_opener) as copy:
                    copy.write(file.read_bytes())


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(f"cannot keep Mplus's files in {folder} ({cause_of(error)}).") from error


def remove_data(output: Path) -> None:
    """Delete the data that were kept beside this output."""
    for path in output.parent.glob("*.dat"):
        with suppress(OSError):  # they are private, and go when the study's data change
            path.unlink()


def make_all_private(kept: Path) -> None:
    """For files that were kept, or copied here, with wider permissions."""
    for path in _data_files(kept):
        make_private(path)
        make_private(path.parent)


def remove_other_data(kept: Path, checksums: Collection[str | None]) -> None:
    """Delete the copies of all but these data sets. None stands for folders that name none."""
    tags = {(checksum or "")[:_TAG_LENGTH] for checksum in checksums}
    for path in _data_files(kept):
        with suppress(OSError):  # the next command tries again
            if path.parent.name.partition("_")[2] not in tags and not _is_edited(path):
                path.unlink()


def _data_files(kept: Path) -> Iterator[Path]:
    """The data that we kept beside inputs and outputs, and none that the user put there."""
    for path in kept.glob("model-*/*/*.dat"):
        if _DATA_FILE.fullmatch(path.name) and _RUN_FOLDER.fullmatch(path.parent.name):
            yield path


def _is_edited(data: Path) -> bool:
    beside = [file for name in (INPUT, OUTPUT) if (file := data.with_name(name)).is_file()]
    return any(data.stat().st_mtime > f.stat().st_mtime + _COPYING_SECONDS for f in beside)


class Failures:
    """Keeps a model's first failures in folders, and the rest in a few zip files.

    Clusters limit the number of files. Each process has archives of its own.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._archive = ""
        self._runs: set[str] = set()

    def keep(self, call: "MplusCall", folder: Path) -> None:
        with self._lock, _writing_to(folder.parent):
            folder.parent.mkdir(parents=True, exist_ok=True)
            if folder.is_dir() or len([*folder.parent.iterdir()]) < _MOST_FOLDERS:
                keep(call, folder, [INPUT])
            elif folder.name not in self._runs:
                self._add_to_archive(call, folder)

    def _add_to_archive(self, call: "MplusCall", folder: Path) -> None:
        if len(self._runs) % _RUNS_AN_ARCHIVE == 0:
            self._archive = f"more-failures-{uuid.uuid4().hex[:8]}.zip"
            (folder.parent / self._archive).touch(mode=0o600)
        with zipfile.ZipFile(folder.parent / self._archive, "a", zipfile.ZIP_DEFLATED) as archive:
            for file in _files(call, [INPUT]):
                archive.write(file, f"{folder.name}/{file.name}")
        self._runs.add(folder.name)


def _files(call: "MplusCall", names: Sequence[str]) -> Iterator[Path]:
    return filter(Path.is_file, (call.folder / name for name in [*names, OUTPUT, RESULTS]))
