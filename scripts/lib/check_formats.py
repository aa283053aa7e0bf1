"""The checks of scripts/checks/formats, which installs what they need."""

import html
import re
import subprocess
import sys
from pathlib import Path

from junitparser import JUnitXml  # type: ignore[import-not-found, import-untyped, unused-ignore]

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/synthetic"))

from synthetic_reports import fleet, hostile, save

BUILD = Path(sys.argv[1])
OUT = BUILD / "formats"
CHROMIUM = "chromium --headless --no-sandbox --disable-gpu --disable-background-networking".split()
# Runs in a page that frames the report, since the report's own policy allows no script.
PROBE = """<iframe src="{name}" width="{width}" height="900"></iframe><p id="found"></p><script>
document.querySelector("iframe").onload = event => {{
  const page = event.target.contentDocument, problems = [];
  if (page.querySelector("script, [src], [href]")) problems.push("active content");
  if (page.documentElement.scrollWidth > {width}) problems.push("wider than the window");
  if (page.querySelector("h1").getBoundingClientRect().top > 120) problems.push("late verdict");
  for (const svg of page.querySelectorAll("svg")) {{
    const box = svg.closest("figure").getBoundingClientRect();
    if (/nan|inf/.test(svg.innerHTML.replace(/>[^<]*/g, ""))) problems.push("not a number");
    for (const part of svg.querySelectorAll("text, rect, circle")) {{
      const own = part.getBoundingClientRect();
      if (own.left < box.left || own.right > box.right || own.bottom > box.bottom)
        problems.push("outside its figure: " + part.textContent);
    }}
  }}
  document.getElementById("found").textContent = "problems=[" + problems.slice(0, 3) + "]";
}};</script>"""


def call(*words: str | Path, stdin: str = "", statuses: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run(words, input=stdin, capture_output=True, text=True)
    if done.returncode not in statuses:
        sys.exit(f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def check_html(page: Path) -> None:
    for width in (1220, 420):
        probe = OUT / "probe.html"
        probe.write_text(PROBE.format(name=page.name, width=width))
        dom = call(*CHROMIUM, "--allow-file-access-from-files", "--dump-dom", probe.as_uri())
        found = re.search(r'id="found">(.*?)</p>', dom, re.S)
        assert found and found[1] == "problems=[]", f"{page}, {width} wide: {found and found[1]}"
    picture = f"--screenshot={page.with_suffix('.png')}"
    call(*CHROMIUM, "--hide-scrollbars", "--window-size=1220,3000", picture, page.as_uri())


def check(name: str, failing: bool, *words: str | Path) -> None:
    def render(form: str) -> str:
        return call(BUILD / "gpubench", *words, "--format", form, statuses=(0, 1))

    page = OUT / f"{name}.html"
    page.write_text(render("html"))
    check_html(page)

    metrics = render("prometheus")
    call("promtool", "check", "metrics", stdin=metrics)
    series = [line.rpartition(" ")[0] for line in metrics.splitlines() if line[0] != "#"]
    assert len(series) == len(set(series)), f"{name}: a series stands twice"

    suites = list(JUnitXml.fromstring(render("junit").encode()))
    for suite in suites:
        stated = suite.tests, suite.failures, suite.skipped
        suite.update_statistics()
        assert stated == (suite.tests, suite.failures, suite.skipped), name
    assert any(suite.failures for suite in suites) == failing, name

    extensions = ["-e", "table", "-e", "strikethrough"]
    markdown = call("cmark-gfm", "--unsafe", *extensions, stdin=render("markdown"))
    tags = set(re.findall(r"<(\w+)", markdown))
    assert tags == {"h2", "p", "strong", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    assert ("<script>alert(1)</script>" in html.unescape(markdown)) == ("hostile" in name)
    print(f"{name}: good in all four; look at {page.with_suffix('.png')}", flush=True)


def main() -> None:
    OUT.mkdir(exist_ok=True)
    for ranks in (4, 64):
        path = OUT / f"cpu{ranks}.json"
        options = f"--backend cpu --np {ranks} --time 0.03 --size 16K,256K --shape 64".split()
        call(BUILD / "gpubench", *options, "-o", path)
        check(f"cpu{ranks}", False, "report", path)
    days = [
        save(fleet(64, 21 if day == 4 else None, day), OUT / f"{day}.json") for day in (1, 2, 4)
    ]
    check("trends64", False, "report", *days)
    check("fleet1024", False, "report", save(fleet(1024, 700), OUT / "fleet.json"))
    odd = save(hostile(fleet(16, 3)), OUT / "odd.json")
    check("hostile", True, "report", odd)
    check("compare-hostile", True, "compare", odd, odd)
    check("compare", False, "compare", *days)
    accepted = OUT / "accepted.json"
    options = "accept --backend cpu --np 2 --time 0.03".split()
    verdict = call(BUILD / "gpubench", *options, "-o", accepted, statuses=(0, 1))
    check("accept", "\nFAIL: " in verdict, "report", accepted)


main()
