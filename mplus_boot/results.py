"""What one fit of one model to one sample gives, from either engine."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import chain, compress
from typing import NamedTuple, Self

import numpy as np

from mplus_boot.criteria import CRITERIA, MPLUS_CRITERIA

# How far twice a loglikelihood difference may fall below 0 through imprecise convergence alone.
CONVERGENCE_NOISE = 0.02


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
    SCALE = "SCALE"  # the scale factor of a categorical outcome, under least squares
    NEW = "NEW"
    IND = "IND"  # of MODEL INDIRECT. rhs: the mediators and the cause, or as in `x (total)`
    OTHER = "OTHER"  # whatever else Mplus prints; rhs holds its heading


_VARIABLE = re.compile(r"(?<![^ ])\w++")  # a word, before a threshold's or a category's number


class Parameter(NamedTuple):
    """A parameter's name, the same from both engines. Variables are in lower case and in full."""

    block: str  # "" (one group, class logits, NEW), a group's label, "c#2", "within", ...
    lhs: str
    op: Op
    rhs: str = ""

    @property
    def key(self) -> "Parameter":
        """The same for `a WITH b` and `b WITH a`."""
        is_reversed = self.op is Op.WITH and self.lhs > self.rhs
        return self._replace(lhs=self.rhs, rhs=self.lhs) if is_reversed else self

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables at its ends, whose units it has. A mediator is not among them."""
        if self.op is Op.IND:
            return self.lhs, self.rhs.partition(" (")[0].split()[-1]
        return (self.lhs, self.rhs) if self.op in (Op.BY, Op.ON, Op.WITH) else (self.lhs,)

    def renamed(self, shown: Mapping[str, str]) -> "Parameter":
        """The same with its variables as the data file's header has them."""
        lhs, rhs = (
            _VARIABLE.sub(lambda match: shown.get(match[0], match[0]), side)
            for side in (self.lhs, self.rhs)
        )
        return self._replace(lhs=lhs, rhs=rhs)

    def __str__(self) -> str:
        if self.op in (Op.MEAN, Op.THRESHOLD):
            text = f"[{self.lhs}]"
        elif self.op is Op.SCALE:
            text = f"{{{self.lhs}}}"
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

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        return self.values, self.errors


@dataclass(frozen=True, eq=False)
class Classification:
    """The cases' classes on one latent class variable, counted from 0."""

    variable: str
    modal: np.ndarray  # each record's most likely class; -1 for a record that was not analysed
    # Most likely class by latent class: the cases' summed probabilities, with repeats and weights.
    counts: np.ndarray
    # Records by classes, NaN for a record that was not analysed. Only of the original data.
    probabilities: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        variable: str,
        posterior: np.ndarray,
        records: np.ndarray,
        weights: np.ndarray,
        n_records: int,
        is_original: bool,
    ) -> Self:
        """From `posterior[case, class]`, and each case's record and weight."""
        n_classes, best = posterior.shape[1], posterior.argmax(axis=1)
        modal = np.full(n_records, -1, np.int8)
        modal[records] = best
        counts = np.eye(n_classes)[best].T @ (posterior * weights[:, None])
        if not is_original:
            return cls(variable, modal, counts)
        probabilities = np.full((n_records, n_classes), np.nan)
        probabilities[records] = posterior
        return cls(variable, modal, counts, probabilities)

    def overlap(self, other: "Classification", weights: np.ndarray | None = None) -> np.ndarray:
        """The records that both classify, counted by this one's class and by the other's."""
        both = (self.modal >= 0) & (other.modal >= 0)
        shape = len(self.counts), len(other.counts)
        cells = np.ravel_multi_index((self.modal[both], other.modal[both]), shape)
        counted = None if weights is None else weights[both]
        return np.bincount(cells, counted, math.prod(shape)).reshape(shape)


class ItemPair(NamedTuple):
    """How well a model fits the table of two categorical items."""

    first: str
    second: str
    chi2: float  # Pearson's
    df: int  # (rows - 1)(columns - 1)

    @property
    def residual(self) -> float:
        return self.chi2 / self.df


