"""Asks usdtprobe and gdb for the values of expressions at a program's probes."""
import json
import os
import shlex
import subprocess
from pathlib import Path

from usdt_lab import LIMIT_S, PROGRAMS

SOURCES = Path(__file__).parent / "debug_data"
BUILT = PROGRAMS / "debug_data"
BUILDS = ["gcc-O0", "gcc-O2", "clang-O0", "clang-O2"]


def install(lab, build, name):
    """Copies a program and its library into the lab."""
    if name == "variables":
        lab.copy(BUILT / build / "libsubject.so")
    return lab.copy(BUILT / build / name)


def traced_values(lab, asked, *command, **settings):
    """`asked` has the expressions for each probe. Returns their values at each probe's first hit."""
    questions = lab.folder / "questions"
    questions.write_text("".join(
        f"q{index}: trace {shlex.quote(probe)} --print {shlex.quote(','.join(expressions))}\n"
        for index, (probe, expressions) in enumerate(asked.items())))
    tracer = lab.run("run", questions, "--", *command, **settings)
    first_hits = {hit["question"]: hit for hit in reversed(tracer.hits)}
    return {probe: dict(zip(expressions, first_hits[f"q{index}"]["args"].values()))
            for index, (probe, expressions) in enumerate(asked.items())}


def gdb_values(asked, *command):
    """The same from gdb, which stops at a function after its prologue."""
    places = {probe.removeprefix("func:") if probe.startswith("func:") else f"-probe-stap {probe}": probe
              for probe in asked}
    settings = {"ASKED": json.dumps([[place, list(asked[probe])] for place, probe in places.items()])}
    gdb = subprocess.run(["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-x", SOURCES / "ask_gdb.py", "--args", *command],
                         env={**os.environ, **settings}, capture_output=True, text=True, timeout=4 * LIMIT_S)
    answers = dict(json.loads(line.removeprefix("values ")) for line in gdb.stdout.splitlines()
                   if line.startswith("values "))
    assert set(answers) == set(places), gdb.stderr
    return {probe: dict(zip(asked[probe], answers[place])) for place, probe in places.items()}
