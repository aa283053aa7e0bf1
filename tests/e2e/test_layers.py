"""scripts/checks/layers.py passes the sources, and notices each kind of breach."""

import shutil
import subprocess

import pytest
from bench import ROOT

SCRIPT = ROOT / "scripts/checks/layers.py"
JUDGE = "harness/pure/judge/accept/planted.c"
LAYERS = "harness/CMakeLists.txt"


def check(root):
    return subprocess.run([SCRIPT, root], capture_output=True, text=True)


def test_the_sources_keep_to_the_layers():
    done = check(ROOT)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        (JUDGE, '#include "rank/plan/plan.h"', "may not include rank/plan/plan.h"),
        (JUDGE, "#include <rank/plan/plan.h>", "may not include rank/plan/plan.h"),
        (JUDGE, '#include "fleet.h"', "write the whole path"),
        (JUDGE, '#include "../../render/sheet.h"', "may not include"),
        ("kernels/planted.h", '#include "shared/base/text.h"', "may not include"),
        ("harness/rank/commands/map/planted.c", '#include "rank/commands/run/gate.h"', "may not"),
        ("harness/rank/new/planted.c", "", "has no line"),
        ("harness/rank/plan/planted.c", "MPI_Barrier(MPI_COMM_WORLD);", "MPI belongs"),
        ("harness/lane/job/planted.c", "#include <cuda_runtime.h>", "CUDA belongs"),
        (JUDGE, 'printf("FAIL");', "printing belongs"),
        (JUDGE, 'strstr(json_text(result, "reason"), "NCCL");', "do not search"),
        (JUDGE, 'strstr(anything, "NCCL");', "do not search"),
        ("harness/rank/cluster/planted.c", 'strstr(fault->text, "NCCL");', "do not search"),
        ("harness/pure/render/planted.c", "strchr(id, '=');", "do not search"),
        (LAYERS, "folder(rank/a USES rank/b)\nfolder(rank/b USES rank/a)", "not come before"),
        (LAYERS, "folder(pure/a USES shared/machine)", "a group that it may not use"),
        (LAYERS, "folder(rank/commands/a USES rank/commands/run)", "another command"),
    ],
)
def test_a_breach_is_named(tmp_path, path, text, complaint):
    planted = tmp_path / path
    planted.parent.mkdir(parents=True)
    (tmp_path / "harness").mkdir(exist_ok=True)
    shutil.copy(ROOT / LAYERS, tmp_path / LAYERS)
    assert check(tmp_path).returncode == 0
    with planted.open("a") as file:
        file.write(text + "\n")
    done = check(tmp_path)
    assert done.returncode == 1 and done.stderr.startswith(path) and complaint in done.stderr
