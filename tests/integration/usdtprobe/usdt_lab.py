"""Starts targets and tracers in a private folder, and reads what they print."""
import json
import os
import re
import select
import shutil
import signal
import subprocess
import time
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("BUILD", "build")
USDTPROBE = BUILD / "usdtprobe"
PROGRAMS = BUILD / "tests/usdtprobe"
WORKLOADS = ROOT / "tests/workloads"
IN_GUEST = bool(os.environ.get("USDTPROBE_GUEST"))
HAS_UPROBE_MULTI = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 10)
LIMIT_S = 120 if IN_GUEST else 30
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
MS = 1_000_000
TOTALS = re.compile(r"usdtprobe: (\d+) hits?: (\d+) delivered, (\d+) filtered, (\d+) lost")
HIT = "demo:hit(long n, char *text)"
BEGIN = "demo:begin(long id, char *text)"


def wait_until(condition, what, limit_s=LIMIT_S):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + limit_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05 if IN_GUEST else 0.003)
    return value


def stat_fields(pid):
    """The fields of /proc/PID/stat from the state on, or none if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return []


def is_running(pid):
    return stat_fields(pid)[:1] not in ([], ["Z"], ["X"])


def children(pid):
    return [int(name) for name in os.listdir("/proc")
            if name.isdigit() and stat_fields(name)[1:2] == [str(pid)]]


def memory_of_files(pid, permissions):
    """(path, file offset, bytes) of each file mapping whose permissions match a pattern."""
    found = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode, offset, _, inode, *path = line.split(None, 5)
            start, end = (int(edge, 16) for edge in span.split("-"))
            if inode != "0" and re.match(permissions, mode):
                found.append((path[0], int(offset, 16), os.pread(memory.fileno(), end - start, start)))
    return found


def patched_files(pid):
    """The files whose code in the process differs from their code on disk."""
    patched = []
    for path, offset, code in memory_of_files(pid, "r-x"):
        with open(path, "rb") as file:
            if not code.startswith(os.pread(file.fileno(), len(code), offset)):
                patched.append(Path(path).name)
    return patched


def assert_untouched(puppet):
    assert puppet.do("semaphore") == 0 and patched_files(puppet.pid) == []


def parse_json(line):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON: {line!r}")

    return json.loads(line, parse_constant=refuse)


class Target:
    """A process whose input and output are pipes."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        self.unread = b""

    def send(self, line=""):
        self.process.stdin.write(line.encode() + b"\n")

    def read_line(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], LIMIT_S)[0], "the target is silent"
            more = self.process.stdout.read(65536)
            assert more, f"the target closed its output after {self.unread!r}"
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return line.decode()

    def finish(self):
        """Ends its input, and returns the rest of its output."""
        rest = self.process.communicate(timeout=LIMIT_S)[0]
        assert self.process.returncode == 0
        return (self.unread + rest).decode()


class Puppet(Target):
    """programs/puppet.c. Its pid is the one that it sees itself."""

    def __init__(self, process):
        super().__init__(process)
        self.pid = int(self.read_line())

    def do(self, verb, number=0, text=""):
        self.send(f"{verb} {number} {quote(text)}")
        return int(self.read_line())


class Tracer:
    """A run of usdtprobe, whose output goes to files so that it never has to wait."""

    def __init__(self, process, out_path, err_path):
        self.process, self.out_path, self.err_path = process, out_path, err_path

    @property
    def out(self):
        return self.out_path.read_bytes().decode()

    @property
    def err(self):
        return self.err_path.read_bytes().decode()

    def records(self, kind=None):
        lines = self.out_path.read_bytes().split(b"\n")[:-1]
        return [record for record in map(parse_json, lines) if kind in (None, record["type"])]

    @property
    def hits(self):
        return self.records("hit")

    @property
    def values(self):
        """Each hit's arguments."""
        return [list(hit["args"].values()) for hit in self.hits]

    @property
    def numbers(self):
        """Each hit's first argument."""
        return [values[0] for values in self.values]

    @property
    def rows(self):
        return self.records("row")

    @property
    def counts(self):
        """Counts by key, added over intervals. A key of several parts is a tuple."""
        counts = {}
        for row in self.rows:
            key = tuple(tuple(part) if isinstance(part, list) else part for part in row["key"].values())
            key = key[0] if len(key) == 1 else key
            counts[key] = counts.get(key, 0) + row["count"]
        return counts

    @property
    def summary(self):
        return self.records("summary")[-1]

    @property
    def gaps(self):
        """(file's name, reason) of each gap in the JSON summary. stderr must name the file too."""
        gaps = self.summary.get("gaps", [])
        assert all(gap["file"] in self.err and gap["duration_ns"] > 0 for gap in gaps), self.err
        return sorted((Path(gap["file"]).name, gap["reason"]) for gap in gaps)

    @property
    def totals(self):
        """(delivered, filtered, lost) from the last line of stderr, checked against the hits."""
        found = TOTALS.match(self.err.splitlines()[-1])
        assert found, f"the totals are not last:\n{self.err}"
        hits, *parts = map(int, found.groups())
        assert hits == sum(parts), self.err
        return tuple(parts)

    def wait_armed(self):
        wait_until(lambda: "usdtprobe: tracing" in self.err or self.process.poll() is not None,
                   "the tracer to arm its probes")
        assert self.err.count("usdtprobe: tracing") == 1, self.err
        return self

    def wait_hits(self, count):
        wait_until(lambda: len(self.hits) >= count, f"{count} hits")

    def wait_live(self, puppet, verb):
        """Has the puppet fire with 0 until such a hit shows. A raised semaphore would come too soon."""
        wait_until(lambda: puppet.do(verb, 0) and 0 in self.numbers, f"a hit of '{verb}'")

    @property
    def later_numbers(self):
        """The numbers without those of wait_live."""
        return [n for n in self.numbers if n]

    def wait(self, status=0):
        try:
            self.process.wait(LIMIT_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"the tracer did not end:\n{self.err}") from None
        assert self.process.returncode == status, f"status {self.process.returncode}:\n{self.err}"
        assert not re.search(r"libbpf:|BEGIN PROG LOAD LOG|processed \d+ insns", self.err), self.err
        if "usdtprobe: tracing" in self.err:
            self.check_summary(self.totals)
        return self

    def check_summary(self, totals):
        """The last lines are a summary for each question, which add up to the totals."""
        lines = reversed(self.out_path.read_bytes().splitlines())
        summaries = [parse_json(line) for line in takewhile(lambda line: line.startswith(b'{"type":"summary"'), lines)]
        if summaries:
            added = [sum(summary[name] for summary in summaries) for name in ("delivered", "filtered", "lost", "hits")]
            assert added == [*totals, sum(totals)]

    def suspend(self):
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: stat_fields(self.process.pid)[0] == "T", "the tracer to stop")

    def stop(self, how=signal.SIGINT, status=0):
        self.process.send_signal(how)
        return self.wait(status)


