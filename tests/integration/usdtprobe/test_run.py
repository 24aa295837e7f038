"""`run`: many questions in one run."""
import json
import os
import re
import shlex
import signal

import pytest

from usdt_lab import BEGIN, HIT, IN_GUEST, assert_untouched

MANY = 2000 if IN_GUEST else 100_000
# Every kind of question, on probes that they share.
MIXED = {
    "all": f"trace '{HIT}'",
    "guessed": "hit --if 'arg0 > 2'",
    "figs": f"""trace '{HIT}' --if 'text ~ "f*"' --print 'twice=2*n,str(text, 2)'""",
    "by_text": f"count '{HIT}' --by text --sum n",
    "cut": f"count '{HIT}' --by text --string-max 16",
    "by_probe": "count hit begin end tick",
    "values": f"hist '{HIT}' --of 'n - 3'",
    "unreadable": f"hist '{HIT}' --of '*(long *)n'",
    "nested": f"latency '{BEGIN}' end --by text",
    "keyed": f"latency '{BEGIN}' end --key arg0 --over 0ns",
    "stacks": "count hit tick --stack",
    "threads": "count tick --by 'arg0 % 3'",
    "calls": "count tracepoint:syscalls:sys_enter_getppid --stack",
    "call_numbers": "count tracepoint:syscalls:sys_enter_getppid --by __syscall_nr",
}
WORK = [("hit", 1, "fig"), ("begin", 1, "outer"), ("hit", 3, "a name that is cut"), ("begin", 2, "inner"),
        ("hit", 5, "a name that is longer"), ("end", 2), ("end", 1), ("end", 9), ("begin", 3, "open"), ("hit", 7, "fig"),
        ("ticks", 300, "2"), ("syscalls", 5)]


def write(lab, text="", **questions):
    path = lab.folder / "q"
    path.write_text(text + "".join(f"{name}: {words}\n" for name, words in questions.items()))
    return path


def answer(tracer, name):
    return [record for record in tracer.records() if record.get("question") == name]


def counts(tracer, name):
    return {tuple(record["key"].values())[0]: record["count"] for record in answer(tracer, name) if record["type"] == "row"}


def totals(tracer, name):
    (summary,) = [record for record in answer(tracer, name) if record["type"] == "summary"]
    assert summary["hits"] == summary["delivered"] + summary["filtered"] + summary["lost"]
    line = f"usdtprobe: {name}: {summary['hits']} hits: {summary['delivered']} delivered, {summary['filtered']} filtered, {summary['lost']} lost"
    assert line in tracer.err.splitlines()
    return summary["delivered"], summary["filtered"], summary["lost"]


def steady(records, has_durations):
    """Without what two runs over the same hits may differ in."""
    varying = {"question", "time_ns", "duration_ns", "anchor"}
    if has_durations:
        varying |= {"sum", "self", "min", "max", "mean", "p50", "p90", "p99", "buckets"}
    kept = [{name: value for name, value in record.items() if name not in varying} for record in records]
    return sorted(kept, key=lambda record: json.dumps(record["key"]) if record["type"] == "row" else "")


def test_each_question_answers_as_it_does_alone(lab):
    puppet = lab.puppet()
    together = lab.trace("run", write(lab, **MIXED), "-p", puppet.pid)
    # A guest is slow to start tracers, and the host compares all.
    names = ["figs", "nested", "keyed", "calls"] if IN_GUEST else MIXED
    alone = {name: lab.trace(*shlex.split(MIXED[name]), "-p", puppet.pid) for name in names}
    for command in WORK:
        puppet.do(*command)
    together.stop()
    for name, tracer in alone.items():
        is_latency = MIXED[name].startswith("latency")
        assert steady(answer(together, name), is_latency) == steady(tracer.stop().records(), is_latency), name
    assert {record["question"] for record in together.records()} == set(MIXED)
    assert counts(together, "by_text") == {"fig": 2, "a name that is cut": 1, "a name that is longer": 1}
    assert counts(together, "threads") == {0: 200, 1: 200, 2: 200}
    assert totals(together, "unreadable") == (0, 0, 4) and totals(together, "guessed") == (3, 1, 0)
    assert_untouched(puppet)


