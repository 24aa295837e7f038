"""`record`, and the commands that read its file."""
import json
import os
import random
import re
import resource
import shlex
import signal
import subprocess
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest

from recording_lab import answers, record_puppet, replay, start_recorder
from test_manual import examples, page, run, steady_lines
from usdt_lab import AS_NOBODY, BEGIN, BUILD, HIT, MS, NOBODY, PROGRAMS, ROOT, stat_fields, wait_until
from usdt_screen import open_screen

KEPT = ROOT / "tests/recordings"
WORDS = ["apple", "Apricot", "select 1", "select  22", "b\"e\nrry", "日本語", "", "x" * 5000, "x" * 5000 + "y"]


def leave_arguments_undeclared(lab):
    subprocess.run(["strip", "--strip-debug", lab.program], check=True)


def random_number(chance, names):
    name, constant = chance.choice(names), chance.randint(1, 9)
    return chance.choice([name, f"{name} % {constant}", f"(s8){name}", f"{name} >> {constant % 4}", f"-{name} * {constant}",
                          f"({name} > {constant} ? {name} : tid - pid)"])


def random_text(chance, text):
    return chance.choice([text, f"str({text}, {chance.randint(0, 7)})", f"shape({text})", "comm", "probe"])


def random_filter(chance, numbers, text):
    return chance.choice([f"{random_number(chance, numbers)} > {chance.randint(-5, 20)}", f'{text} ~ "[aA]p*"',
                          f'{text} != "apple" && uid == 0', f'{text} == "" || {chance.choice(numbers)} & 1'])


def random_question(chance):
    probe, numbers, text = chance.choice([
        (HIT, ["n", "arg0"], "text"), ("demo:hit", ["arg0"], "str(arg1)"), (BEGIN, ["id"], "text"),
        ("demo:typed", [f"arg{n}" for n in range(5)], "comm")])
    kind = chance.choice(["trace", "count", "hist", "latency", "flow"])
    if kind in ("latency", "flow"):
        probe, numbers, text = f"{BEGIN}..demo:end", ["id", "end.arg0"], "text"
    fields = f"a={random_number(chance, numbers)},b={random_text(chance, text)}"
    words = [kind, probe, "--print" if kind in ("trace", "flow") else "--by", fields]
    if chance.random() < 0.5:
        words += ["--if", random_filter(chance, numbers, text)]
    if kind in ("count", "hist"):
        words += ["--sum" if kind == "count" else "--of", random_number(chance, numbers)]
    if kind in ("trace", "count") and probe != BEGIN and chance.random() < 0.4:
        words[3] += ",c=outer.id"
        words += ["--during", f"{BEGIN}..demo:end"]
    if kind != "flow" and chance.random() < 0.2:
        words.append("--stack")
    return shlex.join(words)


def random_work(chance, puppet):
    open_ids = []
    puppet.do("hit", 1, "first")
    for number in range(400):
        verb = chance.choice(["hit", "typed", "begin", "end"])
        if verb == "begin":
            open_ids.append(number)
        if verb != "end":
            puppet.do(verb, number if verb == "begin" else chance.randint(-300, 300), chance.choice(WORDS[:7 + 2 * (number % 9 == 0)]))
        elif open_ids:
            puppet.do("end", open_ids.pop())


@pytest.mark.host
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_questions_get_the_live_answers(lab, seed):
    chance = random.Random(seed)
    questions = [random_question(chance) for _ in range(40)]
    (lab.folder / "questions").write_text("".join(f"q{n}: {line}\n" for n, line in enumerate(questions)))
    if seed > 1:
        leave_arguments_undeclared(lab)
    puppet = lab.puppet()
    recorder = start_recorder(lab, "--stack", "-p", puppet.pid, "hit", "typed", "begin..end").wait_armed()
    live = lab.trace("run", "questions", "-p", puppet.pid)
    random_work(chance, puppet)
    puppet.finish()
    assert recorder.wait().totals[1:] == (0, 0)
    expected, replayed = answers(live.wait()), answers(replay(lab, "run", "questions"))
    for n, line in enumerate(questions):
        assert replayed[f"q{n}"] == expected[f"q{n}"], line
    assert sum(len(records) > 1 for records in expected.values()) > 30


