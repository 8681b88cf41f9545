"""How far a run has come, and a bar that shows it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rich import progress as bars
from rich.console import Console

from mplus_boot.run.cost import duration

WATCH_SECONDS = 0.25  # between two updates
_FIRST_LINE_SECONDS = 10
_LINE_SECONDS = 600


class Progress(NamedTuple):
    phase: str
    done: int
    total: int  # grows as fits turn out to need a harder search
    seconds_left: float | None = None

    @property
    def figures(self) -> str:
        left = f", about {duration(self.seconds_left)} left" if self.seconds_left else ""
        return f"{self.done:,} of {self.total:,} fits{left}" if self.total else "starting"


Watch = Callable[[Progress], None]


@contextmanager
def progress_bar() -> Iterator[Watch]:
    """Shows progress on standard error. A log file gets plain lines, ever more rarely."""
    console = Console(stderr=True, markup=False, highlight=False)
    if not console.is_interactive and not console.is_jupyter:
        yield _Lines(console)
        return
    phase, figures = (bars.TextColumn(f"{{task.fields[{name}]}}") for name in ("phase", "figures"))
    bar = bars.Progress(
        phase, bars.BarColumn(), figures, console=console, transient=True, redirect_stdout=False
    )
    task = bar.add_task("", phase="", figures="", visible=False)

    def watch(progress: Progress) -> None:
        shown = {"phase": progress.phase, "figures": progress.figures}
        bar.update(task, completed=progress.done, total=progress.total, visible=True, **shown)  # type: ignore[arg-type]

    with bar:
        yield watch


class _Lines:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._pause = float(_FIRST_LINE_SECONDS)
        self._last = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        if time.monotonic() - self._last >= self._pause:
            self._console.out(f"{progress.phase}: {progress.figures}")
            self._pause, self._last = min(2 * self._pause, _LINE_SECONDS), time.monotonic()
