"""Targets and tracers in mount and pid namespaces of their own."""
import os

import pytest

from usdt_lab import HIT, PROGRAMS, children, wait_until


def contained_puppet(lab, before_start=""):
    """A puppet in a container, run from an overlay whose path holds another program outside."""
    inside, _ = lab.namespace("--pid")
    lab.copy(PROGRAMS / "puppet", "lower/program")
    lab.copy(PROGRAMS / "libplugin.so.1", "lower/libplugin.so.1")
    decoy = lab.copy(PROGRAMS / "puppet-lld", "merged/program")
    # The upper layer is on a tmpfs, as an overlay cannot hold one.
    lab.shell(f"""cd {lab.folder}; mkdir -p scratch; mount -t tmpfs none scratch; mkdir scratch/upper scratch/work
        mount -t overlay overlay -o lowerdir=lower,upperdir=scratch/upper,workdir=scratch/work merged
        {before_start}""", inside)
    puppet = lab.puppet(decoy, under=inside)
    (outer_pid,) = children(puppet.process.pid)
    return puppet, outer_pid, inside


@pytest.mark.parametrize("options", [[], ["-F"]], ids=["plain", "follow"])
@pytest.mark.parametrize("before_start", ["", "touch merged/program"], ids=["lower", "copied-up"])
def test_a_target_on_an_overlay_has_the_tracers_pids(lab, options, before_start):
    puppet, pid, _ = contained_puppet(lab, before_start)
    tracer = lab.trace(*options, "-p", pid, HIT)
    assert puppet.do("hit", 1, "inside") == 1
    puppet.finish()
    assert [(hit["pid"], hit["tid"], hit["args"]["text"]) for hit in tracer.wait().hits] == [(pid, pid, "inside")]


def test_a_deleted_overlay_file(lab):
    puppet, pid, inside = contained_puppet(lab)
    lab.shell(f"rm {lab.folder}/merged/program", inside)
    tracer = lab.trace("-p", pid, "hit")
    puppet.do("hit", 1)
    assert tracer.stop().numbers == [1]


def test_a_containers_library_by_its_short_name(lab):
    puppet, pid, _ = contained_puppet(lab)
    assert puppet.do("load", 0, f"{lab.folder}/merged/libplugin.so.1")
    tracer = lab.trace("-p", pid, "-b", "plugin", "call")
    assert puppet.do("call", 1)
    assert tracer.stop().numbers == [1]


def test_a_containers_file_by_its_path_inside(lab):
    puppet, pid, _ = contained_puppet(lab)
    tracer = lab.trace("-p", pid, "-b", lab.folder / "merged/program", "hit")
    puppet.do("hit", 1)
    assert tracer.stop().numbers == [1]


def test_stacks_in_a_container_that_has_gone(lab):
    puppet, pid, _ = contained_puppet(lab)
    tracer = lab.trace("count", "--stack", "-p", pid, "bottom")
    puppet.do("descend", 1)
    puppet.finish()
    (row,) = tracer.wait().rows
    assert [frame.split("+")[0] for frame in row["key"]["stack"][:4]] == ["do_descend", "do_descend", "obey", "serve"]


def test_the_tracer_in_a_container_shows_its_own_pids(lab):
    inside, _ = lab.namespace("--pid")
    puppet, outsider = lab.puppet(under=inside), lab.puppet()
    tracer = lab.trace("-F", "-p", puppet.pid, "--print", "pid,tid", "hit", under=inside)
    outsider.do("hit")
    tid = puppet.do("thread")
    puppet.do("hit")
    child = puppet.do("fork")
    puppet.do("hit")
    puppet.finish()
    wanted = [[puppet.pid, tid], [child, child]]
    assert [[hit["pid"], hit["tid"]] for hit in tracer.wait().hits] == tracer.values == wanted


def test_the_tracer_in_a_container_and_its_target_in_one_further_in(lab):
    inside, root = lab.namespace("--pid")
    puppet = lab.puppet(under=[*inside, "unshare", "--pid", "--fork"])
    assert puppet.pid == 1
    pid = max(int(name) for name in os.listdir(root / "proc") if name.isdigit())
    tracer = lab.trace("-p", pid, "--if", f"pid == {pid}", "hit", under=inside)
    puppet.do("hit")
    puppet.finish()
    assert [(hit["pid"], hit["tid"]) for hit in tracer.wait().hits] == [(pid, pid)]


def test_a_launch_inside_a_container(lab):
    inside, _ = lab.namespace("--pid")
    tracer, puppet = lab.launch("hit", "--", lab.program, under=inside)
    puppet.do("hit")
    puppet.finish()
    assert [hit["pid"] for hit in tracer.wait().hits] == [puppet.pid]


def test_a_launch_that_makes_a_container(lab):
    tracer, puppet = lab.launch("demo:hit", "--", "unshare", "--pid", "--fork", "--mount-proc", lab.program)
    assert puppet.pid == 1 and puppet.do("hit") == 1
    puppet.finish()
    assert [hit["pid"] > 2 for hit in tracer.wait().hits] == [True]


@pytest.mark.parametrize("options", [[], ["-F"]], ids=["plain", "follow"])
def test_two_containers_of_one_image_report_each_hit_once(lab, options):
    (one, one_pid, _), (other, other_pid, _) = contained_puppet(lab), contained_puppet(lab)
    tracer = lab.trace(*options, "-p", f"{one_pid},{other_pid}", "hit")
    one.do("hit", 1)
    other.do("hit", 2)
    assert [(hit["pid"], hit["args"]["arg0"]) for hit in tracer.stop().hits] == [(one_pid, 1), (other_pid, 2)]


def test_a_library_loaded_later_in_a_container(lab):
    puppet, pid, _ = contained_puppet(lab)
    tracer = lab.trace("-p", pid, "--wait", "plugin:call")
    assert puppet.do("load", 0, f"{lab.folder}/merged/libplugin.so.1")
    wait_until(lambda: puppet.do("call", 1) and tracer.hits, "the library to be armed")
    assert tracer.stop().hits[0]["pid"] == pid


def test_a_tracer_in_a_container_gives_an_outsider_no_pid_of_its_own_namespace(lab):
    inside, _ = lab.namespace("--pid")
    insider, outsider = lab.puppet(under=inside), lab.puppet()
    tracer = lab.trace("-b", lab.program, "-n", 1, "--if", "arg0 == 2", "hit", under=inside)
    outsider.do("hit", 2)
    insider.do("hit", 2)
    assert tracer.wait().hits[0]["pid"] in (0, None, insider.pid)
