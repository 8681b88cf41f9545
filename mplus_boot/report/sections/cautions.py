"""What speaks against taking the selected model at face value."""

from mplus_boot.analyses.candidates import classes_of, has_unlike_variables
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.quantities.factor_pairs import factor_directions, loadings_by_block
from mplus_boot.criteria import INFORMATION_CRITERIA
from mplus_boot.report.levels import inflated_chi_squares
from mplus_boot.report.parameters import block_name
from mplus_boot.report.reliability import few_clusters, unscaled_tests, without_penalty
from mplus_boot.report.sections.nested import is_difftest, steps_to_winner
from mplus_boot.report.weighting import criteria_and_design
from mplus_boot.report.wording import (
    counted,
    criterion_name,
    decimal,
    known,
    listed,
    model_name,
    p_equals,
    percent,
    proportion,
    sentences,
    share_of,
    whole,
)
from mplus_boot.results import Status
from mplus_boot.summaries import tables
from mplus_boot.summaries.rules import NONE

_RELIABLE = 0.9  # a selected model that is proper less often than this is called unstable
_OFTEN = 0.1  # the share of resamples from which their failures bear on the rates
# The usual limits, past which few reviewers accept a class or a fit.
_TINY_SHARE, _TINY_COUNT = 0.05, 25
_LEAST_CFI, _MOST_RMSEA, _MOST_SRMR = 0.90, 0.08, 0.10


def cautions(findings: Findings) -> str:
    winner = findings.chosen(findings.criteria[0])
    return sentences(
        *((about_classes(findings, winner), _poor_fit(findings, winner)) if winner else ()),
        opposed_factors(findings, winner) if winner else "",
        _rejected_restrictions(findings),
        failed_fits(findings),
        criteria_and_design(findings),
        few_clusters(findings),
        inflated_chi_squares(findings),
        unscaled_tests(findings),
        without_penalty(findings, [fit.n for fit in findings.originals.values() if fit.n]),
    )


def about_classes(findings: Findings, winner: str) -> str:
    return sentences(_at_the_edge(findings, winner), _tiny_class(findings, winner))


def often_improper(findings: Findings) -> set[str]:
    rows = findings.rows(tables.Convergence)
    return {row.model for row in rows if row.convergence_rate < _RELIABLE}


def failed_fits(findings: Findings) -> str:
    """How fits that were not proper bear on the rates."""
    winner = findings.chosen(findings.criteria[0])
    unstable = _unstable(findings, winner) if winner else ""
    return sentences(unstable, _passed_over(findings), _skipped(findings), _no_winner(findings))


def _at_the_edge(findings: Findings, winner: str) -> str:
    classes, name = classes_of(findings.study), model_name(winner)
    own, criterion = classes[winner], findings.criteria[0]
    if len(set(classes.values())) == 1 or any(map(has_unlike_variables, findings.study.models)):
        return ""
    tried = "is among those compared" if findings.analysis == "read" else "was tried"
    if own == min(classes.values()) > 1:
        return f"No model with fewer than {own} classes {tried}, so fewer may be enough."
    proper = {model: fit for model, fit in findings.originals.items() if fit.proper}
    if any(classes[model] > own for model in proper):
        return ""
    if own < max(classes.values()):
        more = f"No model with more than {counted(own, 'class')} has a proper fit"
        return f"{more}, so {name} was not set against a larger number."
    text = f"No model with more than {own} classes {tried}"
    if criterion in INFORMATION_CRITERIA:
        values = (fit.criterion(criterion) for m, fit in proper.items() if classes[m] == own - 1)
        if before := [value for value in values if known(value)]:
            fall = decimal(min(before) - (proper[winner].criterion(criterion) or 0))
            text += f", and {criterion_name(criterion)} still fell by {fall} with the last one"
    return f"{text}, so more classes may fit better."


def _tiny_class(findings: Findings, winner: str) -> str:
    fit, variables = findings.originals[winner], findings.study.model(winner).spec.variables
    sizes = min(fit.latent_margins, key=min, default=())
    # The cells of several class variables are often all but empty, and are no classes.
    if len(sizes) < 2 or (len(variables.classes) > 1 and not fit.class_margins):
        return ""
    count, share = min(sizes), min(sizes) / sum(sizes)
    text = (
        f"The smallest class of {model_name(winner)} holds only about {whole(count)} of the cases "
        f"({percent(share)}), which is little to base a class on."
    )
    return text if share < _TINY_SHARE or count < _TINY_COUNT else ""


