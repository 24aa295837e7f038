"""One recording of a server answers each of its recipes, without root, as a live run does."""
import os
import re
import shlex
import sys

import pytest

from recording_lab import answers, replay, start_recorder
from test_documented import recipes
from test_jvm import home  # noqa: F401
from test_postgres import server  # noqa: F401
from test_python import SCRIPT, python_with_call_probes
from test_why import monitors_command
from usdt_lab import WORKLOADS

pytestmark = [pytest.mark.host, pytest.mark.alone]


def as_question(recipe):
    """Two tracers measure slightly different times, so the question must not choose by those."""
    words = re.sub(r"--(over|slowest) \S+|--format trace", "--over 0ns", recipe)
    words = re.sub(r"--(sort|top|format) \S+", "", words)
    return words if re.match("(count|hist|latency|flow) ", words) else f"trace {words}"


def check_recipes(lab, titles, binary, recorded, work):
    commands = [re.sub(r"(-F )?-p \$\w+ | -o \S+", "", recipe) for title in titles for recipe in recipes(title)]
    (lab.folder / "questions").write_text("".join(f"q{n}: {as_question(command)}\n" for n, command in enumerate(commands)))
    recorder = start_recorder(lab, "-b", binary, *recorded).wait_armed()
    live = lab.trace("run", "questions", "-b", binary)
    work()
    assert recorder.stop().totals[2] == live.stop().totals[2] == 0
    expected, replayed = (answers(tracer, ("hit", "span", "row")) for tracer in (live, replay(lab, "run", "questions")))
    for n, command in enumerate(commands):
        assert replayed[f"q{n}"] == expected[f"q{n}"], command
        assert replay(lab, *shlex.split(command), form=None).totals[0] > 0, command


def test_postgresql(lab, server):
    check_recipes(lab, ["PostgreSQL"], server.binary, ["--for", "postgresql", "--breakdown", "cpu", "query", "buffer-read-start"],
                  lambda: (server.run("lock"), server.run("checkpoint"), server.run("long", 9000)))
    assert replay(lab, "run", "postgresql").rows


def test_python(lab):
    python = lab.copy(sys.executable)
    check_recipes(lab, ["Python"], python, ["--for", "python"], lambda: lab.target(python, "-I", "-S", SCRIPT).finish())
    assert replay(lab, "run", "python").rows


def test_python_calls(lab):
    command = python_with_call_probes(lab)

    def work():
        target = lab.target(*command, "wait")
        target.read_line()
        target.send()
        target.finish()

    check_recipes(lab, ["Python's calls"], command[0], ["function"], work)


def test_the_jvm(lab, home):
    command = monitors_command(lab, home)

    def work():
        lab.target(WORKLOADS / "java.sh", home, home, 7, env={**os.environ, "JFLAGS": "-XX:+DTraceMethodProbes"}).finish()
        lab.target(*command).finish()

    check_recipes(lab, ["The JVM", "The JVM's locks"], home / "lib/server/libjvm.so",
                  ["--for", "jvm", "hotspot:gc", "method-entry", "monitor-contended", "thread-park"], work)
    assert replay(lab, "run", "jvm").rows
