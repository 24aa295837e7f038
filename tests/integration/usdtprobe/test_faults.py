"""Whatever goes wrong, the target is unharmed and the totals add up."""
import os
import random
import signal
import subprocess
import threading
import time

import pytest

from usdt_lab import (HIT, IN_GUEST, PROGRAMS, Puppet, children, is_running, memory_of_files, parse_json,
                      patched_files, stat_fields, wait_until)

MOMENTS = 3 if IN_GUEST else 16
# Enough long hits to overflow any ring buffer that fits the memory target.
FLOOD = 10000


def moments(lab, *words):
    """Delays spread over the time that such a run takes to arm its probes, and a little after."""
    began = time.monotonic()
    tracer = lab.trace(*words, stdin=subprocess.PIPE)
    span = 1.3 * (time.monotonic() - began)
    tracer.process.stdin.close()
    tracer.process.terminate()
    tracer.process.wait()
    return [span * (step + 1) / MOMENTS for step in range(MOMENTS)]


def kill(tracer):
    tracer.process.kill()
    tracer.process.wait()


def assert_unharmed(puppet):
    wait_until(lambda: puppet.do("hit") == 0 and not patched_files(puppet.pid), "the probes to go")
    assert stat_fields(puppet.pid)[0] in "RS"


def flood(puppet):
    puppet.do("abandon", FLOOD, "x" * 4000)


@pytest.mark.parametrize("options", [[], ["-F"]], ids=["plain", "follow"])
def test_sigkill_at_any_moment_of_attaching(lab, options):
    puppet = lab.puppet(lab.copy(PROGRAMS / "puppet-lld"))
    words = [*options, "-p", puppet.pid, "hit", "begin"]
    wait_until(lambda: stat_fields(puppet.pid)[0] == "S", "the puppet to wait")
    before = memory_of_files(puppet.pid, "r")
    for delay in moments(lab, *words):
        tracer = lab.start(*words)
        time.sleep(delay)
        kill(tracer)
        wait_until(lambda: memory_of_files(puppet.pid, "r") == before, "the memory to be as it was")
    assert_unharmed(puppet)


# A failure leaves a uprobe in the kernel until it reboots.
@pytest.mark.guest
@pytest.mark.parametrize("victim", ["process", "group"])
@pytest.mark.parametrize("moment", ["arming", "disarming"])
def test_sigkill_while_the_kernel_is_changing_breakpoints(lab, moment, victim):
    puppet = lab.puppet()
    assert puppet.do("remap", 200) == 0
    gate = ["sh", "-c", 'read -r _; exec "$@"', "gate"]
    tracer = lab.start("-p", puppet.pid, "hit", under=gate, stdin=subprocess.PIPE)
    ambush = "ambush", tracer.process.pid if victim == "process" else -tracer.process.pid
    if moment == "arming":
        puppet.do(*ambush)
        tracer.process.stdin.close()
    else:
        tracer.process.stdin.close()
        tracer.wait_armed()
        puppet.do(*ambush)
        tracer.process.terminate()
    assert puppet.read_line() == "0"
    assert_unharmed(puppet)


def test_sigkill_while_the_target_is_firing(lab):
    puppet = lab.puppet()
    puppet.do("spin")
    tracer = lab.trace("-p", puppet.pid, "tick", "hit")
    wait_until(lambda: tracer.out_path.stat().st_size, "hits")
    kill(tracer)
    assert_unharmed(puppet)


@pytest.mark.parametrize("name", ["puppet", "puppet-lld"])
def test_sigkill_at_any_moment_of_a_launch(lab, name):
    program = lab.copy(PROGRAMS / name)
    words = ["hit", "plugin:call", "--", "sh", "-c", f"exec {program} 'load 0 {lab.plugin}'"]
    for delay in [*moments(lab, *words), None]:
        tracer = lab.start(*words, stdin=subprocess.PIPE)
        if delay is None:
            tracer.wait_armed()
        time.sleep(1.5 * (delay or 0))
        started = children(tracer.process.pid)
        kill(tracer)
        # The command has either never begun, which closes the pipe, or runs on.
        first = tracer.process.stdout.readline()
        if first:
            puppet = Puppet(tracer.process)
            puppet.pid = int(first)
            assert_unharmed(puppet)
            assert puppet.do("call") == 0
        tracer.process.stdin.close()
        wait_until(lambda: not any(map(is_running, started)), "the command to end with its input")
    assert first, "an armed launch must run on"


