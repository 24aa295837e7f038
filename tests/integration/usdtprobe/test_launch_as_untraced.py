"""Real programs do under a launch just what they do untraced."""
import os
import re
import shlex
import subprocess

import pytest

from usdt_lab import PROGRAMS, USDTPROBE, WORKLOADS, wait_until


def launched_like_untraced(lab, probe, *command):
    """Returns what the command prints both times, and its tracer."""
    untraced = lab.target(*command).finish()
    tracer = lab.start("count", "--wait", probe, "--", *command)
    assert tracer.process.communicate()[0].decode() == untraced
    assert tracer.wait().gaps == []
    return untraced, tracer


def test_timeouts_run_out_and_no_signal_comes(lab):
    printed, tracer = launched_like_untraced(lab, "demo:hit", lab.copy(PROGRAMS / "waiter"))
    assert "under ignored signals: 0" in printed and "TracerPid:\t0" in printed and "SIGCONT: 0" in printed
    assert tracer.totals == (1, 0, 0)


@pytest.mark.host
def test_a_jvm_that_throws(lab):
    printed, tracer = launched_like_untraced(lab, "hotspot:vm-init-end", "java", "-XX:-UsePerfData", WORKLOADS / "Nulls.java")
    assert printed == "20000 3\nTracerPid:\t0\n" and tracer.totals == (1, 0, 0)


@pytest.mark.host
def test_a_go_program(lab):
    settings = {"GOCACHE": str(lab.folder / "cache"), "GOPATH": str(lab.folder / "go"), "CGO_ENABLED": "0"}
    subprocess.run(["go", "build", "-o", "signals", WORKLOADS / "signals.go"], cwd=lab.folder, check=True,
                   env={**os.environ, **settings})
    assert launched_like_untraced(lab, "demo:hit", "./signals")[0] == "3 <nil> recovered 0\n"


@pytest.mark.host
def test_asyncio_with_children(lab):
    printed, _ = launched_like_untraced(lab, "python:*", lab.copy("/usr/bin/python3"), "-I", WORKLOADS / "timeouts.py")
    assert printed == "timed out [0, 1, 2] 0\n"


def test_a_shell_with_job_control_sees_no_child_stop(lab):
    script = f"set -m; for n in 1 2 3; do {lab.program} hit 'brood 2' \"exit $n\" >/dev/null & wait $!; echo $?; done"
    printed, tracer = launched_like_untraced(lab, "demo:hit", "bash", "-c", script)
    assert printed.split() == ["1", "2", "3"] and tracer.totals == (9, 0, 0)


@pytest.mark.host
def test_a_debugger(lab):
    command = "gdb", "-q", "-nx", "-batch", "-ex", "break do_words", "-ex", "run", "-ex", "print n", "--args"
    tracer = lab.start("demo:hit", "--", *command, lab.program, "hit 1", "words 42")
    assert b"$1 = 42" in tracer.process.communicate()[0] and tracer.wait().numbers == [1]


class Terminal:
    """An interactive bash in tmux."""

    def __init__(self, lab):
        self.tmux = ["tmux", "-f", "/dev/null", "-S", str(lab.folder / "tmux")]
        self.control("new-session", "-d", "-x", "200", "-y", "30", "-c", lab.folder, "-e", "PS1=outer> ",
                     "bash", "--norc")

    def control(self, *words):
        return subprocess.run([*self.tmux, *words], capture_output=True, text=True, check=True).stdout

    def type(self, keys, then_shows):
        self.control("send-keys", *keys)
        try:
            wait_until(lambda: re.search(then_shows, self.control("capture-pane", "-p"), re.M | re.S), then_shows)
        finally:
            print(self.control("capture-pane", "-p"))


@pytest.fixture
def terminal(lab):
    terminal = Terminal(lab)
    yield terminal
    terminal.control("kill-server")


LAUNCHES = pytest.mark.parametrize("launch", ["", shlex.join([str(USDTPROBE), "count", "--wait", "demo:hit", "--"])],
                                   ids=["untraced", "launched"])


@pytest.mark.host
@LAUNCHES
def test_less_is_suspended_and_resumed(lab, terminal, launch):
    (lab.folder / "text").write_text("".join(f"line {n}\n" for n in range(200)))
    terminal.type([f"{launch} less text", "Enter"], "^line 20$")
    for _ in range(2):
        terminal.type(["C-z"], r"\A(?!.*^line 20$).*Stopped[^\n]*\nouter>\s*\Z")
        terminal.type(["fg", "Enter"], "^line 20$")
    terminal.type(["G"], "^line 199$")
    terminal.type(["q"], r"outer>\s*\Z")
    terminal.type(["echo status=$?", "Enter"], "status=0")


@pytest.mark.host
@LAUNCHES
def test_an_interactive_shell_has_its_own_jobs_and_can_be_suspended(lab, terminal, launch):
    terminal.type([f"PS1='inner> ' {launch} bash --norc", "Enter"], r"^inner>\s*\Z")
    terminal.type([f"{lab.program} hit", "Enter"], r"^\d+\n\d+\s*\Z")
    terminal.type(["C-z"], r"Stopped[^\n]*\ninner>\s*\Z")
    terminal.type(["kill -9 %1; suspend", "Enter"], r"Stopped[^\n]*\nouter>\s*\Z")
    terminal.type(["fg", "Enter"], r"^inner>\s*\Z")
    terminal.type(["exit 5", "Enter"], r"^outer>\s*\Z")
    terminal.type(["echo status=$?", "Enter"], "status=5")
