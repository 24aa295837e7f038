"""--in-process serves a process under seccomp only if none of our system calls can be forbidden."""
import pytest

from usdt_lab import PROGRAMS, Puppet

pytestmark = pytest.mark.x86

NUMBERS = {"read": 0, "write": 1, "mmap": 9, "mprotect": 10, "munmap": 11, "rt_sigprocmask": 14, "mincore": 27, "madvise": 28,
           "getpid": 39, "getuid": 102, "munlock": 150, "prctl": 157, "gettid": 186, "restart_syscall": 219, "clock_gettime": 228,
           "exit_group": 231, "ppoll": 271, "getcpu": 309, "process_vm_readv": 310}
OWN = ["read", "write", "exit_group"]
PATCHING = ["mmap", "mprotect", "munmap", "madvise", "munlock", "ppoll", "restart_syscall", "rt_sigprocmask", "clock_gettime"]
IDS = ["gettid", "getpid"]
MEMORY = [*IDS, "mincore", "process_vm_readv"]
BEGIN = "sandbox:begin(char *text)"
QUESTIONS = {
    "plain count": (["count", "-F", BEGIN], []),
    "count": (["count", BEGIN], IDS),
    "latency": (["latency", "--by", "text", BEGIN, "sandbox:end"], MEMORY),
    "trace": ([BEGIN], [*MEMORY, "prctl"]),
    "record": (["record", "-o", "hits", BEGIN], [*MEMORY, "prctl", "getuid", "getcpu"]),
}
HITS = 600
CROWD = 96


def fire_under(lab, lines, words, **settings):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "sandbox")]))
    for verb, *calls in lines:
        target.send(" ".join([verb, *(str(NUMBERS[call]) for call in calls)]))
        assert target.read_line() == "0"
    tracer = lab.trace(*words, "--in-process", "-p", target.pid, form=None if "record" in words else "json", **settings)
    assert target.do("fire", HITS) == HITS
    target.finish()
    assert tracer.wait().totals[0] >= HITS and tracer.totals[1:] == (0, 0)
    assert words[0] in ("count", "record", "run") or "on the heap" in tracer.out
    return tracer


@pytest.mark.parametrize("name", [pytest.param(name, marks=[pytest.mark.host] * (name != "trace")) for name in QUESTIONS])
def test_a_filter_that_allows_our_calls_and_no_others(lab, name):
    words, calls = QUESTIONS[name]
    assert ", 0 with uprobes" in fire_under(lab, [["only", *OWN, *PATCHING, *calls]], words).err


@pytest.mark.host
@pytest.mark.parametrize("call", [*PATCHING, *QUESTIONS["record"][1]])
def test_a_filter_that_forbids_one_of_them(lab, call):
    tracer = fire_under(lab, [["forbid", call]], QUESTIONS["record"][0])
    assert ": 0 patched" in tracer.err and f"its seccomp filter may forbid our call of {call}" in tracer.err


@pytest.mark.parametrize("lines", [[["unless", "mincore"]], [["thread", "mincore"]], [["forbid", "mincore"], ["forbid", "getcpu"]]],
                         ids=["by its arguments", "in one thread", "in an earlier filter"])
def test_a_call_that_is_forbidden_less_plainly(lab, lines):
    tracer = fire_under(lab, lines, QUESTIONS["trace"][0])
    assert tracer.summary["patched_sites"] == 0 and "mincore" in tracer.err


@pytest.mark.host
def test_with_one_cpu_nothing_is_patched(lab):
    tracer = fire_under(lab, [], QUESTIONS["trace"][0], under=["taskset", "-c", "0"])
    assert tracer.summary["patched_sites"] == 0 and "with one CPU" in tracer.err


@pytest.mark.alone
@pytest.mark.parametrize("verb", ["forbid", "everywhere"])
def test_a_filter_that_comes_while_usdtprobe_is_stopped(lab, verb):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "sandbox")]))
    tracer = lab.trace("--in-process", BEGIN, "-p", target.pid)
    tracer.suspend()
    target.send(f"{verb} {NUMBERS['gettid']}\nfire 3")
    assert [target.read_line(), target.read_line()] == ["0", "3"]
    assert tracer.stop().values == [["on the heap"]] * 3 and tracer.summary["patched_sites"] == 1


@pytest.mark.host
def test_a_site_that_keeps_its_uprobe_adds_no_call_to_another(lab):
    (lab.folder / "two.questions").write_text("plain: count sandbox:begin\nthreads: count sandbox:end --by tid\n")
    tracer = fire_under(lab, [["forbid", "gettid"]], ["run", "two.questions", "-F"])
    assert ": 1 patched, 1 with uprobes" in tracer.err


@pytest.mark.host
@pytest.mark.alone
def test_a_filter_that_comes_in_the_midst_of_hits(lab):
    target = Puppet(lab.spawn([lab.copy(PROGRAMS / "sandbox")]))
    tracer = lab.trace("count", "--by", "text", "--in-process", BEGIN, "-p", target.pid)
    fired = target.do("crowd", NUMBERS["process_vm_readv"])
    delivered, _, lost = tracer.stop().totals
    # Only a hit that was under way can be lost.
    assert tracer.counts == {"on the heap": delivered} and delivered + lost == fired and lost <= CROWD
