"""exec: what the command sees, and what passes through."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from bench import BUILD, GPUBENCH, mpirun, simulator, wait_until
from machines import write_machine

SHOW = [
    sys.executable,
    "-c",
    "import json, os, sys; open(f'seen-{os.getpid()}', 'w').write(json.dumps("
    "dict(os.environ, argv=sys.argv[1:], cpus=sorted(os.sched_getaffinity(0)))))",
]
CPU = [GPUBENCH, "exec", "--backend", "cpu"]


def seen(bench, words, env=None, arguments=()):
    """What each copy saw, by local rank."""
    bench.call([*words, "--", *SHOW, *arguments], env=env)
    copies = []
    for path in bench.directory.glob("seen-*"):
        copies.append(json.loads(path.read_text()))
        path.unlink()
    return sorted(copies, key=lambda copy: int(copy["GPUBENCH_LOCAL_RANK"]))


def uuids(bench, under):
    ranks = bench.call([*under, GPUBENCH, "map", "--json"]).json["ranks"]
    return [rank["device"]["uuid"] for rank in ranks]


def visible(copies):
    return [copy["CUDA_VISIBLE_DEVICES"].split(",") for copy in copies]


def test_a_copy_for_each_gpu_or_each_rank(bench, tmp_path):
    under = simulator(4, topology=write_machine(tmp_path / "m.xml"))
    gpus = uuids(bench, under)
    for words in [GPUBENCH, "exec", "--np", "auto"], [*mpirun(4), GPUBENCH, "exec"]:
        copies = seen(bench, [*under, *words])
        assert visible(copies) == [[gpu] for gpu in gpus]
        assert [c["UCX_NET_DEVICES"] for c in copies] == [f"mlx5_{n}:1" for n in (0, 1, 3, 3)]
        assert not any("NCCL_IB_HCA" in copy for copy in copies)
    (copy,) = seen(bench, [*under, GPUBENCH, "exec"], {"UCX_NET_DEVICES": "mine"})
    assert copy["UCX_NET_DEVICES"] == "mine"
    copies = seen(bench, [*under, GPUBENCH, "exec", "--np", "auto", "--gpus-per-rank", 2])
    assert visible(copies) == [gpus[:2], gpus[2:]]
    copies = seen(bench, [*under, GPUBENCH, "exec", "--np", 3, "--rotate", "--devices", "1-3"])
    assert visible(copies)[1] == [gpus[2], gpus[3], gpus[1]]


@pytest.mark.parametrize(
    "variable",
    [
        "OMPI_COMM_WORLD_LOCAL_RANK",
        "MPI_LOCALRANKID",
        "MV2_COMM_WORLD_LOCAL_RANK",
        "SLURM_LOCALID",
        "PALS_LOCAL_RANKID",
        "PMI_LOCAL_RANK",
        "FLUX_TASK_LOCAL_ID",
        "LOCAL_RANK",
    ],
)
def test_each_launchers_local_rank(bench, variable):
    gpus = uuids(bench, simulator(3))
    assert visible(seen(bench, [*simulator(3), GPUBENCH, "exec"], {variable: 5})) == [[gpus[2]]]


@pytest.mark.parametrize("order", [1, -1])
def test_the_innermost_launcher_wins(bench, order):
    outer, inner = ["SLURM_LOCALID", "OMPI_COMM_WORLD_LOCAL_RANK"][::order]
    launcher = ["sh", "-c", f'{inner}=2 "$@"; exit', "sh"]
    (copy,) = seen(bench, [*launcher, *CPU], {outer: 1})
    assert copy["GPUBENCH_LOCAL_RANK"] == "2"


def test_slurms_task_counts_give_the_local_size(bench):
    step = {"SLURM_STEP_NUM_TASKS": 7, "SLURM_STEP_TASKS_PER_NODE": "2(x2),3", "SLURM_LOCALID": 0}
    sizes = [seen(bench, CPU, step | {"SLURM_NODEID": n})[0]["GPUBENCH_LOCAL_SIZE"] for n in (1, 2)]
    assert sizes == ["2", "3"]


def test_copies_are_bound_to_separate_cpus(bench):
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) < 2:
        pytest.skip("this needs two CPUs")
    for words in [*CPU, "--np", 2], ["mpirun", "-np", 2, *CPU]:
        first, second = (copy["cpus"] for copy in seen(bench, words))
        assert sorted(first + second) == allowed
    assert [c["cpus"] for c in seen(bench, [*CPU, "--np", 2, "--bind", "none"])] == [allowed] * 2


def test_nvml_alone_is_enough(bench, tmp_path):
    gpus = uuids(bench, simulator(2))
    for name in "gpubench", "gpubench-helper":
        shutil.copy(BUILD / name, tmp_path)
    copies = seen(bench, [*simulator(2), tmp_path / "gpubench", "exec", "--np", "auto"])
    assert visible(copies) == [[gpu] for gpu in gpus]


@pytest.mark.parametrize("supervised", [[], ["--max-time", "1h"]])
def test_arguments_input_environment_and_status_pass_through(bench, supervised):
    arguments = ["", "a b", "$(id) *", "--np", "--", ":", "\n"]
    (copy,) = seen(bench, [*CPU, *supervised], arguments=arguments)
    assert copy["argv"] == arguments
    added = copy.keys() - bench.environment.keys() - {"argv", "cpus", "LC_CTYPE"}
    assert added == {"GPUBENCH_LOCAL_RANK", "GPUBENCH_LOCAL_SIZE"}

    process = bench.spawn([*CPU, *supervised, "sh", "-c", "cat; exit 42"], stdin=subprocess.PIPE)
    assert bench.finish(process, 42, "fed in").stdout == "fed in"
    bench.call([*CPU, *supervised, "sh", "-c", "kill -USR2 $$"], -signal.SIGUSR2)
    assert "cannot run no-such" in bench.call([*CPU, *supervised, "no-such"], 127).stderr
    bench.call([*CPU, *supervised, "/dev/null"], 126)


def test_signals_reach_every_copy_and_a_failure_is_the_status(bench, tmp_path):
    script = 'r=$GPUBENCH_LOCAL_RANK; trap "touch got$r; exit $((r * 7))" USR1; touch up$r; '
    process = bench.spawn([*CPU, "--np", 2, "sh", "-c", script + "while :; do sleep 0.05; done"])
    wait_until(lambda: len(list(tmp_path.glob("up?"))) == 2, "the copies")
    process.send_signal(signal.SIGUSR1)
    bench.finish(process, 7)
    assert len(list(tmp_path.glob("got?"))) == 2


def test_a_signal_to_the_whole_group_arrives_once(bench):
    code = (
        "import signal as s; s.pthread_sigmask(s.SIG_BLOCK, [s.SIGUSR1, s.SIGWINCH])\n"
        "print(flush=True)\n"
        "while s.sigwait([s.SIGUSR1, s.SIGWINCH]) == s.SIGUSR1: print('got', flush=True)"
    )
    words = [*CPU, "--max-time", "1h", sys.executable, "-c", code]
    process = bench.spawn(words, start_new_session=True)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGUSR1)
    assert process.stdout.readline() == "got\n"
    process.send_signal(signal.SIGWINCH)  # queued behind any second copy
    assert process.stdout.read() == ""
    bench.finish(process)


def test_a_copy_that_fails_is_named_while_the_others_run(bench):
    script = "[ $GPUBENCH_LOCAL_RANK = 0 ] || exit 7; exec sleep 600"
    process = bench.spawn([*CPU, "--np", 2, "--bind", "none", "sh", "-c", script])
    assert "copy 1 of sh exited with status 7" in process.stderr.readline()
    process.terminate()
    bench.finish(process, 7)


def test_a_slurm_step_of_one_task_is_alone(bench):
    step = {"SLURM_STEP_NUM_TASKS": 1, "SLURM_LOCALID": 0, "SLURM_PROCID": 0, "PMIX_RANK": 0}
    assert len(seen(bench, [*CPU, "--np", 2], step)) == 2


@pytest.mark.parametrize(("option", "widened"), [("--quiet", True), ("--bind-to", False)])
def test_open_mpi_5s_default_pinning_is_widened(bench, tmp_path, option, widened):
    """A shell under the launcher's name pins its child, as that does."""
    allowed = sorted(os.sched_getaffinity(0))
    shutil.copy("/bin/sh", tmp_path / "prterun")
    script = (
        f'OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_LOCAL_RANK=0 taskset -c {allowed[0]} "$@"; exit'
    )
    env = {"OMPI_COMM_WORLD_LOCAL_SIZE": 1}
    (copy,) = seen(bench, [tmp_path / "prterun", "-c", script, option, *CPU], env)
    assert copy["cpus"] == (allowed if widened else allowed[:1])


