"""`mplus-boot init`."""

from pathlib import Path
from typing import Annotated

import typer

from mplus_boot.errors import InputError, Where


def init(
    source: Annotated[
        Path, typer.Argument(metavar="DATA|DIR", help="A data file, or a folder of .inp files.")
    ] = Path(),
    template: Annotated[
        str | None,
        typer.Argument(
            metavar="TEMPLATE",
            help="For a data file: latent-classes, latent-profiles, growth-mixture or invariance.",
        ),
    ] = None,
    variables: Annotated[
        str, typer.Option(help="The indicators or outcomes, as a,b,c or a-c. Default: a guess.")
    ] = "",
    missing: Annotated[str, typer.Option(help="The data's missing codes, as 99,-999.")] = "",
    names: Annotated[str, typer.Option(help="The columns of a file without a header.")] = "",
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: point or comma.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The file to write. Default: study.yaml beside the source.")
    ] = None,
) -> None:
    """Write a commented study file, from a data file and a template or from Mplus inputs."""
    from mplus_boot.study.file.entries import DataEntry
    from mplus_boot.study.file.starter import start_from_data, start_from_inputs

    if not source.exists():
        raise InputError("there is no such file or folder.", Where(str(source)))
    if source.suffix.lower() == ".inp" or (source.is_dir() and template):
        raise InputError("give either a folder of inputs alone, or a data file and a template.")
    if source.is_dir():
        starter = start_from_inputs(source, out)
    else:
        given = {"missing": missing, "names": names, "sheet": sheet, "decimal": decimal}
        data = DataEntry.model_validate({"file": str(source), **given})
        listed = [name.strip() for name in variables.split(",") if name.strip()]
        starter = start_from_data(data, template, listed, out)
    for line in (f"Wrote {starter.path}.", *starter.notes):
        typer.echo(line, err=True)
    typer.echo(f'Look it over, then run it with:\n  mplus-boot run "{starter.path}"', err=True)
