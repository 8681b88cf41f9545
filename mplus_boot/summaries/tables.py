"""The result tables: a row type for each CSV file, and a field for each column.

The docstrings and the fields' comments are the text of docs/tables.md, which `python tasks.py
tables` writes. A column with a default is absent from some tables. An unknown float is NaN.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
import pandas as pd

from mplus_boot.criteria import CRITERIA, INFORMATION_CRITERIA
from mplus_boot.results import Parameter, Status


@dataclass_transform()
@dataclass(eq=False, repr=False)
class TableRow:
    """Each subclass is a dataclass. One that is given a `stem` is the row of stem.csv."""

    stem: ClassVar[str]
    derived: ClassVar[tuple[str, ...]] = ()  # columns that have no field

    def __init_subclass__(cls, stem: str = "") -> None:
        dataclass(eq=False, repr=False)(cls)  # each method that it writes slows every command
        if stem:
            cls.stem = stem

    @classmethod
    def required(cls) -> list[str]:
        return [each.name for each in fields(cls) if each.default is MISSING]

    @classmethod
    def checked(cls, table: pd.DataFrame) -> pd.DataFrame:
        """The same table. Raises TypeError unless its columns are those of this row type."""
        unknown = set(table.columns) - {each.name for each in fields(cls)} - set(cls.derived)
        absent = {*cls.required(), *cls.derived} - set(table.columns)
        if unknown or absent:
            raise TypeError(f"{cls.stem}: unknown {sorted(unknown)}, absent {sorted(absent)}")
        return table

    @classmethod
    def read(cls, table: pd.DataFrame) -> list[Self]:
        kept = [(at, name) for at, name in enumerate(table.columns) if name not in cls.derived]
        rows = table.to_numpy(dtype=object).tolist()  # far quicker than `to_dict` on a small table
        return [cls(**{name: _plain(row[at]) for at, name in kept}) for row in rows]

    @classmethod
    def frame(cls, rows: Iterable[Self]) -> pd.DataFrame:
        return pd.DataFrame(map(vars, rows), columns=cls.required())


def _plain(value: Any) -> Any:
    """A cell as one of Python's own types."""
    if value is pd.NA:
        return None
    return value.item() if isinstance(value, np.generic) else value


Tables = dict[type[TableRow], pd.DataFrame]


class CriterionRow(TableRow):
    criterion: str  # The criterion, or the name of your own rule


class FitRow(TableRow):
    derived = tuple(INFORMATION_CRITERIA)
    model: str  # The model's name
    status: str  # `proper`, or the kind of failure
    reason: str  # Why the fit is not proper
    n: int | None  # Cases analysed
    n_groups: int  # The number of their groups
    n_parameters: int | None  # Free parameters
    loglik: float  # The loglikelihood
    scaling_factor: float  # The loglikelihood's scaling correction, under MLR
    loglik_h1: float  # The saturated model's loglikelihood, where there is one
    chi2: float  # The chi-square test of fit, corrected under a robust estimator
    df: int | None  # Its degrees of freedom
    p: float  # Its p-value
    chi2_scaling_factor: float  # Its scaling correction, under MLM and MLR
    chi2_baseline: float  # The chi-square of the baseline model, which CFI and TLI compare with
    df_baseline: int | None  # Its degrees of freedom
    cfi: float  # Comparative fit index
    tli: float  # Tucker-Lewis index
    rmsea: float  # Root mean square error of approximation
    srmr: float  # Standardised root mean square residual
    entropy: float  # How clearly a mixture classifies its cases, from 0 to 1
    at_bound: int | None  # A two-level fit's between-level variances of 0 and correlations of 1
    classification_entropy: float  # N ln K (1 - `entropy`), as ICL and CLC use it; 0 for one class
    vlmr_p: float  # The Vuong-Lo-Mendell-Rubin test against one class fewer (TECH11)
    lmr_p: float  # The adjusted Lo-Mendell-Rubin test (TECH11)
    blrt_p: float  # The bootstrap likelihood-ratio test (TECH14)
    smallest_class: float  # The smallest class's share of the cases, by the model
    replicated: bool | None  # Whether the best loglikelihood was replicated; empty if unchecked
    level: int  # The stage of the search that gave this fit: 0, then harder ones

    @property
    def proper(self) -> bool:
        return self.status == Status.PROPER

    def criterion(self, name: str) -> float:
        return CRITERIA[name].of(self)


