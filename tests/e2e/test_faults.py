"""Workers that go wrong, and runs that are cut short."""

import os
import signal
import socket

import pytest
from bench import BUILD, QUICK, VECADD, mpirun, namespaces, simulator, wait_until

TIMEOUT = "--timeout 3"
LONG = "--workloads vecadd --size 16K,32K,64K --np 2 --ranks 2 --time 3 --settle 0"


def assert_names(run, result, rank, phase):
    place = run.report["ranks"][rank]
    assert [lane["rank"] for lane in result["blamed"]] == [rank]
    assert result["phase"] == phase and result["value"] is None
    for words in f"rank {rank} on {socket.gethostname()}", place["device"]["uuid"] or "CPU", phase:
        assert words in result["reason"]
    assert result["reason"].splitlines()[0] in run.stderr
    assert run.report["status"] == "failed" and "FAILED" in run.stdout


def test_a_corrupt_gpu_is_named_in_every_workload_and_mode(bench):
    run = bench.run(f"{QUICK} --ranks 2,3", simulator(3, "corrupt:2"), status=3)
    assert run.statuses(ranks=2) == {"ok"} and run.statuses(ranks=3) == {"wrong"}
    assert len(run.results(ranks=3)) == 12
    for result in run.results(ranks=3):
        assert_names(run, result, 2, "validate")
    assert all(entry["ranks"] == 2 for entry in run.report["scaling"] + run.report["modes"])


@pytest.mark.parametrize(
    ("fault", "status", "phase"),
    [
        ("crash", "crashed", "prepare"),
        ("error", "crashed", "prepare"),
        ("crash-start", "crashed", "start-up"),
        ("context=999", "crashed", "start-up"),
        ("hang", "timeout", "prepare"),
    ],
)
def test_a_broken_gpu_is_named_in_each_mode_and_the_rest_is_measured(bench, fault, status, phase):
    modes = "single,mps" if status == "timeout" else "multi,single,mps"
    run = bench.run(f"{VECADD} {TIMEOUT} --modes {modes}", simulator(2, f"{fault}:1"), status=4)
    assert run.statuses(ranks=1) == {"ok"} and run.statuses(ranks=2) == {status}
    assert all(result["rounds"] == 3 for result in run.results(ranks=1))
    for result in run.results(ranks=2):
        assert_names(run, result, 1, phase)
    assert len(bench.kept_logs()) == 1


def test_a_gpu_that_keeps_hanging_in_start_up_is_left_out(bench):
    options = f"--time 0.015 --workloads vecadd --size 4K,8K,16K {TIMEOUT} --modes multi"
    run = bench.run(options, simulator(2, "hang-start:1"), status=4)
    assert [r["status"] for r in run.results(ranks=2)] == ["timeout", "timeout", "skipped"]
    assert_names(run, run.results(ranks=2)[0], 1, "start-up")
    assert run.statuses(ranks=1) == {"ok"}


def test_tuning_long_steps_is_no_hang(bench):
    """Each step takes the simulator over a second, and the trials together several."""
    options = "--workloads matmul --variants vendor --shape 16 --modes multi --time 0.003"
    assert bench.run(f"{options} {TIMEOUT}", simulator(1, "slow=30000")).statuses() == {"ok"}


def test_a_crash_in_nccl_connect_does_not_strand_or_blame_the_peers(bench):
    run = bench.run(f"{QUICK} --ranks 3 --modes multi,single", simulator(3, "crash-connect:1"), 4)
    assert run.statuses(transport=None) == {"ok"} and len(run.results(transport="nccl")) == 2
    for result in run.results(transport="nccl"):
        assert_names(run, result, 1, "NCCL connect")


@pytest.mark.parametrize("fault", ["hang-connect", "hang-collective"])
def test_a_hang_in_nccl_connect_ends(bench, fault):
    run = bench.run(f"{QUICK} {TIMEOUT} --modes multi", simulator(2, f"{fault}:1"), status=4)
    result = run.result(workload="allreduce", status="timeout", phase="NCCL connect")
    assert "rank 1 on" in result["reason"] and run.statuses(transport=None) == {"ok"}


@pytest.mark.parametrize("fault", ["hang-init", "crash-init"])
def test_a_driver_that_fails_in_discovery(bench, fault):
    run = bench.run(f"{VECADD} --timeout 1", simulator(2, fault) + mpirun(2), status=4)
    assert run.stderr.count("in start-up") == 1 and "rank 0 on" in run.stderr


