"""What one fit of one model to one sample gives, from either engine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike


class Status(StrEnum):
    """The verdict on a fit: the first that applies. Only a proper fit can win."""

    DEMO_LIMIT = "demo_limit"
    FATAL = "fatal"
    INPUT_ERROR = "input_error"
    TRUNCATED = "truncated"
    NOT_MPLUS_OUTPUT = "not_mplus_output"
    AGGREGATE_ONLY = "aggregate_only"
    NO_MODEL = "no_model"
    LOST_CATEGORY = "lost_category"
    UNUSABLE_SAMPLE = "unusable_sample"  # a constant variable or an empty group
    NOT_CONVERGED = "not_converged"
    NOT_IDENTIFIED = "not_identified"
    NOT_REPLICATED = "not_replicated"
    NOT_POSITIVE_DEFINITE = "not_positive_definite"
    SE_UNTRUSTWORTHY = "se_untrustworthy"
    PROPER = "proper"


class Fault(StrEnum):
    """What is wrong with an estimation that was carried out. The gravest comes first."""

    UNIDENTIFIABLE = "unidentifiable"  # in any sample, by the model's own form
    NO_CONVERGENCE = "no_convergence"
    H1_NOT_CONVERGED = "h1_not_converged"  # Mplus's H0 loglikelihood can then be wrong
    SINGULAR_INFORMATION = "singular_information"
    BELOW_NESTED = "below_nested"  # a model nested in this one has a higher loglikelihood
    NOT_REPLICATED = "not_replicated"
    INADMISSIBLE = "inadmissible"  # a negative variance, or a correlation of 1 or more
    FLAT_LIKELIHOOD = "flat_likelihood"  # as at a saddle point, or where a parameter runs away
    SINGULAR_SCORE_PRODUCT = "singular_score_product"  # Mplus's first-order derivative warning

    @property
    def status(self) -> Status:
        return _STATUS_OF[self]


_STATUS_OF = {
    Fault.UNIDENTIFIABLE: Status.NOT_IDENTIFIED,
    Fault.NO_CONVERGENCE: Status.NOT_CONVERGED,
    Fault.H1_NOT_CONVERGED: Status.NOT_CONVERGED,
    Fault.SINGULAR_INFORMATION: Status.NOT_IDENTIFIED,
    Fault.BELOW_NESTED: Status.NOT_REPLICATED,
    Fault.NOT_REPLICATED: Status.NOT_REPLICATED,
    Fault.INADMISSIBLE: Status.NOT_POSITIVE_DEFINITE,
    Fault.FLAT_LIKELIHOOD: Status.SE_UNTRUSTWORTHY,
    Fault.SINGULAR_SCORE_PRODUCT: Status.SE_UNTRUSTWORTHY,
}


class Op(StrEnum):
    """The kinds of parameter."""

    BY = "BY"  # lhs is the factor; growth loadings too
    ON = "ON"  # lhs may be a class or a nominal category, as in c#1
    WITH = "WITH"
    VARIANCE = "VARIANCE"  # residual variances too
    MEAN = "MEAN"  # intercepts, class logits (c#1) and nominal logits (n#1) too
    THRESHOLD = "THRESHOLD"  # lhs is like u$1
    NEW = "NEW"
    OTHER = "OTHER"  # whatever else Mplus prints; rhs holds its heading


class Parameter(NamedTuple):
    """A parameter's name, the same from both engines. Variables are in lower case and in full."""

    block: str  # "" (one group, class logits, NEW), a group's label, "c#2", "within", ...
    lhs: str
    op: Op
    rhs: str = ""

    def __str__(self) -> str:
        if self.op in (Op.MEAN, Op.THRESHOLD):
            text = f"[{self.lhs}]"
        elif self.op in (Op.VARIANCE, Op.NEW):
            text = self.lhs
        elif self.op is Op.OTHER:
            text = f"{self.lhs} ({self.rhs})"
        else:
            text = f"{self.lhs} {self.op} {self.rhs}"
        return f"{self.block}: {text}" if self.block else text


@dataclass(frozen=True, eq=False)
class Estimates:
    """Estimates, fixed ones included. A fixed value's standard error is 0, an unknown one NaN."""

    parameters: tuple[Parameter, ...] = ()
    values: np.ndarray = field(default_factory=lambda: np.empty(0))
    errors: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __iter__(self) -> Iterator[tuple[Parameter, float, float]]:
        return zip(self.parameters, self.values.tolist(), self.errors.tolist(), strict=True)

    def __len__(self) -> int:
        return len(self.parameters)


