"""train with frequent checkpoints: what it leaves must continue as an undisturbed run does."""

import json
import struct
from pathlib import Path

from campaign.faults import COMMON, kill_and_stop, make_room
from campaign.job import (
    NO_FAULT,
    ROOT,
    Ending,
    Job,
    check_status,
    collect,
    require,
    start,
    wait,
)

FOLDER = "saves/model"
GPU_LOSS_TOLERANCE = 1e-4


def saved_step(home: Path) -> int:
    """0 if there is no checkpoint."""
    model = home / FOLDER / "model.safetensors"
    if not model.exists():
        return 0
    data = model.read_bytes()
    require(len(data) > 8, "model.safetensors is cut short")
    step = int(json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])["__metadata__"]["step"])
    for name in "config.json", f"optimizer-{step}.safetensors":
        require((home / FOLDER / name).exists(), f"the checkpoint of step {step} lacks {name}")
    return step


def contents(home: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in (home / FOLDER).iterdir()}


def check_losses(ending: Ending, undisturbed: Ending) -> None:
    training = ending.report.get("training")
    if not training:
        return
    tolerance = GPU_LOSS_TOLERANCE if ending.report["backend"] == "cuda" else 0
    for step, loss in enumerate(training["loss"], training["first_step"]):
        expected = undisturbed.report["training"]["loss"][step - 1]
        require(abs(loss - expected) <= tolerance, f"step {step}: loss {loss}, not {expected}")


def continue_run(job: Job, home: Path, step: int) -> Ending:
    """Resumes from `step`, or starts again in the same folder if nothing was saved."""
    make_room(home)
    (home / "out/report.json").unlink(missing_ok=True)
    status = wait(start(home, job.options + (" --resume" if step else "")))
    require(status == 0, f"status {status} when it is continued from step {step}")
    ending = collect(home, NO_FAULT, status)
    first = ending.report["training"]["first_step"]
    require(first == step + 1, f"the checkpoint of step {step} continues at step {first}")
    return ending


def check(job: Job, ending: Ending, undisturbed: Ending) -> None:
    home, steps = ending.home, undisturbed.report["training"]["steps"]
    check_status(ending)
    check_losses(ending, undisturbed)
    step = saved_step(home)
    claimed = ending.report.get("training", {}).get("checkpoint_step") or 0
    require(claimed <= step, f"the report says step {claimed} is saved, and the folder has {step}")
    require(ending.status != 0 or step == steps, f"status 0 with step {step} of {steps} saved")
    if ending.status != 0:
        check_losses(continue_run(job, home, step), undisturbed)
    own, expected = contents(home), contents(undisturbed.home)
    require(own.keys() == expected.keys(), f"in the end the folder holds {sorted(own)}")
    if undisturbed.report["backend"] == "cpu":
        require(own == expected, "the last checkpoint differs from the undisturbed run's")


def prepare(home: Path) -> None:
    (home / "text").write_bytes((ROOT / "docs/report.schema.json").read_bytes())


OPTIONS = "train --model tiny --layers 1 --width 16 --heads 2 --context 8 --bucket-size 1K"
OPTIONS += f" --data text --batch 4 --checkpoint {FOLDER} --checkpoint-every 1"
FAULTS = [*COMMON, *kill_and_stop("a worker"), "terminate mpirun", "fill the checkpoint's disk"]
JOBS = [
    Job(f"{OPTIONS} --backend cpu --threads 1 --steps 150", FAULTS, check, prepare),
    Job(f"{OPTIONS} --dtype f32 --steps 20", FAULTS, check, prepare),
]
