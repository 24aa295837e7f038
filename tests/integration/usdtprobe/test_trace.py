"""Streaming: the fields of a hit, order, and the ways in which a run ends."""
import os
import re
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from usdt_lab import HIT, IN_GUEST, PROGRAMS, patched_files, wait_until

MANY = 2000 if IN_GUEST else 20000


def test_fields_of_a_hit(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, HIT)
    tid = puppet.do("thread")
    before = time.monotonic_ns()
    puppet.do("hit", -5, "hello")
    after = time.monotonic_ns()
    puppet.finish()
    hit, summary = tracer.wait().records()
    assert list(hit) == ["type", "time_ns", "pid", "tid", "comm", "provider", "probe", "args"]
    assert before <= hit.pop("time_ns") <= after
    assert hit == {"type": "hit", "pid": puppet.pid, "tid": tid, "comm": "puppet", "provider": "demo",
                   "probe": "hit", "args": {"n": -5, "text": "hello"}}
    assert summary.pop("anchor")["time_ns"] <= before
    assert summary == {"type": "summary", "hits": 1, "delivered": 1, "filtered": 0, "lost": 0}


def test_each_threads_hits_keep_their_order(lab):
    by_thread = {}
    for hit in lab.play(["tick"], ("ticks", MANY // 4, "4")).hits:
        by_thread.setdefault(hit["tid"], []).append(hit["args"]["arg0"])
    assert list(by_thread.values()) == [list(range(MANY // 4))] * 4


def test_overlapping_patterns_report_a_hit_once(lab):
    tracer = lab.play(["hit", "demo:h*", "*:two-*"], ("hit", 1), ("words", 2), ("end", 3))
    assert [(hit["probe"], hit["args"]["arg0"]) for hit in tracer.hits] == [("hit", 1), ("two__words", 2)]


def test_a_lone_hit_shows_without_waiting_for_more(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    for n in 1, 2, 3:
        puppet.do("hit", n)
        tracer.wait_hits(n)
    assert tracer.stop().numbers == [1, 2, 3]


def test_n_stops_at_exactly_n_among_busy_threads(lab):
    puppet = lab.puppet()
    puppet.do("spin")
    puppet.do("spin")
    tracer = lab.run("-p", puppet.pid, "-n", 1000, "tick")
    assert len(tracer.hits) == 1000 and tracer.totals == (1000, 0, 0)


def test_n_counts_hits_that_pass_the_filter(lab):
    tracer = lab.play(["-n", 3, "--if", "arg0 % 10 == 9", "tick"], ("ticks", 1000))
    assert tracer.numbers == [9, 19, 29] and tracer.totals == (3, 27, 0)


def test_d_ends_the_run_and_leaves_the_target(lab):
    puppet = lab.puppet()
    began = time.monotonic()
    assert lab.run("-p", puppet.pid, "-d", "300ms", "hit").totals == (0, 0, 0)
    assert time.monotonic() - began >= 0.3
    assert puppet.do("semaphore") == 0 and patched_files(puppet.pid) == []


@pytest.mark.parametrize("how", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=pytest.mark.host),
                                 pytest.param(signal.SIGHUP, marks=pytest.mark.host)])
def test_a_signal_drains_what_is_there(lab, how):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "tick")
    tracer.process.send_signal(signal.SIGSTOP)
    puppet.do("ticks", 1000)
    tracer.process.send_signal(how)
    assert tracer.stop(signal.SIGCONT).numbers == list(range(1000))


@pytest.mark.host
def test_the_totals_are_what_the_target_fired_when_hits_are_lost(lab):
    fired, puppet = 800_000, lab.puppet()
    tracer = lab.trace("--if", "arg0 % 2", "-p", puppet.pid, "tick", form="text")
    tracer.process.send_signal(signal.SIGSTOP)
    puppet.do("ticks", fired)
    tracer.process.send_signal(signal.SIGCONT)
    delivered, filtered, lost = tracer.stop().totals
    assert (delivered, filtered, lost) == (tracer.out.count("arg0="), fired // 2, fired // 2 - delivered)
    assert f"{lost} lost because they came faster" in tracer.err


def test_a_signal_ends_collection_at_one_instant(lab):
    puppet = lab.puppet()
    puppet.do("spin")
    tracer = lab.trace("-p", puppet.pid, "tick", form="text")
    wait_until(lambda: tracer.out_path.stat().st_size > 1000, "hits")
    delivered, _, lost = tracer.stop().totals
    numbers = [int(number) for number in re.findall(r"arg0=(\d+)\n", tracer.out)]
    assert len(numbers) == delivered
    assert delivered <= numbers[-1] - numbers[0] + 1 <= delivered + lost


def test_a_closed_pipe_ends_the_run(lab):
    puppet = lab.puppet()
    puppet.do("spin")
    tracer = lab.trace("-p", puppet.pid, "tick", stdout=subprocess.PIPE)
    assert tracer.process.stdout.read(10)
    tracer.process.stdout.close()
    assert sum(tracer.wait().totals) > 0 and patched_files(puppet.pid) == []


def test_a_closed_pipe_ends_the_run_with_no_further_hit(lab):
    tracer = lab.trace("-p", lab.puppet().pid, "hit", stdout=subprocess.PIPE)
    tracer.process.stdout.close()
    assert tracer.wait().totals == (0, 0, 0)


def test_several_pids_end_with_the_last(lab):
    first, second, other = lab.puppet(), lab.puppet(), lab.puppet()
    tracer = lab.trace("-p", f"{first.pid},{second.pid},{first.pid}", "hit")
    first.do("hit", 1)
    other.do("hit", 2)
    second.do("hit", 3)
    first.finish()
    second.do("hit", 4)
    second.finish()
    assert [(hit["pid"], hit["args"]["arg0"]) for hit in tracer.wait().hits] == [
        (first.pid, 1), (second.pid, 3), (second.pid, 4)]


@pytest.mark.host
def test_a_trace_file_is_private(lab):
    tracer = lab.play(["-o", "trace.json", "hit"], ("hit", 1), umask=0)
    path = lab.folder / "trace.json"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert tracer.out == "" and len(path.read_text().splitlines()) == 2


@pytest.mark.host
def test_five_thousand_sites(lab):
    crowd = lab.target(lab.copy(PROGRAMS / "crowd"))
    tracer = lab.trace("count", "-p", crowd.pid, "site")
    crowd.finish()
    assert tracer.wait().counts == {"crowd:site": 5000}


@pytest.mark.host
def test_an_idle_tracer_wakes_at_most_ten_times_a_second(lab):
    tracer = lab.trace("-p", lab.puppet().pid, "hit")

    def wake_ups():
        tasks = Path(f"/proc/{tracer.process.pid}/task")
        return sum(int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", (tasks / task / "status").read_text(), re.M)[1])
                   for task in os.listdir(tasks))

    time.sleep(0.3)
    began, before = time.monotonic(), wake_ups()
    time.sleep(1.5)
    assert wake_ups() - before <= 10 * (time.monotonic() - began) + 2
