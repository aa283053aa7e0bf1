"""Training as a user sees it: the loss, ranks and backends, checkpoints, faults and bad input."""

import contextlib
import fcntl
import json
import math
import os
import shutil
import signal
import struct
from array import array
from pathlib import Path

import pytest
from bench import BUILD, GPUBENCH, ROOT, mpirun, namespaces, simulator, wait_until
from training import SHAPE, contents, losses, start, train

SMALL = f"{SHAPE} --data text --batch 4 --learning-rate 0.01"
TEXT = (ROOT / "docs/architecture.md").read_bytes()


@pytest.fixture(autouse=True)
def text(bench):
    (bench.directory / "text").write_bytes(TEXT)


def header(path):
    data = path.read_bytes()
    return json.loads(data[8 : 8 + struct.unpack_from("<Q", data)[0]])


def test_ranks_and_backends_follow_one_loss_curve(bench):
    options = f"{SMALL} --steps 5 --eval eval"
    (bench.directory / "eval").write_bytes(TEXT[:96])
    alone = train(bench, f"{options} --backend cpu").report["training"]
    assert alone["loss"][0] == pytest.approx(math.log(256), abs=0.05)
    assert alone["loss"][4] < alone["loss"][0] - 0.4
    assert (alone["eval_tokens"], alone["mfu"]) == (84, None)

    def follows(more, under, transport, tolerance=2e-5):
        run = train(bench, f"{options} {more}", under)
        assert run.result()["transport"] == transport
        assert losses(run) == pytest.approx(alone["loss"], abs=tolerance)
        assert run.report["training"]["eval_loss"] == pytest.approx(
            alone["eval_loss"], abs=tolerance
        )
        return run

    run = follows("--backend cpu", mpirun(4), "mpi")
    assert "unknown" in run.stdout
    assert run.report["training"]["step"]["communication_seconds"] > 0
    follows("--dtype f32 --gpus-per-rank 2 --micro-batch 1", simulator(2), "nccl")
    follows("--dtype f32 --gpus-per-rank 2 --transport mpi", simulator(2), "mpi")
    assert follows("", simulator(1), None, 0.02).result()["dtype"] == "bf16"


def test_the_straggler_is_named_and_the_others_wait(bench):
    run = train(bench, f"{SMALL} --steps 1 --gpus-per-rank 2", simulator(2, "slow=1500:1"))
    assert run.report["training"]["straggler"]["rank"] == 1
    assert "straggler: rank 1" in run.stdout
    fast, slow = run.result()["per_rank"]
    assert fast["step"]["waiting_seconds"] > slow["step"]["waiting_seconds"] == 0
    assert fast["value"] > slow["value"]


def test_it_is_a_workload_of_run(bench):
    run = bench.run(f"--workloads train {SHAPE} --backend cpu --np 2 --threads 1 --time 0.01")
    one, two = run.result(ranks=1), run.result(ranks=2, mode="multi")
    assert (one["unit"], one["batch"], two["batch"]) == ("tokens/s", 8, 16)
    assert run.comparison("modes", mode="single")["baseline"] == two["id"]
    assert "Where does a step of train" in run.stdout
    speedup = run.comparison("scaling", ranks=2, mode="multi")["speedup"]
    assert speedup == pytest.approx(two["value"] / one["value"], rel=1e-4)


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ("drift:1", 3, "has diverged"),
        ("corrupt:1", 3, "NaN or infinite at step 1"),
        ("crash:1", 4, "crashed"),
    ],
)
def test_a_faulty_replica_is_named_and_not_saved(bench, fault, status, words):
    options = f"{SMALL} --batch 3 --steps 3 --gpus-per-rank 3 --checkpoint saved"
    result = train(bench, options, simulator(3, fault), status).result()
    assert [blamed["rank"] for blamed in result["blamed"]] == [1]
    assert words in result["reason"] and result["value"] is None
    assert not contents(bench.directory / "saved")
    assert "does not show a hardware fault" not in result["reason"]


