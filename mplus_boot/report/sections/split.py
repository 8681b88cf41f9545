"""What `split` found: a model selected in one half of the data and tested in the other."""

from mplus_boot.analyses.candidates import n_factors
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.levels import CLUSTERS_FOR_INTERVALS, FEW_CLUSTERS
from mplus_boot.analyses.split import HALVES, clusters_tested, lone_units
from mplus_boot.report.elements import Cell, Section, Table, filled, numbers, words
from mplus_boot.report.parameters import bands, notation, row_name
from mplus_boot.report.reliability import unscaled_test
from mplus_boot.report.sections.nested import SCALED, name_of_tests
from mplus_boot.report.sections.original import compared, rule_in_words
from mplus_boot.report.weighting import criteria_and_design
from mplus_boot.report.wording import (
    decimal,
    known,
    model_name,
    p_equals,
    p_value,
    percent,
    proportion,
    sentences,
    status_name,
    whole,
)
from mplus_boot.results import Status
from mplus_boot.summaries.rules import NONE
from mplus_boot.summaries.tables import HeldOutEstimate, PairTest, SelectionHalfFit, SplitOutcome

_MATCHED = "The rotated factors have the order and signs of the whole sample's."
_WHOLE = "The whole sample includes the half that selected, so its figures are for comparison only."


def split_finding(findings: Findings) -> list[str]:
    if not findings.rows(SplitOutcome):
        return ["The two halves of the data have not been fitted, so nothing is tested yet."]
    [split] = findings.rows(SplitOutcome)
    model, criterion = split.model, split.criterion
    choice = (
        f"In a random half of the data (n = {whole(split.n_selection)}), "
        f"{rule_in_words(findings, criterion)} selects"
    )
    if model == NONE:
        return [f"{choice} no model, so there is nothing to test in the other half."]
    choice += f" {model_name(model)}{_for_want_of_rivals(findings)}"
    other = f"the other half (n = {whole(split.n_test)})"
    again = (
        "Use this one split: trying other seeds until a result suits would bring back the bias "
        "that splitting removes."
    )
    if split.status != Status.PROPER:
        failure = f"Its fit to {other} is not proper ({status_name(split.status)})"
        return [f"{choice}. {failure}, so no estimates or tests are given.", again]
    tested = (
        f"{choice}. It was then estimated in {other}, which had no part in the selection, "
        "so its tests there are not biased by having been selected."
    )
    cost = (
        f"The price is power. Standard errors should be about {decimal(split.se_ratio)} times "
        f"those of the whole sample, and an effect that it would detect with "
        f"{percent(split.power_whole)} power is detected with {percent(split.power_half)}."
    )
    cautions = filter(None, [criteria_and_design(findings)])
    outcome = _fit(split), _nested_tests(findings), _clusters(findings), _in_whole(findings, split)
    return [sentences(tested, *outcome), sentences(cost, _strata(findings), again), *cautions]


def _for_want_of_rivals(findings: Findings) -> str:
    fits = findings.rows(SelectionHalfFit)
    if (proper := sum(fit.proper for fit in fits)) == len(fits):
        return ""
    if proper == 1:
        return f", which alone of the {len(fits)} models has a proper fit there"
    return f" from the {proper} of {len(fits)} models that have a proper fit there"


def _fit(split: SplitOutcome) -> str:
    if not known(split.p):
        return ""
    test = f"{decimal(split.chi2)} (df = {whole(split.df)}, {p_equals(split.p)})"
    named = {"CFI": split.cfi, "RMSEA": split.rmsea}
    indices = [f", {name} = {proportion(value)}" for name, value in named.items() if known(value)]
    return f"In that half, chi-square = {test}{''.join(indices)}."


def _nested_tests(findings: Findings) -> str:
    alpha = findings.study.settings.alpha
    each = [
        f"{model_name(row.restricted)} {'fits' if row.p < alpha else 'does not fit'} significantly "
        f"worse than {model_name(row.full)} ({p_equals(row.p)})"
        for row in findings.rows(PairTest)
        if known(row.p)
    ]
    return f"There, {'; '.join(each)}." if each else ""


