"""Small models of every kind, on simulated data, and a plain way to compute their likelihood."""

from functools import cache
from itertools import product

import numpy as np
from scipy.special import expit, logsumexp, softmax
from scipy.stats import multivariate_normal

from mplus_boot.data.cases import select_cases
from mplus_boot.engines.python.problem import Problem
from mplus_boot.model.mapping import ParameterMap
from mplus_boot.model.matrices import Layout
from mplus_boot.model.table import Scale
from mplus_boot.model.translate.build import build_table
from tests.engines.python.fitting import make_model

MIXTURE = "TYPE = MIXTURE;"
INTEGRATED = "TYPE = MIXTURE; ALGORITHM = INTEGRATION;"
ORDINAL_GROWTH = "%OVERALL% i s q | u1@0 u2@1 u3@2 u4@3; c ON x b;\n"

# The variables, the MODEL, more of VARIABLE, and the ANALYSIS.
SPECIMENS = {
    "classes": ("u1 u2 u3 n", "", "CLASSES = c(3); CATEGORICAL = u1-u3; NOMINAL = n;", MIXTURE),
    "profiles": ("y1 y2 y3", "%c#1% y1-y3;", "CLASSES = c(2);", MIXTURE),
    "full covariances": (
        "y1 y2 y3 y4",
        "%OVERALL% y1-y3 WITH y1-y3; %c#1% y1-y3; y1-y3 WITH y1-y3;",
        "CLASSES = c(2);",
        MIXTURE,
    ),
    "growth mixture": (
        "y1 y2 y3 y4 x",
        "%OVERALL% i s | y1@0 y2@1 y3@2 y4*3; i s c ON x; %c#1% i;",
        "CLASSES = c(2);",
        MIXTURE,
    ),
    "factor mixture": ("y1 y2 y3 y4", "%OVERALL% f BY y1-y4;", "CLASSES = c(2);", MIXTURE),
    "mixture regression": (
        "y1 y2 u1 x",
        "%OVERALL% y2 ON y1 x; y1 ON x; u1 ON y1; %c#2% y2 ON y1; y2;",
        "CLASSES = c(2); CATEGORICAL = u1;",
        MIXTURE,
    ),
    "known classes": (
        "y1 y2 u1 b",
        "%OVERALL% c ON g;",
        "USEVARIABLES = y1 y2 u1; CATEGORICAL = u1;\nCLASSES = g(2) c(2); KNOWNCLASS = g(b=0 b=1);",
        MIXTURE,
    ),
    "constrained": (
        "y1 y2",
        "%c#1% [y1] (a);\ny1 (v);\n%c#2% [y1] (b);\ny1 (w);\nMODEL CONSTRAINT: w = 2 * v;\n"
        "NEW(d); d = a - b;",
        "CLASSES = c(2);",
        MIXTURE,
    ),
    "multinomial": ("n u1 x b", "n u1 ON x b;", "CATEGORICAL = u1; NOMINAL = n;", ""),
    "mixed factor": (
        "y1 y2 y3 u1 u2 n x",
        "f BY y1 y2 u1 u2; f ON x; u1 ON x; n ON f; y3 ON f;",
        "CATEGORICAL = u1 u2; NOMINAL = n;",
        "ESTIMATOR = MLR; ALGORITHM = INTEGRATION;",
    ),
    "two factors": (
        "u1 u2 u3 u4",
        "f BY u1* u2; g BY u3* u4; f@1 g@1;",
        "CATEGORICAL = u1-u4;",
        "ESTIMATOR = ML;",
    ),
    "ordinal growth, 2 dimensions": (
        "u1 u2 u3 u4 x b",
        ORDINAL_GROWTH + "q@0; i ON x b; %c#1% i s; i WITH s; i ON x;",
        "CLASSES = c(2); CATEGORICAL = u1-u4;",
        INTEGRATED,
    ),
    "ordinal growth, 3 dimensions": (
        "u1 u2 u3 u4 x b",
        ORDINAL_GROWTH + "i ON b;",
        "CLASSES = c(2); CATEGORICAL = u1-u4;",
        INTEGRATED,
    ),
}


