"""What kfootprint tells its user: the table of counts, and failures in the middle of a run."""
import resource
import subprocess

import pytest
from footprint_harness import kfootprint, measuring, started

pytestmark = pytest.mark.host


def test_a_failure_to_list_threads_is_not_taken_for_the_services_end():
    with started("cat", stdin=subprocess.PIPE) as service:
        with measuring("--syscalls", f"cat={service.pid}") as run:
            # Listing threads takes a new descriptor. The service's exit makes kfootprint list them,
            # to look for descendants that it must still wait for.
            resource.prlimit(run.process.pid, resource.RLIMIT_NOFILE, (3, 3))
            service.kill()
            assert run.wait() == 1, run.messages
    assert run.messages.count("cannot list the machine's threads: Too many open files") == 1
    assert run.table == ""


def test_the_table_stays_aligned_with_names_beyond_ascii():
    with started("cat", stdin=subprocess.PIPE) as service:
        names = ["web", "größenprüfung", "数据库"]
        done = kfootprint("--syscalls", "-d", "1ms", *(f"{name}={service.pid}" for name in names))
    assert done.returncode == 0, done.stderr
    # Each of the three Chinese characters takes two columns.
    lines = done.stdout.replace("数据库", "------").splitlines()
    assert [len(line) for line in lines] == [len("größenprüfung   SYSCALLS  PROCESSES")] * 4
