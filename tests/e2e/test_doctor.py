"""doctor tells the causes apart, on the simulator and a made-up /proc, /sys and /dev."""

import os
import shutil

import pytest
from bench import BUILD, GPUBENCH, VECADD, mpirun, namespaces, several_hosts, simulator, site_daemon

NODE = {
    "dev/nvidia0": "",
    "dev/nvidiactl": "",
    "dev/nvidia-uvm": "",
    "proc/driver/nvidia/version": "NVRM version: 570.1",
    "sys/bus/pci/devices/0000:1a:00.0/vendor": "0x10de",
    "sys/bus/pci/devices/0000:1a:00.0/class": "0x030200",
}
NO_DEVICE = ["init=100"]


@pytest.fixture
def sysroot(bench):
    root = bench.temporary / "root"
    for name, content in NODE.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    bench.environment["GPUBENCH_SYSROOT"] = str(root)
    return root


def examine(bench, under, status=5, env=None, timeout=20):
    run = bench.call([*under, GPUBENCH, "doctor", "--json", "--timeout", timeout], status, env)
    assert all(f["evidence"] and f["fix"] and "pci" in f for f in run.json["findings"])
    return run


def causes(run, severity="error"):
    return [f["cause"] for f in run.json["findings"] if f["severity"] == severity]


def fixes(run):
    return "\n".join(f["fix"] for f in run.json["findings"] if f["severity"] == "error")


def test_a_healthy_node_is_proven_by_a_kernel_on_each_gpu(bench, sysroot):
    for launcher in [], mpirun(3):
        run = examine(bench, simulator(4, "exclusive") + launcher, 0)
        assert [gpu["kernel_ran"] for gpu in run.json["nodes"][0]["gpus"]] == [True] * 4
        assert causes(run, "warning") == []
    text = bench.call([*simulator(4), GPUBENCH, "doctor"])
    assert "a kernel ran right on 4 of 4 GPUs" in text.prose and "Healthy" in text.stdout


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        (["init=35", "driver=-1", "nvml=12"], "no-driver"),
        (["init=35", "driver=11080"], "driver-too-old"),
        (["context=36"], "driver-too-old"),
        (["init=34", "driver=-1"], "stub-library"),
        (["init=803"], "driver-mismatch"),
        (["nvml=18"], "driver-mismatch"),
        (["init=804"], "forward-compatibility"),
        (["init=802"], "fabric-manager"),
        (["fabric"], "fabric-manager"),
        (["permission"], "permissions"),
        (["cgroup"], "cgroup"),
        (["prohibited"], "compute-prohibited"),
        (["exclusive", "busy=5"], "compute-exclusive"),
        (["context=46"], "gpu-busy"),
        (["context=2"], "out-of-memory"),
        *[([f"context={code}"], "mps") for code in range(805, 812)],
        (["mig-empty"], "mig"),
        (["error"], "ecc"),
        (["ecc=3"], "ecc"),
        (["context=220"], "nvlink"),
        (["context=226"], "contained-fault"),
        (["remap-failed"], "row-remap-failed"),
        (["remap-pending"], "row-remap-pending"),
        (["fabric-status=23"], "fabric-error"),
        (["fabric-health=169"], "fabric-error"),
        (["fabric-health=682"], "fabric-error"),
        (["fabric-health=166"], "fabric-manager"),
        (["nvml=8"], "power-cable"),
        (["lost"], "off-the-bus"),
        (["launch=209"], "no-kernel-image"),
        (["launch=222"], "ptx"),
        (["init=999"], "cuda-error"),
    ],
    ids=str,
)
def test_each_cause_is_the_only_error(bench, sysroot, faults, cause):
    assert causes(examine(bench, simulator(1, *faults))) == [cause]


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        ("corrupt:1", 3, "wrong-result"),
        ("crash:1", 4, "gpu-crash"),
        ("hang:1", 4, "gpu-hang"),
        ("hang-init", 4, "driver-hang"),
        ("hang-nvml", 4, "driver-hang"),
        ("crash-init", 4, "driver-crash"),
    ],
)
def test_it_survives_what_it_examines(bench, sysroot, fault, status, cause):
    run = examine(bench, simulator(2, fault), status, timeout=3)
    assert causes(run) == [cause]
    if ":" in fault:
        assert [gpu["kernel_ran"] for gpu in run.json["nodes"][0]["gpus"]] == [True, False]


@pytest.mark.parametrize(
    ("fault", "gpu", "library", "code"),
    [
        ("launch=209:1", 1, "cuda", 209),
        ("context=999:0", 0, "cuda", 999),
        ("ecc=3:1", 1, None, None),
        ("init=802", None, "cuda", 802),
        ("nvml=18", None, "nvml", 18),
    ],
)
def test_a_finding_has_its_gpu_and_code_as_data(bench, sysroot, fault, gpu, library, code):
    report = examine(bench, simulator(2, fault)).json
    (finding,) = [f for f in report["findings"] if f["severity"] == "error"]
    assert finding["pci"] == (None if gpu is None else report["nodes"][0]["gpus"][gpu]["pci"])
    assert (finding.get("library"), finding.get("code")) == (library, code)


