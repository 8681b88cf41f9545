"""Mixtures with a known class, or with several class variables that are no waves."""

import numpy as np
import pytest
from scipy.special import entr

from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.report.wording import proportion
from mplus_boot.study.load import load_study
from mplus_boot.summaries.tables import OriginalFit, SelectionRate
from tests.analyses.comparing import findings_after


def run(tmp_path, settings, **models):
    """Two classes of about one size in y1 and y2, and in u. One case in 25 is in group 1."""
    rng = np.random.default_rng(1)
    member = rng.integers(2, size=(200, 1))
    u = rng.random((200, 3)) < 0.1 + 0.8 * (member ^ (rng.random((200, 1)) < 0.3))
    values = np.c_[rng.normal(2.5 * member, 1, (200, 2)), u, np.arange(200) % 25 == 0]
    np.savetxt(tmp_path / "d.dat", values, "%.3f")
    for name, text in models.items():
        head = "DATA: FILE = d.dat;\nANALYSIS: TYPE = MIXTURE;\nVARIABLE: NAMES = y1 y2 u1-u3 g;\n"
        (tmp_path / f"{name}.inp").write_text(head + text)
    paths = [tmp_path / f"{name}.inp" for name in models]
    study = load_study(paths, {"engine": "python", "jobs": 1, **settings})
    return findings_after(study, tmp_path / "r")


@pytest.mark.parametrize("classes", ["cg(2) c({})", "c({}) cg(2)"])
def test_a_small_known_group_is_no_small_class(tmp_path, classes):
    text = f"USEV = y1 y2; CLASSES = {classes};\nKNOWNCLASS = cg (g = 0 g = 1);\n"
    two = text.format(2) + "MODEL c: %c#1% [y1 y2]; %c#2% [y1 y2];"
    rules = {"usable": {"lowest": "bic", "where": "smallest_class >= 5%"}}
    settings = {"samples": 2, "rules": rules, "criteria": "usable"}
    found = run(tmp_path, settings, one=text.format(1), two=two)
    one, two = found.rows(OriginalFit)
    assert (one.smallest_class, two.smallest_class) == pytest.approx((1, 0.5), abs=0.1)
    assert [row.wins for row in found.rows(SelectionRate) if row.model == "two"] == [2]
    [text, *_] = results_paragraphs(found)
    [classified] = found.originals["two"].classifications
    entropy = 1 - entr(classified.probabilities).sum() / (200 * np.log(2))
    assert f"with an entropy of {proportion(entropy, 2)} (" in text
    assert "smallest class" not in text


def test_classes_of_other_kinds_of_indicators_are_no_waves(tmp_path):
    text = (
        "USEV = y1-u3; CATEGORICAL = u1-u3; CLASSES = a(2) b(2);\nMODEL: %OVERALL% b ON a;\n"
        "MODEL a: %a#1% [y1 y2]; %a#2% [y1 y2];\nMODEL b: %b#1% [u1$1-u3$1]; %b#2% [u1$1-u3$1];"
    )
    found = run(tmp_path, {"samples": 0}, both=text)
    prose = " ".join([*results_paragraphs(found), *method_paragraphs(found)])
    assert "with 2 classes for a and 2 classes for b" in prose
    assert "the 2 classes of b in Model both held" in prose
    assert "wave" not in prose
