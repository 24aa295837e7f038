"""The pages and patches of --in-process get in the way of nothing that a process does with its memory."""
import re
import signal
from pathlib import Path

import pytest

from patch_lab import SYS_READ, await_call, await_restored
from usdt_lab import IN_GUEST, PROGRAMS, Puppet, wait_until

pytestmark = pytest.mark.x86

COUNT = ["count", "--in-process", "landlord:hit"]
SYS_MMAP, SYS_MUNMAP, SYS_MREMAP = 9, 11, 25


def start(lab, plugin=None):
    preload = ["env", f"LD_PRELOAD={lab.copy(PROGRAMS / plugin)}"] if plugin else []
    return Puppet(lab.spawn([*preload, lab.copy(PROGRAMS / "landlord")]))


def attach(lab, target, **settings):
    await_call(target, SYS_READ)
    return lab.trace(*COUNT, "-p", target.pid, **settings)


def assert_counted(tracer, hits, patched):
    assert tracer.stop().totals == (hits, 0, 0) and tracer.gaps == [] and tracer.summary["patched_sites"] == patched


def kilobytes(target, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{target.pid}/status").read_text())[1])


@pytest.mark.host
def test_no_pad_goes_above_a_heap_that_grows_by_sbrk(lab):
    target = start(lab, "sbrk_plugin")
    tracer = attach(lab, target)
    assert target.do("grow") and target.do("fire", 3)
    assert_counted(tracer, 3, patched=0)
    assert "sbrk" in tracer.err


@pytest.mark.parametrize("how", ["launched", pytest.param("attached", marks=pytest.mark.host)])
def test_pads_make_way_for_a_later_library_that_calls_sbrk(lab, how):
    lab.copy(PROGRAMS / "sbrk_plugin")
    if how == "launched":
        tracer, target = lab.launch(*COUNT, "--", lab.copy(PROGRAMS / "landlord"))
    else:
        target = start(lab)
        tracer = attach(lab, target)
    assert target.do("fire", 2) and target.do("load")
    # Only a launch and -F hold a process that loads a library.
    assert target.do("grow") if how == "launched" else wait_until(lambda: target.do("grow"), "the pad to go")
    assert target.do("fire", 3) and target.finish() == ""
    assert tracer.wait().totals == (5, 0, 0) and tracer.summary["patched_sites"] == 1 and "sbrk" in tracer.err


@pytest.mark.alone
@pytest.mark.parametrize("call", [SYS_MMAP, *(pytest.param(call, marks=pytest.mark.host) for call in (SYS_MUNMAP, SYS_MREMAP))])
def test_a_pad_may_be_replaced_under_a_running_thread(lab, call):
    target = start(lab)
    tracer = attach(lab, target)
    assert target.do("replace", 100) and target.do("fire", 1) and "uses uprobes" not in tracer.err
    target.do("start")
    assert target.do("cover", call) and target.do("fire", 100)
    assert_counted(tracer, target.do("stop"), patched=1)
    assert "where ours was" in tracer.err
    await_restored(target.pid)


@pytest.mark.parametrize("ending", ["end", "kill", "uprobes"])
def test_a_copy_that_first_runs_after_the_end_has_no_jump(lab, ending):
    target = start(lab)
    tracer = attach(lab, target)
    target.do("copy")
    if ending == "uprobes":
        target.do("userfaultfd")
    if ending == "kill":
        tracer.process.send_signal(signal.SIGKILL)
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            wait_until(lambda: memory.seek(0x200000000000) and memory.read(2) == b"\x90\x90", "the guardian")
    else:
        assert_counted(tracer, 0, patched=1)
    assert target.do("run", 3) == 3


@pytest.mark.alone
def test_a_copy_of_a_breakpoint_beside_a_jump_is_repaired(lab):
    target = start(lab)
    await_call(target, SYS_READ)
    tracer = lab.trace(*COUNT, "landlord:near", "-p", target.pid)
    assert target.do("copy") == 0 and target.do("run", 3) and target.do("fire", 2)
    assert tracer.stop().totals == (4, 0, 0) and tracer.summary["patched_sites"] == 1 and ("landlord", "moved") in tracer.gaps


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.host)])
def test_code_that_is_moved_in_place_loses_no_hit(lab, ending):
    """A uprobe would, as the kernel knows of none in the new memory."""
    target = start(lab)
    tracer = attach(lab, target)
    assert target.do("fire", 2) and target.do("move") and target.do("fire", 3)
    if ending == signal.SIGINT:
        assert_counted(tracer, 5, patched=1)
    else:
        tracer.process.kill()
    wait_until(lambda: target.do("restored"), "the jump to go")
    assert target.do("fire", 1)


