"""What dump decodes, beside what tshark makes of the capture of the same frames."""
import random
import subprocess

import pytest
from xdp_frames import random_frame
from xdp_lab import lab

FIELDS = {
    "len": ["frame.len"], "src_mac": ["eth.src"], "dst_mac": ["eth.dst"], "ethertype": ["eth.type"],
    "arp_op": ["arp.opcode"], "sender_mac": ["arp.src.hw_mac"], "target_mac": ["arp.dst.hw_mac"],
    "sender_ip": ["arp.src.proto_ipv4"], "target_ip": ["arp.dst.proto_ipv4"],
    "ip_version": ["ip.version", "ipv6.version"], "ttl": ["ip.ttl", "ipv6.hlim"],
    "src_ip": ["ip.src", "ipv6.src"], "dst_ip": ["ip.dst", "ipv6.dst"],
    "protocol": ["ip.proto", "ipv6.dstopts.nxt", "ipv6.hopopts.nxt", "ipv6.nxt"],
    "src_port": ["tcp.srcport", "udp.srcport"], "dst_port": ["tcp.dstport", "udp.dstport"],
    "tcp_flags": ["tcp.flags"], "seq": ["tcp.seq_raw"], "ack": ["tcp.ack_raw"],
    "window": ["tcp.window_size_value"],
    "icmp_type": ["icmp.type", "icmpv6.type"], "icmp_code": ["icmp.code", "icmpv6.code"],
    "icmp_id": ["icmp.ident", "icmpv6.echo.identifier"],
    "icmp_seq": ["icmp.seq", "icmpv6.echo.sequence_number"],
}
OTHERS = ["ieee8021ad.id", "ieee8021ad.priority", "vlan.id", "vlan.priority", "ip.len", "ipv6.plen",
          "ip.frag_offset", "ip.flags.mf", "tcp.len", "udp.length"]


def value_of(text):
    try:
        return int(text, 0)
    except ValueError:
        return {"True": 1, "False": 0}.get(text, text)


def dissect(path):
    names = [name for group in FIELDS.values() for name in group] + OTHERS
    table = subprocess.run(["tshark", "-nr", path, "-o", "ip.defragment:FALSE", "-T", "fields",
                            "-E", "occurrence=f", *(f"-e{name}" for name in names)],
                           check=True, text=True, stdout=subprocess.PIPE).stdout
    return [{name: value_of(text) for name, text in zip(names, line.split("\t")) if text}
            for line in table.splitlines()]


@pytest.mark.host
def test_fields_agree_with_tshark(lab):
    rng = random.Random(1)
    frames = [random_frame(rng) for _ in range(1500)]
    capture = lab.observe(frames, "dump", "-w", "-").output
    packets = lab.observe(frames, "dump", "--format", "json").objects("packet")
    dissected = dissect(capture)
    assert len(packets) == len(dissected) == len(frames)
    assert set(FIELDS) <= {key for packet in packets for key in packet}
    for ours, theirs in zip(packets, dissected):
        assert "malformed" not in ours and "truncated" not in ours
        for key, names in FIELDS.items():
            assert ours.get(key) == next((theirs[n] for n in names if n in theirs), None), (key, ours)
        assert [(tag["id"], tag["priority"]) for tag in ours.get("vlans", [])] == [
            (theirs[f"{kind}.id"], theirs[f"{kind}.priority"])
            for kind in ("ieee8021ad", "vlan") if f"{kind}.id" in theirs]
        if "ipv6.plen" in theirs:
            assert ours["ip_len"] == 40 + theirs["ipv6.plen"]
        if "ip.len" in theirs:
            assert ours["ip_len"] == theirs["ip.len"]
            assert ours.get("more_fragments", False) == theirs["ip.flags.mf"]
            # tshark's versions differ in whether they count in bytes or in units of eight.
            assert theirs["ip.frag_offset"] in [ours.get("fragment_offset", 0) // n for n in (1, 8)]
        if "tcp.len" in theirs:
            assert ours["payload_len"] == theirs["tcp.len"]
        if "udp.length" in theirs:
            assert ours["payload_len"] == theirs["udp.length"] - 8