class OriginalFit(FitRow, stem="originals"):
    """A row for each model's fit to the original data."""

    classes: int  # The number of latent classes
    replications: int | None  # How many starts reached the best loglikelihood
    loglik_fewer: float  # The loglikelihood with one class fewer, in TECH11 and TECH14
    vlmr_mean: float  # The mean of TECH11's distribution of the likelihood ratio
    vlmr_sd: float  # Its standard deviation
    blrt_exceedances: int | None  # TECH14's simulated ratios at least as large as the observed one
    blrt_samples: int | None  # Its samples with proper fits
    blrt_replaced: int | None  # Its further samples, with an improper fit. Not from Mplus
    pearson_chi2: float  # Pearson's chi-square of the table of all categorical items
    lr_chi2: float  # Its likelihood-ratio chi-square
    table_df: int | None  # Their degrees of freedom
    pearson_p: float  # The p-value of the first. Empty unless all answers are known to be there
    lr_p: float  # That of the second. Both are empty with fewer than 5 cases a cell
    largest_bvr: float  # The largest `bvr` in `bivariate_residuals.csv`
    wald_chi2: float = math.nan  # The Wald test of the equations in MODEL TEST
    wald_df: int | None = None  # Its degrees of freedom
    wald_p: float = math.nan  # Its p-value
    aic_weight: float = math.nan  # The Akaike weight, among the proper fits
    bic_weight: float = math.nan  # The same from BIC, also called cmP
    bayes_factor_best: float = math.nan  # From BIC, for the model with the lowest BIC against this
    bayes_factor_next: float = math.nan  # For this model against the same with one more class


class BivariateResidual(TableRow, stem="bivariate_residuals"):
    """A row for each model of categorical items and each pair of them, in the original data."""

    model: str  # The model's name
    first: str  # One item
    second: str  # The other
    chi2: float  # Pearson's chi-square of their table, as in TECH10
    df: int  # (Rows - 1)(columns - 1)
    bvr: float  # The bivariate residual, `chi2` over `df`


class LeftOut(TableRow, stem="left_out"):
    """A row for each output, or model of an output, that is not in the comparison."""

    model: str  # Its name
    reason: str  # Why it is left out


class Choice(CriterionRow, stem="choices"):
    """A row for each criterion and rule."""

    model: str  # The model that it selects in the original data, or `(none)`
    description: str  # How it selects, in words


class SampleFit(FitRow, stem="fits"):
    """A row for each sample and model."""

    series: str  # The set of samples: `original`, `bootstrap`, `from m1`, `n = 200`, ...
    sample: int  # The sample's number. Sample 0 is the original data
    escalated: bool | None = None  # Whether the best loglikelihood did not replicate at first
    seconds: float = math.nan  # The time that the fit took. From Python only, not in the file


class Convergence(TableRow, stem="models"):
    """A row for each series and model."""

    series: str  # The set of samples, as in `fits.csv`
    model: str  # The model's name
    samples: int  # Samples that have all their fits
    proper: int  # Those in which this model's fit is proper
    convergence_rate: float  # Their share
    escalated: int  # Samples in which the best loglikelihood did not replicate at first
    bic_mean: float  # The mean BIC of the proper fits
    bic_sd: float  # Its standard deviation
    bic_count: int  # The number of fits behind these two
    reference: str | None  # The model that BIC selects in the original data
    bic_difference_mean: float  # This model's BIC less that of `reference` in the same sample
    bic_difference_sd: float  # The standard deviation of that difference
    bic_difference_count: int  # The samples behind these two, in which both fits are proper


