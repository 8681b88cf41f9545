import shutil

import pytest

from mplus_boot.engines.revision import revision
from mplus_boot.files import PACKAGE, TEMPLATES


def version(folder, name, edit):
    """That of a copy of the installed package, with one of its files edited."""
    unwanted = shutil.ignore_patterns("__pycache__", "examples")
    shutil.copytree(PACKAGE, folder / "package", ignore=unwanted)
    shutil.copytree(TEMPLATES, folder / "templates")
    (folder / name).write_bytes(edit((folder / name).read_bytes()))
    return revision(folder / "package", folder / "templates")


@pytest.mark.parametrize(
    ("name", "bears_on_a_fit"),
    [
        ("package/syntax/spec.py", True),
        ("package/engines/python/engine.py", True),
        ("package/engines/mplus/outputs/messages.py", True),
        ("package/results.py", True),
        ("templates/mplus/sample.inp.j2", True),
        ("package/report/__init__.py", False),
        ("package/summaries/__init__.py", False),
    ],
)
def test_the_version_changes_with_just_the_code_that_bears_on_a_fit(tmp_path, name, bears_on_a_fit):
    edited = version(tmp_path, name, lambda content: content + b"#")
    assert (edited != revision()) == bears_on_a_fit


def test_the_version_ignores_line_ends(tmp_path):
    def for_windows(content):
        return b"\r\n".join(content.split(b"\n")).replace(b"\r\r", b"\r")

    assert version(tmp_path, "package/results.py", for_windows) == revision()
