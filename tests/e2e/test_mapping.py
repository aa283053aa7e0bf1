"""Which device a rank gets, and which backend a run gets."""

import shutil

import pytest
from bench import BUILD, QUICK, VECADD, mpirun, several_hosts, simulator

ONE = f"{VECADD} --modes multi --ranks 1"
PCI = ["0000:1a:00.0", "0000:26:00.0", "0000:32:00.0", "0000:3e:00.0"]


def gpus_of(run):
    return [PCI.index(rank["device"]["pci"]) for rank in run.report["ranks"]]


def with_visible(expression):
    """Sets CUDA_VISIBLE_DEVICES in each rank from its local rank, r."""
    script = f'r=$OMPI_COMM_WORLD_LOCAL_RANK; CUDA_VISIBLE_DEVICES={expression} exec "$@"'
    return ["sh", "-c", script, "sh"]


def test_ranks_follow_the_visible_list_by_index_or_uuid(bench):
    run = bench.run(ONE, simulator(4) + mpirun(4), env={"CUDA_VISIBLE_DEVICES": "3,1"})
    assert gpus_of(run) == [3, 1, 3, 1]
    uuids = [rank["device"]["uuid"] for rank in run.report["ranks"]]
    assert uuids[0][:12] in run.stdout and PCI[3] in run.stdout
    run = bench.run(ONE, simulator(4), env={"CUDA_VISIBLE_DEVICES": f"{uuids[1][:9]},{uuids[0]}"})
    assert gpus_of(run) == [1, 3]


def test_one_visible_gpu_for_each_task(bench):
    run = bench.run(f"{QUICK} --ranks 4", simulator(4) + mpirun(4) + with_visible("$((3 - r))"))
    assert gpus_of(run) == [3, 2, 1, 0]
    assert run.statuses() == {"ok"} and len(run.results(transport="nccl")) == 3


def test_distinct_gpus_come_first_in_a_partial_count(bench):
    under = simulator(2) + mpirun(4) + with_visible("$((r / 2))")
    run = bench.run(f"{QUICK} --modes multi --ranks 2 --workloads allreduce", under)
    assert gpus_of(run) == [0, 0, 1, 1]
    assert [lane["rank"] for lane in run.result(transport="nccl")["per_rank"]] == [0, 2]


