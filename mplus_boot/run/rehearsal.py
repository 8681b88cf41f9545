"""One sample for each model ahead of a long run, since Mplus gets another input for samples."""

from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from mplus_boot.digest import digest
from mplus_boot.engines.base import Engine, Request
from mplus_boot.results import FitResult, Status
from mplus_boot.run.progress import Progress, Watch
from mplus_boot.run.series import Series
from mplus_boot.run.workers import ending_gently
from mplus_boot.study.model import Model
from mplus_boot.study.study import Study

_MOST_SAMPLES = 20  # that are tried, to find one that the model can be fitted to
_WATCH_SECONDS = 0.25


def rehearse(
    engine: Engine,
    study: Study,
    series: Sequence[Series],
    originals: Mapping[str, FitResult],
    workers: int,
    watch: Watch | None = None,
) -> None:
    """Raise whatever would stop the run at its first samples. No fit is stored."""
    with ending_gently(), ThreadPoolExecutor(workers) as pool:
        due = waiting = {
            pool.submit(_fit_one, engine, study.model(name), each, originals[name])
            for each in series
            for name in each.models
        }
        try:
            while waiting:
                ended, waiting = wait(waiting, _WATCH_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                if watch:
                    watch(Progress("One resample", len(due) - len(waiting), len(due), None))
        except BaseException:
            if hasattr(engine, "stop"):
                engine.stop()
            pool.shutdown(cancel_futures=True)
            raise


def _fit_one(engine: Engine, model: Model, series: Series, original: FitResult) -> None:
    """Also where the study asks for no samples yet."""
    for number in range(1, min(series.count or 1, _MOST_SAMPLES) + 1):
        request = Request(series.source.sample(number), digest(model.key, series.source.key))
        (fit,) = engine.fit(model, [request], 0, original)
        if fit.status not in (Status.LOST_CATEGORY, Status.UNUSABLE_SAMPLE):
            return
