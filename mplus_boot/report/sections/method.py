"""A methods paragraph for the user's paper."""

from collections import defaultdict
from collections.abc import Iterator

from mplus_boot.analyses.candidates import has_likelihood, has_mixtures
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.simulating import has_clusters
from mplus_boot.criteria import CRITERIA, INFORMATION_CRITERIA
from mplus_boot.data.case_selection import COVARIATES_MISSING
from mplus_boot.data.design_variables import describe_records
from mplus_boot.report.censoring import censoring_sentence
from mplus_boot.report.enumeration import class_tests_in_words
from mplus_boot.report.levels import bound_in_words, is_two_level_pair, levels_in_words
from mplus_boot.report.rotation import rotation_sentence
from mplus_boot.report.sections.auxiliary import auxiliary_method
from mplus_boot.report.sections.candidates import missing_in_words, mixtures_in_words
from mplus_boot.report.sections.effects import (
    ROTATED,
    chosen_numbers,
    of_rotated_factors,
    shown_intervals,
)
from mplus_boot.report.sections.factor_models import factor_models_in_words
from mplus_boot.report.sections.indices import cfi_rule_cited
from mplus_boot.report.sections.nested import is_difftest
from mplus_boot.report.sections.original import rule_in_words
from mplus_boot.report.sections.repeat import engine_in_words
from mplus_boot.report.sections.verification import verification_method
from mplus_boot.report.simulation import (
    chosen_contenders,
    is_weighted,
    keeps_categories,
    missing_values,
    other_figure,
)
from mplus_boot.report.sizes import clusters_drawn, sizes_in_words, sizes_tried
from mplus_boot.report.weighting import design_in_words
from mplus_boot.report.wording import (
    as_given,
    counted,
    known,
    level,
    listed,
    model_names,
    sentences,
    share_of,
)
from mplus_boot.samples.design import Design, design_of
from mplus_boot.samples.resample import Bootstrap, Half
from mplus_boot.study.defaults import CFI_RULE
from mplus_boot.summaries import tables
from mplus_boot.summaries.adjustment import CHI_SQUARE_SPREAD, SPREAD
from mplus_boot.summaries.rules import rules_of
from mplus_boot.syntax.analysis import Link
from mplus_boot.syntax.variables import VariableType

_BATCHES = "In samples fitted in batches, replication was checked only for fits that would win."
_LEAST_SQUARES = {
    "WLSMV": "by diagonally weighted least squares with a mean- and variance-adjusted chi-square "
    "(WLSMV; Muthén et al., 1997)"
}
_DIFFTEST = "the mean- and variance-adjusted chi-square difference test (DIFFTEST)"
_MPLUS = "Muthén & Muthén, 1998\N{EN DASH}2017"


def method_paragraphs(findings: Findings) -> list[str]:
    procedure = _PROCEDURES[findings.analysis](findings) if findings.finished else ""
    fitting = sentences(
        _estimation(findings),
        _cases_left_out(findings),
        missing_in_words(findings.study.models),
        levels_in_words(findings),
        design_in_words(findings),
        _distributions(findings),
        _selection(findings),
    )
    tests = class_tests_in_words(findings.rows(tables.OriginalFit)), _tests(findings)
    mixtures = mixtures_in_words(findings.study, findings.originals)
    models = sentences(mixtures or factor_models_in_words(findings.study), fitting, *tests)
    texts = models, sentences(procedure, *_after_selection(findings))
    third_step = "" if findings.analysis in ("power", "split") else auxiliary_method(findings)
    return list(filter(None, (*texts, third_step, verification_method(findings))))


def _estimation(findings: Findings) -> str:
    fits = findings.originals.values()
    by_estimator = defaultdict(list)
    for name, fit in findings.originals.items():
        by_estimator[fit.estimator].append(name)
    estimators = sorted(filter(None, by_estimator))
    if estimators[1:]:
        estimators = ["; ".join(f"{e} for {model_names(by_estimator[e])}" for e in estimators)]
    how = f"by maximum likelihood ({listed(estimators)})" if estimators else "by maximum likelihood"
    if not (analysis := findings.study.models[0].spec.analysis).has_likelihood:
        how = _LEAST_SQUARES.get(analysis.estimator, f"by least squares ({analysis.estimator})")
    size = max((fit.n for fit in fits if fit.n), default=None)
    fitted = f"We fitted {counted(len(fits), 'model')}{f' to N = {size:,} cases' if size else ''}"
    in_mplus = f"{fitted} {how} in {engine_in_words(findings)} ({_MPLUS})"
    if findings.analysis == "read":
        return f"{in_mplus}, and read the fits from its outputs with mplus-boot {findings.version}."
    if findings.engine == "mplus":
        return f"{in_mplus}, run by mplus-boot {findings.version}."
    not_run = "" if findings.verified else ", but Mplus itself was not run"
    return (
        f"{fitted} {how} with the Python engine of mplus-boot {findings.version}. The models were "
        f"written in the language of Mplus ({_MPLUS}){not_run}."
    )


