"""`-- COMMAND`: the command runs as it would without the tracer."""
import os
import pwd
import re
import signal
import subprocess

import pytest

from usdt_lab import (AS_NOBODY, HIT, NOBODY, PROGRAMS, USDTPROBE, assert_untouched, is_running, memory_of_files,
                      stat_fields, wait_until)


def in_shell(lab, script, *options, **settings):
    """What a launched shell prints. It ends as a puppet, so that there is a probe to find."""
    tracer = lab.start(*options, "demo:hit", "--", "sh", "-c", f"{script}\nexec {lab.program} >/dev/null", **settings)
    printed = tracer.process.communicate()[0].decode()
    tracer.wait()
    return printed


def test_passes_on_arguments_and_exit_status(lab):
    tracer = lab.run(HIT, "--", lab.program, "hit 1 -p  --help", "hit 2 $HOME;*", "exit 42", status=42)
    assert tracer.values == [[1, "-p  --help"], [2, "$HOME;*"]]


@pytest.mark.host
def test_finds_the_command_on_the_path(lab):
    environment = {**os.environ, "PATH": str(lab.copy(PROGRAMS / "puppet", "bin/tool").parent)}
    assert lab.run("hit", "--", "tool", "hit 1", env=environment).numbers == [1]


@pytest.mark.host
def test_passes_on_its_surroundings_and_nothing_of_its_own(lab):
    script = "env | sort; pwd; umask; ulimit -a; ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status"
    for under in [], ["env", "--ignore-signal=PIPE,INT,HUP,CHLD", "--block-signal=USR1"]:
        assert in_shell(lab, script, under=under) == lab.target(*under, "sh", "-c", script).finish()


def test_passes_on_the_terminal_and_its_interrupt_once(lab):
    controller, terminal = os.openpty()
    script = f"trap 'echo interrupted >>log' INT; test -t 0 && {lab.program} 'hit 1'; sleep 0.5; exit 7"
    tracer = lab.trace("demo:hit", "--", "sh", "-c", script, under=["setsid", "--ctty", "--wait"], stdin=terminal)
    os.write(controller, b"hit 2\n")
    tracer.wait_hits(2)
    os.write(controller, b"\x03")
    assert tracer.wait(7).numbers == [1, 2]
    assert (lab.folder / "log").read_text() == "interrupted\n"
    os.close(controller)
    os.close(terminal)


@pytest.mark.parametrize("how", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.host)])
def test_a_signal_goes_to_the_command(lab, how):
    tracer, puppet = lab.launch("hit", "--", lab.program)
    puppet.do("hit", 1)
    tracer.process.send_signal(how)
    assert tracer.process.wait() in (128 + how, -how)
    assert tracer.totals == (1, 0, 0) and not is_running(puppet.pid)


def test_hits_while_the_command_handles_a_signal_are_shown(lab):
    script = f"trap \"{lab.program} 'hit 9' 'exit 0'; exit 3\" TERM; echo 0; while :; do sleep 0.05; done"
    tracer, _ = lab.launch("demo:hit", "--", "sh", "-c", script)
    assert tracer.stop(signal.SIGTERM, status=3).numbers == [9]


def test_a_crash_is_reported_in_the_status(lab):
    tracer, puppet = lab.launch("hit", "--", lab.program)
    os.kill(puppet.pid, signal.SIGKILL)
    assert tracer.process.wait() in (128 + signal.SIGKILL, -signal.SIGKILL)


def test_the_command_can_be_stopped_and_continued(lab):
    tracer, puppet = lab.launch("hit", "--", lab.program)
    os.kill(puppet.pid, signal.SIGSTOP)
    wait_until(lambda: stat_fields(puppet.pid)[0] in "Tt", "the command to stop")
    puppet.send("hit 1")
    with pytest.raises(subprocess.TimeoutExpired):
        tracer.process.wait(0.3)
    assert tracer.hits == []
    os.kill(puppet.pid, signal.SIGCONT)
    puppet.finish()
    assert tracer.wait().numbers == [1]


@pytest.mark.parametrize("limit", [["-n", 1], pytest.param(["-d", "500ms"], marks=pytest.mark.host)], ids=["n", "d"])
def test_a_limit_ends_the_command_and_says_so(lab, limit):
    tracer, puppet = lab.launch(*limit, "hit", "--", lab.program, "hit 1")
    assert re.search(f"{limit[0]} .*the command gets SIGTERM", tracer.wait().err)
    wait_until(lambda: not is_running(puppet.pid), "the command to end")


def test_a_full_disk_lets_the_command_run_on(lab):
    inside, root = lab.namespace()
    lab.shell("mkdir small; mount -t tmpfs -o size=16k none $PWD/small", inside)
    path = root / lab.folder.relative_to("/") / "small/trace"
    tracer, puppet = lab.launch("-o", path, "tick", "hit", "--", lab.program, form=None, stdout=subprocess.PIPE)
    puppet.do("ticks", 2000)
    wait_until(lambda: " hits: " in tracer.err, "the end of tracing")
    assert "runs on untraced" in tracer.err and tracer.process.poll() is None
    assert_untouched(puppet)
    puppet.process.stdin.close()
    assert "No space left" in tracer.wait(1).err and "SIGTERM" not in tracer.err


