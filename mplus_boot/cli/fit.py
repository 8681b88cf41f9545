"""`mplus-boot fit`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mplus_boot.cli import options


def fit(
    model: Annotated[Path, typer.Argument(metavar="MODEL.inp", help="An Mplus input file.")],
    engine: options.EngineName = None,
    mplus: options.Mplus = None,
    effort: options.Effort = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a fit.")] = False,
) -> None:
    """Fit one model to the original data."""
    from mplus_boot.pipeline import fit_originals
    from mplus_boot.report.render.console import show_blocks
    from mplus_boot.report.single_fit import fit_blocks
    from mplus_boot.study.load import load_study

    settings = options.given(engine=engine, mplus=mplus, effort=effort)
    study = load_study([model], settings, as_mplus=True)
    for name, result in fit_originals(study, options.tell).items():
        if as_json:
            print(json.dumps({"model": name, **result.headline()}))
        else:
            show_blocks(fit_blocks(name, result, study.model(name).data.shown))
