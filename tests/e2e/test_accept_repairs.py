"""A first run merged with re-tests: repairs, replaced GPUs, and what the verdict remembers."""

import json

import pytest
from bench import GPUBENCH
from fleets import Fleet, failure
from verdicts import accept, found, letters, notes

DAYS = [f"2026-01-0{day}T00:00:00Z" for day in range(1, 5)]


def run_on(day, nodes, change=None):
    """A whole run of node1 and so on. `change` gets the fleet before it is measured."""
    fleet = Fleet(nodes, 2, seed=day)
    fleet.report["run"]["when"] = DAYS[day]
    if change:
        change(fleet)
    return fleet.run(attempts=2)


def xid(fleet):
    fleet.node("node2")["gpus"][1] |= {"xids": [79], "serial": "1650001"}


def slow_nics(*hosts):
    return lambda fleet: fleet.speeds.update({("pairs", host): 0.5 for host in hosts})


def fail_test(report, workload, status, hosts):
    lanes = [rank for rank in report["ranks"] if rank["host"] in hosts]
    blamed = [{"rank": r["rank"], "host": r["host"], "uuid": r["device"]["uuid"]} for r in lanes]
    result = [each for each in report["results"] if each["workload"] == workload][-1]
    result |= failure(status, "it went wrong.", blamed)
    result.pop("groups", None)
    return report


def only_tests(report, *workloads):
    report["results"] = [each for each in report["results"] if each["workload"] in workloads]
    report["accept"]["tests"] = ["health"]
    return report


def with_new_gpu(report, uuid):
    return json.loads(json.dumps(report).replace(uuid, "GPU-new"))


def node2(verdict):
    return verdict["nodes"][1]


def test_a_hardware_error_stays_until_the_user_says_that_it_was_repaired(bench):
    reports = run_on(0, 4, xid), run_on(1, 2)
    unrepaired = accept(bench, *reports)
    assert letters(unrepaired) == "PFPP" and unrepaired["named"] == ["node2"]
    assert "--repaired node2" in node2(unrepaired)["problems"][0]["caveat"]
    assert letters(accept(bench, *reports, options=["--repaired", "node1,node3"])) == "PFPP"

    repaired = accept(bench, *reversed(reports), options=["--repaired", "node[2-3]"], status=0)
    (cleared,) = node2(repaired)["cleared"]
    assert (cleared["cause"], cleared["serial"]) == ("xid", "1650001")
    assert (cleared["when"], cleared["cleared_when"]) == (DAYS[0], DAYS[1])
    assert cleared["cleared_by"] == "repaired"


def test_a_replaced_gpu_takes_its_fault_with_it(bench):
    verdict = accept(bench, run_on(0, 4, xid), with_new_gpu(run_on(1, 2), "GPU-00000003"), status=0)
    (cleared,) = node2(verdict)["cleared"]
    assert (cleared["cleared_by"], cleared["uuid"]) == ("replaced", "GPU-00000003")
    other = accept(bench, run_on(0, 4, xid), with_new_gpu(run_on(1, 2), "GPU-00000002"))
    assert letters(other) == "PFPP"


def test_replacing_one_suspect_does_not_convict_the_other(bench):
    first = run_on(0, 4)
    pairs = next(each for each in first["results"] if each.get("grouping") == "node-pairs")
    lanes = [lane for lane in pairs["per_rank"] if lane["rank"] in (0, 2)]
    pairs |= failure("wrong", "it went wrong.", lanes) | {"groups": []}
    accept(bench, first, with_new_gpu(run_on(1, 2), "GPU-00000002"), status=0)


def test_a_repair_needs_a_later_run_that_finished_and_passed(bench):
    options = ["--repaired", "node2,nodeX"]
    alone = accept(bench, run_on(0, 4, xid), options=options)
    assert letters(alone) == "PFPP"
    assert "only one run" in notes(alone) and "no results here: nodeX" in notes(alone)

    unfinished = run_on(1, 2) | {"status": "incomplete"}
    assert node2(accept(bench, run_on(0, 4, xid), unfinished, options=options))["verdict"] == "FAIL"

    again = node2(accept(bench, run_on(0, 4, xid), run_on(1, 2, xid), options=options))
    (problem,) = again["problems"]
    assert (again["verdict"], problem["since"], problem["when"]) == ("FAIL", *DAYS[:2])
    assert "cleared" not in again and "caveat" not in problem


