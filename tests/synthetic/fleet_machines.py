"""The kinds of machine that made-up fleets are of. They are those of tests/gpusim/machines, with
rates that are assumed to be typical. None is a measurement."""

from dataclasses import dataclass, field, replace
from typing import Any

Ports = list[tuple[int, str | None, int]]  # how many, their link layer, and Gb/s


@dataclass(frozen=True)
class Machine:
    """Rates are in GB/s, and matmul's in GFLOP/s."""

    model: str = "NVIDIA H200"
    gpus: int = 8
    memory: float = 4150
    matmul: float = 650e3
    host_copy: float = 52
    peer: float = 370
    allreduce: float = 468  # the other collectives reach about three quarters of it
    pair: float = 370
    pair_in_rack: float = 0
    rack: int = 0  # nodes in one NVLink domain
    generation: int = 5
    lanes: int = 16
    pcie: dict[str, float] = field(default_factory=dict)  # what later releases record of the path
    nvlinks: int | None = 18
    nvlink_rate: float = 26.562
    ports: Ports | None = None  # the first are the fabric's; by default one of 400 for each GPU
    port_facts: dict[str, float] = field(default_factory=dict)  # that later releases record
    network: str = "IB"
    more: dict[str, Any] = field(default_factory=dict)  # facts of each GPU


H100 = Machine("NVIDIA H100 80GB HBM3", memory=2950, allreduce=481, pair=345)
BLACKWELL = Machine(memory=6800, matmul=1400e3, peer=740, allreduce=720, nvlink_rate=53.125)
CARD = Machine(generation=4, host_copy=25, nvlinks=None, ports=[], pair=2.5, network="Socket")
GRACE = Machine(gpus=1, generation=4, lanes=1, host_copy=350, pair=47)

MACHINES = {
    "hgx-h100": replace(
        H100,
        pcie={"slot_width": 16, "upstream_rate": 63},
        ports=[(8, "InfiniBand", 400), (1, "Ethernet", 200)],
    ),
    "aws-p5": replace(
        H100,
        host_copy=14,
        pcie={"slot_width": 16, "upstream_rate": 15.75},
        ports=[(32, "EFA", 100)],
        network="Libfabric",
    ),
    "hgx-b200": replace(
        BLACKWELL, model="NVIDIA B200", ports=[(8, "Ethernet", 400), (4, "InfiniBand", 100)]
    ),
    "gb200-nvl72": replace(
        BLACKWELL,
        model="NVIDIA GB200",
        gpus=4,
        generation=4,
        lanes=1,
        host_copy=190,
        pair=190,
        pair_in_rack=700,
        rack=18,
        ports=[(4, "InfiniBand", 400), (2, "Ethernet", 200)],
    ),
    "l40s": replace(
        CARD,
        model="NVIDIA L40S",
        gpus=4,
        memory=650,
        matmul=200e3,
        peer=22,
        allreduce=19,
        pair=11,
        ports=[(1, "Ethernet", 100)],
        network="IB",
    ),
    "cloud-vm": replace(
        CARD, model="NVIDIA A10G", gpus=1, memory=480, matmul=62e3, lanes=8, host_copy=13
    ),
    "gh200": replace(
        GRACE, model="NVIDIA GH200 480GB", memory=3600, nvlinks=0, ports=[(1, "InfiniBand", 400)]
    ),
    "dgx-spark": replace(
        GRACE,
        model="NVIDIA GB10",
        memory=230,
        matmul=95e3,
        host_copy=55,
        nvlinks=None,
        pair=22,
        ports=[(2, "Ethernet", 200)],
        port_facts={"pcie_rate": 15.75},
        more={"integrated": True},
    ),
    "desktop-rtx": replace(
        CARD, model="NVIDIA GeForce RTX 4080 SUPER", gpus=1, memory=650, matmul=100e3
    ),
}