def _cases_left_out(findings: Findings) -> str:
    """So that N adds up. What USEOBSERVATIONS or GROUPING chooses is the user's to describe."""
    if findings.study.settings.common_rows:
        return "A row of the data that any model could not use was left out of all."
    model = findings.study.models[0]
    dropped = describe_records(model.spec, model.data).dropped if model.has_data else {}
    count = sum(number for reason, number in dropped.items() if "missing" in reason)
    of_covariates = dropped.get(COVARIATES_MISSING) == count
    how = "for missing covariates" if of_covariates else "for missing values"
    how = "by listwise deletion" if model.spec.analysis.listwise else how
    counts = {"not eligible": sum(dropped.values()) - count, f"left out {how}": count}
    parts = [f"{n:,} {'was' if n == 1 else 'were'} {why}" for why, n in counts.items() if n]
    return f"Of the data's {len(model.data):,} rows, {listed(parts)}." if parts else ""


def _distributions(findings: Findings) -> str:
    """Those that a reader would not assume."""
    specs = [model.spec for model in findings.study.models]
    counts = dict.fromkeys(kind for spec in specs for kind in spec.variables.count_models.values())
    names = [kind.label for kind in counts if kind]
    links = {
        s.analysis.link for s in specs if VariableType.CATEGORICAL in s.variables.types.values()
    }
    used = listed(sorted(link.lower() for link in links), conjunction="or")
    return sentences(
        f"Counts were modelled as {listed(names, conjunction='or')}, with a log link."
        if names
        else "",
        censoring_sentence(findings.study.models),
        f"Ordered categorical outcomes had a {used} link." if Link.PROBIT in links else "",
        rotation_sentence(specs, as_written=findings.analysis == "read"),
    )


def _selection(findings: Findings) -> str:
    criteria = [row.criterion for row in findings.rows(tables.SplitOutcome)] or findings.criteria
    ways = [_cited(findings, name) for name in criteria]
    text = _proper_as_printed(findings) if findings.analysis == "read" else _proper(findings)
    text = sentences(text, bound_in_words(findings))
    compared = f"Models were compared by {listed(ways, most=None)}"
    if len(findings.originals) > 1:
        text += f" {compared}, and only a proper fit could be selected."
    return text


def _cited(findings: Findings, criterion: str) -> str:
    if (rule := findings.study.settings.rules.get(criterion)) is None:
        return CRITERIA[criterion].cited
    is_built_in = criterion == CFI_RULE and rule.cfi and not rule.where
    return cfi_rule_cited(rule) if is_built_in else rule_in_words(findings, criterion)


def _proper(findings: Findings) -> str:
    text = (
        "A fit counted as proper if it converged to an admissible solution with a positive "
        "definite information matrix."
    )
    has_given_classes = all(m.spec.variables.has_bch_weights for m in findings.study.models)
    if has_mixtures(findings.study) and not has_given_classes:
        text += (
            " A mixture's best loglikelihood also had to replicate across random starts, unless "
            "its input turned them off, and the search was extended where it did not."
        )
        if findings.engine == "mplus" and findings.study.settings.batch:
            text += f" {_BATCHES}"
    return text


def _proper_as_printed(findings: Findings) -> str:
    text = (
        "A fit counted as proper if it converged and Mplus reported neither an inadmissible "
        "solution nor a problem with its identification or standard errors."
    )
    if any(fit.replicated is not None for fit in findings.originals.values()):
        text += " Where random starts were used, the best loglikelihood also had to replicate."
    return text


def _within(findings: Findings, design: Design) -> str:
    models = findings.study.models
    stratified = any(model.spec.variables.stratification for model in models)
    is_grouped = any(model.spec.variables.splits or model.data.file_groups for model in models)
    strata = "combinations of stratum and group" if is_grouped else "strata"
    count, parts = len(design.members), strata if stratified else "groups"
    return f", separately within each of {count:,} {parts}" if count > 1 else ""


def _resampling(findings: Findings) -> str:
    design = design_of(findings.study)
    units = "whole clusters" if _draws_clusters(findings, design) else "cases"
    drawn = f"drawing {units} with replacement{_within(findings, design)}"
    if findings.study.given_rows is not None:
        drawn = "whose rows were supplied in a file"
    if any(model.spec.variables.weight for model in findings.study.models):
        drawn += ", with the weights scaled anew in each sample"
    return sentences(
        "To assess the uncertainty of model selection (Lubke & Campbell, 2016; Lubke et al., "
        f"2017), we repeated the comparison in {counted(findings.finished, 'bootstrap sample')}, "
        f"{drawn}. A model's selection rate is its share of all these samples, including those "
        "in which no model could be selected.",
        _exchanges(findings, design, units),
        _adjustment(findings),
    )


