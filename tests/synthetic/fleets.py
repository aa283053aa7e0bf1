"""Made-up reports of `gpubench accept`, for its tests and its calibration."""

import random
from typing import Any

Json = dict[str, Any]
GIB = 1 << 30
H200 = "NVIDIA H200"
UNLISTED = "Made-up GPU"  # the built-in table has no floors for it
COLLECTIVES = {"allreduce": 468.0, "allgather": 350.0, "reduce_scatter": 350.0, "alltoall": 330.0}
ON_GPUS = {  # workload, variant, size, typical rate
    "memory": ("vecadd", "vector", GIB, 4150.0),
    "matmul": ("matmul", "vendor", 2 * 8192**2, 650e3),
    "h2d": ("copy", "h2d", GIB // 4, 52.0),
    "d2h": ("copy", "d2h", GIB // 4, 52.0),
    "peer": ("copy", "peer", GIB // 4, 370.0),
}


class Fleet:
    """Each GPU and node keeps a speed of its own in each test, `scatter` around the typical one.
    A measurement adds `noise`, and with the chance `glitches` loses up to half."""

    def __init__(
        self,
        nodes: int,
        gpus: int = 8,
        model: str = H200,
        seed: int = 0,
        scatter: float = 0.005,
        noise: float = 0.003,
        glitches: float = 0,
    ) -> None:
        self.random = random.Random(seed)
        self.scatter, self.noise, self.glitches = scatter, noise, glitches
        self.gpus = gpus
        self.hosts = [f"node{i + 1}" for i in range(nodes)]
        self.speeds: dict[tuple[str, int | str], float] = {}  # by test, and rank or host
        self.lanes: list[Json] = [
            {"rank": rank, "host": self.hosts[rank // gpus], "uuid": f"GPU-{rank:08x}"}
            for rank in range(nodes * gpus)
        ]
        tests = ["health", *ON_GPUS, *COLLECTIVES, *(["pairs", "cluster"] if nodes > 1 else [])]
        software = {"gpubench": {"version": "0.1.0", "path": None}}
        self.report: Json = {
            "schema_version": 1,
            "status": "ok",
            "backend": "cuda",
            "run": {"when": "2026-01-01T00:00:00Z", "software": software, "environment": {}},
            "accept": {"tests": tests, "hosts": self.hosts},
            "ranks": [lane | {"device": self.device(lane, model)} for lane in self.lanes],
            "nodes": [self.facts(host, model) for host in self.hosts],
            "results": [],
        }

    def device(self, lane: Json, model: str) -> Json:
        pci = f"0000:{0x18 + 0x10 * (lane['rank'] % self.gpus):02x}:00.0"
        return {"name": model, "uuid": lane["uuid"], "pci": pci}

    def lanes_of(self, host: str) -> list[Json]:
        first = (int(host.removeprefix("node")) - 1) * self.gpus
        return self.lanes[first : first + self.gpus]

    def facts(self, host: str, model: str) -> Json:
        def state() -> Json:
            link = {"generation": 5, "width": 16, "max_generation": 5, "max_width": 16}
            limits = {"power_limit_watts": 700, "default_power_limit_watts": 700}
            return {"pcie": link, "counters": {}, "xids": [], "nvlinks": 18} | limits

        port = {"state": "ACTIVE", "was_active": True, "gigabits": 400}
        return {
            "host": host,
            "ranks": self.gpus,
            "versions": {"driver": "580.65.06", "cuda": "13.0", "nccl": "2.28.9"},
            "gpus": [self.device(lane, model) | state() for lane in self.lanes_of(host)],
            "ports": [port | {"name": f"mlx5_{i}:1", "counters": {}} for i in range(self.gpus)],
            "findings": [],
            "watched_seconds": 50,
        }

    def speed(self, test: str, subject: int | str) -> float:
        return self.speeds.setdefault((test, subject), self.random.lognormvariate(0, self.scatter))

    def sample(self, rate: float) -> float:
        glitch = self.random.uniform(0.5, 1) if self.random.random() < self.glitches else 1
        return round(rate * glitch * self.random.lognormvariate(0, self.noise), 3)

    def add(self, workload: str, size: int, more: Json) -> Json:
        """Its samples disagree, so only a second result can reproduce a figure."""
        results, count = self.report["results"], len(self.lanes)
        result: Json = {"id": f"{workload}/{len(results)}", "label": workload, "workload": workload}
        result |= {"dtype": "f32", "size": size, "mode": "multi", "status": "ok", "unit": "GB/s"}
        result |= {"ranks": count, "gpus": count, "nodes": len(self.hosts), "streams": 1}
        result |= {"value": 1.5, "samples": [1, 1.5, 2], "rounds": 3} | more
        results.append(result)
        return result

    def measure_gpus(self, test: str) -> Json:
        workload, variant, size, rate = ON_GPUS[test]
        lanes = [
            lane | {"value": self.sample(rate * self.speed(test, lane["rank"]))}
            for lane in self.lanes
        ]
        more: Json = {"variant": variant, "per_rank": lanes}
        if workload == "matmul":
            more |= {"dtype": "bf16", "shape": [8192] * 3, "unit": "GFLOP/s"}
        if workload == "copy":
            more["alone"] = True
        if test == "peer":
            more["mode"] = "single"
            more["pairs"] = [
                {"host": a["host"], "from": a["rank"], "to": b["rank"]}
                | {"value": min(a["value"], b["value"])}
                for a in lanes
                for b in lanes[a["rank"] - a["rank"] % self.gpus :][: self.gpus]
                if a is not b
            ]
        return self.add(workload, size, more)

    def measure_groups(self, test: str, groups: list[list[str]], rate: float) -> Json:
        entries = [
            {"hosts": hosts, "ranks": [lane["rank"] for h in hosts for lane in self.lanes_of(h)]}
            | {"value": self.sample(rate * min(self.speed(test, host) for host in hosts))}
            for hosts in groups
        ]
        more = {"grouping": "node-pairs" if test == "pairs" else "node", "groups": entries}
        return self.add(test if test in COLLECTIVES else "allreduce", GIB, more | self.together())

    def together(self) -> Json:
        return {"transport": "nccl", "per_rank": [lane | {"value": 1} for lane in self.lanes]}

    def measure(self, test: str) -> None:
        count = len(self.hosts)
        if test in ON_GPUS:
            self.measure_gpus(test)
        elif test in COLLECTIVES:
            self.measure_groups(test, [[host] for host in self.hosts], COLLECTIVES[test])
        elif test == "cluster":
            self.add("allreduce", GIB, self.together() | {"value": self.sample(360)})
        for flip in (1, 2, 3) if test == "pairs" else ():
            pairs = [(i, i ^ flip) for i in range(count) if i < i ^ flip < count]
            self.measure_groups(test, [[self.hosts[a], self.hosts[b]] for a, b in pairs], 370)

    def run(self, attempts: int = 1) -> Json:
        for test in self.report["accept"]["tests"]:
            for _ in range(attempts):
                self.measure(test)
        return self.report
