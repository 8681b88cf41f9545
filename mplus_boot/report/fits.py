"""Tables of fits to one data set: several side by side, or one in full with its estimates."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import chdtrc, ndtr

from mplus_boot.analyses.loadings import loading_rows
from mplus_boot.criteria import MPLUS_CRITERIA, RMSEA
from mplus_boot.report.elements import (
    Cell,
    Column,
    Element,
    Paragraph,
    Table,
    filled,
    numbers,
    words,
)
from mplus_boot.report.enumeration import (
    EXPLANATIONS,
    chi_square_cautions,
    enumeration_cautions,
    enumeration_columns,
    enumeration_figures,
)
from mplus_boot.report.levels import clusters_of
from mplus_boot.report.loadings import loadings_element
from mplus_boot.report.parameters import bands, notation, row_name
from mplus_boot.report.wald import wald_tables
from mplus_boot.report.wording import (
    abbreviations,
    criterion_name,
    decimal,
    known,
    listed,
    p_value,
    proportion,
    sentences,
    status_name,
    whole,
)
from mplus_boot.results import Estimates, FitResult
from mplus_boot.study.model import Model
from mplus_boot.study.settings import Labels
from mplus_boot.summaries.fitting import comparison
from mplus_boot.summaries.tables import OriginalFit

IMPROPER = "Not a proper fit, so it cannot be selected."
BEST = "each criterion's lowest value among the proper fits."
_INDICES = (
    "CFI = comparative fit index; TLI = Tucker-Lewis index; RMSEA = root mean square error of "
    "approximation; SRMR = standardised root mean square residual."
)
_EXPLANATIONS = {
    "Par.": "Par. = free parameters.",
    "LL": "LL = loglikelihood.",
    **EXPLANATIONS,
}
_OF_SEVERAL_VARIABLES = {
    "K": "K = classes at a wave; without waves, the combinations of all class variables.",
    "Smallest": "Smallest = the share of the smallest class of any class variable, by the model.",
}


def comparison_tables(fits: Mapping[str, FitResult], title: str, ranked: bool) -> list[Table]:
    """A row for each fit, then the reasons of those that are not proper.

    `ranked` marks each criterion's lowest value, and is only for fits known to be comparable.
    """
    if not fits:
        return []
    classes = {
        name: _n_classes(fit)
        for name, fit in fits.items()
        if fit.proper or fit.class_sizes or fit.class_margins
    }
    rows = OriginalFit.read(comparison(fits, classes))
    several = any(fit.latent_margins[1:] for fit in fits.values())
    with_indices = any(fit.has_fit and fit.loglik is None for fit in fits.values())
    tables = side_by_side(rows, title, MPLUS_CRITERIA, ranked, several, with_indices)
    return [*tables, *wald_tables(rows)]


def side_by_side(
    fits: Sequence[OriginalFit],
    title: str,
    criteria: Sequence[str],
    ranked: bool = True,
    several_class_variables: bool = False,
    with_indices: bool = False,
) -> list[Table]:
    """The same, from the rows of a result table."""
    sizes = {fit.n for fit in fits} - {None}
    mixtures = any(fit.classes > 1 for fit in fits)
    has_test = any(fit.df for fit in fits)  # a regression has none
    columns = [
        name_column(fits),
        numbers("N", [whole(fit.n) for fit in fits if len(sizes) > 1]),
        numbers("K", [whole(fit.classes) for fit in fits if mixtures]),
        numbers("Par.", [whole(fit.n_parameters) for fit in fits]),
        numbers("LL", [decimal(fit.loglik) for fit in fits]),
        *(criterion_column(fits, name, ranked) for name in criteria if name != RMSEA.name),
        *(enumeration_columns(fits) if mixtures else []),
        *(_chi_square(fits) if has_test and not (mixtures and ranked) else []),
        *(_indices(fits, ranked and RMSEA.name in criteria, "Fit indices") if with_indices else []),
    ]
    shown = {column.heading for column in filled(columns)}
    scaled = {
        "MLR" if known(fit.scaling_factor) else "MLM"
        for fit in fits
        if fit.df and known(fit.loglik) and not mixtures
        if known(fit.scaling_factor) or known(fit.chi2_scaling_factor)
    }
    explanations = _EXPLANATIONS | (_OF_SEVERAL_VARIABLES if several_class_variables else {})
    note = sentences(
        f"N = {whole(sizes.pop())}." if len(sizes) == 1 else "",
        *(explanations.get(column.heading, "") for column in filled(columns)),
        abbreviations([name for name in criteria if criterion_name(name) in shown]),
        f"Under {listed(sorted(scaled))} the chi-square is scaled." if scaled else "",
        _INDICES if "RMSEA" in shown else "",
        *(enumeration_cautions(fits) if mixtures else ()),
    )
    table = Table(title, filled(columns), note, BEST, IMPROPER, in_one_piece=mixtures)
    return [table, *_problems(fits)]


def fit_index_tables(fits: Sequence[OriginalFit]) -> list[Table]:
    """The approximate fit indices, if any of these fits has them."""
    indices, title = filled(_indices(fits, ranked=False)), "Approximate fit in the original data"
    table = Table(title, [name_column(fits), *indices], _INDICES, flag=IMPROPER, main=False)
    return [table] if indices else []


def _indices(fits: Sequence[OriginalFit], ranked: bool, group: str = "") -> list[Column]:
    values = np.array([fit.criterion(RMSEA.name) for fit in fits])
    best = _is_lowest(fits, values, ranked)
    return [
        numbers("CFI", [proportion(fit.cfi) for fit in fits], group),
        numbers("TLI", [proportion(fit.tli) for fit in fits], group),
        numbers("RMSEA", map(Cell, (proportion(fit.rmsea) for fit in fits), best), group),
        numbers("SRMR", [proportion(fit.srmr) for fit in fits], group),
    ]


def name_column(fits: Sequence[OriginalFit]) -> Column:
    return words("Model", [Cell(fit.model, flagged=not fit.proper) for fit in fits])


def criterion_column(fits: Sequence[OriginalFit], name: str, ranked: bool) -> Column:
    values = np.array([fit.criterion(name) for fit in fits])
    best = _is_lowest(fits, values.round(2), ranked)
    return numbers(criterion_name(name), map(Cell, map(decimal, values), best))


def _is_lowest(fits: Sequence[OriginalFit], values: np.ndarray, ranked: bool) -> list[bool]:
    eligible = np.array([ranked and fit.proper for fit in fits], bool) & np.isfinite(values)
    return (eligible & (values == values.min(where=eligible, initial=np.inf))).tolist()


def _chi_square(fits: Sequence[OriginalFit]) -> list[Column]:
    return [
        numbers("Chi2", [decimal(fit.chi2) for fit in fits], "Test of fit"),
        numbers("df", [whole(fit.df) for fit in fits], "Test of fit"),
        numbers("p", [p_value(fit.p) for fit in fits], "Test of fit"),
    ]


def _problems(fits: Sequence[OriginalFit]) -> list[Table]:
    failed = [fit for fit in fits if not fit.proper]
    columns = [
        words("Model", [fit.model for fit in failed]),
        words("Status", [status_name(fit.status) for fit in failed]),
        words("Reason", [fit.reason for fit in failed]),
    ]
    return [Table("Fits that are not proper", filled(columns))] if failed else []


def fit_elements(model: Model, fit: FitResult) -> list[Element]:
    """A fit's verdict, figures and estimates."""
    verdict = sentences(f"{model.name}: {status_name(fit.status)}.", fit.reason)
    elements: list[Element] = [Paragraph(text) for text in (verdict, *fit.notes)]
    if clusters := clusters_of({model: fit}):
        elements.append(Paragraph(clusters))
    if figures := {label: text for label, text in _figures(fit).items() if text}:
        columns = [words("Figure", figures), numbers("Value", figures.values())]
        elements.append(Table("Fit", columns, sentences(*chi_square_cautions([_as_row(fit)]))))
    if fit.estimates:
        elements.append(_estimates_table(fit.estimates, model))
    if loadings := list(loading_rows(model, fit)):
        elements.append(loadings_element(model, loadings, Labels()))
    return elements


