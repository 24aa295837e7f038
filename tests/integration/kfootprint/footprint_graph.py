"""A footprint derived from function_graph's text, sharing no code or method with kfootprint."""
import contextlib
import re
import subprocess
from pathlib import Path

CALL = re.compile(r"^ *\d+\) +\S+-(\d+) +\| +(\S+) +\|[^|]*\|( +)"
                  r"(?:\}|([\w.]+)(?: \[\w+\])?\(\)( \{)?)")
# Everything nested in these is an interrupt's.
INTERRUPT_ROOTS = re.compile(r"irq_enter_rcu|irq_exit_rcu|do_softirq|handle_softirqs|__sysvec_")
# Everything nested in this is the work of a tracer's hook, such as waiting for the hook's own lock.
HOOK_ROOT = ("__traceiter_", "perf_trace_")


@contextlib.contextmanager
def tracefs(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tracefs", "tracefs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", folder], check=True)


@contextlib.contextmanager
def function_graph(root: Path, pid):
    """Uses the global tracer, as the shell scripts do. Set tracing_on to record."""
    settings = [("tracing_on", 0, 1), ("buffer_size_kb", 8192, 1408), ("set_ftrace_pid", pid, ""),
                ("options/function-fork", 1, 0), ("options/latency-format", 1, 0),
                ("options/funcgraph-proc", 1, 0), ("current_tracer", "function_graph", "nop")]
    for name, value, _ in settings:
        (root / name).write_text(f"{value}\n")
    try:
        yield
    finally:
        for name, _, value in reversed(settings):
            (root / name).write_text(f"{value}\n")


def read_graph(text, pid):
    """The functions that the thread entered outside interrupts, those of them that it entered
    outside the tracers' hooks too, and those it entered inside interrupts."""
    own, outside_hooks, in_interrupts = set(), set(), set()
    interrupt_depth = hook_depth = 0
    for match in filter(None, map(CALL.match, text.splitlines())):
        thread, flags, indent, name, has_body = match.groups()
        if int(thread) != pid:  # 6.1 also shows the end of the previous thread's turn
            continue
        if len(indent) <= interrupt_depth:
            interrupt_depth = 0
        if len(indent) <= hook_depth:
            hook_depth = 0
        if not name:
            continue
        if interrupt_depth:
            in_interrupts.add(name)
        elif flags[2] != "." or INTERRUPT_ROOTS.match(name):
            in_interrupts.add(name)
            interrupt_depth = len(indent) if has_body else 0
        else:
            own.add(name)
            if not hook_depth:
                outside_hooks.add(name)
                hook_depth = len(indent) if has_body and name.startswith(HOOK_ROOT) else 0
    return own, outside_hooks, in_interrupts
