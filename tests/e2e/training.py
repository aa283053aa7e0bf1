"""What the tests of training share: running it, and tokenizers made from the written sample."""

import json
from array import array

from bench import BUILD, GPUBENCH, ROOT

SHAPE = "--model tiny --layers 2 --width 16 --heads 2 --context 12 --bucket-size 1K"
END_OF_TEXT = "<|endoftext|>"
# Its ids are Hugging Face's: see scripts/checks/tokenizer-against-hugging-face.py.
SAMPLE = json.loads((ROOT / "tests/data/tokenizer-sample.json").read_text())
ALPHABET = [chr(c) for c in [*range(33, 127), *range(161, 173), *range(174, 324)]]
MERGED = [merge.replace(" ", "") for merge in SAMPLE["merges"]]
VOCAB = {token: i for i, token in enumerate(dict.fromkeys([*ALPHABET, *MERGED, END_OF_TEXT]))}
# All of the sample as one text.
STORY = "".join(case["text"] + END_OF_TEXT for case in SAMPLE["cases"])
STORY_IDS = [token for case in SAMPLE["cases"] for token in [*case["ids"], VOCAB[END_OF_TEXT]]]


def start(bench, options, under=(), more=()):
    ranks = [] if "--np" in options or "mpirun" in under else ["--np", 1]
    words = [GPUBENCH, "train", "-o", bench.report_path, *ranks, *options.split(), *more]
    return bench.spawn([*under, *words])


def train(bench, options, under=(), status=0, more=()):
    return bench.finish(start(bench, options, under, more), status)


def losses(run):
    return run.report["training"]["loss"]


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def refusal(bench, options, more=()):
    """The message, after a check that no file has changed."""
    before = contents(bench.directory)
    said = train(bench, f"{options} --backend cpu", status=2, more=more).stderr
    assert contents(bench.directory) == before
    assert len([line for line in said.splitlines() if line.startswith("gpubench")]) == 1
    return said


def tokenizer_json(**changes):
    return {
        "added_tokens": [{"id": VOCAB[END_OF_TEXT], "content": END_OF_TEXT, "lstrip": False}],
        "normalizer": None,
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {"type": "BPE", "vocab": VOCAB, "merges": SAMPLE["merges"]},
    } | changes


def write_folder(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_bytes(text.encode())
    return folder


def two_files(line_end="\n"):
    return {"vocab.json": VOCAB, "merges.txt": line_end.join(["#version: 0.2", *SAMPLE["merges"]])}


def tokenize(bench, folder, text, block=1 << 20):
    (bench.directory / "input").write_bytes(text.encode())
    command = ["sh", "-c", '"$0" "$1" input "$2" >output', BUILD / "tokenize", folder, block]
    bench.call(command)
    return array("i", (bench.directory / "output").read_bytes()).tolist()
