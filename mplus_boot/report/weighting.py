"""What a report says about sampling weights and the survey design."""

from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.outcomes import observed_of
from mplus_boot.criteria import INFORMATION_CRITERIA
from mplus_boot.report.wording import decimal, listed, sentences
from mplus_boot.study.model import Model

_NOTABLE_DESIGN_EFFECT = 1.2  # docs/study-file.md shows what it does to the criteria


def design_in_words(findings: Findings) -> str:
    """For the methods paragraph."""
    models = findings.study.models
    variables = [model.spec.variables for model in models]
    weighted = [each for each in variables if each.weight]
    within = " in each group" if any(each.grouping for each in weighted) else ""
    complex_ = [model.spec.variables for model in models if model.spec.analysis.complex]
    features = {
        "clustering": any(each.clusters for each in complex_),
        "stratification": any(each.stratification for each in complex_),
    }
    allowed = listed([name for name, is_present in features.items() if is_present])
    some = "" if len(complex_) == len(models) else " of the models with TYPE = COMPLEX"
    return sentences(
        "Each row counted for as many cases as its frequency weight."
        * any(each.freqweight for each in variables),
        f"Sampling weights were applied, scaled to sum to the number of cases{within}."
        if weighted
        else "",
        f"The standard errors{some} allowed for {allowed}." if complex_ and allowed else "",
        "A subpopulation was analysed, and the cases outside it were kept in the sampling design."
        if any(each.subpopulation for each in variables)
        else "",
    )


def criteria_and_design(findings: Findings) -> str:
    """The caution that criteria take a survey's loglikelihood for that of a random sample."""
    models = findings.study.models
    if len(findings.originals) < 2 or INFORMATION_CRITERIA.keys().isdisjoint(findings.criteria):
        return ""
    ignored = ["the clustering"] * any(map(_has_unmodelled_clusters, models))
    if models[0].spec.variables.weight and (observed := observed_of(models[0])):
        effect = observed.weights @ observed.cases.sampling_weight / observed.cases.n
        if effect >= _NOTABLE_DESIGN_EFFECT:
            ignored.append(f"the unequal sampling weights (design effect {decimal(effect, 1)})")
    return (
        f"Information criteria do not allow for {' or '.join(ignored)}, and so favour larger "
        "models more than they usually do, and overstate the evidence for them."
    ) * bool(ignored)


def _has_unmodelled_clusters(model: Model) -> bool:
    """Under TYPE = COMPLEX the clusters correct the standard errors, but not the likelihood."""
    types, clusters = model.spec.analysis.types, model.spec.variables.clusters
    modelled = ("TWOLEVEL" in types) + 2 * ("THREELEVEL" in types)
    return model.spec.analysis.complex and len(clusters) > modelled