class Failure(TableRow, stem="failures"):
    """A row for each series, model and reason for failure, a model's commonest reason first."""

    series: str  # The set of samples, as in `fits.csv`
    model: str  # The model's name
    status: str  # The kind of failure
    reason: str  # Why the fits are not proper
    count: int  # Samples with this failure
    samples: int  # All samples of the series


class SampleEstimate(TableRow, stem="estimates"):
    """A row for each sample, model and parameter. Written only with `--estimates`."""

    series: str  # The set of samples, as in `fits.csv`
    sample: int  # The sample's number. Sample 0 is the original data
    model: str  # The model's name
    status: str  # `proper`, or the kind of failure
    parameter: Parameter  # In Mplus's notation, after its class or group
    estimate: float  # The unstandardised estimate
    se: float  # Its standard error; 0 if the parameter is fixed


class RateRow(CriterionRow):
    wins: int  # Samples in which it is selected
    samples: int  # All samples, those without a winner included
    rate: float  # The selection rate: `wins` over `samples`
    rate_low: float  # The lower end of its 95% Wilson interval, for Monte Carlo error only
    rate_high: float  # The upper end
    rate_adjusted: float  # Adjusted for the bias of resampling. Empty under `power`


class SelectionRate(RateRow, stem="selection"):
    """A row for each criterion and model. A rule has `passed_over` only if it selects the `lowest`
    value. Only if it also has no `where` does the model that it selects in the original data get a
    range for a new study.
    """

    model: str  # The model's name, or `(none)` for the samples without a winner
    passed_over: int | None  # Samples in which it had the best value, but was not proper
    new_study_low: float = math.nan  # The least chance that a new study selects it, roughly at 95%
    new_study_high: float = math.nan  # The greatest. Both only under `run`
    n: int = 0  # The sample size. Only under `power`, as the first column
    clusters: int | None = None  # The number of clusters. Only under `power`, with clusters
    cluster_size: int | None = None  # Cases in each. Empty for the data's sizes; `n` is then a mean


class FeatureRate(RateRow, stem="features"):
    """A row for each criterion and each value of a feature, summed over the models that have it."""

    feature: str  # `classes`, or a variable of a template's grid
    value: str  # Its value, `(not set)` for models without it, or `(none)` for no winner
    n: int = 0  # The sample size. Only under `power`, as the first column
    clusters: int | None = None  # The number of clusters. Only under `power`, with clusters
    cluster_size: int | None = None  # Cases in each. Empty for the data's sizes; `n` is then a mean


class Ranking(CriterionRow, stem="orders"):
    """A row for each criterion (or `lowest` rule) and ranking that occurs, the commonest first."""

    order: str  # The proper fits, best first: `a > b > c`. Of over five models, the best three
    count: int  # Samples with this ranking
    samples: int  # All samples
    rate: float  # `count` over `samples`, not adjusted
    n: int = 0  # The sample size. Only under `power`, as the first column
    clusters: int | None = None  # The number of clusters. Only under `power`, with clusters
    cluster_size: int | None = None  # Cases in each. Empty for the data's sizes; `n` is then a mean


class PairRow(TableRow):
    restricted: str  # The restricted model
    full: str  # The model in which it is nested

    @property
    def pair(self) -> str:
        return f"{self.restricted} vs {self.full}"


