"""The tests watch a run while it goes on. A passing state of it must not fail them."""

import subprocess

from bench import wait_until


def test_a_file_that_is_missing_for_a_moment_is_waited_for(tmp_path):
    (tmp_path / "new").write_text("there")
    names = iter(["removed", "new"])
    assert wait_until(lambda: (tmp_path / next(names)).read_text(), "the file") == "there"


def test_a_child_that_has_not_called_exec_is_not_taken_for_its_parent(bench):
    parent = bench.spawn(["sh", "-c", "(echo forked; read -r _); true"], stdin=subprocess.PIPE)
    assert parent.stdout.readline() == "forked\n"
    assert list(bench.processes("echo forked")) == [parent.pid]
    assert len(bench.leftovers()) == 2
    bench.finish(parent, stdin="\n")
