"""The rows of docs/install.md's table that the tools' own tests leave out."""
import shutil
import tempfile
from pathlib import Path

import pytest

from install_support import AS_NOBODY, run

pytestmark = pytest.mark.host

PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
TO_TRACE = ["bpf", "perfmon"] + ["sys_admin"] * PARANOID


def with_only(*capabilities):
    listed = ",".join(f"+{name}" for name in [*TO_TRACE, *capabilities])
    return [*AS_NOBODY, f"--inh-caps={listed}", f"--ambient-caps={listed}"]


@pytest.fixture
def folder(build):
    with tempfile.TemporaryDirectory(prefix="usdtprobe-test-") as name:
        Path(name).chmod(0o755)
        for program in ("usdtprobe", "target-sample"):
            shutil.copy(build / program, name)
        yield name


def test_launching_as_another_user(folder):
    done = run(*with_only("setuid", "setgid", "kill"), "./usdtprobe",
               "-n", 1, "--user", "daemon", "--print", "uid", "test-probe", "--", "./target-sample", cwd=folder)
    assert "uid=1\n" in done.stdout and "runs on" not in done.stderr


def test_tracepoints_with_tracefs_mounted(folder):
    done = run("unshare", "--mount", "sh", "-ec", 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"', "sh",
               *with_only("dac_read_search"), "./usdtprobe", "-n", 1, "tracepoint:raw_syscalls:sys_enter",
               "--", "./target-sample", cwd=folder)
    assert "raw_syscalls:sys_enter" in done.stdout
