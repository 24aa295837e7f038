import contextlib
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("usdt_lab")
from usdt_lab import Lab  # noqa: E402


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
