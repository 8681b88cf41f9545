"""Fits written in the layout of Mplus's outputs and RESULTS files."""

import textwrap
from itertools import groupby

from tests.stand_in import levels, summary

FOOTER = """

MUTHEN & MUTHEN
(This output is mocked: it was written by a stand-in, not by Mplus.)

Copyright (c) 1998-2024 Muthen & Muthen
"""
NORMAL_END = "\nTHE MODEL ESTIMATION TERMINATED NORMALLY\n"
REPLICATED = "\nTHE BEST LOGLIKELIHOOD VALUE HAS BEEN REPLICATED.\n"
H1_FAILED = "\n     THE MISSING DATA EM ALGORITHM FOR THE H1 MODEL\n     HAS NOT CONVERGED.\n"
EMPTY_CELL = "WARNING:  THE BIVARIATE TABLE OF U2 AND U1 HAS AN EMPTY CELL."
SINGULAR_PSI = "WARNING:  THE LATENT VARIABLE COVARIANCE MATRIX (PSI) IS NOT POSITIVE DEFINITE."
MESSAGES = {
    "not_converged": "NO CONVERGENCE.  NUMBER OF ITERATIONS EXCEEDED.",
    "not_identified": "THE STANDARD ERRORS OF THE MODEL PARAMETER ESTIMATES COULD NOT BE COMPUTED.",
    "not_replicated": "WARNING:  THE BEST LOGLIKELIHOOD VALUE WAS NOT REPLICATED.  THE SOLUTION "
    "MAY NOT BE TRUSTWORTHY.",
    "not_positive_definite": "WARNING:  THE RESIDUAL COVARIANCE MATRIX (THETA) IS NOT POSITIVE "
    "DEFINITE.",
    "se_untrustworthy": "THE STANDARD ERRORS MAY NOT BE TRUSTWORTHY DUE TO A NON-POSITIVE "
    "DEFINITE FIRST-ORDER DERIVATIVE PRODUCT MATRIX.",
}
TITLES = {
    "MEAN": "Means",
    "THRESHOLD": "Thresholds",
    "SCALE": "Scales",
    "VARIANCE": "Variances",
    "OTHER": "Dispersion",
    "NEW": "New/Additional Parameters",
}
_OF_PREDICTED = {"MEAN": "Intercepts", "VARIANCE": "Residual Variances"}
COLUMNS = f"{'Estimate':>28}       S.E.  Est./S.E.\n"
SVALUES = {
    **{op: f"{{lhs}} {op} {{rhs}}{{figure}}" for op in ("BY", "ON", "WITH")},
    **dict.fromkeys(("MEAN", "THRESHOLD"), "[ {lhs}{figure} ]"),
    "VARIANCE": "{lhs}{figure}",
    "SCALE": "{{ {lhs}{figure} }}",
    "NEW": "NEW({lhs}{figure})",
}


def opening(version, text):
    echo = "".join(f"  {line}\n" for line in text.splitlines())
    return f"Mplus VERSION {version}\nMUTHEN & MUTHEN\n\nINPUT INSTRUCTIONS\n\n{echo}\n\n"


def indented(text):
    return "\n" + textwrap.indent(textwrap.fill(text, 72), "     ") + "\n"


def has_figures(fit):
    estimated = fit.loglik is not None or (fit.estimator == "WLSMV" and len(fit.estimates) > 0)
    return estimated and fit.status not in ("not_converged", "not_identified")


def message(fit):
    if fit.status == "not_positive_definite" and "(PSI)" in fit.reason:
        return indented(SINGULAR_PSI)
    return indented(MESSAGES[fit.status]) if fit.status in MESSAGES else ""


def single(fit, read, cases, warning=""):
    """All between the title and the footer."""
    text, groups, class_variables = "\nSUMMARY OF ANALYSIS\n\n", cases.group_labels, [*read.classes]
    if groups:
        sizes = zip(groups, fit.group_sizes, strict=True)
        text += "Number of observations\n"
        text += "".join(_line(f"   Group {label.upper()}", size) for label, size in sizes)
        text += _line("   Total sample size", fit.n)
    else:
        text += _line("Number of observations", fit.n)
    text += summary.variables(read, cases)
    text += "\n" + _line("Estimator", fit.estimator) + levels.summary_of_data(fit, groups, _printed)
    text += _starts(fit) + warning + message(fit)
    if fit.estimator == "WLSMV" and any("empty" in note for note in fit.notes):
        text += indented(EMPTY_CELL)
    if has_figures(fit):
        text += NORMAL_END + _fit_information(fit) + _classes(fit, class_variables)
        text += _results(fit, read) + _indirect_effects(fit)
    return text


def chi_square(heading, value, df, mark="*"):
    """The mark refers to Mplus's footnote on difference testing."""
    printed = None if value is None else f"{value:.3f}{mark}"
    return _part(heading, [("Value", printed), ("Degrees of Freedom", df)])


