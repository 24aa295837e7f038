"""--in-process gets into a process and out again without harm. programs/self_check.c aborts at any."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from patch_lab import SYS_READ, await_call, await_restored, foreign_memory, stress
from usdt_lab import AS_NOBODY, IN_GUEST, PROGRAMS, Puppet, assert_untouched, patched_files, stat_fields, wait_until

pytestmark = pytest.mark.x86

PROBES = ["check:plain", "check:jump", "check:relative", "check:branch", "check:first", "check:second", "check:wide"]
# Each site takes an older kernel a tenth of a second to close. A newer one leaves a wide marker changed.
SOME_PROBES = PROBES[:2 if IN_GUEST else -1]
COUNT = ["count", "--in-process"]
SYS_CLOCK_NANOSLEEP, SYS_EPOLL_WAIT = 230, 232
FOR_ALL_THREADS = 1


def start(lab, *arguments, under=()):
    return Puppet(lab.spawn([*under, lab.copy(PROGRAMS / "self_check"), *arguments]))


def attach(lab, target, *words):
    await_call(target, SYS_READ)
    return lab.trace(*words, "-p", target.pid)


def assert_restored(target):
    await_restored(target.pid)
    wait_until(lambda: target.do("semaphores") == 0, "the semaphores to be lowered")


def test_each_kind_of_site_is_patched_and_restored(lab):
    target = start(lab, under=AS_NOBODY)
    descriptors = os.listdir(f"/proc/{target.pid}/fd")
    tracer = attach(lab, target, *COUNT, "--sum", "arg0", *PROBES)
    assert target.do("semaphores") and target.do("fire", 1000)
    assert os.listdir(f"/proc/{target.pid}/fd") == descriptors and os.listdir(f"/proc/{target.pid}/task") == [str(target.pid)]
    tracer.stop()
    assert {row["key"]["probe"]: (row["count"], row["sum"]) for row in tracer.rows} == dict.fromkeys(PROBES, (1000, 499500))
    patched = tracer.summary["patched_sites"]
    # Guests have no address randomisation, and so less room.
    assert patched >= (4 if IN_GUEST else 6) and f": {patched} patched, {7 - patched} with uprobes" in tracer.err
    assert target.do("semaphores") == 0 and patched_files(target.pid) == []


@pytest.mark.parametrize("follows", [[], ["-F"]])
def test_children_count_only_if_they_are_followed(lab, follows):
    target = start(lab)
    tracer = attach(lab, target, *COUNT, *follows, "--by", f"pid == {target.pid}", "check:plain")
    for verb, count in ("fork", 1), ("vfork", 10), ("fire", 100), ("fork", 1000), ("fire", 10000):
        target.do(verb, count)
    assert tracer.stop().counts == {1: 10100, **({0: 1011} if follows else {})}
    assert tracer.summary["patched_sites"] == 1 and "uses uprobes" not in tracer.err and tracer.gaps == []
    assert_restored(target)


@pytest.mark.parametrize("verb, number, call, patched", [
    ("epoll", -1, SYS_EPOLL_WAIT, 1), ("epoll", 600000, SYS_EPOLL_WAIT, 0),
    pytest.param("sleep", 1000, SYS_CLOCK_NANOSLEEP, 1, marks=pytest.mark.host)])
def test_a_waiting_thread_notices_nothing(lab, verb, number, call, patched):
    target = start(lab)
    target.send(f"{verb} {number}")
    await_call(target, call)
    tracer = lab.trace(*COUNT, "check:plain", "-p", target.pid)
    assert target.do("fire", 5) == 0 and target.read_line() == "5"
    assert tracer.stop().totals == (5, 0, 0) and tracer.summary["patched_sites"] == patched
    assert patched or "could be paused without disturbing it" in tracer.err


@pytest.mark.host
def test_a_stopped_process_stays_stopped(lab):
    target = start(lab)
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: stat_fields(target.pid)[0] == "T", "the target to stop")
    tracer = lab.trace(*COUNT, "check:plain", "-p", target.pid)
    wait_until(lambda: stat_fields(target.pid)[0] == "T", "the target to stop again")
    os.kill(target.pid, signal.SIGCONT)
    target.do("fire", 5)
    assert tracer.stop().totals == (5, 0, 0) and tracer.summary["patched_sites"] == 1


def test_a_process_under_seccomp_keeps_its_uprobes(lab):
    target = start(lab)
    target.do("seccomp")
    tracer = attach(lab, target, "--in-process", "check:plain")
    target.do("fire", 3)
    assert tracer.stop().numbers == [0, 1, 2] and tracer.summary["patched_sites"] == 0 and "seccomp" in tracer.err


@pytest.mark.alone
def test_seccomp_that_comes_later_gets_the_uprobes_back(lab):
    target = start(lab)
    tracer = attach(lab, target, "--in-process", "check:plain")
    for verb, number in ("fire", 2), ("seccomp", 0), ("fire", 3):
        target.do(verb, number)
    assert tracer.stop().numbers == [0, 1, 0, 1, 2] and tracer.summary["patched_sites"] == 1 and "seccomp" in tracer.err
    assert_restored(target)


@pytest.mark.host
@pytest.mark.alone
def test_seccomp_for_all_threads_waits_for_the_uprobes(lab):
    target = start(lab, 1)
    tracer = attach(lab, target, *COUNT, "--by", "*(char *)arg0", "check:plain")
    assert target.do("rounds", 1000) and target.do("seccomp", FOR_ALL_THREADS) == 0 and target.do("rounds", 1000)
    assert tracer.stop().summary["patched_sites"] == 1


@pytest.mark.parametrize("first, second", [(COUNT, ["count"]), (["count"], COUNT), (COUNT, COUNT)])
def test_two_tracers_of_the_same_sites_both_get_every_hit(lab, first, second):
    target = start(lab)
    earlier = attach(lab, target, *first, *SOME_PROBES)
    target.do("fire", 1)
    later = attach(lab, target, *second, *SOME_PROBES)
    target.do("fire", 10)
    assert earlier.stop().counts == dict.fromkeys(SOME_PROBES, 11)
    target.do("fire", 100)
    assert later.stop().counts == dict.fromkeys(SOME_PROBES, 110)
    assert "another tracer" in (later if second is COUNT else earlier).err
    assert_restored(target)


@pytest.mark.host
def test_a_killed_run_leaves_nothing_while_another_traces_the_same_file(lab):
    target, other = start(lab), start(lab)
    killed, remaining = (attach(lab, each, *COUNT, "check:plain") for each in (target, other))
    killed.process.kill()
    assert_restored(target)
    assert other.do("semaphores") and other.do("fire", 3) and remaining.stop().totals == (3, 0, 0)


def test_a_later_uprobe_of_another_tool_gets_its_hits(lab):
    target = start(lab)
    tracer = attach(lab, target, *COUNT, "check:plain")
    # It counts with a perf event of its own, as other tracers do.
    assert target.do("uprobe") == 0
    wait_until(lambda: "another tracer" in tracer.err, "the jump to make way")
    assert target.do("fire", 10) and target.do("uprobe") == 10
    assert tracer.stop().totals == (10, 0, 0) and tracer.summary["patched_sites"] == 1


@pytest.mark.host
def test_a_debugger_may_break_within_a_jump(lab):
    target = start(lab)
    tracer = attach(lab, target, *COUNT, "check:plain")
    script = ["break *(char *)&plain_site + 1", "break *(char *)&plain_site + 4", "echo ready\\n", *["continue"] * 4, "detach"]
    gdb = lab.target("gdb", "-nx", "-batch", "-iex", "set auto-solib-add off", "-p", target.pid, *(f"-ex={line}" for line in script),
                     stderr=subprocess.DEVNULL)
    while gdb.read_line() != "ready":
        pass
    assert target.do("fire", 3) == 3
    assert re.findall(r"Breakpoint (\d),", gdb.finish()) == ["1", "2", "1", "2"]
    assert tracer.stop().totals == (3, 0, 0) and tracer.summary["patched_sites"] == 1
    assert_restored(target)


def test_a_library_is_patched_at_each_load(lab):
    tracer, puppet = lab.launch("--in-process", "plugin:call", "--", lab.program)
    for number in 1, 2, 3:
        puppet.do("load", 0, str(lab.copy(PROGRAMS / "roomy_plugin")))
        assert puppet.do("call", number)
        puppet.do("unload")
    puppet.finish()
    assert tracer.wait().numbers == [1, 2, 3] and tracer.gaps == []
    assert IN_GUEST or tracer.summary["patched_sites"] == 1


@pytest.mark.alone
def test_a_copy_of_a_patched_site_is_repaired(lab):
    target = start(lab)
    tracer = attach(lab, target, *COUNT, "check:plain")
    assert target.do("copy", 3) == 3 and target.do("fire", 2)
    assert tracer.stop().totals == (2, 0, 0) and tracer.gaps == [("self_check", "moved")]


@pytest.mark.host
def test_a_child_that_is_not_followed_is_left_clean(lab):
    puppet = lab.puppet()
    tracer = lab.trace("--in-process", "demo:hit", "-p", puppet.pid)
    windows = [re.findall(r"(\d+) +/dev/zero", Path(f"/proc/{pid}/maps").read_text()) for pid in (puppet.pid, puppet.do("fork"))]
    assert len(windows[0]) == 1 and windows[0] != windows[1]
    tracer.stop()
    assert_untouched(puppet)


@pytest.mark.alone
@pytest.mark.parametrize("threads, rounds", [(3, 4 if IN_GUEST else 24), pytest.param(0, 12, marks=pytest.mark.host)])
def test_attachments_and_kills_do_no_harm(lab, threads, rounds):
    target = start(lab, *[threads] * bool(threads))
    if not threads:
        target.send("spin")
    commands = [["count", *SOME_PROBES], ["count", "-F", *SOME_PROBES]]
    lab.trace(*commands[0], "--in-process", "-p", target.pid).stop()
    size = sum(foreign_memory(target.pid))
    stress(lab, target.pid, commands, rounds, seed=15, check=lambda: not threads or target.do("rounds", 100))
    # A thread that was preempted in the stub keeps the next run from using its window again.
    assert target.process.poll() is None and 0 < sum(foreign_memory(target.pid)) < (threads + 2) * size
    if threads:
        assert_restored(target)


@pytest.mark.host
def test_the_option_needs_processes(lab):
    assert "add -p PID" in lab.refusal("--in-process", "-b", lab.program, "demo:hit", status=2)