class AuxiliaryFigure(NamedTuple):
    """A line that Mplus printed for R3STEP or BCH. Classes are counted from 1."""

    method: str
    variable: str  # empty for an intercept
    latent_class: int | None  # None for the overall test
    reference_class: int | None  # None for a mean too
    estimate: float | None
    se: float | None
    chi2: float | None


class DifferenceTest(NamedTuple):
    """DIFFTEST of a fit against that of a general model to the same sample."""

    general: str  # from an engine and in the store, that model's key; in `Fits`, its name
    chi2: float | None = None
    df: int | None = None
    remark: str = ""  # why there is no result, or why it is in doubt
    not_nested: bool = False  # whether the fits contradict the nesting


class Restart(NamedTuple):
    """Mplus's two runs of a fit that it verified: their loglikelihoods, or else chi-squares."""

    from_own_starts: float | None
    from_our_estimates: float | None
    other_output: str  # of the run whose fit was no better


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
    chi2: float | None = None  # as Mplus prints it, so corrected under a robust estimator
    df: int | None = None
    chi2_scaling_factor: float | None = None  # what it was divided by, under MLM and MLR
    chi2_baseline: float | None = None  # of the model in which the outcomes are unrelated
    df_baseline: int | None = None
    cfi: float | None = None
    tli: float | None = None
    rmsea: float | None = None
    srmr: float | None = None
    entropy: float | None = None
    class_sizes: tuple[float, ...] = ()  # model-based counts
    # With several class variables, those are of the patterns of classes, which Mplus
    # 8.6 no longer prints. These are each variable's counts, and by rows its transition
    # probabilities to the next variable in CLASSES.
    class_margins: tuple[tuple[float, ...], ...] = ()
    transitions: tuple[tuple[float, ...], ...] = ()
    are_latent: tuple[bool, ...] = ()  # each class variable; not stored, but set as a fit is read
    group_sizes: tuple[int, ...] = ()
    n_clusters: int | None = None  # of a two-level model, over all groups
    at_bound: int | None = None  # its between-level variances of 0 and correlations of 1
    # Each dependent variable's intraclass correlation. In groups, a name is like `girls: y1`.
    intraclass: tuple[tuple[str, float], ...] = ()
    replicated: bool | None = None  # None: one class, or unchecked
    start_logliks: tuple[float, ...] = ()  # final stage, best first
    loglik_fewer: float | None = None  # of the model with one class fewer, in TECH11 and TECH14
    vlmr_mean: float | None = None  # TECH11: of the ratio's distribution under that model
    vlmr_sd: float | None = None
    vlmr_p: float | None = None
    lmr_p: float | None = None  # TECH11, adjusted
    blrt_p: float | None = None  # TECH14
    blrt_exceedances: int | None = None  # simulated ratios at least as large as the observed one
    blrt_samples: int | None = None  # with proper fits
    blrt_replaced: int | None = None  # further samples, with an improper fit
    pearson_chi2: float | None = None  # of the table of all categorical items
    lr_chi2: float | None = None
    table_df: int | None = None
    table_complete: bool | None = None  # whether every case answered every item
    item_pairs: tuple[ItemPair, ...] = ()  # TECH10
    wald_chi2: float | None = None  # MODEL TEST
    wald_df: int | None = None
    difference_tests: tuple[DifferenceTest, ...] = ()  # one for each that was asked for
    estimates: Estimates = field(default_factory=Estimates)
    # One for each latent class variable with several classes. None of simulated data.
    classifications: tuple[Classification, ...] = field(default=(), compare=False, repr=False)
    auxiliary: tuple[AuxiliaryFigure, ...] = ()
    notes: tuple[str, ...] = ()  # remarks that leave the status alone
    batched: bool = False  # from a batch of Mplus, without estimates or a check of replication
    output: str = field(default="", compare=False, repr=False)  # Mplus's, if kept with its data
    restart: Restart | None = None  # where Mplus's own starts fell short of the Python engine's fit
    stage: int = 0  # of the search that gave this fit: 0, then harder ones
    seconds: float = 0.0
    # The engine's own memory, handed back to it for warm starts and harder searches.
    state: Mapping[str, np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    @property
    def proper(self) -> bool:
        return self.status is Status.PROPER

    @property
    def has_fit(self) -> bool:
        """Whether it has a figure by which to compare it."""
        return self.loglik is not None or self.chi2 is not None

    def with_faults(self, reasons: Mapping[Fault, str]) -> Self:
        """The same fit with these faults too, each given with its reason."""
        if not reasons:
            return self
        faults = tuple(fault for fault in Fault if fault in reasons or fault in self.faults)
        reason = reasons.get(faults[0], self.reason)
        return replace(self, status=faults[0].status, reason=reason, faults=faults)

    def test_against(self, general: str) -> DifferenceTest | None:
        return next((test for test in self.difference_tests if test.general == general), None)

    @property
    def n_groups(self) -> int:
        return len(self.group_sizes) or 1

    @property
    def n_patterns(self) -> int:
        """The classes, or their combinations over several class variables. 0 if unknown."""
        return math.prod(map(len, self.class_margins or [self.class_sizes]))

    @property
    def latent_margins(self) -> list[tuple[float, ...]]:
        """The counts of each class variable that is not known."""
        return _latent_margins(self.class_sizes, self.class_margins, self.are_latent)

    @property
    def classification_entropy(self) -> float | None:
        return classification_entropy(self.n, self.n_patterns, self.entropy)

    @property
    def wald_p(self) -> float | None:
        from scipy.special import chdtrc  # late, since it is slow to load

        known = self.wald_df and self.wald_chi2 is not None
        return float(chdtrc(self.wald_df, self.wald_chi2)) if known else None

    def criterion(self, name: str) -> float | None:
        """One of the `CRITERIA`. Lower is better."""
        value = CRITERIA[name].of(self)
        return None if math.isnan(value) or not self.n else value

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
            **{name: getattr(self, name) for name in ("chi2", "df", *FIT_INDICES, *CLASS_TESTS)},
        }

    def enumeration_figures(self) -> dict[str, int | float | None]:
        return {name: getattr(self, name) for name in _ENUMERATION_FIGURES}


