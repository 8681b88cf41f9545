"""Intervals and the model set from real fits, through the commands."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from mplus_boot.cli.app import app
from mplus_boot.study.file.yaml_parser import parse_yaml

RIVALS = {"a": "x1 x2", "b": "x1 x3", "c": "x1"}


def least_squares(data, predictors):
    x = np.column_stack([np.ones(len(data)), data[predictors]])
    slopes, [rss], *_ = np.linalg.lstsq(x, data["y"])
    errors = np.sqrt(rss / len(data) * np.diag(np.linalg.inv(x.T @ x)))
    return pd.Series(slopes[1:], predictors), pd.Series(errors[1:], predictors)


def test_run_gives_the_intervals_of_least_squares_and_report_takes_named_parameters(tmp_path):
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(60, 4)).round(5), columns=["y", "x1", "x2", "x3"])
    data["y"] += 0.5 * data["x1"] + 0.5 * data["x2"]
    data.to_csv(tmp_path / "d.dat", header=False, index=False)
    rows = rng.integers(60, size=(99, 60))
    np.savetxt(tmp_path / "rows.txt", rows + 1, "%d")
    for name, used in RIVALS.items():
        (tmp_path / f"{name}.inp").write_text(
            f"DATA: FILE = d.dat;\nVARIABLE: NAMES = y x1-x3; USEVARIABLES = y {used};\n"
            f"MODEL: y ON {used};"
        )
    out = tmp_path / "out"
    options = ["--rows", tmp_path / "rows.txt", "--out", out, "--engine", "python", "--jobs", 1]
    inputs = [tmp_path / f"{name}.inp" for name in RIVALS]
    printed = CliRunner().invoke(
        app, [*map(str, ["run", *inputs, *options])], catch_exceptions=False
    )
    assert printed.stdout.count("Model comparison in the original data") == 1

    t = {}
    for name, used in RIVALS.items():
        first, _ = least_squares(data, used.split())
        again = (least_squares(data.iloc[each], used.split()) for each in rows)
        t[name] = pd.DataFrame([abs(slopes - first) / errors for slopes, errors in again])
    slopes, errors = least_squares(data, ["x1", "x2"])

    def check(predictor, members):
        largest = np.max(members, axis=0)
        row = pd.read_csv(out / "intervals.csv").set_index("parameter").loc[f"y ON {predictor}"]
        margin = max(np.sort(largest)[94], 1.959964) * errors[predictor]
        assert row["model"] == "a"
        assert (row["low"], row["high"]) == pytest.approx(
            slopes[predictor] + [-margin, margin], abs=1e-5
        )
        assert row["p"] == pytest.approx(
            (1 + sum(largest >= slopes[predictor] / errors[predictor])) / 100
        )

    check("x1", [each["x1"] for each in t.values()])
    check("x2", [t["a"]["x2"], t["b"]["x3"]])
    assert pd.read_csv(out / "model_set.csv").query("model == 'a'")["kept"].all()
    ranges = pd.read_csv(out / "selection.csv").dropna(subset="new_study_low")
    assert ranges["model"].tolist() == ["a"] * 3

    printed = CliRunner().invoke(app, ["report", str(out), "--parameters", "y ON x2"])
    assert "named before any result was seen" in " ".join(printed.stdout.split())
    check("x2", [t["a"]["x2"]])


@pytest.mark.parametrize(
    "text",
    [
        "parameters: [y ON x, [f g], 'girls: [f]']",
        "parameters:\n  - y ON x;\n  - [f g]\n  - girls: [f]",
        "parameters: 'y ON x; [f g]; girls: [f];'",
    ],
)
def test_parameters_are_read_however_yaml_takes_them_apart(text):
    file = parse_yaml(f"models: [a.inp]\n{text}\n", "study.yaml").validate()
    assert file.parameters == ("y ON x", "[f g]", "girls: [f]")


def test_rotated_loadings_take_the_bootstrap_error_and_nothing_from_other_numbers(tmp_path):
    rng = np.random.default_rng(1)
    items = np.repeat(rng.normal(size=(300, 2)), 3, axis=1) + 0.7 * rng.normal(size=(300, 6))
    np.savetxt(tmp_path / "d.dat", items, "%.4f")
    (tmp_path / "efa.inp").write_text(
        "DATA: FILE = d.dat;\nVARIABLE: NAMES = y1-y6;\nANALYSIS: TYPE = EFA 1 2;"
    )
    out = tmp_path / "out"
    options = ["--samples", 99, "--estimates", "--out", out, "--engine", "python", "--jobs", 1]
    printed = CliRunner().invoke(app, [*map(str, ["run", tmp_path / "efa.inp", *options])])
    assert "given 2 exploratory factors" in " ".join(printed.stdout.split())

    rows = pd.read_csv(out / "intervals.csv").set_index("parameter").filter(like=" BY ", axis=0)
    again = pd.read_csv(out / "estimates.csv").query("model == 'efa_2f' and sample > 0")
    again = again.pivot(index="sample", columns="parameter", values="estimate")[rows.index]
    distances = (again - rows["estimate"]).abs()
    errors = np.maximum(rows["se"], np.sqrt((distances**2).mean()))
    margins = np.maximum(np.sort(distances, axis=0)[94], 1.959964 * errors)
    assert len(rows) == 12
    assert (errors > 1.5 * rows["se"]).any()
    assert (rows["high"] - rows["estimate"]).tolist() == pytest.approx(margins.tolist(), abs=1e-5)


@pytest.mark.parametrize("estimator", ["ML", "MLR"])
def test_a_squared_path_that_is_often_zero_is_not_significant_and_spoils_no_other(
    estimator, tmp_path
):
    rng = np.random.default_rng(2)
    pairs = [rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 300) for r in (0.7, 0.37)]
    np.savetxt(tmp_path / "d.dat", np.c_[np.vstack(pairs), np.repeat([1, 2], 300)], "%.4f")
    for name, a in {"ace": "a", "ce": ""}.items():
        (tmp_path / f"{name}.inp").write_text(
            "DATA: FILE = d.dat;\nVARIABLE: NAMES = y1 y2 g; GROUPING = g (1 = mz 2 = dz);\n"
            f"ANALYSIS: ESTIMATOR = {estimator};\n"
            "MODEL: [y1-y2] (1);\ny1-y2 (v);\ny1 WITH y2 (mz);\nMODEL dz: y1 WITH y2 (dz);\n"
            f"MODEL CONSTRAINT: NEW({a} c e share);\nv = mz + e**2;\nshare = c**2 / v;\n"
            f"mz = {a or 0}**2 + c**2;\ndz = {a or 0}**2 / 2 + c**2;"
        )
    out, inputs = tmp_path / "out", sorted(tmp_path.glob("*.inp"))
    options = ["--samples", 99, "--estimates", "--out", out, "--engine", "python", "--jobs", 1]
    CliRunner().invoke(app, [*map(str, ["run", *inputs, *options])], catch_exceptions=False)
    paths = pd.read_csv(out / "estimates.csv").query("parameter == 'c'")["estimate"]
    assert (paths == 0).sum() > 5
    intervals = pd.read_csv(out / "intervals.csv").set_index("parameter")
    assert intervals.loc["c", "naive_p"] < 0.05 < intervals.loc["c", "p"]
    assert intervals.loc["c", "low"] < 0
    assert -0.5 < intervals.loc["share", "low"] < 0
    assert intervals.loc["a", "low"] > 0.3