class RejectionRate(PairRow, stem="tests"):
    """A row for each nested pair: how often its difference test rejects at `alpha`."""

    samples: int  # Samples with a p-value
    left_out: int  # The other samples
    negative: int  # Those of them that are left out for a negative statistic
    rejections: int  # Samples with p below `alpha`
    rejection_rate: float  # `rejections` over `samples`
    rate_low: float  # The lower end of its 95% Wilson interval, for Monte Carlo error only
    rate_high: float  # The upper end
    scaled: bool = False  # Whether the test is scaled, as under MLR. Only under `run`
    statistic_original: float = math.nan  # The chi-square in the original data. Only under `run`
    df: float = math.nan  # Its degrees of freedom. Only under `run`
    p_original: float = math.nan  # Its p-value. Only under `run`
    null_low: float = math.nan  # Always 0. Only under `run`
    null_high: float = math.nan  # The rate's upper limit if the restriction holds. Only under `run`
    n: int = 0  # The sample size. Only under `power`, as the first column
    clusters: int | None = None  # The number of clusters. Only under `power`, with clusters
    cluster_size: int | None = None  # Cases in each. Empty for the data's sizes; `n` is then a mean


class RunningRate(CriterionRow, stem="stability"):
    """The rates as the resamples accumulate: up to 100 rows for each criterion and winner."""

    model: str  # A model that wins at least once, or `(none)`
    samples: int  # The number of resamples so far
    rate: float  # The selection rate in those, not adjusted


class Gap(CriterionRow, stem="gaps"):
    """A row for each criterion (or `lowest` rule) and model: its distance above the winner."""

    model: str  # The model's name
    count: int  # Its proper fits, which are the only ones used
    q05: float  # The 5th percentile over the resamples. A win counts as 0
    q25: float  # The 25th percentile
    median: float  # The median
    q75: float  # The 75th percentile
    q95: float  # The 95th percentile


class SetMember(CriterionRow, stem="model_set"):
    """A row for each criterion (or `lowest` rule without `where`) and model. Needs 20 resamples."""

    model: str  # The model's name
    p: float  # Tests that no rival has a lower expected criterion. Empty if not assessed
    kept: bool | None  # Whether `p` is above `alpha`, so that the model remains plausible
    reason: str  # Why it was not assessed


class Interval(TableRow, stem="intervals"):
    """A row for each free parameter, or each of the study's `parameters`, of each model that a
    criterion or rule selects in the original data. The first criterion's comes first. The level
    is 95% if `alpha` is .05. Needs 99 resamples.
    """

    model: str  # The model's name
    parameter: Parameter  # In Mplus's notation, after its class or group
    estimate: float  # The unstandardised estimate in the original data
    se: float  # Its standard error
    low: float  # The lower end of the interval that allows for selection; empty if withheld
    high: float  # The upper end
    p: float  # The p-value that allows for selection. It cannot be below 1 / (resamples + 1)
    naive_low: float  # The lower end of the ordinary interval, which ignores the selection
    naive_high: float  # The upper end
    naive_p: float  # The ordinary p-value
    envelope_low: float  # The lowest ordinary limit of any candidate, if all share its scale
    envelope_high: float  # The highest
    shared: bool  # Whether it is free in every candidate that takes part
    critical: float  # The standard errors from `estimate` to `low`, in place of 1.96
    conclusion: str  # Of an effect: [whether it holds](after-selection.md#which-effects-hold)
    meaning: str  # Such as `at w = 0`, where the parameter is not simply what its name says


class PowerPopulation(TableRow, stem="population"):
    """One row."""

    model: str  # The model that the data are simulated from
    candidate: bool  # Whether it is one of the models compared
    target: float  # The selection rate that counts as enough


class SizeNeeded(CriterionRow, stem="needed"):
    """A row for each criterion and any cluster size, if the population model is a candidate."""

    model: str  # The population model
    target: float  # The selection rate that counts as enough
    n: int | None  # The smallest size tried from which on its rate reaches `target`, if any
    clusters: int | None = None  # The number of clusters at that size. Only with clusters
    cluster_size: int | None = None  # Cases in each. Empty for the data's sizes; `n` is then a mean


