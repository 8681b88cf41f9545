import pytest

from tests.run.commands import commands_in
from tests.run.fakes import fit, small_study, table


@pytest.fixture
def study(tmp_path):
    return small_study(tmp_path / "in")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    return commands_in(tmp_path, monkeypatch, capsys)


@pytest.fixture(scope="session")
def expected(tmp_path_factory):
    """The table of an uninterrupted run of the small study, with one worker."""
    folder = tmp_path_factory.mktemp("expected")
    return table(fit(small_study(folder), folder / "out"))


@pytest.fixture
def many_workers(monkeypatch):
    """Eight cores, and processes however small the job."""
    monkeypatch.setattr("mplus_boot.run.scheduler.allowed_cores", lambda: 8)
    monkeypatch.setattr("mplus_boot.run.scheduler._SHORT_SECONDS", 0)