@dataclass(frozen=True)
class FitResult:
    """One fit. What is unknown is None."""

    status: Status = Status.PROPER
    reason: str = ""  # why the fit is not proper, for the user to read
    faults: tuple[Fault, ...] = ()  # the gravest first, which gives the status and the reason
    n: int | None = None
    n_parameters: int | None = None
    loglik: float | None = None
    scaling_factor: float | None = None  # of the H0 loglikelihood, under MLR
    estimator: str | None = None
    loglik_h1: float | None = None  # of the saturated model, where one exists
    chi2: float | None = None  # scaled under MLR, as Mplus prints it
    df: int | None = None
    cfi: float | None = None
    tli: float | None = None
    rmsea: float | None = None
    srmr: float | None = None
    entropy: float | None = None
    class_sizes: tuple[float, ...] = ()  # model-based counts
    group_sizes: tuple[int, ...] = ()
    replicated: bool | None = None  # None: one class, or unchecked
    start_logliks: tuple[float, ...] = ()  # final stage, best first
    lmr_p: float | None = None  # TECH11, adjusted
    blrt_p: float | None = None  # TECH14
    estimates: Estimates = field(default_factory=Estimates)
    notes: tuple[str, ...] = ()  # remarks that leave the status alone
    batched: bool = False  # from a batch of Mplus, without estimates or a check of replication
    stage: int = 0  # of the search that gave this fit: 0, then harder ones
    seconds: float = 0.0
    # The engine's own memory, handed back to it for warm starts and harder searches.
    state: Mapping[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    @property
    def proper(self) -> bool:
        return self.status is Status.PROPER

    def with_faults(self, reasons: Mapping[Fault, str]) -> Self:
        """The same fit with these faults too, each given with its reason."""
        if not reasons:
            return self
        faults = tuple(fault for fault in Fault if fault in reasons or fault in self.faults)
        reason = reasons.get(faults[0], self.reason)
        return replace(self, status=faults[0].status, reason=reason, faults=faults)

    def criterion(self, name: str) -> float | None:
        """An information criterion of `CRITERIA`. Lower is better."""
        if self.loglik is None or self.n_parameters is None or not self.n:
            return None
        return float(-2 * self.loglik + penalty(name, self.n_parameters, self.n))

    def headline(self) -> dict[str, str | int | float | None]:
        """What `--json` prints."""
        return {
            "status": self.status.value,
            "reason": self.reason or None,
            "n": self.n,
            "n_parameters": self.n_parameters,
            "loglik": self.loglik,
            "scaling_factor": self.scaling_factor,
            **{name: self.criterion(name) for name in MPLUS_CRITERIA},
        }


def smallest_share(class_sizes: Sequence[float]) -> float | None:
    """The smallest class's share of the cases."""
    return min(class_sizes) / sum(class_sizes) if sum(class_sizes) else None


# The numbers of a FitResult that every table of fits has as columns.
FIT_STATISTICS = (
    *("n", "n_parameters", "loglik", "scaling_factor", "loglik_h1", "chi2", "df"),
    *("cfi", "tli", "rmsea", "srmr", "entropy"),
)


class Criterion(NamedTuple):
    """An information criterion: -2 loglikelihood + penalty(k, n), for k parameters and n cases."""

    name: str  # in a study file, and as a column
    label: str  # in a report
    penalty: Callable[[np.ndarray, np.ndarray], ArrayLike]
    cited: str  # in a methods paragraph; report/references.py has the work
    note: str = ""  # explains a label that readers may not know


_CRITERIA = (
    Criterion("aic", "AIC", lambda k, n: 2 * k, "AIC (Akaike, 1974)"),
    Criterion("bic", "BIC", lambda k, n: k * np.log(n), "BIC (Schwarz, 1978)"),
    Criterion(
        "sabic",
        "aBIC",
        lambda k, n: k * np.log((n + 2) / 24),
        "sample-size adjusted BIC (Sclove, 1987)",
        "aBIC = sample-size adjusted BIC.",
    ),
    Criterion(
        "caic",
        "CAIC",
        lambda k, n: k * (np.log(n) + 1),
        "consistent AIC (Bozdogan, 1987)",
        "CAIC = consistent AIC.",
    ),
    Criterion(
        "aicc",
        "AICc",
        lambda k, n: np.where(n <= k + 1, np.inf, 2 * k * n / np.maximum(n - k - 1, 1)),
        "corrected AIC (Hurvich & Tsai, 1989)",
        "AICc = AIC corrected for small samples.",
    ),
)
CRITERIA = {criterion.name: criterion for criterion in _CRITERIA}
MPLUS_CRITERIA = ("aic", "bic", "sabic")  # those that Mplus prints


def penalty(criterion: str, n_parameters: ArrayLike, n: ArrayLike) -> np.ndarray:
    """What a criterion adds to -2 loglikelihood, element by element."""
    return np.asarray(CRITERIA[criterion].penalty(np.asarray(n_parameters), np.asarray(n)), float)
