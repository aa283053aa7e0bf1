"""accept on simulated GPUs: every fault is named, and nobody else."""

import contextlib
import json
import os
import signal
import socket
import time
from xml.etree import ElementTree

from bench import GPUBENCH, PATIENCE, SCHEMA, mpirun, several_hosts, simulator, wait_until

QUICK = "--time 0.015 --size 64K --shape 48 --timeout 5"


def start(bench, options, under, env=None):
    words = [GPUBENCH, "accept", "-o", bench.report_path, *f"{QUICK} {options}".split()]
    return bench.spawn([*under, *words], env)


def accept(bench, options, under, status, env=None):
    run = bench.finish(start(bench, options, under, env), status)
    assert run.report["status"] == ("failed" if status else "ok")
    return run


def on_hosts(bench, hosts, gpus, *faults):
    network, env = several_hosts(bench)
    slots = ",".join(f"{host}:{gpus}" for host in hosts)
    return [*network, *simulator(gpus, *faults), *mpirun(len(hosts) * gpus, "--host", slots)], env


def verdicts(acceptance):
    return {node["host"]: node["verdict"] for node in acceptance["nodes"]}


def causes_by_gpu(run):
    """What one node's GPUs are accused of, by their numbers in the simulator."""
    (node,), (facts,) = run.report["acceptance"]["nodes"], run.report["nodes"]
    numbers = {(gpu["uuid"], gpu["pci"]): i for i, gpu in enumerate(facts["gpus"])}
    causes = {}
    for problem in node["problems"]:
        assert problem["uuid"] in run.stdout and problem["pci"] in run.stdout
        causes.setdefault(numbers[problem["uuid"], problem["pci"]], set()).add(problem["cause"])
    return causes


def test_a_healthy_node_passes_live_and_from_its_report(bench):
    port = bench.directory / "root/sys/class/infiniband/mlx5_0/ports/1"
    port.mkdir(parents=True)
    (port / "state").write_text("4: ACTIVE\n")
    options = "--write-criteria site.json --failed-nodes failed --format junit"
    env = {"GPUBENCH_SYSROOT": bench.directory / "root"}
    run = accept(bench, options, simulator(2, "power-capped"), 0, env)
    (node,) = run.report["acceptance"]["nodes"]
    assert node["tests"] == run.report["accept"]["tests"] and len(node["tests"]) == 12
    assert list(run.report["accept"]["seconds"]) == node["tests"]
    assert {result["transport"] for result in run.results()} == {None, "nccl"}
    assert not list(ElementTree.fromstring(run.stdout).iter("failure"))
    assert (bench.directory / "failed").read_text() == ""
    assert json.loads((bench.directory / "site.json").read_text())["ports_per_node"] == 1

    saved = [GPUBENCH, "accept", bench.report_path]
    assert bench.call([*saved, "--format", "json"]).json == run.report["acceptance"]
    assert "not applied" not in bench.call([*saved, "--criteria", "site.json"]).stdout


def test_gpus_that_corrupt_crash_hang_or_lag_are_each_named(bench):
    faults = ["corrupt:0", "slow:1", "crash:2", "throttled:3", "narrow-pcie:4", "hang:5"]
    run = accept(bench, "--tests memory,h2d --time 0.15", simulator(8, *faults), 3)
    assert causes_by_gpu(run) == {
        0: {"wrong-result"},
        1: {"slow"},
        2: {"gpu-crash"},
        3: {"throttled"},
        4: {"narrow-pcie", "slow"},
        5: {"gpu-hang"},
    }
    assert sum(result["id"].endswith("/attempt=2") for result in run.results()) == 2


def test_what_goes_wrong_during_the_test_is_named_and_the_rest_go_on(bench):
    faults = ["corrupt-copy:0", "xid=48:1", "ecc-rising:2", "nvlink-errors:3", "nvlink-down:4"]
    run = accept(bench, "--tests h2d,d2h,allreduce", simulator(6, *faults, "busy=60:5"), 3)
    assert causes_by_gpu(run) == {
        0: {"wrong-result"},
        1: {"xid"},
        2: {"counter"},
        3: {"counter"},
        4: {"nvlink-down"},
        5: {"leftover-process"},
    }
    steps = [(result["variant"], result["status"], result["gpus"]) for result in run.results()]
    assert steps == [("h2d", "wrong", 5), ("h2d", "ok", 4), ("d2h", "ok", 4), ("sum", "ok", 4)]