def test_the_most_questions_count_exactly_under_load(lab):
    questions = {f"q{n}": f"count tick --if 'arg0 % 64 <= {n}' --by 'arg0 % 2'" for n in range(64)}
    tracer = lab.play(["run", write(lab, **questions)], ("ticks", 64 * (MANY // 640), "2"))
    rounds = 2 * (MANY // 640)
    for n in range(64):
        assert totals(tracer, f"q{n}") == (rounds * (n + 1), rounds * (63 - n), 0)
        assert counts(tracer, f"q{n}")[0] == rounds * (n // 2 + 1)


@pytest.mark.host
def test_questions_on_one_probe_share_its_breakpoint(lab):
    tracer = lab.play(["run", write(lab, a="count tick", b="trace tick", c="hist tick --of arg0")], ("ticks", 3))
    assert "usdtprobe: tracing 1 site" in tracer.err and tracer.totals == (9, 0, 0)


def test_intervals_lose_nothing_under_load(lab):
    questions = write(lab, a="count tick --by 'arg0 % 4'", b="hist tick --of arg0")
    tracer = lab.play(["run", questions, "-i", "50ms"], *[("ticks", MANY, "2"), ("sleep", 30)] * 3)
    for name in "ab":
        assert sum(row["count"] for row in tracer.rows if row["question"] == name) == 6 * MANY
        assert totals(tracer, name) == (6 * MANY, 0, 0)


def test_a_limit_ends_one_question_and_the_last_ends_the_run(lab):
    puppet = lab.puppet()
    puppet.do("spin")
    tracer = lab.run("run", write(lab, few="tick -n 3", more="count tick"), "-n", 500, "-p", puppet.pid)
    assert totals(tracer, "few") == (3, 0, 0) and counts(tracer, "more") == {"demo:tick": 500}


@pytest.mark.host
def test_a_full_table_costs_only_its_own_question(lab):
    tracer = lab.play(["run", write(lab, small="count tick --by arg0 --max-keys 10", large="count tick --by arg0")], ("ticks", 5000))
    assert totals(tracer, "small") == (10, 0, 4990) and totals(tracer, "large") == (5000, 0, 0)
    assert "usdtprobe: small: 4990 lost because the table was full" in tracer.err


@pytest.mark.host
def test_what_the_output_refuses_is_lost_to_its_own_question(lab):
    puppet = lab.puppet()
    questions = write(lab, even="tick --if 'arg0 % 2 == 0'", first="tick --if '!arg0'", counted="count tick")
    tracer = lab.trace("run", questions, "-o", "/dev/full", "-p", puppet.pid)
    tracer.suspend()
    puppet.do("ticks", 10)
    tracer.process.send_signal(signal.SIGCONT)
    lines = tracer.wait(1).err.splitlines()
    assert lines[-4:-1] == ["usdtprobe: even: 10 hits: 0 delivered, 5 filtered, 5 lost", "usdtprobe: first: 10 hits: 0 delivered, 9 filtered, 1 lost",
                            "usdtprobe: counted: 10 hits: 10 delivered, 0 filtered, 0 lost"]


def test_a_launch_with_a_library_that_comes_later(lab):
    questions = write(lab, own="count hit", loaded="count plugin:call --sum arg0", each="trace plugin:call")
    tracer = lab.run("run", questions, "--", lab.program, "hit", f"load 0 {lab.plugin}", "call 4", "call 5")
    assert counts(tracer, "own") == {"demo:hit": 1} and tracer.numbers == [4, 5]
    assert [row["sum"] for row in tracer.rows if row["question"] == "loaded"] == [9]


@pytest.mark.host
def test_text(lab):
    questions = write(lab, each=f"'{HIT}'", spans=f"latency '{BEGIN}' end --over 0ns", fruit=f"count '{HIT}' --by text",
                      sizes=f"hist '{HIT}' --of n --by text", silent="count tick")
    tracer = lab.play(["run", questions], ("hit", 4, "fig"), ("begin", 1, "job"), ("end", 1), ("hit", 5, "fig"), form="text")
    heading, hit, span, _, *rest = tracer.out.splitlines()
    assert heading.split() == ["TIME", "QUESTION", "COMM", "PID", "PROBE", "DURATION", "ARGS"]
    assert [line[heading.index("QUESTION"):].split()[0] for line in (hit, span)] == ["each", "spans"]
    assert [line[heading.index("ARGS"):] for line in (hit, span)] == ['n=4 text="fig"', 'id=1 text="job"']
    assert [" ".join(line.split()) for line in rest] == [
        "", "fruit:", "COUNT text", '2 "fig"', "", "sizes:", "COUNT TOTAL MEAN P50 P90 P99 MAX text", '2 9 4.50 4 5 5 5 "fig"', "", "silent: no hits"]


@pytest.mark.host
def test_folded_lines_start_with_the_question(lab):
    questions = write(lab, fruit=f"count '{HIT}' --by text", sizes=f"count '{HIT}' --by text --sum n")
    assert lab.play(["run", questions], ("hit", 4, "fig"), form="folded").out == "fruit;fig 1\nsizes;fig 4\n"


@pytest.mark.host
def test_a_trace_file_has_hits_and_spans(lab):
    tracer = lab.play(["run", write(lab, each="hit", spans="latency begin end")], ("begin", 1), ("hit", 4), ("end", 1), form="trace")
    events = json.loads(tracer.out)["traceEvents"]
    assert [(event["ph"], event["question"]) for event in events if event["ph"] != "M"] == [("i", "each"), ("X", "spans")]


@pytest.mark.host
def test_a_file_as_windows_saves_it(lab):
    path = lab.folder / "q"
    path.write_bytes(b"\xef\xbb\xbf# mine\r\n\r\nbig: count hit \\\r\n  --if 'arg0 > 1' --by arg0  # only those\r\n")
    assert counts(lab.play(["run", path], ("hit", 1), ("hit", 2)), "big") == {2: 1}


@pytest.mark.host
def test_several_files_and_a_pipe(lab):
    reading, writing = os.pipe()
    os.write(writing, b"piped: count hit")
    os.close(writing)
    tracer = lab.play(["run", write(lab, saved="count hit"), "/dev/stdin"], ("hit",), stdin=reading)
    os.close(reading)
    assert counts(tracer, "piped") == counts(tracer, "saved") == {"demo:hit": 1}


@pytest.mark.host
def test_provider_files_belong_to_their_question(lab):
    (lab.folder / "set").mkdir()
    (lab.folder / "set/own.d").write_text("provider demo { probe hit(long size, char *name); };")
    (lab.folder / "all.d").write_text("provider demo { probe two__words(long words); };")
    (lab.folder / "set/q").write_text("own: hit two-words --sig own.d\nplain: hit two-words\n")
    tracer = lab.play(["run", "set/q", "--sig", "all.d"], ("hit", 1, "fig"), ("words", 2))
    assert [(hit["question"], *hit["args"]) for hit in tracer.hits] == [
        ("own", "size", "name"), ("plain", "arg0", "arg1"), ("own", "words"), ("plain", "words")]
    assert "not used" not in tracer.err


@pytest.mark.host
@pytest.mark.parametrize("line, message, status", [
    ("count hit", "starts with its name and a colon", 2),
    ("b: count hit --if 'arg0", "never closed", 2),
    ("b: count hit --bye arg0", "unknown option '--bye'", 2),
    ("b: count hit --if 'arg0 >'", r"--if: expected a value\n +arg0 >\n +\^", 2),
    ("b: count hit --by nonsense", "no such name", 2),
    ("b: count hit --sum comm", "a number is needed", 2),
    ("b: 'hit(long a, char *b, int c)'", "declares 3 arguments", 2),
    ("b: hist hit", "needs a value", 2),
    ("b: count hit --of arg0", "--of is for hist", 2),
    ("b: count", "name a probe", 2),
    ("b: count hti", r"no such probe: 'hti'.*nearest: demo:hit", 1),
    ("b: count tracepoint:no:such", "no such tracepoint", 1),
    ("b: count hit --sig absent.d", "cannot read absent.d", 1),
    ("b: count hit -p 1", "-p is about the whole run", 2),
    ("b: count hit --format json", "--format is about the whole run", 2),
    ("b: count hit -i 1s", "-i is about the whole run", 2),
    ("b: count hit --version", "-V is about the whole run", 2),
    ("b: count hit -- true", "-- COMMAND is the target", 2),
    ("b: list", "a question is a trace, count, hist, latency or flow", 2),
    ("b: sudo usdtprobe count hit", "leave out 'sudo'", 2),
    ("a_z: count hit", r"taken by \S+q:2", 2),
])
def test_a_mistake_is_reported_with_its_line_before_anything_is_armed(lab, line, message, status):
    puppet, kept = lab.puppet(), lab.folder / "kept"
    kept.write_text("older")
    questions = write(lab, f"# a comment\na-z: count hit\n\n{line}\nlast: count hit\n")
    assert re.match(rf"usdtprobe: {questions}:4: .*{message}", lab.refusal("run", questions, "-o", kept, "-p", puppet.pid, status=status))
    assert kept.read_text() == "older"


@pytest.mark.host
@pytest.mark.parametrize("words, message, status", [
    ([], "run takes a question file, or postgresql, python or jvm.*put trace before it", 2),
    (["postgres"], "cannot read postgres: No such file.*postgresql", 1),
    (["/dev/zero"], "too large for a question file", 2),
    (["/bin/true"], "is not text", 2),
    (["python", "--by", "pid"], "--by is about one question", 2),
    (["python", "--format", "folded"], "folded and prometheus are for summaries", 2),
    (["python"], "python:\\d+: no such span", 1),
])
def test_wrong_calls(lab, words, message, status):
    assert re.search(message, lab.refusal("run", *words, "-p", lab.puppet().pid, status=status))


@pytest.mark.host
def test_too_many_questions_are_refused(lab):
    questions = write(lab, **{f"q{n}": "count hit" for n in range(65)})
    assert "q:65: a run takes up to 64 questions" in lab.refusal("run", questions, "-p", lab.puppet().pid, status=2)


@pytest.mark.host
def test_a_probe_called_run_needs_trace_before_it(lab):
    (lab.folder / "runner.c").write_text("#include <sys/sdt.h>\nint main(void) { DTRACE_PROBE1(demo, run, 7); }")
    lab.shell("cc runner.c -o runner")
    assert lab.run("trace", "run", "--", "./runner").numbers == [7]