def _exchanges(findings: Findings, design: Design, units: str) -> str:
    if not findings.keeps_categories or findings.study.given_rows is not None:
        return ""
    source = Bootstrap(design, findings.study.settings.seed)
    numbers = set(findings.tables[tables.SampleFit.stem]["sample"]) - {0}
    if not (count := sum(map(source.has_exchanges, numbers))):
        return ""
    return (
        f"In {share_of(count, findings.finished)}, a rare {_kept(findings)} was not drawn, so "
        f"{units} that had it were exchanged at random for others, one for each such category."
    )


def _draws_clusters(findings: Findings, design: Design) -> bool:
    """The records that DATA LONGTOWIDE joins are drawn together, but are one case."""
    return design.clustered and not findings.study.models[0].spec.long_to_wide


def _kept(findings: Findings) -> str:
    is_censored = any(model.spec.variables.censoring for model in findings.study.models)
    return "response category" + " or censoring point" * is_censored


def _adjustment(findings: Findings) -> str:
    rules, rates = rules_of(findings.study.settings), findings.rows(tables.SelectionRate)
    adjusted = {row.criterion for row in rates if known(row.rate_adjusted)}
    read = {statistic for name in adjusted for statistic in rules[name].statistics}
    of_criteria = ["the differences in the criterion between models"] * bool(
        read & INFORMATION_CRITERIA.keys()
    )
    of_indices = [
        *["the chi-squares behind the fit indices"] * bool(read & {"rmsea", "cfi", "tli"}),
        *["the chi-squares of the difference tests"] * any(rules[name].lrt for name in adjusted),
        *["the squared SRMRs"] * ("srmr" in read),
    ]
    bias = "raises a chi-square by about its degrees of freedom and " * bool(of_indices)
    spread = str(CHI_SQUARE_SPREAD if of_indices else SPREAD)
    if of_criteria and of_indices:
        spread = f"{SPREAD} for the criterion and by {CHI_SQUARE_SPREAD} otherwise"
    text = (
        f"Resampling {bias}favours complex models, so we report adjusted rates as well. For "
        f"these, {listed([*of_criteria, *of_indices])} were centred on their values in the "
        f"original data, and their spread over the resamples was multiplied by {spread}."
    )
    return text if of_criteria or of_indices else ""


def _after_selection(findings: Findings) -> Iterator[str]:
    settings = findings.study.settings
    if with_sets := findings.with_sets:
        lowest = "criterion"
        if with_sets != findings.criteria:
            lowest = listed([rule_in_words(findings, name) for name in with_sets], None, "or")
        yield (
            f"An approximate {level(settings.alpha)} confidence set for the model with the lowest "
            f"expected {lowest} (cf. Hansen et al., 2011) kept each model that no rival beat in a "
            "one-sided test, with the bootstrap standard error of their difference and "
            "Bonferroni's correction."
        )
    if any(known(row.jaccard_winners) for row in findings.rows(tables.ClassStability)):
        yield (
            "A class's stability was its Jaccard index with the most similar class of each "
            "sample's selected model, averaged over the samples."
        )
    if not (shown := shown_intervals(findings)):
        return
    rotated = [ROTATED] if any(of_rotated_factors(findings, row) for row in shown) else []
    if len(findings.originals) == 1:
        yield "Symmetric intervals and tests of parameters used the bootstrap distribution of |t|."
        yield from rotated
        return
    among = f" with the selected {numbers}" if (numbers := chosen_numbers(findings)) else ""
    yield (
        "Symmetric intervals and tests of parameters allowed for the selection (cf. Berk et al., "
        "2013) by the bootstrap distribution of the largest |t| over the proper "
        f"candidates{among}: for each parameter that they all have, and jointly for the others of "
        "one kind. They concern a parameter's value in the selected model."
    )
    yield from rotated
    if settings.parameters:
        yield f"They were confined to {listed(settings.parameters, most=None)}."


def _each(counts: list[int]) -> str:
    counts = [count for count in counts if count]
    return ("up to " if len(set(counts)) > 1 else "") + counted(max(counts), "data set")


