"""Many questions at one site. Each kernel must accept the handler with all its features at once."""
import itertools
import signal
from collections import Counter

import pytest
from usdt_lab import LIMIT_S

SYS_ENTER, SYS_EXIT = "tracepoint:raw_syscalls:sys_enter", "tracepoint:raw_syscalls:sys_exit"
TEXTS = {1: "ab", 2: "x" * 40 + "1", 3: "x" * 40 + "2", 4: "ab"}
NESTED_SPANS = [*(("begin", n, text) for n, text in TEXTS.items()), *(("end", n) for n in reversed(TEXTS))]

# The words of each question, and how many hits or spans its answer must hold.
AT_MARKERS = [
    ("""trace begin --if 'str(arg1) == "ab" || str(arg1) ~ "x*1"' --stack""", 3),
    ("latency begin end --by 'str(arg1)' --string-max 16", 4),
    ("count begin --by 'str(arg1)' --string-max 16", 4),
    ("hist begin --of arg0 --by arg1", 4),
    ("latency begin end --key arg0 --if 'arg0 > 1'", 3),
    ("count begin --stack", 4),
    ("trace begin -n 2", 2),
    ("latency begin end --over 0 --stack", 4),
    ("count end --sum arg0 -n 3", 3),
    ("count begin --by comm,tid", 4),
]
AT_TRACEPOINTS = [
    (f"""trace {SYS_ENTER} --if 'id == CALL && comm ~ "p*" && comm != "q"' --stack""", 5),
    (f"latency {SYS_ENTER} {SYS_EXIT} --if 'id == CALL' --by comm", 5),
    (f"count {SYS_ENTER} --if 'id == CALL' --by comm", 5),
    (f"hist {SYS_EXIT} --if 'id == CALL' --of ret", 5),
    (f"latency {SYS_ENTER} {SYS_EXIT} --if 'id == CALL' --key tid", 5),
    (f"count {SYS_ENTER} --if 'id == CALL' --stack", 5),
    (f"trace {SYS_ENTER} --if 'id == CALL' -n 2", 2),
]


def ask(lab, **questions):
    (lab.folder / "questions").write_text("".join(f"{name}: {words}\n" for name, words in questions.items()))
    puppet = lab.puppet()
    return puppet, lab.trace("run", "questions", "-p", puppet.pid)


def end(tracer):
    """Each question's summary."""
    tracer.process.terminate()
    tracer.process.send_signal(signal.SIGCONT)
    assert tracer.process.wait(LIMIT_S) == 0, tracer.err
    return {summary["question"]: summary for summary in tracer.records("summary")}


def answer_sizes(lab, questions, count, *commands):
    """Asks `count` of the questions in turn. Returns the sizes of their answers, and the right ones."""
    asked = dict(zip((f"q{i}" for i in range(count)), itertools.cycle(questions)))
    puppet, tracer = ask(lab, **{name: words for name, (words, _) in asked.items()})
    for command in commands:
        puppet.do(*command)
    assert not any(summary["lost"] for summary in end(tracer).values()), tracer.err
    sizes = Counter()
    for record in tracer.records():
        if record["type"] in ("hit", "span", "row"):
            sizes[record["question"]] += record.get("count", 1)
    return sizes, {name: size for name, (_, size) in asked.items()}


@pytest.mark.every_guest
@pytest.mark.parametrize("count", [2, 10, 64])
def test_all_features_at_one_marker(lab, count):
    found, right = answer_sizes(lab, AT_MARKERS, count, *NESTED_SPANS)
    assert found == right


@pytest.mark.every_guest
@pytest.mark.parametrize("count", [2, 64])
def test_all_features_at_one_tracepoint(lab, count):
    number = str(lab.puppet().do("syscalls", 0))
    questions = [(words.replace("CALL", number), size) for words, size in AT_TRACEPOINTS]
    found, right = answer_sizes(lab, questions, count, ("syscalls", 5))
    assert found == right


def test_questions_without_spans_and_stacks(lab):
    """These load a smaller variant of the handler, with longer loops."""
    questions = [(words.replace(" --stack", ""), size) for words, size in AT_MARKERS if not words.startswith("latency")]
    found, right = answer_sizes(lab, questions, len(questions), *NESTED_SPANS)
    assert found == right


def test_abandoned_starts_evict_no_span_of_another_question(lab):
    puppet, tracer = ask(lab, leak="latency begin end --key arg0 --max-keys 1000",
                         slow="latency hit two-words --key arg0 --max-keys 1000")
    puppet.do("hit", 1)
    puppet.do("abandon", 5000)
    puppet.do("words", 1)
    end(tracer)
    assert [(row["question"], row["count"]) for row in tracer.rows] == [("slow", 1)]


@pytest.mark.host
def test_a_flood_leaves_room_in_the_ring(lab):
    puppet, tracer = ask(lab, flood="trace begin --print 'str(arg1)'", rare="trace hit", keys="count hit --by arg0")
    tracer.suspend()
    puppet.do("abandon", 12000, "x" * 3000)
    for n in range(100):
        puppet.do("hit", n, "y" * 3000)
    summaries = end(tracer)
    assert summaries["flood"]["lost"] > 0
    assert summaries["rare"]["delivered"] == summaries["keys"]["delivered"] == 100
