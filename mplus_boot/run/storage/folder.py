"""A results folder: our store, the runs in it, and the output files beside it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from mplus_boot.digest import digest
from mplus_boot.errors import InputError, MachineError, Where
from mplus_boot.files import STORE
from mplus_boot.run.series import Fits, collect
from mplus_boot.run.storage import snapshot
from mplus_boot.run.storage.disk import patiently, read_json, write_json
from mplus_boot.run.storage.manifest import Manifest, merged
from mplus_boot.run.storage.published import OutputFolder
from mplus_boot.run.storage.store import Store
from mplus_boot.study.settings import Settings
from mplus_boot.study.study import Study
from mplus_boot.version import __version__

FORMAT = 4

_MANIFESTS = "ledgers"  # the name of their folder, which the format fixes
_REPORTED = "reported.json"
_VERIFICATION = "verify"
_DRAFTS_LAST_SECONDS = 24 * 3600


class ResultsFolder(OutputFolder):
    """The outputs, with the store of runs and fits that they come from."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, path / STORE)
        self.data = self.home / "data"

    @classmethod
    def create(cls, path: Path) -> Self:
        """A folder to work in, new or not. An older one then gets fits in the present format."""
        if any(each.exists() and not each.is_dir() for each in (path, *path.parents)):
            raise InputError("a file is in the way of this results folder.", Where(str(path)))
        folder = cls(path)
        if folder._format() != FORMAT:
            write_json(folder.home / "format.json", {"format": FORMAT, "version": __version__})
        folder._delete_drafts()
        return folder

    @classmethod
    def open(cls, path: Path) -> Self:
        """A folder that a run has filled."""
        folder = cls(path)
        if folder._format() is None:
            message = "this is not a results folder. Name the folder that a run wrote into."
            raise InputError(message, Where(str(path)))
        return folder

    @cached_property
    def store(self) -> Store:
        store = Store(self.home / "fits")
        store.refresh()
        return store

    def begin(self, study: Study, analysis: str, listed: bool = True) -> "Run":
        """Snapshot a study. If `listed`, `status` and `report` show this run from now on."""
        run = Run(self, snapshot.run_key(study, analysis))
        inputs = [self._relative(path) for path in study.inputs]
        about = {"analysis": analysis, "study_file": self._relative(study.path), "inputs": inputs}
        entry: dict[str, Any] = {"run": run.key, "started": time.time()}
        latest, checked = self.home / "latest" / f"{analysis}.json", self.home / "checked.json"
        with self.lock():
            write_json(run.path / "study.json", about | snapshot.describe(study, self.data))
            for earlier in self._entries(latest) if listed else ():
                if earlier["run"] != run.key and Run(self, earlier["run"]).is_past_originals:
                    entry["before"] = {"run": earlier["run"], "started": earlier["started"]}
            write_json(latest if listed else checked, entry)
            if listed:
                with suppress(FileNotFoundError):
                    patiently(checked.unlink)
        run.study = study
        return run

    def runs(self) -> list["Run"]:
        """Each analysis's last run, the latest first.

        Until a run has got past the original data, the last one that did is among them too.
        """
        paths = (self.home / "latest").glob("*.json")
        entries = (entry for path in paths for entry in self._entries(path))
        return [Run(self, each["run"]) for each in sorted(entries, key=lambda e: -e["started"])]

    def _entries(self, path: Path) -> list[dict[str, Any]]:
        if (entry := read_json(path)) is None:
            return []
        is_pending = "before" in entry and not Run(self, entry["run"]).is_past_originals
        return [entry, entry["before"]] if is_pending else [entry]

    def checked(self) -> list["Run"]:
        """The run of `check`, if no analysis has been started since."""
        entry = read_json(self.home / "checked.json")
        return [Run(self, entry["run"])] if entry else []

    def every_run(self) -> list["Run"]:
        return [Run(self, path.name) for path in (self.home / "runs").glob("*") if path.is_dir()]

    def latest(self, analysis: str | None = None) -> "Run":
        for run in self.runs():
            if analysis in (None, run.analysis):
                return run
        if (note := self.report_note()) and note.analysis == "read" and not self.runs():
            raise InputError(
                "this folder holds a finished report of `read`, and no run. To write it again, "
                "repeat `mplus-boot read OUTPUTS --out FOLDER`.",
                Where(str(self.path)),
            )
        what = f"`{analysis}`" if analysis else "analysis"
        raise InputError(f"no {what} has been started in this folder.", Where(str(self.path)))

    def latest_with_results(self, analysis: str | None, tell: Callable[[str], None]) -> "Run":
        """The latest run that has got past the original data, or if none has, the latest."""
        last = self.latest(analysis)
        runs = (run for run in self.runs() if analysis in (None, run.analysis))
        run = next((run for run in runs if run.is_past_originals), last)
        if run.key != last.key:
            tell(
                f"Note: the last `{last.analysis}` in this folder has not got past the original "
                f"data. These are the results of the `{run.analysis}` before it."
            )
        return run

    def _format(self) -> int | None:
        content = read_json(self.home / "format.json")
        if content and content["format"] > FORMAT:
            raise InputError(
                f"mplus-boot {content['version']} wrote this folder in a newer format than this "
                f"version ({__version__}) reads. Upgrade mplus-boot, or choose another folder.",
                Where(str(self.path)),
            )
        return content and content["format"]

    def _delete_drafts(self) -> None:
        """Delete the half-written files that killed runs left."""
        for path in self.home.rglob("*.part"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _DRAFTS_LAST_SECONDS:
                    path.unlink()

    def _relative(self, path: Path | None) -> str | None:
        if path is None:
            return None
        try:
            return Path(os.path.relpath(path.resolve(), self.path.resolve())).as_posix()
        except ValueError:  # on another Windows drive
            return path.resolve().as_posix()


class Run:
    """One analysis of one state of a study. Runs share the folder's fits wherever keys agree.

    A run's verification, and its timing under the other engine, are runs too. They have its key
    with an ending, its snapshot, and manifests of their own.
    """

    def __init__(self, folder: ResultsFolder, key: str) -> None:
        self.folder = folder
        self.key = key
        self.path = folder.home / "runs" / key

    @property
    def main(self) -> "Run":
        """The run that this one verifies or times, or else this one."""
        key = self.key.partition("-")[0]
        return self if key == self.key else self._with_key(key)

    @property
    def is_verification(self) -> bool:
        return f"-{_VERIFICATION}-" in self.key

    def verification(self, basis: str) -> "Run":
        """Mplus's check of the fits with this basis, whether it has been started or not."""
        return self._with_key(f"{self.key}-{_VERIFICATION}-{basis[:8]}")

    def verification_to_show(self) -> "Run | None":
        """Its own if that has begun, or else the latest of a run with the same original fits."""
        if not (begun := list(self.path.parent.glob(f"*-{_VERIFICATION}-*/{_MANIFESTS}"))):
            return None
        own = merged(self.manifests())
        if (check := self.verification(own.basis)).manifests():
            return check
        for path in sorted(begun, key=lambda path: -path.stat().st_mtime):
            other = Run(self.folder, path.parent.name).main
            if manifests := other.manifests():
                check = other.verification((manifest := merged(manifests)).basis)
                if manifest.original_keys() == own.original_keys() and check.manifests():
                    return check
        return None

    def note_reported(self, settings: Settings) -> None:
        """Keep the settings of its latest report, which `report` may have changed."""
        write_json(self.path / _REPORTED, settings.model_dump(mode="json", by_alias=True))

    def as_reported(self) -> Study:
        """The study with those settings."""
        noted = read_json(self.path / _REPORTED)
        return replace(self.study, settings=Settings.model_validate(noted)) if noted else self.study

    def timing(self) -> "Run":
        return self._with_key(f"{self.key}-timing")

    def _with_key(self, key: str) -> "Run":
        run = Run(self.folder, key)
        if "study" in vars(self):  # the engines know a model by its identity
            run.study = self.study
        return run

    @property
    def analysis(self) -> str:
        return self._snapshot["analysis"]

    @cached_property
    def study(self) -> Study:
        """The study as it was run, with the path of its file if that is still there."""
        found = self.study_file if self.study_file and self.study_file.is_file() else None
        return snapshot.restore(self._snapshot, self.folder.data, found)

    @property
    def study_file(self) -> Path | None:
        """Where it was, if the run had one."""
        name = self._snapshot["study_file"]
        return self._absolute(name) if name else None

    @property
    def input_files(self) -> list[Path]:
        """Where they were, if the run had no study file."""
        return [self._absolute(name) for name in self._snapshot.get("inputs", ())]

    def _absolute(self, name: str) -> Path:
        return (self.folder.path.resolve() / name).resolve()

    @property
    def settings(self) -> Settings:
        """The study's settings, without reading its data."""
        return Settings.model_validate(self._snapshot["settings"])

    @property
    def array_files(self) -> set[str]:
        """The names of the files that hold its data and given rows."""
        files = {each["arrays"] for each in self._snapshot["datasets"]}
        return set(filter(None, [*files, self._snapshot["given_rows"]]))

    @property
    def checksums(self) -> set[str | None]:
        """Those of its data sets. Older snapshots have none, which gives None."""
        return {each.get("checksum") for each in self._snapshot["datasets"]}

    def manifest_path(self, name: str) -> Path:
        return self.path / _MANIFESTS / f"{name}.json"

    def manifests(self) -> list[Manifest]:
        """What each process that worked on the run has noted."""
        found = map(Manifest.load, (self.path / _MANIFESTS).glob("*.json"))
        return [manifest for manifest in found if manifest]

    @property
    def is_past_originals(self) -> bool:
        """Whether the original data are fitted, and the analysis has accepted their fits."""
        return bool(manifests := self.manifests()) and merged(manifests).series is not None

    def state(self) -> str:
        """A hash that changes with the snapshot, the stored fits, and the run's choice of them."""
        volumes = sorted(path.name for path in (self.folder.home / "fits").glob("*.fits"))
        parts: list[Any] = [repr(self._snapshot), *volumes]
        if manifests := self.manifests():
            manifest = merged(manifests)
            parts += [manifest.basis, *(digest(t.stages, t.final) for t in manifest.tables)]
            if not self.is_verification and (check := self.verification_to_show()):
                parts.append(check.state())
        return digest(*parts)

    def fits(self) -> Fits:
        """The original fits, and the samples that have all theirs so far."""
        manifests, store = self.manifests(), self.folder.store
        store.refresh()  # after reading the manifests, so that it holds all that they name
        manifest = merged(manifests) if manifests else None
        has_originals = manifest and all(t.complete(store, self.key) for t in manifest.originals)
        if manifest and has_originals and manifest.series is not None:
            return collect(manifest, store, self.key, self.study)
        raise MachineError(
            f"the run in {self.folder.path} has not got past the original data, "
            "so there is nothing to report yet."
        )

    @cached_property
    def _snapshot(self) -> dict[str, Any]:
        path = self.main.path / "study.json"
        content = read_json(path)
        if content is None:
            message = "this copy of the study is damaged. Running the analysis again mends it."
            raise InputError(message, Where(str(path)))
        return content
