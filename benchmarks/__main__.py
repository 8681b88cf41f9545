"""Run the benchmarks and print their figures: `python -m benchmarks [NAME...]`."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import (
    first_release,
    growth_mixtures,
    mixture_peers,
    mplus_overhead,
    one_fit,
    same_starts,
    scaling,
    search_effort,
    two_levels,
    width,
)
from benchmarks.factor_models import factor_models
from benchmarks.ordinal_invariance import ordinal_invariance

Options = argparse.Namespace


def studies(options: Options) -> Iterator[str]:
    for name in first_release.WORK:
        for line in first_release.workload(name, options.scratch, options.seed):
            yield f"{name}: {line}"
    yield f"a rerun with nothing to do: {first_release.rerun(options.scratch)}"


def examples(options: Options) -> Iterator[str]:
    for name, samples, target in ("holzinger-swineford", 1000, 0.6), ("growth-mixtures", 100, 0.55):
        for line in first_release.example(name, samples, target, options.scratch):
            yield f"{name}: {line}"


def searches(options: Options) -> Iterator[str]:
    for name, peer in same_starts.PEERS.items():
        for count in peer.classes:
            yield same_starts.against(name, count, options.scratch / name, options.seed)


def missing(options: Options) -> Iterator[str]:
    yield one_fit.against_lavaan(options.scratch / "one-fit", options.seed)


def interfaces(options: Options) -> Iterator[str]:
    yield from width.interfaces(options.scratch, options.seed)


def real(options: Options) -> Iterator[str]:
    if options.outputs:
        yield width.real_fits(options.outputs)


def reading(options: Options) -> Iterator[str]:
    if options.outputs:
        yield from width.reading(options.outputs, options.scratch)


def large(options: Options) -> Iterator[str]:
    yield from width.large_fits(options.scratch, options.seed)


def factors(options: Options) -> Iterator[str]:
    found = factor_models()
    yield f"{found.ratio:.1f} times as fast as lavaan"
    yield f"ours {found.ours}; lavaan {found.lavaan_wall:.0f} s on the same two cores"
    yield (
        f"of lavaan's {found.admissible} admissible fits, we are lower in {found.we_are_lower} "
        f"and higher in {found.we_are_higher}"
    )


def ordinal(options: Options) -> Iterator[str]:
    found = ordinal_invariance()
    yield f"{found.ratio:.1f} times as fast as lavaan"
    yield f"ours {found.ours}; lavaan {found.lavaan_cpu:.0f} CPU s"
    yield f"chi-squares differ by up to {found.chi2_apart:.2%}, DIFFTEST by {found.tests_apart:.2%}"


def levels(options: Options) -> Iterator[str]:
    for name in two_levels.MODELS:
        found = two_levels.against_peer(name, options.scratch / name)
        yield f"{found.theirs / found.ours:.1f} times as fast as {name}"
        yield f"CPU ms a resample: ours {1000 * found.ours:.1f}, theirs {1000 * found.theirs:.0f}"
        yield "our loglikelihood less theirs is from {:.4f} to {:.4f}".format(*found.differences)


def clusters(options: Options) -> Iterator[str]:
    for count in (100, 1000, 10_000):
        usage = two_levels.ours("lme4", options.scratch / f"clusters-{count}", count, 200)
        yield f"{count:,} clusters, 200 resamples: {usage}"


def classes(options: Options) -> Iterator[str]:
    yield from _against(mixture_peers.latent_classes(options.peer_resamples))


def profiles(options: Options) -> Iterator[str]:
    yield from _against(mixture_peers.latent_profiles(options.peer_resamples))


def _against(comparisons: list[mixture_peers.Comparison]) -> Iterator[str]:
    for each in comparisons:
        yield f"{each.theirs / each.ours:.0f} times as fast as {each.peer}"
        yield f"CPU seconds a resample: ours {each.ours:.2f}, theirs {each.theirs:.1f}"
        yield (
            f"of {each.fits} fits, we are lower in {each.we_are_lower} (by at most "
            f"{each.worst_shortfall:.3f}) and higher in {each.we_are_higher}"
        )
        if each.smallest_classes:
            yield f"their higher maxima have a class of {each.smallest_classes} distinct cases"


def growth(options: Options) -> Iterator[str]:
    ours = growth_mixtures.study(options.scratch / "growth")
    yield f"ours {ours}"
    winners = growth_mixtures.winners(options.scratch / "growth")
    yield f"BIC winners: {winners.value_counts().to_dict()}"


def starts(options: Options) -> Iterator[str]:
    same = growth_mixtures.same_winners(options.scratch / "growth", options.scratch / "harder")
    yield f"ten times the starts give the same BIC winner in {same} of 20 resamples"


def effort(options: Options) -> Iterator[str]:
    for number, (name, design) in enumerate(search_effort.DESIGNS.items()):
        folder = options.scratch / f"effort-{number}"
        usual, harder = (search_effort.rates(design, folder, times, 100, 2)[0] for times in (1, 4))
        yield f"{name}: rates move by {search_effort.largest_moves(usual, harder)}"


def workers(options: Options) -> Iterator[str]:
    for example, samples in (("holzinger-swineford", 1000), ("growth-mixtures", 10)):
        one, two = scaling.one_and_two_workers(example, samples)
        yield f"{example}, {samples} resamples: one worker {one}; two workers {two}"
        yield f"two are {one.wall / two.wall:.2f} times as fast"


def mplus(options: Options) -> Iterator[str]:
    yield f"{1000 * mplus_overhead.cost_per_call():.1f} ms of our own a call"
    yield f"{mplus_overhead.overhead():.2%} over a program that takes 1 s"


def startup(options: Options) -> Iterator[str]:
    seconds = []
    for _ in range(11):
        began = time.perf_counter()
        command = [sys.executable, "-m", "mplus_boot", "--help"]
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - began)
    yield f"--help takes {statistics.median(seconds):.2f} s"


def sizes(options: Options) -> Iterator[str]:
    for what, both in scaling.TENFOLD.items():
        for size, footprint in zip(both, scaling.tenfold(what), strict=True):
            yield f"{size}: {footprint}"


def main() -> None:
    peers = (searches, missing, factors, ordinal, levels, classes, profiles)
    wide = (interfaces, real, reading)
    growing = (large, clusters, sizes, workers)
    answers = (starts, effort)
    every = (studies, examples, growth, *peers, *wide, *growing, startup, mplus, *answers)
    benchmarks = {each.__name__: each for each in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(benchmarks))
    parser.add_argument("--peer-resamples", type=int, default=2, help="for the mixture peers")
    parser.add_argument("--seed", type=int, default=1, help="of the simulated studies")
    parser.add_argument("--outputs", type=Path, help="a folder of real Mplus runs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmarks):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        options.scratch = Path(scratch)
        for name in options.names or benchmarks:
            for line in benchmarks[name](options):
                print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