def test_a_kernel_that_never_ran_gave_no_wrong_result(bench, sysroot):
    under = simulator(1)
    for name in "gpubench", "gpubench-helper":
        shutil.copy(BUILD / name, bench.directory)
    worker = bench.directory / "gpubench-worker-cuda"
    worker.write_text(
        f'#!/bin/sh\n[ "$1" = check ] && set -- check GPU-gone\nexec "{BUILD / worker.name}" "$@"\n'
    )
    worker.chmod(0o755)
    run = bench.call([*under, bench.directory / "gpubench", "doctor", "--json"], 5)
    assert causes(run) == ["gpu-hidden"] and "doctor" not in fixes(run)


def test_one_closed_gpu_does_not_hide_another(bench, sysroot):
    run = examine(bench, simulator(2, "exclusive", "busy=5:0", "context=46:1"))
    assert causes(run) == ["compute-exclusive", "gpu-busy"]


@pytest.mark.parametrize(
    ("faults", "removed", "added", "env", "cause"),
    [
        (["init=100", "nvml=9"], ["proc", "dev"], [], {}, "kernel-module"),
        (["init=999"], ["dev/nvidia-uvm"], [], {}, "uvm-module"),
        (["init=35", "driver=-1", "nvml=12"], ["dev"], [".dockerenv"], {}, "container"),
        (["init=35", "driver=-1", "nvml=12"], ["dev", "sys", "proc"], [], {}, "no-gpu"),
        ([], [], [], {"CUDA_VISIBLE_DEVICES": ""}, "visible-list"),
        ([], [], [], {"CUDA_VISIBLE_DEVICES": "0,0"}, "visible-list"),
        ([], [], [], {"CUDA_VISIBLE_DEVICES": "'0'"}, "visible-list"),
        ([], [], [], {"CUDA_VISIBLE_DEVICES": "1"}, "visible-list"),
        (["missing"], [], [], {"SLURM_JOB_ID": 7}, "slurm-allocation"),
        (["missing"], [], [], {"PBS_JOBID": "7.head"}, "pbs-allocation"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_causes_in_the_surroundings(bench, sysroot, faults, removed, added, env, cause):
    for path in map(sysroot.joinpath, removed):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name in added:
        (sysroot / name).touch()
    assert causes(examine(bench, simulator(1, *faults), env=env)) == [cause]


@pytest.mark.parametrize(
    ("faults", "on_the_host", "in_a_container"),
    [
        (["init=802"], "systemctl", "Fabric Manager runs on the host"),
        (["fabric"], "systemctl", "Fabric Manager runs on the host"),
        (["context=805"], "echo quit", "--ipc=host"),
        (["permission"], "usermod", "--group-add"),
        (["init=35", "driver=-1", "nvml=12"], "apt install", "--gpus all"),
        (["init=803"], "sudo reboot", "the image's own libcuda"),
        (["init=804"], "sudo ldconfig", "the image's cuda/compat"),
    ],
    ids=str,
)
def test_a_container_gets_advice_of_its_own(bench, sysroot, faults, on_the_host, in_a_container):
    assert on_the_host in fixes(examine(bench, simulator(1, *faults)))
    (sysroot / ".dockerenv").touch()
    fix = fixes(examine(bench, simulator(1, *faults)))
    assert in_a_container in fix and on_the_host not in fix


def test_in_a_container_what_needs_root_is_for_the_host(bench, sysroot):
    assert fixes(examine(bench, simulator(1, "prohibited"))).startswith("sudo nvidia-smi")
    run = examine(bench, simulator(1, "prohibited"), env={"KUBERNETES_SERVICE_HOST": "set"})
    assert fixes(run).startswith("on the host, not in this container: sudo nvidia-smi")


@pytest.mark.parametrize(
    ("job", "value", "request_"),
    [
        ({"SLURM_JOB_ID": 7}, "NoDevFiles", "--gres"),
        ({}, "NoDevFiles", "--gres"),
        ({"SLURM_JOB_ID": 7, "SLURM_JOB_GPUS": 0}, "", "--gres"),
        ({"SLURM_JOB_ID": 7, "SLURM_JOB_GPUS": 0}, "0-1", "--gres"),
        ({"PBS_JOBID": "7.head", "NGPUS": 1}, "5", "ngpus"),
        ({"_CONDOR_JOB_AD": "job.ad"}, "-1", "request_gpus"),
        ({"LSB_JOBID": 7}, "", "bsub -gpu"),
    ],
    ids=str,
)
def test_a_schedulers_list_is_never_to_be_changed(bench, sysroot, job, value, request_):
    run = examine(bench, simulator(2), None, job | {"CUDA_VISIBLE_DEVICES": value})
    (finding,) = [f for f in run.json["findings"] if f["cause"] == "visible-list"]
    assert request_ in finding["fix"]
    assert "unset CUDA_VISIBLE" not in run.stdout and "export CUDA_VISIBLE" not in run.stdout


def test_a_device_file_that_the_user_may_not_open(bench, sysroot):
    (sysroot / "dev/nvidia0").chmod(0o060 if os.geteuid() else 0o000)
    unprivileged = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    run = examine(bench, simulator(1, *NO_DEVICE) + unprivileged)
    assert causes(run) == ["permissions"] and "nvidia0 has mode" in run.stdout
    group = (sysroot / "dev/nvidia0").stat().st_gid
    assert f"usermod -aG {group} " in fixes(run)
    (sysroot / ".dockerenv").touch()
    fix = fixes(examine(bench, simulator(1, *NO_DEVICE) + unprivileged))
    assert f"--group-add {group}," in fix and "usermod" not in fix


@pytest.mark.parametrize(
    ("faults", "env", "cause"),
    [
        (["busy=90"], {}, "leftover-process"),
        ([], {"CUDA_VISIBLE_DEVICES": "0,5"}, "visible-list"),
    ],
)
def test_warnings_do_not_fail_a_node(bench, sysroot, faults, env, cause):
    assert causes(examine(bench, simulator(1, *faults), 0, env), "warning") == [cause]


def test_one_gpu_of_two_that_cannot_be_opened_is_explained(bench, sysroot):
    assert causes(examine(bench, simulator(2, "permission:1"), 0), "warning") == ["permissions"]
    assert "cgroup" in causes(examine(bench, simulator(2, "cgroup:1"), 0), "note")


def test_a_small_dev_shm(bench, sysroot):
    (sysroot / "dev/shm").mkdir()
    script = 'mount -t tmpfs -o size=64m none "$GPUBENCH_SYSROOT/dev/shm" && exec "$@"'
    run = examine(bench, [*simulator(1), *namespaces("-m"), "sh", "-c", script, "sh"], 0)
    assert causes(run, "warning") == ["shm"]


def test_a_low_memlock_matters_with_infiniband(bench, sysroot):
    under = [*simulator(1), "prlimit", "--memlock=65536"]
    assert causes(examine(bench, under, 0), "note") == ["memlock"]
    (sysroot / "sys/class/infiniband/mlx5_0").mkdir(parents=True)
    assert causes(examine(bench, under, 0), "warning") == ["memlock"]


def test_the_kernel_goes_through_the_users_mps_daemon(bench, sysroot):
    under = simulator(1)
    with site_daemon(bench) as log:
        assert "mps" in causes(examine(bench, under, 0), "note")
        assert "Client" in log.read_text()


def test_another_users_mps_server_is_named_and_not_disturbed(bench, sysroot):
    under = simulator(1)
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
    with site_daemon(bench, {"GPUSIM_FAULTS": "mps-server-user=65534"}) as log:
        bench.call([*under, BUILD / "cuda-facts"])
        assert causes(examine(bench, under, 0), "warning") == ["mps-other-user"]
        assert log.read_text().count(": code ") == 1


def test_run_gives_the_same_diagnosis(bench, sysroot):
    for faults in ["init=802"], ["launch=209"]:
        finding = examine(bench, simulator(1, *faults)).json["findings"][0]
        run = bench.run(f"{VECADD} --modes multi", simulator(1, *faults), status=None)
        assert run.status in (4, 5) and finding["fix"] in run.stderr


def test_every_node_is_covered_and_equal_findings_are_folded(bench, sysroot):
    network, env = several_hosts(bench)
    faults = ["remap-pending:0", "driver-release=570@c", "prohibited:1@b"]
    under = network + simulator(2, *faults) + mpirun(4, "--host", "a:2,b:1,c:1")
    run = examine(bench, under, env=env)
    hosts = {f["cause"]: f["hosts"] for f in run.json["findings"] if f["severity"] != "note"}
    assert hosts == {
        "compute-prohibited": ["b"],
        "row-remap-pending": ["a", "b", "c"],
        "version-mismatch": ["c"],
    }
    assert "on all 3 nodes" in bench.call([*under, GPUBENCH, "doctor"], 5, env).stdout


def test_findings_with_other_codes_are_not_folded(bench, sysroot):
    network, env = several_hosts(bench)
    under = network + simulator(1, "init=803@a", "nvml=18@b") + mpirun(2, "--host", "a:1,b:1")
    findings = examine(bench, under, env=env).json["findings"]
    mismatches = [(f["code"], f["hosts"]) for f in findings if f["cause"] == "driver-mismatch"]
    assert mismatches == [(803, ["a"]), (18, ["b"])]
