"""accept's judgement, on made-up reports."""

import csv
import io
import json
import sys
from xml.etree import ElementTree

import pytest
from bench import GPUBENCH, ROOT, mpirun

sys.path.insert(0, str(ROOT / "scripts"))
from fleets import UNLISTED, Fleet


def accept(bench, *reports, criteria=None, options=(), status=None, form="json"):
    paths = [bench.directory / f"saved-{i}.json" for i in range(len(reports))]
    for path, report in zip(paths, reports, strict=True):
        path.write_text(json.dumps(report))
    if criteria is not None:
        (bench.directory / "criteria.json").write_text(json.dumps(criteria))
        options = [*options, "--criteria", "criteria.json"]
    run = bench.call([GPUBENCH, "accept", *paths, "--format", form, *options], status)
    if form != "json":
        return run
    assert (run.status == 0) == (run.json["verdict"] == "PASS"), run.stdout
    return run.json


def found(verdict):
    """Every problem, as host, grade, cause and test."""
    nodes = [*verdict["nodes"], {"host": None, "problems": verdict["problems"]}]
    return {
        (node["host"], problem["grade"], problem["cause"], problem["test"])
        for node in nodes
        for problem in node["problems"]
    }


def only(verdict):
    (problem,) = [problem for node in verdict["nodes"] for problem in node["problems"]]
    return problem


def notes(verdict):
    return " ".join(verdict["notes"])


def test_a_hundred_healthy_fleets_pass_though_some_gpus_are_a_tenth_below_the_median(bench):
    failures = far_below = 0
    for seed in range(100):
        fleet = Fleet(64, model=UNLISTED, seed=seed, scatter=0.03, noise=0.01)
        fleet.report["accept"]["tests"] = ["memory", "matmul", "allreduce"]
        verdict = accept(bench, fleet.run())
        failures += verdict["verdict"] != "PASS"
        far_below += any(f["lowest"] < 0.9 * f["median"] for f in verdict["figures"])
    assert failures <= 1 and far_below > 20


@pytest.mark.parametrize(
    ("test", "subject"),
    [("memory", 300), ("matmul", 300), ("peer", 300), ("alltoall", "node38"), ("pairs", "node38")],
)
def test_one_slow_part_of_512_gpus_is_named_and_nobody_else(bench, test, subject):
    fleet = Fleet(64, model=UNLISTED, scatter=0.01)
    fleet.speeds[test, subject] = 0.86
    verdict = accept(bench, fleet.run(2), options=["--failed-nodes", "failed"], status=1)
    assert found(verdict) == {("node38", "fail", "slow", test)}
    problem = only(verdict)
    assert problem["value"] / problem["expected"] == pytest.approx(0.86, abs=0.02)
    if subject == 300:
        assert (problem["uuid"], problem["pci"]) == ("GPU-0000012c", "0000:58:00.0")
    assert (bench.directory / "failed").read_text() == "node38\n"


def test_an_outlier_is_a_tenth_below_and_reproduced(bench):
    fleet = Fleet(4, model=UNLISTED)
    fleet.speeds["memory", 3], fleet.speeds["memory", 9] = 0.92, 0.7
    report = fleet.run()
    assert found(accept(bench, report)) == {("node2", "untested", "slow", "memory")}
    assert found(accept(bench, report, report)) == {("node2", "untested", "slow", "memory")}
    fleet.measure("memory")
    assert found(accept(bench, report)) == {("node2", "fail", "slow", "memory")}
    strict = accept(bench, report, criteria={"outlier_percent": 5})
    assert found(strict) == {(host, "fail", "slow", "memory") for host in ("node1", "node2")}
    fleet.speeds["memory", 9] = 1
    fleet.measure("memory")
    assert found(accept(bench, report, options=["--failed-nodes", "failed"])) == set()
    assert (bench.directory / "failed").read_text() == ""


@pytest.mark.parametrize("slow", [[1], [0, 2], [0, 1, 2, 3]])
def test_slow_gpus_do_not_hide_each_other_on_one_node(bench, slow):
    fleet = Fleet(1, gpus=2 * len(slow), model=UNLISTED)
    fleet.speeds |= {("matmul", rank): 0.6 for rank in slow}
    assert [p["rank"] for p in accept(bench, fleet.run(2))["nodes"][0]["problems"]] == slow