class ModelVerdict(CriterionRow, stem="verdicts"):
    """A row for each criterion and contender. All information criteria give the same verdicts.
    Without a likelihood, `criterion` is `chi2`: the chi-square. A p-value needs proper fits in
    2 / `alpha` - 1 samples and, unless the rival has more exploratory factors, in `min_usable`.
    """

    model: str  # The model that the samples are simulated from
    retained: bool | None  # Whether `p` is above `alpha`: not contradicted. Empty for no verdict
    p: float  # One p-value for all of the model's differences from its rivals
    p_saturated: float  # The p-value of its bootstrap test against the saturated model
    samples: int  # Samples simulated from it
    failed_fits: int  # Fits of any model to them that are not proper, and are left out
    rivals: int  # The number of rivals that `p` rests on
    reason: str  # Why there is no verdict, or why a rival was not used


class Difference(CriterionRow, stem="differences"):
    """A row for each criterion, model and rival: that pair alone. In a scaled pair, each simulated
    likelihood ratio is divided by its own MLR correction and multiplied by the data's.
    """

    model: str  # The model that the samples are simulated from
    rival: str  # The model that it is compared with
    observed: float  # The criterion of `model` less that of `rival`, in the original data
    low: float  # The lower end of the range of differences that retain `model`; empty if open
    high: float  # The upper end; empty if open
    tail: str  # `both`; `upper` if `model` is nested in `rival`; `lower` if the reverse
    p: float  # The p-value of `observed` among the simulated differences
    within: bool | None  # Whether `p` is above `alpha`. Empty, as `p` is, with too few samples
    samples: int  # Samples used
    left_out: int  # Those with an improper fit or a negative scaling correction
    scaled: bool  # Under MLR, whether `model` is nested in `rival` and has as many classes


class SimulatedDifference(CriterionRow, stem="distributions"):
    """A row for each criterion, model, rival and sample that `differences.csv` uses."""

    model: str  # The model that the sample is simulated from
    rival: str  # The model that it is compared with
    sample: int  # The sample's number
    difference: float  # The criterion of `model` less that of `rival`, scaled where the pair is


class BootstrapTest(TableRow, stem="bootstrap_tests"):
    """A row for each bootstrap likelihood-ratio test."""

    kind: str  # `classes` or `factors` (another number of these), `nested` or `saturated`
    restricted: str  # The model that the samples are simulated from
    full: str  # The larger model, or `(saturated)`, which is tested wherever there is one
    statistic: float  # In the data: twice the difference in loglikelihood, or that in chi-square
    df: int | None  # The difference in free parameters, or in degrees of freedom
    p: float  # The p-value, which cannot be below 1 / (`samples` + 1)
    samples: int  # Samples used
    left_out: int  # Those with an improper fit or a negative scaling correction
    reason: str  # Why there is no p-value
    scaled: bool  # Whether the statistic is scaled: under MLR, unless the classes differ


class SplitOutcome(CriterionRow, stem="split"):
    """One row."""

    model: str  # The model selected in the first half, or `(none)`
    n_selection: int  # Cases in the half that selects
    n_test: int  # Cases in the test half
    se_ratio: float  # Standard errors expected in the test half over those in the whole sample
    power_whole: float  # Always 0.8
    power_half: float  # The test half's power where the whole sample has `power_whole`
    status: str  # Of the model's fit to the test half. Unless it is `proper`, nothing is tested
    reason: str  # Why that fit is not proper
    chi2: float  # Its chi-square test of fit
    df: int | None  # The degrees of freedom
    p: float  # The p-value
    cfi: float  # Its comparative fit index
    rmsea: float  # Its root mean square error of approximation


class SelectionHalfFit(OriginalFit, stem="selection_half"):
    """A row for each model's fit to the half that selects, without weights or Bayes factors."""


class HeldOutEstimate(TableRow, stem="split_estimates"):
    """A row for each free parameter of the selected model, in the test half."""

    parameter: Parameter  # In Mplus's notation, after its class or group
    estimate: float  # The estimate, which is standardised only under `TYPE = EFA`
    se: float  # Its standard error
    z: float  # `estimate` over `se`
    p: float  # The two-sided p-value of `z`
    low: float  # The lower end of the confidence interval, 95% if `alpha` is .05
    high: float  # The upper end
    estimate_whole: float  # In the whole sample. Empty for a mixture, or an improper fit
    se_whole: float  # Its standard error
    meaning: str  # Such as `at w = 0`, where the parameter is not simply what its name says


