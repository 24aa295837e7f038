"""patch_stress.py [ROUNDS [SEED [TARGET...]]]: the long stress of --in-process, on targets that check their own results."""
import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from patch_lab import await_restored, foreign_memory, stress
from usdt_lab import PROGRAMS, WORKLOADS, Lab, Puppet, children, wait_until

RECORD = ["record", "--raw", "--force", "-o", "hits.rec"]

PYTHON_LOAD = """
import gc, sys, threading
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def work():
    while fib(15) == 610: gc.collect(0)
threads = [threading.Thread(target=work, daemon=True) for _ in range(2)]
for thread in threads: thread.start()
for line in sys.stdin: print(fib(15), all(thread.is_alive() for thread in threads), flush=True)
"""

JAVA_LOAD = """
public class Load {
    static long work() { long sum = 0; for (int i = 0; i < 100000; i++) sum += Integer.toString(i).length(); return sum; }
    public static void main(String[] words) throws Exception {
        Thread busy = new Thread(() -> { while (work() == 488890) new java.io.File(".").exists(); });
        busy.setDaemon(true);
        busy.start();
        for (var in = new java.util.Scanner(System.in); in.hasNextLine(); in.nextLine()) {
            System.gc();
            System.out.println(work() + " " + busy.isAlive());
        }
    }
}
"""


def answering(target, answer):
    def check():
        target.send()
        assert target.read_line() == answer

    check()
    return check


@contextlib.contextmanager
def self_check(lab):
    target = Puppet(lab.spawn(["nice", lab.copy(PROGRAMS / "self_check"), 16]))
    commands = [["count", "check:*"], ["count", "-F", "--by", "tid", "check:*"], ["latency", "-F", "check:plain..check:wide"],
                ["count", "--by", "*(char *)arg0", "check:*"], ["count", "func:fire", "func:fire:return", "check:plain"], [*RECORD, "check:*"]]
    yield target.pid, commands, lambda: target.do("rounds", 100)


@contextlib.contextmanager
def python(lab):
    target = lab.target(lab.copy(Path("/usr/bin/python3").resolve()), "-c", PYTHON_LOAD)
    yield target.pid, [["count", "python:*"], ["latency", "function", "--by", "funcname"]], answering(target, "610 True")


@contextlib.contextmanager
def jvm(lab):
    system, home = Path("/usr/lib/jvm/default-java").resolve(), lab.folder / "jdk"
    subprocess.run(["cp", "-rs", system, home], check=True)
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (home / name).unlink()
        shutil.copy(system / name, home / name)
    (lab.folder / "Load.java").write_text(JAVA_LOAD)
    target = lab.target(home / "bin/java", "-Xmx128m", "Load.java")
    yield target.pid, [["count", "hotspot*:*"], ["latency", "gc"], ["hotspot*:*"], [*RECORD, "hotspot*:*"]], answering(target, "488890 true")


@contextlib.contextmanager
def postgresql(lab):
    def run(*words):
        return subprocess.run([WORKLOADS / "pg.sh", lab.folder, *words], check=True, capture_output=True, text=True).stdout

    def check():
        assert load.poll() is None
        assert run("sql", "-c", "select (select sum(bbalance) from pgbench_branches) = (select sum(tbalance) from pgbench_tellers)") == "t\n"

    pid = int(re.search(r"postmaster=(\d+)", run("start"))[1])
    try:
        run("bench", "-i")
        load = lab.spawn([WORKLOADS / "pg.sh", lab.folder, "bench", "-c", 3, "-T", 86400], stderr=subprocess.DEVNULL)
        wait_until(lambda: run("sql", "-c", "select count(*) > 0 from pgbench_history") == "t\n", "pgbench to start")
        yield pid, [["count", "-F", "postgresql:*"], ["latency", "-F", "statement"], ["count", "-F", "--by", "shape(query)", "query-start"],
                    [*RECORD, "-F", "lwlock-*"]], check
        for child in children(pid):
            with contextlib.suppress(OSError):  # it has ended
                await_restored(child)
        assert "terminated by signal" not in (lab.folder / "run/log").read_text()
    finally:
        run("stop")


def run(workload, rounds, seed):
    with tempfile.TemporaryDirectory(prefix="usdtprobe-stress-") as folder:
        os.chmod(folder, 0o755)
        with contextlib.closing(Lab(Path(folder))) as lab, workload(lab) as (pid, commands, check):
            began = time.monotonic()
            pauses = stress(lab, pid, commands, rounds // 2, seed, check)
            halfway = foreign_memory(pid)
            pauses += stress(lab, pid, commands, rounds - rounds // 2, seed + 1, check)
            left = foreign_memory(pid)
    assert len(pauses) > rounds / 4, f"only {len(pauses)} attachments have patched anything"
    print(f"{workload.__name__}: {rounds} rounds did no harm in {time.monotonic() - began:.0f} s.",
          f"The median pause was {statistics.median(pauses):.1f} ms, and the longest {max(pauses):.1f} ms.",
          f"{len(halfway)} mappings of {sum(halfway) >> 20} MB were left halfway, and {len(left)} of {sum(left) >> 20} MB at the end.",
          flush=True)


def main(rounds="1000", seed="15", *names):
    for workload in self_check, python, jvm, postgresql:
        if workload.__name__ in names or not names:
            run(workload, int(rounds), int(seed))


if __name__ == "__main__":
    main(*sys.argv[1:])
