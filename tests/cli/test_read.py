"""`read --out`, on outputs written by hand in Mplus's layout, and on real ones."""

import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mplus_boot.analyses.existing import findings_of_outputs
from mplus_boot.cli.app import app
from mplus_boot.engines.mplus.outputs.classification import printed_classification
from mplus_boot.engines.mplus.outputs.existing import read_outputs
from mplus_boot.engines.mplus.outputs.output import parse_output
from mplus_boot.errors import InputError
from mplus_boot.files import read_text
from mplus_boot.report.elements import Listing, Paragraph, Plot, Table
from mplus_boot.report.outline import build_report
from mplus_boot.summaries.tables import ClassQuality, LeftOut
from tests.engines.mplus.studies import MOCKED
from tests.stand_in.layout import FOOTER, H1_FAILED, NORMAL_END, REPLICATED, opening

AVERAGES = """\
Average Latent Class Probabilities for Most Likely Latent Class Membership (Row)
by Latent Class (Column)
           1        2
    1   0.900    0.100
    2   0.050    0.950
"""
CLASSES = f"""\
FINAL CLASS COUNTS AND PROPORTIONS FOR THE LATENT CLASSES
BASED ON THE ESTIMATED MODEL
       1         44.00000          0.22000
       2        156.00000          0.78000
FINAL CLASS COUNTS AND PROPORTIONS FOR THE LATENT CLASSES
BASED ON ESTIMATED POSTERIOR PROBABILITIES
       1         44.00000          0.22000
       2        156.00000          0.78000
Class Counts and Proportions
       1               40          0.20000
       2              160          0.80000
CLASSIFICATION QUALITY
     Entropy                         0.750
{AVERAGES}Classification Probabilities for the Most Likely Latent Class Membership (Column)
by Latent Class (Row)
           1        2
    1   0.818    0.182
    2   0.026    0.974
"""


def mixture(k, loglik):
    """A latent profile model with one or two classes."""
    text = (
        'DATA: FILE = "C:\\Users\\jane\\thesis\\d.dat";\n'
        f"VARIABLE: NAMES = y1 y2 x; USEVARIABLES = y1 y2; CLASSES = c({k});\n"
        "ANALYSIS: TYPE = MIXTURE; DIFFTEST = ../jane/t.dat;\n"
        "SAVEDATA: FILE = /home/jane/thesis/p.dat;"
    )
    means = "".join(
        f"Latent Class {c}\n Means\n    Y1     {c}.000   0.100   {c}0.000   0.000\n"
        f"    Y2     {c}.500   0.100   {c}5.000   0.000\n"
        for c in range(1, k + 1)
    )
    return f"""{opening("8.4", text)}SUMMARY OF ANALYSIS
Number of observations      200
Observed dependent variables
  Continuous
   Y1  Y2
Categorical latent variables
   C
Estimator       MLR
UNIVARIATE SAMPLE STATISTICS
     UNIVARIATE HIGHER-ORDER MOMENT DESCRIPTIVE STATISTICS
     Y1          1.780       0.205      -2.360    0.50%
       200.000   1.250      -0.572       5.070    0.50%
     Y2          2.280       0.193      -1.140    0.50%
       198.000   1.400      -0.460       6.030    0.50%
{REPLICATED}{NORMAL_END}
MODEL FIT INFORMATION
Number of Free Parameters      {3 * k + 1}
Loglikelihood
          H0 Value      {loglik}
{CLASSES if k > 1 else ""}MODEL RESULTS
                    Estimate       S.E.  Est./S.E.    P-Value
{means}{FOOTER}"""


ONE, TWO = mixture(1, -650), mixture(2, -600)


def findings(folder, **outputs):
    folder.mkdir(exist_ok=True)
    for name, text in outputs.items():
        (folder / f"{name}.out").write_text(text)
    return findings_of_outputs(read_outputs([folder]))


def elements(found):
    return [element for section in build_report(found).sections for element in section.elements]


def text_of(found):
    texts = []
    for each in elements(found):
        if isinstance(each, Table):
            texts += [each.title, each.note, *(c.text for col in each.columns for c in col.cells)]
        elif isinstance(each, Paragraph | Listing):
            texts.append(each.text)
    return " ".join(texts)


