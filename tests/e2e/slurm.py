"""A real Slurm of one node with four GPUs, in namespaces of its own."""

import contextlib
import os
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from bench import BUILD, namespaces, wait_until

CONFIGURATION = """
ClusterName=test
SlurmctldHost=node1(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
TmpFS={home}
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
GresTypes=gpu
NodeName=node1 NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:4
NodeName=without-gpus NodeAddr=127.0.0.2 State=FUTURE
PartitionName=all Nodes=node1 Default=YES
"""

# The resolver gives no addresses unless there is one besides 127.0.0.1.
# Open MPI names its shared memory by host and job, which are the same in every test.
DAEMONS = """
ip link set lo up && ip address add 10.0.0.1/8 dev lo && hostname node1 || exit
mount -t tmpfs none /dev/shm || exit
munged -F -f --key-file="$0/key" --socket="$0/munge.socket" --pid-file="$0/munge.pid" \
    --seed-file="$0/seed" --log-file="$0/munge.log" &
until [ -S "$0/munge.socket" ]; do sleep 0.05; done
slurmctld -D & slurmd -D &
wait
"""


class Slurm:
    def __init__(self, bench, pid, environment):
        self.bench = bench
        self.inside = ["nsenter", "-t", pid, "-n", "-u", "-p", "-m", f"--wd={bench.directory}"]
        self.environment = environment

    def spawn(self, words, env=None):
        return self.bench.spawn([*self.inside, *words], self.environment | (env or {}))

    def call(self, words, status=0, env=None):
        return self.bench.finish(self.spawn(words, env), status)

    def node_state(self):
        return self.call(["sinfo", "-h", "-o", "%T"], None).stdout.strip()


@contextlib.contextmanager
def running_slurm(bench):
    if os.geteuid() or not all(map(shutil.which, ["slurmctld", "slurmd", "munged"])):
        pytest.skip("this needs root and Slurm: GPUBENCH_INSTALL_SLURM=1 scripts/test")
    home = bench.temporary / "slurm"
    for directory in "state", "spool":
        (home / directory).mkdir(parents=True)
    (home / "slurm.conf").write_text(CONFIGURATION.format(home=home))
    (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-3] Flags=nvidia_gpu_env\n")
    for gpu in range(4):
        os.mknod(home / f"gpu{gpu}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    (home / "key").write_bytes(os.urandom(128))
    (home / "key").chmod(0o600)
    environment = {"SLURM_CONF": home / "slurm.conf", "PATH": f"{BUILD}:{os.environ['PATH']}"}
    environment |= {"OMPI_MCA_oob_tcp_if_include": "lo"}

    apart = [*namespaces("-nupfm"), "--mount-proc", "--kill-child"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    holder = bench.spawn([*apart, "sh", "-c", DAEMONS, home], environment, **quiet)
    try:
        wait_until((home / "slurmd.pid").exists, "slurmd")
        first = Path(f"/proc/{holder.pid}/task/{holder.pid}/children").read_text().split()[0]
        slurm = Slurm(bench, first, environment)
        wait_until(lambda: slurm.node_state() == "idle", "an idle node")
        yield slurm
        # Ending the namespaces would hide what a job has left.
        ours = ("gpubench-worker", "gpubench-helper", "nvidia-cuda-mps")
        wait_until(lambda: not any(map(bench.processes, ours)), "workers and daemons to end")
    finally:
        holder.kill()
        holder.wait()
