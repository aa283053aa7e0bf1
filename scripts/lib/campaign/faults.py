"""Finds the processes of one run, and breaks one of them or fills one of its disks."""

import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

TIMEOUT = 4  # every job's --timeout

# How the command line of each kind of process starts, without the folders of its words.
TARGETS = {
    "a worker": ("gpubench-worker-cuda lanes", "gpubench-worker-cpu lanes"),
    "a rank": ("gpubench ",),
    "mpirun": ("mpirun ",),
    "the MPS daemon": ("nvidia-cuda-mps-control -",),
    "the NVML helper": ("gpubench-helper watch",),
    "a copy": ("sh copy.sh",),
    "a copy's helper": ("gpubench-helper copy",),
}
# Each is a small file system in the run's home folder.
DISKS = {
    "the report's disk": ("out", "1m"),
    "the temporary disk": ("tmp", "32m"),
    "/dev/shm": ("shm", "32m"),
    "the checkpoint's disk": ("saves", "1m"),
}
SIGNALS = {
    "kill": signal.SIGKILL,
    "stop": signal.SIGSTOP,
    "pause": signal.SIGSTOP,
    "terminate": signal.SIGTERM,
}
# Nothing but SIGCONT can end a stopped mpirun. A paused copy must stay within its --timeout.
PAUSE_SECONDS = {"pause mpirun": 2 * TIMEOUT, "pause a copy": TIMEOUT / 4}


def kill_and_stop(*targets: str) -> list[str]:
    return [f"{how} {who}" for who in targets for how in ("kill", "stop")]


COMMON = [*kill_and_stop("a rank"), "kill mpirun", "pause mpirun"]
COMMON += ["fill the report's disk", "fill the temporary disk", "fill /dev/shm"]


def processes(home: Path) -> dict[int, str]:
    """The command lines of the processes that have this run's tag in their environment."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"CAMPAIGN={home}\0".encode() in (entry / "environ").read_bytes():
                words = (entry / "cmdline").read_text(errors="replace").split("\0")
                found[int(entry.name)] = " ".join(os.path.basename(word) for word in words)
    return found


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def fill(disk: Path, room_bytes: int) -> None:
    with open(disk / "filler", "wb", buffering=0) as filler:
        with contextlib.suppress(OSError):
            while filler.write(bytes(1 << 20)):
                pass
        filler.truncate(max(0, filler.tell() - room_bytes))


def make_room(home: Path) -> None:
    for filler in home.glob("*/filler"):
        filler.unlink()


def strike(job: "subprocess.Popen[bytes]", fault: str, home: Path, dice: random.Random) -> bool:
    """False if the job ended before it could be hit."""
    how, what = fault.split(" ", 1)
    if how == "fill":
        # With a little room left, a write fails in its middle or in a later file.
        fill(home / DISKS[what][0], dice.choice([0, dice.randrange(64 << 10)]))
        return job.poll() is None
    while job.poll() is None:
        found = [pid for pid, words in processes(home).items() if words.startswith(TARGETS[what])]
        if found:
            victim = dice.choice(sorted(found))
            send(victim, SIGNALS[how])
            if how == "pause":
                time.sleep(PAUSE_SECONDS[fault])
                send(victim, signal.SIGCONT)
            return True
        time.sleep(0.02)
    return False
