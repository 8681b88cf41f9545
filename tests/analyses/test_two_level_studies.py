"""Whole two-level studies: what the report says, and that both engines give the same."""

from dataclasses import replace

import numpy as np
import pytest

from mplus_boot import pipeline
from mplus_boot.analyses.levels import common_names
from mplus_boot.analyses.loadings import loading_rows
from mplus_boot.analyses.summarising import findings_of
from mplus_boot.errors import InputError
from mplus_boot.report.levels import clusters_of, inflated_chi_squares
from mplus_boot.report.loadings import loadings_element
from mplus_boot.report.parameters import equal_in_all_blocks
from mplus_boot.report.sections.cautions import cautions
from mplus_boot.report.sections.effects import effects_finding
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.report.sections.nested import nested_section
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.results import FitResult, Op
from mplus_boot.study.load import load_study
from mplus_boot.study.settings import Labels
from mplus_boot.summaries.fitting import original_panel
from mplus_boot.summaries.likelihood_ratio import likelihood_ratio
from mplus_boot.summaries.scales import Scales
from mplus_boot.summaries.tables import Interval
from tests.engines.python.clusters.two_level_models import DATA, two_level
from tests.engines.python.fitting import fit_original
from tests.report.made_up import estimates
from tests.stand_in import use

LEVELS = "CLUSTER = id; WITHIN = x; BETWEEN = w;\nANALYSIS: TYPE = TWOLEVEL RANDOM;\nMODEL:"
REGRESSION = f"USEV = y x w; {LEVELS}"
WIDE = """USEV = z t; CLUSTER = who; WITHIN = t;
DATA WIDETOLONG: WIDE = y1-y3; LONG = z; IDVARIABLE = who; REPETITION = t;
ANALYSIS: TYPE = TWOLEVEL;\nMODEL: %WITHIN% z ON"""
LONG = """USEV = z1 z2;
DATA LONGTOWIDE: LONG = y; WIDE = z1 z2; IDVARIABLE = pair; REPETITION = wave (0 1);
MODEL: z1 ON"""
GROUPS = "USEV = y; CLUSTER = id; GROUPING = g (0 = a 1 = b);\nANALYSIS: TYPE = TWOLEVEL;\nMODEL:"
MODELS = {
    "fixed": f"{REGRESSION} %WITHIN% y ON x;\n%BETWEEN% y ON w;",
    "random": f"{REGRESSION} %WITHIN% s | y ON x;\n%BETWEEN% y ON w; y WITH s;",
    "cross": f"{REGRESSION} %WITHIN% b | y ON x;\n%BETWEEN% y b ON w; y WITH b;",
    **{
        f"first{count}": f"USEOBS = id <= {count}; {REGRESSION} %WITHIN% y ON x;\n%BETWEEN% y ON w;"
        for count in (4, 8)
    },
    "many": "USEV = y1-y3; USEOBS = id < 10; CLUSTER = id;\nANALYSIS: TYPE = TWOLEVEL;\n"
    "MODEL: %WITHIN% f BY y1-y3;",
    "groups": f"{GROUPS} %WITHIN% y;",
    "censored": "USEV = c x; CENSORED = c (b);\nANALYSIS: ESTIMATOR = MLR;\nMODEL: c ON x;",
    "wide": f"{WIDE} t;",
    "long": f"{LONG} z2;",
}


@pytest.fixture
def findings(tmp_path):
    rng, cluster = np.random.default_rng(4), np.repeat(np.arange(24), [6, 10] * 12)
    n, (w, u, v) = len(cluster), rng.normal(size=(3, 24))[:, cluster]
    x, e, f = rng.normal(size=(3, n))
    y = 0.5 * w + 0.5 * u + (0.8 + 0.25 * w + 0.1 * v) * x + e
    items = (f + 0.4 * u)[:, None] + 0.7 * rng.normal(size=(n, 3))
    pairs = np.divmod(np.arange(n), 2)
    columns = cluster + 1, cluster % 2, y, x, w, items, y.clip(0), pairs[0] + 1, pairs[1]
    np.savetxt(tmp_path / "d.dat", np.column_stack(columns), "%.4f")
    for name, text in MODELS.items():
        head = "DATA: FILE = d.dat;\nVARIABLE: NAMES = id g y x w y1-y3 c pair wave;\n"
        (tmp_path / f"{name}.inp").write_text(head + text)

    def run(models, engine="python", **settings):
        paths = [tmp_path / f"{name}.inp" for name in models.split()]
        study = load_study(paths, {"engine": engine, "jobs": 1, **settings})
        begun = pipeline.begin(study, "run", tmp_path / engine)
        pipeline.fit_here(begun, lambda message: None)
        return findings_of("run", study, begun.fits())

    return run


@pytest.mark.parametrize(
    "models",
    [
        "fixed random",
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("many", "groups", "censored")),
        *(pytest.param(each, marks=pytest.mark.slow) for each in ("wide", "long")),
    ],
)
def test_both_engines_give_the_same_fits(findings, monkeypatch, models):
    use.in_process(monkeypatch)
    ours = findings(models, samples=4)
    batch = models == "fixed random"
    theirs = findings(models, "mplus", samples=4, mplus=use.command(), batch=batch)
    first, second = (each.tables["fits"] for each in (ours, theirs))
    assert (first["status"] == "proper").all()
    for column in ("status", "n", "n_parameters", "at_bound"):
        assert first[column].equals(second[column])
    assert first["loglik"].to_numpy() == pytest.approx(second["loglik"].to_numpy(), abs=0.002)
    assert first["at_bound"].any() or not batch
    for name, fit in ours.originals.items():
        other = theirs.originals[name]
        assert fit.n_clusters == other.n_clusters
        assert dict(fit.intraclass) == pytest.approx(dict(other.intraclass), abs=0.001)
        assert {*fit.estimates.parameters} == {*other.estimates.parameters}
    if models == "many":
        assert "number of clusters" in theirs.originals["many"].notes[-1]


