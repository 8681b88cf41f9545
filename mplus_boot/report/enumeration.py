"""The columns that make a comparison of mixtures an enumeration table, and their notes."""

import math
from collections.abc import Callable, Sequence

from mplus_boot.analyses.candidates import has_unlike_variables, n_patterns
from mplus_boot.report.elements import Column, numbers
from mplus_boot.report.wording import (
    decimal,
    known,
    listed,
    p_value,
    proportion,
    rate,
    sentences,
    whole,
)
from mplus_boot.results import FitResult
from mplus_boot.study.model import Model
from mplus_boot.summaries.enumeration import CASES_A_CELL
from mplus_boot.summaries.tables import OriginalFit

EXPLANATIONS = {
    "K": "K = classes.",
    "Smallest": "Smallest = the smallest class's share, by the model.",
    "Repl.": "Repl. = how many starts reached the best loglikelihood.",
    "VLMR": "VLMR = Vuong-Lo-Mendell-Rubin test.",
    "LMR": "LMR = Lo-Mendell-Rubin adjusted test.",
    "BLRT": (
        "BLRT = bootstrap likelihood-ratio test, with the simulated ratios that reached the "
        "observed one, out of all."
    ),
    "LR": "LR = likelihood ratio.",
    "Max. BVR": (
        "BVR = bivariate residual: Pearson's chi-square of a pair of items, over its degrees of "
        "freedom."
    ),
}
_REPLICATED = {True: "yes", False: "no", None: "?"}
_CLASSES, _TESTS, _ITEMS = "Classes", "p against K-1", "Chi-square (p)"


def enumeration_columns(fits: Sequence[OriginalFit]) -> list[Column]:
    def of_mixtures(text: Callable[[OriginalFit], str]) -> list[str]:
        return [text(fit) if fit.classes > 1 and known(fit.loglik) else "" for fit in fits]

    return [
        numbers("Entropy", of_mixtures(lambda fit: proportion(fit.entropy)), _CLASSES),
        numbers("Smallest", of_mixtures(lambda fit: rate(fit.smallest_class)), _CLASSES),
        numbers("Repl.", of_mixtures(_replications), _CLASSES),
        numbers("VLMR", [p_value(fit.vlmr_p) for fit in fits], _TESTS),
        numbers("LMR", [p_value(fit.lmr_p) for fit in fits], _TESTS),
        numbers("BLRT", [_bootstrap_test(fit) for fit in fits], _TESTS),
        numbers("Pearson", [_chi_square(fit.pearson_chi2, fit.pearson_p) for fit in fits], _ITEMS),
        numbers("LR", [_chi_square(fit.lr_chi2, fit.lr_p) for fit in fits], _ITEMS),
        numbers("df", [whole(fit.table_df) for fit in fits], _ITEMS),
        numbers("Max. BVR", [decimal(fit.largest_bvr) for fit in fits]),
    ]


def enumeration_cautions(fits: Sequence[OriginalFit]) -> list[str]:
    """What a reader could take wrongly, where it applies."""
    mixtures = [fit for fit in fits if fit.classes > 1 and known(fit.loglik)]
    counted = [fit for fit in fits if known(fit.blrt_samples)]
    cautions = {
        "? = replication is unchecked.": any(fit.replicated is None for fit in mixtures),
        "The BLRT stops once its decision is clear, so its p is coarse and never very small.": any(
            known(fit.blrt_replaced) for fit in counted
        ),
        "The BLRT needs proper fits with K and with K - 1 classes.": any(
            known(fit.blrt_replaced) for fit in counted
        )
        and any(not (fit.proper or known(fit.blrt_p)) for fit in mixtures),
        "Mplus gives the BLRT a p of 0 whenever that count is 0, however few the samples.": any(
            fit.blrt_exceedances == 0 and fit.blrt_p == 0 for fit in counted
        ),
    }
    return [*(text for text, applies in cautions.items() if applies), *chi_square_cautions(fits)]


