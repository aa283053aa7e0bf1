"""accept on saved reports: which figures are too low."""

import pytest
from fleets import UNLISTED, Fleet
from verdicts import accept, found, notes, only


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
        result |= {"gpus": 0, "cores": 16} | ({"transport": "mpi"} if result["transport"] else {})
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
            readings = {"sm_mhz": 1500, "memory_mhz": 3200, "watts": watts, "celsius": 70}
            result["per_rank"][0]["telemetry"] = readings | {"throttles": [throttle]}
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
        (judge(8, model="NVIDIA H200 NVL"), "nothing to compare with: allreduce"),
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
        gpu["pcie"] |= {"generation": 4, "max_generation": 4}
    accept(bench, report, status=0)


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
    ("nodes", "gpus", "grades"), [(1, 8, {"untested"}), (2, 8, {"untested"}), (1, 1, set())]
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
    network = {"name": None, "gpudirect_rdma": None}
    report["results"][-1]["network"] = network | {
        "hosts_on_sockets": [],
        "hosts_without_gpudirect": [],
    }
    assert found(accept(bench, report)) == {(None, "warning", "network-unknown", "pairs")}
