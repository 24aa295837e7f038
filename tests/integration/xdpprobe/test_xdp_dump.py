import json
import os
import random
import resource
import subprocess
import time

import pytest
from xdp_frames import (arp, damaged_frame, datagram, ethernet, ipv6, random_frame, read_pcap,
                        tcp)
from xdp_lab import ETH_P_ALL, lab, packet_socket, send, wait_until

TRANSPORTS = pytest.mark.parametrize("transport", ["ring", "perf"])
MACS = "02:00:00:00:00:09 > 02:00:00:00:00:02"


def mixed_frames(count):
    rng = random.Random(5)
    return [rng.choice([random_frame, damaged_frame])(rng) for _ in range(count)]


@TRANSPORTS
def test_text_lines(lab, transport):
    expected = {
        datagram(): f"64 {MACS} IPv4 192.0.2.2:1234 > 192.0.2.1:9 UDP length 22",
        ethernet(0x806, arp(1, "192.0.2.2", "192.0.2.1"), [(0x8100, 0x6064)]):
            f"46 {MACS} 802.1Q vlan 100 priority 3 ARP request who-has 192.0.2.1 tell 192.0.2.2",
        ethernet(0x86dd, ipv6(6, tcp(80, 81, 0x12, 5, 6, payload=b"hi"))):
            f"76 {MACS} IPv6 [2001:db8::2]:80 > [2001:db8::1]:81 TCP [S.] seq 5 ack 6 win 512 length 2",
        ethernet(0x800, b""): f"14 {MACS} IPv4 [malformed IPv4]",
    }
    before = time.monotonic()
    run = lab.observe(expected, "dump", "--transport", transport)
    times, lines = zip(*(line.split(maxsplit=1) for line in run.lines()))
    assert list(lines) == list(expected.values())
    assert before < float(times[0]) < float(times[-1]) < time.monotonic()
    assert "native XDP" in run.errors
    assert run.totals() == (4, 0, 0)


def test_transports_agree_and_leave_every_frame_alone(lab):
    frames = mixed_frames(200)
    with packet_socket("far", ETH_P_ALL) as receiver:
        def passed_on():
            send([datagram(port=1)])
            # veth turns on GRO for any XDP program, which may reorder a batch.
            return sorted(iter(lambda: receiver.recv(65536), datagram(port=1)))

        send(frames)
        undisturbed, seen = passed_on(), []
        for transport in "ring", "perf":
            run = lab.observe(frames, "dump", "-x", "--format", "json", "--transport", transport)
            assert passed_on() == undisturbed
            seen.append([{**packet, "time_ns": 0} for packet in run.objects("packet")])
            assert run.objects("summary") == [
                {"type": "summary", "packets": 200, "delivered": 200, "filtered": 0, "lost": 0}]
    assert len(undisturbed) > 150
    assert seen[0] == seen[1]
    assert [bytes.fromhex(packet["hex"]) for packet in seen[0]] == frames


@TRANSPORTS
@pytest.mark.parametrize("mode", ["native", "generic"])
def test_capture_holds_whole_jumbo_frames(lab, transport, mode):
    frames = [datagram(size=size) for size in (60, 1514, 3521, 4097, 9014, 30001, 65549)]
    before = time.time_ns()
    run = lab.observe(frames, "dump", "-w", "-", "--transport", transport, "--mode", mode)
    times, lengths, contents = zip(*read_pcap(run.output.read_bytes()))
    assert f"{mode} XDP" in run.errors
    assert list(lengths) == [len(frame) for frame in frames]
    assert list(contents) == [frame[:65500] for frame in frames]
    assert before < times[0] < times[-1] < time.time_ns()


@TRANSPORTS
def test_snaplen_cuts_the_bytes_but_not_the_length(lab, transport):
    run = lab.observe([datagram(size=9000)], "dump", "-x", "-s", 37, "--transport", transport)
    first, *rows = run.lines()
    assert first.endswith(f" 9000 {MACS} IPv4 192.0.2.2 > 192.0.2.1 UDP [truncated UDP]")
    assert rows == ["\t0x0000:  0200 0000 0002 0200 0000 0009 0800 4500",
                    "\t0x0010:  231a 0007 0000 4011 0000 c000 0202 c000",
                    "\t0x0020:  0201 04d2 00"]


@pytest.mark.host
def test_tcpdump_reads_a_live_pipe(lab):
    run = lab.start("dump", "-w", "-", stdout=subprocess.PIPE)
    with subprocess.Popen(["tcpdump", "-lnr", "-", "-c1", "--nano", "-tt"], text=True,
                          stdin=run.process.stdout, stdout=subprocess.PIPE) as reader:
        send([datagram()])
        seconds, line = reader.stdout.readline().split(maxsplit=1)
    assert line == "IP 192.0.2.2.1234 > 192.0.2.1.9: UDP, length 22\n"
    assert abs(float(seconds) - time.time()) < 120
    assert run.stop().totals() == (1, 0, 0)