def test_failed_nodes_are_dropped_and_the_others_tested(bench):
    faults = ["init=999@a", "missing:1@c", "crash-connect:0@d"]
    under, env = on_hosts(bench, "abcde", 2, *faults)
    options = "--tests allreduce,pairs,cluster --failed-nodes failed --node-reports nodes"
    run = accept(bench, options, under, 4, env)
    expected = {"a": "FAIL", "b": "PASS", "c": "FAIL", "d": "FAIL", "e": "PASS"}
    assert verdicts(run.report["acceptance"]) == expected
    assert (bench.directory / "failed").read_text() == "a\nc\nd\n"
    nodes = {node["host"]: node["problems"] for node in run.report["acceptance"]["nodes"]}
    assert [(p["cause"], p["pci"]) for p in nodes["c"]] == [("gpu-count", "0000:26:00.0")]
    assert [(p["cause"], p["pci"]) for p in nodes["d"]] == [("crash", "0000:1a:00.0")]
    assert all(result["gpus"] == result["ranks"] for result in run.results())
    assert {lane["host"] for lane in run.results()[-1]["per_rank"]} == {"b", "e"}

    merged = bench.call([GPUBENCH, "accept", "nodes", "--format", "json"], 4).json
    assert merged["nodes"] == run.report["acceptance"]["nodes"]


def test_a_hang_between_two_nodes_is_traced_to_one(bench):
    under, env = on_hosts(bench, "abc", 1, "hang-network@b")
    run = accept(bench, "--tests pairs,cluster --timeout 3", under, 4, env)
    assert verdicts(run.report["acceptance"]) == {"a": "PASS", "b": "FAIL", "c": "PASS"}
    assert run.report["acceptance"]["problems"] == []


def test_a_dead_second_port_is_traced_to_its_node_beside_a_smaller_one(bench):
    """It is b's partners that report the error. The log settings in NCCL's file would each hide
    that d is on sockets."""
    (bench.directory / "nccl.conf").write_text(
        "NCCL_ALGO=Ring\nNCCL_DEBUG=INFO\nNCCL_DEBUG_SUBSYS=NET\nNCCL_DEBUG_FILE=log.%h.%p\n"
    )
    network, env = several_hosts(bench)
    under = [*network, *simulator(2, "dead-network:1@b", "sockets@d")]
    under += mpirun(7, "--host", "a:2,b:2,c:2,d:1", "-x", "NCCL_CONF_FILE=nccl.conf")
    run = accept(bench, "--tests pairs --pair-rounds 1", under, 4, env)
    assert verdicts(run.report["acceptance"]) == {
        "a": "PASS",
        "b": "FAIL",
        "c": "PASS",
        "d": "UNTESTED",
    }
    assert run.report["run"]["environment"]["NCCL_ALGO"] == "Ring"
    assert run.results()[0]["network"]["hosts_on_sockets"] == ["d"]
    assert any("network Socket" in log.read_text() for log in bench.directory.glob("log.d.*"))


def test_when_mpi_dies_the_nodes_own_reports_remain(bench):
    under, env = on_hosts(bench, "abc", 1, "slow@b", "hang-network")
    process = start(bench, "--tests memory,pairs --timeout 100 --node-reports nodes", under, env)
    parts = [bench.directory / f"nodes/{host}.json" for host in "abc"]
    wait_until(lambda: all("attempt=2" in p.read_text() for p in parts), "saving")
    os.kill(bench.ranks("gpubench accept")[0].pid, signal.SIGKILL)
    assert bench.finish(process, None).status != 0
    assert {rank["host"] for rank in json.loads(parts[2].read_text())["ranks"]} == {"c"}

    merged = bench.call([GPUBENCH, "accept", *parts, "--format", "json"], 1).json
    assert verdicts(merged) == {"a": "UNTESTED", "b": "FAIL", "c": "UNTESTED"}
    assert "pairs did not run" in merged["nodes"][0]["problems"][0]["text"]
    assert "no report holds" in bench.call([GPUBENCH, "accept", *parts[1:]], 1).prose


def test_a_host_that_freezes_is_singled_out_and_the_job_ends(bench):
    hosts = [socket.gethostname().partition(".")[0], "b", "c"]  # mpirun runs on the first
    under, env = on_hosts(bench, hosts, 1, "memory=4")
    options = "--tests burn --burn 10m --timeout 2 --node-reports nodes"
    process = start(bench, options, under, env)
    wait_until(lambda: len(bench.processes("gpubench-worker-cuda lanes")) == 3, "the burn")
    time.sleep(1)
    rank = bench.ranks("gpubench accept")[1]
    frozen = rank.parent, rank.pid  # its parent is mpirun's daemon on that host
    try:
        for pid in frozen:
            os.kill(pid, signal.SIGSTOP)
        process.wait(PATIENCE)
    finally:
        for pid in frozen:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    assert bench.finish(process, None).status != 0
    for saved in "nodes", bench.report_path:
        merged = verdicts(bench.call([GPUBENCH, "accept", saved, "--format", "json"], 4).json)
        assert merged.pop("b") == "FAIL" and list(merged.values()) == ["UNTESTED"] * 2


