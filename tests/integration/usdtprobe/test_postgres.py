"""A private PostgreSQL server, from tests/workloads/pg.sh."""
import re
import subprocess

import pytest

from usdt_lab import MS, WORKLOADS

pytestmark = pytest.mark.host


class Server:
    def __init__(self, folder):
        self.folder = folder
        self.binary, self.pid = re.match(r"binary=(.*) postmaster=(\d+)", self.run("start")).groups()

    def run(self, *words, **settings):
        return subprocess.run([WORKLOADS / "pg.sh", self.folder, *map(str, words)], stdout=subprocess.PIPE, text=True,
                              **{"check": True, **settings}).stdout


@pytest.fixture(scope="module")
def server(module_lab):
    server = Server(module_lab.folder)
    yield server
    server.run("stop")


def follow(lab, server, *words):
    return lab.trace(*words, "-F", "-p", server.pid)


@pytest.mark.parametrize("target", ["-Fp", "-b"])
def test_every_query_of_a_new_backend(lab, server, target):
    tracer = lab.trace(target, server.binary if target == "-b" else server.pid, "query-start", "query-done")
    server.run("queries", 100)
    assert tracer.stop().values == [[f"select {n};"] for n in range(1, 101) for _ in range(2)]
    assert "arg0" not in tracer.hits[0]["args"]


def test_the_postmaster_alone_gets_a_hint(lab, server):
    tracer = lab.trace("-p", server.pid, "query-start")
    server.run("queries", 5)
    assert tracer.stop().hits == [] and "-F" in tracer.err


def test_long_queries(lab, server):
    usual, raised = follow(lab, server, "query-start"), follow(lab, server, "--string-max", 32768, "query-start")
    for size in 4096, 20000:
        server.run("long", size)
    assert [(len(text), text.endswith("END';")) for text in raised.stop().numbers] == [(4096, True), (20000, True)]
    assert [(len(*hit["args"].values()), "truncated" in hit) for hit in usual.stop().hits] == [(4096, False), (4096, True)]


def test_a_checkpoint(lab, server):
    tracer = follow(lab, server, "checkpoint-done")
    logged = re.search(r"wrote (\d+) buffers.* (\d+) WAL file\(s\) added, (\d+) removed, (\d+) recycled", server.run("checkpoint"))
    written, *files = map(int, logged.groups())
    assert tracer.stop().values == [[written, 2048, *files]]


def test_a_lock_wait(lab, server):
    tracer = follow(lab, server, "latency", "--over", "1ms", "lock-wait-start", "lock-wait-done")
    logged_ms = float(re.search(r"after ([\d.]+) ms", server.run("lock"))[1])
    (span,) = tracer.stop().records("span")
    assert list(span["args"].values()) == [5, 0, 4242, 1, 10, 7]
    assert span["names"] == {"type": "LOCKTAG_ADVISORY", "mode": "ExclusiveLock"}
    assert span["duration_ns"] >= 0.99 * logged_ms * MS


def test_forks_sorts_and_checkpoints_show_by_name(lab, server):
    tracer = follow(lab, server, "sort-start", "checkpoint-start", "smgr-md-write-start")
    server.run("sql", "-c", "create table named as select generate_series(1, 1000) as n, 1 as m order by 1 desc",
               "-c", "create index on named (n)", "-c", "vacuum named", "-c", "checkpoint")
    names = {name for hit in tracer.stop().hits for name in hit["names"].values()}
    assert names >= {"HEAP_SORT", "INDEX_SORT", "SORT_SERIAL", "MAIN_FORKNUM", "FSM_FORKNUM"}
    assert any({"CHECKPOINT_IMMEDIATE", "CHECKPOINT_FORCE", "CHECKPOINT_WAIT"} <= set(name.split("|")) for name in names)


def test_lock_types_are_not_named_before_version_13(lab, server):
    old = lab.copy(server.binary, "postgres12")
    old.write_bytes(old.read_bytes().replace(b"hash_mem_multiplier\0", b"x" * 19 + b"\0"))
    assert "LockTagType type, LOCKMODE mode" in lab.run("list", "-b", server.binary, "lock-wait-start", form=None).out
    assert "u32 type, LOCKMODE mode" in lab.run("list", "-b", old, "lock-wait-start", form=None).out


def test_failed_queries_spoil_no_later_one(lab, server):
    tracer = follow(lab, server, "latency", "--over", "0ns", "query-start", "query-done")
    server.run("sql", input="select 1/0;\n" * 2000 + "select 1;\n", stderr=subprocess.DEVNULL)
    assert [list(span["args"].values()) for span in tracer.stop().records("span")] == [["select 1;"]]
    assert tracer.summary["unmatched_starts"] == 2000


def test_globs_time_every_kind_of_span_at_once(lab, server):
    spans = follow(lab, server, "latency", "--by", "probe", "*-start", "*-done")
    ends = follow(lab, server, "count", "query*-done")
    server.run("queries", 100)
    wanted = {probe.replace("done", "start"): count for probe, count in ends.stop().counts.items()}
    assert wanted["postgresql:query__start"] == 100 and spans.stop().counts.items() >= wanted.items()


def test_one_slow_query_among_a_hundred_thousand(lab, server):
    server.run("bench", "-i", "-q", stderr=subprocess.DEVNULL)
    tracer = follow(lab, server, "latency", "--slowest", 5, "query-start", "query-done")
    bench = lab.target(WORKLOADS / "pg.sh", server.folder, "bench", "-n", "-S", "-c", 2, "-t", 50000)
    server.run("sql", "-c", "select pg_sleep(0.3)")
    bench.process.wait()
    assert "100000/100000" in bench.finish()
    spans = tracer.stop().records("span")
    durations = {text: span["duration_ns"] for span in spans for text in span["args"].values()}
    assert len(spans) == 5 and durations["select pg_sleep(0.3)"] >= 300 * MS
    assert sum(tracer.totals) >= 200_002 and tracer.totals[2] == 0


def test_every_probe_at_once(lab, server):
    tracer = follow(lab, server, "count", "postgresql:*")
    server.run("queries", 10)
    assert tracer.stop().counts["postgresql:query__start"] == 10 and len(tracer.counts) > 8


@pytest.mark.x86
def test_patched_backends_answer_the_same(lab, server):
    answers = []
    for option in [], ["--in-process"]:
        tracer = follow(lab, server, *option, "query-start", "query-parse-done", "query-plan-start", "query-done")
        server.run("queries", 20)
        answers.append([(hit["probe"], hit["args"]) for hit in tracer.stop().hits])
    assert len(answers[0]) == 80 and answers[0] == answers[1] and tracer.summary["patched_sites"]


@pytest.mark.x86
def test_nine_in_ten_sites_are_patched(lab, server):
    tracer = follow(lab, server, "count", "--in-process", "postgresql:*").stop()
    patched, rest = map(int, re.search(r"(\d+) patched, (\d+) with uprobes", tracer.err).groups())
    assert patched >= 9 * rest and patched > 50
