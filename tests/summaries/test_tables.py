import numpy as np
import pandas as pd
import pytest

from docs import make_tables
from mplus_boot.analyses import resampling
from mplus_boot.analyses.findings import Summary
from mplus_boot.summaries import tables
from tests.report.made_up import FAILED, findings, fit, won_by


def test_the_reference_page_is_that_of_the_row_types():
    stale = make_tables.PAGE.read_text(encoding="utf-8") != make_tables.page()
    assert not stale, "run `python tasks.py tables`"


def test_every_row_type_with_a_file_is_listed():
    defined = {each for each in vars(tables).values() if hasattr(each, "stem")}
    assert defined == {*sum(tables.TABLES.values(), ()), tables.ErrorRates}


@pytest.mark.parametrize(
    ("columns", "named"),
    [("criterion model samples rate rte", "unknown .'rte"), ("criterion model rate", "absent .'s")],
)
def test_an_analysis_cannot_give_a_table_with_a_wrong_column(monkeypatch, columns, named):
    summary = Summary({tables.RunningRate: pd.DataFrame(1, [0], columns.split())})
    monkeypatch.setattr(resampling, "summarise", lambda study, fits: summary)
    with pytest.raises(TypeError, match=named):
        findings(won_by("a")[0])


def test_a_type_without_a_table_is_an_error_and_a_table_that_does_not_apply_has_no_rows():
    found = findings(won_by("a")[0], won_by("a"))
    assert found.rows(tables.ModelVerdict) == []
    with pytest.raises(AttributeError):
        found.rows(tables.RateRow)


def test_the_values_of_every_analysis_have_the_types_of_their_fields():
    rng = np.random.default_rng(1)
    original = {"a": fit(-500), "b": fit(-499, 11), "c": FAILED}
    samples = [original | {"b": fit(-500 + rng.exponential(), 11)} for _ in range(99)]
    series = {
        "run": ["bootstrap"],
        "parametric": ["from a", "from b"],
        "power": ["n = 100"],
        "split": ["selection half", "test half"],
    }
    seen = set()
    for analysis, names in series.items():
        found = findings(original, dict.fromkeys(names, samples), analysis, nested=["a:b"])
        for row_type in sum(tables.TABLES.values(), ()):
            for row in found.rows(row_type):
                seen.add(row_type)
                for name, value in vars(row).items():
                    kind = row.__dataclass_fields__[name].type
                    assert isinstance(value, kind), (row.stem, name, value)
    assert len(seen) == 23  # without features, estimates and the tables of classes
