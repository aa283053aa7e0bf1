"""Runs gpubench as a user would, and watches what it leaves behind."""

import contextlib
import json
import os
import signal
import subprocess
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build")).resolve()
GPUBENCH = BUILD / "gpubench"
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/report.schema.json").read_text()))
CONTROL = BUILD / "gpusim/bin/nvidia-cuda-mps-control"
PATIENCE = int(os.environ.get("GPUBENCH_TEST_PATIENCE", 180))

# Short windows and small sizes, for tests that are not about the figures.
QUICK = "--time 0.015 --size 16K --shape 24"
VECADD = "--time 0.015 --size 16K --workloads vecadd"


def simulator(gpus, *faults, topology=None):
    if not (BUILD / "gpusim/lib").is_dir():
        pytest.skip("the simulated GPU is not built: it needs the CUDA toolkit and NCCL")
    words = [ROOT / "tests/gpusim/run", "--gpus", gpus]
    words += ["--topology", topology] if topology else []
    return [*words, *(word for fault in faults for word in ("--fault", fault)), "--"]


def machine(name, *faults, gpus=None):
    """One of tests/gpusim/machines, with its own number of GPUs unless that is given."""
    run, _, _, *rest = simulator(1, *faults)
    return [run, "--machine", name, *(["--gpus", gpus] if gpus else []), *rest]


def mpirun(ranks, *options):
    return ["mpirun", "--oversubscribe", "-np", ranks, *options]


def namespaces(flags):
    if subprocess.run(["unshare", flags, "true"], capture_output=True).returncode:
        pytest.skip(f"unshare {flags} is not permitted here")
    return ["unshare", flags]


def several_hosts(bench):
    """A command prefix and an environment in which mpirun's --host names are separate nodes."""
    agent = bench.directory / "agent"
    agent.write_text('#!/bin/sh\nh=$1; shift; exec unshare --uts sh -c "hostname $h; $*"\n')
    agent.chmod(0o755)
    network = [*namespaces("-n"), "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    settings = {"plm_rsh_agent": agent, "plm_rsh_no_tree_spawn": 1, "btl": "self,tcp"}
    settings |= {"oob_tcp_if_include": "lo", "btl_tcp_if_include": "lo"}
    settings |= {"if_base_do_not_resolve": 1}
    return network, {f"OMPI_MCA_{name}": value for name, value in settings.items()}


@contextlib.contextmanager
def site_daemon(bench, env=None):
    """Yields the daemon's log."""
    site = bench.temporary / "site"
    site.mkdir()
    daemon = bench.spawn([CONTROL, "-f"], {"CUDA_MPS_LOG_DIRECTORY": site} | (env or {}))
    wait_until((site / "nvidia-cuda-mps-control.pid").exists, "the site's daemon")
    try:
        yield site / "control.log"
        assert daemon.poll() is None, "the site's daemon was stopped"
    finally:
        bench.finish(bench.spawn([CONTROL], stdin=subprocess.PIPE), None, "quit\n")
        bench.finish(daemon)


def wait_until(condition, what):
    """The run makes and removes files meanwhile, so one that is missing only means "not yet"."""
    deadline = time.monotonic() + PATIENCE / 3
    while True:
        with contextlib.suppress(FileNotFoundError):
            if found := condition():
                return found
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def cpu_list(text):
    ranges = [[int(end) for end in part.split("-")] for part in text.strip().split(",")]
    return [cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)]


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    report: dict | None = None

    def results(self, **settings):
        return [r for r in self.report["results"] if settings.items() <= r.items()]

    def result(self, **settings):
        (only,) = self.results(**settings)
        return only

    def comparison(self, kind, **settings):
        (only,) = [c for c in self.report[kind] if c["id"] == self.result(**settings)["id"]]
        return only

    def statuses(self, **settings):
        return {r["status"] for r in self.results(**settings)}

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def prose(self):
        """Standard output without its line breaks."""
        return " ".join(self.stdout.split())


@dataclass
class Process:
    pid: int
    parent: int
    command: str
    environment: dict


