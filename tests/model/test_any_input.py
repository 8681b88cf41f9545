"""Whatever the text, reading it as a model gives a table or an InputError."""

import random
import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mplus_boot.errors import InputError
from mplus_boot.files import read_text
from mplus_boot.model.mapping import ParameterMap
from mplus_boot.model.matrices import Layout
from mplus_boot.syntax.spec import parse_spec
from tests.inputs import spec_of, table_of

WORDS = """y1 y2 y3 u n x g f i s c c#1 c#2 cg cg#1 n#1 u$1 u$2 u$0 y1&1 a b BY ON PON WITH PWITH AT
    XWITH - | @0 @1 @ * *.5 @1e999 ~0 [ ] { } ( ) (a) (a1-a2) (1) () % ; ; ; , : = > 0 2 ** ! !* *!
    ALL %OVERALL% %c#1% %c#2% %cg#1.c#2% %cg#1% NEW(b) DO(1,2) é ² ٣ _"""
HEADERS = ["", "MODEL a:", "MODEL c:", "MODEL CONSTRAINT:", "VARIABLE: MISSING =", "ANALYSIS:"]
TOKENS = [*WORDS.split(), *(f"\n{header}" for header in HEADERS)]
SETTINGS = [
    ("USEV = y1-y3 x;", ""),
    ("USEV = y1-y3 x; GROUPING = g (1=a 2=b);", ""),
    ("CATEGORICAL = u; NOMINAL = n; CLASSES = c(2);", "TYPE = MIXTURE; ALGORITHM = INTEGRATION;"),
    ("CATEGORICAL = u; CLASSES = cg(2) c(2); KNOWNCLASS = cg (g);", "TYPE = MIXTURE;"),
]


def read_through(spec):
    assert set(spec.roles.covariates) <= set(spec.variables.usevariables)
    table = table_of(spec, n_categories=3)
    assert ParameterMap(table).n_theta >= 0
    Layout(table)


def mutated(text, rng):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(pieces))
        pieces[at] = rng.choice(["", rng.choice(pieces), f" {rng.choice(TOKENS)} ", pieces[at] * 2])
    return "".join(pieces)


@given(
    st.text(),
    st.sampled_from(["", "MODEL:", "VARIABLE: NAMES = ", "VARIABLE: NAMES y; GROUPING y ("]),
)
def test_any_text(text, start):
    with suppress(InputError):
        read_through(parse_spec(start + text, "m.inp"))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(TOKENS), max_size=12), st.sampled_from(SETTINGS))
def test_any_run_of_model_tokens(tokens, setting):
    with suppress(InputError):
        read_through(spec_of("y1-y3 u n x g", "f BY y1 y2 (a);\n" + " ".join(tokens), *setting))


def test_damaged_real_inputs(corpus):
    rng, outcomes = random.Random(1), set()
    for path in sorted(corpus.glob("fits/*/model.inp")):
        text = read_text(path)
        for _ in range(10):
            try:
                read_through(parse_spec(mutated(text, rng), "m.inp"))
                outcomes.add("a table")
            except InputError as error:
                outcomes.add(error.where.file)
    assert outcomes == {"a table", "m.inp"}


@pytest.mark.parametrize(
    ("variable", "model"),
    [
        ("CATEGORICAL = ALL;\n" * 1000, ""),
        ("MISSING = ALL (1-2000);\n" * 1000, ""),
        ("", "y1-y9999;\n" * 1000),
        ("", "f1-f9999 BY y1;\n" * 1000),
        ("", "[y1$1-y9999$99999];"),
        ("", "y1-y9998 ON y9999;"),
    ],
    ids=["types", "codes", "ranges", "factors", "thresholds", "covariances"],
)
def test_short_text_cannot_expand_without_limit(variable, model):
    with pytest.raises(InputError, match="more than the limit"):
        read_through(spec_of("y1-y9999", model, variable))
