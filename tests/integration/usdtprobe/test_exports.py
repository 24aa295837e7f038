"""Perfetto's trace format, and Prometheus's, checked by Prometheus's own programs."""
import http.client
import json
import os
import re
import socket
import stat
from urllib.parse import quote

import pytest

from metrics_lab import check_with_promtool
from test_python import python_with_call_probes
from usdt_lab import BEGIN, HIT, parse_json, wait_until

pytestmark = pytest.mark.host
AWKWARD = 'a "b" \\ \n{c="d"} 9'


def trace_events(tracer, phases):
    trace = parse_json(tracer.out)
    return [event for event in (trace["traceEvents"] if isinstance(trace, dict) else trace) if event["ph"] in phases]


def test_hits_are_instants(lab):
    puppet = lab.puppet()
    tracer, beside = (lab.trace("-p", puppet.pid, HIT, form=form) for form in ("trace", "json"))
    puppet.do("hit", 1, AWKWARD)
    (event,) = trace_events(tracer.stop(), "iI")
    assert (event["pid"], event["tid"], event["args"]) == (puppet.pid, puppet.pid, {"n": 1, "text": AWKWARD})
    assert "hit" in event["name"] and event["ts"] == pytest.approx(beside.stop().hits[0]["time_ns"] / 1000, abs=1e6)


def test_spans_are_nested_slices(lab):
    tracer = lab.play(["latency", BEGIN, "end"], ("begin", 1, "outer"), ("begin", 2, "inner"), ("sleep", 20), ("end",),
                      ("end",), form="trace")
    inner, outer = sorted(trace_events(tracer, "X"), key=lambda event: event["args"]["text"])
    assert inner["dur"] >= 20_000 and outer["ts"] < inner["ts"] < inner["ts"] + inner["dur"] < outer["ts"] + outer["dur"]


@pytest.mark.parametrize("words, names", [
    ([BEGIN], [AWKWARD, "begin"]),
    ([BEGIN, "--by", "text"], [AWKWARD, "begin"]),
    ([BEGIN, "--print", "id,text"], [f"id=7 {AWKWARD}", "id=8"]),
    (["begin(long id, void *text)"], ["begin", "begin"]),
])
def test_slices_are_named_by_their_key(lab, words, names):
    tracer = lab.play(["latency", *words, "end"], ("begin", 7, AWKWARD), ("end", 7), ("begin", 8, ""), ("end", 8), form="trace")
    assert [(event["name"], event["cat"]) for event in trace_events(tracer, "X")] == [(name, "demo:begin") for name in names]


def test_a_call_is_named_by_its_function_and_not_by_its_file(lab):
    tracer = lab.run("latency", "function-entry", "function-return", "--", *python_with_call_probes(lab), form="trace")
    assert "leaf" in [event["name"] for event in trace_events(tracer, "X")]


def test_a_trace_with_no_hits_is_valid(lab):
    assert trace_events(lab.play(["hit"], form="trace"), "iIX") == []


def series(text, name_end, label=""):
    """The values of the samples whose name has this end and whose labels hold this text."""
    return [float(value) for labels, value in re.findall(rf"^\w+{name_end}(\{{.*\}})? (\S+)$", text, re.M) if label in labels]


@pytest.mark.parametrize("words", [
    ["count", HIT],
    ["count", "--by", "text,n % 2,n + 2,n - 2,comm", "--sum", "n", HIT],
    ["count", "--by", "text,*(u8 *)8", HIT],
    ["count", "--stack", HIT],
    ["hist", "--of", "n", "--by", "le=text", HIT],
    ["latency", "--by", "text", HIT, "end"],
], ids=["count", "labels", "null", "stack", "hist", "latency"])
def test_promtool_accepts(lab, words):
    texts = [AWKWARD, b"\xff", "\\xff", "", "x" * 5000 + "a", "x" * 5000 + "b"]
    commands = [command for text in texts for command in (("hit", -4, text), ("end",))]
    out = lab.play(words, *commands, ("pointer", -4), form="prometheus").out
    check_with_promtool(out)
    names = [line.rsplit(" ", 1)[0] for line in out.splitlines() if not line.startswith("#")]
    assert names and len(names) == len(set(names))


@pytest.mark.parametrize("labels", ["stack=n", "le=n,probes=n+1,quantile=n+2", "a_b=n,a__b=n+1,_a_b=n+2", "le=n,le__0=n+1"])
def test_no_label_stands_twice(lab, labels):
    out = lab.play(["hist", "--of", "n", "--stack", "--by", labels, HIT], ("hit", 7), form="prometheus").out
    check_with_promtool(out)
    names = re.findall(r'[{,](\w+)="', next(line for line in out.splitlines() if "+Inf" in line))
    assert len(set(names)) == len(names) == len(labels.split(",")) + len(["probes", "stack", "le"])


def test_a_key_named_stack_stands_beside_the_stack(lab):
    fields = "stack=n,stack_=n+1"
    (row,) = lab.play(["count", "--stack", "--by", fields, HIT], ("hit", 7)).rows
    (event,) = trace_events(lab.play(["--stack", "--print", fields, HIT], ("hit", 7), form="trace"), "iI")
    for members in row["key"], event["args"]:
        assert "main" in members.pop("stack") and members == {"stack__": 7, "stack_": 8}