class Bench:
    """One test's directories and processes. Every process that it starts inherits its tag."""

    def __init__(self, directory, temporary):
        self.directory = directory
        self.temporary = temporary
        self.report_path = directory / "report.json"
        self.tag = uuid.uuid4().hex
        foreign = ("CUDA_VISIBLE", "CUDA_MPS", "NCCL_", "SLURM_", "PBS_", "UCX_", "NVIDIA_", "KUBE")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)} | {
            "GPUBENCH_TEST_TAG": self.tag,
            "GPUBENCH_BUILD": str(BUILD),
            "GPUBENCH_LEASES": str(directory / "leases"),
            "CUDA_MPS_PIPE_DIRECTORY": str(temporary / "site"),
            "TMPDIR": str(temporary),
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
        }

    def spawn(self, words, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [os.fsdecode(w) if isinstance(w, bytes) else str(w) for w in words],
            cwd=self.directory,
            env={k: str(v) for k, v in (self.environment | (env or {})).items() if v is not None},
            errors="replace",
            **(pipes | options),
        )

    def finish(self, process, status=0, stdin=None):
        """Waits for it; `status` is what it must exit with, or None for anything."""
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE)
        assert status in (None, process.returncode), f"{stdout}\n{stderr}"
        assert "Sanitizer" not in stderr and "runtime error" not in stderr, stderr
        return Outcome(process.returncode, stdout, stderr, self.report())

    def call(self, words, status=0, env=None):
        return self.finish(self.spawn(words, env), status)

    def start(self, options="", under=(), env=None):
        words = options.split() if isinstance(options, str) else options
        return self.spawn([*under, GPUBENCH, "-o", self.report_path, *words], env)

    def run(self, options="", under=(), status=0, env=None):
        return self.finish(self.start(options, under, env), status)

    def report(self):
        if not self.report_path.exists():
            return None
        report = json.loads(self.report_path.read_bytes().decode())
        SCHEMA.validate(report)
        return report

    def wait_for_result(self, **settings):
        def arrived():
            results = (self.report() or {}).get("results", [])
            return any((settings | {"status": "ok"}).items() <= r.items() for r in results)

        wait_until(arrived, f"a result with {settings}")

    def every_process(self):
        """The live processes that this test started, by process id.

        A process can end at any moment, so all that a test needs of it is read here, at once.
        """
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                settings = (entry / "environ").read_text(errors="replace").split("\0")
                if not any(self.tag in setting for setting in settings):
                    continue
                command = (entry / "cmdline").read_text(errors="replace").replace("\0", " ")
                after_name = (entry / "stat").read_bytes().rpartition(b")")[2]
                pid, parent = int(entry.name), int(after_name.split()[1])
                environment = dict(s.split("=", 1) for s in settings if "=" in s)
                found[pid] = Process(pid, parent, command, environment)
        return found

    def snapshot(self, word=""):
        """The test's processes whose command line holds the word.

        A child looks like its parent until it calls exec, so such a child is left out.
        """
        found = {pid: p for pid, p in self.every_process().items() if word in p.command}
        return {
            pid: process
            for pid, process in found.items()
            if process.parent not in found or found[process.parent].command != process.command
        }

    def processes(self, word=""):
        """The command lines of snapshot(), by process id."""
        return {pid: process.command for pid, process in self.snapshot(word).items()}

    def ranks(self, word):
        """Open MPI's ranks by number."""
        rank, found = "OMPI_COMM_WORLD_RANK", self.snapshot(word).values()
        return {int(p.environment[rank]): p for p in found if rank in p.environment}

    def leftovers(self):
        files = [*self.temporary.glob("gpubench-run-*"), *self.directory.rglob(".gpubench-*")]
        return [*(process.command for process in self.every_process().values()), *files]

    def kept_logs(self):
        return list(self.temporary.glob("gpubench-mps-logs-*"))

    def close(self):
        """Returns what is still there after a generous wait, and ends it."""
        deadline = time.monotonic() + 20
        while (left := self.leftovers()) and time.monotonic() < deadline:
            time.sleep(0.05)
        for pid in self.every_process():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return left
