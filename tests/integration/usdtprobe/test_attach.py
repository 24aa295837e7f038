"""Which processes are traced: -p, -F, --wait, -b and --cgroup."""
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from usdt_lab import HAS_UPROBE_MULTI, IN_GUEST, PROGRAMS, patched_files, stat_fields, wait_until

BROOD = 20 if IN_GUEST else 300


def test_plain_p_costs_other_users_of_the_file_nothing(lab):
    earlier, traced = lab.puppet(), lab.puppet()
    tracer = lab.trace("-p", traced.pid, "hit")
    for other in earlier, lab.puppet():
        assert patched_files(other.pid) == [] and other.do("hit", 1) == 0
    assert patched_files(traced.pid) == ["puppet"] and traced.do("hit", 2) == 1
    assert tracer.stop().numbers == [2] and tracer.totals == (1, 0, 0)


def test_p_never_stops_its_target(lab):
    puppet = lab.puppet()
    wait_until(lambda: stat_fields(puppet.pid)[0] == "S", "the puppet to wait")
    status = Path(f"/proc/{puppet.pid}/status")
    switches = re.findall(r"ctxt_switches.*", status.read_text())
    lab.trace("-p", puppet.pid, "hit").stop()
    assert re.findall(r"ctxt_switches.*", status.read_text()) == switches


def test_a_stopped_target_stays_stopped(lab):
    puppet = lab.puppet()
    puppet.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: stat_fields(puppet.pid)[0] == "T", "the puppet to stop")
    lab.trace("-p", puppet.pid, "hit").stop()
    assert stat_fields(puppet.pid)[0] == "T"


