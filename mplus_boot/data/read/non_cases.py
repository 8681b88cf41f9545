"""Rows among the data that are no cases: summaries such as a mean, and a header of numbers.

The evidence is a row's numbers and the form of its label, so it holds in any language. Each test
asks how likely a real case would be to look like that row.
"""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

_MOST_COLUMNS = 40
_MOST_SUMMARIES = 12  # rows, at either end of the table
_FEWEST_CASES = 5
_ROWS_FOR_CORRELATIONS = 1_000
_ROWS_FOR_SUBTOTALS = 20_000  # the first subtotal is enough
_SUMMARY = re.compile(
    r"(?:grand )?(?:totals?|sum|means?|average|std?\.? ?dev\w*\.?):?", re.IGNORECASE
)


def summary_rows(values: np.ndarray, labels: Sequence[str]) -> list[int]:
    """The rows, counted from 0, that summarise other rows.

    Args:
        values: Rows by variables.
        labels: The text of each row's first cell; empty if that column holds only numbers.
    """
    values, last = values[:, :_MOST_COLUMNS], len(values) - 1
    found = {*_named_as_summaries(labels)}
    odd = _words_among_numbers(labels)
    if odd and odd[0] == len(labels) - len(odd) and _are_identifiers(labels[: odd[0]]):
        found.update(odd)
    if len(values) > _FEWEST_CASES and values.shape[1] > 1:
        with np.errstate(all="ignore"):
            unique = _unique_spread(values)
            found.update(_summarising_rows_above(values, unique))
            found.update(last - row for row in _summarising_rows_above(values[::-1], unique))
            found.update(_summarising_the_rest(values, odd))
    return sorted(found)


def starts_with_header(values: np.ndarray, positions: Sequence[int], labels: Sequence[str]) -> bool:
    """Whether the first row holds column names that are numbers, such as years or 1, 2, 3.

    Args:
        positions: Where in the file each column of `values` stands.
    """
    order = [at for at in np.argsort(positions) if not np.isnan(values[0, at])]
    first, rest = values[0, order], values[1:, order]
    steps = np.diff(first)
    in_order = len(steps) > 0 and ((steps > 0).all() or (steps < 0).all())
    if len(rest) < _FEWEST_CASES or not in_order:
        return False
    whole = first == np.rint(first)
    if whole.all() and _words_among_numbers(labels) == [0]:
        return True
    low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
    reach = np.fmax(high - low, 1)
    far = np.count_nonzero((first < low - reach) | (first > high + reach))
    share_whole = ((rest == np.rint(rest)).sum(0) + 0.5) / ((~np.isnan(rest)).sum(0) + 0.5)
    chance = 0.005**far * np.prod(share_whole[whole])
    counts_columns = np.array_equal(steps, np.diff(np.take(positions, order)))
    if counts_columns and not (np.diff(rest) == steps).all(axis=1).any():
        chance *= 0.15 ** len(steps)
    return bool(chance < 1e-4)


def _named_as_summaries(labels: Sequence[str]) -> list[int]:
    ends = {*range(len(labels))[:_MOST_SUMMARIES], *range(len(labels))[-_MOST_SUMMARIES:]}
    named = (row for row in ends if _SUMMARY.fullmatch(labels[row]))
    return [row for row in named if labels.count(labels[row]) == 1]


def _words_among_numbers(labels: Sequence[str]) -> list[int]:
    """The few rows labelled by a word of their own, if all other labels are like 17 or P17."""
    words = {label for label in set(labels) if label and not re.search(r"\d", label)}
    rows = [row for row, label in enumerate(labels) if label in words]
    numbered = sum(map(bool, labels)) - len(rows)
    return rows if len(rows) == len(words) <= _MOST_SUMMARIES and numbered >= _FEWEST_CASES else []


def _are_identifiers(labels: Sequence[str]) -> bool:
    measured = any(re.fullmatch(r"-?\d*[.,]\d*[1-9]", label) for label in labels)
    return not measured and max(Counter(labels).values()) == 1


def _unique_spread(values: np.ndarray) -> np.ndarray:
    """The share of each variable's SD that its closest earlier variable leaves unexplained.

    A case at the mean of one variable is likely to be near the mean of a correlated one.
    """
    top = values[:_ROWS_FOR_CORRELATIONS]
    observed = ~np.isnan(top)
    ranks = top.argsort(axis=0).argsort(axis=0)  # so that a row of totals does not dominate
    centred = np.where(observed, ranks - (observed.sum(axis=0) - 1) / 2, 0)
    paired = (centred**2).T @ observed
    squares = np.nan_to_num((centred.T @ centred) ** 2 / (paired * paired.T))
    return np.sqrt(1 - np.minimum(np.tril(squares, -1).max(axis=1), 0.9999))


