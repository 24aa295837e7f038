"""usdtprobe beside bpftrace and an empty BPF program, on each of the speed targets.

BPFTRACE names one or more peers; ratios are against the best. Arguments pick parts by name.
"""
import glob
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from usdt_rig import (BUILD, ROUNDS, USDTPROBE, Cost, Scorecard, await_breakpoint, bpftrace, compare, floor, ours,
                      peers, private_copy, scratch_folder, start_tracer, wall_ms)

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"
PEERS = peers()
SCORE = Scorecard()


def show(costs: dict[str, Cost]) -> None:
    for name, cost in costs.items():
        print(f"  {name:18} {cost.hit_ns:6.0f} ns a hit", end="")
        if cost.delivered and cost.cpu_ns > cost.delivered * 10:
            print(f"  {cost.rate / 1e6:.2f} M/s delivered  {cost.lost:7} lost"
                  f"  {cost.cpu_ns / cost.delivered:5.0f} ns of CPU each  {cost.peak_mb:4.0f} MB", end="")
        print()


def stream() -> None:
    script = 'usdt:FILE:hot:tick { printf("%llu %s %d arg0=%d arg1=%s\\n", nsecs, comm, pid, arg0, str(arg1)); }'
    costs = compare({"floor": floor("tick"), "text": ours("tick"), "json": ours("--format", "json", "tick"),
                     **{name: bpftrace(command, script) for name, command in PEERS.items()}},
                    private_copy(BUILD / "target-hot"), "tick")
    show(costs)
    for form in "text", "json":
        cost = costs[form]
        SCORE.check(f"{form}, lost", cost.lost, 0)
        SCORE.check(f"{form}, delivered rate / best peer's", cost.rate / max(costs[name].rate for name in PEERS), 2.5, True)
        SCORE.check(f"{form}, hit / floor", cost.hit_ns / costs["floor"].hit_ns, 1.4)
        SCORE.check(f"{form}, CPU a hit / best peer's", cost.cpu_ns / cost.delivered
                    / min(costs[name].cpu_ns / costs[name].delivered for name in PEERS), 0.1)
        SCORE.check(f"{form}, peak MB", cost.peak_mb, 24)


def wide() -> None:
    show(compare({"floor": floor("tick"), "text": ours("tick"), "count": ours("count", "tick")},
                 private_copy(BUILD / "target-hot-wide"), "tick"))


def count() -> None:
    costs = compare({"floor": floor("tick"), "count": ours("count", "tick"),
                     **{name: bpftrace(command, "usdt:FILE:hot:tick { @ = count(); }") for name, command in PEERS.items()}},
                    private_copy(BUILD / "target-hot"), "tick")
    show(costs)
    SCORE.check("hit / best peer's", costs["count"].hit_ns / min(costs[name].hit_ns for name in PEERS), 1)
    SCORE.check("hit / floor", costs["count"].hit_ns / costs["floor"].hit_ns, 1.15)


TEN_QUESTIONS = """
all:  count tick
even: count tick --if 'arg0 % 2 == 0'
late: count tick --if 'arg0 > 1000' --by 'arg0 & 7'
text: count tick --by 'str(arg1)'
both: count tick --by 'str(arg1), arg0 % 16'
same: count tick --if 'str(arg1) == "hello"' --by tid
glob: count tick --if 'str(arg1) ~ "he*"' --by 'arg0 >> 20'
sum:  count tick --sum arg0 --by pid
comm: count tick --by comm
rare: count tick --if 'arg0 % 100 == 0' --by 'str(arg1)'
"""


def many() -> None:
    Path("ten.questions").write_text(TEN_QUESTIONS)
    costs = compare({"count": ours("count", "tick"), "ten questions": ours("run", "ten.questions")},
                    private_copy(BUILD / "target-hot"), "tick")
    for name, cost in costs.items():
        print(f"  {name:18} {cost.hit_ns:6.0f} ns a hit")
    SCORE.check("lost", costs["ten questions"].lost, 0)
    SCORE.check("ten count questions on one probe / one", costs["ten questions"].hit_ns / costs["count"].hit_ns, 2)


