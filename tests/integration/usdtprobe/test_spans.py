"""Spans by name, both ends, --during and --breakdown, in the kernel. The unit tests have the finer points."""
import os
from pathlib import Path

import pytest

from usdt_lab import IN_GUEST, MS

DEMO = "demo(long id, char *text)"  # the puppet's probes are just called begin and end
NAP = "syscall:clock_nanosleep"


def rows(tracer):
    return {tuple(row["key"].values()): row for row in tracer.rows}


def play(lab, words, *commands):
    return lab.play(words, *(command.split(" ", 2) for command in commands))


def test_several_spans_of_both_sources_have_their_self_time(lab):
    tracer = play(lab, ["latency", f"{DEMO},{NAP}"], "begin 1", "sleep 20", "begin 2", "sleep 10", "end 2", "end 1", "sleep 1")
    demo, naps = rows(tracer)[("demo",)], rows(tracer)[(NAP,)]
    assert (demo["count"], naps["count"]) == (2, 3) and naps["self"] == naps["sum"] >= 31 * MS
    # All of the outer span is the self time of just one span, and the last nap is outside of it.
    assert MS <= demo["self"] + naps["self"] - demo["max"] <= naps["max"]
    assert tracer.totals == (10, 0, 0)


def test_keys_and_filters_take_both_ends(lab):
    by = 'text,change=end.arg0 - id,speed=duration >= 0 ? "timed" : "never"'
    tracer = play(lab, ["latency", "--by", by, "--if", "end.arg0 != 9", DEMO],
                      "begin 1 a", "end 1", "begin 2 a", "end 2", "begin 9 a", "end 9", f"begin 3 {'b' * 900}", "end 3")
    assert tracer.counts == {("a", 0, "timed"): 2, ("b" * 900, 0, "timed"): 1} and tracer.totals == (7, 1, 0)


def test_a_span_shows_the_arguments_of_its_end(lab):
    (span,) = play(lab, ["latency", "--over", "0", "syscall:getppid"], "syscalls 1").records("span")
    assert (span["span"], span["end"]["ret"]) == ("syscall:getppid", os.getpid())


def test_system_calls_by_the_span_around_them(lab):
    tracer = play(lab, ["count", "--during", DEMO, "--by", "outer.text", "--sum", "outer.id,twice=2 * outer.id",
                       "tracepoint:syscalls:sys_enter_getppid"],
                      "syscalls 1", "begin 10 outer", "syscalls 2", "begin -7 inner", "syscalls 3", "end -7", "syscalls 4",
                      "end 10", "syscalls 5")
    assert {key: (row["count"], *row["sums"].values()) for key, row in rows(tracer).items()} == {
        ("outer",): (6, 60, 120), ("inner",): (3, -21, -42)}
    assert tracer.totals == (9, 6, 0)


def test_the_time_between_hits(lab):
    spans = play(lab, ["latency", "--over", "0", "--print", "arg0,end.arg0", "hit..hit"], "hit 1", "hit 2", "hit 3").records("span")
    assert [list(span["args"].values()) for span in spans] == [[1, 2], [2, 3]]
    assert spans[0]["time_ns"] + spans[0]["duration_ns"] == spans[1]["time_ns"]


def test_every_part_at_once_with_a_context_and_a_stack(lab):
    others = [f"syscall:{name}" for name in ("fsync", "mkdirat", "unlinkat", "kill", "socket", "bind")]
    tracer = play(lab, ["latency", "--breakdown", ",".join([NAP, "syscall:getppid", *others, "cpu"]), "--during", "hit..hit",
                       "--by", "shape(text),outer.arg0 + end.arg0", "--stack", DEMO],
                      "hit 100", "syscalls 9", "begin 1 select 1", "sleep 30", "syscalls 3", "sleep 30", "end 1")
    (row,) = tracer.rows
    parts = row["parts"]
    assert list(row["key"].values())[:2] == ["SELECT ?", 101]
    assert (parts[NAP]["count"], parts["syscall:getppid"]["count"], parts["syscall:fsync"]) == (2, 3, {"count": 0, "sum": 0})
    assert 60 * MS <= parts[NAP]["sum"] <= row["sum"] == sum(parts[name]["sum"] for name in ("running", "runnable", "sleeping"))
    assert parts["sleeping"]["sum"] > parts["running"]["sum"] or IN_GUEST and parts["sleeping"]["sum"] > 0


def test_waiting_for_a_cpu_agrees_with_the_scheduler(lab):
    def waited():
        return int(Path(f"/proc/{puppet.pid}/schedstat").read_text().split()[1])

    on_one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    puppet = lab.puppet(under=on_one_cpu)
    tracer = lab.trace("latency", "--breakdown", "cpu", "-p", puppet.pid, DEMO)
    lab.puppet(under=on_one_cpu).do("spin")
    before = waited()
    # In one piece, so that the puppet never waits for its input.
    puppet.send(f"begin\nsyscalls {100000 if IN_GUEST else 1000000}\nend")
    for _ in range(3):
        puppet.read_line()
    most = waited() - before
    parts = tracer.stop().rows[0]["parts"]
    assert 0 < parts["runnable"]["sum"] <= 1.1 * most + MS and parts["running"]["sum"] > 0


@pytest.mark.host
@pytest.mark.parametrize("words, status, advice", [
    (["latency", "hit"], 1, "START..END"),
    (["latency", "a", "b", "c"], 2, "commas"),
    (["latency", "demo", "--breakdown", "nothing"], 1, "no such span: 'nothing'"),
    (["latency", "demo", "--breakdown", "cpu", "--key", "arg0"], 2, "leave out --key"),
    (["latency", "demo", "--by", "end.arg5"], 2, "arg5"),
    (["latency", "demo", "--if", "str(arg1) == str(end.arg0)"], 2, "only numbers"),
    (["count", "hit", "--during", "nothing"], 1, "no such span: 'nothing'"),
    (["count", "hit", "--by", "outer.arg0"], 2, "--during"),
    (["count", "hit", "--by", "end.arg0"], 2, "only latency and flow"),
    (["count", "hit", "--breakdown", "cpu"], 2, "--breakdown is for"),
])
def test_an_impossible_request_says_so(lab, words, status, advice):
    assert advice in lab.refusal(*words, "-p", lab.puppet().pid, status=status)


@pytest.mark.host
def test_metrics_are_labelled_with_the_measured_spans(lab):
    tracer = lab.play(["latency", f"{DEMO},{NAP}", "--breakdown", "syscall:getppid", "--format", "prometheus"], form=None)
    assert 'usdtprobe_lost_total{probes="demo syscall:clock_nanosleep"} 0' in tracer.out
