"""A process that is not a target meets no breakpoint and no raised semaphore."""
import hashlib
import mmap
import os
import subprocess

import pytest

from usdt_lab import HAS_UPROBE_MULTI, IN_GUEST, PROGRAMS, assert_untouched, patched_files, wait_until

BROOD = 10 if IN_GUEST else 200


def trace_a_tree(lab, request, kind, *probes, program=None):
    program = program or lab.program
    if kind == "launch":
        tracer, puppet = lab.launch(*probes, "--", program)
        return tracer.wait_armed(), puppet
    if kind == "follow":
        puppet = lab.puppet(program)
        return lab.trace("-F", "-p", puppet.pid, *probes), puppet
    cgroup = request.getfixturevalue("cgroup")
    puppet = lab.puppet_in(cgroup, program)
    return lab.trace("--cgroup", cgroup, *probes), puppet


def grow(puppet):
    """Adds more processes than get links of their own while no outsider is about."""
    for _ in range(10 if IN_GUEST else 70):
        puppet.do("fork")


def finish(tracer, puppet, kind):
    puppet.finish()
    return tracer.stop() if kind == "cgroup" else tracer.wait()


@pytest.mark.alone
@pytest.mark.parametrize("kind", ["launch", "follow", "cgroup"])
@pytest.mark.parametrize("name", ["puppet", pytest.param("puppet-lld", marks=pytest.mark.host)])
def test_a_tree_that_forks_touches_no_earlier_or_later_outsider(lab, request, kind, name):
    program = lab.copy(PROGRAMS / name)
    earlier = lab.puppet(program)
    tracer, puppet = trace_a_tree(lab, request, kind, "hit", program=program)
    puppet.do("brood", BROOD)
    assert_untouched(earlier)
    assert_untouched(lab.puppet(program))
    assert sorted(finish(tracer, puppet, kind).numbers) == list(range(BROOD)) and tracer.gaps == []


@pytest.mark.alone
@pytest.mark.parametrize("kind", ["follow", "cgroup"])
def test_an_outsider_that_comes_to_a_busy_tree_is_clean_before_it_runs(lab, request, kind):
    """A tree that is alone with its file has one link for all, which must then give way."""
    tracer, puppet = trace_a_tree(lab, request, kind, "hit")
    grow(puppet)
    puppet.do("brood", BROOD)
    outsider = lab.puppet()
    assert_untouched(outsider)
    puppet.do("brood", BROOD)
    assert sorted(finish(tracer, puppet, kind).numbers) == sorted([*range(BROOD)] * 2) and tracer.gaps == []


@pytest.mark.host
@pytest.mark.alone
def test_a_burst_of_forks_beside_an_outsider_loses_nothing(lab):
    outsider = lab.puppet()
    tracer = lab.run("count", "hit", "--", lab.program, "brood 2000")
    assert tracer.totals == (2000, 0, 0) and tracer.gaps == [] and "too" not in tracer.err
    assert_untouched(outsider)


@pytest.mark.alone
def test_each_hit_counts_once_while_the_links_change(lab):
    puppet = lab.puppet()
    tracer = lab.trace("count", "-F", "-p", puppet.pid, "tick")
    ticks = 5000 if IN_GUEST else 300_000
    grow(puppet)
    for _ in range(3):
        puppet.send(f"ticks {ticks} 2")
        lab.puppet().finish()
    puppet.finish()
    assert tracer.wait().totals == (6 * ticks, 0, 0)


def test_a_process_that_leaves_the_cgroup_is_disarmed(lab, cgroup):
    leaver = lab.puppet_in(cgroup / "inner")
    tracer = lab.trace("--cgroup", cgroup / "inner", "hit")
    assert leaver.do("hit") == 1
    (cgroup / "cgroup.procs").write_text(str(leaver.pid))
    wait_until(lambda: not leaver.do("semaphore") and not patched_files(leaver.pid), "the probes to go")
    assert tracer.stop().totals == (1, 0, 0)


@pytest.mark.parametrize("name", ["puppet", "puppet-lld"])
def test_a_child_of_plain_p_is_disarmed_during_the_run(lab, name):
    puppet = lab.puppet(lab.copy(PROGRAMS / name))
    lab.trace("-p", puppet.pid, "hit")
    child = puppet.do("fork")
    wait_until(lambda: not puppet.do("hit") and not patched_files(child), "the child's probes to go")


@pytest.mark.alone
def test_plain_p_keeps_the_semaphores_that_its_target_shares_with_a_vfork_child(lab):
    puppet = lab.puppet(lab.copy(PROGRAMS / "puppet-lld"))
    tracer = lab.trace("-p", puppet.pid, "hit")
    assert puppet.do("share", 100) > 0
    assert tracer.stop().gaps == []


@pytest.mark.alone
def test_a_tree_that_the_kernel_cannot_arm_alone_says_whom_it_touches(lab):
    outsider = lab.puppet()
    tracer, puppet = lab.launch("hit", "--", lab.program)
    puppet.do("thread", 1)
    wait_until(lambda: f"in process {outsider.pid} too" in tracer.err, "the note")
    outsider.do("hit", 1)
    puppet.do("hit", 2)
    puppet.finish()
    assert tracer.wait().numbers == [2]
    assert tracer.gaps == ([] if HAS_UPROBE_MULTI else [("puppet", "leaderless")])
    assert_untouched(outsider)


def test_a_file_that_is_read_through_a_mapping_has_its_own_bytes(lab):
    """As a linker, git or a backup reads it. The kernel puts breakpoints into any private mapping."""
    tracer = lab.trace("-b", lab.program, "demo:*")
    with lab.program.open("rb") as file, mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ) as mapped:
        assert hashlib.sha256(mapped).digest() == hashlib.sha256(file.read()).digest()
    tracer.stop()


@pytest.mark.host
def test_someone_elses_debugger_still_stops_at_a_probe(lab):
    tracer, puppet = lab.launch("hit", "--", lab.program)
    gdb = subprocess.run(["gdb", "-q", "-nx", "-batch", "-ex", "break -probe-stap demo:hit", "-ex", "run",
                          "-ex", "print $_probe_arg0", "--args", lab.program, "hit 42"],
                         capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert "$1 = 42" in gdb.stdout, gdb.stderr
    puppet.finish()
    assert tracer.wait().hits == []


PHP_ON_HUGE_PAGES = "-n", "-d", "zend_extension=opcache", "-d", "opcache.enable_cli=1", "-d", "opcache.huge_code_pages=1"


@pytest.mark.host
@pytest.mark.parametrize("target", ["launch", "file"])
@pytest.mark.alone
def test_php_that_moves_its_code_survives(lab, target):
    php = lab.copy("/usr/bin/php")
    (lab.folder / "calls.php").write_text("<?php function f() { echo 'lived'; } f();")
    environment = {**os.environ, "USE_ZEND_DTRACE": "1"}
    words = ["-b", php] if target == "file" else ["--", php, "-n", "-r", "fgets(STDIN);"]
    tracer = lab.trace("count", "function-entry", *words, env=environment, stdin=subprocess.PIPE)
    for _ in range(10):
        assert "lived" in lab.target(php, *PHP_ON_HUGE_PAGES, "calls.php", env=environment).finish()
    tracer.process.stdin.close()
    tracer.stop() if target == "file" else tracer.wait()