@pytest.mark.parametrize("status", ["wrong", "timeout"])
def test_a_repaired_node_does_not_pass_until_the_test_that_failed_is_repeated(bench, status):
    reports = [run_on(0, 4), fail_test(run_on(1, 4), "allgather", status, ["node2"])]
    reports[1]["results"] = reports[1]["results"][:10] + [
        each for each in reports[1]["results"] if each["status"] == status
    ]
    reports.append(only_tests(run_on(2, 2), "vecadd"))
    verdict = accept(bench, *reports, options=["--repaired", "node2"], status=1)
    assert letters(verdict) == "PUPP"
    assert "run allgather on it" in node2(verdict)["problems"][0]["caveat"]


def test_a_report_remembers_the_repair_and_a_later_fault_counts_again(bench):
    retest = run_on(1, 2)
    retest["accept"]["repaired"] = "node2"
    accept(bench, run_on(0, 4, xid), retest, run_on(2, 4), status=0)
    relapse = accept(bench, run_on(0, 4, xid), retest, run_on(2, 4, xid), run_on(3, 4))
    assert letters(relapse) == "PFPP" and node2(relapse)["problems"][0]["when"] == DAYS[2]


def test_a_retest_of_some_nodes_leaves_the_others_their_verdicts(bench):
    """node3 and node4 were paired with node1 and node2, which have been tested again."""
    verdict = accept(bench, run_on(0, 8, slow_nics("node1", "node2")), run_on(1, 2), status=0)
    assert [fault["cleared_by"] for fault in node2(verdict)["cleared"]] == ["later-run"]
    still_slow = accept(bench, run_on(0, 8, slow_nics("node1", "node5")), run_on(1, 4))
    assert found(still_slow) == {("node5", "fail", "slow", "pairs")}


def test_a_slow_node_is_shown_with_its_partners(bench):
    node = node2(accept(bench, run_on(0, 4, slow_nics("node2"))))
    (problem,) = node["problems"]
    partners = [(each["host"], each["slow"]) for each in problem["partners"]]
    assert partners == [("node1", True), ("node3", True), ("node4", True)]
    (pairs,) = [figure for figure in node["figures"] if figure["test"] == "pairs"]
    assert pairs["value"] == pytest.approx(pairs["usual"] / 2, rel=0.05)


def test_a_fault_between_sound_nodes_goes_when_those_two_are_tested_again(bench):
    first = run_on(0, 8)
    pairs = next(each for each in first["results"] if each.get("grouping") == "node-pairs")
    pairs |= failure("timeout", "it hung.", pairs["per_rank"][:4]) | {"groups": []}
    assert found(accept(bench, first)) == {(None, "fail", "hang", "pairs")}
    accept(bench, first, run_on(1, 2), status=0)


def test_criteria_come_from_the_nodes_that_passed(bench):
    def spoil(fleet):
        fleet.speeds["memory", 2] = 0.5
        fleet.node("node2")["versions"]["driver"] = "535.1"

    report, options = run_on(0, 4, spoil), ["--write-criteria", "site.json"]
    run = accept(bench, report, options=options, status=1, form="text")
    assert "3 of 4 nodes" in run.stderr
    criteria = json.loads((bench.directory / "site.json").read_text())
    assert criteria["versions"]["driver"] == "580.65.06"
    accept(bench, run_on(1, 4), criteria=criteria, status=0)
    assert ("node2", "fail", "below-floor", "memory") in found(
        accept(bench, report, criteria=criteria)
    )


@pytest.mark.parametrize("hosts", ["node[1-", "node[3-1]", "node]", "n[a]", "n[1-99999999]"])
def test_a_bad_list_of_hosts_is_refused(bench, hosts):
    run = accept(bench, run_on(0, 2), options=["--repaired", hosts], status=2, form="text")
    assert "--repaired: " in run.stderr and "hosts" in run.stderr


def test_a_retest_keeps_the_first_runs_labels(bench):
    first, retest = run_on(0, 4), run_on(1, 2)
    first["run"]["labels"] = {"ticket": "OPS-12", "image": "old"}
    retest["run"]["labels"] = {"image": "new"}
    assert accept(bench, first, retest)["labels"] == {"ticket": "OPS-12", "image": "new"}


def test_a_history_names_a_fault_that_no_repair_has_cleared(bench):
    def history(later, *options):
        for name, report in ("0.json", run_on(0, 4, xid)), ("1.json", later):
            (bench.directory / name).write_text(json.dumps(report))
        return bench.call([GPUBENCH, "report", "0.json", "1.json", *options], 0).prose

    assert "node2 (health xid 0000:28:00.0, on 2026-01-01)" in history(run_on(1, 4))
    assert "no repair" not in history(run_on(1, 4), "--repaired", "node2")
    assert "no repair" not in history(with_new_gpu(run_on(1, 4), "GPU-00000003"))
