"""--stack with --breakdown cpu: where spans slept, and who woke them. See programs/sleeper.c."""
import json
import re
import signal
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from recording_lab import replay, start_recorder
from usdt_lab import IN_GUEST, MS, PROGRAMS, ROOT, children

WORK = "work(char *name)"
SLEEPS = ["--breakdown", "cpu", "--stack"]
TIMER, UNKNOWN = {"kind": "timer"}, {"kind": "unknown"}


def start(lab, words, script, form="json", under=(), tracer_under=()):
    sleeper = lab.target(*under, lab.copy(PROGRAMS / "sleeper"), *script.split())
    own_pid = int(sleeper.read_line().split()[1])
    pid = children(sleeper.pid)[0] if under and not tracer_under else own_pid
    return sleeper, lab.trace(*words, *SLEEPS, "-p", pid, form=form, under=tracer_under)


def play(lab, words, script, **settings):
    """The tracer, and the ids of the sleeper's children and threads by their names."""
    sleeper, tracer = start(lab, words, script, **settings)
    ids = {name: int(number) for name, number in map(str.split, sleeper.finish().splitlines())}
    return tracer.wait(), {"main": sleeper.pid, **ids}


def sleeps_in(function, record):
    """(count, waker) of the sleeps below a function. A thread may also sleep elsewhere, for a page."""
    assert sum(sleep["sum"] for sleep in record["sleeps"]) == record["parts"]["sleeping"]["sum"]
    found = [sleep for sleep in record["sleeps"] if function in sleep["stack"]]
    assert all(sleep["stack"][-1] == "main" for sleep in found)
    return [(sleep["count"], sleep["waker"]) for sleep in found if re.search(r"(read|sleep)\b", " ".join(sleep["stack"]))]


def naps_of(record):
    """A host's kernel may run no BPF in the task that a timer's interrupt lands on. The guests' kernels tell of each."""
    found = sleeps_in("nap", record)
    assert [waker for _, waker in found if IN_GUEST or waker != UNKNOWN] == [TIMER] * bool(found)
    return sum(count for count, _ in found)


def process(name, pid):
    return {"kind": "process", "name": name, "pid": pid, "tid": pid}


def test_each_row_has_its_stacks_and_wakers(lab):
    tracer, ids = play(lab, ["latency", WORK, "--by", "name"], "nap thread network nap nest")
    rows = {row["key"]["name"]: row for row in tracer.rows}
    # The timer's interrupt lands on a child that spins, and the network's on the one that sends.
    assert naps_of(rows["nap"]) == 6 and rows["nap"]["parts"]["sleeping"]["sum"] > 0
    assert sleeps_in("await", rows["network"]) == [(1, {"kind": "interrupt", "name": "network"})]
    assert sleeps_in("await", rows["thread"]) == [
        (1, {"kind": "process", "name": "sleeper", "pid": ids["main"], "tid": ids["worker"], "thread": "worker"})]
    waits = [(1, process("helper", ids["helper"]))]
    assert [(naps_of(rows[name]), sleeps_in("await", rows[name])) for name in ("first", "second", "nest")] == [
        (3, []), (0, waits), (3, waits)]
    assert tracer.totals == (14, 0, 0) and tracer.summary["lost_sleep_ns"] == 0


@pytest.mark.host
@pytest.mark.parametrize("words, names", [
    (["latency", "--over", "0"], ["first", "second", "nest"]),
    (["latency", "--slowest", "1"], ["nest"]),
    (["latency", "--over", "0", "--if", 'name == "second"'], ["second"]),
    (["flow", "--over", "10ms"], ["nest", "first", "second"]),
])
def test_single_spans(lab, words, names):
    tracer, ids = play(lab, [*words, WORK], "nest")
    waits = [(1, process("helper", ids["helper"]))]
    right = {"first": (3, []), "second": (0, waits), "nest": (3, waits)}
    assert [(span["args"]["name"], naps_of(span), sleeps_in("await", span)) for span in tracer.records("span")] == [
        (name, *right[name]) for name in names]


