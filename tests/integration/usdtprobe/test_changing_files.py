"""Files that are overwritten, replaced, reloaded or copied up during a run."""
import os
import shutil
import signal
import subprocess

import pytest

from usdt_lab import HIT, IN_GUEST, PROGRAMS, wait_until

RELOADS = 20 if IN_GUEST else 400


def overwrite(path, name):
    """`cp new old` keeps the inode, and the old sites' offsets then lie in other code."""
    subprocess.run(["cp", PROGRAMS / name, path], check=True)


@pytest.mark.parametrize("is_stopped", [False, True], ids=["running", "stopped"])
@pytest.mark.alone
def test_b_harms_and_misses_nothing_in_a_file_that_is_overwritten_in_place(lab, is_stopped):
    tracer = lab.trace("-b", lab.program, "demo:*")
    for n, name in enumerate(["puppet-lld", "puppet"] * 2):
        if is_stopped:
            tracer.suspend()
        overwrite(lab.program, name)
        puppet = lab.puppet()
        assert puppet.do("hit", n, "right") > 0 and puppet.do("brood", 0) == 0
        puppet.finish()
    assert tracer.stop().values == [[n, "right"] for n in range(4)] and tracer.gaps == []


@pytest.mark.alone
def test_a_tree_runs_a_file_that_it_keeps_overwriting(lab):
    script = "".join(f"cp {PROGRAMS / name} app; ./app 'hit {n} right' 'ticks 3 2' exit\n"
                     for n, name in enumerate(["puppet", "puppet-lld", "puppet"]))
    tracer = lab.run(HIT, "--", "sh", "-ec", script)
    assert tracer.values == [[n, "right"] for n in range(3)] and tracer.gaps == []


@pytest.mark.alone
def test_processes_are_held_while_the_tracer_forks_guardians(lab):
    """Each new file that lld has linked gets a guardian, and the other loop's programs start meanwhile."""
    rounds = 4 if IN_GUEST else 40
    loop = "for n in $(seq %d); do cp %s %s$n; ./%s$n \"hit $n\" exit; done"
    script = " & ".join(loop % (rounds, PROGRAMS / "puppet-lld", name, name) for name in "ab") + "; wait"
    tracer = lab.run(HIT, "--", "sh", "-ec", script)
    assert sorted(tracer.numbers) == sorted([*range(1, rounds + 1)] * 2) and tracer.gaps == []


@pytest.mark.host
def test_a_file_that_is_no_program_for_a_while_ends_no_run(lab):
    tracer = lab.trace("-b", lab.program, "hit")
    lab.program.write_bytes(b"")
    lab.program.write_bytes((PROGRAMS / "puppet").read_bytes()[:5000])
    overwrite(lab.program, "puppet")
    lab.puppet().do("hit", 1)
    assert tracer.stop().numbers == [1]


@pytest.mark.alone
def test_a_library_that_is_opened_for_writing_is_a_gap_for_those_who_run_it(lab):
    puppet = lab.puppet()
    puppet.do("load", 0, str(lab.plugin))
    tracer = lab.trace("-p", puppet.pid, "plugin:call")
    with lab.plugin.open("r+b"):
        assert puppet.do("call", 1) == 0
    tracer.wait_live(puppet, "call")
    assert tracer.stop().later_numbers == [] and tracer.gaps == [(lab.plugin.name, "rewritten")]


def replace_link(link, target):
    link.with_name("draft").symlink_to(target)
    link.with_name("draft").replace(link)


@pytest.mark.alone
@pytest.mark.parametrize("change", ["rename", "folder link", "file link", "inner link"])
def test_b_follows_its_name(lab, change):
    old, new = lab.copy(PROGRAMS / "puppet", "v1/app"), lab.copy(PROGRAMS / "puppet-lld", "v2/app")
    (lab.folder / "current").symlink_to("v1")
    (lab.folder / "app").symlink_to("current/app")
    name = lab.folder / ("current/app" if change == "folder link" else "app")
    tracer, earlier = lab.trace("-b", name, "hit"), lab.puppet(name)
    if change == "rename":
        new.replace(old)
    elif change == "file link":
        replace_link(lab.folder / "app", "v2/app")
    else:
        replace_link(lab.folder / "current", "v2")
    wait_until(lambda: "was replaced" in tracer.err, "the note")
    lab.puppet(name).do("hit", 2)
    earlier.do("hit", 1)
    assert tracer.stop().numbers == [2, 1] and tracer.gaps == []


