"""What holds for every fleet, tried on seeded random ones of every kind of machine."""

import json
import os
import random
import re

import pytest
from fleet_machines import MACHINES
from fleets import COLLECTIVES, ON_GPUS, Fleet, failure
from verdicts import accept, letters

SEEDS = range(int(os.environ.get("GPUBENCH_TEST_SEEDS", 30)))
FROM_BEST = "PUF"


class Trial:
    """A random fleet, which can be made again with other faults. A fault is a function of the
    fleet, a host and a Random; it is called before the run, and may give a function for after."""

    def __init__(self, seed, least_nodes=1):
        self.seed, self.random = seed, random.Random(seed)
        self.nodes = self.random.choice([n for n in (1, 2, 3, 4, 5, 8, 12) if n >= least_nodes])
        self.machine, self.old = self.random.choice(list(MACHINES)), self.random.random() < 0.3
        self.faults = [self.any_fault() for _ in range(self.random.randrange(self.nodes + 2))]

    def any_fault(self):
        host = f"node{self.random.randrange(self.nodes) + 1}"
        return self.random.choice(FAULTS), host, self.random.random()

    def fleet(self, faults):
        fleet = Fleet(self.nodes, machine=self.machine, old=self.old, seed=self.seed, noise=0)
        fleet.run()  # draws each part's own speed, so that faults change no other
        fleet.report["results"] = []
        later = [fault(fleet, host, random.Random(seed)) for fault, host, seed in faults]
        fleet.run(2)
        for finish in filter(None, later):
            finish()
        return fleet


def slow_gpu(fleet, host, chance):
    lane = fleet.lanes_of(host)[chance.randrange(fleet.gpus)]
    test = chance.choice([test for test in ON_GPUS if test in fleet.report["accept"]["tests"]])
    fleet.speeds[test, lane["rank"]] *= chance.uniform(0.3, 0.98)


def slow_node(fleet, host, chance):
    test = chance.choice([*COLLECTIVES, "pairs", "pairs", "pairs"])
    fleet.speeds[test, host] = fleet.speed(test, host) * chance.uniform(0.3, 0.98)


def narrow_pcie(fleet, host, chance):
    link = chance.choice(fleet.node(host)["gpus"])["pcie"]
    link["width"] = max(1, link["width"] // 2)


def nvlink_down(fleet, host, chance):
    gpu = chance.choice(fleet.node(host)["gpus"])
    if gpu.get("nvlinks"):
        gpu["nvlinks"] -= 1


def bad_port(fleet, host, chance):
    for port in fleet.node(host)["ports"][:1]:
        down = {"state": "DOWN", "was_active": False}
        port |= chance.choice([down, {"gigabits": port["gigabits"] // 2}, {"state": "DOWN"}])


def reported_error(fleet, host, chance):
    error = chance.choice([{"xids": [119]}, {"counters": {"nvlink_replays": 3}}])
    chance.choice(fleet.node(host)["gpus"]).update(error)


def bad_setup(fleet, host, chance):
    cause = chance.choice(["permissions", "driver-too-old", "driver-crash", "row-remap-pending"])
    finding = {"severity": "error", "cause": cause, "evidence": "seen", "fix": "mend it"}
    fleet.node(host)["findings"].append(finding)


def failed_result(fleet, host, chance):
    status, lane = chance.choice(["crashed", "timeout"]), chance.choice(fleet.lanes_of(host))
    return lambda: fleet.measure_gpus("memory").update(failure(status, "it failed.", [lane]))


def wrong_result(fleet, host, chance):
    lane = chance.choice(fleet.lanes_of(host))
    return lambda: fleet.measure_gpus("matmul").update(failure("wrong", "it is wrong.", [lane]))


BY_COMPARISON = [slow_gpu, slow_node, narrow_pcie, nvlink_down, bad_port, reported_error]
BY_COMPARISON += [bad_setup, failed_result]
FAULTS = [*BY_COMPARISON, slow_gpu, slow_node, wrong_result]


@pytest.mark.parametrize("seed", SEEDS)
def test_another_fault_never_improves_a_nodes_verdict(bench, seed):
    trial = Trial(seed)
    before = letters(accept(bench, trial.fleet(trial.faults).report))
    for _ in range(4):
        trial.faults.append(trial.any_fault())
        after = letters(accept(bench, trial.fleet(trial.faults).report))
        place = int(trial.faults[-1][1].removeprefix("node")) - 1
        assert FROM_BEST.index(after[place]) >= FROM_BEST.index(before[place]), trial.faults
        before = after


@pytest.mark.parametrize("seed", SEEDS)
def test_losing_reports_never_makes_a_node_pass(bench, seed):
    trial = Trial(seed, least_nodes=2)
    reports = trial.fleet(trial.faults).node_reports()
    whole = accept(bench, *reports)
    for report, node in zip(reports, whole["nodes"], strict=True):
        report["accept"] = report["accept"] | {"verdict": node["verdict"]}
    for kept in {1, trial.nodes // 2, trial.nodes - 1}:
        verdict = accept(bench, *trial.random.sample(reports, kept))
        changes = set(zip(letters(whole), letters(verdict), strict=True))
        assert verdict["verdict"] != "PASS" and not changes & {("F", "P"), ("U", "P")}


@pytest.mark.parametrize("seed", SEEDS)
def test_names_order_and_wording_change_nothing(bench, seed):
    trial = Trial(seed)
    fleet = trial.fleet(trial.faults)
    names = dict(zip(fleet.hosts, trial.random.sample(range(1000), trial.nodes), strict=True))
    texts = [json.dumps(report) for report in fleet.node_reports()]
    trial.random.shuffle(texts)

    def disguise(text):
        text = re.sub(r"node\d+", lambda host: f"h{names[host[0]]}", text)
        text = re.sub(r'"(what|reason|evidence|fix)": "[^"]*"', r'"\1": "out of memory"', text)
        return json.loads(text)

    plain, disguised = accept(bench, fleet.report), accept(bench, *map(disguise, texts))
    assert {f"h{names[node['host']]}": node["verdict"] for node in plain["nodes"]} == {
        node["host"]: node["verdict"] for node in disguised["nodes"]
    }
    assert plain["exit_status"] == disguised["exit_status"]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_same_fault_on_every_node_drains_none_unless_by_its_nature(bench, seed):
    trial = Trial(seed, least_nodes=2)
    hosts = [f"node{i + 1}" for i in range(trial.nodes)]
    for fault in [*trial.random.sample(BY_COMPARISON, 4), wrong_result]:
        verdicts = letters(accept(bench, trial.fleet([(fault, h, seed) for h in hosts]).report))
        assert verdicts.count("F") == (trial.nodes if fault is wrong_result else 0), fault
