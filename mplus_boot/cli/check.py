"""`mplus-boot check`."""

from mplus_boot.cli import options


def check(
    inputs: options.Inputs,
    out: options.Out = None,
    samples: options.Samples = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    engine: options.EngineName = None,
    mplus: options.Mplus = None,
    nested: options.Nested = None,
    criteria: options.Criteria = None,
    rows: options.Rows = None,
    common_rows: options.CommonRows = False,
    batch: options.Batch = False,
    timeout: options.Timeout = None,
    effort: options.Effort = None,
) -> None:
    """Check a study and estimate its time and disk space.

    Writes each model's input for you to read, and fits the original data. `run` reuses the fits.
    Mplus also gets one resample for each model.
    """
    from mplus_boot import pipeline
    from mplus_boot.report.blocks import Paragraph
    from mplus_boot.report.comparison import comparison_tables
    from mplus_boot.report.files.inputs import write_inputs
    from mplus_boot.report.render.console import show_blocks
    from mplus_boot.run.progress import progress_bar
    from mplus_boot.run.rehearsal import rehearse
    from mplus_boot.study.load import load_study

    settings = options.given(
        samples=samples, jobs=jobs, engine=engine, mplus=mplus, nested=nested or None,
        seed=seed, criteria=criteria, common_rows=common_rows, batch=batch, timeout=timeout,
        effort=effort,
    )  # fmt: skip
    run = pipeline.begin(load_study(inputs, settings, rows), "run", out, options.tell, listed=False)
    written = write_inputs(run)
    with progress_bar() as watch:
        chosen = pipeline.engine_for(run, options.tell)
        with pipeline.scheduler_for(run, chosen, None, watch) as scheduler:
            originals = scheduler.fit_originals()
            series = pipeline.series_for(run, originals)
            if chosen.name == "mplus":
                rehearse(chosen, run.study, series, originals, scheduler.workers, watch)
            cost = scheduler.estimate(series)
    show_blocks(
        [
            *comparison_tables(originals, "The original data", ranked=True),
            Paragraph(f"The study is ready to run. {cost}"),
            Paragraph(f"Each model's input, as Mplus would get it, is in {written}."),
        ]
    )
