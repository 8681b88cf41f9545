"""Loads the statistical libraries for a command that needs them."""

import gc
import importlib
from functools import cache


@cache
def load_pipeline() -> None:
    """Import nearly all that an analysis needs, and exempt it from garbage collection.

    Modules last as long as the program, and searching them for garbage takes a tenth of the time
    of the imports.
    """
    gc.disable()
    try:
        importlib.import_module("mplus_boot.pipeline")
        gc.freeze()
    finally:
        gc.enable()