def test_the_target_exits_at_any_moment_of_attaching(lab):
    for delay in moments(lab, "-p", lab.puppet().pid, "hit"):
        puppet = lab.puppet()
        tracer = lab.start("-p", puppet.pid, "hit")
        time.sleep(delay)
        puppet.process.kill()
        if tracer.process.wait() == 0:
            assert tracer.totals == (0, 0, 0)
        else:
            assert str(puppet.pid) in tracer.wait(1).err and "--wait" not in tracer.err


@pytest.mark.host
def test_a_signal_at_any_moment_of_attaching(lab):
    puppet = lab.puppet()
    for delay in moments(lab, "-p", puppet.pid, "hit"):
        tracer = lab.start("-p", puppet.pid, "hit")
        time.sleep(delay)
        tracer.process.terminate()
        assert tracer.process.wait() in (0, -signal.SIGTERM), tracer.err
    assert_unharmed(puppet)


@pytest.mark.parametrize("name, options", [("puppet", []), ("puppet-lld", ["-F"])])
def test_two_tracers_share_a_probe(lab, name, options):
    puppet = lab.puppet(lab.copy(PROGRAMS / name))
    first = lab.trace("-p", puppet.pid, "hit")
    puppet.do("hit", 1)
    second = lab.trace(*options, "-p", puppet.pid, "hit")
    puppet.do("hit", 2)
    assert first.stop().numbers == [1, 2]
    assert puppet.do("hit", 3) > 0
    assert second.stop().numbers == [2, 3]
    assert_unharmed(puppet)


def test_stalled_output_slows_no_target_and_hides_no_loss(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "begin(long id, char *text)", stdout=subprocess.PIPE)
    flood(puppet)
    puppet.finish()
    lines = tracer.process.communicate()[0].splitlines()
    delivered, filtered, lost = tracer.wait().totals
    assert delivered == len(lines) - 1 and delivered + lost == FLOOD and lost > 0 and filtered == 0
    assert parse_json(lines[-1])["lost"] == lost


@pytest.mark.host
def test_output_that_nothing_reads_is_given_up_after_a_signal(lab):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "begin(long id, char *text)", stdout=subprocess.PIPE)
    flood(puppet)
    delivered, _, lost = tracer.stop(status=1).totals
    assert delivered == tracer.process.stdout.readall().count(b"\n") and delivered + lost == FLOOD
    assert_unharmed(puppet)


def test_the_disk_fills(lab):
    inside, root = lab.namespace()
    lab.shell("mkdir small; mount -t tmpfs -o size=64k none $PWD/small", inside)
    path = root / lab.folder.relative_to("/") / "small/trace"
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "-o", path, "tick")
    puppet.do("ticks", 2000)
    delivered, _, lost = tracer.wait(1).totals
    assert "No space left" in tracer.err and lost > 0
    assert [parse_json(line)["args"]["arg0"] for line in path.read_text().splitlines()] == list(range(delivered))
    assert_unharmed(puppet)


@pytest.mark.host
@pytest.mark.parametrize("words", [["count", "hit"], ["hist", "--of", "arg0", "hit"], ["list"]], ids=lambda words: words[0])
def test_a_summary_that_cannot_be_written_is_a_failure(lab, words):
    with open("/dev/full", "wb") as full:
        limit = [] if words == ["list"] else ["-d", "1ms"]
        assert "No space left" in lab.run(*words, *limit, "-p", lab.puppet().pid, stdout=full, status=1).err


