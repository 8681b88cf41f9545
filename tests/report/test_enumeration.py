"""The enumeration table, its figure, and the note on what is left out."""

from dataclasses import replace

import pytest

from mplus_boot.report.elements import Plot
from mplus_boot.report.fits import comparison_tables
from mplus_boot.report.notes import notes_on_extras
from mplus_boot.report.outline import build_report
from mplus_boot.report.render import typeset
from mplus_boot.report.sections.method import method_paragraphs
from mplus_boot.report.sections.results import results_paragraphs
from mplus_boot.results import Estimates, ItemPair, Status
from tests.report.made_up import column, elements, findings, fit, model
from tests.report.test_terminal import printed


def mixture(classes, loglik=-20000.0, **figures):
    full = {
        "estimates": Estimates(),
        "class_sizes": (200 / classes,) * classes,
        "entropy": 0.8,
        "replicated": True,
        "start_logliks": (loglik, loglik - 0.05, loglik - 0.1, loglik - 0.5),
        **{"vlmr_p": 0.0001, "lmr_p": 0.0002},
        **{"blrt_p": 0.044, "blrt_exceedances": 3, "blrt_samples": 119, "blrt_replaced": 2},
        **{"pearson_chi2": 1234.5, "lr_chi2": 12.592, "table_df": 6, "table_complete": True},
        "item_pairs": (ItemPair("y1", "y2", 9.0, 1), ItemPair("y1", "y3", 20.0, 4)),
    }
    return fit(loglik, **full | figures)


def study(classes, fits=None, features=None, **parts):
    """The findings of models with these numbers of classes, by name."""
    models = [
        replace(
            model(
                name, title=name, variable=f"CLASSES = c({k});", analysis="TYPE = MIXTURE;", **parts
            ),
            features=(features or {}).get(name, {}),
        )
        for name, k in classes.items()
    ]
    fits = fits or {name: mixture(k, -20000 + 50 * k) for name, k in classes.items()}
    return findings(fits, models=models)


def test_the_figures_of_the_table():
    sparse = mixture(3, table_df=30, replicated=True, start_logliks=(-20000, -20000.7, -20002))
    [table] = comparison_tables({"two": mixture(2), "three": sparse}, "Fits", ranked=True)
    assert column(table, "Repl.", "Classes") == ["3", "2"]
    assert column(table, "BLRT", "p against K-1") == [".044 (3/119)"] * 2
    assert column(table, "LR", "Chi-square (p)") == ["12.59 (.050)", "12.59"]
    assert column(table, "Max. BVR") == ["9.00"] * 2
    assert "under 5 cases a cell" in table.note
    assert "Mplus" not in table.note


@pytest.mark.parametrize("complete", [True, False, None])
def test_pearsons_p_needs_answers_that_are_known_to_be_complete(complete):
    [table] = comparison_tables({"two": mixture(2, table_complete=complete)}, "Fits", ranked=True)
    assert column(table, "Pearson", "Chi-square (p)")[0].endswith(".001)") == bool(complete)
    assert column(table, "LR", "Chi-square (p)") == ["12.59 (.050)"]
    assert ("may be missing" in table.note) == (not complete)


def test_it_is_table_1_in_one_piece_and_fits_a_terminal():
    found = study({"classes2_intercept": 2, "classes3": 3})
    labelled = (each for _, own in typeset.numbered(build_report(found)) for each in own)
    table = dict(labelled)["Table 1"]
    [part] = typeset.panels(table)
    assert len(part.columns) == 17
    assert sum(part.widths) <= typeset.TEXT_WIDTH + 1e-6
    assert max(map(len, printed([replace(table, main=True)]).split("\n"))) <= 80
    assert "(Lo et al., 2001) and the bootstrap" in method_paragraphs(found)[0]


def lines(found):
    [plot] = [each for each in elements(found, Plot) if each.name == "elbow"]
    [axes] = plot.draw().axes
    names = [text.get_text() for text in axes.get_legend().texts]
    drawn = zip(names, axes.lines[::2], axes.lines[1::2], strict=True)
    return {
        name: (line.get_xydata().tolist(), len(open_.get_xdata())) for name, line, open_ in drawn
    }


def test_the_elbow_plot_has_a_line_for_each_criterion():
    fits = {name: mixture(k, -100 * k) for k, name in enumerate("abd", 1)}
    fits["d"] = replace(fits["d"], status=Status.NOT_REPLICATED)
    found = lines(study({"a": 1, "b": 2, "d": 3}, fits))
    assert list(found) == ["BIC", "AIC", "aBIC"]
    assert found["AIC"] == ([[1, 220], [2, 420], [3, 620]], 1)
    assert "elbow" not in [plot.name for plot in elements(study({"a": 1, "b": 2}), Plot)]


def test_or_for_each_kind_of_model():
    grid = {f"{v}{k}": {"classes": str(k), "variances": v} for k in (1, 2, 3) for v in "ef"}
    found = lines(study({name: int(name[1]) for name in grid}, features=grid))
    assert list(found) == ["variances: e", "variances: f"]


@pytest.mark.parametrize(
    ("variable", "left_out"),
    [
        ("CLASSES = c(2); USEV = y1-y3; CATEGORICAL = y1-y3;", None),
        ("CLASSES = c(1); USEV = y1-y3; CATEGORICAL = y1-y3;", None),
        ("CLASSES = c(2); CATEGORICAL = y1-y3;", "TECH10"),
        ("CLASSES = g(2) c(2); KNOWNCLASS = g (x); USEV = y1-y3;", "TECH10, TECH11 and TECH14"),
    ],
)
def test_the_note_names_only_what_the_python_engine_does_not_compute(variable, left_out):
    asking = model(
        "m", variable=variable, analysis="TYPE = MIXTURE;", model="\nOUTPUT: TECH10 TECH11 TECH14;"
    )
    notes = notes_on_extras(findings({"m": fit(-1)}, models=[asking]).study, "python", None)
    expected = [f"The Python engine leaves out {left_out}"] if left_out else []
    assert [note.partition(", with no")[0] for note in notes] == expected


@pytest.mark.parametrize("notes", [(), ("TECH14: WARNING: THE P-VALUE MAY NOT BE TRUSTWORTHY.",)])
def test_mplus_s_doubt_about_a_bootstrap_test_stands_beside_its_result(notes):
    found = study({"two": 2}, {"two": mixture(2, notes=notes)})
    assert ("Mplus warns that local maxima" in results_paragraphs(found)[0]) == bool(notes)
