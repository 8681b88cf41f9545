import ast
import re
import subprocess
import sys
from functools import cache

import pytest

from mplus_boot.files import PACKAGE
from mplus_boot.syntax.keywords import OPTIONS, CommandName

LAYERS = [
    "version", "errors", "limits", "digest", "files", "fit_indices", "criteria", "results",
    "syntax", "model", "data", "study", "samples", "engines", "run", "summaries", "analyses",
    "report", "pipeline", "api", "cli", "__main__", "__init__",
]  # fmt: skip


@cache
def imports():
    """Every (importer, imported) pair within the package, late imports included."""
    return list(_imports())


def _imports():
    for path in sorted(PACKAGE.rglob("*.py")):
        module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                stem = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (stem + alias.name for alias in node.names):
                    if name.startswith("mplus_boot."):
                        yield module, name.removeprefix("mplus_boot.")


def test_imports_run_one_way():
    def layer(module):
        return LAYERS.index(module.partition(".")[0])

    pairs = imports()
    assert len(pairs) > 100
    assert [pair for pair in pairs if layer(pair[0]) < layer(pair[1])] == []


@pytest.mark.parametrize(
    ("importer", "forbidden"),
    [
        ("engines.mplus.", "engines.python."),
        ("engines.python.", "engines.mplus."),
        ("summaries.", "engines."),
        ("run.", "engines.mplus."),
        ("run.", "engines.python."),
    ],
)
def test_what_must_stay_apart(importer, forbidden):
    found = [p for p in imports() if p[0].startswith(importer) and p[1].startswith(forbidden)]
    assert found == []


def test_only_syntax_reads_an_input():
    readers = re.compile(r"syntax\.\w+\.(read_(?!spec)\w+|Document|split_commands)")
    found = [p for p in imports() if not p[0].startswith("syntax.") and readers.fullmatch(p[1])]
    assert found == []


def test_only_syntax_spells_out_commands_and_options():
    """Elsewhere they are members of its enumerations, so that mypy finds a misspelt one."""
    names = {*CommandName, *(name for options in OPTIONS.values() for name in options)}
    names -= {"METRIC", "MISSING", "VARIANCE"}  # also two settings, and a kind of parameter
    found = [
        (path.name, node.lineno, node.value)
        for path in PACKAGE.rglob("*.py")
        if path.parent.name not in ("syntax", "cli", "outputs")  # these have metavars and headings
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value.isupper()
        if node.value in names or set(node.value.split()) <= names
    ]
    assert found == []


def test_the_pipeline_starts_without_the_mplus_engine():
    code = "import sys, mplus_boot.pipeline; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "mplus_boot.pipeline" in loaded.split()
    assert not re.search(r"engines\.mplus\.(engine|inputs|outputs)", loaded)


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, mplus_boot.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "pandas", "pydantic", "matplotlib"} & set(loaded.split())
