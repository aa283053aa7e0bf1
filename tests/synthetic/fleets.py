"""Made-up reports of `gpubench accept`, for its tests and its calibration."""

import random
from dataclasses import replace
from typing import Any

from fleet_machines import MACHINES, Machine

Json = dict[str, Any]
GIB = 1 << 30
H200 = "NVIDIA H200"
UNLISTED = "Made-up GPU"  # the built-in table has no floors for it
COLLECTIVES = {"allreduce": 1.0, "allgather": 0.75, "reduce_scatter": 0.75, "alltoall": 0.7}
PLAIN_CAUSES = {"wrong": "wrong-result", "crashed": "crash", "timeout": "hang"}  # by status
ON_GPUS = {  # workload, variant, size, and the machine's rate for it
    "memory": ("vecadd", "vector", GIB, "memory"),
    "matmul": ("matmul", "vendor", 2 * 8192**2, "matmul"),
    "h2d": ("copy", "h2d", GIB // 4, "host_copy"),
    "d2h": ("copy", "d2h", GIB // 4, "host_copy"),
    "peer": ("copy", "peer", GIB // 4, "peer"),
}


def result_id(result: Json) -> str:
    shape = "x".join(map(str, result.get("shape", [])))
    parts = [result["workload"], result["variant"], result["dtype"]]
    parts += [f"shape={shape}" if shape else f"size={result['size']}", result["mode"]]
    parts += [f"{key}={result[key]}" for key in ("ranks", "gpus", "nodes", "streams")]
    for name, key in ("transport", "transport"), ("groups", "grouping"), ("round", "round"):
        if result.get(key) is not None:
            parts.append(f"{name}={result[key]}")
    return "/".join(parts) + ("/alone" if result.get("alone") else "")


def failure(status: str, what: str, blamed: list[Json], **cause: str | int) -> Json:
    """The members that turn a result into a failed one. `cause` may give cause, library and code.
    A blamed rank has the same, unless it brings its own."""
    cause.setdefault("cause", PLAIN_CAUSES[status])
    lines = [f"rank {lane['rank']} on {lane['host']}: {what}" for lane in blamed[:4]]
    return {
        "status": status,
        "value": None,
        "samples": [],
        "per_rank": [],
        "reason": "\n".join(lines),
        "what": what,
        "blamed": [lane if "cause" in lane else lane | cause for lane in blamed],
    } | cause


class Fleet:
    """Each GPU and node keeps a speed of its own in each test, `scatter` around the typical one.
    A measurement adds `noise`, and with the chance `glitches` loses up to half.

    `machine` names one of MACHINES, in place of `gpus` and `model`. Only then does the report have
    the facts that the first release did not record, unless it is to be `old`."""

    def __init__(
        self,
        nodes: int,
        gpus: int = 8,
        model: str = H200,
        seed: int = 0,
        scatter: float = 0.005,
        noise: float = 0.003,
        glitches: float = 0,
        machine: str = "",
        old: bool = False,
    ) -> None:
        self.machine = MACHINES[machine] if machine else Machine(model, gpus)
        self.is_new = bool(machine) and not old
        gpus, model = self.machine.gpus, self.machine.model
        self.random = random.Random(seed)
        self.scatter, self.noise, self.glitches = scatter, noise, glitches
        self.gpus = gpus
        # A round of pairs joins the nodes whose numbers differ in these bits.
        self.flips = [1, 2, 3] if nodes <= 32 or not machine else [1, 8, 32]
        self.hosts = [f"node{i + 1}" for i in range(nodes)]
        self.speeds: dict[tuple[str, int | str], float] = {}  # by test, and rank or host
        self.lanes: list[Json] = [
            {"rank": rank, "host": self.hosts[rank // gpus], "uuid": f"GPU-{rank:08x}"}
            for rank in range(nodes * gpus)
        ]
        tests = ["health", *ON_GPUS, *COLLECTIVES, *(["pairs", "cluster"] if nodes > 1 else [])]
        if gpus == 1:
            tests = [test for test in tests if test != "peer" and test not in COLLECTIVES]
        versions = {"gpubench": "0.1.0", "mpi": "4.1"}
        run = {
            "when": "2026-01-01T00:00:00Z",
            "command": ["gpubench", "accept"],
            "options": {},
            "software": {name: {"version": v, "path": None} for name, v in versions.items()},
            "environment": {},
        }
        self.report: Json = {
            "schema_version": 1,
            "status": "ok",
            "backend": "cuda",
            "run": run,
            "accept": {"tests": tests, "hosts": self.hosts},
            "ranks": [self.rank(lane, model) for lane in self.lanes],
            "nodes": [self.facts(host, model) for host in self.hosts],
            "results": [],
            "scaling": [],
            "modes": [],
            "errors": [],
            "error_details": [],
        }

    def rank(self, lane: Json, model: str) -> Json:
        where = {"local_rank": lane["rank"] % self.gpus, "cpus": "0-7", "nic": None}
        return {
            "rank": lane["rank"],
            "host": lane["host"],
            "device": self.device(lane, model),
        } | where

    def device(self, lane: Json, model: str) -> Json:
        pci = f"0000:{0x18 + 0x10 * (lane['rank'] % self.gpus):02x}:00.0"
        device = {"name": model, "uuid": lane["uuid"], "pci": pci}
        if self.is_new and self.machine.rack:
            device["nvlink_domain"] = f"cluster-{self.rack_of(lane['host'])}.1"
        return device

    def rack_of(self, host: str) -> int:
        return (int(host.removeprefix("node")) - 1) // self.machine.rack

    def share_rack(self, hosts: list[str]) -> bool:
        return bool(self.machine.rack) and len(set(map(self.rack_of, hosts))) == 1

    def change(self, **rates: Any) -> None:
        """Changes the machine's rates, for what is measured from now on."""
        self.machine = replace(self.machine, **rates)

    def node(self, host: str) -> Json:
        facts: Json = self.report["nodes"][self.hosts.index(host)]
        return facts

    def lanes_of(self, host: str) -> list[Json]:
        first = (int(host.removeprefix("node")) - 1) * self.gpus
        return self.lanes[first : first + self.gpus]

    def gpu_state(self) -> Json:
        machine = self.machine
        link: Json = {"generation": machine.generation, "max_generation": machine.generation}
        link |= {"width": machine.lanes, "max_width": 16}
        state: Json = {"pcie": link, "counters": {}, "xids": []}
        state |= {"power_limit_watts": 700, "default_power_limit_watts": 700}
        if machine.nvlinks is not None:
            state["nvlinks"] = machine.nvlinks
        if self.is_new:
            link |= machine.pcie
            state |= machine.more
        if self.is_new and machine.nvlinks:
            state |= {"nvlink_rate": machine.nvlink_rate, "nvlink_switched": True}
            state["nvlinks_possible"] = machine.nvlinks
        return state

    def ports(self) -> list[Json]:
        kinds = [(self.gpus, None, 400)] if self.machine.ports is None else self.machine.ports
        ports: list[Json] = []
        for count, layer, gigabits in kinds:
            port: Json = {"state": "ACTIVE", "was_active": True, "gigabits": gigabits}
            port |= self.machine.port_facts if self.is_new else {}
            if layer:
                port["link_layer"] = "Unknown" if layer == "EFA" and not self.is_new else layer
            ports += [
                port | {"name": f"mlx5_{len(ports) + i}:1", "counters": {}} for i in range(count)
            ]
        return ports

    def facts(self, host: str, model: str) -> Json:
        gpus = [self.device(lane, model) | self.gpu_state() for lane in self.lanes_of(host)]
        facts = {
            "host": host,
            "ranks": self.gpus,
            "versions": {"driver": "580.65.06", "cuda": "13.0", "nccl": "2.28.9"},
            "gpus": gpus,
            "gpus_on_bus": [gpu["pci"] for gpu in gpus],
            "ports": self.ports(),
            "findings": [],
            "watched_seconds": 50,
        }
        return facts | ({"confinement": None} if self.is_new else {})

    def speed(self, test: str, subject: int | str) -> float:
        return self.speeds.setdefault((test, subject), self.random.lognormvariate(0, self.scatter))

    def sample(self, rate: float) -> float:
        glitch = self.random.uniform(0.5, 1) if self.random.random() < self.glitches else 1
        return round(rate * glitch * self.random.lognormvariate(0, self.noise), 3)

    def add(self, workload: str, size: int, more: Json) -> Json:
        """Its samples disagree, so only a second result can reproduce a figure."""
        results, count = self.report["results"], len(self.lanes)
        result: Json = {"label": workload, "workload": workload, "variant": "none"}
        result |= {"dtype": "f32", "size": size, "mode": "multi", "status": "ok", "unit": "GB/s"}
        result |= {"ranks": count, "gpus": count, "nodes": len(self.hosts), "streams": 1}
        result |= {"transport": None, "reason": None, "per_rank": []}
        result |= {"value": 1.5, "samples": [1, 1.5, 2], "rounds": 3} | more
        first = result_id(result)
        earlier = sum(each["id"].partition("/attempt=")[0] == first for each in results)
        result["id"] = f"{first}/attempt={earlier + 1}" if earlier else first
        results.append(result)
        return result

    def measure_gpus(self, test: str) -> Json:
        workload, variant, size, name = ON_GPUS[test]
        rate = getattr(self.machine, name)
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
                | {"value": min(a["value"], b["value"]), "direct": True}
                for a in lanes
                for b in lanes[a["rank"] - a["rank"] % self.gpus :][: self.gpus]
                if a is not b
            ]
        return self.add(workload, size, more)

    def group(self, test: str, hosts: list[str], rate: float) -> Json:
        ranks = [lane["rank"] for host in hosts for lane in self.lanes_of(host)]
        if test == "pairs" and self.share_rack(hosts):
            rate = self.machine.pair_in_rack
        value = self.sample(rate * min(self.speed(test, host) for host in hosts))
        members = {"name": " and ".join(hosts), "hosts": hosts, "ranks": ranks}
        return members | {"value": value, "samples": [value / 1.5, value, value * 1.5]}

    def measure_groups(
        self, test: str, groups: list[list[str]], rate: float, number: int = 0
    ) -> Json:
        """`number` is the round of pairs."""
        more: Json = (
            {"grouping": "node-pairs", "round": number} if test == "pairs" else {"grouping": "node"}
        )
        more["groups"] = [self.group(test, hosts, rate) for hosts in groups]
        workload = test if test in COLLECTIVES else "allreduce"
        more |= self.network() if test == "pairs" else {}
        return self.add(workload, GIB, more | self.together(workload))

    def network(self) -> Json:
        on_sockets = self.hosts if self.machine.network == "Socket" else []
        network = {"name": self.machine.network, "gpudirect_rdma": not on_sockets}
        network |= {"hosts_on_sockets": on_sockets, "hosts_without_gpudirect": on_sockets}
        return {"network": network} | ({"algorithm": "Ring"} if self.is_new else {})

    def together(self, workload: str) -> Json:
        variant = "sum" if "reduce" in workload else "none"
        lanes = [lane | {"value": 1} for lane in self.lanes]
        return {"variant": variant, "transport": "nccl", "per_rank": lanes}

    def measure(self, test: str) -> None:
        count = len(self.hosts)
        if test in ON_GPUS:
            self.measure_gpus(test)
        elif test in COLLECTIVES:
            rate = COLLECTIVES[test] * self.machine.allreduce
            self.measure_groups(test, [[host] for host in self.hosts], rate)
        elif test == "cluster":
            more = self.together("allreduce") | self.network()
            rate = self.machine.pair_in_rack if self.share_rack(self.hosts) else self.machine.pair
            self.add("allreduce", GIB, more | {"value": self.sample(0.97 * rate)})
        elif test == "pairs":
            for number, flip in enumerate(self.flips):
                pairs = [(i, i ^ flip) for i in range(count) if i < i ^ flip < count]
                groups = [[self.hosts[a], self.hosts[b]] for a, b in pairs]
                self.measure_groups(test, groups, self.machine.pair, number)

    def run(self, attempts: int = 1) -> Json:
        for test in self.report["accept"]["tests"]:
            for _ in range(attempts):
                self.measure(test)
        return self.report

    def node_reports(self) -> list[Json]:
        """As --node-reports saves them, but without the nodes' verdicts."""

        def deal(whole: Json, keys: list[str]) -> dict[str, Json]:
            lists = [key for key in keys if key in whole]
            parts = {host: whole | {key: [] for key in lists} for host in self.hosts}
            for key in lists:
                for item in whole[key]:
                    for host in item.get("hosts") or [item["host"]]:
                        parts[host][key].append(item)
            return parts

        reports = deal(self.report | {"results": []}, ["ranks", "nodes", "results"])
        for result in self.report["results"]:
            for host, part in deal(result, ["per_rank", "pairs", "groups"]).items():
                reports[host]["results"].append(part)
        return list(reports.values())
