"""accept on saved reports: the state of nodes, and what did not run."""

import json

import pytest
from fleets import UNLISTED, Fleet, failure
from verdicts import accept, found, gpu, notes, only


def port(node):
    return node["ports"][2]


@pytest.mark.parametrize(
    ("part", "change", "grade", "cause", "words"),
    [
        (gpu, {"counters": {"ecc_uncorrected": 1}}, "fail", "counter", "ecc_uncorrected rose by 1"),
        (gpu, {"counters": {"pcie_replays": 3}}, "warning", "counter", "pcie_replays"),
        (gpu, {"xids": [79]}, "fail", "xid", "fell off the bus"),
        (gpu, {"xids": [45]}, "warning", "xid", "Xid 45"),
        (gpu, {"xids": [94]}, "warning", "xid", "Xid 94"),
        (gpu, {"xids": [121]}, "warning", "xid", "Xid 121"),
        (gpu, {"xids": [137]}, "warning", "xid", "Xid 137"),
        (gpu, {"xids": [999]}, "untested", "xid", "Xid 999"),
        (gpu, {"nvlinks": 17}, "fail", "nvlink-down", "17 active NVLinks; expected 18"),
        (gpu, {"lost": True}, "fail", "off-the-bus", "fell off"),
        (port, {"counters": {"symbol_error": 11}}, "fail", "counter", "port mlx5_2:1 rose by 11"),
        (port, {"counters": {"symbol_error": 1}}, "warning", "counter", "within the 10 allowed"),
        (gpu, {"counters": {"ecc_corrected": 1}}, "warning", "counter", "ecc_corrected rose by 1"),
        (port, {"state": "DOWN"}, "fail", "port-lost", "from ACTIVE to DOWN"),
        (port, {"state": "INIT", "was_active": False}, "fail", "port-count", "mlx5_2:1 is INIT"),
        (port, {"gigabits": 200}, "fail", "port-rate", "200 Gb/s; expected 400"),
        (lambda node: node["versions"], {"nccl": "2.27.3"}, "fail", "version", "2.27.3"),
        (lambda node: node, {"unwatched": "NVML hung"}, "untested", "not-run", "NVML hung"),
    ],
)
def test_the_state_of_gpus_and_ports_counts(bench, part, change, grade, cause, words):
    report = Fleet(4).run()
    part(report["nodes"][2]).update(change)
    verdict = accept(bench, report)
    assert found(verdict) == {("node3", grade, cause, "health")} and words in only(verdict)["text"]
    assert only(verdict)["uuid"] == ("GPU-00000015" if part is gpu else None)


@pytest.mark.parametrize(
    ("counter", "allowed", "period"),
    [("ecc_corrected", 10_000, 86_400), ("nvlink_errors", 5000, 50)],
)
def test_corrected_errors_are_allowed_for_by_time_or_by_the_criteria(
    bench, counter, allowed, period
):
    report = Fleet(1).run()
    gpu(report["nodes"][0])["counters"][counter] = allowed
    assert only(accept(bench, report, status=0))["grade"] == "warning"
    gpu(report["nodes"][0])["counters"][counter] += 1
    assert only(accept(bench, report))["grade"] == "fail"
    accept(bench, report, criteria={"counters": {counter: allowed + 1}}, status=0)
    assert only(accept(bench, report, criteria={"tolerate": ["counter"]}))["grade"] == "warning"
    report["nodes"][0]["watched_seconds"] = 2 * period
    accept(bench, report, status=0)


def alone(host, gpus):
    """The report of a node that was tested by itself."""
    report = Fleet(1, gpus, model=UNLISTED).run()
    report["nodes"][0]["ports"] = []
    text = json.dumps(report)
    return json.loads(text.replace("node1", host).replace("GPU-", f"GPU-{host}-"))


@pytest.mark.parametrize(
    ("counts", "failed"), [((8, 7), [1]), ((8, 8, 7, 7), [2, 3]), ((8, 8, 4, 4), [])]
)
def test_nodes_that_were_tested_apart_are_merged(bench, counts, failed):
    verdict = accept(bench, *(alone(f"h{i}", gpus) for i, gpus in enumerate(counts)))
    assert found(verdict) == {(f"h{i}", "fail", "gpu-count", "health") for i in failed}
    assert all(verdict["nodes"][i]["problems"][0]["pci"] == "0000:88:00.0" for i in failed)
    assert "network between the nodes was not tested" in notes(verdict)