def invoke(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


def test_the_report_says_what_was_read_and_no_more(tmp_path):
    found = findings(tmp_path, c1=ONE, c2=TWO.replace("VERSION 8.4", "VERSION 8.6"))
    text = text_of(found)
    assert f"{100 - 3 * np.log(200):.2f} points below that of c1" in text
    assert "in Mplus 8.4 and 8.6" in text
    assert "read the fits from its outputs" in text
    assert "held 22% and 78% of the cases" in text
    assert "d.dat" in text
    for untrue in ("esampl", "ootstrap", "search", "was tried", "Seed", "hecksum", "jane", "Check"):
        assert untrue not in text
    assert [each.name for each in elements(found) if isinstance(each, Plot)] == ["classes"]


@pytest.mark.parametrize("averages", [AVERAGES, ""], ids=["printed", "worked out"])
def test_the_classification_table_is_that_of_mplus(tmp_path, averages):
    found = findings(tmp_path, c2=TWO.replace(AVERAGES, averages))
    table = found.tables[ClassQuality.stem]
    assert table["count_most_likely"].tolist() == [40, 160]
    assert table["assigned_2"].tolist() == [0.182, 0.974]
    assert table["average_1"].tolist() == [0.9, 0.05]
    assert table["odds_correct"][0] == pytest.approx(9 / (22 / 78))
    assert "The classes of c2" in text_of(found)


def test_a_probability_printed_as_1_has_no_odds(tmp_path):
    found = findings(tmp_path, c2=TWO.replace("0.050    0.950", "0.000    1.000"))
    assert found.tables[ClassQuality.stem]["odds_correct"].isna().tolist() == [False, True]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("observations      200", "observations      190", "with c1: N is 190, not 200"),
        ("   Y1  Y2\n", "   Y1  X\n", "covers x, and not y2"),
        ("  Continuous", "  Censored", "another type of variable is declared for y1, y2"),
        ("198.000   1.400", "198.000   5.600", "the sample statistics of y2 differ"),
        ("CLASSES =", "WEIGHT = x; CLASSES =", "weighted differently"),
        (" Means", " Variances", "parameter counts includes the means"),
        ("USEVARIABLES = y1 y2", "USEVARIABLES = y1 y7", "cannot follow its input: in line 2"),
        (NORMAL_END, H1_FAILED + NORMAL_END, "NOCHISQUARE"),
        (FOOTER, "", "ends before Mplus had finished"),
        (NORMAL_END, "\n*** ERROR\n  No file C:\\Users\\jane\\d.dat\n", "Mplus found an error"),
        ("Mplus VERSION", "Slurm job", "not an output of Mplus"),
    ],
)
def test_what_cannot_be_compared_is_named_and_never_ranked(tmp_path, old, new, reason):
    found = findings(tmp_path, a=mixture(2, -100).replace(old, new), c1=ONE, c2=TWO)
    [row] = found.rows(LeftOut)
    assert (row.model, list(found.originals), found.chosen("bic")) == ("a", ["c1", "c2"], "c2")
    assert reason in row.reason


def test_a_failed_fit_stays_in_the_table_and_a_foreign_file_is_named(tmp_path):
    failed = TWO.partition(REPLICATED)[0] + "\nTHE MODEL ESTIMATION DID NOT TERMINATE NORMALLY.\n"
    found = findings(tmp_path, c1=ONE, c2=failed + FOOTER, log="")
    assert [fit.status for fit in found.originals.values()] == ["proper", "not_converged"]
    assert "This report leaves out log." in text_of(found)


