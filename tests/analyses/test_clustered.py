"""`parametric`, `power` and `split` on two-level studies."""

import numpy as np
import pytest

from mplus_boot import pipeline
from mplus_boot.errors import InputError
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.report.sections.power import power_finding, power_section
from mplus_boot.report.sections.split import split_finding
from mplus_boot.study.load import load_study
from mplus_boot.summaries import tables
from tests.stand_in import use

CLUSTERS, SIZE = 16, 5
TWO_LEVEL = "CLUSTER = id; WITHIN = x;\nANALYSIS: TYPE = TWOLEVEL RANDOM;\nMODEL: %WITHIN%"
MODELS = {
    "single": "\nANALYSIS: ESTIMATOR = MLR;\nMODEL: y ON x;",
    "other": "\nANALYSIS: ESTIMATOR = MLR;\nMODEL: y ON x@0;",
    "complex": "CLUSTER = id;\nANALYSIS: TYPE = COMPLEX;\nMODEL: y ON x;",
    "strata": "CLUSTER = id; STRATIFICATION = s;\nANALYSIS: TYPE = COMPLEX;\nMODEL: y ON x;",
    "some": "USEOBSERVATIONS = id LT 15;\nMODEL: y ON x;",
    "intercept": f"{TWO_LEVEL} y ON x;",
    "truth": f"{TWO_LEVEL} y ON x@1; y@1;\n%BETWEEN% y@1; [y@0];",
}