def test_on_the_cpu_an_outlier_fails_only_if_the_criteria_say_so(bench):
    fleet = Fleet(2, model="CPU")
    fleet.speeds["memory", 0] = 0.5
    for result in fleet.run(2)["results"]:
        result |= {"gpus": 0, "cores": 16} | ({"transport": "mpi"} if "transport" in result else {})
    for criteria, grade in ({}, "warning"), ({"outlier_percent": 10}, "fail"):
        report = fleet.report | {"backend": "cpu"}
        verdict = accept(bench, report, criteria=criteria, options=["--backend", "cpu"])
        assert found(verdict) == {("node1", grade, "slow", "memory")}


def test_unlike_gpus_are_not_held_against_each_other(bench):
    fleet = Fleet(4, model=UNLISTED)
    for device in [rank["device"] for rank in fleet.report["ranks"][:8]]:
        device["name"] = "Older GPU"
    for gpu in fleet.report["nodes"][0]["gpus"]:
        gpu["name"] = "Older GPU"
    fleet.speeds |= {("matmul", rank): 0.4 for rank in range(8)} | {("pairs", "node1"): 0.5}
    assert found(accept(bench, fleet.run(2))) == set()


@pytest.mark.parametrize(
    ("speed", "throttle", "watts", "expected"),
    [
        (1, "power_cap", 700, set()),
        (0.86, "power_cap", 700, {("warning", "slow")}),
        (0.7, "power_cap", 700, {("fail", "slow")}),
        (0.86, "power_cap", 500, {("fail", "slow"), ("warning", "power-limit")}),
        (1, "thermal", 700, {("fail", "throttled")}),
    ],
)
def test_power_capping_at_the_default_limit_is_no_fault(bench, speed, throttle, watts, expected):
    fleet = Fleet(2, model=UNLISTED)
    fleet.speeds["matmul", 0] = speed
    fleet.report["nodes"][0]["gpus"][0]["power_limit_watts"] = watts
    for result in fleet.run(2)["results"]:
        if result["workload"] == "matmul":
            result["per_rank"][0]["telemetry"] = {"throttles": [throttle]}
    assert {problem[1:3] for problem in found(accept(bench, fleet.report))} == expected


def test_the_table_is_chosen_by_model_gpu_count_and_link(bench):
    def judge(gpus, change=lambda report: None, **options):
        fleet = Fleet(1, gpus, **options)
        fleet.speeds["allreduce", "node1"] = 363 / 468
        change(fleet.run(2))
        return accept(bench, fleet.report)

    eight = only(judge(8))
    assert (eight["cause"], eight["expected"]) == ("below-floor", 395) and "Azure" in eight["text"]
    assert found(judge(4)) == set()
    for verdict, why in [
        (judge(6), "allreduce on NVIDIA H200 was not applied: it is for 8 or 4 GPUs, not 6"),
        (judge(8, model="NVIDIA H200 NVL"), "no floors for NVIDIA H200 NVL"),
        (judge(8, lambda r: r["run"]["environment"].update(NCCL_ALGO="Ring")), "NCCL_ALGO is set"),
        (judge(8, lambda r: [x.update(size=4096) for x in r["results"]]), "for 1 GiB or more"),
    ]:
        assert found(verdict) == set() and why in notes(verdict)


def test_the_table_finds_a_fleet_that_is_slow_everywhere(bench):
    fleet = Fleet(2)
    fleet.speeds |= {("h2d", rank): 0.5 for rank in range(16)}
    report = fleet.run(2)
    verdict = accept(bench, report, options=["--failed-nodes", "f"], status=1)
    assert found(verdict) == {(h, "untested", "below-floor", "h2d") for h in fleet.hosts}
    assert (bench.directory / "f").read_text() == ""
    stated = accept(bench, report, criteria={"floors": [{"test": "h2d", "min": 43}]})
    assert found(stated) == {(h, "fail", "below-floor", "h2d") for h in fleet.hosts}
    assert found(accept(bench, report, criteria={"floors": [{"test": "h2d", "min": 20}]})) == set()
    for gpu in report["nodes"][0]["gpus"] + report["nodes"][1]["gpus"]:
        gpu["pcie"]["max_generation"] = 4
    assert "it is for PCIe 5 x16" in notes(accept(bench, report, status=0))


@pytest.mark.parametrize(
    ("speeds", "failed"),
    [
        ((0.79, 0.79, 0.79, 0.5), [3]),
        ((0.83, 0.83, 0.86, 0.86), []),
        ((0.79, 0.79, 0.79, 1), [0, 1, 2]),
    ],
)
def test_a_built_in_floor_fails_only_nodes_that_others_outdo(bench, speeds, failed):
    fleet = Fleet(4)
    fleet.speeds |= {("allreduce", h): speed for h, speed in zip(fleet.hosts, speeds, strict=True)}
    nodes = accept(bench, fleet.run(2), status=1)["nodes"]
    assert [i for i, node in enumerate(nodes) if node["verdict"] == "FAIL"] == failed