def test_a_histogram_counts_what_lies_outside_its_bounds(lab):
    values = [-2**50, -1, 5, 2**40 - 1, 2**40, 2**41, 2**62]
    out = lab.play(["hist", "--of", "n", HIT], *[("hit", value) for value in values], form="prometheus").out
    for bound, count in re.findall(r'le="(.*)"\} (\d+)', out):
        assert int(count) == sum(value <= float(bound) for value in values), bound
    assert series(out, "_bucket", "+Inf") == series(out, "_count") == [len(values)]
    assert re.search(r"_sum\S* (\d+)", out)[1] == str(sum(values))


def test_folded_keys_stay_apart_and_hold_no_second_weight(lab):
    frames = {"GET /a": "GET /a", "App\\name": "App\\name", "App\name": r'"App\name"', "404": "404", "é": "é",
              "GET 404": '"GET 404"', '"GET 404"': r'"\"GET 404\""', "v 1.5": '"v 1.5"', "v 1.": '"v 1."',
              "a 7 ": '"a 7 "', " a": '" a"', "": '""', "# a": '"# a"', "a;b": r'"a\x3bb"', "a,b": "a,b",
              "a\u00a07": '"a\u00a07"', "a \uff17": '"a \uff17"', "a\r7": r'"a\r7"'}
    out = lab.play(["count", "--by", "text", HIT], *[("hit", 0, text) for text in frames], form="folded").out
    assert sorted(out.splitlines()) == sorted(f"{frame} 1" for frame in frames.values())
    for frame in frames.values():
        assert frame == frame.strip() and not re.search(r";|^#|\s[\d.]+$", frame)


def test_a_latency_histogram_is_cumulative_and_in_seconds(lab):
    out = lab.play(["latency", BEGIN, "end"], *[("begin",), ("sleep", 20), ("end",)] * 3, form="prometheus").out
    buckets = series(out, "_seconds_bucket")
    assert buckets == sorted(buckets) and series(out, "_bucket", 'le="+Inf"') == series(out, "_seconds_count") == [3]
    assert 0.06 <= series(out, "_seconds_sum")[0] < 60


def test_the_file_is_replaced_whole_and_counts_only_grow(lab):
    puppet = lab.puppet()
    folder = lab.folder / "metrics"
    folder.mkdir()
    path = folder / "usdt.prom"
    tracer = lab.trace("count", "-i", "100ms", "--by", "text", "-o", path, "-p", puppet.pid, HIT, form="prometheus")
    puppet.do("hit", 0, "once")
    wait_until(path.exists, "the file")
    for count in 1, 2, 3:
        with path.open() as earlier:
            content = earlier.read()
            puppet.do("hit", 0, "again")
            wait_until(lambda: series(path.read_text(), "_total", "again") == [count], "the next interval")
            earlier.seek(0)
            assert earlier.read() == content
    tracer.stop()
    assert series(path.read_text(), "_total", "once") == [1]
    assert os.listdir(folder) == ["usdt.prom"] and stat.S_IMODE(path.stat().st_mode) == 0o644


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def fetch(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else ""
    except OSError:
        return ""
    finally:
        connection.close()


def test_prometheus_scrapes_counts_through_node_exporter(lab):
    exporter_port, prometheus_port = free_port(), free_port()
    (lab.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
        {"job_name": "node", "scrape_interval": "200ms", "static_configs": [{"targets": [f"127.0.0.1:{exporter_port}"]}]}]}))
    lab.spawn(["prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{exporter_port}", "--collector.disable-defaults",
               "--collector.textfile", f"--collector.textfile.directory={lab.folder}"])
    lab.spawn(["prometheus", f"--web.listen-address=127.0.0.1:{prometheus_port}", "--config.file=prometheus.yml",
               "--storage.tsdb.path=data"])
    puppet = lab.puppet()
    # Two tracers write to one folder, as two services' units would.
    lab.trace("count", "-i", "100ms", "--by", "text", "-o", "hits.prom", "-p", puppet.pid, HIT, form="prometheus")
    lab.trace("latency", "-i", "100ms", "-o", "spans.prom", "-p", puppet.pid, "begin", "end", form="prometheus")
    for command in [("hit", 0, AWKWARD)] * 3 + [("begin",), ("end",)]:
        puppet.do(*command)

    def answer(query):
        body = fetch(prometheus_port, f"/api/v1/query?query={quote(query)}")
        return [(found["metric"].get("text"), found["value"][1]) for found in json.loads(body)["data"]["result"]] if body else []

    wait_until(lambda: [value for _, value in answer('{text=~"(?s)a.*"}')] == ["3"], "Prometheus to have the count", 60)
    wait_until(lambda: answer('{__name__=~"usdt.*_seconds_count"}') == [(None, "1")], "Prometheus to have the span")
    assert "node_textfile_scrape_error 0" in fetch(exporter_port, "/metrics")


@pytest.mark.parametrize("words", [["latency", HIT, "end"], ["hist", "--of", "n", HIT]], ids=lambda words: words[0])
def test_buckets_of_two_machines_can_be_added(lab, words):
    """`sum by (le)` is right only if every series has each bound that another has."""
    outs = [lab.play(words, ("hit", 1 + 1000 * ms), ("sleep", ms), ("end",), form="prometheus").out for ms in (0, 100)]
    quick, slow = (re.findall(r'le="(.*?)"', out) for out in outs)
    assert quick == slow
