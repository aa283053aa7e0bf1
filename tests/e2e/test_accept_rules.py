"""The five rules of docs/verdicts.md, on made-up reports of real kinds of machine."""

import copy
import json

import pytest
from fleet_machines import MACHINES
from fleets import UNLISTED, Fleet, failure
from verdicts import accept, found, letters, notes, only

LAST_WEEK, TONIGHT = "2025-12-25T00:00:00Z", "2026-01-01T00:00:00Z"


def causes(verdict, grade):
    return {(host, cause) for host, each, cause, _ in found(verdict) if each == grade}


def set_ports(fleet, hosts, count, **facts):
    for host in hosts:
        for port in fleet.node(host)["ports"][:count]:
            port |= facts


def on_sockets(fleet):
    fleet.change(pair=1.2, network="Socket")
    return fleet.run(2)


def dated(report, when):
    report = copy.deepcopy(report)
    report["run"]["when"] = when
    return report


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("machine", MACHINES)
def test_no_sound_machine_is_drained(bench, machine, old):
    """Where the facts cannot show that it is sound, it is UNTESTED."""
    verdict = accept(bench, Fleet(72, machine=machine, old=old).run(2))
    unclear = {"cloud-vm"} | ({"aws-p5", "gb200-nvl72", "dgx-spark"} if old else set())
    assert "F" not in letters(verdict)
    assert verdict["verdict"] == ("UNTESTED" if machine in unclear else "PASS")


# Rule 1: FAIL needs evidence that the fault is the node's own.


@pytest.mark.parametrize(("narrow", "expected"), [(1, "FPPP"), (3, "FFFP"), (4, "UUUU")])
def test_a_narrow_link_fails_only_nodes_that_it_sets_apart(bench, narrow, expected):
    fleet = Fleet(4, machine="l40s")
    for host in fleet.hosts[:narrow]:
        fleet.node(host)["gpus"][1]["pcie"]["width"] = 8
    fleet.speeds |= {(test, 4 * i + 1): 0.5 for i in range(narrow) for test in ("h2d", "d2h")}
    assert letters(accept(bench, fleet.run(2))) == expected
    tolerant = letters(accept(bench, fleet.report, criteria={"tolerate": ["narrow-pcie"]}))
    assert tolerant == ("UUUU" if narrow == 4 else expected)  # it is still slow


@pytest.mark.parametrize("nodes", [1, 3])
def test_eight_lanes_by_design_say_how_to_accept_them(bench, nodes):
    report = Fleet(nodes, machine="cloud-vm").run()
    assert 'add "narrow-pcie" to "tolerate"' in accept(bench, report, form="text", status=1).prose
    for node in report["nodes"]:
        node["gpus"][0]["pcie"]["slot_width"] = 8
    accept(bench, report, status=0)


def test_tolerating_eight_lanes_does_not_pass_two_and_is_kept_in_new_criteria(bench):
    fleet, criteria = Fleet(3, machine="cloud-vm"), {"tolerate": ["narrow-pcie"]}
    accept(bench, fleet.run(), criteria=criteria, options=["--write-criteria", "new"], status=0)
    accept(bench, fleet.report, options=["--criteria", "new"], status=0)
    fleet.node("node2")["gpus"][0]["pcie"]["width"] = 2
    fleet.speeds["h2d", 1], fleet.report["results"] = 0.25, []
    assert letters(accept(bench, fleet.run(2), criteria=criteria)) == "PFP"


def test_what_every_node_has_is_one_problem_of_the_fleet(bench):
    fleet = Fleet(6, machine="hgx-h100")
    fleet.speeds |= {("memory", 8 * i + 3): 0.6 for i in range(6)}
    verdict = accept(bench, fleet.run(2))
    assert letters(verdict) == "U" * 6 and len(verdict["problems"]) == 1
    assert accept(bench, fleet.report, form="text").prose.count("vecadd gave") == 1
    fleet.speeds["memory", 3], fleet.report["results"] = 0.2, []
    assert letters(accept(bench, fleet.run(2))) == "F" + "U" * 5


def test_a_spare_port_on_one_node_does_not_fail_the_other(bench):
    fleet = Fleet(2, machine="hgx-h100")
    for gigabits, layer in (25, "Ethernet"), (400, "InfiniBand"):
        spare = {"name": f"spare{gigabits}:1", "state": "ACTIVE", "gigabits": gigabits}
        fleet.node("node1")["ports"].append(spare | {"link_layer": layer})
    assert found(accept(bench, fleet.run())) == set()


