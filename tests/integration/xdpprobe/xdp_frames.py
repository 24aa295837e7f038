"""Builds Ethernet frames, by hand or at random, and reads pcap files."""
import socket
import struct

SOURCE = bytes.fromhex("020000000009")
DESTINATION = bytes.fromhex("020000000002")
PORTS = [22, 53, 80, 443, 1000, 1500, 8080, 65535]
IPV4_HOSTS = ["192.0.2.1", "192.0.2.2", "192.0.2.255", "198.51.100.7", "10.0.99.100", "224.0.0.1"]
IPV6_HOSTS = ["2001:db8::1", "2001:db8:0:1:1:1:1:1", "fe80::a:0:0:b", "ff02::1", "::ffff:192.0.2.1"]


def ethernet(ethertype, payload, tags=(), destination=DESTINATION):
    tagging = b"".join(struct.pack("!HH", *tag) for tag in tags)
    return destination + SOURCE + tagging + struct.pack("!H", ethertype) + payload


def ipv4(protocol, payload, source="192.0.2.2", destination="192.0.2.1", options=b"", fragment=0,
         ttl=64):
    size = 20 + len(options)
    return struct.pack("!BBHHHBBH4s4s", 0x40 | size // 4, 0, size + len(payload), 7, fragment, ttl,
                       protocol, 0, socket.inet_aton(source),
                       socket.inet_aton(destination)) + options + payload


def ipv6(protocol, payload, source="2001:db8::2", destination="2001:db8::1", extensions=(), ttl=64):
    for extension in reversed(extensions):
        payload, protocol = bytes([protocol, 0, 1, 4, 0, 0, 0, 0]) + payload, extension
    addresses = [socket.inet_pton(socket.AF_INET6, host) for host in (source, destination)]
    return struct.pack("!IHBB16s16s", 6 << 28, len(payload), protocol, ttl, *addresses) + payload


def udp(source, destination, payload=b""):
    return struct.pack("!HHHH", source, destination, 8 + len(payload), 0) + payload


def tcp(source, destination, flags=2, seq=1, ack=0, window=512, options=b"", payload=b""):
    return struct.pack("!HHIIHHHH", source, destination, seq, ack,
                       (5 + len(options) // 4) << 12 | flags, window, 0, 0) + options + payload


def arp(operation, sender, target):
    return struct.pack("!HHBBH6s4s6s4s", 1, 0x800, 6, 4, operation, SOURCE,
                       socket.inet_aton(sender), DESTINATION, socket.inet_aton(target))


def datagram(port=9, size=64, verdict=2):
    """A UDP frame of that size, to which resident.bpf.c gives that verdict."""
    payload = (bytes(range(251)) * (size // 251 + 1))[:size - 42]
    return ethernet(0x800, ipv4(17, udp(1234, port, payload)),
                    destination=DESTINATION[:5] + bytes([verdict]))


def random_transport(rng, version):
    payload = rng.randbytes(rng.choice([0, 1, 18, 100, 1200]))
    ports = rng.choice(PORTS), rng.choice(PORTS)
    kind = rng.randrange(5)
    if kind < 2:
        return 6, tcp(*ports, rng.randrange(256), rng.getrandbits(32), rng.getrandbits(32),
                      rng.getrandbits(16), b"\1" * 4 * rng.randrange(11), payload)
    if kind < 4:
        return 17, udp(*ports, payload)
    protocol, types = (1, [0, 8, 3, 11]) if version == 4 else (58, [128, 129, 1, 3])
    message = rng.choice(types)
    echo = message in types[:2]
    return protocol, bytes([message, 0 if echo else rng.randrange(2), 0, 0]) + (
        rng.randbytes(4) + payload if echo else bytes(4))


def random_frame(rng):
    """A well-formed frame."""
    tags = [(tpid, rng.randrange(16) << 12 | rng.choice([1, 100, 4094]))
            for tpid in rng.choice([[], [], [], [0x8100], [0x88a8, 0x8100]])]
    kind, ttl = rng.randrange(8), rng.randrange(1, 256)
    if kind == 0:
        ethertype, body = 0x806, arp(rng.choice([1, 2]), *rng.choices(IPV4_HOSTS, k=2))
    elif kind < 5:
        ethertype, body = 0x800, ipv4(*random_transport(rng, 4), *rng.choices(IPV4_HOSTS, k=2),
                                      b"\1" * rng.choice([0, 0, 4, 40]),
                                      rng.choice([0, 0, 0x4000, 0x4000, 0x2000, 185]), ttl)
    else:
        ethertype, body = 0x86dd, ipv6(*random_transport(rng, 6), *rng.choices(IPV6_HOSTS, k=2),
                                       rng.choice([[], [], [0], [0, 60]]), ttl)
    return ethernet(ethertype, body, tags, rng.choice([DESTINATION, b"\xff" * 6])).ljust(60, b"\0")


def damaged_frame(rng):
    """A frame that is cut short, or has wrong bytes among its headers."""
    frame = bytearray(random_frame(rng))
    for _ in range(rng.randrange(4)):
        frame[rng.randrange(12, 60)] = rng.randrange(256)
    return bytes(frame[:rng.choice([len(frame), rng.randrange(14, 80)])])


def read_pcap(data):
    """The (time in ns, length, bytes) of each packet; the file must end with a whole one."""
    assert struct.unpack_from("=I", data) == (0xa1b23c4d,)
    packets, at = [], 24
    while at < len(data):
        seconds, ns, captured, length = struct.unpack_from("=IIII", data, at)
        at += 16 + captured
        packets.append((seconds * 10**9 + ns, length, data[at - captured:at]))
    assert at == len(data)
    return packets
