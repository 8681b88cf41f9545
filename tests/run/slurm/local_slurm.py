"""A one-node Slurm on loopback, from Debian's slurmctld, slurmd, slurm-client and munge."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "squeue", "scancel", "sinfo")
ARRAY_LIMIT = 3

SETTINGS = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MaxArraySize={array_limit}
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=localhost Default=YES State=UP
PartitionName=closed Nodes=localhost State=DOWN
PartitionName=hidden Nodes=localhost State=DOWN Hidden=YES
"""


@contextmanager
def local_slurm():
    """While it lasts, Slurm's commands go to this cluster. Skips the test where it cannot run."""
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"Slurm is not installed (no {', '.join(missing)})")
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("only root on Linux can start Slurm's daemons")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", _configure(folder))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        munge = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
        _start(stack, folder, munge, (folder / "munge.socket").exists)
        _start(stack, folder, ["slurmctld", "-D"], lambda: True)
        _start(stack, folder, ["slurmd", "-D", "-N", "localhost"], _is_idle)
        stack.callback(cancel_all)
        yield


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def cancel_all():
    for user in ("root", "nobody"):
        slurm("scancel", f"--user={user}")
    deadline = time.monotonic() + 60
    while slurm("squeue", "--noheader") and time.monotonic() < deadline:
        time.sleep(0.2)


def _configure(folder):
    folder.chmod(0o755)
    (folder / "spool").mkdir()
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    (folder / "munge.key").chmod(0o600)
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = {"controller_port": a.getsockname()[1], "node_port": b.getsockname()[1]}
    path = folder / "slurm.conf"
    path.write_text(SETTINGS.format(folder=folder, array_limit=ARRAY_LIMIT, **ports))
    return str(path)


def _start(stack, folder, command, is_up):
    log = folder / f"{command[0]}.log"
    with log.open("wb") as file:
        daemon = stack.enter_context(subprocess.Popen(command, stdout=file, stderr=file))
    stack.callback(daemon.terminate)
    deadline = time.monotonic() + 60
    while not is_up():
        assert daemon.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.2)


def _is_idle():
    return slurm("sinfo", "--noheader", "--partition=main", "--format=%t").strip() == "idle"
