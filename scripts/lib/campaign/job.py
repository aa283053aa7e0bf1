"""One run of a job in a home folder of its own, and what must hold for every kind of job."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jsonschema  # type: ignore[import-untyped]

from campaign.faults import DISKS, TIMEOUT, processes, send

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build")).resolve()
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/report.schema.json").read_text()))
# The slowest ending is a rank's watchdog while a daemon starts or stops.
DEADLINE_SECONDS = TIMEOUT + 75
CLEANUP_SECONDS = 20
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "PMIX_MCA_gds": "hash",
}
PRIVATE_SHM = ["unshare", "-m", "sh", "-c", 'mount --bind shm /dev/shm && exec "$@"', "sh"]
NO_FAULT = "none"

Json = dict[str, Any]


class CheckError(Exception):
    """gpubench did what it must not."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def load_report(path: Path) -> Json:
    """Empty if there is none."""
    if not path.exists():
        return {}
    try:
        report: Json = json.loads(path.read_text())
        SCHEMA.validate(report)
    except (ValueError, jsonschema.ValidationError) as error:
        raise CheckError(f"{path.name} is not valid: {str(error)[:200]}") from error
    return report


@dataclass
class Ending:
    home: Path
    fault: str  # NO_FAULT if the job ended before it was hit
    status: int
    report: Json
    log: str

    @property
    def state(self) -> str:
        return str(self.report.get("status", "incomplete"))

    @property
    def results(self) -> list[Json]:
        return list(self.report.get("results", []))


@dataclass(frozen=True)
class Job:
    options: str
    faults: list[str]
    # Takes a broken run's ending and an undisturbed one's, and raises CheckError.
    check: Callable[["Job", Ending, Ending], None]
    prepare: Callable[[Path], None] = lambda home: None


@contextlib.contextmanager
def new_home() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir="/tmp") as name, contextlib.ExitStack() as stack:
        home = Path(name)
        for folder, size in DISKS.values():
            disk = home / folder
            disk.mkdir()
            subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", disk], check=True)
            stack.callback(subprocess.run, ["umount", "-l", str(disk)])
        try:
            yield home
        finally:
            for pid in processes(home):
                send(pid, signal.SIGKILL)


def start(home: Path, options: str) -> "subprocess.Popen[bytes]":
    """Two ranks on two simulated GPUs. `options` starts with gpubench's command."""
    command, *rest = options.split()
    words = [*PRIVATE_SHM, f"{ROOT}/tests/gpusim/run", "--gpus", "2", "--"]
    words += ["mpirun", "--oversubscribe", "-np", "2", f"{BUILD}/gpubench", command]
    words += ["--timeout", str(TIMEOUT), "-o", "out/report.json", *rest]
    own = {"CAMPAIGN": str(home), "TMPDIR": f"{home}/tmp", "GPUBENCH_BUILD": str(BUILD)}
    with open(home / "log", "ab") as log:
        return subprocess.Popen(
            words,
            cwd=home,
            env=os.environ | ENVIRONMENT | own,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )


def wait(process: "subprocess.Popen[bytes]") -> int:
    try:
        return process.wait(DEADLINE_SECONDS)
    except subprocess.TimeoutExpired:
        raise CheckError(f"still running after {DEADLINE_SECONDS} s") from None


def leftovers(home: Path) -> list[str]:
    files = [*home.glob("tmp/gpubench-run-*"), *home.glob("out/**/.gpubench-*")]
    return [*processes(home).values(), *(file.name for file in files)]


def collect(home: Path, fault: str, status: int) -> Ending:
    """Waits for the clean-up after a job, and checks what must hold for every kind."""
    deadline = time.monotonic() + CLEANUP_SECONDS
    while (left := leftovers(home)) and time.monotonic() < deadline:
        time.sleep(0.2)
    require(not left, f"left behind: {left}")
    log = (home / "log").read_text(errors="replace")
    ending = Ending(home, fault, status, load_report(home / "out/report.json"), log)
    wrong = any(result["status"] == "wrong" for result in ending.results)
    require(not wrong and status != 3, "a wrong result")
    require(status != 0 or ending.state == "ok", f"status 0 with a report that is {ending.state}")
    require(status == 0 or fault != NO_FAULT, f"status {status} without a fault")
    require(status not in (2, 4, 5) or "gpubench: " in log, f"status {status} without a message")
    for result in ending.results:
        has_rate = result["value"] is not None
        require(not has_rate or result["status"] == "ok", f"{result['id']} failed, yet has a rate")
    return ending


def check_status(ending: Ending) -> None:
    """For a job whose only failure is a crash or a hang, with status 4."""
    status, fault = ending.status, ending.fault
    if fault in ("kill a rank", "kill mpirun", "terminate mpirun") or fault.startswith("fill"):
        return  # the status may be the launcher's, and a full disk can keep MPI from starting
    # With 0, the victim had finished its work, or the job could do without it.
    require(status in (0, 4), f"status {status} with a report that is {ending.state}")
    if status == 4 and fault not in ("stop a rank", "pause mpirun"):
        require(ending.state == "failed", f"status 4 with a report that is {ending.state}")
        named = any(result.get("blamed") for result in ending.results)
        require(named, "status 4, and the report blames no rank")