def test_a_system_call_as_the_span(lab):
    tracer, _ = play(lab, ["latency", "syscall:clock_nanosleep"], "nap")
    assert naps_of(tracer.rows[0]) == 3


def close_hooks(tracer, *tracepoints):
    """Makes any kernel leave out these events."""
    for tracepoint in tracepoints:
        (link,) = (info.name for info in Path(f"/proc/{tracer.process.pid}/fdinfo").iterdir()
                   if f"tp_name:\t{tracepoint}\n" in info.read_text())
        subprocess.run(["gdb", "-nx", "-batch", "-readnever", "-p", str(tracer.process.pid), "-ex", f"call (int)close({link})"],
                       check=True, capture_output=True)


@pytest.mark.host
@pytest.mark.parametrize("tracepoints", [["sched_wakeup"], ["sched_waking"], ["sched_waking", "sched_wakeup"]])
def test_a_wakeup_that_the_kernel_does_not_tell_of_still_ends_a_sleep(lab, tracepoints):
    sleeper, tracer = start(lab, ["latency", WORK, "--by", "name"], "nest")
    close_hooks(tracer, *tracepoints)
    helper = process("helper", int(sleeper.finish().split()[1]))
    rows = {row["key"]["name"]: row for row in tracer.wait().rows}
    assert sleeps_in("await", rows["second"]) == [(1, UNKNOWN if "sched_waking" in tracepoints else helper)]
    assert sum(count for count, _ in sleeps_in("nap", rows["first"])) == 3
    assert rows["first"]["parts"]["sleeping"]["sum"] > 20 * MS and tracer.summary["lost_sleep_ns"] == 0


def causes(record):
    """Each tracer has its own readings of the clock, and so its own idea of where a wait for a page falls."""
    return sorted((sleep["stack"], sleep["count"], sorted(sleep["waker"].items())) for sleep in record["sleeps"]
                  if re.search(r"(read|sleep)\b", " ".join(sleep["stack"])))


def test_a_recording_has_the_sleeps_of_a_live_run(lab):
    (lab.folder / "questions").write_text(f"rows: latency '{WORK}' --by name --breakdown cpu --stack\n"
                                          f"trees: flow '{WORK}' --breakdown cpu --stack\n")
    sleeper = lab.target(lab.copy(PROGRAMS / "sleeper"), "nap", "thread", "network", "nap", "nest")
    sleeper.read_line()
    recorder = start_recorder(lab, "--breakdown", "cpu", "--lines", "-p", sleeper.pid, WORK).wait_armed()
    live = lab.trace("run", "questions", "-p", sleeper.pid)
    sleeper.finish()
    recorder.wait()

    def answers(tracer):
        return ({row["key"]["name"]: causes(row) for row in tracer.rows},
                [(span["args"]["name"], causes(span)) for span in tracer.records("span")])

    replayed = replay(lab, "run", "questions")
    assert answers(replayed) == answers(live.wait())
    assert [naps_of(row) for row in replayed.rows if row["key"]["name"] == "nap"] == [6]
    assert [summary["lost_sleep_ns"] for summary in replayed.records("summary")] == [0, 0]
    assert re.search(r"\n +nap at \S*sleeper\.c:\d+", replay(lab, "latency", WORK, "--breakdown", "cpu", "--lines", form="text").out)


def test_a_slow_span_saves_its_sleeps(lab):
    lab.run("record", "-o", "saved", "--last", "1m", "--over", "1ms", *SLEEPS, WORK, "--", lab.copy(PROGRAMS / "sleeper"), "nap", "nap", form=None)
    assert naps_of(lab.run("latency", "work", *SLEEPS, "-r", "saved").rows[0]) == 6


@pytest.mark.host
def test_a_kept_recording_still_has_its_sleeps(lab):
    """It was made by: record --breakdown cpu --stack 'work(char *name)' -- sleeper thread network nest"""
    reader = lab.run("latency", "work", "--by", "name", *SLEEPS, "-r", ROOT / "tests/recordings/sleeps.rec")
    rows = {row["key"]["name"]: row for row in reader.rows}
    assert sleeps_in("nap", rows["nest"]) == sleeps_in("nap", rows["first"]) == [(3, TIMER)]
    assert sleeps_in("await", rows["network"]) == [(1, {"kind": "interrupt", "name": "network"})]
    assert sleeps_in("await", rows["thread"]) == [(1, {"kind": "process", "name": "sleeper", "pid": 16994, "tid": 17000, "thread": "worker"})]