def test_an_earlier_runs_node_reports_do_not_outlive_a_run_that_dies(bench):
    options, part = "--tests memory --node-reports nodes", bench.directory / "nodes"
    accept(bench, options, simulator(1), 0)
    (earlier,) = [path.read_text() for path in part.iterdir()]
    bench.finish(start(bench, f"{options} --size 1K,2K", simulator(1)), 2)
    assert [path.read_text() for path in part.iterdir()] == [earlier]
    process = start(bench, f"{options} --timeout 100", [*simulator(1, "hang-init"), *mpirun(1)])
    wait_until(lambda: any("incomplete" in p.read_text() for p in part.glob("*.json")), "the start")
    process.terminate()
    bench.finish(process, None)
    assert (
        bench.call([GPUBENCH, "accept", part, "--format", "json"], 5).json["verdict"] == "UNTESTED"
    )
    SCHEMA.validate(json.loads(next(part.glob("*.json")).read_text()))


def test_a_gpu_without_a_rank_is_untested_and_a_rank_without_a_gpu_shares_none(bench):
    run = accept(bench, "--tests memory --np 1", simulator(2), 1)
    assert causes_by_gpu(run) == {1: {"not-run"}} and "UNTESTED" in run.stdout
    run = accept(bench, "--tests memory --np 2", simulator(2, "missing:1"), 1)
    assert "it has 1 GPU; expected 2" in run.prose and run.result()["ranks"] == 1


def test_what_the_job_itself_prevents_fails_no_node(bench):
    run = accept(bench, "--tests allreduce", [*simulator(2, "isolate"), *mpirun(2)], 1)
    assert "UNTESTED: of 1" in run.stdout and "--gpu-bind=none" in run.prose
    run = accept(bench, "--tests allreduce", simulator(2, "nccl-connect=5"), 4)
    assert "UNTESTED: of 1" in run.stdout and "test it beside a sound node" in run.prose
    run = accept(bench, "--tests memory --np 2", simulator(2), 1, {"CUDA_VISIBLE_DEVICES": "0"})
    assert "UNTESTED: of 1" in run.stdout and "only 1 of its 2 GPUs" in run.prose
    run = accept(bench, "--tests memory --devices 0,1", simulator(1), 1)
    assert "UNTESTED: of 1" in run.stdout and "visible-list" in run.stdout


def test_a_burn_checks_every_result_and_sees_decay(bench):
    """A pass has 11 products. The shortest burn has two passes before its other types, and two
    after."""
    faults = ["memory=1", "corrupt-once=10:0", "fade=60:1"]
    run = accept(bench, "--tests burn --burn 1ms --shape 64", simulator(3, *faults), 3)
    causes = causes_by_gpu(run)
    assert causes.keys() == {0, 1} and causes[0] == {"wrong-result"} and "decay" in causes[1]
    result = run.result(status="ok", dtype="bf16")
    assert result["memory"]["high_water_bytes"] > 0.87 * 2**20
    assert result["burn"]["operations_checked"] > 44


def test_the_cpu_is_used_only_when_asked_for(bench):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    run = accept(bench, "--np 1", [], 5, hidden)
    assert run.report["backend"] == "cuda" and run.results() == []

    run = accept(bench, "--backend cpu --np 2 --burn 0.1 --tests allreduce", [], 0)
    assert "no GPU was tested" in run.prose
    if len(run.report["ranks"]) == 2:  # they had a core each
        ran = [result["workload"] for result in run.results()]
        assert ran == ["allreduce", "matmul", "matmul", "patterns", "allreduce"]
        assert run.statuses(transport="mpi") == {"ok"}


def test_training_runs_when_it_is_named(bench):
    run = accept(bench, "--backend cpu --np 1 --tests train --timeout 60", [], 0)
    (figure,) = run.report["acceptance"]["figures"]
    assert (figure["test"], figure["unit"]) == ("train", "tokens/s")
    assert figure["median"] == run.result()["per_rank"][0]["value"]
