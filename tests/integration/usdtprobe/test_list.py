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
    signatures = [line.partition("  # ")[0] for line in lines]
    assert "  odd:Cart::add(s32 arg0)" in signatures and r"  odd:a\*(s32 arg0)" in signatures and len(lines) == 18
    for line in lines:
        typed = line if whole_line else line[2:line.rindex("(")]
        assert lab.run("list", "-b", program, typed, form=None).out.splitlines()[1:] == [line]


@pytest.mark.host
def test_listed_lines_trace_their_probes(lab):
    program = lab.copy(PROGRAMS / "lookalike")
    lines = lab.run("list", "-b", program, "cache:drop", "odd:*", "?racepoint:*", "*o\\::*", form=None).out.splitlines()[1:]
    assert lab.run(*lines, "--", program).numbers == [6, 5_000_000_000, *range(1, 12)]


def files_listed(lab, *words, **settings):
    return [str(Path(site["file"]).relative_to(lab.folder)) for site in listed(lab, *words, **settings)
            if site["probe"] in ("two__words", "call")]


@pytest.mark.host
@pytest.mark.parametrize("call", ["-b puppet -b libplugin.so.1", "puppet libplugin.so.1", "-b puppet ./libplugin.so.1 ./puppet",
                                  "./puppet two-words libplugin.so.1 call"])
def test_several_files(lab, call):
    wanted = [lab.program.name, lab.plugin.name]
    assert files_listed(lab, *call.split()) == wanted


@pytest.mark.host
def test_a_bad_file_fails_but_the_others_are_listed(lab):
    tracer = lab.run("list", "./absent", lab.plugin, status=1)
    assert "no such file" in tracer.err and names(tracer.records("site")) == {"plugin:call"}


@pytest.mark.host
def test_beside_a_target_a_word_is_a_probe_even_if_a_file_has_its_name(lab):
    (lab.folder / "hit").touch()
    assert names(listed(lab, "-b", lab.program, "hit")) == {"demo:hit"}


@pytest.mark.host
@pytest.mark.parametrize("call", ["tree", "./tree/", "-b tree"])
def test_a_folder_is_searched_quietly(lab, call):
    lab.copy(PROGRAMS / "puppet", "tree/a/deep/puppet")
    lab.copy(PROGRAMS / "libplugin.so.1", "tree/b/libplugin.so.1")
    lab.shell("""cd tree; ln -s .. a/up; ln -s loop loop; ln -s nowhere dangling; ln -s b/libplugin.so.1 link
                 mkfifo pipe; echo words >notes; : >empty; ln -s /dev/zero zero
                 objcopy --only-keep-debug a/deep/puppet puppet.debug
                 echo 'void f(void) { DTRACE_PROBE(in, object); }' | gcc -include sys/sdt.h -xc -c -o f.o -""")
    assert files_listed(lab, *call.split()) == ["tree/a/deep/puppet", "tree/b/libplugin.so.1"]
    assert lab.tracers[-1].err == ""


@pytest.mark.host
def test_a_folder_says_what_it_could_not_read(lab):
    lab.copy(PROGRAMS / "libplugin.so.1", "tree/open.so")
    lab.copy(PROGRAMS / "puppet", "tree/closed/puppet").parent.chmod(0o700)
    assert files_listed(lab, "tree", under=AS_NOBODY, tool=lab.copy(USDTPROBE)) == ["tree/open.so"]
    assert re.search("could not read 1 .*tree/closed.*sudo", lab.tracers[-1].err)


@pytest.mark.host
def test_files_and_folders_narrow_a_process(lab):
    puppet = lab.puppet()
    puppet.do("load", 0, str(lab.copy(PROGRAMS / "libplugin.so.1", "lib/libplugin.so.1")))
    assert files_listed(lab, "-p", puppet.pid, "./lib") == ["lib/libplugin.so.1"]
    assert sorted(files_listed(lab, "-p", puppet.pid, "-b", "plugin", "-b", "puppet")) == ["lib/libplugin.so.1", "puppet"]


@pytest.mark.host
def test_all_shows_the_processes_that_have_probes(lab):
    inside, _ = lab.namespace("--pid")
    plain, loaded = lab.puppet(under=inside), lab.puppet(under=inside)
    loaded.do("load", 0, str(lab.plugin))
    sites = listed(lab, lab.program)
    program = {"file": str(lab.program), "providers": ["demo"], "probes": len(names(sites)), "sites": len(sites)}
    plugin = {"file": str(lab.plugin), "providers": ["plugin"], "probes": 1, "sites": 1}
    tracer = lab.run("list", "--all", "demo:*", "plugin:*", under=inside)
    assert tracer.err == "" and tracer.records() == [
        {"type": "process", "pid": plain.pid, "comm": "puppet", "files": [program]},
        {"type": "process", "pid": loaded.pid, "comm": "puppet", "files": [program, plugin]}]
    assert [line.split() for line in lab.run("list", "--all", "call", under=inside, form=None).out.splitlines()] == [
        ["PID", "COMM", "PROBES", "PROVIDERS", "FILE"], [str(loaded.pid), "puppet", "1", "plugin", str(lab.plugin)]]


@pytest.mark.host
def test_all_without_root_counts_the_processes_that_it_cannot_read(lab):
    inside, _ = lab.namespace("--pid")
    lab.puppet(under=inside)
    own = lab.puppet(under=[*inside, *AS_NOBODY])
    tracer = lab.run("list", "--all", under=[*inside, *AS_NOBODY], tool=lab.copy(USDTPROBE))
    assert [process["pid"] for process in tracer.records("process")] == [own.pid]
    assert re.search("could not read 2 of 4 processes.*sudo", tracer.err)