def test_plain_p_leaves_out_children_and_leaves_nothing_in_them(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("hit", 1)
    child = puppet.do("fork")
    puppet.do("hit", 2)
    assert tracer.stop().numbers == [1]
    assert puppet.do("semaphore") == 0 and patched_files(child) == []


def test_a_threads_id_is_answered_with_its_process(lab):
    puppet = lab.puppet()
    assert f"-p {puppet.pid}" in lab.refusal("-p", puppet.do("thread"), "hit")


def test_a_library_loaded_later_is_picked_up(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "--wait", "plugin:call")
    assert puppet.do("load", 0, str(lab.plugin))
    tracer.wait_live(puppet, "call")
    puppet.do("call", 2)
    assert tracer.stop().later_numbers == [2] and puppet.do("call") == 0


def test_a_pattern_also_covers_a_library_loaded_later(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "[dp]*:*")
    puppet.do("thread")
    puppet.do("load", 0, str(lab.plugin))
    tracer.wait_live(puppet, "call")
    puppet.do("call", 2)
    assert tracer.stop().hits[-1]["provider"] == "plugin"


@pytest.mark.parametrize("from_thread", [False, True], ids=["main", "thread"])
@pytest.mark.parametrize("name", ["puppet", "puppet-lld"], ids=["same", "other"])
def test_p_survives_exec(lab, from_thread, name):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("hit", 1)
    if from_thread:
        puppet.do("thread")
    assert puppet.do("exec", 0, str(lab.copy(PROGRAMS / name))) == puppet.pid
    tracer.wait_live(puppet, "hit")
    puppet.do("hit", 2)
    puppet.finish()
    assert tracer.wait().later_numbers == [1, 2]


def test_p_survives_the_main_threads_exit(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "--wait", "hit", "plugin:call")
    puppet.do("hit", 1)
    puppet.do("thread", 1)
    tracer.wait_live(puppet, "hit")
    puppet.do("load", 0, str(lab.plugin))
    wait_until(lambda: puppet.do("call", 0) and tracer.hits[-1]["probe"] == "call", "a hit in the library")
    puppet.do("hit", 2)
    puppet.do("call", 3)
    puppet.finish()
    assert tracer.wait().later_numbers == [1, 2, 3]


def test_p_attaches_after_the_main_threads_exit(lab):
    puppet = lab.puppet()
    puppet.do("thread", 1)
    wait_until(lambda: stat_fields(puppet.pid)[0] == "Z", "the main thread to exit")
    tracer = lab.trace("-p", puppet.pid, "hit")
    assert puppet.do("hit", 1) == 1
    puppet.finish()
    assert tracer.wait().numbers == [1]


@pytest.mark.parametrize("options", [[], ["-F"]], ids=["plain", "follow"])
def test_a_reused_pid_is_not_traced(lab, options):
    inside, _ = lab.namespace("--pid")
    first, keeper = lab.puppet(under=inside), lab.puppet(under=inside)
    tracer = lab.trace(*options, "-p", f"{first.pid},{keeper.pid}", "hit", under=inside)
    first.do("hit", 1)
    first.finish()
    take_its_pid = f'echo {first.pid - 1} >/proc/sys/kernel/ns_last_pid; "$0"; exit'
    heir = lab.puppet(under=[*inside, "sh", "-c", take_its_pid])
    assert heir.pid == first.pid
    heir.do("hit", 2)
    keeper.do("hit", 3)
    keeper.finish()
    assert tracer.wait().numbers == [1, 3]


def test_follow_has_no_gap_after_a_fork_and_no_outsider(lab):
    puppet, outsider = lab.puppet(), lab.puppet()
    tracer = lab.trace("-F", "-p", puppet.pid, "hit")
    outsider.do("brood", 5, "outside")
    outsider.do("hit", -1, "outside")
    puppet.do("brood", BROOD, "inside")
    puppet.finish()
    assert sorted(tracer.wait().values) == [[n, "inside"] for n in range(BROOD)]
    assert len({hit["pid"] for hit in tracer.hits}) == BROOD and tracer.totals == (BROOD, 0, 0)


def test_follow_takes_in_present_descendants_but_no_ancestor(lab):
    puppet = lab.puppet()
    child = puppet.do("fork")
    puppet.do("fork")
    puppet.do("thread")
    great_grandchild = puppet.do("fork")
    tracer = lab.trace("-F", "-p", child, "hit")
    puppet.do("hit", 1)
    for _ in range(3):
        puppet.do("exit")
    puppet.do("hit", 2)
    assert [(hit["pid"], hit["args"]["arg0"]) for hit in tracer.wait().hits] == [(great_grandchild, 1)]


def test_follow_lasts_until_the_last_descendant_exits(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-F", "-p", puppet.pid, "hit")
    daemon = puppet.do("daemon")
    puppet.process.wait()
    puppet.do("sleep", 300)
    puppet.do("hit", 1)
    puppet.finish()
    assert [hit["pid"] for hit in tracer.wait().hits] == [daemon]


@pytest.mark.alone
def test_follow_finds_probes_that_only_a_new_child_has(lab):
    shell = lab.puppet(under=["sh", "-c", 'echo $$; read go; "$0"; exit'])
    tracer = lab.trace("-F", "--wait", "-p", shell.pid, "demo:hit")
    shell.send()
    child = int(shell.read_line())
    assert shell.do("hit") == 1
    shell.finish()
    assert [hit["pid"] for hit in tracer.wait().hits] == [child] and tracer.gaps == []


@pytest.mark.parametrize("name", ["puppet", "puppet-lld"])
def test_b_traces_every_user_of_the_file_now_or_later(lab, name):
    program = lab.copy(PROGRAMS / name)
    earlier = lab.puppet(program)
    tracer = lab.trace("-b", f"./{name}", "hit")
    later, of_a_copy = lab.puppet(program), lab.puppet(lab.copy(program, "copy"))
    assert [puppet.do("hit") > 0 for puppet in (earlier, later, of_a_copy)] == [True, True, False]
    earlier.finish()
    assert [hit["pid"] for hit in tracer.stop().hits] == [earlier.pid, later.pid]
    assert later.do("semaphore") == 0 and patched_files(later.pid) == []


def test_b_narrows_p_to_one_file(lab):
    puppet = lab.puppet()
    puppet.do("load", 0, str(lab.plugin))
    tracer = lab.trace("-p", puppet.pid, "-b", "plugin", "*")
    assert (puppet.do("hit", 1), puppet.do("call", 2)) == (0, 1)
    assert tracer.stop().numbers == [2]


def test_b_with_p_means_the_file_that_the_process_has_though_it_was_upgraded(lab):
    puppet = lab.puppet()
    os.replace(shutil.copy(PROGRAMS / "puppet-lld", lab.folder), lab.program)
    tracer = lab.trace("-p", puppet.pid, "-b", lab.program, "hit")
    puppet.do("hit", 1, "old")
    assert tracer.stop().values == [[1, "old"]]


@pytest.mark.alone
def test_cgroup_covers_its_subtree_now_and_later(lab, cgroup):
    top, inner, outsider = lab.puppet_in(cgroup), lab.puppet_in(cgroup / "inner"), lab.puppet()
    tracer = lab.trace("--cgroup", cgroup, "hit")
    (cgroup / "later").mkdir()
    later = lab.puppet_in(cgroup / "later")
    for n, puppet in enumerate([top, inner, outsider, later]):
        puppet.do("hit", n)
    other_program = lab.puppet_in(cgroup, lab.copy(PROGRAMS / "puppet-lld"))
    other_program.do("hit", 4)
    assert tracer.stop().numbers == [0, 1, 3, 4] and tracer.gaps == []


def test_cgroup_follows_moves_in_and_out(lab, cgroup):
    leaver, joiner = lab.puppet_in(cgroup / "inner"), lab.puppet_in(cgroup)
    tracer = lab.trace("--cgroup", cgroup / "inner", "hit")
    leaver.do("hit", 1)
    joiner.do("hit", 2)
    (cgroup / "inner/cgroup.procs").write_text(str(joiner.pid))
    (cgroup / "cgroup.procs").write_text(str(leaver.pid))
    leaver.do("hit", 3)
    joiner.do("hit", 4)
    assert tracer.stop().numbers == [1, 4]


@pytest.mark.host
def test_a_folder_that_is_no_cgroup(lab):
    assert "cgroup" in lab.refusal("--cgroup", lab.folder, "hit")


@pytest.mark.host
@pytest.mark.alone
def test_a_thousand_processes(lab):
    puppet = lab.puppet()
    pids = [puppet.do("fork") for _ in range(300)]
    by_pid = lab.trace("count", "-p", ",".join(map(str, pids)), "hit")
    tracer = lab.trace("count", "--by", "pid", "-F", "-p", puppet.pid, "hit")
    puppet.do("brood", 1000)
    puppet.do("hit")
    assert len(tracer.stop().counts) == 1001 and by_pid.stop().counts == {"demo:hit": 1}


@pytest.mark.alone
def test_follow_misses_nothing_right_after_the_main_threads_exit(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-F", "-p", puppet.pid, "tick")
    puppet.send("thread 1\nticks 100")
    puppet.finish()
    assert tracer.wait().numbers == list(range(100)) and tracer.gaps == []


@pytest.mark.alone
def test_p_misses_hits_after_the_main_threads_exit_only_with_perf_events(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "tick")
    puppet.send("thread 1\nticks 100")
    puppet.finish()
    numbers = tracer.wait().numbers
    if HAS_UPROBE_MULTI:
        assert numbers == list(range(100)) and tracer.gaps == []
    else:
        # The gap begins a moment after the main thread has woken the other, which may have fired by then.
        first_missed = min(set(range(101)) - set(numbers))
        assert numbers == [*range(first_missed), *range(first_missed + 100 - len(numbers), 100)]
        assert tracer.gaps == [("puppet", "leaderless")]


@pytest.mark.alone
def test_a_thread_that_ends_the_process_inside_the_main_threads_exit_hides_no_gap(lab):
    """The thread that joins the main one runs, and exits, before the kernel has announced the first exit."""
    puppet = lab.puppet(under=["taskset", "-c", min(os.sched_getaffinity(0)), "chrt", "--fifo", 1])
    tracer = lab.trace("-p", puppet.pid, "tick")
    puppet.send("thread 1 preempt\nticks 100\nexit 0")
    puppet.finish()
    if HAS_UPROBE_MULTI:
        assert tracer.wait().numbers == list(range(100)) and tracer.gaps == []
    else:
        assert tracer.wait().gaps == [("puppet", "leaderless")]


def test_an_ordinary_exit_with_threads_announces_no_loss(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    for step in ("thread", 0), ("hit",):
        puppet.do(*step)
    puppet.send("exit 0")
    assert tracer.wait().totals == (1, 0, 0) and "missed" not in tracer.err


def test_following_ends_although_nobody_reaps_the_target(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-F", "-p", puppet.pid, "hit")
    puppet.do("hit")
    puppet.process.stdin.close()
    assert tracer.wait().totals == (1, 0, 0)
