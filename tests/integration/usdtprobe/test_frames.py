"""The frames of inlined functions and of JIT compilers, and --lines. See programs/frames.c."""
import subprocess
from pathlib import Path

import pytest

from test_jvm import home  # noqa: F401
from usdt_lab import PROGRAMS, ROOT, WORKLOADS, children

pytestmark = [pytest.mark.host, pytest.mark.per_machine]

SOURCE = "tests/integration/usdtprobe/programs/frames.c"
INLINED = ["inner", "middle", "outer"]


def ask(target, line):
    target.send(line)
    target.read_line()


def in_container(lab, command, first_line):
    """A target that is pid 1 and has a /tmp of its own, and its pid as we see it."""
    target = lab.target("unshare", "--fork", "--pid", "--mount", "sh", "-c", f"mount -t tmpfs none /tmp && exec {command}")
    ask(target, first_line)
    return target, children(target.pid)[0]


def test_inlined_functions_have_frames(lab):
    target = lab.target(lab.copy(PROGRAMS / "frames"))
    ask(target, "inlined")
    tracer = lab.trace("count", "--stack", "-p", target.pid, "reached")
    ask(target, "inlined")
    target.finish()
    assert tracer.wait().counts == {(*INLINED, "main"): 1}


def test_lines(lab):
    target = lab.target(lab.copy(PROGRAMS / "frames"))
    ask(target, "inlined")
    tracer = lab.trace("--lines", "-p", target.pid, "reached")
    ask(target, "inlined")
    target.finish()
    line_of = {text.split()[-1]: number for number, text in enumerate((ROOT / SOURCE).read_text().splitlines(), 1) if "; // in " in text}
    assert tracer.wait().hits[0]["stack"] == [
        f"{name} at {SOURCE}:{line_of[name]}{mark}"
        for name, mark in [("inner", " (inlined)"), ("middle", " (inlined)"), ("outer", ""), ("main", "")]]


def test_a_perf_map_is_the_targets_own_and_is_read_as_it_grows(lab):
    lab.copy(PROGRAMS / "frames")
    target, pid = in_container(lab, "./frames", "before the run")
    tracer = lab.trace("--stack", "-p", pid, "reached")
    ask(target, "first")
    tracer.wait_hits(1)
    ask(target, 'second "\x1b[2J;')
    ask(target, "jit")
    target.finish()
    assert [hit["stack"][:4] for hit in tracer.wait().hits] == [
        [*INLINED, name] for name in ("first", 'second "\x1b[2J;', "[unknown]")]
    assert all(hit["stack"][-1] == "main" for hit in tracer.hits)


def test_a_link_in_place_of_the_perf_map_is_not_followed(lab):
    lab.copy(PROGRAMS / "frames")
    target, pid = in_container(lab, "./frames", "jit")
    Path(f"/proc/{pid}/root/tmp/perf-1.map").symlink_to("elsewhere")
    tracer = lab.trace("--stack", "-p", pid, "reached")
    ask(target, "secret")
    assert "secret" in Path(f"/proc/{pid}/root/tmp/elsewhere").read_text()
    target.finish()
    assert tracer.wait().hits[0]["stack"][3] == "[unknown]"
    assert "/tmp/perf-1.map is a link" in tracer.err and "--perf-basic-prof" in tracer.err


@pytest.mark.x86
def test_node(lab):
    script = ("function leaf() { return process.ppid }; function caller() { return leaf() + 1 };"
              'process.stdin.on("data", () => console.log(caller()))')
    target, pid = in_container(
        lab, f"node --perf-basic-prof --interpreted-frames-native-stack --logfile=/tmp/log --no-logfile-per-isolate -e '{script}'", "")
    tracer = lab.trace("--stack", "-p", pid, "tracepoint:syscalls:sys_enter_getppid")
    ask(target, "")
    target.finish()
    stack = tracer.wait().hits[0]["stack"]
    (at,) = [index for index, frame in enumerate(stack) if "leaf" in frame]
    assert "caller" in stack[at + 1]


@pytest.mark.x86
def test_java_stacks_are_those_that_the_jvm_itself_gives(lab, home):
    subprocess.run([home / "bin/javac", "-d", lab.folder, WORKLOADS / "Frames.java"], check=True)
    java = lab.target(home / "bin/java", "-XX:-UsePerfData", "-XX:-MethodFlushing", "-cp", lab.folder, "Frames")
    assert java.read_line() == "READY"
    tracer = lab.trace("--stack", "-p", java.pid, "thread-sleep-begin")
    java.send()
    right = [line.split() for line in iter(java.read_line, "DONE")]
    tracer.wait_hits(len(right))
    stacks = [hit["stack"] for hit in tracer.stop().hits]
    # The JVM hides the classes that it makes for lambdas.
    assert [[frame for frame in stack[stack.index("Frames.leaf"):stack.index("Frames.main") + 1] if "$$Lambda" not in frame]
            for stack in stacks] == right
    assert len(right) == 50 and all("java.lang.Thread.sleep" in stack and "JavaMain" in stack for stack in stacks)
