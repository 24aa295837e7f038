"""Function probes beside bpftrace's: the cost of an entry and of a span, and the start with DWARF.

BPFTRACE names one or more peers; ratios are against the best. Arguments pick parts by name.
"""
import glob
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from usdt_rig import BUILD, ROUNDS, USDTPROBE, Scorecard, bpftrace, compare, ours, peers, private_copy, scratch_folder

PEERS = peers()
SCORE = Scorecard()
# Python itself has this function inlined, where a peer would not see it.
PYTHON_LOOP = "import ctypes, time\nwhile True: ctypes.pythonapi.PyObject_Repr(ctypes.py_object(time.sleep(0.001)))"


def ratio(words: list[str], script: str, function: str) -> float:
    tracers = {"usdtprobe": ours(*words, f"func:{function}"),
               **{name: bpftrace(command, script.replace("NAME", function)) for name, command in PEERS.items()}}
    costs = compare(tracers, private_copy(BUILD / "bench/calls"), f"func:{function}",
                    [] if function == "direct" else [function])
    for name, cost in costs.items():
        print(f"  {name:18} {cost.hit_ns:6.0f} ns a call")
    return costs["usdtprobe"].hit_ns / min(costs[name].hit_ns for name in PEERS)


def entry() -> None:
    SCORE.check("entry / best peer's", ratio(["count", "--sum", "arg0"], "uprobe:FILE:NAME { @ = sum(arg0); }", "direct"), 0.25)


def span() -> None:
    script = """uprobe:FILE:NAME { @start[tid] = nsecs; }
                uretprobe:FILE:NAME /@start[tid]/ { @ = hist(nsecs - @start[tid]); delete(@start[tid]); }"""
    for function in "direct", "indirect", "straight":
        print(f"  a span of {function} calls / best peer's: {ratio(['latency'], script, function):.2f}")


def time_and_memory(command: list[str]) -> tuple[float, float]:
    runs = []
    for _ in range(ROUNDS):
        began = time.monotonic()
        process = subprocess.Popen(["timeout", "60", *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"{command} failed")
        runs.append((1000 * (time.monotonic() - began), usage.ru_maxrss / 1024))
    return median(ms for ms, _ in runs), median(mb for _, mb in runs)


def start() -> None:
    """usdtprobe names the argument and finds the inlined copies. A peer may do neither."""
    python = private_copy(Path("/usr/bin/python3.11"))
    script = f'uprobe:{python}:PyObject_Repr {{ printf("%lx\\n", arg0); exit(); }}'
    with subprocess.Popen([python, "-Ic", PYTHON_LOOP]) as target:
        try:
            pid = str(target.pid)
            costs = {"usdtprobe": time_and_memory([USDTPROBE, "-p", pid, "-n", "1", "func:PyObject_Repr"]),
                     **{name: time_and_memory([command, "-p", pid, "-e", script]) for name, command in PEERS.items()}}
        finally:
            target.kill()
    for name, (ms, mb) in costs.items():
        print(f"  {name:18} {ms:6.0f} ms {mb:6.0f} MB")
    for index, what in enumerate(["time", "memory"]):
        SCORE.check(f"{what} / best peer's", costs["usdtprobe"][index] / min(costs[name][index] for name in PEERS), 0.5)


def cheap_entries() -> None:
    for path in *glob.glob("/usr/lib/postgresql/*/bin/postgres"), "libc":
        listing = subprocess.check_output([USDTPROBE, "list", "--raw", "--format", "json", "-b", path, "func:*"])
        entries = [site["emulated"] for site in map(json.loads, listing.splitlines()) if site["at"] == "entry"]
        print(f"  {path}: {sum(entries)} of {len(entries)} entries are emulated ({sum(entries) / len(entries):.0%})")


if __name__ == "__main__":
    with scratch_folder():
        for part in entry, span, start, cheap_entries:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                print(part.__name__, flush=True)
                part()
    sys.exit(SCORE.misses > 0)
