"""Leases on a machine with no scheduler."""

import os
import random
import shutil
import signal
import sys

import pytest
from bench import BUILD, GPUBENCH, mpirun, simulator, wait_until
from machines import write_machine

HOLD = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES; exec sleep 600"]

# Proves on its own, with a lock for each GPU, that nobody else is on its GPUs.
JOB = """
import fcntl, os, sys, time
job = open(f"/proc/{os.getppid()}/stat").read().split()[3]  # past the reaper
held = [open(gpu, "w") for gpu in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
for file in held:
    for attempt in range(50):  # a killed job's process takes a moment to go
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            if not os.path.exists(f"killed-{open(file.name + '.holder').read()}"):
                sys.exit("held twice")
            time.sleep(0.1)
    with open(file.name + ".holder", "w") as note:
        note.write(job)
open(f"running-{job}", "w").close()
time.sleep(0.2)
print(len(held))
"""


def lease(under, *options):
    return [*under, GPUBENCH, "exec", *options, "--"]


def hold(bench, under, *options):
    process = bench.spawn([*lease(under, *options), *HOLD])
    return process, process.stdout.readline().strip().split(",")


def end(bench, *processes):
    for process in processes:
        process.kill()
        bench.finish(process, None)


def queue(bench, under, gpus, *command):
    process = bench.spawn([*lease(under, "--gpus", gpus, "--wait"), *command])
    assert "waiting for" in process.stderr.readline()
    return process


def gpus_of(bench, under):
    ranks = bench.call([*under, GPUBENCH, "map", "--json"]).json["ranks"]
    return [rank["device"]["uuid"] for rank in ranks]


def test_the_best_gpus_are_idle_roomy_and_close_together(bench, tmp_path):
    machine = write_machine(tmp_path / "m.xml", [[["gpu"], ["gpu"]], [["gpu"], ["gpu", "gpu"]]])
    under = simulator(5, "busy=10:0", "memory=512:1", topology=machine)
    gpus = gpus_of(bench, under)
    pair, taken = hold(bench, under, "--gpus", 2)
    assert taken == gpus[3:]
    roomy, taken = hold(bench, under, "--gpus", 1, "--min-free-memory", "600MB")
    assert taken == [gpus[2]]

    refusal = bench.call([*lease(under, "--gpus", 2), "true"], status=5).stderr
    assert "is in use by pid" in refusal and f"is leased to pid {pair.pid}" in refusal
    assert "too few GPUs are free for --gpus 2" in refusal
    assert "never be met" in bench.call([*lease(under, "--gpus", 6, "--wait"), "true"], 5).stderr
    leases = bench.call([*under, GPUBENCH, "map", "--json"]).json["leases"]
    assert [entry["pid"] for entry in leases] == [roomy.pid, pair.pid, pair.pid]
    assert f"held by pid {roomy.pid}" in bench.call([*under, GPUBENCH, "map"]).prose
    end(bench, pair, roomy)
    assert bench.call([*under, GPUBENCH, "map", "--json"]).json["leases"] == []


def test_jobs_that_start_together_need_not_wait(bench):
    jobs = [bench.spawn([*lease(simulator(4), "--gpus", 1), *HOLD]) for _ in range(4)]
    assert len({job.stdout.readline() for job in jobs} - {""}) == 4
    end(bench, *jobs)


def test_the_queue_is_in_order_and_small_jobs_do_not_starve_a_large_one(bench, tmp_path):
    under = simulator(2)
    holder, _ = hold(bench, under, "--gpus", 1)
    waiting = [
        queue(bench, under, gpus, "sh", "-c", f"echo {name} >> order")
        for name, gpus in [("large", 2), ("small", 1), ("last", 2)]
    ]
    assert not (tmp_path / "order").exists()
    end(bench, holder)
    for process in waiting:
        bench.finish(process)
    assert (tmp_path / "order").read_text().split() == ["large", "small", "last"]


def test_a_suspended_waiter_does_not_block_the_queue(bench):
    holder, _ = hold(bench, simulator(1), "--gpus", 1)
    first = queue(bench, simulator(1), 1, "true")
    first.send_signal(signal.SIGSTOP)
    end(bench, holder)
    bench.call([*lease(simulator(1), "--gpus", 1, "--wait"), "true"])
    first.send_signal(signal.SIGCONT)
    bench.finish(first)


def test_max_time_reclaims_a_suspended_job_that_ignores_sigterm(bench):
    script = "trap '' TERM; sleep 600 & echo up; kill -STOP 0; wait"
    stalled = bench.spawn(
        [*lease(simulator(1), "--gpus", 1, "--max-time", 1), "sh", "-c", script],
        start_new_session=True,
    )
    assert stalled.stdout.readline() == "up\n"
    bench.call([*lease(simulator(1), "--gpus", 1, "--wait"), "true"])
    assert bench.processes("sleep 600") == {}
    assert "--max-time" in bench.finish(stalled, 4).stderr


