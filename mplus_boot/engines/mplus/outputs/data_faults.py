"""Which of Mplus's errors come from the data in hand, and so are a model's failure in that sample.

Any other error says nothing about how well the model fits, and must never be counted against it.
"""

import re

from mplus_boot.results import FitResult, Status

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


def status_of(stopped: FitResult, original: bool) -> Status | None:
    """The status of a run that ended in an error, or None if the data do not explain the error."""
    if stopped.status is Status.FATAL and _says(stopped, _SINGULAR_DATA):
        return Status.FATAL
    if original or _says(stopped, _UNREADABLE):
        return None
    return next((status for status, said in _OF_A_SAMPLE.items() if _says(stopped, said)), None)


def _says(fit: FitResult, phrases: tuple[str, ...]) -> bool:
    return re.search("|".join(phrases), fit.reason, re.IGNORECASE) is not None
