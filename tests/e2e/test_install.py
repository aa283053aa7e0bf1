"""The installation, and several users on one node."""

import json
import os
import re
import shutil
import subprocess

import pytest
from bench import BUILD, ROOT, VECADD, mpirun, namespaces, simulator, wait_until

USERS = 61001, 61002  # they need no accounts


def as_user(bench, user):
    if os.geteuid():
        pytest.skip("acting as another user needs root")
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return [*become, "env", "-C", bench.temporary, f"HOME={bench.temporary}"]


@pytest.fixture
def prefix(bench):
    """Installed, then moved, where any user can reach it."""
    bench.temporary.chmod(0o1777)
    first = bench.temporary / "first"
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", first], check=True, capture_output=True
    )
    return first.rename(bench.temporary / "any where")


def test_no_program_seeks_libraries_in_the_current_folder(prefix):
    installed = [path for path in (prefix / "libexec/gpubench").iterdir() if path.is_file()]
    assert len(installed) >= 3
    for program in *installed, *(BUILD / path.name for path in installed):
        headers = subprocess.check_output(["readelf", "-d", program], text=True)
        for folders in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", headers):
            assert all(folder.startswith("/") for folder in folders.split(":")), program


def test_it_runs_for_another_user_and_shadows_nothing(bench, prefix):
    assert os.listdir(prefix / "bin") == ["gpubench"]
    assert not [path for path in prefix.rglob("*") if "gpusim" in path.name]
    user = as_user(bench, USERS[0])
    path = {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}
    run = bench.call([*user, *mpirun(4), "gpubench", *VECADD.split(), "-o", "-"], env=path)
    assert run.json["status"] == "ok" and len(run.json["ranks"]) == 4
    assert run.json["run"]["software"]["gpubench"]["path"].startswith(str(prefix))
    for name in "all_gather_perf", "all_reduce_perf_mpi":
        perf = prefix / "libexec/gpubench/nccl-tests" / name
        run = bench.call([*user, perf, "-b", "1K", "-e", "1K"], env={"GPUBENCH_BACKEND": "cpu"})
        assert "Out of bounds values : 0 OK" in run.stdout and f"starting: {name}\n" in run.stdout
    assert json.loads((prefix / "share/gpubench/report.schema.json").read_text())["properties"]


def test_the_manual_and_the_completion_follow_the_option_table(bench, prefix):
    page = prefix / "share/man/man1/gpubench.1"
    manual = bench.call(["groff", "-man", "-ww", "-Tascii", "-P-cbou", page])
    assert manual.stderr == "" and "--pair-rounds N" in manual.stdout

    def complete(*words):
        script = (
            '. "$0"; COMP_WORDS=(gpubench "$@"); COMP_CWORD=$#; _gpubench; echo ${COMPREPLY[@]}'
        )
        file = prefix / "share/bash-completion/completions/gpubench"
        return bench.call(["bash", "-c", script, file, *words]).stdout.split()

    assert complete("d") == ["doctor"]
    assert complete("--modes", "multi,s") == ["multi,single"]
    assert complete("exec", "--rot") == ["--rotate"] and complete("run", "--rot") == []
    assert complete("report", "--format", "=", "ht") == ["html"]


@pytest.mark.parametrize("page", ["options", "causes", "gpus"])
def test_a_page_that_is_made_from_a_table_is_not_stale(bench, page):
    bench.call([BUILD / "gpubench-manual", page, "page.md"])
    made, kept = (bench.directory / "page.md").read_text(), (ROOT / f"docs/{page}.md").read_text()
    assert made == kept, "run: cmake --build build --target doc-pages"


def test_three_runs_by_two_users_leave_each_other_alone(bench, prefix):
    simulator(1)
    shutil.copytree(BUILD / "gpusim", prefix / "gpusim", symlinks=True)
    shutil.copy(ROOT / "tests/gpusim/run", prefix)

    def start(user, name, options):
        under = [
            *as_user(bench, user),
            f"GPUBENCH_BUILD={prefix}",
            prefix / "run",
            "--gpus",
            "1",
            "--",
        ]
        words = [*VECADD.split(), "--np", "1", "--modes", "mps", *options.split()]
        report = bench.temporary / f"{name}.json"
        return bench.spawn([*under, prefix / "bin/gpubench", *words, "-o", report]), report

    victim = bench.temporary / "victim"
    (victim / "mps").mkdir(parents=True)
    (victim / "workers").touch()
    subprocess.run(["chown", "-R", str(USERS[0]), victim], check=True)
    planted = bench.temporary / "gpubench-run-AAAAAA"  # as if a run had left it
    planted.symlink_to(victim)
    os.chown(planted, USERS[1], USERS[1], follow_symlinks=False)

    long_run, _ = start(USERS[0], "long", "--time 600 --settle 0")
    wait_until(lambda: bench.processes("gpubench-worker-cuda lanes"), "the first run's worker")
    daemons = bench.processes("nvidia-cuda-mps-control")
    (link,) = bench.temporary.glob("gpubench-run-*/rank-0")
    connect = "import socket, sys; socket.socket(socket.AF_UNIX, 5).connect(sys.argv[1])"
    refused = bench.call([*as_user(bench, USERS[1]), "/usr/bin/python3", "-c", connect, link], 1)
    assert "PermissionError" in refused.stderr

    for process, report in [start(user, user, "") for user in USERS]:
        bench.finish(process)
        assert {r["status"] for r in json.loads(report.read_text())["results"]} == {"ok"}
    assert long_run.poll() is None and link.exists()
    assert daemons.keys() & bench.processes("nvidia-cuda-mps-control").keys()
    assert sorted(os.listdir(victim)) == ["mps", "workers"]
    long_run.terminate()
    bench.finish(long_run, None)
    planted.unlink()


def test_an_mpirun_that_cannot_start_says_why_and_is_no_verdict(bench):
    run = bench.run("--np 2", status=5, env={"OMPI_MCA_oob_tcp_if_include": "nonesuch0"})
    assert "cannot start a program here" in run.stderr and "network" in run.stderr


def test_it_starts_its_ranks_although_the_temporary_disk_is_full(bench):
    fill = 'mount -t tmpfs -o size=64k none "$TMPDIR" && exec "$@"'
    run = bench.run(f"{VECADD} --np 2 --modes multi", [*namespaces("-m"), "sh", "-c", fill, "sh"])
    assert run.statuses() == {"ok"}


def test_an_mpich_with_gpu_support_is_told_to_leave_the_gpus_alone(bench):
    """Workers inherit the environment that their rank gave to MPI_Init."""
    process = bench.start(
        "--backend cpu --np 1 --workloads vecadd --size 16K --time 600 --settle 0"
    )
    (worker,) = wait_until(lambda: bench.snapshot("gpubench-worker-cpu lanes"), "a worker").values()
    process.terminate()
    bench.finish(process, None)
    assert worker.environment.get("MPIR_CVAR_ENABLE_GPU") == "0"
