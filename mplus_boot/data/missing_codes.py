"""Missing-value codes: applying those that are declared, and finding those that are not."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

_NINES = [int("9" * n + last) for n in range(1, 10) for last in "789"]
_REPEATS = [int(digit * n) for digit in "5678" for n in range(2 + (digit < "7"), 8)]
_WITH_DECIMALS = [float(f"{'9' * n}.{'9' * places}") for n in range(2, 7) for places in (1, 2, 3)]
_LONG = (*_NINES, *_REPEATS, *_WITH_DECIMALS)
_CODES = (*_LONG, *(-code for code in _LONG), -66, -55, -9.99, -9.9, -9, -8, -7, -1, 9)
_ENOUGH = 20  # values, to show a variable's scale


def blank_codes(values: np.ndarray, codes: Sequence[float]) -> np.ndarray:
    """The values with NaN for each code, also where a program stored it in single precision."""
    with np.errstate(over="ignore"):
        single = [float(np.float32(code)) for code in codes]
    return np.where(np.isin(values, [*codes, *single]), np.nan, values) if codes else values


def suspect_codes(values: np.ndarray) -> list[float]:
    """The usual missing codes among a variable's values, where they do not fit the others."""
    codes = (*_CODES, *([8] if 9 in values else []), *_isolated_extremes(values))
    coded = np.isin(values, codes)
    rest = values[~coded & ~np.isnan(values)]
    if not rest.size:
        return []
    found = zip(*np.unique(values[coded], return_counts=True), strict=True)
    suspects = []
    for code, count in sorted(found, key=lambda each: abs(each[0] - np.median(rest))):
        if _stands_apart(code, count, rest):
            suspects.append(float(code))
        else:  # grade 8 is a score, and then so is grade 9
            rest = np.append(rest, code)
    return sorted(suspects)


def _isolated_extremes(values: np.ndarray) -> Iterator[float]:
    """Whole numbers of any kind that several cases have, far beyond all other values."""
    candidates = values[~np.isnan(values) & ~np.isin(values, _CODES)]
    levels, counts = np.unique(candidates, return_counts=True)
    if len(levels) <= 3:
        return
    for end, others in ((0, slice(1, None)), (-1, slice(-1))):
        code, rest = levels[end], levels[others]
        far = np.abs(rest - code).min() > 3 * np.ptp(rest)
        well_attested = counts[end] > 1 and counts[others].sum() >= _ENOUGH
        if far and well_attested and code and code.is_integer():
            yield float(code)


def _stands_apart(code: float, count: int, rest: np.ndarray) -> bool:
    """Whether a value that `count` cases have is too far from the `rest` to be a score."""
    low, high = rest.min(), rest.max()
    if low == high:  # with two values, 1 and -1 or 0 and 9 may be meant
        return bool(abs(code) > 50 + abs(low))
    alone_below_zero = len(rest) >= _ENOUGH and low >= 0 and code < (0 if low >= 1 else -1)
    if alone_below_zero and (count > 2 or code < -50):  # as in an income
        return True
    if code in (8, 9) and (low > 9 or len(rest) < _ENOUGH):
        return False
    levels = np.unique(rest)
    if code in (8, 9) and len(levels) < 5 and np.diff(levels).min() > 1:  # months 0, 3 and 9
        return False
    reach = max((high - low) / 2, 1)  # -1, 0 and 1 are a scale
    if count <= 2 and 0 < code < 100:  # it may be the largest value of a skewed variable
        reach = max(reach, 3.5 * (high - np.quantile(rest, 0.75)) / count)
    return bool(max(low - code, code - high) > reach)


def listed(codes: Collection[float], separator: str = ", ") -> str:
    return separator.join(f"{code:.15g}" for code in sorted(set(codes)))