def chi_square_cautions(fits: Sequence[OriginalFit]) -> list[str]:
    """Why a chi-square of the items' table has no p-value."""
    cautions = {
        f"A chi-square has no p if its table has under {CASES_A_CELL} cases a cell.": any(
            known(fit.lr_chi2) and not known(fit.lr_p) for fit in fits
        ),
        "Pearson's chi-square has no p where answers are or may be missing, since it then "
        "rejects true models too often.": any(
            known(fit.pearson_chi2) and known(fit.lr_p) and not known(fit.pearson_p) for fit in fits
        ),
    }
    return [text for text, applies in cautions.items() if applies]


def class_tests_in_words(fits: Sequence[OriginalFit]) -> str:
    """For a methods paragraph."""
    made = {
        "the Vuong-Lo-Mendell-Rubin test (Lo et al., 2001)": [fit.vlmr_p for fit in fits],
        "the bootstrap likelihood-ratio test (McLachlan, 1987)": [fit.blrt_p for fit in fits],
    }
    names = [name for name, p_values in made.items() if any(map(known, p_values))]
    counts = {fit.classes for fit in fits if fit.classes > 1 and fit.proper}
    tested = ({f.classes for f, p in zip(fits, made[n], strict=True) if known(p)} for n in names)
    subject = "Each number of classes was"
    if not all(counts <= own for own in tested):
        subject = "Where a p-value is given, the number of classes was"
    return sentences(
        f"{subject} tested against one fewer by {listed(names)}." if names else "",
        "The bootstrap test replaced samples with an improper fit, and stopped by a sequential "
        "rule that keeps its level."
        if any(known(fit.blrt_replaced) for fit in fits)
        else "",
    )


def with_entropy(model: Model, fit: FitResult) -> str:
    """Mplus divides by the log of the number of patterns, which known classes raise."""
    if fit.entropy is None or not known(fit.entropy):
        return ""
    opening = f", with an {'overall ' * has_unlike_variables(model)}entropy of"
    if not model.spec.variables.known_class:
        return f"{opening} {proportion(fit.entropy, 2)}"
    own = 1 - (1 - fit.entropy) * math.log(fit.n_patterns, n_patterns(model))
    return (
        f"{opening} {proportion(own, 2)} ({proportion(fit.entropy, 2)} as Mplus gives "
        "it, counting the known classes)"
    )


def enumeration_figures(fit: OriginalFit) -> dict[str, str]:
    """The same figures of a single fit, by their labels."""
    return {
        "Starts at the best loglikelihood": whole(fit.replications),
        "Loglikelihood with one class fewer": decimal(fit.loglik_fewer, 3),
        "VLMR mean": decimal(fit.vlmr_mean, 3),
        "VLMR SD": decimal(fit.vlmr_sd, 3),
        "VLMR p": p_value(fit.vlmr_p),
        "LMR p": p_value(fit.lmr_p),
        "BLRT p (exceedances/samples)": _bootstrap_test(fit),
        "Pearson chi-square (p)": _chi_square(fit.pearson_chi2, fit.pearson_p),
        "Likelihood-ratio chi-square (p)": _chi_square(fit.lr_chi2, fit.lr_p),
        "df of the chi-squares": whole(fit.table_df),
        "Largest bivariate residual": decimal(fit.largest_bvr),
    }


def _bootstrap_test(fit: OriginalFit) -> str:
    """As `.033 (0/29)`."""
    if not known(fit.blrt_samples):
        return p_value(fit.blrt_p)
    p = p_value(fit.blrt_p) if fit.blrt_p else "0"  # from five samples, 0 is not below .001
    return f"{p} ({fit.blrt_exceedances}/{fit.blrt_samples})"


def _chi_square(value: float, p: float) -> str:
    return f"{decimal(value)} ({p_value(p)})" if known(p) else decimal(value)


def _replications(fit: OriginalFit) -> str:
    return whole(fit.replications) or _REPLICATED[fit.replicated]
