"""Verdicts on data from real machines, which is beside the project in ../shared/field."""

import re
import tarfile

import pytest
from bench import GPUBENCH, ROOT, simulator
from fleets import UNLISTED, Fleet, failure
from verdicts import accept

FIELD = ROOT.parent / "shared/field"
pytestmark = pytest.mark.skipif(not FIELD.is_dir(), reason=f"there is no {FIELD}")


def troubled_pairs(gpus):
    """For each two nodes, the average bus bandwidth of sendrecv; None if it did not finish."""
    with tarfile.open(FIELD / "nccl-tests/pairs-17-nodes-troubled.tar.gz") as archive:
        for member in archive:
            if f"_G{gpus}_" in member.name and member.isfile():
                log = archive.extractfile(member).read().decode(errors="replace")
                average = re.search(r"starting: sendrecv.*Avg bus bandwidth +: ([\d.]+)", log, re.S)
                yield re.findall(r"cnode2-(\d+)", member.name), average and float(average[1])


def test_the_one_node_that_is_slow_with_most_partners_is_named(bench):
    fleet = Fleet(17, 4, UNLISTED)
    fleet.report["accept"]["tests"] = ["pairs"]
    for node in fleet.report["nodes"]:
        node["ports"] = []  # sendrecv is not held to the floor of allreduce
    for number, (ends, rate) in enumerate(troubled_pairs(4)):
        hosts = [f"node{int(end)}" for end in ends]
        result = fleet.measure_groups("pairs", [hosts], 1, number)
        if rate:
            result["groups"][0]["value"] = rate
        else:
            lanes = [lane for host in hosts for lane in fleet.lanes_of(host)]
            result |= failure("timeout", "it did not finish.", lanes)
    verdict = accept(bench, fleet.report)
    assert [node["host"] for node in verdict["nodes"] if node["verdict"] == "FAIL"] == ["node3"]


def test_the_ports_of_a_real_node_are_read(bench):
    with tarfile.open(FIELD / "sysfs-infiniband-h100.tar.gz") as archive:
        archive.extractall(bench.directory / "root/sys/class/infiniband")
    words = [GPUBENCH, "accept", "-o", bench.report_path, "--tests", "health"]
    run = bench.call([*simulator(1), *words], 0, {"GPUBENCH_SYSROOT": bench.directory / "root"})
    kinds = [(port["link_layer"], port["gigabits"]) for port in run.report["nodes"][0]["ports"]]
    assert kinds == [("InfiniBand", 400)] * 8 + [("Ethernet", 200)]
