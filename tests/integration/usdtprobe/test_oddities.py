"""programs/oddities.c, and files and cgroups that change under a long run."""
import os

import pytest

from usdt_lab import PROGRAMS, children, is_running, wait_until


def run(lab, oddity, *words):
    return lab.run(*words, "--", lab.copy(PROGRAMS / "oddities"), oddity)


def test_a_literal_length_stops_at_the_nul_and_is_no_cut(lab):
    hits = run(lab, "stale", "--print", "a=str(arg0, 16),b=str(arg0, 2),c=str(arg0, 3 + 3)", "hit").hits
    assert [hit["args"] for hit in hits] == [{"a": "END;", "b": "EN", "c": "END;"}] * 3
    assert "truncated" not in hits[0]


def test_strings_that_differ_past_the_cut_are_not_called_equal(lab):
    words = "--print", 'str(arg0) == str(arg1),(bool)256,"twins" == probe', "twins"
    assert run(lab, "twins", *words).values == [[None, 1, 1]]
    assert run(lab, "twins", "--string-max", 8192, *words).values == [[0, 1, 1]]


def test_objects_that_start_with_a_small_number_are_keys_by_address(lab):
    assert [row["count"] for row in run(lab, "objects", "count", "--by", "arg0", "hit").rows] == [2, 2]


@pytest.mark.host
def test_histograms_with_more_buckets_than_the_kernels_table(lab):
    tracer = run(lab, "spread", "hist", "--of", "arg1", "--by", "arg0", "hit")
    assert tracer.totals == (600_000, 0, 0)
    assert [(row["count"], row["sum"], row["min"], row["max"]) for row in tracer.rows] == [(6, 63, 1, 32)] * 100_000


def test_a_system_calls_buffer_ends_at_its_count(lab):
    (hit,) = run(lab, "write", "tracepoint:syscalls:sys_enter_write").hits
    assert list(hit["args"].items())[1:] == [("fd", 1), ("buf", "hello"), ("count", 5)]


@pytest.mark.guest
def test_a_cgroup_that_is_made_anew_is_traced(lab):
    cgroup = f"/sys/fs/cgroup/{lab.folder.name}"
    os.mkdir(cgroup)
    tracer = lab.trace("--cgroup", cgroup, "-b", lab.program, "hit")
    os.rmdir(cgroup)
    os.mkdir(cgroup)
    wait_until(lambda: "made anew" in tracer.err, "the note")
    puppet = lab.puppet(under=["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$0"'])
    puppet.do("hit", 7)
    puppet.finish()
    os.rmdir(cgroup)
    assert tracer.stop().numbers == [7]


def test_ending_a_launch_ends_its_descendants(lab):
    tracer, puppet = lab.launch("-n", 1, "hit", "--", "sh", "-c", f"{lab.program}; true")
    assert puppet.pid not in children(tracer.process.pid)
    puppet.send("hit")
    tracer.process.wait()
    wait_until(lambda: not is_running(puppet.pid), "the descendant's end")


def test_an_older_output_file_becomes_private(lab):
    (lab.folder / "old").touch(0o644)
    lab.run("-o", "old", "hit", "--", lab.copy(PROGRAMS / "oddities"), "stale", form=None)
    assert (lab.folder / "old").stat().st_mode & 0o777 == 0o600