def judged(bench, status):
    """The verdict on the saved report, and its failures' causes."""
    options = ["--backend", bench.report()["backend"], "--format", "json"]
    verdict = bench.call([GPUBENCH, "accept", bench.report_path, *options], status).json
    problems = [problem for node in verdict["nodes"] for problem in node["problems"]]
    return verdict["verdict"], {p["cause"] for p in problems if p["grade"] == "fail"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--steps 8 --np 1", "its loss, gradients or weights are huge, NaN"),
        ("--steps 8 --np 2", "its loss, gradients or weights are huge, NaN"),
        ("--steps 1 --np 2 --warmup-steps 0 --eval short", "the evaluation loss is NaN"),
    ],
)
def test_no_node_is_to_be_drained_for_training_that_blows_up(bench, options, words):
    (bench.directory / "short").write_bytes(TEXT[:100])
    run = train(bench, f"{SMALL} {options} --learning-rate 2e9", simulator(2), 3)
    assert run.result()["cause"] == "blew-up" and words in run.result()["what"]
    said = " ".join((run.stdout + run.stderr).split())
    assert "does not show a hardware fault" in said and "drain the node" not in said
    assert judged(bench, 3) == ("UNTESTED", set())


def test_gradients_that_overflow_only_in_their_sum_are_no_hardware_fault(bench):
    """Both ranks get the same tokens, so the sum's norm is twice that of each rank's own."""
    (bench.directory / "same").write_text("w" * 100)
    train(bench, f"{SMALL} --steps 1 --checkpoint start")
    model = bench.directory / "start/model.safetensors"
    tensors = header(model) | {"__metadata__": {"format": "pt"}}  # without the checksum
    saved, head = model.read_bytes(), json.dumps(tensors).encode()
    data = bytearray(saved[8 + struct.unpack_from("<Q", saved)[0] :])

    def put(name, index, value):
        (tensor,) = [tensor for key, tensor in tensors.items() if key.endswith(name)]
        struct.pack_into("<f", data, tensor["data_offsets"][0] + 4 * index, value)

    put("wte.weight", 0, 2.0**30)  # one of the first two tokens gets a huge logit
    put("wte.weight", 16, -(2.0**30))
    for power in range(26, 40):  # the first that fails is too small to overflow on one rank
        put("ln_f.weight", 0, 2.0**power)
        model.write_bytes(struct.pack("<Q", len(head)) + head + data)
        run = train(bench, "--init start --data same --batch 2 --steps 1 --np 2", status=None)
        if run.status:
            break
    assert power > 26 and run.status == 3
    assert run.result()["cause"] == "blew-up" and judged(bench, 3) == ("UNTESTED", set())


def test_a_later_good_run_clears_a_blow_up(bench):
    train(bench, f"{SMALL} --steps 8 --learning-rate 2e9", simulator(1), 3)
    earlier = bench.report()
    earlier["run"]["when"] = "2020-01-01T00:00:00Z"
    (bench.directory / "earlier.json").write_text(json.dumps(earlier))
    train(bench, f"{SMALL} --steps 2", simulator(1))
    bench.call([GPUBENCH, "accept", "earlier.json", bench.report_path, "--tests", "train"])


@pytest.mark.parametrize(
    ("steps", "status", "rest"), [(1, 0, ""), (8, 3, ", NaN or infinite at step 2")]
)
def test_the_terminal_and_the_page_show_the_same_losses(bench, steps, status, rest):
    run = train(bench, f"{SMALL} --steps {steps} --learning-rate 2e9", status=status)
    page = bench.call([GPUBENCH, "report", bench.report_path, "--format", "markdown"]).stdout
    sentence = f"Loss: {losses(run)[0]:#.5g} at step 1{rest}.\n"
    assert sentence in run.stdout and sentence in page


def test_nan_in_the_benchmarks_own_training_fails_a_lone_gpu(bench):
    options = f"--workloads train {SHAPE} --modes multi --np 1 --time 0.015"
    run = bench.run(options, simulator(1, "corrupt:0"), 3)
    assert run.result()["cause"] == "wrong-result" and "NaN" in run.result()["what"]
    assert "drain the node" in run.stderr and "learning" not in run.stderr
    assert judged(bench, 3) == ("FAIL", {"wrong-result"})


