import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from mplus_boot.study.settings import Condition, PowerSettings, SelectionRule, read_condition


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("entropy > .7", ("entropy", ">", 0.7)),
        (" Entropy>=0.70 ", ("entropy", ">=", 0.7)),
        ("smallest_class >= 5 %", ("smallest_class", ">=", 0.05)),
        ("n_parameters < 30", ("n_parameters", "<", 30)),
    ],
)
def test_conditions_as_people_type_them(text, condition):
    assert read_condition(text) == condition


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "exactly one of"),
        ({"lowest": "bic", "lrt": "a, b"}, "exactly one of"),
        ({"lowest": "bicc"}, "Did you mean `bic`"),
        ({"majority": ["bic"]}, "at least two"),
        ({"lrt": "a, b, a"}, "twice"),
        ({"lowest": "bic", "where": "entrpy > .7"}, "Did you mean `entropy`"),
        ({"lowest": "bic", "where": "smallest_class > 5"}, "write 5%"),
        ({"lowest": "bic", "where": "entropy > 2 * .35"}, "not a condition"),
    ],
)
def test_mistakes_in_a_rule_are_explained(rule, message):
    with pytest.raises(ValidationError, match=message):
        SelectionRule(**rule)


@given(st.text() | st.from_regex(r"(cfi|tli|x) ?[<>=]{1,2} ?[\d.%e-]{0,6}", fullmatch=True))
def test_any_text_is_a_condition_or_a_value_error(text):
    try:
        condition = read_condition(text)
    except ValueError as error:
        assert any(hint in str(error) for hint in ("not a condition", "not known", "0 to 1"))
    else:
        assert isinstance(condition, Condition) and 0 <= condition.bound <= 1


def test_a_list_may_be_one_text():
    assert PowerSettings(sizes="100, 200,400").sizes == (100, 200, 400)
