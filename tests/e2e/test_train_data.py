"""How train reads its data: text through a tokenizer, files of tokens, and what it refuses."""

import bz2
import gzip
import io
import lzma
import shutil
import struct
import zipfile
from array import array

import pytest
from bench import GPUBENCH, ROOT, mpirun, namespaces, several_hosts
from training import (
    END_OF_TEXT,
    SAMPLE,
    SHAPE,
    STORY,
    STORY_IDS,
    VOCAB,
    losses,
    refusal,
    tokenize,
    tokenizer_json,
    train,
    two_files,
    write_folder,
)

OPTIONS = f"{SHAPE} --backend cpu --tokenizer tok --batch 6 --steps 2"
PAIRS = {"vocab": VOCAB, "merges": [merge.split(" ") for merge in SAMPLE["merges"]]}
FORMS = {
    "one file": {"tokenizer.json": tokenizer_json()},
    "one file, newer": {"tokenizer.json": tokenizer_json(model=PAIRS)},
    "two files": two_files(),
    "two files from Windows": two_files("\r\n"),
}


@pytest.fixture(autouse=True)
def files(bench):
    write_folder(bench.directory / "tok", FORMS["one file"])
    (bench.directory / "story.txt").write_bytes(STORY.encode())


def packed(code, ids=STORY_IDS):
    return array(code, ids).tobytes()


