"""--in-process beside bpftrace, perf and our own uprobes, with one thread and with two.

BPFTRACE names one or more peers; ratios are against the best. Arguments pick parts by name.
"""
import re
import signal
import subprocess
import sys
from pathlib import Path
from statistics import median

from record import perf_event, perf_record
from usdt_rig import (BUILD, ROUNDS, USDTPROBE, Scorecard, Tracer, bpftrace, compare, ours, own_total, peers, private_copy,
                      scratch_folder, start_tracer, wait_until)

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"
PEERS = peers()
SCORE = Scorecard()


def against(others: dict[str, Tracer], words: list[str], target: float) -> None:
    for threads in "1", "2":
        costs = compare({"--in-process": ours(*words, "--in-process"), **others}, Path("target-hot").resolve(), "tick",
                        ["--threads", threads])
        for name, cost in costs.items():
            print(f"  {name:18} {cost.hit_ns:6.0f} ns a hit, with --threads {threads}")
        SCORE.check("lost", costs["--in-process"].hits - costs["--in-process"].delivered, 0)
        SCORE.check("hit / best peer's", costs["--in-process"].hit_ns / min(costs[name].hit_ns for name in others), target)


def scripts(action: str) -> dict[str, Tracer]:
    return {name: bpftrace(command, f"usdt:FILE:hot:tick {{ {action}; }}") for name, command in PEERS.items()}


def count() -> None:
    against(scripts("@ = count()"), ["count", "tick"], 1 / 20)


def hist() -> None:
    against(scripts("@[str(arg1)] = hist(arg0)"), ["hist", "--of", "arg0", "--by", "str(arg1)", "tick"], 1 / 5)


def record() -> None:
    with perf_event(Path("target-hot").resolve()):
        against({"perf record": perf_record}, ["record", "tick(long i, long address)"], 1 / 20)


def start_tracing(*words: str) -> "subprocess.Popen[bytes]":
    tracer = start_tracer([USDTPROBE, *words, "-o", "out"])
    wait_until(lambda: "usdtprobe: tracing" in Path("err").read_text() or tracer.poll() is not None, "the tracer")
    if tracer.poll() is not None:
        sys.exit(f"{tracer.args!r} failed: {Path('err').read_text()}")
    return tracer


def stop_tracing(tracer: "subprocess.Popen[bytes]") -> None:
    tracer.send_signal(signal.SIGINT)
    tracer.wait()
    assert own_total("delivered") and not own_total("lost"), Path("err").read_text()


def python() -> None:
    def seconds(*options: str) -> float:
        with subprocess.Popen([interpreter, WORKLOADS / "fib.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as fib:
            assert fib.stdout
            fib.stdout.readline()
            tracer = start_tracing("latency", "-p", str(fib.pid), "--by", "funcname", "function", *options)
            printed = fib.communicate(b"\n")[0]
        stop_tracing(tracer)
        return float(printed)

    interpreter = private_copy(Path("/usr/bin/python3").resolve())
    rounds = [(seconds(), seconds("--in-process")) for _ in range(ROUNDS)]
    uprobes, in_process = (median(times) for times in zip(*rounds))
    print(f"  fib.py takes {uprobes:.2f} s with uprobes, and {in_process:.2f} s with --in-process")
    SCORE.check("--in-process / uprobes", in_process / uprobes, 0.25)


def system_calls() -> None:
    """What the run's hook adds to each of them, in its target and in any other process."""
    def cost_ns(process: "subprocess.Popen[bytes]") -> float:
        assert process.stdin and process.stdout
        process.stdin.write(b"\n")
        return float(process.stdout.readline())

    script = ("import os, sys, timeit\nprint(flush=True)\n"
              "for line in sys.stdin: print(min(timeit.repeat(os.getppid, number=10**4, repeat=50)) * 10**5, flush=True)")
    target, other = (subprocess.Popen([interpreter, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
                     for interpreter in (private_copy(Path("/usr/bin/python3").resolve()), Path("/usr/bin/python3")))
    with target, other:
        assert target.stdout and target.stdout.readline() and other.stdout and other.stdout.readline()
        usual = cost_ns(target), cost_ns(other)
        tracer = start_tracing("count", "-p", str(target.pid), "function-return", "--in-process")
        print(f"  a call of getppid from Python takes {usual[0]:.0f} ns; {cost_ns(target) - usual[0]:.0f} ns more in the target, "
              f"and {cost_ns(other) - usual[1]:.0f} ns more elsewhere")
        stop_tracing(tracer)


def lwlocks() -> None:
    def postgres(*words: str) -> str:
        return subprocess.run([WORKLOADS / "pg.sh", Path.cwd() / "pg", *words], capture_output=True, text=True, check=True).stdout

    def transactions(options: list[str]) -> float:
        tracer = start_tracing("count", "-p", pid, "lwlock-*", *options) if options else None
        rate = re.search(r"tps = ([\d.]+)", postgres("bench", "-n", "-S", "-c", "2", "-j", "2", "-T", "3"))
        if tracer:
            stop_tracing(tracer)
        assert rate
        return float(rate[1])

    pid = re.findall(r"=(\S+)", postgres("start"))[1]
    ways: dict[str, list[str]] = {"untraced": [], "uprobes": ["-F"], "--in-process": ["-F", "--in-process"]}
    try:
        postgres("bench", "-i", "-q")
        rounds = [{name: transactions(options) for name, options in ways.items()} for _ in range(ROUNDS)]
    finally:
        postgres("stop")
    rates = {name: median(rates[name] for rates in rounds) for name in ways}
    for name, rate in rates.items():
        print(f"  {name:18} {rate:8.0f} a second, {1 - rate / rates['untraced']:.1%} fewer")


if __name__ == "__main__":
    with scratch_folder():
        private_copy(BUILD / "target-hot")
        for part in count, record, hist, python, system_calls, lwlocks:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                print(part.__name__, flush=True)
                part()
    sys.exit(SCORE.misses > 0)