@TRANSPORTS
def test_a_lone_packet_wakes_the_reader(lab, transport):
    run = lab.start("dump", "--transport", transport)
    for count in range(1, 6):
        send([datagram()])
        wait_until(lambda: len(run.lines()) == count)
        time.sleep(0.004 * count)  # so that the next one meets each stage of falling asleep
    assert run.stop().totals() == (5, 0, 0)


@TRANSPORTS
def test_order_survives_a_sender_that_changes_cpu(lab, transport):
    cpus = sorted(os.sched_getaffinity(0))
    run = lab.start("dump", "--format", "json", "--transport", transport)
    try:
        with run.paused():
            for port in range(24):
                os.sched_setaffinity(0, {cpus[port // 2 % len(cpus)]})
                send([datagram(port)])
    finally:
        os.sched_setaffinity(0, cpus)
    assert [packet["dst_port"] for packet in run.stop().objects("packet")] == list(range(24))


@TRANSPORTS
def test_records_that_wrap_around_the_buffer_stay_whole(lab, transport):
    run = lab.start("dump", "-w", "-", "-B", 1, "--transport", transport)
    frames = [datagram(port, 20011 + 8 * port) for port in range(160)]
    for end in range(16, 161, 16):
        send(frames[end - 16:end])
        size = 24 + sum(16 + len(frame) for frame in frames[:end])
        wait_until(lambda: run.output.stat().st_size == size)
    assert [packet[2] for packet in read_pcap(run.stop().output.read_bytes())] == frames


@TRANSPORTS
def test_losses_are_counted_exactly(lab, transport):
    run = lab.start("dump", "-w", "-", "-B", 1, "--transport", transport, "port 9")
    with run.paused():
        assert lab.flood(1000, 3000).wait() == 0
        send([datagram(port=10)] * 7)
    wait_until(lambda: run.output.stat().st_size > 400_000)
    send([datagram(size=99)])
    delivered, filtered, lost = run.stop().totals()
    packets = read_pcap(run.output.read_bytes())
    assert (delivered, filtered, lost) == (len(packets), 7, 1001 - len(packets))
    assert "raise -B" in run.errors
    assert lost > 500 and packets[-1][2] == datagram(size=99)


@TRANSPORTS
def test_count_is_exact_under_a_flood(lab, transport):
    run = lab.start("dump", "-n", 500, "--format", "json", "--transport", transport)
    for cpu in range(2):
        lab.flood(10**9, cpu=cpu)
    assert run.wait().totals() == (500, 0, 0)
    assert len(run.objects("packet")) == 500


def test_count_ends_the_account_at_its_last_packet(lab):
    run = lab.start("dump", "-n", 2, "port 9")
    with run.paused():
        send(datagram(port) for port in (1, 9, 1, 9, 1, 9, 9))
    assert run.wait().totals() == (2, 2, 0)


@pytest.mark.host
@TRANSPORTS
def test_a_stop_in_a_flood_loses_nothing(lab, transport):
    run = lab.start("dump", "-B", 128, "--transport", transport)
    floods = [lab.flood(150_000, cpu=cpu) for cpu in range(2)]  # the buffers could hold them all
    wait_until(lambda: run.output.stat().st_size)
    delivered, filtered, lost = run.stop().totals()
    assert delivered > 0 and (filtered, lost) == (0, 0)
    assert [flood.wait() for flood in floods] == [0, 0]


@TRANSPORTS
def test_a_closed_pipe_ends_the_run(lab, transport):
    run = lab.start("dump", "--transport", transport, stdout=subprocess.PIPE)
    send([datagram()])
    run.process.stdout.readline()
    run.process.stdout.close()
    with run.paused():
        send([datagram()] * 30)
    assert run.wait().totals() == (1, 0, 30)


@pytest.mark.parametrize("option", ["-w", "-o"])
def test_a_full_disk_leaves_a_readable_file(lab, option):
    path = lab.folder / "file"
    run = lab.start("dump", option, path, "--format", "json", stdout=subprocess.PIPE)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (5000, 5000))
    with run.paused():
        send([datagram()] * 100)
    delivered, _, lost = run.wait(1).totals()
    kept = read_pcap(path.read_bytes()) if option == "-w" else [
        json.loads(line) for line in path.read_text().splitlines()]
    assert 0 < delivered == len(kept) == 100 - lost < 100
    assert f"cannot write {path}" in run.errors


def test_no_space_at_all(lab):
    run = lab.start("dump", "-w", "/dev/full").wait(1)
    assert "No space left" in run.errors
    assert run.totals() == (0, 0, 0)


@pytest.mark.host
def test_an_interrupt_gives_up_on_a_pipe_that_nothing_reads(lab):
    run = lab.start("dump", stdout=subprocess.PIPE)
    assert lab.flood(5000).wait() == 0
    delivered, _, lost = run.stop(1).totals()
    assert 0 < delivered == run.process.stdout.read().count(b"\n") == 5000 - lost < 5000


def test_duration_ends_the_run(lab):
    assert lab.start("dump", "-d", "50ms").wait().totals() == (0, 0, 0)
