"""The page of usdtprobe report. One test looks at it in Chromium, and the others at its data."""
import html
import json
import re
import subprocess

import pytest

from test_flow import SIGNATURES
from test_why import PROTOCOLS, make_three_slow_statements, server, sql  # noqa: F401
from usdt_lab import LIMIT_S, MS, PROGRAMS, ROOT

pytestmark = pytest.mark.host

MARKUP = "</script><!--<img src=x onerror=document.title=1>&amp;"
# It runs after the page's own script, and does what a reader would.
READER = """
const texts = (selector, within = document) => [...within.querySelectorAll(selector)].map(node => node.textContent);
const statements = document.querySelector("section:has(.slow)"), keys = () => texts("td.text", statements);
const heading = name => [...statements.querySelectorAll("th")].find(th => th.textContent === name);
const box = [...document.querySelectorAll(".flame [data-at]")].find(box => box.textContent.startsWith("lock-wait"));
const seen = { title: document.title, images: document.images.length, text: document.querySelector("main").textContent,
    cards: texts("article .key"), rows: keys(),
    causes: [...statements.querySelectorAll(".slow summary")].map(line => texts(".label, .chip", line)),
    flows: texts(".flow b", statements), heat: statements.querySelectorAll(".chart path[fill]:not([d=''])").length };

heading("sort").click();
seen.by_sort = keys()[0];
heading("lock-wait").click();
seen.by_lock_wait = keys()[0];
seen.widths = [box.querySelector("rect").width.baseVal.value];
box.dispatchEvent(new MouseEvent("click"));
seen.widths.push(box.querySelector("rect").width.baseVal.value);
document.documentElement.textContent = JSON.stringify(seen);
"""


def report(lab, *words):
    assert lab.run("report", "recording", *words, "-o", "page.html", form=None).out == ""
    return (lab.folder / "page.html").read_text()


def data_of(page):
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page, re.S)[1])


def spans_of(page):
    return {span["name"]: span for span in data_of(page)["spans"]}


def frames_of(page, graph):
    return re.findall(r"<title>(.*) \(.*%\)</title>", re.search(f'<template id="{graph}">.*?</template>', page, re.S)[0])


def record_nested(lab, *words, does):
    (lab.folder / "nested.d").write_text(SIGNATURES)
    lab.run("record", "-o", "recording", "--sig", "nested.d", *words, "--", lab.copy(PROGRAMS / "nested"), *does.split(), form=None)


def read_in_browser(lab, page):
    """The browser has no network at all."""
    (lab.folder / "read.html").write_text(f"{page}<script>{{{READER}}}</script>")
    shown = subprocess.run(["unshare", "--net", "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
                            f"--user-data-dir={lab.folder}/browser", "--dump-dom", (lab.folder / "read.html").as_uri()],
                           env={"PATH": "/usr/bin:/bin", "HOME": str(lab.folder)}, capture_output=True, text=True,
                           timeout=3 * LIMIT_S, check=True)
    seen = re.search(r'<html lang="en">(\{.*\})</html>', shown.stdout, re.S)
    assert seen, shown.stderr
    return json.loads(html.unescape(seen[1]))


@pytest.mark.alone
def test_a_browser_shows_the_three_causes_of_slow_statements(lab, server):
    recorder = lab.trace("record", "-o", "recording", "-F", "-p", server.pid, "--breakdown", "cpu",
                         "statement,transaction,lock-wait,sort,query-*", form=None)
    make_three_slow_statements(server, PROTOCOLS[1])
    sql(server, f'select pg_sleep(0.05) as "{MARKUP}"')
    recorder.stop()
    page = report(lab)
    seen = read_in_browser(lab, page)
    causes = {re.search("bbalance = 1|pg_sleep.0.2|$", text)[0]: cause[0].split()[1] for text, *cause in seen["causes"] if cause}
    assert (causes["bbalance = 1"], causes["pg_sleep(0.2"]) == ("lock-wait", "sleeping") and seen["cards"][:2] == seen["rows"][:2]
    assert seen["by_lock_wait"].startswith("UPDATE pgbench_branches SET bbalance") and "ORDER BY filler" in seen["by_sort"]
    assert {"statement", "lock-wait", "sort"} <= set(seen["flows"]) and seen["heat"] > 0
    assert seen["widths"][0] < seen["widths"][1] == 1180
    assert (seen["title"], seen["images"]) == ("recording: usdtprobe report", 0) and MARKUP in seen["text"]
    # A transaction of several statements is not within any of them.
    assert "transaction" in data_of(page)["not_in_flame"]


