"""A made-up fleet that is tested night after night."""

import datetime
import math
from collections.abc import Collection, Sequence
from typing import Any

from fleets import Fleet, Json

FIRST = datetime.datetime(2026, 1, 1, 2, 0)


def time_of(night: int, minutes: int = 0) -> str:
    when = FIRST + datetime.timedelta(days=night, minutes=minutes)
    return when.strftime("%Y-%m-%dT%H:%M:%SZ")


def date_of(night: int) -> str:
    return time_of(night)[:10]


def slope(start: int, each_night: float, night: int) -> float:
    """The share of its speed that a part has left."""
    return math.pow(1 - each_night, max(0, night - start + 1))


class Nightly(Fleet):
    """Its parts keep their speeds from night to night, but for `factors`."""

    def __init__(self, nodes: int, tests: Sequence[str] = (), **more: Any) -> None:
        super().__init__(nodes, **more)
        self.factors: dict[tuple[str, int | str], float] = {}  # as `speeds`
        if tests:
            self.report["accept"]["tests"] = ["health", *tests]

    def speed(self, test: str, subject: int | str) -> float:
        return super().speed(test, subject) * self.factors.get((test, subject), 1)

    def replace_gpu(self, rank: int, uuid: str) -> None:
        self.lanes[rank]["uuid"] = self.report["ranks"][rank]["device"]["uuid"] = uuid
        self.report["nodes"][rank // self.gpus]["gpus"][rank % self.gpus]["uuid"] = uuid

    def night(self, night: int, minutes: int = 0, absent: Collection[str] = ()) -> Json:
        """Its report has no verdict. Save it before the fleet changes."""
        self.report["run"] = self.report["run"] | {"when": time_of(night, minutes)}
        self.report["results"] = []
        return without(self.run(), absent)


def without(report: Json, absent: Collection[str]) -> Json:
    def kept(whole: Json, keys: list[str]) -> Json:
        return whole | {
            key: [i for i in whole[key] if not set(i.get("hosts") or [i["host"]]) & set(absent)]
            for key in keys
            if key in whole
        }

    hosts = [host for host in report["accept"]["hosts"] if host not in absent]
    return kept(report, ["ranks", "nodes"]) | {
        "accept": report["accept"] | {"hosts": hosts},
        "results": [kept(each, ["per_rank", "pairs", "groups"]) for each in report["results"]],
    }
