"""Put an analysis's tables, figures and reports in its results folder.

A report that a new one is about to replace is kept, unless the new one extends it.
"""

import filecmp
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import pandas as pd

from mplus_boot.analyses.findings import Findings
from mplus_boot.files import make_private_folder
from mplus_boot.report.elements import Plot
from mplus_boot.report.files.contents import contents_of, extends
from mplus_boot.report.files.selected import replace_selected
from mplus_boot.report.files.unchanged import note_screen
from mplus_boot.report.render.spreadsheet import csv_bytes
from mplus_boot.results import Parameter
from mplus_boot.run.storage.disk import cannot_write, patiently, seal
from mplus_boot.run.storage.published import OutputFolder, ReportNote
from mplus_boot.study.study import Study
from mplus_boot.summaries.tables import TABLES, CaseClass, SampleEstimate

FIGURES = (
    *("rates", "gaps", "stability", "classes", "flows", "differences", "power", "elbow"),
    *("fitted", "individuals", "transitions"),
)
HTML, WORD = "report.html", "report.docx"
# Private, as copies of the data are.
_OF_CASES = (f"{CaseClass.stem}.csv", "figures/individuals.png", "figures/individuals.pdf")
EARLIER = "earlier-reports"  # the folder for reports that a later one would have overwritten
OUTPUTS = (
    *(HTML, WORD),
    *(f"{row_type.stem}.csv" for row_types in TABLES.values() for row_type in row_types),
    *(f"figures/{name}.{ending}" for name in FIGURES for ending in ("png", "pdf")),
)


def write_results(findings: Findings, folder: OutputFolder, source: str = "") -> None:
    """Replace an earlier command's outputs by this one's, so that none are mixed or lost.

    With the findings' `source`, a later command can tell that it has nothing to write.
    """
    # Late, as these load matplotlib and the reader of Mplus's outputs.
    from mplus_boot.report.files.selected_input import REMARK, selected_input
    from mplus_boot.report.outline import screen

    shown = screen(findings) if source else []
    if selected := selected_input(findings, folder):
        findings = replace(findings, remarks=(*findings.remarks, REMARK))
    files = dict(_tables(findings)) | dict(_reports(findings))
    contents = contents_of(findings)
    with folder.lock():
        folder.require_ours(files)
        last = folder.report_note()
        unannounced = list(last.unannounced) if last else []
        if (kept := _keep_present_report(folder, contents)) and kept not in unannounced:
            unannounced.append(kept)
        for name in OUTPUTS:  # first, since a full disk or an open file can stop us at any of them
            folder.withdraw(name)
        note = ReportNote(findings.analysis, contents, None, unannounced)
        folder.note_report(note)
        replace_selected(findings, folder, selected)
        for name, pieces in files.items():
            with folder.publish(name, private=name in _OF_CASES) as file:
                file.writelines(pieces)
        written = list(filter(None, map(folder.fingerprint, files)))
        folder.note_report(note._replace(fingerprints=written))
        note_screen(folder, OUTPUTS, source, shown)


def with_named_parameters(frames: Iterable[pd.DataFrame], study: Study) -> Iterator[pd.DataFrame]:
    """The frames with each parameter as text, under the user's own variable names."""
    shown = {name: own for model in study.models for name, own in model.data.shown.items()}

    @cache
    def text(parameter: Parameter) -> str:
        return str(parameter.renamed(shown))

    for frame in frames:
        has_parameters = "parameter" in frame
        yield frame.assign(parameter=frame["parameter"].map(text)) if has_parameters else frame


def _tables(findings: Findings) -> Iterator[tuple[str, Iterable[bytes]]]:
    # Without the fits' times, the same study always gives the same files.
    tables: dict[str, Iterable[pd.DataFrame]] = {
        stem: [table.drop(columns="seconds", errors="ignore")]
        for stem, table in findings.tables.items()
    }
    if findings.study.settings.estimates:
        tables[SampleEstimate.stem] = findings.estimates()
    for stem, frames in tables.items():
        yield f"{stem}.csv", csv_bytes(with_named_parameters(frames, findings.study))


def _reports(findings: Findings) -> Iterator[tuple[str, Iterable[bytes]]]:
    # Loading matplotlib and python-docx takes a second, which commands without a report are spared.
    from mplus_boot.report.figures.style import render
    from mplus_boot.report.outline import build_report
    from mplus_boot.report.render.html import html_bytes
    from mplus_boot.report.render.word import word_bytes
    from mplus_boot.report.sections.growth import plots_of_cases

    report = build_report(findings)
    elements = (element for section in report.sections for element in section.elements)
    pictures = {
        element.name: render(element.draw) for element in elements if isinstance(element, Plot)
    }
    of_cases = {plot.name: render(plot.draw) for plot in plots_of_cases(findings)}
    for name, picture in (pictures | of_cases).items():
        yield f"figures/{name}.png", [picture.png]
        yield f"figures/{name}.pdf", [picture.pdf]
    yield HTML, [html_bytes(report, pictures)]
    yield WORD, [word_bytes(report, pictures)]


def _keep_present_report(folder: OutputFolder, new_contents: Mapping[str, int]) -> str | None:
    """Copy the folder's report and tables if need be, and return the name of their folder."""
    names = folder.ours(OUTPUTS)
    note = _note_on(folder, names)
    if not names or (note and extends(new_contents, note.contents)):
        return None
    return _keep(folder, names, note.analysis if note else "").name


def replace_files(folder: OutputFolder, files: Mapping[str, bytes], command: str) -> Path | None:
    """Write a command's files, and return where its earlier ones are kept, if they differ."""
    with folder.lock():
        names = folder.ours(files)
        differ = any((folder.path / name).read_bytes() != files[name] for name in names)
        kept = _keep(folder, names, command) if differ else None
        for name, content in files.items():
            with folder.publish(name) as file:
                file.write(content)
    return kept


def _keep(folder: OutputFolder, names: Sequence[str], command: str) -> Path:
    """The folder among the earlier reports that has a copy of these files."""
    try:
        copies = (path for path in sorted((folder.path / EARLIER).glob("*")) if path.is_dir())
        same = next((path for path in copies if _holds(path, folder, names)), None)
        return same or _copy(folder, names, command)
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


def _copy(folder: OutputFolder, names: Sequence[str], command: str) -> Path:
    """The new folder appears whole or not at all."""
    draft = folder.home / "earlier-report"
    shutil.rmtree(draft, ignore_errors=True)
    make_private_folder(draft)  # until each copy has its file's permissions
    for name in names:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder.path / name).open("rb") as source, (draft / name).open("wb") as file:
            shutil.copyfileobj(source, file)
            seal(file)
        shutil.copystat(folder.path / name, draft / name)
    shutil.copymode(folder.path, draft)
    written = time.localtime((folder.path / names[0]).stat().st_mtime)
    stem = time.strftime("%Y-%m-%d-%H%M", written) + (f"-{command}" if command else "")
    paths = (folder.path / EARLIER / (f"{stem}-{n}" if n > 1 else stem) for n in count(1))
    target = next(path for path in paths if not path.exists())
    target.parent.mkdir(exist_ok=True)
    patiently(lambda: draft.rename(target))
    return target
