"""What accept concludes from imported nccl-tests logs. The reader is in test_import*.py."""

import itertools
import json

import pytest
from bench import GPUBENCH
from verdicts import accept, found, letters, notes

MIB = 1 << 20
SIZES = [MIB, 32 * MIB, 1024 * MIB, 4096 * MIB]
HOSTS = [f"n{i}" for i in range(1, 9)]
NETWORK_ERROR = (
    "Test NCCL failure common.cu:401 'remote process exited or there was a network error / '"
)


def log(hosts, rate, tool="all_reduce", gpus=2, sizes=SIZES, end=None, wrong=0, collapses=False):
    """One run, as nccl-tests 2.17 prints it. `end` takes the place of its rows."""
    ranks = [(host, gpu) for host in hosts for gpu in range(gpus)]
    factor = 2 * (len(ranks) - 1) / len(ranks) if tool == "all_reduce" else 1
    lines = [
        f"# Collective test starting: {tool}_perf",
        f"# nThread 1 nGpus 1 minBytes {sizes[0]} maxBytes {sizes[-1]} step: 2(factor) warmup"
        f" iters: 5 iters: 20 agg iters: 1 validation: {int(wrong != 'N/A')} graph: 0",
        "# Using devices",
    ]
    lines += [
        f"#  Rank {rank:2} Group  0 Pid 100 on {host} device {gpu:2} [0000:1{gpu}:00] Made-up GPU"
        for rank, (host, gpu) in enumerate(ranks)
    ]
    lines += [
        "#                                  out-of-place                       in-place",
        "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw #wrong",
    ]
    if end is not None:
        return "\n".join([*lines, end, ""])
    for size in sizes:
        bus = rate / 5 if collapses and size == sizes[-1] else rate
        half = f"{size * factor / bus / 1e3:.2f} {bus / factor:.2f} {bus:.2f} {wrong}"
        lines.append(f"{size} {size // 4} float sum -1 {half} {half}")
    ending = "1 FAILED" if wrong not in (0, "N/A") else "0 OK"
    lines += [f"# Out of bounds values : {ending}", f"# Avg bus bandwidth    : {rate}", ""]
    return "\n".join(lines)


def imported(bench, logs, day=1):
    (bench.directory / "run.log").write_text("".join(logs))
    when = f"2026-01-0{day}T00:00:00Z"
    bench.call([GPUBENCH, "import", "run.log", "--when", when, "-o", "imported.json"], 0)
    return json.loads((bench.directory / "imported.json").read_text())


def each_node(**odd):
    """`odd` gives some hosts other arguments for their log."""
    return [log([host], **{"rate": 400} | odd.get(host, {})) for host in HOSTS]


def each_pair(is_odd=lambda pair: False, **odd):
    pairs = itertools.combinations(HOSTS, 2)
    return [log(pair, **{"rate": 90} | (odd if is_odd(pair) else {})) for pair in pairs]


def test_only_the_tests_in_the_logs_are_required(bench):
    suspect = log(["n3"], 300, tool="sendrecv")
    report = imported(bench, [*each_pair(), suspect])
    verdict = accept(bench, report, status=0)
    assert [node["tests"] for node in verdict["nodes"][1:3]] == [["pairs"], ["pairs", "collective"]]
    assert {"health", "matmul", "allreduce"} <= set(verdict["nodes"][0]["not_tested"])
    assert letters(accept(bench, report, options=["--tests", "pairs,matmul"])) == "U" * 8
    one_is_lost = imported(bench, [*each_pair(), *each_node()[1:]])
    assert found(accept(bench, one_is_lost)) == {("n1", "untested", "not-run", "allreduce")}


@pytest.mark.parametrize(
    ("odd", "grade", "causes", "status"),
    [
        ({"rate": 300}, "fail", {"slow"}, 1),
        ({"collapses": True}, "fail", {"slow", "collapse"}, 1),
        ({"wrong": 3}, "fail", {"wrong-result"}, 3),
        ({"end": f"n2: {NETWORK_ERROR}"}, "fail", {"crash"}, 4),
        ({"end": ""}, "untested", {"cut-short", "not-run"}, 4),
        ({"sizes": SIZES[:3], "rate": 300}, "fail", {"slow"}, 1),
        ({"sizes": SIZES[:2], "rate": 300}, "untested", {"not-run"}, 1),
    ],
)
def test_one_odd_node_is_named(bench, odd, grade, causes, status):
    verdict = accept(bench, imported(bench, each_node(n2=odd)), status=status)
    assert {problem[:3] for problem in found(verdict)} == {("n2", grade, c) for c in causes}