def hist() -> None:
    script = "usdt:FILE:hot:tick { @[str(arg1)] = hist(arg0); }"
    costs = compare({"floor": floor("tick"), "hist": ours("hist", "--of", "arg0", "--by", "str(arg1)", "tick"),
                     **{name: bpftrace(command, script) for name, command in PEERS.items()}},
                    private_copy(BUILD / "target-hot"), "tick")
    show(costs)
    SCORE.check("hit / best peer's", costs["hist"].hit_ns / min(costs[name].hit_ns for name in PEERS), 0.9)


@contextmanager
def running(command: list[str]) -> Iterator[int]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        process.stdout.readline()
        try:
            yield process.pid
        finally:
            process.kill()


def against_peers(own: dict[str, float], theirs: dict[str, float], target: float) -> None:
    for name, milliseconds in {**own, **theirs}.items():
        print(f"  {name:18} {milliseconds:8.1f} ms")
    for name, milliseconds in own.items():
        SCORE.check(f"{name} / best peer", milliseconds / min(theirs.values()), target)


def start() -> None:
    app, library = private_copy(BUILD / "target-app"), private_copy(BUILD / "liboperations.so")
    script = f'usdt:{library}:operation_start {{ printf("%d %s\\n", arg0, str(arg1)); exit(); }}'
    with running([str(app), "--rate", "1000", "--min", "100us", "--max", "200us"]) as pid:
        first = ["-p", str(pid), "-n", "1", "operation_start"]
        against_peers({"trace": wall_ms([USDTPROBE, *first]), "trace -F": wall_ms([USDTPROBE, "-F", *first]),
                       "count --by": wall_ms([USDTPROBE, "count", "--by", "str(arg1)", *first]),
                       "hist --by": wall_ms([USDTPROBE, "hist", "--of", "arg0", "--by", "str(arg1)", *first]),
                       "latency --key": wall_ms([USDTPROBE, "latency", "--key", "arg0", *first, "operation_end"])},
                      {name: wall_ms([command, "-p", pid, "-e", script], ROUNDS) for name, command in PEERS.items()}, 0.1)


def java_home() -> Path:
    return Path(max(glob.glob("/usr/lib/jvm/*/lib/server/libjvm.so"))).resolve().parents[2]


def listing() -> None:
    libjvm = java_home() / "lib/server/libjvm.so"
    print(f"  {'readelf -n':18} {wall_ms(['readelf', '-n', libjvm]):8.1f} ms")
    against_peers({"list": wall_ms([USDTPROBE, "list", "-b", libjvm])},
                  {name: wall_ms([command, "-l", f"usdt:{libjvm}:*"]) for name, command in PEERS.items()}, 0.1)


def libjvm() -> None:
    """Without uprobe_multi the target is a ratio, and bpftrace takes minutes."""
    with running([str(WORKLOADS / "java.sh"), str(java_home()), "java", "1", "wait"]) as pid:
        own = wall_ms([USDTPROBE, "count", "-p", pid, "-b", "jvm", "-d", "1ms", "*"], ROUNDS if has_multi() else 1)
        if has_multi():
            SCORE.check("seconds to arm and disarm every site", own / 1000, 0.5)
            return
        script = f"usdt:{java_home()}/lib/server/libjvm.so:*:* {{ @ = count(); }} interval:ms:1 {{ exit(); }}"
        os.environ.update(BPFTRACE_MAX_PROBES="2048", BPFTRACE_MAX_BPF_PROGS="2048")
        against_peers({"count '*'": own}, {name: wall_ms(["prlimit", "--nofile=16384", command, "-p", pid, "-e", script], 1)
                                           for name, command in PEERS.items()}, 0.25)


