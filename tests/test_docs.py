"""The manual against the program: its links, options, statuses, search and printed output."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from mplus_boot.cli.app import app
from mplus_boot.engines.python.engine import PythonEngine
from mplus_boot.results import Status
from tests.engines.python.fitting import factor_data, make_model

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "mplus_boot/examples/*/*.md", "fixtures/*/*.md")
    for page in ROOT.glob(pattern)
)
COMMANDS = {name: each for name, each in get_command(app).commands.items() if not each.hidden}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def sections(page):
    """Each heading with the text up to the next, without the blocks of code."""
    parts = re.split(r"^#+ (.*)\n", FENCED.sub("", read(page)), flags=re.MULTILINE)
    return list(zip(parts[1::2], parts[2::2], strict=True))


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title, _ in sections(page)}


def first_cells(text):
    return " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_relative_link_and_anchor_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", read(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page_of_the_manual():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", read("README.md")))
    assert linked == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_with_exactly_its_options(name):
    (_, overview), *others = sections("docs/commands.md")
    assert re.search(rf"`{name}\b", first_cells(overview))
    listed = " ".join(first_cells(text) for title, text in others if f"`{name}`" in title)
    options = {each for parameter in COMMANDS[name].params for each in parameter.opts}
    assert set(re.findall(r"--[\w-]+", listed)) == {o for o in options if o.startswith("--")}


def test_the_table_of_statuses_has_each_status_once():
    table = dict(sections("docs/results.md"))["Statuses"]
    assert sorted(re.findall(r"`(\w+)`", first_cells(table))) == sorted(Status)


def test_the_first_steps_of_the_tutorial_print_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "90")
    printed, excerpts = "", 0
    for language, block in FENCED.findall(read("docs/tutorial.md").partition("**3. Read**")[0]):
        if language == "text":
            assert block in printed
            excerpts += 1
            continue
        for program, *arguments in map(shlex.split, block.splitlines()):
            if program == "cd":
                monkeypatch.chdir(*arguments)
                continue
            if arguments[0] != "example":
                arguments += ["--engine", "python", "--jobs", "1"]
            result = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert result.exit_code == 0
            printed = result.stdout
    assert excerpts == 3


def test_the_table_of_stages_is_the_search_that_a_mixture_gets():
    model = make_model(
        factor_data(), "", "USEVARIABLES = y1-y3; CLASSES = c(2);", "TYPE = MIXTURE;"
    )
    engine, data, listed = PythonEngine(), "", {}
    row = r"^\|([\w ]+)\| (\d) \| (\d+) \((\d+)\) \| (\d+) \| (\d+) \|"
    for label, stage, random, continued, redraws, rounds in re.findall(
        row, read("docs/mixtures.md"), re.MULTILINE
    ):
        data = label.strip() or data
        listed[data, int(stage)] = (rounds, random, continued, redraws)
    for stage in range(engine.top_stage(model) + 1):
        searches = re.findall(
            r"(\d+) x \((\d+)\D+(\d+)\D+(\d+)", engine.describe_search(model, stage)
        )
        assert searches == [
            listed.get((data, stage)) or listed["Either", stage]
            for data in ("Original", "Other samples")
        ]