@pytest.mark.host
@pytest.mark.parametrize("case", ["string_wide", "string_counted", "string_edge", "string_invalid", "string_guessed",
                                  "string_escapes", "floats", "args_twelve", "args_small_types", "constants", "unreadable",
                                  "i386_memory"])
def test_each_kind_of_argument_reads_as_it_does_live(lab, case):
    probe = re.search(r"// probe: (.*)", (ROOT / f"tests/cases/{case}.c").read_text())[1]
    target = lab.target(lab.copy(BUILD / f"tests/cases/plain/{case}/case"))
    recorder = start_recorder(lab, "-p", target.pid, probe).wait_armed()
    live = lab.trace("-p", target.pid, probe)
    target.send()
    target.finish()
    recorder.wait()
    assert answers(replay(lab, "trace", probe.split("(")[0])) == answers(live.wait()) and live.hits


@pytest.mark.host
def test_structs_and_formats_are_asked_for_as_they_were_printed(lab):
    declarations = ["--sig", lab.copy(Path(__file__).parent / "programs/kitchen.d")]
    printed = "order=*order,dish=*dish,at=sockaddr(peer),by=sym(cook),why=errno(order->minutes[0])"
    asked = "whole=* order,order->guest,order->minutes[1],cents=(int)(order->price * 100),*dish,sockaddr(peer),sym(cook),hex(order->id)"
    kitchen = lab.copy(PROGRAMS / "kitchen")
    start_recorder(lab, *declarations, "--print", printed.replace("order=", "o=").replace("dish=", "d="), "order", "--", kitchen).wait()
    live = lab.run(*declarations, "--print", asked, "--if", "order->course != DESSERT", "order-start", "--", kitchen)
    replayed = replay(lab, "trace", "--print", asked, "--if", "order->course != DESSERT", "order-start")
    assert [(hit["args"], hit["names"]) for hit in replayed.hits] == [(hit["args"], hit["names"]) for hit in live.hits]
    assert replay(lab, "count", "--by", "d,at,why,o.minutes", "order-start").counts == {("soup", "127.0.0.1:8080", "EIO", (5, 10)): 6}


def test_functions_pair_by_their_frames_after_exceptions(lab):
    target = lab.target(lab.copy(PROGRAMS / "throw"), "wait")
    assert target.read_line() == "READY"
    functions = "func:level*,func:main"
    (lab.folder / "questions").write_text("calls: count 'func:level*'\nspans: latency 'func:level*'\ntrees: flow --print span 'func:level*'\n")
    recorder = start_recorder(lab, "-p", target.pid, "-b", lab.folder / "throw", functions).wait_armed()
    live = lab.trace("run", "questions", "-p", target.pid, "-b", lab.folder / "throw")
    target.send()
    target.read_line()
    recorder.stop()
    assert answers(replay(lab, "run", "questions")) == answers(live.stop()) and live.rows


@pytest.mark.guest
def test_system_calls(lab):
    puppet = lab.puppet(under=AS_NOBODY)
    recorder = start_recorder(lab, "-p", puppet.pid, "--breakdown", "cpu", "syscall:getppid", "tracepoint:sched:sched_process_exit").wait_armed()
    puppet.do("syscalls", 7)
    puppet.finish()
    recorder.wait()
    assert replay(lab, "latency", "syscall:getppid", "--by", "end.ret,uid", "--breakdown", "cpu").counts == {(os.getpid(), NOBODY): 7}
    assert replay(lab, "trace", "--print", "comm", "tracepoint:sched:*").values == [["puppet"]]


