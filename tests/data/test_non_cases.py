"""Summary rows and headers of numbers are named, and real cases are not."""

import numpy as np
import pandas as pd
import pytest

from mplus_boot.data.read.delimited import text_table
from mplus_boot.data.read.non_cases import starts_with_header, summary_rows
from mplus_boot.data.read.open import table_of
from mplus_boot.errors import InputError

RNG = np.random.default_rng(1)
SCORES = RNG.normal(3, 1, (60, 3)).round(3)
RATINGS = RNG.integers(1, 6, (60, 3)).astype(float)


def line(label, values):
    return ",".join([str(label), *(f"{value:g}" for value in np.round(values, 3))])


def cases(values, label="{}"):
    return [line(label.format(number), row) for number, row in enumerate(values, 1)]


def read(lines, header=True):
    text = "\n".join(["id,a,b,c", *lines] if header else lines)
    return text_table(text, "d", (), () if header else ["id", *"abc"], None).select(list("abc"))


@pytest.mark.parametrize("values", [SCORES, RATINGS])
@pytest.mark.parametrize("statistic", [np.mean, np.sum, np.std])
@pytest.mark.parametrize(("label", "ids"), [("Mittelwert", "{}"), ("", "{}"), ("合計", "Ann")])
@pytest.mark.parametrize("at_top", [False, True])
def test_a_summary_is_found_by_its_numbers(values, statistic, label, ids, at_top):
    lines = cases(values, ids)
    lines.insert(0 if at_top else 60, line(label, statistic(values, axis=0)))
    with pytest.raises(InputError, match=f"row {2 if at_top else 62} .*summary"):
        read(lines)


def test_every_row_of_a_block_is_named():
    block = [("n", [60] * 3), ("M", SCORES.mean(0)), ("ET", SCORES.std(0, ddof=1))]
    with pytest.raises(InputError, match=r"rows 61 \(`n`\), 62 \(`M`\), 63 \(`ET`\)"):
        read(cases(SCORES) + [line(*row) for row in block], header=False)


def test_subtotals_and_a_median_among_the_cases():
    lines = cases(SCORES, "site")
    with pytest.raises(InputError, match="row 32 "):
        read([*lines[:30], line("site", SCORES[:30].sum(0)), *lines[30:]])
    lines = cases(SCORES, "P{}")
    with pytest.raises(InputError, match="row 32 "):
        read([*lines[:30], line("Mediana", np.median(SCORES, 0)), *lines[30:]])


def test_a_word_below_the_ids_is_enough():
    with pytest.raises(InputError, match=r"row 62 \(`Schiefe`\)"):
        read([*cases(SCORES), "Schiefe,0.1,-0.2,0.3"])


def test_a_summary_in_a_data_frame():
    frame = pd.DataFrame(SCORES, columns=list("abc"))
    with pytest.raises(InputError, match="summary"):
        table_of(pd.concat([frame, frame.describe()])).select(list("abc"))


@pytest.mark.parametrize(
    ("values", "header"),
    [
        (SCORES, "id,1,2,3"), (RATINGS, "id,1,2,3"), (SCORES, ",0,1,2"), (SCORES, "0,1,2,3"),
        (RATINGS, "0,2019,2020,2021"), (SCORES, "0,24,12,6"),
    ],
)  # fmt: skip
def test_a_header_of_numbers_is_no_case(values, header):
    with pytest.raises(InputError, match=r"line 1: .*column names"):
        read([header, *cases(values)], header=False)


def test_a_repeated_header_of_numbers_is_no_case():
    text = "\n".join(["id,1,2,3", *cases(SCORES), "id,1,2,3", *cases(RATINGS)])
    with pytest.raises(InputError, match="line 62: this row repeats the header"):
        text_table(text, "d", (), (), None).select(["1", "2"])


def test_odd_cases_stay_cases():
    assert len(read(["1,1,2,3", *cases(RATINGS), "NA,3,3,3"], header=False).values) == 62
    assert len(read([*cases(SCORES[:30]), "pilot,1.5,2.5,4", *cases(SCORES[30:])]).values) == 61
    imputed = [line(number, SCORES.mean(0)) for number in (61, 62, 63)]
    assert len(read([*cases(SCORES), *imputed]).values) == 63


@pytest.mark.parametrize("correlation", [0, 0.9, 0.99])
@pytest.mark.parametrize(
    "scores",
    [
        lambda z: z.round(2), lambda z: np.clip(np.round(z + 4), 1, 5), lambda z: 1.0 * (z > 2),
        lambda z: np.floor(np.exp(z + 1)),
    ],
)  # fmt: skip
def test_no_false_alarms_in_ordinary_data(correlation, scores):
    rng = np.random.default_rng(2)
    for size, width in [(20, 3), (100, 12), (400, 6)] * 5:
        own = np.sqrt(1 - correlation) * rng.normal(size=(size, width))
        values = scores(np.sqrt(correlation) * rng.normal(size=(size, 1)) + own)
        assert summary_rows(values, []) == []
        assert not starts_with_header(values, range(width), [])
