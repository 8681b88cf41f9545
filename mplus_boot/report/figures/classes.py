"""Class profiles and trajectories."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mplus_boot.report.figures.style import WIDTH, new_figure, rate_axis, series
from mplus_boot.report.figures.text import LETTER_WIDTH, LINE_HEIGHT, Ticks, wrapped
from mplus_boot.report.profiles import Profile
from mplus_boot.report.wording import percent
from mplus_boot.study.settings import AxisLabels

_ROW = 1.75  # inches
_MARGIN = 0.7  # of a panel, for its vertical axis
_LEGEND_LETTERS = 20
_APART = 0.3  # of the distance between outcomes, so that the classes' intervals stay distinct
_MOST_SQUEEZE = 1.3  # how far an interval may reach beyond the estimates, over their range


class Row(NamedTuple):
    """A model's panels."""

    title: str
    profiles: Sequence[Profile]
    observed: np.ndarray | None = None  # like the values of its only profile


def draw_profiles(rows: Sequence[Row], titles: AxisLabels) -> Figure:
    """The rows one below the other, with a column for each kind of outcome."""
    is_observed = rows[0].observed is not None
    kinds = sorted({profile.categorical for row in rows for profile in row.profiles})
    across = 1 if is_observed else len(kinds)
    legends = [class_entries(row.profiles[0], _LEGEND_LETTERS) for row in rows]
    letters = max(len(line) for own in legends for text in own for line in text.split("\n"))
    inches = (WIDTH - 0.6 - LETTER_WIDTH * letters) / across - _MARGIN
    ticks = [[ticks_of(profile, inches) for profile in row.profiles] for row in rows]
    # Names take the height that the lines need, so equal ones stand only under the last row.
    are_alike = all(own == ticks[0] for own in ticks)
    below = [max(t.height + 0.2 * bool(titles.x or t.shared) for t in own) for own in ticks]
    entries = (sum(text.count("\n") + 1.5 for text in own) + 3 * is_observed for own in legends)
    heights = [max(_ROW, LINE_HEIGHT * lines + 0.4) for lines in entries]
    figure = new_figure(0.7 + sum(heights) + (below[-1] if are_alike else sum(below)))
    grid = figure.subplots(
        len(rows),
        across,
        sharey=False if is_observed else "col",
        squeeze=False,
        height_ratios=heights,
    )
    for panels, row, own_ticks, names in zip(grid, rows, ticks, legends, strict=True):
        for profile, each in zip(row.profiles, own_ticks, strict=True):
            axes = panels[0 if is_observed else kinds.index(profile.categorical)]
            _draw_profile(axes, profile, row.observed)
            each.put_on(axes)
            # One title cannot serve unlike scales. It then goes to the means.
            is_titled = len(rows) == 1 if is_observed else profile.categorical == kinds[0]
            value_axis(axes, profile, titles.y if is_titled else "")
            if are_alike and row is not rows[-1]:
                axes.tick_params(labelbottom=False)
            else:
                axes.set_xlabel(wrapped(titles.x or each.shared, int(inches / LETTER_WIDTH), 2))
        panels[0].set_title(wrapped(row.title, 55, 2), loc="left")
        _add_legend(panels[-1], names, is_observed)
    return figure


def class_entries(profile: Profile, width: int) -> list[str]:
    """Each class's name, with its share."""
    entries = []
    for name, share in zip(profile.classes, profile.shares, strict=True):
        text, ending = wrapped(name, width, 3), f"({percent(share)})"
        fits = len(text.rpartition("\n")[2]) + len(ending) < width + 3
        entries.append(text + (" " if fits else "\n") + ending)
    return entries


def ticks_of(profile: Profile, inches: float) -> Ticks:
    return Ticks.fitted(profile.times or range(len(profile.outcomes)), profile.outcomes, inches)


def value_axis(axes: Axes, profile: Profile, title: str) -> None:
    if profile.categorical:
        axes.set_ylim(-0.03, 1.03)
        rate_axis(axes, "y")
    axes.grid(visible=True, axis="y")
    probability = "Probability" + " above the lowest category" * (not profile.has_nominal)
    default = probability if profile.categorical else "Mean"
    text = (title or default) + " (z-score)" * profile.standardised
    axes.set_ylabel(wrapped(text, 22, 3))


def _draw_profile(axes: Axes, profile: Profile, observed: np.ndarray | None) -> None:
    places = np.array(profile.times or range(len(profile.outcomes)), dtype=float)
    count, has_limits = len(profile.values), not np.isnan(profile.limits).all()
    # An interval without a useful end runs off the panel, and leaves the estimates legible.
    reach = np.inf if profile.categorical else _MOST_SQUEEZE * np.ptp(profile.values) or np.inf
    ends = np.min(profile.values) - reach, np.max(profile.values) + reach
    for index, values in enumerate(profile.values):
        style, (low, high) = series(index), profile.limits[:, index]
        if observed is not None:
            axes.plot(places, values, color=style["color"], linestyle=style["linestyle"])
            style |= {"linestyle": "", "markerfacecolor": "white", "markersize": 4.5}
            axes.plot(places, observed[index], zorder=3, **style)
        elif profile.times:
            axes.plot(places, values, **style)
            low, high = (np.where(np.isnan(each), values, each) for each in (low, high))
            if has_limits:
                axes.fill_between(places, low, high, color=style["color"], alpha=0.15, lw=0)
        else:
            shifted = places + has_limits * _APART * (index - (count - 1) / 2) / count
            axes.plot(shifted, values, **style)
            axes.vlines(shifted, low, high, color=style["color"], linewidth=0.8)
    if observed is None and ((profile.limits < ends[0]) | (profile.limits > ends[1])).any():
        axes.set_ylim(*np.clip(axes.get_ylim(), *ends))


def _add_legend(axes: Axes, names: Sequence[str], is_observed: bool) -> None:
    handles = [Line2D([], [], **series(index)) for index in range(len(names))]
    if is_observed:
        for handle in handles:
            handle.set_markerfacecolor("white")
        handles.append(Line2D([], [], color="black"))
        handles.append(Line2D([], [], color="black", linestyle="", marker="o", mfc="white"))
        names = [*names, "Fitted", "Observed"]
    axes.legend(handles, names, loc="upper left", bbox_to_anchor=(1, 1))