@pytest.mark.alone
def test_a_cpu_breakdown_finds_the_sleep(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "--breakdown", "cpu", "-p", puppet.pid, "begin..end").wait_armed()
    puppet.do("begin", 1, "a")
    wait_until(lambda: stat_fields(puppet.pid)[0] == "S", "the puppet to sleep")
    time.sleep(0.05)
    puppet.do("end", 1)
    recorder.stop()
    (span,) = replay(lab, "latency", "--over", "0ns", "--breakdown", "cpu", "begin", "end").records("span")
    assert sum(part["sum"] for part in span["parts"].values()) == span["duration_ns"]
    assert span["parts"]["sleeping"]["sum"] >= 25 * MS


@pytest.mark.host
def test_what_was_not_recorded_is_refused_with_the_option_that_records_it(lab):
    commands = ("record", 3, "ann"), ("hit", 1, "text"), ("untouched",)
    leave_arguments_undeclared(lab)
    record_puppet(lab, ["demo:*"], *commands)
    missing = {("--print", "*(u32 *) (arg0+4) + 1", "demo:record"): "--print '*(u32 *) (arg0+4)'",
               ("--if", 'str(*(char **)(arg0 + 16)) == "ann"', "demo:record"): "--print 'str(*(char **)(arg0 + 16))'",
               ("--print", "buf(arg1, 2)", "demo:hit"): "--print 'buf(arg1, 2)'",
               ("demo:hit(long n, char *text)",): "--print 'str(text)'",
               ("--stack", "demo:hit"): "--stack"}
    for words, option in missing.items():
        assert f"with {option}\n" in replay(lab, "trace", *words, status=2).err
    assert "with --breakdown cpu" in replay(lab, "latency", "--breakdown", "cpu", "begin", "end", status=2).err
    assert "with --breakdown cpu --stack" in kept(lab, "latency", "--breakdown", "cpu", "--stack", "begin", "end", status=2).err
    assert "no such probe: 'other'" in replay(lab, "count", "other", status=1).err

    record_puppet(lab, ["--print", "size=*(u32 *)(arg0 + 4),*(char **)(arg0 + 16)", "demo:record"], *commands, name="more.rec")
    assert replay(lab, "trace", "--print", "size,*(u32*)(arg0+4) + 1", "--if", 'str(*(char **)(arg0 + 16)) ~ "a*"', "demo:record",
                  name="more.rec").values == [[4000000003, 4000000004]]


@pytest.mark.host
def test_a_filter_drops_hits_but_chooses_whole_spans(lab):
    commands = ("hit", 1, "a"), ("hit", 2, "bc"), ("begin", 2, "kept"), ("begin", 1, "secret"), ("end", 0), ("end", 0)
    assert record_puppet(lab, ["--if", "arg0 == 2", "hit", "begin..end"], *commands).totals == (5, 1, 0)
    assert replay(lab, "trace", "hit").values == [[2, "bc"]]
    spans = replay(lab, "latency", "--over", "0ns", "begin", "end")
    ends = replay(lab, "trace", "end").hits
    assert [(span["args"]["arg1"], span["time_ns"] + span["duration_ns"]) for span in spans.records("span")] == [("kept", ends[1]["time_ns"])]
    assert "recorded with --if 'arg0 == 2'" in spans.err


@pytest.mark.host
def test_the_file_is_private_and_is_not_overwritten_unasked(lab):
    path = lab.folder / "hits.rec"
    record_puppet(lab, ["hit"], ("hit", 1, "a"))
    assert (path.stat().st_mode & 0o777, path.stat().st_uid) == (0o600, NOBODY)
    before = path.read_bytes()
    assert "--force" in lab.refusal("record", "-o", path, "-b", lab.program, "hit")
    assert "no such probe" in lab.refusal("record", "-o", path, "--force", "-b", lab.program, "hti")
    assert "would overwrite" in lab.refusal("count", "-r", path, "-o", path, "hit", status=2)
    assert path.read_bytes() == before
    path.chmod(0o644)
    record_puppet(lab, ["--force", "hit"], ("hit", 2, "b"))
    assert replay(lab, "trace", "hit").numbers == [2] and path.stat().st_mode & 0o777 == 0o600


