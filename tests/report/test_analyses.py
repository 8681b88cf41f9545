"""What the reports of `parametric`, `power` and `split` say."""

from dataclasses import replace

import numpy as np
import pytest

from mplus_boot.report.elements import Plot
from mplus_boot.report.figures.style import render
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.results import Op
from tests.report.made_up import (
    FAILED,
    column,
    elements,
    estimates,
    findings,
    fit,
    opening,
    table,
    won_by,
)


def pair(gain):
    return {"a": fit(-500), "b": fit(-500 + gain)}


def parametric(observed, centres, count=60):
    noise = np.linspace(-1, 1, count)
    series = {f"from {m}": [pair(centre + e) for e in noise] for m, centre in centres.items()}
    return findings(pair(observed), series, "parametric")


@pytest.mark.parametrize(
    ("observed", "centres", "expected", "verdicts"),
    [
        (-5, (-5, 5), "a is retained; b is contradicted", ["retained", "contradicted"]),
        (5, (-5, 5), "b is retained; a is contradicted", ["contradicted", "retained"]),
        (0.05, (-0.3, 0.3), "both models are retained", ["retained"] * 2),
        (0.05, (-5, 5), "no model is retained", ["contradicted"] * 2),
    ],
)
def test_the_four_verdicts_on_two_models(observed, centres, expected, verdicts):
    found = parametric(observed, dict(zip("ab", centres, strict=True)))
    text = opening(found)
    assert expected in text
    assert " fits" not in text
    assert ("no evidence that the model is correct" in text) == ("retained" in verdicts)
    assert column(table(found, "Verdicts"), "Verdict") == verdicts


def test_too_few_simulated_samples_give_no_verdict():
    assert "there is no verdict" in opening(parametric(-5, {"a": -5, "b": 5}, count=3))


def nested(observed, **figures):
    def sample(gain):
        return {"a": fit(-500, **figures), "b": fit(-500 + gain, 11, **figures)}

    series = {f"from {model}": [sample(gain / 30) for gain in range(60)] for model in "ab"}
    return findings(sample(observed), series, "parametric")


def test_a_model_that_nothing_could_contradict_is_not_called_retained():
    found = nested(20)
    assert "a is contradicted. On b there is no verdict: a model whose rivals are" in opening(found)
    assert column(table(found, "Verdicts"), "Verdict") == ["contradicted", "no verdict"]


def test_the_caution_on_normality_goes_with_continuous_outcomes():
    assert "heavy tails" in opening(
        nested(1, estimates=estimates(("", "y", Op.VARIANCE, "", 1, 1)))
    )
    assert "heavy tails" not in opening(nested(1, estimates=estimates()))


def test_the_finding_says_why_a_chain_of_tests_selects_nobody():
    def said(factor):
        fits = {"a": fit(-550, scaling_factor=factor), "b": fit(-500, 11, scaling_factor=1)}
        return opening(findings(fits, rules={"tested": {"lrt": "a, b"}}))

    assert "scaled difference is negative" in said(2)
    assert "negative" not in said(1)


def test_both_histograms_show_the_difference_the_same_way_round():
    [plot] = elements(parametric(-5, {"a": -5, "b": 5}), Plot)
    [axes] = plot.draw().axes
    from_a, from_b = (patch.get_data().edges.mean() for patch in axes.patches)
    assert axes.get_xlabel() == "BIC of a less that of b"
    assert (from_a, from_b, axes.lines[0].get_xdata()[0]) == pytest.approx((-10, 10, -10))


def test_a_difference_that_never_varies_is_not_drawn():
    series = {f"from {model}": [pair(1e-9 * each) for each in range(60)] for model in "ab"}
    assert not elements(findings(pair(0), series, "parametric"), Plot)


def test_the_contenders_are_named_if_some_models_are_left_out():
    series = {f"from {model}": [pair(each / 30 - 1) for each in range(60)] for model in "ab"}
    originals = {**pair(0), "c": fit(-400)}
    found = findings(originals, series, "parametric", parametric={"contenders": ["a", "b"]})
    named = "Of the 3 models, only a and b were compared further."
    assert named in opening(found)
    assert named in method_paragraphs(found)[1]
    assert "compared further" not in opening(parametric(-5, {"a": -5, "b": 5}))