@pytest.mark.host
def test_b_follows_a_librarys_short_name_through_an_upgrade(lab):
    link = lab.folder / "lib/libplugin.so.1"
    link.symlink_to(lab.copy(lab.plugin, "lib/libplugin.so.1.0").name)
    tracer = lab.trace("-b", "plugin", "call", env={**os.environ, "LD_LIBRARY_PATH": str(link.parent)})
    replace_link(link, lab.copy(lab.plugin, "lib/libplugin.so.1.1").name)
    wait_until(lambda: "was replaced" in tracer.err, "the note")
    puppet = lab.puppet()
    assert puppet.do("load", 0, str(link)) and puppet.do("call", 1)
    assert tracer.stop().numbers == [1]


@pytest.mark.alone
def test_a_run_of_the_new_file_before_the_tracer_could_act_is_a_gap(lab):
    tracer = lab.trace("-b", lab.program, "hit")
    tracer.suspend()
    os.replace(shutil.copy(lab.program, lab.folder / "draft"), lab.program)
    lab.target(lab.program, "hit 1").finish()
    tracer.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "was replaced" in tracer.err, "the note")
    assert tracer.stop().numbers == [] and tracer.gaps == [("puppet", "loaded")]


@pytest.mark.alone
def test_libraries_that_come_and_go_use_up_nothing(lab):
    tracer, puppet = lab.launch("count", "plugin:call", "--", lab.program, under=["prlimit", "--nofile=256"])
    assert puppet.do("reload", RELOADS, str(lab.plugin)) == RELOADS
    puppet.finish()
    assert tracer.wait().totals == (RELOADS, 0, 0) and tracer.gaps == []


@pytest.mark.alone
@pytest.mark.parametrize("target", ["launch", "-b"])
def test_a_library_that_is_aligned_to_more_than_a_page_is_armed_before_it_runs(lab, target):
    library = lab.copy(PROGRAMS / "libaligned.so")
    commands = f"load 0 {library}", "call 1", "unload", f"load 0 {library}", "call 2", "exit"
    if target == "launch":
        tracer = lab.run("plugin:call", "--", lab.program, *commands)
    else:
        tracer = lab.trace("-b", library, "call")
        lab.target(lab.program, *commands).finish()
        tracer.stop()
    assert tracer.numbers == [1, 2] and tracer.gaps == []


@pytest.mark.alone
@pytest.mark.host
def test_the_sites_of_unloaded_libraries_do_not_count_toward_the_limit(lab):
    (lab.folder / "many.c").write_text(
        "#include <sys/sdt.h>\nint plugin_call(long n) {" + "STAP_PROBE1(plugin, call, n);" * 5000 + "return 1; }")
    lab.shell("gcc -shared -fPIC -o many.so many.c")
    tracer = lab.run("count", "--sum", "arg0", "plugin:call", "--", lab.program, "reload 30 ./many.so")
    assert tracer.totals == (150_000, 0, 0) and tracer.gaps == []


@pytest.mark.alone
def test_plain_p_shows_each_hit_of_a_new_library_or_reports_its_gap(lab):
    puppet = lab.puppet()
    tracer = lab.trace("--wait", "-p", puppet.pid, "plugin:call")
    # Each copy takes the addresses of the one before, and often its inode number.
    puppet.do("reload", 24, str(lab.plugin))
    puppet.finish()
    shown, with_gap = tracer.wait().numbers, [name for name, _ in tracer.gaps]
    assert all(n in shown or f"copy{n}.so" in with_gap for n in range(24))


