"""The built-in question sets, on the real programs."""
import sys

import pytest

from test_jvm import home, start, work  # noqa: F401
from test_postgres import server  # noqa: F401
from usdt_lab import WORKLOADS

pytestmark = pytest.mark.host


def rows(tracer, question):
    return {tuple(row["key"].values()): row for row in tracer.rows if row["question"] == question}


def spans(tracer, question):
    return [span for span in tracer.records("span") if span["question"] == question]


def test_postgresql(lab, server):
    server.run("bench", "-i", "-q", "--no-vacuum")
    tracer = lab.trace("run", "postgresql", "-F", "-p", server.pid)
    server.run("queries", 30)
    server.run("lock")
    server.run("sql", "-c", "select 1/0", check=False)
    server.run("sql", "-c", "set work_mem = 64", "-c", "select count(*) from (select generate_series(1, 50000) order by 1) s")
    server.run("sql", "-c", "checkpoint")
    tracer.stop()
    assert rows(tracer, "statements")[("SELECT ?",)]["count"] == 30
    assert rows(tracer, "statements")[("SELECT pg_advisory_lock(?)",)]["parts"]["lock-wait"]["count"] == 1
    assert rows(tracer, "rollbacks")[("postgresql:transaction__abort",)]["count"] == 1
    assert "pg_sleep(1)" in spans(tracer, "slowest")[0]["args"]["query"]
    assert [(key, row["count"]) for key, row in rows(tracer, "lock_waits").items()] == [((10, 7), 1)]
    assert rows(tracer, "disk_sorts")[("postgresql:sort__done",)]["count"] == 1
    assert rows(tracer, "checkpoints")[()]["count"] == 1 and rows(tracer, "writes")[()]["count"] > 100
    assert tracer.totals[2] == 0


@pytest.mark.parametrize("protocol", ["simple", "prepared"])
def test_postgresql_counts_transactions_under_any_protocol(lab, server, protocol):
    def transactions(count):
        tracer = lab.trace("run", "postgresql", "-F", "-p", server.pid)
        server.run("bench", "-n", "-M", protocol, "-t", count, "-f", "-", input="begin;\nselect 1;\nselect 2;\ncommit;\n")
        return rows(tracer.stop(), "transactions")[()]["count"]

    # Connecting and preparing take some too.
    assert transactions(60) - transactions(10) == 50


def test_python(lab):
    python = lab.target(lab.copy(sys.executable), "-I", "-S", WORKLOADS / "py_target.py", "wait")
    assert python.read_line() == "READY"
    tracer = lab.trace("run", "python", "-p", python.pid)
    python.send()
    assert python.read_line() == "TRUTH gen1 25 collected 2500"
    tracer.stop()
    assert rows(tracer, "gc_pauses")[(1,)]["count"] == 25
    assert rows(tracer, "gc_collected")[("python:gc__done",)]["sum"] == 2500
    assert len(spans(tracer, "slowest_gc_pauses")) == 5
    assert "colorsys" in [span["args"]["modulename"] for span in spans(tracer, "slowest_imports")]


def test_jvm(lab, home):
    java = start(lab, home)
    tracer = work(java, lab.trace("run", "jvm", "-p", java.pid))
    collections = rows(tracer, "vm_operations")[("GenCollectFull",)]
    assert collections["count"] == 7 and rows(tracer, "pauses")[()]["count"] >= 7
    assert rows(tracer, "used_after_gc")[("Tenured Gen",)]["count"] == 7
    assert rows(tracer, "threads")[("hotspot:thread__start",)]["count"] >= 3
    assert rows(tracer, "classes")[("hotspot:class__loaded",)]["count"] >= 1 and tracer.totals[2] == 0
