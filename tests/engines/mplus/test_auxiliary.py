"""What Mplus prints for R3STEP and BCH."""

import pytest

from mplus_boot.analyses.auxiliary import printed_auxiliary
from mplus_boot.engines.mplus.files import INPUT
from mplus_boot.engines.mplus.inputs.render import Renderer
from mplus_boot.engines.mplus.outputs.auxiliary import auxiliary_figures
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.engines.mplus.outputs.sections import Sections
from tests.engines.mplus.studies import PROFILES, model, request

SLOPES = """\
TESTS OF CATEGORICAL LATENT VARIABLE MULTINOMIAL LOGISTIC REGRESSIONS USING
THE 3-STEP PROCEDURE

   NUMBER OF OBSERVATIONS USED:  315
                    Estimate       S.E.  Est./S.E.    P-Value
 C#2        ON
    MOTIVATI          -0.500      0.250     -2.000      0.046
    AGE              -25.100      0.000    999.000    999.000
 Intercepts
    C#2                1.000      0.500      2.000      0.046

Parameterization using Reference Class 1
 C#3        ON
    MOTIVATI           0.300      0.100      3.000      0.003

ODDS RATIOS FOR TESTS OF CATEGORICAL LATENT VARIABLE MULTINOMIAL LOGISTIC REGRESSIONS
Parameterization using Reference Class 1
 C#3        ON
    MOTIVATI           1.350      0.135      1.110      1.642
"""
MEANS = """\
EQUALITY TESTS OF MEANS ACROSS CLASSES USING THE BCH PROCEDURE
WITH 2 DEGREE(S) OF FREEDOM FOR THE OVERALL TEST

AGE
                          Mean       S.E.                          Mean       S.E.
  Class 1                4.000      0.400  Class 2                4.500      0.200
  Class 3              *******      0.300
                    Chi-Square     P-Value                   Chi-Square     P-Value
  Overall test           3.870      0.144  Class 1 vs. 2          1.100      0.294

TECHNICAL 1 OUTPUT
NU
  Class 1                9.000      9.000
"""


def figures(text, names="motivation age"):
    echo = f"VARIABLE: NAMES = y {names}; AUXILIARY = {names};"
    return [each[1:] for each in auxiliary_figures(Sections.of(text), echo, 3)]


def test_slopes_against_each_reference_class_under_their_full_names():
    assert figures(SLOPES) == [
        ("motivation", 2, 3, -0.5, 0.25, 4),
        ("age", 2, 3, -25.1, 0, None),
        ("", 2, 3, 1, 0.5, 4),
        ("motivation", 3, 1, 0.3, 0.1, 9),
    ]
    assert [each[0] for each in figures(SLOPES, "motivation motivating age")] == ["age", ""]


def test_means_and_tests_that_stand_two_to_a_line():
    assert figures(MEANS) == [
        ("age", 1, None, 4, 0.4, None),
        ("age", 2, None, 4.5, 0.2, None),
        ("age", 3, None, None, 0.3, None),
        ("age", None, None, None, None, 3.87),
        ("age", 1, 2, -0.5, None, 1.1),
    ]


def test_mplus_gets_one_method_for_the_original_data(tmp_path):
    both = model(tmp_path, PROFILES + "VARIABLE: AUXILIARY = z (BCH) x (R3STEP);")
    files = Renderer(both).single(request(0).sample, None, original=True)
    assert b"AUXILIARY = x (R3STEP) z;" in files[INPUT]


def test_a_real_output_alone_gives_the_table_and_other_methods_give_none(corpus):
    fits = {
        path.name: read_output(path).fit
        for path in (corpus / "fits/cheating_r3step/model.out", *corpus.glob("classes/*.out"))
    }
    table = printed_auxiliary(fits, 0.05)
    assert set(table["model"]) == {"model.out"}
    [row] = table.query("variable == 'gpa' and reference_class == 1").itertuples()
    assert (row.latent_class, row.estimate, row.se) == (2, 0.698, 0.255)
    assert row.p == pytest.approx(0.006, abs=5e-4)


def test_the_layout_of_ten_classes_in_a_real_output(corpus):
    """Its method is (e), whose tables are laid out like those of BCH."""
    text = (corpus / "outputs/v6_lpa_not_replicated.out").read_text(encoding="latin-1")
    text = text.replace("POSTERIOR PROBABILITY-BASED", "THE BCH PROCEDURE")
    found = figures(text.replace("\n1 DEGREE OF", " 1 DEGREE OF"), "stemjob stemjob1")
    assert len(found) == 2 * (10 + 1 + 45)
    assert ("stemjob", 9, 10, pytest.approx(0.094 - 0.130), None, 1.781) in found
