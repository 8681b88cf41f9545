"""Small comparisons, run to their findings."""

import numpy as np

from mplus_boot import pipeline
from mplus_boot.analyses.summarising import findings_of
from mplus_boot.report.sections.effects import shown_intervals
from mplus_boot.study.load import load_study


def findings_after(study, folder, analysis="run"):
    begun = pipeline.begin(study, analysis, folder)
    pipeline.fit_here(begun, lambda message: None)
    return findings_of(analysis, study, begun.fits())


def compared(tmp_path, names, values, **models):
    np.savetxt(tmp_path / "d.dat", values, "%.4f")
    for name, text in models.items():
        head = f"DATA: FILE = d.dat;\nVARIABLE: NAMES = {names};\n"
        (tmp_path / f"{name}.inp").write_text(head + text)
    paths = [tmp_path / f"{name}.inp" for name in models]
    return findings_after(
        load_study(paths, {"engine": "python", "jobs": 1, "samples": 99}), tmp_path / "r"
    )


def conclusions_of(found):
    return {str(row.parameter): row.conclusion for row in shown_intervals(found)}
