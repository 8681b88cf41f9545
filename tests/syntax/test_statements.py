from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.inputs import spec_of


def read(model, names="y1-y4 x", variable=""):
    return list(spec_of(names, model, variable).model)


def test_a_statement_keeps_values_lines_and_labels():
    [statement] = read("F BY y1@1 y2*-.5D1 (a)\n y3-y4* (b1-b2);")
    terms = [(term.name, term.mark, term.value, term.line) for term in statement.right]
    assert terms == [
        ("y1", "@", 1, 4),
        ("y2", "*", -5, 4),
        ("y3", "*", None, 5),
        ("y4", "*", None, 5),
    ]
    assert statement.labels == [("a", 4), ("b1-b2", 5)]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("y3-x;", "y3 y4 x"),
        ("z BY y1; i s | y2@0 y3@1; a BY y4; z-a@0;", "z i s a"),
        ("[y1$2-y3$2];", "y1$2 y2$2 y3$2"),
        ("[y1$1-y1$3];", "y1$1 y1$2 y1$3"),
        ("[c1#1 - c2#1];", "c1#1 c2#1"),
        ("at BY y1; x at ON y2;", "x at"),
    ],
)
def test_ranges_follow_the_order_of_their_kind(model, names):
    statement = read(model, variable="CLASSES = c1(2) c2(2);")[-1]
    assert statement.problem is None
    assert [term.name for term in statement.left] == names.split()


def test_sections_need_no_semicolon_and_nest_within_levels():
    statements = read("%OVERALL% y1 %C#1% y2; %WITHIN% %c#2% y3; %BETWEEN id% y4;")
    sections = [statement.section for statement in statements]
    assert sections == [("overall",), ("c#1",), ("within", "c#2"), ("between id",)]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("y1 ON xx;", "unknown analysis variable xx; is it x"),
        ("y4-y1;", "runs backwards"),
        ("f BY y1; y1-f;", "mixes two kinds"),
        ("y1 ON x y2 ON x;", "is a `;` missing"),
        ("[y1;", "not complete"),
        ("y1 ON;", "not complete"),
        ("y1 = 2;", "did not expect `=`"),
        ("y1; OUTPUT: TECH1;", "must start its line"),
        ("y1 (a) y2 (b);", "text after a label"),
    ],
)
def test_a_statement_that_we_cannot_read_carries_its_problem(model, message):
    problem = read(model)[-1].problem
    assert message in problem.message
    assert problem.where.line == 4


def written(statements):
    return [replace(statement, where=None) for statement in statements]


@given(
    st.lists(st.sampled_from(["y1@1", "y2*.5", "y1-y3@0", "[y4]", "[y1@0 y2]"]), min_size=1),
    st.sampled_from(["", " (a)"]),
    st.sampled_from(["y1 WITH y2@0", "y3 y4 ON x (b)", "f BY y1* y2", "i s | y1@0 y2@1"]),
)
def test_variances_and_means_need_no_semicolon_before_the_next_statement(own, label, following):
    first = "\n".join(own) + label
    assert written(read(f"{first}\n{following};")) == written(read(f"{first};\n{following};"))
