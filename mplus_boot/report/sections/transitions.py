"""A transition model's classes: what they are, how many cases they hold, and who moves where."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mplus_boot.report.elements import Cell, Element, Plot, Table, numbers, words
from mplus_boot.report.enumeration import with_entropy
from mplus_boot.report.figures.transitions import draw_transitions
from mplus_boot.report.transitions import Indicator, Transitions, transitions_of
from mplus_boot.report.wording import (
    decimal,
    known,
    listed,
    model_name,
    percent,
    proportion,
    sentences,
)
from mplus_boot.results import FitResult
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Labels

_NO_INTERVALS = "Prevalences and transition probabilities have no intervals."
_OTHER_CLASSES = "The classes differ between waves, so a number need not mean the same at each."


class _Row(NamedTuple):
    band: str
    name: str
    cells: Sequence[Cell]  # one for each class


def transition_elements(model: Model, fit: FitResult, labels: Labels) -> list[Element]:
    """None unless this is a transition model."""
    if not (found := transitions_of(model, fit, labels)):
        return []
    name = labels.models.get(model.name) or model_name(model.name)
    note = (
        f"Values implied by {name} in the original data. A bar is a class's share of the cases at "
        "a wave, and a band is the share that goes from one class to another."
    )
    note = sentences(note, "" if found.is_invariant else _OTHER_CLASSES)
    plot = Plot("transitions", "Classes and transitions", note, partial(draw_transitions, found))
    *indicators, moves = _tables(name, model, found)
    return [plot, *indicators, replace(moves, note=sentences(moves.note, _NO_INTERVALS))]


def further_transition_tables(
    model: Model, fit: FitResult, labels: Labels, is_first: bool
) -> list[Table]:
    """Those of `classes_of`, with its name in their titles. `is_first`: no others precede them."""
    if not (fit.proper and (found := transitions_of(model, fit, labels))):
        return []
    name = labels.models.get(model.name) or model_name(model.name)
    *indicators, moves = _tables(name, model, found)
    moves = replace(moves, note=sentences(moves.note, _NO_INTERVALS if is_first else ""))
    return [replace(each, title=f"{each.title} in {name}") for each in (*indicators, moves)]


def _tables(name: str, model: Model, found: Transitions) -> list[Table]:
    indicators = [_indicator_table(name, found)] if any(found.indicators) else []
    return [*indicators, _transition_table(name, model, found)]


def transitions_in_words(model: Model, fit: FitResult, labels: Labels) -> str:
    """For a paper's results."""
    if not (found := transitions_of(model, fit, labels)):
        return ""

    def shares(wave: int) -> str:
        is_named = wave == 0 or not found.is_invariant  # or else the order is that of the first
        pairs = zip(found.prevalences[wave], found.names[wave], strict=True)
        return listed([percent(p) + f" ({n})" * bool(n and is_named) for p, n in pairs], most=None)

    first, last = shares(0), shares(-1)
    entropy = with_entropy(model, fit)
    classes = f"The classes of {model_name(model.name)}"
    text = f"{classes} held {first} of the cases at the first wave, and {last} at the last"
    if not found.is_invariant:
        return f"{text}{entropy}. {_OTHER_CLASSES}"
    staying = sorted(np.trace(flows) for flows in found.flows)
    span = " to ".join(dict.fromkeys(map(percent, (staying[0], staying[-1]))))
    return f"{text}{entropy}. From one wave to the next, {span} of all cases stayed in their class."


def _indicator_table(name: str, found: Transitions) -> Table:
    waves = found.indicators[:1] if found.is_invariant else found.indicators
    rows = [
        row
        for t, wave in enumerate(waves, start=1)
        for each in wave
        for row in _indicator_rows("" if found.is_invariant else f"Wave {t}", each)
    ]
    ordinal = {bool(each.codes) for wave in waves for each in wave}
    kinds = [
        text
        for kind, text in ((True, "response probabilities"), (False, "means"))
        if kind in ordinal
    ]
    note = sentences(
        f"Implied by {name}.",
        "The values are the same at every wave; the names are those of the first."
        if found.is_invariant
        else "The values differ between waves, so a class's number need not mean the same at each.",
        "Covariates are held at their sample means." if found.has_direct_effects else "",
        "Probabilities are averaged over the factors."
        if found.has_factors and True in ordinal
        else "",
    )
    return _table(f"The classes' {' and '.join(kinds)}", "Indicator", found, rows, note)


def _indicator_rows(band: str, indicator: Indicator) -> Iterator[_Row]:
    """A binary indicator needs only its higher category."""
    name, codes, values = indicator
    if not codes:
        yield _Row(band, name, [Cell(decimal(mean)) for mean in values[:, 0]])
    for c in range(len(codes) == 2, len(codes)):
        label = f"{name} = {codes[c]:g}" if known(codes[c]) else f"{name}, category {c + 1}"
        yield _Row(band, label, [Cell(proportion(p, 2)) for p in values[:, c]])


def _transition_table(name: str, model: Model, found: Transitions) -> Table:
    rows = [
        _Row("Prevalence", f"Wave {t}", [Cell(proportion(share, 2)) for share in shares])
        for t, shares in enumerate(found.prevalences, start=1)
    ]
    for t, matrix in enumerate(found.probabilities[: 1 if found.is_stationary else None], start=1):
        step = "each wave to the next" if found.is_stationary else f"wave {t} to wave {t + 1}"
        for j, own in enumerate(matrix):
            cells = [
                Cell(proportion(p, 2), found.is_invariant and j == k) for k, p in enumerate(own)
            ]
            rows.append(
                _Row(f"Transitions from {step}", f"From {found.class_names(t - 1)[j]}", cells)
            )
    over = ["the covariates"] if model.spec.roles.covariates else []
    over += [f"the classes of {variable}" for variable in found.others]
    others = (
        listed([f"{percent(share)} are in {k}" for k, share in own.items()], most=None)
        for own in found.others.values()
    )
    note = sentences(
        f"Implied by {name}. Each row adds up to 1, apart from rounding.",
        f"The values are averages over {listed(over)}." if over else "",
        *(f"Of all cases, {text}." for text in others),
    )
    best = "the probability of staying in a class."
    return _table("Class prevalences and transition probabilities", "", found, rows, note, best)


def _table(
    title: str, heading: str, found: Transitions, rows: Sequence[_Row], note: str, best: str = ""
) -> Table:
    columns = [words(heading, [row.name for row in rows])]
    for k, name in enumerate(found.class_names()):
        cells = [row.cells[k] if k < len(row.cells) else "" for row in rows]
        columns.append(numbers(name, cells))
    bands = [row.band for row in rows] if rows[0].band else []
    return Table(title, columns, note, best, bands=bands, main=False)
