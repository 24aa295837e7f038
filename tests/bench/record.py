"""`record` and -r beside perf, with two million hits and with ten. Arguments are other counts."""
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from usdt_rig import BUILD, ROUNDS, USDTPROBE, Scorecard, compare, floor, mount_tracefs, ours, private_copy, scratch_folder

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


def read(*command: str) -> tuple[float, float]:
    """The shortest time in seconds, and the peak memory in MB."""
    runs = []
    for _ in range(min(ROUNDS, 3)):
        start = time.monotonic()
        with subprocess.Popen(["time", "-f", "%M", "-o", "peak", *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as reader:
            assert reader.wait() == 0, command
        runs.append((time.monotonic() - start, int(Path("peak").read_text()) / 1024))
    return min(runs)


def record(path: Path, hits: int) -> None:
    costs = compare({"floor": floor("tick"),
                     "perf record": perf_record,
                     "record": ours("record", "tick")},
                    path, "tick", ["-n", str(hits)])
    sizes = {"perf record": os.stat("perf.data").st_size / hits, "record": os.stat("out").st_size / hits}
    for name, cost in costs.items():
        print(f"  {name:18} {cost.hit_ns:6.0f} ns a hit" + (f"  {sizes[name]:5.1f} bytes" if name in sizes else ""))
    SCORE.check("lost", costs["record"].lost, 0)
    SCORE.check("hit / floor", costs["record"].hit_ns / costs["floor"].hit_ns, 1.3)
    SCORE.check("bytes a hit, with the text", sizes["record"], 12)


def replay(hits: int) -> float:
    """Returns the peak memory."""
    counted = subprocess.check_output([USDTPROBE, "count", "-r", "out", "--by", "arg1", "--format", "json", "tick"], stderr=subprocess.DEVNULL)
    assert json.loads(counted.splitlines()[0]) == {"type": "row", "key": {"arg1": "hello"}, "count": hits}
    runs = {"perf script": read("perf", "script", "-i", "perf.data"), "text": read(USDTPROBE, "-r", "out", "tick"),
            "count": read(USDTPROBE, "count", "-r", "out", "tick")}
    for name, (seconds, peak_mb) in runs.items():
        print(f"  {name:18} {hits / seconds / 1e6:6.1f} M hits/s  {peak_mb:5.0f} MB")
    SCORE.check("text / perf script", runs["perf script"][0] / runs["text"][0], 5, True)
    SCORE.check("count / perf script", runs["perf script"][0] / runs["count"][0], 15, True)
    return max(runs["text"][1], runs["count"][1])


def main() -> int:
    mount_tracefs()
    peaks = []
    with scratch_folder():
        path = private_copy(BUILD / "target-hot")
        with perf_event(path):
            for hits in map(int, sys.argv[1:] or ["2000000", "10000000"]):
                print(f"{hits:,} hits")
                record(path, hits)
                peaks.append(replay(hits))
    SCORE.check("the reader's memory, with most hits / with fewest", peaks[-1] / peaks[0], 1.1)
    return SCORE.misses > 0


if __name__ == "__main__":
    sys.exit(main())