def test_the_report_reads_parameters_by_level(findings):
    nested = ["fixed:random"]
    found = findings("fixed random cross", samples=99, criteria="aic", nested=nested)
    method = method_paragraphs(found)[0]
    assert "24 clusters of 6 to 10 (M = 8.0)" in method
    assert "in the resamples at a rate of" in method
    text = effects_finding(found)
    assert "the mean within-level effect of x on y at w = 0 (" in text
    assert "cross-level interaction of w with x on y" in text
    rows = {str(row.parameter): row for row in found.rows(Interval)}
    # A rival's fixed slope is the same effect.
    assert (rows["between: [b]"].shared, rows["between: [b]"].conclusion) == (True, "holds")
    assert np.isnan([rows["between: b"].low, rows["between: y WITH b"].p]).all()
    assert "(unreliable, as the fit lay at the bound" in results_paragraphs(found)[1]
    assert "(fixed vs random) is conservative" in nested_section(found).elements[0].note


def test_a_slope_is_known_by_its_regression():
    rows = estimates(("between", "s", Op.ON, "w", 1, 1), ("between", "s", Op.MEAN, "", 1, 1))
    first, second = (
        [*common_names(two_level("r x x2 w", text, x2=DATA["x"] ** 2), rows).values()]
        for text in ("%WITHIN% s | r ON x;", "%WITHIN% s | r ON x2;")
    )
    assert first[0] != second[0]
    assert [str(each[1]) for each in (first, second)] == ["within: r ON x", "within: r ON x2"]


def test_levels_are_not_merged_and_a_growth_factor_has_the_time_scores_of_its_level():
    equal = [(level, "y", Op.ON, "x", 1, 0.1) for level in ("within", "between")]
    assert not equal_in_all_blocks([estimates(*equal)])

    def growth(first):
        scores = {"iw": (1, 1), "sw": (0, 1), "ib": (1, 1), "sb": (first, first + 1)}
        return estimates(
            *[
                ("within" if "w" in factor else "between", factor, Op.BY, y, score, 0)
                for factor, own in scores.items()
                for y, score in zip(("y1", "y2"), own, strict=True)
            ]
        )

    [mean] = estimates(("between", "ib", Op.MEAN, "", 1, 1)).parameters
    assert not Scales(growth(0), ()).is_alike(mean, Scales(growth(1), ()))


@pytest.mark.parametrize(
    ("at_bound", "factor", "statistic"), [(None, 0.8, 20), (0, 0.8, 6), (1, 2, 4 / 3)]
)
def test_a_two_level_test_is_not_scaled_up(at_bound, factor, statistic):
    restricted = FitResult(n=99, n_parameters=5, loglik=-10, scaling_factor=1, at_bound=at_bound)
    full = replace(restricted, n_parameters=7, loglik=-7, scaling_factor=factor)
    test = likelihood_ratio(original_panel({"a": restricted, "b": full}), 0, 1)
    assert test.statistic[0] == pytest.approx(statistic)


def test_an_inflated_chi_square_is_pointed_out(findings):
    found = findings("many", samples=0)
    originals = found.tables["originals"].assign(df=2, chi2=509.0, p=0.0)
    found = replace(found, tables={**found.tables, "originals": originals})
    fits = found.tables["fits"].assign(df=2, loglik=-10.0, loglik_h1=-4.5)
    for chi2, is_noted in ((12, False), (509, True)):
        changed = replace(found, tables={**found.tables, "fits": fits.assign(chi2=chi2)})
        assert bool(inflated_chi_squares(changed)) == is_noted
        assert ("figures are unreliable" in results_paragraphs(changed)[0]) == is_noted


def test_few_clusters_get_no_intervals_and_fewer_no_resamples(findings):
    with pytest.raises(InputError, match=r"line 3: .* at least 5, but the data have 4"):
        findings("first4", samples=9)
    found = findings("first8", samples=99)
    assert not found.rows(Interval)
    assert "need at least 10 clusters" in effects_finding(found)
    for text in (cautions(found), results_paragraphs(found)[0]):
        assert text.count("With only 8 clusters") == 1


def test_each_level_has_its_own_factors_in_the_table_of_loadings():
    model = two_level("y1 y2 y3", "%WITHIN% fw BY y1-y3; %BETWEEN% fb BY y1-y3;")
    fit = fit_original(model)
    table = loadings_element(model, [*loading_rows(model, fit)], Labels())
    headings = [(column.group, column.heading) for column in table.columns[1::2]]
    assert headings == [("Within level", "fw"), ("Between level", "fb")]
    other = replace(fit, intraclass=(("y1", 0.9),))
    with_covariate = replace(two_level("y1 x", "%WITHIN% y1 ON x;"), name="x")
    text = clusters_of({with_covariate: other, model: fit})
    assert ".90" not in text
    assert "estimated with the variables of" in text