def npy(descr, data, shape=None, by_columns=False, version=1):
    shape = shape or (len(data) // int(descr[-1]),)
    header = f"{{'descr': '{descr}', 'fortran_order': {by_columns}, 'shape': {shape}, }}"
    length = struct.pack("<H" if version == 1 else "<I", 118)
    return b"\x93NUMPY" + bytes([version, 0]) + length + f"{header:117}\n".encode() + data


def llmc(magic, version, data, count=None):
    return struct.pack("<3i", magic, version, count or len(STORY_IDS)).ljust(1024, b"\0") + data


@pytest.mark.parametrize("form", FORMS)
def test_the_tokens_are_hugging_faces_wherever_the_blocks_end(bench, form):
    folder = write_folder(bench.directory / "form", FORMS[form])
    for case in SAMPLE["cases"]:
        assert tokenize(bench, folder, case["text"]) == case["ids"], case["text"]
    for block in 1, 2, 3, 50:
        assert tokenize(bench, folder, STORY * 3, block) == STORY_IDS * 3


def test_a_word_may_be_longer_than_many_blocks(bench):
    text = f"x {'a' * 30001} {'这' * 9000}{' ' * 20000}y"
    assert tokenize(bench, "tok", text, 1000) == tokenize(bench, "tok", text)


@pytest.mark.parametrize(
    "more",
    [
        {"added_tokens.json": {"<|a b|>": len(VOCAB)}},
        {"tokenizer_config.json": {"added_tokens_decoder": {len(VOCAB): {"content": "<|a b|>"}}}},
        {"special_tokens_map.json": {"pad_token": {"content": "<|a b|>"}}},
        {"tokenizer_config.json": {"additional_special_tokens": ["<|a b|>"]}},
    ],
)
def test_added_tokens_are_found_in_each_file_that_may_hold_them(bench, more):
    folder = write_folder(bench.directory / "form", two_files() | more)
    ids = tokenize(bench, folder, f"<|a b|>{END_OF_TEXT}<|a b|>", 1)
    assert ids == [len(VOCAB), VOCAB[END_OF_TEXT], len(VOCAB)]


def test_one_text_gives_one_loss_in_every_form(bench):
    count = len(STORY_IDS)
    forms = [
        ("marked.txt", ("\ufeff" + STORY).encode(), "", "text"),
        ("text.bin", STORY.encode(), "--data-format text", "text"),
        ("16.bin", packed("H"), "", "u16"),
        ("32.bin", packed("I"), "--data-format u32", "u32"),
        ("llmc16", llmc(20240520, 1, packed("H")), "", "u16"),
        ("llmc32.bin", llmc(20240801, 7, packed("I")), "", "u32"),
        ("16.npy", npy("<u2", packed("H")), "", "u16"),
        ("32.npy", npy("<i4", packed("i"), version=2), "", "i32"),
        ("64.npy", npy("<i8", packed("q"), (1, count), by_columns=True), "", "i64"),
    ]
    first = train(bench, f"{OPTIONS} --data story.txt --eval story.txt")
    assert first.report["training"]["model"]["vocab"] == len(VOCAB)
    said = f"--data story.txt: {count} tokens, read as UTF-8 text, with the tokenizer in tok"
    assert said in first.stderr
    for name, data, options, kind in forms:
        (bench.directory / name).write_bytes(data)
        run = train(bench, f"{OPTIONS} --data {name} --eval {name} {options}").report["training"]
        assert run["loss"] == losses(first), name
        assert run["eval_loss"] == first.report["training"]["eval_loss"]
        read = [(f["use"], f["path"], f["format"], f["bytes"], f["tokens"]) for f in run["files"]]
        assert read == [(use, name, kind, len(data), count) for use in ("data", "eval")]


def test_tokens_with_no_header_can_be_evaluated_on_text(bench):
    (bench.directory / "32").write_bytes(packed("I"))
    (bench.directory / "val").write_text(SAMPLE["cases"][0]["text"])
    run = train(bench, f"{OPTIONS} --data 32 --data-format u32 --eval val")
    assert [file["format"] for file in run.report["training"]["files"]] == ["u32", "text"]


def test_doubtful_files_get_a_warning(bench):
    (bench.directory / "train.tok").write_bytes(packed("H"))
    said = train(bench, f"{SHAPE} --backend cpu --steps 1 --data story.txt --data train.tok").stderr
    assert "only the last counts: train.tok" in said
    assert "train.tok is read as bytes, but is not UTF-8 text" in said


def test_a_tokenizer_that_lacks_the_end_of_text_gets_it_as_in_transformers(bench):
    folder = write_folder(bench.directory / "own", {"vocab.json": {"a": 0}, "merges.txt": ""})
    assert tokenize(bench, folder, f"a{END_OF_TEXT}") == [0, 1]


def test_ranks_and_unequal_nodes_share_the_tokenising(bench):
    copies = 3_500_000 // len(STORY.encode())  # four blocks
    (bench.directory / "long.txt").write_bytes(STORY.encode() * copies)
    (bench.directory / "long.bin").write_bytes(packed("H") * copies)
    options = f"{OPTIONS} --batch 96"
    expected = losses(train(bench, f"{options} --data long.bin"))
    network, env = several_hosts(bench)
    words = [*network, *mpirun(3, "--host", "a:2,b:1"), GPUBENCH, "train", *options.split()]
    run = bench.finish(bench.spawn([*words, "--data", "long.txt", "-o", bench.report_path], env))
    assert run.report["training"]["files"][0]["tokens"] == copies * len(STORY_IDS)
    assert losses(run) == pytest.approx(expected, abs=2e-5)


def test_tokens_beyond_16_bits_stay_whole(bench):
    far = tokenizer_json(added_tokens=[{"id": 70000, "content": "GPUs"}])
    write_folder(bench.directory / "tok", {"tokenizer.json": far})
    ids = tokenize(bench, "tok", "GPUs and GPUs, " * 9)
    assert 70000 in ids
    (bench.directory / "far.npy").write_bytes(npy("<u4", packed("I", ids)))
    text, tokens = (train(bench, f"{OPTIONS} --data {name}") for name in ("input", "far.npy"))
    assert losses(text) == losses(tokens)


def zipped():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as out:
        out.writestr("tokens.npy", packed("H"))
    return archive.getvalue()


ENGLISH = SAMPLE["cases"][0]["text"] * 3
BAD_FILES = [
    ("a.bin", packed("I"), "", "holds 32-bit tokens, not 16-bit ones; use --data-format u32"),
    ("a.bin", packed("I", [128000, 9000] * 20), "", "holds 32-bit tokens"),
    ("a.bin", packed("H", STORY_IDS[:100]), "--data-format u32", "holds 16-bit tokens"),
    ("a.bin", packed("q"), "--data-format u32", "holds 64-bit tokens"),
    ("a.bin", ENGLISH.encode(), "", "holds text, not 16-bit tokens; use --data-format text"),
    ("a.bin", bytes(i * i % 67 for i in range(600)), "", "holds 8-bit tokens"),
    ("a.bin", llmc(20240520, 1, packed("H")) * 2, "", "longer than its header says"),
    ("a.bin", llmc(20240801, 7, packed("H")), "", "truncated or damaged"),
    ("a.txt.gz", gzip.compress(STORY.encode(), mtime=0), "", "compressed; unpack it with gunzip"),
    ("a.bin", lzma.compress(packed("H")), "", "compressed; unpack it with unxz"),
    ("a", bz2.compress(STORY.encode()), "", "compressed; unpack it with bunzip2"),
    ("a.npz", zipped(), "", "zip archive"),
    ("a.txt", f"{ENGLISH}café ".encode("cp1252"), "", f"0xe9 at offset {len(ENGLISH) + 3}"),
    ("a.txt", f"{ENGLISH}这".encode()[:-1], "", "it may be cut short"),
    ("a.txt", STORY.encode("utf-16"), "", "is UTF-16"),
    ("a.txt", ENGLISH.encode("utf-16-le"), "", "full of NUL bytes"),
    ("a.npy", npy("<f4", packed("f")), "", "not of integers"),
    ("a.npy", npy(">u2", packed("H")), "", "big-endian"),
    ("a.npy", npy("<u2", packed("H")[:80], (4, 10), True), "", "stored by columns"),
    ("a.npy", npy("<u2", packed("H"))[:-2], "", "truncated or damaged"),
    ("a.npy", npy("<i2", packed("h", [1] * 20 + [-100])), "", "negative token -100 at index 20"),
    ("a.npy", npy("<u8", packed("Q", [1] * 20 + [1 << 32])), "", "token 4294967296 at index 20"),
    ("a.txt", STORY.encode(), "--vocab 300", "the tokenizer in tok does not fit the model"),
    ("a.txt", STORY.encode(), "--data-format bytes", "--tokenizer has no use"),
    ("a.txt", STORY.encode(), "-o tok/tokenizer.json", "would replace tok/tokenizer.json"),
]


@pytest.mark.parametrize(
    ("name", "data", "options", "words"), BAD_FILES, ids=[case[-1] for case in BAD_FILES]
)
def test_a_file_that_would_be_misread_is_refused(bench, name, data, options, words):
    (bench.directory / name).write_bytes(data)
    assert words in refusal(bench, f"{OPTIONS} --checkpoint new --data {name} {options}")
    assert not (bench.directory / "new").exists()


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"vocab.json": VOCAB}, "has no whole tokenizer"),
        ({"tokenizer.json": tokenizer_json(normalizer={"type": "NFC"})}, "normalizer is null"),
        ({"tokenizer.json": tokenizer_json(model={"type": "Unigram"})}, 'model.type is "BPE"'),
        (two_files() | {"tokenizer_config.json": {"add_prefix_space": True}}, "add_prefix_space"),
        (two_files() | {"merges.txt": "q zzz"}, 'merges.txt: the merge "q zzz" has a token'),
        ({"vocab.json": {"T": 0}, "merges.txt": ""}, "byte 0x68, for which the tokenizer has no"),
    ],
)
def test_another_kind_of_tokenizer_is_refused(bench, other, words):
    write_folder(bench.directory / "other", other)
    assert words in refusal(bench, f"{OPTIONS} --tokenizer other --data story.txt")