def test_two_replicas_that_diverge_still_point_at_the_hardware(bench):
    run = train(bench, f"{SMALL} --steps 3 --np 2", simulator(2, "drift:1"), 3)
    assert [blamed["rank"] for blamed in run.result()["blamed"]] == [0, 1]
    assert "has diverged" in run.stderr and "drain the node" in run.stderr


def test_a_stopped_run_resumes_bit_for_bit_and_at_another_rank_count(bench):
    options = f"{SMALL} --decay-steps 50 --checkpoint-every 3 --micro-batch 1"
    model = bench.directory / "stopped/model.safetensors"
    process = start(bench, f"{options} --np 2 --steps 1e8 --checkpoint stopped")
    wait_until(model.exists, "a checkpoint")
    process.send_signal(signal.SIGUSR1)
    first = bench.finish(process).report["training"]
    step = first["checkpoint_step"]
    assert (first["stopped_by"], len(first["loss"])) == ("SIGUSR1", step)
    shutil.copytree(model.parent, bench.directory / "copy")

    end = f"--steps {step + 4} --data text"
    rest = train(bench, f"{end} --np 2 --checkpoint stopped --resume")
    whole = train(bench, f"{options} {end} --np 2 --checkpoint whole --checkpoint-every 1000")
    assert first["loss"] + losses(rest) == losses(whole)
    assert [*contents(model.parent).values()] == [*contents(bench.directory / "whole").values()]
    alone = train(bench, f"{end} --checkpoint copy --resume")
    assert losses(alone) == pytest.approx(losses(rest), abs=1e-4)


def test_a_kill_in_the_middle_of_saving_leaves_a_checkpoint(bench):
    folder = bench.directory / "saved"
    process = start(
        bench, f"{SMALL} --width 128 --steps 1e8 --checkpoint saved --checkpoint-every 1"
    )
    wait_until((folder / "model.safetensors").exists, "a checkpoint")
    (worker,) = bench.processes("gpubench-worker")

    def caught():
        os.kill(worker, signal.SIGSTOP)
        wait_until(lambda: ") T" in open(f"/proc/{worker}/stat").read(), "it to stop")  # noqa: SIM115
        return any(folder.glob(".gpubench-partial-*")) or os.kill(worker, signal.SIGCONT)

    wait_until(caught, "a save")
    os.kill(worker, signal.SIGKILL)
    bench.finish(process, 4)
    step = int(header(folder / "model.safetensors")["__metadata__"]["step"]) + 1
    assert len(losses(train(bench, f"--data text --checkpoint saved --resume --steps {step}"))) == 1
    names = ["config.json", "model.safetensors", f"optimizer-{step}.safetensors"]
    assert [path.name for path in contents(folder)] == names


def test_a_hang_is_named_while_the_others_wait_for_its_gradients(bench):
    process = start(
        bench, f"{SMALL} --np 2 --steps 1e8 --timeout 3 --checkpoint saved --checkpoint-every 9"
    )
    wait_until((bench.directory / "saved/model.safetensors").exists, "a checkpoint")
    (worker,) = bench.processes(" 1:1")
    os.kill(worker, signal.SIGSTOP)
    result = bench.finish(process, 4).result(status="timeout")
    assert [blamed["rank"] for blamed in result["blamed"]] == [1]


def test_a_full_disk_leaves_the_last_checkpoint(bench):
    train(bench, f"{SMALL} --steps 1 --checkpoint saved")
    before = [*contents(bench.directory / "saved").values()]
    room = sum(map(len, before)) + len(before[2]) + 20000  # for the optimiser, but not the model
    script = f'mkdir disk && mount -t tmpfs -o size={room} none disk && cp saved/* disk && "$@"'
    under = [*namespaces("-m"), "sh", "-c", f"{script}; s=$?; cp -r disk after; exit $s", "sh"]
    run = train(bench, "--data text --checkpoint disk --resume --steps 2", under, 5)
    assert "No space left on device; the checkpoint of step 1 is whole" in run.stderr
    assert run.report["status"] == "failed"
    assert [*contents(bench.directory / "after").values()] == before


