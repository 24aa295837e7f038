"""`list`, against readelf, and the ways to name a file."""
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from usdt_lab import AS_NOBODY, BUILD, PROGRAMS, USDTPROBE

REAL_FILES = {
    "libjvm": "usr/lib/jvm/default-java/lib/server/libjvm.so",
    "postgres": "usr/lib/postgresql/*/bin/postgres",
    "python": sys.executable.lstrip("/"),
    "libstdc++": f"usr/lib/{os.uname().machine}-linux-gnu/libstdc++.so.6",
}


def real_file(name):
    return max(Path("/").glob(REAL_FILES[name])).resolve()


def sites_by_readelf(path):
    text = subprocess.run(["readelf", "-nlW", path], capture_output=True, text=True, check=True,
                          env={**os.environ, "LC_ALL": "C"}).stdout
    segments = [[int(field, 16) for field in fields]
                for fields in re.findall(r"LOAD +(\S+) +(\S+) +\S+ +(\S+)", text)]
    notes = re.findall(r"Provider: (.*)\n +Name: (.*)\n +Location: (\w+),.*Semaphore: (\w+)\n +Arguments: ?(.*)", text)
    return sorted((provider, name, int(place, 16) - address + offset, int(semaphore, 16) != 0, operands)
                  for provider, name, place, semaphore, operands in notes
                  for offset, address, size in segments if address <= int(place, 16) < address + size)


def listed(lab, *words, **settings):
    return lab.run("list", *words, **settings).records("site")


def names(sites):
    return {f"{site['provider']}:{site['probe']}" for site in sites}


@pytest.mark.host
@pytest.mark.parametrize("name", [*REAL_FILES, "puppet", "puppet-lld", "crowd"])
def test_agrees_with_readelf(lab, name):
    path = real_file(name) if name in REAL_FILES else PROGRAMS / name
    sites = listed(lab, "-b", path)
    assert sites and {site["file"] for site in sites} == {str(path.resolve())}
    assert sorted((site["provider"], site["probe"], site["offset"], site["semaphore"], " ".join(site["operands"]))
                  for site in sites) == sites_by_readelf(path)


def test_a_process_lists_every_mapped_file(lab):
    puppet = lab.puppet()
    puppet.do("load", 0, str(lab.plugin))
    sites = listed(lab, "-p", puppet.pid, "demo:hit", "plugin:*")
    assert {(site["file"], site["probe"]) for site in sites} == {(str(lab.program), "hit"), (str(lab.plugin), "call")}


@pytest.mark.host
def test_needs_no_root(lab):
    puppet = lab.puppet(under=AS_NOBODY)
    for target in ("-b", lab.program), ("-p", puppet.pid):
        assert "demo:hit" in names(listed(lab, *target, under=AS_NOBODY, tool=lab.copy(USDTPROBE)))


@pytest.mark.host
@pytest.mark.parametrize("pattern, wanted", [
    ("hit", "hit"), ("demo:hit", "hit"), ("*:hit", "hit"), ("d?mo:t*", "tick typed two__words"),
    ("two-words", "two__words"), ("two__words", "two__words"), ("*-w*", "two__words"), ("[be]*[nd]", "begin end"),
])
def test_patterns(lab, pattern, wanted):
    assert names(listed(lab, "-b", lab.program, pattern)) == {f"demo:{name}" for name in wanted.split()}


@pytest.mark.host
def test_underscores_match_a_dash_in_the_note(lab):
    assert names(listed(lab, "-b", BUILD / "target-sample", "target__sample:test__probe")) == {"target-sample:test-probe"}


@pytest.mark.host
@pytest.mark.parametrize("name", ["puppet", "./puppet", "bin/../puppet", "link", "on-path"])
def test_a_program_is_found_by_any_name(lab, name):
    (lab.folder / "bin").mkdir()
    (lab.folder / "link").symlink_to(lab.program)
    (lab.folder / "bin/on-path").symlink_to(lab.program)
    environment = {**os.environ, "PATH": f"{lab.folder}/bin:{os.environ['PATH']}"}
    assert {site["file"] for site in listed(lab, "-b", name, env=environment)} == {str(lab.program)}


@pytest.mark.host
@pytest.mark.parametrize("name", ["stdc++", "libstdc++", "libstdc++.so", "libstdc++.so.6"])
def test_a_system_library_is_found_by_its_short_name(lab, name):
    assert {site["file"] for site in listed(lab, "-b", name)} == {str(real_file("libstdc++"))}


@pytest.mark.host
@pytest.mark.parametrize("name", ["plugin", "libplugin", "libplugin.so.1"])
def test_a_short_name_narrows_a_process_to_its_library(lab, name):
    puppet = lab.puppet()
    puppet.do("load", 0, str(lab.copy(PROGRAMS / "libplugin.so.1", "private/libplugin.so.1")))
    assert names(listed(lab, "-p", puppet.pid, "-b", name)) == {"plugin:call"}


@pytest.mark.host
@pytest.mark.parametrize("name, probe, argument", [
    ("postgres", "query-start", r"char \*\w+"),
    ("python", "gc-start", r" generation"),
    ("libjvm", "class-loaded", r"char \w+\[\w+\]"),
    ("libstdc++", "throw", r"\*\w+"),
])
def test_shows_built_in_signatures(lab, name, probe, argument):
    assert re.search(argument, lab.run("list", "-b", real_file(name), probe, form=None).out)


@pytest.mark.host
def test_leaves_out_discarded_code(lab):
    assert len(listed(lab, "-b", BUILD / "tests/cases/plain/link_discarded/case")) == 1


@pytest.mark.host
@pytest.mark.parametrize("whole_line", [True, False])
def test_each_listed_name_can_be_typed_back(lab, whole_line):
    program = lab.copy(PROGRAMS / "lookalike")
    lines = lab.run("list", "-b", program, form=None).out.splitlines()[1:]
    assert "  odd:Cart::add(s32 arg0)" in lines and r"  odd:a\*(s32 arg0)" in lines and len(lines) == 18
    for line in lines:
        typed = line if whole_line else line[2:line.rindex("(")]
        assert lab.run("list", "-b", program, typed, form=None).out.splitlines()[1:] == [line]


@pytest.mark.host
def test_listed_lines_trace_their_probes(lab):
    program = lab.copy(PROGRAMS / "lookalike")
    lines = lab.run("list", "-b", program, "cache:drop", "odd:*", "?racepoint:*", "*o\\::*", form=None).out.splitlines()[1:]
    assert lab.run(*lines, "--", program).numbers == [6, 5_000_000_000, *range(1, 12)]