def test_three_cards_of_which_two_are_bridged_pass(bench):
    fleet = Fleet(1, 3, "NVIDIA RTX A6000")
    for gpu, links in zip(fleet.node("node1")["gpus"], (4, 4, 0), strict=True):
        gpu["nvlinks"] = links
    fleet.speeds["peer", 2] = 0.4
    verdict = accept(bench, fleet.run(2), status=0)
    assert found(verdict) == set() and "without a bridge" in notes(verdict)


def test_a_node_whose_bridges_are_down_stands_out_among_several(bench):
    fleet = Fleet(5, 2, "NVIDIA RTX A6000")
    for gpu in fleet.node("node2")["gpus"]:
        gpu["nvlinks"] = 0
    assert causes(accept(bench, fleet.run(2)), "fail") == {("node2", "nvlink-down")}


@pytest.mark.parametrize(
    ("facts", "variables", "expected"),
    [
        ({"confinement": None}, {"SLURM_JOB_ID": "1"}, "F"),
        ({"confinement": "container"}, {}, "U"),
        ({"confinement": "visible-list", "gpus_installed": 8}, {}, "U"),
        ({}, {}, "F"),
        ({}, {"NVIDIA_VISIBLE_DEVICES": "0,1,2,3,4,5,6"}, "U"),
    ],
)
def test_a_gpu_on_the_bus_that_does_not_work(bench, facts, variables, expected):
    fleet = Fleet(1, 7)
    fleet.node("node1")["gpus_on_bus"].append("0000:db:00.0")
    fleet.node("node1").update(facts)
    fleet.report["run"]["environment"] |= variables
    assert letters(accept(bench, fleet.run())) == expected
    assert letters(accept(bench, fleet.report, criteria={"gpus_per_node": 7})) == "P"


def test_a_lone_node_without_gpus_fails_only_by_the_criteria(bench):
    fleet = Fleet(1)
    finding = {"severity": "error", "cause": "kernel-module", "evidence": "none", "fix": "load it"}
    fleet.node("node1").update(gpus=[], findings=[finding])
    fleet.report["ranks"] = []
    assert letters(accept(bench, fleet.report)) == "U"
    assert letters(accept(bench, fleet.report, criteria={"gpus_per_node": 8})) == "F"


@pytest.mark.parametrize(("timeout", "expected"), [("0.05", "UPP"), ("60", "FPP")])
def test_a_hang_under_a_tiny_timeout_is_the_jobs(bench, timeout, expected):
    fleet = Fleet(3)
    fleet.run()["run"]["options"]["timeout"] = timeout
    fleet.measure_gpus("memory").update(failure("timeout", "no progress.", fleet.lanes[:1]))
    assert letters(accept(bench, fleet.report)) == expected


# Rule 2: PASS needs evidence for every part.


@pytest.mark.parametrize("state", ["INIT", "DOWN"])
@pytest.mark.parametrize("network", ["Socket", "IB"])
def test_a_fabric_that_is_down_does_not_pass(bench, state, network):
    """With "IB", NCCL has taken the Ethernet port that is for storage."""
    fleet = Fleet(8, machine="hgx-h100", old=True)
    set_ports(fleet, fleet.hosts, 8, state=state, was_active=False)
    fleet.change(pair=22, network=network)
    verdict = accept(bench, fleet.run(2))
    assert causes(verdict, "untested") == {(host, "sockets") for host in fleet.hosts}
    accept(bench, fleet.report, criteria={"tolerate": ["sockets"]}, status=0)


def test_adapters_that_the_job_cannot_see_do_not_pass(bench):
    fleet = Fleet(4, machine="hgx-h100")
    for node in fleet.report["nodes"]:
        node |= {"ports": [], "confinement": "container"}
        node["adapters_on_bus"] = [{"link_layer": "InfiniBand", "visible": False}] * 8
    assert letters(accept(bench, on_sockets(fleet))) == "UUUU"


