"""`mplus-boot simulate`."""

from pathlib import Path
from typing import Annotated

import typer

TABLE, FIGURE = "type_one_error.csv", "type_one_error.png"


def simulate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")] = Path(
        "simulation"
    ),
    r2: Annotated[
        str | None, typer.Option(help="The true model's R-squared values. [default: .1,.3,.5]")
    ] = None,
    sizes: Annotated[
        str | None, typer.Option("--sizes", "--n", help="Sample sizes. [default: 100,200,500,1000]")
    ] = None,
    models: Annotated[
        str | None, typer.Option(help="Numbers of models, up to 40. [default: 2,5,10,20,40]")
    ] = None,
    criteria: Annotated[
        str | None, typer.Option(help="How to select. [default: aic,bic,lrt,r2,adjusted_r2]")
    ] = None,
    replications: Annotated[
        int | None,
        typer.Option("--replications", "--samples", help="Samples in a cell. [default: 10000]"),
    ] = None,
    alpha: Annotated[float | None, typer.Option(help="The tests' level. [default: .05]")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the samples. [default: 1]")] = None,
) -> None:
    """Show how selecting a regression model inflates Type I errors, and what splitting costs."""
    from pydantic import ValidationError

    from mplus_boot.analyses import type_one_error
    from mplus_boot.errors import InputError
    from mplus_boot.report.figures.style import render
    from mplus_boot.report.render.console import show_blocks
    from mplus_boot.report.render.spreadsheet import csv_bytes
    from mplus_boot.report.type_one_error import error_figure, error_tables
    from mplus_boot.run.progress import progress_bar
    from mplus_boot.run.storage.folder import ResultsFolder
    from mplus_boot.study.file.yaml_file import explain

    given = {"r2": r2, "sizes": sizes, "models": models, "criteria": criteria}
    options = {**given, "replications": replications, "alpha": alpha, "seed": seed}
    try:
        study = type_one_error.RegressionStudy.model_validate(
            {name: value for name, value in options.items() if value is not None}
        )
    except ValidationError as error:
        raise InputError(explain(error)[0]) from None

    folder = ResultsFolder.create(out)
    folder.require_ours([TABLE, FIGURE])
    with progress_bar() as watch:
        table = type_one_error.simulate(study, watch)
    with folder.publish(TABLE) as file:
        file.writelines(csv_bytes([table]))
    with folder.publish(FIGURE) as file:
        file.write(render(lambda: error_figure(table, study.alpha)).png)
    show_blocks(error_tables(table))
    typer.echo(f"Wrote {out / TABLE} and {out / FIGURE}.", err=True)
