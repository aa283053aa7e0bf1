"""Placement, on saved machines and live."""

import os
import tarfile

import pytest
from bench import GPUBENCH, ROOT, VECADD, cpu_list, mpirun, simulator
from machines import write_machine

PUBLIC = ROOT.parent / "shared/topologies"
REAL_PORTS = ROOT.parent / "shared/field/sysfs-infiniband-h100.tar.gz"


def plan(bench, topology, *options, status=0, env=None):
    return bench.call([GPUBENCH, "map", "--json", "--topology", topology, *options], status, env)


def column(run, key):
    return [rank[key] for rank in run.json["ranks"]]


def addresses(run):
    return [device["pci"][5:10] for device in column(run, "device")]


def test_each_gpu_gets_whole_cores_memory_and_an_active_nic_next_to_it(bench, tmp_path):
    run = plan(bench, write_machine(tmp_path / "m.xml"))
    assert column(run, "cpus") == ["0-1,8-9", "2-3,10-11", "4-5,12-13", "6-7,14-15"]
    assert column(run, "numa_node") == [0, 0, 1, 1]
    assert column(run, "nic") == ["mlx5_0", "mlx5_1", "mlx5_3", "mlx5_3"]
    assert run.json["warnings"] == []
    table = bench.call([GPUBENCH, "map", "--topology", "m.xml"])
    assert "rank 2: the least used active one next to the same CPUs" in table.prose
    assert max(map(len, table.stdout.splitlines())) <= 80


def test_ranks_that_share_a_gpu_split_its_cpus(bench, tmp_path):
    run = plan(bench, write_machine(tmp_path / "m.xml"), "--np", 12)
    assert addresses(run) == addresses(run)[:4] * 3
    cpus = [cpu for text in column(run, "cpus") for cpu in cpu_list(text)]
    assert sorted(cpus) == list(range(16))


def test_devices_wins_over_the_variable_and_losses_are_explained(bench, tmp_path):
    machine = write_machine(tmp_path / "m.xml")
    run = plan(bench, machine, env={"CUDA_VISIBLE_DEVICES": "3,9,1"})
    assert addresses(run) == ["03:00"] and "export CUDA_VISIBLE_DEVICES=3,1" in run.stderr
    run = plan(bench, machine, "--devices", "1-2", env={"CUDA_VISIBLE_DEVICES": "3"})
    assert addresses(run) == ["01:01", "02:00"]
    assert "drops '4'" in plan(bench, machine, "--devices", "2-4", status=2).stderr


def test_without_an_allowed_cpu_nearby_it_borrows_and_says_so(bench, tmp_path):
    run = plan(bench, write_machine(tmp_path / "m.xml", allowed=range(4)))
    assert column(run, "cpus") == ["0", "1", "2", "3"]
    assert "no CPU next to the GPU of 2 ranks" in run.json["warnings"][0]


def test_sixteen_gpus_on_four_cpus_without_a_nic(bench, tmp_path):
    run = plan(bench, write_machine(tmp_path / "m.xml", [[["gpu"] * 8]] * 2, [0, 1, 4, 5]))
    assert column(run, "cpus") == ["0", "1"] * 4 + ["4", "5"] * 4
    assert set(column(run, "nic")) == {None} and "too few cores" in run.stderr
    assert "no InfiniBand device" in column(run, "reasons")[0]["nic"]


def test_ports_that_are_down_are_not_chosen(bench, tmp_path):
    run = plan(bench, write_machine(tmp_path / "m.xml", [[["gpu", "down"]], []]))
    assert column(run, "nic") == [None] and "no InfiniBand port is active" in run.stderr


def write_ports(root, *ports):
    """A sysfs with a link layer and a rate for mlx5_0, mlx5_1 and so on."""
    for number, (layer, gigabits) in enumerate(ports):
        port = root / f"sys/class/infiniband/mlx5_{number}/ports/1"
        port.mkdir(parents=True)
        (port / "link_layer").write_text(f"{layer}\n")
        (port / "rate").write_text(f"{gigabits} Gb/sec (4X NDR)\n")
    return {"GPUBENCH_SYSROOT": root}


def nic_numbers(run):
    return "".join(nic[-1] for nic in column(run, "nic"))


@pytest.mark.parametrize(
    ("ports", "nics"),
    [
        ([("Ethernet", 400), ("InfiniBand", 200), ("InfiniBand", 200)], "1212"),
        ([("Ethernet", 100), ("Ethernet", 400), ("Ethernet", 400)], "1212"),
        ([("Ethernet", 400)] * 3, "0120"),
    ],
)
def test_ports_beside_the_fabric_are_left_alone(bench, tmp_path, ports, nics):
    machine = write_machine(tmp_path / "m.xml", [[["gpu", "gpu", "nic", "nic", "nic"]], []])
    run = plan(bench, machine, "--np", 4, env=write_ports(tmp_path / "root", *ports))
    assert nic_numbers(run) == nics