def _parametric(findings: Findings) -> str:
    samples = _each([row.samples for row in findings.rows(tables.Convergence)])
    settings = findings.study.settings
    kinds = {row.kind for row in findings.rows(tables.BootstrapTest)}
    figure = "criterion" if has_likelihood(findings.study) else "chi-square"
    if settings.parametric.tests_only:
        text = f"We simulated {samples} from each fitted restricted model and refitted the models."
    else:
        text = (
            f"In a parametric bootstrap (see Wagenmakers et al., 2004), we simulated {samples} "
            "from each contender with a proper fit, and refitted the contenders to each. A model "
            f"was retained unless its observed {figure} differences from its rivals were extreme "
            f"among those simulated from it, at the {as_given(settings.alpha)} level over all its "
            "rivals together. The comparison was two-sided, except for nested pairs."
        )
        text = sentences(text, other_figure(findings))
    source = " (McLachlan, 1987)" if "classes" in kinds else ""
    tested = "Likelihood ratios" if figure == "criterion" else "Chi-squares and their differences"
    ratios = f"{tested} were referred to their simulated distributions{source}."
    if "factors" in kinds:
        ratios += (
            " Each test of a further factor used the data sets in which both fits were proper."
        )
    clustered = has_clusters(findings.study)
    kept = (
        "covariates, group sizes"
        + ", clusters" * clustered
        + ", sampling weights" * is_weighted(findings)
    )
    categories = (
        "A data set that lacked a response category in some group was drawn again; where that "
        "kept failing, one answer was moved into the category."
    )
    pairs = findings.rows(tables.Difference) + findings.rows(tables.BootstrapTest)
    which = " with the same number of classes" if has_mixtures(findings.study) else ""
    which = which or " with the same number of random effects" * clustered
    scaling = (
        f"Under MLR, the likelihood ratios of nested models{which} were scaled in the data and in "
        "each data set simulated from the restricted model (Satorra & Bentler, 2001)."
    )
    return sentences(
        chosen_contenders(findings),
        text,
        f"The simulated data kept the observed {kept} and patterns of missing values.",
        missing_values(findings),
        categories if keeps_categories(findings) else "",
        ratios if kinds else "",
        scaling if any(row.scaled for row in pairs) else "",
    )


def _power(findings: Findings) -> str:
    [population] = findings.rows(tables.PowerPopulation)
    found = findings.rows(tables.SelectionRate)
    sizes = sizes_tried(findings)
    values = "its estimates" if population.candidate else "fixed values"
    where = sizes_in_words(sizes)
    if len(sizes) > 1:
        where = (
            f"for each design {where}" if sizes[0].clusters else where.replace("at", "at each of")
        )
    moved = (
        "Where a data set lacked a response category in some group, one answer was moved into it "
        "from the nearest category."
    )
    return sentences(
        f"Taking {population.model} with {values} as the population, we simulated "
        f"{_each([row.samples for row in found])} {where}, and repeated the comparison in "
        "each (Lubke & Campbell, 2016).",
        "These sizes count the cases that were analysed, so a study must recruit more to allow for "
        "those left out." * bool(_cases_left_out(findings)),
        clusters_drawn(sizes),
        missing_values(findings),
        "Sampling weights were drawn from those observed." if is_weighted(findings) else "",
        moved if keeps_categories(findings) else "",
        "The resulting rates are best-case figures, and their 95% Wilson intervals reflect Monte "
        "Carlo error only.",
    )


def _split(findings: Findings) -> str:
    if not findings.rows(tables.SplitOutcome):
        return ""
    design = design_of(findings.study)
    exchanged, units = "", "clusters" if _draws_clusters(findings, design) else "cases"
    if findings.keeps_categories and Half(design, findings.study.settings.seed, 0).has_exchanges(1):
        exchanged = (
            f", and exchanged some at random so that both halves had every {_kept(findings)}"
        )
    tested = "then estimated and tested in the other"
    if not findings.rows(tables.HeldOutEstimate):
        tested = "to be tested in the other if it had a proper fit to both"
    return (
        "To keep the selection from biasing the tests (Cox, 1975; Lubke & Campbell, 2016), we "
        f"divided the {units} once at random into two halves"
        f"{_within(findings, design)}{exchanged}. The model was selected in one half, {tested}."
    )


def _tests(findings: Findings) -> str:
    tests = findings.rows(tables.RejectionRate) + findings.rows(tables.PairTest)
    ratios = [row for row in tests if not is_difftest(findings, row)]
    fits = (findings.originals[row.full] for row in ratios)
    robust = {
        fit.estimator or "MLR" for fit in fits if fit.scaling_factor or fit.chi2_scaling_factor
    }
    scaling = f", scaled under {listed(sorted(robust))} (Satorra & Bentler, 2001)" if robust else ""
    if robust and any(is_two_level_pair(findings, row) for row in ratios):
        scaling += " where the correction exceeded 1"
    alpha = as_given(findings.study.settings.alpha)
    kinds = [_DIFFTEST] * (len(ratios) < len(tests)) + ["likelihood-ratio tests"] * bool(ratios)
    text = f"Nested models were compared by {' or '.join(kinds)} at the {alpha} level{scaling}."
    return text if tests else ""


_PROCEDURES = {"run": _resampling, "parametric": _parametric, "power": _power, "split": _split}
