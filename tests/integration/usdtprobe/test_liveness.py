"""Code that a process moves, copies, discards or leaves writable: it survives, and the run says why
it saw no hits."""
import signal
from pathlib import Path

import pytest

from usdt_lab import HAS_UPROBE_MULTI, IN_GUEST, PROGRAMS, patched_files, wait_until

NOTHING_REACHED_IT = "nothing reached it"


def traced_puppet(lab, target, *words, program=None):
    program = program or lab.program
    if target == "launch":
        return lab.launch(*words, "--", program)
    if target == "-b":
        return lab.trace("-b", program, *words), lab.puppet(program)
    puppet = lab.puppet(program)
    return lab.trace(*target.split(), puppet.pid, *words), puppet


def finish(tracer, puppet, target):
    puppet.finish()
    return tracer.stop() if target == "-b" else tracer.wait()


@pytest.mark.parametrize("target", ["launch", "-b", "-p", "-F -p"])
@pytest.mark.hardened
def test_a_program_that_moves_its_armed_code_survives(lab, target):
    tracer, puppet = traced_puppet(lab, target, "hit")
    puppet.do("hit", 1)
    assert puppet.do("move", 100) == 0, "the semaphore is left raised"
    assert finish(tracer, puppet, target).numbers == [1] and tracer.gaps == [("puppet", "moved")]
    assert str(puppet.pid) in tracer.err


@pytest.mark.parametrize("target", ["launch", "-b"])
@pytest.mark.hardened
def test_a_copy_of_armed_code_at_another_address_runs(lab, target):
    tracer, puppet = traced_puppet(lab, target, "two-words")
    assert puppet.do("copy", 1) == 0
    puppet.do("words", 2)
    assert finish(tracer, puppet, target).numbers == [2] and tracer.gaps == [("puppet", "moved")]


@pytest.mark.parametrize("target", ["-b", "-p"])
@pytest.mark.hardened
def test_moved_code_that_is_first_run_after_the_end_has_no_breakpoints(lab, target):
    tracer, puppet = traced_puppet(lab, target, "hit")
    puppet.do("move")
    assert NOTHING_REACHED_IT not in tracer.stop().err
    assert puppet.do("hit") == 0


@pytest.mark.hardened
@pytest.mark.only_hardened
def test_nothing_is_patched_where_only_a_debugger_could_take_it_out(lab):
    puppet = lab.puppet()
    maps = Path(f"/proc/{puppet.pid}/maps").read_text()
    tracer = lab.trace("--in-process", "-p", puppet.pid, "hit")
    assert Path(f"/proc/{puppet.pid}/maps").read_text() == maps
    puppet.do("hit", 1)
    assert tracer.stop().numbers == [1] and "proc_mem.force_override=always" in tracer.err


@pytest.mark.parametrize("other_file", ["puppet", "copy"])
def test_a_program_that_moves_its_code_survives_other_tracers_of_that_code(lab, other_file):
    """Each tracer sees the SIGTRAP, and only one of them can hold the process."""
    def other_tracer():
        return lab.trace("-p", lab.puppet(lab.copy(lab.program, other_file)).pid, "hit")

    earlier = other_tracer()
    tracer, puppet = traced_puppet(lab, "-p", "hit")
    later = other_tracer()
    puppet.do("move", 1)
    assert finish(tracer, puppet, "-p").gaps == [("puppet", "moved")]
    assert earlier.stop().gaps == [] and later.stop().gaps == []


def test_a_stopped_tracer_repairs_a_copy_or_names_the_process_that_died(lab):
    """From Linux 6.10 on, the kernel can resume it."""
    tracer, puppet = traced_puppet(lab, "-b", "hit")
    tracer.suspend()
    puppet.send("move 1")
    if HAS_UPROBE_MULTI:
        assert puppet.read_line() == "0" and tracer.stop().gaps == [("puppet", "moved")]
    else:
        assert puppet.process.wait() == -signal.SIGTRAP
        tracer.process.send_signal(signal.SIGCONT)
        assert f"process {puppet.pid} (puppet) got SIGTRAP" in tracer.stop(status=1).err


def test_a_programs_own_breakpoint_still_kills_it(lab):
    tracer, puppet = lab.launch("hit", "--", lab.program, under=["prlimit", "--core=0"])
    puppet.send("trap")
    assert "SIGTRAP" not in tracer.wait(128 + signal.SIGTRAP).err


