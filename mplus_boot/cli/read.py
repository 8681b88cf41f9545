"""`mplus-boot read`."""

from pathlib import Path
from typing import Annotated

import typer


def read(
    paths: Annotated[
        list[Path], typer.Argument(metavar="FILE|FOLDER...", help="Outputs, or folders of them.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="One JSON object for each fit.")] = False,
) -> None:
    """Put Mplus outputs that you already have side by side."""
    import json

    from mplus_boot.engines.mplus.outputs.existing import comparable, read_outputs

    entries = read_outputs(paths)
    if as_json:
        for entry in entries:
            typer.echo(json.dumps(entry.record()))
        return

    from mplus_boot.report.blocks import Paragraph
    from mplus_boot.report.comparison import comparison_tables
    from mplus_boot.report.render.console import show_blocks

    warnings = []
    if not comparable(entries):
        warnings.append(
            "These fits differ in N, in their weights or in what their likelihoods and parameter "
            "counts cover, so their criteria cannot be compared."
        )
    if doubtful := [entry.name for entry in entries if entry.solution.h1_failed]:
        warnings.append(
            f"In {', '.join(doubtful)} the H1 model did not converge. Mplus can then print a wrong "
            "loglikelihood, so do not compare it. Run again with OUTPUT: NOCHISQUARE;"
        )
    fits = {entry.name: entry.solution.fit for entry in entries}
    tables = comparison_tables(fits, "Mplus outputs", ranked=not warnings and len(fits) > 1)
    show_blocks([*tables, *map(Paragraph, warnings)])
