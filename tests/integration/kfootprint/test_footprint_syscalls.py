"""--syscalls, which runs on any kernel, and all that both modes share."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from footprint_harness import (KFOOTPRINT, STEPS, Result, as_nobody, cgroup, kfootprint, measuring,
                               steps, wait_until, words)

host = pytest.mark.host


def measure(folder, *arguments, status=0, under=()):
    done = kfootprint("--syscalls", "-o", folder, *arguments, under=under)
    assert done.returncode == status, done.stderr
    result = Result(folder)
    result.table, result.messages = done.stdout, done.stderr
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("command", [
    [STEPS, "udp", "memory", "fork", "getsid", "exec", "orphan", "read=/proc/version"],
    pytest.param(["/bin/sh", "-c", "ls -l /usr >/dev/null; sort /etc/passwd >/dev/null"],
                 marks=host),
])
def test_system_calls_agree_with_strace(tmp_path, command):
    subprocess.run(words("strace", "-f", "-o", tmp_path / "strace", *command), check=True)
    expected = set(re.findall(r"^\d+ +(\w+)\(", (tmp_path / "strace").read_text(), re.MULTILINE))
    assert measure(tmp_path, "--", *command).syscalls(Path(command[0]).name) == expected


PREEMPTOR = """
import ctypes, os, time
os.sched_setaffinity(0, {0})
parent = os.getpid()
for _ in range(2):
    if not os.fork():
        while os.getppid() == parent:
            pass
        os._exit(0)
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
for number in range(700, 1000):
    time.sleep(0.0005)
    ctypes.CDLL(None).syscall(number)