def has_multi() -> bool:
    return b"has uprobe_multi" in subprocess.run([USDTPROBE, "doctor"], capture_output=True).stdout


def pgbench() -> None:
    def postgres(*words: str) -> str:
        return subprocess.run([WORKLOADS / "pg.sh", Path.cwd() / "pg", *words], capture_output=True, text=True, check=True).stdout

    def transactions(command: list[str], probe: str = "query-done", least_lines: int = 1000) -> float:
        tracer = start_tracer(command) if command else None
        if tracer:
            await_breakpoint(tracer, int(pid), Path(binary), probe)
        rate = re.search(r"tps = ([\d.]+)", postgres("bench", "-n", "-S", "-c", "2", "-j", "2", "-T", "3"))
        if tracer:
            tracer.send_signal(signal.SIGINT)
            tracer.wait()
            assert Path("out").read_bytes().count(b"SELECT abalance") >= least_lines
        assert rate
        return float(rate[1])

    binary, pid = re.findall(r"=(\S+)", postgres("start"))
    script = (f"usdt:{binary}:query__start {{ @start[tid] = nsecs; }} usdt:{binary}:query__done /@start[tid]/ "
              '{ printf("%d %d %s\\n", pid, nsecs - @start[tid], str(arg0)); delete(@start[tid]); }')
    ours_with = ["-o", "out", "-F", "-p", pid]
    commands = {"untraced": [], "latency": [USDTPROBE, "latency", *ours_with, "--over", "0", "query-start", "query-done"],
                **{name: [command, "--usdt-file-activation", "-o", "out", "-e", script] for name, command in PEERS.items()}}
    summaries = {"--breakdown": [USDTPROBE, "latency", *ours_with, "statement", "--by", "shape(query)", "--breakdown", "cpu"],
                 "run postgresql": [USDTPROBE, "run", "postgresql", *ours_with]}
    try:
        postgres("bench", "-i", "-q")
        rounds = [{name: transactions(command) for name, command in commands.items()} |
                  {name: transactions(command, "statement-status", 1) for name, command in summaries.items()}
                  for _ in range(ROUNDS)]
    finally:
        postgres("stop")
    rates = {name: statistics.median(rates[name] for rates in rounds) for name in rounds[0]}
    slowdowns = {name: 1 - rate / rates["untraced"] for name, rate in rates.items()}
    for name, rate in rates.items():
        print(f"  {name:18} {rate:8.0f} a second, {slowdowns[name]:.1%} fewer")
    for name in "latency", "--breakdown":
        SCORE.check(f"{name}, slowdown / best peer's", slowdowns[name] / min(slowdowns[peer] for peer in PEERS), 0.5)


def idle() -> None:
    def wake_ups() -> int:
        return sum(int(count) for path in Path(f"/proc/{tracer.pid}/task").glob("*/status")
                   for count in re.findall(r"^voluntary_ctxt_switches:\s*(\d+)", path.read_text(), re.M))

    with running([str(private_copy(BUILD / "target-sample"))]) as pid:
        tracer = subprocess.Popen([USDTPROBE, "-p", str(pid), "--format", "json", "test-probe"], stdout=subprocess.PIPE,
                                  stderr=subprocess.DEVNULL)
        assert tracer.stdout
        tracer.stdout.readline()
        before, delays = wake_ups(), []
        for _ in range(4):
            fired = re.findall(rb'"time_ns":(\d+)', tracer.stdout.readline())
            delays.append((time.monotonic_ns() - int(fired[0])) / 1e6)
        SCORE.check("wake-ups a second, at one hit a second", (wake_ups() - before) / 4, 10)
        SCORE.check("ms until a slow probe's hit shows", max(delays), 50)
    tracer.communicate()


if __name__ == "__main__":
    with scratch_folder():
        for part in stream, wide, count, many, hist, start, listing, libjvm, pgbench, idle:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                print(part.__name__, flush=True)
                part()
    sys.exit(SCORE.misses > 0)
