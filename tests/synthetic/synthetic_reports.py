"""Made-up reports, for testing and calibrating what reads them. No figure here was measured."""

import itertools
import json
import math
import random
import statistics
from pathlib import Path
from typing import Any

Json = dict[str, Any]
GPUS_PER_NODE = 8


def rank(number: int, model: str = "Synthetic GPU") -> Json:
    node, seat = divmod(number, GPUS_PER_NODE)
    device = {"name": model, "uuid": f"GPU-{number:08x}", "pci": f"0000:{seat + 16:02x}:00.0"}
    where = {"host": f"node{node:02}", "cpus": "0-7", "nic": None}
    return {"rank": number, "local_rank": seat, "device": device} | where


def lane(number: int) -> Json:
    known = rank(number)
    return {"rank": number, "host": known["host"], "uuid": known["device"]["uuid"]}


def result(
    samples: list[float],
    workload: str = "vecadd",
    size: int = 1 << 30,
    ranks: int = 1,
    mode: str = "multi",
    extra: str = "",
) -> Json:
    nodes = math.ceil(ranks / GPUS_PER_NODE)
    transport = "nccl" if workload == "allreduce" else None
    setting = f"{mode}/ranks={ranks}/gpus={ranks}/nodes={nodes}/streams=1"
    setting += f"/transport={transport}{extra}" if transport else extra
    return {
        "id": f"{workload}/plain/f32/size={size}/{setting}",
        "label": f"{workload} {size / 2**20:g} MiB",
        "workload": workload,
        "variant": "plain",
        "dtype": "f32",
        "size": size,
        "mode": mode,
        "ranks": ranks,
        "gpus": ranks,
        "nodes": nodes,
        "streams": 1,
        "transport": transport,
        "status": "ok",
        "reason": None,
        "unit": "GB/s",
        "value": statistics.median(samples),
        "samples": samples,
        "spread": (max(samples) - min(samples)) / statistics.median(samples),
        "rounds": len(samples),
        "per_rank": [],
    }


def report(results: list[Json], ranks: int = 1, day: int = 1) -> Json:
    versions = {"gpubench": "0.1.0", "mpi": "4.1", "driver": "570.1", "nccl": "2.28.9"}
    run = {
        "when": f"2025-01-{day:02}T12:00:00Z",
        "command": ["gpubench"],
        "options": {"time": "0.6"},
        "software": {name: {"version": v, "path": None} for name, v in versions.items()},
        "environment": {},
    }
    head = {"schema_version": 1, "status": "ok", "backend": "cuda", "run": run}
    body = {"ranks": [rank(i) for i in range(ranks)], "results": results}
    return head | body | {"scaling": [], "modes": []}


def noisy(rng: random.Random, count: int, noise: float, first: float = 1) -> Json:
    """Each result moves by `noise` between runs and by half of that between its rounds.
    `first` scales the first result."""
    results = []
    for i in range(count):
        level = 100 * rng.lognormvariate(0, noise) * (first if i == 0 else 1)
        rounds = [rng.lognormvariate(0, noise / 2) for _ in range(3)]
        samples = [level * each / statistics.median(rounds) for each in rounds]
        results.append(result(samples, size=(1 + i // 5) << 20, ranks=1 + i % 5))
    return report(results, ranks=5)


def fleet(ranks: int, slow_rank: int | None = None, day: int = 1) -> Json:
    """Something for each of the HTML's sections. The slow rank runs at 60%."""
    rng = random.Random(day)

    def own(rate: float, *numbers: int) -> float:
        return rate * rng.lognormvariate(0, 0.01) * (0.6 if slow_rank in numbers else 1)

    def measured(rate: float, workload: str, size: int, count: int, mode: str = "multi") -> Json:
        total = own(rate * (count if workload == "vecadd" else 1))
        made = result([total * 0.99, total, total * 1.01], workload, size, count, mode)
        made["per_rank"] = [lane(i) | {"value": own(rate, i)} for i in range(count)]
        return made

    def against(made: Json, base: Json) -> Json:
        keys = ("id", "workload", "mode", "ranks", "gpus", "streams")
        return {key: made[key] for key in keys} | {"baseline": base["id"]}

    counts = [1 << i for i in range(ranks.bit_length())]
    scaled = [measured(3000 * 0.97**i, "vecadd", 1 << 30, n) for i, n in enumerate(counts)]
    modes = [measured(2000, "vecadd", 1 << 30, ranks, "single")]
    sweep = [measured(400 / (1 + 2 ** (23 - i)), "allreduce", 1 << i, ranks) for i in (10, 20, 30)]
    peer = result([350.0], "copy", 1 << 28, ranks, extra="/alone")
    peer["pairs"] = [
        {"host": lane(a)["host"], "from": a, "to": b, "value": own(350, a, b), "direct": True}
        for first in range(0, ranks, GPUS_PER_NODE)
        for a, b in itertools.permutations(range(first, min(ranks, first + GPUS_PER_NODE)), 2)
    ]
    paired = result([300.0], "allreduce", 1 << 28, ranks, extra="/groups=node-pairs/round=0")
    paired |= {"grouping": "node-pairs", "round": 0, "groups": []}
    for a, b in itertools.combinations(range(0, min(ranks, 512), GPUS_PER_NODE), 2):
        members = [first + seat for first in (a, b) for seat in range(GPUS_PER_NODE)]
        hosts, value = [lane(a)["host"], lane(b)["host"]], own(300, *members)
        group = {"name": " and ".join(hosts), "ranks": members, "hosts": hosts}
        paired["groups"].append(group | {"value": value, "samples": [value]})

    made = report([*scaled, *modes, *sweep, peer, paired], ranks, day)
    for each in scaled:
        speedup = each["value"] / scaled[0]["value"]
        figures = {"speedup": speedup, "efficiency": speedup / each["ranks"]}
        made["scaling"].append(
            against(each, scaled[0]) | figures | {"gain": None, "bandwidth_kept": None}
        )
    for each in modes:
        verdict = {"ratio": each["value"] / scaled[-1]["value"], "noise": 0.05, "verdict": "slower"}
        made["modes"].append(against(each, scaled[-1]) | verdict)
    return made


HOSTILE = (
    '=1+1,"q" <script>alert(1)</script> & \\ | *b* [l](http://a.invalid) `c` \u00e9\x1b\uffff\nx'
)


def hostile(made: Json) -> Json:
    """The report with markup, quotes and a formula in every text that a user can influence."""
    text = json.dumps(made).replace('"node0', json.dumps(HOSTILE)[:-1] + "0")
    made = json.loads(text)
    made["warnings"] = [HOSTILE]
    for each in made["ranks"]:
        each["device"]["name"] = HOSTILE
    for each in made["results"]:
        each["label"] = each["variant"] = HOSTILE
    broken: Json = {
        "id": HOSTILE,
        "status": "wrong",
        "reason": HOSTILE,
        "value": None,
        "samples": [],
    }
    made["results"].append(result([1.0]) | broken | {"label": HOSTILE, "unit": HOSTILE})
    return made


def save(made: Json, path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(made))
    return path