@pytest.mark.host
def test_merged_recordings_keep_the_sleeps_of_equal_tids_apart(lab):
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    sleeper = lab.copy(PROGRAMS / "sleeper")
    recorders = [lab.start("record", "-o", word, *SLEEPS, WORK, "--", sleeper, *[word] * 20, form=None, under=inside)
                 for word in ("nap", "network")]
    for recorder in recorders:
        recorder.wait()
    rows = {row["key"]["name"]: row for row in lab.run("latency", "work", "--by", "name", *SLEEPS, "-r", "nap", "-r", "network").rows}
    assert (naps_of(rows["nap"]), sleeps_in("await", rows["nap"])) == (60, [])
    assert (sleeps_in("nap", rows["network"]), sleeps_in("await", rows["network"])[0][0]) == ([], 20)
    events = json.loads(lab.run("latency", "work", "-r", "nap", "-r", "network", form="trace").out)["traceEvents"]
    threads = {event["name"]: (event["pid"], event["tid"]) for event in events if event["ph"] == "X"}
    assert threads["nap"][0] != threads["network"][0]
    names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    assert all(names[pid] == f"pid {tid} on {socket.gethostname()}" for pid, tid in threads.values())


@pytest.mark.host
def test_pids_are_those_of_the_tracers_namespace(lab):
    inside, _ = lab.namespace("--pid")
    tracer, ids = play(lab, ["latency", WORK], "child", under=inside, tracer_under=inside)
    assert sleeps_in("await", tracer.rows[0]) == [(1, process("helper", ids["helper"]))]
    tracer, ids = play(lab, ["latency", WORK], "child", under=inside)
    ((_, waker),) = sleeps_in("await", tracer.rows[0])
    assert waker["name"] == "helper" and waker["pid"] != ids["helper"]


@pytest.mark.host
def test_as_text_and_as_pictures(lab):
    tracer, ids = play(lab, ["latency", WORK, "--by", "name"], "child", form="text")
    assert re.search(rf"\n    slept \S+s x1, woken by helper \(pid {ids['helper']}\)\n( {{8}}\S+\n)+ {{8}}await\n", tracer.out)
    tracer, _ = play(lab, ["latency", WORK, "--by", "name"], "nap", form="folded")
    (weight,) = re.findall(r"^nap;main;\S*nap;\S*sleep\S*;woken by a timer (\d+)$", tracer.out, re.M)
    assert int(weight) > MS
    tracer, _ = play(lab, ["latency", WORK], "nap", form="svg")
    assert any(text.startswith("woken by a timer") for text in ElementTree.fromstring(tracer.out).itertext())


@pytest.mark.host
@pytest.mark.alone
def test_sleeps_that_overrun_the_ring_lose_their_stacks_and_nothing_else(lab):
    sleeper, tracer = start(lab, ["latency", WORK], "flood")
    tracer.suspend()
    sleeper.finish()
    (row,) = tracer.stop(signal.SIGCONT).rows
    lost = [sleep for sleep in row["sleeps"] if sleep["stack"] is None]
    assert sum(sleep["sum"] for sleep in row["sleeps"]) == row["parts"]["sleeping"]["sum"]
    assert 0 < sum(sleep["sum"] for sleep in lost) == tracer.summary["lost_sleep_ns"] and "of sleep were lost" in tracer.err
    assert lost[0]["waker"]["name"] == "sleeper" and tracer.totals == (2, 0, 0)


@pytest.mark.host
@pytest.mark.parametrize("words", [["--format", "prometheus"], ["--format", "trace"]])
def test_outputs_without_a_place_for_them_are_refused(lab, words):
    assert "stacks of sleeps" in lab.refusal("latency", WORK, *SLEEPS, *words, "--", "true", status=2)
