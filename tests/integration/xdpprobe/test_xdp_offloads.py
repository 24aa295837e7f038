"""Attaching XDP turns offloads off. Once xdpprobe has ended, every device is as it was."""
import os
import signal
import subprocess

import pytest
from xdp_lab import ip, lab, new_namespace


def ethtool(*words):
    return subprocess.run(["ethtool", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def settings(*devices):
    """Each device's features, active and requested, and what `ip -details link` says of it."""
    shown = subprocess.run(["ip", "-details", "link"], check=True, stdout=subprocess.PIPE, text=True).stdout
    limits = [word for word in zip(shown.split(), shown.split()[1:]) if word[0].endswith(("mtu", "size", "queues"))]
    return [ethtool("-k", device) for device in devices], limits


def has_lro(device):
    return "large-receive-offload: on" in ethtool("-k", device)


def add_bonds():
    """veth has no LRO, but a bond has. `outer` stands on `inner`, which stands on `far`."""
    ip("link add inner type bond mode active-backup", "link add outer type bond mode active-backup",
       "link set far down", "link set far master inner", "link set inner master outer", "link set outer up")
    assert has_lro("outer") and has_lro("inner")


@pytest.mark.parametrize("mode", ["native", "generic"])
@pytest.mark.parametrize("gro, state", [("off", "up"), ("on", "up"), ("off", "down")])
def test_a_veth_pair_is_as_before(lab, mode, gro, state):
    ethtool("-K", "far", "gro", gro)
    ip(f"link set far {state}")
    before = settings("near", "far")
    lab.start("stats", "--mode", mode).stop()
    assert settings("near", "far") == before


@pytest.mark.guest
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, signal.SIGQUIT])
def test_lro_comes_back_on_the_device_and_under_it(lab, ending):
    add_bonds()
    before = settings("outer", "inner", "far")
    run = lab.start("dump", "--mode", "generic", dev="outer", start_new_session=True, cwd=lab.folder)
    assert not has_lro("outer") and not has_lro("inner")
    os.killpg(run.process.pid, ending)
    run.wait(0 if ending == signal.SIGINT else -ending)  # until nothing holds its stderr
    assert settings("outer", "inner", "far") == before


@pytest.mark.guest
def test_what_was_off_and_what_changed_meanwhile_stay_so(lab):
    add_bonds()
    ip("link add other type bond")
    ethtool("-K", "inner", "lro", "off")
    run = lab.start("stats", "--mode", "generic", dev="outer")
    ethtool("-K", "other", "lro", "off")
    ethtool("-K", "outer", "gro", "off")
    ip("link set outer down", "link set outer name renamed")
    run.stop()
    assert has_lro("renamed") and not has_lro("inner") and not has_lro("other")
    assert "generic-receive-offload: off" in ethtool("-k", "renamed")


@pytest.mark.guest
def test_lro_comes_back_under_a_containers_macvlan(lab):
    add_bonds()
    before = settings("outer", "inner")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host:
        with new_namespace():
            subprocess.run(["nsenter", "--net", "--target", str(host.pid), "ip", "link", "add", "guest", "link",
                            "outer", "netns", str(os.getpid()), "type", "macvlan"], check=True)
            assert has_lro("guest")
            assert "out of reach" in lab.refusal(1, "stats", dev="guest", capabilities=["bpf", "net_admin"])
            run = lab.start("stats", dev="guest")
            assert not has_lro("guest")
            run.stop()
            assert has_lro("guest")
            ip("link del guest")
    assert settings("outer", "inner") == before
