import pytest

from mplus_boot.engines.revision import revision

FILES = [
    "package/engines/python/casewise/search/multistart.py",
    "package/engines/mplus/messages.py",
    "package/engines/review.py",
    "package/results.py",
    "package/run/ladder.py",
    "templates/mplus/sample.inp.j2",
]


def version(folder, edited="", content=b"STARTS = 40\n"):
    for name in [*FILES, "package/report/wording.py"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if name == edited else b"STARTS = 20\n")
    return revision(folder / "package", folder / "templates")


@pytest.mark.parametrize("name", FILES)
def test_the_version_follows_all_code_that_bears_on_a_verdict(tmp_path, name):
    assert version(tmp_path / "edited", name) != version(tmp_path / "first")


def test_the_version_ignores_line_ends_and_the_report(tmp_path):
    first = version(tmp_path / "first")
    assert version(tmp_path / "windows", FILES[0], b"STARTS = 20\r\n") == first
    assert version(tmp_path / "reworded", "package/report/wording.py") == first
