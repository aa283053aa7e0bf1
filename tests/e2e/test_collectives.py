"""The collectives as workloads, their groups, and jobs of several nodes."""

import os
import signal

import pytest
from bench import mpirun, several_hosts, simulator
from machines import write_machine

ALL = "allreduce,reduce,reduce_scatter,allgather,broadcast,alltoall,gather,scatter,sendrecv"
BRIEF = "--time 0.003 --modes multi"
PAIRS = "--pairs --time 0.003 --size 128K"


def on_hosts(bench, hosts, gpus, *faults, topology=None):
    network, env = several_hosts(bench)
    ranks = sum(int(host.split(":")[1]) for host in hosts.split(","))
    launcher = mpirun(ranks, "--host", hosts, "--bind-to", "none")
    under = simulator(gpus, *faults, topology=topology) if gpus else []
    return {"under": network + under + launcher, "env": env}


def culprits(run):
    return [(c["kind"], c["hosts"], c["ranks"]) for c in run.report["culprits"]]


@pytest.mark.parametrize("transport", ["mpi", "nccl"])
def test_every_collective_in_and_out_of_place(bench, transport):
    under = simulator(3) if transport == "nccl" else []
    options = f"{BRIEF} --np 3 --ranks 3 --workloads {ALL} --size 1000 --root 1"
    run = bench.run(f"{options} --placement out-of-place,in-place", under)
    skipped = [(r["workload"], r["in_place"]) for r in run.results(status="skipped")]
    assert skipped == [("alltoall", True), ("sendrecv", True)]
    assert len(run.results(status="ok", transport=transport)) == 16
    factors = {"allreduce": 4 / 3, "reduce": 1, "broadcast": 1, "sendrecv": 1}
    for result in run.results(status="ok"):
        factor = factors.get(result["workload"], 2 / 3)
        assert result["value"] / result["algbw"] == pytest.approx(factor, rel=1e-4)
        assert result["count"] == (250 if result["workload"] in factors else 80)
        assert 0 < result["latency"]["p50_us"] <= result["latency"]["max_us"]


def test_several_streams_and_several_lanes_in_a_rank_on_mpi(bench):
    options = f"{BRIEF} --workloads {ALL} --size 1K --dtype i64 --op max --root 3 --ranks 4"
    for more in "--np 4 --streams 2", "--np 2 --gpus-per-rank 2 --placement in-place":
        run = bench.run(f"{options} {more}")
        assert len(run.results(status="ok")) == (9 if "streams" in more else 7)


def test_sweeps_graphs_and_registration(bench):
    options = f"{BRIEF} --ranks 2 --workloads allgather,reduce --size 16..256x4 --graph"
    run = bench.run(f"{options} --register symmetric", simulator(2))
    assert [r["size"] for r in run.results(workload="reduce", status="ok")] == [16, 64, 256]
    assert "too small" in run.result(workload="allgather", size=16)["reason"]
    assert all(r["id"].endswith("/graph/register=symmetric") for r in run.results())


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ("nccl-version=22707", "2.27 does not tell"),
        ("nccl-version=22809 no-peer:1", "no symmetric memory"),
        ("nccl-version=22902 no-peer:1", "no symmetric memory"),
    ],
)
def test_only_a_confirmed_window_is_called_symmetric(bench, faults, reason):
    options = f"{BRIEF} --ranks 2 --workloads reduce --size 64 --register symmetric"
    run = bench.run(options, simulator(2, *faults.split()))
    assert reason in run.result(status="skipped")["reason"]


def test_an_older_nccl_exchanges_by_sends_and_receives(bench):
    options = f"{BRIEF} --ranks 2 --workloads alltoall,gather,scatter --size 64 --root 1"
    run = bench.run(options, simulator(2, "nccl-version=22605"))
    assert len(run.results(status="ok")) == 3


def test_what_mpi_lacks_is_skipped_with_the_reason(bench):
    options = f"{BRIEF} --np 2 --workloads reduce,gather --size 64 --dtype bf16,u8 --op avg,prod"
    run = bench.run(options)
    assert "MPI cannot reduce bf16" in run.result(dtype="bf16", op="prod")["reason"]
    assert "MPI has no avg" in run.result(dtype="u8", op="avg")["reason"]
    assert run.statuses(workload="gather") == run.statuses(dtype="u8", op="prod") == {"ok"}
    alone = bench.run(f"{BRIEF} --np 1 --workloads allreduce --size 64")
    assert "no communication" in alone.result()["reason"]


def test_wrong_data_is_caught_in_place_too(bench):
    options = f"{BRIEF} --ranks 2 --workloads allreduce,scatter --size 64 --placement in-place"
    run = bench.run(options, simulator(2, "corrupt:1"), status=3)
    assert [[b["rank"] for b in r["blamed"]] for r in run.results(status="wrong")] == [[1], [1]]