@pytest.mark.host
def test_a_killed_recorder_leaves_its_hits(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "-p", puppet.pid, "tick").wait_armed()
    puppet.do("ticks", 100)
    wait_until(lambda: len(replay(lab, "trace", "tick").hits) == 100, "the hits to be written")
    recorder.process.kill()
    recorder.process.wait()
    reader = replay(lab, "trace", "tick")
    assert reader.numbers == list(range(100)) and reader.summary["recording"]["cut"] and "is cut after" in reader.err


@pytest.mark.host
def test_a_full_disk_ends_the_run_and_counts_what_it_cost(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "-p", puppet.pid, "tick").wait_armed()
    resource.prlimit(recorder.process.pid, resource.RLIMIT_FSIZE, (20000, 20000))
    puppet.do("spin")
    written, _, lost = recorder.wait(status=1).totals
    reader = replay(lab, "count", "tick")
    assert "cannot write hits.rec" in recorder.err and lost and "is cut" in reader.err
    assert reader.counts == {"demo:tick": written}
    said = lab.run("record", "-o", "/dev/full", "-p", puppet.pid, "hit", form=None, status=1).err
    assert "No space left" in said and "no hits" not in said


@pytest.mark.host
@pytest.mark.alone
def test_hits_that_the_ring_had_no_room_for_are_counted_and_end_no_span(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "-p", puppet.pid, "hit", "begin..end").wait_armed()
    recorder.suspend()
    puppet.do("begin", 1, "its end is lost")
    puppet.do("abandon", 6000, "x" * 3000)
    recorder.process.send_signal(signal.SIGCONT)
    wait_until(lambda: replay(lab, "count", "begin").totals[2], "the loss to be written")
    puppet.do("end", 1)
    delivered, _, lost = recorder.stop().totals
    assert delivered + lost == 6002 and lost
    spans = replay(lab, "latency", "begin", "end")
    assert spans.summary["lost"] == lost and not spans.counts.get(())


def save(recorder, count):
    recorder.process.send_signal(signal.SIGUSR1)
    wait_until(lambda: recorder.err.count("SIGUSR1: saved") == count, "the hits to be saved")


@pytest.mark.host
@pytest.mark.alone
def test_the_flight_recorder_saves_its_last_hits_on_a_signal_and_at_the_end(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "--last", "1s", "-p", puppet.pid, "hit").wait_armed()
    puppet.do("hit", 1, "expires")
    time.sleep(1.2)
    puppet.do("hit", 2, "is saved")
    save(recorder, 1)
    reader = replay(lab, "trace", "hit")
    assert reader.numbers == [2] and not reader.summary["recording"]["cut"]
    puppet.do("hit", 3, "is saved at the end")
    assert recorder.stop().totals == (2, 1, 0)
    assert replay(lab, "trace", "hit").numbers == [2, 3]


@pytest.mark.host
def test_a_slow_span_saves_the_hits_before_it(lab):
    puppet = lab.puppet()
    recorder = start_recorder(lab, "--last", "1m", "--over", "20ms", "--trigger", "begin..end", "-p", puppet.pid, "hit").wait_armed()
    puppet.do("hit", 1, "before")
    puppet.do("begin", 1, "slow")
    time.sleep(0.02)
    assert replay(lab, "trace", "*").hits == []
    puppet.do("end", 1)
    wait_until(lambda: re.search(r"begin\.\.end took .*: saved 3 hits", recorder.err), "the span to save the hits")
    assert [hit["probe"] for hit in replay(lab, "trace", "*").hits] == ["hit", "begin", "end"]
    recorder.stop()


@pytest.mark.host
@pytest.mark.parametrize("name", ["x86_64", "arm64"])
def test_recordings_of_the_first_release_still_read_the_same(lab, name):
    reader = lab.run("run", KEPT / "questions", "-r", KEPT / f"{name}.rec", "--time", "wall", env={"TZ": "UTC"})
    expected = [json.loads(line) for line in (KEPT / f"{name}.json").read_text().splitlines()]
    # Later releases may add members.
    assert [{member: record.get(member) for member in old} for record, old in zip(reader.records(), expected)] == expected