@pytest.mark.parametrize(
    ("gpus", "installed", "grade"), [(7, 8, "untested"), (4, 8, "untested"), (6, 7, "fail")]
)
def test_a_node_that_the_job_got_only_part_of_is_untested(bench, gpus, installed, grade):
    reports = [alone(f"h{i}", count) for i, count in enumerate((8, 8, gpus, gpus))]
    for report in reports[2:]:
        report["nodes"][0]["gpus_installed"] = installed
    assert {p[:2] for p in found(accept(bench, *reports))} == {("h2", grade), ("h3", grade)}


def test_what_did_not_run_is_never_a_pass(bench):
    def judge(change, **more):
        report = Fleet(2).run()
        change(report)
        return found(accept(bench, report, **more))

    def both(test):
        return {(host, "untested", "not-run", test) for host in ("node1", "node2")}

    def result(report, workload):
        return next(r for r in report["results"] if r["workload"] == workload)

    assert judge(lambda r: r["results"].pop()) == both("cluster")
    assert judge(lambda r: result(r, "matmul").update(gpus=2)) == both("matmul")
    assert judge(lambda r: result(r, "allgather").update(transport="mpi")) == both("allgather")
    assert judge(lambda r: result(r, "vecadd")["per_rank"].pop()) == {
        ("node2", "untested", "not-run", "memory")
    }
    assert judge(lambda r: r["accept"]["hosts"].append("node3")) == {
        ("node3", "untested", "not-run", "health")
    }
    assert judge(lambda r: r.update(status="incomplete")) == both("health")
    assert judge(lambda r: r.pop("nodes")) == both("health")
    assert judge(lambda r: r.pop("nodes"), options=["--tests", "memory,pairs"]) == set()
    assert judge(lambda r: None, options=["--tests", "burn"]) == both("burn")
    other_size = {"floors": [{"test": "memory", "min": 1, "size": "4G"}]}
    assert judge(lambda r: None, criteria=other_size) == both("memory")


@pytest.mark.parametrize(
    ("workload", "hosts", "expected"),
    [
        ("alltoall", 2, {("node1", "fail"), ("node2", "fail")}),
        ("alltoall", 3, {(host, "untested") for host in ("node1", "node2", "node3", None)}),
        ("allreduce", 2, {(None, "fail")}),
    ],
)
def test_a_hang_that_nodes_share_is_not_put_down_to_each(bench, workload, hosts, expected):
    """The last allreduce is the whole cluster's."""
    fleet = Fleet(3)
    last = [r for r in fleet.run()["results"] if r["workload"] == workload][-1]
    hung = failure("timeout", "no progress for 60 s.", fleet.lanes[: 8 * hosts])
    fleet.report["results"].append(last | hung | {"id": f"{last['id']}/attempt=2"})
    assert {problem[:2] for problem in found(accept(bench, fleet.report, status=4))} == expected


@pytest.mark.parametrize(
    ("nodes", "failing", "cause", "grade"),
    [
        (3, 3, "nccl-error", "untested"),
        (3, 2, "nccl-error", "fail"),
        (1, 1, "nccl-setup", "untested"),
        (1, 1, "nccl-error", "untested"),
        (2, 1, "nccl-setup", "fail"),
    ],
)
def test_an_error_that_hits_each_node_in_turn_fails_none(bench, nodes, failing, cause, grade):
    fleet = Fleet(nodes)
    fleet.report["accept"]["tests"] = ["allreduce"]
    for i, host in enumerate(fleet.hosts[:failing]):
        crash = failure("crashed", "NCCL failed.", fleet.lanes_of(host), cause=cause)
        crash |= {"phase": "NCCL connect", "nodes": nodes - i}
        fleet.measure_groups("allreduce", [], 0).update(crash)
    fleet.measure_groups("allreduce", [[host] for host in fleet.hosts[failing:]], 468)
    problems = {p[:2] for p in found(accept(bench, fleet.report, status=4))}
    shared = [None] if failing == nodes > 1 else []
    assert problems == {(host, grade) for host in fleet.hosts[:failing] + shared}


def test_a_slow_pair_that_has_no_other_partners_fails_neither_node(bench):
    verdict = accept(bench, Fleet(2).run(2), criteria={"floors": [{"test": "pairs", "min": 500}]})
    assert found(verdict) == {(h, "untested", "below-floor", "pairs") for h in ("node1", "node2")}
