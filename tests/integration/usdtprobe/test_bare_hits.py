"""`record --in-process` takes a short cut for hits that have only numbers, and records the same."""
import json
import re
import shutil
import signal

import pytest

from recording_lab import record_puppet, replay, start_recorder
from usdt_lab import BUILD, PROGRAMS, ROOT, Puppet, wait_until

pytestmark = pytest.mark.x86

TICK = "demo:tick(long i)"


def patched_totals(recorder):
    assert re.search(r": [1-9]\d* patched", recorder.err)
    return recorder.totals


@pytest.mark.host
@pytest.mark.parametrize("case", ["args_none", "args_twelve", "args_small_types", "constants", "displacement", "every_register",
                                  "floats", "fork_vfork", "high_bytes", "red_zone", "rip_symbol", "sib_base", "signal_handler",
                                  "unreadable"])
def test_each_kind_of_operand(lab, case):
    probe = re.search(r"// probe: (.*)", (ROOT / f"tests/cases/{case}.c").read_text())[1]
    shutil.copytree(BUILD / "tests/cases/plain" / case, lab.folder, dirs_exist_ok=True)
    recorder = start_recorder(lab, "--in-process", "--raw", probe, "--", "./case")
    wanted = [json.loads(line) for line in recorder.wait().out.splitlines()]
    assert patched_totals(recorder) == (len(wanted), 0, 0)
    assert replay(lab, "trace", probe.split("(")[0]).values == wanted


def test_each_new_id_and_name_is_recorded_at_once(lab):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "remapper")]))
    recorder = start_recorder(lab, "--in-process", "remap:identity(long name, long own_tid, long own_uid)", "-p", target.pid)
    recorder.wait_armed()
    assert target.do("identity", 20)
    assert patched_totals(recorder.stop()) == (240, 0, 0)
    hits = replay(lab, "--print", "a=tid == own_tid, b=uid == own_uid, comm", "identity")
    assert hits.values == ([[1, 1, "odd"]] * 3 + [[1, 1, "even"]] * 9) * 20


@pytest.mark.host
def test_a_flood_of_several_threads_is_whole_and_in_order(lab):
    recorder = record_puppet(lab, ["--in-process", TICK], ("ticks", 30000, "4"))
    assert patched_totals(recorder) == (120000, 0, 0)
    by_thread, under_way_until, latest = {}, {}, 0
    for hit in replay(lab, "trace", "tick").hits:
        by_thread.setdefault(hit["tid"], []).append(hit["args"]["i"])
        # Others overtake a hit only while its thread is preempted in it, and so before that thread's next.
        assert hit["time_ns"] >= under_way_until.get(hit["tid"], 0)
        latest = under_way_until[hit["tid"]] = max(latest, hit["time_ns"])
    assert list(by_thread.values()) == [list(range(30000))] * 4


@pytest.mark.host
def test_they_keep_their_place_among_texts_and_tracepoints(lab):
    record_puppet(lab, ["--in-process", TICK, "hit", "tracepoint:syscalls:sys_enter_getppid"],
                  *[("ticks", 2), ("hit", 1, "text"), ("ticks", 1), ("syscalls", 1)] * 50)
    probes = [hit["probe"].split(":")[-1] for hit in replay(lab, "trace", "tick", "hit", "tracepoint:syscalls:sys_enter_getppid").hits]
    assert probes == ["tick", "tick", "hit", "tick", "sys_enter_getppid"] * 50


@pytest.mark.host
def test_a_filter_that_is_a_plain_number_still_chooses_the_spans(lab):
    record_puppet(lab, ["--in-process", "--raw", "--if", "arg0", "begin..end"], *[(verb, n % 3) for n in range(9) for verb in ("begin", "end")])
    assert replay(lab, "latency", "--by", "arg0", "begin..end").counts == {1: 3, 2: 3}


@pytest.mark.host
@pytest.mark.alone
def test_those_that_the_ring_had_no_room_for_are_counted_and_end_no_span(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "--in-process", "--raw", "-p", puppet.pid, "tick", "begin..end").wait_armed()
    recorder.suspend()
    puppet.do("begin", 1)
    puppet.do("ticks", 1000000)
    recorder.process.send_signal(signal.SIGCONT)
    wait_until(lambda: replay(lab, "count", "tick").totals[2], "the loss to be written")
    puppet.do("end", 1)
    delivered, _, lost = patched_totals(recorder.stop())
    assert delivered + lost == 1000002 and lost
    spans = replay(lab, "latency", "begin", "end")
    assert spans.summary["lost"] == lost and not spans.counts.get(())
