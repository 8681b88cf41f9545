"""Whether Mplus's fit confirms the Python engine's fit of the same model to the same sample.

Two proper fits agree if they have the same N, number of parameters, loglikelihood and chi-square.
Two fits that are not proper agree, since neither can be selected and their figures are not used.
"""

import math
from collections.abc import Iterator

from mplus_boot.digest import digest
from mplus_boot.results import Fault, FitResult, Status
from mplus_boot.syntax.spec import ModelSpec
from mplus_boot.syntax.variables import VariableType

SAME_LOGLIK = 0.01
SAME_INTEGRATED_LOGLIK = 0.1  # Mplus's 15 points can be off by 0.06
SAME_CHI_SQUARE = 0.01  # as a share of it
_ROUNDED_CHI_SQUARE = 2 * SAME_LOGLIK  # and at least this, for one near 0


def loglik_tolerance(spec: ModelSpec) -> float:
    """The wider one where latent variables may need numerical integration."""
    kinds = set(spec.roles.dependent.values()) - {VariableType.CONTINUOUS}
    return SAME_INTEGRATED_LOGLIK if kinds and spec.model.latent else SAME_LOGLIK


def figure_of(fit: FitResult) -> float | None:
    """The loglikelihood, or without one the chi-square."""
    return fit.chi2 if fit.loglik is None else fit.loglik


def fits_better(one: FitResult, other: FitResult, spec: ModelSpec) -> bool:
    """Whether the first has a figure, and the second none or a worse one beyond the tolerance."""
    if one.loglik is not None:
        return other.loglik is None or one.loglik - other.loglik > loglik_tolerance(spec)
    if one.chi2 is None or other.chi2 is None:
        return one.chi2 is not None and not other.has_fit
    return one.chi2 < other.chi2 and not _same_chi_square(one.chi2, other.chi2)


def key_of(fit: FitResult) -> str:
    """A hash of what Mplus's check of this fit depends on."""
    return digest(fit.status.value, f"{figure_of(fit) or 0:.3f}")


def differences(ours: FitResult, theirs: FitResult, spec: ModelSpec) -> list[str]:
    """Each way in which Mplus's fit differs from ours, as a clause. None if they agree."""
    if theirs.status is Status.INPUT_ERROR:
        return [theirs.reason.rstrip(".")]
    found = list(_counts(ours, theirs))
    if ours.proper or theirs.proper:
        found += _figures(ours, theirs, spec)
    if ours.proper and not theirs.proper:
        found.append(f"Mplus's fit is not proper ({_verdict(theirs)})")
    elif theirs.proper and not ours.proper:
        found.append(f"Mplus's fit is proper and ours is not ({_verdict(ours)})")
    return found


def _counts(ours: FitResult, theirs: FitResult) -> Iterator[str]:
    pairs = {"cases": (ours.n, theirs.n)}
    if ours.loglik is None:  # Mplus then counts thresholds in some kinds of model only
        pairs["degrees of freedom"] = ours.df, theirs.df
    else:
        pairs["parameters"] = ours.n_parameters, theirs.n_parameters
    for what, (own, other) in pairs.items():
        if own is not None and other is not None and own != other:
            yield f"Mplus counts {other:,} {what} and we count {own:,}"


def _figures(ours: FitResult, theirs: FitResult, spec: ModelSpec) -> Iterator[str]:
    even = ", even when started from our estimates" if theirs.restart else ""
    if ours.loglik is not None and theirs.loglik is not None:
        gap = theirs.loglik - ours.loglik
        if abs(gap) > loglik_tolerance(spec):
            way = f"higher by {gap:,.3f}" if gap > 0 else f"lower by {-gap:,.3f}{even}"
            yield f"Mplus's loglikelihood is {way}"
            if spec.modelled_slope_predictors and gap < 0:
                yield "this is known of a random slope on a variable with a variance in the model"
            return
    if ours.chi2 is not None and theirs.chi2 is not None:
        if not _same_chi_square(ours.chi2, theirs.chi2):
            yield f"Mplus's chi-square is {theirs.chi2:,.3f} and ours is {ours.chi2:,.3f}"
    elif ours.proper and theirs.proper and None in (ours.loglik, theirs.loglik):
        yield "only one engine gives a figure of fit"


def _same_chi_square(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=SAME_CHI_SQUARE, abs_tol=_ROUNDED_CHI_SQUARE)


def _verdict(fit: FitResult) -> str:
    if Fault.BELOW_NESTED in fit.faults:
        return "it lies below a model that is nested in it"
    return fit.status.value.replace("_", " ")
