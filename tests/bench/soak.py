"""Streams at full rate for SOAK_SECONDS (600), and checks that memory stays flat and totals exact."""
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from usdt_rig import BUILD, USDTPROBE, Scorecard, private_copy, run_hot, ours, scratch_folder, status_mb, wait_until


def soak(seconds: float) -> int:
    program = private_copy(BUILD / "target-hot")
    hits = int(seconds * 1e9 / min(run_hot(ours("tick"), program, "tick").hit_ns for _ in range(3)))
    target = subprocess.Popen([program, "--wait", "-n", str(hits)], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert target.stdin and target.stdout
    target.stdout.readline()
    with open("err", "wb") as log:
        tracer = subprocess.Popen([USDTPROBE, "-p", str(target.pid), "tick"], stdout=subprocess.PIPE, stderr=log)
    counter = subprocess.Popen(["wc", "-l"], stdin=tracer.stdout, stdout=subprocess.PIPE)
    wait_until(lambda: "tracing" in Path("err").read_text(), "the tracer")
    target.stdin.close()
    start, sizes = time.monotonic(), []
    while target.poll() is None:
        time.sleep(min(5, seconds / 10))
        sizes.append(status_mb(tracer.pid, "VmRSS"))
    sizes = [size for size in sizes if size]
    lines = int(counter.communicate()[0]) - 1
    tracer.wait()
    counted, delivered, _, lost = map(int, re.findall(r"\d+", Path("err").read_text().splitlines()[-1]))
    print(f"{hits} hits in {time.monotonic() - start:.0f} s: {delivered} delivered, {lost} lost; {sizes[0]:.1f} MB, then {sizes[-1]:.1f} MB")
    score = Scorecard()
    score.check("hits miscounted", abs(counted - hits) + abs(delivered + lost - hits), 0)
    score.check("lines miscounted", abs(lines - delivered), 0)
    score.check("growth in MB", max(sizes) - sizes[0], 0.5)
    return score.misses


if __name__ == "__main__":
    with scratch_folder():
        sys.exit(soak(float(os.environ.get("SOAK_SECONDS", "600"))))
