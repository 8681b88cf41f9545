"""Class profiles and trajectories."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mplus_boot.report.figures.style import label, new_figure, rate_axis, series
from mplus_boot.report.profiles import Profile
from mplus_boot.report.wording import percent

_LETTERS_ACROSS = 60  # of tick labels side by side, before they must be slanted
_MOST_TICKS = 40


def draw_profiles(profiles: Mapping[str, Sequence[Profile]]) -> Figure:
    """A row for each model, and a column for each kind of outcome."""
    kinds = sorted({profile.categorical for own in profiles.values() for profile in own})
    figure = new_figure(0.9 + 1.75 * len(profiles))
    grid = figure.subplots(len(profiles), len(kinds), sharey="col", squeeze=False)
    for row, (model, own) in zip(grid, profiles.items(), strict=True):
        for profile in own:
            axes = row[kinds.index(profile.categorical)]
            _draw_profile(axes, profile, _LETTERS_ACROSS // len(kinds))
        row[0].set_title(label(model, 60), loc="left")
        names = [f"Class {k} ({percent(share)})" for k, share in enumerate(own[0].shares, 1)]
        row[-1].legend(
            axes.lines, names, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(names) // 9
        )
    # Names take the height that the lines need, so equal ones stand only under the last row.
    if len({tuple((p.outcomes, p.times) for p in own) for own in profiles.values()}) == 1:
        for axes in grid[:-1].flat:
            axes.tick_params(labelbottom=False)
    return figure


def _draw_profile(axes: Axes, profile: Profile, room: int) -> None:
    places = profile.times or range(len(profile.outcomes))
    for index, values in enumerate(profile.values):
        axes.plot(places, values, **series(index))
    step = 1 + len(places) // _MOST_TICKS
    names = [label(name, 16) for name in profile.outcomes[::step]]
    nearest = min((b - a for a, b in pairwise(places)), default=1)
    slots = (places[-1] - places[0]) / nearest / step + 1
    crowded = slots * (max(map(len, names)) + 1) > room
    axes.set_xticks(places[::step], names)
    if crowded:
        axes.set_xticklabels(names, rotation=45, ha="right", rotation_mode="anchor")
    if profile.categorical:
        axes.set(ylim=(-0.03, 1.03), ylabel="Probability above\nthe lowest category")
        rate_axis(axes, "y")
    else:
        axes.set_ylabel("Mean (z-score)" if profile.standardised else "Mean")
        axes.grid(axis="y")
