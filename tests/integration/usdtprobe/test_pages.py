"""Reading a page that is not in memory: it is brought in, unless that would wait for the target itself."""
import subprocess

import pytest

from usdt_lab import IN_GUEST, PROGRAMS

ROUNDS = 50
READS = {
    "declared": (["page(char *text)"], ["hello", 5]),
    "counted": (["page(char text[n], int n)"], ["hello", 5]),
    "str": (["--print", "str(arg0, 4)", "page"], ["hell"]),
    "buf": (["--print", "buf(arg0, 2)", "page"], ["6865"]),
    "load": (["--print", "*(u8 *)arg0", "page"], [ord("h")]),
    "wide": (["--print", "str((char16_t *)arg0, 1)", "page"], ["\u6568"]),
}
EVERY_READ = ["--print", "arg0,text=(char *)arg0,str(arg0, 4),buf(arg0, 2),*(u8 *)arg0,(wchar_t *)arg0", "page"]


def run_pager(lab, words, *arguments):
    tracer = lab.run(*words, "--", lab.copy(PROGRAMS / "pager"), *arguments)
    assert tracer.totals == (ROUNDS, 0, 0)
    return tracer


@pytest.mark.parametrize("lock", [[], ["busy"]], ids=["idle", "busy"])
@pytest.mark.parametrize("kind", ["missing", "minor", "fuse"])
def test_a_page_that_the_target_serves_is_unknown_and_hangs_nothing(lab, kind, lock):
    if IN_GUEST and kind == "fuse":
        subprocess.run(["modprobe", "fuse"], check=True)
    for guessed, *declared in run_pager(lab, EVERY_READ, kind, *lock).values:
        assert isinstance(guessed, int) and declared == [None] * 5


def test_such_a_page_as_a_key(lab):
    assert run_pager(lab, ["count", "--by", "text", "page(char text[n], int n)"], "missing").counts == {None: ROUNDS}


@pytest.mark.parametrize("lock", [[], ["busy"]], ids=["idle", "busy"])
@pytest.mark.parametrize("read", READS)
def test_an_ordinary_untouched_page_is_read(lab, read, lock):
    words, values = READS[read]
    assert run_pager(lab, words, "plain", *lock).values == [values] * ROUNDS


@pytest.mark.parametrize("kind, shown", [("literal", "hello"), ("plain", int)])
def test_a_guess_does_not_depend_on_the_mmap_lock(lab, kind, shown):
    values = run_pager(lab, ["page"], kind, "busy").numbers
    assert [value if kind == "literal" else type(value) for value in values] == [shown] * ROUNDS