@pytest.mark.parametrize(("machine", "expected"), [("l40s", "PP"), ("hgx-b200", "UU")])
def test_sockets_pass_only_where_there_is_no_fabric(bench, machine, expected):
    verdict = accept(bench, on_sockets(Fleet(2, machine=machine, noise=0, scatter=0)))
    assert letters(verdict) == expected and "sockets between the nodes, at up to 1.2" in notes(
        verdict
    )


def test_nccl_on_the_management_ports_does_not_pass(bench):
    fleet = Fleet(2, machine="hgx-b200")
    for node in fleet.report["nodes"]:
        for port in node["ports"][8:]:
            port["nccl"] = True
    fleet.change(pair=45)
    assert causes(accept(bench, fleet.run(2)), "untested") == {(h, "sockets") for h in fleet.hosts}


@pytest.mark.parametrize("nodes", [1, 2, 8])
def test_rails_that_are_down_everywhere_are_named(bench, nodes):
    fleet = Fleet(nodes, machine="hgx-h100")
    set_ports(fleet, fleet.hosts, 4, state="DOWN", was_active=False)
    fleet.change(pair=190)
    verdict = accept(bench, fleet.run(), status=0)
    assert causes(verdict, "warning") == {(host, "port-count") for host in fleet.hosts}
    assert "mlx5_3:1 is DOWN" in verdict["nodes"][0]["problems"][0]["text"]
    assert letters(accept(bench, fleet.report, criteria={"ports_per_node": 8})) == "F" * nodes


@pytest.mark.parametrize(("machine", "down"), [("hgx-h100", 1), ("hgx-b200", 4)])
@pytest.mark.parametrize(("broken", "expected"), [(1, "FPP"), (3, "UUU")])
def test_other_ports_do_not_make_up_the_criterias_count(bench, machine, down, broken, expected):
    fleet = Fleet(3, machine=machine)
    set_ports(fleet, fleet.hosts[:broken], down, state="DOWN", was_active=False)
    assert letters(accept(bench, fleet.run(), criteria={"ports_per_node": 8})) == expected


def test_the_criteria_do_not_drain_a_node_for_adapters_that_a_container_lacks(bench):
    fleet = Fleet(3, machine="hgx-h100")
    fleet.node("node2").update(ports=[], confinement="container")
    fleet.node("node2")["adapters_on_bus"] = [{"link_layer": "InfiniBand", "visible": False}] * 8
    assert letters(accept(bench, fleet.run(), criteria={"ports_per_node": 8})) == "PUP"


def test_a_lone_node_is_warned_of_an_odd_port_and_an_odd_uplink(bench):
    fleet = Fleet(1, machine="hgx-h100")
    set_ports(fleet, fleet.hosts, 1, gigabits=200)
    fleet.node("node1")["gpus"][2]["pcie"]["upstream_rate"] = 31.5
    verdict = accept(bench, fleet.run(), status=0)
    assert causes(verdict, "warning") == {("node1", "port-rate"), ("node1", "narrow-pcie")}


@pytest.mark.parametrize(("machine", "rate"), [("hgx-h100", 200), ("aws-p5", 50), ("gh200", 200)])
def test_a_port_at_half_rate_fails_its_node(bench, machine, rate):
    fleet = Fleet(8, machine=machine)
    hosts = ["node2", "node7"] if machine != "gh200" else ["node2"]
    set_ports(fleet, hosts, 1, gigabits=rate)
    assert found(accept(bench, fleet.run())) == {(h, "fail", "port-rate", "health") for h in hosts}


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(("machine", "rate"), [("aws-p5", 70), ("hgx-b200", 35), ("hgx-h100", 256)])
def test_the_floor_of_pairs_comes_from_the_fabrics_ports(bench, machine, rate, old):
    fleet = Fleet(4, machine=machine, old=old)
    fleet.change(pair=rate, host_copy=52)
    verdict = accept(bench, fleet.run(2))
    assert found(verdict) == {(h, "untested", "below-floor", "pairs") for h in fleet.hosts}
    assert verdict["nodes"][0]["problems"][0]["expected"] == 320
    assert ("Ring" in notes(verdict)) == old


