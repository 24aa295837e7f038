"""The filter in the kernel, beside libpcap's own interpreter."""
import ctypes
import random
import struct

import pytest
from xdp_frames import (IPV4_HOSTS, IPV6_HOSTS, PORTS, damaged_frame, datagram, ethernet, ipv4,
                        ipv6, random_frame, read_pcap, udp)
from xdp_lab import IN_GUEST, ip, lab

LEAST = ["bpf", "net_admin"]
CHOSEN = [
    "tcp[((tcp[12] & 0xf0) >> 2):2] > 0x7fff or ip6 protochain 17",
    "udp[4:2] / (ip[8] & 3) > 20 or ether[20] << (ether[22] & 63) > 99 or len % (ether[1] & 1) = 1",
    "ether[8999] = 172 or ether[40000:4] != 0 or ether[len - 1] > 200",
    "vlan 100 and (arp or vlan or tcp port 80)",
    "ip protochain 6", "protochain 6 or protochain 58", "-ip[8] & 0xff > 128",
    "ether[0x7fffffff] = 0 or arp", "ip[0:4] > 0x80000000",
    "ether[ether[26:4] + 0x3fffff00:2] = 0", "ether[ether[19] + 0xffffff00] != 1", "", "geneve",
]


class Program(ctypes.Structure):
    _fields_ = [("count", ctypes.c_uint), ("instructions", ctypes.c_void_p)]


@pytest.fixture(scope="module")
def accepted_by_libpcap():
    pcap = ctypes.CDLL("libpcap.so")
    pcap.pcap_open_dead.restype = ctypes.c_void_p
    handle = ctypes.c_void_p(pcap.pcap_open_dead(1, 262144))

    def accepted(expression, frames):
        """None if libpcap refuses the expression."""
        program = ctypes.byref(Program())
        if pcap.pcap_compile(handle, program, expression.encode(), 1, 0xffffffff):
            return None
        return [frame for frame in frames if pcap.pcap_offline_filter(
            program, struct.pack("llII", 0, 0, len(frame), len(frame)), frame)]

    return accepted


@pytest.fixture(scope="module")
def frames():
    rng = random.Random(2)
    return [datagram(size=9000), datagram(size=50000)] + [
        rng.choice([random_frame, random_frame, damaged_frame])(rng)
        for _ in range(100 if IN_GUEST else 400)]


def random_number(rng, depth):
    kind = rng.randrange(5 if depth else 3)
    if kind == 0:
        return rng.choice(["len", "1", "3", "31", "255", "0x80000000"])
    if kind < 4:
        offset = rng.randrange(24) if kind < 3 else f"{random_number(rng, depth - 1)} & 63"
        layer = rng.choice(["ether", "ether", "ip", "ip6", "tcp", "udp"])
        return f"{layer}[{offset}:{rng.choice([1, 2, 4])}]"
    operator = rng.choice(["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"])
    return f"({random_number(rng, depth - 1)} {operator} {random_number(rng, depth - 1)})"


def random_filter(rng, depth):
    if depth and rng.randrange(4):
        joint = rng.choice(["and", "or", "or", "and not", "or not"])
        return f"({random_filter(rng, depth - 1)} {joint} {random_filter(rng, depth - 1)})"
    side = rng.choice(["", "src ", "dst "])
    comparison = f"{random_number(rng, 2)} {rng.choice(['=', '!=', '<', '<=', '>', '>='])} "
    return rng.choice([
        rng.choice(["ip", "ip6", "arp", "tcp", "udp", "icmp", "icmp6", "vlan", "ether broadcast"]),
        f"{side}host {rng.choice(IPV4_HOSTS + IPV6_HOSTS)}",
        f"{side}net {rng.choice(['192.0.2.0/24', '2001:db8::/32'])}",
        f"{side}port {rng.choice(PORTS)}", f"{side}portrange 50-{rng.choice(PORTS[1:])}",
        f"greater {rng.randrange(60, 200)}", "tcp[tcpflags] & (tcp-syn|tcp-fin) != 0",
        comparison + random_number(rng, 2), comparison + str(rng.randrange(256)),
    ])


def check(lab, frames, expression, expected, **options):
    run = lab.observe(frames, "dump", "-w", "-", "-B", 4, "--", expression, **options)
    assert [packet[2] for packet in read_pcap(run.output.read_bytes())] == expected, expression
    assert run.totals() == (len(expected), len(frames) - len(expected), 0)


def test_chosen_filters(lab, frames, accepted_by_libpcap):
    for expression in CHOSEN[:4] if IN_GUEST else CHOSEN:
        check(lab, frames, expression, accepted_by_libpcap(expression, frames), capabilities=LEAST)


def test_generated_filters(lab, frames, accepted_by_libpcap):
    rng, telling = random.Random(3), 0
    while telling < (6 if IN_GUEST else 100):
        expression = random_filter(rng, 3)
        expected = accepted_by_libpcap(expression, frames)
        if expected is not None:
            # The verifier is stricter without CAP_PERFMON.
            check(lab, frames, expression, expected, capabilities=rng.choice([None, LEAST]))
            telling += 0 < len(expected) < len(frames)


@pytest.mark.host
@pytest.mark.parametrize("capabilities", [None, LEAST])
def test_long_filter(lab, frames, accepted_by_libpcap, capabilities):
    terms = [f"host 10.0.99.{number}" for number in range(120)]
    expression = " or ".join(terms + [f"port {number}" for number in range(40, 100)])
    check(lab, frames, expression, accepted_by_libpcap(expression, frames), capabilities=capabilities)


@pytest.mark.host
def test_a_filter_past_the_limit_is_refused(lab):
    words = " or ".join(f"port {number}" for number in range(2000)).split()
    assert "512 terms" in lab.refusal(2, "dump", *words)


def test_a_vlan_filter_is_told_of_tag_offload(lab):
    assert "may strip VLAN tags" in lab.start("dump", "vlan 5").errors


def test_protochain_says_when_it_gives_up(lab):
    sent = [ethernet(0x86dd, ipv6(17, udp(1, 2), extensions=[60] * count)) for count in (16, 17)]
    run = lab.observe(sent, "dump", "ip6 protochain 17")
    assert run.totals() == (1, 0, 1)
    assert "16th extension header" in run.errors


def test_words_and_line_ends_make_one_filter(lab):
    run = lab.observe([datagram(1), datagram(2), datagram(3)], "dump", "udp", "port\r\n", "1", "-s",
                      64, "or\tport 3\r\n")
    assert run.totals() == (2, 1, 0)


def test_broadcast_follows_the_netmask(lab):
    ip("address add 192.0.2.1/24 dev far")
    sent = [ethernet(0x800, ipv4(17, udp(1, 2), destination=host))
            for host in ("192.0.2.255", "192.0.2.254", "255.0.0.1")]
    check(lab, sent, "ip broadcast", sent[:1])


@pytest.mark.parametrize("expression, cause", [
    ("tcp and and", "syntax error"), ("port 99999", "99999"), ("inbound", "inbound")])
def test_bad_filter_leaves_an_old_capture_alone(lab, expression, cause):
    old = lab.folder / "old.pcap"
    old.write_text("precious")
    errors = lab.refusal(2, "dump", "-w", old, expression)
    assert cause in errors.split(f"bad filter '{expression}': ")[1]
    assert old.read_text() == "precious"
