"""Inputs with starting values, against real Mplus runs and the SVALUES that they print."""

import re

import numpy as np
import pytest

from mplus_boot.data.cases import select_cases
from mplus_boot.data.dataset import Dataset
from mplus_boot.engines.mplus.inputs.model_command import model_lines
from mplus_boot.engines.mplus.inputs.printed_starts import printed_model, started_as_printed
from mplus_boot.engines.mplus.inputs.render import Renderer
from mplus_boot.engines.mplus.inputs.start_values import start_values
from mplus_boot.engines.mplus.inputs.starting import pattern_of, started_at, with_starts
from mplus_boot.engines.mplus.outputs.estimates import _svalues
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.errors import InputError, UnsupportedError
from mplus_boot.model.translate.build import build_table
from mplus_boot.results import Estimates, FitResult
from mplus_boot.study.load import load_study
from mplus_boot.study.model import Model
from mplus_boot.syntax.spec import parse_spec
from tests.engines.python.casewise.case_by_case import loglik_at
from tests.engines.python.fitting import fit_original
from tests.engines.python.test_corpus import WRONG_DATA
from tests.engines.python.test_wild_corpus import SLOW, WILD
from tests.stand_in.rules import check_input

COVERED = [
    "outputs/bifactor_not_identified.out", "outputs/sem_no_convergence.out",
    "outputs/cfa_not_identified.out", "outputs/lpa_no_start_converged.out",
    "outputs/v6_sem_not_identified.out",
    "outputs/v6_no_convergence_crlf.out", "outputs/gmm_distal_outcome_svalues.out",
    "outputs/multigroup_cfa_wlsmv.out", "outputs/binary_growth_fisher_replicated.out",
    "outputs/growth_missing_dropout_integration.out", "outputs/lpa_error_in_computation.out",
    "outputs/binary_growth_insufficient_e_steps.out", "outputs/v9_lpa_nonzero_derivative.out",
    "fits/iris_lpa_4/model.out", "fits/election_lca_2_ordinal/model.out",
]  # fmt: skip
# The engine's own tests against these runs explain the gaps: Mplus's integration, Mplus stopping
# below the maximum, BCH weights that do not add up to 1, and a chi-square under SUBPOPULATION.
APART = ("_date", "bpiskernik_10", "jflournoy", "step2_bch_moderation", "littlehifive_model1")
TOO_SLOW = ("secastroal_cuts", "sbauldry_isem_chp6_m3", *SLOW)
NAMES_TWICE = "andrew0302_machine_1"  # which Mplus takes, and the stand-in does not
FOLDERS = sorted([*WILD.glob("*/*/model.inp"), *WILD.parent.glob("fits/*/model.inp")])


def both(path):
    """The input, its table's arguments, and the input with our MODEL and with Mplus's."""
    output = read_output(path)
    spec, printed = parse_spec(output.input, path.name), printed_model(output)
    text = re.sub(r"([*@]-?\d++)(?!\.)", r"\1.0", "\n".join(printed))
    categories = {y: int(k) + 1 for y, k in re.findall(r"(\w+)\$(\d+)", text)}
    of_the_data = categories, re.findall(r"MODEL (\w+):", text)
    # Most of these runs failed, and have their values only in this section.
    names, values = zip(*((name, own.value) for name, own in _svalues(text)), strict=True)
    fit = FitResult(estimates=Estimates(names, np.array(values), np.zeros(len(names))))
    table = build_table(spec, *of_the_data)
    ours = with_starts(spec, model_lines(spec, table, start_values(table, fit)), fit)
    return table, of_the_data, ours, with_starts(spec, printed, fit)


def statements(spec):
    """What each statement names, with its `*` or `@` and its value."""
    found = {}
    for label, own in spec.model.statements.items():
        for each in own:
            terms = [*each.latent, *each.left, *each.right]
            names = [term.bracket + term.name for term in terms]
            names = sorted(names) if each.verb == "with" else names
            found[label, each.section, each.verb, *names] = terms[-1].mark, terms[-1].value
    return found