def has_open(pid, path):
    with contextlib.suppress(OSError):
        return any(fd.readlink() == path for fd in Path(f"/proc/{pid}/fd").iterdir())


def test_resuming_reads_the_checkpoint_only_once_it_has_the_lock(bench):
    folder, later = bench.directory / "saved", bench.directory / "later"
    train(bench, f"{SMALL} --steps 1 --checkpoint saved")
    train(bench, f"{SMALL} --steps 3 --checkpoint later")
    last_job = os.open(folder, os.O_RDONLY)
    fcntl.flock(last_job, fcntl.LOCK_EX)
    process = start(bench, "--data text --checkpoint saved --resume --steps 4")
    wait_until(lambda: has_open(process.pid, folder), "it to ask for the lock")
    for path in later.iterdir():
        path.replace(folder / path.name)
    os.close(last_job)
    resumed = bench.finish(process).report["training"]
    assert (resumed["first_step"], len(resumed["loss"])) == (4, 1)


def test_a_checkpoint_that_is_replaced_while_it_is_loaded_is_refused(bench):
    """The worker is a script that does what a run that is saving there would."""
    train(bench, f"{SMALL} --steps 1 --checkpoint saved")
    for name in "gpubench", "gpubench-helper":
        shutil.copy(BUILD / name, bench.directory)
    worker = bench.directory / "gpubench-worker-cpu"
    worker.write_text(
        '#!/bin/sh\n[ "$1" != lanes ] || { cp saved/model.* new; mv new saved/model.*; }\n'
        f'exec "{BUILD / worker.name}" "$@"\n'
    )
    worker.chmod(0o755)
    options = "train --backend cpu --np 1 --init saved --steps 0 --eval text -o /dev/null"
    run = bench.call(["./gpubench", *options.split()], 5)
    assert "the checkpoint in saved was replaced while it was being read" in run.stderr


