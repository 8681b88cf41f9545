import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from mplus_boot.cli.app import app
from mplus_boot.engines.mplus.outputs.estimates import full_names
from mplus_boot.engines.mplus.outputs.existing import comparable, read_outputs
from mplus_boot.engines.mplus.outputs.output import parse_output, read_output
from mplus_boot.engines.mplus.outputs.replications import read_results, replication_messages
from mplus_boot.errors import InputError
from mplus_boot.results import Op, Parameter, Status
from tests.engines.mplus.studies import MOCKED
from tests.stand_in.layout import FOOTER, NORMAL_END, REPLICATED

GOOD = (MOCKED / "proper.out").read_text()
BATCH = (MOCKED / "aggregate_only.out").read_text()
SAVED = (MOCKED / "aggregate_only.dat").read_text()
DOUBT = """
     THE STANDARD ERRORS MAY NOT BE TRUSTWORTHY DUE TO A NON-POSITIVE DEFINITE
     FIRST-ORDER DERIVATIVE
     PRODUCT MATRIX.  THE CONDITION NUMBER IS 0.12D-17.
"""


def edited(old, new):
    assert old in GOOD
    return parse_output(GOOD.replace(old, new))


@pytest.mark.parametrize("status", Status)
def test_each_status_has_a_mocked_output(status):
    of_a_resample = status in (Status.LOST_CATEGORY, Status.UNUSABLE_SAMPLE)
    fit = read_output(MOCKED / f"{status}.out").fit
    assert fit.status is (Status.INPUT_ERROR if of_a_resample else status)
    assert bool(fit.reason) != fit.proper


def test_no_convergence_needs_no_error_line():
    fit = read_output(MOCKED / "not_converged.out").fit
    assert (fit.reason, fit.loglik) == ("NO CONVERGENCE. NUMBER OF ITERATIONS EXCEEDED.", None)


@pytest.mark.parametrize("figure", ["*********", "NaN", "-Infinity", ""])
def test_a_normal_end_without_a_loglikelihood_is_no_success(figure):
    assert edited("-812.400\n", f"{figure}\n").fit.status is Status.NOT_CONVERGED


@pytest.mark.parametrize("lines", [DOUBT + NORMAL_END, NORMAL_END + DOUBT])
def test_a_wrapped_warning_on_either_side_has_its_own_reason(lines):
    fit = edited(NORMAL_END, lines).fit
    assert (fit.status, fit.loglik) == (Status.SE_UNTRUSTWORTHY, -812.4)
    assert fit.reason.endswith("DERIVATIVE PRODUCT MATRIX.")
    assert "0.12D-17" in fit.notes[0]


def test_a_best_value_that_occurs_once_is_not_replicated():
    text = GOOD.replace(REPLICATED, "")
    assert parse_output(text).fit.replicated is True
    (solution,) = parse_output(text.replace("-812.400  1002", "-815.900  1002")).solutions
    assert solution.fit.status is Status.NOT_REPLICATED
    assert solution.fit.start_logliks == (-812.4, -815.9, -815.9)


@pytest.mark.parametrize(
    "before", ["MODEL FIT", "Information Criteria", "MODEL RESULTS", "QUALITY"]
)
def test_an_unknown_section_changes_nothing(before):
    table = "A NEW TABLE\n\n          H0 Value    -1.000\n          Bayesian (BIC)   2.000\n\n"
    output = edited(f"\n{before}", f"\n{table}{before}")
    assert output.solutions[0].headline() == parse_output(GOOD).solutions[0].headline()
    assert (output.version, len(output.fit.estimates)) == ("8.11", 9)


@pytest.mark.parametrize("total", ["   Total sample size   150\n", ""])
def test_groups_add_up_to_n(total):
    line = next(line for line in GOOD.splitlines() if line.startswith("Number of observations"))
    fit = edited(line, f"Number of observations\n   Group A   70\n   Group B   80\n{total}").fit
    assert (fit.n, fit.group_sizes) == (150, (70, 80))


@pytest.mark.parametrize(
    "title",
    ["*** ERROR", "MODEL RESULTS", "SUMMARY OF ANALYSIS", "NO CONVERGENCE.  SERIOUS PROBLEMS"],
)
def test_the_title_and_the_input_are_not_messages(title):
    fit = edited("A mocked run: Mplus did not write this file", title).fit
    assert (fit.status, fit.loglik, len(fit.estimates)) == (Status.PROPER, -812.4, 9)


def test_a_failure_of_the_saturated_model_is_only_a_note():
    message = "\n     THE H1 COVARIANCE MATRIX COULD NOT BE INVERTED.\n"
    fit = edited(NORMAL_END, message + NORMAL_END).fit
    assert (fit.status, fit.notes) == (Status.PROPER, (message.strip(),))


