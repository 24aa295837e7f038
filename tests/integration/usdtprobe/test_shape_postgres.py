"""shape() against a real pg_stat_statements."""
import pytest

from test_postgres import Server, follow

pytestmark = pytest.mark.host

# The statements of a line have one shape, and no two lines have the same. PostgreSQL before 18 tells
# lists apart by their length, so that does not vary here.
GROUPS = [
    ["select a from t where a = 1", "SELECT A\nFROM T WHERE a=-22;", "/* a /* b */ */ select a from t where a = '3' -- c"],
    ["select a from t where a - 1 = 1", "select a from t where a-2=3"],
    ["select a from t where a <> 1", "select a from t where a != 2"],
    ["select a from t where b = 'it''s'", r"select a from t where b = E'\''", "select a from t where b = $x$ $$ ' $x$",
     r"select a from t where b = U&'\0061'", "select a from t where b = 'a'\n'b'", "select a from t where b = null",
     f"select a from t where b = '{'x' * 20000}'"],
    ["select a from t where b is null", "select a from t where b IS NULL"],
    ["select a from t where b is not null"],
    ["select a from t where a in (1, 2, 3)", "select a from t where a in(-4,5,6)"],
    ["select a from t where a = any(array[1, 2])", "select a from t where a=ANY (ARRAY [3,4])"],
    ['select "A 1" from t'], ['select "A 2" from t'], ["select c$1 from t"], ["select c$2 from t"],
    ["select 1.5, true, B'01'", "select .5e-3, FALSE, x'1f'"],
    ["select 1.5, true"],
    ["insert into t(a, b) values (1, 'x'), (2, 'y')", "insert into t (a,b) values(-3,''),(4,null)"],
]


@pytest.fixture(scope="module")
def server(module_lab):
    server = Server(module_lab.folder)
    server.run("sql", "-c", "alter system set shared_preload_libraries = pg_stat_statements")
    server.run("stop")
    server = Server(module_lab.folder)
    server.run("sql", "-c", "create extension pg_stat_statements",
               "-c", 'create table t(a int, b text, "A 1" int, "A 2" int, c$1 int, c$2 int)')
    server.run("bench", "-i", "-q")
    yield server
    server.run("stop")


def test_statements_group_as_in_pg_stat_statements(lab, server):
    # Each group runs a different number of times, so equal counts mean equal groups.
    runs = [group[i % len(group)] for number, group in enumerate(GROUPS) for i in range(10 + number)]
    server.run("sql", "-c", "select pg_stat_statements_reset()")
    tracer = follow(lab, server, "count", "--by", "shape(query)", "query-start")
    server.run("sql", *(word for statement in runs for word in ("-c", statement)))
    counts = sorted(tracer.stop().counts.values())
    calls = server.run("sql", "-c", "select calls from pg_stat_statements where query !~ 'pg_stat' order by calls")
    assert counts == list(map(int, calls.split())) == list(range(10, 10 + len(GROUPS)))


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_pgbench_has_the_same_shapes_in_each_protocol(lab, server, protocol):
    tracer = follow(lab, server, "count", "--by", "shape(arg0)", "statement-status")
    server.run("bench", "-n", "-M", protocol, "-t", 50)
    assert {shape for shape, count in tracer.stop().counts.items() if shape and count >= 50} == {
        "BEGIN",
        "UPDATE pgbench_accounts SET abalance = abalance + ? WHERE aid = ?",
        "SELECT abalance FROM pgbench_accounts WHERE aid = ?",
        "UPDATE pgbench_tellers SET tbalance = tbalance + ? WHERE tid = ?",
        "UPDATE pgbench_branches SET bbalance = bbalance + ? WHERE bid = ?",
        "INSERT INTO pgbench_history(tid, bid, aid, delta, mtime) VALUES (?, ?, ?, ?, current_timestamp)",
        "END",
    }
