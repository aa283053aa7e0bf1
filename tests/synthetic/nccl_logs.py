"""Made-up output of nccl-tests, in each of its layouts. The figures are invented."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

LAYOUTS = ("2019", "2022", "2025", "timestamp", "per-iteration", "cputime")
DIVIDED = ("all_gather", "reduce_scatter", "alltoall", "gather", "scatter", "hypercube")
REDUCING = ("all_reduce", "reduce", "reduce_scatter")
ROOTED = ("broadcast", "reduce", "gather", "scatter")
BYTES = {"float": 4, "double": 8, "half": 2, "int8": 1}


def fitted(value: float, width: int) -> str:
    """As many decimals as the column has room for, or else an exponent."""
    forms = [f"{value:{width}.{decimals}f}" for decimals in (2, 1, 0)]
    return next((form for form in forms if len(form) <= width), f"{value:{width}.1e}")


@dataclass
class Run:
    program: str = "all_reduce"
    hosts: Sequence[str] = ("node1",)
    gpus: int = 4  # on each host
    layout: str = "2025"
    rate: float = 100.0  # the bus bandwidth that large sizes approach
    sizes: Sequence[int] = (1 << 10, 1 << 20, 1 << 30)
    types: Sequence[str] = ("float",)
    ops: Sequence[str] = ("sum",)
    cycles: int = 1
    checked: bool = True
    wrong: int = 0  # at the last size
    groups: int = 1
    pid: int = 4000

    @property
    def ranks(self) -> int:
        return len(self.hosts) * self.gpus // self.groups

    @property
    def factor(self) -> float:
        others = (self.ranks - 1) / self.ranks
        if self.program == "all_reduce":
            return 2 * others
        return others if self.program in DIVIDED else 1

    def microseconds(self, size: int, in_place: bool = False) -> float:
        return (20 + size * self.factor / self.rate / 1e3) * (1.01 if in_place else 1)

    def busbw(self, size: int, in_place: bool = False) -> float:
        return size * self.factor / self.microseconds(size, in_place) / 1e3

    def rows(self) -> list[tuple[int, int, str, str]]:
        """The size, count, type and reduction of each."""
        blocks = self.ranks if self.program in DIVIDED else 1
        ops = self.ops if self.program in (*REDUCING, "sendrecv") else ["none"]
        sweeps = [(kind, op) for kind in self.types for op in ops for _ in range(self.cycles)]
        counts = [(s // BYTES[kind] // blocks, kind, op) for kind, op in sweeps for s in self.sizes]
        return [(count * BYTES[kind] * blocks, count, kind, op) for count, kind, op in counts]

    def wrong_at(self, size: int, in_place: bool) -> int | None:
        if not self.checked or (in_place and self.program in ("alltoall", "sendrecv")):
            return None
        return self.wrong if size == self.rows()[-1][0] else 0

    def devices(self) -> list[tuple[int, int, str, int, int]]:
        """The rank, group, host, device and bus of each."""
        places = [(host, device) for host in self.hosts for device in range(self.gpus)]
        return [(n, n % self.groups, h, d, 0x1B + 0x10 * d) for n, (h, d) in enumerate(places)]

    def settings(self, op: str, root: str) -> str:
        if self.layout != "2019":
            return f"  {op:>6}  {root:>6}"
        wanted = [op] * (self.program in REDUCING) + [root] * (self.program in ROOTED)
        return "".join(f"  {word:>6}" for word in wanted)

    def head(self) -> list[str]:
        old, named = self.layout == "2019", self.layout not in ("2019", "2022")
        lines = ["# nccl-tests version 2.17.6 nccl-headers=22807 nccl-library=22807"] * named
        lines += [f"# Collective test starting: {self.program}_perf"] * named
        lines += [
            f"# nThread 1 nGpus 1 minBytes {self.sizes[0]} maxBytes {self.sizes[-1]} "
            f"step: 2(factor) warmup iters: 5 iters: 20 {'' if old else 'agg iters: 1 '}"
            f"validation: {int(self.checked)} {'' if old else 'graph: 0'}",
            "#",
            "# Using devices",
        ]
        for rank, group, host, device, bus in self.devices():
            address = f"0000:{bus:02x}:00" if named else f"0x{bus:02x}"
            lines.append(
                f"#  Rank {rank:2} {'' if old else f'Group {group:2} '}Pid {self.pid + rank:6} "
                f"on {host:>10} device {device:2} [{address}] NVIDIA H100 80GB HBM3"
            )
        half = f"  {'cputime' if self.layout == 'cputime' else 'time':>7}   algbw   busbw"
        half += "  error" if old else "  #wrong"
        half += "    i_min    i_max    i_p99    i_cv%" * (self.layout == "per-iteration")
        headings = f"#       size         count      type{self.settings('redop', 'root')}{half * 2}"
        return [
            *lines,
            "#",
            f"#{'out-of-place':>70}{'in-place':>31}",
            headings + "            timestamp" * (self.layout == "timestamp"),
            "#        (B)    (elements)                   (us)  (GB/s)  (GB/s)",
        ]

    def half(self, size: int, in_place: bool) -> str:
        time, busbw = self.microseconds(size, in_place), self.busbw(size, in_place)
        algbw = size / time / 1e3
        if self.program == "hypercube" or (self.layout == "2019" and self.program == "all_gather"):
            algbw = busbw
        wrong = self.wrong_at(size, in_place)
        check = "N/A" if wrong is None else "2e-07" if self.layout == "2019" else f"{wrong:g}"
        shown = fitted(3.2 if self.layout == "cputime" else time, 7)
        text = f"  {shown}  {fitted(algbw, 6)}  {fitted(busbw, 6)}  {check:>6}"
        return text + (f"  {shown}" * 3 + "     0.31") * (self.layout == "per-iteration")

    def pieces(self) -> list[list[str]]:
        """Each row, as the pieces that are printed one by one."""
        root = "0" if self.program in ROOTED else "-1"
        stamp = "  2026-03-01 02:00:07" * (self.layout == "timestamp")
        return [
            [
                f"{size:12}  {count:12}  {kind:>8}{self.settings(op, root)}",
                self.half(size, False),
                self.half(size, True) + stamp,
            ]
            for size, count, kind, op in self.rows()
        ]

    def foot(self) -> list[str]:
        rates = [self.busbw(row[0], place) for row in self.rows() for place in (False, True)]
        return [
            f"# Out of bounds values : {'2 FAILED' if self.wrong else '0 OK'}",
            f"# Avg bus bandwidth    : {sum(rates) / len(rates):g} ",
            "#",
        ]

    def lines(self) -> list[str]:
        return [*self.head(), *("".join(row) for row in self.pieces()), *self.foot()]

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines())

    def stopped(self, rows: int, *last_lines: str) -> str:
        """The log of a run that got through that many rows."""
        lines = [*self.head(), *("".join(row) for row in self.pieces()[:rows]), *last_lines]
        return "".join(f"{line}\n" for line in lines)

    def as_json(self, gpus_each: int = 1) -> str:
        """What -J writes. It lists only the first GPU of each process."""

        def half(size: int, in_place: bool) -> dict[str, float | None]:
            time = self.microseconds(size, in_place)
            figures = {"time": time, "alg_bw": size / time / 1e3}
            figures["bus_bw"] = self.busbw(size, in_place)
            rounded: dict[str, float | None] = {k: round(v, 6) for k, v in figures.items()}
            return rounded | {"nwrong": self.wrong_at(size, in_place)}

        devices = [
            {"rank": rank, "group": group, "pid": self.pid + rank, "hostname": host}
            | {"device": device, "device_hex": f"0000:{bus:02x}:00"}
            | {"device_info": "NVIDIA H100 80GB HBM3"}
            for rank, group, host, device, bus in self.devices()[::gpus_each]
        ]
        root = f"{0 if self.program in ROOTED else -1:6}"
        results = [
            {"size": size, "count": count, "type": kind, "redop": op, "root": root}
            | {"out_of_place": half(size, False), "in_place": half(size, True)}
            for size, count, kind, op in self.rows()
        ]
        config = {"nthreads": 1, "ngpus": gpus_each, "validation": int(self.checked)}
        whole = {
            "version": 3,
            "start_time": "2026-03-01 02:00:00",
            "args": [f"/opt/nccl-tests/{self.program}_perf", "-J", "out.json"],
            "env": ["NCCL_IB_HCA=mlx5", "NCCL_IB_AUTH_TOKEN=hunter2", "HOME=/home/op"],
            "nccl_version": 22807,
            "config": config | {"blocking_collectives": "false", "devices": devices},
            "results": results,
            "out_of_bounds": {"count": self.wrong, "okay": "false" if self.wrong else "true"},
            "errors": [""],
        }
        return json.dumps(whole)
