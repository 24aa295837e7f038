"""--stack, on programs without frame pointers."""
import os
import re
import signal

import pytest

from usdt_lab import BEGIN, PROGRAMS, wait_until

pytestmark = pytest.mark.per_machine

LIBSTDCXX = f"/usr/lib/{os.uname().machine}-linux-gnu/libstdc++.so.6"
CALLERS = ["obey", "serve", "main"]


def functions(stack):
    """The frames' bare names, down to main."""
    names = [re.split(r"[+( ]", frame)[0] for frame in stack]
    return names[:names.index("main") + 1] if "main" in names else names


@pytest.fixture
def throw(lab):
    """The C++ workload, waiting, with a libstdc++ of its own."""
    lab.copy(LIBSTDCXX)
    target = lab.target(lab.copy(PROGRAMS / "throw"), "wait", env={**os.environ, "LD_LIBRARY_PATH": str(lab.folder)})
    assert target.read_line() == "READY"
    return target


def test_who_throws(lab, throw):
    tracer = lab.trace("count", "--stack", "-p", throw.pid, "libstdcxx:throw")
    throw.finish()
    most, rest = tracer.wait().rows
    assert (most["count"], rest["count"]) == (10, 5)
    assert functions(most["key"]["stack"]) == ["__cxa_throw", "level3", "level2", "level1", "main"]
    assert functions(rest["key"]["stack"])[-2:] == ["lookup", "main"]


def test_what_is_thrown(lab, throw):
    types = lab.trace("count", "--by", "type=str(*(u64 *)(arg1 + 8))", "-p", throw.pid, "libstdcxx:throw")
    probes = lab.trace("count", "-p", throw.pid, "-b", "stdc++", "throw", "catch")
    throw.finish()
    assert types.wait().counts == {"St13runtime_error": 10, "St12out_of_range": 5}
    assert probes.wait().counts == {"libstdcxx:throw": 15, "libstdcxx:catch": 15}


@pytest.mark.host
def test_folded(lab, throw):
    tracer = lab.trace("count", "--stack", "-p", throw.pid, "libstdcxx:throw", form="folded")
    throw.finish()
    stacks = dict(reversed(line.rsplit(" ", 1)) for line in tracer.wait().out.splitlines())
    assert set(stacks) == {"10", "5"}
    assert re.search(r"(^|;)main;level1;level2;level3;__cxa_throw$", stacks["10"])


@pytest.mark.host
def test_a_key_cannot_break_a_folded_line(lab):
    out = lab.play(["count", "--stack", "--by", "str(arg1)", "hit"], ("hit", 0, "a;b 7\nc"), form="folded").out
    assert out.count("\n") == 1 and out.endswith(" 1\n") and "a;b" not in out


def test_stacks_of_hits_read_after_the_process_has_gone(lab):
    puppet = lab.puppet()
    tracer = lab.trace("--stack", "-p", puppet.pid, "bottom")
    tracer.process.send_signal(signal.SIGSTOP)
    for depth in 0, 3, 40:
        puppet.do("descend", depth)
    puppet.finish()
    lab.program.unlink()
    assert [functions(hit["stack"]) for hit in tracer.stop(signal.SIGCONT).hits] == [
        ["do_descend"] * (depth + 1) + CALLERS for depth in (0, 3, 40)]


def test_stacks_of_short_lived_programs(lab):
    script = f"{lab.program} 'descend 1'; {lab.copy(PROGRAMS / 'puppet-lld')} 'descend 2'; {lab.program} 'descend 1'"
    rows = lab.run("count", "--stack", "demo:bottom", "--", "sh", "-c", script).rows
    assert [(functions(row["key"]["stack"]), row["count"]) for row in rows] == [
        (["do_descend"] * 2 + CALLERS, 2), (["do_descend"] * 3 + CALLERS, 1)]


def test_stacks_of_short_lived_children(lab):
    tracer = lab.play(["count", "-F", "--stack", "hit"], ("brood", 50))
    assert [(functions(row["key"]["stack"]), row["count"]) for row in tracer.rows] == [(["do_hit", "do_brood", *CALLERS], 50)]


def test_stacks_of_any_user_of_a_file(lab):
    tracer = lab.trace("--stack", "-b", lab.program, "bottom")
    lab.target(lab.program, "descend 0").finish()
    assert [functions(hit["stack"]) for hit in tracer.stop().hits] == [["do_descend", *CALLERS]]


def test_a_stack_through_a_library_loaded_later_in_a_thread(lab):
    puppet = lab.puppet()
    tracer = lab.trace("--stack", "--wait", "-p", puppet.pid, "plugin:call")
    puppet.do("thread")
    puppet.do("load", 0, str(lab.plugin))
    wait_until(lambda: puppet.do("call") and tracer.hits, "a hit")
    assert functions(tracer.stop().hits[0]["stack"])[:5] == ["plugin_call", "do_call", "obey", "serve", "take_over"]


def test_a_very_deep_stack_is_marked_as_cut(lab):
    (hit,) = lab.play(["--stack", "bottom"], ("descend", 20000)).hits
    assert functions(hit["stack"])[:60] == ["do_descend"] * 60
    assert hit["truncated"] == ["stack"]


@pytest.mark.host
def test_many_hits_with_one_stack_are_all_counted(lab):
    tracer = lab.play(["count", "--stack", "tick"], ("ticks", 200_000))
    assert [row["count"] for row in tracer.rows] == [200_000] and tracer.totals == (200_000, 0, 0)


def test_a_span_has_its_starts_stack(lab):
    tracer = lab.play(["latency", "--over", "0ns", "--stack", BEGIN, "end"], ("begin",), ("end",))
    assert [functions(span["stack"]) for span in tracer.records("span")] == [["do_begin", *CALLERS]]


@pytest.mark.host
def test_a_stack_as_text(lab):
    lines = lab.play(["--stack", "bottom"], ("descend",), form="text").out.splitlines()
    assert functions(line.strip() for line in lines[2:]) == ["do_descend", *CALLERS]
