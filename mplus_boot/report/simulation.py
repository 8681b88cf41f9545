"""Sentences on how `parametric` and `power` simulated, and on what they compared."""

import re

import numpy as np

from mplus_boot.analyses.candidates import has_categories, has_likelihood
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.parametric import contenders_of, judged_by
from mplus_boot.analyses.simulating import has_clusters
from mplus_boot.data.cases import known_cases
from mplus_boot.report.wording import criterion_name, listed, model_name
from mplus_boot.summaries.rules import rules_of
from mplus_boot.summaries.verdicts import CHI_SQUARE

_SELECTIVE_SINCE = [0, 5, 7]  # the version
_UNLESS_UNTIMED = ", except in cases that lacked the time scores or other predictors of such values"


def figure_name(criterion: str) -> str:
    return "chi-square" if criterion == CHI_SQUARE else criterion_name(criterion)


def difference_test(findings: Findings) -> str:
    kind = "likelihood-ratio" if has_likelihood(findings.study) else "chi-square difference"
    return f"{kind} test"


def chosen_contenders(findings: Findings) -> str:
    """Where a parametric bootstrap leaves some candidates out."""
    named, count = contenders_of(findings.study), len(findings.originals)
    if len(named) == count:
        return ""
    names = listed([model_name(name) for name in named], most=None)
    return f"Of the {count} models, only {names} {'were' if named[1:] else 'was'} compared further."


def other_figure(findings: Findings) -> str:
    """What the verdicts rest on, if there is a likelihood but no rule reads a criterion of it."""
    study, used = findings.study, judged_by(findings.study)[0]
    if not has_likelihood(study) or any(
        used in r.criteria for r in rules_of(study.settings).values()
    ):
        return ""
    return (
        f"The differences were those in {figure_name(used)}, and so in the likelihood, although "
        "no information criterion was used to select a model."
    )


def is_weighted(findings: Findings) -> bool:
    return any(model.spec.variables.weight for model in findings.study.models)


def weights_assumed(findings: Findings) -> str:
    text = (
        "Simulated cases kept their sampling weights. That shows what unequal weights cost in "
        "precision, but assumes that they are unrelated to the outcomes, given the covariates and "
        "groups."
    )
    return text if is_weighted(findings) else ""


def missing_values(findings: Findings) -> str:
    """How they were tied to the simulated outcomes, if the data have any."""
    models = [model for model in findings.study.models if model.has_data]
    cases = (known_cases(model.spec, model.data) for model in models)
    if not any(np.isnan(own.columns.get(y, 0)).any() for own in cases for y in own.outcomes):
        return ""
    is_older = [*map(int, re.findall("[0-9]+", findings.version))] < _SELECTIVE_SINCE
    if is_older or not has_likelihood(findings.study):
        return "Missing values were unrelated to the simulated outcomes."
    within = " within clusters" * has_clusters(findings.study)
    timed = any(model.spec.variables.unmodelled for model in models)
    return (
        f"Where the data's missing values were related to more complete outcomes{within}, as under "
        f"selective dropout, the simulated ones were too{_UNLESS_UNTIMED * timed}."
    )


def keeps_categories(findings: Findings) -> bool:
    """Whether there are categories, and the simulated samples were made to have them all."""
    return findings.keeps_categories and has_categories(findings.study.models[0])
