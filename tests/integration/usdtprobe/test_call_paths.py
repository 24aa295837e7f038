"""Flame graphs of nested spans, on programs/nested.c and the system's interpreters."""
import os
import re
from xml.etree import ElementTree

import pytest

from test_flow import run
from test_python import python_with_call_probes, waiting
from usdt_lab import MS, WORKLOADS

host = pytest.mark.host


def weights(tracer):
    return {path: int(weight) for path, weight in (line.rsplit(" ", 1) for line in tracer.out.splitlines())}


def folded(lab, *words, does):
    return run(lab, *words, does=does, form="folded")


def test_self_time_by_call_path(lab):
    paths = weights(folded(lab, "latency", "call", "--by", "name", does="request:20 request:20"))
    assert paths.keys() == {"parse", "load", "load;query"} and paths["load;query"] >= 40 * MS


@host
def test_frames_are_the_names_of_spans_by_default(lab):
    tracer = folded(lab, "latency", "request,call", "--sort", "key", does="request:0")
    assert list(weights(tracer)) == ["request", "request;call", "request;call;call"] and tracer.totals == (8, 0, 0)


@host
def test_recursion_has_a_path_for_each_depth(lab):
    tracer = folded(lab, "flow", "call", "--print", "name", does="fib:18")
    assert weights(tracer).keys() == {";".join(depth * ["fib"]) for depth in range(1, 18)}
    assert tracer.totals == (2 * 8360, 0, 0)


@host
def test_over_keeps_the_paths_of_slow_roots(lab):
    tracer = folded(lab, "flow", "request,call", "--over", "60m", does="request:0")
    assert tracer.out == "" and tracer.totals == (4, 4, 0)
    assert weights(folded(lab, "flow", "request,call", "--over", "5ms", does="request:5")).keys() == {
        "request", "request;call", "request;call;call"}


@host
@pytest.mark.parametrize("before", ["", "open:1"])
def test_spans_that_do_not_nest_have_a_line_for_each_key(lab, before):
    words = "latency", "request,call", "--by", "span,n=1"
    assert list(weights(folded(lab, *words, does=f"{before} flat:5001"))) == ["call;1"]
    words = "latency", "call", "--by", "name", "--sort", "count", "--top", 1
    assert list(weights(folded(lab, *words, does="flat:5001"))) == ["even"]


@host
@pytest.mark.parametrize("order", ["p99", "max", "mean", "self"])
def test_every_order_of_rows(lab, order):
    tracer = folded(lab, "latency", "call", "--by", "name", "--sort", order, does="request:1")
    assert weights(tracer).keys() == {"parse", "load", "load;query"}


@host
def test_keys_that_are_cut_alike_stay_apart(lab):
    paths = weights(folded(lab, "latency", "call", "--by", "name", "--string-max", 16, does="long:1 long:2 long:1"))
    assert len(paths) == 2 and all(re.fullmatch(r"x+\.\.\.#[0-9a-f]{16}", path) for path in paths)


@host
def test_paths_past_max_keys_are_lost_and_leave_their_time_to_a_caller(lab):
    tracer = folded(lab, "latency", "request,call", "--max-keys", 2, does="request:20")
    assert weights(tracer).keys() == {"request", "request;call"} and weights(tracer)["request;call"] >= 20 * MS
    assert tracer.totals == (7, 0, 1) and "raise --max-keys" in tracer.err


@host
def test_a_picture_stacks_callees_on_their_callers(lab):
    picture = ElementTree.fromstring(run(lab, "flow", "call", "--print", "name", does="request:5", form="svg").out)
    heights = {box[0].text.split()[0]: -int(box[1].get("y")) for box in picture.iter() if box.get("data-at")}
    assert heights["all"] < heights["parse"] == heights["load"] < heights["query"]


@host
def test_python(lab):
    python = waiting(lab.target(*python_with_call_probes(lab), "wait"))
    tracer = lab.trace("latency", "function", "--by", "funcname", "-p", python.pid, form="folded")
    python.send()
    python.read_line()
    paths = weights(tracer.stop())
    assert [path for path in paths if path.endswith("leaf")] == ["outer;middle;leaf"]
    assert all(paths[";".join(depth * ["nap"])] >= 10 * MS for depth in range(1, 6))


def ruby_command(lab):
    """The probes are in libruby, so that is copied too."""
    ruby = lab.copy("/usr/bin/ruby")
    lab.copy(*re.findall(r"=> (\S+/libruby\S+)", lab.shell(f"ldd {ruby}")))
    return "env", f"LD_LIBRARY_PATH={lab.folder}", ruby, "--disable-gems", WORKLOADS / "calls.rb"


@host
def test_ruby(lab):
    ruby = waiting(lab.target(*ruby_command(lab), "wait"))
    tracer = lab.trace("latency", "method", "--by", "methodname", "-p", ruby.pid, form="folded")
    ruby.send()
    ruby.read_line()
    paths = weights(tracer.stop())
    assert paths.keys() == {"checkout", "checkout;slow", "checkout;twice", "start"} and paths["checkout;slow"] >= 60 * MS


@host
def test_php(lab):
    paths = weights(lab.run("latency", "function", "--by", "funcname", "--", lab.copy("/usr/bin/php"), "-n",
                            WORKLOADS / "calls.php", form="folded", env={**os.environ, "USE_ZEND_DTRACE": "1"}))
    assert paths.keys() == {"main", "main;slow", "main;twice"} and paths["main;slow"] >= 60 * MS


@host
def test_calls_of_a_caller_that_is_filtered_at_its_end_stay_apart(lab):
    # The first request is filtered. Its calls still wait for a caller when those of the second are merged.
    tracer = folded(lab, "latency", "request,call", "--if", 'span == "call" || end.arg0 != 200', "--by", "span,name",
                    does="request:0 fib:18")
    assert [path for path in sorted(weights(tracer)) if not path.startswith("request")] == [
        "call;load", "call;load;call;query", "call;parse"]