def simulated(n, missing=0.1, seed=1):
    """Two classes of growth curves, seen through continuous, ordinal and nominal outcomes."""
    rng = np.random.default_rng(seed)
    x, b = rng.normal(size=n), rng.integers(2, size=n)
    second = rng.random(n) < expit(0.6 * x - 0.8)
    level, slope = rng.normal(size=n) + 0.4 * x + 2 * second, rng.normal(second - 0.3, 0.4)
    curves = level[:, None] + slope[:, None] * np.arange(4)
    y = curves + rng.normal(size=(n, 4))
    u = np.digitize(curves + rng.logistic(size=(n, 4)), [0, 1.5]).astype(float)
    y[:, 1:][rng.random((n, 3)) < missing] = np.nan
    y[rng.random(n) < missing / 2, 0] = np.nan
    u[rng.random((n, 4)) < missing] = np.nan
    nominal = (level[:, None] * [0.5, -0.5, 0] + rng.gumbel(size=(n, 3))).argmax(axis=1)
    columns = {"x": x, "b": b, "n": nominal}
    return columns | {f"{v}{t + 1}": a[:, t] for v, a in (("y", y), ("u", u)) for t in range(4)}


def specimen(name, columns):
    names, *statements = SPECIMENS[name]
    return make_model({each: columns[each] for each in names.split()}, *statements)


def problem_of(model):
    cases = select_cases(model.spec, model.data)
    counts = {name: len(codes) for name, codes in cases.categories.items()}
    table = build_table(model.spec, counts, cases.group_labels)
    return Problem(model, model.spec.analysis, table, ParameterMap(table), cases)


def plain_logliks(problem, row_values, points=21):
    """Each case's loglikelihood, one class and one case at a time, on a full product rule."""
    table, cases = problem.table, problem.cases
    layout = Layout(table)
    m, x = layout.fill(row_values), cases.matrix(table.covariates)
    joint = layout.log_priors(m, x)
    for i, k in product(range(len(x)), range(len(table.blocks))):
        if table.blocks[k].group is not None and table.blocks[k].group != cases.known_class[i]:
            joint[i, k] = -np.inf
        else:
            joint[i, k] += _in_class(table, cases, m, x[i], i, k, points)
    return logsumexp(joint, axis=1)


def _in_class(table, cases, m, x, i, k, points):
    total = np.linalg.inv(np.eye(len(m.paths[k])) - m.paths[k])
    mean, covariance = (
        total @ (m.intercepts[k] + m.slopes[k] @ x),
        total @ m.covariances[k] @ total.T,
    )
    seen = {j: o for j, o in enumerate(table.outcomes) if not np.isnan(cases.columns[o.name][i])}
    given = [j for j, outcome in seen.items() if outcome.scale is Scale.CONTINUOUS]
    loglik = 0.0
    if given:
        y = np.array([cases.columns[seen[j].name][i] for j in given])
        block = covariance[np.ix_(given, given)]
        loglik = multivariate_normal.logpdf(y, mean[given], block)
        slopes = np.linalg.solve(block, covariance[given]).T
        mean, covariance = (
            mean + slopes @ (y - mean[given]),
            covariance - slopes @ covariance[given],
        )
    if len(given) == len(seen):
        return loglik
    sizes, vectors = np.linalg.eigh(covariance)
    root = vectors[:, sizes > 1e-9] * np.sqrt(sizes[sizes > 1e-9])
    nodes, weights = product_rule(root.shape[1], points)
    values = mean + nodes @ root.T
    for j, outcome in seen.items():
        if outcome.scale is Scale.ORDINAL:
            c = cases.codes(outcome.name)[i]
            cuts = np.r_[-np.inf, m.thresholds[k, j], np.inf]
            weights = weights * (expit(cuts[c + 1] - values[:, j]) - expit(cuts[c] - values[:, j]))
        elif outcome.scale is Scale.NOMINAL:
            logits = m.nominal_logits[k, j] + m.nominal_slopes[k, j] @ x
            logits = logits + values @ m.nominal_paths[k, j].T
            weights = weights * softmax(logits, axis=1)[:, cases.codes(outcome.name)[i]]
    return loglik + np.log(weights.sum())


@cache
def product_rule(dimensions, points):
    places, masses = np.polynomial.hermite_e.hermegauss(points)
    index = np.array(list(product(range(points), repeat=dimensions)), int)
    return places[index], (masses / masses.sum())[index].prod(axis=1)
