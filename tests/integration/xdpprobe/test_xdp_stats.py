import os
import pty

import pytest
from xdp_frames import datagram
from xdp_lab import ETH_P_ALL, add_pair, lab, packet_socket, send, wait_until

MAPS = pytest.mark.parametrize("map_kind", ["percpu", "shared"])
MATCHING = [datagram(9, size) for size in (60, 61, 1514, 9014)]
MATCHING_VOLUME = (4, 60 + 61 + 1514 + 9014)
OTHER = datagram(10, 100)


@MAPS
@pytest.mark.parametrize("action", ["drop", "tx", "aborted"])
def test_action_is_given_and_counted(lab, action, map_kind):
    lab.install("bare", "near")  # veth takes an XDP_TX frame only on a side that runs XDP
    with packet_socket("far", ETH_P_ALL) as beyond, packet_socket("near", ETH_P_ALL) as back:
        run = lab.observe(MATCHING + [OTHER], "stats", "--action", action, "--map", map_kind,
                          "--format", "json", "udp port 9")
        assert run.counters() == {f"XDP_{action.upper()}": MATCHING_VOLUME, "XDP_PASS": (1, 100)}
        assert run.totals() == (5, 0, 0)
        assert beyond.recv(65536) == OTHER
        send([OTHER], "far")
        assert list(iter(lambda: back.recv(65536), OTHER)) == (MATCHING if action == "tx" else [])


@MAPS
def test_default_passes_all_and_counts_what_matches(lab, map_kind):
    with packet_socket("far", ETH_P_ALL) as beyond:
        run = lab.observe(MATCHING + [OTHER], "stats", "--map", map_kind, "--format", "json", "port 9")
        assert [beyond.recv(65536) for _ in range(5)] == MATCHING + [OTHER]
    assert run.counters() == {"XDP_PASS": MATCHING_VOLUME}
    assert len(run.objects("stats")) == 5
    assert run.objects("summary") == [
        {"type": "summary", "packets": 5, "delivered": 4, "filtered": 1, "lost": 0}]
    passed = run.objects("stats")[2]
    assert passed["pps"] == pytest.approx(4e9 / passed["elapsed_ns"], abs=0.001)
    assert passed["mbps"] == pytest.approx(8e3 * passed["bytes"] / passed["elapsed_ns"], abs=1e-6)


@MAPS
def test_two_cpus_at_once_miss_nothing(lab, map_kind):
    # Generic XDP runs on each sender's CPU; veth's native XDP would share one queue.
    run = lab.start("stats", "--map", map_kind, "--format", "json", "--mode", "generic")
    assert [flood.wait() for flood in [lab.flood(20000, cpu=cpu) for cpu in range(2)]] == [0, 0]
    assert run.stop().counters() == {"XDP_PASS": (40000, 40000 * 64)}


def test_per_cpu_shares(lab):
    run = lab.start("stats", "--per-cpu", "--format", "json")
    assert (lab.flood(3, cpu=0).wait(), lab.flood(5, cpu=1).wait()) == (0, 0)
    cpus = sorted(os.sched_getaffinity(0))
    assert {row["cpu"]: row["packets"] for row in run.stop().objects("cpu_stats")} == (
        {cpus[0]: 3, cpus[1]: 5} if len(cpus) > 1 else {cpus[0]: 8})
    assert run.counters() == {"XDP_PASS": (8, 512)}


def test_intervals_give_running_totals_and_recent_rates(lab):
    run = lab.start("stats", "-i", "20ms", "--format", "json")
    send([OTHER] * 3)
    wait_until(lambda: '"packets":3,"bytes":300,"pps":0.000,' in run.output.read_text())
    passed = [row for row in run.stop().objects("stats") if row["action"] == "XDP_PASS"]
    assert any(row["pps"] for row in passed[:-1])
    assert passed[-1]["pps"] == pytest.approx(3e9 / passed[-1]["elapsed_ns"], abs=0.001)


def test_text_table(lab):
    rows = [line.split()[:3] for line in lab.observe([OTHER] * 2, "stats").lines()]
    assert rows == [["ACTION", "PACKETS", "BYTES"], ["XDP_ABORTED", "0", "0"], ["XDP_DROP", "0", "0"],
                    ["XDP_PASS", "2", "200"], ["XDP_TX", "0", "0"], ["XDP_REDIRECT", "0", "0"]]


@pytest.mark.host
def test_a_terminal_gets_reports_without_asking(lab):
    screen, terminal = pty.openpty()
    run = lab.start("stats", stdout=terminal)
    assert os.read(screen, 6) == b"ACTION"
    run.stop()
    os.close(screen)
    os.close(terminal)


def test_prometheus_file_is_replaced_whole(lab):
    add_pair("one", 'a"b')
    path = lab.folder / "xdp.prom"
    run = lab.start("stats", "--format", "prometheus", "-i", "20ms", "--per-cpu", "-o", path, dev='a"b')
    send([OTHER] * 2, "one")
    wait_until(lambda: 'xdpprobe_packets_total{device="a\\"b",action="XDP_PASS"} 2\n' in path.read_text())
    run.stop()
    lines = path.read_text().splitlines()
    assert lines.count("# TYPE xdpprobe_bytes_total counter") == 1
    assert 'xdpprobe_bytes_total{device="a\\"b",action="XDP_PASS"} 200' in lines
    assert sum(int(line.split()[1]) for line in lines if line.startswith("xdpprobe_cpu_bytes")) == 200