def _estimates_table(estimates: Estimates, model: Model) -> Table:
    """Every estimate with its Wald test, in Mplus's notation."""
    blocks = list(dict.fromkeys(parameter.block for parameter in estimates.parameters))
    rows = sorted(estimates, key=lambda row: blocks.index(row[0].block))
    parameters = [parameter.renamed(model.data.shown) for parameter, _, _ in rows]
    ratios = [value / error if error > 0 else math.nan for _, value, error in rows]
    columns = [
        words("Parameter", map(row_name, parameters)),
        numbers("Estimate", [decimal(value, 3) for _, value, _ in rows]),
        numbers("SE", ["fixed" if error == 0 else decimal(error, 3) for _, _, error in rows]),
        numbers("z", map(decimal, ratios)),
        numbers("p", [p_value(2 * float(ndtr(-abs(ratio)))) for ratio in ratios]),
    ]
    return Table(
        "Estimates",
        filled(columns),
        notation([model], parameters),
        bands=bands(parameters, [model]),
    )


def _n_classes(fit: FitResult) -> int:
    return len(fit.latent_margins[-1]) if fit.latent_margins else 1


def _as_row(fit: FitResult) -> OriginalFit:
    return OriginalFit.read(comparison({"": fit}, {"": _n_classes(fit)}))[0]


def _figures(fit: FitResult) -> dict[str, str]:
    margins = fit.class_margins or [fit.class_sizes if len(fit.class_sizes) > 1 else ()]
    sizes = {
        f"Size of class {k}" + (f" of class variable {v}" if margins[1:] else ""): decimal(size)
        for v, own in enumerate(margins, 1)
        for k, size in enumerate(own, 1)
    }
    return {
        "Estimator": fit.estimator or "",
        "N": whole(fit.n),
        "Free parameters": whole(fit.n_parameters),
        "Loglikelihood": decimal(fit.loglik, 3),
        "Scaling factor": decimal(fit.scaling_factor, 4),
        **{criterion_name(name): decimal(fit.criterion(name), 3) for name in MPLUS_CRITERIA},
        "Chi-square": decimal(fit.chi2, 3),
        "df": whole(fit.df),
        "p": p_value(chdtrc(fit.df, fit.chi2)) if fit.df and known(fit.chi2) else "",
        "CFI": proportion(fit.cfi),
        "TLI": proportion(fit.tli),
        "RMSEA": proportion(fit.rmsea),
        "SRMR": proportion(fit.srmr),
        "Entropy": proportion(fit.entropy),
        **sizes,
        **enumeration_figures(_as_row(fit)),
        "Wald chi-square (MODEL TEST)": decimal(fit.wald_chi2, 3),
        "Wald df": whole(fit.wald_df),
        "Wald p": p_value(fit.wald_p),
    }
