"""Attaches with --in-process again and again, and looks for what that leaves in a process."""
import random
import re
import signal
import time
from pathlib import Path

from usdt_lab import IN_GUEST, patched_files, stat_fields, wait_until

SYS_READ = 0


def await_call(target, number):
    wait_until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().split()[0] == str(number), "the target to wait")


def foreign_memory(pid):
    """The sizes of the mappings that are code or shared memory, and have no file."""
    sizes = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, mode, _, _, _, *path = line.split(None, 5)
        start, end = (int(edge, 16) for edge in span.split("-"))
        if (mode, path) in (("r-xp", []), ("rw-s", ["/dev/zero (deleted)"])):
            sizes.append(end - start)
    return sizes


def is_stopped(pid):
    return any(stat_fields(f"{pid}/task/{task.name}")[:1] in (["t"], ["T"]) for task in Path(f"/proc/{pid}/task").iterdir())


def await_restored(pid):
    wait_until(lambda: not patched_files(pid) and not is_stopped(pid), "the code to be restored")


def stress(lab, pid, commands, rounds, seed, check):
    """Each round ends by SIGINT, by SIGKILL while it traces, or by SIGKILL while it attaches.

    Returns the pause in milliseconds of each attachment that has patched anything."""
    chance = random.Random(seed)
    attach_s, pauses = 0.0, []
    for turn in range(rounds):
        ending = ("interrupt", "kill", "early kill", "early kill")[turn % 4]
        began = time.monotonic()
        command = chance.choice(commands)
        tracer = lab.start(*command, "--in-process", "-p", pid, form=None if "record" in command else "json")
        if ending == "early kill":
            time.sleep(chance.uniform(0.3, 1) * attach_s)
        else:
            tracer.wait_armed()
            attach_s = time.monotonic() - began
            pauses += map(float, re.findall(r": [1-9]\d* patched.* paused for ([\d.]+) ms", tracer.err))
            time.sleep(chance.uniform(0, 0.2 if IN_GUEST else 0.02))
        if ending == "interrupt":
            assert tracer.stop().totals[2] == 0, tracer.err
        else:
            tracer.process.send_signal(signal.SIGKILL)
            tracer.process.wait()
        await_restored(pid)
        check()
        # A long run would fill the disk, and the report of a failure.
        lab.processes.remove(tracer.process)
        lab.tracers.pop()
    return pauses
