"""An engine that makes up its fits. It imports little, as every worker process loads it."""

import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mplus_boot.errors import MachineError
from mplus_boot.results import Estimates, Fault, FitResult, Op, Parameter, Status

PARAMETERS = (Parameter("", "y", Op.ON, "x1"), Parameter("", "y", Op.VARIANCE))


@dataclass
class FakeEngine:
    """A third of its fits do not replicate at stage 0, and winners are confirmed at stage 1."""

    in_process: bool = True
    checks_information = True
    starts_from_nested = False
    version: str = "1"
    name: str = "python"
    starts: tuple = (10, 100)
    size: int = 4
    pause: float = 0.0
    faults: dict = field(default_factory=dict)  # (model, sample): how often it meets one
    crash: tuple | None = None  # the (model, sample) that kills its process
    crashed: Path | None = None  # with this marker file, only once
    made: list = field(default_factory=list)  # (model, sample, stage), in this process
    batches: list = field(default_factory=list)

    def stop(self):
        pass

    def check(self, model):
        pass

    def describe_search(self, model, stage):
        return str(self.starts[stage])

    def top_stage(self, model):
        return len(self.starts) - 1

    def batch_size(self, model, stage):
        return self.size

    def wants_more(self, model, fit, gap):
        return fit.stage + 1 < len(self.starts) and (not fit.replicated or gap <= 0)

    def fit(self, model, requests, stage, original):
        self.batches.append((model.name, stage, [each.sample.number for each in requests]))
        for request in requests:
            assert (original is None) == (request.sample.number == 0)
            assert stage == 0 or request.previous.state["level"] == stage - 1
            self._meet_fate((model.name, request.sample.number))
            time.sleep(self.pause)
            self.made.append((model.name, request.sample.number, stage))
            yield self._made_up(model, request, stage)

    def _meet_fate(self, fit):
        if self.faults.get(fit, 0) > 0:
            self.faults[fit] -= 1
            raise MachineError("no licence.")
        if fit == self.crash and not (self.crashed and self.crashed.exists()):
            if self.crashed:
                self.crashed.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    def _made_up(self, model, request, stage):
        rng = np.random.default_rng(int(request.key, 16))
        replicated = bool(stage or rng.random() > 1 / 3)
        return FitResult(
            Status.PROPER if replicated else Status.NOT_REPLICATED,
            faults=() if replicated else (Fault.NOT_REPLICATED,),
            n=len(request.sample.rows),
            n_parameters=2,
            loglik=-float(request.sample.rows.mean()) - rng.random(),
            replicated=replicated,
            class_sizes=(45.0, 15.0),
            estimates=Estimates(PARAMETERS, rng.random(2), rng.random(2)),
            stage=stage,
            state={"level": np.array(stage)},
        )
