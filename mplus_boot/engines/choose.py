"""Which engine a study gets. That for Mplus is loaded only if it is needed."""

from collections.abc import Mapping
from pathlib import Path

from mplus_boot.engines.base import Engine
from mplus_boot.results import FitResult
from mplus_boot.study.settings import Settings


def choose_engine(settings: Settings, kept: Path, notices: Path) -> Engine:
    """`auto` takes the Mplus that the user names, or a full one that we find; never the demo.

    Args:
        kept: Where Mplus's inputs and outputs are kept.
        notices: Where an engine notes what bears on stored fits.
    """
    if settings.engine != "python" and not settings.verify:
        from mplus_boot.engines.mplus.find import find_mplus, is_named_demo

        found = find_mplus(settings.mplus)
        asked_for = settings.engine == "mplus" or settings.mplus
        if asked_for or (found and not is_named_demo(found)):
            from mplus_boot.engines.mplus.engine import MplusEngine

            engine = MplusEngine(settings, kept, notices)
            if asked_for or not engine.is_demo:
                return engine

    from mplus_boot.engines.python.engine import PythonEngine

    return PythonEngine(settings.effort, settings.seed)


def verifier_of(
    settings: Settings, kept: Path, ours: Mapping[int, Mapping[str, FitResult]]
) -> Engine:
    """The engine of `--verify`, for these fits by sample and model."""
    from mplus_boot.engines.mplus.verifier import Verifier

    return Verifier(settings, kept, ours)


def announce(engine: Engine, settings: Settings) -> str:
    """The first line that a command prints."""
    if engine.name == "mplus":
        is_demo = engine.version.endswith(" demo")
        demo = " (the demo, which fits only small models)" if is_demo else ""
        return f"Engine: Mplus {engine.version}{demo}."
    if settings.verify:
        return "Engine: Python (built in). Mplus will then verify some of its fits."
    why = ", because no full Mplus was found" if settings.engine == "auto" else ""
    return f"Engine: Python (built in){why}."
