"""Keeps a report that a new one is about to replace, unless the new one extends it."""

import filecmp
import shutil
import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path

from mplus_boot.report.files.contents import extends
from mplus_boot.report.files.outputs import EARLIER, HTML, OUTPUTS, WORD
from mplus_boot.run.storage.disk import cannot_write, patiently, seal
from mplus_boot.run.storage.published import OutputFolder, ReportNote


def keep_present_report(folder: OutputFolder, new_contents: Mapping[str, int]) -> str | None:
    """Copy the folder's report and tables if need be, and return the name of their folder."""
    names = folder.ours(OUTPUTS)
    note = _note_on(folder, names)
    if not names or (note and extends(new_contents, note.contents)):
        return None
    try:
        copies = (path for path in sorted((folder.path / EARLIER).glob("*")) if path.is_dir())
        same = next((path for path in copies if _holds(path, folder, names)), None)
        return (same or _copy(folder, names, note)).name
    except OSError as error:
        raise cannot_write(folder.path / EARLIER, error) from error


def where_kept(folder: OutputFolder) -> list[str]:
    """A line for each report that has been kept since the user was last told."""
    note = folder.report_note()
    return [
        f"The earlier report and its tables are kept in {folder.path / EARLIER / name}."
        for name in (note.unannounced if note else ())
    ]


def mark_as_announced(folder: OutputFolder) -> None:
    with folder.lock():
        if (note := folder.report_note()) and note.unannounced:
            folder.note_report(note._replace(unannounced=()))


def _note_on(folder: OutputFolder, names: Sequence[str]) -> ReportNote | None:
    """The store's note, unless these are the files of another report than it describes."""
    note = folder.report_note()
    if note is None or note.fingerprints is None:
        return note
    return note if set(map(folder.fingerprint, names)) <= set(note.fingerprints) else None


def _holds(copy: Path, folder: OutputFolder, names: Sequence[str]) -> bool:
    """Whether this is a copy of the same report. Two Word files of it differ in their dates."""
    compared = [name for name in names if name != WORD or HTML not in names]
    same, _, _ = filecmp.cmpfiles(folder.path, copy, compared, shallow=False)
    return same == compared and all((copy / name).is_file() for name in names)


def _copy(folder: OutputFolder, names: Sequence[str], note: ReportNote | None) -> Path:
    """The new folder appears whole or not at all."""
    draft = folder.home / "earlier-report"
    shutil.rmtree(draft, ignore_errors=True)
    for name in names:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder.path / name).open("rb") as source, (draft / name).open("wb") as file:
            shutil.copyfileobj(source, file)
            seal(file)
        shutil.copystat(folder.path / name, draft / name)
    written = time.localtime((folder.path / names[0]).stat().st_mtime)
    stem = time.strftime("%Y-%m-%d-%H%M", written) + (f"-{note.analysis}" if note else "")
    paths = (folder.path / EARLIER / (f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    target = next(path for path in paths if not path.exists())
    target.parent.mkdir(exist_ok=True)
    patiently(lambda: draft.rename(target))
    return target
