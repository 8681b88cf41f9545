import math

import pytest

from mplus_boot.study.settings import SelectionRule, Settings
from mplus_boot.summaries.rules import information_criteria, name_of, rules_of, select
from tests.made_up_fits import panel

SIZES = {"a": 3, "b": 4, "c": 5}
NAN = math.nan


def chosen(rule, logliks, improper=(), **figures):
    fits = panel([logliks], SIZES, {(0, model) for model in improper}, **figures)
    return name_of(fits, select(fits, SelectionRule(**rule), 0.05)[0])


@pytest.mark.parametrize(
    ("criterion", "price"),
    [
        ("aic", 2),
        ("bic", math.log(100)),
        ("sabic", math.log(102 / 24)),
        ("caic", math.log(100) + 1),
        ("aicc", 2 + 2 * 4 * 5 / 95 - 2 * 3 * 4 / 96),
    ],
)
def test_each_criterion_has_its_price_for_a_parameter(criterion, price):
    assert chosen({"lowest": criterion}, [-100, -100.01 + price / 2, NAN]) == "a"
    assert chosen({"lowest": criterion}, [-100, -99.99 + price / 2, NAN]) == "b"


@pytest.mark.parametrize(
    ("entropy", "smallest", "winner"),
    [(0.8, 0.05, "c"), (0.7, 0.2, "b"), (0.8, 0.04, "b"), (NAN, 0.2, "b")],
)
def test_conditions_bar_fits(entropy, smallest, winner):
    rule = {"lowest": "bic", "where": ["entropy > .7", "smallest_class >= 5%"]}
    figures = {"entropy": [NAN, 0.9, entropy], "smallest_class": [NAN, 0.3, smallest]}
    assert chosen(rule, [-100, -90, -80], **figures) == winner
    assert chosen(rule, [-70, -90, -80], **figures) == "a"  # one class meets both


def test_a_majority_is_more_than_half():
    logliks = [-100, -98.5, -97.6]  # BIC picks a, AIC b and adjusted BIC c
    assert chosen({"majority": ["bic", "aic", "sabic"]}, logliks) == "(none)"
    assert chosen({"majority": ["aic", "bic", "caic"]}, logliks) == "a"
    assert chosen({"majority": ["aic", "bic"]}, logliks) == "(none)"


@pytest.mark.parametrize(
    ("chain", "logliks", "improper", "winner"),
    [
        ("a,b,c", [-100, -99, -80], "", "a"),
        ("c,b,a", [-100, -99, -80], "", "c"),
        ("a,b,c", [-100, -90, -89], "", "b"),
        ("c,b,a", [-100, -90, -89], "", "b"),
        ("c,b,a", [-100, -99, -98], "", "a"),
        ("a,b,c", [-100, -99, -80], "b", "c"),
        ("c,b,a", [-100, -99, -80], "c", "a"),
        ("c,b,a", [-100, -99, -80], "abc", "(none)"),
    ],
)
def test_a_chain_of_tests_stops_at_the_first_reason_to_stay(chain, logliks, improper, winner):
    assert chosen({"lrt": chain}, logliks, improper) == winner


@pytest.mark.parametrize(
    ("chain", "logliks", "factors", "winner"),
    [
        ("a,b", [-150, -100, -99], [2, 1, 1], "(none)"),  # a ratio of 100, a negative correction
        ("b,a", [-150, -100, -99], [2, 1, 1], "(none)"),
        ("a,b,c", [-150, -100, -50], [2, 1, 2], "(none)"),
        ("c,b,a", [-150, -100, -99], [2, 1, 1], "(none)"),
        ("c,b,a", [-150, -100, -50], [2, 1, 1], "c"),  # it stops before the negative test
        ("a,b", [-100, -110, -99], NAN, "(none)"),  # the full model at a local maximum
        ("a,b", [-150, -100, -99], [1, 1, 1], "b"),
    ],
)
def test_a_chain_that_needs_a_negative_difference_selects_nobody(chain, logliks, factors, winner):
    assert chosen({"lrt": chain}, logliks, scaling_factor=factors) == winner


@pytest.mark.parametrize(
    ("cfi", "winner"),
    [([0.93, 0.94, 0.95], "a"), ([0.92, 0.94, 0.95], "b"), ([0.93, 0.93, 0.95], "c")],
)
def test_a_chain_of_cfi_drops(cfi, winner):
    assert chosen({"cfi": "c,b,a"}, [-100, -90, -80], cfi=cfi) == winner


def test_a_rule_named_among_the_criteria_takes_that_place():
    rules = {"last": {"lowest": "caic"}, "vote": {"majority": "aic, bic, aicc"}}
    settings = Settings(criteria=["vote", "bic"], rules=rules)
    assert list(rules_of(settings)) == ["vote", "bic", "last"]
    assert information_criteria(settings) == ("aic", "bic", "aicc", "caic")
