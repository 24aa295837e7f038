"""Alignment, and colour on a terminal."""
import contextlib
import os
import pty
import re
import tty
import unicodedata

import pytest

from usdt_lab import HIT, PROGRAMS

pytestmark = pytest.mark.host
COLOUR = re.compile(r"\x1b\[\d+m")
NAMES = ["a", "fifteen-letters", "\u65e5\u672c\u8a9e", "cafe\u0301"]


def column_of(word, line):
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) == "W" else 1
               for c in line[:line.index(word)])


def test_hits_line_up_whatever_the_comm_and_the_probe(lab):
    commands = [command for name in NAMES for command in [("comm", 0, name), ("hit", 1), ("words", 2)]]
    heading, *lines = lab.play(["hit", "two-words"], *commands, form="text", env={"LC_ALL": "C"}).out.splitlines()
    assert len(lines) == 8
    assert {(column_of("demo:", line), column_of("arg0=", line)) for line in lines} == {
        (heading.index("PROBE"), heading.index("ARGS"))}


def test_a_column_that_had_to_widen_is_wide_for_every_thread(lab):
    first, second = lab.puppet(), lab.puppet()
    tracer = lab.trace("-p", f"{first.pid},{second.pid}", "hit", form="text")
    second.do("comm", 0, "\x01" * 10)
    for puppet in first, second, first:
        puppet.do("hit", 1)
    *_, wide, later = tracer.stop().out.splitlines()
    assert wide.index("demo:") == later.index("demo:")


def test_a_table_lines_up_with_wide_characters_and_large_sums(lab):
    commands = [("hit", -10 ** (6 * i), name) for i, name in enumerate(NAMES)]
    heading, *lines = lab.play(["count", "--by", "text,probe", "--sum", "n", HIT], *commands, form="text").out.splitlines()
    assert len(lines) == 4 and {column_of("demo:", line) for line in lines} == {heading.index("probe")}


def test_bars_line_up_with_large_values(lab):
    _, *bars = lab.play(["hist", "--of", "n", HIT], ("hit", 1), ("hit", 10 ** 15), form="text").out.splitlines()
    assert len(bars) == 2 and len({bar.index("|") for bar in bars}) == 1


def on_terminal(lab, words, **environment):
    outer, inner = pty.openpty()
    tty.setraw(inner)
    settings = {"form": None, "stdout": inner, "env": {"TERM": "xterm", **environment}}
    if words[0] == "list":
        lab.run(*words, lab.copy(PROGRAMS / "puppet"), **settings)
    else:
        lab.play(words, ("comm", 0, "\x1b[35m"), ("hit", 1, "\x1b[35m\x9b35m"), **settings)
    os.close(inner)
    shown = b""
    with open(outer, "rb", buffering=0) as terminal, contextlib.suppress(OSError):  # EIO is its end
        while more := terminal.read(65536):
            shown += more
    return shown.decode()


@pytest.mark.parametrize("words", [[HIT], ["count", "--by", "comm,text", HIT], ["hist", "--of", "n", "--by", "text", HIT], ["list"]])
def test_colour_changes_nothing_else_and_never_comes_from_traced_text(lab, words):
    coloured, plain = on_terminal(lab, words), on_terminal(lab, words, NO_COLOR="1")
    assert COLOUR.search(coloured) and not re.search("\x1b\\[35m|\x9b", coloured) and "\x1b" not in plain
    assert all(COLOUR.findall(line)[-1:] in ([], ["\x1b[0m"]) for line in coloured.splitlines())
    assert re.sub(r"\d+ *", "0", COLOUR.sub("", coloured)) == re.sub(r"\d+ *", "0", plain)


def test_where_there_is_no_colour(lab):
    assert "\x1b" in on_terminal(lab, [HIT], NO_COLOR="")
    assert "\x1b" not in on_terminal(lab, [HIT], TERM="dumb")
    assert "\x1b" not in on_terminal(lab, ["--format", "json", HIT])
    assert on_terminal(lab, ["-o", "file", HIT]) == "" and "\x1b" not in (lab.folder / "file").read_text()
    assert "\x1b" not in lab.play([HIT], ("hit", 1), form="text", env={"TERM": "xterm"}).out