def opposed_factors(findings: Findings, winner: str) -> str:
    """Mplus can reverse a factor without a fixed loading in one group or class alone."""
    by_block = loadings_by_block(findings.originals[winner].estimates, {})
    blocks = [block for block, own in by_block.items() if own]
    for block in blocks[1:]:
        directions = factor_directions(by_block[blocks[0]], by_block[block], lambda _: 1)
        opposed = [
            name
            for name, sign in sorted(directions.items())
            if sign < 0
            and all(error or not value for value, error in by_block[block][name].values())
        ]
        if opposed:
            places = " and ".join(block_name(each, "class") for each in (blocks[0], block))
            return (
                f"The loadings of {listed(opposed)} have opposite signs in {places}, so the signs "
                "of effects cannot be compared between these. Fix one loading in both, or give "
                "signed starting values."
            )
    return ""


def _poor_fit(findings: Findings, winner: str) -> str:
    [fit] = (row for row in findings.rows(tables.OriginalFit) if row.model == winner)
    # Unless the test of fit rejects, a low CFI shows only that the variables hardly correlate.
    has_cfi = known(fit.cfi) and not fit.p > findings.study.settings.alpha
    missed = [
        f"{name} = {proportion(value)}"
        for name, value, is_poor in (
            ("CFI", fit.cfi, has_cfi and fit.cfi < _LEAST_CFI),
            ("RMSEA", fit.rmsea, known(fit.rmsea) and fit.rmsea > _MOST_RMSEA),
            ("SRMR", fit.srmr, known(fit.srmr) and fit.srmr > _MOST_SRMR),
        )
        if is_poor
    ]
    text = f"By the usual limits, {model_name(winner)} itself fits poorly ({', '.join(missed)})."
    return text if missed else ""


def _rejected_restrictions(findings: Findings) -> str:
    steps = steps_to_winner(findings).values()
    if not (rejected := [row for row in steps if row.p_original < findings.study.settings.alpha]):
        return ""
    worse = [
        f"{model_name(row.restricted)} fits significantly worse than {model_name(row.full)} "
        f"({p_equals(row.p_original)})"
        for row in rejected
    ]
    by = "By DIFFTEST" if is_difftest(findings, rejected[0]) else "By a likelihood-ratio test"
    return f"{by}, the data reject restrictions that the selected model has: {listed(worse)}."


def _unstable(findings: Findings, winner: str) -> str:
    rates = [
        row.convergence_rate for row in findings.rows(tables.Convergence) if row.model == winner
    ]
    if len(findings.originals) == 1 or not (rates and rates[0] < _RELIABLE):
        return ""
    how_often = f"only {percent(rates[0])}" if rates[0] else "none"
    return (
        f"The selected model is unstable: {model_name(winner)} had a proper fit in {how_often} of "
        "the resamples, and could not win without one."
    )


def _passed_over(findings: Findings) -> str:
    """The other models that would often have won, had their fits been proper."""
    criterion = findings.criteria[0]
    others = [row for row in findings.by_wins(criterion) if row.model != findings.chosen(criterion)]
    counts = {row.model: row.passed_over for row in others if row.passed_over}
    if not counts or sum(counts.values()) < _OFTEN * findings.finished:
        return ""
    most = max(counts, key=counts.__getitem__)
    whose = model_name(most) if len(counts) == 1 else f"a rival, most often {model_name(most)},"
    share = share_of(sum(counts.values()), findings.finished)
    return f"In {share}, {whose} would have won had its fit been proper."


def _skipped(findings: Findings) -> str:
    """A rule along a chain leaves out improper fits, and takes the last one left untested."""
    rule = findings.study.settings.rules.get(findings.criteria[0])
    if not (rule and (chain := rule.lrt or rule.cfi) and findings.finished):
        return ""
    fits = findings.tables[tables.SampleFit.stem]
    fits = fits[(fits["sample"] > 0) & fits["model"].isin(chain)]
    proper = (fits["status"] == Status.PROPER).groupby(fits["sample"]).sum()
    if (short := int((proper < len(chain)).sum())) < _OFTEN * findings.finished:
        return ""
    alone = int((proper == 1).sum())
    untested = f"; in {alone:,}, a single model was left and was not tested" * bool(alone)
    share = share_of(short, findings.finished)
    return f"In {share}, the rule skipped a model whose fit was not proper{untested}."


def _no_winner(findings: Findings) -> str:
    rates = findings.under(findings.criteria[0], tables.SelectionRate)
    row = next((row for row in rates if row.model == NONE and row.wins), None)
    if row is None or len(findings.originals) == 1:
        return ""
    differs = known(row.rate_adjusted) and percent(row.rate_adjusted) != percent(row.rate)
    adjusted = f", or {percent(row.rate_adjusted)} adjusted" if differs else ""
    return f"No model could be selected in {share_of(row.wins, row.samples)}{adjusted}."
