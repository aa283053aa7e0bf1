"""The bundle, and the script for real GPUs as far as the simulator can take it."""

import json
import subprocess

import pytest
from bench import BUILD, QUICK, ROOT, namespaces, simulator

# In a mount namespace: covers the system's MPI, hwloc, cJSON and OpenBLAS, then runs the command.
HIDE = r"""
shopt -s nullglob
for path in /usr/lib/*/{openmpi,pmix2,hwloc,openblas-*} /usr/share/openmpi /etc/openmpi \
    /usr/lib/*/lib{mpi,open-,hwloc,cjson,pmix,event,gomp,cmocka}*.so* /usr/bin/orte{run,d}; do
    if [[ -d $path ]]; then mount -t tmpfs none "$path"
    elif [[ -f $path && ! -L $path ]]; then mount --bind /dev/null "$path"; fi
done
! "$GPUBENCH_BUILD/gpubench" --version 2>/dev/null && exec "$@"
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    if subprocess.run(["sh", "-c", "command -v orterun"], capture_output=True).returncode:
        pytest.skip("bundling needs Open MPI 4")
    path = tmp_path_factory.mktemp("bundle") / "bundle.tar.gz"
    subprocess.run([ROOT / "scripts/bundle", path], check=True, capture_output=True)
    return path


def test_the_bundle_runs_where_the_systems_libraries_are_hidden(bench, archive, tmp_path):
    assert archive.stat().st_size < 40e6
    (tmp_path / "moved here").mkdir()
    subprocess.run(["tar", "-xzf", archive, "-C", tmp_path / "moved here"], check=True)
    top = tmp_path / "moved here/gpubench-bundle"
    assert not [f for name in ("cudart", "cublas", "nccl") for f in top.rglob(f"lib{name}*")]
    hidden = [*namespaces("-m"), "bash", "-c", HIDE, "bash"]
    gpubench = [top / "bin/gpubench", *QUICK.split(), "--backend", "cpu", "-o", bench.report_path]
    for launcher, count in [
        ([top / "bin/mpirun", "--oversubscribe", "-np", 3], []),
        ([], ["--np=3"]),
    ]:
        run = bench.call([*hidden, *launcher, *gpubench, *count, "--modes=multi"])
        assert run.statuses(ranks=3) == {"ok"}
        assert run.report["run"]["software"]["mpi"]["path"].startswith(str(top))
    if not (BUILD / "gpubench-worker-cuda").exists():
        return

    run = bench.call([*hidden, *simulator(1), top / "bin/gpu-check", "logs", *QUICK.split()], None)
    verdicts = {line.split()[1]: line.split()[0] for line in run.stdout.splitlines()[:-1]}
    assert verdicts["peers"] == "SKIP"
    steps = "inventory default precisions nccl-shared-2 mps-limits copy-and-launch spilling kernels"
    for name in [*steps.split(), "training-shared"]:
        assert verdicts[name] == "PASS", (tmp_path / f"logs/{name}.log").read_text()
    assert "mps_enabled=1" in (tmp_path / "logs/mps-questions.log").read_text()
    assert "[0,0] cudaGetDeviceCount=101" in (tmp_path / "logs/visible-lists.log").read_text()
    assert json.loads((tmp_path / "logs/default.json").read_text())["backend"] == "cuda"


def test_gpu_check_goes_on_past_a_failure(bench, tmp_path):
    (tmp_path / "compute-sanitizer").write_text('#!/bin/sh\necho "$@"; [ "$4" != racecheck ]\n')
    (tmp_path / "compute-sanitizer").chmod(0o755)
    under = simulator(1, "init=100")
    env = {"PATH": f"{tmp_path}:{bench.environment['PATH']}"}
    run = bench.call([*under, ROOT / "scripts/gpu-check", "logs"], status=1, env=env)
    summary = " ".join((tmp_path / "logs/summary.txt").read_text().split())
    assert summary == run.prose
    for words in "FAIL default", "PASS memcheck", "FAIL racecheck", "NOTED visible-lists":
        assert words in summary
    assert "test-workloads-cuda" in (tmp_path / "logs/initcheck.log").read_text()
