"""Whole runs with sampling weights, a subpopulation and MLM, under both engines."""

import numpy as np
import pytest

from mplus_boot.report.sections.cautions import cautions
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.samples.design import design_of
from mplus_boot.samples.resample import Bootstrap
from mplus_boot.study.settings import Pair
from tests.engines.python.fitting import make_model
from tests.engines.python.survey_data import DATA, FACTOR, FITS, INDICATORS
from tests.engines.studies import analysed

SURVEY = "WEIGHT = w; CLUSTER = psu; STRATIFICATION = stratum;\nSUBPOPULATION = inside EQ 1;"


def test_each_resample_has_its_own_subpopulation_and_its_own_scale_of_weights(settings, tmp_path):
    flat, sloped = (
        make_model(DATA, model, f"USEV = y1 x; {SURVEY}", "TYPE = COMPLEX;")
        for model in ("y1 ON x@0;", "y1 ON x;")
    )
    findings = analysed(tmp_path, settings, 3, flat=flat, sloped=sloped)
    fits = findings.tables["fits"].query("model == 'flat'").set_index("sample")
    source = Bootstrap(design_of(findings.study), settings.seed)
    for number in (1, 2, 3):
        sample = source.sample(number)
        assert len(set(sample.clusters)) == 50
        rows = sample.rows[DATA["inside"][sample.rows] == 1]
        variance = np.cov(DATA["y1"][rows], aweights=DATA["w"][rows], ddof=0)
        by_hand = len(rows), -len(rows) / 2 * (np.log(2 * np.pi * variance) + 1)
        assert tuple(fits.loc[number, ["n", "loglik"]]) == pytest.approx(by_hand, abs=0.001)
    method = " ".join(method_paragraphs(findings))
    for words in ("Sampling weights", "clustering and stratification", "subpopulation", "anew"):
        assert words in method
    w = DATA["w"][DATA["inside"] == 1]
    assert f"design effect {1 + w.var() / w.mean() ** 2:.1f}" in cautions(findings)
    assert "criteria do not allow for the clustering or the unequal" in cautions(findings)


def test_criteria_are_said_to_ignore_clusters_unless_the_model_has_them(settings, tmp_path):
    survey = "USEV = y1 x; CLUSTER = psu;"
    for kind, own, level in (("COMPLEX", "", ""), ("TWOLEVEL", " WITHIN = x;", "%WITHIN% ")):
        flat, sloped = (
            make_model(DATA, level + model, survey + own, f"TYPE = {kind};")
            for model in ("y1 ON x@0;", "y1 ON x;")
        )
        findings = analysed(tmp_path / kind, settings, 0, flat=flat, sloped=sloped)
        assert ("do not allow for the clustering, and" in cautions(findings)) == (not level)


def test_a_nested_pair_under_mlm_has_lavaans_scaled_difference_test(settings, tmp_path):
    restricted, full = (
        make_model(DATA, model, INDICATORS, "ESTIMATOR = MLM;")
        for model in ("f BY y1\ny2-y4 (1)\ny5;", FACTOR)
    )
    settings = settings.model_copy(update={"nested": (Pair(restricted="equal", full="free"),)})
    findings = analysed(tmp_path, settings, 2, equal=restricted, free=full)
    [test] = findings.tables["tests"].itertuples()
    assert (test.scaled, test.samples) == (True, 2)
    assert test.statistic_original == pytest.approx(FITS.loc["difference", "value"], rel=1e-3)
    assert "scaled under MLM" in " ".join(method_paragraphs(findings))
    assert "design effect" not in cautions(findings)
