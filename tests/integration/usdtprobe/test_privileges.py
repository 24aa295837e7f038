"""The least capabilities that suffice, `doctor`, and hints after a run with no hits."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from usdt_lab import AS_NOBODY, HIT, USDTPROBE

# Above 2, which is Debian's and Ubuntu's default, every perf event needs CAP_SYS_ADMIN.
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2
TO_ATTACH = ["bpf", "perfmon"] + ["sys_admin"] * PARANOID


def with_only(capabilities):
    listed = ",".join(f"+{name}" for name in capabilities)
    return [*AS_NOBODY, f"--inh-caps={listed}", f"--ambient-caps={listed}"]


def test_least_capabilities_for_ones_own_process(lab):
    puppet = lab.puppet(under=AS_NOBODY)
    tracer = lab.trace("-p", puppet.pid, HIT, under=with_only(TO_ATTACH), tool=lab.copy(USDTPROBE))
    puppet.do("hit", 1, "mine")
    assert tracer.stop().values == [[1, "mine"]]


def test_least_capabilities_for_another_users_process(lab):
    puppet = lab.puppet()
    capabilities = [*TO_ATTACH, "sys_ptrace", "sys_nice", "dac_read_search"]
    tracer = lab.trace("-F", "-p", puppet.pid, HIT, under=with_only(capabilities), tool=lab.copy(USDTPROBE))
    puppet.do("brood", 1, "theirs")
    assert tracer.stop().values == [[0, "theirs"]]


@pytest.mark.parametrize("missing", ["sys_admin"] if PARANOID else TO_ATTACH)
def test_a_missing_capability_is_named(lab, missing):
    puppet = lab.puppet(under=AS_NOBODY)
    under = with_only(set(TO_ATTACH) - {missing})
    assert f"CAP_{missing.upper()}" in lab.refusal("-p", puppet.pid, "hit", under=under, tool=lab.copy(USDTPROBE))


def test_doctor_is_content_with_root_and_a_target(lab):
    puppet = lab.puppet()
    report = lab.run("doctor", "-p", puppet.pid, form=None).out
    assert re.search("uprobe", report) and "probe" in report and re.search(f"{puppet.pid}|puppet", report)
    assert puppet.do("semaphore") == 0


@pytest.mark.host
def test_doctor_needs_no_target(lab):
    assert lab.run("doctor", form=None).out


@pytest.mark.host
def test_doctor_tells_an_ordinary_user_what_to_do(lab):
    doctor = lab.run("doctor", form=None, status=1, under=AS_NOBODY, tool=lab.copy(USDTPROBE))
    assert "sudo" in doctor.out + doctor.err and "CAP_BPF" in doctor.out + doctor.err


@pytest.mark.host
def test_doctor_finds_a_target_without_probes(lab):
    doctor = lab.run("doctor", "-b", "/bin/true", form=None, status=1)
    assert re.search("no (USDT )?probes", doctor.out + doctor.err)


@pytest.mark.parametrize("child_stays", [True, False], ids=["present", "gone"])
def test_no_hits_because_the_probe_fires_in_children(lab, child_stays):
    puppet = lab.puppet()
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("fork" if child_stays else "brood", 1)
    assert "-F" in tracer.stop().err


@pytest.mark.host
def test_no_hint_where_it_does_not_apply(lab):
    assert "-F" not in lab.play(["hit"]).err
    assert "-F" not in lab.play(["hit"], ("hit",), ("brood", 1)).err


def test_a_set_user_id_command_keeps_its_uid_under_a_tracer_that_is_not_root(lab):
    os.chown(lab.program, 1, 1)
    lab.program.chmod(0o4755)
    words = lab.program, "hit 7"
    tracer, puppet = lab.launch("hit", "--", *words, under=with_only(TO_ATTACH), tool=lab.copy(USDTPROBE),
                                form=None, stdout=subprocess.PIPE)
    untraced = lab.puppet(under=AS_NOBODY)

    def ids(pid):
        return re.search("^Uid:.*", Path(f"/proc/{pid}/status").read_text(), re.M)[0]

    assert ids(puppet.pid) == ids(untraced.pid) and "\t1\t" in ids(puppet.pid)
    puppet.process.stdin.close()
    assert tracer.wait().totals == (1, 0, 0)
