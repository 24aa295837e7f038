"""`latency` without --key: by name stem, by a shared argument and by frame. Each span must end at its own END."""
import bisect
import random
from dataclasses import dataclass

import pytest

from usdt_lab import IN_GUEST, PROGRAMS


@dataclass
class Event:
    probe: str
    span: object  # which one it belongs to; only the test knows
    arguments: tuple = ()
    depth: int = 0

    def __str__(self):
        return " ".join(map(str, [self.probe, *(*self.arguments, 0, 0, 0)[:3], self.depth]))


def begin(span, *arguments, depth=0):
    return Event("begin", span, arguments, depth)


def end(span, *arguments, depth=0):
    return Event("end", span, arguments, depth)


def play(lab, events, words=("begin", "end")):
    """Returns the tracer and the spans that it showed, having checked that each is a true one."""
    script = lab.folder / "script"
    script.write_text("".join(f"{event}\n" for event in events))
    with script.open() as lines:
        tracer = lab.start("latency", "--over", "0", *words, "--", lab.copy(PROGRAMS / "spans"), stdin=lines)
    times = [int(line.split()[0]) for line in tracer.process.communicate()[0].splitlines()]
    shown = []
    for span in tracer.wait().records("span"):
        first, last = (events[bisect.bisect(times, span["time_ns"] + offset) - 1] for offset in (0, span["duration_ns"]))
        assert first.span == last.span
        shown.append(first.span)
    return tracer, shown


def check_all_pair(lab, events, words=("begin", "end")):
    started = {event.span for event in events if event.probe.endswith(("begin", "start"))}
    ended = [event.span for event in events if not event.probe.endswith(("begin", "start"))]
    pairs = [span for span in ended if span in started]
    tracer, shown = play(lab, events, words)
    assert shown == pairs and tracer.totals == (len(started) + len(pairs), len(ended) - len(pairs), 0)
    assert tracer.summary["unmatched_starts"] == len(started) - len(pairs)
    assert tracer.summary["unmatched_ends"] == len(ended) - len(pairs)


def interleaved(count, at_once, start, finish):
    """Spans that end in any order, as coroutines do."""
    chance, running, events = random.Random(1), [], []
    for span in range(count):
        running.append(span)
        events.append(start(span))
        while running and (len(running) >= at_once or span == count - 1):
            events.append(finish(running.pop(chance.randrange(len(running)))))
    return events


@pytest.mark.parametrize("key", [[], ["--key", "arg0"]], ids=["thread", "key"])
def test_globs_pair_by_stem(lab, key):
    probes = ["query__start", "query__plan__start", "query__done", "query__plan__done"]
    events = [Event(probe, (n, "plan" in probe)) for n in range(5) for probe in probes]
    check_all_pair(lab, events, [*key, "*-start", "*-done"])


@pytest.mark.parametrize("count, at_once", [(2, 2), (10, 3), (1000, 200)])
@pytest.mark.parametrize("start, finish", [
    (lambda n: begin(n, n), lambda n: end(n, n)),
    (lambda n: begin(n, n % 2, n + 1), lambda n: end(n, n % 2, n + 1)),
    (lambda n: begin(n, n + 1), lambda n: end(n, 200, n + 1)),
], ids=["id", "kind-and-id", "status-and-id"])
def test_coroutines_pair_by_the_argument_that_they_share(lab, start, finish, count, at_once):
    check_all_pair(lab, interleaved(count, at_once, start, finish))


def test_coroutines_with_stacks_pair_by_frame(lab):
    check_all_pair(lab, interleaved(100, 5, lambda n: begin(n, depth=n), lambda n: end(n, depth=n)))


def test_spans_from_before_the_run_take_no_other_start(lab):
    check_all_pair(lab, [event for n in range(20, 400) for event in (begin(n, n), end(n - 10, n - 10))])


@pytest.mark.parametrize("rounds", [1, 100])
@pytest.mark.parametrize("has_id, depth", [(True, 0), (False, 1)], ids=["inlined", "no-arguments"])
def test_a_start_that_an_exception_abandons_takes_no_end(lab, has_id, depth, rounds):
    check_all_pair(lab, [event for n in range(rounds) for event in (
        begin(n, 1 * has_id), begin(("thrown", n), 2 * has_id, depth=depth), end(n, 1 * has_id))])


def test_an_exception_where_the_end_is_in_a_helper(lab):
    check_all_pair(lab, [begin(0), Event("finish", 0), begin(1), begin("thrown", depth=1), Event("finish", 1)],
                   ["begin", "finish"])


@pytest.mark.parametrize("status", [lambda n: 0, lambda n: n // 3 % 2, lambda n: n * 7 % 5, lambda n: 1000 + n],
                         ids=["zero", "flag", "small", "size"])
@pytest.mark.parametrize("nesting", [1, 3])
@pytest.mark.host
def test_an_id_and_a_status_in_the_same_position_spoil_nothing(lab, status, nesting):
    events = []
    for first in range(0, 300, nesting):
        spans = range(first, first + nesting)
        events += [*(begin(n, n % 4) for n in spans), *(end(n, status(n)) for n in reversed(spans))]
    check_all_pair(lab, events)


def test_a_recursion_that_returns_what_its_callers_were_given(lab):
    check_all_pair(lab, [*(begin(n, n, depth=100 - n) for n in reversed(range(100))),
                         *(end(n, n + 1, depth=100 - n) for n in range(100))])


def test_a_pair_in_doubt_is_left_out_and_counted(lab):
    """The first END is that of span 1, or it has the status 1."""
    tracer, shown = play(lab, [begin(1, 1), begin(2, 2), end(None, 1), end(None, 7)])
    assert shown == [] and tracer.totals == (2, 0, 2) and tracer.summary["doubtful_pairs"] == 2
    assert "--key" in tracer.err


@pytest.mark.host
def test_more_coroutines_than_a_search_reaches_give_no_wrong_span(lab):
    events = [*(begin(n, n + 1) for n in range(3000)), *(end(n, n + 1) for n in range(3000))]
    tracer, shown = play(lab, events)
    assert shown[:32] == list(range(32)) and tracer.summary["doubtful_pairs"] == 3000 - len(shown) > 0
    check_all_pair(lab, events, ["--key", "arg0", "begin", "end"])


def test_abandoned_starts_do_not_evict_the_span_around_them(lab):
    options, count = (["--max-keys", 100], 3000) if IN_GUEST else ([], 100_000)
    check_all_pair(lab, [begin("long"), *(begin(n, depth=1) for n in range(count)), end("long")], [*options, "begin", "end"])


def test_recursion_past_the_room_for_it_gives_no_wrong_span(lab):
    tracer, shown = play(lab, [*map(begin, range(500)), *map(end, reversed(range(500)))], ["--max-keys", 100, "begin", "end"])
    assert shown == [499] and tracer.summary["doubtful_pairs"] > 0 and sum(tracer.totals) == 1000


def test_a_summary_has_the_same_pairs(lab):
    events = interleaved(300, 5, lambda n: begin(n, n, n % 3), lambda n: end(n, n))
    (lab.folder / "script").write_text("".join(f"{event}\n" for event in events))
    with (lab.folder / "script").open() as lines:
        tracer = lab.run("latency", "--by", "arg1", "--if", "arg1", "begin", "end", "--", lab.copy(PROGRAMS / "spans"), stdin=lines)
    assert tracer.counts == {1: 100, 2: 100} and tracer.totals == (400, 200, 0)
