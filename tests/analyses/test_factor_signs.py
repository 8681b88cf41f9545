"""A factor that is scaled by its variance, and what the report says of its items."""

from dataclasses import replace

import numpy as np
import pytest

from mplus_boot.report.sections.cautions import opposed_factors
from mplus_boot.report.sections.effects import effects_finding
from mplus_boot.results import Op
from mplus_boot.summaries.tables import Loading
from tests.analyses.comparing import compared
from tests.report.made_up import estimates, findings, fit


@pytest.mark.parametrize("seed", range(4))
def test_a_balanced_scale_points_the_way_of_its_first_item_in_every_group(tmp_path, seed):
    rng, g = np.random.default_rng(seed), np.arange(300) % 3
    items = rng.normal(np.outer(rng.normal(size=300), [1, 1, -1, -1]), 0.7)
    free = "f BY y1-y4*; f@1; [f@0 y1-y4];"
    text = f"GROUPING = g (0 = a 1 = b 2 = c);\nMODEL: {free}\nMODEL b: {free}\nMODEL c: {free}"
    text += "\nf BY y1* (l);\nMODEL CONSTRAINT: NEW (twice); twice = 2*l;" * (seed % 2)
    found = compared(tmp_path, "y1-y4 g", np.c_[items, g], m=text).originals["m"].estimates
    assert [value > 0 for p, value, _ in found if p.op is Op.BY] == [True, True, False, False] * 3


@pytest.mark.parametrize(("sign", "marker"), [(1, 0), (-1, 0), (-1, 1)])
def test_the_report_says_if_mplus_reversed_a_factor_in_one_group(sign, marker):
    rows = [(g, "f", Op.BY, y, v, 0.1) for g, v in (("a", 1), ("b", sign)) for y in ("y1", "y2")]
    rows += [(g, "f", Op.BY, "y0", marker, 0) for g in "ab"]
    found = findings({"m": replace(fit(-500), estimates=estimates(*rows))})
    assert ("opposite signs in a and b" in opposed_factors(found, "m")) == (sign < 0 and not marker)


def test_a_residual_covariance_and_a_cross_loading_are_called_what_they_are(tmp_path):
    rng = np.random.default_rng(5)
    x = rng.normal(size=300)
    factors = x[:, None] + rng.multivariate_normal([0, 0], [[0.5, -0.3], [-0.3, 0.5]], 300)
    values = np.c_[rng.normal(np.repeat(factors, 3, axis=1), 0.5), x]
    model = "MODEL: f BY y1-y3; g BY y4-y6; f g ON x; f WITH g; "
    found = compared(tmp_path, "y1-y6 x", values, on=f"{model}y4 ON f;", by=f"{model}f BY y4;")
    assert "the residual covariance of f with g (" in effects_finding(found)
    on, by = (row for row in found.rows(Loading) if (row.factor, row.variable) == ("f", "y4"))
    assert on.estimate == pytest.approx(by.estimate, abs=1e-4)