def smallest_share(
    class_sizes: Sequence[float],
    class_margins: Sequence[Sequence[float]] = (),
    are_latent: Sequence[bool] = (),
) -> float | None:
    """The smallest class's share of the cases, of any class variable but a known one."""
    if not sum(class_sizes or chain(*class_margins)):
        return None
    margins = _latent_margins(class_sizes, class_margins, are_latent)
    return min((min(own) / sum(own) for own in margins), default=1.0)


def _latent_margins(
    sizes: Sequence[float], margins: Sequence[Sequence[float]], are_latent: Sequence[bool]
) -> list[tuple[float, ...]]:
    found = [tuple(own) for own in margins or [sizes] if own]
    return [*compress(found, are_latent)] if len(found) == len(are_latent) else found


def classification_entropy(n: int | None, n_classes: int, entropy: float | None) -> float | None:
    """EN = -sum of p ln p over the cases and classes, from the entropy that runs from 0 to 1."""
    if entropy is None:
        return 0.0 if n_classes < 2 else None
    return n * math.log(n_classes) * (1 - entropy) if n and n_classes else None


FIT_INDICES = ("cfi", "tli", "rmsea", "srmr")
# The numbers of a FitResult that every table of fits has as columns.
FIT_STATISTICS = (
    *("n", "n_parameters", "loglik", "scaling_factor", "loglik_h1", "chi2", "df"),
    *("chi2_scaling_factor", "chi2_baseline", "df_baseline", *FIT_INDICES, "entropy"),
    "at_bound",
)
# Those that only a fit to the original data has: the tests' p-values, and the rest.
CLASS_TESTS = ("vlmr_p", "lmr_p", "blrt_p")
_ENUMERATION_FIGURES = (
    *("loglik_fewer", "vlmr_mean", "vlmr_sd", "blrt_exceedances", "blrt_samples", "blrt_replaced"),
    *("pearson_chi2", "lr_chi2", "table_df"),
)