@pytest.mark.parametrize("ending", ["exit", "wait"])
def test_no_descendant_outlives_its_lease(bench, ending):
    script = f"(setsid sleep 600 &); sleep 600 & echo up; {ending}"
    job = bench.spawn([*lease(simulator(1), "--gpus", 1), "sh", "-c", script])
    assert job.stdout.readline() == "up\n"
    if ending == "wait":
        job.kill()
    bench.finish(job, None)  # returns only when all that share its output have gone
    assert bench.processes("sleep 600") == {}


def test_ranks_may_not_each_take_a_lease(bench):
    run = bench.call([*lease(simulator(2) + mpirun(2), "--gpus", 2, "--wait"), "true"], status=2)
    assert run.stderr.count("around the launcher") == 1


def test_fifty_jobs_compete_while_some_are_killed(bench, tmp_path):
    chance = random.Random(3)
    wanted = [chance.choice([1, 1, 1, 2, 3]) for _ in range(50)]
    jobs = [
        bench.spawn([*lease(simulator(4), "--gpus", n, "--wait"), sys.executable, "-c", JOB])
        for n in wanted
    ]
    victims = chance.sample(jobs, 12)

    def kill(job):
        (tmp_path / f"killed-{job.pid}").touch()
        job.kill()

    def kill_those_that_run():
        for job in victims[4:]:
            if (tmp_path / f"running-{job.pid}").exists():
                kill(job)
        return all(job.poll() is not None for job in victims)

    for job in victims[:4]:
        kill(job)
    wait_until(kill_those_that_run, "the victims")
    for job, count in zip(jobs, wanted, strict=True):
        outcome = bench.finish(job, None if job in victims else 0)
        assert "held twice" not in outcome.stderr
        assert job in victims or outcome.stdout == f"{count}\n"
    assert len(list(tmp_path.glob("GPU-*.holder"))) == 4


def test_a_lease_holds_across_users(bench):
    under = simulator(1)
    if os.geteuid() != 0 or not shutil.which("setpriv"):
        pytest.skip("acting as another user needs root and setpriv")
    public = bench.temporary
    public.chmod(0o1777)
    for name in "gpubench", "gpubench-helper", "gpusim/lib/libnvidia-ml.so.1":
        shutil.copy(BUILD / name, public)
    bench.environment |= {"GPUBENCH_LEASES": str(public / "leases"), "GPUSIM_DIRECTORY": public}
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "-C", public]
    nobody += [f"LD_LIBRARY_PATH={public}", public / "gpubench", "exec", "--gpus", 1]

    theirs = bench.spawn([*under, *nobody, *HOLD], umask=0o077)
    assert theirs.stdout.readline().startswith("GPU-")
    assert f"pid {theirs.pid}" in bench.call([*lease(under, "--gpus", 1), "true"], 5).stderr
    end(bench, theirs)
    ours, _ = hold(bench, under, "--gpus", 1)
    assert f"pid {ours.pid}" in bench.call([*under, *nobody, "true"], 5).stderr
    end(bench, ours)


def test_the_lease_file_is_never_a_link_or_someones_data(bench, tmp_path):
    (tmp_path / "data").write_text("precious")
    (tmp_path / "leases").symlink_to("data")
    command = [*lease(simulator(1), "--gpus", 1), "true"]
    assert "symbolic link" in bench.call(command, 5).stderr
    assert "not a lease file" in bench.call(command, 5, {"GPUBENCH_LEASES": "data"}).stderr
    assert (tmp_path / "data").read_text() == "precious"


def test_a_lease_outlives_its_file(bench):
    under = simulator(2)
    first, taken = hold(bench, under, "--gpus", 1)
    (bench.directory / "leases").unlink()
    second, other = hold(bench, under, "--gpus", 1)
    assert sorted(taken + other) == sorted(gpus_of(bench, under))
    assert "has been deleted" in bench.call([*lease(under, "--gpus", 1), "true"], 5).stderr
    waiting = queue(bench, under, 1, "printenv", "CUDA_VISIBLE_DEVICES")
    end(bench, first)
    assert bench.finish(waiting).stdout.split() == taken
    end(bench, second)


def test_a_lease_inside_a_lease_does_not_wait_for_itself(bench):
    outer = lease(simulator(2), "--gpus", 1)
    run = bench.call([*outer, *lease([], "--gpus", 1, "--wait"), "true"], 5)
    assert "already runs inside the lease of pid" in run.stderr
    bench.call([*outer, *lease([], "--gpus", 1, "--wait", "--devices", "0,1"), "true"])
