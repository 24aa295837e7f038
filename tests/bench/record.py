"""`record`, -r and `report`, beside the floor and perf, with two million hits and with ten.

Arguments pick parts by name, and give other numbers of hits. With ROUNDS=3, no part takes 45 s for one number.
"""
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from usdt_rig import (BUILD, ROUNDS, USDTPROBE, Scorecard, compare, floor, mount_tracefs, ours, private_copy, run_hot,
                      scratch_folder)

SCORE = Scorecard()
EVENT = f"usdtprobe_bench_{os.getpid()}:tick"


def change_uprobe_events(line: str) -> None:
    # Without O_APPEND, opening the file would delete everybody's events.
    events = os.open("/sys/kernel/tracing/uprobe_events", os.O_WRONLY | os.O_APPEND)
    os.write(events, line.encode())
    os.close(events)


@contextmanager
def perf_event(path: Path) -> Iterator[None]:
    """The event that `perf probe` makes of the note, but under a name that is ours alone."""
    site = json.loads(subprocess.check_output([USDTPROBE, "list", "--format", "json", "-b", path, "tick"]))
    registers = [re.sub(r"^r(?=[a-d]x|[sd]i|bp)", "", operand.split("@")[1].lstrip("%")) for operand in site["operands"]]
    change_uprobe_events(f"p:{EVENT.replace(':', '/')} {path}:{site['offset']:#x} arg1=%{registers[0]}:s64 arg2=%{registers[1]}:u64")
    try:
        yield
    finally:
        change_uprobe_events(f"-:{EVENT.replace(':', '/')}")


def perf_record(pid: int, _: Path) -> list[str]:
    return ["perf", "record", "--no-buildid-cache", "-m", "16M", "-e", EVENT, "-p", str(pid), "-o", "perf.data"]


def read(*command: str, rounds: int = min(ROUNDS, 3)) -> tuple[float, float]:
    """The shortest time in seconds, and the peak memory in MB."""
    runs = []
    for _ in range(rounds):
        start = time.monotonic()
        with subprocess.Popen(["time", "-f", "%M", "-o", "peak", *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as reader:
            assert reader.wait() == 0, command
        runs.append((time.monotonic() - start, int(Path("peak").read_text()) / 1024))
    return min(runs)


def cost(path: Path, hits: int) -> None:
    costs = compare({"floor": floor("tick"), "record": ours("record", "tick")}, path, "tick", ["-n", str(hits)])
    for name, measured in costs.items():
        print(f"  {name:18} {measured.hit_ns:6.0f} ns a hit")
    SCORE.check("lost", costs["record"].lost, 0)
    SCORE.check("hit / floor", costs["record"].hit_ns / costs["floor"].hit_ns, 1.3)
    SCORE.check("bytes a hit, with the text", os.stat("out").st_size / hits, 12)
    costs = compare({"floor": floor("key"), "record": ours("record", "key")}, path, "key", ["-n", str(hits), "key"])
    print(f"  a text that is no literal: {costs['record'].hit_ns:.0f} ns a hit, {costs['record'].hit_ns / costs['floor'].hit_ns:.2f} of its floor")


def read_ours(path: Path, hits: int) -> dict[str, tuple[float, float]]:
    run_hot(ours("record", "tick"), path, "tick", ["-n", str(hits)])
    counted = subprocess.check_output([USDTPROBE, "count", "-r", "out", "--by", "arg1", "--format", "json", "tick"], stderr=subprocess.DEVNULL)
    assert json.loads(counted.splitlines()[0]) == {"type": "row", "key": {"arg1": "hello"}, "count": hits}
    return {"text": read(USDTPROBE, "-r", "out", "tick"), "count": read(USDTPROBE, "count", "-r", "out", "tick")}


def replay(path: Path, hits: int) -> None:
    with perf_event(path):
        perf_ns = run_hot(perf_record, path, "tick", ["-n", str(hits)]).hit_ns
    print(f"  {'perf record':18} {perf_ns:6.0f} ns a hit  {os.stat('perf.data').st_size / hits:5.1f} bytes")
    perf = read("perf", "script", "-i", "perf.data", rounds=1)
    fewer, runs = read_ours(path, hits // 5), read_ours(path, hits)
    for name, (seconds, peak_mb) in {"perf script": perf, **runs}.items():
        print(f"  {name:18} {hits / seconds / 1e6:6.1f} M hits/s  {peak_mb:5.0f} MB")
    SCORE.check("text / perf script", perf[0] / runs["text"][0], 5, True)
    SCORE.check("count / perf script", perf[0] / runs["count"][0], 15, True)
    SCORE.check("the reader's memory / with a fifth of the hits", max(runs[name][1] / fewer[name][1] for name in runs), 1.1)


def report(_: Path, hits: int) -> None:
    """Of nested calls in Python. fib(20) makes 21,891, with two hits each."""
    script = f"fib = lambda n: n if n < 2 else fib(n - 1) + fib(n - 2)\nfor _ in range({hits // 43782 + 1}): fib(20)"
    interpreter = private_copy(Path("/usr/bin/python3").resolve())
    subprocess.run([USDTPROBE, "record", "-o", "calls.rec", "--force", "function", "--", interpreter, "-c", script],
                   stderr=subprocess.DEVNULL, check=True)
    seconds, peak_mb = read(USDTPROBE, "report", "calls.rec", "-o", "page.html")
    print(f"  {'report':18} {seconds:6.1f} s  {peak_mb:5.0f} MB")
    SCORE.check("the page in MB", os.stat("page.html").st_size / 1e6, 5)


def main() -> int:
    counts = [int(word) for word in sys.argv[1:] if word.isdigit()] or [2_000_000, 10_000_000]
    parts = [part for part in (cost, replay, report) if part.__name__ in sys.argv[1:]] or [cost, replay, report]
    mount_tracefs()
    with scratch_folder():
        path = private_copy(BUILD / "target-hot")
        for part in parts:
            for hits in counts:
                print(f"{part.__name__}, {hits:,} hits", flush=True)
                part(path, hits)
    return SCORE.misses > 0


if __name__ == "__main__":
    sys.exit(main())
