"""A network namespace of the test's own, in which frames sent on `near` arrive on `far`."""
import contextlib
import ctypes
import functools
import json
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
SOL_PACKET, PACKET_QDISC_BYPASS = 263, 20
PATIENCE_S = 120
IN_GUEST = bool(os.environ.get("USDTPROBE_GUEST"))
ACTIONS = ["XDP_ABORTED", "XDP_DROP", "XDP_PASS", "XDP_TX", "XDP_REDIRECT"]
LIBC = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def new_namespace():
    """Moves this thread, and so what it starts, to a namespace that sends nothing by itself."""
    with open("/proc/thread-self/ns/net", "rb") as original:
        assert LIBC.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            for switch in Path("/proc/sys/net").glob("ipv6/conf/default/disable_ipv6"):
                switch.write_text("1")
            yield
        finally:
            assert LIBC.setns(original.fileno(), CLONE_NEWNET) == 0


def ip(*commands):
    return subprocess.run(["ip", "-json", "-batch", "-"], input="\n".join(commands), text=True,
                          stdout=subprocess.PIPE, check=True).stdout


def add_pair(near="near", far="far", mtu=1500):
    ip(f"link add {near} mtu {mtu} type veth peer name {far} mtu {mtu}",
       f"link set {near} up", f"link set {far} up")


def program_on(device="far"):
    """What `ip link` says of the device's XDP program, or None."""
    return json.loads(ip(f"link show {device}"))[0].get("xdp")


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def packet_socket(device, protocol=0):
    link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    link.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 64 << 20)
    link.setsockopt(SOL_PACKET, PACKET_QDISC_BYPASS, 1)  # a frame is taken at once, or refused
    link.settimeout(PATIENCE_S)
    link.bind((device, protocol))
    return link


@functools.cache
def softirq_threads():
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):  # the process has ended
            if b"(ksoftirqd/" in status.read_bytes():
                found.append(status)
    return found


def wait_for_delivery():
    """XDP runs before a send returns, unless the kernel has left that to ksoftirqd."""
    for status in softirq_threads():
        wait_until(lambda: b") R " not in status.read_bytes())


def send(frames, device="near"):
    with packet_socket(device) as link:
        for number, frame in enumerate(frames, 1):
            link.send(frame)
            if number % 128 == 0:  # veth queues 256
                wait_for_delivery()
    wait_for_delivery()


class Run:
    """An xdpprobe that has been started. What it writes gathers in a file, unless redirected."""

    def __init__(self, command, output, **options):
        self.output = output
        with output.open("wb") as file:
            self.process = subprocess.Popen(command, **{"stdout": file, **options},
                                            stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
        self.errors = ""
        while not self.listening() and (line := self.process.stderr.readline()):
            self.errors += line.decode()

    def listening(self):
        return "\nxdpprobe: listening" in "\n" + self.errors

    def wait(self, status=0):
        self.errors += self.process.stderr.read().decode()
        assert self.process.wait() == status, self.errors
        return self

    def stop(self, status=0):
        wait_for_delivery()
        self.process.send_signal(signal.SIGINT)
        return self.wait(status)

    @contextlib.contextmanager
    def paused(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def lines(self):
        return self.output.read_text().splitlines()

    def objects(self, kind):
        return [item for item in map(json.loads, self.lines()) if item["type"] == kind]

    def counters(self):
        """The last (packets, bytes) of each action that has any."""
        return {row["action"]: (row["packets"], row["bytes"]) for row in self.objects("stats")
                if row["packets"]}

    def totals(self):
        """(delivered, filtered, lost) from the last line of stderr, which must add up."""
        found = re.search(r"xdpprobe: (\d+) packets: (\d+) delivered, (\d+) filtered, (\d+) lost\n$",
                          self.errors)
        assert found, self.errors
        packets, *parts = map(int, found.groups())
        assert packets == sum(parts)
        return tuple(parts)


class Lab:
    def __init__(self, build, folder):
        self.build, self.folder = build, folder
        self.runs, self.floods = [], []

    def launch(self, *arguments, dev="far", capabilities=None, **options):
        command = [self.build / "xdpprobe", *(["--dev", dev] if dev else []), *map(str, arguments)]
        if capabilities is not None:
            allowed = ",".join(["-all", *(f"+{name}" for name in capabilities)])
            command = ["setpriv", "--bounding-set", allowed, "--inh-caps", "-all", *command]
        self.runs.append(Run(command, self.folder / f"output{len(self.runs)}", **options))
        return self.runs[-1]

    def start(self, *arguments, **options):
        run = self.launch(*arguments, **options)
        assert run.listening(), run.errors
        return run

    def observe(self, frames, *arguments, **options):
        """A finished run that saw exactly these frames."""
        run = self.start(*arguments, **options)
        send(frames)
        return run.stop()

    def refusal(self, status, *arguments, **options):
        run = self.launch(*arguments, **options)
        assert not run.listening()
        assert run.wait(status).lines() == []
        return run.errors

    def flood(self, count, size=64, cpu=0):
        cpus = sorted(os.sched_getaffinity(0))
        self.floods.append(subprocess.Popen(
            ["taskset", "-c", str(cpus[cpu % len(cpus)]), self.build / "tests/xdpprobe/flood",
             "near", str(count), str(size)], stdout=subprocess.DEVNULL))
        return self.floods[-1]

    def install(self, name, device="far", mode="xdpdrv"):
        """Gives the device one of the programs in bpf/."""
        ip(f"link set {device} {mode} obj {self.build}/tests/xdpprobe/{name}.bpf.o sec xdp.frags")

    def close(self):
        for process in [run.process for run in self.runs] + self.floods:
            with process:
                process.kill()


@pytest.fixture
def lab(build, tmp_path):
    with new_namespace(), contextlib.closing(Lab(build, tmp_path)) as made:
        add_pair(mtu=65535)
        yield made