def test_a_trouble_that_names_no_model_belongs_to_the_next_that_is_said_to_fail():
    trouble = "\n     THE ESTIMATED COVARIANCE MATRIX COULD NOT BE INVERTED.\n"
    saturated = "\n     THE H1 MODEL ESTIMATION DID NOT CONVERGE.\n"
    assert edited(NORMAL_END, trouble + saturated + NORMAL_END).fit.proper
    assert edited(NORMAL_END, saturated + trouble).fit.status is Status.NOT_CONVERGED


def test_a_cut_off_run_does_not_borrow_from_a_run_pasted_after_it():
    cut = (MOCKED / "truncated.out").read_text()
    assert parse_output(cut + GOOD).fit.status is Status.TRUNCATED


def test_names_that_collide_when_cut_are_restored_in_order():
    values = {str(parameter): value for parameter, value, _ in parse_output(GOOD).fit.estimates}
    assert (values["c#1: [wellbeing1]"], values["c#1: [wellbeing2]"]) == (1.25, 2.5)


def test_names_that_cannot_be_told_apart_are_not_guessed():
    names = full_names(
        "VARIABLE: NAMES = wellbeing1 wellbeing2;\nMODEL: f BY wellbeing2 wellbeing1;"
    )
    restored = names.restore([Parameter("", "f", Op.BY, "wellbein")] * 2)
    assert [parameter.rhs for parameter in restored] == ["wellbein~1", "wellbein~2"]


def test_every_cut_of_a_file_is_truncated_or_foreign():
    for end in range(0, GOOD.rindex(" Muthen &"), 7):
        fit = parse_output(GOOD[:end]).fit
        assert fit.status in (Status.TRUNCATED, Status.NOT_MPLUS_OUTPUT)
        assert (fit.loglik, fit.n or 200) == (None, 200)


def test_results_are_joined_on_the_replication_number():
    output = parse_output(BATCH)
    records = read_results(SAVED, output)
    assert {k: r["H0 Loglikelihood"] for k, r in records.items()} == {1: -812.4, 3: -790.25}
    assert set(replication_messages(output, [])) == {2, 3}


def test_a_record_cut_short_is_left_out():
    assert set(read_results(SAVED[:-18], parse_output(BATCH))) == {1}


def test_tech9_may_name_files_but_an_unknown_layout_is_not_read():
    by_file = BATCH.replace("REPLICATION 2:", "Errors for replication with data file b.dat:")
    assert set(replication_messages(parse_output(by_file), ["a.dat", "b.dat"])) == {2, 3}
    assert replication_messages(parse_output(by_file), ["a.dat"]) is None
    assert replication_messages(parse_output(BATCH.replace("REPLICATION", "RUN")), []) is None


LINES = GOOD.splitlines() + BATCH.splitlines() + SAVED.splitlines()
LINES += ["Group", "Latent Class", "Latent Class Pattern 1", "Number of observations 1e999"]
LINES += ["EXPLORATORY FACTOR ANALYSIS WITH 2 FACTOR(S):", "Error messages for the Metric Model:"]


@given(st.lists(st.tuples(st.integers(0, 120), st.sampled_from(LINES) | st.text()), max_size=12))
def test_any_text_gets_a_status_and_success_has_figures(changes):
    lines = GOOD.splitlines()
    for place, line in changes:
        lines[place % len(lines)] = line
    text = "\n".join(lines)
    output = parse_output(text)
    for solution in output.solutions:
        json.dumps(solution.headline(), allow_nan=False)
        assert not solution.fit.proper or solution.fit.n_parameters is not None
    assert all(read_results(text, parse_output(BATCH)).values())


@pytest.mark.parametrize("content", [b"", bytes(range(256)) * 9, b"a,b\n1,2\n"])
def test_a_foreign_file_gets_a_status(tmp_path, content):
    (tmp_path / "a.out").write_bytes(content)
    assert read_output(tmp_path / "a.out").fit.status is Status.NOT_MPLUS_OUTPUT