def test_a_saved_machine_tells_ethernet_by_its_pci_class(bench, tmp_path):
    machine = write_machine(tmp_path / "m.xml", [[["gpu", "nic"]], [["nic"]]])
    assert nic_numbers(plan(bench, machine)) == "0"
    machine.write_text(machine.read_text().replace('"0207 ', '"0200 ', 1))
    assert nic_numbers(plan(bench, machine)) == "1"


def test_a_real_nodes_ethernet_bond_gets_no_rank(bench, tmp_path):
    if not REAL_PORTS.exists():
        pytest.skip("the saved real ports are not beside this checkout")
    with tarfile.open(REAL_PORTS) as archive:
        archive.extractall(tmp_path / "sys/class/infiniband")
    machine = write_machine(tmp_path / "m.xml", [[["gpu"] * 8 + ["nic"] * 10], []])
    text = machine.read_text().replace("mlx5_2", "mlx5_bond_0")
    machine.write_text(text.replace('"mlx5_3" osdev_type="3"', '"eth0" osdev_type="2"'))
    run = plan(bench, machine, "--np", 16, env={"GPUBENCH_SYSROOT": tmp_path})
    assert nic_numbers(run) == "01456789" * 2 and "bond" not in run.stdout


# For FLAT, in which nothing tells the NICs of a package apart. NIC 4 is in no switch.
FLAT = [[["gpu"], ["gpu"], ["gpu"], ["nic"], ["nic"], ["nic"], ["nic"], ["nic"]], []]
NCCL_TOPOLOGY = """<system version="1">
  <cpu numaid="0" affinity="00ff">
    <!-- <pci busid="0000:01:00.0"/> is what the <pci> below once was -->
    <pci busid="ffff:ff:01.0" class="0x060400">
      <pci busid="0000:01:00.0" class="0x030200"><gpu dev="0"><nvlink count="18"/></gpu></pci>
      <pci busid="0000:06:00.0" class="0x020700"/>
    </pci>
    <pci busid="ffff:ff:02.0" class="0x060400">
      <pci busid="0000:02:00.0" class="0x030200"/>
      <pci class="0x020700" busid="0000:07:00.0" />
      <pci busid="0000:03:00.0" class="0x030200"/>
      <pci busid="0000:04:00.0" class="0x020700"/>
    </pci>
    <pci busid="0000:08:00.0" class="0x020700"/>
  </cpu>
</system>
"""


def test_nccls_topology_file_pairs_gpus_and_nics_on_a_flat_tree(bench, tmp_path):
    machine, file = write_machine(tmp_path / "m.xml", FLAT), tmp_path / "nccl.xml"
    file.write_text(NCCL_TOPOLOGY)
    root = {"GPUBENCH_SYSROOT": tmp_path}
    assert nic_numbers(plan(bench, machine, env=root)) == "012"
    run = plan(bench, machine, env={"NCCL_TOPO_FILE": file})
    assert nic_numbers(run) == "203" and "nearest PCI bridge" in column(run, "reasons")[0]["nic"]
    for name, text in [
        ("etc/nccl.conf", f"NCCL_TOPO_FILE={file}\n"),
        ("var/run/nvidia-topologyd/virtualTopology.xml", NCCL_TOPOLOGY),
    ]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
        assert nic_numbers(plan(bench, machine, env=root)) == "203"
        (tmp_path / name).unlink()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "No such file"),
        (NCCL_TOPOLOGY[:400], "has no </system>"),
        (NCCL_TOPOLOGY.replace("0000:", "0009:"), "names no PCI device"),
        ("</pci></cpu><><pci" + "<pci>" * 500 + "</pci>" * 600 + "</system><", "no PCI device"),
    ],
    ids=["missing", "truncated", "of another machine", "garbled"],
)
def test_a_bad_nccl_topology_file_makes_the_choice_a_guess(bench, tmp_path, text, words):
    if text:
        (tmp_path / "nccl.xml").write_text(text)
    run = plan(bench, write_machine(tmp_path / "m.xml", FLAT), env={"NCCL_TOPO_FILE": "nccl.xml"})
    warning = " ".join(run.stderr.split())
    assert nic_numbers(run) == "012" and words in warning and "a guess" in warning


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (None, "No such file"),
        (lambda text: "", "is empty"),
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: text.replace('version="2.0"', 'version="9.0"'), "too new"),
        (lambda text: "{}", "not an hwloc topology"),
        (lambda text: text.replace("Package", "Parcel"), "cannot read"),
    ],
)
def test_a_bad_topology_file_is_an_error_never_this_machine(bench, tmp_path, damage, words):
    path = tmp_path / "bad.xml"
    if damage:
        path.write_text(damage(write_machine(path).read_text()))
    for run in (
        plan(bench, path, status=2),
        bench.call([GPUBENCH, "map"], 2, {"HWLOC_XMLFILE": path}),
    ):
        assert words in run.stderr and "bad.xml" in run.stderr and run.stdout == ""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_topology_that_went_through_windows(bench, tmp_path, encoding):
    path = write_machine(tmp_path / "m.xml")
    expected = plan(bench, path).json
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert plan(bench, path).json == expected


