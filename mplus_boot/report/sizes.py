"""The sizes that `power` tried, in words: numbers of cases, or numbers and sizes of clusters."""

from collections.abc import Sequence

from mplus_boot.analyses.findings import Findings
from mplus_boot.analyses.simulating import Size
from mplus_boot.report.wording import known, listed, model_name, percent, percent_short_of, whole
from mplus_boot.summaries import tables

Sized = tables.SelectionRate | tables.FeatureRate | tables.Ranking | tables.RejectionRate


def size_of(row: Sized) -> Size:
    return Size(row.n, row.clusters, row.cluster_size)


def sizes_tried(findings: Findings) -> list[Size]:
    return list(dict.fromkeys(map(size_of, findings.rows(tables.SelectionRate))))


def sizes_in_words(sizes: Sequence[Size]) -> str:
    """`at N = 100 and 200`, or `with 30 and 60 clusters of 5 and 10 cases`."""
    cases = listed([whole(size.n) for size in sizes], most=None)
    if not sizes[0].clusters:
        return f"at N = {cases}"
    numbers = listed([*dict.fromkeys(whole(size.clusters) for size in sizes)], most=None)
    if not sizes[0].cluster_size:
        return f"with {numbers} clusters of the observed sizes (on average, N = {cases})"
    each = listed([*dict.fromkeys(whole(size.cluster_size) for size in sizes)], most=None)
    return f"with {numbers} clusters of {each} cases"


def at_size(size: Size) -> str:
    return f"with {size}" if size.clusters else f"at {size}"


def clusters_needed(findings: Findings, criterion: str) -> str:
    """For each size of clusters, how many it takes for the population model to reach the target."""
    found = findings.under(criterion, tables.SizeNeeded)
    rates = [
        r for r in findings.under(criterion, tables.SelectionRate) if r.model == found[0].model
    ]
    reached, short, close = [], [], []
    for needed in found:
        path = [row for row in rates if row.cluster_size == needed.cluster_size]
        if known(needed.clusters):
            [row] = [row for row in path if row.clusters == needed.clusters]
            fewest = "; no fewer were tried" * (row is path[0] and len(path) > 1)
            reached.append(f"{size_of(row)} ({percent(row.rate)}{fewest})")
            close.append(row.rate_low < needed.target)
        else:
            short.append(f"{size_of(path[-1])} ({percent_short_of(path[-1].rate, needed.target)})")
    rate, target = f"the rate of {model_name(found[0].model)}", percent(found[0].target)
    lacking = f"even with {listed(short, most=None, conjunction='or')}"
    if not reached:
        return f"{rate} falls short of the {target} target {lacking}"
    enough = f"{rate} reaches the {target} target with {listed(reached, None, 'or')}"
    if any(close):
        which = "" if len(close) == 1 else " in each case" if all(close) else " in some cases"
        enough += f", though{which} the Monte Carlo interval reaches below the target"
    return f"{enough}; it falls short {lacking}" if short else enough


def clusters_drawn(sizes: Sequence[Size]) -> str:
    """For the methods paragraph."""
    if not sizes[0].clusters:
        return ""
    cases = "cases drawn from one" if sizes[0].cluster_size else "one"
    return (
        f"Each simulated cluster took its covariates and missing values from {cases} of the "
        "observed clusters, chosen at random."
    )
