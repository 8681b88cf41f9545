"""What Mplus's warnings and errors say about a fit."""

import re
from typing import NamedTuple

from mplus_boot.results import Fault, FitResult, Status

_LONGEST = 600  # characters of a message that we keep

_OF_ANY_MODEL = re.compile(
    "COULD NOT BE INVERTED|COMPUTATION COULD NOT BE COMPLETED|THE LOGLIKELIHOOD DECREASED"
)
_PHRASES = {
    Fault.NO_CONVERGENCE: (
        r"NO CONVERGENCE\. (?:NUMBER OF ITERATIONS|SERIOUS PROBLEMS)",
        r"THE MODEL ESTIMATION DID NOT (?:TERMINATE NORMALLY|CONVERGE)",
        r"SERIOUS COMPUTATIONAL PROBLEMS",
        _OF_ANY_MODEL.pattern,
    ),
    Fault.SINGULAR_INFORMATION: (
        r"STANDARD ERRORS OF THE MODEL PARAMETER ESTIMATES COULD NOT BE COMPUTED",
    ),
    Fault.NOT_REPLICATED: (r"BEST LOGLIKELIHOOD VALUE WAS NOT REPLICATED\.",),
    Fault.INADMISSIBLE: (r"\((?:THETA|PSI)\)[^.]{0,200}? IS NOT POSITIVE DEFINITE",),
    Fault.FLAT_LIKELIHOOD: (
        r"PARAMETERS WERE FIXED TO AVOID SINGULARITY",
        r"REACHED A SADDLE POINT",
        r"MLR STANDARD ERRORS COULD NOT BE COMPUTED",
        r"DOES NOT AFFECT THE DATA FIT",
    ),
    Fault.SINGULAR_SCORE_PRODUCT: (
        r"NON-\s*POSITIVE DEFINITE FIRST-\s*ORDER DERIVATIVE PRODUCT MATRIX",
    ),
}
# The same words are used for the saturated model and the sample statistics, which can fail alone.
_ABOUT_ANOTHER_MODEL = re.compile(
    r"\bH1\b|BASELINE MODEL|UNRESTRICTED|SAMPLE (?:STATISTICS|COVARIANCE|CORRELATION)"
)
_ABOUT_THE_MODEL = re.compile(r"THE MODEL ESTIMATION|MODEL PARAMETER ESTIMATES|\((?:THETA|PSI)\)")
_REMARK = re.compile(r"\b(?:WARNING|NOT|NO|PROBLEMS?|NEGATIVE|SINGULAR|APPROACHED|EMPTY)\b")
_ROUTINE = re.compile(r"WHEN ESTIMATING A MODEL WITH MORE THAN TWO|USE THE FBITERATIONS")
_REPLICATED = re.compile(r"BEST\s+LOGLIKELIHOOD\s+VALUE\s+HAS\s+BEEN\s+REPLICATED")
_H1_FAILED = re.compile(r"H1 MODEL (?:ESTIMATION DID NOT|HAS NOT CONVERGED)")
_PATTERNS = {fault: re.compile("|".join(phrases)) for fault, phrases in _PHRASES.items()}
# Mplus calls these mistakes in the input. The same input passed on the original data.
_OF_A_SAMPLE = {
    Status.LOST_CATEGORY: (
        r"same number of categories",
        r"less than 2 categories",
        r"does not contain all values of categorical",
        r"inconsistent categorical value",
        r"(?:statements are ignored|unknown threshold).*\$\d",
    ),
    Status.UNUSABLE_SAMPLE: (
        r"variance of zero",
        r"variance greater than the maximum allowed",
        r"no non-missing values",
        r"only one unique value",
        r"has 0 observations",
        r"number of observations is 0",
    ),
}
_SINGULAR_DATA = (
    r"(?:could not|cannot) be inverted",
    r"sample (?:covariance|correlation) matrix[^.]* (?:singular|not positive definite)",
    r"singular weight matrix|weight matrix[^.]* non-invertible",
)
# Mplus follows these with `The number of observations is 0`.
_UNREADABLE = (r"invalid symbol in data file", r"non-missing blank")


class Messages(NamedTuple):
    """What was said about one fit."""

    faults: dict[Fault, str]  # the sentence that first reports each
    remarks: tuple[str, ...]  # whole messages, those that leave the status alone too
    replicated: bool | None  # as Mplus states it
    h1_failed: bool  # Mplus may then print a wrong H0 loglikelihood, without another word


def read_messages(text: str) -> Messages:
    """Sort the messages in a part of an output that holds neither the input nor its title."""
    faults: dict[Fault, str] = {}
    remarks = []
    for paragraph in paragraphs(text):
        if "THE H1 MODEL ESTIMATION DID NOT" in paragraph:
            # That model is fitted first, and its troubles are reported without naming it.
            faults = {f: said for f, said in faults.items() if not _OF_ANY_MODEL.search(said)}
        found = _faults(paragraph)
        faults = found | faults
        if found or _is_remark(paragraph):
            remarks.append(shortened(paragraph))
    stated = True if _REPLICATED.search(text) else None
    replicated = False if Fault.NOT_REPLICATED in faults else stated
    h1_failed = bool(_H1_FAILED.search(" ".join(text.split())))
    return Messages(faults, tuple(dict.fromkeys(remarks)), replicated, h1_failed)


def paragraphs(text: str) -> list[str]:
    """Runs of lines between blank ones, each as one line: messages wrap anywhere."""
    return [" ".join(words) for run in re.split(r"\n[^\S\n]*+\n", text) if (words := run.split())]


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."


def _faults(paragraph: str) -> dict[Fault, str]:
    if _ABOUT_ANOTHER_MODEL.search(paragraph) and not _ABOUT_THE_MODEL.search(paragraph):
        return {}
    faults = {}
    for fault, pattern in _PATTERNS.items():
        if found := pattern.search(paragraph):
            # Later sentences name parameters and iterations, and failures are counted by reason.
            start = paragraph.rfind(". ", 0, found.start())
            end = paragraph.find(".", found.end() - 1) + 1 or None
            faults[fault] = shortened(paragraph[start + 1 : end]).removeprefix("WARNING: ")
    return faults


def _is_remark(paragraph: str) -> bool:
    is_prose = paragraph.isupper() and "." in paragraph and "____" not in paragraph
    return is_prose and bool(_REMARK.search(paragraph)) and not _ROUTINE.search(paragraph)


def status_of(stopped: FitResult, original: bool) -> Status | None:
    """The status of a run that ended in an error, or None if the data do not explain the error.

    Only an error that comes from the sample's data may count against the model.
    """
    if stopped.status is Status.FATAL and _says(stopped, _SINGULAR_DATA):
        return Status.FATAL
    if original or _says(stopped, _UNREADABLE):
        return None
    return next((status for status, said in _OF_A_SAMPLE.items() if _says(stopped, said)), None)


def _says(fit: FitResult, phrases: tuple[str, ...]) -> bool:
    return re.search("|".join(phrases), fit.reason, re.IGNORECASE) is not None