@pytest.mark.parametrize("nodes", [1, 4])
def test_a_model_outside_the_table_is_held_to_its_own_links(bench, nodes):
    without_links = Fleet(nodes, model="NVIDIA B300 SXM6 AC")
    slow_pcie = Fleet(nodes, machine="l40s")
    slow_pcie.change(host_copy=3)
    for host in slow_pcie.hosts:
        for gpu in without_links.node(host)["gpus"]:
            gpu["nvlinks"] = 0
        for gpu in slow_pcie.node(host)["gpus"]:
            gpu["pcie"]["generation"] = 1
    for fleet, cause in (without_links, "nvlink-down"), (slow_pcie, "narrow-pcie"):
        verdict = accept(bench, fleet.run(2))
        assert letters(verdict) == "U" * nodes and ("node1", cause) in causes(verdict, "untested")


def test_an_unlisted_gpu_is_held_to_its_own_peak_and_nvlinks(bench):
    fleet = Fleet(1, model=UNLISTED)
    for gpu in fleet.node("node1")["gpus"]:
        gpu |= {"nvlink_rate": 53.125, "nvlink_switched": True}
    for lane in fleet.run()["results"][0]["per_rank"]:
        lane["peak"] = 8000
    tests = {problem[3] for problem in found(accept(bench, fleet.report))}
    assert tests == {"memory", "peer", "allgather", "reduce_scatter", "alltoall"}


def test_a_narrow_link_above_a_gpu_stands_out_from_other_nodes(bench):
    fleet = Fleet(3, machine="hgx-h100")
    fleet.node("node2")["gpus"][5]["pcie"]["upstream_rate"] = 31.5
    fleet.speeds |= {(test, 13): 0.5 for test in ("h2d", "d2h")}
    problem = only(accept(bench, fleet.run(2)))
    assert (problem["grade"], problem["cause"], problem["rank"]) == ("fail", "narrow-pcie", 13)


def test_the_verdict_says_what_it_covered_for_a_failed_node_too(bench):
    fleet = Fleet(1, model=UNLISTED)
    fleet.node("node1")["gpus"][0]["lost"] = True
    fleet.measure("memory")
    fleet.measure("allreduce")
    (node,) = accept(bench, fleet.report)["nodes"]
    assert (node["verdict"], node["when"]) == ("FAIL", TONIGHT)
    assert node["tests"] == ["health", "memory", "allreduce"]
    assert {"matmul", "pairs"} < set(node["not_tested"]) and node["not_compared"] == ["allreduce"]
    text = accept(bench, fleet.report, form="text").prose
    assert "Nothing to compare with: allreduce." in text and f"Tested on {TONIGHT}" in text
    assert "The network was not tested" in text and "0 were not" not in text


def test_pairs_within_one_rack_say_that_the_ports_were_not_tested(bench):
    verdict = accept(bench, Fleet(16, machine="gb200-nvl72").run(), status=0)
    assert "ports were not tested" in notes(verdict)


def test_two_machines_with_one_name_are_said(bench):
    report = json.loads(json.dumps(Fleet(3).run()).replace("node3", "node2"))
    verdict = accept(bench, report)
    assert ("node2", "duplicate-host") in causes(verdict, "untested") and letters(verdict) == "PU"


# Rule 3: compare like with like, in both directions.


def test_a_slow_node_is_named_on_each_kind_of_path(bench):
    fleet = Fleet(72, machine="gb200-nvl72")
    fleet.speeds["pairs", "node20"] = 0.6
    verdict = accept(bench, fleet.run(2))
    assert {host for host, _ in causes(verdict, "fail")} == {"node20"}
    paths = {figure["path"] for figure in verdict["figures"] if figure["test"] == "pairs"}
    assert paths == {"NVLink, Ring", "InfiniBand of 1600 Gb/s, Ring"}


def test_most_gpus_being_slow_does_not_make_them_pass(bench):
    fleet = Fleet(1, 4, UNLISTED)
    fleet.speeds |= {("matmul", rank): 1 / 3 for rank in range(3)}
    (node,) = accept(bench, fleet.run(2), status=1)["nodes"]
    assert sorted(problem["rank"] for problem in node["problems"]) == [0, 1, 2]


def test_two_slow_groups_do_not_hide_each_other(bench):
    fleet = Fleet(64, model=UNLISTED)
    speeds = [0.5] * 18 + [0.8] * 16
    fleet.speeds |= {("allreduce", h): s for h, s in zip(fleet.hosts, speeds, strict=False)}
    verdicts = letters(accept(bench, fleet.run(2)))
    assert verdicts[:18] == "F" * 18 and "P" not in verdicts[:34] and verdicts[34:] == "P" * 30


