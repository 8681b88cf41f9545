"""What a run saves for each replication: the RESULTS file, and the messages of TECH9."""

import re
from collections.abc import Sequence

from mplus_boot.engines.mplus.outputs.output import Output
from mplus_boot.engines.mplus.outputs.sections import number

_BLOCK = re.compile(r"Parameter estimates|Standard errors|Standardized|.*standardized coeff")
_REPLICATION = re.compile(r"(?m)^ *+(\d{1,9}) *+$")
_OPENER = re.compile(r"REPLICATION ++(\d{1,9}):|Errors for replication with data file\s++(\S++)")
_AFTER_TECH9 = r"TECHNICAL \d|RESULTS SAVING|SAVEDATA INFORMATION|THE FOLLOWING DATA SET|MUTHEN"

Figures = dict[str, float]  # of one replication, under the labels of `Order of data`


def read_results(text: str, output: Output) -> dict[int, Figures]:
    """The figures of each complete record, by replication. A single run's is number 1."""
    items = _order_of_data(output)
    labels = [item for item in items if item != "Replication number" and not _BLOCK.match(item)]
    blocks = sum(bool(_BLOCK.match(item)) for item in items)
    _, *pieces = _REPLICATION.split(text if "Replication number" in items else f"1\n{text}")
    records = {}
    for replication, record in zip(pieces[::2], pieces[1::2], strict=True):
        values = [value for value in map(number, record.split()) if value is not None]
        size, spare = divmod(len(values) - len(labels), blocks or 1)
        if labels and size > 0 and not spare and len(values) == len(record.split()):
            records[int(replication)] = dict(zip(labels, values[-len(labels) :], strict=True))
    return records


def _order_of_data(output: Output) -> list[str]:
    body = output.analysis.first("RESULTS SAVING INFORMATION").body
    listed = body.partition("Order of data")[2].partition("Save file")[0]
    items = (" ".join(line.split()) for line in listed.split("\n"))
    return [item for item in items if item and not item.startswith("(")]


def replication_messages(output: Output, files: Sequence[str]) -> dict[int, str] | None:
    """TECH9's text for each replication that has any, or None if it cannot be accounted for."""
    tech9 = output.analysis.part("TECHNICAL 9 OUTPUT", _AFTER_TECH9)
    if not tech9:
        return None
    opening, *pieces = _OPENER.split(tech9.text)
    if opening.partition("OUTPUT")[2].replace("(if any)", "").split()[5:]:
        return None  # more than `Error messages for each replication`: a layout we do not know
    messages: dict[int, str] = {}
    for written, file, text in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if written is None and file.rstrip(":") not in files:
            return None
        replication = int(written) if written else files.index(file.rstrip(":")) + 1
        messages[replication] = messages.get(replication, "") + text
    return messages
