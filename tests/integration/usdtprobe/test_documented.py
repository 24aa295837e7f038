"""Runs the commands of the README and the recipes, as they are written."""
import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from test_call_paths import ruby_command
from test_jvm import home  # noqa: F401
from test_php import WITH_PROBES, php_command
from test_postgres import server  # noqa: F401
from test_python import python_with_call_probes
from test_why import monitors_command
from usdt_lab import BUILD, ROOT, WORKLOADS

README = (ROOT / "README.md").read_text()
RECIPES = dict(section.split("\n", 1) for section in (ROOT / "docs/recipes.md").read_text().split("\n## ")[1:])


def recipes(title):
    return re.findall(r"(?:^\$ |\| `)(?:sudo )?usdtprobe ((?:[-a-z])[^`\n]*)(?:`.*)?$", RECIPES[title], re.M)


def answers(lab, title, pid, work):
    """Runs a section's recipes side by side over one round of work, and returns what each wrote."""
    commands = [shlex.split(re.sub(r"\$(PID|POSTMASTER)", str(pid), recipe)) for recipe in recipes(title)]
    tracers = [lab.run(*words, form=None) if words[0] == "list" else lab.trace(*words, form=None) for words in commands]
    work()
    for words, tracer in zip(commands, tracers):
        assert words[0] == "list" or tracer.stop().totals[0] > 0, words
    outputs = [(lab.folder / words[words.index("-o") + 1]).read_text() if "-o" in words else tracer.out
               for words, tracer in zip(commands, tracers)]
    printed = dict(zip(recipes(title), outputs))
    # The rows differ from run to run, but the first line names the columns or figures.
    for recipe, first_line in re.findall(r"^\$ sudo usdtprobe (.*)\n(?:\$ .*\n)?(.*)", RECIPES[title], re.M):
        assert shape(first_line)[0] in shape(printed[recipe]), recipe
    return outputs


def assert_each_has(outputs, *patterns):
    assert len(outputs) == len(patterns)
    for output, pattern in zip(outputs, patterns):
        assert re.search(pattern, output), pattern


def waiting_workload(lab, title, *command, **settings):
    target = lab.target(*command, "wait", **settings)
    assert target.read_line() == "READY"
    return answers(lab, title, target.pid, lambda: (target.send(), target.read_line()))


@pytest.mark.host
def test_postgresql_recipes(lab, server):
    outputs = answers(lab, "PostgreSQL", server.pid, lambda: (server.run("lock"), server.run("checkpoint")))
    assert_each_has(outputs, r"(?m)^ +1 .*\| lock-wait$", "INSERT INTO c SELECT", r"1\.\d\ds .*pg_sleep\(1\)", r"pg_sleep\(1\)", '"select"', "insert into c",
                    r"(?m)^ +1 .* LOCKTAG_ADVISORY +ExclusiveLock$", "SUM +database +relation", "CHECKPOINT_FORCE",
                    r"written=\d+ buffers=2048")


@pytest.mark.host
def test_the_buffer_miss_recipe_counts_reads_and_not_extensions(lab, server):
    (recipe,) = [recipe for recipe in recipes("PostgreSQL") if "smgr-md-read-done" in recipe]
    server.run("sql", "-c", "create table wide(n int, pad char(900))")
    relation = int(server.run("sql", "-c", "select pg_relation_filenode('wide')"))
    tracer = lab.trace(*shlex.split(recipe.replace("$POSTMASTER", server.pid)))
    # The table outgrows the buffer cache, so the scan must read what the insert did not keep there.
    plans = [json.loads(server.run("sql", "-c", f"explain (analyze, buffers, format json) {statement}"))[0]["Plan"]
             for statement in ("insert into wide select generate_series(1, 32000), 'x'", "select * from wide")]
    misses = sum(plan["Shared Read Blocks"] for plan in plans)
    assert misses > 1000
    assert [row["sum"] for row in tracer.stop().rows if row["key"]["relation"] == relation] == [8192 * misses]


@pytest.mark.host
def test_python_recipes(lab):
    outputs = waiting_workload(lab, "Python", lab.copy(sys.executable), "-I", "-S", WORKLOADS / "py_target.py")
    assert_each_has(outputs, r"(?m)^ +25 .* 1$", "colorsys")


@pytest.mark.host
def test_python_call_recipes(lab):
    outputs = waiting_workload(lab, "Python's calls", *python_with_call_probes(lab))
    assert_each_has(outputs, r'3000 .*"leaf"', "count 5 ", r'(?m)^ +5 .*"nap"',
                    r's {10,}function funcname="nap"', r"(?m)^outer;middle;leaf \d+$", '"funcname":"fib"')
    assert json.loads(outputs[-1])["traceEvents"]


