import signal
from pathlib import Path

import pytest
from xdp_frames import datagram, read_pcap
from xdp_lab import ip, lab, program_on, send


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_stays_on_the_device(lab, ending):
    run = lab.start("stats", "--action", "drop")
    assert program_on()["prog"]["name"] == "xdpprobe"
    run.process.send_signal(ending)
    run.wait(0 if ending == signal.SIGTERM else -signal.SIGKILL)
    assert program_on() is None


@pytest.mark.parametrize("mode", ["xdpdrv", "xdpgeneric"])
def test_a_program_that_cannot_be_watched_is_left_alone(lab, mode):
    lab.install("bare", mode=mode)
    before = program_on()
    assert "no BTF" in lab.refusal(1, "dump")
    assert "leave out --action" in lab.refusal(1, "stats", "--action", "drop")
    assert program_on() == before


@pytest.mark.host
def test_a_kernel_watches_or_says_that_it_will_not(lab):
    lab.install("resident")
    before = program_on()
    run = lab.launch("stats", "-d", "10ms")
    if "watching its XDP program" not in run.errors:
        assert "the kernel refuses to watch it" in run.wait(1).errors
    assert program_on() == before


@pytest.mark.parametrize("transport", ["ring", "perf"])
def test_a_device_that_vanishes_leaves_a_readable_capture(lab, transport):
    run = lab.start("dump", "-w", "-", "--transport", transport)
    send([datagram()] * 3)
    ip("link del near")
    assert "far has vanished" in run.wait(1).errors
    assert run.totals() == (3, 0, 0)
    assert len(read_pcap(run.output.read_bytes())) == 3


def test_a_device_may_go_down_and_change_its_name(lab):
    run = lab.start("stats", "--format", "json")
    send([datagram()])
    ip("link set far down", "link set far name renamed", "link set renamed up")
    send([datagram()])
    assert run.stop().counters() == {"XDP_PASS": (2, 128)}


@pytest.mark.host
def test_devices_that_will_not_do(lab):
    assert "no device is named 'absent'" in lab.refusal(1, "dump", dev="absent")
    ip("tuntap add tunnel mode tun")
    assert "tunnel is not an Ethernet device" in lab.refusal(1, "stats", dev="tunnel")


@pytest.mark.guest
def test_generic_where_the_driver_has_no_xdp(lab):
    ip("link set lo up")
    assert "try --mode generic" in lab.refusal(1, "dump", "--mode", "native", dev="lo")
    run = lab.start("dump", "-n", 1, dev="lo")
    send([datagram()], "lo")
    assert "generic XDP" in run.wait().errors
    assert run.totals() == (1, 0, 0)


def test_output_that_cannot_be_opened(lab):
    assert "cannot write" in lab.refusal(1, "dump", "-w", lab.folder / "absent/file")
    assert program_on() is None


@pytest.mark.host
@pytest.mark.parametrize("words", ["dump -w", "dump -o", "stats -o", "stats --format prometheus -o"])
def test_a_refused_run_leaves_its_output_alone(lab, words):
    lab.install("bare")
    old, new = lab.folder / "old", lab.folder / "new"
    old.write_text("precious")
    old.chmod(0o664)
    for path in old, new:
        assert "no BTF" in lab.refusal(1, *words.split(), path)
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("precious", 0o664) and not new.exists()


@pytest.mark.host
def test_a_run_with_no_packets_empties_its_output(lab):
    old = lab.folder / "old"
    old.write_text("stale")
    lab.observe([], "dump", "-o", old)
    assert old.read_text() == ""


@pytest.mark.host
@pytest.mark.parametrize("words", ["dump -w", "dump -o", "stats --format prometheus -o"])
def test_a_log_behind_stdout_is_appended_to(lab, words):
    log = lab.folder / "log"
    log.write_text("precious")
    log.chmod(0o664)
    with log.open("ab") as file:
        lab.observe([datagram()], *words.split(), "/dev/stdout", stdout=file)
    assert log.read_bytes().startswith(b"precious") and log.stat().st_size > 64
    assert log.stat().st_mode & 0o777 == 0o664


@pytest.mark.host
@pytest.mark.parametrize("option, value", [("--verdict", "drop"), ("--at", "exit")])
def test_verdicts_and_exits_need_a_program(lab, option, value):
    assert f"no XDP program, so nothing judges or changes its packets; leave out {option}" in lab.refusal(
        1, "dump", option, value)


@pytest.mark.host
@pytest.mark.parametrize("arguments, cause", [
    ("", "dump or stats"), ("sniff", "dump, stats"), ("dump -n 0", "-n takes"),
    ("dump --action drop", "--action is not an option of dump"), ("stats -x", "--hex is not"),
    ("dump --format prometheus", "is for stats"), ("dump -w - --format json", "both need stdout"),
    ("dump -w - -x", "leave out -x"), ("stats --map shared --per-cpu", "no count for each CPU"),
    ("stats --action redirect", "pass, drop, tx, aborted"), ("dump --dev near", "twice"),
    ("dump --verdict drop,", "aborted, drop, pass, tx, redirect"), ("dump --at end", "entry, exit, both"),
    ("stats --verdict drop", "--verdict is not an option of stats")])
def test_wrong_calls(lab, arguments, cause):
    assert cause in lab.refusal(2, *arguments.split())


def test_least_capabilities(lab):
    least = ["bpf", "net_admin"]
    for subcommand in "dump", "stats":
        run = lab.observe([datagram()], subcommand, "udp port 9", capabilities=least)
        assert run.totals() == (1, 0, 0)
    for one in least:
        assert "CAP_BPF and CAP_NET_ADMIN" in lab.refusal(1, "dump", capabilities=[one])


def test_least_capabilities_for_perf(lab):
    perf = "dump", "--transport", "perf"
    assert "CAP_PERFMON" in lab.refusal(1, *perf, capabilities=["bpf", "net_admin"])
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
    least = ["bpf", "net_admin", "ipc_lock", "sys_admin" if paranoid else "perfmon"]
    run = lab.observe([datagram()], *perf, capabilities=least)
    assert run.totals() == (1, 0, 0)