class PairTest(PairRow, stem="split_tests"):
    """A row for each nested pair that includes the selected model, in the test half."""

    scaled: bool  # Whether the test is scaled, as under MLR
    statistic: float  # The chi-square of the likelihood-ratio test, or of DIFFTEST
    df: float  # Its degrees of freedom
    p: float  # Its p-value. Empty if a fit is not proper or the statistic is negative


class ClassRow(TableRow):
    """The field `class_` is the column `class`. A field `p_1` stands for `p_2` and so on too."""

    model: str  # The model's name
    variable: str  # The latent class variable
    class_: int  # The class, counted from 1

    @classmethod
    def checked(cls, table: pd.DataFrame) -> pd.DataFrame:
        super().checked(cls._as_fields(table))
        return table

    @classmethod
    def read(cls, table: pd.DataFrame) -> list[Self]:
        return super().read(cls._as_fields(table))

    @staticmethod
    def _as_fields(table: pd.DataFrame) -> pd.DataFrame:
        later = [name for name in table.columns if re.search(r"_(?!1$)\d+$", name)]
        return table.drop(columns=later).rename(columns={"class": "class_"})


class CaseClass(ClassRow, stem="classes"):
    """A row for each case of the selected model, or of `classes_of`, with its most likely class.

    With several class variables, a case has a row for each. Only its owner can open the file.
    """

    row: int  # The case's row in the data, from 1. Headers, titles and empty rows do not count
    line: int  # The same as an editor or a spreadsheet numbers it, in which they do count
    p_1: float  # The posterior probability of class 1; likewise `p_2` and so on
    stability: float  # The share of refits that put the case in its class's best match
    id: str | int | None = None  # Its `IDVARIABLE`, as in the data file


class ClassQuality(ClassRow, stem="classification"):
    """A row for each class of each proper fit to the original data."""

    count: float  # The class's cases by the model
    share: float  # Their share of all cases
    count_most_likely: float  # The cases whose most likely class it is
    share_most_likely: float  # Their share
    average_probability: float  # Their average posterior probability of this class
    odds_correct: float  # The odds of correct classification: that as odds, over `share` as odds
    average_1: float  # Their average probability of class 1; likewise `average_2` and so on
    assigned_1: float  # The probability that a member's most likely class is 1; and so on


class ClassProfile(ClassRow, stem="profiles"):
    """Rows for each class's share and outcomes, in the selected model and `classes_of`.

    An ordinal outcome with more than two categories has a `probability`, a `mean` (its expected
    score) and a row for each `category`. A nominal one has only the last. The intervals take the
    model as given.
    """

    quantity: str  # `share`, `mean`, `probability` above the lowest category, or one `category`'s
    outcome: str  # The outcome's name. Empty for a share
    time: float  # Its time score in a growth curve; in a latent basis, `times`, or its wave from 0
    estimate: float  # In the original data, with covariates at their sample means
    low: float  # The lower limit of the percentile interval
    high: float  # Its upper limit
    refits: int  # The model's proper fits to resamples that give this quantity
    observed: float  # At a wave of a growth curve, the mean weighted by posterior probabilities
    fitted: float  # The model's mean for the same cases, with their own covariates
    category: float  # The code of the category whose probability this is; without data, from 1


class ClassStability(ClassRow, stem="class_stability"):
    """A row for each class of the selected model, and of `classes_of`."""

    jaccard_winners: float  # The mean Jaccard index with its best match in each resample's winner
    se_winners: float  # Its Monte Carlo standard error
    winners: int  # The resamples behind these two
    jaccard_refits: float  # The mean Jaccard index in the model's own proper refits
    se_refits: float  # Its Monte Carlo standard error
    refits: int  # The refits behind these two