@pytest.mark.parametrize("launched", [False, True])
def test_copies_share_one_private_mps_daemon(bench, tmp_path, launched):
    start = [*mpirun(3), GPUBENCH, "exec"] if launched else [GPUBENCH, "exec", "--np", 3]
    script = (
        'echo "$CUDA_MPS_PIPE_DIRECTORY $CUDA_MPS_ACTIVE_THREAD_PERCENTAGE $("$0")" > mps$$; '
        "until [ $(cat mps* | wc -l) = 3 ]; do sleep 0.05; done"
    )
    options = ["--mps", "--mps-thread-percentage", 30]
    bench.call([*simulator(2), *start, *options, "sh", "-c", script, BUILD / "cuda-facts"])
    lines = [path.read_text().split() for path in tmp_path.glob("mps*")]
    assert len({(words[0], words[1]) for words in lines}) == 1 and lines[0][1] == "30"
    assert all("mps_enabled=1" in words for words in lines)
    assert bench.processes("mps-control") == {}


@pytest.mark.parametrize("faults", [[], ["mps-deaf"]])
def test_a_command_that_never_attached_to_mps_is_pointed_out(bench, faults):
    words = [GPUBENCH, "exec", "--np", 2, "--mps", BUILD / "cuda-facts"]
    run = bench.call([*simulator(1, *faults), *words])
    assert run.stderr.count("no process has attached to MPS") == len(faults)


