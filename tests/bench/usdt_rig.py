"""Runs a tracer against a target, and measures both."""
import json
import os
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator, Optional, Sequence

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
USDTPROBE = str(BUILD / "usdtprobe")
ROUNDS = int(os.environ.get("ROUNDS", "5"))
PATIENCE_S = 300

# The command that traces this pid, running this file.
Tracer = Callable[[int, Path], list[str]]


@dataclass
class Cost:
    hit_ns: float  # as the target measures it
    hits: int
    delivered: int
    lost: int
    seconds: float  # from the first hit until all is written
    cpu_ns: float  # the tracer's own, after it had attached
    peak_mb: float

    @property
    def rate(self) -> float:
        return self.delivered / self.seconds


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="usdtprobe-bench-") as name:
        os.chmod(name, 0o755)
        os.chdir(name)
        yield Path(name)


def private_copy(path: Path) -> Path:
    return Path(shutil.copy(path, Path.cwd()))


def mount_tracefs() -> None:
    """Gives the peers one that only we see."""
    if not os.path.exists("/sys/kernel/tracing/events"):
        script = 'mount -t tracefs tracefs /sys/kernel/tracing && exec "$@"'
        os.execvp("unshare", ["unshare", "--mount", "sh", "-c", script, "sh", sys.executable, *sys.argv])


def peers() -> dict[str, str]:
    """The bpftrace commands that BPFTRACE names, by version."""
    mount_tracefs()
    commands = os.environ.get("BPFTRACE", "bpftrace").split()
    return {subprocess.check_output([command, "--version"], text=True).strip(): command for command in commands}


def ours(*words: str) -> Tracer:
    return lambda pid, _: [USDTPROBE, "-p", str(pid), "-o", "out", *words]


def bpftrace(command: str, script: str) -> Tracer:
    return lambda pid, path: [command, "-p", str(pid), "-o", "out", "-e", script.replace("FILE", str(path))]


def floor(*probes: str) -> Tracer:
    return lambda pid, path: [str(BUILD / "bench/floor"), str(pid), str(path), *probes]


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"gave up waiting for {what}")
        time.sleep(0.005)


def await_breakpoint(tracer: "subprocess.Popen[bytes]", pid: int, path: Path, probe: str) -> None:
    """Works for any tracer: the site's code changes when it is armed."""
    listing = subprocess.check_output([USDTPROBE, "list", "--format", "json", "-b", str(path), probe])
    offset = json.loads(listing.splitlines()[0])["offset"] - 16  # a peer arms a function at its very start
    maps = Path(f"/proc/{pid}/maps").read_text()
    code = re.search(rf"^(\w+)-\w+ r-xp (\w+) .* {re.escape(str(path))}$", maps, re.M)
    assert code
    original = path.read_bytes()[offset:offset + 20]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        address = int(code[1], 16) + offset - int(code[2], 16)
        wait_until(lambda: os.pread(memory.fileno(), len(original), address) != original or tracer.poll() is not None, probe)
    if tracer.poll() is not None:
        sys.exit(f"{tracer.args!r} failed: {Path('err').read_text()}")
    time.sleep(0.3)


def cpu_ns(pid: int) -> int:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def status_mb(pid: int, name: str) -> float:
    found = re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def start_tracer(command: list[str]) -> "subprocess.Popen[bytes]":
    Path("out").unlink(missing_ok=True)
    with open("err", "wb") as log:
        return subprocess.Popen(command, stdout=log, stderr=log)


def own_total(name: str) -> Optional[int]:
    totals = re.findall(rf"(\d+) {name}(?:,|$)", Path("err").read_text(), re.M)
    return int(totals[-1]) if totals else None


def delivered_hits() -> int:
    if (delivered := own_total("delivered")) is not None:
        return delivered
    if not Path("out").exists():
        return 0
    with open("out", "rb") as lines:
        return sum(b"arg0=" in line for line in lines)


def run_hot(tracer: Tracer, path: Path, probe: str, arguments: Sequence[str] = ()) -> Cost:
    with subprocess.Popen([path, "--wait", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout
        target.stdout.readline()
        tracing = start_tracer(tracer(target.pid, path))
        await_breakpoint(tracing, target.pid, path, probe)
        cpu_before, peak_mb, start = cpu_ns(tracing.pid), status_mb(tracing.pid, "VmHWM"), time.monotonic()
        printed = re.search(rb"([\d.]+) ns a hit, (\d+) hits", target.communicate(b"\n")[0])
    seconds = time.monotonic() - start
    os.kill(tracing.pid, signal.SIGINT)
    usage = os.wait4(tracing.pid, 0)[2]
    tracing.returncode = 0
    if USDTPROBE in str(tracing.args):  # a peer is not charged for its slow exit
        seconds = max(seconds, os.stat("out").st_mtime - time.time() + time.monotonic() - start)
    assert printed
    hits, delivered, lost = int(printed[2]), delivered_hits(), own_total("lost")
    return Cost(float(printed[1]), hits, delivered, hits - delivered if lost is None else lost, seconds,
                (usage.ru_utime + usage.ru_stime) * 1e9 - cpu_before, max(peak_mb, usage.ru_maxrss / 1024))


def median_cost(costs: Sequence[Cost]) -> Cost:
    """The median of each figure, but the worst delivery."""
    middle = sorted(costs, key=lambda cost: cost.rate)[len(costs) // 2]
    least = min(cost.delivered for cost in costs)
    return Cost(statistics.median(cost.hit_ns for cost in costs), middle.hits, least, max(cost.lost for cost in costs),
                least / middle.rate if middle.delivered else 1,
                statistics.median(cost.cpu_ns / max(cost.delivered, 1) for cost in costs) * least,
                max(cost.peak_mb for cost in costs))


def compare(tracers: dict[str, Tracer], path: Path, probe: str, arguments: Sequence[str] = ()) -> dict[str, Cost]:
    """Takes turns, so that drift touches all alike."""
    rounds = [{name: run_hot(tracer, path, probe, arguments) for name, tracer in tracers.items()} for _ in range(ROUNDS)]
    return {name: median_cost([costs[name] for costs in rounds]) for name in tracers}


def wall_ms(command: Iterable[object], rounds: int = 4 * ROUNDS) -> float:
    words, times = [str(word) for word in command], []
    for _ in range(rounds):
        start = time.monotonic()
        subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        times.append(1000 * (time.monotonic() - start))
    return statistics.median(times)


class Scorecard:
    def __init__(self) -> None:
        self.misses = 0

    def check(self, what: str, value: float, target: float, at_least: bool = False) -> None:
        is_met = value >= target if at_least else value <= target
        self.misses += not is_met
        print(f"  {'ok  ' if is_met else 'MISS'} {what}: {value:.3g} (target: at {'least' if at_least else 'most'} {target:g})")