def test_data_that_is_truncated_during_training_is_named(bench):
    process = start(bench, f"{SMALL} --np 2 --steps 1e8 --checkpoint saved --checkpoint-every 3")
    wait_until((bench.directory / "saved/model.safetensors").exists, "a checkpoint")
    os.truncate(bench.directory / "text", len(TEXT) // 2)
    run = bench.finish(process, 5)
    assert "text was truncated while in use" in run.stderr and "dmesg" not in run.stderr
    assert run.report["status"] == "failed"


@pytest.mark.parametrize("taken", [False, True])
def test_a_checkpoint_folder_that_goes_is_made_again_unless_it_is_anothers(bench, taken):
    folder = bench.directory / "saved"
    train(bench, f"{SMALL} --steps 1 --checkpoint saved")
    process = start(
        bench, f"{SMALL} --steps 1e8 --checkpoint saved --resume --checkpoint-every 1000000"
    )
    assert any(" loss " in line for line in process.stderr)
    shutil.rmtree(folder)
    if taken:
        folder.mkdir()
        (folder / "model.safetensors").write_text("another run's")
    process.send_signal(signal.SIGUSR1)
    run = bench.finish(process, 5 if taken else 0)
    step = run.report["training"]["checkpoint_step"]
    if taken:
        (note,) = [note for note in run.report["notes"] if "cannot save" in note]
        assert "was removed or replaced" in note and note.endswith("step 1 is gone")
        assert step is None and [*contents(folder).values()] == [b"another run's"]
    else:
        assert int(header(folder / "model.safetensors")["__metadata__"]["step"]) == step > 1


def test_token_files_and_starting_from_a_checkpoint(bench):
    tokens = array("H", list(TEXT)).tobytes()
    (bench.directory / "nano.bin").write_bytes(tokens)
    llmc = struct.pack("<3i", 20240520, 1, len(TEXT)).ljust(1024, b"\0") + tokens
    (bench.directory / "llmc").write_bytes(llmc)
    first = train(bench, f"{SMALL} --steps 2 --eval nano.bin --checkpoint saved").report["training"]
    tensors = header(bench.directory / "saved/model.safetensors")
    assert tensors["transformer.h.1.attn.c_attn.weight"]["shape"] == [16, 48]
    again = train(bench, "--init saved --steps 0 --eval llmc").report["training"]
    assert (again["eval_loss"], again["loss"]) == (first["eval_loss"], [])


def test_bad_input_gets_one_message_and_damages_nothing(bench):
    train(bench, f"{SMALL} --steps 1 --checkpoint saved")
    here = bench.directory
    (here / "empty").touch()
    (here / "short").write_bytes(TEXT[:12])
    (here / "large.bin").write_bytes(array("H", [1] * 40 + [256]).tobytes())
    for name, file, spoil in [
        ("cut", "model.safetensors", lambda data: data[:-4]),
        ("rotten", "optimizer-1.safetensors", lambda data: data[:-1] + b"\x3f"),
        ("crossed", "model.safetensors", lambda data: data.replace(b"[0,64]", b"[4,68]")),
        ("wider", "config.json", lambda data: data.replace(b"\t16,", b"\t32,")),
    ]:
        shutil.copytree(here / "saved", here / name)
        (here / name / file).write_bytes(spoil((here / name / file).read_bytes()))
    shutil.copytree(here / "saved", here / "piped", ignore=shutil.ignore_patterns("*.json"))
    os.mkfifo(here / "piped/config.json")
    before = contents(here)
    fresh, resume = f"{SMALL} --checkpoint new", "--data text --steps 2 --resume --checkpoint"
    for options, words in [
        (f"{fresh} --data empty", "empty is empty"),
        (f"{fresh} --eval short", "it has 12 tokens, and a context of 12 needs 13"),
        (f"{fresh} --data large.bin", "token 256 at index 40, outside the vocabulary of 256"),
        (f"{fresh} --gpus-per-rank 3", "3 ranks cannot share a batch of 4"),
        (f"{fresh} --layers 1000 --width 32768", "the model does not fit"),
        (f"{SMALL} --checkpoint saved", "holds a model already"),
        (f"{SMALL} -o text", "-o would replace text"),
        (f"{resume} new", "new holds no checkpoint to resume"),
        (f"{resume} piped", "piped/config.json is a pipe"),
        (f"{resume} cut", "model.safetensors is truncated"),
        (f"{resume} rotten", "do not match their checksum"),
        (f"{resume} crossed", "its tensors overlap or leave gaps"),
        (f"{resume} wider", "does not match config.json"),
        (f"{resume} saved --heads 4", "it has --heads 2, not 4"),
    ]:
        said = train(bench, f"{options} --backend cpu", status=2).stderr.splitlines()
        (message,) = [line for line in said if "warning" not in line]
        assert words in message
        assert contents(here) == before and not (here / "new").exists()


def test_sigterm_to_every_process_still_saves(bench):
    process = start(bench, f"{SMALL} --steps 1e8 --checkpoint saved --checkpoint-every 1000000")
    assert any(line.startswith("step") or " loss " in line for line in process.stderr)
    for pid in [*bench.processes("gpubench-worker"), process.pid]:
        os.kill(pid, signal.SIGTERM)
    assert bench.finish(process, -signal.SIGTERM).report["training"]["checkpoint_step"] > 0
    page = bench.call([GPUBENCH, "report", bench.report_path, "--format", "markdown"]).stdout
    assert "Loss: " in page


def test_four_sound_gpus_do_not_diverge_and_resume_in_their_type(bench):
    options = f"{SMALL} --layers 1 --checkpoint saved --np 4"
    train(bench, f"{options} --steps 2 --dtype f32", simulator(4))
    resumed = train(bench, f"{options} --steps 3 --resume", simulator(4))
    assert resumed.result()["dtype"] == "f32"
