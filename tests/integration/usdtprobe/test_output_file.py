"""What -o does to the file that it names, and to a log behind a descriptor."""
import pytest

from usdt_lab import HIT, wait_until

pytestmark = pytest.mark.host


def make_old(lab):
    old = lab.folder / "old"
    old.write_text("precious\n")
    old.chmod(0o664)
    return old


def state_of(path):
    return path.read_text(), path.stat().st_mode & 0o777


@pytest.mark.parametrize("words", [
    "trace --if nosuch>1 hit -- ./puppet", "trace --format trace --if nosuch>1 hit -- ./puppet",
    "count --format prometheus -i 10ms --by nosuch hit -- ./puppet", "trace --format json hit -- ./absent",
    "count -b ./puppet absent", "list -b ./absent", "list -b ./puppet absent"])
def test_a_refused_run_changes_no_file_and_makes_none(lab, words):
    assert lab.program.exists()
    old = make_old(lab)
    for name in "old", "new":
        command, *rest = words.split()
        tracer = lab.start(command, "-o", name, *rest, form=None)
        assert tracer.process.wait() != 0 and "usdtprobe: tracing" not in tracer.err
    assert state_of(old) == ("precious\n", 0o664)
    assert [*lab.folder.glob("new*"), *lab.folder.glob("old.*")] == []


@pytest.mark.parametrize("form", ["text", "prometheus"])
@pytest.mark.parametrize("path", ["absent/out", ".", "/dev/fd/99", "/dev/stdin"])
def test_an_unwritable_path_is_refused_before_the_launch(lab, form, path):
    with make_old(lab).open() as read_only:
        assert f"cannot write {path}" in lab.refusal("count", "--format", form, "-o", path, "hit", "--", "touch", "ran",
                                                     stdin=read_only)
    assert not (lab.folder / "ran").exists() and state_of(lab.folder / "old") == ("precious\n", 0o664)


def test_a_run_empties_the_file_as_it_starts(lab):
    old = make_old(lab)
    tracer = lab.trace("-o", old, "-p", lab.puppet().pid, HIT, form="text")
    wait_until(lambda: state_of(old) == ("", 0o600), "the file to be emptied")
    assert tracer.stop().totals == (0, 0, 0) and state_of(old) == ("", 0o600)


@pytest.mark.parametrize("path", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
@pytest.mark.parametrize("words, wanted", [
    ("count -d 1ms --format json hit", '"type":"summary"'), ("count -d 1ms --format prometheus hit", "usdtprobe_lost_total"),
    ("list", "demo:hit"), ("doctor", "target")], ids=["count", "prometheus", "list", "doctor"])
def test_a_log_is_appended_to_and_keeps_its_mode(lab, path, words, wanted):
    log = make_old(lab)
    with log.open("a") as appending:
        lab.run(*words.split(), "-p", lab.puppet().pid, "-o", path, form=None, stdout=appending)
    text, mode = state_of(log)
    assert text.startswith("precious\n") and wanted in text and mode == 0o664


def test_data_and_messages_share_stderr_without_overwriting_each_other(lab):
    tracer = lab.play(["-o", "/dev/stderr", HIT], ("hit", 1, "marker"), form="text")
    first, *_, hit, last = tracer.err.splitlines()
    assert first.startswith("usdtprobe: ") and '"marker"' in hit and "1 delivered" in last