def mps_client(bench, *options, faults=(), script='"$0" 600; exit'):
    """The gpubench process, the pid of a client under a shell, and the daemon's open log."""
    words = [GPUBENCH, "exec", "--mps", *options, "sh", "-c", script, BUILD / "cuda-facts"]
    process = bench.spawn([*simulator(1, *faults), *words], start_new_session=True)
    client = int(process.stdout.readline().split("pid=")[1])
    (log,) = bench.temporary.glob("gpubench-run-*/mps-logs/control.log")
    return process, client, log.open()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_mps_ends_a_clients_gpu_work_before_the_client_dies(bench, number):
    process, client, log = mps_client(bench)
    os.killpg(process.pid, number)  # as a terminal or mpirun does
    assert "warning" not in bench.finish(process, -number).stderr
    with log:
        assert f"Client {client}: terminated\nClient {client}: left\n" in log.read()


def test_a_client_that_ignores_ctrl_c_keeps_its_gpu(bench):
    script = "trap 'echo got; wait' INT; \"$0\" 600 & wait"  # sh has its background job ignore it
    process, client, log = mps_client(bench, script=script)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "got\n"
    with log:
        assert log.read().endswith(f"Client {client}: code 0\n")
    process.terminate()
    bench.finish(process, None)


def test_a_client_that_handles_sigterm_keeps_its_gpu_until_it_is_killed(bench):
    script = "trap '' TERM; \"$0\" 600 & trap 'cat $TMPDIR/*/mps-logs/control.log' TERM; wait"
    process, client, log = mps_client(bench, "--max-time", 2, script=script)
    at_sigterm = bench.finish(process, 4).stdout
    assert f"Client {client}: code 0" in at_sigterm and "terminated" not in at_sigterm
    with log:
        assert f"Client {client}: terminated\nClient {client}: left\n" in log.read()


def test_a_signal_for_the_wrapper_alone_spares_its_client(bench):
    script = "trap 'echo got; wait' USR1; \"$0\" 600 & wait"
    process, client, log = mps_client(bench, script=script)
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "got\n"
    with log:
        assert log.read().endswith(f"Client {client}: code 0\n")
    process.terminate()
    bench.finish(process, None)


def test_an_mps_daemon_that_hangs_does_not_hold_up_ctrl_c(bench):
    process, _, log = mps_client(bench, faults=["mps-stubborn"])
    log.close()
    os.killpg(process.pid, signal.SIGINT)
    assert "got no answer" in bench.finish(process, -signal.SIGINT).stderr


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ([], 2, "needs a command"),
        (["--wait", "true"], 2, "add --gpus"),
        (["--mps-memory-limit", "1G", "true"], 2, "need --mps"),
        (["--mps", "true"], 5, "needs an NVIDIA GPU"),
        (["--gpus", "1", "true"], 5, "can never be met"),
    ],
)
def test_refusals(bench, words, status, cause):
    assert cause in bench.call([*CPU, *words], status).stderr
