"""The report as one HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Mapping

from mplus_boot.report.elements import Report
from mplus_boot.report.figures.style import Picture
from mplus_boot.report.render import typeset


def html_bytes(report: Report, pictures: Mapping[str, Picture]) -> bytes:
    page = typeset.templates().get_template("report.html.j2")
    return page.render(
        report=report,
        sections=list(typeset.numbered(report)),
        images={name: b64encode(picture.png).decode() for name, picture in pictures.items()},
        panels=typeset.panels,
        text_width=typeset.TEXT_WIDTH,
        kind=lambda element: type(element).__name__,
    ).encode()
