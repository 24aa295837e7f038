import contextlib
import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("usdt_lab")
from usdt_lab import Lab, is_running, wait_until  # noqa: E402


@contextlib.contextmanager
def open_lab():
    # Unlike tmp_path, this is a folder that other users can enter.
    folder = Path(tempfile.mkdtemp(prefix="usdtprobe-test-")).resolve()
    folder.chmod(0o755)
    lab = Lab(folder)
    try:
        yield lab
    finally:
        lab.close()
        shutil.rmtree(folder)


@pytest.fixture
def lab():
    with open_lab() as lab:
        yield lab


@pytest.fixture(scope="module")
def module_lab():
    """For a server that a file's tests share."""
    with open_lab() as lab:
        yield lab


@pytest.fixture
def cgroup(lab):
    mount = next(line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if " cgroup2 " in line)
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    top = Path(mount, own, lab.folder.name)
    (top / "inner").mkdir(parents=True)
    yield top
    for group in [*(path for path in top.iterdir() if path.is_dir()), top]:
        for pid in map(int, (group / "cgroup.procs").read_text().split()):
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: not is_running(pid), "the cgroup to empty")
        group.rmdir()