@pytest.mark.parametrize(("nodes", "speed"), [(2, 0.83), (64, 0.88)])
def test_slow_means_the_same_at_every_size(bench, nodes, speed):
    fleet = Fleet(nodes, model=UNLISTED, scatter=0.002)
    fleet.speeds["allreduce", "node2"] = speed
    assert causes(accept(bench, fleet.run(2)), "fail") == {("node2", "slow")}


@pytest.mark.parametrize("unfinished", [0, 6])
def test_a_node_is_judged_by_all_its_pairs_and_not_by_its_best(bench, unfinished):
    fleet = Fleet(16, model=UNLISTED)
    fleet.flips = list(range(1, 16))
    rounds = [result for result in fleet.run()["results"] if "round" in result]
    for result in rounds[unfinished:11]:
        result["groups"][0]["value"] *= 0.6
    for result in rounds[:unfinished]:
        lanes = [lane for host in result["groups"].pop(0)["hosts"] for lane in fleet.lanes_of(host)]
        hang = failure("timeout", "no progress.", lanes) | {"id": f"{result['id']}/attempt=2"}
        fleet.report["results"].append(result | hang)
    verdict = accept(bench, fleet.report)
    assert letters(verdict) == "F" + "P" * 15 and verdict["problems"] == []


def test_one_slow_pair_is_a_warning_about_the_link(bench):
    fleet = Fleet(8, model=UNLISTED)
    next(r for r in fleet.run()["results"] if "round" in r)["groups"][0]["value"] /= 2
    assert found(accept(bench, fleet.report)) == {(None, "warning", "slow-link", "pairs")}


# Rules 4 and 5: the newest evidence counts, and a run that did not finish proves nothing.


@pytest.mark.parametrize("test", ["allreduce", "pairs"])
def test_the_newer_of_a_good_and_a_slow_run_counts(bench, test):
    slow = Fleet(4, model=UNLISTED)
    slow.speeds[test, "node2"] = 0.5
    good, bad = Fleet(4, model=UNLISTED).run(2), slow.run(2)
    assert letters(accept(bench, dated(good, LAST_WEEK), bad)) == "PFPP"
    assert letters(accept(bench, dated(bad, LAST_WEEK), good)) == "PPPP"


@pytest.mark.parametrize(("status", "expected"), [("crashed", "PP"), ("wrong", "FP")])
def test_a_wrong_result_stays_until_the_gpu_is_replaced(bench, status, expected):
    fleet = Fleet(2)
    good = copy.deepcopy(fleet.run())
    fleet.measure_gpus("memory").update(failure(status, "it failed.", fleet.lanes[:1]))
    earlier = dated(fleet.report, LAST_WEEK)
    assert letters(accept(bench, earlier, good)) == expected
    assert (f"That was on {LAST_WEEK}" in accept(bench, earlier, good, form="text").prose) == (
        status == "wrong"
    )
    repaired = json.loads(json.dumps(good).replace("GPU-00000000", "GPU-new"))
    verdict = accept(bench, earlier, repaired, status=0)
    assert "taken the place of GPU-00000000" in notes(verdict)


def test_a_node_that_a_newer_run_left_without_a_report_does_not_pass(bench):
    fleet = Fleet(3)
    fleet.run()
    first, *others = fleet.node_reports()
    verdict = accept(bench, dated(first, LAST_WEEK), *others)
    assert letters(verdict) == "UPP" and (verdict["since"], verdict["when"]) == (LAST_WEEK, TONIGHT)


def test_the_failed_list_has_slurms_name_for_a_node(bench):
    fleet = Fleet(3)
    for host in "node1", "node2":
        fleet.node(host)["gpus"][0]["lost"] = True
    fleet.node("node1")["slurm_name"] = "gpu-001"
    accept(bench, fleet.run(), options=["--failed-nodes", "failed"], status=1)
    assert (bench.directory / "failed").read_text() == "gpu-001\nnode2\n"


def test_a_config_does_not_let_a_burn_through_for_saved_reports(bench):
    (bench.directory / "empty.json").write_text("{}")
    options = ["--burn", "30m", "--config", "empty.json"]
    assert (
        "--burn is for a live test"
        in accept(bench, Fleet(1).run(), options=options, status=2, form="text").stderr
    )
