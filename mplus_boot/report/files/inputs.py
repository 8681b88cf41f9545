"""Each model's input as Mplus would get it, in the results folder for the user to read."""

import re
from pathlib import Path

from mplus_boot.engines.mplus.files import with_system_line_ends
from mplus_boot.run.storage.folder import Run
from mplus_boot.study.study import Study

INPUTS = "inputs"


def write_inputs(run: Run) -> Path:
    """Write the inputs, and return their folder."""
    inputs, present = _inputs(run.study), _present(run)
    run.folder.require_ours(name for name in inputs if present.get(name) != inputs[name])
    for name, content in inputs.items():
        with run.folder.publish(name) as file:
            file.write(content)
    return run.folder.path / INPUTS


def _inputs(study: Study) -> dict[str, bytes]:
    from mplus_boot.engines.mplus.inputs.render import input_text  # few commands need it

    inputs = {}
    for number, model in enumerate(study.models, start=1):
        name = re.sub(r"[^\w-]+", "_", model.name)[:40]
        text = input_text(model, study.settings)
        inputs[f"{INPUTS}/{number:02}-{name}.inp"] = with_system_line_ends(text.encode())
    return inputs


def _present(run: Run) -> dict[str, bytes]:
    paths = (run.folder.path / INPUTS).glob("*.inp")
    return {f"{INPUTS}/{path.name}": path.read_bytes() for path in paths}


def withdraw_stale_inputs(run: Run) -> None:
    """Remove what `check` wrote, unless it is still this study's inputs, all and only."""
    written = _present(run)
    if written and written != _inputs(run.study):
        for name in written:
            run.folder.withdraw(name)