def kept(lab, *words, names=("x86_64",), **settings):
    return lab.run(*words, *(word for name in names for word in ("-r", KEPT / f"{name}.rec")), **settings)


@pytest.mark.host
def test_from_and_to_choose_by_any_clock(lab):
    whole = kept(lab, "trace", "hit")
    times, anchor = [hit["time_ns"] for hit in whole.hits], whole.summary["anchor"]

    def wall(time_ns):
        seconds, fraction = divmod(time_ns - anchor["time_ns"] + anchor["unix_ns"], 10**9)
        return f"{datetime.fromtimestamp(seconds, timezone.utc):%FT%T}.{fraction:09}"

    def chosen(*words):
        return [hit["time_ns"] for hit in kept(lab, "trace", "hit", *words, env={"TZ": "UTC"}).hits]

    assert chosen("--from", f"{times[1] - anchor['time_ns']}ns", "--to", wall(times[3]) + "Z") == times[1:3]
    assert chosen("--from", wall(times[2]).split("T")[1]) == times[2:]
    assert chosen("--from", "-1h") == times
    assert "leave nothing" in kept(lab, "count", "hit", "--from", "1h", status=2).err


@pytest.mark.host
def test_recordings_of_two_machines_merge_by_the_wall_clock(lab):
    def wall_times(*names):
        return [hit["time"] for hit in kept(lab, "trace", "hit", "--time", "wall", names=names).hits]

    assert wall_times("x86_64", "arm64") == sorted(wall_times("x86_64") + wall_times("arm64"))
    assert len({hit["host"] for hit in kept(lab, "trace", "hit", names=("x86_64", "arm64")).hits}) == 2
    assert "count twice" in kept(lab, "count", "hit", names=("arm64", "arm64"), status=2).err


@pytest.mark.host
def test_every_command_and_format_reads_a_recording(lab):
    def text(*words, form="text"):
        return kept(lab, *words, form=form).out

    assert re.search(r"demo:hit\(s64 arg0, char \*arg1\)  # 5 hits", text("list"))
    assert re.search(r'(?m)^ +2 +"apple"$', text("count", "--by", "arg1", "hit"))
    assert sum(kept(lab, "count", "-i", "10ms", "hit").counts.values()) == 5
    assert "count 5 " in text("hist", "--of", "arg0", "hit")
    assert re.search(r"(?m)^main;.*do_hit 5$", text("count", "--stack", "hit", form="folded"))
    assert "<svg" in text("flow", "begin..end", form="svg")
    assert re.search(r'(?m)^\w+\{.*probe="demo:hit".*\} 5$', text("count", "hit", form="prometheus"))
    assert sum(event["ph"] == "X" for event in json.loads(text("latency", "begin", "end", form="trace"))["traceEvents"]) == 2
    with open_screen(lab, "top", "-r", KEPT / "x86_64.rec", "hit") as screen:
        screen.wait_for(r"^ +5 .*demo:hit")
        screen.control("send-keys", "q")
        screen.wait_for("status=0")


@pytest.mark.host
def test_a_file_that_cannot_be_read_says_why(lab):
    whole = (KEPT / "x86_64.rec").read_bytes()
    for content, reason in [(b"", "empty"), (b'{"type":"hit"}\n' * 9, "not a recording"), (whole[:40], "cut or damaged"),
                            (whole[:12] + b"\2" + whole[13:], "version 2 of the format")]:
        (lab.folder / "odd").write_bytes(content)
        assert reason in lab.refusal("count", "-r", "odd", "hit")
    assert "not a regular file" in lab.refusal("list", "-r", lab.folder)


@pytest.mark.host
def test_the_manual(lab):
    for name in "target-app", "liboperations.so":
        lab.copy(BUILD / name, f"build/{name}")
    for command, shown in examples(page("recordings")):
        assert steady_lines(shown) <= steady_lines(run(lab, command)), command
