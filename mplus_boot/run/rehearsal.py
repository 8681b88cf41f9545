"""Has Mplus fit one sample of each model for `check`, since samples get a rewritten input."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine, Request
from mplus_boot.results import FitResult, Status
from mplus_boot.run.planner import Planner
from mplus_boot.run.pool import exit_on_termination
from mplus_boot.run.progress import WATCH_SECONDS, Progress, Watch
from mplus_boot.run.series import Series
from mplus_boot.study.model import Model

_MOST_SAMPLES = 20  # that are tried, to find one that the model can be fitted to


def rehearse(planner: Planner, series: Sequence[Series], workers: int, watch: Watch) -> None:
    """Raise whatever would stop the run at its first samples. No fit is stored."""
    engine, study, originals = planner.engine, planner.run.study, planner.originals()
    with exit_on_termination(), ThreadPoolExecutor(workers) as pool:
        due = waiting = {
            pool.submit(_fit_one, engine, study.model(name), each, originals[name])
            for each in series
            for name in each.models
        }
        try:
            while waiting:
                ended, waiting = wait(waiting, WATCH_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                watch(Progress("One resample", len(due) - len(waiting), len(due)))
        except BaseException:
            if hasattr(engine, "stop"):
                engine.stop()
            pool.shutdown(cancel_futures=True)
            raise


def _fit_one(engine: Engine, model: Model, series: Series, original: FitResult) -> None:
    """Fit the first usable sample, even if the study asks for no samples yet."""
    for number in range(1, min(series.count or 1, _MOST_SAMPLES) + 1):
        request = Request(series.source.sample(number), digest(model.key, series.source.key))
        (fit,) = engine.fit(model, [request], 0, original)
        if fit.status not in (Status.LOST_CATEGORY, Status.UNUSABLE_SAMPLE):
            return
