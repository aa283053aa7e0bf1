"""doctor and accept on the simulator's real machines, sound and with their typical faults."""

import pytest
from bench import GPUBENCH, ROOT, machine, mpirun, several_hosts
from verdicts import found, letters, notes

NAMES = sorted(path.stem for path in (ROOT / "tests/gpusim/machines").iterdir())
QUICK = "--time 0.015 --size 64K --shape 48 --timeout 10".split()


def accept(bench, under, tests, *options, env=None):
    words = [GPUBENCH, "accept", "-o", bench.report_path, *QUICK, "--tests", tests, *options]
    return bench.call([*under, *words], None, env)


def on_hosts(bench, hosts, name, *faults, tests="memory,pairs", gpus=1, env=None):
    network, settings = several_hosts(bench)
    slots = ",".join(f"{host}:{gpus}" for host in hosts)
    launcher = mpirun(len(hosts) * gpus, "--host", slots)
    under = [*network, *machine(name, *faults, gpus=gpus), *launcher]
    return accept(bench, under, tests, env=settings | (env or {}))


def problems(run):
    """Whether memory may be locked depends on the machine that runs the test."""
    return {p[:3] for p in found(run.report["acceptance"]) if p[0] and p[2] != "memlock"}


@pytest.mark.parametrize("name", NAMES)
def test_a_sound_machine_passes_doctor_and_is_not_drained(bench, name):
    findings = bench.call([*machine(name), GPUBENCH, "doctor", "--json"]).json["findings"]
    assert {finding["cause"] for finding in findings} <= {"memlock"}
    run = accept(bench, machine(name), "memory,h2d")
    assert letters(run.report["acceptance"]) == ("U" if name == "cloud-vm" else "P")
    assert f"`{name}`" in (ROOT / "docs/simulator.md").read_text()


@pytest.mark.parametrize(
    ("name", "fault", "grade", "cause"),
    [
        ("hgx-h100", "missing:1", "fail", "gpu-count"),
        ("hgx-h100", "gpu-error=8:1", "fail", "power-cable"),
        ("hgx-h100", "nvlink-replays:1", "fail", "counter"),
        ("hgx-h100", "fabric", "untested", "fabric-manager"),
        ("aws-p5", "gpu-error=16:0", "fail", "needs-reset"),
        ("aws-p5", "remap-pending:1", "fail", "row-remap-pending"),
        ("hgx-b200", "nvlink-down=18", "untested", "nvlink-down"),
        ("hgx-b200", "nvlink-down=1:1", "fail", "nvlink-down"),
        ("gb200-nvl72", "fabric-health=169:1", "fail", "fabric-error"),
        ("gb200-nvl72", "fabric-status=23", "fail", "fabric-error"),
        ("l40s", "slow-pcie", "untested", "narrow-pcie"),
        ("l40s", "narrow-pcie:1", "fail", "narrow-pcie"),
        ("cloud-vm", "xid=79:0", "fail", "xid"),
        ("gh200", "ecc=2:0", "fail", "ecc"),
        ("dgx-spark", "corrupt:0", "fail", "wrong-result"),
        ("desktop-rtx", "busy=60", "untested", "leftover-process"),
    ],
)
def test_a_typical_fault_of_one_node(bench, name, fault, grade, cause):
    run = accept(bench, machine(name, fault, gpus=2), "memory")
    assert (grade, cause) in {problem[1:] for problem in problems(run)}
    assert letters(run.report["acceptance"]) == grade[0].upper()


def test_a_gpu_that_a_container_lacks_is_not_held_against_the_node(bench):
    run = accept(bench, machine("hgx-h100", "missing:1", "container", gpus=2), "memory")
    assert letters(run.report["acceptance"]) == "U"


def test_a_slow_start_without_persistence_mode_is_not_a_hung_driver(bench):
    words = [*machine("l40s", "hang-init", gpus=1), GPUBENCH, "doctor", "--json", "--timeout", "1"]
    assert "slow-start" in {finding["cause"] for finding in bench.call(words, 4).json["findings"]}


def test_a_burn_leaves_the_displays_memory_alone(bench):
    under = machine("desktop-rtx", "display=30", "memory=4")
    assert accept(bench, under, "burn", "--burn", "0.5s").status == 0


def test_the_report_has_the_facts_that_the_rules_need(bench):
    env = {"NCCL_DEBUG": "INFO", "NCCL_IB_HCA": "mlx5_1", "SLURMD_NODENAME": "inherited"}
    run = on_hosts(bench, "ab", "hgx-b200", tests="allreduce,pairs", gpus=2, env=env)
    node = run.report["nodes"][0]
    assert len(node["gpus_on_bus"]) == 2 and len(node["adapters_on_bus"]) == 12
    assert (node["confinement"], node["slurm_name"]) == (None, None)
    for mark, numbers in ("management", (8, 9, 10, 11)), ("nccl", (1, 10, 11)):
        marked = {port["name"] for port in node["ports"] if port.get(mark)}
        assert marked == {f"mlx5_{number}:1" for number in numbers}
    gpu = node["gpus"][0]
    assert (gpu["nvlinks"], gpu["nvlink_rate"], gpu["nvlink_switched"]) == (18, 53.125, True)
    assert (gpu["pcie"]["slot_width"], round(gpu["pcie"]["upstream_rate"])) == (16, 63)
    assert [result.get("algorithm") for result in run.results()] == [None, "Ring"]
    assert run.stderr.count("NCCL_ALGO set by environment to Ring") == 4
    assert {problem[1:] for problem in problems(run)} == {("untested", "sockets")}


@pytest.mark.parametrize(
    ("name", "fault", "verdicts", "causes"),
    [
        ("hgx-h100", "port-init=8", "UUU", {"sockets", "port-count"}),
        ("hgx-h100", "port-down=4", "PPP", {"port-count"}),
        ("hgx-h100", "slow-uplink@c", "PPF", {"narrow-pcie"}),
        ("aws-p5", "hidden-adapters", "UUU", {"sockets"}),
        ("aws-p5", "port-down@b", "PFP", {"port-count"}),
        ("hgx-b200", "port-half-rate@a", "FPP", {"port-rate"}),
        ("l40s", "sockets", "PPP", set()),
    ],
)
def test_a_typical_fault_of_the_fabric(bench, name, fault, verdicts, causes):
    run = on_hosts(bench, "abc", name, fault)
    assert letters(run.report["acceptance"]) == verdicts
    assert {problem[2] for problem in problems(run)} == causes


def test_pairs_within_and_between_racks_are_judged_apart(bench):
    run = on_hosts(bench, "abcd", "gb200-nvl72", "rack=2@c", "rack=2@d", "page-cache=70")
    verdict = run.report["acceptance"]
    assert len({rank["device"]["nvlink_domain"] for rank in run.report["ranks"]}) == 2
    between, within = [figure for figure in verdict["figures"] if figure["test"] == "pairs"]
    assert within["path"] == "NVLink, Ring" and between["median"] < 0.8 * within["median"]
    assert letters(verdict) == "PPPP" and "ports were not tested" not in notes(verdict)


@pytest.mark.parametrize(
    "faults",
    ["crash-init", "hang-init", "permission", "init=35", "launch=209", "busy=99@b context=2@b"],
)
def test_a_fault_of_the_job_or_of_every_node_drains_none(bench, faults):
    verdicts = letters(on_hosts(bench, "ab", "hgx-h100", *faults.split()).report["acceptance"])
    assert verdicts == "UU"
