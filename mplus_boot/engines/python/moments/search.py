"""Which starts each sample gets, and which of their maxima it keeps."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from mplus_boot.engines.python.moments.objective import MomentObjective
from mplus_boot.engines.python.moments.statistics import GroupBatch
from mplus_boot.engines.python.optimize.newton import Expansion, NewtonRun, StoppingRule, maximise
from mplus_boot.engines.python.problem import Job
from mplus_boot.engines.python.verdict import first_dependent

SAME_MAXIMUM = 1e-4  # in loglikelihood
TIE = 1e-6
WARM_STARTS = 3  # at most
# Random starts, each time on top of the plain guess and the user's values.
PROBING_STARTS = 8
THOROUGH_STARTS = 40
FURTHER_STARTS = 3

PROBING = StoppingRule(iterations=1000, improper_iterations=150, lowest_share=-50)
USUAL = StoppingRule(iterations=300, improper_iterations=60, lowest_share=-10)
# Further starts look for an admissible maximum, and a run bound for one seldom strays far.
FURTHER = StoppingRule(iterations=100, improper_iterations=25, lowest_share=-1.5)


class Endpoint(NamedTuple):
    """Where a run ended."""

    admissible: bool  # a strict, identified maximum with no flaw
    converged: bool
    loglik: float
    theta: np.ndarray
    why_inadmissible: str | None

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.admissible, self.converged, self.loglik


class MomentSearch:
    """The search for the maxima of one model in a batch of samples."""

    def __init__(
        self,
        objective: MomentObjective,
        data: Sequence[GroupBatch],
        jobs: Sequence[Job],
        effort: int,
    ) -> None:
        self._objective, self._data, self._jobs, self._effort = objective, data, jobs, effort
        self._at_once = objective.likelihood.runs_at_once(data)
        self._rngs = [job.rng() for job in jobs]
        self._ends: list[list[Endpoint]] = [[] for _ in jobs]

    def from_scratch(self) -> None:
        """A few starts, and many unless those all reach one admissible maximum."""
        every = range(len(self._jobs))
        self._scatter(every, PROBING_STARTS, PROBING)
        self._scatter((k for k in every if not self._unanimous(k)), THOROUGH_STARTS, USUAL)

    def from_original(self, state: Mapping[str, np.ndarray]) -> None:
        """Start from the original data's maxima. Add starts where they fail, or had rivals."""
        every, maxima = range(len(self._jobs)), state.get("maxima", np.empty(0))
        if len(maxima):
            self._climb(np.tile(maxima, (len(every), 1)), np.repeat(every, len(maxima)), USUAL)
        else:
            self._scatter(every, 0, USUAL)
        trusted = self._effort == 1 and state.get("unanimous", np.zeros(1)).all()
        doubtful = (k for k in every if not (trusted and self.best(k).admissible))
        self._scatter(doubtful, FURTHER_STARTS, FURTHER)

    def best(self, sample: int) -> Endpoint:
        """The best admissible maximum, or else the best improper one, as first reached."""
        ends = self._ends[sample]
        admissible, converged, loglik = max(end.rank for end in ends)
        return next(end for end in ends if end.rank >= (admissible, converged, loglik - TIE))

    def state(self, sample: int) -> dict[str, np.ndarray]:
        """For `from_original`: the distinct admissible maxima, or else the best improper one."""
        best = self.best(sample)
        kept = [best] if best.converged else []
        for end in sorted(self._ends[sample], key=lambda end: end.rank, reverse=True):
            if end.admissible and kept[-1].loglik - end.loglik > SAME_MAXIMUM:
                kept.append(end)
        return {
            "maxima": np.array([end.theta for end in kept[:WARM_STARTS]]),
            "unanimous": np.array([float(self._unanimous(sample))]),
        }

    def _unanimous(self, sample: int) -> bool:
        best = self.best(sample)
        close = (abs(end.loglik - best.loglik) < SAME_MAXIMUM for end in self._ends[sample])
        return best.admissible and all(close)

    def _scatter(self, samples: Iterable[int], count: int, patience: StoppingRule) -> None:
        rngs = {sample: self._rngs[sample] for sample in samples}
        if rngs:
            slots, owners = self._objective.starts.draw(self._data, rngs, count * self._effort)
            self._climb(self._objective.mapping.start(slots), owners, patience)

    def _climb(self, starts: np.ndarray, samples: np.ndarray, patience: StoppingRule) -> None:
        objective = self._objective
        for penalty_weight in objective.penalty_weights:
            climbs = [NewtonRun(start, objective.damping, patience) for start in starts]
            maximise(partial(self._expand, samples, penalty_weight), climbs, self._at_once)
            starts = np.array([climb.theta for climb in climbs])
        converged = [c.converged and objective.feasible(c.theta) for c in climbs]
        flaws = {
            run: objective.why_inadmissible(starts[run]) for run, ok in enumerate(converged) if ok
        }
        hopeful = [run for run, flaw in flaws.items() if flaw is None and climbs[run].definite]
        admissible = set(self._identified(starts, samples, np.array(hopeful, int)))
        for run, climb in enumerate(climbs):
            # At a strict maximum the Newton step that was not worth trying doubles the digits.
            theta = climb.trial if run in admissible else climb.theta
            end = Endpoint(run in admissible, converged[run], climb.loglik, theta, flaws.get(run))
            self._ends[samples[run]].append(end)

    def _identified(
        self, theta: np.ndarray, samples: np.ndarray, runs: np.ndarray
    ) -> Iterator[int]:
        """Leaves out false summits, as where loadings vanish while their factor's mean grows."""
        penalty_weight = self._objective.penalty_weights[0]
        for first in range(0, len(runs), self._at_once):
            some = runs[first : first + self._at_once]
            at = self._expand(samples, penalty_weight, theta[some], some, np.zeros(len(some), bool))
            for run, expected in zip(some, at.information, strict=True):
                if first_dependent(expected) is None:
                    yield run

    def _expand(
        self,
        samples: np.ndarray,
        penalty_weight: float,
        theta: np.ndarray,
        runs: np.ndarray,
        observed: np.ndarray,
    ) -> Expansion:
        return self._objective.expand(theta, self._data, samples[runs], observed, penalty_weight)
