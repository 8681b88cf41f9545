"""A loglikelihood written plainly: one case and one class at a time, on a full product rule.

It reads the parameters by their printed names, and its densities are scipy's. It shares no code
with the engine, the matrices or the families.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, roots_hermitenorm, softmax

from mplus_boot.data.cases import select_cases
from mplus_boot.results import Op


class _Censored(NamedTuple):
    value: float
    is_at_point: bool
    is_above: bool


def loglik_at(fit, model, points=21):
    """The loglikelihood of a model's data at a fit's estimates. Equal cases are computed once."""
    cases = select_cases(model.spec, model.data)
    keys = [repr(_case(cases, i)) for i in range(len(cases))]
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    values = {name: value for name, value, _ in fit.estimates}
    with np.errstate(divide="ignore"):  # a class may rule a case out
        logliks = case_logliks(values, cases, model.spec.analysis.link.lower(), points, first)
    return logliks[kind] @ cases.weights


def case_logliks(values, cases, link="logit", points=21, chosen=None):
    """Each case's loglikelihood. `values` maps each `Parameter` to its value."""
    blocks = list(dict.fromkeys(name.block for name in values if name.block)) or [""]
    own = {b: {name[1:]: v for name, v in values.items() if name.block == b} for b in [*blocks, ""]}
    logliks = []
    for i in range(len(cases)) if chosen is None else chosen:
        x, seen, known = _case(cases, i)
        terms = [
            _log_prior(own[""], block, blocks[-1], x) + _in_class(own[block], x, seen, link, points)
            for block in blocks
            if block.split(".")[0].endswith(known)
        ]
        logliks.append(np.logaddexp.reduce(terms))
    return np.array(logliks)


def pattern_logs(values, classes, cases, chosen, in_probabilities=False, points=21):
    """Log P(pattern | x) and log P(pattern, case), by chosen case and by pattern of classes.

    A parameter applies in each pattern that has the classes in its name.
    """
    labels = ([f"{name}#{k + 1}" for k in range(count)] for name, count in classes.items())
    logs = []
    for pattern in product(*labels):
        own = {n[1:]: v for n, v in values.items() if {*n.block.split(".")} <= {"", *pattern}}
        for x, seen, known in (_case(cases, i) for i in chosen):
            prior, given = 0.0, x | dict.fromkeys(pattern, 1)
            for label, (name, count) in zip(pattern, classes.items(), strict=True):
                sums = [_linear(own, f"{name}#{k + 1}", given) for k in range(count - 1)]
                p = [*sums, 1 - sum(sums)] if in_probabilities else softmax([*sums, 0])
                prior += np.log(max(p[int(label.partition("#")[2]) - 1], 1e-300))
            density = _in_class(own, x, seen, "logit", points)
            logs.append((prior, prior + density if pattern[0].endswith(known) else -np.inf))
    return np.reshape(logs, (-1, len(chosen), 2)).T


def _case(cases, i):
    """Its covariates, the outcomes that it has, and its known class, which is first in CLASSES."""
    case = {name: column[i] for name, column in cases.columns.items()}
    x = {name: case[name] for name in cases.covariates}
    seen = {name: case[name] for name in cases.outcomes if not np.isnan(case[name])}
    seen |= {n: cases.categories[n].index(seen[n]) for n in seen if n in cases.categories}
    for name in seen.keys() & cases.censoring.keys():
        is_above = cases.censoring[name].unit < 0
        point = (np.nanmax if is_above else np.nanmin)(cases.columns[name])
        seen[name] = _Censored(seen[name], seen[name] == point, is_above)
    seen |= {name: _Censored(np.nan, False, False) for name in cases.censoring.keys() - seen.keys()}
    return x, seen, "" if cases.known_class is None else f"#{cases.known_class[i] + 1}"


def _linear(values, name, given):
    """The intercept of `name`, plus its slopes and loadings times the `given` variables."""
    effects = (
        (values.get((name, Op.ON, cause), 0) + values.get((cause, Op.BY, name), 0)) * value
        for cause, value in given.items()
    )
    return sum(effects, values.get((name, Op.MEAN, ""), 0.0))