@pytest.mark.host
def test_moved_code_gets_no_breakpoint_in_place_of_its_jump(lab):
    target = start(lab)
    tracer = attach(lab, target)
    assert target.do("move") and target.do("fire", 2) and target.do("userfaultfd")
    assert target.do("restored") and target.do("fire", 3)
    assert tracer.stop().totals == (2, 0, 0) and tracer.gaps == [("landlord", "moved")]


@pytest.mark.host
def test_a_process_that_imports_mlockall_keeps_its_uprobes(lab):
    target = start(lab, "mlockall_plugin")
    tracer = attach(lab, target)
    target.do("fire", 3)
    assert_counted(tracer, 3, patched=0)
    assert "mlockall" in tracer.err


@pytest.mark.host
def test_mlockall_that_comes_unannounced_keeps_none_of_our_memory(lab):
    untraced, target = start(lab), start(lab)
    tracer = attach(lab, target)
    assert target.do("fire", 2) and target.do("lock") == untraced.do("lock") == 0 and target.do("fire", 3)
    assert kilobytes(target, "VmLck") < kilobytes(untraced, "VmLck") + 100
    wait_until(lambda: kilobytes(target, "RssShmem") < 100, "the window to be emptied")
    assert_counted(tracer, 5, patched=1)
    assert "mlockall" in tracer.err


@pytest.mark.alone
def test_the_pause_cuts_no_read_or_write_short(lab):
    target = start(lab)
    target.send("pour")
    patched = [lab.trace(*COUNT, "-p", target.pid).stop().summary["patched_sites"] for _ in range(3 if IN_GUEST else 12)]
    assert target.process.poll() is None and any(patched)


@pytest.mark.host
@pytest.mark.parametrize("is_early", [True, False])
def test_a_process_with_userfaultfd_has_uprobes(lab, is_early):
    target = start(lab)
    assert not is_early or target.do("userfaultfd")
    tracer = attach(lab, target)
    assert target.do("fire", 2) and (is_early or target.do("userfaultfd")) and target.do("fire", 3)
    assert_counted(tracer, 5, patched=not is_early)
    assert "userfaultfd" in tracer.err


@pytest.mark.host
def test_a_process_with_a_shadow_stack_keeps_its_uprobes(lab):
    """Few CPUs have one, so the tracer alone is shown a status that says so."""
    target = start(lab)
    status = re.sub(r"x86_Thread_features.*\n", "", Path(f"/proc/{target.pid}/status").read_text())
    (lab.folder / "status").write_text(status + "x86_Thread_features:\tshstk \nx86_Thread_features_locked:\t\n")
    tracer = attach(lab, target, under=["unshare", "--mount", "sh", "-ec", f'mount --bind status /proc/{target.pid}/status; exec "$0" "$@"'])
    target.do("fire", 3)
    assert_counted(tracer, 3, patched=0)
    assert "shadow stack" in tracer.err


@pytest.mark.host
def test_a_go_program_keeps_its_uprobes(lab):
    tracer = lab.run("count", "--in-process", "func:main.worker.run", "--", lab.copy(PROGRAMS / "functions/growth"))
    assert tracer.totals == (4, 0, 0) and tracer.summary["patched_sites"] == 0 and "Go program" in tracer.err
