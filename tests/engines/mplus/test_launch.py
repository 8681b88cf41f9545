"""Real processes, none of which fits anything."""

import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from mplus_boot.engines.mplus import find
from mplus_boot.engines.mplus.files import INPUT
from mplus_boot.engines.mplus.find import find_mplus, installed
from mplus_boot.engines.mplus.launch import Launcher
from mplus_boot.errors import InputError, MachineError
from tests.engines.mplus.studies import REGRESSION
from tests.stand_in import use

FILES = {INPUT: REGRESSION.encode()}


def output(launcher, timeout=None):
    with launcher.call(FILES, timeout) as call:
        return call.output()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def alive(pids_file):
    found = []
    for pid in map(int, pids_file.read_text().split()):
        try:
            found.append(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            found.append(False)
    return found


@pytest.fixture
def no_mplus(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(find, "_roots", list)


def test_the_demo_is_found_but_comes_last(tmp_path, no_mplus):
    assert find_mplus() is None
    use.executable(tmp_path / "bin", name="mpdemo")
    assert find.is_named_demo(find_mplus())
    full = use.executable(tmp_path / "bin")
    assert Path(*find_mplus()) == full


@pytest.mark.skipif(sys.platform == "win32", reason="there only a suffix makes a program")
@pytest.mark.parametrize(
    ("platform", "programs"),
    [
        ("linux", ["mplus/8.11/mplus", "mplus/8.9/mplus", "mplusdemo/mpdemo"]),
        ("darwin", ["Mplus/mplus", "MplusDemo/mpdemo"]),
        ("win32", ["Mplus/Mplus.exe", "Mplus Demo/Mpdemo9.exe", "Mplus Demo/Mpdemo8.exe"]),
    ],
)
def test_the_installers_folders_are_searched_newest_first(tmp_path, platform, programs):
    paths = [use.executable((tmp_path / p).parent, name=Path(p).name) for p in programs]
    assert list(dict.fromkeys(installed(platform, [tmp_path]))) == paths


def test_a_named_program_is_used_or_missed_but_never_replaced(tmp_path, no_mplus, monkeypatch):
    use.executable(tmp_path / "bin")
    program = use.executable(tmp_path / "stat apps")
    monkeypatch.chdir(tmp_path)
    for given in (program, program.relative_to(tmp_path), program.parent):
        assert Path(*find_mplus([str(given)])) == program
    program.unlink()
    with pytest.raises(InputError, match=r"stat apps.*was not found"):
        find_mplus([str(program)])
    with pytest.raises(MachineError, match="could not be run"):
        output(Launcher([str(program)]))


@pytest.mark.parametrize(
    ("given", "programs"),
    [
        ("Program Files/Mplus/", ["Mplus.exe", "Mpdemo9.exe", "MplusWin.exe"]),
        ("Program Files/Mplus Demo", ["Mpdemo10.exe", "Mpdemo9.exe"]),
        ("Applications/Mplus", ["mplus", "Mplus Editor.app/editor"]),
        ("opt/mplus", ["8.11/mplus", "8.9/mplus", "9/mpdemo"]),
    ],
)
def test_an_installers_folder_stands_for_its_newest_full_program(tmp_path, given, programs):
    paths = [tmp_path / given / name for name in programs]
    paths = [use.executable(path.parent, name=path.name.removesuffix(".exe")) for path in paths]
    assert Path(*find_mplus([f"{tmp_path}/{given}"])) == paths[0]


def test_a_folder_without_mplus_is_refused(tmp_path):
    use.executable(tmp_path, name="MplusWin")
    with pytest.raises(InputError, match="is a folder without the program"):
        find_mplus([str(tmp_path)])


def test_each_call_has_a_folder_of_its_own_that_is_removed(tmp_path):
    launcher = Launcher([str(use.executable(tmp_path, "--log", tmp_path / "log"))])
    with ThreadPoolExecutor() as pool:
        assert [o.version for o in pool.map(output, [launcher] * 2)] == ["8.11"] * 2
    calls = use.calls(tmp_path / "log")
    assert len({call["cwd"] for call in calls}) == 2
    for call in calls:
        assert Path(call["tmpdir"]).name == Path(call["cwd"]).name
        assert not Path(call["cwd"]).exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [("crash", "exit status 134"), ("no-licence", "No valid license"), ("full-disk", "DISK SPACE")],
)
def test_a_fault_of_the_machine_is_no_status(fault, message):
    with pytest.raises(MachineError, match=message):
        output(Launcher(use.command("--fault", fault)))


def test_a_timeout_ends_its_own_processes_and_stop_ends_the_rest(tmp_path):
    launcher = Launcher(use.command("--fault", "hang", "--log", tmp_path))
    with ThreadPoolExecutor() as pool:
        try:
            patient = pool.submit(output, launcher)
            wait_for((tmp_path / "1.pids").exists)
            with pytest.raises(MachineError, match="timeout of 2 s"):
                output(launcher, timeout=2)
            wait_for(lambda: not any(any(alive(file)) for file in tmp_path.glob("2.pids")))
            assert alive(tmp_path / "1.pids") == [True, True]
        finally:
            launcher.stop()
        with pytest.raises(MachineError, match="stopped"):
            patient.result()
    wait_for(lambda: not any(alive(tmp_path / "1.pids")))
    with pytest.raises(MachineError, match="stopped"):
        output(launcher)


def test_a_process_that_is_no_child_of_mplus_ends_with_it(tmp_path):
    """As under PROCESSORS on Windows. It is in the run's folder, which must still go."""
    script = tmp_path / "mplus.py"
    script.write_text(
        "import pathlib, subprocess, sys\n"
        "left = subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(120)'])\n"
        "pathlib.Path(__file__).with_name('pids').write_text(str(left.pid))\n"
    )
    with Launcher([sys.executable, "-S", str(script)]).call(FILES, None) as call:
        wait_for(lambda: alive(tmp_path / "pids") == [False])
    assert not call.folder.exists()


def test_a_folder_that_windows_refuses_for_a_moment_is_still_deleted(monkeypatch, in_process):
    attempts = iter([lambda *_, **__: None, shutil.rmtree])
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *given, **named: next(attempts)(*given, **named))
        with Launcher(use.command()).call(FILES, None) as call:
            assert (call.folder / INPUT).exists()
    assert not call.folder.exists()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_mplus_gets_the_systems_line_ends(monkeypatch, in_process, end):
    monkeypatch.setattr(os, "linesep", end)
    files = {INPUT: b"TITLE: which Mplus this is\r\n" + FILES[INPUT], "data.dat": b"1\n2\n"}
    with Launcher(use.command()).call(files, None) as call:
        written = {name: (call.folder / name).read_bytes().decode() for name in files}
    assert written["data.dat"] == f"1{end}2{end}"
    assert written[INPUT].split(end) == ["TITLE: which Mplus this is", *REGRESSION.split("\n")]
