"""One command says why a real program was slow."""
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from test_call_paths import ruby_command
from test_flow import run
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


def make_three_slow_statements(server, protocol):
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


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_lock_a_sort_and_a_sleep_each_show_as_the_cause(lab, server, protocol):
    tracer = follow(lab, server, *WHY)
    make_three_slow_statements(server, protocol)
    found = rows(tracer.stop())
    update = found[("UPDATE pgbench_branches SET bbalance = ? WHERE bid = ?",)]["parts"]
    assert update["lock-wait"]["count"] == 1 and update["lock-wait"]["sum"] >= 200 * MS and update["sleeping"]["sum"] >= 100 * MS
    sleep = found[("SELECT pg_sleep(?)",)]["parts"]
    assert sleep["lock-wait"]["count"] == 0 and sleep["sleeping"]["sum"] > 10 * sleep["running"]["sum"]
    (sort,) = [row["parts"] for (shape,), row in found.items() if "ORDER BY filler" in shape]
    assert sort["sort"]["count"] == 1 and sort["sort"]["sum"] > 0 and sort["lock-wait"]["count"] == 0
    assert all(row["sum"] == sum(row["parts"][name]["sum"] for name in ("running", "runnable", "sleeping")) for row in found.values())


def test_a_lock_wait_names_the_backend_that_held_the_lock(lab, server):
    tracer = follow(lab, server, *WHY, "--stack")
    with ThreadPoolExecutor() as pool:
        blocker = pool.submit(server.run, "sql", "-c", "select pg_backend_pid()", "-c", "begin", "-c", "lock pgbench_tellers",
                              "-c", "do 'begin while not exists (select from pg_locks where not granted) loop perform pg_sleep(0.01); end loop; end'",
                              "-c", "select pg_sleep(0.3)", "-c", "commit")
        wait_until(lambda: sql(server, "select count(*) from pg_stat_activity where query ~ '^do '") == "1", "the blocker")
        server.run("sql", "-c", "set deadlock_timeout = '1h'", "-c", "select count(*) from pgbench_tellers")
        pid = int(blocker.result().split()[0])
    (row,) = [row for (shape,), row in rows(tracer.stop()).items() if "FROM pgbench_tellers" in shape]
    assert sum(sleep["sum"] for sleep in row["sleeps"]) == row["parts"]["sleeping"]["sum"]
    assert {"kind": "process", "name": "postgres", "pid": pid, "tid": pid} in [
        sleep["waker"] for sleep in row["sleeps"] if "ProcSleep" in sleep["stack"]]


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


# Later versions have no probes for calls.
if sys.version_info < (3, 12):
    def test_python_workers_sleep_compute_and_collect(lab):
        found = rows(lab.run("latency", "function", "--by", "funcname", "--breakdown", "gc,cpu", "--",
                             lab.copy(sys.executable), "-I", "-S", WORKLOADS / "web.py"))
        fetch, encode, cycles = (found[(name,)]["parts"] for name in ("fetch_rows", "encode_rows", "make_cycles"))
        assert fetch["sleeping"]["sum"] >= 100 * MS and fetch["sleeping"]["sum"] > 2 * fetch["running"]["sum"]
        assert encode["running"]["sum"] >= 50 * MS and encode["running"]["sum"] > 2 * encode["sleeping"]["sum"]
        assert [parts["gc"]["count"] for parts in (fetch, encode, cycles)] == [0, 0, 2]
        report = found[("render_report",)]
        assert report["count"] == 2 and report["self"] == report["sum"] - found[("fetch_rows",)]["sum"]


def test_php_calls_requests_and_exceptions(lab):
    found = rows(lab.run("latency", "request,function", "--by", "span,funcname", "--", *php_command(lab), env=WITH_PROBES))
    assert (found[("function", "slow")]["count"], found[("function", "twice")]["count"]) == (3, 100)
    assert found[("function", "slow")]["self"] >= 60 * MS and found[("request", None)]["count"] == 1
    thrown = lab.run("count", "function-entry", "exception-thrown", "--by", "classname,funcname", "--", *php_command(lab), env=WITH_PROBES)
    assert thrown.counts.items() >= {("Shop", "slow"): 3, ("", "twice"): 100, ("RuntimeException", None): 1}.items()


def test_ruby_methods_exceptions_and_collections(lab):
    command = ruby_command(lab)
    found = rows(lab.run("latency", "method", "--by", "classname,methodname", "--breakdown", "gc-mark", "--", *command))
    assert (found[("Shop", "slow")]["count"], found[("Object", "twice")]["count"]) == (3, 100)
    assert found[("Shop", "slow")]["min"] >= 20 * MS
    assert found[("GC", "start")]["count"] == 2 <= found[("GC", "start")]["parts"]["gc-mark"]["count"]
    assert lab.run("count", "raise", "--by", "classname", "--", *command).counts == {"ArgumentError": 1}


def test_a_service_by_status_with_its_nesting(lab):
    tracer = run(lab, "latency", "request,call", "--by", "name,end.status", does="request:0 request:30 request:0")
    found = rows(tracer)
    assert (found[(None, 200)]["count"], found[(None, 230)]["count"]) == (2, 1) and found[(None, 230)]["min"] >= 30 * MS
    request_self, request_sum = (found[(None, 200)][figure] + found[(None, 230)][figure] for figure in ("self", "sum"))
    parse, load, query = (found[(name, None)] for name in ("parse", "load", "query"))
    assert request_self == request_sum - parse["sum"] - load["sum"] and load["self"] == load["sum"] - query["sum"]


def monitors_command(lab, home):
    subprocess.run([home / "bin/javac", "-J-XX:TieredStopAtLevel=1", "-d", lab.folder, WORKLOADS / "Monitors.java"], check=True)
    return home / "bin/java", "-XX:+DTraceMonitorProbes", "-cp", lab.folder, "Monitors"


def test_jvm_monitors_by_class_and_locks_as_parks(lab, home):
    found = rows(lab.run("latency", "monitor-contended,thread-park", "--by", 'class_name,auditor=comm == "auditor"', "--",
                         *monitors_command(lab, home)))
    ledger, cache, parks = found[("Monitors$Ledger", 0)], found[("Monitors$Cache", 0)], found[(None, 1)]
    assert (ledger["count"], cache["count"]) == (3, 5) and ledger["sum"] >= 60 * MS and parks["count"] >= 2