def criteria(fit):
    return {
        "Akaike (AIC)": fit.criterion("aic"),
        "Bayesian (BIC)": fit.criterion("bic"),
        "Sample-Size Adjusted BIC": fit.criterion("sabic"),
    }


def _line(label, value, places=3):
    if value is None:
        return ""
    return f"{label:<44}{f'{value:.{places}f}' if isinstance(value, float) else value:>16}\n"


def _part(heading, figures):
    lines = "".join(_line(f"          {label}", *value) for label, *value in figures)
    return f"\n{heading}\n\n{lines}" if lines else ""


def _starts(fit):
    if not fit.start_logliks:
        return ""
    rows = "".join(f"{ll:20.3f}  {1000 + n:<16} {n}\n" for n, ll in enumerate(fit.start_logliks, 1))
    heading = "Final stage loglikelihood values at local maxima, seeds, and start numbers:"
    return f"\n{heading}\n\n{rows}" + (REPLICATED if fit.replicated else "")


def _fit_information(fit):
    test = "Chi-Square Test of Model Fit"
    likelihood = [
        ("H0 Value", fit.loglik),
        ("H0 Scaling Correction Factor", fit.scaling_factor, 4),
        ("H1 Value", fit.loglik_h1),
    ]
    return (
        "\nMODEL FIT INFORMATION\n\n"
        + _line("Number of Free Parameters", fit.n_parameters)
        + _part("Loglikelihood", likelihood)
        + _part("Information Criteria", criteria(fit).items())
        + chi_square(test, fit.chi2, fit.df, "*" * (fit.estimator not in ("ML", "MLF")))
        + _line("          Scaling Correction Factor", fit.chi2_scaling_factor, 4)
        + _part("RMSEA (Root Mean Square Error Of Approximation)", [("Estimate", fit.rmsea)])
        + _part("CFI/TLI", [("CFI", fit.cfi), ("TLI", fit.tli)])
        + chi_square(f"{test} for the Baseline Model", fit.chi2_baseline, fit.df_baseline, "")
        + _part("SRMR (Standardized Root Mean Square Residual)", [("Value", fit.srmr)])
        + _part(
            "Wald Test of Parameter Constraints",
            [("Value", fit.wald_chi2), ("Degrees of Freedom", fit.wald_df)],
        )
    )


def _classes(fit, variables):
    if not fit.class_sizes:
        return ""
    sizes = enumerate(fit.class_sizes, start=1)
    rows = "".join(f"{k:8}{size:17.5f}{size / fit.n:17.5f}\n" for k, size in sizes)
    heading = "FINAL CLASS COUNTS AND PROPORTIONS FOR THE LATENT CLASSES"
    if fit.class_margins:
        heading = "FINAL CLASS COUNTS AND PROPORTIONS FOR EACH LATENT CLASS VARIABLE"
        rows = _transitions(fit, [name.upper() for name in variables])
    quality = _part("CLASSIFICATION QUALITY", [("Entropy", fit.entropy)])
    return f"\n{heading}\nBASED ON THE ESTIMATED MODEL\n\n{rows}{quality}"


def _transitions(fit, variables):
    """As Mplus 8.6 prints them, without the counts of the patterns."""
    text = "".join(
        f"    {name * (k == 1):<10}{k:6}{size:17.5f}{size / fit.n:17.5f}\n"
        for name, sizes in zip(variables, fit.class_margins, strict=True)
        for k, size in enumerate(sizes, start=1)
    )
    text += "\nLATENT TRANSITION PROBABILITIES BASED ON THE ESTIMATED MODEL\n"
    for at, matrix in enumerate(fit.transitions):
        text += f"\n  {variables[at]} Classes (Rows) by {variables[at + 1]} Classes (Columns)\n\n"
        width = len(fit.class_margins[at + 1])
        for k, first in enumerate(range(0, len(matrix), width), start=1):
            text += f"{k:4} {''.join(f'{p:9.3f}' for p in matrix[first : first + width])}\n"
    return text


def _results(fit, read):
    variables, titles = read.classes, _titles(fit, read)
    text = f"\nMODEL RESULTS\n\n{COLUMNS}"
    rows = [row for row in fit.estimates if row[0].op != "IND"]
    rows.sort(key=lambda row: not row[0].block)
    for block, in_block in groupby(rows, key=lambda row: row[0].block):
        if 0 < block.count("#") < len(variables):  # as Mplus 8.4 prints latent transitions
            kind = "Latent Class Pattern" if "." in block else "Latent Class"
            text += f"\n{kind} {block.upper().replace('.', ' ')}\n"
        elif block:
            text += levels.heading(block) if fit.n_clusters else _block_heading(block)
        elif rows[0][0].block:
            text += "\nCategorical Latent Variables\n"
        for title, listed in groupby(in_block, key=lambda row: titles[row[0]]):
            text += f"\n {title}\n"
            for parameter, value, error in listed:
                name = _printed(parameter.lhs if parameter.op in TITLES else parameter.rhs)
                text += _row(f"    {name}", value, error)
    return text + "\nQUALITY OF NUMERICAL RESULTS\n"


