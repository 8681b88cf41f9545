"""The tables and the figure of the regression study."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mplus_boot.report.blocks import Table, numbers
from mplus_boot.report.figures.style import GREY, new_figure, rate_axis, series
from mplus_boot.report.wording import level, proportion, whole

_NAMES = {
    "aic": "AIC",
    "bic": "BIC",
    "lrt": "likelihood-ratio test",
    "r2": "R-squared",
    "adjusted_r2": "adjusted R-squared",
}


def error_tables(table: pd.DataFrame) -> list[Table]:
    """Errors and power under the first criterion, at the first R-squared."""
    criterion, r2, replications = table.iloc[0][["criterion", "r2", "replications"]]
    cells = table[(table["criterion"] == criterion) & (table["r2"] == r2)]
    by_size = cells.pivot(index="models", columns="n", values="error")
    errors = [
        numbers("Models", map(whole, by_size.index)),
        *(numbers(whole(n), map(proportion, rates), "N") for n, rates in _columns(by_size)),
        numbers("Split", map(proportion, _split_errors(cells))),
    ]
    most = cells[cells["models"] == cells["models"].max()]
    power = [
        numbers("N", map(whole, most["n"])),
        numbers("Whole sample", map(proportion, most["power"])),
        numbers("Split", map(proportion, most["power_split"])),
    ]
    return [
        Table(
            f"Type I error after selection by {_NAMES[criterion]}",
            errors,
            "The share of samples whose selected model has a significant term without an effect. "
            "Split: selected in one half and tested in the other, among the samples that selected "
            f"such a term, over all N. {whole(replications)} samples for each N.",
        ),
        Table(
            f"Power with {most['models'].max()} models and an R-squared of {level(r2)}",
            power,
            "The share of the three true effects that are significant in the selected model.",
        ),
    ]


def _columns(table: pd.DataFrame) -> list[tuple[int, pd.Series]]:
    return [(int(n), table[n]) for n in table.columns]


def _split_errors(cells: pd.DataFrame) -> pd.Series:
    """By number of models, over all sizes: one size alone may have few wrong selections."""
    errors = (cells["error_split"] * cells["wrong_split"]).groupby(cells["models"]).sum()
    return errors / cells.groupby("models")["wrong_split"].sum()


def error_figure(table: pd.DataFrame, alpha: float) -> Figure:
    """A panel of error rates for each criterion, and one of power."""
    cells = table[table["r2"] == table["r2"].iloc[0]]
    by_criterion = list(cells.groupby("criterion", sort=False))
    rows = len(by_criterion) // 3 + 1
    figure = new_figure(2.1 * rows + 0.5)
    columns = min(3, len(by_criterion) + 1)
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(len(by_criterion) + 1)]
    for axes, (criterion, own) in zip(panels, by_criterion, strict=False):
        _error_panel(axes, own, alpha)
        axes.set_title(f"By {_NAMES[str(criterion)]}")
        axes.set_ylim(0, 1.08 * max(cells["error"].max(), 2 * alpha))
    _power_panel(panels[-1], by_criterion[0][1])
    lines, labels = panels[0].get_legend_handles_labels()
    figure.legend(lines, labels, loc="outside lower center", ncols=min(len(lines), 3))
    return figure


def _error_panel(axes: Axes, cells: pd.DataFrame, alpha: float) -> None:
    by_size = cells.pivot(index="models", columns="n", values="error")
    for index, (n, rates) in enumerate(_columns(by_size)):
        axes.plot(rates.index, rates, label=f"N = {whole(n)}", **series(index))
    split = _split_errors(cells)
    axes.plot(split.index, split, label="Split, all N", color=GREY, marker="x")
    axes.axhline(alpha, label=f"Nominal level, {level(alpha)}", color=GREY, lw=0.7, ls=":")
    axes.set(xlabel="Models compared", ylabel="Type I error", xlim=(0, None))
    rate_axis(axes, "y")


def _power_panel(axes: Axes, cells: pd.DataFrame) -> None:
    most = cells[cells["models"] == cells["models"].max()].sort_values("n")
    criterion, r2, models = most.iloc[0][["criterion", "r2", "models"]]
    axes.plot(most["n"], most["power"], label="Whole", color="black", marker=".")
    axes.plot(most["n"], most["power_split"], label="Split", color=GREY, marker="x")
    title = f"{_NAMES[criterion]}, {models} models,\nR-squared {level(r2)}"
    axes.set(title=f"Power: {title}", xlabel="N", ylabel="Power", xlim=(0, None), ylim=(0, 1.04))
    axes.legend(loc="lower right")
    rate_axis(axes, "y")
