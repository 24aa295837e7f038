"""Each command answers the same with --in-process as without it."""
import re
from pathlib import Path

import pytest

from usdt_lab import BEGIN, HIT, NOBODY, PROGRAMS

pytestmark = pytest.mark.x86

END = "demo:end(long id)"
PLAY = [("hit", 1, "first"), ("begin", 7, "outer"), ("hit", -2, "x" * 5000), ("begin", 8, "inner"), ("comm", 0, "renamed"),
        ("edge", 3, "at the edge"), ("end", 8), ("pointer", 0x7000000), ("ticks", 500, "3"), ("end", 7), ("typed", -1),
        ("begin", 9, "left open"), ("end", 10), ("descend", 3), ("uid", NOBODY), ("hit", 4, "first")]
SUMMARIES = f"""
keys:    count '{HIT}' --by 'text, comm, uid'
sums:    count tick --sum 'arg0, -arg0' --by 'arg0 % 3' --if 'arg0 > 9'
values:  hist typed tick --of 'arg0 - 100'
spans:   latency '{BEGIN}' '{END}' --by 'text, end.id'
keyed:   latency '{BEGIN}' '{END}' --key id --by 'shape(text)'
within:  count '{HIT}' --during begin..end --by 'outer.arg0'
"""
QUESTIONS = {
    "trace": [HIT, "typed", "begin", "end"],
    "trace -n": ["-n", "3", HIT, "begin"],
    "count": ["count", "demo:*"],
    "hist": ["hist", "--of", "n", "--by", "text", HIT],
    "latency": ["latency", "--over", "0", BEGIN, END],
    "flow": ["flow", "begin..end", "--print", "arg0"],
    "run": ["run", "summaries.questions"],
    "functions": ["flow", "func:do_descend,func:do_hit", "--print", "n"],
}
# These ids, times and addresses differ from one run to the next, and so do the numbers of a span's row.
VARYING = {"pid", "tid", "time_ns", "anchor", "raw", "duration_ns", "patched_sites"}


def lasting(record):
    if record["type"] == "row" and record.get("question") in ("spans", "keyed"):
        return {name: record[name] for name in ("question", "key", "count")}
    return {name: value for name, value in record.items() if name not in VARYING}


def answers(tracer):
    records = list(map(lasting, tracer.records()))
    return sorted(records, key=str) if tracer.rows else records


def patched_sites(tracer):
    return int(re.search(r"(\d+) patched", tracer.err)[1])


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.host] * (name not in ("trace", "latency")))
                                  for name in QUESTIONS])
def test_a_command(lab, name):
    (lab.folder / "summaries.questions").write_text(SUMMARIES)
    usual, in_process = (lab.play([*QUESTIONS[name], *option], *PLAY) for option in ([], ["--in-process"]))
    assert patched_sites(in_process) and usual.totals[0]
    assert answers(in_process) == answers(usual)


@pytest.mark.host
def test_a_recording(lab):
    recorded = {}
    for name, option in {"usual": [], "patched": ["--in-process"]}.items():
        recorded[name] = lab.play(["record", "-o", name, *option, HIT, BEGIN, END, "tick"], *PLAY, form=None)
    assert patched_sites(recorded["patched"])
    for words in ["--print", "n,text,uid", "hit"], ["count", "--by", "probe,comm", "*"], ["flow", "begin..end"]:
        usual, patched = (lab.run(*words, "-r", name) for name in recorded)
        assert usual.totals[0] and answers(patched) == answers(usual)


@pytest.mark.host
@pytest.mark.parametrize("words", [["--print"], ["count", "--by"], ["record", "-o", "orders", "--force", "--print"]],
                         ids=["trace", "count", "record"])
def test_whole_structs_and_arrays(lab, words):
    def serve(*option):
        is_recorded = "record" in words
        tracer = lab.run(*words, "whole=*order,bad=*(struct Order *)8,at=sockaddr(peer),minutes=order->minutes", *option,
                         "--sig", Path(__file__).parent / "programs/kitchen.d", "order-start",
                         "--", lab.copy(PROGRAMS / "kitchen"), form=None if is_recorded else "json")
        assert tracer.totals == (6, 0, 0) and (not option or patched_sites(tracer))
        return answers(lab.run("-r", "orders", "--print", "whole,bad,at,minutes", "order-start") if is_recorded else tracer)

    usual = serve()
    assert serve("--in-process") == usual and "no nuts" in str(usual)


@pytest.mark.host
def test_hits_at_tracepoints_and_patched_sites_keep_their_order(lab):
    tracer = lab.play(["--in-process", HIT, "tracepoint:syscalls:sys_enter_getppid"], *[("hit", 1), ("syscalls", 1)] * 100)
    assert patched_sites(tracer)
    assert ["getppid" in hit["probe"] for hit in tracer.hits] == [False, True] * 100


@pytest.mark.host
def test_intervals_add_up_to_the_total(lab):
    puppet = lab.puppet()
    tracer = lab.trace("count", "tick", "--by", "arg0 % 4", "-i", "10ms", "--in-process", "-p", puppet.pid)
    rounds = 0
    while len(tracer.rows) < 40:
        rounds += 1
        puppet.do("ticks", 4000, "3")
    puppet.finish()
    assert tracer.wait().counts == dict.fromkeys(range(4), 3000 * rounds) and patched_sites(tracer)


@pytest.mark.host
@pytest.mark.alone
def test_thousands_of_threads_lose_nothing(lab):
    tracer = lab.run("hist", "--of", "arg0", "--by", "tid", "--in-process", "tick", "--", lab.copy(PROGRAMS / "throng"), 2000, 500)
    assert list(tracer.counts.values()) == [500] * 2000 and patched_sites(tracer)


@pytest.mark.host
@pytest.mark.parametrize("words, reason", [
    (["latency", "--over", "0", "begin", "tracepoint:syscalls:sys_enter_getppid"], "a span has an end at a tracepoint"),
    (["count", "--stack", "begin"], "only the kernel can copy a stack safely"),
    (["count", "-n", "1", "begin"], "-n of a summary or of spans must be counted in one place")])
def test_a_question_that_needs_the_kernel_says_why(lab, words, reason):
    tracer = lab.play([*words, "--in-process"], ("begin", 1), ("syscalls", 1))
    assert reason in tracer.err and tracer.totals[0] and not patched_sites(tracer)


@pytest.mark.host
@pytest.mark.parametrize("kind, text", [("missing", None), ("minor", None), ("fuse", None), ("plain", "hello"), ("literal", "hello")])
def test_a_page_that_is_not_in_memory_hangs_nothing(lab, kind, text):
    tracer = lab.run("count", "--in-process", "--by", "text", "page(char *text)", "--", lab.copy(PROGRAMS / "pager"), kind)
    assert list(tracer.counts) == [text]
