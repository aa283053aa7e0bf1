#!/usr/bin/env python3
"""tokenizer.py TEXT...: gpubench's tokenizer against Hugging Face's, on 100 MB and one thread.

The files are joined, and repeated if they are shorter. It needs tokenizers, and downloads GPT-2's
tokenizer. gpubench's side is a whole `train --steps 0`, with its start. Exits 1 if a target is
missed.
"""
# mypy: disable-error-code="import-not-found"

import json
import os
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))

from side_by_side import GPUBENCH, Comparison, compare, output, python

TEXT_BYTES = 100_000_000
# Its fastest way, which makes no offsets. Each piece ends at the end of a line.
PEER = """
import sys, time, tokenizers
tokenizer, start = tokenizers.Tokenizer.from_file(sys.argv[1]), time.perf_counter()
with open("text", encoding="utf-8", newline="") as text:
    while lines := text.readlines(1 << 14):
        tokenizer.encode_batch_fast(["".join(lines)])
print(time.perf_counter() - start)
"""
# The largest process's peak, in MB. A child starts with its parent's, so this parent is small.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


def write_text(paths: list[Path]) -> None:
    text = b"".join(path.read_bytes() for path in paths)
    whole = (text * (TEXT_BYTES // len(text) + 1))[:TEXT_BYTES]
    Path("text").write_bytes(whole.decode(errors="ignore").encode())
    Path("short").write_bytes(whole[:1000].decode(errors="ignore").encode())


def command(folder: Path, data: str, ranks: int = 1) -> list[str]:
    small = "--backend cpu --steps 0 --layers 1 --width 8 --heads 1 --context 8 -o -"
    chosen = ["--tokenizer", str(folder), "--data", data, "--np", str(ranks)]
    return [str(GPUBENCH), "train", *small.split(), *chosen]


def our_rate(folder: Path, ranks: int) -> float:
    start = time.perf_counter()
    report = json.loads(output(command(folder, "text", ranks)))
    return float(report["training"]["files"][0]["bytes"]) / 1e6 / (time.perf_counter() - start)


def main() -> int:
    from huggingface_hub import hf_hub_download

    file = Path(hf_hub_download("distilbert/distilgpt2", "tokenizer.json", local_dir="gpt2"))
    folder = file.parent

    def their_rate() -> float:
        return TEXT_BYTES / 1e6 / python(PEER, str(file), TOKENIZERS_PARALLELISM="false")

    one = Comparison("tokenising, one rank", "tokenizers, one thread", "MB/s", 1.0)
    two = Comparison("tokenising, two ranks", "one rank", "MB/s", None)
    rows = [
        (one, lambda: our_rate(folder, 1), their_rate),
        (two, lambda: our_rate(folder, 2), lambda: our_rate(folder, 1)),
    ]
    peaks = [python(PEAK, *command(folder, data)) for data in ("text", "short")]
    print(f"Peak memory: {peaks[0]:.0f} MB for this text, and {peaks[1]:.0f} MB for 1 kB\n")
    status = compare(rows, 3, False, None)
    return 1 if peaks[0] - peaks[1] >= TEXT_BYTES / 1e6 else status


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    sources = [Path(path).resolve() for path in sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_text(sources)
        sys.exit(main())
