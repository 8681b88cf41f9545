"""What `parametric` found: which models the data contradict."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from mplus_boot.analyses.candidates import has_likelihood
from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.parametric import judged_by
from mplus_boot.criteria import RMSEA
from mplus_boot.report.elements import Cell, Element, Plot, Section, Table, filled, numbers, words
from mplus_boot.report.figures.differences import draw_differences
from mplus_boot.report.sections.original import original_finding
from mplus_boot.report.simulation import (
    chosen_contenders,
    difference_test,
    figure_name,
    other_figure,
    weights_assumed,
)
from mplus_boot.report.wording import (
    as_given,
    capitalised,
    counted,
    decimal,
    known,
    model_name,
    model_names,
    p_equals,
    p_value,
    sentences,
    whole,
)
from mplus_boot.results import Op
from mplus_boot.summaries.tables import BootstrapTest, Difference, ModelVerdict, SimulatedDifference
from mplus_boot.summaries.verdicts import CHI_SQUARE

_VERDICTS = {True: "retained", False: "contradicted", None: "no verdict"}
_MEANING = (
    "Retained means only that the differences between the models do not contradict a model. "
    "It is no evidence that the model is correct."
)
# `python -m benchmarks.error_rates tails` measures these rates.
_NORMALITY = (
    "Continuous outcomes were simulated as normal, so skew or heavy tails alone can count against "
    "a model. In simulations with heavy tails (multivariate t, df = 5, N = 200), a true regression "
    "was contradicted at the .05 level in 30% of data sets under ML, and still in 13% under MLR, "
    "whose likelihood ratios are scaled."
)
_LATENT_NORMALITY = (
    "The latent responses behind the categories, and any continuous outcomes, were simulated as "
    "normal, so another distribution alone can count against a model."
)
_RATIOS = (
    "Twice the difference in loglikelihood, referred to its distribution in data simulated from "
    "the restricted model, which is named first. Par. = the difference in free parameters. Samples "
    "with a fit that is not proper, or with a negative scaling correction, are left out."
)
_CHI_SQUARES = (
    "The restricted model's chi-square less the other's, referred to its distribution in data "
    "simulated from the restricted model, which is named first. It is not the statistic of "
    "DIFFTEST, and need not be chi-square distributed. Samples with a fit that is not proper "
    "are left out."
)
_SCALED = "Scaled, with each sample's own MLR scaling factors."
_RESCALED = (
    "Each simulated likelihood ratio is scaled by its own MLR correction, and then multiplied by "
    "the data's, so that it can be set beside the observed difference."
)
_KINDS = {
    "classes": "Number of classes",
    "factors": "Number of factors",
    "nested": "Nested models",
    "saturated": "Against the {} model",
}
_MODELS_DRAWN = 4
_ROUNDING = 0.01  # of a difference between two criteria that Mplus printed
_MOST_PAIRS = 132  # every ordered pair of twelve models
_TESTS_NAMED = 6


def parametric_finding(findings: Findings) -> list[str]:
    if not findings.finished:
        nothing = "No simulated data set has been fitted, so there is no verdict."
        return [sentences(original_finding(findings), nothing)]
    verdicts = findings.under(_criterion(findings), ModelVerdict)
    paragraphs = [
        original_finding(findings),
        sentences(
            chosen_contenders(findings),
            _judgement(verdicts, findings.study.settings.alpha, _criterion(findings)),
            other_figure(findings) if any(row.retained is not None for row in verdicts) else "",
            _MEANING if any(row.retained for row in verdicts) else "",
            _limits(verdicts),
        ),
        sentences(_saturated_in_words(findings), _pairs_in_words(findings), _untested(findings)),
        sentences(_normality(findings), weights_assumed(findings)),
    ]
    return list(filter(None, paragraphs))


def _criterion(findings: Findings) -> str:
    """One stands for all: between two given models, the criteria differ by a constant."""
    judged = judged_by(findings.study)
    return next(name for name in (*findings.criteria, *judged) if name in judged)


def _saturated(findings: Findings) -> str:
    """Least squares leaves the correlations free, but does not fit the whole table of answers."""
    return "saturated" if has_likelihood(findings.study) else "unrestricted"


def _judgement(found: Sequence[ModelVerdict], alpha: float, criterion: str) -> str:
    if all(row.retained is None for row in found):
        return ""
    figure = " in chi-square" * (criterion == CHI_SQUARE)
    return (
        f"The observed differences{figure} between the models were compared with those in data "
        f"simulated from each model. At the {as_given(alpha)} level, {_outcome(found)}."
    )


def _outcome(found: Sequence[ModelVerdict]) -> str:
    kept, dropped = (
        [row.model for row in found if row.retained is verdict] for verdict in (True, False)
    )
    if len(found) == len(kept):
        every = "both models" if len(kept) == 2 else f"all {len(kept)} models"
        return f"{every} are retained: these data cannot tell them apart"
    if len(found) == len(dropped):
        every = "both" if len(dropped) == 2 else f"all {len(dropped)}"
        return f"no model is retained: the data contradict {every}"
    parts = [
        f"{model_names(names)} {'is' if len(names) == 1 else 'are'} {_VERDICTS[verdict]}"
        for names, verdict in ((kept, True), (dropped, False))
        if names
    ]
    return "; ".join(parts)


def _limits(found: Sequence[ModelVerdict]) -> str:
    """Why a model has no verdict, what weakens one of retained, and how many fits were lost."""
    unjudged: dict[str, list[str]] = {}
    for row in found:
        if row.retained is None:
            unjudged.setdefault(row.reason, []).append(row.model)
    absent = [
        f"On {model_names(names)} there is no verdict: {reason}."
        for reason, names in unjudged.items()
    ]
    weak = [
        f"The verdict on {model_name(row.model)} is limited: {row.reason}."
        for row in found
        if row.retained and row.reason
    ]
    failed = sum(row.failed_fits for row in found)
    verb = "was" if failed == 1 else "were"
    lost = f"Of the simulated fits, {failed:,} {verb} not proper and {verb} left out."
    return sentences(*absent[:_TESTS_NAMED], *weak[:_TESTS_NAMED], lost if failed else "")


def _normality(findings: Findings) -> str:
    """The caution that goes with any p-value, where something is simulated as normal."""
    found = findings.rows(ModelVerdict) + findings.rows(BootstrapTest)
    parameters = (p for fit in findings.originals.values() for p in fit.estimates.parameters)
    continuous = any(parameter.op is Op.VARIANCE for parameter in parameters)
    caution = _NORMALITY * continuous if has_likelihood(findings.study) else _LATENT_NORMALITY
    return caution if any(known(row.p) for row in found) else ""


def _tested(findings: Findings, *kinds: str) -> list[BootstrapTest]:
    found = findings.rows(BootstrapTest)
    return [row for row in found if row.kind in kinds and known(row.p)]


def _saturated_in_words(findings: Findings) -> str:
    tests, alpha = _tested(findings, "saturated"), findings.study.settings.alpha
    rejected = [row.restricted for row in tests if row.p <= alpha]
    others = [row.restricted for row in tests if row.p > alpha]
    parts = [f"rejects {model_names(rejected)}"] if rejected else []
    parts += [f"does not reject {model_names(others, conjunction='or')}"] if others else []
    outcome = ", and ".join(parts)
    return (
        f"The bootstrap test against the {_saturated(findings)} model {outcome}." if tests else ""
    )


def _pairs_in_words(findings: Findings) -> str:
    tests, name = _tested(findings, "classes", "factors", "nested"), difference_test(findings)
    alpha = findings.study.settings.alpha
    if len(tests) > _TESTS_NAMED:
        count = sum(row.p <= alpha for row in tests)
        return f"Of {len(tests)} bootstrap {name}s, {count} reject the restriction."
    each = [
        f"{model_name(row.restricted)} is {'rejected' if row.p <= alpha else 'not rejected'} "
        f"against {model_name(row.full)} ({p_equals(row.p)})"
        for row in tests
    ]
    return f"By the bootstrap {name}, {'; '.join(each)}." if each else ""


def _untested(findings: Findings) -> str:
    found = findings.rows(BootstrapTest)
    lacking = sum(not known(row.p) for row in found)
    tests = counted(len(found), "bootstrap test")
    text = f"Of {tests}, {lacking} gave no p-value; their table says why."
    return text if lacking else ""


def parametric_section(findings: Findings) -> Section:
    elements: list[Element] = []
    if findings.finished:
        if findings.rows(ModelVerdict):
            criterion = _criterion(findings)
            elements = [_verdict_table(findings, criterion), *_plots(findings, criterion)]
            elements += _pair_tables(findings, criterion)
        elements += _test_tables(findings)
    return Section("Parametric bootstrap", elements)


def _verdict_table(findings: Findings, criterion: str) -> Table:
    found = findings.under(criterion, ModelVerdict)
    columns = [
        words("Model", [row.model for row in found]),
        words("Verdict", [_VERDICTS[row.retained] for row in found]),
        numbers("p", [p_value(row.p) for row in found]),
        numbers("Samples", [whole(row.samples) for row in found]),
        numbers("Failed fits", [whole(row.failed_fits) for row in found]),
        words("Remark", [capitalised(row.reason) for row in found]),
    ]
    alike = "; every information criterion gives the same verdicts" * (criterion != CHI_SQUARE)
    note = (
        f"A model is contradicted if p is at most {as_given(findings.study.settings.alpha)}, over "
        f"all its differences in {figure_name(criterion)} together{alike}. Retained = not "
        "contradicted. Failed fits, of any model to the samples simulated from this one, are left "
        "out."
    )
    return Table("Verdicts", filled(columns), note)


def _range(row: Difference) -> str:
    low, high = decimal(row.low), decimal(row.high)
    if low and high:
        return f"{low} to {high}"
    return f"from {low}" if low else f"up to {high}" if high else ""


def _pair_tables(findings: Findings, criterion: str) -> list[Table]:
    found = findings.under(criterion, Difference)
    shown, name = found[:_MOST_PAIRS], figure_name(criterion)
    columns = [
        words("Rival", [Cell(row.rival, flagged=row.scaled) for row in shown]),
        numbers("Observed", [decimal(row.observed) for row in shown]),
        numbers("Expected range", map(_range, shown)),
        numbers("p", [Cell(p_value(row.p), best=row.within is False) for row in shown]),
        numbers("Used", [whole(row.samples) for row in shown]),
        numbers("Left out", [whole(row.left_out) for row in shown]),
    ]
    note = (
        f"The {name} of the model that the data were simulated from, less its rival's. The range "
        f"holds {100 * (1 - findings.study.settings.alpha):g}% of the simulated differences, and "
        "is one-sided for a nested pair. Each p is for one pair alone."
    )
    if len(found) > len(shown):
        note += f" differences.csv has the other {len(found) - len(shown):,} rows."
    bands = [f"Simulated from {model_name(row.model)}" for row in shown]
    best = "an observed difference outside its range."
    title = f"Observed and simulated differences in {name}"
    main = len(found) <= _MODELS_DRAWN * (_MODELS_DRAWN - 1)
    table = Table(title, filled(columns), note, best, _RESCALED, bands=bands, main=main)
    return [table] if shown else []


def _plots(findings: Findings, criterion: str) -> list[Plot]:
    if not (simulated := findings.under(criterion, SimulatedDifference)):
        return []
    found = findings.under(criterion, Difference)
    values = {(row.model, row.rival): row.observed for row in found}
    models = list(dict.fromkeys(row.model for row in found))
    order = RMSEA.name if criterion == CHI_SQUARE else criterion
    models.sort(key=lambda model: findings.originals[model].criterion(order) or 0)
    pairs = list(combinations(models[:_MODELS_DRAWN], 2))
    observed = {pair: values[pair] for pair in pairs if _varies(simulated, pair)}
    if not observed:
        return []
    name = figure_name(criterion)
    note = (
        f"Each histogram shows the difference in {name} in data simulated from one model of the "
        "pair, scaled to the same height. An observed difference outside a histogram speaks "
        "against that model."
    )
    if len(models) > _MODELS_DRAWN:
        note += f" Only the {_MODELS_DRAWN} models with the lowest {figure_name(order)} are shown."
    if len(observed) < len(pairs):
        note += " Pairs whose difference never varied, as between equivalent models, are left out."
    titles = findings.study.settings.labels.models
    on_axis = name.capitalize() if criterion == CHI_SQUARE else name
    draw = partial(draw_differences, simulated, observed, on_axis, titles)
    return [Plot("differences", f"Simulated and observed differences in {name}", note, draw)]


def _varies(simulated: Sequence[SimulatedDifference], pair: tuple[str, str]) -> bool:
    """By more than rounding error, in the samples of either model."""
    values = [
        row.difference if row.model == pair[0] else -row.difference
        for row in simulated
        if {row.model, row.rival} == set(pair) and known(row.difference)
    ]
    return bool(values) and max(values) - min(values) > _ROUNDING


def _test_tables(findings: Findings) -> list[Table]:
    found = [row for kind in _KINDS for row in findings.rows(BootstrapTest) if row.kind == kind]
    names = [r.restricted + ("" if r.kind == "saturated" else f" vs {r.full}") for r in found]
    columns = [
        words("Test", [Cell(n, flagged=row.scaled) for n, row in zip(names, found, strict=True)]),
        numbers("Statistic", [decimal(row.statistic) for row in found]),
        numbers(
            "Par." if has_likelihood(findings.study) else "df", [whole(row.df) for row in found]
        ),
        numbers("p", [p_value(row.p) for row in found]),
        numbers("Used", [whole(row.samples) for row in found]),
        numbers("Left out", [whole(row.left_out) for row in found]),
        words("Why there is no p", [capitalised(row.reason) for row in found]),
    ]
    statistic = _RATIOS if has_likelihood(findings.study) else _CHI_SQUARES
    note = f"{statistic} No p can be smaller than 1 / (Used + 1)."
    bands = [_KINDS[row.kind].format(_saturated(findings)) for row in found]
    title = f"Bootstrap {difference_test(findings)}s"
    table = Table(title, filled(columns), note, flag=_SCALED, bands=bands)
    return [table] if found else []