def test_a_missing_file_is_the_users_mistake(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        read_output(tmp_path / "a.out")


def test_read_prints_one_object_a_fit():
    result = CliRunner().invoke(app, ["read", str(MOCKED), "--json"])
    records = {r["name"]: r for r in map(json.loads, result.stdout.splitlines())}
    assert len(records) == len(Status)
    assert (records["proper"]["bic"], records["truncated"]["bic"]) == (1661.888, None)


@pytest.mark.parametrize(
    ("outcomes", "alike"),
    [("WELLBEINGA WELLBEINGB", True), ("WELLBEIN", False), ("WELLBEIN OTHER", False)],
)
def test_read_ranks_only_what_is_comparable(tmp_path, outcomes, alike):
    (tmp_path / "c10.out").write_text(GOOD)
    (tmp_path / "c9.OUT").write_text(GOOD.replace("WELLBEIN WELLBEIN", outcomes))
    table = " ".join(CliRunner().invoke(app, ["read", str(tmp_path)]).stdout.split())
    assert table.index("c9") < table.index("c10")
    assert ("lowest value" in table, "cannot be compared" in table) == (alike, not alike)


def made_up(body, instructions="MODEL: y ON x;"):
    return f"""Mplus VERSION 8.11
INPUT INSTRUCTIONS
  VARIABLE: NAMES = y x z; USEVARIABLES = y x;
  {instructions}
SUMMARY OF ANALYSIS
Number of observations      100
Observed dependent variables
  Continuous
   Y
Observed independent variables
   X
Estimator       ML
{body}
{FOOTER}"""


def fit_table(loglik, count=3):
    return f"""MODEL FIT INFORMATION
Number of Free Parameters      {count}
Loglikelihood
          H0 Value      {loglik}
"""


@pytest.mark.parametrize(
    ("other", "alike"),
    [
        ("MODEL: y ON x@0;", True),
        ("AUXILIARY = z;\n  MODEL: y ON x;", True),
        pytest.param("MODEL: y ON x; x;", False, id="t7"),
        ("AUXILIARY = (m) z;\n  MODEL: y ON x;", False),
        ("WEIGHT = z;\n  MODEL: y ON x;", False),
        ("CLASSES = g (2); KNOWNCLASS = g (z);\n  MODEL: y ON x;", False),
    ],
)
def test_read_sees_what_the_list_of_dependent_variables_leaves_out(tmp_path, other, alike):
    (tmp_path / "a.out").write_text(made_up(fit_table(-150)))
    (tmp_path / "b.out").write_text(made_up(fit_table(-290), other))
    assert comparable(read_outputs([tmp_path])) == alike


def test_an_auxiliary_part_brings_its_own_likelihood_and_parameter_count():
    table = fit_table(-500).replace("likelihood", "likelihood Including the Auxiliary Part")
    criteria = """Information Criteria Including the Auxiliary Part
          Number of Free Parameters      7
          Bayesian (BIC)      1032.236"""
    (solution,) = parse_output(made_up(table + criteria)).solutions
    assert (solution.fit.status, solution.fit.n_parameters) == (Status.PROPER, 7)
    assert solution.fit.criterion("bic") == pytest.approx(solution.criteria["bic"], abs=0.001)


def test_a_two_level_exploratory_analysis_gives_each_of_its_solutions(tmp_path):
    levels = {
        "1 WITHIN FACTOR(S) AND 1 BETWEEN FACTOR(S)": -30,
        "UNRESTRICTED WITHIN COVARIANCE AND 1 BETWEEN FACTOR(S)": -10,
        "1 WITHIN FACTOR(S) AND UNRESTRICTED BETWEEN COVARIANCE": -20,
    }
    body = """
     NO CONVERGENCE.  NUMBER OF ITERATIONS EXCEEDED.
     PROBLEM OCCURRED IN EXPLORATORY FACTOR ANALYSIS WITH 2 WITHIN FACTOR(S)
     AND 1 BETWEEN FACTOR(S).
"""
    for solution, loglik in levels.items():
        heading = f"EXPLORATORY FACTOR ANALYSIS WITH {solution}:\n"
        body += (
            f"{heading}{fit_table(loglik)}WITHIN LEVEL RESULTS\n{heading}BETWEEN LEVEL RESULTS\n"
        )
    assert [
        (s.name, s.fit.status, s.fit.loglik) for s in parse_output(made_up(body)).solutions
    ] == [
        ("1 within and 1 between", "proper", -30),
        ("1 within and unrestricted between", "proper", -20),
        ("2 within and 1 between", "not_converged", None),
        ("unrestricted within and 1 between", "proper", -10),
    ]
    (tmp_path / "a.out").write_text(made_up(body))
    assert not comparable(read_outputs([tmp_path]))


@pytest.mark.parametrize(("variance", "status"), [(0.2, "proper"), (-0.2, "not_positive_definite")])
def test_an_exploratory_solution_needs_no_likelihood_but_positive_residuals(variance, status):
    body = f"""EXPLORATORY FACTOR ANALYSIS WITH 1 FACTOR(S):
MODEL FIT INFORMATION
Chi-Square Test of Model Fit
          Value      12.500
Root Mean Square Residual

           ESTIMATED FACTOR LOADINGS
 Y      -0.500

           ESTIMATED RESIDUAL VARIANCES
              Y             X
              ________      ________
                0.750       {variance}
"""
    fit = parse_output(made_up(body)).fit
    assert (fit.status, fit.chi2, fit.loglik) == (status, 12.5, None)