def test_one_slow_gpu_of_eight_is_named_and_a_healthy_node_names_nobody(bench):
    run = bench.run(PAIRS, simulator(8, "slow:5"), status=1)
    (culprit,) = run.report["culprits"]
    assert (culprit["kind"], culprit["ranks"]) == ("gpu", [5])
    assert culprit["uuid"] == run.report["ranks"][5]["device"]["uuid"]
    assert "SLOW: rank 5" in run.prose and run.report["status"] == "failed"
    pairs = [tuple(g["ranks"]) for r in run.results(grouping="gpu-pairs") for g in r["groups"]]
    assert len(pairs) == len(set(pairs)) == 28

    run = bench.run(PAIRS, simulator(5))
    assert culprits(run) == [] and "Nobody stands out" in run.stdout
    run = bench.run(PAIRS, simulator(3, "slow:1"))
    assert "too few groups" in run.stdout and "Nobody" not in run.stdout


def test_a_hang_inside_nccl_is_narrowed_down_by_the_pairs(bench):
    run = bench.run(f"{PAIRS} --timeout 2", simulator(4, "hang-collective:2"), status=4)
    first, second = ({b["rank"] for b in r["blamed"]} for r in run.results(status="timeout"))
    assert first & second == {2}
    assert all("rank 2 on" in r["reason"] for r in run.results(status="skipped"))


def test_one_slow_node_of_four_with_unequal_ranks(bench):
    hosts = "a:2,b:2,c:2,d:1"
    run = bench.run(PAIRS, status=1, **on_hosts(bench, hosts, 2, "slow@c"))
    assert culprits(run) == [("node", ["c"], [4, 5])]
    assert [g["name"] for g in run.result(grouping="node")["groups"]] == ["a", "b", "c"]
    assert [g["ranks"] for g in run.result(grouping="rail")["groups"]] == [[0, 2, 4, 6], [1, 3, 5]]
    network = run.result(grouping="rail")["network"]
    assert (network["name"], network["gpudirect_rdma"]) == ("IB", True)
    assert run.report["fabric"] == [] and "NCCL INFO" not in run.stdout + run.stderr


def test_sockets_beside_infiniband_are_flagged_and_the_users_log_is_kept(bench):
    machine = write_machine(bench.directory / "machine.xml")
    port = bench.directory / "root/sys/class/infiniband/mlx5_0/ports/1"
    port.mkdir(parents=True)
    (port / "rate").write_text("200 Gb/sec (4X HDR)\n")
    job = on_hosts(bench, "a:1,b:1", 1, "sockets@b", topology=machine)
    job["env"] |= {"NCCL_DEBUG": "INFO", "GPUBENCH_SYSROOT": bench.directory / "root"}
    run = bench.run("--groups rail --time 0.003 --size 4K", **job)
    assert [(f["cause"], f["hosts"]) for f in run.report["fabric"]] == [("sockets", ["b"])]
    assert run.result(grouping="rail")["groups"][0]["limit"] == 25
    assert "NCCL INFO Using network Socket" in run.stderr and "NCCL INFO" not in run.stdout

    run = bench.run(
        "--groups rail --time 0.003 --size 4K", **on_hosts(bench, "a:1,b:1", 1, "no-gpudirect@a")
    )
    assert [(f["cause"], f["hosts"]) for f in run.report["fabric"]] == [("no-gpudirect", ["a"])]


def test_hosts_that_share_no_file_system(bench):
    """Host b gets empty directories in place of the working and the temporary one."""
    job = on_hosts(bench, "a:1,b:2", 0)
    job["env"]["OMPI_MCA_plm_rsh_agent"].write_text(
        "#!/bin/sh\nh=$1; shift\n"
        '[ "$h" = a ] || own="mount -t tmpfs none $TMPDIR && mount -t tmpfs none $PWD || exit;'
        ' cp /bin/false $0;"\n'  # the remote daemon wants to see an agent
        'exec unshare --uts --mount sh -c "$own hostname $h; $*"\n'
    )
    (bench.directory / "config.json").write_text('{"pairs": true, "size": "4K", "time": 0.003}')
    run = bench.run("--config config.json", **job)
    assert run.statuses(grouping="node-pairs", nodes=2, transport="mpi") == {"ok"}


def test_a_hang_names_the_rank_that_never_arrived(bench):
    options = "--workloads vecadd --modes multi --size 4K,8K,16K --time 0.3 --timeout 1"
    process = bench.start(options, **on_hosts(bench, "a:1,b:2", 0))
    bench.wait_for_result()
    os.kill(bench.ranks("gpubench -o")[2].pid, signal.SIGSTOP)
    run = bench.finish(process, 4)
    assert "no progress in MPI: rank 2 on b never arrived" in run.stderr
