"""What the report of `run` says may be concluded, from made-up fits."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from mplus_boot.errors import InputError
from mplus_boot.report.elements import Paragraph, Plot, Table
from mplus_boot.report.outline import build_report
from mplus_boot.report.sections.answer import leaders_by_rate
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.results import Op
from mplus_boot.summaries.tables import Interval
from tests.report.made_up import (
    FAILED,
    column,
    elements,
    estimates,
    findings,
    fit,
    model,
    opening,
    table,
    won_by,
)


def regression(loglik, k=10, error=0.1, **slopes):
    rows = [("", "y1", Op.ON, name, value, error) for name, value in slopes.items()]
    return fit(loglik, k, estimates=estimates(*rows))


def around(originals, count=99, spread=1.3, change=lambda fit: fit):
    """Resamples whose estimates scatter by `spread` standard errors."""
    rng = np.random.default_rng(1)

    def again(each):
        values, errors = each.estimates.arrays
        moved = replace(
            each.estimates, values=values + spread * errors * rng.normal(size=len(values))
        )
        return change(replace(each, loglik=each.loglik + rng.normal(0, 2), estimates=moved))

    return [{name: again(each) for name, each in originals.items()} for _ in range(count)]


RIVALS = {
    "a": regression(-500, x=0.8, y2=0.21, y3=0.7),
    "b": regression(-501, x=0.7, y2=0.2),
    "c": regression(-560, x=0.8, y2=0.2),
}


def test_the_answer_comes_first_then_its_picture_then_the_text_for_a_paper():
    found = findings(RIVALS, around(RIVALS))
    first, second, *rest = build_report(found).sections
    assert first.elements[0].text.startswith("Of the 3 models, 2 remain plausible: a and b.")
    assert isinstance(first.elements[-1], Plot)
    assert [each.text for each in second.elements if len(each.text) < 10] == ["Results", "Method"]
    assert [section.is_appendix for section in rest] == sorted(s.is_appendix for s in rest)
    text = opening(found)
    assert "the effect of x on y1 (0.80, 95% CI [" in text
    assert "The effect of y3 on y1 is significant but depends on the model." in text
    assert "The effect of y2 on y1 is significant only if selection is ignored." in text
    every = " ".join(
        getattr(e, "note", "") + getattr(e, "text", "") for e in elements(found, object)
    )
    assert every.count("a new study") == every.count("true value.") == 1
    assert "The 95% model confidence set contained a and b." in results_paragraphs(found)[0]
    assert column(table(found, "Bootstrap selection"), "Plausible", "BIC") == ["yes", "yes"]


def test_the_text_for_a_paper_rules_out_no_model_that_was_not_assessed():
    samples = [each | {"b": FAILED} for each in around(RIVALS)]
    text = results_paragraphs(findings(RIVALS, samples))[0]
    assert "confidence set contained only a; b could not be assessed." in text
    found = findings(RIVALS, [each | {"c": FAILED} for each in samples])
    assert "confidence set" not in results_paragraphs(found)[0]
    assert opening(found).startswith("To tell which models remain plausible takes")


def test_a_rival_that_was_not_assessed_still_counts_against_an_effect():
    rivals = RIVALS | {"b": regression(-501, y2=0.2)}
    found = findings(rivals, [each | {"b": FAILED} for each in around(rivals)])
    [row] = (row for row in found.rows(Interval) if row.model == "a" and row.parameter.rhs == "x")
    assert row.conclusion == "depends on the model"
    assert "These tests do not allow for b," in results_paragraphs(found)[1]


def test_the_text_for_a_paper_says_how_failed_fits_bear_on_the_rates():
    samples = around(RIVALS)
    samples[:40] = [each | {"a": FAILED} for each in samples[:40]]
    samples[:5] = [dict.fromkeys(RIVALS, FAILED)] * 5
    text = results_paragraphs(findings(RIVALS, samples))[0]
    assert "a had a proper fit in only 60% of the resamples" in text
    assert "No model could be selected in 5 of 99" in text


def test_a_model_that_alone_is_proper_is_not_said_to_have_the_lowest_criterion():
    found = findings({"a": fit(-500), "b": FAILED})
    assert results_paragraphs(found)[0].startswith("Of the 2 models, only a had a proper solution.")


def test_a_model_that_was_compared_with_none_is_not_marked_as_plausible():
    found = findings(RIVALS, [each | {"b": FAILED, "c": FAILED} for each in around(RIVALS)])
    assert "Plausible" not in [each.heading for each in table(found, "Bootstrap sel").columns]


def test_wins_by_default_along_a_chain_are_counted():
    originals = {"a": fit(-500), "b": fit(-490, k=12)}
    samples = [originals] * 6 + [originals | {"b": FAILED}] * 4
    found = findings(originals, samples, criteria=["r"], rules={"r": {"lrt": ["a", "b"]}})
    sentence = "not proper; in 4, a single model was left and was not tested."
    assert sentence in opening(found) and sentence in results_paragraphs(found)[0]


def test_the_text_for_a_paper_names_the_choice_of_a_criterion_that_disagrees():
    found = findings({"a": fit(-500), "b": fit(-496, k=12)}, criteria=["bic", "aic"])
    assert "AIC selected b." in results_paragraphs(found)[0]


@pytest.mark.parametrize(("gain", "is_said"), [(1, False), (4, True)])
def test_a_test_that_rejects_the_selected_models_restrictions_is_a_finding(gain, is_said):
    originals = {"a": fit(-500), "b": fit(-500, k=11), "c": fit(-500 + gain, k=13)}
    text = opening(findings(originals, nested=("a:b", "b:c")))
    assert "a has the lowest BIC" in text
    assert ("has: b fits significantly worse than c (p = .018)." in text) == is_said


def test_too_few_resamples_give_no_intervals():
    found = findings(RIVALS, around(RIVALS, 98))
    assert not found.rows(Interval) and "need at least 99 resamples" in opening(found)


@pytest.mark.parametrize(
    "named",
    ["Y1 on y2", "y1 ON y2;", ["y1  ON  y2"], "score ON y2", "y1 ON y2-y2"],
)
def test_a_named_parameter_is_the_only_one_tested(named):
    models = [model(name, shown={"y1": "Score"}) for name in RIVALS]
    found = findings(RIVALS, around(RIVALS), models=models, parameters=named)
    assert [str(row.parameter) for row in found.rows(Interval)] == ["y1 ON y2"]


def test_a_named_parameter_that_no_model_has_is_refused():
    with pytest.raises(InputError, match=r"`y1 on y4`, which is free in no model. Is it `y1 ON y"):
        findings(RIVALS, around(RIVALS), parameters="y1 ON x y4")


def test_a_selected_model_that_is_seldom_proper_gets_no_intervals():
    samples = around(RIVALS)
    samples[19:] = [each | {"a": FAILED} for each in samples[19:]]
    found = findings(RIVALS, samples)
    assert not found.rows(Interval) and "There are no intervals for a" in opening(found)


def test_batches_give_no_intervals_even_where_some_fits_have_estimates():
    samples = around(RIVALS)
    samples[60]["b"] = replace(samples[60]["b"], batched=True, estimates=estimates())
    found = findings(RIVALS, samples, engine=("mplus", "8"))
    assert not found.rows(Interval) and "without --batch" in opening(found)


@pytest.mark.parametrize(("decimals", "has_interval"), [(3, False), (5, True)])
def test_an_error_that_mplus_prints_too_coarsely_gives_no_interval(decimals, has_interval):
    def printed(each):
        return replace(
            each, estimates=replace(each.estimates, values=each.estimates.values.round(decimals))
        )

    originals = {name: regression(-500 - k, error=0.00213, x=0.01) for k, name in enumerate("ab")}
    found = findings(originals, around(originals, change=printed), engine=("mplus", "8"))
    assert np.isfinite(found.rows(Interval)[0].p) == has_interval
    assert ("too few digits" in opening(found)) != has_interval


def test_reflected_resamples_give_the_intervals_of_unreflected_ones():
    loadings = estimates(*(("", "f", Op.BY, f"y{k}", 0.7, 0.1) for k in (1, 2, 3)))
    originals = {"a": fit(-500, estimates=loadings), "b": fit(-501, estimates=loadings)}

    def reflected(each):
        return replace(each, estimates=replace(each.estimates, values=-each.estimates.values))

    plain = findings(originals, around(originals))
    turned = findings(originals, around(originals, change=reflected), engine=("mplus", "8"))
    assert turned.tables["intervals"].equals(plain.tables["intervals"])


def by_group(loglik, **slopes):
    rows = [(group, "y1", Op.ON, "x", value, 0.1 * bool(value)) for group, value in slopes.items()]
    return fit(loglik, estimates=estimates(*rows))


def test_an_effect_that_is_equal_in_all_groups_gets_its_weakest_conclusion():
    originals = {"a": by_group(-500, f=0.6, m=0.6), "b": by_group(-501, f=1.1, m=0.1)}
    found = findings(originals, around(originals))
    assert "The effect of x on y1 is significant but depends" in opening(found)
    assert column(table(found, "Estimates of a"), "Envelope") == ["[-0.096, 1.296]"]


def test_an_effect_that_one_group_lacks_is_not_called_equal_in_all():
    originals = {name: by_group(-500 - k, f=0.6, m=0.6, d=0) for k, name in enumerate("ab")}
    found = findings(originals, around(originals), parameters="y1 ON x")
    assert table(found, "Estimates of a").bands == ["f", "m"]


def test_a_named_parameter_that_the_selected_model_lacks_is_said_to_be():
    originals = {"b": replace(RIVALS["b"], loglik=-499), "a": RIVALS["a"]}
    found = findings(originals, around(originals), parameters="y1 ON y3")
    assert "Of the named parameters, b fixes or lacks y1 ON y3." in opening(found)


def test_the_results_give_a_tie_an_indirect_effect_once_and_the_least_p_as_a_bound():
    names = [("", "y1", Op.IND, "x"), ("", "ab", Op.NEW, ""), ("", "y1", Op.IND, "y2 x")]
    own = fit(-500, estimates=estimates(*((*name, 0.9, 0.1) for name in names)))
    first, second = results_paragraphs(findings({"a": own, "b": own}, around({"a": own, "b": own})))
    assert "as did b; ties counted for the model listed first" in first
    assert second.count("0.90") == 1 and "through y2 (0.90" in second
    assert "p \N{LESS-THAN OR EQUAL TO} .010" in second


def test_where_the_two_rates_disagree_the_reason_is_given():
    originals = {"a": fit(-500), "b": fit(-499, k=12)}
    samples = [{"a": fit(-500), "b": fit(-490 + k / 10, k=12)} for k in range(10)]
    text = opening(findings(originals, samples))
    assert "The plain rate favours b, but the adjusted rate favours a" in text
    assert "reward the 2 further parameters of b" in text


@pytest.mark.parametrize(("share", "leader"), [(0.503, "b"), (0.52, "a")])
def test_adjusted_rates_that_are_printed_alike_favour_neither_model(share, leader):
    rows = [
        SimpleNamespace(model="b", wins=60, rate_adjusted=1 - share),
        SimpleNamespace(model="a", wins=40, rate_adjusted=share),
    ]
    plain, adjusted = leaders_by_rate(SimpleNamespace(by_wins=lambda _: rows), "bic")
    assert (plain.model, adjusted.model) == ("b", leader)


def classes(*logliks, first=1, smallest=60, **more):
    """Fits with consecutive numbers of classes. None is one that failed."""
    fits, models = {}, []
    for k, loglik in enumerate(logliks, first):
        sizes = (*[(200 - smallest) / max(k - 1, 1)] * (k - 1), smallest if k > 1 else 200)
        fits[f"k{k}"] = fit(loglik, 5 * k, class_sizes=sizes, entropy=0.8) if loglik else FAILED
        models.append(model(f"k{k}", variable=f"CLASSES = c({k});", analysis="TYPE = MIXTURE;"))
    return findings(fits, models=models, **more)


def test_a_winner_at_the_edge_of_the_grid_is_part_of_the_finding():
    fall = 2 * 50 - 5 * np.log(200)
    assert f"3 classes was tried, and BIC still fell by {fall:.2f}" in opening(
        classes(-600, -550, -500)
    )
    assert "more than 2 classes has a proper fit" in opening(classes(-600, -550, None))
    assert "fewer than 2 classes was tried" in opening(classes(-550, -549, first=2))
    assert "No model with" not in opening(classes(-600, -550, -549))


def test_a_tiny_class_and_a_poor_fit_are_part_of_the_finding():
    assert "only about 8 of the cases (4%)" in opening(classes(-600, -550, -549, smallest=8))
    assert "smallest class" not in opening(classes(-600, -550, -549))
    for rmsea, is_poor in ((0.12, True), (0.05, False)):
        found = findings({"a": fit(-500, cfi=0.97, rmsea=rmsea), "b": fit(-510)})
        assert ("a itself fits poorly (RMSEA = .120)" in opening(found)) is is_poor
    for chi2 in (4.2, 42):
        found = findings({"a": fit(-500, cfi=0.0, chi2=chi2, df=3), "b": fit(-510)})
        assert ("a itself fits poorly (CFI = .000)" in opening(found)) is (chi2 > 10)


def test_a_clear_winner_gets_no_table_of_zeros_and_no_flat_figure():
    found = findings(won_by("a")[0], won_by(*"a" * 30))
    assert [plot.name for plot in elements(found, Plot)] == ["rates"]
    rates = table(found, "Bootstrap selection")
    assert column(rates, "Model") == ["a"] and "never selected: b and c" in rates.note
    assert not any("not proper" in each.title for each in elements(found, Table))


@pytest.mark.parametrize(
    ("titles", "shown"),
    [(("LCA, K = 2", "LCA with 3 classes, K = 3"), False), (("Linear", "Quadratic"), True)],
)
def test_titles_are_shown_only_if_they_say_more_than_the_names(titles, shown):
    models = [model(name, title=title) for name, title in zip(("c2", "c3"), titles, strict=True)]
    found = findings({"c2": fit(-500), "c3": fit(-510)}, models=models)
    assert any(each.title == "The candidate models" for each in elements(found, Table)) is shown
    assert (f'c2 ("{titles[0]}")' in elements(found, Paragraph)[0].text) is shown
