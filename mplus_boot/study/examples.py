"""The studies that ship with the package."""

import shutil
from pathlib import Path

from mplus_boot.errors import InputError, Where, suggestion
from mplus_boot.files import PACKAGE

EXAMPLES = PACKAGE / "examples"


def copy_example(name: str, folder: Path) -> Path:
    """Copy an example into `folder`, overwriting nothing, and return its study file."""
    names = sorted(path.name for path in EXAMPLES.iterdir())
    if name.lower() not in names:
        raise InputError(f"there is no example `{name}`. {suggestion(name, names)}")
    if folder.is_file():
        raise InputError("this is a file; name a folder.", Where(str(folder)))
    copies = {source: folder / source.name for source in (EXAMPLES / name.lower()).iterdir()}
    for source, target in copies.items():
        if target.exists() and target.read_bytes() != source.read_bytes():
            message = "this file exists and differs from the example's. Name another folder."
            raise InputError(message, Where(str(target)))
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in copies.items():
        shutil.copyfile(source, target)
    return folder / "study.yaml"