@pytest.mark.alone
def test_a_library_is_armed_after_the_side_band_has_overflowed(lab):
    puppet = lab.puppet()
    tracer = lab.trace("--wait", "-p", puppet.pid, "plugin:call")
    tracer.suspend()
    # An outsider's mappings fill the buffer of each CPU, by the length of their paths.
    deep = lab.copy(lab.plugin, "/".join(["x" * 250] * 14) + "/deep.so")
    for cpu in os.sched_getaffinity(0):
        lab.target("taskset", "-c", cpu, lab.program, *[f"load 0 {deep}", "unload"] * 45, "exit").finish()
    puppet.do("load", 0, str(lab.plugin))
    tracer.process.send_signal(signal.SIGCONT)
    tracer.wait_live(puppet, "call")
    # The load itself may resume the tracer, in time for the library's own notice.
    assert {("unknown files", "unseen"), (lab.plugin.name, "loaded")} & set(tracer.stop().gaps)


def overlay(lab):
    """Mounts lower/puppet as merged/puppet, and returns the words that run a command beside it."""
    inside, _ = lab.namespace()
    lab.copy(PROGRAMS / "puppet", "lower/puppet")
    lab.shell(f"""cd {lab.folder}; mkdir -p scratch merged; mount -t tmpfs none scratch; mkdir scratch/upper scratch/work
        mount -t overlay overlay -o lowerdir=$PWD/lower,upperdir=scratch/upper,workdir=scratch/work merged""", inside)
    return inside, lab.folder / "merged/puppet"


@pytest.mark.alone
def test_b_traces_both_copies_after_a_copy_up(lab):
    inside, program = overlay(lab)
    earlier = lab.puppet(program, under=inside)
    tracer = lab.trace("-b", program, "hit", under=inside)
    lab.shell(f"chmod 700 {program}", inside)
    wait_until(lambda: "was replaced" in tracer.err, "the note")
    lab.puppet(program, under=inside).do("hit", 1)
    earlier.do("hit", 2)
    assert tracer.stop().numbers == [1, 2] and tracer.gaps == []


@pytest.mark.alone
def test_a_tree_is_traced_in_both_copies_after_a_copy_up(lab):
    inside, program = overlay(lab)
    tracer, puppet = lab.launch("hit", "--", *inside, program)
    puppet.do("hit", 1)
    lab.shell(f"chmod 700 {program}", inside)
    puppet.do("fork")
    puppet.do("hit", 2)
    puppet.do("exec", 0, str(program))
    puppet.do("hit", 3)
    puppet.finish()
    assert tracer.wait().numbers == [1, 2, 3] and tracer.gaps == []


@pytest.mark.alone
def test_p_reaches_a_file_that_was_copied_up_before_the_run(lab):
    inside, program = overlay(lab)
    puppet = lab.puppet(program, under=inside)
    lab.shell(f"chmod 700 {program}", inside)
    tracer = lab.trace("-p", puppet.pid, "hit")
    puppet.do("hit", 1)
    assert tracer.stop().numbers == [1] and tracer.gaps == []


def test_containers_of_one_image_count_once_whatever_is_in_memory(lab):
    (first, program), (second, _) = overlay(lab), overlay(lab)
    puppets = [lab.puppet(program, under=inside) for inside in (first, second)]
    # Another tracer's breakpoints give each mapping of the file pages of its own.
    lab.trace("-b", lab.folder / "lower/puppet", "demo:*")
    tracer = lab.trace("-F", "-p", ",".join(str(puppet.pid) for puppet in puppets), "hit")
    assert "2 files" not in tracer.err
    for n, puppet in enumerate(puppets):
        puppet.do("hit", n)
    assert tracer.stop().numbers == [0, 1]


@pytest.mark.alone
def test_two_files_with_one_inode_number_size_and_time_are_both_armed(lab):
    inside, _ = lab.namespace()
    lab.shell(f"""cd {lab.folder}; for side in a b; do mkdir $side; mount -t tmpfs none $side; cp -p {lab.program} $side; done
        test $(stat -c %i a/puppet) = $(stat -c %i b/puppet)""", inside)
    puppets = [lab.puppet(lab.folder / side / "puppet", under=inside) for side in "ab"]
    # Guests need CAP_SYS_ADMIN for perf events. Without it, page frames cannot tell files apart.
    under = [] if IN_GUEST else ["setpriv", "--bounding-set=-sys_admin"]
    tracer = lab.trace("-p", ",".join(str(puppet.pid) for puppet in puppets), "hit", under=under)
    for n, puppet in enumerate(puppets):
        puppet.do("hit", n)
    assert tracer.stop().numbers == [0, 1] and tracer.gaps == []
