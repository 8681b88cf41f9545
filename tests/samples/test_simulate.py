import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax

from mplus_boot.data.cases import select_cases
from mplus_boot.data.dataset import Dataset
from mplus_boot.data.sample import Sample
from mplus_boot.engines.base import Request
from mplus_boot.engines.python.engine import PythonEngine
from mplus_boot.errors import InputError
from mplus_boot.results import Estimates, Op, Parameter
from mplus_boot.samples.design import design_of
from mplus_boot.samples.simulate import Simulation, require_simulable
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from tests.inputs import spec_of, table_of

N = 60
MANY = 100_000
REGRESSION = "y ON x@2; [y@1]; y@4;"


def columns():
    rng = np.random.default_rng(1)
    return {
        **{name: rng.normal(5, 1, N) for name in ("y", "y1", "y2", "y3")},
        "x": np.tile([0.0, 1.0], N // 2),
        "g": np.repeat([1.0, 2.0], [40, 20]),
        "u": np.resize([2.0, 5.0, 9.0], N),
        "w": np.resize([1.0, 3.0, 0.0], N),
    }


def model_of(used, model, variable="", analysis="", more="", data=None, name="m"):
    data = data or columns()
    spec = spec_of(" ".join(data), model, f"USEV = {used};\n{variable}", analysis, more)
    return Model(name, spec, Dataset("d", tuple(data), np.column_stack(list(data.values()))))


def simulation(model, n=None, estimates=None, seed=7):
    return Simulation(model, estimates, design_of(Study((model,), Settings())), seed, n)


def drawn(model, n=MANY, estimates=None):
    return select_cases(model.spec, model.data, simulation(model, n, estimates).sample(1))


def fit(values, error=0.1):
    return Estimates(tuple(values), np.array([*values.values()]), np.full(len(values), error))


def test_a_sample_has_its_size_though_the_candidates_lack_a_covariate_for_some_cases():
    data = columns()
    data["y1"][:30] = np.nan
    candidate = model_of("y x y1", "y ON x y1;", data=data)
    population = model_of("y x", REGRESSION, data=data)
    design = design_of(Study((candidate,), Settings()))
    sample = Simulation(population, None, design, 7, 200, [candidate]).sample(1)
    assert select_cases(candidate.spec, candidate.data, sample).n == 200


def test_factor_model_has_its_implied_moments():
    text = "f BY y1@1 y2*.5 y3*2; f*2; f ON x*1;\n y1-y3*1; y1 WITH y2*.4; [y1*0 y2*1 y3*2];"
    cases = drawn(model_of("y1-y3 x", text))
    loadings, x = np.array([1, 0.5, 2]), cases.columns["x"]
    residuals = cases.matrix(cases.outcomes) - [0, 1, 2] - np.outer(x, loadings)
    expected = 2 * np.outer(loadings, loadings) + [[1, 0.4, 0], [0.4, 1, 0], [0, 0, 1]]
    assert residuals.mean(axis=0) == pytest.approx(0, abs=0.04)
    assert np.cov(residuals.T) == pytest.approx(expected, rel=0.03)


def test_ordinal_outcome_follows_the_logit_link_and_keeps_its_codes():
    model = model_of("u x", "u ON x@1.5; [u$1@-1 u$2@.5];", "CATEGORICAL = u;", "ESTIMATOR = ML;")
    cases = drawn(model)
    u, x = cases.columns["u"], cases.columns["x"]
    assert set(u) == {2, 5, 9}
    for value in (0, 1):
        shares = [np.mean(u[x == value] <= code) for code in (2, 5)]
        assert shares == pytest.approx(expit(np.array([-1, 0.5]) - 1.5 * value), abs=0.01)


def test_nominal_outcome_has_the_last_category_as_reference():
    cases = drawn(model_of("u x", "u#1 ON x@1; u#2 ON x@-1; [u#1@.5 u#2@0];", "NOMINAL = u;"))
    shares = np.bincount(cases.codes("u")[cases.columns["x"] == 1])
    assert shares / shares.sum() == pytest.approx(softmax([1.5, -1, 0]), abs=0.01)


def test_classes_follow_covariates_and_the_known_class():
    text = """%OVERALL% c ON x@1 cg@-2; [c#1@.5 cg#1@3]; y@.01;
        MODEL c: %c#1% [y@10]; %c#2% [y@0];"""
    classes = "CLASSES = cg(2) c(2); KNOWNCLASS = cg (g = 1 2);"
    cases = drawn(model_of("y x", text, classes, "TYPE = MIXTURE;"), n=90_000)
    assert np.bincount(cases.known_class).tolist() == [60_000, 30_000]
    for known, x in np.ndindex(2, 2):
        chosen = (cases.known_class == known) & (cases.columns["x"] == x)
        share = np.mean(cases.columns["y"][chosen] > 5)
        assert share == pytest.approx(expit(0.5 + x - 2 * (known == 0)), abs=0.015)


def test_groups_have_their_own_values_and_keep_their_proportions():
    model = model_of("y", "[y@0]; y@1;\nMODEL b: [y@3]; y@9;", "GROUPING = g (1 = a 2 = b);")
    cases = drawn(model, n=30_001)
    assert cases.group_sizes == (20_001, 10_000)
    second = cases.columns["y"][cases.group == 1]
    assert (second.mean(), second.std()) == pytest.approx((3, 3), abs=0.1)


@pytest.mark.parametrize(
    "parts",
    [
        (
            "y1-y3",
            "f BY y1 y2*.8 y3*1.2; f*1; y1-y3*.5; [y1-y3*1];\nMODEL b: [f*.5]; f*2;",
            "GROUPING = g (1 = a 2 = b);",
        ),
        (
            "y1-y3 u x",
            "i s | y1@0 y2@1 y3@2; i*1 s*.2; i WITH s*.1; y1-y3*.5; c ON x*1; [c#1*-1];\n"
            "%c#1% [i*4 s*1 u$1*-1 u$2*0]; %c#2% [i*0 s*0 u$1*0 u$2*2];",
            "CATEGORICAL = u; CLASSES = c(2);",
            "TYPE = MIXTURE; STARTS = 0;",
        ),
        (
            "y1 y2 u x",
            "y1 y2 u ON x*0.4; y1#1 ON x*1; [y1*1 y1#1*-1 y2*0.5]; y1*0.5; [u$1*-0.5 u$2*1];",
            "COUNT = y1 (nbi) y2 (p); CATEGORICAL = u;",
        ),
    ],
    ids=["groups", "growth mixture", "counts"],
)
def test_fitting_a_simulated_sample_recovers_the_population(parts):
    population = model_of(*parts)
    sample = simulation(population, n=3000).sample(1)
    data = {name: values[sample.rows] for name, values in columns().items()} | sample.simulated
    request = Request(Sample(0, np.arange(3000)), "0" * 32)
    [result] = PythonEngine().fit(model_of(*parts, data=data), [request], 0, None)
    rows = table_of(population.spec, n_categories=3).rows
    truth, estimates = np.array([row.value for row in rows]), result.estimates
    assert result.proper
    assert (np.abs(estimates.values - truth) <= 4 * estimates.errors).all()


def test_covariates_and_the_missing_pattern_are_kept():
    data = columns()
    data["y1"][::4] = data["x"][5] = np.nan
    model = model_of("y1 y2 x", "y1-y2 ON x@1; y1-y2@1; [y1-y2@0]; y1 WITH y2@0;", data=data)
    before, after = select_cases(model.spec, model.data), drawn(model, n=None)
    assert np.array_equal(after.columns["x"], before.columns["x"])
    assert np.array_equal(np.isnan(after.columns["y1"]), np.isnan(before.columns["y1"]))
    assert not np.isin(after.columns["y2"], before.columns["y2"]).any()


def test_frequency_counts_become_single_cases():
    cases = drawn(model_of("y x", REGRESSION, "FREQWEIGHT = w;"), n=None)
    assert len(cases) == cases.n == len(set(cases.columns["y"])) == 80


def test_a_model_without_means_keeps_those_of_the_data():
    analysis = "MODEL = NOMEANSTRUCTURE; INFORMATION = EXPECTED;"
    cases = drawn(model_of("y x", "y ON x@2; y@1;", analysis=analysis))
    assert cases.columns["y"].mean() == pytest.approx(columns()["y"].mean(), abs=0.03)


def test_a_sample_depends_only_on_seed_size_and_number():
    model = model_of("y x", REGRESSION)
    one, other = simulation(model), pickle.loads(pickle.dumps(simulation(model)))
    other.sample(2)
    assert one.key == other.key
    assert np.array_equal(one.sample(3).simulated["y"], other.sample(3).simulated["y"])
    variants = [one, simulation(model, seed=8), simulation(model, n=N + 1)]
    assert len({each.key for each in variants}) == 3
    assert len({each.sample(b).simulated["y"][0] for each in variants for b in (1, 2)}) == 6


def test_estimates_are_found_by_name_with_covariances_in_either_order():
    values = {Parameter("", y, op): 1.0 for y in ("y1", "y2") for op in (Op.MEAN, Op.VARIANCE)}
    values[Parameter("", "y2", Op.WITH, "y1")] = -0.6
    cases = drawn(model_of("y1 y2", "y1 WITH y2*.9;"), estimates=fit(values))
    assert np.cov(cases.matrix(cases.outcomes).T)[0, 1] == pytest.approx(-0.6, abs=0.02)


def test_estimates_that_mplus_rounded_away_are_refused():
    values = {Parameter("", "y", Op.MEAN): 1.234, Parameter("", "y", Op.VARIANCE): 0.001}
    with pytest.raises(InputError, match="Rescale"):
        simulation(model_of("y", ""), estimates=fit(values, error=0.0))


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (("y x", "y ON x@1; y@1;"), r"needs a value.*\[y\]"),
        (("y", "[y@0]; y@-1;"), "negative variance"),
        (("y1 y2", "[y1-y2@0]; y1-y2@1; y1 WITH y2@1.1;"), "impossible correlations"),
        (("y1 y2", "[y1-y2@0]; y1*1 (a); y2*2 (a);"), "another value"),
        (("y1 y2", "[y1-y2@0]; y1-y2@1; y1 ON y2@1; y2 ON y1@1;"), "no equilibrium"),
        (("u", "[u$1@1 u$2@0];", "CATEGORICAL = u;", "ESTIMATOR = ML;"), "rising order"),
        (("y x", REGRESSION, "CLUSTER = g;", "TYPE = COMPLEX;"), "clustered"),
        (("u x", "f BY u@1.1; f@1; u ON x@0; [u$1@0 u$2@1];", "CATEGORICAL = u;"), "variance of u"),
        (("u x", "u ON x@1; [u$1@0 u$2@1]; {u@0};", "CATEGORICAL = u;"), "scale factor of u"),
        (("y1-y3", "f BY y1-y3*.7 (*1); y1-y3@1; [y1-y3@0];"), "not rotated"),
        (("u x", "u ON x;", "COUNT = u (nbh);"), r"\(nbh\) of u is beyond our simulator"),
        (("u", "[u@1]; u@-1;", "COUNT = u (nb);"), "negative dispersion"),
    ],
)
def test_what_cannot_be_simulated_is_refused_with_its_reason(model, reason):
    with pytest.raises(InputError, match=f"cannot simulate from m: .*{reason}"):
        simulation(model_of(*model))