@pytest.mark.parametrize("name", COVERED)
def test_our_statements_are_those_of_svalues(corpus, name):
    table, of_the_data, ours, theirs = both(corpus / name)
    expected, written = statements(theirs), statements(ours)
    assert pattern_of(build_table(ours, *of_the_data)) == pattern_of(table)
    if "wlsmv" in name:  # MODEL RESULTS has standard errors for these, but SVALUES fixes them
        for item in ("u2", "u4", "u5", "u6"):
            mark, value = expected[key := ("female", (), "", "{" + item)]
            assert mark == "@"
            expected[key] = "*", value
    else:
        assert pattern_of(build_table(theirs, *of_the_data)) == pattern_of(table)
    assert written.keys() == expected.keys()
    for key, (mark, value) in expected.items():
        assert written[key] == (mark, pytest.approx(value, abs=2e-6)), key


def test_pwith_after_several_lines_is_refused_since_mplus_did_not_pair_them(corpus):
    output = read_output(corpus / "outputs/growth_fisher_information.out")
    assert "a5 pwith b1" in output.input
    covariances = re.findall(r"a\d WITH b\d", "\n".join(printed_model(output)))
    assert covariances == [f"a5 WITH b{wave}" for wave in range(1, 6)]
    with pytest.raises(UnsupportedError, match="PWITH after a list of several lines"):
        build_table(parse_spec(output.input, "m.inp"), {})


@pytest.mark.parametrize(
    ("name", "is_used"),
    [
        ("wild/lca/jrosen48_i_16c5/model.out", True),  # RESCOVARIANCES, which we have no table for
        ("outputs/gmm_distal_outcome_svalues.out", True),
        ("outputs/multigroup_cfa_wlsmv.out", False),  # four free scale factors are printed as fixed
        ("wild/efa_esem/cahitgs_2_esem_geomin/model.out", False),  # printed as a CFA
        ("fits/ug8_9_binary_lcga/model.out", False),  # no SVALUES
    ],
)
def test_svalues_are_used_only_if_they_are_the_model(corpus, name, is_used):
    output = read_output(corpus / name)
    model = Model("m", parse_spec(output.input, name), Dataset("d", (), np.empty((0, 0))))
    assert (started_as_printed(model, output) is not None) is is_used


def covered(path):
    """The model and Mplus's fit. Skips a model that has no table, or no MODEL."""
    try:
        model = load_study([path], as_mplus=True).models[0]
        cases = select_cases(model.spec, model.data)
        build_table(model.spec, cases.n_categories, cases.group_labels, cases.censoring)
    except InputError:
        pytest.skip("the Python engine does not cover this model")
    if model.spec.efa_factors:
        pytest.skip("TYPE = EFA takes no starting values")
    return model, read_output(path.with_suffix(".out"))


@pytest.mark.slow
@pytest.mark.parametrize("path", FOLDERS, ids=lambda path: path.parent.name)
def test_from_mpluss_estimates_we_reach_its_fit_with_its_order_of_classes(path):
    model, output = covered(path)
    started, theirs = started_at(model, output.fit), output.fit
    name, (text, _) = path.parent.name, Renderer(started).for_the_user(lambda _: "data.dat")
    if name != NAMES_TWICE:
        check_input(text)
    if name.startswith(TOO_SLOW) or name == WRONG_DATA or theirs.n_parameters > 150:
        pytest.skip("the input is written, but not fitted")
    apart = any(part in name for part in APART)
    ours = fit_original(started)
    assert ours.n_parameters == theirs.n_parameters
    assert started_at(model, ours) is not None
    if theirs.loglik is None:
        assert ours.chi2 == pytest.approx(theirs.chi2, rel=0.011 if apart else 0.01, abs=0.01)
    elif not output.solutions[0].h1_failed:
        offset = len(model.spec.modelled_slope_predictors) * theirs.n * np.log(2 * np.pi) / 2
        gain, tolerance = ours.loglik - offset - theirs.loglik, 3.1 if apart else 0.15
        assert gain >= -tolerance
        if gain > tolerance:  # Mplus stopped below the maximum, if a separate likelihood agrees
            assert ours.loglik == pytest.approx(loglik_at(ours, model), abs=0.001)
            apart = True
    share = 0.015 if apart else 0.005
    for sizes in ("class_sizes", "class_margins"):
        if printed := getattr(theirs, sizes):
            found = np.hstack(getattr(ours, sizes))
            assert found == pytest.approx(np.hstack(printed), abs=share * theirs.n)
