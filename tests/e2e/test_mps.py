"""The private daemon, the proof that clients attached, and a site's own daemon."""

import pytest
from bench import GPUBENCH, VECADD, simulator, site_daemon, wait_until

SHARED = f"{VECADD} --np 2 --ranks 2"


@pytest.mark.parametrize(
    ("faults", "evidence"),
    [
        ([], "cudaDevAttrMpsEnabled"),
        (["mps-slow"], "cudaDevAttrMpsEnabled"),
        (["no-mps-attribute"], "get_client_list"),
        (["mps-stubborn"], "cudaDevAttrMpsEnabled"),
    ],
)
def test_clients_are_shown_to_be_attached(bench, faults, evidence):
    run = bench.run(SHARED, simulator(1, *faults))
    assert run.statuses() == {"ok"}
    assert run.result(mode="mps")["mps"]["evidence"] == evidence
    assert run.result(mode="mps")["mps"]["daemon"] == "private"
    assert bench.processes("mps-control") == {} and bench.kept_logs() == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("mps-broken", "daemon did not start"),
        ("mps-deaf", "did not attach"),
        ("mps-refuses=805", "CUDA error 805"),
        ("mps-no-server", "CUDA error 805"),
    ],
)
def test_mps_that_does_not_work_is_skipped_and_its_logs_are_kept(bench, fault, words):
    run = bench.run(f"{SHARED} --streams 1,2", simulator(1, fault))
    assert run.statuses(mode="multi") == {"ok"} and run.statuses(mode="mps") == {"skipped"}
    assert all(words in result["reason"] for result in run.results(mode="mps"))
    (logs,) = bench.kept_logs()
    assert "Start" in (logs / "control.log").read_text()
    assert str(logs) in run.stderr and str(logs) in run.report["notes"][0]


def test_without_the_control_program_mps_is_skipped(bench, tmp_path):
    under = [*simulator(1), "env", f"PATH={tmp_path}"]
    run = bench.run(f"{VECADD} --modes multi,mps", under)
    assert "nvidia-cuda-mps-control is not on PATH" in run.result(status="skipped")["reason"]


@pytest.mark.parametrize("faults", [["mps-forced"], ["no-mps-attribute", "nvml=12"]])
def test_multi_is_not_claimed_without_proof(bench, faults):
    run = bench.run(SHARED, simulator(1, *faults))
    assert run.statuses(mode="multi") == run.statuses(mode="single") == {"skipped"}
    assert run.statuses(mode="mps") == {"ok"}


def test_thread_percentages_sweep_and_reach_the_clients(bench):
    options = "--workloads vecadd --size 256K --time 0.015 --modes multi,mps"
    run = bench.run(f"{options} --mps-thread-percentage 25,100", simulator(1))
    rates = {
        r["mps"]["thread_percentage"]: r["per_rank"][0]["value"] for r in run.results(mode="mps")
    }
    assert rates[25] / rates[100] == pytest.approx(0.26, abs=0.02)
    assert len(run.report["modes"]) == 2 and "mps 25%" in run.stdout
    run = bench.run(options, simulator(1), env={"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": 50})
    assert run.result(mode="mps")["id"].endswith("/mps-threads=50")


def test_the_memory_limit_reaches_the_clients_and_the_plan(bench):
    options = "--workloads vecadd --modes mps --mps-memory-limit 8M --ranks 2"
    assert "--mps-memory-limit" in bench.run(f"{options} --size 4M", simulator(2), status=2).stderr
    process = bench.start(f"{options} --size 16K --time 30 --settle 0", simulator(2))
    workers = wait_until(lambda: bench.snapshot("worker-cuda lanes"), "a worker")
    assert workers[min(workers)].environment["CUDA_MPS_PINNED_DEVICE_MEM_LIMIT"] == "0=8MB,1=8MB"
    process.terminate()
    bench.finish(process, None)


def test_a_site_daemon_is_avoided(bench):
    under = simulator(1)
    with site_daemon(bench) as log:
        run = bench.run(SHARED, under)
        assert run.statuses() == {"ok"} and run.result(mode="mps")["mps"]["daemon"] == "private"
        assert "Client" not in log.read_text()


def test_a_site_daemon_is_used_where_the_gpu_is_exclusive(bench):
    under = simulator(1, "exclusive")
    with site_daemon(bench) as log:
        run = bench.run(SHARED, under)
        assert run.result(mode="mps", status="ok")["mps"]["daemon"] == "site"
        assert log.read_text().count(": code 0") == 2
        run = bench.run(SHARED, under)  # now its server holds the GPU
        assert "site's MPS server" in run.result(mode="single")["reason"]


def test_a_site_daemon_that_serves_other_gpus_is_no_fault_of_this_one(bench):
    ranks = bench.run(f"{VECADD} --modes multi --ranks 1", simulator(2)).report["ranks"]
    with site_daemon(bench, {"CUDA_VISIBLE_DEVICES": ranks[1]["device"]["uuid"]}):
        run = bench.run(f"{VECADD} --modes mps --ranks 1", simulator(2, "exclusive"))
        assert "does not serve GPU" in run.result(status="skipped")["reason"]
        assert "does not serve GPU" in bench.call([*simulator(2), GPUBENCH, "doctor"]).prose


def test_an_inherited_memory_cap_or_an_unsupported_shape_is_no_failure(bench):
    options = "--modes mps --workloads matmul --dtype fp8 --shape 17,32 --time 0.006"
    run = bench.run(options, simulator(1), env={"CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": "0=1MB"})
    assert [r["status"] for r in run.results()] == ["skipped", "ok"] and bench.kept_logs() == []


def test_a_long_tmpdir_does_not_break_the_sockets(bench, tmp_path):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    assert bench.run(f"{VECADD} --modes mps", simulator(1), env={"TMPDIR": deep}).statuses() == {
        "ok"
    }
