"""The system's Python, on tests/workloads/py_target.py, whose header gives the answers."""
import sys

import pytest

from usdt_lab import MS, PROGRAMS, WORKLOADS, children

SCRIPT = WORKLOADS / "py_target.py"
CALLS = {"leaf": 3000, "middle": 1000, "outer": 10, "fib": 1973, "nap": 5, "boom": 7, "gen": 6}


def waiting(target):
    assert target.read_line() == "READY"
    return target


@pytest.fixture
def python(lab):
    return waiting(lab.target(lab.copy(sys.executable), "-I", "-S", SCRIPT, "wait"))


def work(python, tracer):
    python.send()
    assert python.read_line() == "TRUTH gen1 25 collected 2500"
    return tracer.stop()


def test_collections(lab, python):
    tracer = work(python, lab.trace("-p", python.pid, "gc-start", "gc-done"))
    events = [(hit["probe"], *hit["args"].values()) for hit in tracer.hits]
    assert events == [("gc__start", 0), events[1], *[("gc__start", 1), ("gc__done", 100)] * 25]
    assert "arg0" not in tracer.hits[0]["args"]


@pytest.mark.host
def test_collections_in_a_container(lab):
    python = waiting(lab.target(WORKLOADS / "ns.sh", lab.folder / "container", "wait"))
    (pid,) = children(python.pid)
    assert work(python, lab.trace("count", "--by", "pid", "--if", "arg0 == 1", "-p", pid, "gc-start")).counts == {pid: 25}


@pytest.mark.host
def test_imports_from_the_first_instruction(lab):
    tracer = lab.run("import-find-load-start", "--", lab.copy(sys.executable), "-X", "importtime", "-I", "-S", SCRIPT)
    imported = [line.split("|")[2].strip() for line in tracer.err.splitlines() if line.startswith("import time:")][1:]
    assert sorted(tracer.numbers) == sorted(imported) and "colorsys" in imported


def python_with_call_probes(lab):
    """Python 3.12 dropped these probes, so from then on a stand-in fires them."""
    if sys.version_info < (3, 12):
        return lab.copy(sys.executable), "-I", "-S", SCRIPT
    return (lab.copy(PROGRAMS / "python_calls"),)


def trace_calls(lab, *words, command=None):
    python = waiting(lab.target(*(command or python_with_call_probes(lab)), "wait"))
    tracer = lab.trace(*words, "-p", python.pid)
    python.send()
    python.read_line()
    return tracer.stop()


def test_call_counts(lab):
    tracer = trace_calls(lab, "count", "--by", "str(arg1)", "--if", 'str(arg0) ~ "*py_target.py"', "function-entry")
    assert tracer.counts == CALLS and sum(tracer.totals) < sum(CALLS.values()) + 1000


@pytest.mark.host
def test_the_stand_in_makes_the_same_calls(lab):
    command = [lab.copy(PROGRAMS / "python_calls")]
    assert trace_calls(lab, "count", "--by", "funcname", "function-entry", command=command).counts == CALLS


def test_five_nested_naps(lab):
    tracer = trace_calls(lab, "latency", "--over", "1ms", "--if", 'str(arg1) == "nap"', "function-entry", "function-return")
    durations = [span["duration_ns"] for span in tracer.records("span")]
    assert len(durations) == 5
    assert all(longer - shorter >= 10 * MS for shorter, longer in zip([0, *durations], durations))


@pytest.mark.host
def test_every_call_pairs_with_its_return(lab):
    tracer = trace_calls(lab, "latency", "--by", "str(arg1)", "function-entry", "function-return")
    assert tracer.counts.items() >= CALLS.items()
