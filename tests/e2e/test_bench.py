"""The tests pick the processes that they kill by command line, so that must find the right one."""

import subprocess


def test_a_child_that_has_not_called_exec_is_not_taken_for_its_parent(bench):
    parent = bench.spawn(["sh", "-c", "(echo forked; read -r _); true"], stdin=subprocess.PIPE)
    assert parent.stdout.readline() == "forked\n"
    assert list(bench.processes("echo forked")) == [parent.pid]
    assert len(bench.leftovers()) == 2
    bench.finish(parent, stdin="\n")