def _block_heading(block):
    if block.count("#") > 1:
        numbers = (part.rpartition("#")[2] for part in block.split("."))
        return f"\nLatent Class Pattern {' '.join(numbers)}\n"
    if "#" in block:
        return f"\nLatent Class {block.rpartition('#')[2]}\n"
    return f"\nGroup {block.upper()}\n" if block else ""


def _row(label, value, error):
    return f"{label:<17}{value:11.3f} {error:10.3f} {value / error if error else 999:10.3f}\n"


def _indirect_effects(fit):
    """A listing for each sum, and one for each specific effect that no sum lists."""
    effects = [row for row in fit.estimates if row[0].op == "IND"]
    text = ""
    for block, rows in groupby(effects, key=lambda row: row[0].block):
        text += levels.heading(block, str.upper) if fit.n_clusters else _block_heading(block)
        own = {(name.lhs, name.rhs): figures for name, *figures in rows}
        chains = {(y, *rhs.split()): own[y, rhs] for y, rhs in own if "(" not in rhs and " " in rhs}
        unlisted = dict(chains)
        for (y, rhs), figures in own.items():
            x, _, kind = rhs.rstrip(")").partition(" (")
            listed = [chain for chain in chains if (chain[0], chain[-1]) == (y, x)]
            sums, via = {"Sum of indirect": figures}, []
            if kind == "total":
                sums = {"Total": figures, "Total indirect": own[y, x]}
            elif kind.startswith("via"):
                via = kind.split()[1:]
                listed = [chain for chain in listed if [m for m in chain if m in via] == via]
            elif kind:
                listed = [(y, *each.split(), x) for each in kind[len("sum of") :].split(",")]
            else:
                continue
            text += _listing(y, x, via, sums, {chain: chains[chain] for chain in listed})
            unlisted = {chain: each for chain, each in unlisted.items() if chain not in listed}
        for chain, figures in unlisted.items():
            sums = {"Sum of indirect": figures}
            text += _listing(chain[0], chain[-1], [], sums, {chain: figures})
    heading = "TOTAL, TOTAL INDIRECT, SPECIFIC INDIRECT, AND DIRECT EFFECTS"
    return f"\n{heading}\n\n{COLUMNS}{text}" if text else ""


def _listing(y, x, via, sums, chains):
    through = " ".join([" via", *map(_printed, via)]) if via else ""
    text = f"\nEffects from {_printed(x)} to {_printed(y)}{through}\n\n"
    text += "".join(_row(f"  {label}", *figures) for label, figures in sums.items())
    for number, (chain, figures) in enumerate(chains.items(), start=1):
        text += f"\n  Specific indirect {number}\n"
        text += "".join(f"    {_printed(name)}\n" for name in chain[:-1])
        text += _row(f"    {_printed(x)}", *figures)
    return text


def svalues(fit):
    """The block that OUTPUT: SVALUES adds."""
    if not has_figures(fit):
        return ""
    text = "\nMODEL COMMAND WITH FINAL ESTIMATES USED AS STARTING VALUES\n\n"
    for block, rows in groupby(fit.estimates, key=lambda row: row[0].block):
        group, _, section = block.rpartition(", ")
        if not (fit.n_clusters or "#" in block):
            group, section = block, ""
        text += f"     MODEL {group}:\n" if group and section != "between" else ""
        text += f"     %{section or 'OVERALL'}%\n" if section or not block else ""
        for (_, lhs, op, rhs), value, error in rows:
            if op in SVALUES:
                figure = f"{'*' if error else '@'}{value:.5f}"
                text += f"     {SVALUES[op].format(lhs=lhs, rhs=rhs, figure=figure)};\n"
    return text


def _titles(fit, read):
    """What is predicted has an intercept and a residual variance. Growth factors have a bar."""
    names, titles = fit.estimates.parameters, {}
    predicted = {p.lhs if p.op == "ON" else p.rhs for p in names if p.op in ("ON", "BY")}
    growth = {name for each in read.statements if each.verb == "|" for name in each.new}
    for p in names:
        verb = "|" if p.op == "BY" and p.lhs in growth else p.op
        own = (p.lhs in predicted and _OF_PREDICTED.get(p.op)) or TITLES.get(p.op)
        titles[p] = own or f"{_printed(p.lhs):<8} {verb}"
    return titles


def _printed(name):
    stem, mark, rest = name.partition("$" if "$" in name else "#")
    return f"{stem[:8]}{mark}{rest}".upper()