@pytest.mark.parametrize(
    ("name", "cpus", "nics"),
    [
        ("turin-4gpu-nvml", "16-31,144-159 32-47,160-175 96-111,224-239 112-127,240-255", "4545"),
        ("coral-lassen", "8-47 48-87 96-135 136-175", "0123"),
        ("cts1-pascal", "0-8,36-44 9-17,45-53", "00"),
        ("nvidiaDGX2", "0 1 " * 4 + "24 25 " * 4, ""),
    ],
)
def test_real_machines(bench, name, cpus, nics):
    if not PUBLIC.is_dir():
        pytest.skip("the saved real machines are not beside this checkout")
    run = plan(bench, PUBLIC / f"{name}.xml")
    assert column(run, "cpus") == cpus.split()
    assert "".join(nic[-1] for nic in column(run, "nic") if nic) == nics


def test_map_alone_map_under_mpirun_and_run_agree(bench, tmp_path):
    under = simulator(4, topology=write_machine(tmp_path / "m.xml"))
    alone = bench.call([*under, GPUBENCH, "map", "--json"])
    launched = bench.call([*under, *mpirun(4), GPUBENCH, "map", "--json"])
    run = bench.run(f"{VECADD} --modes single --ranks 4", under)
    assert alone.json["ranks"] == launched.json["ranks"] == run.report["ranks"]
    assert column(alone, "nic")[1] == "mlx5_1"


@pytest.mark.parametrize(
    ("value", "count", "fix"), [("0,9,1", 1, "0,1"), ("0-3", 1, "0,1,2,3"), ("0 1", 1, "0,1")]
)
def test_what_the_driver_drops_is_said_once(bench, value, count, fix):
    words = [*simulator(4), *mpirun(2), GPUBENCH, "map", "--json"]
    run = bench.call(words, env={"CUDA_VISIBLE_DEVICES": value})
    assert len(set(addresses(run))) == count
    assert run.stderr.count(f"export CUDA_VISIBLE_DEVICES={fix}\n") == 1


def test_the_device_order_is_the_drivers(bench):
    words = [*simulator(3, "fast:2"), GPUBENCH, "map", "--json", "--devices", "0"]
    run = bench.call(words)
    assert addresses(run) == ["32:00"] and "CUDA_DEVICE_ORDER=PCI_BUS_ID" in run.stderr
    run = bench.call(words, env={"CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert addresses(run) == ["1a:00"] and run.stderr == ""


@pytest.mark.parametrize(("order", "device"), [("PCI_BUS_ID", 2), (None, 2), (None, 0)])
def test_mig_is_named_where_it_changes_the_numbers(bench, order, device):
    words = [*simulator(4, "mig-empty:0"), GPUBENCH, "map", "--devices", device]
    warning = " ".join(bench.call(words, env={"CUDA_DEVICE_ORDER": order}).stderr.split())
    assert "GPU 0 (0000:1a:00.0) is in MIG mode" in warning and "--devices UUID" in warning
    assert "CUDA_DEVICE_ORDER" not in warning


def test_default_pinning_is_widened_and_an_explicit_one_is_kept(bench):
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        pytest.skip("this needs two CPUs")

    def cpus(*launcher, bind="auto"):
        words = [*launcher, GPUBENCH, "map", "--json", "--backend", "cpu", "--bind", bind]
        return cpu_list(column(bench.call(words), "cpus")[0])

    assert cpus("mpirun", "-np", 1) == allowed
    assert len(cpus("mpirun", "-np", 1, "--bind-to", "hwthread")) == 1
    assert cpus("mpirun", "-np", 1, bind="none") != allowed
    assert cpus("taskset", "-c", allowed[-1], "mpirun", "-np", 1) == allowed[-1:]


def test_differing_nccl_ib_hca_is_warned_of(bench):
    vary = ["sh", "-c", 'NCCL_IB_HCA=mlx5_$OMPI_COMM_WORLD_RANK exec "$@"', "sh"]
    run = bench.call([*mpirun(2), *vary, GPUBENCH, "map", "--backend", "cpu"])
    assert run.stderr.count("NCCL_IB_HCA differs") == 1
