"""A run's Slurm jobs: how they are submitted, and the files that they leave for each other."""

import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mplus_boot.digest import digest
from mplus_boot.engines.revision import revision
from mplus_boot.errors import InputError, MachineError, MplusBootError
from mplus_boot.files import TEMPLATES
from mplus_boot.run.slurm import commands
from mplus_boot.run.slurm.commands import QueuedJob
from mplus_boot.run.status import RunStatus
from mplus_boot.run.storage.disk import read_json, write_json, write_whole
from mplus_boot.run.storage.folder import Run
from mplus_boot.run.storage.manifest import Manifest

_LOG_LINES = 8


class Submission(NamedTuple):
    """A job to submit: an array of fits, or else a planning job."""

    array: str | None = None  # the name of the file that lists its tasks
    tasks: int = 1
    stored: int = -1  # how many fits the planning job before found
    stalls: int = 0  # how many arrays in a row have added none


class _Placement(NamedTuple):
    """Where the folder's last job went. The local cluster is the empty name."""

    asked: str  # the clusters that the user allowed
    cluster: str


class JobChain:
    """The jobs of one run, each of which submits the next."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.path = run.path.resolve() / "slurm"
        # All of a folder's jobs share a name, so that a planning job can wait for the others.
        self.name = f"mplus-boot-{digest(str(run.folder.path.resolve()))[:8]}"
        self._error_file = self.path / "break.json"
        self._placement_file = run.folder.home / "slurm.json"

    def write_script(self) -> None:
        import jinja2  # late, since every run imports this module

        folder = str(self.run.folder.path.resolve())
        command = shlex.join([sys.executable, "-m", "mplus_boot", "worker", folder, self.run.key])
        source = (TEMPLATES / "slurm" / "job.sh.j2").read_text(encoding="utf-8")
        template = jinja2.Template(source, keep_trailing_newline=True)
        script = template.render(setup=self.run.settings.slurm.setup, command=command)
        write_whole(self.path / "job.sh", script.encode())

    def send(self, submissions: Sequence[Submission], afresh: bool = False) -> None:
        """Submit jobs. Those that Slurm rejects are noted, for the login node to try.

        A job can wait only for those on its own cluster. So of several that the user allows, all
        jobs go to the one that took the first, unless the folder has none and starts `afresh`.
        """
        self._error_file.unlink(missing_ok=True)
        asked, last = self._asked(), self._placement()
        cluster = last.cluster if last.asked == asked and not afresh else asked
        for index, submission in enumerate(submissions):
            try:
                cluster = commands.submit(self._arguments(submission, cluster)) or cluster
            except MachineError as error:
                self.note_error(error, submissions[index:])
                raise
            write_json(self._placement_file, _Placement(asked, cluster))

    def queue(self) -> list[QueuedJob]:
        """The folder's jobs, whichever run they belong to."""
        asked, last = self._asked(), self._placement()
        jobs = commands.queue(self.name, asked)
        if not jobs and last.asked != asked:
            with suppress(MachineError):  # the folder may come from another site
                return commands.queue(self.name, last.cluster)
        return jobs

    def stop_command(self) -> str:
        """What the user types to cancel the folder's jobs."""
        where = commands.on(self._placement().cluster)
        return shlex.join(["scancel", *where, f"--name={self.name}"])

    def may_have_jobs(self) -> bool:
        """Whether a job of this run waits or runs; without Slurm, whether it is unfinished."""
        if not self.path.is_dir():
            return False
        try:
            return any(job.comment.endswith(self.run.key) for job in self.queue())
        except MachineError:
            return not self.has_ended(RunStatus(self.run))

    def _asked(self) -> str:
        return commands.clusters_asked(self.run.settings.slurm.options)

    def _placement(self) -> _Placement:
        return _Placement(*read_json(self._placement_file) or (self._asked(), self._asked()))

    def is_planned(self, queue: Sequence[QueuedJob]) -> bool:
        """Whether a planning job is to come, which will submit whatever is missing."""
        return any(job.comment == f"plan {self.run.key}" for job in queue)

    def note_end(self, manifest: Manifest) -> None:
        write_json(self.path / "end.json", self._fingerprint(manifest))

    def has_ended(self, status: RunStatus) -> bool:
        """Whether jobs like those now asked for have found the run finished.

        The login node cannot tell by itself: it does not know which engine a job would get.
        """
        if status.manifest is None or not status.finished:
            return False
        return read_json(self.path / "end.json") == self._fingerprint(status.manifest)

    def _fingerprint(self, manifest: Manifest) -> str:
        """A hash of the fits' keys, and of the settings that can change them within one run."""
        settings = self.run.settings
        engine = (revision(), *settings.mplus, *settings.slurm.setup)
        return digest(manifest.basis, settings.batch and settings.estimates, *engine)

    def note_error(self, error: MplusBootError, unsent: Sequence[Submission] = ()) -> None:
        content = {"message": str(error), "input": isinstance(error, InputError), "unsent": unsent}
        write_json(self._error_file, content)

    def unsent(self) -> list[Submission]:
        """The jobs that Slurm rejected. Older folders list a count of cores in third place."""
        submissions = (read_json(self._error_file) or {}).get("unsent", ())
        return [Submission(*submission[:2], *submission[-2:]) for submission in submissions]

    def noted_error(self) -> MplusBootError | None:
        """Why the last planning job could not go on."""
        content = read_json(self._error_file)
        return content and (InputError if content["input"] else MachineError)(content["message"])

    def log_tail(self, pattern: str) -> str:
        """The end of the latest log of this kind that is not empty, as a sentence."""
        logs = [path for path in self.path.glob(pattern) if path.stat().st_size]
        if not logs:
            return ""
        latest = max(logs, key=lambda path: path.stat().st_mtime)
        lines = latest.read_text(encoding="utf-8", errors="replace").splitlines()[-_LOG_LINES:]
        return "\n  ".join([f"\n{latest} ends:", *lines])

    def _arguments(self, submission: Submission, cluster: str) -> list[str]:
        """The arguments of sbatch, so that no shell or #SBATCH parser reads the user's text."""
        slurm = self.run.settings.slurm
        logs = str(self.path).replace("%", "%%")
        options = {"partition": slurm.partition, "account": slurm.account, "time": slurm.time}
        if not any(option.startswith("--mem") for option in slurm.options):
            options["mem"] = slurm.memory
        options |= {"job-name": self.name, "ntasks": "1", "cpus-per-task": "1"}
        if submission.array:
            cap = f"%{slurm.max_jobs}" if slurm.max_jobs else ""
            options["array"] = f"0-{submission.tasks - 1}{cap}"
            options["output"] = f"{logs}/fits-%A_%a.log"
            options["comment"] = f"fits {self.run.key}"
            own = ["--array", submission.array]
        else:
            options |= {"dependency": "singleton", "output": f"{logs}/plan-%j.log"}
            options["comment"] = f"plan {self.run.key}"
            own = [f"--stored={submission.stored}", f"--stalls={submission.stalls}"]
        ours = [f"--{name}={value}" for name, value in options.items() if value]
        theirs = [option for option in slurm.options if not commands.clusters_in(option)]
        return [*theirs, *commands.on(cluster), *ours, str(self.path / "job.sh"), *own]
