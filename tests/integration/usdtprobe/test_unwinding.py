"""Calls that an exception, a longjmp or a panic has left. The programs are in functions/."""
import pytest

from usdt_lab import MS, PROGRAMS

host, per_machine = pytest.mark.host, pytest.mark.per_machine
WAYS = ["live", "narrowed", "replayed", pytest.param("in process", marks=pytest.mark.x86)]


def ask(lab, way, program, recorded, *words):
    path = lab.copy(PROGRAMS / "functions" / program)
    if way == "replayed":
        lab.run("record", *recorded, "-o", "calls.rec", "--", path, form=None)
        return lab.run(*words, "-r", "calls.rec")
    return lab.run(*words, *{"narrowed": ["-b", path], "in process": ["--in-process"]}.get(way, []), "--", path)


@host
@per_machine
@pytest.mark.parametrize("way", WAYS)
def test_later_hits_are_not_during_a_call_that_was_left(lab, way):
    tracer = ask(lab, way, "escapes", ["escapes:mark", "func:work"], "count", "escapes:mark", "--by", "arg0",
                 "--during", "func:work")
    assert tracer.counts == {1: 3} and tracer.gaps == []


@host
@per_machine
@pytest.mark.parametrize("way", ["live", "replayed"])
@pytest.mark.parametrize("left", ["func:main.fail", "func:main.quit"])
def test_later_hits_are_not_during_a_call_that_go_has_left(lab, way, left):
    tracer = ask(lab, way, "growth", ["func:main.mark", left], "count", "func:main.mark", "--by", "(char)arg0",
                 "--during", left)
    assert tracer.counts == {1: 1}


@pytest.mark.parametrize("way", ["live", *(pytest.param(way, marks=[host, per_machine]) for way in ["narrowed", "replayed"]),
                                 pytest.param("in process", marks=[host, pytest.mark.x86])])
def test_a_part_ends_where_it_is_left(lab, way):
    tracer = ask(lab, way, "escapes", ["func:request", "func:work"], "latency", "func:request", "--over", "1ns",
                 "--breakdown", "func:work")
    assert len(tracer.records("span")) == 3
    for span in tracer.records("span"):
        part = span["parts"]["func:work"]
        assert part["count"] == 1 and 2 * MS <= part["sum"] <= span["duration_ns"] - 20 * MS


@host
def test_a_part_ends_with_the_span_that_was_left_inside_it(lab):
    tracer = ask(lab, "live", "escapes", [], "flow", "func:request,func:work", "--breakdown", "func:dispatch")
    requests = [span for span in tracer.records("span") if span["span"] == "func:request"]
    assert len(requests) == 3
    for span in requests:
        part = span["parts"]["func:dispatch"]
        assert part["count"] == 2 and 12 * MS <= part["sum"] <= span["duration_ns"] - 10 * MS


@host
@pytest.mark.parametrize("way", ["live", "replayed"])
def test_a_call_that_was_left_is_not_the_root_of_later_ones(lab, way):
    tracer = ask(lab, way, "escapes", ["func:work", "func:mark_deeper"], "flow", "func:work,func:mark_deeper")
    assert [span["depth"] for span in tracer.records("span")] == [0] * 7
    assert not any("rootless" in span for span in tracer.records("span"))


@host
@per_machine
@pytest.mark.parametrize("way", ["narrowed", "replayed"])
def test_a_function_that_never_returns_is_no_root(lab, way):
    tracer = ask(lab, way, "escapes", ["func:_start", "func:main", "func:request"], "flow",
                 "func:*" if way == "replayed" else "func:_start,func:main,func:request")
    assert [(span["span"], span["depth"]) for span in tracer.records("span")] == [("func:main", 0)] + [("func:request", 1)] * 3
    assert not any("rootless" in span for span in tracer.records("span"))
    assert tracer.summary["unmatched_starts"] == 1