@pytest.mark.parametrize("command, reason, word", [("move", "moved", "anonymous"), ("unprotect", "writable", "writable")])
def test_code_that_the_kernel_will_not_arm_is_named_by_the_run_and_by_doctor(lab, command, reason, word):
    puppet = lab.puppet()
    puppet.do(command)
    assert word in lab.run("doctor", "-p", puppet.pid, form=None, status=1).out
    tracer = lab.trace("-p", puppet.pid, "hit")
    assert word in tracer.err and str(puppet.pid) in tracer.err
    puppet.do("hit")
    puppet.finish()
    assert tracer.wait().gaps == [("puppet", reason)] and NOTHING_REACHED_IT not in tracer.err


def test_b_looks_into_earlier_processes_before_it_says_that_nothing_fired(lab):
    puppet = lab.puppet()
    puppet.do("move")
    tracer = lab.trace("-b", lab.program, "hit")
    puppet.do("hit")
    assert tracer.stop().gaps == [("puppet", "moved")] and NOTHING_REACHED_IT not in tracer.err


def test_discarded_code_is_armed_again_and_its_semaphore_comes_down(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("discard")
    wait_until(lambda: patched_files(puppet.pid), "the next look into the process")
    assert puppet.do("hit", 1) == 1
    assert tracer.stop().numbers == [1] and tracer.gaps == [("puppet", "dropped")]
    assert puppet.do("semaphore") == 0


@pytest.mark.host
def test_code_that_is_discarded_just_before_the_exit_is_reported(lab):
    tracer = lab.run("hit", "--", lab.program, "discard", "hit 1")
    assert tracer.gaps == [("puppet", "dropped")] and NOTHING_REACHED_IT not in tracer.err


@pytest.mark.host
def test_a_note_that_points_to_no_nop_fails_the_run_and_doctor(lab):
    (site,) = lab.run("list", "-b", lab.program, "two-words").records("site")
    with lab.program.open("r+b") as file:
        file.seek(site["offset"])
        file.write(b"\xf8\0\0\0")
    assert "does not point to a nop" in lab.refusal("two-words", "--", lab.program)
    assert "does not point to a nop" in lab.run("doctor", "-b", lab.program, form=None, status=1).out


@pytest.mark.host
def test_a_debug_file_and_discarded_code_are_named_as_the_cause(lab):
    (lab.folder / "unused.c").write_text("#include <sys/sdt.h>\nvoid f(void) { STAP_PROBE(demo, gone); }\nint main(void) {}\n")
    lab.shell(f"""objcopy --only-keep-debug {lab.program} puppet.debug
        gcc -ffunction-sections -fuse-ld=lld -Wl,--gc-sections -o unused unused.c""")
    assert "only debug data" in lab.refusal("-b", "./puppet.debug", "hit")
    assert "linker has discarded" in lab.refusal("-b", "./unused", "gone")


@pytest.mark.host
def test_php_without_its_switch_is_told_of_it(lab):
    php = lab.copy("/usr/bin/php")
    err = lab.run("function-entry", "--", php, "-n", "-r", "function f() {} f();").err
    assert "USE_ZEND_DTRACE" in err and NOTHING_REACHED_IT not in err
    assert "USE_ZEND_DTRACE" in lab.run("doctor", "-b", php, form=None).out


@pytest.mark.parametrize("target", ["-b", "-F"])
def test_short_runs_of_an_lld_program_have_their_semaphores_raised(lab, target):
    program, runs = lab.copy(PROGRAMS.parent / "cases/lld/semaphore/case"), 5 if IN_GUEST else 100
    shell = lab.target("sh", "-c", f"read go; for n in $(seq {runs}); do {program} </dev/null; done")
    tracer = lab.trace("count", *(["-b", program] if target == "-b" else ["--wait", "-F", "-p", shell.pid]), "demo:hit")
    shell.send()
    assert finish(tracer, shell, target).totals == (3 * runs, 0, 0) and tracer.gaps == []


@pytest.mark.host
def test_a_look_that_overtakes_the_record_of_an_exec_reports_no_gap(lab):
    """The tracer looks into the youngest process last, and that has time to call exec meanwhile."""
    program = lab.copy(PROGRAMS / "puppet-lld")
    tracer, puppet = lab.launch("count", "hit", "--", program)
    for _ in range(100):
        puppet.do("fork")
    for _ in range(1500):
        puppet.do("exec", 0, str(program))
        assert puppet.do("hit") > 0
    puppet.finish()
    assert tracer.wait().totals == (1500, 0, 0) and tracer.gaps == []


@pytest.mark.guest
def test_too_little_memory_is_named_as_the_cause(lab):
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+memory")
    cgroup = Path("/sys/fs/cgroup", lab.folder.name)
    cgroup.mkdir()
    (cgroup / "memory.max").write_text("24M")
    under = ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$0" "$@"']
    assert "too little memory" in lab.refusal("--stack", "-p", lab.puppet().pid, "hit", under=under)