class ClassFlow(ClassRow, stem="class_flows"):
    """A row for each of those classes and each rival's class that share cases in the data."""

    rival: str  # Another model with a proper fit
    rival_class: int  # Its class
    cases: int  # The cases for which these two are the most likely classes
    share: float  # Their share of the cases of `class`
    jaccard: float  # Their share of the cases that are in either class


class Transition(TableRow, stem="transitions"):
    """A row for each prevalence and [transition probability](transitions.md#reading-the-results)
    of the selected model, and of `classes_of`, in the original data.
    """

    model: str  # The model's name
    quantity: str  # `prevalence` or `transition`
    variable: str  # The class variable. Of a transition, the later one
    wave: int | None  # Its wave, from 1. Empty if it is no wave, as for movers and stayers
    from_class: int | None  # Of a transition, the class at the wave before
    latent_class: int  # The class at this wave, counted from 1
    estimate: float  # The share of all cases that are in it, or of those in `from_class`


class Loading(TableRow, stem="loadings"):
    """The [standardised solution](results.md#standardised-loadings) of each proper fit to the
    original data that has factors. A loading that is fixed at 0 has no row.
    """

    model: str  # The model's name
    block: str  # The group, or the class as in `c#2`. Empty for a single group
    quantity: str  # `loading`, an indicator's `r_square`, a factor `correlation`, or `withheld`
    factor: str  # The factor. Empty for an R-square
    variable: str  # The indicator. Of a correlation, the other factor
    estimate: float  # As under STDYX. The standardised residual variance is 1 - `r_square`
    remark: str  # Why the model's figures are withheld


class AuxiliaryEstimate(TableRow, stem="auxiliary"):
    """A row for each estimate and test of [R3STEP and BCH](auxiliary.md), in each mixture with a
    proper fit. Only `run` fills the bootstrap columns, for the models that a criterion or rule
    selects and for `classes_of`. Intervals have the level 1 - `alpha`.
    """

    model: str  # The model's name
    variable: str  # The covariate or distal outcome, or `(intercept)`
    method: str  # `r3step` or `bch`
    quantity: str  # `slope`, `mean`, `proportion`, `difference`, or the `overall` test
    latent_class: int | None  # The class, counted from 1
    reference_class: int | None  # The class that a slope or a difference compares it with
    category: float  # The higher of a binary outcome's two values, whose proportion is given
    n: int | None  # Cases with a value; for a covariate, with a value on all covariates
    estimate: float  # A slope is a log odds ratio, for one unit of the covariate
    se: float  # Its standard error as in Mplus, which takes the first step as known
    low: float  # The lower limit by that standard error
    high: float  # The upper limit
    chi2: float  # Wald's test of no difference, as in Mplus
    df: int | None  # Its degrees of freedom
    p: float  # Its p-value
    resamples: int | None  # Those in which all three steps gave an estimate
    bootstrap_se: float  # The standard deviation over them, or `se` if that is larger
    bootstrap_low: float  # The lower limit by that standard error
    bootstrap_high: float  # The upper limit
    bootstrap_f: float  # Wald's test by the resamples' covariance, as F(`df`, `resamples` - `df`)
    bootstrap_p: float  # Its p-value; at least `p`
    odds_ratio: float  # Of a slope
    low_odds_ratio: float  # `low` as an odds ratio
    high_odds_ratio: float  # `high` as an odds ratio
    bootstrap_low_odds_ratio: float  # `bootstrap_low` as an odds ratio
    bootstrap_high_odds_ratio: float  # `bootstrap_high` as an odds ratio
    remark: str  # Why a figure is left out, or needs care