def test_keys_and_parts_are_found_and_the_rows_are_those_of_latency(lab):
    record_nested(lab, "--breakdown", "cpu", "*", does="request:0 " * 11 + "request:30")
    page = report(lab)
    request, call = spans_of(page).values()
    assert (request["name"], request["keys"], request["parts"]) == ("request", ["end.status"], ["call"])
    assert (call["keys"], call["parts"]) == (["name"], [])
    asked = lab.run("latency", "-r", "recording", "request", "--by", "end.status", "--breakdown", "call,cpu").rows
    assert request["rows"] == [{"key": [str(row["key"]["end.status"])], "total": row["sum"], "parts": list(row["parts"].values()),
                                **{name: row[name] for name in ("count", "self", "p50", "p99", "max")}} for row in asked]
    assert sum(data_of(page)["hits"]) == 12 * 8
    assert [sum(sum(row["counts"]) for row in span["heat"]) for span in (request, call)] == [12, 36]
    assert {"request end.status=230", "load", "query"} <= set(frames_of(page, "span-flame"))


def test_the_slowest_spans_have_their_flow_and_parts(lab):
    record_nested(lab, "*", does="request:0 " * 9 + "request:30")
    shown = spans_of(report(lab))["request"]["slowest"]
    asked = lab.run("latency", "-r", "recording", "request", "--slowest", 10, "--breakdown", "call").records("span")
    assert [span["total"] for span in shown] == [span["duration_ns"] for span in asked]
    assert sorted(str(span["parts"]) for span in shown) == sorted(str(list(span["parts"].values())) for span in asked)
    slow = next(span for span in shown if span["args"] == "id=30")
    inner = sorted(slow["inner"], key=lambda span: span["start"])
    assert [span["args"] for span in inner] == ['name="parse"', 'name="load"', 'name="query"'] and inner[2]["total"] >= 30 * MS
    assert (slow["end"], slow["inner_count"]) == ('end.status=230 end.reason="all is well with this request"', 3)


def test_hits_without_spans_have_their_rates_and_stacks(lab):
    lab.play(["record", "-o", "recording", "--stack", "hit"], ("hit", 1, "a"), ("hit", 2, "b"), form=None)
    page = report(lab)
    assert [(probe["name"], sum(probe["hits"])) for probe in data_of(page)["probes"]] == [("demo:hit", 2)]
    assert spans_of(page) == {} and {"demo:hit", "main"} <= set(frames_of(page, "stack-flame"))


def test_sleeps_have_a_flame_graph_by_key(lab):
    lab.copy(ROOT / "tests/recordings/sleeps.rec", "recording")
    page = report(lab)
    assert {"nest", "nap", "woken by a timer", "woken by an interrupt (network)"} <= set(frames_of(page, "sleep-flame"))
    assert [row["count"] for row in spans_of(page)["work"]["rows"]] == 5 * [1]


def test_functions_whose_names_look_like_globs_or_lists_get_their_own_sections(lab):
    (lab.folder / "odd.cc").write_text("""namespace odd {
        struct Box { int operator*() { return 1; } int operator[](int) { return 2; } int operator()() { return 3; } };
        template <class A, class B> bool operator<(Box, B *) { return true; }
        template <class T> int pick(T) { return 4; }
        int pick(int) { return 5; }
        __attribute__((abi_tag("v2"))) int all(Box box) { return *box + box[0] + box() + operator< <int, char>(box, (char *)0) + pick(1) + pick(1.5); }
    }
    int main() { odd::all({}); }""")
    lab.shell("g++ -o odd odd.cc")
    lab.run("record", "-o", "recording", "func:*odd::*", "--", "./odd", form=None)
    outer, *inner = spans_of(report(lab)).values()
    assert "odd::all" in outer["name"] and [[row["count"] for row in span["rows"]] for span in inner] == 6 * [[1]]
    assert len(outer["parts"]) == 6 and all(part["count"] for part in outer["rows"][0]["parts"])


def test_a_cut_recording_says_so(lab):
    record_nested(lab, "*", does="request:0")
    assert data_of(report(lab))["files"][0]["is_cut"] == 0
    (lab.folder / "recording").write_bytes((lab.folder / "recording").read_bytes()[:-1])
    assert data_of(report(lab))["files"][0]["is_cut"] == 1


def test_many_long_keys_of_markup_leave_the_page_small(lab):
    commands = [command for n in range(300) for command in 3 * (f"begin {n} {n}{'<&' * 450}", f"end {n}")]
    lab.run("record", "-o", "recording", "demo(long id, char *text)", "--", lab.program, *commands, form=None)
    page = report(lab)
    demo = spans_of(page)["demo"]
    assert len(page) < 5 << 20 and demo["keys"] == ["text"] and 0 < len(demo["rows"]) < demo["row_count"] == 300


def test_a_recording_is_never_the_output(lab):
    record_nested(lab, "*", does="request:0")
    before = (lab.folder / "recording").read_bytes()
    for output in "./recording", lab.copy(lab.folder / "recording", "another"):
        assert "would overwrite" in lab.refusal("report", "recording", "-o", output, status=2)
        assert (lab.folder / output).read_bytes() == before
    assert "name a recording" in lab.refusal("report", "-o", "page.html", status=2)
    assert "nested.d" in lab.refusal("report", "nested.d", "-o", "page.html") and not (lab.folder / "page.html").exists()
