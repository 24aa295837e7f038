"""Kernel tracepoints as a source. Only guests trace the whole system."""
import subprocess
import sys
from pathlib import Path

import pytest

SYS_ENTER = "tracepoint:raw_syscalls:sys_enter"


def getppid_number(lab):
    return lab.puppet().do("syscalls", 0)


def test_a_target_narrows_a_tracepoint(lab):
    puppet, other = lab.puppet(), lab.puppet()
    tracer = lab.trace("count", "--by", "id,pid", "-p", puppet.pid, SYS_ENTER)
    number = puppet.do("syscalls", 500)
    other.do("syscalls", 7)
    counts = tracer.stop().counts
    assert counts[number, puppet.pid] == 500 and {pid for _, pid in counts} == {puppet.pid}


@pytest.mark.x86
@pytest.mark.host
def test_a_32_bit_programs_system_calls_have_their_own_names(lab):
    source = ".globl _start; _start: mov $20, %eax; int $0x80; mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
    subprocess.run(["gcc", "-m32", "-nostdlib", "-static", "-o", lab.folder / "old", "-x", "assembler", "-"],
                   input=source, text=True, check=True)
    rows = lab.run("count", "--by", "id,call=syscall(id)", SYS_ENTER, "--", "sh", "-c", "./old; echo >/dev/null").rows
    named = {(row["key"]["id"], row["names"]["id"]) for row in rows}
    assert {(20, "getpid"), (1, "exit"), (1, "write")} <= named and (20, "writev") not in named
    assert all(row["key"]["call"] == row["names"]["id"] for row in rows)
    # Each of these calls is missing from one of the two ABIs.
    condition = 'syscall(id) == "newfstatat" || id == fstatat64 || id == getpid'
    rows = lab.run("count", "--if", condition, "--by", "id", SYS_ENTER, "--", "sh", "-c", "./old; test -e /").rows
    assert {row["names"]["id"] for row in rows} == {"newfstatat", "getpid"}


def test_fields_have_their_names_and_strings(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "tracepoint:sched:sched_process_exec")
    puppet.do("exec", 0, str(lab.program))
    (hit,) = tracer.stop().hits
    assert (hit["provider"], hit["probe"], hit["pid"]) == ("sched", "sched_process_exec", puppet.pid)
    assert hit["args"] == {"filename": str(lab.program), "pid": puppet.pid, "old_pid": puppet.pid}


def test_a_filter_on_a_character_array(lab):
    tracer = lab.play(["--if", 'newcomm ~ "b*"', "--print", "oldcomm,newcomm", "tracepoint:task:task_rename"],
                      ("comm", 0, "alpha"), ("comm", 0, "beta"))
    assert tracer.values == [["alpha", "beta"]] and tracer.totals == (1, 1, 0)


def test_latency_between_tracepoints(lab):
    number = getppid_number(lab)
    tracer = lab.play(["latency", "--if", f"id == {number}", SYS_ENTER, "tracepoint:raw_syscalls:sys_exit"], ("syscalls", 100))
    assert [row["count"] for row in tracer.rows] == [100]


def test_tracepoints_and_markers_share_a_run(lab):
    tracer = lab.play(["hit", "tracepoint:task:task_rename"], ("hit",), ("comm", 0, "other"), ("hit",))
    assert [hit["probe"] for hit in tracer.hits] == ["hit", "task_rename", "hit"]


def test_a_launch_narrows_a_tracepoint(lab):
    tracer = lab.run("count", "--by", "id", SYS_ENTER, "--", lab.program, "syscalls 33")
    assert tracer.counts[getppid_number(lab)] == 33


@pytest.mark.guest
def test_system_calls_by_program_with_no_tracefs_mounted(lab):
    mounts = Path("/proc/self/mounts")
    before = mounts.read_text()
    assert " tracefs " not in before
    puppet = lab.puppet()
    puppet.do("comm", 0, "caller")
    tracer = lab.trace("count", "--by", "comm", SYS_ENTER)
    puppet.do("syscalls", 1000)
    assert mounts.read_text() == before
    assert 1000 <= tracer.stop().counts["caller"] <= 1100 and len(tracer.counts) > 1
    assert mounts.read_text() == before


@pytest.mark.guest
def test_a_system_calls_string_argument(lab):
    tracer = lab.trace("--if", 'str(filename) ~ "*/wanted"', "--print", "str(filename)", "tracepoint:syscalls:sys_enter_openat")
    (lab.folder / "wanted").write_text("")
    assert tracer.stop().values == [[f"{lab.folder}/wanted"]]


@pytest.mark.guest
def test_streaming_system_calls_does_not_feed_on_its_own(lab):
    tracer = lab.run("-d", "300ms", SYS_ENTER)
    assert tracer.process.pid not in {hit["pid"] for hit in tracer.hits}


@pytest.mark.host
def test_list(lab):
    assert "sched_process_exec" in lab.run("list", "tracepoint:sched:sched_process_e*", form=None).out


@pytest.mark.host
def test_an_unknown_tracepoint_or_field(lab):
    pid = lab.puppet().pid
    assert "sys_entr" in lab.refusal("-p", pid, "tracepoint:raw_syscalls:sys_entr")
    assert "nonsense" in lab.refusal("-p", pid, "--if", "nonsense > 1", SYS_ENTER, status=2)


@pytest.mark.host
def test_a_listed_line_can_be_typed_back_but_no_other_signature(lab):
    line = lab.run("list", "tracepoint:task:task_rename", form=None).out.strip()
    assert lab.play(["--print", "newcomm", line], ("comm", 0, "other")).values == [["other"]]
    assert "takes no signature" in lab.refusal("-p", lab.puppet().pid, "tracepoint:task:task_rename(int n)")


def test_system_call_arguments_keep_their_sign(lab):
    script = "import os, time; time.clock_getres(-6); os.posix_fadvise(os.open('/bin/sh', 0), -7, 0, 0)"
    calls = [f"tracepoint:syscalls:sys_enter_{name}" for name in ("clock_getres", "fadvise64*")]
    # A kernel may refuse the negative offset, but only after the tracepoint has seen it.
    clock, advice = lab.run(*calls, "--", "sh", "-c", '"$@" || :', "sh", sys.executable, "-I", "-S", "-c", script).hits
    assert clock["args"]["which_clock"] == -6 and advice["args"]["offset"] == -7
