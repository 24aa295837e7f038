"""The system's JVM, on tests/workloads/Gc.java, whose header gives the answers."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from recording_lab import start_recorder
from usdt_lab import WORKLOADS, patched_files

pytestmark = pytest.mark.host


@pytest.fixture(scope="module")
def home(module_lab):
    """A JDK of links, but for the files that find the others by their own place."""
    system, home = Path("/usr/lib/jvm/default-java").resolve(), module_lab.folder / "jdk"
    subprocess.run(["cp", "-rs", system, home], check=True)
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (home / name).unlink()
        shutil.copy(system / name, home / name)
    subprocess.run([system / "bin/javac", "-d", home, WORKLOADS / "Gc.java"], check=True)
    return home


def start(lab, home, flags=""):
    java = lab.target(WORKLOADS / "java.sh", home, home, 7, "wait", env={**os.environ, "JFLAGS": flags})
    assert java.read_line() == "READY"
    return java


def work(java, tracer):
    java.send()
    assert java.read_line() == "TRUTH collections=7"
    return tracer.stop()


def test_every_site_at_once(lab, home):
    java = start(lab, home)
    sites = lab.run("list", "-b", home / "lib/server/libjvm.so").records("site")
    tracer = work(java, lab.trace("count", "-p", java.pid, "-b", "jvm", "*"))
    assert len(sites) > 400 and re.search(rf"usdtprobe: tracing.*\b{len(sites)}\b", tracer.err)
    assert tracer.counts["hotspot:gc__begin"] == tracer.counts["hotspot:gc__end"] == 7
    assert "libjvm.so" not in patched_files(java.pid)


def test_thread_names_are_counted_strings(lab, home):
    java = start(lab, home)
    names = work(java, lab.trace("-p", java.pid, "hotspot:thread-start")).numbers
    assert [name for name in names if "worker" in name] == [f"probe-worker-{n}" for n in range(3)]


def test_every_class_from_the_start(lab, home):
    tracer = lab.run("hotspot:class-loaded", "--", WORKLOADS / "java.sh", home, home, 1)
    logged = re.findall(r"\] (\S+) source:", (home / "classes.log").read_text())
    assert len(tracer.hits) == len(logged) and tracer.numbers.count("Gc$Marker") == 1
    assert {name.replace("/", ".") for name in tracer.numbers} >= {name for name in logged if "/" not in name}


def test_method_calls(lab, home):
    java = start(lab, home, "-XX:+DTraceMethodProbes")
    tracer = lab.trace("count", "-p", java.pid, "--if", 'str(arg1, arg2) == "Gc"', "--by", "str(arg3, arg4)", "method-entry")
    assert work(java, tracer).counts == {"work": 1000}


def test_a_missing_flag_gets_a_hint(lab, home):
    java = start(lab, home)
    tracer = work(java, lab.trace("-p", java.pid, "method-entry"))
    assert tracer.hits == [] and "-XX:+DTraceMethodProbes" in tracer.err


@pytest.mark.x86
def test_a_running_jvm_is_patched_and_answers_the_same(lab, home):
    counts = []
    for option in [], ["--in-process"]:
        java = start(lab, home, "-XX:+DTraceMethodProbes")
        tracer = work(java, lab.trace("count", *option, "-p", java.pid, "-b", "jvm", "*"))
        counts.append({probe: tracer.counts[f"hotspot:{probe}"] for probe in ("gc__begin", "gc__end", "thread__start")})
    patched, rest = map(int, re.search(r"(\d+) patched, (\d+) with uprobes", tracer.err).groups())
    assert counts[0] == counts[1] and patched >= 9 * rest and "libjvm.so" not in patched_files(java.pid)


@pytest.mark.x86
def test_nine_in_ten_sites_of_a_running_jvm_are_patched_for_a_recording(lab, home):
    """No question needs more of a site's stand-ins."""
    java = start(lab, home)
    recorder = work(java, start_recorder(lab, "--in-process", "-p", java.pid, "-b", "jvm", "*").wait_armed())
    patched, rest = map(int, re.search(r"(\d+) patched, (\d+) with uprobes", recorder.err).groups())
    assert patched >= 9 * rest and "libjvm.so" not in patched_files(java.pid)


@pytest.mark.x86
def test_a_launched_jvm_is_patched_when_it_loads_its_library(lab, home):
    tracer = lab.run("count", "--in-process", "-b", home / "lib/server/libjvm.so", "*", "--", home / "bin/java", "-version")
    (sites,) = map(int, re.findall(r": 0 patched, 0 with uprobes, (\d+) not loaded yet", tracer.err))
    assert tracer.summary["patched_sites"] >= 0.9 * sites and tracer.counts["hotspot:vm__init__end"] == 1


@pytest.mark.x86
def test_the_hottest_probes_of_a_running_jvm_are_patched(lab, home):
    java = start(lab, home, "-XX:+DTraceMethodProbes")
    tracer = lab.trace("count", "--in-process", "-p", java.pid, "--if", 'str(arg1, arg2) == "Gc"', "--by", "str(arg3, arg4)",
                       "method-entry", "method-return")
    assert work(java, tracer).counts == {"work": 2000} and " 0 with uprobes" in tracer.err
