"""`latency`: which START each END belongs to, and what is kept of it."""
import re
import time

import pytest

from usdt_lab import BEGIN, BUILD, IN_GUEST, MS

EVERY_SPAN = ["latency", "--over", "0ns"]


def texts(tracer):
    return [span["args"]["text"] for span in tracer.records("span")]


def unmatched(tracer):
    return tracer.summary["unmatched_starts"], tracer.summary["unmatched_ends"]


def timed(puppet, text, ms):
    """Makes a span, and returns a time in ns that it cannot have exceeded."""
    began = time.monotonic_ns()
    puppet.do("begin", ms, text)
    puppet.do("sleep", ms)
    puppet.do("end", ms)
    return time.monotonic_ns() - began


def test_a_span_has_its_starts_fields_and_true_duration(lab):
    puppet = lab.puppet()
    tracer = lab.trace(*EVERY_SPAN, "-p", puppet.pid, BEGIN, "end")
    began = time.monotonic_ns()
    most = timed(puppet, "as it was", 50)
    ended = time.monotonic_ns()
    (span,) = tracer.stop().records("span")
    assert 50 * MS <= span["duration_ns"] <= most and began <= span["time_ns"] <= ended - span["duration_ns"]
    assert (span["pid"], span["comm"], span["probe"]) == (puppet.pid, "puppet", "begin")
    assert span["args"] == {"id": 50, "text": "as it was"} and tracer.totals == (2, 0, 0)


def test_a_histogram_by_the_starts_arguments(lab):
    puppet = lab.puppet()
    tracer = lab.trace("latency", "--by", "text", "-p", puppet.pid, BEGIN, "end")
    most = {text: max(timed(puppet, text, ms) for _ in range(3)) for text, ms in (("short", 5), ("long", 40))}
    rows = {row["key"]["text"]: row for row in tracer.stop().rows}
    for text, ms in ("short", 5), ("long", 40):
        assert rows[text]["count"] == 3 and ms * MS <= rows[text]["min"] <= rows[text]["max"] <= most[text]
    assert tracer.totals == (12, 0, 0) and unmatched(tracer) == (0, 0)


def test_recursion_nests(lab):
    depth = 50
    tracer = lab.play([*EVERY_SPAN, BEGIN, "end"], *(("begin", n, str(n)) for n in range(depth)), *[("end",)] * depth)
    assert texts(tracer) == [str(n) for n in reversed(range(depth))] and unmatched(tracer) == (0, 0)
    durations = [span["duration_ns"] for span in tracer.records("span")]
    assert durations == sorted(durations)


def test_recursion_as_deep_as_pythons_limit(lab):
    tracer = lab.play(["latency", "begin", "end"], ("abandon", 1000), *[("end",)] * 1000)
    assert [row["count"] for row in tracer.rows] == [1000] and unmatched(tracer) == (0, 0)


def test_a_filtered_start_consumes_its_own_end(lab):
    tracer = lab.play([*EVERY_SPAN, "--if", 'text != "inner"', BEGIN, "end"],
                      ("begin", 1, "outer"), ("begin", 2, "inner"), ("end",), ("sleep", 50), ("end",))
    (span,) = tracer.records("span")
    assert span["args"]["text"] == "outer" and span["duration_ns"] >= 50 * MS
    assert unmatched(tracer) == (0, 0) and tracer.totals == (2, 2, 0)


def test_threads_and_processes_do_not_pair_with_each_other(lab):
    tracer = lab.play([*EVERY_SPAN, "-F", BEGIN, "end"], ("begin", 1, "parent"), ("fork",), ("end",),
                      ("begin", 2, "child"), ("thread",), ("end",), ("exit",), ("end",))
    assert texts(tracer) == ["parent"] and unmatched(tracer) == (1, 2)


def test_a_key_pairs_across_threads_in_any_order(lab):
    tracer = lab.play([*EVERY_SPAN, "--key", "arg0", BEGIN, "end"], ("begin", 1, "one"), ("begin", 2, "two"),
                      ("begin", 3, "three"), ("thread",), ("end", 1), ("end", 3), ("end", 4))
    assert texts(tracer) == ["one", "three"] and unmatched(tracer) == (1, 1)