def _summarising_rows_above(values: np.ndarray, unique_spread: np.ndarray) -> list[int]:
    """Rows that give a statistic of all the rows above them, other summaries aside."""
    size = len(values)
    near_end = range(max(size - _MOST_SUMMARIES, _FEWEST_CASES), size)
    pairs = np.array([(row, top) for top in near_end for row in range(top, size)])
    inner = np.arange(_FEWEST_CASES, min(near_end.start, _ROWS_FOR_SUBTOTALS))
    rows, tops = np.concatenate([pairs, np.column_stack([inner, inner])]).T
    matches = np.zeros((5, len(rows)), dtype=np.int8)
    chance = np.ones(matches.shape, dtype=np.float32)
    for column, unique in zip(values.T, unique_spread, strict=True):
        statistics = _running_statistics(column, tops - 1)
        rounding = _rounding(column[rows])
        matching = np.abs(statistics - column[rows]) <= rounding
        of_value = np.minimum(_chance_of_values(column, rows, rounding) / unique, 1)
        by_chance = np.tile(of_value, (5, 1))
        far_larger = np.abs(column[rows]) > 2 * np.fmax.accumulate(np.abs(column))[tops - 1]
        by_chance[0, far_larger] = np.minimum(by_chance[0], 1 / tops**2)[far_larger]
        matches += matching
        chance *= np.where(matching, by_chance, 1)
    filled = (~np.isnan(values)).sum(axis=1)[rows]
    rare_enough = np.where(tops >= near_end.start, 1e-6, 1e-6 / size)
    found = (matches >= np.maximum(2, 0.75 * filled)) & (chance < rare_enough)
    return rows[found.any(axis=0)].tolist()


def _summarising_the_rest(values: np.ndarray, odd: list[int]) -> list[int]:
    """Of rows with odd labels, those that give a statistic of all others, and repeat no case."""
    if not odd:
        return []
    cases = np.delete(values, odd, axis=0)
    columns = (column[~np.isnan(column)] for column in cases.T)
    statistics = np.column_stack([
        [*_running_statistics(x, -1), *np.quantile(x, [0, 0.5, 1]), len(x)]
        if len(x) else np.full(9, np.nan)
        for x in columns
    ])  # fmt: skip
    found = []
    for row in odd:
        filled = ~np.isnan(values[row])
        own = values[row, filled]
        matching = (np.abs(statistics[:, filled] - own) <= _rounding(own)).all(axis=1)
        if len(own) > 1 and matching.any() and not (cases[:, filled] == own).all(axis=1).any():
            found.append(row)
    return found


def _running_statistics(column: np.ndarray, ends: np.ndarray | int) -> np.ndarray:
    """Up to each row of `ends`: the sum, mean, variance, and the SD with n - 1 and with n."""
    observed = ~np.isnan(column)
    origin = column[observed.argmax()]  # spares the sums of squares a loss of precision
    shifted = np.where(observed, column - origin, 0)
    n, total = np.cumsum(observed)[ends], np.cumsum(shifted)[ends]
    squares = np.cumsum(shifted**2)[ends] - total**2 / n
    variance = squares / (n - 1)
    mean = origin + total / n
    return np.array([mean * n, mean, variance, np.sqrt(variance), np.sqrt(squares / n)])


def _rounding(values: np.ndarray) -> np.ndarray:
    """How far each value may lie from the number that it was rounded from."""
    half_unit = np.zeros(len(values))
    for decimals in range(7, -1, -1):
        half_unit[np.round(values, decimals) == values] = 0.5 * 10.0**-decimals
    return half_unit + 1e-7 * np.abs(values)


def _chance_of_values(column: np.ndarray, rows: np.ndarray, rounding: np.ndarray) -> np.ndarray:
    """At most how likely a case is to have just a row's value, by the peak of a normal density.

    It is 1 for coarse values, as on a rating scale, and for repeated ones, such as imputed means.
    """
    observed = np.sort(column[~np.isnan(column)])
    chance = 2 * rounding / (np.sqrt(2 * np.pi) * (observed.std() if len(observed) else 0))
    equal = observed.searchsorted(column[rows], "right") - observed.searchsorted(column[rows])
    expected = len(observed) * chance
    by_coincidence = np.where(expected > 0.005, 1 + 2 * expected, 0)
    telling = (chance < 0.05) & (equal - 1 <= by_coincidence)
    return np.where(telling, chance, 1)