def _log_prior(values, block, last_block, x):
    total, given = 0.0, x | dict.fromkeys(block.split("."), 1)
    for own, last in zip(block.split("."), last_block.split("."), strict=True) if block else ():
        variable, size = last.split("#")
        logits = {f"{variable}#{k + 1}": 0 for k in range(int(size))}
        logits = {name: _linear(values, name, given) for name in logits}
        total += logits[own] - np.logaddexp.reduce([*logits.values()])
    return total


def _in_class(values, x, seen, link, points):
    normal = [lhs for lhs, op, _ in values if op is Op.VARIANCE]
    normal = [name for name in normal if not isinstance(seen.get(name), _Censored)]
    mean, covariance = _normal_moments(values, normal, x)
    given, loglik = [j for j, name in enumerate(normal) if name in seen], 0.0
    if given:
        y, block = np.array([seen[normal[j]] for j in given]), covariance[np.ix_(given, given)]
        loglik = stats.multivariate_normal.logpdf(y, mean[given], block)
        slopes = np.linalg.solve(block, covariance[given]).T
        mean = mean + slopes @ (y - mean[given])
        covariance = covariance - slopes @ covariance[given]
    if len(given) == len(seen):
        return loglik
    sizes, vectors = np.linalg.eigh(covariance)
    root = vectors[:, sizes > 1e-9] * np.sqrt(sizes[sizes > 1e-9])
    nodes, weights = _product_rule(root.shape[1], points)
    at_nodes = x | dict(zip(normal, (mean + nodes @ root.T).T, strict=True))
    for name in seen.keys() - set(normal):
        if isinstance(seen[name], _Censored) and np.isnan(seen[name].value):
            continue
        weights = weights * _probability(values, name, seen[name], at_nodes, link)
    return loglik + np.log(weights.sum())


def _normal_moments(values, names, x):
    paths, residual = np.zeros((2, len(names), len(names)))
    for (i, a), (j, b) in product(enumerate(names), repeat=2):
        paths[i, j] = values.get((a, Op.ON, b), 0) + values.get((b, Op.BY, a), 0)
        residual[i, j] = values.get((a, Op.WITH, b), 0) + values.get((b, Op.WITH, a), 0)
    residual += np.diag([values[name, Op.VARIANCE, ""] for name in names])
    total = np.linalg.inv(np.eye(len(names)) - paths)
    return total @ [_linear(values, name, x) for name in names], total @ residual @ total.T


def _probability(values, name, y, given, link):
    eta = _linear(values, name, given)
    inflated = (f"{name}#1", Op.MEAN, "") in values
    zero = expit(_linear(values, f"{name}#1", given)) if inflated else 0
    if isinstance(y, _Censored):
        function = (
            (stats.norm.sf if y.is_above else stats.norm.cdf) if y.is_at_point else stats.norm.pdf
        )
        return zero * y.is_at_point + (1 - zero) * function(
            y.value, eta, values[name, Op.VARIANCE, ""] ** 0.5
        )
    y = int(y)
    if (name, Op.MEAN, "") in values:
        mean, alpha = np.exp(eta), values.get((name, Op.OTHER, "dispersion"))
        if alpha:
            count = stats.nbinom.pmf(y, 1 / alpha, 1 / (1 + alpha * mean))
        else:
            count = stats.poisson.pmf(y, mean)
        return zero * (y == 0) + (1 - zero) * count
    if thresholds := [v for (lhs, _, _), v in values.items() if lhs.startswith(f"{name}$")]:
        cuts, cdf = [-np.inf, *thresholds, np.inf], expit if link == "logit" else stats.norm.cdf
        return cdf(cuts[y + 1] - eta) - cdf(cuts[y] - eta)
    names = [lhs for lhs, op, _ in values if op is Op.MEAN and lhs.startswith(f"{name}#")]
    logits = np.broadcast_arrays(*(_linear(values, each, given) for each in names), 0.0)
    return softmax(logits, axis=0)[y]


@cache
def _product_rule(dimensions, points):
    places, masses = roots_hermitenorm(points)
    index = np.array(list(product(range(points), repeat=dimensions)), int)
    return places[index], (masses / masses.sum())[index].prod(axis=1)
