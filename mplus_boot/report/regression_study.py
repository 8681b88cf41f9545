"""The tables and the figure of the regression study."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mplus_boot.report.elements import Table, numbers
from mplus_boot.report.figures.style import GREY, new_figure, rate_axis, series
from mplus_boot.report.wording import as_given, proportion, whole
from mplus_boot.summaries.tables import ErrorRates

_NAMES = {
    "aic": "AIC",
    "bic": "BIC",
    "lrt": "likelihood-ratio test",
    "r2": "R-squared",
    "adjusted_r2": "adjusted R-squared",
}


def error_tables(rows: Sequence[ErrorRates]) -> list[Table]:
    """Errors and power under the first criterion, at the first R-squared."""
    first = rows[0]
    cells = [row for row in rows if (row.criterion, row.r2) == (first.criterion, first.r2)]
    counts, by_size, split = _errors(cells)
    errors = [
        numbers("Models", map(whole, counts)),
        *(numbers(whole(n), map(proportion, rates), "N") for n, rates in by_size.items()),
        numbers("Split", map(proportion, split)),
    ]
    most = [row for row in cells if row.models == counts[-1]]
    power = [
        numbers("N", [whole(row.n) for row in most]),
        numbers("Whole sample", [proportion(row.power) for row in most]),
        numbers("Split", [proportion(row.power_split) for row in most]),
    ]
    return [
        Table(
            f"Type I error after selection by {_NAMES[first.criterion]}",
            errors,
            "The share of samples whose selected model has a significant term without an effect. "
            "Split: selected in one half and tested in the other, among the samples that selected "
            f"such a term, over all N. {whole(first.replications)} samples for each N.",
        ),
        Table(
            f"Power with {counts[-1]} models and an R-squared of {as_given(first.r2)}",
            power,
            "The share of the three true effects that are significant in the selected model.",
        ),
    ]


def _errors(cells: Sequence[ErrorRates]) -> tuple[list[int], dict[int, list[float]], list[float]]:
    """The numbers of models, each size's error rates for them, and the rates after splitting.

    The last are over all sizes, since one size alone may have few wrong selections.
    """
    counts = sorted({row.models for row in cells})
    by_size: dict[int, list[float]] = {}
    for row in sorted(cells, key=lambda row: (row.n, row.models)):
        by_size.setdefault(row.n, []).append(row.error)
    split = []
    for models in counts:
        own = [row for row in cells if row.models == models and row.wrong_split]
        errors = math.fsum(row.error_split * row.wrong_split for row in own)
        split.append(errors / sum(row.wrong_split for row in own) if own else math.nan)
    return counts, by_size, split


def error_figure(rows: Sequence[ErrorRates], alpha: float) -> Figure:
    """A panel of error rates for each criterion, and one of power."""
    cells = [row for row in rows if row.r2 == rows[0].r2]
    criteria = list(dict.fromkeys(row.criterion for row in cells))
    down, across = len(criteria) // 3 + 1, min(3, len(criteria) + 1)
    figure = new_figure(2.1 * down + 0.5)
    panels = [figure.add_subplot(down, across, i + 1) for i in range(len(criteria) + 1)]
    for axes, criterion in zip(panels, criteria, strict=False):
        _error_panel(axes, [row for row in cells if row.criterion == criterion], alpha)
        axes.set_title(f"By {_NAMES[criterion]}")
        axes.set_ylim(0, 1.08 * max(2 * alpha, *(row.error for row in cells)))
    _power_panel(panels[-1], [row for row in cells if row.criterion == criteria[0]])
    lines, labels = panels[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside lower center", ncols=min(len(lines), 3))
    return figure


def _error_panel(axes: Axes, cells: Sequence[ErrorRates], alpha: float) -> None:
    counts, by_size, split = _errors(cells)
    for index, (n, rates) in enumerate(by_size.items()):
        axes.plot(counts, rates, label=f"N = {whole(n)}", **series(index))
    axes.plot(counts, split, label="Split, all N", color=GREY, marker="x")
    axes.axhline(alpha, label=f"Nominal level, {as_given(alpha)}", color=GREY, lw=0.7, ls=":")
    axes.set(xlabel="Models compared", ylabel="Type I error", xlim=(0, None))
    rate_axis(axes, "y")


def _power_panel(axes: Axes, cells: Sequence[ErrorRates]) -> None:
    models = max(row.models for row in cells)
    most = sorted((row.n, row.power, row.power_split) for row in cells if row.models == models)
    sizes, power, power_split = zip(*most, strict=True)
    axes.plot(sizes, power, label="Whole", color="black", marker=".")
    axes.plot(sizes, power_split, label="Split", color=GREY, marker="x")
    title = f"{_NAMES[cells[0].criterion]}, {models} models,\nR-squared {as_given(cells[0].r2)}"
    axes.set(title=f"Power: {title}", xlabel="N", ylabel="Power", xlim=(0, None), ylim=(0, 1.04))
    axes.legend(loc="lower right")
    rate_axis(axes, "y")