def test_a_node_that_ran_with_fewer_gpus_than_the_others_does_not_pass(bench):
    logs = [log([host], 400, gpus=3 if host == "n2" else 4) for host in HOSTS]
    assert found(accept(bench, imported(bench, logs))) == {
        ("n2", "untested", "gpu-count", "health"),
        ("n2", "untested", "not-run", "allreduce"),
    }


def test_a_crash_beside_a_finished_run_drains_nobody(bench):
    logs = [log(["n2"], 0, end=f"n2: {NETWORK_ERROR}"), *each_node()]
    assert letters(accept(bench, imported(bench, logs))) == "PUPPPPPP"


def test_small_sizes_fail_nobody(bench):
    logs = [log([host], 2 if host == "n2" else 4, sizes=[MIB // 4, MIB]) for host in HOSTS]
    verdict = accept(bench, imported(bench, logs), status=0)
    assert "latency" in notes(verdict) and verdict["nodes"][0]["not_compared"] == ["allreduce"]


def test_unchecked_runs_are_not_called_checked(bench):
    assert "did not check" not in notes(accept(bench, imported(bench, each_node())))
    unchecked = [log([host], 400, wrong="N/A") for host in HOSTS]
    assert "did not check" in notes(accept(bench, imported(bench, unchecked), status=0))


@pytest.mark.parametrize("hosts", [["n1"], ["n1", "n2"], HOSTS])
def test_a_collapse_is_noticed_with_nothing_to_compare_it_with(bench, hosts):
    verdict = accept(bench, imported(bench, [log(hosts, 100, collapses=True)]), status=1)
    assert {problem[2] for problem in found(verdict)} == {"collapse"}
    assert "F" not in letters(verdict)


@pytest.mark.parametrize("odd", [{"rate": 40}, {"end": ""}, {"end": NETWORK_ERROR}])
def test_a_node_that_is_bad_with_most_partners_fails_once(bench, odd):
    logs = each_pair(lambda pair: "n2" in pair and "n8" not in pair, **odd)
    verdict = accept(bench, imported(bench, logs))
    (problem,) = verdict["nodes"][1]["problems"]
    assert letters(verdict) == "PFPPPPPP" and not verdict["problems"]
    assert sum(each["slow"] or each["value"] is None for each in problem["partners"]) == 6
    assert problem["source"].startswith("run.log:")


def test_scattered_pairs_are_one_finding_and_every_node_passes(bench):
    logs = each_pair(lambda pair: pair in [("n1", "n2"), ("n3", "n4"), ("n5", "n6")], rate=30)
    few = accept(bench, imported(bench, logs), status=0)
    assert [problem["cause"] for problem in few["problems"]] == ["slow-link"] * 3
    logs[1] = log(["n1", "n3"], 0, end=NETWORK_ERROR)
    many = accept(bench, imported(bench, logs), status=4)
    assert found(many) == {(None, "fail", "fabric", "pairs")}
    assert len(many["problems"][0]["pairs"]) == 4
    bench.call([GPUBENCH, "report", "imported.json", "-o", "page.html"], 0)
    page = (bench.directory / "page.html").read_text()
    assert page.count("n1 to n2: 30 GB/s") == page.count("n3 to n1: failed") == 1


def test_a_slow_group_of_nodes_neither_passes_nor_is_drained(bench):
    logs = [log(HOSTS[:4], 100), log(HOSTS[4:], 50)]
    assert letters(accept(bench, imported(bench, logs))) == "PPPPUUUU"


def test_criteria_name_a_collective_and_a_size_of_the_sweep(bench):
    report = imported(bench, each_pair(lambda pair: True, tool="sendrecv", rate=20))
    accept(bench, report, options=["--write-criteria", "site.json"], status=0)
    criteria = json.loads((bench.directory / "site.json").read_text())
    assert [(rule["workload"], rule["min"]) for rule in criteria["floors"]] == [("sendrecv", 18)]
    accept(bench, report, criteria=criteria, status=0)
    for rule, cause in [
        ({"workload": "sendrecv", "size": "32M"}, "below-floor"),
        ({}, "not-run"),
    ]:
        verdict = accept(bench, report, criteria={"floors": [{"test": "pairs", "min": 25} | rule]})
        assert {problem[2] for problem in found(verdict)} == {cause}


def test_a_later_import_is_a_retest(bench):
    first = imported(bench, each_node(n2={"rate": 300}, n3={"wrong": 1}))
    retest = imported(bench, [log([host], 400) for host in ("n2", "n3")], day=2)
    assert letters(accept(bench, retest, first)) == "PPFPPPPP"
    verdict = accept(bench, retest, first, options=["--repaired", "n3"], status=0)
    assert [node["gpus"] for node in verdict["nodes"]] == [2] * 8
    assert verdict["nodes"][1]["cleared"][0]["cause"] == "slow"


def test_a_run_that_died_at_its_start_is_made_good_by_a_later_one(bench):
    dead = "n2: Test CUDA failure common.cu:941 'system not yet initialized'\n"
    first = imported(bench, [dead, *(log([host], 400) for host in HOSTS if host != "n2")])
    assert accept(bench, first)["named"] == ["n2"]
    verdict = accept(bench, first, imported(bench, [log(["n2"], 400)], day=2), status=0)
    assert verdict["nodes"][1]["model"] == "Made-up GPU"


def test_one_short_sweep_does_not_hide_another_nodes_loss_at_large_sizes(bench):
    logs = each_node(n8={"sizes": SIZES[:3]})
    small, large = log(["n2"], 400).splitlines(), log(["n2"], 240).splitlines()
    logs[1] = "\n".join([*small[:-3], *large[-3:], ""])
    assert found(accept(bench, imported(bench, logs))) == {("n2", "fail", "slow", "allreduce")}


@pytest.mark.parametrize(
    ("rates", "verdict"),
    [([400, 401, 40], "UNTESTED"), ([200, 180], "FAIL"), ([40, 400, 401], "PASS")],
)
def test_repeats_that_differ(bench, rates, verdict):
    logs = [*each_node()[1:], *(log(["n1"], rate) for rate in rates)]
    node = accept(bench, imported(bench, logs))["nodes"][0]
    assert node["verdict"] == verdict
    assert any(p["grade"] == "warning" for p in node["problems"]) == (40 in rates)


def test_a_node_needs_each_kind_of_sweep_that_most_have(bench):
    logs = [log([host], 400, gpus=4) for host in HOSTS]
    logs += [log([host], 300, "sendrecv", gpus) for host in HOSTS for gpus in (2, 4)][:-1]
    assert found(accept(bench, imported(bench, logs))) == {
        ("n8", "untested", "not-run", "collective")
    }


@pytest.mark.parametrize("retest", [{"gpus": 2}, {"gpus": 4, "wrong": "N/A"}])
def test_a_weaker_retest_does_not_clear_a_wrong_result(bench, retest):
    first = imported(bench, [log([host], 400, gpus=4, wrong=int(host == "n2")) for host in HOSTS])
    later = imported(bench, [log(["n2"], 400, **retest)], day=2)
    verdict = accept(bench, first, later, options=["--repaired", "n2"])
    assert ("n2", "untested", "wrong-result", "allreduce") in found(verdict)


def test_two_bad_pairs_drain_nobody_where_other_sweeps_show_a_bad_fabric(bench):
    few = [("n1", "n2"), ("n1", "n3"), ("n2", "n3"), ("n2", "n4"), ("n3", "n4")]
    logs = [log(pair, 9 if "n1" in pair else 90, "sendrecv") for pair in few]
    assert "F" in letters(accept(bench, imported(bench, logs)))
    logs += each_pair(lambda pair: int(pair[1][1]) - int(pair[0][1]) == 1, rate=9)
    assert "F" not in letters(accept(bench, imported(bench, logs)))


def test_doubtful_hosts_and_dates_are_said(bench):
    report = imported(bench, [log([host], 400) for host in ("localhost", "n1", "n1.site")])
    said = notes(accept(bench, report, imported(bench, each_node())))
    assert "localhost" in said and "n1.site" in said and "--when" in said
