"""A report under a criterion that the run did not use."""

from dataclasses import replace

import pytest

from mplus_boot.report.notes import notes_on_new_criteria
from mplus_boot.run.series import Fits
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from tests.report.made_up import fit, model

MIXTURE = {"variable": "CLASSES = c(2);", "analysis": "TYPE = MIXTURE;", "model": "%OVERALL%"}


@pytest.mark.parametrize(
    ("engine", "criterion", "loglik", "agreeing", "noted"),
    [
        ("python", "aic", -470, 2, True),
        ("python", "bic", -470, 2, False),  # the run's own
        ("python", "aic", -499, 2, False),  # far behind under either
        ("python", "aic", -470, 50, False),  # near, but its maximum is certain
        ("mplus", "aic", -460, 2, True),
        ("mplus", "aic", -499, 2, False),
    ],
)
def test_a_note_only_where_a_search_was_spared(engine, criterion, loglik, agreeing, noted):
    ran = Study((model("a", **MIXTURE), model("b", **MIXTURE)), Settings(criteria=("bic",)))
    asked = replace(ran, settings=Settings(criteria=(criterion,)))
    starts = (loglik,) * agreeing
    sample = {
        "a": fit(-500, replicated=True, start_logliks=(-500,) * 50),
        "b": fit(loglik, k=40, replicated=True, start_logliks=starts, batched=True),
    }
    records = [(1, *each) for each in sample.items()]
    fits = Fits(engine, "1", "0.3.0", {}, {"bootstrap": None}, 1, lambda _: iter(records))
    notes = notes_on_new_criteria(ran, asked, fits)
    assert ["In 1 sample," in note for note in notes] == [True] * noted
