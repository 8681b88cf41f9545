"""Factors that correlate 1 by design do not bar a fit. Nothing else is excused with them."""

from dataclasses import replace

import numpy as np
import pytest

from mplus_boot.engines.fixed_correlations import BY_DESIGN, with_fixed_correlations
from mplus_boot.engines.mplus.outputs.output import read_output
from mplus_boot.results import Estimates, Fault, FitResult, Op, Parameter
from tests.engines.python.fitting import make_model
from tests.engines.python.test_twins import twins
from tests.engines.studies import analysed

PATHS = "[y1-y2] (1);\ny1-y2 (2);\na1 BY y1* (3);\na2 BY y2* (3);\na1-a2@1; [a1-a2@0];\n"
VARIANCES = "[y1-y2] (1);\ny1-y2 (2);\na1 BY y1;\na2 BY y2;\na1-a2 (3);\n[a1-a2@0];\n"
GROUPS = "USEV = y1 y2; GROUPING = g (1 = mz 2 = dz);"


@pytest.mark.parametrize(
    ("genes", "batch"),
    [
        (f"{PATHS}a1 WITH a2@1;\nMODEL dz: a1 WITH a2@.5;", True),
        (f"{VARIANCES}a1 WITH a2 (3);\nMODEL dz: a1 WITH a2 (4);", False),
    ],
)
def test_a_twin_model_can_win(settings, tmp_path, genes, batch):
    settings = settings.model_copy(update={"batch": batch})
    data = twins(0, dz_correlation=0.5)
    none = make_model(data, "[y1-y2] (1);\ny1-y2 (2);", GROUPS)
    findings = analysed(tmp_path, settings, 6, genes=make_model(data, genes, GROUPS), none=none)
    assert BY_DESIGN in findings.originals["genes"].notes
    assert findings.tables["fits"]["status"].eq("proper").all()
    assert findings.chosen("bic") == "genes"


def printed(covariance=(1, 0), third=(1, 0.1), cross=(0, 0), matrix="PSI"):
    """The variances of a and b are fixed at 1. Each pair is an estimate and its error."""
    names = [(name, Op.VARIANCE) for name in "abc"] + [("a", Op.WITH, "b"), ("a", Op.WITH, "c")]
    values, errors = np.array([(1, 0), (1, 0), third, covariance, cross], float).T
    estimates = Estimates(tuple(Parameter("", *each) for each in names), values, errors)
    return FitResult(estimates=estimates).with_faults({Fault.INADMISSIBLE: f"matrix ({matrix})"})


@pytest.mark.parametrize(
    ("fit", "proper"),
    [
        (printed(), True),
        (printed(covariance=(-1, 0)), True),
        (printed(covariance=(1, 0.05)), False),
        (printed(covariance=(1.1, 0)), False),
        (printed(third=(-0.2, 0.1)), False),
        (printed(third=(-0.0001, 0.00001)), False),
        (printed(cross=(0.5, 0.1)), False),
        (printed(third=(0, 0)), True),
        (printed(third=(0, 0), cross=(0.5, 0.1)), False),
        (printed(matrix="THETA"), False),
        (replace(printed(), notes=("THE RESIDUAL COVARIANCE MATRIX (THETA)",)), False),
        (printed().with_faults({Fault.FLAT_LIKELIHOOD: "flat"}), False),
    ],
)
def test_only_the_designed_correlation_is_excused(fit, proper):
    assert with_fixed_correlations(fit).proper == proper


def test_of_the_real_inadmissible_fits_only_the_twins_are_excused(corpus):
    fits = {path.stem: read_output(path).fit for path in corpus.glob("outputs/*not_pd*.out")}
    assert len(fits) > 4
    excused = [name for name, fit in fits.items() if with_fixed_correlations(fit).proper]
    assert excused == ["twin_psi_not_pd"]
