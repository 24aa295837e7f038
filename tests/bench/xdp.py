"""What capturing adds to each packet on a veth pair, beside xdpdump and tcpdump.

XDP runs on the sender's CPU, so a tool's cost is the time that it adds to the sender's flood, over
an empty XDP_PASS program. The tool itself gets another CPU. Pass "target" or "large" to run one half.
"""
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

BUILD = Path(os.environ.get("BUILD", "build")).resolve()
FIXTURES = BUILD / "tests/xdpprobe"
CPUS = sorted(os.sched_getaffinity(0))
TARGET_RATIO = 1 / 3
USUAL_FILTER = "udp and (port 53 or port 9)"
LONG_FILTER = " or ".join([f"host 198.51.100.{n}" for n in range(100)] + ["udp port 9"])


@dataclass
class Tool:
    name: str
    command: list[str]
    has_target: bool = False
    on_empty_program: bool = False
    added_ns: list[float] = field(default_factory=list)
    reader_ns: list[float] = field(default_factory=list)
    lost: list[int] = field(default_factory=list)


def ours(arguments: str, expression: str = "", has_target: bool = False) -> Tool:
    name = arguments + (f" ({len(expression.split())}-word filter)" if expression else "")
    words = [*arguments.split(), *expression.split()]
    return Tool(name, [str(BUILD / "xdpprobe"), "--dev", "far", *words], has_target)


def peers() -> list[Tool]:
    return [Tool("xdpdump -w", ["xdpdump", "-i", "far", "--load-xdp-program", "-w", "capture"]),
            Tool("xdpdump -x", ["xdpdump", "-i", "far", "--load-xdp-program", "-x"]),
            Tool("tcpdump -e", ["tcpdump", "-i", "far", "-p", "-n", "-e"], on_empty_program=True)]


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def empty_program(wanted: bool = True) -> Iterator[None]:
    if wanted:
        ip(f"link set far xdpdrv obj {FIXTURES}/bare.bpf.o sec xdp.frags")
    yield
    if wanted:
        ip("link set far xdpdrv off")


def flood_ns(count: int, size: int) -> float:
    command = ["taskset", "-c", str(CPUS[0]), str(FIXTURES / "flood"), "near", str(count), str(size)]
    return int(subprocess.check_output(command)) / count


def delivered(report: str) -> int:
    found = re.search(r"(\d+) (delivered|packets captured)", report)
    if not found:
        sys.exit(f"no totals in: {report}")
    return int(found[1])


def measure(tool: Tool, count: int, size: int, floor_ns: float) -> None:
    with tempfile.TemporaryDirectory() as folder, empty_program(tool.on_empty_program):
        log = Path(folder, "log")
        with open(Path(folder, "output"), "wb") as output, log.open("wb") as errors:
            process = subprocess.Popen(["taskset", "-c", str(CPUS[-1]), *tool.command], cwd=folder,
                                       stdout=output, stderr=errors)
        while "listening on" not in log.read_text():
            if process.poll() is not None:
                sys.exit(f"{tool.name} did not start: {log.read_text()}")
            time.sleep(0.01)
        time.sleep(0.2)  # xdpdump opens its buffers after it says that it listens
        tool.added_ns.append(flood_ns(count, size) - floor_ns)
        time.sleep(0.2 if tool.command[0] != "tcpdump" else 1.2)  # the peers do not drain at a stop
        process.send_signal(signal.SIGINT)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        tool.reader_ns.append((usage.ru_utime + usage.ru_stime) * 1e9 / count)
        tool.lost.append(count - delivered(log.read_text()))


def compare(tools: list[Tool], count: int, size: int, rounds: int) -> bool:
    """Prints a table whose ratios are to the first tool, and tells whether the targets hold."""
    floors = []
    for _ in range(rounds):
        for tool in tools:
            with empty_program():
                floors.append(flood_ns(count // 4, size))
            measure(tool, count, size, floors[-1])
    print(f"\n{count:,} frames of {size} bytes, median of {rounds};"
          f" an empty XDP_PASS takes {statistics.median(floors):.0f} ns a frame")
    print(f"{'':46}{'added ns':>9}{'ratio':>7}{'own CPU ns':>12}{'most lost':>11}")
    held = True
    for tool in tools:
        added = statistics.median(tool.added_ns)
        ratio = added / statistics.median(tools[0].added_ns)
        met = ratio <= TARGET_RATIO and not any(tool.lost)
        verdict = f"  target {TARGET_RATIO:.2f}, none lost: {'met' if met else 'MISSED'}"
        print(f"{tool.name:46}{added:9.0f}{ratio:7.2f}{statistics.median(tool.reader_ns):12.0f}"
              f"{max(tool.lost):11}{verdict if tool.has_target else ''}", flush=True)
        held &= met or not tool.has_target
    return held


def with_both_transports(*variants: str) -> list[Tool]:
    return [ours(f"dump {variant} --transport {transport}")
            for transport in ("ring", "perf") for variant in variants]


def run_target() -> bool:
    tools = [ours("dump", has_target=True), ours("dump -w capture", has_target=True)]
    return compare([peers()[0], *tools], 2_000_000, 64, 5)


def run_large() -> None:
    variants = "--format text", "--format json", "-w capture", "-x", "-x --format json"
    filtered = [ours(command, expression) for command in ("dump", "stats")
                for expression in (USUAL_FILTER, LONG_FILTER)]
    compare([*peers(), *with_both_transports(*variants), ours("stats"), ours("stats --map shared"),
             *filtered], 500_000, 64, 1)
    compare([*peers(), *with_both_transports(*variants)], 100_000, 1500, 3)
    # xdpdump's own program cannot attach where frames take several buffers.
    ip("link set near mtu 9000")
    ip("link set far mtu 9000")
    tcpdump = Tool("tcpdump -w", ["tcpdump", "-i", "far", "-p", "-Z", "root", "-w", "capture"],
                   on_empty_program=True)
    compare([tcpdump, *with_both_transports(*variants)], 30_000, 9014, 3)


def main(arguments: list[str]) -> int:
    if arguments[:1] != ["--inside"]:
        # xdpdump pins its program, so it gets a BPF file system of its own as well.
        os.execvp("unshare", ["unshare", "--net", "--mount", sys.executable, __file__, "--inside",
                              *arguments])
    subprocess.run(["mount", "-t", "bpf", "bpf", "/sys/fs/bpf"], check=True)
    for switch in Path("/proc/sys/net").glob("ipv6/conf/default/disable_ipv6"):
        switch.write_text("1")
    ip("link add near type veth peer name far")
    ip("link set near up")
    ip("link set far up")
    halves = arguments[1:] or ["target", "large"]
    held = "target" not in halves or run_target()
    if "large" in halves:
        run_large()
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