def test_a_fabric_that_is_slow_everywhere_neither_passes_nor_drains(bench):
    fleet = Fleet(4, model=UNLISTED)
    fleet.speeds |= {("pairs", host): 0.5 for host in fleet.hosts}
    report = fleet.run(2)
    expected = {(host, "untested", "below-floor", "pairs") for host in fleet.hosts}
    assert found(accept(bench, report, status=1)) == expected
    for node in report["nodes"]:  # four ports for the GPUs, and four for storage
        for i, each in enumerate(node["ports"]):
            each["link_layer"] = "InfiniBand" if i < 4 else "Ethernet"
    assert found(accept(bench, report)) == set()
    for result in report["results"][-2:]:
        result["value"] = 50
    assert found(accept(bench, report, status=1)) == {(None, "untested", "below-floor", "cluster")}


def test_a_node_stands_out_on_a_slow_fabric_too(bench):
    fleet = Fleet(4, model=UNLISTED)
    fleet.speeds |= {("pairs", host): 0.5 for host in fleet.hosts} | {("pairs", "node2"): 0.2}
    failed = {p for p in found(accept(bench, fleet.run(2))) if p[1] == "fail"}
    assert failed == {("node2", "fail", "slow", "pairs")}


def test_pairs_are_not_expected_to_outrun_their_nodes(bench):
    fleet = Fleet(2, model=UNLISTED)
    fleet.speeds |= {(test, host): 0.05 for test in ("allreduce", "pairs") for host in fleet.hosts}
    assert found(accept(bench, fleet.run(2))) == set()


@pytest.mark.parametrize(
    ("nodes", "gpus", "grades"), [(1, 8, {"fail"}), (2, 8, {"untested"}), (1, 1, set())]
)
def test_a_known_model_has_all_its_nvlinks(bench, nodes, gpus, grades):
    report = Fleet(nodes, gpus).run()
    for node in report["nodes"]:
        for each in node["gpus"]:
            each["nvlinks"] = 0
    assert {p[1:3] for p in found(accept(bench, report))} == {(g, "nvlink-down") for g in grades}


def test_one_slow_link_is_named_and_a_pcie_tree_is_not(bench):
    def judge(is_slow):
        report = Fleet(1, model=UNLISTED).run()
        for pair in next(result["pairs"] for result in report["results"] if "pairs" in result):
            pair["value"] /= 2 if is_slow(pair["from"], pair["to"]) else 1
        return accept(bench, report, status=0)

    problem = only(judge(lambda a, b: (a, b) == (2, 1)))
    assert (problem["cause"], problem["uuid"]) == ("slow-link", "GPU-00000002")
    assert "0000:28:00.0 (GPU-00000001)" in problem["text"]
    assert found(judge(lambda a, b: (a < 2) != (b < 2))) == set()


def test_an_older_good_figure_does_not_hide_a_slow_one(bench):
    old, new = Fleet(1, model=UNLISTED), Fleet(1, model=UNLISTED, seed=1)
    old.run()["run"]["when"] = "2025-01-01T00:00:00Z"
    new.speeds["memory", 3] = 0.5
    assert found(accept(bench, old.report, new.run())) == {("node1", "untested", "slow", "memory")}
    old.report["run"]["when"] = "2027-01-01T00:00:00Z"
    assert found(accept(bench, old.report, new.report)) == set()


def test_training_is_judged_from_a_saved_report(bench):
    fleet, named = Fleet(1), ["--tests", "train"]
    assert found(accept(bench, fleet.run(), options=named)) == {
        ("node1", "untested", "not-run", "train")
    }
    lanes = [lane | {"value": 500 if lane["rank"] == 5 else 900} for lane in fleet.lanes]
    more = {"unit": "tokens/s", "model": {"parameters": 1000}, "samples": [4000, 4010, 4020]}
    fleet.add("train", 0, more | {"transport": "nccl", "per_rank": lanes})
    problem = only(accept(bench, fleet.report, options=named))
    assert (problem["grade"], problem["rank"], problem["unit"]) == ("fail", 5, "tokens/s")
    floored = accept(bench, fleet.report, criteria={"floors": [{"test": "train", "min": 950}]})
    assert [p["cause"] for p in floored["nodes"][0]["problems"]] == ["below-floor"] * 8


def test_an_unknown_network_gets_a_warning(bench):
    report = Fleet(2).run()
    report["results"][-1]["network"] = {"name": None}
    assert found(accept(bench, report)) == {(None, "warning", "network-unknown", "pairs")}


