"""accept on a sound node: no PASS for what was not tested, and no FAIL for the harness's faults."""

import json
import re
import subprocess
from pathlib import Path

from campaign.faults import COMMON, kill_and_stop
from campaign.job import BUILD, DEADLINE_SECONDS, Ending, Job, Json, load_report, require


def passed_tests(report: Json) -> set[str]:
    """The results that are ok, and the NUMA nodes that the host test measured."""
    found = {result["id"] for result in report["results"] if result["status"] == "ok"}
    for node in report.get("nodes", []):
        for numa in node.get("host_memory", {}).get("numa_nodes", []):
            if any(attempt["status"] == "ok" for attempt in numa.get("attempts", [])):
                found.add(f"host, NUMA node {numa['numa_node']}")
    return found


def check_verdict(verdict: Json, report: Json, undisturbed: Ending) -> None:
    (node,) = verdict["nodes"]
    if "PASS" in (verdict["verdict"], node["verdict"]):
        missing = passed_tests(undisturbed.report) - passed_tests(report)
        require(not missing, f"PASS without {sorted(missing)}")
        require(report["status"] != "incomplete", "PASS on an unfinished report")
    problems = [*node["problems"], *verdict["problems"]]
    require(all(p["cause"] != "wrong-result" for p in problems), "a wrong result")
    failing = {p["cause"] for p in node["problems"] if p["grade"] == "fail"}
    require(not failing, f"the node fails for {sorted(failing)}")


def check_saved(path: Path, undisturbed: Ending) -> None:
    """The verdict that a report holds, and the one that it gets when it is judged again."""
    report = load_report(path)
    if "acceptance" in report:
        check_verdict(report["acceptance"], report, undisturbed)
    words = [f"{BUILD}/gpubench", "accept", str(path), "--format", "json"]
    judged = subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE_SECONDS)
    require(judged.stdout, f"accept cannot judge {path.name}: {judged.stderr}")
    check_verdict(json.loads(judged.stdout), report, undisturbed)


def check(job: Job, ending: Ending, undisturbed: Ending) -> None:
    out = ending.home / "out"
    for path in [*out.glob("report.json"), *out.glob("nodes/*.json")]:
        check_saved(path, undisturbed)
    printed = set(re.findall(r"^(PASS|FAIL|UNTESTED)  ", ending.log, re.MULTILINE))
    stored = {node["verdict"] for node in ending.report.get("acceptance", {}).get("nodes", [])}
    require(ending.status != 0 or printed == {"PASS"}, f"status 0, and it printed {printed}")
    if ending.fault != "fill the report's disk":
        require(printed <= stored, f"it printed {printed}, and the report has {stored}")
    listed = (out / "failed").exists() and (out / "failed").read_text()
    require(not listed and "FAIL" not in printed, "the node fails")


OPTIONS = "accept --size 64K --shape 24 --time 0.05"
OPTIONS += " --node-reports out/nodes --failed-nodes out/failed"
JOBS = [Job(OPTIONS, [*COMMON, *kill_and_stop("a worker", "the NVML helper")], check)]
