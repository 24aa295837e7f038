"""Returns from tail calls that leave the code that is followed. The program is functions/tails.c."""
import ctypes
import signal

import pytest

from usdt_lab import HAS_UPROBE_MULTI, MS, PROGRAMS, patched_files, wait_until

host = pytest.mark.host
# A thread waits for its return address to be armed, but no longer than a second.
pytestmark = pytest.mark.alone

STRCMP_RESULT = ctypes.CDLL(None).strcmp(b"b", b"a")
# The result and the depth of each call whose return can be seen.
RETURNS = {
    "by_pointer": [(10, 0), (20, 0)], "exported": [(20, 0), (30, 0)], "popular": [(3, 0)] * 36,
    "ping": [(70, 0), (70, 2), (70, 4), (70, 6)], "pong": [(70, 1), (70, 3), (70, 5)], "is_left": [(0, 0)],
    "compare": [(STRCMP_RESULT, 0)], "on_signal": [], "from_jit": [],
}
SPANS = ",".join(f"func:{name}" for name in RETURNS)
SLOW = "func:by_pointer", "func:exported", "func:ping", "func:pong"


@pytest.fixture
def program(lab):
    lab.copy(PROGRAMS / "functions/libtails.so")
    return lab.copy(PROGRAMS / "functions/tails")


def returns_in(spans, names):
    return {name: [(span["args"].get("retval"), span["depth"]) for span in spans if span["span"] == f"func:{name}"]
            for name in names}


def check_spans(tracer, names):
    spans = tracer.records("span")
    assert returns_in(spans, names) == {name: RETURNS[name] for name in names}
    assert all(span["duration_ns"] >= 2 * MS for span in spans if span["span"] in SLOW)
    assert tracer.summary["unmatched_ends"] == 0


def test_every_call_has_its_true_return_or_counts_as_lost(lab, program):
    """Linux 6.1 arms nothing under a waiting thread while it removes an earlier test's uprobes."""
    target = lab.target(program, "rounds")
    tracer = lab.trace("flow", f"{SPANS},func:end_round", "--print", "retval", "-p", target.pid)
    rounds = []

    def has_whole_round():
        target.send()
        wait_until(lambda: tracer.out.count("func:end_round") > len(rounds), "the round's spans")
        rounds.append(tracer.records("span")[sum(map(len, rounds)):])
        return returns_in(rounds[-1], RETURNS) == RETURNS

    wait_until(has_whole_round, "all return addresses to be armed")
    assert len(rounds) == 1 or not HAS_UPROBE_MULTI
    spans = [span for span in tracer.stop().records("span") if span["span"] != "func:end_round"]
    # Until their return address is armed, the two calls that a longjmp leaves count as lost too.
    left_and_lost = len(spans) + tracer.summary["lost"] - len(rounds) * (sum(map(len, RETURNS.values())) + 2)
    assert 0 <= left_and_lost <= 2 * (len(rounds) - 1)
    assert all(span["args"]["retval"] in dict(RETURNS[span["span"].removeprefix("func:")]) for span in spans)
    assert all(span["duration_ns"] >= 2 * MS for span in spans if span["span"] in SLOW)


@host
def test_a_launch_has_every_return_from_the_first_call_on(lab, program):
    tracer = lab.run("flow", SPANS, "--print", "retval", "--", program)
    check_spans(tracer, RETURNS)
    assert tracer.summary["lost"] == 2 and "2 lost because their function ended in a tail call" in tracer.err
    assert "2 calls never returned" in tracer.err and tracer.gaps == []


@host
def test_a_target_runs_on_while_usdtprobe_is_stopped(lab, program):
    target = lab.target(program, "rounds")
    tracer = lab.trace("flow", "func:by_pointer,func:compare", "-p", target.pid)
    tracer.suspend()
    target.send()
    assert target.read_line().endswith(" a")
    tracer.process.send_signal(signal.SIGCONT)
    assert tracer.stop().summary["lost"] == 3 and tracer.records("span") == []


@host
def test_a_replay_has_the_same_spans(lab, program):
    lab.run("record", SPANS, "-o", "tails.rec", "--", program, form=None)
    tracer = lab.run("flow", SPANS, "--print", "retval", "-r", "tails.rec")
    check_spans(tracer, RETURNS)
    assert tracer.summary["lost"] == 2


@host
def test_in_process_has_the_same_spans(lab, program):
    check_spans(lab.run("flow", "--in-process", SPANS, "--print", "retval", "--", program), RETURNS)


@host
def test_a_return_probe_reads_the_variables_of_its_own_file(lab, program):
    tracer = lab.run("trace", "func:compare:return", "--print", "retval,scale", "-b", program, "--", program)
    assert tracer.values == [[STRCMP_RESULT, 10]]


@host
@pytest.mark.parametrize("how", ["-F", "-b"])
def test_a_child_has_its_callers_armed_and_then_restored(lab, program, how):
    target, bystander = lab.target(program, "child"), lab.target("cat")
    where = ["-F", "-p", target.pid, "-b", program] if how == "-F" else ["-b", program]
    tracer = lab.trace("flow", "func:by_pointer,func:compare", "--print", "retval", *where)
    target.send()
    target.finish()
    assert patched_files(bystander.pid) == []
    check_spans(tracer.wait() if how == "-F" else tracer.stop(), ["by_pointer", "compare"])