def test_a_string_as_the_key(lab):
    long = "x" * 500
    tracer = lab.play([*EVERY_SPAN, "--key", "str(arg1)", BEGIN, "hit"], ("begin", 1, long + "a"), ("begin", 2, long + "b"),
                      ("hit", 0, long + "a"))
    assert texts(tracer) == [long + "a"]


def test_equal_keys_in_two_processes_are_two_keys(lab):
    one, other = lab.puppet(), lab.puppet()
    tracer = lab.trace(*EVERY_SPAN, "--key", "arg0", "-p", f"{one.pid},{other.pid}", BEGIN, "end")
    one.do("begin", 1, "one")
    other.do("begin", 1, "other")
    one.do("end", 1)
    assert texts(tracer.stop()) == ["one"]


@pytest.mark.parametrize("key", [[], ["--key", "arg0"]], ids=["thread", "key"])
def test_starts_that_never_end_spoil_no_later_pair(lab, key):
    abandoned = 3000 if IN_GUEST else 500_000
    puppet = lab.puppet()
    tracer = lab.trace(*EVERY_SPAN, *key, "-p", puppet.pid, BEGIN, "end")
    puppet.do("abandon", abandoned, "failed")
    most = [timed(puppet, f"good {ms}", ms) for ms in (1, 2, 3)]
    assert texts(tracer.stop()) == ["good 1", "good 2", "good 3"]
    assert all(span["duration_ns"] <= limit for span, limit in zip(tracer.records("span"), most))
    assert unmatched(tracer) == (abandoned, 0) and tracer.totals == (abandoned + 6, 0, 0)


def test_over_keeps_only_slow_spans_with_their_long_arguments(lab):
    puppet = lab.puppet()
    tracer = lab.trace("latency", "--over", "200ms", "-p", puppet.pid, BEGIN, "end")
    quick = [timed(puppet, "quick", 0) for _ in range(5)]
    timed(puppet, "s" * 4000, 200)
    shown = texts(tracer.stop())
    assert shown[-1] == "s" * 4000 and len(shown) - 1 <= sum(most >= 200 * MS for most in quick)
    assert tracer.totals == (6 + len(shown), 6 - len(shown), 0)


def test_slowest_keeps_the_worst_in_order(lab):
    nested = [*(("begin", n, str(n)) for n in range(6)), *[("sleep", 2), ("end",)] * 6]
    assert texts(lab.play(["latency", "--slowest", 3, BEGIN, "end"], *nested)) == ["0", "1", "2"]


def test_n_counts_spans(lab):
    assert len(texts(lab.play([*EVERY_SPAN, "-n", 2, BEGIN, "end"], *[("begin",), ("end",)] * 4))) == 2


@pytest.mark.host
def test_exact_under_concurrent_threads(lab):
    tracer = lab.run("latency", "hot:begin", "hot:end", "--", lab.copy(BUILD / "target-hot"), "-n", 50000, "-t", 8, "span")
    assert [row["count"] for row in tracer.rows] == [400_000] and unmatched(tracer) == (0, 0)
    assert tracer.totals == (800_000, 0, 0)


@pytest.mark.host
def test_a_probe_that_both_globs_match_is_refused(lab):
    assert "both START and END" in lab.refusal("latency", "-p", lab.puppet().pid, "hi*", "hit", status=2)


@pytest.mark.host
def test_top_keeps_the_rows_that_took_the_most_time(lab):
    """The outer span holds all the others."""
    tracer = lab.play(["latency", "--by", "text", "--top", 1, BEGIN, "end"], ("begin", 1, "outer"),
                      *[("begin", 2, "inner"), ("end", 2)] * 5, ("end", 1))
    assert tracer.counts == {"outer": 1} and tracer.totals == (12, 0, 0)


@pytest.mark.host
def test_text_gives_times_with_units(lab):
    span = [("begin", 1, "slow"), ("sleep", 20), ("end",)]
    for options in [], ["--over", "1ms"], ["--slowest", 1]:
        out = lab.play(["latency", *options, BEGIN, "end"], *span, form="text").out
        assert re.search(r"\d(ms|s)\b", out) and (not options or 'text="slow"' in out)


def test_slowest_with_fewer_spans_than_asked_for(lab):
    assert texts(lab.play(["latency", "--slowest", 5, BEGIN, "end"], ("begin", 1, "only"), ("end",))) == ["only"]
