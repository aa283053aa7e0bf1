"""accept drains a node only for its own faults, and goes by causes, not by messages."""

import contextlib
import json
import os
import signal
import time

import pytest
from bench import GPUBENCH, SCHEMA, mpirun, simulator
from fleets import Fleet, failure
from release import FILES, without_prose
from verdicts import accept, found, only

FAILED_NODES = ["--failed-nodes", "failed"]
NO_CODE = {"cause": "no-kernel-image", "library": "cuda", "code": 209}
NO_MEMORY = {"cause": "out-of-memory", "library": "cuda", "code": 2}
ECC = {"cause": "ecc", "library": "cuda", "code": 214}
MESSAGES = {"reason", "what", "text", "evidence", "fix", "errors", "warnings", "notes"}


def drained(bench):
    return (bench.directory / "failed").read_text().split()


def run_live(bench, fault, status, tests="memory"):
    words = [GPUBENCH, "accept", "-o", bench.report_path, *FAILED_NODES, "--tests", tests]
    words += "--time 0.015 --size 64K --timeout 5".split()
    return bench.call([*simulator(2, fault), *mpirun(2), *words], status).report


def as_first_release(value):
    """Without the members that carry a failure as data."""
    if isinstance(value, list):
        return [as_first_release(item) for item in value]
    if not isinstance(value, dict):
        return value
    later = {"library", "code", "what", "error_details"}
    later |= {"pci"} if "evidence" in value else {"cause"}
    return {key: as_first_release(item) for key, item in value.items() if key not in later}


@pytest.mark.parametrize(
    ("fault", "verdict", "cause", "party"),
    [
        ("launch=209", "UNTESTED", "no-kernel-image", "build"),
        ("context=2", "UNTESTED", "out-of-memory", "other-user"),
        ("busy=100", "UNTESTED", "out-of-memory", "other-user"),
        ("launch=214", "FAIL", "ecc", "hardware"),
    ],
)
def test_only_a_nodes_own_fault_drains_it(bench, fault, verdict, cause, party):
    report = run_live(bench, fault, 1)
    live = report.pop("acceptance")
    hosts = [live["nodes"][0]["host"]] if verdict == "FAIL" else []
    assert (live["verdict"], drained(bench)) == (verdict, hosts)
    problems = [p for p in live["nodes"][0]["problems"] if p["cause"] == cause]
    assert len({p["pci"] for p in problems}) == 2
    assert {(p["party"], p["library"]) for p in problems} == {(party, "cuda")}
    assert all(p["text"].endswith(p["next_step"]) for p in problems)
    for saved in report, as_first_release(report):
        assert accept(bench, saved, options=FAILED_NODES, status=1) == live
        assert drained(bench) == hosts


@pytest.mark.parametrize(
    ("victim", "faults", "how"),
    [
        ("worker-cuda probe", ["hang-init"], "SIGKILL"),
        ("helper survey", ["hang-nvml"], "SIGSTOP"),
        ("worker-cuda check", ["hang:1"], "SIGTERM"),
        (" 1:1", [], "SIGKILL"),  # the worker of rank 1
        (" 1:1", [], "SIGSTOP"),
    ],
)
def test_a_worker_that_is_killed_or_stopped_from_outside_drains_no_node(bench, victim, faults, how):
    """The faults only keep a short-lived victim there until the signal comes."""
    words = [GPUBENCH, "accept", "-o", bench.report_path, *FAILED_NODES, "--tests", "memory"]
    words += "--time 1.5 --size 64K --timeout 5".split()
    process = bench.spawn([*simulator(2, *faults), *mpirun(2), *words])
    while process.poll() is None:
        for pid in bench.processes(victim):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, getattr(signal, how))
        time.sleep(0.1)
    (node,) = bench.finish(process, 4).report["acceptance"]["nodes"]
    assert (node["verdict"], drained(bench)) == ("UNTESTED", [])
    assert "signalled" in {p.get("root_cause", p["cause"]) for p in node["problems"]}


def crash_in_matmul(fleet, blamed, **cause):
    """Adds a crashed result to a fleet that has not yet run matmul."""
    crash = failure("crashed", "error in matmul.", blamed, **cause)
    fleet.measure_gpus("matmul").update(crash | {"phase": "measure"})


@pytest.mark.parametrize(("cause", "party"), [(NO_CODE, "build"), (NO_MEMORY, "other-user")])
def test_a_crash_that_is_not_the_nodes_fault_keeps_its_cause_and_exit_status(bench, cause, party):
    fleet = Fleet(3)
    crash_in_matmul(fleet, fleet.lanes[8:9], **cause)
    verdict = accept(bench, fleet.run(), options=FAILED_NODES, status=4)
    assert found(verdict) == {("node2", "untested", "crash", "matmul")} and drained(bench) == []
    problem = only(verdict)
    assert (problem["root_cause"], problem["code"]) == (cause["cause"], cause["code"])
    assert problem["party"] == party and problem["next_step"] in problem["text"]
    SCHEMA.validate(fleet.report | {"acceptance": verdict})


def test_a_crash_in_a_report_of_the_first_release_is_judged_by_its_code(bench):
    released = (FILES / "accept/nccl-internal-error.json").read_text()
    for code, failed in (209, []), (2, []), (214, ["node1"]):
        report = json.loads(released.replace("(NCCL error 3)", f"(CUDA error {code})"))
        assert "cause" not in report["results"][-1]
        accept(bench, report, options=FAILED_NODES, status=4)
        assert drained(bench) == failed


def test_a_bad_build_on_one_node_does_not_excuse_a_bad_gpu_on_another(bench):
    fleet = Fleet(2)
    crash_in_matmul(fleet, [fleet.lanes[0], fleet.lanes[8] | ECC], **NO_CODE)
    verdict = accept(bench, fleet.report, options=FAILED_NODES, status=4)
    assert [node["verdict"] for node in verdict["nodes"]] == ["UNTESTED", "FAIL"]
    assert drained(bench) == ["node2"]


def reworded(value, words, is_message=False):
    if isinstance(value, dict):
        return {key: reworded(item, words, key in MESSAGES) for key, item in value.items()}
    if isinstance(value, list):
        return [reworded(item, words, is_message) for item in value]
    return words if is_message and isinstance(value, str) else value


@pytest.mark.parametrize(
    ("fault", "tests", "status"),
    [
        ("nccl-connect=2", "allreduce", 4),
        ("nccl-connect=3", "allreduce", 4),
        ("corrupt-copy:1", "h2d", 3),
        ("launch=209:0", "memory", 1),
        ("ecc=1:1", "memory", 1),
        ("isolate", "allreduce", 1),
    ],
)
def test_rewording_every_message_changes_no_verdict_grade_or_cause(bench, fault, tests, status):
    report = run_live(bench, fault, status, tests)
    host = report["ranks"][0]["host"]
    report["errors"] = ["a worker failed as it ended"]
    report["error_details"] = [{"host": host} | NO_CODE]
    expected = without_prose(accept(bench, report))
    misleading = (
        f"rank 0 on elsewhere, GPU {report['ranks'][0]['device']['pci']}: (NCCL error 2) "
        "(CUDA error 214). Next: use srun --gpus-per-node=N --gpu-bind=none"
    )
    for words in "something else", misleading:
        assert without_prose(accept(bench, reworded(report, words))) == expected