def test_candidates_may_not_see_real_values_in_place_of_simulated_ones():
    model = model_of("y1 y2 x", "y2 ON y1 x; y1 ON x;")
    require_simulable(model, [model_of("y1 y2 x", "y1 y2 ON x;")])
    renamed = model_of("y1 x z", "z y1 ON x;", more="DEFINE: z = y2;", name="other")
    with pytest.raises(InputError, match="does not model z, which other does"):
        require_simulable(model, [renamed])
    moderated = model_of("y1 y2 x z", "y2 ON y1 x z; y1 ON x;", more="DEFINE: z = y1 * x;")
    with pytest.raises(InputError, match=r"z is computed from y1.*`z WITH y1 x;`"):
        require_simulable(model, [moderated])


@pytest.mark.parametrize(
    ("variable", "analysis"),
    [
        ("GROUPING = z (0 = low 1 = high);", ""),
        ("CLASSES = c (2); KNOWNCLASS = c (z = 0 z = 1);", "TYPE = MIXTURE;"),
    ],
)
def test_groups_made_from_an_outcome_must_be_the_populations_too(variable, analysis):
    statements = "%OVERALL% " * bool(analysis) + "y ON x;"
    split = model_of("y x", statements, variable, analysis, "DEFINE: z = 0; IF (y > 5) THEN z = 1;")
    require_simulable(split, [split])
    with pytest.raises(InputError, match="the grouping z is computed from y"):
        require_simulable(model_of("y x", REGRESSION), [split])