def power(small, large):
    series = {"n = 100": won_by(*small), "n = 400": won_by(*large)}
    return findings(won_by("a")[0], series, "power", power={"sizes": [100, 400]})


def test_power_names_the_size_needed_and_is_labelled_best_case():
    found = power("aabbc" * 20, "a" * 100)
    assert "reaches the 80% target at N = 400, where it is 100%" in opening(found)
    assert "best-case" in opening(found)
    rates = table(found, "Best-case selection rates by sample size")
    assert column(rates, "Rate", "N = 100") == [".400", ".400", ".200", ".000"]
    [plot] = elements(found, Plot)
    assert render(plot.draw).png.startswith(b"\x89PNG")


def test_power_says_how_many_samples_a_test_lacks():
    fits = {"a": fit(-500), "b": fit(-499, k=12)}
    samples = [fits] * 6 + [{**fits, "b": FAILED}] * 4
    found = findings(fits, {"n = 100": samples}, "power", power={"sizes": [100]}, nested="a:b")
    assert "a vs b had no result in 40% of the samples at N = 100" in opening(found)
    assert "rests on as few as 6" in table(found, "Best-case rejection rates").note


def test_power_gives_a_tests_rate_at_the_first_size_and_the_last():
    weak, strong = ({"a": fit(-500), "b": fit(high, k=12)} for high in (-499, -480))
    series = {f"n = {n}": [strong] * (n // 100) + [weak] * (5 - n // 100) for n in (100, 200, 400)}
    found = findings(weak, series, "power", power={"sizes": [100, 200, 400]}, nested="a:b")
    rates = "20% of the samples at N = 100 and 80% at N = 400"
    assert f"At the .05 level, the test of a vs b rejects in {rates}." in opening(found)


def test_power_admits_that_no_size_was_enough():
    assert "falls short of the 80% target even at N = 400" in opening(power("ab", "ab"))


def test_power_from_a_population_that_is_no_candidate_names_the_favourite():
    found = power("ab", "bbc")
    population = found.tables["population"].assign(model="truth", candidate=False)
    text = opening(replace(found, tables={**found.tables, "population": population}))
    assert "truth, which is not one of the candidates" in text
    assert "the most frequent choice at N = 400 is b (67%)" in text


def split(selecting, testing):
    return findings(
        won_by("a")[0], {"selection half": [selecting], "test half": [testing]}, "split"
    )


def test_split_tests_the_model_of_the_first_half_and_states_the_cost():
    found = split(*won_by("b", "c"))
    text = opening(found)
    assert "BIC selects b." in text
    assert "The whole sample selects a instead." in text
    assert "with 80% power is detected with 51%" in text
    assert column(table(found, "Estimates of b"), "Parameter") == ["f BY y2", "[y1]"]


def test_split_says_when_the_test_half_rejects_the_selected_models_restrictions():
    halves = {"selection half": 0, "test half": 5}
    series = {half: [{"a": fit(-500), "b": fit(gain - 500, 11)}] for half, gain in halves.items()}
    found = findings(series["selection half"][0], series, "split", nested="a:b")
    assert "There, a fits significantly worse than b (p = .002)." in opening(found)


def test_split_claims_no_test_that_it_could_not_make():
    nothing = dict.fromkeys("abc", FAILED)
    assert "nothing to test" in opening(split(nothing, won_by("a")[0]))
    assert "no estimates or tests are given" in opening(split(won_by("a")[0], nothing))


@pytest.mark.parametrize("analysis", ["parametric", "power", "split"])
def test_without_samples_nothing_is_concluded(analysis):
    assert " been fitted" in opening(findings(won_by("a")[0], {}, analysis))


def test_split_does_not_let_a_models_name_read_as_a_count():
    whole, half = won_by("1", "2", among="12")
    text = opening(findings(whole, {"selection half": [half], "test half": [half]}, "split"))
    assert "selects Model 2." in text
    assert "selects Model 1 instead" in text