@pytest.mark.host
def test_too_few_descriptors_give_an_error(lab):
    puppet = lab.puppet()
    for limit in range(4, 40, 2):
        tracer = lab.start("-p", puppet.pid, "-d", "1ms", "hit", under=["prlimit", f"--nofile={limit}"])
        assert tracer.process.wait() == 0 or "open files" in tracer.wait(1).err
    assert_unharmed(puppet)


@pytest.mark.host
@pytest.mark.parametrize("command", [["list"], ["trace", "hit"]], ids=["list", "trace"])
@pytest.mark.parametrize("kind", ["fifo", "folder", "device", "empty", "loop"])
def test_a_path_that_is_no_program(lab, command, kind):
    path = lab.folder / kind
    {"fifo": lambda: os.mkfifo(path), "folder": path.mkdir, "device": lambda: path.symlink_to("/dev/zero"),
     "empty": path.touch, "loop": lambda: path.symlink_to(path)}[kind]()
    assert lab.refusal(*command, "-b", path)


def test_a_fifo_in_the_place_of_a_mapped_file_or_its_debug_file(lab):
    case = lab.copy(PROGRAMS.parent / "cases/plain/symbol_debug_file/case")
    os.mkfifo(lab.folder / "case.debug")
    assert lab.run("demo:hit", "--", case).numbers == [0, 1, 2]
    puppet = lab.puppet()
    lab.program.unlink()
    os.mkfifo(lab.folder / "puppet")
    os.mkfifo(lab.folder / "puppet (deleted)")
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("hit", 1)
    assert tracer.stop().numbers == [1]


@pytest.mark.host
def test_a_cut_file_gives_an_error(lab):
    whole = (PROGRAMS / "puppet").read_bytes()
    for size in 1, 4, 20, 63, 64, 500, 4096, len(whole) // 2, len(whole) - 1:
        (lab.folder / "cut").write_bytes(whole[:size])
        assert "cut" in lab.refusal("-b", "./cut", "hit")


@pytest.mark.host
def test_a_damaged_file_never_crashes_the_tracer(lab):
    whole = (PROGRAMS / "puppet").read_bytes()
    notes = whole.index(b"stapsdt\0") - 12
    section_headers = int.from_bytes(whole[40:48], "little")
    chance = random.Random(1)
    for attempt in range(200):
        damaged = bytearray(whole)
        start, end = chance.choice([(0, 800), (notes, notes + 700), (section_headers, len(whole))])
        for _ in range(chance.choice([1, 3, 20])):
            damaged[chance.randrange(start, end)] = chance.choice([0, 0xff, chance.randrange(256)])
        (lab.folder / "damaged").write_bytes(damaged)
        tracer = lab.start(*(["list"] if attempt % 4 else ["-d", "1ms", "*"]), "-b", "./damaged")
        assert tracer.process.wait() in (0, 1), f"attempt {attempt}: {tracer.err}"
        assert all(record["type"] for record in tracer.records())


@pytest.mark.host
def test_a_path_swapped_all_the_time_gets_no_probe_in_the_wrong_file(lab):
    programs = [lab.program, lab.copy(PROGRAMS / "puppet-lld")]
    puppets = [lab.puppet(program) for program in programs]
    path, draft = lab.folder / "swapped", lab.folder / "draft"
    os.link(programs[1], path)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for program in programs:
                os.link(program, draft)
                os.replace(draft, path)

    swapper = threading.Thread(target=swap)
    swapper.start()
    try:
        for _ in range(20):
            tracer = lab.start("-b", path, HIT)
            wait_until(lambda: "usdtprobe: tracing" in tracer.err or tracer.process.poll() is not None, "the tracer")
            enabled = [puppet.do("hit", n, "right") > 0 for n, puppet in enumerate(puppets)]
            if tracer.process.poll() is None:
                # Each file that has had the name may be traced, by its own notes.
                values = tracer.stop().values
                assert any(enabled) and all([n, "right"] in values for n in range(2) if enabled[n])
                assert values in ([[0, "right"]], [[1, "right"]], [[0, "right"], [1, "right"]])
            else:
                assert "swapped" in tracer.wait(1).err
    finally:
        done.set()
        swapper.join()
    for puppet in puppets:
        assert_unharmed(puppet)