@pytest.mark.host
def test_ruby_recipes(lab):
    outputs = waiting_workload(lab, "Ruby", *ruby_command(lab))
    assert_each_has(outputs, r'(?m)^ +3 .*"Shop" +"slow"$', r"(?m)^checkout;twice \d+$",
                    r'(?s)"GC" +"start".*gc-mark', '1 +"ArgumentError"')


@pytest.mark.host
def test_php_recipes(lab):
    outputs = waiting_workload(lab, "PHP", *php_command(lab), env=WITH_PROBES)
    assert_each_has(outputs, r'100 +"" +"twice"', r'(?s)(funcname="slow".*){3}', r'(?s)"slow".*sleeping',
                    '1 +"RuntimeException"', 'classname="RuntimeException"')


@pytest.mark.host
def test_jvm_recipes(lab, home):
    outputs = waiting_workload(lab, "The JVM", WORKLOADS / "java.sh", home, home, 7,
                               env={**os.environ, "JFLAGS": "-XX:+DTraceMethodProbes"})
    assert_each_has(outputs, "count 7 ", '"GenCollectFull"', r'"Gc\$Marker"', "probe-worker-2", r'\d+ +"java/')


@pytest.mark.host
def test_jvm_lock_recipes(lab, home):
    outputs = waiting_workload(lab, "The JVM's locks", *monitors_command(lab, home))
    assert_each_has(outputs, r'(?m)^ +3 .*"Monitors\$Ledger"$', r'"auditor"')


@pytest.mark.host
def test_cxx_recipes(lab):
    outputs = waiting_workload(lab, "C++", BUILD / "tests/usdtprobe/throw")
    assert_each_has(outputs, r"10\n +__cxa_throw\n +level3", '10 +"St13runtime_error"', "count 15 ",
                    "main;level1;level2;level3;__cxa_throw 10")


@pytest.mark.host
def test_translated_one_liners(lab):
    lab.copy(BUILD / "liboperations.so")
    app = lab.target(lab.copy(BUILD / "target-app"), "--wait", "-n", 20, "--rate", 100)
    app.read_line()
    outputs = answers(lab, "From bpftrace and BCC", app.pid, lambda: (app.send(), app.finish()))
    assert_each_has(outputs, "operation_end", '"damson"', r'str\(arg1\)="apple"', r"20 +\S+:operation_end", '8 +"apple"',
                    r'20 +210 +"target-app"', "count 20 +min 1 .* max 20", "operation", "count 20 ", r"[2-9]\d\.\d\dms")


@pytest.mark.guest
def test_kernel_one_liners(lab):
    outputs = answers(lab, "The kernel", 0, lambda: lab.shell("cat /proc/version; sleep 0.1"))
    assert_each_has(outputs, r"\d  openat\n", '"cat"', '"/proc/version"', 'bin/cat"', r"MAX +id\n +\d")


def shape(text):
    """Without what differs from run to run."""
    return [re.sub(r"\d+(\.\d+[num]?s)?", "0", re.sub(r"\S*/\S*", "PATH", " ".join(line.split()))) for line in text.strip().splitlines()]


@pytest.mark.host
@pytest.mark.parametrize("example", re.search(r"```console\n\$ (.*?)```", README, re.S)[1].split("\n$ "), ids=lambda text: text[:30])
def test_readme_example(lab, example):
    for name in "target-sample", "target-app", "liboperations.so":
        lab.copy(BUILD / name, f"build/{name}")
    sample = lab.target("build/target-sample")
    sample.read_line()
    command, shown = example.split("\n", 1)
    words = shlex.split(command.replace("$SAMPLE", str(sample.pid)).removeprefix("sudo "))
    tracer = lab.run(*words[1:], form=None)
    assert words[0] == "build/usdtprobe" and set(shape(shown)) <= set(shape(tracer.out + tracer.err))
    assert "count" not in words or shown.strip() in tracer.out


@pytest.mark.host
def test_readme_make_commands():
    demo, test = re.findall(r"^sudo (make \w+)", README, re.M)
    assert f"\n{test}\n" in (ROOT / ".ci/run").read_text()
    printed = subprocess.check_output([*demo.split(), f"BUILD={os.environ.get('BUILD', 'build')}"], cwd=ROOT, text=True)
    assert printed.count('arg1="hello"') == 5
