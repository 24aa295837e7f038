"""dump of chosen verdicts, and of the packet as the watched program left it."""
import json
import resource
import subprocess

import pytest
from xdp_frames import datagram
from xdp_lab import ACTIONS, lab, send

pytestmark = pytest.mark.guest
TRANSPORTS = pytest.mark.parametrize("transport", ["ring", "perf"])
ABORTED, DROP, PASS, TX, REDIRECT = range(5)
EVERY_VERDICT = [datagram(size=100 + verdict, verdict=verdict) for verdict in range(5)]
JSON = "-x", "--format", "json"


def resized(frame):
    """What bpf/resize.bpf.c makes of it."""
    return {ABORTED: frame[:-30], PASS: frame[8:], TX: b"\xaa" * 20 + frame}.get(frame[5], frame)


def views(frames, at):
    """(point, action, length, bytes) of each line that these frames should give."""
    return [(point, ACTIONS[frame[5]], len(view), view) for frame in frames
            for point, view in (("entry", frame), ("exit", resized(frame))) if at in (point, "both")]


def shown(run):
    return [(packet.get("at", "entry"), packet["action"], packet["len"], bytes.fromhex(packet["hex"]))
            for packet in run.objects("packet")]


@TRANSPORTS
@pytest.mark.parametrize("at", ["entry", "exit", "both"])
def test_chosen_verdicts_at_each_point(lab, transport, at):
    lab.install("resize")
    run = lab.observe([datagram(port=1, verdict=TX), *EVERY_VERDICT], "dump", *JSON, "--transport", transport,
                      "--at", at, "--verdict", "XDP_ABORTED,pass", "--verdict", "tx", "port 9")
    assert shown(run) == views([EVERY_VERDICT[verdict] for verdict in (ABORTED, PASS, TX)], at)
    assert run.totals() == (3, 3, 0)


@TRANSPORTS
def test_a_count_is_of_chosen_packets_and_text_shows_the_rewriting(lab, transport):
    lab.install("resident", mode="xdpgeneric")
    run = lab.start("dump", "-n", 2, "--verdict", "drop", "--at", "both", "--transport", transport)
    send([datagram(), datagram(verdict=DROP)] * 4)
    assert run.wait().totals() == (2, 2, 0)
    assert [line.split()[2:5] for line in run.lines()] == 2 * [
        ["XDP_DROP", "entry", "02:00:00:00:00:09"], ["XDP_DROP", "exit", "ee:ee:ee:ee:ee:ee"]]


@TRANSPORTS
def test_other_verdicts_take_no_room_in_the_buffer(lab, transport):
    lab.install("resident")
    run = lab.start("dump", *JSON, "-B", 1, "--verdict", "drop", "--transport", transport)
    with run.paused():
        send([datagram(size=3000)] * 500 + [datagram(verdict=DROP)])
    assert run.stop().totals() == (1, 500, 0)


@pytest.mark.parametrize("at", ["entry", "exit", "both"])
def test_jumbo_frames_are_whole(lab, at):
    lab.install("resize")
    frames = [datagram(size=size, verdict=verdict) for size in (9001, 70) for verdict in (DROP, ABORTED, DROP, PASS)]
    run = lab.observe(frames, "dump", *JSON, "--at", at, "--verdict", "aborted,pass")
    assert shown(run) == views(frames[1::2], at)
    assert run.totals() == (4, 4, 0)


def test_a_packet_of_another_verdict_is_never_lost(lab):
    lab.install("resident")
    run = lab.start("dump", *JSON, "-B", 1, "--verdict", "drop", "port 9 or ether[len - 1] = 255")
    with run.paused():
        send([datagram(size=9000)] * 150 + [datagram(port=1, size=9000)])
    assert run.stop().totals() == (0, 151, 0)


@TRANSPORTS
def test_a_full_buffer_or_disk_never_parts_an_entry_from_its_exit(lab, transport):
    lab.install("resize")
    path, frame = lab.folder / "file", datagram(size=3000)
    run = lab.start("dump", *JSON, "-B", 1, "--at", "both", "--transport", transport, "-o", path)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (500_000,) * 2)
    with run.paused():
        send([frame] * 200)
    delivered, _, lost = run.wait(1).totals()
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    assert 0 < delivered == 200 - lost < 200
    assert [(line["at"], line["len"]) for line in lines] == [("entry", 3000), ("exit", 2992)] * delivered


@pytest.mark.x86  # the arm64 guest has no tshark
def test_a_capture_pairs_entry_and_exit_for_wireshark(lab):
    lab.install("resize")
    frames = [EVERY_VERDICT[verdict] for verdict in (ABORTED, TX)]
    capture = lab.observe(frames, "dump", "--at", "both", "-w", "-").output
    fields = "interface_name", "packet_id", "verdict.ebpf_xdp", "len"
    table = subprocess.run(["tshark", "-nr", capture, "-T", "fields", *(f"-eframe.{name}" for name in fields)],
                           check=True, text=True, stdout=subprocess.PIPE).stdout
    assert table.split() == "entry 1 0 100  exit 1 0 70  entry 2 3 103  exit 2 3 123".split()
    assert all(view in capture.read_bytes() for *_, view in views(frames, "both"))
    read = subprocess.run(["tcpdump", "-tqnr", capture], check=True, capture_output=True, text=True)
    assert len(read.stdout.splitlines()) == 4
