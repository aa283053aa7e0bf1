"""Which nodes gpubench report says are drifting down. scripts/benchmarks/history.py has rates."""

import re

import pytest
from histories import metrics, save_nights, show
from nights import Nightly, slope

NIGHTS = 40


def watch(bench, change, nodes=6, noise=0.005, tests=("memory",), nights=NIGHTS):
    """`change(fleet, night)` comes before each night. Gives the losses, and the text."""
    fleet = Nightly(nodes, tests, gpus=2, scatter=0.02, noise=noise)
    save_nights(bench, fleet, nights, lambda night: change(fleet, night))
    losses = {
        tuple(re.findall(r'(?:host|test|uuid)="(.*?)"', series)): value
        for series, value in metrics(show(bench, "prometheus")).items()
        if "_drift_ratio" in series
    }
    return losses, show(bench).prose


def gpu(factor, rank=3):
    return lambda fleet, night: fleet.factors.update({("memory", rank): factor(night)})


THE_GPU = ("node2", "memory", "GPU-00000003")


def test_a_slope_is_named_before_it_fails(bench):
    losses, text = watch(bench, gpu(lambda night: slope(22, 0.003, night)))
    assert losses == {THE_GPU: pytest.approx(0.053, abs=0.01)}
    assert "6 passed, 0 failed. 1 is drifting down." in text
    sentence = r"node2 memory on GPU 0000:28:00.0 \(GPU-00000003\) is down \S+% on a slope over"
    assert 14 <= int(re.search(sentence + r" (\d+) nights", text)[1]) <= 22
    assert "node2, GPU 0000:28:00.0: memory" in show(bench, "html").stdout


def test_a_step_has_its_date(bench):
    losses, text = watch(bench, gpu(lambda night: 0.94 if night >= 30 else 1))
    assert losses == {THE_GPU: pytest.approx(0.06, abs=0.01)}
    assert "in a step on 2026-01-31, for 10 nights so far, against the other nodes" in text


def test_an_old_fall_does_not_hide_a_new_one(bench):
    losses, text = watch(bench, gpu(lambda n: 1 - 0.04 * (n >= 8) - 0.04 * (n >= 35)), noise=0.002)
    assert losses == {THE_GPU: pytest.approx(0.08, abs=0.012)}
    assert "in stages" in text or "on a slope" in text


@pytest.mark.parametrize(
    "factor",
    [
        pytest.param(lambda night: 0.5 if night == NIGHTS - 1 else 1, id="one bad night"),
        pytest.param(lambda night: 0.8 if night >= NIGHTS - 2 else 1, id="two bad nights"),
        pytest.param(lambda night: 1.2 if night == 0 else 1, id="one good night"),
        pytest.param(lambda night: 0.93 if 15 <= night < NIGHTS - 2 else 1, id="repaired"),
        pytest.param(lambda night: 0.93, id="always slow"),
        pytest.param(lambda night: 1.06 if night >= 20 else 1, id="faster"),
        pytest.param(lambda night: 0.985 if night >= 20 else 1, id="too little"),
        pytest.param(lambda night: 0.94 if night % 7 in (2, 3, 4) else 1, id="two levels"),
    ],
)
def test_this_is_no_drift(bench, factor):
    assert watch(bench, gpu(factor))[0] == {}


@pytest.mark.parametrize(("noise", "named"), [(0.005, [THE_GPU]), (0.03, [])])
def test_a_noisy_figure_needs_more_evidence(bench, noise, named):
    assert list(watch(bench, gpu(lambda n: 0.95 if n >= 36 else 1), noise=noise)[0]) == named


def test_a_change_of_the_whole_fleet_blames_no_node(bench):
    def new_driver(fleet, night):
        if night == 25:
            fleet.change(memory=0.94 * fleet.machine.memory, matmul=0.95 * fleet.machine.matmul)
            for node in fleet.report["nodes"]:
                node["versions"]["driver"] = "590.1"

    losses, text = watch(bench, new_driver, tests=["memory", "matmul"])
    assert losses == pytest.approx({("memory",): 0.06, ("matmul",): 0.05}, abs=0.01)
    assert text.count("fleet as a whole") == text.count("gave way to driver 590.1") == 1
    assert "drifting" not in text


def test_fast_nodes_that_leave_are_no_change_of_the_fleet(bench):
    def leave(fleet, night):
        fleet.factors = {("memory", rank): 1.08 for rank in range(8)}
        return fleet.hosts[:4] if night >= 25 else []

    assert watch(bench, leave)[0] == {}


def test_a_replaced_gpu_starts_anew(bench):
    def replace(fleet, night):
        fleet.factors["memory", 3] = 0.93 if night >= 20 else 1
        if night == 32:
            fleet.replace_gpu(3, "GPU-new")

    assert watch(bench, replace)[0] == {}


def test_other_conditions_start_anew(bench):
    def other_model(fleet, night):
        if night == 25:
            fleet.factors |= {("memory", 0): 0.9, ("memory", 1): 0.9}
            for each in [*fleet.node("node1")["gpus"], fleet.report["ranks"][0]["device"]]:
                each["name"] = "Other GPU"

    assert watch(bench, other_model)[0] == {}


def test_a_lone_node_is_compared_with_its_own_past(bench):
    def age(fleet, night):
        fleet.factors = {("memory", rank): slope(20, 0.003, night) for rank in range(2)}

    losses, text = watch(bench, age, nodes=1)
    assert {key[0] for key in losses} == {"node1"}
    assert "against its own past" in text and "1 more of its GPUs is down too" in text


def test_of_two_nodes_one_that_gets_faster_does_not_blame_the_other(bench):
    def repair(fleet, night):
        fleet.factors["allreduce", "node1"] = 1 if night >= 25 else 0.92

    assert watch(bench, repair, nodes=2, tests=["allreduce"])[0] == {}


def test_a_slow_partner_is_not_held_against_a_node(bench):
    def wear(fleet, night):
        fleet.factors["pairs", "node3"] = 0.9 if night >= 25 else 1

    assert list(watch(bench, wear, nodes=8, tests=["pairs"])[0]) == [("node3", "pairs")]
