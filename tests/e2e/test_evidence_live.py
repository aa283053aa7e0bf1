"""Identifiers from simulated machines, and that a sheet's command shows its fault again."""

import json
import os

import pytest
from bench import BUILD, GPUBENCH, machine, mpirun, several_hosts, simulator
from test_accept import QUICK
from test_evidence import commands, unpack


def health(bench, under, env=None):
    words = [*under, GPUBENCH, "accept", "--tests", "health", "-o", bench.report_path]
    return bench.call(words, None, env).report


def test_a_report_has_the_serials_and_firmware(bench):
    report = health(bench, machine("hgx-h100", "no-serial:1", gpus=2))
    (node,) = report["nodes"]
    for gpus in node["gpus"], [rank["device"] for rank in report["ranks"]]:
        assert gpus[0]["serial"] == f"165{int(gpus[0]['uuid'][4:12], 16):010}"
        assert gpus[1]["serial"] is None and gpus[1]["vbios"] == "96.00.00.00.01"
    assert node["chassis_serial"].startswith("SIM") and node["product_serial"] is None
    assert {(p["firmware"], p["board_id"]) for p in node["ports"]} == {
        ("28.0.1000", "SIM_0000000001")
    }
    assert len({port["guid"] for port in node["ports"]}) == len(node["ports"])
    sheet = bench.call([GPUBENCH, "report", bench.report_path, "--node", node["host"]]).prose
    assert f"{gpus[1]['uuid']} not readable 96.00.00.00.01" in sheet


@pytest.mark.parametrize(
    ("faults", "chassis", "product", "expected"),
    [
        (["rack=2"], "Default string\n", " J1234X \n", ["J1234X", "dmi-product"]),
        (["rack=2"], "0123456789\n", None, ["1820000000002", "nvml"]),
        ([], "\xff\xff\n", "000000\n", [None, None]),
    ],
)
def test_a_placeholder_is_no_serial(bench, faults, chassis, product, expected):
    dmi = bench.directory / "root/sys/class/dmi/id"
    dmi.mkdir(parents=True)
    for name, text in ("chassis_serial", chassis), ("product_serial", product):
        if text:
            (dmi / name).write_text(text, "latin-1")
    env = {"GPUBENCH_SYSROOT": bench.directory / "root"}
    (node,) = health(bench, simulator(1, *faults), env)["nodes"]
    assert [node["chassis_serial"], node["chassis_serial_source"]] == expected


def test_a_lost_gpu_is_named_by_its_place_on_the_bus(bench):
    (node,) = health(bench, machine("l40s", "lost:1", gpus=2))["nodes"]
    sheet = bench.call([GPUBENCH, "report", bench.report_path, "--node", node["host"]]).prose
    assert "Absent GPU PCI 0000:26:00.0, which is on the bus" in sheet


def test_the_firmware_of_a_real_node_is_read(bench):
    unpack("sysfs-infiniband-h100.tar.gz", bench.directory / "root/sys/class/infiniband")
    (node,) = health(bench, simulator(1), {"GPUBENCH_SYSROOT": bench.directory / "root"})["nodes"]
    port = next(port for port in node["ports"] if port["name"] == "mlx5_4:1")
    assert (port["firmware"], port["board_id"]) == ("28.41.1000", "MT_0000000838")


def failures(report):
    return {
        (node["host"], problem["test"], problem["cause"], problem["uuid"])
        for node in report["acceptance"]["nodes"]
        for problem in node["problems"]
        if problem["grade"] == "fail"
    }


def run_and_repeat(bench, under, hosts, gpus, options):
    """Gives b's failures in the run, and those of its sheet's first command, typed into a shell."""
    network, env = several_hosts(bench)
    env |= {"PATH": f"{BUILD}:{os.environ['PATH']}", "OMPI_MCA_rmaps_base_oversubscribe": 1}
    launch = mpirun(len(hosts) * gpus, "--host", ",".join(f"{host}:{gpus}" for host in hosts))
    words = [*launch, GPUBENCH, "accept", *f"{QUICK} {options}".split(), "-o", bench.report_path]
    first = bench.call([*network, *under, *words], None, env).report
    (bench.directory / "site.json").unlink(missing_ok=True)  # the vendor does not have it
    command = commands(bench.call([GPUBENCH, "report", bench.report_path, "--node", "b"]))[0]
    bench.report_path.unlink()
    again = bench.call([*network, *under, "sh", "-c", f"{command} -o report.json"], None, env)
    return failures(first), failures(again.report)


def test_the_command_repeats_a_slow_network_adapter(bench):
    first, again = run_and_repeat(bench, simulator(1, "slow-nic@b"), "abcde", 1, "--tests pairs")
    assert first == again == {("b", "pairs", "slow", None)}


def test_the_command_brings_the_sites_criteria(bench):
    (bench.directory / "site.json").write_text(json.dumps({"versions": {"nccl": "2.28.9"}}))
    under = simulator(1, "nccl-version=22707@b")
    first, again = run_and_repeat(bench, under, "b", 1, "--tests health --criteria site.json")
    assert first == again == {("b", "health", "version", None)}
