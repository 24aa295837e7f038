"""Function tracing. Switching it on takes seconds in a guest, so several tests share each run."""
import contextlib
import os
import re
import signal
import socket
import subprocess
from types import SimpleNamespace

import pytest
from footprint_graph import function_graph, read_graph, tracefs
from footprint_harness import (Result, as_nobody, cgroup, kfootprint, measuring, started,
                               steps, wait_until)

pytestmark = pytest.mark.guest

NGINX_SETTINGS = """daemon off; worker_processes 2; user root; pid nginx.pid; events {}
http { access_log off; sendfile on; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
uwsgi_temp_path .; scgi_temp_path .; server { listen 127.0.0.1:18080; root .; } }"""

# What function_graph shows outside interrupts and kfootprint leaves out, and why.
EXPLAINED = {
    r"syscall_(trace_enter|trace_exit|exit_work)": "the slow path that kfootprint's tracepoint opens",
    r"__traceiter_|perf_trace_|perf_swevent_get_recursion_context": "runs the hooks that the two tracers put on a tracepoint",
    r"raw_irqentry_exit_cond_resched|(arm64_)?preempt_schedule_irq": "the end of an interrupt",
}


@pytest.fixture(scope="module")
def tracing(tmp_path_factory):
    with tracefs(tmp_path_factory.mktemp("mount") / "tracefs") as root:
        yield root


def instances(tracing):
    return set(os.listdir(tracing / "instances"))


def settings(tracing):
    names = ["current_tracer", "tracing_on", "trace_options", "set_ftrace_pid", "set_ftrace_filter",
             "buffer_size_kb", "set_event", "trace_clock"]
    return {name: (tracing / name).read_text() for name in names}


@pytest.fixture(scope="module")
def beside_graph(tracing, tmp_path_factory):
    """One execution of a fixed workload, which both tracers watch."""
    result = Result(tmp_path_factory.mktemp("graph"))
    work = ["wait", "read=/proc/version", f"write={result.folder}/file", "memory", "udp",
            "spin=5000000", "getsid", "wait"]
    with steps(*work) as program, function_graph(tracing, program.pid):
        program.wait_until_asleep()
        before = settings(tracing)
        with measuring("-o", result.folder, f"work={program.pid}") as run:
            during = settings(tracing)
            (tracing / "tracing_on").write_text("1")
            program.advance()
            program.wait_until_asleep()
            (tracing / "tracing_on").write_text("0")
            run.stop()
        own, outside_hooks, in_interrupts = read_graph((tracing / "trace").read_text(), program.pid)
        return SimpleNamespace(ours=result.functions("work"), own=own, outside_hooks=outside_hooks,
                               in_interrupts=in_interrupts, settings=[before, during, settings(tracing)])


def test_list_agrees_with_function_graph(beside_graph):
    assert len(beside_graph.outside_hooks) > 400
    assert beside_graph.ours - beside_graph.own == set()
    assert {name for name in beside_graph.outside_hooks - beside_graph.ours
            if not any(re.match(pattern, name) for pattern in EXPLAINED)} == set()


def test_interrupts_are_left_out(beside_graph):
    examples = {"irq_enter_rcu", "irq_exit_rcu", "hrtimer_interrupt", "net_rx_action", "udp_rcv"}
    assert examples <= beside_graph.in_interrupts
    assert not examples & beside_graph.ours
    assert "udp_sendmsg" in beside_graph.ours


def test_global_settings_are_untouched(beside_graph):
    before, during, after = beside_graph.settings
    assert before == during == after


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """nginx with its workers, Redis in a cgroup, and `sleep 1`, measured at once under load."""
    folder = tmp_path_factory.mktemp("servers")
    (folder / "nginx.conf").write_text(NGINX_SETTINGS)
    (folder / "index.html").write_text("x" * 20000)
    load = ("cat /proc/version; sleep 1; ab -q -n 60 -c 4 http://127.0.0.1:18080/ && "
            "redis-benchmark -p 16379 -q -n 300 -c 4 -t set,get && redis-cli -p 16379 save")
    with cgroup() as group, started(
        "sh", "-c", 'echo 0 >"$0/cgroup.procs"; exec "$@"', group, "redis-server", "--bind",
        "127.0.0.1", "--port", 16379, "--dir", folder, stdout=subprocess.DEVNULL
    ), started("nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf") as nginx:
        try:
            wait_until(lambda: is_listening(18080) and is_listening(16379))
            done = kfootprint(f"web={nginx.pid}", f"redis={group}", "--load", load, "-o",
                              folder / "result", "--", "sleep", 1)
        finally:
            nginx.terminate()
            nginx.wait()
    assert done.returncode == 0, done.stderr
    return Result(folder / "result")


@pytest.mark.guest_turn(0)
def test_nginx_and_redis_are_kept_apart(servers):
    web, redis = servers.functions("web"), servers.functions("redis")
    assert {"inet_csk_accept", "tcp_recvmsg", "do_epoll_wait"} <= web & redis
    assert "do_sendfile" in web - redis
    assert "vfs_rename" in redis - web
    assert "tcp_v4_connect" not in web | redis
    assert "sendfile" in servers.syscalls("web") - servers.syscalls("redis")
    assert servers.tree("web") == ["nginx", "  nginx", "  nginx"]
    assert servers.summary["complete"]
    assert servers.service("web")["functions"]["union"] == len(web)


