"""Starts kfootprint and the programs that it measures, and reads its results."""
import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("BUILD", "build")
KFOOTPRINT = BUILD / "kfootprint"
STEPS = BUILD / "tests/kfootprint/steps"
PATIENCE_S = 120


def words(*parts):
    return [str(part) for part in parts]


def kfootprint(*arguments, under=()):
    return subprocess.run(words(*under, KFOOTPRINT, *arguments), capture_output=True, text=True,
                          stdin=subprocess.DEVNULL, timeout=PATIENCE_S)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(words(*command), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Measurement:
    """A kfootprint that runs in the background. It is measuring once this has been made."""

    def __init__(self, process):
        self.process = process
        self.messages = ""
        while ": measuring" not in self.messages:
            line = process.stderr.readline()
            assert line, self.messages
            self.messages += line

    def wait(self):
        self.messages += self.process.stderr.read()
        self.table = self.process.stdout.read()
        return self.process.wait(PATIENCE_S)

    def stop(self, status=0):
        self.process.send_signal(signal.SIGINT)
        assert self.wait() == status, self.messages


@contextlib.contextmanager
def measuring(*arguments, under=()):
    with started(*under, KFOOTPRINT, *arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as process:
        yield Measurement(process)


class Steps:
    """The steps program, at rest in one of its `wait` steps."""

    def __init__(self, process):
        self.process, self.pid = process, process.pid
        self.settle()

    def settle(self):
        assert self.process.stdout.readline() == "waiting\n"

    def advance(self):
        self.process.stdin.write("x")
        self.process.stdin.flush()
        self.settle()

    def wait_until_asleep(self):
        wait_until(lambda: Path(f"/proc/{self.pid}/syscall").read_text().split()[1:2] == ["0x0"])


@contextlib.contextmanager
def steps(*arguments):
    with started(STEPS, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Steps(process)


@contextlib.contextmanager
def cgroup(parent=None):
    if not parent:
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        parent = next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")
    folder = parent / f"kfootprint-test-{time.monotonic_ns()}"
    folder.mkdir()
    try:
        yield folder
    finally:
        wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
        folder.rmdir()


def as_nobody(*capabilities):
    """The start of a command that runs as an ordinary user with just these capabilities."""
    listed = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    # The checkout may lie where that user cannot reach it.
    return ["sh", "-c", 'exec 9<"$1"; shift; exec setpriv --reuid=65534 --regid=65534 '
            f'--clear-groups --inh-caps={listed} --ambient-caps={listed} /proc/self/fd/9 "$@"',
            "sh"]


class Result:
    def __init__(self, folder):
        self.folder = Path(folder)

    def read_list(self, name):
        lines = (self.folder / name).read_text().splitlines()
        assert lines == sorted(set(lines))
        return set(lines)

    def functions(self, service):
        return self.read_list(f"trace_{service}.list")

    def syscalls(self, service):
        return self.read_list(f"syscalls_{service}.list")

    def tree(self, service):
        """Each process's name, indented by its depth."""
        lines = (self.folder / f"tree_{service}.txt").read_text().splitlines()
        return [line[17:] for line in lines[1:]]

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    def service(self, name):
        return next(service for service in self.summary["services"] if service["name"] == name)