def test_when_no_gpu_opens_the_environment_is_at_fault(bench):
    run = bench.run(f"{VECADD} --modes multi", simulator(1, "context=46"), status=5)
    assert "CUDA error 46" in run.result()["reason"]


@pytest.mark.parametrize(("how", "status"), [("SIGKILL", "crashed"), ("SIGSTOP", "timeout")])
def test_a_cpu_worker_that_is_killed_or_stopped_costs_one_result(bench, how, status):
    options = f"--backend cpu --np 2 --ranks 2 --modes multi --size 16K --shape 24 {TIMEOUT}"
    process = bench.start(f"{options} --time 0.45")
    bench.wait_for_result()
    (worker,) = [pid for pid, words in bench.processes(" lanes ").items() if "1:1" in words]
    os.kill(worker, getattr(signal, how))
    run = bench.finish(process, 4)
    failed = run.result(status=status)
    assert_names(run, failed, 1, failed["phase"])
    assert len(run.results(status="ok")) == 3


@pytest.mark.parametrize(
    ("victim", "how"),
    [
        ("mpirun", "SIGINT"),
        ("mpirun", "SIGTERM"),
        ("mpirun", "SIGKILL"),
        ("0", "SIGKILL"),
        ("1", "SIGKILL"),
        ("1", "SIGSTOP"),
    ],
)
def test_a_run_that_is_cut_short_under_mps_leaves_a_report_and_nothing_else(bench, victim, how):
    process = bench.start(f"{LONG} --modes mps {TIMEOUT}", simulator(2))
    bench.wait_for_result()
    assert bench.processes("mps-control -d")
    ranks = bench.ranks("gpubench run")
    os.kill(ranks[0].parent if victim == "mpirun" else ranks[int(victim)].pid, getattr(signal, how))
    run = bench.finish(process, 4 if how == "SIGSTOP" else None)
    wait_until(lambda: not bench.leftovers(), "the clean-up")
    assert run.status != 0 and run.results(status="ok")
    assert bench.report()["status"] == "incomplete" and bench.kept_logs() == []


def test_an_interrupt_says_where_the_report_is(bench):
    process = bench.start("--backend cpu --np 1 --workloads vecadd --size 16K --time 3")
    bench.wait_for_result()
    process.send_signal(signal.SIGINT)
    run = bench.finish(process, -signal.SIGINT)
    assert f"results so far are in {bench.report_path}" in run.stderr


def test_the_next_run_clears_up_after_a_killed_guardian_but_not_a_live_one(bench):
    process = bench.start(f"{LONG} --modes mps --time 60", simulator(2))
    wait_until(lambda: bench.processes("worker-cuda lanes"), "a worker")
    (directory,) = bench.temporary.glob("gpubench-run-*")
    assert directory.stat().st_mode & 0o777 == 0o700
    other = f"{VECADD} --np 1 --modes mps -o other.json"
    bench.run(other, simulator(1))
    assert directory.exists() and bench.processes("mps-control -d")

    os.kill(*bench.processes("helper guardian"), signal.SIGKILL)
    process.terminate()
    bench.finish(process, None)
    assert directory.exists() and bench.processes("mps-control -d")
    bench.run(other, simulator(1))
    assert not directory.exists()


def test_a_full_disk_keeps_the_last_whole_report(bench, tmp_path):
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=12k none small; "$@"; s=$?; cp -a small/. .; exit $s'
    under = [*namespaces("-m"), "sh", "-c", script, "sh"]
    run = bench.run(f"{QUICK} --backend cpu --np 2 -o small/report.json", under, status=5)
    assert run.stderr.count("No space left") == 1 and "How does it scale" in run.stdout
    assert run.report["status"] == "incomplete"


def test_a_rank_that_stops_while_the_report_is_written_is_no_endless_hang(bench):
    """Opening the pipe holds rank 0 back until the other rank has been stopped."""
    os.mkfifo(pipe := bench.directory / "pipe")
    process = bench.start(f"{VECADD} --modes multi --timeout 1 -o {pipe}", mpirun(2))
    assert any("measured and validated" in line for line in process.stdout)
    os.kill(bench.ranks("gpubench -o")[1].pid, signal.SIGSTOP)
    assert '"schema_version"' in pipe.read_text()
    assert "rank 1 on" in bench.finish(process, 4).stderr


def test_a_probe_whose_rank_died_while_it_was_loading_does_not_stay_hung(bench):
    gone = bench.spawn(["true"])
    bench.finish(gone)
    words = [*simulator(1, "hang-init"), BUILD / "gpubench-worker-cuda", "probe"]
    bench.call(words, 4, {"GPUBENCH_PARENT": gone.pid})