@pytest.mark.guest_turn(0)
def test_sleep_does_not_reach_version_proc_show(servers):
    assert "do_nanosleep" in servers.functions("sleep")
    assert "version_proc_show" not in servers.functions("sleep")


def muted(tracing, suffix):
    [name] = [name for name in instances(tracing) if name.endswith(suffix)]
    return (tracing / "instances" / name / "set_ftrace_notrace").read_text().split()


def is_traced(tracing, pid):
    return any(str(pid) in (tracing / "instances" / name / "set_ftrace_pid").read_text().split()
               for name in instances(tracing))


@pytest.fixture(scope="module")
def changing(tracing, tmp_path_factory):
    """Services that do all that may happen during a run, measured with the least capabilities."""
    result = Result(tmp_path_factory.mktemp("changing"))
    with contextlib.ExitStack() as stack:
        group = stack.enter_context(cgroup())
        busy, family, joiner = (stack.enter_context(steps(*work)) for work in [
            ["times=2", "wait", "times=500", "read=/proc/version"],
            ["wait", f"socket={socket.AF_ALG}", "thread", "getsid", "orphan", "getpgid", "wait"],
            ["wait", "read=/proc/uptime", "wait"]])
        least = ["unshare", "--mount", "sh", "-c",
                 'mount -t tracefs tracefs /sys/kernel/tracing && exec "$@"', "sh",
                 *as_nobody("bpf", "perfmon", "syslog", "dac_override")]
        run = stack.enter_context(measuring(
            "-o", result.folder, f"busy={busy.pid}", f"family={family.pid}", f"group={group}",
            under=least))
        busy.advance()
        wait_until(lambda: "version_proc_show" in muted(tracing, "-0"))
        result.muted_for_others = muted(tracing, "-2")
        family.advance()
        joiner.wait_until_asleep()
        (group / "cgroup.procs").write_text(str(joiner.pid))
        wait_until(lambda: is_traced(tracing, joiner.pid))
        joiner.advance()
        run.process.send_signal(signal.SIGINT)
        run.wait()
    return result


@pytest.mark.guest_turn(1)
def test_seen_functions_are_muted_for_that_service_alone(changing):
    assert "version_proc_show" in changing.functions("busy")
    assert "version_proc_show" not in changing.muted_for_others
    assert changing.service("busy")["lost"]["records"] == 0


@pytest.mark.guest_turn(1)
def test_new_threads_and_orphans_are_followed(changing):
    names = " ".join(changing.functions("family"))
    assert "sys_getsid" in names and "sys_getpgid" in names
    assert "version_proc_show" not in names


@pytest.mark.guest_turn(1)
def test_module_loaded_during_the_run_is_named(changing):
    assert "alg_create" in changing.functions("family")
    assert changing.service("family")["lost"]["functions"] == 0


@pytest.mark.guest_turn(1)
def test_process_moved_into_the_cgroup_is_followed(changing):
    assert "uptime_proc_show" in changing.functions("group")
    assert changing.tree("group") == ["steps"]


@pytest.mark.guest_turn(0)
def test_killed_run_is_cleared_by_the_next(tracing, tmp_path):
    bystander = tracing / "instances/bystander"
    bystander.mkdir()
    with steps("wait") as program, measuring(f"idle={program.pid}") as run:
        run.process.kill()
        run.wait()
    assert len(instances(tracing)) == 2
    done = kfootprint("-o", tmp_path, "--", "cat", "/proc/version")
    assert instances(tracing) == {"bystander"}
    bystander.rmdir()
    assert done.returncode == 0, done.stderr
    functions = Result(tmp_path).functions("cat")
    assert "version_proc_show" in functions
    # Nothing of how kfootprint started it, or of how it watches.
    assert not functions & {"pipe_read", "bpf_map_mmap_close", "irq_work_queue"}


@pytest.mark.guest_turn(0)
def test_losses_are_reported(tmp_path):
    with cgroup() as group, \
            steps("wait", f"write={group}/cgroup.procs", "getsid", "wait") as joiner, \
            steps("wait", "thread", "exec", "wait") as usurper, \
            steps("wait", "read=/proc/version", "fork", "wait") as busy, \
            measuring("--buffer-kb", 8, "-o", tmp_path, f"busy={busy.pid}", f"group={group}",
                      f"usurper={usurper.pid}") as run:
        run.process.send_signal(signal.SIGSTOP)
        for program in joiner, usurper, busy:
            program.advance()
        run.process.send_signal(signal.SIGCONT)
        run.stop(status=1)
    result = Result(tmp_path)
    assert not result.summary["complete"]
    assert result.service("busy")["lost"]["records"] > 0
    assert result.service("group")["lost"]["untraced_syscalls"] > 0
    assert result.service("usurper")["lost"]["untraced_syscalls"] > 0
    assert "getsid" in result.syscalls("group")
    assert run.table.count("incomplete") == 3
    assert "--buffer-kb" in run.messages


def test_missing_capability_is_named():
    done = kfootprint("--", "true", under=as_nobody("bpf", "perfmon", "sys_admin", "dac_override"))
    assert done.returncode == 1
    assert "CAP_SYSLOG" in done.stderr and "--syscalls" in done.stderr