def gpu(node):
    return node["gpus"][5]


def port(node):
    return node["ports"][2]


@pytest.mark.parametrize(
    ("part", "change", "grade", "cause", "words"),
    [
        (gpu, {"counters": {"ecc_uncorrected": 1}}, "fail", "counter", "ecc_uncorrected rose by 1"),
        (gpu, {"counters": {"pcie_replays": 3}}, "warning", "counter", "pcie_replays"),
        (gpu, {"xids": [79]}, "fail", "xid", "fell off the bus"),
        (gpu, {"xids": [45]}, "warning", "xid", "Xid 45"),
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


def test_corrected_errors_are_allowed_for_by_the_hour_or_by_the_criteria(bench):
    report = Fleet(1).run()
    gpu(report["nodes"][0])["counters"]["ecc_corrected"] = 15
    accept(bench, report, status=1)
    accept(bench, report, criteria={"counters": {"ecc_corrected": 15}}, status=0)
    assert only(accept(bench, report, criteria={"tolerate": ["counter"]}))["grade"] == "warning"
    report["nodes"][0]["watched_seconds"] = 7200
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
        ("alltoall", 3, {("node1", "untested"), ("node2", "untested"), ("node3", "untested")}),
        ("allreduce", 2, {(None, "fail")}),
    ],
)
def test_a_hang_that_nodes_share_is_not_put_down_to_each(bench, workload, hosts, expected):
    """The last allreduce is the whole cluster's."""
    fleet = Fleet(3)
    last = [r for r in fleet.run()["results"] if r["workload"] == workload][-1]
    hung = {"id": "hung", "status": "timeout", "blamed": fleet.lanes[: 8 * hosts]}
    fleet.report["results"].append(last | hung)
    assert {problem[:2] for problem in found(accept(bench, fleet.report, status=4))} == expected


@pytest.mark.parametrize(
    ("nodes", "struck", "code", "grade"),
    [
        (3, 3, 3, "untested"),
        (3, 2, 3, "fail"),
        (1, 1, 2, "untested"),
        (1, 1, 3, "fail"),
        (2, 1, 2, "fail"),
    ],
)
def test_an_error_that_strikes_each_node_in_turn_fails_none(bench, nodes, struck, code, grade):
    fleet = Fleet(nodes)
    fleet.report["accept"]["tests"] = ["allreduce"]
    for i, host in enumerate(fleet.hosts[:struck]):
        crash = {"status": "crashed", "phase": "NCCL connect", "reason": f"(NCCL error {code})"}
        crash |= {"nodes": nodes - i, "blamed": fleet.lanes_of(host)}
        fleet.measure_groups("allreduce", [], 0).update(crash)
    fleet.measure_groups("allreduce", [[host] for host in fleet.hosts[struck:]], 468)
    problems = {p[:2] for p in found(accept(bench, fleet.report, status=4))}
    assert problems == {(host, grade) for host in fleet.hosts[:struck]}


def test_a_slow_pair_that_has_no_other_partners_fails_neither_node(bench):
    verdict = accept(bench, Fleet(2).run(2), criteria={"floors": [{"test": "pairs", "min": 500}]})
    assert found(verdict) == {(h, "untested", "below-floor", "pairs") for h in ("node1", "node2")}