@pytest.fixture
def analyse(tmp_path):
    rng, ids = np.random.default_rng(1), np.arange(CLUSTERS * SIZE) // SIZE
    x, e = rng.normal(size=(2, len(ids)))
    y = x + e + 2 * rng.normal(size=CLUSTERS)[ids]
    np.savetxt(tmp_path / "d.dat", np.c_[ids, y, x, ids // 2])
    for name, text in MODELS.items():
        head = "DATA: FILE = d.dat;\nVARIABLE: NAMES = id y x s; USEV = y x;\n"
        (tmp_path / f"{name}.inp").write_text(head + text)

    def run(analysis, models="single intercept", **settings):
        paths = [tmp_path / f"{name}.inp" for name in models.split()]
        study = load_study(paths, {"engine": "python", "jobs": 1, "criteria": "bic", **settings})
        begun = pipeline.begin(study, analysis, tmp_path / "out")
        pipeline.fit_here(begun, lambda message: None)
        return pipeline.summarise(begun)

    return run


@pytest.mark.slow
def test_fits_at_the_bound_count_in_the_test_of_an_intraclass_correlation(analyse):
    only = {"tests_only": True}
    findings = analyse("parametric", samples=39, nested="single:intercept", parametric=only)
    [test] = [row for row in findings.rows(tables.BootstrapTest) if row.kind == "nested"]
    assert (test.p, test.left_out, test.scaled) == (1 / 40, 0, False)
    fits = findings.tables["fits"].pivot(index="sample", columns="model", values="loglik")
    assert 10 < (fits["intercept"] - fits["single"] < 1e-3).sum() < 35


def test_a_clustered_model_is_not_tested_against_an_unclustered_one(analyse):
    with pytest.raises(InputError, match="different clusters or strata"):
        analyse("run", "other complex", samples=0, nested="other:complex")


def test_an_intraclass_correlation_says_which_differences_it_leaves_out(analyse):
    [method, *_] = method_paragraphs(analyse("run", "intercept", samples=0))
    assert "for y, apart from the clusters' differences in x." in method


def test_the_steps_of_a_rule_are_among_the_tests(analyse):
    findings = analyse("run", "other single", samples=0, rules={"r": {"lrt": "single, other"}})
    [test] = findings.rows(tables.RejectionRate)
    assert (test.restricted, test.full, test.df) == ("other", "single", 1)


def test_power_has_a_rate_for_each_number_and_size_of_clusters(analyse):
    power = {"clusters": [30, 15], "cluster_sizes": [10, 3]}
    findings = analyse("power", samples=4, nested="single:intercept", power=power)
    sizes = [(45, 15, 3), (90, 30, 3), (150, 15, 10), (300, 30, 10)]
    tests = findings.tables["tests"]
    assert [*tests.iloc[:, :3].itertuples(index=False, name=None)] == sizes
    assert tests["samples"].tolist() == [4] * 4
    fits = findings.tables["fits"].set_index("series")
    assert set(fits.loc["with 15 clusters of 10", "n"]) == {150}
    needed = [(row.n, row.clusters, row.cluster_size) for row in findings.rows(tables.SizeNeeded)]
    assert needed == [sizes[0], sizes[2]]
    assert "target with 15 clusters of 3 (100%" in power_finding(findings)[0]
    method = " ".join(method_paragraphs(findings))
    assert "15 and 30 clusters of 3 and 10 cases" in method
    assert "Clusters of 10 repeat the cases" in findings.notes[0] and "11%" in findings.notes[0]
    table = power_section(findings).elements[0]
    assert [*dict.fromkeys(table.bands)] == ["BIC, clusters of 3", "BIC, clusters of 10"]


def test_by_default_clusters_keep_their_sizes_even_if_only_the_population_has_them(
    analyse, tmp_path
):
    power = {"population": str(tmp_path / "truth.inp")}
    findings = analyse("power", "single other", samples=2, power=power)
    found = {(row.n, row.clusters, row.cluster_size) for row in findings.rows(tables.SelectionRate)}
    assert found == {(SIZE * count, count, None) for count in (8, 16, 32, 64)}
    assert "choice with 64 clusters is single" in power_finding(findings)[0]


@pytest.mark.parametrize(
    ("models", "power", "message"),
    [
        ("single intercept", {"sizes": [100]}, "give `clusters` and `cluster_sizes`"),
        ("single other", {"cluster_sizes": [5]}, "need a model with CLUSTER"),
        ("complex intercept", {"population": "complex"}, "Write the model as TYPE = TWOLEVEL"),
        ("complex intercept", {"clusters": [2000], "cluster_sizes": [2000]}, "more than the limit"),
    ],
)
def test_sizes_and_populations_that_do_not_suit_are_refused(analyse, models, power, message):
    with pytest.raises(InputError, match=message):
        analyse("power", models, samples=1, power=power)


def test_split_divides_whole_clusters(analyse):
    findings = analyse("split")
    [split] = findings.rows(tables.SplitOutcome)
    assert (split.model, split.n_selection, split.n_test) == ("intercept", 40, 40)
    blocks = {row.parameter.block for row in findings.rows(tables.HeldOutEstimate)}
    assert blocks == {"within", "between"}
    assert "divided the clusters" in " ".join(method_paragraphs(findings))


def test_the_cost_of_splitting_is_at_least_that_of_halving_the_clusters(analyse, tmp_path):
    data, ratios = np.loadtxt(tmp_path / "d.dat"), set()
    data[:, 0] = np.maximum(data[:, 0], 6)  # ten clusters, of which one has 35 cases
    np.savetxt(tmp_path / "d.dat", data)
    for seed in range(1, 5):
        [split] = analyse("split", "single complex", seed=seed).rows(tables.SplitOutcome)
        ratios.add((split.n_test, round(split.se_ratio**2, 3)))
    assert ratios == {(25, 80 / 25), (55, 2)}


def test_split_says_that_strata_of_two_clusters_lose_their_precision(analyse):
    findings = analyse("split", "single strata")
    assert "in 8 of the strata the test half has a single" in split_finding(findings)[1]
    assert "within each of 8 strata" in " ".join(method_paragraphs(findings))
    assert "strata" not in split_finding(analyse("split"))[1]


def test_the_method_accounts_for_every_row(analyse):
    assert "80 rows, 5 were not eligible." in method_paragraphs(analyse("split", "some"))[0]
    findings = analyse("split", "some other", common_rows=True)
    assert "any model could not use was left out of all" in method_paragraphs(findings)[0]


def test_a_test_half_of_8_clusters_has_estimates_but_no_tests(analyse):
    findings = analyse("split", nested="single:intercept")
    assert "only 8 clusters, too few for intervals or tests" in split_finding(findings)[0]
    estimates = findings.tables[tables.HeldOutEstimate.stem]
    assert estimates["estimate"].notna().all()
    assert estimates[["z", "p", "low", "high"]].isna().all(axis=None)
    assert not findings.rows(tables.PairTest)


def test_both_engines_fit_the_same_simulated_clusters(analyse, monkeypatch):
    use.in_process(monkeypatch)
    settings = {"samples": 2, "power": {"clusters": [12], "cluster_sizes": [7]}}
    ours = analyse("power", **settings).tables["fits"]
    theirs = analyse("power", engine="mplus", mplus=use.command(), **settings).tables["fits"]
    assert theirs["n"].tolist() == [80, 80, *[84] * 4]
    # The population of the second has three decimals.
    assert theirs["loglik"].to_numpy() == pytest.approx(ours["loglik"].to_numpy(), abs=0.1)
