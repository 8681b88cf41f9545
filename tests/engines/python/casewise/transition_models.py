"""Small models with several latent class variables, and data from a hidden Markov chain."""

import numpy as np
from scipy.special import expit

from tests.engines.python.casewise.specimens import INTEGRATED, MIXTURE
from tests.engines.python.fitting import make_model

PROBABILITY = " PARAMETERIZATION = PROBABILITY;"
CHAIN = "%OVERALL% c2 ON c1; c3 ON c2;"
STAYERS = """
MODEL m: %m#1% c2 ON c1 (p1-p2);
c3 ON c2 (p1-p2);
%m#2% c2#1 ON c1#1@1 c1#2@0; c3#1 ON c2#1@1 c2#2@0;"""
INTERCEPT = "f BY u1* (a)\nu2 (a)\nu3 (a);\nf@1; [f@0];"


def measured(counts, *statements, invariant=True):
    """A MODEL for each wave, with these statements in each class. `{t}` is the wave."""
    lines = []
    for t, count in enumerate(counts, start=1):
        lines.append(f"\nMODEL c{t}:")
        for k in range(1, count + 1):
            lines.append(f"%c{t}#{k}%")
            for j, statement in enumerate(statements):
                lines.append(statement.format(t=t) + f" (m{k}_{j});" * invariant + ";")
    return "\n".join(lines)


ORDINAL = "[u{t}$1]", "[u{t}$2]"
TWO, ITEMS = "c1(2) c2(2) c3(2);", " CATEGORICAL = u1-u3;"
# The variables, the MODEL, more of VARIABLE, the ANALYSIS, and the number of waves in the chain.
MODELS = {
    "covariates": (
        "u1 u2 u3 y1 y2 y3 x b",
        CHAIN + " c1 c3 ON x; u1 ON x@0; u2 y2 ON b;"
        "\nMODEL c1: %c1#1% c2 ON x; u1 ON x; %c1#2% c2 ON x;"
        + measured([2, 2, 2], *ORDINAL, "[y{t}]", "y{t}"),
        f"CLASSES = {TWO}{ITEMS}",
        MIXTURE,
        3,
    ),
    "covariates of the first wave": (
        "u1 u2 u3 x",
        f"{CHAIN} c1 ON x;" + measured([2, 3, 2], *ORDINAL, invariant=False),
        f"CLASSES = c1(2) c2(3) c3(2);{ITEMS}",
        MIXTURE,
        3,
    ),
    "covariates of the first two waves, known class": (
        "y1 y2 y3 x b",
        f"{CHAIN} c1 c2 ON x g; c3 ON g;" + measured([2, 2, 2], "[y{t}]"),
        f"USEVARIABLES = y1-y3 x; CLASSES = g(2) {TWO} KNOWNCLASS = g(b=0 b=1);",
        MIXTURE,
        3,
    ),
    "unequal classes, counts": (
        "k1 k2 k3 y2",
        CHAIN + " [y2] (m);" + measured([2, 3, 2], "[k{t}]", invariant=False),
        "CLASSES = c1(2) c2(3) c3(2); COUNT = k1-k3;",
        MIXTURE,
        3,
    ),
    "known class": (
        "y1 y2 b",
        "%OVERALL% c1 c2 ON g;\nMODEL g: %g#1% c2 ON c1; %g#2% c2 ON c1;"
        + measured([2, 2], "[y{t}]"),
        "USEVARIABLES = y1 y2; CLASSES = g(2) c1(2) c2(2); KNOWNCLASS = g(b=0 b=1);",
        MIXTURE,
        2,
    ),
    "probabilities": (
        "y1 y2",
        "%OVERALL% c2 ON c1; c2#2 ON c1#1@.1;" + measured([3, 3], "[y{t}]"),
        "CLASSES = c1(3) c2(3);",
        MIXTURE + PROBABILITY,
        2,
    ),
    "stayers, random intercept": (
        "u1 u2 u3",
        f"%OVERALL% {INTERCEPT}" + STAYERS + measured([2, 2, 2], *ORDINAL),
        f"CLASSES = m(2) {TWO}{ITEMS}",
        INTEGRATED + PROBABILITY,
        3,
    ),
    "random intercept, covariate": (
        "u1 u2 u3 b",
        f"{CHAIN} c1-c3 ON b; f ON b; {INTERCEPT}" + measured([2, 2, 2], *ORDINAL),
        f"CLASSES = {TWO}{ITEMS}",
        INTEGRATED,
        3,
    ),
    "known class, unequal classes, items": (
        "u1 u2 u3 b",
        "%OVERALL% c3 ON c2; c1 c2 ON g;\nMODEL g: %g#1% c2 ON c1; %g#2% c2 ON c1;"
        + measured([2, 3, 2], *ORDINAL, invariant=False),
        f"USEVARIABLES = u1-u3; CLASSES = g(2) c1(2) c2(3) c3(2);{ITEMS}\nKNOWNCLASS = g(b=0 b=1);",
        MIXTURE,
        3,
    ),
    "second order": (
        "y1 y2 y3",
        f"{CHAIN} c3 ON c1;" + measured([2, 2, 2], "[y{t}]"),
        f"CLASSES = {TWO}",
        MIXTURE,
        2,
    ),
    "correlated waves": (
        "y1 y2 y3",
        "%OVERALL% c2 ON c1; y1 WITH y2;" + measured([2, 2], "[y{t}]"),
        "CLASSES = c1(2) c2(2);",
        MIXTURE,
        1,
    ),
}


def transition_model(name, columns):
    names, *statements, _ = MODELS[name]
    return make_model({each: columns[each] for each in names.split()}, *statements)


def chain_data(n, transitions, n_waves=3, n_items=4, seed=0):
    """Binary items a1, b1, ... for each wave, and the true classes. Item j marks class j."""
    rng, k = np.random.default_rng(seed), len(transitions)
    classes = [rng.choice(k, n, p=np.arange(k, 0, -1) / (k * (k + 1) / 2))]
    for _ in range(n_waves - 1):
        classes.append((rng.random((n, 1)) > np.cumsum(transitions, 1)[classes[-1]]).sum(axis=1))
    columns = {
        f"{'abcdefgh'[j]}{t + 1}": rng.random(n) < expit(np.where(own == j % k, 2, -2))
        for t, own in enumerate(classes)
        for j in range(n_items)
    }
    return columns, classes


def chain_model(columns, k, overall="", analysis="", invariant=True):
    """The transition model of `chain_data`, with k classes."""
    waves = sorted({int(name[1:]) for name in columns})
    items = [f"[{name[0]}{{t}}$1]" for name in columns if name[1:] == "1"]
    overall = overall or "\n".join(f"s{t + 1} ON s{t};" for t in waves[:-1])
    sections = measured([k] * len(waves), *items, invariant=invariant)
    sections = sections.replace("MODEL c", "MODEL s").replace("%c", "%s")
    names, classes = [*columns], " ".join(f"s{t}({k})" for t in waves)
    variable = f"CATEGORICAL = {names[0]}-{names[-1]};\nCLASSES = {classes};"
    return make_model(columns, f"%OVERALL% {overall}{sections}", variable, MIXTURE + analysis)