def test_outputs_of_which_no_two_compare_give_no_report(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no two .*c2: Not comparable with c1: N is 150"):
        findings(tmp_path, c1=ONE, c2=TWO.replace("observations      200", "observations 150"))


def test_each_status_gives_a_report_or_a_message():
    reported = set()
    for entry in read_outputs([MOCKED]):
        try:
            reported |= {entry.name} if text_of(findings_of_outputs([entry])) else set()
        except InputError as error:
            assert f"{entry.name}: " in str(error)
    assert "proper" in reported
    assert reported.isdisjoint({"aggregate_only", "no_model", "not_converged", "truncated"})


def test_another_file_is_doubted_only_without_sample_statistics(tmp_path):
    other = TWO.replace("d.dat", "e.dat").replace("Y1          1.780", "Y1          0.000")
    assert findings(tmp_path, c1=ONE, c2=other).notes == ()
    [note] = findings(tmp_path, c2=other.replace("UNIVARIATE SAMPLE", "NO")).notes
    assert note.startswith("Check that all fits are to the same data. Those of c1 and c2")


def test_a_class_test_is_claimed_only_where_it_was_made(tmp_path):
    test = "TECHNICAL 11 OUTPUT\n     VUONG-LO-MENDELL-RUBIN\n          P-Value    0.0120\n"
    tested = TWO.replace(FOOTER, test + FOOTER)
    assert "Each number of classes was tested" in text_of(findings(tmp_path, c1=ONE, c2=tested))
    assert "Where a p-value is given" in text_of(findings(tmp_path, c3=mixture(3, -599)))


def test_a_third_step_is_reported_as_printed(tmp_path):
    step = """TESTS OF CATEGORICAL LATENT VARIABLE MULTINOMIAL LOGISTIC REGRESSIONS USING
THE 3-STEP PROCEDURE
 C#1        ON
    X        0.700      0.200      3.500      0.000
Parameterization using Reference Class 1
 C#2        ON
    X       -0.700      0.200     -3.500      0.000
"""
    output = TWO.replace("CLASSES =", "AUXILIARY = x (R3STEP); CLASSES =")
    text = text_of(findings(tmp_path, c1=ONE, step=output.replace(FOOTER, step + FOOTER)))
    assert f"the odds ratio was {np.exp(0.7):.2f}" in text
    assert "three-step multinomial logistic regression" in text
    assert "results of step are only in auxiliary.csv" in text_of(findings(tmp_path, c2=TWO))


def test_names_hold_no_folder_that_all_outputs_are_in(tmp_path):
    for name in ("m", "a/x/y/m", "b/x/y/m"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.out").write_text(ONE)
    assert [entry.name for entry in read_outputs([tmp_path])] == ["x/y/m", "x/y/m (2)", "m"]


def test_the_folder_keeps_an_earlier_report_and_the_users_files(tmp_path):
    source, out = tmp_path / "c1.out", tmp_path / "report"
    source.write_text(ONE)
    assert "The report is" in invoke("read", source, "--out", out).output
    assert pd.read_csv(out / "estimates.csv")["estimate"].tolist() == [1.0, 1.5]
    assert tmp_path.name not in read_text(out / "report.html", 10**7)

    source.write_text(mixture(1, -640))  # the same input, run on corrected data
    assert "earlier report" in invoke("read", source, "--out", out).output
    [earlier] = out.glob("earlier-reports/*/originals.csv")
    assert [pd.read_csv(each)["loglik"][0] for each in (earlier, out / earlier.name)] == [
        -650,
        -640,
    ]

    for command in ("report", "status"):
        with pytest.raises(InputError, match="report of `read`, and no run"):
            invoke(command, out)
    (out / "report.docx").write_text("my own")
    with pytest.raises(InputError, match="left alone"):
        invoke("read", source, "--out", out)
    assert (out / "report.docx").read_text() == "my own"


def test_real_outputs_of_other_data_or_without_means_are_left_out(corpus):
    sources = {
        "a": "fits/hs_cfa_ml",
        "b": "fits/hs_cfa_labels",
        "missing": "fits/hs_cfa_fiml_ml",
        "no_means": "wild/cfa/lucdw_hs_nomean_ml_expected",
    }
    entries = read_outputs([corpus / folder for folder in sources.values()])
    named = [entry._replace(name=name) for name, entry in zip(sources, entries, strict=True)]
    missing, no_means = findings_of_outputs(named).rows(LeftOut)
    assert "sample statistics of x1" in missing.reason
    assert "includes the means" in no_means.reason


def test_a_transition_model_has_the_probabilities_that_mplus_printed(corpus):
    path = corpus / "fits/newsom_lta_2x2/model.out"
    found = elements(findings_of_outputs(read_outputs([path])))
    [table] = (e for e in found if isinstance(e, Table) and "response probabilities" in e.title)
    scale = read_text(path, 10**8).partition("RESULTS IN PROBABILITY SCALE")[2]
    name, printed = re.search(r"(\w+)\s+Category 1.*\s+Category 2 +(\S+)", scale).groups()
    label, value, *_ = (column.cells[0].text for column in table.columns)
    assert label.startswith(name.lower()) and label.endswith(", category 2")
    assert float(value) == pytest.approx(float(printed), abs=0.0055)


def test_worked_out_averages_agree_with_those_that_mplus_prints(corpus):
    compared = 0
    for path in sorted(corpus.glob("wild/l[cp]a/*/model.out")):
        text = read_text(path, 10**8)
        full, cut = (
            parse_output(text.replace("Average Latent", w)) for w in ("Average Latent", "X")
        )
        printed, derived = (
            printed_classification(each.analysis, len(full.fit.class_sizes)) for each in (full, cut)
        )
        if printed and derived:
            known = ~np.isnan(derived.average)
            assert derived.average[known] == pytest.approx(printed.average[known], abs=0.006)
            compared += known.sum()
    assert compared > 300


@pytest.mark.slow
def test_every_real_output_gives_a_report_or_a_message(corpus):
    reports = 0
    for path in sorted(corpus.glob("outputs/*.out")):
        try:
            text = text_of(findings_of_outputs(read_outputs([path])))
        except InputError as error:
            text = str(error)
        reports += "read the fits from its outputs" in text
        assert not any(folder in text for folder in ("\\", "/Users/", "/home/")), path.name
    assert reports > 70