def test_written_criteria_pass_their_run_and_fail_a_worse_one(bench):
    writing = ["--write-criteria", "site.json"]
    accept(bench, Fleet(4, model=UNLISTED).run(), options=writing, status=0)
    criteria = json.loads((bench.directory / "site.json").read_text())
    assert (criteria["gpus_per_node"], criteria["versions"]["driver"]) == (8, "580.65.06")
    assert found(accept(bench, Fleet(2, model=UNLISTED, seed=1).run(), criteria=criteria)) == set()

    fleet = Fleet(1, gpus=7, model=UNLISTED)
    fleet.speeds |= {("memory", rank): 0.85 for rank in range(7)}
    fleet.report["nodes"][0]["versions"]["driver"] = "570.1"
    verdict = accept(bench, fleet.run(2), criteria=criteria, options=writing, status=1)
    assert {p[2] for p in found(verdict)} == {"below-floor", "gpu-count", "port-count", "version"}
    assert "(allreduce) was not applied" in notes(verdict)
    assert json.loads((bench.directory / "site.json").read_text()) == criteria
    assert (
        only(accept(bench, Fleet(1, 1).run(), criteria={"model": ["A", "B"]}))["cause"] == "model"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"gpus_per_nod": 8}', 'unknown key "gpus_per_nod"; did you mean "gpus_per_node"?'),
        ('{"floors": [{"test": "h2d", "mni": 4}]}', 'floors[0] has the unknown key "mni"; did'),
        ('{"floors": [{"test": "matmull", "min": 4}]}', 'did you mean "matmul"?'),
        ('{"floors": [{"test": "matmul"}]}', 'floors[0] lacks "min"'),
        ('{"floors": [{"test": "h2d", "min": "40"}]}', "floors[0].min must be a number"),
        ('{"floors": [{"test": "matmul", "min": 6, "unit": "TFLOP/s"}]}', 'must be "GFLOP/s"'),
        ('{"versions": {"drivr": "580"}}', 'did you mean "driver"?'),
        ('{"versions": {"cuda": 13.0}}', "versions.cuda must be a string"),
        ('{"tolerate": ["wrong-result"]}', 'tolerate[0] cannot be "wrong-result"'),
        ('{"outlier_percent": 0.1}', "a percentage from 1 to 99"),
        ('{"schema_version": 2, "new": 1}', "use a newer gpubench"),
        ('{\r\n  "model": "A",\r\n}', "site.json:"),
        ("[]", "must be an object"),
    ],
)
def test_a_mistake_in_the_criteria_is_named(bench, text, message):
    (bench.directory / "site.json").write_text(text)
    run = bench.call([GPUBENCH, "accept", "--criteria", "site.json", "none.json"], 2)
    assert message in run.stderr and run.stdout == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_criteria_from_windows_mean_the_same(bench, encoding):
    criteria = {"floors": [{"min": 60.5, "test": "d2h"}], "gpus_per_node": [4, 8]}
    text = json.dumps(criteria, indent=2).replace("\n", "\r\n")
    (bench.directory / "site.json").write_bytes(text.encode(encoding))
    report = Fleet(1).run()
    verdict = accept(bench, report, options=["--criteria", "site.json"], status=1)
    assert verdict == accept(bench, report, criteria=criteria)


def test_every_format_carries_the_verdict_and_keeps_names_text(bench):
    host = '=<b>"x",y'
    fleet = Fleet(3)
    gpu(fleet.report["nodes"][1])["xids"] = [48, 79]
    fleet.report["nodes"][2]["unwatched"] = "no NVML"
    report = json.loads(json.dumps(fleet.run()).replace('"node2"', json.dumps(host)))

    def shown(form):
        return accept(bench, report, form=form, options=["--failed-nodes", "f"], status=1).stdout

    cases = list(ElementTree.fromstring(shown("junit")).iter("testcase"))
    assert sum(case.find("failure") is not None for case in cases) == 3
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases)
    rows = [row for row in csv.DictReader(io.StringIO(shown("csv"))) if row["check"] == "node"]
    assert sorted(row["verdict"] for row in rows) == ["FAIL", "PASS", "UNTESTED"]
    assert not any(row["host"].startswith("=") for row in rows)
    assert "<b>" not in shown("html") and "GPU-0000000d" in shown("markdown")
    text = shown("text")
    assert "PASS      node1\n" in text and "GPU 0000:68:00.0 (GPU-0000000d)" in text
    assert text.endswith("FAIL: of 3 nodes, 1 passed, 1 failed and 1 was not fully tested.\n")
    assert (bench.directory / "f").read_text() == '=<b>"x"?y\n'


@pytest.mark.parametrize("mistake", [["--tpyo"], ["--criteria", "none.json"], ["none.json"]])
def test_a_run_without_a_verdict_leaves_no_earlier_list_of_failed_nodes(bench, mistake):
    (bench.directory / "failed").write_text("node1\n")
    options = [*mistake, "--failed-nodes", "failed"]
    assert (
        mistake[-1] in accept(bench, Fleet(1).run(), options=options, status=2, form="text").stderr
    )
    assert not (bench.directory / "failed").exists()


def test_bad_usage_is_refused_and_loses_nothing(bench):
    report = Fleet(1).run()
    for options, message in [
        (["--failed-nodes", "saved-0.json"], "which is an input"),
        (["--failed-nodes", "same", "-o", "same"], "two outputs"),
        (["--burn", "1m"], "--burn is for a live test"),
        (["--backend", "cpu"], "comes from GPUs"),
    ]:
        assert message in accept(bench, report, options=options, status=2, form="text").stderr
    assert json.loads((bench.directory / "saved-0.json").read_text()) == report
    on_cpu = accept(bench, report | {"backend": "cpu"}, status=2, form="text")
    assert "says nothing of GPUs" in on_cpu.stderr
    launched = bench.call([*mpirun(2), GPUBENCH, "accept", "saved-0.json"], 2)
    assert launched.stderr.count("need no launcher") == 1
