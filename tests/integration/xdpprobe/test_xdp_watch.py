"""Watching another XDP program. Not every kernel allows fentry, so these run in the guests."""
import ctypes
import os
import socket
import struct
import subprocess

import pytest
from xdp_frames import datagram
from xdp_lab import ACTIONS, add_pair, ip, lab, new_namespace, program_on, send

pytestmark = pytest.mark.guest
EVERY_VERDICT = [datagram(size=100 + verdict, verdict=verdict) for verdict in range(5)]


@pytest.mark.parametrize("transport, mode", [("ring", "xdpdrv"), ("perf", "xdpgeneric")])
def test_dump_shows_packets_as_they_came_with_their_verdicts(lab, transport, mode):
    lab.install("resident", mode=mode)
    before = program_on()
    run = lab.observe([datagram(port=1), *EVERY_VERDICT], "dump", "-x", "--format", "json",
                      "--transport", transport, "ether src 02:00:00:00:00:09 and port 9")
    assert [(packet["action"], bytes.fromhex(packet["hex"])) for packet in run.objects("packet")] == (
        list(zip(ACTIONS, EVERY_VERDICT)))
    assert run.totals() == (5, 1, 0)
    assert "obey_the_destination_address" in run.errors
    assert program_on() == before


@pytest.mark.parametrize("map_kind", ["percpu", "shared"])
def test_stats_count_every_verdict(lab, map_kind):
    lab.install("resident")
    run = lab.observe(EVERY_VERDICT + [datagram(size=9000, verdict=1), datagram(verdict=77)], "stats",
                      "--map", map_kind, "--format", "json")
    assert run.counters() == {"XDP_ABORTED": (2, 164), "XDP_DROP": (2, 9101), "XDP_PASS": (1, 102),
                              "XDP_TX": (1, 103), "XDP_REDIRECT": (1, 104)}


def test_capture_keeps_jumbo_frames_and_verdicts_and_counts_losses(lab):
    lab.install("resident")
    jumbo = datagram(size=9001, verdict=1)
    run = lab.start("dump", "-w", "-", "-B", 1)
    with run.paused():
        send([jumbo] * 150)
    delivered, _, lost = run.stop().totals()
    assert 0 < delivered == 150 - lost < 150
    verdict_option = struct.pack("=HHBQ", 7, 9, 2, 1)
    assert run.output.read_bytes().count(jumbo + bytes(3) + verdict_option) == delivered
    read = subprocess.run(["tcpdump", "-nr", run.output], check=True, capture_output=True, text=True)
    assert read.stdout.count("UDP, length 8959") == delivered


def test_what_lies_past_the_first_buffer_is_never_missed_in_silence(lab):
    lab.install("resident")
    run = lab.observe([datagram(1, 9000), datagram(2, 9000), datagram(2)], "dump", "-x", "--transport",
                      "ring", "port 1 or ether[len - 1] = 255")
    assert " 9000 XDP_PASS " in run.lines()[0]
    assert "cut 1 at the end of the frame's first buffer" in run.errors
    assert "lost 1 to the filter" in run.errors
    assert run.totals() == (1, 1, 1)


def test_other_devices_of_the_same_program_stay_out(lab):
    add_pair("one", "two")
    lab.install("resident")
    libbpf = ctypes.CDLL("libbpf.so")
    program = libbpf.bpf_prog_get_fd_by_id(program_on()["prog"]["id"])
    assert libbpf.bpf_xdp_attach(socket.if_nametoindex("two"), program, 0, None) == 0
    run = lab.start("stats", "--format", "json")
    send([datagram()], "one")
    index = socket.if_nametoindex("far")
    with new_namespace():
        add_pair()
        assert socket.if_nametoindex("far") == index
        assert libbpf.bpf_xdp_attach(index, program, 0, None) == 0
        send([datagram()])
    os.close(program)
    send([datagram(size=99)])
    assert run.stop().counters() == {"XDP_PASS": (1, 99)}


def test_a_bond_shows_what_its_ports_receive(lab):
    ip("link add team type bond mode active-backup", "link set far down", "link set far master team",
       "link set team up")
    lab.install("resident", "team")
    run = lab.observe([datagram(verdict=1)], "stats", "--format", "json", dev="team")
    assert run.counters() == {"XDP_DROP": (1, 64)}


def test_the_end_of_the_watched_program_ends_the_run(lab):
    first = lab.start("stats", "--action", "drop")
    second = lab.start("dump", capabilities=["sys_admin", "ipc_lock"])
    assert "CAP_SYS_ADMIN" in lab.refusal(1, "dump", capabilities=["bpf", "net_admin", "perfmon"])
    send([datagram()])
    first.stop()
    assert "was removed or replaced" in second.wait(1).errors
    assert " XDP_DROP " in second.lines()[0]
    assert program_on() is None
