#!/usr/bin/env python3
"""tokenizer-against-hugging-face.py [SEED | --write-sample]: are our tokens Hugging Face's?

It needs transformers, and downloads the tokenizer of distilbert/distilgpt2. Exits 1 if a token
differs. --write-sample instead puts Hugging Face's tokens for the texts of
tests/data/tokenizer-sample.json into that file, which the tests then hold gpubench to.
"""
# mypy: disable-error-code="import-not-found"

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from array import array
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, logging

ROOT = Path(__file__).resolve().parents[2]
TOKENIZE = Path(os.environ.get("GPUBENCH_BUILD", ROOT / "build")).resolve() / "tokenize"
SAMPLE = ROOT / "tests/data/tokenizer-sample.json"
TEXTS = [case["text"] for case in json.loads(SAMPLE.read_text())["cases"]]
ALPHABET = sorted(pre_tokenizers.ByteLevel.alphabet())
CHARACTERS = [chr(c) for c in range(0x110000) if not 0xD800 <= c < 0xE000]
END_OF_TEXT = "<|endoftext|>"
ADDED = ["[PAD]", "<|im start|>", "<|end", "naïve", "  "]
TRICKY = [*" \t\n\r\v\f\0\x1c\x85\xa0\u180e\u2028\u3000\u200d\ufeff'", "\r\n", "  ", " " * 9]
TRICKY += ["'s", "'S", "'ll", "'re", "'l", "a", "Z", "7", "²", "!", END_OF_TEXT, "<|", *ADDED]


def random_text(dice: random.Random, parts: int) -> str:
    def part() -> str:
        kind, text = dice.random(), dice.choice(TEXTS)
        if kind < 0.55:
            return str(dice.choice(TRICKY) * dice.choice([1, 1, 1, 2, 3]))
        if kind < 0.7:
            return CHARACTERS[
                dice.randrange(dice.choice([0x250, 0x3100, 0x20000, len(CHARACTERS)]))
            ]
        start = dice.randrange(len(text))
        return str(text[start : start + dice.randint(1, 30)])

    return "." + "".join(part() for _ in range(parts))  # gpubench drops a leading U+FEFF


def byte_level(merges: list[tuple[str, str]]) -> Any:
    tokens = dict.fromkeys([*ALPHABET, *(left + right for left, right in merges), END_OF_TEXT])
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.add_special_tokens([END_OF_TEXT])
    return tokenizer


def write_sample() -> None:
    """The merges are learnt across words, so that a wrong split gives other tokens."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(
        vocab_size=700, initial_alphabet=ALPHABET, max_token_length=6, show_progress=False
    )
    learner.train_from_iterator(TEXTS, trainer)
    merges = [(left, right) for left, right in json.loads(learner.to_str())["model"]["merges"]]
    tokenizer = byte_level(merges)
    cases = [{"text": text, "ids": tokenizer.encode(text).ids} for text in TEXTS]
    lines = ",\n".join(json.dumps(case) for case in cases)
    words = json.dumps([" ".join(merge) for merge in merges], ensure_ascii=False)
    SAMPLE.write_text(f'{{"cases": [\n{lines}\n],\n"merges": {words}}}\n')


def agrees(name: str, folder: str, theirs: list[int], text: str, blocks: list[int]) -> bool:
    Path("text").write_bytes(text.encode())
    for block in blocks:
        output = subprocess.check_output([TOKENIZE, folder, "text", str(block)])
        ours = array("i", output).tolist()
        if ours != theirs:
            pairs = enumerate(zip([*ours, -1], [*theirs, -1], strict=False))
            at = next(i for i, (mine, peer) in pairs if mine != peer)
            print(f"{name}, in blocks of {block}: DIFFERENT from token {at}:")
            print(f"  {ours[at : at + 8]} against {theirs[at : at + 8]}")
            return False
    print(f"{name}: {len(theirs):,} tokens, all equal", flush=True)
    return True


def check_every_character() -> bool:
    """A character merges with the letter, digit, sign or tab before it only if it is their kind."""
    tokenizer = byte_level([(left, right) for left in "a1!ĉ" for right in ALPHABET])
    Path("pairs").mkdir()
    tokenizer.save("pairs/tokenizer.json")
    lines = [f"a{c}1{c}!{c}\t{c}{END_OF_TEXT}" for c in CHARACTERS]
    batches = ["".join(lines[i : i + 4096]) for i in range(0, len(lines), 4096)]
    theirs = [token for batch in batches for token in tokenizer.encode(batch).ids]
    return agrees("every character", "pairs", theirs, "".join(batches), [1 << 20])


def gpt2_folders() -> list[str]:
    """The published tokenizer in both forms, as saved again today, and with more tokens."""
    hub = Path(snapshot_download("distilbert/distilgpt2", allow_patterns=["*.json", "*.txt"]))
    for folder, names in ("one-file", "tokenizer.json"), ("two-files", "vocab.json merges.txt"):
        Path(folder).mkdir()
        for name in "config.json", *names.split():
            shutil.copy(hub / name, folder)
    tokenizer = AutoTokenizer.from_pretrained(hub)
    tokenizer.save_pretrained("saved-again")
    tokenizer.add_tokens(ADDED)
    tokenizer.save_pretrained("added-tokens")
    return ["one-file", "two-files", "saved-again", "added-tokens"]


def check_all(seed: int) -> bool:
    dice, good = random.Random(seed), check_every_character()
    docs = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md")))
    for folder in gpt2_folders():
        tokenizer = AutoTokenizer.from_pretrained(folder)
        runs = "".join(dice.choice(TRICKY) * dice.randint(1, 20000) for _ in range(30))
        for name, text, blocks in [
            ("random text", random_text(dice, 300000), [1 << 20, 997]),
            ("short random text", random_text(dice, 3000), [1, 7]),
            ("long runs", f".{runs}", [1 << 20, 4099]),
            ("the docs", docs, [1 << 20]),
        ]:
            theirs = tokenizer(text, add_special_tokens=False).input_ids
            good &= agrees(f"{folder}, {name}", folder, theirs, text, blocks)
    return good


if __name__ == "__main__":
    logging.set_verbosity_error()
    (word,) = sys.argv[1:2] or ["0"]
    if word == "--write-sample":
        write_sample()
    elif word.isdigit():
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            sys.exit(not check_all(int(word)))
    else:
        sys.exit(__doc__)
