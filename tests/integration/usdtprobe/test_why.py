"""One command says why a real program was slow."""
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from test_jvm import home  # noqa: F401
from test_php import WITH_PROBES, php_command
from test_postgres import follow
from test_python import python_with_call_probes
from test_shape_postgres import server  # noqa: F401
from usdt_lab import MS, WORKLOADS, wait_until

pytestmark = pytest.mark.host

PROTOCOLS = ["simple", "extended", "prepared"]
WHY = ["latency", "statement", "--by", "shape(query)", "--breakdown", "lock-wait,smgr-md-read,sort,cpu"]


def rows(tracer):
    return {tuple(row["key"].values()): row for row in tracer.rows}


def bench(server, protocol, count, script):
    server.run("bench", "-n", "-M", protocol, "-t", count, "-f", "-", input=script)


def sql(server, statement):
    return server.run("sql", "-c", statement).strip()


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_statements_count_as_in_pg_stat_statements(lab, server, protocol):
    sql(server, "select pg_stat_statements_reset()")
    tracer = follow(lab, server, *WHY)
    server.run("bench", "-n", "-M", protocol, "-c", 2, "-t", 100)
    server.run("sql", "-c", "select 1/0", check=False)
    counts = tracer.stop().counts
    # pg_stat_statements counts a prepared BEGIN or END only the first time in each session.
    assert (counts.pop("BEGIN"), counts.pop("END")) == (200, 200)
    calls = sql(server, "select calls from pg_stat_statements where query !~ 'pg_stat|^BEGIN|^END' order by calls")
    assert sorted(counts.values()) == list(map(int, calls.split())) and tracer.totals[2] == 0
    assert counts["UPDATE pgbench_accounts SET abalance = abalance + ? WHERE aid = ?"] == 200


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_lock_a_sort_and_a_sleep_each_show_as_the_cause(lab, server, protocol):
    tracer = follow(lab, server, *WHY)
    with ThreadPoolExecutor() as pool:
        # The blocker lets go 200 ms after it has seen the other wait.
        blocker = pool.submit(bench, server, protocol, 1, """begin;
            update pgbench_branches set filler = 'x';
            do 'begin while not exists (select from pg_locks where not granted) loop perform pg_sleep(0.01); end loop; end';
            select pg_sleep(0.2);
            commit;""")
        wait_until(lambda: sql(server, "select count(*) from pg_stat_activity where query ~ '^ *do '") == "1", "the blocker")
        bench(server, protocol, 1, "update pgbench_branches set bbalance = 1 where bid = 1")
        blocker.result()
    bench(server, protocol, 1, "set work_mem = 64;\nselect aid from pgbench_accounts order by filler, abalance, aid desc offset 99999;")
    found = rows(tracer.stop())
    update = found[("UPDATE pgbench_branches SET bbalance = ? WHERE bid = ?",)]["parts"]
    assert update["lock-wait"]["count"] == 1 and update["lock-wait"]["sum"] >= 200 * MS and update["sleeping"]["sum"] >= 100 * MS
    sleep = found[("SELECT pg_sleep(?)",)]["parts"]
    assert sleep["lock-wait"]["count"] == 0 and sleep["sleeping"]["sum"] > 10 * sleep["running"]["sum"]
    (sort,) = [row["parts"] for (shape,), row in found.items() if "ORDER BY filler" in shape]
    assert sort["sort"]["count"] == 1 and sort["sort"]["sum"] > 0 and sort["lock-wait"]["count"] == 0
    assert all(row["sum"] == sum(row["parts"][name]["sum"] for name in ("running", "runnable", "sleeping")) for row in found.values())


def test_a_failed_query_is_the_context_of_nothing_after_it(lab, server):
    tracer = follow(lab, server, "count", "--during", "query", "--by", "outer.query", "transaction-abort", "query-parse-start")
    server.run("sql", "-c", "select 1/0", "-c", "select 2", check=False)
    assert tracer.stop().counts == {"select 1/0": 2, "select 2": 1}


def test_recursion_in_python_does_not_inflate_self_time(lab):
    found = rows(lab.run("latency", "function", "--by", "funcname", "--", *python_with_call_probes(lab)))
    nap, middle, leaf = (found[(name,)] for name in ("nap", "middle", "leaf"))
    assert nap["count"] == 5 and nap["sum"] >= 150 * MS and 50 * MS <= nap["self"] == nap["max"]
    assert (middle["count"], leaf["count"]) == (1000, 3000) and middle["self"] == middle["sum"] - leaf["sum"]


def test_collections_by_the_python_module_that_is_being_imported(lab):
    (lab.folder / "tidy.py").write_text("import gc\nfor _ in range(3): gc.collect()\n")
    tracer = lab.run("count", "gc-start", "--if", "generation == 2", "--during", "import", "--by", "outer.modulename", "--",
                     lab.copy(sys.executable), "-S", "-c", "import gc, tidy; gc.collect()")
    assert tracer.counts == {"tidy": 3}


def test_php_calls_and_requests(lab):
    found = rows(lab.run("latency", "request,function", "--by", "span,funcname", "--", *php_command(lab), env=WITH_PROBES))
    assert (found[("function", "slow")]["count"], found[("function", "twice")]["count"]) == (3, 100)
    assert found[("function", "slow")]["self"] >= 60 * MS and found[("request", None)]["count"] == 1


def test_jvm_monitors_by_class(lab, home):
    subprocess.run([home / "bin/javac", "-d", lab.folder, WORKLOADS / "Monitors.java"], check=True)
    tracer = lab.run("latency", "monitor-contended", "--by", "class_name", "--", home / "bin/java",
                     "-XX:+DTraceMonitorProbes", "-cp", lab.folder, "Monitors")
    ledger = rows(tracer)[("Monitors$Ledger",)]
    assert ledger["count"] == 3 and ledger["min"] >= 20 * MS
