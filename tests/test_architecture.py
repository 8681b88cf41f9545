import ast
import subprocess
import sys

import pytest

from mplus_boot.files import PACKAGE

LAYERS = [
    "version", "errors", "limits", "digest", "files", "results", "syntax", "model", "data",
    "study", "samples", "engines", "run", "summaries", "analyses", "report", "pipeline", "api",
    "cli", "__main__", "__init__",
]  # fmt: skip


def imports():
    """Every (importer, imported) pair within the package, late imports included."""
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

    pairs = list(imports())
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


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, mplus_boot.cli.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numpy", "pandas", "pydantic", "matplotlib"} & set(loaded.split())