@pytest.mark.host
def test_a_mistake_that_shows_in_a_later_library_lets_the_command_run_on(lab):
    tracer, puppet = lab.launch("--if", "nonsense", "plugin:call", "--", lab.program)
    assert puppet.do("load", 0, str(lab.plugin))
    wait_until(lambda: " hits: " in tracer.err, "the end of tracing")
    assert puppet.do("call", 1) == 0
    puppet.process.stdin.close()
    assert "no such name" in tracer.wait(2).err


@pytest.mark.host
def test_a_launch_inside_a_launch(lab):
    words = "--", USDTPROBE, "-o", "inner", "two-words", "--", lab.program, "hit 1", "words 2"
    tracer = lab.start("demo:hit", *words)
    assert tracer.process.wait() == 0 and tracer.numbers == [1]
    assert "arg0=2" in (lab.folder / "inner").read_text()


def test_traces_descendants_and_no_outsider(lab):
    outsider = lab.puppet()
    tracer, puppet = lab.launch("hit", "--", lab.program)
    outsider.do("hit", -1)
    puppet.do("brood", 20)
    puppet.finish()
    assert sorted(tracer.wait().numbers) == list(range(20))


@pytest.mark.host
def test_many_programs_at_once(lab):
    programs = [lab.copy(PROGRAMS / ["puppet", "puppet-lld"][n % 2], f"puppet{n}") for n in range(30)]
    script = "".join(f"{program} 'load 0 {lab.plugin}' 'call {n}' & " for n, program in enumerate(programs * 2)) + "wait"
    assert sorted(lab.run("plugin:call", "--", "sh", "-c", script).numbers) == list(range(60))


def test_lld_semaphores_cause_no_stray_write(lab):
    program = lab.copy(PROGRAMS / "puppet-lld")
    same_addresses = ["setarch", "--addr-no-randomize"]

    def constants(pid):
        return [memory for memory in memory_of_files(pid, "r--") if memory[0] == str(program)]

    wanted = constants(lab.puppet(program, under=same_addresses).pid)
    tracer, puppet = lab.launch("hit", "--", program, under=same_addresses)
    pids = [puppet.pid]
    for step in ("fork",), ("fork",), ("exec", 0, str(program)):
        pids.append(puppet.do(*step))
        assert puppet.do("semaphore") > 0
    tracer.process.kill()
    wait_until(lambda: all(constants(pid) == wanted for pid in pids), "the memory to be as if never traced")
    wait_until(lambda: puppet.do("semaphore") == 0, "the semaphore to fall")


def test_user(lab):
    user = pwd.getpwuid(NOBODY)
    printed = in_shell(lab, "id -u; id -G; grep CapPrm /proc/self/status", "--user", user.pw_name)
    assert printed.split() == [str(NOBODY), str(user.pw_gid), "CapPrm:", "0" * 16]


def test_the_uid_of_another_users_hits(lab):
    assert lab.run("--user", "nobody", "--print", "uid", "hit", "--", lab.program, "hit").values == [[NOBODY]]


@pytest.mark.host
def test_an_unknown_user(lab):
    tracer = lab.start("--user", "no-such-user", "hit", "--", lab.program)
    assert tracer.process.wait() in (1, 2) and "no-such-user" in tracer.err and tracer.process.stdout.read() == b""


@pytest.mark.host
@pytest.mark.parametrize("command", ["./absent", "./folder", "./text"])
def test_a_command_that_cannot_run(lab, command):
    (lab.folder / "folder").mkdir()
    (lab.folder / "text").write_text("not executable\n")
    tracer = lab.start("hit", "--", command)
    assert tracer.process.wait() in (1, 126, 127) and command[2:] in tracer.err


@pytest.mark.host
def test_a_probe_that_never_appears_is_reported(lab):
    tracer = lab.start("hti", "--", lab.program)
    tracer.process.wait()
    assert "hti" in tracer.err and "demo:hit" in tracer.err


def test_a_set_user_id_command_keeps_its_effect(lab):
    program = lab.copy("/usr/bin/id")
    program.chmod(0o4755)
    assert in_shell(lab, f"{program} -u", "--user", "nobody") == lab.shell(f"{program} -u", AS_NOBODY)


def test_signals_between_the_commands_processes_arrive(lab):
    script = "trap 'echo got' USR1 TRAP; kill -USR1 $$; kill -TRAP $$; sleep 100 & kill $!; wait $!; echo $?"
    assert in_shell(lab, script).split() == ["got", "got", "143"]


def test_a_daemon_is_traced_after_its_launcher_exits(lab):
    tracer, puppet = lab.launch("hit", "--", lab.program)
    daemon = puppet.do("daemon")
    puppet.do("sleep", 300)
    puppet.do("hit")
    puppet.finish()
    assert [hit["pid"] for hit in tracer.wait().hits] == [daemon]


@pytest.mark.host
@pytest.mark.parametrize("mistake", [["--if", "nonsense", "hit"], ["hit(int a, int b, int c)"]], ids=["filter", "signature"])
def test_a_mistake_found_at_the_launch_keeps_the_command_from_running(lab, mistake):
    tracer = lab.start(*mistake, "--", lab.program)
    assert tracer.process.communicate()[0] == b"" and tracer.process.returncode in (1, 2)
    assert "runs on" not in tracer.err