class Lab:
    """A test's folder and processes. Probed files are copies, so that their inodes are its own."""

    def __init__(self, folder):
        self.folder = folder
        self.processes = []
        self.tracers = []

    def copy(self, source, name=None):
        path = self.folder / (name or Path(source).name)
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, path)
        return path

    @property
    def program(self):
        return self.copy(PROGRAMS / "puppet")

    @property
    def plugin(self):
        return self.copy(PROGRAMS / "libplugin.so.1")

    def spawn(self, command, **settings):
        settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": self.folder, **settings}
        process = subprocess.Popen(list(map(str, command)), bufsize=0, start_new_session=True, **settings)
        self.processes.append(process)
        return process

    def target(self, *command, **settings):
        return Target(self.spawn(command, **settings))

    def puppet(self, program=None, under=()):
        return Puppet(self.spawn([*under, program or self.program]))

    def puppet_in(self, cgroup, program=None):
        return self.puppet(program, under=["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$0"'])

    def start(self, *words, form="json", under=(), tool=USDTPROBE, **settings):
        """Starts usdtprobe. A launched command shares its stdout, so then the data goes by -o."""
        words = list(map(str, words))
        out, err = (self.folder / f"{name}{len(self.tracers)}" for name in ("out", "err"))
        options = ["--format", form] if form else []
        at = words.index("--") if "--" in words else len(words)
        with out.open("wb") as out_file, err.open("wb") as err_file:
            settings = {"stdin": subprocess.DEVNULL, **settings}
            if at < len(words) and form:
                options += ["-o", out]
            else:
                settings.setdefault("stdout", out_file)
            process = self.spawn([*under, tool, *words[:at], *options, *words[at:]],
                                 stderr=err_file, **settings)
        self.tracers.append(Tracer(process, out, err))
        return self.tracers[-1]

    def trace(self, *words, **settings):
        return self.start(*words, **settings).wait_armed()

    def run(self, *words, status=0, **settings):
        return self.start(*words, **settings).wait(status)

    def refusal(self, *words, status=1, **settings):
        """The message of a run that must fail before it traces."""
        tracer = self.run(*words, status=status, **{"form": None, **settings})
        assert tracer.out == "" and "usdtprobe: tracing" not in tracer.err
        assert tracer.err.startswith("usdtprobe: ")
        return tracer.err

    def play(self, words, *commands, **settings):
        """Traces a puppet by its pid while it carries out the commands and exits."""
        puppet = self.puppet()
        tracer = self.trace(*words, "-p", puppet.pid, **settings)
        for command in commands:
            puppet.do(*command)
        puppet.finish()
        return tracer.wait()

    def launch(self, *words, **settings):
        """A tracer that has launched a puppet, and that puppet."""
        tracer = self.start(*words, stdin=subprocess.PIPE, **settings)
        return tracer, Puppet(tracer.process)

    def namespace(self, *kinds):
        """Makes new namespaces. Returns the words that run a command there, and their root."""
        holder = self.target("unshare", "--fork", "--mount", "--mount-proc", *kinds, "sh", "-c", "echo; exec cat")
        holder.read_line()
        (inside,) = children(holder.pid)
        return ["nsenter", "--target", inside, "--mount", *kinds, f"--wd={self.folder}"], Path(f"/proc/{inside}/root")

    def shell(self, script, under=()):
        return self.target(*under, "sh", "-ec", script).finish()

    def close(self):
        for process in self.processes:
            # Once a process is reaped, its number may be another's; its children end with their input.
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
            for pipe in filter(None, (process.stdin, process.stdout)):
                pipe.close()
            process.wait()
        for tracer in self.tracers:
            print(*tracer.process.args, "\n" + tracer.err_path.read_text(errors="replace")[-2000:])
