#!/usr/bin/env python3
"""Holds the sources to the layers of harness/CMakeLists.txt and the rules of docs/architecture.md.

usage: scripts/checks/layers.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Which groups the folders of a group may use.
GROUPS = {
    "shared": ("shared/",),
    "lane": ("shared/", "lane/"),
    "pure": ("pure/",),
    "rank": ("shared/", "pure/", "rank/"),
}

# One of the project's headers, other than the kernels', which every folder may include.
INCLUDE = rf'#\s*include\s*(?:"(?!kernels/)|<(?=(?:{"|".join(GROUPS)})/))([^">]+)'

SEARCH = r"\b(str(case)?str|memmem|strr?chr(nul)?|strc?spn|sscanf|text_starts)\s*\(\s*"
# A first argument that is a message or an id: by its name, as a member, or as a member of JSON.
MESSAGE = (
    r"[\w.>-]*\b(id|reason|evidence|message|skip|what|fix|failure_text)\b"
    r"|[\w.>-]+(->|\.)text\b"
    r'|json_text\([^;"]*"(id|baseline|reason|text|what|evidence|fix)"'
)
READERS = ("harness/pure/report/id.c", "harness/pure/report/first_release.c")
SEARCHING = "do not search in a message or an id: carry the fact as data, or use pure/report/id.h"

# Each rule: what it finds in code, where it applies, where it does not, and what is wrong.
RULES = [
    (
        r'(?<!")\bMPI_[A-Z]|<mpi\.h>',
        ("harness/", "kernels/"),
        ("harness/rank/cluster/", "harness/rank/launch/", "harness/rank/commands/"),
        "MPI belongs in rank/cluster, rank/launch or a command",
    ),
    (
        r"<(cuda|nccl|cublas)\w*\.h>",
        ("harness/", "kernels/"),
        ("harness/lane/backend/cuda/", "kernels/cuda/"),
        "CUDA belongs in lane/backend/cuda or kernels/cuda",
    ),
    (
        r"\b(v?f?printf|f?puts|f?putc|putchar|fwrite|print_wrapped|log_message|json_print)\s*\(",
        ("harness/pure/", "harness/rank/record/"),
        ("harness/pure/render/",),
        "printing belongs in pure/render",
    ),
    (rf"{SEARCH}({MESSAGE})", ("harness/",), READERS, SEARCHING),
    (r"\b(str(case)?str|memmem|sscanf)\s*\(", ("harness/pure/judge/",), (), SEARCHING),
]


def read_layers(cmake: str) -> dict[str, list[str]]:
    """Each folder, in order, with the folders that it may include."""
    layers = {}
    for call in re.findall(r"^ *folder\((.*?)\)", cmake, re.M | re.S):
        path, *uses = call.split("LINKS")[0].replace("USES", "").split()
        layers[path] = uses
    return layers


def check_layers(layers: dict[str, list[str]]) -> Iterator[str]:
    earlier: list[str] = []
    for path, uses in layers.items():
        for used in uses:
            if used not in earlier:
                yield f"{path} uses {used}, which does not come before it"
            elif not used.startswith(GROUPS[path.split("/")[0]]):
                yield f"{path} uses {used}, which is in a group that it may not use"
            elif path.startswith("rank/commands/") and used.startswith("rank/commands/"):
                yield f"{path} uses {used}, which is another command"
        earlier.append(path)


def check_file(name: str, source: str, layers: dict[str, list[str]]) -> Iterator[str]:
    code = re.sub(r"/\*.*?\*/", lambda found: "\n" * found[0].count("\n"), source, flags=re.S)

    def at(found: re.Match[str]) -> str:
        return f"{name}:{len(code[: found.end()].splitlines())}"

    folder = name.removeprefix("harness/").rpartition("/")[0]
    allowed = []
    if folder in layers:
        allowed = [folder, "shared/base", *layers[folder]]
    elif name.startswith("harness/"):
        yield f"{name}: its folder has no line in harness/CMakeLists.txt"
    for found in re.finditer(INCLUDE, code):
        included = found[1].rpartition("/")[0]
        if not included:
            yield f"{at(found)}: write the whole path of {found[1]}, such as lane/job/job.h"
        elif included not in allowed:
            yield f"{at(found)}: {folder} may not include {found[1]}"
    for pattern, inside, outside, complaint in RULES:
        if name.startswith(inside) and not name.startswith(outside):
            yield from (f"{at(found)}: {complaint}" for found in re.finditer(pattern, code))


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2]
    layers = read_layers((root / "harness/CMakeLists.txt").read_text())
    problems = [f"harness/CMakeLists.txt: {problem}" for problem in check_layers(layers)]
    for path in sorted([*root.glob("harness/**/*"), *root.glob("kernels/**/*")]):
        if path.suffix in (".c", ".h", ".def", ".cu", ".cuh"):
            problems += check_file(str(path.relative_to(root)), path.read_text(), layers)
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