def test_per_task_cgroups_skip_the_modes_that_need_all_gpus(bench):
    under = simulator(2, "isolate") + mpirun(2)
    run = bench.run(VECADD, under, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert gpus_of(run) == [0, 1]
    assert run.statuses(mode="multi") == run.statuses(gpus=1) == {"ok"}
    for mode in "single", "mps":
        assert "--gpu-bind=none" in run.result(mode=mode, gpus=2)["reason"]


def test_per_task_cgroups_are_recognised_by_what_they_break(bench):
    under = simulator(2, "isolate") + mpirun(2)
    run = bench.run(f"{QUICK} --modes multi --ranks 2", under, status=4)
    assert "--gpu-bind=none" in run.result(transport="nccl")["reason"]
    run = bench.run(f"{VECADD} --ranks 2", simulator(2, "isolate", "nvml=12") + mpirun(2))
    assert "--gpu-bind=none" in run.result(mode="single", status="skipped")["reason"]


def test_without_a_list_every_mig_device_is_used(bench):
    run = bench.run(f"{VECADD} --ranks 1,3", simulator(2, "mig:1"))
    assert run.statuses(mode="single") == {"skipped"} and run.statuses(mode="multi") == {"ok"}
    assert [rank["device"]["uuid"][:3] for rank in run.report["ranks"]] == ["GPU", "MIG", "MIG"]


def test_a_rank_can_drive_several_gpus(bench):
    run = bench.run(f"{QUICK} --gpus-per-rank 2 --ranks 1,3,4", simulator(4))
    assert gpus_of(run) == [0, 1, 2, 3]
    assert [rank["mpi_rank"] for rank in run.report["ranks"]] == [0, 0, 1, 1]
    assert run.statuses() == {"ok"}
    run = bench.run(f"{QUICK} --gpus-per-rank 2 --ranks 2,3,4 --transport mpi", simulator(4))
    assert [r["status"] for r in run.results(transport="mpi")] == ["skipped", "ok", "ok"]


def test_mig_devices_use_the_mpi_transport(bench):
    first = bench.run(ONE, simulator(1, "mig")).report["ranks"][0]["device"]["uuid"]
    whole = bench.run(ONE, simulator(1)).report["ranks"][0]["device"]["uuid"]
    visible = {"CUDA_VISIBLE_DEVICES": f"{first},MIG-{whole}/2/0"}
    run = bench.run(f"{QUICK} --ranks 2", simulator(1, "mig"), env=visible)
    assert len({rank["device"]["uuid"] for rank in run.report["ranks"]}) == 2
    assert run.result(workload="allreduce")["transport"] == "mpi"
    assert run.statuses(mode="multi") == run.statuses(mode="mps") == {"ok"}
    assert run.statuses(mode="single") == {"skipped"}


def test_nccl_on_a_shared_gpu_is_only_on_request(bench):
    options = "--np 2 --time 0.015 --size 300K --workloads allreduce --modes multi,mps,single"
    run = bench.run(f"{options} --transport nccl", simulator(1))
    assert run.statuses() == {"skipped"} and "nccl-shared" in run.prose
    run = bench.run(f"{options} --transport nccl-shared", simulator(1))
    assert [r["mode"] for r in run.results(transport="nccl-shared", status="ok")] == [
        "multi",
        "mps",
    ]


def test_exclusive_mode_skips_only_time_slicing(bench):
    run = bench.run(f"{VECADD} --share 2", simulator(1, "exclusive"))
    assert "exclusive-process" in run.result(status="skipped", mode="multi", ranks=2)["reason"]
    assert len(run.results(status="ok")) == 5


def test_sizes_follow_the_free_memory_of_the_smallest_gpu(bench):
    options = "--time 0.006 --workloads vecadd --modes multi"
    run = bench.run(options, simulator(2, "memory=8:1", "busy=90:1"))
    assert {r["size"] for r in run.results(status="ok")} == {4096, 131072}
    assert "in use by pid" in run.stderr


def test_the_cpu_is_taken_only_without_gpus_and_says_so_first(bench, tmp_path):
    for gpus, hide, words in [(0, None, "no NVIDIA GPU"), (2, "", "hides"), (2, "-1", "hides")]:
        env = {"CUDA_VISIBLE_DEVICES": hide, "GPUBENCH_SYSROOT": tmp_path}
        run = bench.run(f"{ONE} --np 1", simulator(gpus), env=env)
        assert run.report["backend"] == "cpu"
        assert words in run.stderr.splitlines()[0] and words in run.report["backend_reason"]


@pytest.mark.parametrize(
    ("faults", "visible", "words"),
    [
        ([], "0,0", "repeats a GPU"),
        ([], "7", "2 GPUs can be opened"),
        (["prohibited:1"], None, "nvidia-smi -c DEFAULT"),
        (["init=803"], None, "different driver versions"),
        (["init=35", "driver=11080"], None, "supports CUDA 11.8"),
    ],
)
def test_an_unusable_gpu_is_an_error_never_a_cpu_run(bench, faults, visible, words):
    under = simulator(2, *faults) + mpirun(3)
    run = bench.run(ONE, under, status=5, env={"CUDA_VISIBLE_DEVICES": visible})
    assert run.stderr.count(words) == 1 and run.report is None


def test_one_rank_without_a_gpu_fails_the_job(bench):
    run = bench.run(ONE, simulator(2) + mpirun(3) + with_visible("$((1 - r))"), status=5)
    assert "rank 2 on" in run.stderr


def test_a_build_without_cuda_refuses_a_gpu_node(bench, tmp_path):
    for name in "gpubench", "gpubench-helper", "gpubench-worker-cpu":
        shutil.copy(BUILD / name, tmp_path)
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/nvidia0").touch()
    run = bench.call([tmp_path / "gpubench"], status=5, env={"GPUBENCH_SYSROOT": tmp_path})
    assert "built without its CUDA backend" in run.stderr and "NCCL_HOME" in run.stderr


def test_a_missing_nccl_is_named_or_found_in_a_wheel(bench, tmp_path):
    """The worker is patched to need a library that is nowhere on the loader's path."""
    under = simulator(1)
    for name in "gpubench", "gpubench-helper":
        shutil.copy(BUILD / name, tmp_path)
    worker = tmp_path / "gpubench-worker-cuda"
    worker.write_bytes((BUILD / worker.name).read_bytes().replace(b"nccl.so.2", b"nccl.so.X"))
    worker.chmod(0o755)
    command = [*under, tmp_path / "gpubench", *ONE.split(), "-o", bench.report_path]
    assert "cannot load libnccl.so.X" in bench.call(command, status=5).stderr

    wheel = tmp_path / "venv/lib/python3.12/site-packages/nvidia/nccl/lib"
    wheel.mkdir(parents=True)
    shutil.copy(BUILD / "gpusim/lib/libnccl.so.2", wheel / "libnccl.so.X")
    run = bench.call(command, env={"VIRTUAL_ENV": tmp_path / "venv"})
    assert run.report["run"]["software"]["nccl"]["path"] == str(wheel / "libnccl.so.X")


def test_two_hosts_with_unequal_ranks(bench):
    network, env = several_hosts(bench)
    launcher = mpirun(5, "--host", "alpha:3,beta:2", "--map-by", "node", "--bind-to", "none")
    under = network + simulator(4) + launcher
    run = bench.run(QUICK, under, env=env)
    assert [r["host"] for r in run.report["ranks"]] == ["alpha", "beta", "alpha", "beta", "alpha"]
    assert [r["local_rank"] for r in run.report["ranks"]] == [0, 0, 1, 1, 2]
    scaled = run.results(workload="allreduce", mode="multi")
    assert [(r["ranks"], r["nodes"]) for r in scaled] == [(2, 1), (3, 1), (5, 2)]
    assert {r["mode"] for r in run.results(nodes=2, transport="nccl")} == {"multi", "single", "mps"}

    under = network + simulator(4, "corrupt:1@beta") + launcher
    run = bench.run(f"{VECADD} --modes single", under, status=3, env=env)
    assert [(b["host"], b["rank"]) for b in run.result(status="wrong")["blamed"]] == [("beta", 3)]
