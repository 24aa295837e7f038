"""Chooses the tests that fit this machine, and keeps any one of them from hanging or skipping."""
import os
import platform
import signal
from pathlib import Path

import pytest

IN_GUEST = bool(os.environ.get("USDTPROBE_GUEST"))
ON_ARM64 = platform.machine() == "aarch64"
TEST_LIMIT_S = 600 if IN_GUEST else 240
ROOT = Path(__file__).resolve().parents[2]

# The files whose tests need the machine to themselves. docs/testing.md says which those are.
ALONE_FILES = {f"test_{name}.py" for name in """
    capabilities documented footprint_diff footprint_functions footprint_reporting footprint_syscalls
    launch_as_untraced listen liveness manual monitoring oddities packaging postgres process_names question_sets samples
    spans summaries trace tracepoints why xdp_safety xdp_verdicts xdp_watch""".split()}


def pytest_sessionstart():
    if os.geteuid() != 0:
        pytest.exit("the integration tests load BPF programs: run them with sudo", returncode=1)
    os.environ.pop("DEBUGINFOD_URLS", None)  # so that no test asks a real server
    # A shell starts a background job with these ignored, and the tests' programs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def cases_for_other_guests(items):
    """The guests of `make test` take turns at a test's cases if the host runs them too, and at the slowest tests."""
    guests, cases, turns = os.environ.get("SHARING_GUESTS", "").split(), {}, {}
    for item in items:
        if mark := item.get_closest_marker("guest_turn"):
            turns[item] = mark.args[0]
        elif not {"guest", "every_guest"} & {mark.name for mark in item.iter_markers()}:
            cases.setdefault(item.function, []).append(item)
    # By the count of bits, so that each guest gets each value of two parameters that have two.
    turns |= {item: index.bit_count() for group in cases.values() if len(group) > 1 for index, item in enumerate(group)}
    return {item for item, turn in turns.items() if guests and guests[turn % len(guests)] != os.environ["USDTPROBE_GUEST"]}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    unfit = {"host" if IN_GUEST else "guest", "x86" if ON_ARM64 else "arm64"}
    if "proc_mem.force_override=ptrace" not in Path("/proc/cmdline").read_text():
        unfit.add("only_hardened")
    kept, left = [], []
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if ON_ARM64 and "per_machine" in marks:
            marks.discard("host")
        if item.path.name not in ALONE_FILES and "alone" not in marks:
            item.add_marker("parallel")
        (left if unfit & marks else kept).append(item)
    elsewhere = cases_for_other_guests(kept) if IN_GUEST else set()
    config.hook.pytest_deselected(items=[*left, *elsewhere])
    items[:] = [item for item in kept if item not in elsewhere]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol():
    def give_up(*_):
        pytest.fail(f"still running after {TEST_LIMIT_S} s")

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TEST_LIMIT_S)
    yield
    signal.alarm(0)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"tests are never skipped; mark it guest or host: {report.longrepr}"


@pytest.fixture(scope="session")
def build():
    """The build folder, as an absolute path."""
    return ROOT / os.environ.get("BUILD", "build")