"""


def test_a_call_that_preempts_another_within_bpf_is_seen(tmp_path):
    calls = measure(tmp_path, "--", "/usr/bin/python3", "-c", PREEMPTOR).syscalls("python3")
    assert {f"syscall_{number}" for number in range(700, 1000)} <= calls


def test_services_are_kept_apart_and_nest(tmp_path):
    with cgroup() as outer, cgroup(outer) as inner, \
            steps("fork", "wait", "thread", "getsid", "orphan", "sched_yield", "wait") as family, \
            steps("wait", f"write={inner}/cgroup.procs", "getpgid",
                  f"write={outer.parent}/cgroup.procs", "udp", "wait") as visitor:
        child = Path(f"/proc/{family.pid}/task/{family.pid}/children").read_text().strip()
        with measuring("--syscalls", "-o", tmp_path, f"child={child}", f"family={family.pid}",
                       f"outer={outer}", f"inner={inner}") as run:
            family.advance()
            visitor.advance()
            run.stop()
    result = Result(tmp_path)
    marks = {"getsid", "sched_yield", "getpgid", "sendto"}
    assert result.syscalls("child") & marks == {"getsid", "sched_yield"}
    assert result.syscalls("family") & marks == {"getsid", "sched_yield"}
    assert result.syscalls("inner") & marks == result.syscalls("outer") & marks == {"getpgid"}
    assert result.tree("family") == ["steps", "  steps", "    steps"]
    assert result.tree("child") == ["steps", "  steps"]
    assert result.tree("outer") == ["steps"]


@pytest.mark.x86
def test_odd_system_calls_are_not_misnamed(tmp_path):
    calls = measure(tmp_path, "--", STEPS, "i386=20", "call=900", "call=70000").syscalls("steps")
    assert {"i386:getpid", "syscall_900", "syscall_out_of_range"} <= calls
    assert "writev" not in calls


def test_works_in_a_pid_namespace(tmp_path):
    script = 'sleep 100 & exec "$@" sleeper=$! -- "$0" thread getsid'
    under = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, STEPS]
    result = measure(tmp_path, under=under)
    assert "getsid" in result.syscalls("steps")
    assert len(result.tree("sleeper")) == 1


def test_needs_only_bpf_and_perfmon():
    done = kfootprint("--syscalls", "--", "true", under=as_nobody("bpf", "perfmon"))
    assert done.returncode == 0, done.stderr
    assert re.search(r"^true +[1-9]\d* +1$", done.stdout, re.MULTILINE)


@host
@pytest.mark.parametrize("capability", ["bpf", "perfmon"])
def test_missing_capabilities_are_named(capability):
    done = kfootprint("--syscalls", "--", "true", under=as_nobody(capability))
    assert done.returncode == 1
    assert "CAP_BPF and CAP_PERFMON" in done.stderr


@host
def test_function_mode_without_ftrace_points_to_syscalls(tmp_path):
    done = kfootprint("-o", tmp_path / "result", "--", "true", under=as_nobody("bpf", "perfmon"))
    assert done.returncode == 1
    assert "--syscalls" in done.stderr
    assert not (tmp_path / "result").exists()


@host
def test_summary_and_table(tmp_path):
    result = measure(tmp_path / "new/folder", "--", "sh", "-c", "cat /dev/null; exit 3", '"\n',
                     status=3)
    summary, count = result.summary, len(result.syscalls("sh"))
    assert sorted(os.listdir(result.folder)) == ["summary.json", "syscalls_sh.list", "tree_sh.txt"]
    assert (summary["version"], summary["mode"]) == (1, "syscalls")
    assert summary["kernel"] == os.uname().release
    assert (summary["complete"], summary["lost"], summary["command"][-1]) == (True, 0, '"\n')
    assert summary["runs"] == [{"duration_ns": summary["duration_ns"], "ended_by": "exit",
                                "load_status": None, "command_status": 3}]
    assert result.service("sh")["functions"] is None
    assert result.service("sh")["syscalls"]["runs"] == [count]
    assert result.tree("sh") == ["sh", "  cat"]
    assert result.table.split() == ["SERVICE", "SYSCALLS", "PROCESSES", "sh", str(count), "2"]


@host
def test_repeat_gives_spread_and_union(tmp_path):
    script = 'test -e "$1" && exec "$0" getsid; : >"$1"; exec "$0" getpgid sched_yield'
    result = measure(tmp_path, "--repeat", 3, "--", "sh", "-c", script, STEPS, tmp_path / "mark")
    runs = [Result(tmp_path / f"repeat_{number}").syscalls("sh") for number in (1, 2, 3)]
    counts = [len(run) for run in runs]
    assert [run & {"getpgid", "getsid"} for run in runs] == [{"getpgid"}, {"getsid"}, {"getsid"}]
    assert result.syscalls("sh") == set.union(*runs)
    assert result.service("sh")["syscalls"] == {
        "union": len(set.union(*runs)), "in_every_run": len(set.intersection(*runs)),
        "min": min(counts), "mean": round(sum(counts) / 3, 1), "max": max(counts), "runs": counts}
    assert f"{min(counts)}-{max(counts)}" in result.table


@host
def test_load_and_kfootprint_are_not_measured(tmp_path):
    result = measure(tmp_path, f"tests={os.getpid()}", "--load", f"'{STEPS}' getsid")
    assert not result.syscalls("tests") & {"getsid", "bpf"}
    assert not {"steps", "kfootprint"} & {name.strip() for name in result.tree("tests")}
    assert result.summary["runs"][0]["ended_by"] == "load"


@host
def test_failed_load_fails_the_run_and_keeps_the_result(tmp_path):
    result = measure(tmp_path, f"tests={os.getpid()}", "--load", "exit 7", status=1)
    assert "status 7" in result.messages
    assert result.summary["runs"][0]["load_status"] == 7


@host
def test_ends_what_it_started_and_nothing_else(tmp_path):
    pids = tmp_path / "pids"
    daemon = f"setsid sleep 100 & echo $! >>{pids}"
    load = f"{daemon}; until [ $(wc -l <{pids}) = 2 ]; do sleep 0.01; done"
    # By exec, kfootprint becomes the parent of the service.
    script = '''sleep 100 >&- 2>&- & echo $! >"$1"
                exec "$0" --syscalls own=$! --load "$2" -- sh -c "$3"'''
    done = subprocess.run(words("sh", "-c", script, KFOOTPRINT, tmp_path / "service", load, daemon),
                          capture_output=True)
    service = int((tmp_path / "service").read_text())
    assert is_running(service)
    os.kill(service, signal.SIGKILL)
    assert done.returncode == 0, done.stderr
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))


@host
def test_run_ends_with_its_services_or_its_time(tmp_path):
    with steps("wait", "orphan", "wait", "getsid") as program:
        timed = measure(tmp_path / "timed", "-d", "50ms", f"a={program.pid}")
        assert timed.summary["runs"][0]["ended_by"] == "duration"
        with measuring("--syscalls", "-o", tmp_path, f"a={program.pid}") as run:
            program.advance()
            program.process.wait()
            program.process.stdin.write("x")
            program.process.stdin.flush()
            assert run.wait() == 0
    assert "getsid" in Result(tmp_path).syscalls("a")


@host
def test_every_process_is_in_the_tree(tmp_path):
    result = measure(tmp_path, "--", "sh", "-c", "for i in $(seq 2000); do (:); done")
    assert result.service("sh")["processes"] == len(result.tree("sh")) == 2002


@host
def test_process_names_stay_text(tmp_path):
    program = tmp_path / "a\x1b[2J\nb"
    program.symlink_to("/bin/true")
    assert measure(tmp_path, "--", program).tree("a_[2J_b") == [r"a\x1b[2J\nb"]


@host
def test_replaced_cgroup_is_a_loss(tmp_path):
    with cgroup() as group, measuring("--syscalls", "-o", tmp_path, f"a={group}") as run:
        group.rmdir()
        group.mkdir()
        run.stop(status=1)
    assert Result(tmp_path).service("a")["lost"]["cgroups"] == 1


@host
def test_result_is_never_overwritten(tmp_path):
    with steps("wait") as program, \
            measuring("--syscalls", "-o", tmp_path, f"a={program.pid}") as run:
        assert "another run" in measure(tmp_path, "--", "true", status=1).messages
        run.stop()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    refused = measure(tmp_path, "--", "touch", tmp_path / "ran", status=1)
    assert "never overwritten" in refused.messages
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@host
@pytest.mark.parametrize("arguments, status, message", [
    ([], 2, "name a service"),
    (["1234"], 2, "NAME=PID"),
    (["web="], 2, "NAME=PID"),
    (["web=12 34"], 2, "whole number"),
    (["../web=1"], 2, "no slash"),
    (["web=1", "web=2"], 2, "two services"),
    (["--"], 2, "no command"),
    (["--repeat", "2", "web=1"], 2, "runs that end"),
    ([f"s{number}=1" for number in range(65)], 2, "at most 64"),
    (["web=4194304"], 1, "no such process"),
    (["web=/usr"], 1, "not a cgroup v2"),
    (["web=/no/such"], 1, "cannot open the cgroup"),
    (["--", "/no/such"], 1, "cannot run /no/such"),
    (["-o", "/proc/version/x", "--", "true"], 1, "cannot make the folder"),
])
def test_wrong_calls_are_explained(arguments, status, message):
    done = kfootprint("--syscalls", *arguments)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
