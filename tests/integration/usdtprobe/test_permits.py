"""What the stub of --in-process does under a permit never faults, and is never out of date."""
import os
from pathlib import Path

import pytest

from patch_lab import await_restored
from usdt_lab import IN_GUEST, PROGRAMS, Puppet

pytestmark = pytest.mark.x86

READ = "remap:read(char *text, long is_there)"
PERHAPS = 2
ROUNDS = 4 if IN_GUEST else 100
# A kernel that can preempt the hook can skip it, so there the kernel makes every copy.
READS_DIRECTLY = os.uname().release < "7" or "preempt=none" in Path("/proc/cmdline").read_text().split()


def attach(lab, *words):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "remapper")]))
    return target, lab.trace("count", "--in-process", *words, "-p", target.pid)


def attach_to_reads(lab, *more_probes):
    return attach(lab, "--by", "text, is_there", READ, *more_probes)


def patched_counts(tracer):
    assert tracer.stop().summary["patched_sites"] and "uses uprobes" not in tracer.err and not tracer.totals[2]
    return tracer.counts


def test_a_page_is_unknown_as_soon_as_it_is_taken_away(lab):
    target, tracer = attach_to_reads(lab)
    ways = ["munmap", "mprotect", "pkey_mprotect", "mmap", "mremap", "brk", "vfork", "constant", *["int80"] * IN_GUEST, "truncate"]
    rounds = target.do("guard", ROUNDS)
    for way in ways:
        assert target.do(way, ROUNDS) == ROUNDS, way
    counts = patched_counts(tracer)
    assert set(counts) == {("here", 1), (None, 0)} and counts[None, 0] == rounds + len(ways) * ROUNDS


@pytest.mark.parametrize("verb, rounds", [("signals", 10 * ROUNDS), ("thread", ROUNDS)])
def test_a_page_may_go_at_any_instruction(lab, verb, rounds):
    target, tracer = attach_to_reads(lab)
    assert target.do(verb, rounds)
    assert {("here", 1)} < set(patched_counts(tracer)) <= {("here", 1), ("here", PERHAPS), (None, PERHAPS)}


@pytest.mark.alone
def test_a_thread_that_is_alone_mostly_reads_without_the_kernel(lab):
    target, tracer = attach_to_reads(lab)
    copies = lab.trace("count", "tracepoint:syscalls:sys_enter_process_vm_readv", "-p", target.pid)
    target.do("munmap", 40)
    assert (copies.stop().totals[0] < patched_counts(tracer)["here", 1] / 2) == READS_DIRECTLY


def test_a_constant_that_is_rewritten_is_read_anew(lab):
    target, tracer = attach_to_reads(lab)
    target.do("rewrite", ROUNDS)
    counts = patched_counts(tracer)
    assert set(counts) == {("here", 1), ("were", 0)} and counts["were", 0] == ROUNDS


def test_each_new_id_and_name_is_seen_at_once(lab):
    target, tracer = attach(lab, "--by", "comm == name, tid == own_tid, uid == own_uid",
                            "remap:identity(char *name, long own_tid, long own_uid)")
    assert target.do("identity", 3 * ROUNDS)
    assert patched_counts(tracer) == {(1, 1, 1): 36 * ROUNDS}


@pytest.mark.host
def test_a_name_that_another_thread_gives_is_seen_at_once(lab):
    target, tracer = attach(lab, "--by", "comm, name", "remap:name(char *name)")
    assert target.do("rename", ROUNDS)
    assert {(comm, name) for comm, name in patched_counts(tracer) if name} == {("odd", "odd"), ("even", "even")}


@pytest.mark.host
def test_a_killed_run_leaves_no_permit(lab):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "remapper")]))
    for _ in range(3):
        tracer = lab.trace("count", "--in-process", "--by", "text", READ, "-p", target.pid)
        target.do("munmap", 10)
        target.send("mprotect 500")
        tracer.process.kill()
        assert target.read_line() == "500"
        await_restored(target.pid)
