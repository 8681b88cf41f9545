"""One call of Mplus, to be killed: `python -m tests.run.one_call MPLUS...`."""

import sys

from mplus_boot.engines.mplus.files import INPUT
from mplus_boot.engines.mplus.launch import Launcher

if __name__ == "__main__":
    with Launcher(sys.argv[1:]).call({INPUT: b"TITLE: to hang;"}, timeout=None):
        pass
