"""Put an analysis's tables, figures and reports in its results folder."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import pandas as pd

from mplus_boot.analyses.findings import Findings
from mplus_boot.report.blocks import Plot
from mplus_boot.report.figures.style import render
from mplus_boot.report.files.contents import contents_of
from mplus_boot.report.files.earlier import keep_present_report
from mplus_boot.report.files.outputs import HTML, OUTPUTS, WORD, figure_files, table_file
from mplus_boot.report.outline import build_report
from mplus_boot.report.parameters import renamed
from mplus_boot.report.render.html import html_bytes
from mplus_boot.report.render.spreadsheet import csv_bytes
from mplus_boot.report.render.word import word_bytes
from mplus_boot.results import Parameter
from mplus_boot.run.storage.folder import ResultsFolder
from mplus_boot.run.storage.published import ReportNote
from mplus_boot.study.study import Study


def write_results(findings: Findings, folder: ResultsFolder) -> list[Path]:
    """Replace an earlier command's outputs by this one's, so that none are mixed or lost."""
    files = dict(_tables(findings)) | dict(_reports(findings))
    contents = contents_of(findings)
    with folder.lock():
        folder.require_ours(files)
        last = folder.report_note()
        unannounced = list(last.unannounced) if last else []
        if (kept := keep_present_report(folder, contents)) and kept not in unannounced:
            unannounced.append(kept)
        for name in OUTPUTS:  # first, since a full disk or an open file can stop us at any of them
            folder.withdraw(name)
        note = ReportNote(findings.analysis, contents, None, unannounced)
        folder.note_report(note)
        for name, pieces in files.items():
            with folder.publish(name) as file:
                file.writelines(pieces)
        written = list(filter(None, map(folder.fingerprint, files)))
        folder.note_report(note._replace(fingerprints=written))
    return [folder.path / name for name in files]


def with_named_parameters(frames: Iterable[pd.DataFrame], study: Study) -> Iterator[pd.DataFrame]:
    """The frames with each parameter as text, under the user's own variable names."""
    shown = {name: own for model in study.models for name, own in model.data.shown.items()}

    @cache
    def text(parameter: Parameter) -> str:
        return str(renamed(parameter, shown))

    for frame in frames:
        yield (
            frame.assign(parameter=frame["parameter"].map(text)) if "parameter" in frame else frame
        )


def _tables(findings: Findings) -> Iterator[tuple[str, Iterable[bytes]]]:
    # Without the fits' times, the same study always gives the same files.
    tables: dict[str, Iterable[pd.DataFrame]] = {
        stem: [table.drop(columns="seconds", errors="ignore")]
        for stem, table in findings.tables.items()
    }
    if findings.study.settings.estimates:
        tables["estimates"] = findings.estimates()
    for stem, frames in tables.items():
        yield table_file(stem), csv_bytes(with_named_parameters(frames, findings.study))


def _reports(findings: Findings) -> Iterator[tuple[str, Iterable[bytes]]]:
    report = build_report(findings)
    blocks = (block for section in report.sections for block in section.blocks)
    pictures = {block.name: render(block.draw) for block in blocks if isinstance(block, Plot)}
    for name, picture in pictures.items():
        yield from zip(figure_files(name), ([picture.png], [picture.pdf]), strict=True)
    yield HTML, [html_bytes(report, pictures)]
    yield WORD, [word_bytes(report, pictures)]
