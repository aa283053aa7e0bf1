"""What the benchmarks against peers share: running both sides, and the verdict."""

import json
import os
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

SCRIPTS = Path(__file__).resolve().parents[1]  # in a bundle, this is bin/
BUILD = Path(os.environ.get("GPUBENCH_BUILD", SCRIPTS.parent / "build"))
GPUBENCH = SCRIPTS / "gpubench" if (SCRIPTS / "gpubench").exists() else BUILD / "gpubench"
NOT_ALL_COMPARED = 77


class UnavailableError(Exception):
    """One side of a comparison cannot be measured here."""


class GpubenchError(Exception):
    pass


def raise_for(words: list[str], status: int, stderr: str) -> None:
    if status == 0:
        return
    end = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
    last = (stderr.strip().splitlines() or ["no message"])[-1]
    print(stderr, file=sys.stderr, flush=True)
    if words[0] == str(GPUBENCH):
        raise GpubenchError(f"gpubench {end}")
    raise UnavailableError(f"{words[0]} {end}: {last}")


def output(words: list[str], **variables: str) -> str:
    try:
        done = subprocess.run(
            words, capture_output=True, errors="replace", env=os.environ | variables
        )
    except FileNotFoundError:
        raise UnavailableError(f"{words[0]} is not installed") from None
    raise_for(words, done.returncode, done.stderr)
    return done.stdout


def one_result(options: str) -> Any:
    words = [str(GPUBENCH), "--np", "1", "--modes", "multi", "-o", "-", *options.split()]
    (result,) = json.loads(output(words))["results"]
    if result["status"] != "ok":
        raise UnavailableError(result["reason"])
    return result


def ours(options: str) -> float:
    return float(one_result(options)["value"])


def python(code: str, *arguments: str, **variables: str) -> float:
    return float(output([sys.executable, "-c", code, *arguments], **variables))


@dataclass
class Comparison:
    work: str
    against: str
    unit: str
    target: float | None  # for gpubench's figure over the peer's
    lower_is_better: bool = False
    ours: list[float] = field(default_factory=list)
    theirs: list[float] = field(default_factory=list)
    simulated: bool = False
    verdict: str = "skipped"  # or met, MISSED, FAILED, or where there is no target, measured
    reason: str = "the script was stopped first"

    def ratios(self) -> list[float]:
        return [mine / peer for mine, peer in zip(self.ours, self.theirs, strict=False)]

    def judge(self) -> None:
        ratio, self.reason = statistics.median(self.ratios()), ""
        if self.simulated or self.target is None:
            self.verdict = "measured"
        elif self.lower_is_better:
            self.verdict = "met" if ratio < self.target else "MISSED"
        else:
            self.verdict = "met" if ratio >= self.target else "MISSED"

    def cells(self) -> list[str]:
        """One for each of TITLES."""
        figures = [figure(statistics.median(s)) if s else "" for s in (self.ours, self.theirs)]
        if self.simulated:
            figures = [text and f"{text} (simulated)" for text in figures]
        ratios = self.ratios()
        ratio = f"{statistics.median(ratios):.2f}" if ratios else ""
        if len(ratios) > 1:
            ratio += f" ({min(ratios):.2f} to {max(ratios):.2f})"
        target = f"{'under ' * self.lower_is_better}{self.target}" if self.target else ""
        verdict = f"{self.verdict}: {self.reason}" if self.reason else self.verdict
        return [f"{self.work}, {self.unit}", self.against, *figures, ratio, target, verdict]


TITLES = ["Work", "Against", "gpubench", "Peer", "Ratio", "Target", "Verdict"]
Rate = Callable[[], float]
Row = tuple[Comparison, Rate, Rate]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def markdown_row(cells: list[str]) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


def markdown_head(titles: list[str]) -> str:
    return markdown_row(titles) + "\n" + "|---" * len(titles) + "|"


def read_arguments(usage: str | None) -> tuple[str, Path | None]:
    """The machine (cpu, gpu or simulator), and where to save the figures."""
    machine, *saved = sys.argv[1:] or ["cpu"]
    if machine not in ("cpu", "gpu") or len(saved) > 1:
        sys.exit(usage)
    if machine == "gpu":
        words = [str(GPUBENCH), "map", "--json", "--backend", "cuda"]
        try:
            device = json.loads(output(words))["ranks"][0]["device"]["name"]
        except (GpubenchError, UnavailableError) as why:
            sys.exit(str(why))
        machine = "simulator" if device.startswith("Simulated") else machine
    return machine, Path(saved[0]) if saved else None


def save(rows: list[Row], path: Path | None) -> None:
    if path:
        draft = path.with_name(path.name + ".new")
        draft.write_text(json.dumps([asdict(row[0]) for row in rows], indent=1))
        draft.replace(path)


def load(path: Path) -> list[Comparison]:
    return [Comparison(**members) for members in json.loads(path.read_text())]


def compare(rows: list[Row], turns: int, simulated: bool, saved: Path | None) -> int:
    """Runs the two sides of each row in turns, and returns the script's exit status."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # ends the child too
    print(markdown_head(TITLES), flush=True)
    for comparison, _, _ in rows:
        comparison.simulated = simulated
    save(rows, saved)
    for comparison, ours, theirs in rows:
        try:
            for _turn in range(turns):
                comparison.ours.append(ours())
                comparison.theirs.append(theirs())
            comparison.judge()
        except UnavailableError as why:
            comparison.reason = str(why)
        except GpubenchError as why:
            comparison.verdict, comparison.reason = "FAILED", str(why)
        finally:
            save(rows, saved)
        print(markdown_row(comparison.cells()), flush=True)
    return conclude([row[0] for row in rows], simulated)


def conclude(comparisons: list[Comparison], simulated: bool) -> int:
    """The last line says why the status is not 0."""
    bad = [f"{c.work} {c.verdict}" for c in comparisons if c.verdict in ("MISSED", "FAILED")]
    reasons = [c.reason for c in comparisons if c.verdict == "skipped"]
    notes = ["; ".join(bad)] if bad else []
    if reasons:
        notes.append(f"{len(reasons)} of {len(comparisons)} skipped: {reasons[0]}")
    if simulated:
        notes.append("the simulator's timings mean nothing")
    print("\n" + ("; ".join(notes) or "every target was met"))
    if bad:
        return 1
    return NOT_ALL_COMPARED if notes else 0
