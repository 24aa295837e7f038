"""Each of usdtprobe's commands and formats on large inputs, beside the floor and bpftrace.

It has no targets: it shows where the next gap is. Arguments pick parts by name.
"""
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

from usdt_rig import (BUILD, USDTPROBE, bpftrace, compare, delivered_hits, floor, ours, peers, private_copy,
                      scratch_folder, start_tracer, wait_until, wall_ms)

PEERS = peers()
TWELVE = " ".join(f"arg{n}=%ld" for n in range(12)) + '\\n", ' + ", ".join(f"arg{n}" for n in range(12))
TICK = 'printf("arg0=%d %s\\n", arg0, str(arg1));'
SPAN = "usdt:FILE:hot:begin { @s[tid] = nsecs; } usdt:FILE:hot:end /@s[tid]/ { @ = hist(nsecs - @s[tid]); delete(@s[tid]); }"

# The target's arguments, the probes, our commands, and the peer's nearest to the first of them.
LOADS = {
    "formats": ("-n 500000", "tick", ["", "--format json", "--format trace", "--if arg0%16==0"], TICK),
    "twelve": ("-n 500000 twelve", "twelve", ["", "--format json"], f'printf("{TWELVE});'),
    "strings": ("-n 100000 text", "text", ["", "--format json", "count --by str(arg1)"], TICK),
    "non-pointers": ("-n 500000 numbers", "numbers", ["", "--raw"], 'printf("arg0=%d %ld %ld\\n", arg0, arg1, arg2);'),
    "threads": ("-n 500000 -t 2", "tick", ["", "count", "hist --of arg0 --by str(arg1)"], TICK),
    "stacks": ("-n 200000", "tick", ["count --stack", "count --stack --format folded", "--stack"], "@[ustack] = count();"),
    "spans": ("-n 250000 span", "begin end", ["latency", "latency --key arg0 --by str(arg1)", "latency --over 0",
                                              "latency --slowest 10", "latency --format trace"], SPAN),
    "keys": ("-n 1000000 -k 1000000 key", "key",
             [f"{command} --max-keys 1000000 --by str(arg1)" for command in
              ["count", "count --format json", "count --format prometheus", "count --top 10", "hist --of arg0 --format json"]], ""),
}


def hot_load(name: str) -> None:
    arguments, probes, commands, action = LOADS[name]
    script = action if action.startswith("usdt") else f"usdt:FILE:hot:{probes} {{ {action} }}"
    tracers = {"floor": floor(*probes.split()),
               **{command or "trace": ours(*command.split(), *probes.split()) for command in commands},
               **{peer: bpftrace(command, script) for peer, command in PEERS.items()
                  if action and not (name == "twelve" and "v0.17" in peer)}}  # which reads six arguments
    costs = compare(tracers, private_copy(BUILD / "target-hot"), probes.split()[-1], arguments.split())
    for label, cost in costs.items():
        print(f"  {label[:46]:46} {cost.hit_ns:6.0f} ns a hit ({cost.hit_ns / costs['floor'].hit_ns:.2f}x floor)", end="")
        if cost.delivered:
            print(f" {cost.lost:7} lost {cost.cpu_ns / cost.hits:6.0f} ns of CPU {cost.peak_mb:4.0f} MB", end="")
        print(flush=True)


def sites() -> None:
    program = private_copy(BUILD / "bench/sites")
    print(f"  list             {wall_ms([USDTPROBE, 'list', '--format', 'json', '-b', program]):8.1f} ms")
    print(f"  launch and trace {wall_ms(['sh', '-c', f'{USDTPROBE} site -- {program} </dev/null'], 3):8.1f} ms")


def processes() -> None:
    program = private_copy(BUILD / "target-hot")
    targets = [subprocess.Popen([program, "-w", "-n", "100"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
               for _ in range(1000)]
    choices = {"-p with each pid": ["-p", ",".join(str(target.pid) for target in targets)],
               "-F": ["-F", "-p", str(targets[0].pid), "-p", ",".join(str(target.pid) for target in targets[1:])],
               "-b": ["-b", str(program)]}
    for label, words in choices.items():
        print(f"  {label:16} {wall_ms([USDTPROBE, 'count', *words, '-d', '1ms', 'tick'], 1):8.1f} ms to arm and disarm")
    tracer = start_tracer([USDTPROBE, "-o", "out", *choices["-F"], "tick"])
    wait_until(lambda: "tracing" in Path("err").read_text(), "the tracer")
    start = time.monotonic()
    for target in targets:
        assert target.stdin
        target.stdin.close()
    for target in targets:
        target.wait()
    tracer.send_signal(signal.SIGINT)
    tracer.wait()
    print(f"  all at once      {1000 * (time.monotonic() - start):8.1f} ms, {delivered_hits()} of 100000 hits delivered")


if __name__ == "__main__":
    others: dict[str, Callable[[], None]] = {"sites": sites, "processes": processes}
    with scratch_folder():
        for part in [*LOADS, *others]:
            if part in sys.argv[1:] or not sys.argv[1:]:
                print(part, flush=True)
                others[part]() if part in others else hot_load(part)
