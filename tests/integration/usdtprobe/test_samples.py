"""The programs in targets/, traced as the manual shows."""
import os
import re
import subprocess

import pytest

from usdt_lab import BUILD, MS, ROOT, wait_until


def start(lab, name, *arguments):
    target = lab.target(lab.copy(BUILD / f"target-{name}"), *arguments)
    assert target.read_line() == f"pid = {target.pid}"
    return target


def start_app(lab, *arguments):
    lab.copy(BUILD / "liboperations.so")
    return start(lab, "app", "--wait", *arguments)


def test_sample_needs_no_format(lab):
    sample = start(lab, "sample")
    heading, *lines = lab.run("-p", sample.pid, "-n", 2, "test-probe", form=None).out.splitlines()
    assert heading.split() == ["TIME", "COMM", "PID", "PROBE", "ARGS"]
    shape = rf' *(\d+\.\d{{9}}) +target-sample +{sample.pid} +target-sample:test-probe +arg0=(\d+) arg1="hello"'
    first, second = (re.fullmatch(shape, line) for line in lines)
    assert first and second, lines
    assert int(second[2]) == int(first[2]) + 1 and float(second[1]) - float(first[1]) >= 1
    printed = [sample.read_line() for _ in range(int(second[2]))]
    assert printed[0] == "counter=1" and printed[-1] == f"counter={second[2]}"


@pytest.mark.host
def test_demo(lab):
    lab.copy(BUILD / "target-sample")
    (lab.folder / "usdtprobe").symlink_to(BUILD / "usdtprobe")
    demo = lab.target(ROOT / "targets/demo", lab.folder, stderr=subprocess.STDOUT).finish()
    assert len(re.findall(r'test-probe +arg0=\d+ arg1="hello"', demo)) == 5


def test_none_to_twelve_arguments(lab):
    tracer = lab.run("arguments:*", "--", lab.copy(BUILD / "target-arguments"), 1, form="text")
    shown = [" ".join(line.split()[3:]) for line in tracer.out.splitlines()[1:]]
    assert shown == tracer.process.stdout.read().decode().splitlines()[1:]
    assert len(shown) == 13


def test_guarded_probes_are_enabled_only_while_traced(lab):
    guarded = start(lab, "guarded")
    assert guarded.read_line() == "id=1 start_enabled=0 done_enabled=0"
    tracer = lab.trace("-p", guarded.pid, "--sig", ROOT / "targets/guarded.d", "request-start")
    wait_until(lambda: guarded.read_line().endswith("start_enabled=1 done_enabled=0"), "the semaphore")
    tracer.wait_hits(2)
    for hit in tracer.stop().hits:
        assert hit["args"] == {"id": hit["args"]["id"], "path": f"/item/{hit['args']['id']}"}
    wait_until(lambda: guarded.read_line().endswith("start_enabled=0 done_enabled=0"), "the semaphore")


def test_count_inputs_by_the_librarys_short_name(lab):
    app = start_app(lab, "--rate", 200, "--count", 100)
    tracer = lab.trace("count", "-p", app.pid, "-i", "5s", "-b", "operations", "--by", "str(arg1)", "operation_start")
    app.send()
    assert tracer.wait().counts == {"apple": 40, "banana": 30, "cherry": 20, "damson": 10}
    assert list(tracer.rows[0]["key"]) == ["str(arg1)"]


def test_latency_by_key_matches_the_range(lab):
    app = start_app(lab, "--rate", 200, "--count", 100, "--min", "20ms", "--max", "60ms")
    tracer = lab.trace("latency", "-p", app.pid, "--key", "arg0", "operation_start", "operation_end")
    app.send()
    (row,) = tracer.wait().rows
    assert row["count"] == 100
    # A busy machine makes operations slower, never faster.
    assert 20 * MS <= row["min"] <= row["p50"] <= row["p99"] <= row["max"] and row["max"] >= 55 * MS
    assert (tracer.summary["unmatched_starts"], tracer.summary["unmatched_ends"]) == (0, 0)


@pytest.mark.host
@pytest.mark.parametrize("name", ["hot", "hot-wide"])
def test_two_million_hits_are_all_accounted_for(lab, name):
    hot = start(lab, name, "--wait")
    tracer = lab.trace("-p", hot.pid, "-o", os.devnull, "tick", form="text")
    hot.send()
    assert "2000000 hits" in hot.finish()
    assert sum(tracer.wait().totals) == 2_000_000


@pytest.mark.host
@pytest.mark.x86
def test_wide_markers_are_nop_and_nop10(lab):
    program = BUILD / "target-hot-wide"
    sites = lab.run("list", "-b", program).records("site")
    code = program.read_bytes()
    assert len(sites) >= 7
    assert {code[site["offset"]:][:11].hex() for site in sites} == {"90662e0f1f840000000000"}


@pytest.mark.host
def test_gdb_reads_wide_markers(lab):
    commands = ["break -probe-stap hot:tick", "run", "continue", "print $_probe_arg0", "x/s $_probe_arg1", "kill"]
    gdb = lab.target("gdb", "-batch", "-nx", *(word for command in commands for word in ("-ex", command)),
                     lab.copy(BUILD / "target-hot-wide"), env={**os.environ, "DEBUGINFOD_URLS": ""}).finish()
    assert "$1 = 1\n" in gdb and '"hello"' in gdb


@pytest.mark.host
def test_bpftrace_reads_wide_markers(lab):
    program = lab.copy(BUILD / "target-hot-wide")
    under, _ = lab.namespace()
    lab.shell("mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing", under)
    script = f"usdt:{program}:hot:tick {{ @[str(arg1)] = sum(arg0); }}"
    assert "@[hello]: 45" in lab.target(*under, "bpftrace", "-e", script, "-c", f"{program} -n 10").finish()
