"""The simulator bites: each bug planted in a small CUDA program is caught."""

import signal

import pytest
from bench import BUILD, simulator

PLANTED = BUILD / "gpusim/planted"


def test_the_program_passes_without_a_bug(bench):
    assert bench.call([*simulator(2), PLANTED, "none"]).stderr == ""


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        ("store-out-of-bounds", "thread 64: store out of bounds"),
        ("load-out-of-bounds", "load out of bounds"),
        ("load-unwritten", "thread 63: read of device memory that nothing has written"),
        ("copy-unwritten", "copy: read of device memory that nothing has written"),
        ("misaligned", "misaligned access"),
        ("no-barrier-after-write", "before a barrier"),
        ("no-barrier-after-read", "a barrier is missing"),
        ("lane-misses-shuffle", "did not take part"),
        ("no-stream-wait", "that nothing has written"),
        ("no-synchronize", "the answer failed"),
        ("foreign-pointer", "another device's pointer"),
        ("host-pointer", "pointer to host memory"),
        ("wrong-device-current", "failed with 400"),
        ("two-ranks-on-one-gpu", "Duplicate GPU detected failed with 5"),
    ],
)
def test_a_planted_bug_is_caught(bench, bug, words):
    run = bench.call([*simulator(2), PLANTED, bug], status=1)
    assert words in run.stdout + run.stderr


def test_the_host_cannot_read_device_memory(bench):
    assert bench.call([*simulator(2), PLANTED, "host-reads-device"], None).status == -signal.SIGSEGV


def test_a_misspelt_fault_is_refused(bench):
    assert "unknown fault" in bench.call([*simulator(1, "corupt:0"), "true"], status=2).stderr