class VerifiedFit(TableRow, stem="verification"):
    """A row for each fit that Mplus made again. Columns come in pairs, one for each engine."""

    kinds: ClassVar[dict[str, str]] = {"mplus_replicated": "boolean"} | {
        f"{engine}_{count}": "Int64"
        for engine in ("python", "mplus")
        for count in ("n", "n_parameters", "df")
    }
    sample: int  # The resample's number, or 0 for the original data
    model: str  # The model's name
    agrees: bool  # Whether Mplus [confirms](verify.md#when-two-fits-agree) the Python engine's fit
    difference: str  # How the two differ, in words
    changes_winner: bool  # Whether they differ, in a sample where Mplus's fits select another model
    python_status: str  # `proper`, or the kind of failure
    mplus_status: str  # The same under Mplus; `input_error` if it refused the model
    python_n: int | None  # Cases analysed
    mplus_n: int | None  # The same under Mplus
    python_n_parameters: int | None  # Free parameters
    mplus_n_parameters: int | None  # The same under Mplus
    python_loglik: float  # The loglikelihood
    mplus_loglik: float  # The same under Mplus: the higher one, if it was run twice
    python_chi2: float  # The chi-square test of fit
    mplus_chi2: float  # The same under Mplus
    python_df: int | None  # Its degrees of freedom
    mplus_df: int | None  # The same under Mplus
    mplus_replicated: bool | None  # Whether Mplus's own random starts replicated its maximum
    mplus_from_own_starts: float  # The loglikelihood, or else chi-square, that they reached
    mplus_from_our_estimates: float  # The same from our estimates, if its own starts fell short
    output: str  # Mplus's output, within the results folder
    other_output: str  # That of its other run, if it was run twice


class VerifiedChoice(CriterionRow, stem="verified_choices"):
    """A row for each criterion and rule, in each sample that Mplus refitted."""

    sample: int  # The resample's number, or 0 for the original data
    python: str  # The model that the Python engine's fits select, or `(none)`
    mplus: str  # The model that Mplus's fits select, of those that it did not refuse
    agrees: bool  # Whether that is the same one


class ErrorRates(TableRow, stem="type_one_error"):
    """A row for each cell of the regression study's design."""

    criterion: str  # `aic`, `bic`, `lrt`, `r2` or `adjusted_r2`
    r2: float  # The true model's R-squared
    n: int  # The sample size
    models: int  # The number of models compared
    error: float  # The share of all samples whose selected model has a significant extra term
    error_split: float  # The share significant in the test half, among the `wrong_split` samples
    power: float  # The share of the three true effects that are significant in the selected model
    power_split: float  # The same, selecting in one half and testing in the other
    replications: int  # Samples in the cell
    wrong_split: int  # Those whose first half selected an extra term. If few, the rate is rough
    error_max_t: float  # As `error`, by the test that allows for selection, with 199 resamples
    power_max_t: float  # As `power`, by that test
    replications_max_t: int  # The samples behind these two: at most 2,000, fewer above N = 1,000


# The tables of a results folder, by the commands that write them.
TABLES: dict[str, tuple[type[TableRow], ...]] = {
    "Every analysis": (OriginalFit, Choice, SampleFit, Convergence, Failure, SampleEstimate),
    "Every analysis of categorical items": (BivariateResidual,),
    "Every analysis, with factors": (Loading,),
    "Every analysis, with AUXILIARY": (AuxiliaryEstimate,),
    "Every analysis, with `--verify`": (VerifiedFit, VerifiedChoice),
    "`run` and `power`": (SelectionRate, FeatureRate, Ranking, RejectionRate),
    "`run`": (SetMember, Interval, RunningRate, Gap),
    "`run`, with latent classes": (
        CaseClass,
        ClassQuality,
        ClassProfile,
        ClassStability,
        ClassFlow,
    ),
    "`run`, `parametric` and `read`, with latent transitions": (Transition,),
    "`read`": (LeftOut,),
    "`power`": (PowerPopulation, SizeNeeded),
    "`parametric`": (ModelVerdict, Difference, SimulatedDifference, BootstrapTest),
    "`split`": (SplitOutcome, SelectionHalfFit, HeldOutEstimate, PairTest),
}