def test_lost_merges_get_a_warning(bench):
    write_folder(bench.directory / "cut", two_files() | {"merges.txt": SAMPLE["merges"][0]})
    assert "merges truncated?" in train(bench, f"{OPTIONS} --tokenizer cut --data story.txt").stderr
    assert "truncated" not in train(bench, f"{OPTIONS} --data story.txt").stderr


def test_a_full_temporary_disk_is_named(bench):
    (bench.directory / "long.txt").write_bytes(STORY.encode() * 2000)
    script = 'mount -t tmpfs -o size=512k none "$TMPDIR" && exec "$@"'
    under = [*namespaces("-m"), "sh", "-c", script, "sh"]
    said = train(bench, f"{OPTIONS} --data long.txt", under, 5).stderr
    assert "cannot keep the tokens of long.txt" in said and "set TMPDIR" in said


def test_a_checkpoint_of_the_first_release_goes_on_reading_bytes(bench):
    """Even with a tokenizer put beside it, and from a file that a new run would refuse."""
    release = ROOT / "tests/data/release-4b29bf0"
    data = b"\x1f\x8b\x08" + (release / "tokens.txt").read_bytes()[3:]
    (bench.directory / "data").write_bytes(data)
    shutil.copytree(release / "checkpoint", bench.directory / "old")
    write_folder(bench.directory / "old", two_files())
    for steps in 5, 6:
        run = train(bench, f"--backend cpu --checkpoint old --resume --data data --steps {steps}")
        (read,) = run.report["training"]["files"]
        assert (read["format"], read["tokens"]) == ("bytes", len(data))
