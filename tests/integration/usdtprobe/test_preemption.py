"""While a thread is preempted within a BPF program, newer kernels skip that program for the others on its CPU."""
import os

import pytest

from usdt_lab import IN_GUEST, PROGRAMS, Puppet, wait_until

pytestmark = pytest.mark.alone

HIT = "jostle:hit(char *text)"
# Of the guests, only the one with the newest kernel can preempt our programs.
ROUNDS = 200 if not IN_GUEST else 40 if os.uname().release >= "7" else 8


def jostler(lab, callers):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "jostler")]))
    target.do("jostle", callers)
    return target


@pytest.mark.parametrize("tracepoint", ["syscalls:sys_enter_getppid", "syscalls:sys_exit_getppid"])
def test_each_system_call_is_counted(lab, tracepoint):
    target = jostler(lab, 2)
    tracer = lab.trace("count", f"tracepoint:{tracepoint}", "-p", target.pid)
    calls = target.do("call", 5 * ROUNDS)
    assert tracer.stop().totals == (calls, 0, 0) and tracer.gaps == []


@pytest.mark.parametrize("options", [[], pytest.param(["--in-process"], marks=pytest.mark.x86)])
def test_each_child_is_followed(lab, options):
    target = jostler(lab, 0)
    tracer = lab.trace("count", *options, "--by", "text", HIT, "-F", "-p", target.pid)
    assert target.do("fork", 4 * ROUNDS) == 4 * ROUNDS
    assert tracer.stop().counts == {"on the heap": 4 * ROUNDS} and tracer.gaps == []


@pytest.mark.x86
def test_each_new_seccomp_filter_is_seen(lab):
    target = jostler(lab, 2)
    tracer = lab.trace("count", "--in-process", "--by", "text", HIT, "-F", "-p", target.pid)
    assert target.do("sandbox", ROUNDS) == ROUNDS
    assert tracer.stop().counts == {"on the heap": 2 * ROUNDS} and tracer.summary["patched_sites"]


@pytest.mark.host
def test_hits_that_the_kernel_skips_are_a_gap(lab):
    """A timer that interrupts our program at one tracepoint cannot run it at another."""
    target = jostler(lab, 0)
    tracer = lab.trace("count", "tracepoint:raw_syscalls:sys_enter", "tracepoint:timer:hrtimer_expire_entry", "-F", "-p", target.pid)
    target.do("jostle", 1)
    wait_until(lambda: "the kernel skipped some" in tracer.err, "a timer to interrupt the program")
    assert tracer.stop().gaps == [("tracepoints", "skipped")]
