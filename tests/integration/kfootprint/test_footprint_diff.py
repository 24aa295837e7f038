import pytest
from footprint_harness import kfootprint

pytestmark = pytest.mark.host


def folder(path, **lists):
    path.mkdir()
    for name, text in lists.items():
        (path / f"{name}.list").write_bytes(text.encode())
    return path


def differences(left, right):
    done = kfootprint("diff", left, right)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if not line.startswith("#")]


def test_lists_as_people_save_them(tmp_path):
    lists = folder(tmp_path / "a", trace_a="both\nleft\n",
                   trace_b="\ufeff# by hand\r\n right \t# why\r\n\r\nboth [ext4]\r\nright")
    assert differences(lists / "trace_a.list", lists / "trace_b.list") == ["< left", "> right"]


def test_folders_are_compared_service_by_service(tmp_path):
    left = folder(tmp_path / "a", trace_web="f\ng\n", trace_db="h\n", syscalls_web="read\n")
    right = folder(tmp_path / "b", trace_web="f\n", trace_new="i\n", syscalls_web="read\nwrite\n")
    assert differences(left, right) == ["> write", "< g"]
    text = kfootprint("diff", left, right).stdout
    assert "trace_db.list: the other side has no such list" in text
    assert "trace_new.list: the other side has no such list" in text
    assert differences(right / "trace_web.list", left) == ["> g"]


def test_sole_services_are_compared_whatever_their_names(tmp_path):
    left, right = folder(tmp_path / "a", trace_cat="f\n"), folder(tmp_path / "b", trace_sleep="g\n")
    assert differences(left, right) == ["< f", "> g"]
    assert differences(left, right / "trace_sleep.list") == ["< f", "> g"]


def test_what_cannot_be_compared_is_explained(tmp_path):
    one = folder(tmp_path / "one", trace_a="f\n", syscalls_a="read\n12 write\n")
    two = folder(tmp_path / "two", trace_b="f\n", trace_c="f\n")
    for left, right, message in [
        (one, tmp_path / "absent", "No such file"),
        (one, tmp_path, "holds no trace_NAME.list"),
        (one, two, "no service in common"),
        (one / "trace_a.list", two, "cannot tell which list"),
        (one, one, "line 2, '12 write'"),
    ]:
        done = kfootprint("diff", left, right)
        assert done.returncode == 1 and message in done.stderr
    assert kfootprint("diff", one).returncode == 2
