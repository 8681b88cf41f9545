"""A transition model through the stand-in: the same names and figures under both engines."""

import io

import numpy as np
import pytest

from mplus_boot.engines.python.engine import PythonEngine
from mplus_boot.results import Op
from mplus_boot.run.storage.encoding import FrameLabel, encode, read_fits
from mplus_boot.summaries.alignment import Alignment
from tests.engines.mplus.studies import HEAD, engine, fit_one, model
from tests.report.made_up import estimates

TRANSITIONS = HEAD + (
    "USEVARIABLES = p q;\nCLASSES = c1(2) c2(2);\n"
    "DEFINE: q = z; IF (y GT 0) THEN q = z + 5;\n"
    "ANALYSIS: TYPE = MIXTURE;\nMODEL: %OVERALL% c2 ON c1;\n"
    "MODEL c1: %c1#1% [p]; %c1#2% [p];\nMODEL c2: %c2#1% [q]; %c2#2% [q];\n"
)


@pytest.mark.usefixtures("in_process")
def test_the_figures_come_back_and_are_stored(tmp_path):
    m = model(tmp_path, TRANSITIONS)
    theirs, ours = fit_one(engine(tmp_path), m), fit_one(PythonEngine(), m)
    assert theirs.proper
    assert set(theirs.estimates.parameters) == set(ours.estimates.parameters)
    assert theirs.criterion("icl") == pytest.approx(ours.criterion("icl"), abs=0.2)
    for name in ("class_margins", "transitions"):
        assert np.array(getattr(theirs, name)) == pytest.approx(
            np.array(getattr(ours, name)), abs=0.002
        )
    (stored,) = read_fits(io.BytesIO(encode(FrameLabel("key", [0], 0.0, "", []), [ours])))
    assert (stored.class_margins, stored.transitions) == (ours.class_margins, ours.transitions)


@pytest.mark.usefixtures("in_process")
def test_beside_known_classes_the_smallest_class_is_not_a_cell(tmp_path):
    text = HEAD + (
        "USEVARIABLES = p;\nCLASSES = cg(2) c(2);\nKNOWNCLASS = cg (k = 0 k = 1);\n"
        "DEFINE: k = 0; IF (z GT 0) THEN k = 1;\n"
        "ANALYSIS: TYPE = MIXTURE;\nMODEL: %OVERALL% c ON cg;\nMODEL c: %c#1% [p]; %c#2% [p];\n"
    )
    for each in (engine(tmp_path), PythonEngine()):
        found = fit_one(each, model(tmp_path, text))
        assert [*map(sum, found.class_margins)] == pytest.approx([found.n] * 2, abs=0.01)
        assert not found.transitions


def test_probabilities_of_relabelled_classes_are_withheld_and_not_taken_for_logits():
    def rows(first, share):
        return estimates(
            ("c#1", "y", Op.MEAN, "", first, 0.1),
            ("c#2", "y", Op.MEAN, "", -first, 0.1),
            ("", "c#1", Op.MEAN, "", share, 0.1),
        )

    swapped = rows(-1, 0.3)
    values, _ = Alignment(rows(1, 0.7), {"c": 2}, True)(*(a[None] for a in swapped.arrays))
    assert values[0] == pytest.approx([1, -1, np.nan], nan_ok=True)
