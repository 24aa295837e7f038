"""Trees and single spans, on programs/nested.c."""
import json
import re

import pytest

from usdt_lab import MS, PROGRAMS
from usdt_screen import open_screen

host = pytest.mark.host
SIGNATURES = """provider nested {
    probe request__start(long id);
    probe request__done(long status, char *reason);
    probe call__entry(char *name);
    probe call__return(char *name);
};"""
REQUEST = [(0, "request"), (1, "parse"), (1, "load"), (2, "query")]


def run(lab, *words, does, form="json"):
    (lab.folder / "nested.d").write_text(SIGNATURES)
    return lab.run(*words, "--sig", "nested.d", "--", lab.copy(PROGRAMS / "nested"), *does.split(), form=form)


def outline(spans):
    return [(span["depth"], span["args"].get("name", span["span"])) for span in spans]


def test_a_span_has_its_name_and_the_arguments_of_its_end(lab):
    (span,) = run(lab, "latency", "request", "--over", "0", "--string-max", 16, does="request:1").records("span")
    assert (span["span"], span["probe"], span["args"]) == ("request", "request__start", {"id": 1})
    assert span["end"]["status"] == 201 and span["end"]["reason"].startswith("all is")
    assert span["end_truncated"] == ["reason"] and not {"depth", "parts", "truncated"} & span.keys()


@host
def test_a_span_has_its_parts(lab):
    words = "latency", "request", "--over", "0", "--breakdown", "call,cpu"
    (span,) = run(lab, *words, does="request:5").records("span")
    parts = span["parts"]
    assert parts["call"]["count"] == 3 and 5 * MS <= parts["call"]["sum"] <= span["duration_ns"]
    assert sum(parts[name]["sum"] for name in ("running", "runnable", "sleeping")) == span["duration_ns"]
    assert re.search(r"id=5  \[call \S+ x3, ", run(lab, *words, does="request:5", form="text").out)


@host
def test_several_spans_show_their_names(lab):
    lines = run(lab, "latency", "request,call", "--over", "0", does="request:0", form="text").out.splitlines()
    assert [line.split()[3] for line in lines[1:]] == ["call", "call", "call", "request"]


def test_parents_come_first(lab):
    tracer = run(lab, "flow", "request,call", does="request:0 request:1")
    spans = tracer.records("span")
    assert outline(spans) == 2 * REQUEST and tracer.totals == (16, 0, 0)
    assert [span["time_ns"] for span in spans] == sorted(span["time_ns"] for span in spans)
    assert not [span for span in spans if {"cut", "rootless", "dropped"} & span.keys()]


@host
def test_text_is_indented(lab):
    heading, *lines = run(lab, "flow", "request,call", does="request:1", form="text").out.splitlines()
    assert heading.split() == ["TIME", "COMM", "PID", "TID", "DURATION", "SPAN"]
    assert [line[heading.index("SPAN"):] for line in lines] == [
        "request id=1", '  call name="parse"', '  call name="load"', '    call name="query"']


@host
def test_over_keeps_the_whole_trees_of_slow_roots(lab):
    tracer = run(lab, "flow", "request,call", "--over", "200ms", does="request:0 request:200 request:0")
    spans = tracer.records("span")
    roots = [span for span in spans if not span["depth"]]
    assert outline(spans) == len(roots) * REQUEST and {"id": 200} in [root["args"] for root in roots]
    assert all(root["duration_ns"] >= 200 * MS for root in roots)
    assert tracer.totals == (12 + len(spans), 12 - len(spans), 0)


@host
def test_n_counts_trees(lab):
    program = lab.copy(PROGRAMS / "nested")
    tracer = lab.trace("flow", "-b", program, "request,call", "-n", 2)
    lab.target(program, *5 * ["request:0"]).finish()
    assert [span["depth"] for span in tracer.wait().records("span")] == [0, 1, 1, 2] * 2


@host
def test_spans_whose_root_never_ends_are_marked(lab):
    spans = run(lab, "flow", "request,call", does="open:1 flat:2").records("span")
    assert outline(spans) == [(0, "even"), (0, "odd")] and all(span["rootless"] for span in spans)


@host
def test_a_large_tree_is_cut_and_keeps_its_outer_levels(lab):
    tracer = run(lab, "flow", "request,call", "--print", "span", does="fib:23")
    spans = tracer.records("span")
    depths = [span["depth"] for span in spans]
    assert spans[0]["cut"] and [depths.count(depth) for depth in range(10)] == [2 ** depth for depth in range(10)]
    assert sum(span.get("dropped", 0) for span in spans) == tracer.totals[2] == 92735 - len(spans) > 0
    assert "lost because their tree was too large" in tracer.err


@host
def test_a_cut_tree_that_is_not_shown_loses_nothing(lab):
    tracer = run(lab, "flow", "request,call", "--print", "span", "--over", "60m", does="fib:23")
    assert tracer.totals == (92735, 92735, 0)


@host
def test_slices_nest_on_one_track_among_other_questions(lab):
    (lab.folder / "questions").write_text("trees: flow request,call\nends: trace request-done\n")
    events = json.loads(run(lab, "run", "questions", does="request:1", form="trace").out)["traceEvents"]
    slices = sorted((event for event in events if event["ph"] == "X"), key=lambda event: event["ts"])
    assert [event["name"] for event in slices] == ["request", "parse", "load", "query"]
    assert len({event["tid"] for event in slices}) == 1


@host
def test_trees_in_a_question_file(lab):
    (lab.folder / "questions").write_text("trees: flow request,call\ncalls: count call-entry\n")
    tracer = run(lab, "run", "questions", does="request:0")
    assert outline(tracer.records("span")) == REQUEST and [row["count"] for row in tracer.rows] == [3]


@host
def test_trees_on_the_live_screen(lab):
    program = lab.copy(PROGRAMS / "nested")
    (lab.folder / "questions").write_text("trees: flow request,call\n")
    with open_screen(lab, "run", lab.folder / "questions", "-i", "100ms", "-b", program) as screen:
        screen.wait_for("trees: 0 hits")
        lab.target(program, "request:0").finish()
        screen.wait_for(r'SPAN\n.* request .*\n.* call .*"parse"\n.* call .*"load"\n.* call .*"query"')


@host
def test_each_span_of_a_tree_has_its_stack(lab):
    spans = run(lab, "flow", "request,call", "--stack", does="request:0").records("span")
    assert outline(spans) == REQUEST and all("main" in span["stack"] for span in spans)