def _clusters(findings: Findings) -> str:
    fewest = clusters_tested(findings.study)
    if fewest is None or fewest.number >= FEW_CLUSTERS:
        return ""
    if fewest.number < CLUSTERS_FOR_INTERVALS:
        return f"That half has only {fewest}, too few for intervals or tests of effects."
    return f"That half has only {fewest}, so its standard errors and tests are unreliable."


def _strata(findings: Findings) -> str:
    if not (count := lone_units(findings.study)):
        return ""
    return (
        f"The price can be far higher here: in {count:,} of the strata the test half has a single "
        "sampling unit, so their differences count as sampling error. Merging similar strata until "
        "each has four units avoids that."
    )


def _in_whole(findings: Findings, split: SplitOutcome) -> str:
    if split.criterion not in findings.criteria:
        return ""
    winner = findings.chosen(split.criterion)
    if winner == split.model:
        return "The whole sample selects the same model."
    return f"The whole sample selects {model_name(winner or 'no model')} instead."


def split_section(findings: Findings) -> Section:
    tables = []
    if outcomes := findings.rows(SplitOutcome):
        [split] = outcomes
        title = "Model comparison in the half that selects"
        tables = compared(findings.study, findings.rows(SelectionHalfFit), title, split.criterion)
        tables += _estimate_tables(findings, split) + _test_tables(findings)
    return Section("Selection in one half, tests in the other", tables)


def _estimate_tables(findings: Findings, split: SplitOutcome) -> list[Table]:
    found = findings.rows(HeldOutEstimate)
    if not found:
        return []
    blocks = list(dict.fromkeys(row.parameter.block for row in found))
    found.sort(key=lambda row: blocks.index(row.parameter.block))
    model = findings.study.model(split.model)
    parameters = [row.parameter.renamed(model.data.shown) for row in found]
    limits = [
        f"[{decimal(row.low, 3)}, {decimal(row.high, 3)}]" if known(row.low) else ""
        for row in found
    ]
    confidence = f"{100 * (1 - findings.study.settings.alpha):g}% CI"
    half, everything = "Test half", "Whole sample"
    columns = [
        words("Parameter", map(row_name, parameters, (row.meaning for row in found))),
        numbers("Estimate", [decimal(row.estimate, 3) for row in found], half),
        numbers("SE", [decimal(row.se, 3) for row in found], half),
        numbers(confidence, limits, half),
        numbers("p", [p_value(row.p) for row in found], half),
        numbers("Estimate", [decimal(row.estimate_whole, 3) for row in found], everything),
        numbers("SE", [decimal(row.se_whole, 3) for row in found], everything),
    ]
    has_whole = any(known(row.estimate_whole) for row in found)
    kind = "Standardised estimates" if model.spec.efa_factors else "Free parameters, unstandardised"
    robust = ", especially under MLR" * model.spec.analysis.has_likelihood
    tests = (
        "Wald z tests, with no correction for their number. They assume a large sample, and can "
        f"reject too often in a small one{robust}."
    )
    note = sentences(
        f"{kind}; n = {whole(split.n_test)}.",
        tests if any(known(row.p) for row in found) else "",
        "" if all(known(row.se) for row in found) else "An estimate on its bound has no test.",
        notation(findings.study.models, parameters),
        _MATCHED if has_whole and n_factors(model) > 1 else "",
        _WHOLE if has_whole else "",
    )
    title = f"Estimates of {model_name(split.model)} in the test half"
    return [Table(title, filled(columns), note, bands=bands(parameters, [model]))]


def _test_tables(findings: Findings) -> list[Table]:
    if not (found := findings.rows(PairTest)):
        return []
    columns = [
        words("Restricted vs full", [Cell(row.pair, flagged=row.scaled) for row in found]),
        numbers("Chi2", [decimal(row.statistic) for row in found]),
        numbers("df", [whole(row.df) for row in found]),
        numbers("p", [p_value(row.p) for row in found]),
    ]
    lacking = "There is no p where a fit is not proper or the statistic is negative."
    note = "" if all(known(row.p) for row in found) else lacking
    unscaled = (unscaled_test(findings, row, row.statistic, row.df, HALVES[1]) for row in found)
    note = sentences(note, *unscaled)
    table = Table(f"{name_of_tests(findings, found)} in the test half", columns, note, flag=SCALED)
    return [table]
